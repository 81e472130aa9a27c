//! The simulator as a whole, against recordings, hand-computed cases and its step-by-step self.

mod by_hand;
mod digests;
mod generator;
mod library;
mod random_scenarios;
mod recorded_runs;
mod resource_aware;
mod run;
mod sessions;
mod storm;
mod throughput;
