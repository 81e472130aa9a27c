//! Runs, jobs and nodes as CSV. Times are in seconds.

use std::io::{self, Write};

use crate::experiment::{NodeResults, Results};
use crate::report::text::csv_cell;
use crate::world::Metric;

/// `runs.csv`: a row for each seed and arm. A censored run holds its horizon, and says so in the
/// metric's `_censored` column.
pub fn runs_csv(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    let censorable = || Metric::ALL.iter().copied().filter(|metric| metric.can_be_censored());
    let names: Vec<_> = Metric::ALL.iter().map(|metric| metric.name()).collect();
    let flags: Vec<_> = censorable().map(censored_column).collect();
    csv.serialize(("seed", "arm", names, flags))?;
    for (index, seed) in results.seeds.all().enumerate() {
        for arm in &results.arms {
            let reading = |metric| arm.sample(metric).map(|sample| sample.reading(index));
            let values = Metric::ALL.iter().map(|&metric| Some(reading(metric)?.value.to_string()));
            let flags = censorable().map(|metric| Some(reading(metric)?.censored));
            csv.serialize((
                seed,
                csv_cell(&arm.name),
                Vec::from_iter(values),
                Vec::from_iter(flags),
            ))?;
        }
    }
    csv.flush()
}

/// `jobs.csv`: a row for each arm and job, with means over runs. A censored run counts at its
/// horizon, and the metric's `_censored` column has the number of such runs.
pub fn jobs_csv(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let mut csv = csv::Writer::from_writer(out);
    let metrics = || Metric::ALL.iter().copied().filter(|metric| metric.needs_jobs());
    let censorable = || metrics().filter(|metric| metric.can_be_censored());
    let (names, counts) = (metrics().map(Metric::name), censorable().map(censored_column));
    csv.serialize(("arm", "job", "weight", Vec::from_iter(names), Vec::from_iter(counts)))?;
    for arm in &results.arms {
        for it in arm.jobs() {
            let means = Vec::from_iter(metrics().map(|metric| it.capped_mean(metric).to_string()));
            let counts = Vec::from_iter(censorable().map(|metric| it.censored(metric)));
            let names = [&arm.name, &it.job.name].map(|name| csv_cell(name));
            csv.serialize((names, it.job.weight.to_string(), means, counts))?;
        }
    }
    csv.flush()
}

fn censored_column(metric: Metric) -> String {
    format!("{}_censored", metric.name())
}

/// `nodes.csv`: a row for each arm and each node that anything happened to, with means over runs.
pub fn nodes_csv(results: &Results, out: &mut dyn Write) -> io::Result<()> {
    let mut csv = csv::WriterBuilder::new().has_headers(false).from_writer(out);
    csv.serialize(("arm", "node", "rack", NodeResults::FIELDS))?;
    for arm in &results.arms {
        let cluster = &arm.setup.cluster;
        for (id, means) in arm.nodes() {
            let node = cluster.node(id);
            let rack = csv_cell(&cluster.racks()[node.rack.index()]);
            csv.serialize((csv_cell(&arm.name), csv_cell(&node.name), rack, means))?;
        }
    }
    csv.flush()
}
