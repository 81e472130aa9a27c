//! A worker's listeners, and the calls that wait for one to be registered.

use super::{Action, Roster, WorkerInfo};

/// The caller's name for one of its listeners.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListenerId(pub u32);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ListenerCall {
    AllJoined(Roster),
    Failed(u32),
    Restarted(WorkerInfo),
    ScaledUp(u32),
    ScaledDown(u32),
    MasterFailed,
    /// It carries the job master's count, in place of an address.
    MasterRestarted(u32),
}

/// Holds at most one listener.
#[derive(Debug, Default)]
struct Single {
    listener: Option<ListenerId>,
    queued: Vec<ListenerCall>,
}

impl Single {
    fn register(&mut self, listener: ListenerId, out: &mut Vec<Action>) -> bool {
        let is_first = self.listener.is_none();
        if is_first {
            self.listener = Some(listener);
            out.extend(self.queued.drain(..).map(|call| Action::Listener(listener, call)));
        }
        is_first
    }
}

/// A second listener of the first three kinds is refused with `false`.
#[derive(Debug, Default)]
pub struct Listeners {
    failure: Single,
    all_joined: Single,
    scaler: Single,
    master: Vec<ListenerId>,
}

impl Listeners {
    pub fn add_failure_listener(&mut self, listener: ListenerId, out: &mut Vec<Action>) -> bool {
        self.failure.register(listener, out)
    }

    pub fn add_all_joined_listener(&mut self, listener: ListenerId, out: &mut Vec<Action>) -> bool {
        self.all_joined.register(listener, out)
    }

    pub fn add_scaler_listener(&mut self, listener: ListenerId, out: &mut Vec<Action>) -> bool {
        self.scaler.register(listener, out)
    }

    /// There may be many, and they miss what came before them.
    pub fn add_master_listener(&mut self, listener: ListenerId) {
        self.master.push(listener);
    }

    pub fn failure_listener(&self) -> Option<ListenerId> {
        self.failure.listener
    }

    pub(super) fn call(&mut self, call: ListenerCall, out: &mut Vec<Action>) {
        let single = match call {
            ListenerCall::Failed(_) | ListenerCall::Restarted(_) => &mut self.failure,
            ListenerCall::ScaledUp(_) | ListenerCall::ScaledDown(_) => &mut self.scaler,
            ListenerCall::AllJoined(_) => {
                self.all_joined.queued.clear();
                &mut self.all_joined
            }
            ListenerCall::MasterFailed | ListenerCall::MasterRestarted(_) => {
                return out.extend(
                    self.master.iter().map(|&listener| Action::Listener(listener, call.clone())),
                );
            }
        };
        match single.listener {
            Some(listener) => out.push(Action::Listener(listener, call)),
            None => single.queued.push(call),
        }
    }
}
