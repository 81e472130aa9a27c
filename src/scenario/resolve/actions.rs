//! The `actions` list. An action unfolds as a background fault does.

use super::faults::{named_targets, only};
use super::jobs::Jobs;
use super::{Checker, Hosts};
use crate::scenario::file::ActionEntry;
use crate::scenario::{Effect, Fault, Protocol, Target, limits, quoted};
use crate::sim::Span;

pub(super) fn resolve(
    entries: &[ActionEntry],
    hosts: Option<&Hosts>,
    jobs: &Jobs,
    checker: &mut Checker<'_>,
) -> Vec<Fault> {
    let mut actions = Vec::new();
    if !checker.within("actions", entries.len() as u64, limits::FAULTS, "actions") {
        return actions;
    }
    let mut total = 0;
    for (index, entry) in entries.iter().enumerate() {
        let key = format!("actions.{index}");
        let Some(action) = action(entry, &key, hosts, jobs, checker) else { continue };
        total += match &action.target {
            Target::Nodes(nodes) => nodes.len() as u64,
            Target::Jobs(jobs) => jobs.len() as u64,
            Target::Share(_) | Target::Master(_) => 1,
        };
        if !checker.within(&key, total, limits::FAULT_OCCURRENCES, "targets of actions") {
            break;
        }
        actions.push(action);
    }
    actions
}

fn action(
    entry: &ActionEntry,
    key: &str,
    hosts: Option<&Hosts>,
    jobs: &Jobs,
    checker: &mut Checker<'_>,
) -> Option<Fault> {
    let at = checker.require(key, "at", entry.at, "55m");
    let effects = [
        ("drain", entry.drain.then_some(Effect::Drain)),
        ("rebalance", entry.rebalance.then_some(Effect::Rebalance)),
    ];
    let effect = only(effects, "action", key, checker);
    let [nodes, racks, job] =
        named_targets([&entry.nodes, &entry.racks, &entry.job], key, hosts, jobs, checker);
    let target = only([("nodes", nodes), ("racks", racks), ("job", job)], "target", key, checker);
    let (at, (effect_key, effect), (_, target)) = (at?, effect?, target?);
    let problem = match (&effect, &target) {
        (Effect::Drain, Target::Nodes(_)) => entry
            .length
            .filter(|length| length.high < Span::from_millis(1))
            .map(|_| "ends at once; write a `for` of 1ms or more".to_owned()),
        (Effect::Drain, _) => Some("applies to `nodes` or `racks`; name some".to_owned()),
        (_, Target::Jobs(ids)) => ids
            .iter()
            .map(|id| &jobs.list[id.index()])
            .find(|job| job.protocol != Protocol::Storm)
            .map(|job| format!("{} is a Twister2 job; name a Storm job", quoted(&job.name))),
        _ => Some("applies to a `job`; name one".to_owned()),
    };
    if let Some(problem) = problem {
        checker.refuse(&format!("{key}.{effect_key}"), problem);
    }
    Some(Fault {
        at,
        length: entry.length,
        stagger: entry.stagger,
        every: None,
        until: None,
        background: true,
        target,
        effect,
        new_id: false,
    })
}
