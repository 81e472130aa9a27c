//! The `faults` list.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::jobs::Jobs;
use super::{Checker, Hosts};
use crate::scenario::file::FaultEntry;
use crate::scenario::{Crash, Effect, Fault, Master, Range, Share, Target, limits};
use crate::sim::Span;

pub(super) fn resolve(
    list: &str,
    entries: &[FaultEntry],
    hosts: Option<&Hosts>,
    jobs: &Jobs,
    duration: Option<Span>,
    checker: &mut Checker<'_>,
) -> Vec<Fault> {
    let mut faults = Vec::new();
    if !checker.within(list, entries.len() as u64, limits::FAULTS, "faults") {
        return faults;
    }
    let mut total = 0_u64;
    for (index, entry) in entries.iter().enumerate() {
        let key = format!("{list}.{index}");
        let Some(fault) = fault(entry, &key, hosts, jobs, checker) else { continue };
        let targets = match &fault.target {
            Target::Nodes(nodes) => nodes.len(),
            Target::Share(share) => {
                (share * hosts.map_or(0, |hosts| hosts.cluster.nodes().len()) as f64) as usize
            }
            Target::Jobs(jobs) => jobs.len(),
            Target::Master(_) => 1,
        };
        let each = occurrences(&fault, duration.unwrap_or_default());
        total = total.saturating_add(each.saturating_mul(targets.max(1) as u64));
        if !checker.within(
            &key,
            total,
            limits::FAULT_OCCURRENCES,
            "fault occurrences (targets x repeats x flaps)",
        ) {
            break;
        }
        faults.push(fault);
    }
    faults
}

/// About how often a fault takes hold of one target in a run.
fn occurrences(fault: &Fault, duration: Span) -> u64 {
    let middle = |range: Range<Span>| (range.low + range.high) / 2;
    let times = |span: Span, period: Span| {
        1 + (span.max(Span::ZERO) / period.max(Span::MICROSECOND)) as u64
    };
    let last_start = fault.until.map_or(duration, |until| until.min(duration));
    let repeats = fault.every.map_or(1, |every| times(last_start - fault.at.low, middle(every)));
    let rest = duration - fault.at.low;
    let length = fault.length.map_or(rest, |length| middle(length).min(rest));
    match fault.effect {
        Effect::Flap { up, down, .. } => {
            repeats.saturating_mul(times(length, middle(up) + middle(down)))
        }
        _ => repeats,
    }
}

fn fault(
    entry: &FaultEntry,
    key: &str,
    hosts: Option<&Hosts>,
    jobs: &Jobs,
    checker: &mut Checker<'_>,
) -> Option<Fault> {
    let at = checker.require(key, "at", entry.at, "5m");
    let times_are_sound = check_times(entry, key, checker);
    let effect = effect(entry, key, checker);
    let target = target(entry, key, hosts, jobs, checker);
    let (at, (effect_key, effect), target) = (at?, effect?, target?);
    if !fits(&target, &effect) {
        checker.refuse(
            &format!("{key}.{effect_key}"),
            format!("does not apply to this target; aim it at {}", targets_of(&effect)),
        );
    }
    let FaultEntry { length, stagger, every, until, background, new_id, .. } = *entry;
    let kills_supervisors = matches!(effect, Effect::Crash(Crash::Supervisor | Crash::Node));
    if new_id && (!kills_supervisors || matches!(target, Target::Master(_))) {
        checker.refuse(
            &format!("{key}.new_id"),
            "applies to `crash: supervisor` and `crash: node` on nodes alone; remove it",
        );
    }
    times_are_sound.then_some(Fault {
        at,
        length,
        stagger,
        every,
        until,
        background,
        target,
        effect,
        new_id,
    })
}

fn check_times(entry: &FaultEntry, key: &str, checker: &mut Checker<'_>) -> bool {
    let before = checker.found();
    let flap = entry.flap.as_ref();
    for (field, period) in [
        ("for", entry.length),
        ("every", entry.every),
        ("burst", entry.burst),
        ("flap.up", flap.map(|flap| flap.up)),
        ("flap.down", flap.map(|flap| flap.down)),
    ] {
        if period.is_some_and(|period| period.high < Span::from_millis(1)) {
            checker.refuse(
                &format!("{key}.{field}"),
                "is too short to have any effect; write 1ms or more",
            );
        } else if field != "for" && period.is_some_and(|period| period.low == Span::ZERO) {
            checker.refuse(
                &format!("{key}.{field}"),
                "a period cannot be zero; start the range above 0s",
            );
        }
    }
    if let Some(until) = entry.until {
        if entry.every.is_none() && !checker.is_unread(&format!("{key}.every")) {
            checker.refuse(&format!("{key}.until"), "ends the repeats of `every`, which is not set; for a single fault, write its length as `for`");
        } else if entry.at.is_some_and(|at| until <= at.high) {
            checker.refuse(
                &format!("{key}.until"),
                "is not after `at`; write a later time, counted from the start of the run",
            );
        }
    }
    checker.found() == before
}

/// The one choice that was made, with its key.
pub(super) fn only<T, const N: usize>(
    choices: [(&'static str, Option<T>); N],
    what: &str,
    key: &str,
    checker: &mut Checker<'_>,
) -> Option<(&'static str, T)> {
    let keys = choices.each_ref().map(|(key, _)| *key);
    let mut given = choices.into_iter().filter_map(|(key, choice)| Some((key, choice?)));
    match (given.next(), given.next()) {
        (Some(choice), None) => return Some(choice),
        (None, _) => checker.refuse(key, format!("has no {what}; add one of: {}", keys.iter().join(", "))),
        (Some((first, _)), Some((second, _))) => checker.refuse(
            &format!("{key}.{second}"),
            format!("an entry has one {what}, and this has both `{first}` and `{second}`; make it two entries"),
        ),
    }
    None
}

fn effect(
    entry: &FaultEntry,
    key: &str,
    checker: &mut Checker<'_>,
) -> Option<(&'static str, Effect)> {
    let shares = |range: Range<Share>| Range { low: range.low.0, high: range.high.0 };
    let or_none = |range: Option<Range<Share>>| range.map_or(Range::fixed(0.0), shares);
    let loss = |outbound, inbound| Effect::Loss { outbound, inbound, burst: entry.burst };
    let one_way = loss(or_none(entry.loss_out), Some(or_none(entry.loss_in)));
    let choices = [
        ("loss", entry.loss.map(|share| loss(shares(share), None))),
        ("loss_out", entry.loss_out.map(|_| one_way.clone())),
        ("loss_in", entry.loss_in.filter(|_| entry.loss_out.is_none()).map(|_| one_way)),
        ("partition", entry.partition.then(|| loss(Range::fixed(1.0), None))),
        ("latency", entry.latency.map(Effect::Latency)),
        ("crash", entry.crash.map(Effect::Crash)),
        ("pause", entry.pause.then_some(Effect::Pause)),
        ("stall", entry.stall.then_some(Effect::Stall)),
        ("launch_failure", entry.launch_failure.map(shares).map(Effect::LaunchFailure)),
        ("send_failure", entry.send_failure.map(shares).map(Effect::SendFailure)),
        ("lose_slots", entry.lose_slots.map(Effect::LoseSlots)),
        ("lose_heartbeats", entry.lose_heartbeats.then_some(Effect::LoseHeartbeats)),
        (
            "flap",
            entry.flap.as_ref().map(|flap| Effect::Flap {
                up: flap.up,
                down: flap.down,
                independent: flap.independent,
            }),
        ),
    ];
    let (effect_key, effect) = only(choices, "effect", key, checker)?;
    if entry.burst.is_some() && !effect_key.starts_with("loss") {
        checker.refuse(
            &format!("{key}.burst"),
            "applies to `loss`, `loss_out` and `loss_in` alone; remove it",
        );
    }
    if let Effect::LoseSlots(slots) = effect {
        checker.count(&format!("{key}.lose_slots"), slots, u32::MAX.into(), "slots");
    }
    Some((effect_key, effect))
}

fn target(
    entry: &FaultEntry,
    key: &str,
    hosts: Option<&Hosts>,
    jobs: &Jobs,
    checker: &mut Checker<'_>,
) -> Option<Target> {
    let [nodes, racks, job] =
        named_targets([&entry.nodes, &entry.racks, &entry.job], key, hosts, jobs, checker);
    let implied = match entry.crash {
        _ if nodes.is_some() || racks.is_some() || job.is_some() || entry.share.is_some() => None,
        Some(Crash::Nimbus) => Some(Master::Nimbus),
        Some(Crash::ZooKeeper) => Some(Master::ZooKeeper),
        Some(Crash::JobMaster) => Some(Master::All),
        _ => None,
    };
    let choices = [
        ("nodes", nodes),
        ("racks", racks),
        ("share", entry.share.map(|share| Target::Share(share.0))),
        ("job", job),
        ("master", entry.master.or(implied).map(Target::Master)),
    ];
    only(choices, "target", key, checker).map(|(_, target)| target)
}

/// Looks up the lists under `nodes`, `racks` and `job`.
pub(super) fn named_targets(
    [nodes, racks, job]: [&Option<Vec<String>>; 3],
    key: &str,
    hosts: Option<&Hosts>,
    jobs: &Jobs,
    checker: &mut Checker<'_>,
) -> [Option<Target>; 3] {
    let nodes = nodes.as_ref().map(|names| {
        look_up(names, &format!("{key}.nodes"), checker, |key, name, checker| {
            hosts.map(|hosts| hosts.nodes(key, name, checker)).into_iter().flatten()
        })
    });
    let racks = racks.as_ref().map(|names| {
        look_up(names, &format!("{key}.racks"), checker, |key, name, checker| {
            hosts.map_or(&[][..], |hosts| hosts.rack(key, name, checker)).iter().copied()
        })
    });
    let job = job.as_ref().map(|names| {
        look_up(names, &format!("{key}.job"), checker, |key, name, checker| {
            jobs.named(key, name, checker)
        })
    });
    [nodes.map(Target::Nodes), racks.map(Target::Nodes), job.map(Target::Jobs)]
}

/// The ids that `names` stand for, in order and each once.
fn look_up<T: Copy + Ord, I: Iterator<Item = T>>(
    names: &[String],
    key: &str,
    checker: &mut Checker<'_>,
    find: impl Fn(&str, &str, &mut Checker<'_>) -> I,
) -> Vec<T> {
    if names.is_empty() {
        checker.refuse(key, "the list is empty; name at least one");
    }
    let mut ids = Vec::new();
    let mut seen = BTreeSet::new();
    for (index, name) in names.iter().enumerate().filter(|&(_, name)| seen.insert(name)) {
        let key = if names.len() == 1 { key } else { &format!("{key}.{index}") };
        ids.extend(find(key, name, checker));
    }
    if !ids.is_sorted_by(|a, b| a < b) {
        let mut seen = BTreeSet::new();
        ids.retain(|&id| seen.insert(id));
    }
    ids
}

fn fits(target: &Target, effect: &Effect) -> bool {
    use Effect::*;
    let on_nodes = matches!(target, Target::Nodes(_) | Target::Share(_));
    let on_jobs = matches!(target, Target::Jobs(_));
    let covers = |service| [service, Master::All].map(Target::Master).contains(target);
    match effect {
        Loss { .. } | Latency(_) | Flap { .. } | Pause => true,
        LoseSlots(_) | Crash(self::Crash::Supervisor) | Drain => on_nodes,
        Rebalance => on_jobs,
        Stall | LaunchFailure(_) | Crash(self::Crash::Worker) => on_nodes || on_jobs,
        SendFailure(_) => on_nodes || covers(Master::Nimbus),
        LoseHeartbeats => on_nodes || on_jobs || covers(Master::Nimbus),
        Crash(self::Crash::Node) => on_nodes || covers(Master::All),
        Crash(self::Crash::JobMaster) => on_jobs || covers(Master::All),
        Crash(self::Crash::Nimbus) => covers(Master::Nimbus),
        Crash(self::Crash::ZooKeeper) => covers(Master::ZooKeeper),
    }
}

/// The targets that `effect` applies to, in words.
fn targets_of(effect: &Effect) -> String {
    let targets = [
        ("`nodes`, `racks`, `share`", Target::Share(1.0)),
        ("`job`", Target::Jobs(Vec::new())),
        ("`master: nimbus`", Target::Master(Master::Nimbus)),
        ("`master: zookeeper`", Target::Master(Master::ZooKeeper)),
        ("`master: all`", Target::Master(Master::All)),
    ];
    targets.iter().filter(|(_, target)| fits(target, effect)).map(|(words, _)| words).join(" or ")
}
