//! Ordinary days: routine trouble on a sound cluster, which new settings must not make worse.
//!
//! Their faults are background faults, so every ban in them is of a healthy node.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::scenario::format::fault_entry;
use crate::scenario::{Crash, Effect, Fault, Master, OrdinaryDay, Range, Setup, Share, Target};
use crate::sim::{JobId, Span};

const START: Span = minutes(5);
/// How long a day goes on after its faults, and after the start of one that never ends.
const RECOVERY: Span = minutes(20);
const ENDLESS: Span = minutes(60);
const USUAL_GAP: Span = minutes(2);
/// A large cluster restarts its nodes closer together, so as to be done in this time.
const LONGEST_ROLL: Span = minutes(4 * 60);
/// Any share above zero is at least one node.
const ONE_NODE: Target = Target::Share(1e-8);

pub(crate) const ROLLING_RESTART: &str = "rolling_restart";
pub(crate) const STRAY_CRASHES: &str = "stray_crashes";

/// How much worse than the current settings others may make any one ordinary day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DayLimits {
    /// The rise in downtime, as a share of the current.
    pub rise: Share,
    /// The rise in downtime that is allowed on top of that.
    pub floor: Span,
    /// The share of supervisors banned at once, where the current settings ban no more than that.
    pub banned: Share,
}

impl Default for DayLimits {
    fn default() -> Self {
        Self { rise: Share(0.1), floor: Span::from_secs(30), banned: Share(0.1) }
    }
}

impl DayLimits {
    /// The rise in downtime that is allowed, in seconds.
    pub(crate) fn downtime_rise(self, current: f64) -> f64 {
        self.rise.0 * current + self.floor.seconds()
    }

    /// The rise in the most supervisors banned at once; `None` if any is allowed.
    pub(crate) fn banned_rise(self, current: f64, setup: &Setup) -> Option<f64> {
        let most = self.banned.0 * setup.cluster.supervisor_count() as f64;
        (current <= most).then_some(most - current)
    }
}

/// The two days that `tune` has flags for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Routine {
    pub restart_down: Range<Span>,
    pub restart_gap: Option<Span>,
    pub crash_every: Range<Span>,
}

impl Default for Routine {
    fn default() -> Self {
        let crash_every = Range { low: minutes(2 * 60), high: minutes(6 * 60) };
        Self { restart_down: seconds(30, 90), restart_gap: None, crash_every }
    }
}

/// The built-in days as `own` changes them, apart from any that name what `setup` lacks.
pub(crate) fn days(setup: &Setup, own: &[OrdinaryDay], routine: Routine) -> Vec<OrdinaryDay> {
    let kept =
        built_in(setup, routine).into_iter().filter(|day| own.iter().all(|it| it.name != day.name));
    kept.chain(own.iter().cloned())
        .filter(|day| !day.faults.is_empty() && day.fits(setup))
        .collect()
}

/// How many seeds judge a day. A large cluster evens chance out within each run.
pub(crate) fn seeds(setup: &Setup, most: u32) -> u32 {
    (2000 / setup.cluster.nodes().len() as u32).clamp(5, 20).min(most)
}

fn built_in(setup: &Setup, routine: Routine) -> Vec<OrdinaryDay> {
    let day =
        |name: &str, faults| OrdinaryDay { name: name.to_owned(), faults, worker_start: None };
    let lasting = |length, target, effect| background(Some(Range::fixed(length)), target, effect);
    let repeated = |every, until, fault| Fault { every: Some(every), until: Some(until), ..fault };
    let (workers, master) = (Effect::Crash(Crash::Worker), Target::Master(Master::All));

    let by_size = setup.jobs.iter().position_min_by_key(|job| Reverse(job.workers));
    let largest = by_size.map(|index| Target::Jobs(vec![JobId(index as u32)]));
    let gc_pause = largest.clone().map(|job| background(Some(seconds(1, 10)), job, Effect::Pause));
    let deploy = largest.map(|job| lasting(minutes(60), job, workers.clone()));
    let pause = background(Some(seconds(1, 10)), Target::Share(0.05), Effect::Pause);
    let crashes = background(None, Target::Share(0.1), workers.clone());
    let start = setup.timing.worker_start.high;
    let slow = Range { low: start + Span::from_secs(5), high: start + Span::from_secs(35) };
    let gap = USUAL_GAP.min(LONGEST_ROLL / setup.cluster.nodes().len() as i64);
    let restart = Fault {
        stagger: Some(Range::fixed(routine.restart_gap.unwrap_or(gap))),
        ..background(
            Some(routine.restart_down),
            Target::Share(1.0),
            Effect::Crash(Crash::Supervisor),
        )
    };
    let stray = lasting(minutes(1), ONE_NODE, workers);
    let nimbus = lasting(minutes(1), Target::Master(Master::Nimbus), Effect::Crash(Crash::Nimbus));
    let zookeeper = background(
        Some(seconds(5, 20)),
        Target::Master(Master::ZooKeeper),
        Effect::Crash(Crash::ZooKeeper),
    );
    // Uneven gaps let each repeat meet another phase of Nimbus's round.
    let (often, until) = (seconds(240, 360), minutes(35));
    vec![
        day("bad_deploy", Vec::from_iter(deploy)),
        day("pauses", vec![repeated(seconds(60, 180), until, pause)]),
        day("gc_pauses", Vec::from_iter(gc_pause.map(|it| repeated(often, until, it)))),
        OrdinaryDay {
            worker_start: Some(slow),
            ..day("slow_starts", vec![repeated(often, until, crashes)])
        },
        day(ROLLING_RESTART, vec![restart]),
        day(STRAY_CRASHES, vec![repeated(routine.crash_every, minutes(24 * 60), stray)]),
        day("nimbus_restart", vec![nimbus]),
        day("zookeeper_outage", vec![repeated(often, until, zookeeper)]),
        day("lossy_master", vec![lasting(minutes(10), master, loss(0.1))]),
        day("light_loss", everywhere(0.02)),
    ]
}

/// Ten minutes of this loss on every node and on the master.
pub(crate) fn everywhere(share: f64) -> Vec<Fault> {
    let fault = |target| background(Some(Range::fixed(minutes(10))), target, loss(share));
    vec![fault(Target::Share(1.0)), fault(Target::Master(Master::All))]
}

pub(crate) fn loss(share: f64) -> Effect {
    Effect::Loss { outbound: Range::fixed(share), inbound: None, burst: None }
}

pub(crate) fn background(length: Option<Range<Span>>, target: Target, effect: Effect) -> Fault {
    let at = Range::fixed(START);
    let (stagger, every, until) = (None, None, None);
    Fault { at, length, stagger, every, until, background: true, target, effect, new_id: false }
}

const fn minutes(count: i64) -> Span {
    Span::from_secs(60 * count)
}

fn seconds(low: i64, high: i64) -> Range<Span> {
    Range { low: Span::from_secs(low), high: Span::from_secs(high) }
}

impl OrdinaryDay {
    pub(crate) fn fits(&self, setup: &Setup) -> bool {
        self.faults.iter().all(|fault| match &fault.target {
            Target::Nodes(nodes) => nodes.iter().all(|it| it.index() < setup.cluster.nodes().len()),
            Target::Jobs(jobs) => jobs.iter().all(|it| it.index() < setup.jobs.len()),
            Target::Share(_) | Target::Master(_) => true,
        })
    }

    /// `setup` on this day, and the `KEY=VALUE` changes that turn it into that.
    pub(crate) fn on(&self, setup: &Setup) -> (Setup, Vec<String>) {
        let end = |fault: &Fault| fault.last_end(setup).unwrap_or(fault.at.high + ENDLESS);
        let end = self.faults.iter().map(end).max().unwrap_or_default();
        let duration = end + RECOVERY.max(setup.stable_for);
        let mut day = Setup { duration, faults: self.faults.clone(), ..setup.clone() };
        let faults = self.faults.iter().map(|fault| fault_entry(fault, setup)).join(", ");
        let mut changes = vec![format!("faults=[{faults}]"), format!("duration={duration}")];
        changes.extend(setup.faults.iter().any(Fault::is_action).then(|| "actions=[]".to_owned()));
        if let Some(start) = self.worker_start {
            day.timing.worker_start = start;
            changes.push(format!("timing.worker_start={start}"));
        }
        (day, changes)
    }

    /// Its entry under `ordinary_days`.
    pub(crate) fn entry(&self, setup: &Setup) -> String {
        let entry =
            |fault: &Fault| fault_entry(&Fault { background: false, ..fault.clone() }, setup);
        let start = self.worker_start.map(|it| format!(", worker_start: {it}")).unwrap_or_default();
        format!(
            "{}: {{ faults: [{}]{start} }}",
            self.name,
            self.faults.iter().map(entry).join(", ")
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::fixture::scenario;

    #[test]
    fn a_scenario_can_remove_each_built_in_day_by_its_name() {
        let days = built_in(&scenario(&[]).base, Routine::default());
        assert_eq!(days.iter().map(|day| &day.name).collect_vec(), OrdinaryDay::BUILT_IN);
    }
}
