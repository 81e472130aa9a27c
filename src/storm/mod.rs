//! Storm's daemons as state machines.
