//! What each step of advice does beyond the incidents given: at other losses, and when all hosts lose packets.

use itertools::{Itertools, iproduct};

use super::{Case, Runner, Settings, Step, Stretch};
use crate::experiment::{RunError, Sample, Seeds, ordinary, parallel};
use crate::scenario::format::fault_entry;
use crate::scenario::{Effect, Fault, OrdinaryDay, Range, Target};
use crate::sim::{RackId, Span};
use crate::world::Metric;

const LOSSES: [f64; 9] = [0.01, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6];
const LOSSES_EVERYWHERE: [f64; 7] = [0.03, 0.04, 0.05, 0.06, 0.08, 0.1, 0.15];
const HOUR: Span = Span::from_secs(3600);

/// Downtime under the current settings, and then under each step.
#[derive(Clone, Debug)]
pub(crate) struct Reach {
    /// The incident whose loss is varied.
    pub incident: Case,
    pub seeds: Seeds,
    pub by_loss: Vec<(f64, Vec<Sample>)>,
    /// It is empty unless a health check is advised.
    pub everywhere: Vec<Everywhere>,
}

/// Ten minutes of one loss on every host.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Everywhere {
    pub loss: f64,
    /// The mean downtime under the current settings, and with the health check.
    pub before: f64,
    pub after: f64,
    /// The supervisors' exits that the health check adds.
    pub exits: f64,
}

impl Everywhere {
    pub fn harm(&self) -> f64 {
        self.after - self.before
    }
}

impl Reach {
    /// `None` if there are no jobs.
    pub(super) fn measure(
        cases: &[Case],
        current: Settings,
        steps: &[Step],
        runner: &Runner<'_>,
        seeds: Seeds,
    ) -> Result<Option<Self>, RunError> {
        let incident = incident(cases);
        if incident.setup.jobs.is_empty() {
            return Ok(None);
        }
        let seeds = Seeds { count: ordinary::seeds(&incident.setup, seeds.count), ..seeds };
        let run = |case: &Case, settings: &Settings, seeds: Seeds| {
            parallel::try_map(&seeds.all().collect_vec(), |&seed| {
                let outcome = runner(case, settings, seed)?;
                Ok::<_, RunError>(
                    [Metric::WeightedDowntime, Metric::SupervisorExits]
                        .map(|it| outcome.get(it).expect("there are jobs")),
                )
            })
        };
        let all =
            [&current].into_iter().chain(steps.iter().map(|step| &step.settings)).collect_vec();
        let mut by_loss = LOSSES.map(|loss| (loss, Vec::<Sample>::new())).to_vec();
        for (level, (index, settings)) in iproduct!(0..LOSSES.len(), all.iter().enumerate()) {
            let (loss, samples) = &mut by_loss[level];
            samples.push(match index.checked_sub(1).filter(|&last| all[last] == *settings) {
                Some(last) => samples[last].clone(),
                None => run(&with_loss(&incident, *loss), settings, seeds)?
                    .iter()
                    .map(|it| it[0])
                    .collect(),
            });
        }

        let mut everywhere = Vec::new();
        let with_check = steps.iter().find(|step| step.settings.health_check.is_some());
        for (step, loss) in with_check.into_iter().cartesian_product(LOSSES_EVERYWHERE) {
            let faults = ordinary::everywhere(loss);
            let day = cases[0].on(&OrdinaryDay { name: String::new(), faults, worker_start: None });
            let means = |settings| -> Result<_, RunError> {
                let runs = run(&day, settings, Seeds { count: 2, ..seeds })?;
                Ok([0, 1].map(|metric| {
                    runs.iter().map(|it| it[metric]).collect::<Sample>().capped_mean()
                }))
            };
            let ([before, usual], [after, exits]) = (means(&current)?, means(&step.settings)?);
            everywhere.push(Everywhere { loss, before, after, exits: exits - usual });
        }
        Ok(Some(Self { incident, seeds, by_loss, everywhere }))
    }
}

fn is_loss_on_nodes(fault: &Fault) -> bool {
    let on_nodes = matches!(fault.target, Target::Nodes(_) | Target::Share(_));
    on_nodes && !fault.background && matches!(fault.effect, Effect::Loss { .. })
}

/// The first scenario with a loss on nodes, as it is written; or else an hour of loss on the first
/// scenario's first rack, or on a tenth of its nodes if it has few racks.
fn incident(cases: &[Case]) -> Case {
    let as_written =
        |case: &Case| Case { stretch: Stretch::NONE.0, run_on: Span::ZERO, ..case.clone() };
    if let Some(case) = cases.iter().find(|case| case.setup.faults.iter().any(is_loss_on_nodes)) {
        return as_written(case);
    }
    let cluster = &cases[0].setup.cluster;
    let (target, place) = match cluster.racks() {
        [first, _, _, ..] => (Target::Nodes(cluster.nodes_in(RackId(0)).to_vec()), first.as_str()),
        _ => (Target::Share(0.1), "a tenth of the nodes"),
    };
    let fault = ordinary::background(Some(Range::fixed(HOUR)), target, ordinary::loss(0.0));
    let (name, faults) =
        (format!("an hour of loss on {place}"), vec![Fault { background: false, ..fault }]);
    as_written(&cases[0].on(&OrdinaryDay { name, faults, worker_start: None }))
}

fn with_loss(incident: &Case, loss: f64) -> Case {
    let mut case = incident.clone();
    for (index, fault) in
        case.setup.faults.iter_mut().enumerate().filter(|(_, it)| is_loss_on_nodes(it))
    {
        fault.effect = ordinary::loss(loss);
        case.changes.push(format!("faults.{index}={}", fault_entry(fault, &incident.setup)));
    }
    case
}
