//! The keys of storm.yaml that bear on a simulation, and the values that Storm takes for them.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::scalars::{is_class, switch, whole};
use crate::scenario::tree::Value;
use crate::scenario::{Cluster, Scheduler, limits};
use crate::sim::Span;

const REPORTER: &str = "org.apache.storm.scheduler.blacklist.reporters.LogReporter";

/// One key of storm.yaml.
#[derive(Debug, PartialEq)]
pub(crate) struct Key {
    pub name: &'static str,
    /// The scenario's key for it, if it has one.
    pub target: Option<&'static str>,
    pub(super) kind: Kind,
    /// Whether Storm falls back on its default when the value is null.
    nullable: bool,
    /// The least whole number that Storm takes.
    least: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Seconds,
    Millis,
    /// Milliseconds, where 0 waits for ever.
    SocketTimeout,
    Count,
    Capacity,
    Switch,
    BadSlotSwitch,
    Ports,
    Servers,
    Strategy,
    Scheduler,
    Reporter,
    /// A class of which only the default is simulated, and the scheduler that loads it, if only one
    /// does.
    Plugin(&'static str, Option<Scheduler>),
    ResourceMap,
    IdleRebalance,
}

const fn key(name: &'static str, target: &'static str, kind: Kind) -> Key {
    Key { target: Some(target), ..checked(name, kind) }
}

const fn checked(name: &'static str, kind: Kind) -> Key {
    Key { name, target: None, kind, nullable: false, least: 1 }
}

const RAS: Option<Scheduler> = Some(Scheduler::ResourceAware);

/// Scenario keys of one block stand together.
#[rustfmt::skip]
pub(crate) const KEYS: [Key; 44] = [
    key("supervisor.slots.ports", "cluster.slots", Kind::Ports).or_null(),
    key("supervisor.cpu.capacity", "cluster.cpu", Kind::Capacity).or_null(),
    key("supervisor.memory.capacity.mb", "cluster.memory", Kind::Capacity).or_null(),
    key("storm.scheduler", "scheduler", Kind::Scheduler).or_null(),
    key("topology.priority", "topology.priority", Kind::Count).or_zero().or_null(),
    key("topology.worker.timeout.secs", "topology.worker_timeout", Kind::Seconds),
    key("topology.max.spout.pending", "topology.max_pending", Kind::Count).or_null(),
    key("topology.message.timeout.secs", "topology.message_timeout", Kind::Seconds),
    key("blacklist.scheduler.strategy", "blacklist.strategy", Kind::Strategy),
    key("blacklist.scheduler.tolerance.time.secs", "blacklist.tolerance_time", Kind::Seconds).or_null(),
    key("blacklist.scheduler.tolerance.count", "blacklist.tolerance_count", Kind::Count).or_null(),
    key("blacklist.scheduler.resume.time.secs", "blacklist.resume_time", Kind::Seconds).or_null(),
    key("blacklist.scheduler.assume.supervisor.bad.based.on.bad.slot", "blacklist.bad_slots", Kind::BadSlotSwitch).or_null(),
    key("blacklist.scheduler.enable.send.assignment.failures", "blacklist.send_failures", Kind::Switch).or_null(),
    key("nimbus.monitor.freq.secs", "timing.monitor_every", Kind::Seconds),
    key("nimbus.task.timeout.secs", "timing.task_timeout", Kind::Seconds),
    key("nimbus.task.launch.secs", "timing.launch_timeout", Kind::Seconds),
    key("storm.zookeeper.session.timeout", "timing.supervisor_session", Kind::Millis),
    key("supervisor.heartbeat.frequency.secs", "timing.supervisor_heartbeat", Kind::Seconds),
    key("supervisor.worker.timeout.secs", "timing.supervisor_worker_timeout", Kind::Seconds),
    key("supervisor.worker.start.timeout.secs", "timing.worker_start_timeout", Kind::Seconds),
    key("worker.max.timeout.secs", "timing.max_worker_timeout", Kind::Seconds),
    key("worker.heartbeat.frequency.secs", "timing.worker_heartbeat", Kind::Seconds),
    key("task.refresh.poll.secs", "timing.worker_refresh", Kind::Seconds),
    key("supervisor.monitor.frequency.secs", "timing.supervisor_monitor", Kind::Seconds),
    key("supervisor.worker.shutdown.sleep.secs", "timing.worker_shutdown", Kind::Seconds),
    key("storm.thrift.socket.timeout.ms", "timing.thrift_timeout", Kind::SocketTimeout).or_zero(),
    key("supervisor.thrift.socket.timeout.ms", "timing.supervisor_thrift_timeout", Kind::SocketTimeout).or_zero(),
    key("storm.nimbus.retry.times", "timing.thrift_retries", Kind::Count).or_zero(),
    key("storm.nimbus.retry.interval.millis", "timing.thrift_retry_interval", Kind::Millis).or_zero(),
    key("supervisor.worker.heartbeats.max.timeout.secs", "timing.nimbus_recovery_timeout", Kind::Seconds).or_zero().or_null(),
    key("storm.zookeeper.servers", "zookeeper.servers", Kind::Servers),
    key("storm.zookeeper.retry.times", "zookeeper.retries", Kind::Count).or_zero(),
    key("storm.zookeeper.retry.interval", "zookeeper.retry_interval", Kind::Millis).or_zero(),
    key("storm.zookeeper.retry.intervalceiling.millis", "zookeeper.retry_ceiling", Kind::Millis).or_zero(),
    key("storm.zookeeper.connection.timeout", "zookeeper.connection_timeout", Kind::Millis).or_zero(),
    checked("blacklist.scheduler.reporter", Kind::Reporter),
    checked("storm.cluster.state.store", Kind::Plugin("org.apache.storm.cluster.ZKStateStorageFactory", None)).or_null(),
    checked("supervisor.blobstore.class", Kind::Plugin("org.apache.storm.blobstore.NimbusBlobStore", None)).or_null(),
    checked("nimbus.worker.heartbeats.recovery.strategy.class", Kind::Plugin("org.apache.storm.nimbus.TimeOutWorkerHeartbeatsRecoveryStrategy", None)).or_null(),
    checked("topology.scheduler.strategy", Kind::Plugin("org.apache.storm.scheduler.resource.strategies.scheduling.DefaultResourceAwareStrategy", RAS)).or_null(),
    checked("resource.aware.scheduler.priority.strategy", Kind::Plugin("org.apache.storm.scheduler.resource.strategies.priority.DefaultSchedulingPriorityStrategy", RAS)).or_null(),
    checked("supervisor.resources.map", Kind::ResourceMap).or_null(),
    checked("nimbus.even.rebalance.idle.supervisor.enabled", Kind::IdleRebalance).or_null(),
];

/// Each class that is simulated, with its name in a scenario.
const STRATEGIES: [(&str, &str); 2] = [
    ("org.apache.storm.scheduler.blacklist.strategies.DefaultBlacklistStrategy", "storm"),
    ("org.apache.storm.scheduler.blacklist.strategies.RasBlacklistStrategy", "resource_aware"),
];
const SCHEDULERS: [(&str, &str); 3] = [
    ("org.apache.storm.scheduler.DefaultScheduler", "even"),
    ("org.apache.storm.scheduler.EvenScheduler", "even"),
    ("org.apache.storm.scheduler.resource.ResourceAwareScheduler", "resource_aware"),
];

impl Key {
    const fn or_null(self) -> Self {
        Self { nullable: true, ..self }
    }

    const fn or_zero(self) -> Self {
        Self { least: 0, ..self }
    }

    /// The key called `name`, in any letter case.
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        KEYS.iter().find(|key| key.name.eq_ignore_ascii_case(name))
    }

    /// The key's name within a scenario's `block`, if it belongs there.
    pub(crate) fn name_in(&self, block: &str) -> Option<&'static str> {
        self.target?.strip_prefix(block)?.strip_prefix('.')
    }

    /// The simulated classes that the key can name.
    pub(super) fn classes(&self) -> &'static [(&'static str, &'static str)] {
        match self.kind {
            Kind::Strategy => &STRATEGIES,
            Kind::Scheduler => &SCHEDULERS,
            _ => &[],
        }
    }

    /// The value as Storm reads it, with a list or map as its length; or why Storm would not.
    pub(super) fn read(&self, value: &Value) -> Result<Json, String> {
        if self.nullable && *value == Value::Null {
            return Ok(Json::Null);
        }
        let items = if let Value::List(items) = value { Some(items.as_slice()) } else { None };
        let read = match self.kind {
            Kind::Seconds | Kind::Millis | Kind::SocketTimeout | Kind::Count => {
                whole(value, self.least).map(Json::from).ok_or(match self.least {
                    0 => "a whole number from 0 to 2147483647, without quotes or a unit",
                    _ => "a whole number from 1 to 2147483647, without quotes or a unit",
                })
            }
            Kind::Capacity => match value {
                Value::Float(size @ 1.0..=f64::MAX) => Ok(json!(size)),
                _ => whole(value, 1)
                    .map(Json::from)
                    .ok_or("a number from 1 up, without quotes or a unit"),
            },
            Kind::Switch | Kind::BadSlotSwitch | Kind::IdleRebalance => {
                switch(value).map(Json::from).ok_or("true or false, without quotes")
            }
            Kind::Ports => items
                .and_then(|ports| {
                    let numbers: Option<BTreeSet<_>> =
                        ports.iter().map(|port| whole(&port.value, 1)).collect();
                    (numbers?.len() == ports.len()).then(|| json!(ports.len()))
                })
                .ok_or("a list of different port numbers, such as [6700, 6701]"),
            Kind::Servers => items
                .filter(|hosts| !hosts.is_empty() && hosts.iter().all(|host| host.text().is_some()))
                .map(|hosts| json!(hosts.len()))
                .ok_or("a list of host names, such as [\"zk1\", \"zk2\"]"),
            // Nimbus does not start if it cannot load the class, and Storm ships only this one.
            Kind::Reporter if matches!(value, Value::Text(class) if class.starts_with("org.apache.storm.") && class != REPORTER) => {
                Err(REPORTER)
            }
            Kind::Strategy | Kind::Scheduler | Kind::Reporter | Kind::Plugin(..) => match value {
                Value::Text(class) if is_class(class) => Ok(json!(class)),
                _ => Err("the full name of a Java class"),
            },
            Kind::ResourceMap => match value {
                Value::Map(resources) => Ok(json!(resources.len())),
                _ => Err("a map of amounts, such as { gpu.count: 2 }"),
            },
        };
        read.map_err(|wanted| format!("Storm would reject this value; write {wanted}"))
    }

    /// A value from [`Self::read`] as a scenario spells it; `None` leaves the scenario's default.
    pub(super) fn in_scenario(&self, value: &Json) -> Option<Value> {
        let text = |text: &str| Value::Text(text.to_owned());
        Some(match self.kind {
            Kind::Seconds => Value::Text(format!("{}s", value.as_i64()?)),
            Kind::SocketTimeout if value == 0 => Value::Text(limits::DURATION.to_string()),
            Kind::Millis | Kind::SocketTimeout => {
                Value::Text(Span::from_millis(value.as_i64()?).to_string())
            }
            Kind::Count | Kind::Ports | Kind::Servers => {
                Value::Integer(value.as_i64().filter(|&count| count >= self.least)?)
            }
            Kind::Capacity => Value::Integer(value.as_f64()? as i64),
            Kind::Switch => Value::Bool(value.as_bool()?),
            Kind::BadSlotSwitch => text(if value.as_bool()? { "ban_supervisor" } else { "ignore" }),
            Kind::Strategy | Kind::Scheduler => {
                text(self.classes().iter().find(|(class, _)| value == class)?.1)
            }
            Kind::Reporter | Kind::Plugin(..) | Kind::ResourceMap | Kind::IdleRebalance => {
                return None;
            }
        })
    }

    /// A value of a serialised scenario as storm.yaml spells it, if stock Storm can take it.
    pub(super) fn in_storm(&self, value: &Json) -> Option<Json> {
        match (self.kind, value.as_str()) {
            (Kind::Seconds, _) => Some(json!((value.as_f64()? as i64).clamp(1, i32::MAX.into()))),
            (Kind::Millis | Kind::SocketTimeout, _) => {
                Some(json!((value.as_f64()? * 1000.0) as i64))
            }
            (Kind::Count | Kind::Switch, _) => Some(value.clone()),
            (Kind::BadSlotSwitch, Some("ban_supervisor")) => Some(json!(true)),
            (Kind::BadSlotSwitch, Some("ignore")) => Some(json!(false)),
            (Kind::Strategy | Kind::Scheduler, Some(name)) => {
                Some(json!(self.classes().iter().find(|(_, known)| *known == name)?.0))
            }
            _ => None,
        }
    }

    /// A scenario's `cause; fix` about this key's value, with the fix in storm.yaml's terms.
    pub(crate) fn reword(&self, message: String) -> String {
        let (cause, own_fix) = message.rsplit_once("; ").unwrap_or((&message, ""));
        let fix = match self.kind {
            Kind::Millis | Kind::SocketTimeout => format!(
                "write {} or more, in milliseconds: 30 seconds is 30000",
                limits::SHORTEST_PERIOD.micros() / 1000
            ),
            Kind::Seconds if self.name == WORKER_HEARTBEAT => {
                "write less than nimbus.task.timeout.secs and supervisor.worker.timeout.secs".into()
            }
            Kind::Seconds => match own_fix.strip_prefix("write more than ").map(str::parse::<Span>)
            {
                Some(Ok(beat)) => format!("write {} or more", beat.seconds() as i64 + 1),
                _ => return message,
            },
            Kind::Count => format!("write {} or less", limits::RETRIES),
            Kind::Capacity => format!("write {} or less", limits::RESOURCE),
            Kind::Ports => format!("list at most {} ports", Cluster::MAX_SLOTS),
            Kind::Servers => format!("list at most {} hosts", limits::ZOOKEEPER_SERVERS),
            _ => return message,
        };
        format!("{cause}; {fix}")
    }
}

pub(super) const WORKER_HEARTBEAT: &str = "worker.heartbeat.frequency.secs";
