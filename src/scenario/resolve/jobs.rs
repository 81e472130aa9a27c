//! The `jobs` list.

use std::collections::BTreeMap;

use super::names::Names;
use super::{Checker, Hosts};
use crate::scenario::error::quoted;
use crate::scenario::file::{File, JobEntry, TopologyEntry};
use crate::scenario::{Job, Load, Protocol, Resources, Scaling, did_you_mean, limits};
use crate::sim::{JobId, NodeId, Span, Time};

/// Storm's `topology.component.cpu.pcore.percent` and `...resources.onheap.memory.mb`.
const DEFAULT_DEMAND: Resources = Resources { cpu: 10, memory: 128 };
/// Storm's `topology.priority`.
const DEFAULT_PRIORITY: u32 = 29;

/// The jobs, and the way from names to them.
#[derive(Default)]
pub(super) struct Jobs {
    pub list: Vec<Job>,
    names: Names,
    /// Whether some entry was too wrong to be listed.
    incomplete: bool,
}

impl Jobs {
    /// The job called `name`, or all copies of a counted entry.
    pub fn named(
        &self,
        key: &str,
        name: &str,
        checker: &mut Checker<'_>,
    ) -> impl ExactSizeIterator<Item = JobId> + use<> {
        let found = self.names.get(name);
        if found.is_none() && !self.incomplete && !checker.is_full() {
            let advice = did_you_mean(name, self.names.all());
            checker.refuse(key, format!("no job is named {}; {advice}", quoted(name)));
        }
        found.unwrap_or_default().map(JobId)
    }
}

pub(super) fn resolve(file: &File, hosts: Option<&Hosts>, checker: &mut Checker<'_>) -> Jobs {
    let entries = &file.jobs;
    let count = |entry: &JobEntry| u64::from(entry.count.unwrap_or(1));
    let workers = |entry: &JobEntry| {
        let added: u64 = entry.scale.iter().flatten().map(|step| step.by.max(1) as u64).sum();
        count(entry).saturating_mul(u64::from(entry.workers.unwrap_or(1)) + added)
    };
    let mut jobs =
        Jobs { incomplete: entries.is_empty() && checker.is_unread("jobs"), ..Jobs::default() };
    if !(checker.within("jobs", entries.iter().map(count).sum(), limits::JOBS, "jobs")
        && checker.within(
            "jobs",
            entries.iter().map(workers).fold(0, u64::saturating_add),
            limits::WORKERS,
            "workers",
        ))
    {
        return Jobs { incomplete: true, ..jobs };
    }
    let mut slots_taken = BTreeMap::new();
    for (index, entry) in entries.iter().enumerate() {
        let key = format!("jobs.{index}");
        let count =
            checker.count(&format!("{key}.count"), entry.count.unwrap_or(1), limits::JOBS, "jobs");
        let mut job = job(entry, file, &key, checker);
        if entry.name.is_none() {
            jobs.incomplete = true;
            jobs.list.push(job);
            continue;
        }
        if let (Some(names), Some(hosts), Some(_)) = (&entry.placement, hosts, entry.workers) {
            let key = format!("{key}.placement");
            job.placement = placement(names, &job, hosts, &key, checker);
            if job.submit_at.is_none() {
                take_slots(&job.placement, count, hosts, &mut slots_taken, &key, checker);
            }
        }
        let first = jobs.list.len() as u32;
        let names = jobs.names.add(&job.name, first..first + count, "jobs", &key, checker);
        jobs.list.extend(names.into_iter().map(|name| Job { name, ..job.clone() }));
    }
    jobs
}

fn job(entry: &JobEntry, file: &File, key: &str, checker: &mut Checker<'_>) -> Job {
    let at = |field: &str| format!("{key}.{field}");
    let name = checker.require(key, "name", entry.name.as_deref(), "wordcount");
    let workers = checker.require(key, "workers", entry.workers, "10");
    let is_storm =
        file.storm_yaml.is_some() && own_keys(entry, Protocol::Twister2).next().is_none();
    let protocol =
        entry.protocol.unwrap_or(if is_storm { Protocol::Storm } else { Protocol::Twister2 });
    let is_storm = protocol == Protocol::Storm;
    refuse_other_protocol(entry, protocol, key, checker);
    let load = load(entry, &file.topology, key, checker);
    let weight = entry.weight.unwrap_or(1.0);
    if !(0.0..=limits::WEIGHT).contains(&weight) {
        checker.refuse(&at("weight"), format!("write a number from 0 to {}", limits::WEIGHT));
    }
    let every_minute = Some(Span::from_secs(60));
    let mut job = Job {
        name: name.unwrap_or_default().chars().take(limits::NAME_LENGTH).collect(),
        workers: checker.count(&at("workers"), workers.unwrap_or(1), limits::WORKERS, "workers"),
        protocol,
        load,
        weight,
        guesses: guesses(entry, &file.topology, protocol, &load),
        demand: Resources {
            cpu: entry.cpu.map_or(DEFAULT_DEMAND.cpu, u64::from),
            memory: entry.memory.map_or(DEFAULT_DEMAND.memory, u64::from),
        },
        priority: entry.priority.or(file.topology.priority).unwrap_or(DEFAULT_PRIORITY),
        jar: entry.jar.filter(|_| is_storm).map_or(Job::DEFAULT_JAR, |size| size.0),
        worker_timeout: entry.worker_timeout.or(file.topology.worker_timeout).filter(|_| is_storm),
        placement: Vec::new(),
        submit_at: entry.submit_at.map(Time::at),
        kill_at: entry.kill_at.map(Time::at),
        scale: Vec::new(),
        barrier_every: entry
            .barrier_every
            .map_or(every_minute, |every| every.0)
            .filter(|_| protocol == Protocol::Twister2),
        barrier_timeout: entry.barrier_timeout.unwrap_or(Span::from_secs(100)),
        init_barrier_timeout: entry.init_barrier_timeout.unwrap_or(Span::from_secs(600)),
        work: entry.work,
        checkpoint_every: entry.checkpoint_every.and_then(|every| every.0),
        max_restarts: entry.max_restarts.and_then(|limit| limit.0),
        max_reexecutes: entry.max_reexecutes.and_then(|limit| limit.0),
    };
    for (field, period) in [
        ("barrier_every", job.barrier_every),
        ("barrier_timeout", entry.barrier_timeout),
        ("init_barrier_timeout", entry.init_barrier_timeout),
        ("message_timeout", entry.message_timeout),
        ("worker_timeout", entry.worker_timeout),
        ("work", job.work),
        ("checkpoint_every", job.checkpoint_every),
    ] {
        if let Some(period) = period {
            checker.period(&at(field), period);
        }
    }
    checker.within(&at("cpu"), job.demand.cpu, limits::RESOURCE, "percent");
    checker.within(&at("memory"), job.demand.memory, limits::RESOURCE, "megabytes");
    if job.max_reexecutes == Some(0) {
        checker.refuse(
            &at("max_reexecutes"),
            "the job could never execute; write 1 or more, or `unlimited`",
        );
    }
    if protocol == Protocol::Twister2
        && job.checkpoint_every.is_some()
        && job.barrier_every.is_none()
    {
        checker.refuse(
            &at("checkpoint_every"),
            "checkpoints are taken at barriers, and this job has none; set `barrier_every`",
        );
    }
    if entry.kill_at.is_some_and(|kill| kill <= entry.submit_at.unwrap_or_default()) {
        checker.refuse(
            &at("kill_at"),
            "the job would be killed before it runs; write a time after `submit_at`",
        );
    }
    if let (Some(name), Some(workers)) = (name, workers) {
        checker.name(&at("name"), name);
        job.scale = scale(entry, workers, key, checker);
    }
    job
}

/// The keys that the entry gives, and that only `protocol` has.
fn own_keys(entry: &JobEntry, protocol: Protocol) -> impl Iterator<Item = &'static str> {
    let keys = match protocol {
        Protocol::Twister2 => vec![
            ("barrier_every", entry.barrier_every.is_some()),
            ("barrier_timeout", entry.barrier_timeout.is_some()),
            ("init_barrier_timeout", entry.init_barrier_timeout.is_some()),
            ("work", entry.work.is_some()),
            ("checkpoint_every", entry.checkpoint_every.is_some()),
            ("max_restarts", entry.max_restarts.is_some()),
            ("max_reexecutes", entry.max_reexecutes.is_some()),
        ],
        Protocol::Storm => vec![
            ("jar", entry.jar.is_some()),
            ("worker_timeout", entry.worker_timeout.is_some()),
            ("tuple_size", entry.tuple_size.is_some()),
            ("max_pending", entry.max_pending.is_some()),
            ("message_timeout", entry.message_timeout.is_some()),
            ("shuffle", entry.shuffle.is_some()),
        ],
    };
    keys.into_iter().filter_map(|(key, is_given)| is_given.then_some(key))
}

fn refuse_other_protocol(
    entry: &JobEntry,
    protocol: Protocol,
    key: &str,
    checker: &mut Checker<'_>,
) {
    let (other, message) = match protocol {
        Protocol::Storm => (
            Protocol::Twister2,
            "a Storm job has no such setting; remove it, or use `protocol: twister2`",
        ),
        Protocol::Twister2 => (
            Protocol::Storm,
            "a Twister2 job has no such setting; remove it, or use `protocol: storm`",
        ),
    };
    // Keys that only describe a job's work must not keep an arm from switching its protocol.
    let is_switched = checker.may_be_overridden(&format!("{key}.protocol"));
    let describes_work = |field| field == "barrier_every" || other == Protocol::Storm;
    for field in own_keys(entry, other).filter(|&field| !(is_switched && describes_work(field))) {
        checker.refuse(&format!("{key}.{field}"), message);
    }
}

fn load(entry: &JobEntry, topology: &TopologyEntry, key: &str, checker: &mut Checker<'_>) -> Load {
    let default = Load::default();
    let max_pending = entry.max_pending.or(topology.max_pending).unwrap_or(default.max_pending);
    if entry.tuple_size.is_some_and(|size| size.0 == 0.0) {
        checker.refuse(&format!("{key}.tuple_size"), "a tuple cannot be empty; write 1B or more");
    }
    Load {
        traffic: entry.traffic.map_or(default.traffic, |rate| rate.0),
        tuple_size: entry.tuple_size.map_or(default.tuple_size, |size| size.0),
        max_pending: checker.count(
            &format!("{key}.max_pending"),
            max_pending,
            u32::MAX.into(),
            "tuples",
        ),
        message_timeout: entry
            .message_timeout
            .or(topology.message_timeout)
            .unwrap_or(default.message_timeout),
        shuffle: entry.shuffle.unwrap_or(default.shuffle),
    }
}

fn guesses(
    entry: &JobEntry,
    topology: &TopologyEntry,
    protocol: Protocol,
    load: &Load,
) -> Vec<&'static str> {
    let has_peers = entry.workers > Some(1) || entry.scale.is_some();
    let sends_tuples = has_peers && protocol == Protocol::Storm && load.traffic > 0.0;
    let keys = [
        ("traffic", has_peers && entry.traffic.is_none()),
        ("tuple_size", sends_tuples && entry.tuple_size.is_none()),
        ("max_pending", sends_tuples && entry.max_pending.or(topology.max_pending).is_none()),
        ("shuffle", sends_tuples && entry.shuffle.is_none()),
        ("jar", protocol == Protocol::Storm && entry.jar.is_none()),
    ];
    keys.into_iter().filter_map(|(key, is_guess)| is_guess.then_some(key)).collect()
}

fn scale(entry: &JobEntry, workers: u32, key: &str, checker: &mut Checker<'_>) -> Vec<Scaling> {
    let mut steps: Vec<_> = entry.scale.iter().flatten().enumerate().collect();
    steps.sort_by_key(|(_, step)| step.at);
    let mut size = i64::from(workers);
    for (index, step) in &steps {
        size += i64::from(step.by);
        let problem = if step.by == 0 {
            "`by: 0` changes nothing; write the workers to add, or a negative number".to_owned()
        } else if size < 1 {
            format!("this leaves the job {size} workers; keep at least 1, or use `kill_at`")
        } else if entry.submit_at.is_some_and(|submit| step.at <= submit) {
            "the job is not there yet; write a time after `submit_at`".to_owned()
        } else if entry.kill_at.is_some_and(|kill| step.at >= kill) {
            "the job is gone by then; write a time before `kill_at`".to_owned()
        } else {
            continue;
        };
        checker.refuse(&format!("{key}.scale.{index}"), problem);
    }
    steps.iter().map(|(_, step)| Scaling { at: Time::at(step.at), by: step.by }).collect()
}

fn placement(
    names: &[String],
    job: &Job,
    hosts: &Hosts,
    key: &str,
    checker: &mut Checker<'_>,
) -> Vec<NodeId> {
    let mut nodes = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let key_of_name = format!("{key}.{index}");
        nodes.extend(hosts.nodes(&key_of_name, name, checker));
        if nodes.len() > job.workers as usize {
            checker.refuse(
                key,
                format!(
                    "names more nodes than the job's {} workers; name one for each at most",
                    job.workers
                ),
            );
            return Vec::new();
        }
    }
    let is_away = |&&id: &&NodeId| {
        let node = hosts.cluster.node(id);
        node.joins_at > job.submit_at
            || node.leaves_at.is_some_and(|leaves| Some(leaves) <= job.submit_at)
    };
    if let Some(&away) = nodes.iter().find(is_away) {
        let name = quoted(&hosts.cluster.node(away).name);
        checker.refuse(
            key,
            format!("{name} is not in the cluster when the job is submitted; name another node"),
        );
    }
    nodes
}

fn take_slots(
    nodes: &[NodeId],
    copies: u32,
    hosts: &Hosts,
    taken: &mut BTreeMap<NodeId, u64>,
    key: &str,
    checker: &mut Checker<'_>,
) {
    for &id in nodes {
        let node = hosts.cluster.node(id);
        let slots = u64::from(node.slots) * u64::from(node.supervisors);
        let workers = taken.entry(id).or_default();
        *workers += u64::from(copies);
        if *workers > slots {
            let name = quoted(&node.name);
            return checker.refuse(key, format!("puts more workers on {name} than its {slots} slots; move some, or raise `slots`"));
        }
    }
}
