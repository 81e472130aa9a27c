//! Which process is each worker of a job, and whether all of them are executing.

use crate::twister2::protocol::WorkerState;
use crate::zookeeper::SessionId;

#[derive(Clone, Copy, Debug, Default)]
struct Member {
    /// The process that last joined under this id, unless it has since left or been marked failed.
    process: Option<SessionId>,
    is_executing: bool,
}

#[derive(Debug)]
pub(super) struct Membership {
    /// By worker id.
    members: Vec<Member>,
    executing: u32,
    completed: u32,
}

impl Membership {
    pub fn new(size: u32) -> Self {
        Self { members: vec![Member::default(); size as usize], executing: 0, completed: 0 }
    }

    pub fn size(&self) -> u32 {
        self.members.len() as u32
    }

    pub fn all_run(&self) -> bool {
        self.executing + self.completed == self.size()
    }

    pub fn processes(&self) -> impl Iterator<Item = Option<SessionId>> {
        self.members.iter().map(|member| member.process)
    }

    /// A worker's state was written. `owner` is the session that now owns its ephemeral znode.
    pub fn on_state(&mut self, id: u32, state: WorkerState, owner: Option<SessionId>) {
        self.completed += u32::from(state == WorkerState::Completed);
        if let Some(member) = self.members.get_mut(id as usize) {
            self.executing -= u32::from(member.is_executing);
            *member = Member { process: owner, is_executing: false };
        }
    }

    /// A process that has been replaced does not count, whatever it is doing.
    #[inline]
    pub fn set_executing(&mut self, id: u32, process: SessionId, is_executing: bool) {
        if let Some(member) = self.members.get_mut(id as usize)
            && member.process == Some(process)
        {
            self.executing =
                self.executing + u32::from(is_executing) - u32::from(member.is_executing);
            member.is_executing = is_executing;
        }
    }

    pub fn resize(&mut self, size: u32) {
        let removed = self.members.iter().skip(size as usize);
        self.executing -= removed.filter(|member| member.is_executing).count() as u32;
        self.members.resize(size as usize, Member::default());
    }

    pub fn is_counted_rightly(&self) -> bool {
        self.members.iter().filter(|member| member.is_executing).count() == self.executing as usize
    }
}
