//! When each fault takes hold of each site and lets go, and when nodes join and leave.

use std::collections::BTreeMap;

use super::draws::{self, Flapping};
use super::{Condition, Crashes, Site, Surroundings};
use crate::net::Link;
use crate::scenario::{Crash, Effect, Master, Setup};
use crate::sim::{Event, JobId, NodeId, Purpose, Queue, Span, StreamKey, Time};
use crate::zookeeper::ServerState;

/// In the order of steps at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    End { site: Site, hold: u32 },
    Toggle { site: Site, hold: u32 },
    Join(NodeId),
    Occur { fault: u32, occurrence: u32 },
    Begin { fault: u32, occurrence: u32, site: Site },
    Leave(NodeId),
}

/// One fault's hold on one site.
#[derive(Debug)]
struct Hold {
    fault: u32,
    condition: Condition,
    flapping: Option<Flapping>,
}

#[derive(Debug, Default)]
struct SiteState {
    /// By the number of holds that began here before.
    holds: BTreeMap<u32, Hold>,
    begun: u32,
    is_outside_cluster: bool,
    condition: Condition,
    /// A new hold is added to `condition`, but after any other change it is made anew.
    is_outdated: bool,
    changed_at: Option<Time>,
    last_faulty: Option<Time>,
}

impl SiteState {
    fn combined(&self) -> Condition {
        let base = if self.is_outside_cluster {
            Condition::crashed(Crash::Node)
        } else {
            Condition::default()
        };
        self.holds.values().fold(base, |all, hold| all.and(&hold.condition))
    }
}

pub(crate) struct Faults<'a> {
    setup: &'a Setup,
    seed: u64,
    names: Vec<(u64, u32)>,
    steps: Queue<Step>,
    /// The master's three sites, the jobs, then the nodes. Untouched ones hold nothing.
    sites: Vec<Option<Box<SiteState>>>,
    healthy: SiteState,
    /// The services' conditions, with nodes as the client.
    nimbus: Condition,
    zookeeper: Condition,
}

const MASTER_SITES: usize = 3;

impl<'a> Faults<'a> {
    pub fn new(setup: &'a Setup, seed: u64) -> Self {
        let nodes = setup.cluster.nodes();
        let mut faults = Self {
            setup,
            seed,
            names: draws::names(&setup.faults),
            steps: Queue::default(),
            sites: std::iter::repeat_with(|| None)
                .take(MASTER_SITES + setup.jobs.len() + nodes.len())
                .collect(),
            healthy: SiteState::default(),
            nimbus: Condition::default(),
            zookeeper: Condition::default(),
        };
        for (index, fault) in (0..).zip(&setup.faults) {
            let at = draws::span(&mut faults.key(Purpose::FaultStart, index, 0).stream(), fault.at);
            faults.steps.push(Time::at(at), Step::Occur { fault: index, occurrence: 0 });
        }
        for (id, node) in (0..).map(NodeId).zip(nodes) {
            if let Some(at) = node.joins_at {
                let state = faults.state_mut(Site::Node(id));
                (state.is_outside_cluster, state.condition) =
                    (true, Condition::crashed(Crash::Node));
                faults.steps.push(at, Step::Join(id));
            }
            faults.steps.push(node.leaves_at.unwrap_or(Time::NEVER), Step::Leave(id));
        }
        faults
    }

    /// No site changes before this.
    pub fn next_at(&self) -> Time {
        self.steps.next_at()
    }

    /// Takes every step due at `now`, and returns the sites that changed with the crashes that
    /// began on each: one that is over at once still kills.
    pub fn advance(&mut self, now: Time, events: &mut Vec<Event>) -> BTreeMap<Site, Crashes> {
        let mut changed = BTreeMap::<Site, Crashes>::new();
        while let Some((_, step)) = self.steps.pop_due(now) {
            if let Some((site, crashes)) = self.take(now, step, events) {
                changed.entry(site).and_modify(|all| *all = all.union(crashes)).or_insert(crashes);
            }
        }
        for &site in changed.keys() {
            let state = self.state_mut(site);
            if std::mem::take(&mut state.is_outdated) {
                state.condition = state.combined();
            }
            state.changed_at = Some(now);
        }
        if matches!(changed.keys().next(), Some(Site::Master(_))) {
            [self.nimbus, self.zookeeper] = [Master::Nimbus, Master::ZooKeeper].map(|service| {
                let both = self.of(Site::Master(service)).and(self.of(Site::Master(Master::All)));
                Condition { link: both.link.reversed(), ..both }
            });
        }
        changed
    }

    pub fn of(&self, site: Site) -> &Condition {
        &self.state(site).condition
    }

    pub fn nimbus(&self) -> &Condition {
        &self.nimbus
    }

    pub fn nimbus_runs(&self) -> bool {
        !self.nimbus.paused && !self.nimbus.crashes.kills(Crash::Nimbus)
    }

    pub fn zookeeper(&self) -> ServerState {
        match &self.zookeeper {
            service if service.crashes.kills(Crash::ZooKeeper) => ServerState::Crashed,
            service if service.paused => ServerState::Paused,
            _ => ServerState::Running,
        }
    }

    pub fn link_to_nimbus(&self, node: NodeId) -> Link {
        if self.nimbus_runs() {
            self.of(Site::Node(node)).link.then(&self.nimbus.link)
        } else {
            Link::cut()
        }
    }

    /// When that link last changed.
    pub fn link_to_nimbus_since(&self, node: NodeId) -> Option<Time> {
        let sites = [Site::Node(node), Site::Master(Master::Nimbus), Site::Master(Master::All)];
        sites.into_iter().filter_map(|site| self.state(site).changed_at).max()
    }

    /// Of a supervisor on `node`, or of a worker of `job` there.
    pub fn surroundings(&self, node: NodeId, job: Option<JobId>) -> Surroundings {
        let node = self.of(Site::Node(node));
        let job = job.map_or(&self.healthy.condition, |job| self.of(Site::Job(job)));
        let own = node.link.then(&job.link);
        let link = own.then(&self.zookeeper.link);
        Surroundings {
            link,
            server: self.zookeeper(),
            paused: node.paused || job.paused,
            cut_off: own.is_cut(),
        }
    }

    /// A job master shares ZooKeeper's host, so only its job's faults lie on its path. The second
    /// value is whether a fault keeps it down.
    pub fn master_surroundings(&self, job: JobId) -> (Surroundings, bool) {
        let (job, host) = (self.of(Site::Job(job)), self.of(Site::Master(Master::All)));
        let (link, server) = (job.link.clone(), self.zookeeper());
        let is_down = job.crashes.union(host.crashes).kills(Crash::JobMaster);
        (Surroundings { link, server, paused: host.paused, cut_off: false }, is_down)
    }

    /// Whether no fault has been on a node at any time from `since` on.
    pub fn is_healthy_since(&self, node: NodeId, since: Time) -> bool {
        let state = self.state(Site::Node(node));
        !state.condition.faulty && state.last_faulty.is_none_or(|last| last < since)
    }

    fn index(&self, site: Site) -> usize {
        match site {
            Site::Master(master) => master as usize,
            Site::Job(job) => MASTER_SITES + job.index(),
            Site::Node(node) => MASTER_SITES + self.setup.jobs.len() + node.index(),
        }
    }

    fn state(&self, site: Site) -> &SiteState {
        self.sites[self.index(site)].as_deref().unwrap_or(&self.healthy)
    }

    fn state_mut(&mut self, site: Site) -> &mut SiteState {
        let index = self.index(site);
        self.sites[index].get_or_insert_default()
    }

    fn key(&self, purpose: Purpose, fault: u32, occurrence: u32) -> StreamKey {
        let (entity, alike) = self.names[fault as usize];
        StreamKey::new(self.seed, purpose, entity).incarnation(StreamKey::pair(alike, occurrence))
    }

    fn take(&mut self, now: Time, step: Step, events: &mut Vec<Event>) -> Option<(Site, Crashes)> {
        let site = match step {
            Step::Occur { fault, occurrence } => {
                self.occur(now, fault, occurrence);
                return None;
            }
            Step::Begin { fault, occurrence, site } => {
                return Some((site, self.begin(now, fault, occurrence, site, events)));
            }
            Step::End { site, hold } => {
                let state = self.state_mut(site);
                let Hold { fault, condition, .. } = state.holds.remove(&hold)?;
                state.last_faulty = state.last_faulty.max(condition.faulty.then_some(now));
                events.push(Event::FaultEnded { fault, node: site.node() });
                site
            }
            Step::Toggle { site, hold } => {
                let Hold { fault, condition, flapping } =
                    self.state_mut(site).holds.get_mut(&hold)?;
                let (fault, node, is_down) = (*fault, site.node(), !condition.link.is_cut());
                condition.link = if is_down { Link::cut() } else { Link::default() };
                events.push(if is_down {
                    Event::LinkDown { fault, node }
                } else {
                    Event::LinkUp { fault, node }
                });
                let spell = flapping.as_mut()?.next_spell(is_down);
                self.steps.push(now + spell, step);
                site
            }
            Step::Join(node) | Step::Leave(node) => {
                let leaves = step == Step::Leave(node);
                self.state_mut(Site::Node(node)).is_outside_cluster = leaves;
                events.push(if leaves {
                    Event::NodeRemoved { node }
                } else {
                    Event::NodeAdded { node }
                });
                Site::Node(node)
            }
        };
        self.state_mut(site).is_outdated = true;
        Some((site, Crashes::default()))
    }

    fn occur(&mut self, now: Time, index: u32, occurrence: u32) {
        let fault = &self.setup.faults[index as usize];
        let mut timing = self.key(Purpose::FaultTiming, index, occurrence).stream();
        let again = fault.every.map(|every| now + draws::span(&mut timing, every));
        if let Some(again) =
            again.filter(|again| fault.until.is_none_or(|until| again.elapsed() < until))
        {
            self.steps.push(again, Step::Occur { fault: index, occurrence: occurrence + 1 });
        }
        let targets = self.key(Purpose::FaultTargets, index, occurrence).stream();
        let mut at = now;
        for site in draws::sites(&fault.target, self.setup.cluster.nodes().len(), targets) {
            self.steps.push(at, Step::Begin { fault: index, occurrence, site });
            at += fault.stagger.map_or(Span::ZERO, |stagger| draws::span(&mut timing, stagger));
        }
    }

    fn begin(
        &mut self,
        now: Time,
        index: u32,
        occurrence: u32,
        site: Site,
        events: &mut Vec<Event>,
    ) -> Crashes {
        let fault = &self.setup.faults[index as usize];
        let hold = self.state(site).begun;
        let key = StreamKey::new(self.seed, Purpose::FaultStrength, draws::site_code(site))
            .incarnation(hold.into());
        let mut random = key.stream();
        let (mut condition, loss) = draws::condition(&fault.effect, now, key, &mut random);
        events.push(Event::FaultStarted { fault: index, node: site.node(), loss });

        let is_instant = matches!(fault.effect, Effect::Crash(Crash::Worker | Crash::JobMaster));
        let open_ended = if is_instant { Span::ZERO } else { Span::FOREVER };
        let length = fault.length.map_or(open_ended, |length| draws::span(&mut random, length));
        self.steps.push(now + length, Step::End { site, hold });

        let mut flapping = None;
        if let Effect::Flap { up, down, independent } = fault.effect {
            let random = if independent {
                random
            } else {
                self.key(Purpose::Flapping, index, occurrence).stream()
            };
            let spells = flapping.insert(Flapping { up, down, random, needs_phase: independent });
            self.steps.push(now + spells.next_spell(true), Step::Toggle { site, hold });
            events.push(Event::LinkDown { fault: index, node: site.node() });
        }
        let crashes = condition.crashes;
        condition.link = condition.link.with_rtt_cache(self.setup.network.rtt_cache);
        condition.faulty = !fault.background;
        let state = self.state_mut(site);
        state.begun += 1;
        state.condition = state.condition.and(&condition);
        state.holds.insert(hold, Hold { fault: index, condition, flapping });
        crashes
    }
}
