//! What a strategy sees of one round, and what it can do.

use super::assignments::Assignments;
use super::slots::{Amount, Slots};
use super::{BanChange, Ports};
use crate::scenario::Cluster;
use crate::sim::{Event, JobId, NodeId, RackId, Slot, StrikeCause, SupervisorId};

/// What a strike or a ban is on: a supervisor, or one of its ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    /// The supervisor.
    pub supervisor: SupervisorId,
    /// The port, or `None` for the whole supervisor.
    pub port: Option<u8>,
}

impl From<SupervisorId> for Subject {
    fn from(supervisor: SupervisorId) -> Self {
        Self { supervisor, port: None }
    }
}

impl From<Slot> for Subject {
    fn from(slot: Slot) -> Self {
        Self { supervisor: slot.supervisor, port: Some(slot.port) }
    }
}

/// A supervisor that looks different than in the round before. A dead worker's port is missing
/// for one round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// Which one.
    pub supervisor: SupervisorId,
    /// The ports it offered then; `None` if it was absent.
    pub before: Option<Ports>,
    /// The ports it offers now; `None` if it is absent.
    pub now: Option<Ports>,
}

/// A worker that Nimbus takes for dead in this round.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Death {
    /// Its job.
    pub job: JobId,
    /// Its id in the job.
    pub id: u32,
    /// The slot that it had.
    pub slot: Slot,
    /// That slot's node.
    pub node: NodeId,
    /// That node's rack.
    pub rack: RackId,
}

/// What has happened since the round before.
#[derive(Debug, Default)]
pub(super) struct RoundInput {
    pub changes: Vec<Change>,
    pub deaths: Vec<Death>,
    pub new_ids: Vec<SupervisorId>,
    pub send_failures: Vec<(SupervisorId, u32)>,
    pub faults: Vec<(NodeId, bool)>,
}

/// What a strategy did in one round.
#[derive(Debug, Default)]
pub(super) struct Decisions {
    pub strikes: Vec<Event>,
    pub bans: Vec<(Subject, BanChange)>,
    pub evictions: Vec<(Slot, u8)>,
    pub evict_banned: bool,
}

/// One scheduling round, between finding the dead workers and placing new ones. Decisions take
/// effect at once, so later questions see them.
pub struct Round<'a> {
    pub(super) number: u64,
    pub(super) input: &'a RoundInput,
    pub(super) need: Amount,
    pub(super) slots: &'a mut Slots,
    pub(super) assignments: &'a Assignments,
    pub(super) decisions: Decisions,
}

impl<'a> Round<'a> {
    /// The round's number. Rounds are `timing.monitor_every` apart, skipped ones included.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The nodes and racks.
    pub fn cluster(&self) -> &Cluster {
        self.slots.cluster()
    }

    /// The supervisors that came, went or changed their ports, by id.
    pub fn changes(&self) -> &'a [Change] {
        &self.input.changes
    }

    /// The workers found dead, by job and id. They have lost their slots already.
    pub fn deaths(&self) -> &'a [Death] {
        &self.input.deaths
    }

    /// The supervisors that have returned under a new id since the round before. A strategy that
    /// knows supervisors by id, and not by host, must forget what it held against them.
    pub fn new_ids(&self) -> &'a [SupervisorId] {
        &self.input.new_ids
    }

    /// How many assignments could not be sent to each supervisor since the round before, by id.
    pub fn send_failures(&self) -> &'a [(SupervisorId, u32)] {
        &self.input.send_failures
    }

    /// The nodes that truly became faulty (`true`) or healthy. Only an
    /// [oracle](super::Strategy::is_oracle) is told.
    pub fn faults(&self) -> &'a [(NodeId, bool)] {
        &self.input.faults
    }

    /// The ports that a supervisor offers; `None` if it is absent.
    pub fn ports(&self, supervisor: SupervisorId) -> Option<Ports> {
        self.slots.get(supervisor).visible()
    }

    /// The used slots of a supervisor, with their jobs.
    pub fn workers_on(
        &self,
        supervisor: SupervisorId,
    ) -> impl Iterator<Item = (Slot, JobId)> + use<'a> {
        self.assignments.workers_on(supervisor)
    }

    /// The slots of a job.
    pub fn slots_of(&self, job: JobId) -> impl Iterator<Item = Slot> + use<'a> {
        self.assignments.slots_of(job)
    }

    /// Whether there is a ban on exactly this supervisor or port.
    pub fn is_banned(&self, subject: impl Into<Subject>) -> bool {
        self.slots.is_banned(subject.into())
    }

    /// Whether jobs lack more slots than the supervisors without a ban have free. If the scenario's
    /// `blacklist.strategy` is `resource_aware`, CPU and memory count too.
    pub fn is_short(&self) -> bool {
        !self.slots.room().covers(self.need)
    }

    /// Puts a piece of evidence in the trace: it makes `score`, and `needed` bans. It has no other
    /// effect.
    pub fn strike(
        &mut self,
        subject: impl Into<Subject>,
        cause: StrikeCause,
        score: f64,
        needed: f64,
    ) {
        let Subject { supervisor, port } = subject.into();
        self.decisions.strikes.push(Event::Strike { supervisor, port, cause, score, needed });
    }

    /// Keeps new workers off a port, or off a supervisor's whole host while that supervisor is
    /// present. Running workers stay. Reporters are told the number of `strikes` behind the ban.
    pub fn ban(&mut self, subject: impl Into<Subject>, strikes: u32) {
        self.change_ban(subject.into(), BanChange::Banned { strikes });
    }

    /// Ends a ban that has run its course.
    pub fn resume(&mut self, subject: impl Into<Subject>) {
        self.change_ban(subject.into(), BanChange::Resumed);
    }

    /// Ends a ban early, for lack of room. The resource-aware scheduler uses a released supervisor
    /// last in this round.
    pub fn release(&mut self, subject: impl Into<Subject>) {
        self.change_ban(subject.into(), BanChange::Released);
    }

    fn change_ban(&mut self, subject: Subject, change: BanChange) {
        let banned = matches!(change, BanChange::Banned { .. });
        if self.slots.is_banned(subject) != banned {
            self.slots.set_banned(subject, banned);
            self.decisions.bans.push((subject, change));
        }
    }

    /// Releases as Storm does: the present supervisors of one host after another, in text order of
    /// host name, while the round [is short](Self::is_short). Returns the bans lifted.
    pub fn release_on_shortage(&mut self) -> Vec<Subject> {
        let mut released = Vec::new();
        while self.is_short()
            && let Some(host) = self.slots.first_releasable()
        {
            for supervisor in self.cluster().supervisors_on(host) {
                if self.ports(supervisor).is_some() {
                    for subject in self.slots.bans_on(supervisor) {
                        self.release(subject);
                        released.push(subject);
                    }
                }
            }
        }
        released
    }

    /// From now on gives a supervisor new workers only when none at a lower `level` has room.
    /// Every supervisor starts at level 0.
    pub fn place_last(&mut self, supervisor: SupervisorId, level: u8) {
        self.slots.update(supervisor, |state| state.level = level);
    }

    /// Moves the worker in `slot` at the end of this round, if a supervisor at that
    /// [`level`](Self::place_last) or a lower one then has room. Ban its own supervisor first, or
    /// give it a higher level, or the worker may only change ports.
    pub fn evict(&mut self, slot: Slot, level: u8) {
        if self.assignments.worker_in(slot).is_some() {
            self.decisions.evictions.push((slot, level));
        }
    }

    /// Does that, with level 0, for every worker that a ban covers at the end of this round.
    pub fn evict_banned(&mut self) {
        self.decisions.evict_banned = true;
    }
}
