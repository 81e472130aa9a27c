//! The causes that an incident's signs allow, each as the faults that would replay it.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::cluster::{Hosts, JobNames};
use super::entry::{Index, Kind, LogEntry};
use super::incident::Incident;
use super::replaced::Replacement;
use super::signs::{Delays, Launch, Outage, Sighting, Signs};
use crate::import::LogTime;
use crate::import::format::{scalar, some_of};
use crate::scenario::Share;
use crate::sim::Span;

/// How long a restart is taken to last. The log does not show it.
const RESTART: Span = Span::from_secs(30);

/// How long a supervisor is taken to need to return under a new id.
const REPLACEMENT: Span = Span::from_secs(180);

/// One entry of `faults`, on the log's clock.
#[derive(Clone)]
pub(super) struct Fault {
    pub from: LogTime,
    pub until: Option<LogTime>,
    /// The target and the effect, each as `key: value`.
    pub keys: Vec<String>,
}

impl Fault {
    fn new(from: LogTime, until: Option<LogTime>, keys: &[&str]) -> Self {
        Self { from, until, keys: keys.iter().map(|&key| key.to_owned()).collect() }
    }
}

pub(super) struct Cause {
    /// The name of its arm. Causes of one name are variants, of which one is given.
    pub name: &'static str,
    /// What it is, and the signs that point to it.
    pub evidence: String,
    pub faults: Vec<Fault>,
    /// Whether its one fault still lacks a level of loss.
    pub is_loss: bool,
}

impl Cause {
    fn new(name: &'static str, evidence: String, faults: Vec<Fault>) -> Self {
        Self { name, evidence, faults, is_loss: false }
    }
}

pub(super) struct Evidence<'a> {
    pub incident: Incident,
    pub entries: &'a [LogEntry],
    pub signs: &'a Signs,
    pub replacements: &'a [Replacement],
    pub suspects: &'a BTreeSet<Index>,
    pub hosts: &'a Hosts<'a>,
    pub jobs: &'a JobNames,
    pub delays: Delays,
    /// Whether one machine holds ZooKeeper and every supervisor.
    pub is_one_machine: bool,
}

impl Evidence<'_> {
    /// What the log shows outright. It is replayed beside every cause.
    pub fn facts(&self) -> Vec<Cause> {
        let mut replaced = Vec::new();
        for it in self.replacements {
            let node = self.nodes([it.old]);
            replaced.push(if it.is_same_host {
                let back = it.joined.max(LogTime(it.left.0 + self.delays.round));
                Fault::new(it.left, Some(back), &[&node, "crash: node", "new_id: true"])
            } else {
                Fault::new(it.left, None, &[&node, "crash: node"])
            });
        }
        let times = |kind| self.entries.iter().filter(move |it| it.kind == kind).map(|it| it.at);
        let restarts = times(Kind::NimbusStarted)
            .map(|at| Fault::new(LogTime(at.0 - RESTART), Some(at), &["crash: nimbus"]));
        let outages = (times(Kind::LeadershipLost).zip(times(Kind::LeadershipRegained)))
            .map(|(from, until)| Fault::new(from, Some(until), &["crash: zookeeper"]));
        let old = self.replacements.iter().map(|it| it.old).collect();
        let facts = [
            Cause::new("replaced", format!(
                "Supervisors were replaced: an id went for good, and a new one came. The old ids ({}) were on {}.",
                replaced.len(),
                some_of(self.hosts.names(&old))
            ), replaced),
            Cause::new("master", "The master was sick: Nimbus lost its leadership and regained it, which is taken for an outage of ZooKeeper.".to_owned(), outages.collect()),
            Cause::new("restart", format!("Nimbus started again. It is taken to have been down for {RESTART}."), restarts.collect()),
        ];
        facts.into_iter().filter(|fact| !fact.faults.is_empty()).collect()
    }

    /// The causes of what is left to explain, the likeliest first. One that allows few logs goes
    /// before packet loss, which allows many.
    pub fn causes(&self) -> Vec<Cause> {
        let signs = self.signs;
        if self.suspects.is_empty() {
            return Vec::new();
        }
        let hit = signs.busy.iter().filter(|it| self.is_hit(it)).count();
        let topologies = signs.deaths.iter().map(|it| it.topology).unique().count();
        let is_wide = 2 * hit > signs.busy.len() && (hit > 1 || topologies > 1);
        // One topology that dies everywhere more likely has a fault of its own.
        let is_everywhere = is_wide
            && 4 * hit > 3 * signs.busy.len()
            && (topologies > 1 || (hit > 2 && !signs.supervisors_are_well()));

        let mut causes = Vec::new();
        if signs.supervisors_are_well() {
            causes.extend(self.launch_failures());
            if signs.deaths.len() > signs.failed_launches().count() {
                causes.push(self.worker_crashes());
            }
        }
        let is_crash = self.looks_like_crashes() || (self.is_one_machine && causes.is_empty());
        let mut crashes = Vec::from_iter(is_crash.then(|| self.node_crashes()));
        if let Some(replaced) = self.unseen_replacements().filter(|_| is_crash) {
            crashes.insert(usize::from(self.replacements.is_empty()), replaced);
        }
        if !self.comes_and_goes() {
            causes.append(&mut crashes);
        }
        // A supervisor relays the heartbeats of all its workers, so loss takes them together.
        let shows_loss = !signs.emptied.is_empty() || !signs.supervisors_are_well();
        if self.may_be_loss() && (shows_loss || causes.is_empty()) {
            causes.push(self.node_loss());
        }
        causes.append(&mut crashes);
        if is_wide {
            let place = if is_everywhere { 0 } else { causes.len() };
            causes.splice(place..place, self.sick_master(hit));
        }
        causes.retain(|cause| !cause.faults.is_empty());
        causes
    }

    /// A lone host most likely holds the master too, so loss needs a sign of its own there.
    fn may_be_loss(&self) -> bool {
        let is_alone = self.hosts.host_list.hosts.len() == 1;
        !(self.is_one_machine || (is_alone && self.signs.supervisors_are_well()))
    }

    fn is_hit(&self, supervisor: &Index) -> bool {
        self.signs.emptied.contains(supervisor) || self.signs.unreachable.contains(supervisor)
    }

    fn nodes(&self, supervisors: impl IntoIterator<Item = Index>) -> String {
        let names = self.hosts.names(&supervisors.into_iter().collect());
        format!("nodes: [{}]", names.into_iter().map(scalar).join(", "))
    }

    fn job_names<'a>(&'a self, topologies: &'a BTreeSet<Index>) -> impl Iterator<Item = &'a str> {
        topologies.iter().filter_map(|topology| self.jobs.get(topology)).map(String::as_str)
    }

    fn job(&self, topologies: &BTreeSet<Index>) -> String {
        format!("job: [{}]", self.job_names(topologies).map(scalar).join(", "))
    }

    /// A fault from one task timeout before the first symptom to the last.
    fn throughout(&self, keys: &[&str]) -> Fault {
        let Incident { first, last, .. } = self.incident;
        Fault::new(LogTime(first.0 - self.delays.task), Some(last), keys)
    }

    fn node_loss(&self) -> Cause {
        let Signs { absences, failed_sends, emptied, .. } = self.signs;
        let evidence = format!(
            "Packet loss on {}. The log shows absences ({absences}), failed sends ({failed_sends}) and hosts that lost all their workers ({}).",
            some_of(self.hosts.names(self.suspects)),
            emptied.len()
        );
        let fault = self.throughout(&[&self.nodes(self.suspects.iter().copied())]);
        Cause { is_loss: true, ..Cause::new("loss", evidence, vec![fault]) }
    }

    fn sick_master(&self, hit: usize) -> Vec<Cause> {
        let variant = |what: &str, fault| {
            let busy = self.signs.busy.len();
            let evidence = format!(
                "A sick master: {what}. The trouble reached {hit} of the {busy} hosts that had workers."
            );
            Cause::new("master", evidence, vec![fault])
        };
        let mut variants = Vec::new();
        if self.signs.supervisors_are_well() {
            let fault = self.throughout(&["master: nimbus", "lose_heartbeats: true"]);
            variants.push(variant("Nimbus missed the workers' heartbeats", fault));
            variants.extend(self.missed_in_bursts(hit));
        }
        // Nimbus holds no round while the master stands still, so the symptoms come afterwards.
        let Delays { round, task, .. } = self.delays;
        let early = self.entries.iter().take_while(|it| it.at.0 - self.incident.first.0 < task);
        let early = early.filter(|it| it.kind.is_symptom()).filter_map(|it| it.supervisor);
        if 2 * early.unique().count() > hit {
            let until = LogTime(self.incident.first.0 - round / 2);
            let from = LogTime(until.0 - task * 6);
            let fault = Fault::new(from, Some(until), &["master: zookeeper", "pause: true"]);
            variants.push(variant("ZooKeeper stood still just before the first symptom", fault));
        }
        if self.may_be_loss() {
            let cause = variant("packet loss on its own link", self.throughout(&["master: all"]));
            variants.push(Cause { is_loss: true, ..cause });
        }
        variants
    }

    /// One short loss of heartbeats before each round that found workers dead on most hosts.
    fn missed_in_bursts(&self, hit: usize) -> Option<Cause> {
        let Delays { round, task, .. } = self.delays;
        let rounds = self.signs.deaths.chunk_by(|a, b| b.at.0 - a.at.0 < round / 2);
        let wide = rounds
            .filter(|deaths| 2 * deaths.iter().map(|it| it.supervisor).unique().count() > hit);
        let burst = |deaths: &[Sighting]| {
            let until = deaths[0].at;
            Fault::new(
                LogTime(until.0 - task - round),
                Some(until),
                &["master: nimbus", "lose_heartbeats: true"],
            )
        };
        let faults = wide.map(burst).collect_vec();
        let evidence = format!(
            "A sick master: Nimbus missed the heartbeats of most hosts at once, {} times.",
            faults.len()
        );
        (faults.len() > 1).then(|| Cause::new("master", evidence, faults))
    }

    /// Launches that fail for some topologies, or on some nodes: whichever has fewer exceptions.
    fn launch_failures(&self) -> Vec<Cause> {
        let failed = self.signs.failed_launches();
        let Some((first, last)) = failed.clone().map(|it| it.assigned.at).minmax().into_option()
        else {
            return Vec::new();
        };
        let until = failed.clone().filter_map(|it| it.timed_out).max();
        let count = failed.clone().count();
        let meanwhile = |it: &&Launch| (first..=last).contains(&it.assigned.at);
        let variant = |name, of: fn(&Sighting) -> Index| {
            let targets: BTreeSet<_> = failed.clone().map(|it| of(&it.assigned)).collect();
            let launches = self.signs.launches.iter().filter(meanwhile);
            let tried = launches.filter(|it| targets.contains(&of(&it.assigned))).count();
            let (target, place) = if name == "job_launch" {
                (self.job(&targets), format!("of {}", some_of(self.job_names(&targets))))
            } else {
                let names = some_of(self.hosts.names(&targets));
                (self.nodes(targets.iter().copied()), format!("on {names}"))
            };
            let (inside, outside): (Vec<_>, Vec<_>) =
                self.signs.deaths.iter().partition(|it| targets.contains(&of(it)));
            let strays = outside.len();
            let mut faults = self.crashes_of(&inside, false);
            let from = faults.iter().map(|it| it.from).fold(first, LogTime::min);
            let effect = format!("launch_failure: {}", Share(1.0));
            let from = LogTime(from.0 - self.delays.round);
            faults.insert(0, Fault::new(from, until, &[&target, &effect]));
            faults.extend(self.crashes_of(&outside, true));
            let evidence = format!(
                "Launches {place} fail. Of {tried} such workers, {count} were found dead as their launch timed out, while the supervisors stayed within reach. The supervisors' and workers' own logs will say why."
            );
            (tried, strays, targets.len(), Cause::new(name, evidence, faults))
        };
        let variants =
            [variant("job_launch", |it| it.topology), variant("node_launch", |it| it.supervisor)];
        let fewest = variants.iter().map(|it| it.0).min().unwrap_or(count);
        // Launches that fail on every host are no fault of the hosts.
        let is_all_hosts = variants[1].2 >= self.hosts.host_list.hosts.len();
        let kept = variants.into_iter().take(if is_all_hosts { 1 } else { 2 });
        kept.filter(|&(tried, ..)| 10 * (tried - fewest) <= count)
            .sorted_by_key(|&(tried, strays, targets, _)| (tried + strays, targets))
            .map(|(.., cause)| cause)
            .collect()
    }

    fn worker_crashes(&self) -> Cause {
        let deaths = &self.signs.deaths;
        let evidence = format!(
            "Workers crashed, and were not back within the task timeout. Running workers died ({}), while the supervisors stayed within reach. A fault takes all workers of a host or topology, which may be more than died.",
            deaths.len()
        );
        Cause::new("worker_crash", evidence, self.crashes_of(deaths, true))
    }

    /// A crash for each burst of deaths. Unless it `lasts`, or the next launch fails, the supervisor
    /// mends it before Nimbus notices.
    fn crashes_of(&self, deaths: &[Sighting], lasts: bool) -> Vec<Fault> {
        let Delays { round, task, .. } = self.delays;
        let mut faults = Vec::new();
        for burst in deaths.chunk_by(|a, b| b.at.0 - a.at.0 < round * 3 / 2) {
            let mut dead: BTreeMap<Index, usize> = BTreeMap::new();
            burst.iter().for_each(|it| *dead.entry(it.topology).or_default() += 1);
            let is_whole =
                |it: &Index| self.signs.sizes.get(it).is_some_and(|&all| dead[it] >= all);
            let whole: BTreeSet<_> = dead.keys().copied().filter(is_whole).collect();
            let rest = burst.iter().filter(|it| !whole.contains(&it.topology));
            let targets = [self.job(&whole), self.nodes(rest.map(|it| it.supervisor))];
            let from = LogTime(burst[0].at.0 - task - round);
            // It outlasts the first relaunch, and ends before the replacement starts.
            let until = lasts.then_some(LogTime(from.0 + task * 2 / 3));
            for target in targets.iter().filter(|target| !target.ends_with(": []")) {
                faults.push(Fault::new(from, until, &[target, "crash: worker"]));
            }
        }
        faults
    }

    fn outages(&self) -> impl Iterator<Item = &Outage> {
        self.signs.outages.iter().filter(|it| self.suspects.contains(&it.supervisor))
    }

    fn comes_and_goes(&self) -> bool {
        4 * self.outages().count() > 5 * self.suspects.len()
    }

    /// A crashed node is away when its workers are found dead. A lossy one comes and goes, at times
    /// with its workers and at times without, and misses assignments while it is there.
    fn looks_like_crashes(&self) -> bool {
        let was_away = |it: &&Outage| {
            let lost_all = it.last_death.is_some() && self.signs.emptied.contains(&it.supervisor);
            it.is_absent || (lost_all && !it.outlived_worker)
        };
        let (all, away) = (self.outages().count(), self.outages().filter(was_away).count());
        let are_alike = self.outages().map(|it| it.last_death.is_some()).all_equal();
        all > 0
            && 5 * away >= 4 * all
            && (!self.comes_and_goes() || (are_alike && self.signs.failed_sends == 0))
    }

    /// Nimbus names a new id only when it next assigns a worker.
    fn unseen_replacements(&self) -> Option<Cause> {
        let moved = self.entries.iter().rfind(|it| it.kind == Kind::WorkerReassigned);
        let faults = self.outages().map(|it| {
            let back = LogTime(it.from.0 + REPLACEMENT);
            let keys = [&self.nodes([it.supervisor]), "crash: node", "new_id: true"];
            (it.until.is_none() && moved.is_none_or(|moved| moved.at < back))
                .then(|| Fault::new(it.from, Some(back), &keys))
        });
        let evidence = format!(
            "The supervisors of {} came back under new ids, after {REPLACEMENT} say. The old ids never did, and Nimbus assigned nothing afterwards that would show new ones.",
            some_of(self.hosts.names(self.suspects))
        );
        Some(Cause::new("replaced", evidence, faults.collect::<Option<_>>()?))
    }

    fn node_crashes(&self) -> Cause {
        let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for it in self.outages() {
            let effect = if it.last_death.is_some() { "crash: node" } else { "crash: supervisor" };
            alike.entry((it.from, it.until, effect)).or_default().push(it.supervisor);
        }
        let faults = alike.into_iter().map(|((from, until, effect), supervisors)| {
            Fault::new(from, until, &[&self.nodes(supervisors), effect])
        });
        let evidence = format!(
            "Crashes of {}. Each gave no sign of life while it had symptoms, and is taken to be down until its next one. Where no worker died, only the supervisor crashes.",
            some_of(self.hosts.names(self.suspects))
        );
        Cause::new("crash", evidence, faults.collect())
    }
}
