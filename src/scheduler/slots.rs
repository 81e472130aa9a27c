//! What Nimbus knows of each supervisor, with running totals.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{AddAssign, SubAssign};
use std::sync::Arc;

use super::{Change, Ports, Subject};
use crate::scenario::{Cluster, Node, Resources};
use crate::sim::{NodeId, Slot, SupervisorId};

/// Slots, CPU and memory: what jobs need, or what supervisors have left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Amount {
    pub slots: u64,
    pub cpu: u128,
    pub memory: u128,
}

impl Amount {
    pub fn covers(self, need: Self) -> bool {
        self.slots >= need.slots && self.cpu >= need.cpu && self.memory >= need.memory
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.slots += other.slots;
        self.cpu += other.cpu;
        self.memory += other.memory;
    }
}

impl SubAssign for Amount {
    fn sub_assign(&mut self, other: Self) {
        self.slots -= other.slots;
        self.cpu -= other.cpu;
        self.memory -= other.memory;
    }
}

/// One supervisor.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct State {
    pub present: bool,
    pub offered: Ports,
    /// Ports of dead workers, left out for one round.
    pub hidden: Ports,
    pub used: Ports,
    pub capacity: Resources,
    /// What its workers claim. Even placement lets that exceed the capacity.
    pub claimed: Resources,
    pub banned: bool,
    pub banned_ports: Ports,
    /// Whether a supervisor of its host, perhaps itself, is banned and present.
    pub host_banned: bool,
    /// It gets workers only when no supervisor at a lower level has room.
    pub level: u8,
}

impl State {
    fn initial(node: &Node) -> Self {
        Self {
            present: node.joins_at.is_none(),
            offered: Ports::lowest(node.slots),
            capacity: node.capacity,
            ..Self::default()
        }
    }

    /// Its ports as the scheduler sees them; `None` while it is absent.
    pub fn visible(&self) -> Option<Ports> {
        self.present.then(|| self.offered - self.hidden)
    }

    fn unbanned(&self) -> Ports {
        self.visible().unwrap_or_default() - self.banned_ports
    }

    pub fn usable(&self) -> Ports {
        if self.host_banned { Ports::NONE } else { self.unbanned() }
    }

    pub fn free(&self) -> Ports {
        self.usable() - self.used
    }

    /// The used ports that a ban covers.
    pub fn used_under_ban(&self) -> Ports {
        if self.banned || self.host_banned { self.used } else { self.used & self.banned_ports }
    }

    /// The CPU and memory that no worker has claimed.
    pub fn spare(&self) -> Resources {
        self.capacity - self.claimed
    }

    /// Whether it is present on a host that is not banned.
    pub fn is_usable(&self) -> bool {
        self.present && !self.host_banned
    }

    /// What Storm counts against a shortage. It overlooks a ban on another supervisor of the host.
    fn room(&self) -> Amount {
        if !self.present || self.banned {
            return Amount::default();
        }
        Amount {
            slots: (self.unbanned() - self.used).len().into(),
            cpu: self.spare().cpu.into(),
            memory: self.spare().memory.into(),
        }
    }

    fn releasable(&self) -> bool {
        self.present && (self.banned || !self.banned_ports.is_empty())
    }
}

/// Every supervisor's state. One that nothing has happened to is read from the cluster.
pub(super) struct Slots {
    cluster: Arc<Cluster>,
    /// One more than each supervisor's position in `touched`, or 0.
    positions: Vec<u32>,
    touched: Vec<(SupervisorId, State)>,
    /// The ports, as of the last round, of the supervisors whose ports have changed since.
    last_seen: BTreeMap<SupervisorId, Option<Ports>>,
    room: Amount,
    free: u64,
    releasable: BTreeSet<(Box<str>, SupervisorId)>,
    used_under_ban: BTreeSet<SupervisorId>,
    /// The supervisors whose state has changed since placement last asked.
    updated: BTreeSet<SupervisorId>,
}

impl Slots {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        let mut slots = Self {
            positions: vec![0; cluster.supervisor_count()],
            cluster,
            touched: Vec::new(),
            last_seen: BTreeMap::new(),
            room: Amount::default(),
            free: 0,
            releasable: BTreeSet::new(),
            used_under_ban: BTreeSet::new(),
            updated: BTreeSet::new(),
        };
        (slots.room, slots.free) = slots.totals();
        slots
    }

    /// Counts the room and the free slots afresh.
    fn totals(&self) -> (Amount, u64) {
        let (mut room, mut free) = (Amount::default(), 0);
        for supervisor in (0..self.positions.len() as u32).map(SupervisorId) {
            let state = self.get(supervisor);
            room += state.room();
            free += u64::from(state.free().len());
        }
        (room, free)
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub fn get(&self, supervisor: SupervisorId) -> State {
        match self.positions[supervisor.index()] {
            0 => State::initial(self.cluster.node(self.cluster.host_of(supervisor))),
            position => self.touched[position as usize - 1].1,
        }
    }

    /// A supervisor's lowest free port.
    pub fn first_free(&self, supervisor: SupervisorId) -> Option<Slot> {
        self.get(supervisor).free().iter().next().map(|port| Slot { supervisor, port })
    }

    /// Changes one supervisor, and all that follows from its state.
    pub fn update(&mut self, supervisor: SupervisorId, change: impl FnOnce(&mut State)) {
        let old = self.get(supervisor);
        let mut new = old;
        change(&mut new);
        self.replace(supervisor, &old, new);
        if (old.banned && old.present) != (new.banned && new.present) {
            let host = self.cluster.host_of(supervisor);
            let host_banned = self.is_host_banned(host);
            for mate in self.cluster.supervisors_on(host) {
                let old = self.get(mate);
                self.replace(mate, &old, State { host_banned, ..old });
            }
        }
    }

    fn replace(&mut self, supervisor: SupervisorId, old: &State, new: State) {
        match self.positions[supervisor.index()] {
            0 => {
                self.touched.push((supervisor, new));
                self.positions[supervisor.index()] = self.touched.len() as u32;
            }
            position => self.touched[position as usize - 1].1 = new,
        }

        self.room += new.room();
        self.room -= old.room();
        self.free = self.free + u64::from(new.free().len()) - u64::from(old.free().len());
        if old.visible() != new.visible() {
            self.last_seen.entry(supervisor).or_insert(old.visible());
        }
        let host = self.cluster.host_of(supervisor);
        if old.releasable() != new.releasable() {
            let key = (self.cluster.node(host).name.as_str().into(), supervisor);
            set_member(&mut self.releasable, key, new.releasable());
        }
        if old.used_under_ban() != new.used_under_ban() {
            set_member(&mut self.used_under_ban, supervisor, !new.used_under_ban().is_empty());
        }
        self.updated.insert(supervisor);
    }

    /// Lets a placement keep an index of its own up to date without looking at every supervisor.
    pub fn take_updated(&mut self) -> BTreeSet<SupervisorId> {
        std::mem::take(&mut self.updated)
    }

    pub fn is_updated(&self, supervisor: SupervisorId) -> bool {
        self.updated.contains(&supervisor)
    }

    pub fn is_host_banned(&self, host: NodeId) -> bool {
        let mut states = self.cluster.supervisors_on(host).map(|supervisor| self.get(supervisor));
        states.any(|state| state.banned && state.present)
    }

    pub fn is_banned(&self, subject: Subject) -> bool {
        let state = self.get(subject.supervisor);
        subject.port.map_or(state.banned, |port| state.banned_ports.contains(port))
    }

    pub fn set_banned(&mut self, subject: Subject, banned: bool) {
        self.update(subject.supervisor, |state| match subject.port {
            Some(port) => state.banned_ports.set(port, banned),
            None => state.banned = banned,
        });
    }

    /// The bans on a supervisor and its ports.
    pub fn bans_on(&self, supervisor: SupervisorId) -> impl Iterator<Item = Subject> + use<> {
        let state = self.get(supervisor);
        let ports = state.banned.then_some(None).into_iter();
        ports
            .chain(state.banned_ports.iter().map(Some))
            .map(move |port| Subject { supervisor, port })
    }

    /// Undoes all that a strategy decided, and returns the bans that there were, in order.
    pub fn forget_decisions(&mut self) -> Vec<Subject> {
        let supervisors: Vec<_> = self.touched.iter().map(|(supervisor, _)| *supervisor).collect();
        let mut bans = Vec::new();
        for supervisor in supervisors {
            bans.extend(self.bans_on(supervisor));
            self.update(supervisor, |state| {
                state.banned = false;
                state.banned_ports = Ports::NONE;
                state.level = 0;
            });
        }
        bans.sort();
        bans
    }

    pub fn has_changes(&self) -> bool {
        !self.last_seen.is_empty()
    }

    /// The supervisors that look different than at the last call, by id.
    pub fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.last_seen)
            .into_iter()
            .map(|(supervisor, before)| Change {
                supervisor,
                before,
                now: self.get(supervisor).visible(),
            })
            .filter(|change| change.before != change.now)
            .collect()
    }

    /// What Storm takes to be free when it looks for a shortage.
    pub fn room(&self) -> Amount {
        self.room
    }

    /// How many slots can take a worker.
    pub fn free(&self) -> u64 {
        self.free
    }

    /// The first host, in text order, that has a ban on a present supervisor.
    pub fn first_releasable(&self) -> Option<NodeId> {
        self.releasable.first().map(|(_, supervisor)| self.cluster.host_of(*supervisor))
    }

    /// The slots whose workers a ban covers, in order.
    pub fn used_under_ban(&self) -> impl Iterator<Item = Slot> {
        self.used_under_ban.iter().flat_map(|&supervisor| {
            self.get(supervisor).used_under_ban().iter().map(move |port| Slot { supervisor, port })
        })
    }

    /// Compares everything that is kept up to date with what it should be.
    pub fn check(&self) -> Result<(), String> {
        let (room, free) = self.totals();
        if (room, free) != (self.room, self.free) {
            return Err(format!("Nimbus counts {:?} as free, but {room:?} is", self.room));
        }
        for (supervisor, state) in &self.touched {
            let host = self.cluster.host_of(*supervisor);
            let key = (self.cluster.node(host).name.as_str().into(), *supervisor);
            if state.host_banned != self.is_host_banned(host)
                || state.releasable() != self.releasable.contains(&key)
                || state.used_under_ban().is_empty() == self.used_under_ban.contains(supervisor)
            {
                return Err(format!("the bans of {supervisor:?} are listed wrongly"));
            }
        }
        Ok(())
    }

    pub fn used_count(&self) -> usize {
        self.touched.iter().map(|(_, state)| state.used.len() as usize).sum()
    }
}

pub(super) fn set_member<T: Ord>(set: &mut BTreeSet<T>, value: T, member: bool) {
    if member {
        set.insert(value);
    } else {
        set.remove(&value);
    }
}
