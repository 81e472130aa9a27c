//! The keys of storm.yaml that bear on a simulation, and the values that Storm takes for them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::{Value as Json, json};

use crate::scenario::suggest::edits_within;
use crate::scenario::tree::{Tree, Value};
use crate::scenario::{Cluster, limits};
use crate::sim::Span;

/// One key of storm.yaml.
#[derive(Debug, PartialEq)]
pub(crate) struct Key {
    pub name: &'static str,
    /// The scenario's block and key for it, if it has one.
    pub target: Option<[&'static str; 2]>,
    pub(super) kind: Kind,
    /// Whether Storm falls back on its default when the value is null.
    pub(super) nullable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Seconds,
    Millis,
    Count,
    Capacity,
    Switch,
    BadSlotSwitch,
    Ports,
    Servers,
    Strategy,
    Scheduler,
    Reporter,
}

const fn key(
    name: &'static str,
    block: &'static str,
    target: &'static str,
    kind: Kind,
    nullable: bool,
) -> Key {
    Key { name, target: Some([block, target]), kind, nullable }
}

/// Scenario keys of one block stand together.
#[rustfmt::skip]
pub(crate) const KEYS: [Key; 18] = [
    key("supervisor.slots.ports", "cluster", "slots", Kind::Ports, true),
    key("supervisor.cpu.capacity", "cluster", "cpu", Kind::Capacity, true),
    key("supervisor.memory.capacity.mb", "cluster", "memory", Kind::Capacity, true),
    key("blacklist.scheduler.strategy", "blacklist", "strategy", Kind::Strategy, false),
    key("blacklist.scheduler.tolerance.time.secs", "blacklist", "tolerance_time", Kind::Seconds, true),
    key("blacklist.scheduler.tolerance.count", "blacklist", "tolerance_count", Kind::Count, true),
    key("blacklist.scheduler.resume.time.secs", "blacklist", "resume_time", Kind::Seconds, true),
    key("blacklist.scheduler.assume.supervisor.bad.based.on.bad.slot", "blacklist", "bad_slots", Kind::BadSlotSwitch, true),
    key("blacklist.scheduler.enable.send.assignment.failures", "blacklist", "send_failures", Kind::Switch, true),
    key("nimbus.monitor.freq.secs", "timing", "monitor_every", Kind::Seconds, false),
    key("nimbus.task.timeout.secs", "timing", "task_timeout", Kind::Seconds, false),
    key("nimbus.task.launch.secs", "timing", "launch_timeout", Kind::Seconds, false),
    key("storm.zookeeper.session.timeout", "timing", "supervisor_session", Kind::Millis, false),
    key("supervisor.heartbeat.frequency.secs", "timing", "supervisor_heartbeat", Kind::Seconds, false),
    key("supervisor.worker.timeout.secs", "timing", "supervisor_worker_timeout", Kind::Seconds, false),
    key("storm.zookeeper.servers", "zookeeper", "servers", Kind::Servers, false),
    Key { name: "storm.scheduler", target: None, kind: Kind::Scheduler, nullable: true },
    Key { name: "blacklist.scheduler.reporter", target: None, kind: Kind::Reporter, nullable: false },
];

const STRATEGY_PACKAGE: &str = "org.apache.storm.scheduler.blacklist.strategies.";
const STRATEGIES: [(&str, &str); 2] =
    [("DefaultBlacklistStrategy", "storm"), ("RasBlacklistStrategy", "resource_aware")];

impl Key {
    /// The value as Storm reads it, with a list as its length; or what Storm wants instead.
    pub(super) fn read(&self, value: &Value) -> Result<Json, &'static str> {
        if self.nullable && *value == Value::Null {
            return Ok(Json::Null);
        }
        let items = if let Value::List(items) = value { Some(items.as_slice()) } else { None };
        match self.kind {
            Kind::Seconds | Kind::Millis | Kind::Count => positive(value)
                .map(Json::from)
                .ok_or("a whole number from 1 to 2147483647, without quotes or a unit"),
            Kind::Capacity => match value {
                Value::Float(size @ 1.0..=f64::MAX) => Ok(json!(size)),
                _ => positive(value)
                    .map(Json::from)
                    .ok_or("a number from 1 up, without quotes or a unit"),
            },
            Kind::Switch | Kind::BadSlotSwitch => {
                switch(value).map(Json::from).ok_or("true or false, without quotes")
            }
            Kind::Ports => items
                .and_then(|ports| {
                    let numbers: Option<BTreeSet<_>> =
                        ports.iter().map(|port| positive(&port.value)).collect();
                    (numbers?.len() == ports.len()).then(|| json!(ports.len()))
                })
                .ok_or("a list of different port numbers, such as [6700, 6701]"),
            Kind::Servers => items
                .filter(|hosts| !hosts.is_empty() && hosts.iter().all(|host| host.text().is_some()))
                .map(|hosts| json!(hosts.len()))
                .ok_or("a list of host names, such as [\"zk1\", \"zk2\"]"),
            Kind::Strategy | Kind::Scheduler | Kind::Reporter => match value {
                Value::Text(class) if is_class(class) => Ok(json!(class)),
                _ => Err("the full name of a Java class"),
            },
        }
    }

    /// A value from [`Self::read`] as a scenario spells it; `None` leaves the scenario's default.
    pub(super) fn in_scenario(&self, value: &Json) -> Option<Value> {
        let text = |text: &str| Value::Text(text.to_owned());
        Some(match self.kind {
            Kind::Seconds => Value::Text(format!("{}s", value.as_i64()?)),
            Kind::Millis => Value::Text(Span::from_millis(value.as_i64()?).to_string()),
            Kind::Count | Kind::Ports | Kind::Servers => {
                Value::Integer(value.as_i64().filter(|&count| count > 0)?)
            }
            Kind::Capacity => Value::Integer(value.as_f64()? as i64),
            Kind::Switch => Value::Bool(value.as_bool()?),
            Kind::BadSlotSwitch => text(if value.as_bool()? { "ban_supervisor" } else { "ignore" }),
            Kind::Strategy => {
                let class = value.as_str()?.strip_prefix(STRATEGY_PACKAGE)?;
                text(STRATEGIES.iter().find(|(known, _)| *known == class)?.1)
            }
            Kind::Scheduler | Kind::Reporter => return None,
        })
    }

    /// A value of a serialised scenario as storm.yaml spells it, if stock Storm can take it.
    pub(super) fn in_storm(&self, value: &Json) -> Option<Json> {
        match (self.kind, value.as_str()) {
            (Kind::Seconds, _) => Some(json!((value.as_f64()? as i64).clamp(1, i32::MAX.into()))),
            (Kind::Millis, _) => Some(json!((value.as_f64()? * 1000.0) as i64)),
            (Kind::Count | Kind::Switch, _) => Some(value.clone()),
            (Kind::BadSlotSwitch, Some("ban_supervisor")) => Some(json!(true)),
            (Kind::BadSlotSwitch, Some("ignore")) => Some(json!(false)),
            (Kind::Strategy, Some(name)) => {
                let (class, _) = STRATEGIES.iter().find(|(_, known)| *known == name)?;
                Some(json!(format!("{STRATEGY_PACKAGE}{class}")))
            }
            _ => None,
        }
    }

    /// How to mend, in storm.yaml's terms, a value that Storm takes but a scenario does not.
    pub(super) fn remedy(&self) -> Option<String> {
        Some(match (self.kind, self.target?) {
            (Kind::Millis, _) => format!(
                "write {} or more, in milliseconds: 30 seconds is 30000",
                limits::SHORTEST_PERIOD.micros() / 1000
            ),
            (Kind::Seconds, [_, "task_timeout"]) => "write 2 or more".to_owned(),
            (Kind::Capacity, _) => format!("write {} or less", limits::RESOURCE),
            (Kind::Ports, _) => format!("list at most {} ports", Cluster::MAX_SLOTS),
            (Kind::Servers, _) => format!("list at most {} hosts", limits::ZOOKEEPER_SERVERS),
            _ => return None,
        })
    }

    /// Why the simulation departs from a value that Storm takes, if it does.
    pub(super) fn caveat(&self, value: &Json) -> Option<String> {
        let class = value.as_str().unwrap_or_default();
        let even = [
            "",
            "org.apache.storm.scheduler.DefaultScheduler",
            "org.apache.storm.scheduler.EvenScheduler",
        ];
        match self.kind {
            Kind::Scheduler if !even.contains(&class) => Some(format!(
                "the scheduler {class} is not modelled; workers are placed evenly, as by DefaultScheduler"
            )),
            Kind::Strategy if self.in_scenario(value).is_none() => Some(format!(
                "the strategy {class} is not modelled; DefaultBlacklistStrategy stands in for it"
            )),
            Kind::Ports if self.in_scenario(value).is_none() => Some(
                "null or empty, so a supervisor with this file has no slots; they are taken from the scenario, or else are 4".to_owned(),
            ),
            _ => None,
        }
    }
}

fn is_class(text: &str) -> bool {
    let is_name = |part: &str| {
        part.starts_with(char::is_alphabetic)
            && part.chars().all(|c| c.is_alphanumeric() || "_$".contains(c))
    };
    text.len() < 256 && text.split('.').all(is_name)
}

/// A positive Java `int`. Storm reads YAML 1.1, which also has `1_800`, octal `0700` and `30:00`.
fn positive(value: &Value) -> Option<i64> {
    let number = match value {
        Value::Integer(number) => *number,
        Value::Text(text) if text.contains(':') => {
            text.split(':').try_fold(0_i64, |sum, part| {
                sum.checked_mul(60)?.checked_add(part.parse::<u32>().ok()?.into())
            })?
        }
        Value::Text(text) if text.starts_with('0') => {
            i64::from_str_radix(&text.replace('_', ""), 8).ok()?
        }
        Value::Text(text) if text.contains('_') => text.replace('_', "").parse().ok()?,
        _ => return None,
    };
    (1..=i32::MAX.into()).contains(&number).then_some(number)
}

fn switch(value: &Value) -> Option<bool> {
    match value {
        Value::Bool(flag) => Some(*flag),
        Value::Text(word) => match word.as_str() {
            "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
            "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
            _ => None,
        },
        _ => None,
    }
}

/// The key that `name` was probably meant to be, although Storm would not know it.
pub(super) fn near_miss(name: &str, value: &Tree) -> Option<&'static Key> {
    if name.len() > 100 {
        return None;
    }
    // Storm's keys are flat, so `blacklist: { scheduler: ... }` sets nothing.
    let nested = value
        .entries()
        .iter()
        .find_map(|(inner, value)| near_miss(&format!("{name}.{inner}"), value));
    if nested.is_some() {
        return nested;
    }
    static SPELLINGS: LazyLock<[String; KEYS.len()]> =
        LazyLock::new(|| KEYS.map(|key| letters(key.name)));
    let given = letters(name.rsplit(' ').next().unwrap_or(name));
    let allowed = if given.starts_with("blacklist") { 10 } else { 2 };
    let distance = |known: &str| {
        let lacks_unit = known.strip_suffix("secs").is_some_and(|stem| given.starts_with(stem));
        if lacks_unit { Some(0) } else { edits_within(allowed, &given, known) }
    };
    let near =
        KEYS.iter().zip(&*SPELLINGS).filter_map(|(key, known)| Some((distance(known)?, key)));
    near.min_by_key(|&(edits, _)| edits).map(|(_, key)| key)
}

fn letters(text: &str) -> String {
    text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "")
}
