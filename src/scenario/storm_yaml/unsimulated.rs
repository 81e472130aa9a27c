//! Settings that bear on recovery and are not simulated.

use itertools::Itertools;
use serde_json::Value as Json;

use super::keys::{KEYS, Key, Kind};
use crate::scenario::{Diagnostic, Scheduler, StrategyName};

/// Storm 1's name for the default store, which files that were carried over may still have.
const OLD_ZOOKEEPER_STORE: &str = "org.apache.storm.cluster_state.zookeeper_state_factory";

/// A value that Storm takes, and that a scenario can only approximate.
#[derive(Clone, Debug)]
pub(crate) struct Unsimulated {
    pub key: &'static Key,
    /// Where it is set. The message is the cause, with no fix.
    found: Diagnostic,
}

impl Unsimulated {
    /// The keys that `approximate` can list.
    pub fn keys() -> impl Iterator<Item = &'static str> {
        KEYS.iter().filter(|key| stand_in(key).is_some()).map(|key| key.name)
    }

    /// `None` if the value is simulated. `locate` gives a message its file and line.
    pub fn of(
        key: &'static Key,
        value: &Json,
        locate: impl FnOnce(String) -> Diagnostic,
    ) -> Option<Self> {
        let what = match (key.kind, value.as_str()) {
            (Kind::Scheduler | Kind::Strategy, Some(class)) if key.in_scenario(value).is_none() => {
                class
            }
            (Kind::Plugin(usual, _), Some(class))
                if ![usual, OLD_ZOOKEEPER_STORE].contains(&class) =>
            {
                class
            }
            (Kind::ResourceMap, _) if value.as_u64() > Some(0) => "a map of resources",
            (Kind::IdleRebalance, _) if value == true => "moving workers to idle supervisors",
            _ => return None,
        };
        // A class without its package is more likely a slip than the user's own.
        let mut known = key.classes().iter().map(|(class, _)| *class).chain(match key.kind {
            Kind::Plugin(usual, _) => Some(usual),
            _ => None,
        });
        let meant = known.find(|class| short(class).eq_ignore_ascii_case(short(what)));
        let hint = meant.map(|class| format!(" (Storm's own is {class})")).unwrap_or_default();
        let found = locate(format!("{what} is not modelled{hint}"));
        Some(Self { key, found: Diagnostic { key: key.name.to_owned(), ..found } })
    }

    /// Whether Storm heeds the setting under this scheduler and blacklist strategy.
    pub fn is_used(&self, scheduler: Scheduler, strategy: StrategyName) -> bool {
        match self.key.kind {
            Kind::Plugin(_, Some(user)) => user == scheduler,
            Kind::ResourceMap => {
                scheduler == Scheduler::ResourceAware || strategy == StrategyName::ResourceAware
            }
            Kind::IdleRebalance => scheduler == Scheduler::Even,
            _ => true,
        }
    }

    /// The error for a scenario that does not approximate it. `keys` are all that it would have to.
    pub fn refusal(&self, keys: &[&str]) -> Diagnostic {
        let line = format!("approximate: [{}]", keys.iter().format(", "));
        self.followed_by(|other| {
            format!("to run with {other} in its place, add `{line}` to the scenario")
        })
    }

    pub fn warning(&self) -> String {
        self.followed_by(|other| format!("`approximate` lets {other} stand in for it")).to_string()
    }

    fn followed_by(&self, rest: impl FnOnce(&str) -> String) -> Diagnostic {
        let rest = rest(stand_in(self.key).expect("every unsimulated key has a stand-in"));
        Diagnostic { message: format!("{}; {rest}", self.found.message), ..self.found.clone() }
    }
}

/// What is simulated in place of a value that is not.
fn stand_in(key: &Key) -> Option<&'static str> {
    Some(match key.kind {
        Kind::Scheduler => "the scenario's `scheduler` (even by default)",
        Kind::Strategy => "the scenario's `blacklist.strategy` (storm by default)",
        Kind::Plugin(usual, _) => short(usual),
        Kind::ResourceMap => "the cluster's `cpu` and `memory`",
        Kind::IdleRebalance => "a scheduler that moves no running worker",
        _ => return None,
    })
}

fn short(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class)
}
