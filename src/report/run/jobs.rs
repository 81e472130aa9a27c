//! The jobs that suffer most.

use itertools::Itertools;

use super::verdict::listed;
use crate::experiment::{ArmResults, JobResults, Results};
use crate::report::{Table, text};
use crate::world::Metric::*;

/// How many jobs the verdict names.
const MAX_NAMED: usize = 3;
const MAX_ROWS: usize = 100;

/// Each job once, by its mean downtime in the arm where that is longest, and then by its lost
/// throughput. Equal jobs keep their order.
pub(super) fn worst_first<'a>(
    arms: impl IntoIterator<Item = &'a ArmResults>,
) -> impl Iterator<Item = JobResults<'a>> {
    let harm = |job: JobResults| [Downtime, LostThroughput].map(|metric| job.capped_mean(metric));
    let all = arms.into_iter().flat_map(ArmResults::jobs).map(|job| (harm(job), job));
    let all = all.sorted_by(|(a, _), (b, _)| b[0].total_cmp(&a[0]).then(b[1].total_cmp(&a[1])));
    all.map(|(_, job)| job).unique_by(|it| it.job.name.as_str())
}

/// Names an arm's worst jobs, if it has several and any was down.
pub(super) fn sentence(arm: &ArmResults) -> Option<String> {
    let down = worst_first([arm]).take_while(|job| job.capped_mean(Downtime) > 0.0).collect_vec();
    let named = down.iter().take(MAX_NAMED).map(|it| {
        let weight = (it.job.weight != 1.0).then(|| format!(", weight {}", it.job.weight));
        let downtime = text::duration(it.capped_mean(Downtime));
        format!("`{}` ({downtime}{})", it.job.name, weight.unwrap_or_default())
    });
    let jobs = arm.setup.jobs.len();
    (jobs > 1 && !down.is_empty()).then(|| {
        let (were, suffer) = if down.len() == 1 { ("was", "suffers") } else { ("were", "suffer") };
        format!(
            "In `{}`, {} of {jobs} jobs {were} down in some run; by mean downtime, {} {suffer} most.",
            arm.name,
            down.len(),
            listed(named),
        )
    })
}

/// A row for each of the worst jobs and each arm.
pub fn jobs_table(results: &Results) -> Option<Table> {
    let names = worst_first(&results.arms).map(|it| it.job.name.as_str()).collect_vec();
    let shown = names.len().min(MAX_ROWS.div_ceil(results.arms.len()));
    let metrics = [Downtime, IncompleteTime, LostThroughput, PeakLag, Convergence, Reassignments];
    let rows = names[..shown].iter().cartesian_product(&results.arms).filter_map(|(name, arm)| {
        let it = arm.job(name)?;
        let means = metrics.iter().filter_map(|&m| Some(text::mean(m, &it.sample(m)?)));
        let names = [it.job.name.clone(), arm.name.clone(), it.job.weight.to_string()];
        Some(names.into_iter().chain(means).collect())
    });
    let mut title = "Each job's means over all seeds, the job with most downtime first".to_owned();
    if shown < names.len() {
        title += &format!(": the worst {shown} of {} jobs", names.len());
    }
    let header = ["job", "arm", "weight"].into_iter().map(String::from);
    let header = header.chain(metrics.map(text::label)).collect();
    (shown > 0).then(|| Table::new(title, header, rows.collect()))
}
