//! The page's own tables: nodes, settings and replay commands.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::experiment::{NodeResults, Results};
use crate::report::Table;
use crate::report::text::{NO_VALUE, count, duration, number, percent};
use crate::report::trace::words;
use crate::scenario::format::{applies_to, blacklist_block, block, plain};
use crate::scenario::{ByteRate, Bytes, Fault, Job, Protocol, Setup};

const MAX_NODE_ROWS: usize = 100;
/// The most jobs, and the most faults, that the page lists.
const MAX_LISTED: usize = 30;

pub(super) fn nodes(results: &Results) -> Option<Table> {
    let trouble = |it: &NodeResults| it.worker_failures + it.expiries + it.bans;
    let all = results.arms.iter().flat_map(|arm| arm.nodes().map(move |(id, it)| (id, arm, it)));
    let all = all.filter(|(.., it)| trouble(it) + it.faulty > 0.0).collect_vec();
    let mut title = "Means over all seeds, for each node that was affected in some run".to_owned();
    if all.len() > MAX_NODE_ROWS {
        title += &format!(": the {MAX_NODE_ROWS} of {} rows with the most trouble", all.len());
    }
    let worst =
        all.iter().sorted_by(|a, b| trouble(&b.2).total_cmp(&trouble(&a.2))).take(MAX_NODE_ROWS);
    let rows = worst.sorted_by_key(|(id, arm, _)| (*id, &arm.name)).map(|(id, arm, it)| {
        let (cluster, node) = (&arm.setup.cluster, arm.setup.cluster.node(*id));
        let names = [&node.name, &cluster.racks()[node.rack.index()], &arm.name].map(String::clone);
        let figures = [
            duration(it.faulty),
            duration(it.absence),
            number(it.worker_failures),
            number(it.bans),
            duration(it.banned),
            percent(it.banned_share),
        ];
        names.into_iter().chain(figures).collect()
    });
    let header = [
        "node",
        "rack",
        "arm",
        "under a fault",
        "absent",
        "worker failures",
        "bans",
        "banned for",
        "runs banned",
    ];
    (!all.is_empty()).then(|| Table::new(title, header.map(String::from).into(), rows.collect()))
}

pub(super) fn replays(results: &Results) -> Vec<(String, String)> {
    let charted = results.typical_seed();
    let commands = results.arms.iter().flat_map(|arm| {
        let seeds = [
            ("in the timeline", charted),
            ("typical", arm.typical_seed()),
            ("worst", arm.worst_seed()),
        ];
        let seeds = seeds.into_iter().take(if arm.runs() == 1 { 1 } else { 3 });
        seeds.map(|(kind, seed)| {
            (format!("{}, {kind}", arm.name), results.replay.command(&arm.name, seed))
        })
    });
    commands.collect()
}

/// A row has one value if every arm shares it, and otherwise one for each arm.
pub(super) fn settings(results: &Results) -> Table {
    let mut values: BTreeMap<String, (usize, Vec<String>)> = BTreeMap::new();
    for (index, arm) in results.arms.iter().enumerate() {
        for (key, value) in settings_of(&arm.setup) {
            let blank = (values.len(), vec![NO_VALUE.to_owned(); results.arms.len()]);
            values.entry(key).or_insert(blank).1[index] = value;
        }
    }
    let rows =
        values.into_iter().sorted_by_key(|(_, (order, _))| *order).map(|(key, (_, values))| {
            let distinct = if values.iter().all_equal() { 1 } else { values.len() };
            [key].into_iter().chain(values.into_iter().take(distinct)).collect()
        });
    let header = [String::new()].into_iter().chain(results.arms.iter().map(|arm| arm.name.clone()));
    let title =
        "With every default filled in; a value that all arms share is given once".to_owned();
    Table::new(title, header.collect(), rows.collect())
}

fn settings_of(setup: &Setup) -> Vec<(String, String)> {
    let (nodes, racks) = (setup.cluster.nodes(), setup.cluster.racks());
    let slots = nodes.iter().map(|node| node.slots as usize * node.supervisors as usize).sum();
    let cluster = [count(nodes.len(), "node"), count(racks.len(), "rack"), count(slots, "slot")];
    let mut all = vec![
        ("duration".to_owned(), setup.duration.to_string()),
        ("stable_for".to_owned(), setup.stable_for.to_string()),
        ("cluster".to_owned(), cluster.join(", ")),
    ];
    all.extend(listed("jobs", setup.jobs.iter().map(job)));
    all.extend(listed("faults", setup.faults.iter().map(|each| fault(each, setup))));
    all.extend(flatten("timing", &block(&setup.timing)));
    all.extend(flatten("zookeeper", &block(&setup.zookeeper)));
    all.extend(flatten("network", &json!(setup.network)));
    let is_used = |(key, _): &(String, String)| applies_to(setup.blacklist.strategy, key);
    all.extend(
        flatten("blacklist", &blacklist_block(&setup.blacklist)).into_iter().filter(is_used),
    );
    all
}

fn listed(key: &str, entries: impl ExactSizeIterator<Item = String>) -> Vec<(String, String)> {
    let more = entries.len().saturating_sub(MAX_LISTED);
    let rest = (more > 0)
        .then(|| (key.to_owned(), format!("{more} more, which `flapsim validate --json` lists")));
    let entries = entries.take(MAX_LISTED).enumerate();
    entries.map(|(index, entry)| (format!("{key}.{index}"), entry)).chain(rest).collect()
}

fn with_options<const N: usize>(start: String, options: [(&str, Option<String>); N]) -> String {
    let given = options.into_iter().filter_map(|(key, value)| Some(format!("{key} {}", value?)));
    [start].into_iter().chain(given).join(", ")
}

fn shown(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

fn job(job: &Job) -> String {
    let is_twister2 = job.protocol == Protocol::Twister2;
    let tuples = (!is_twister2).then_some(job.load);
    let scale = job.scale.iter().map(|step| format!("{:+} at {}", step.by, step.at)).join(" and ");
    let options = [
        ("protocol", shown(json!(job.protocol).as_str())),
        ("weight", shown(Some(job.weight))),
        ("traffic", shown(Some(ByteRate(job.load.traffic)))),
        ("tuple_size", shown(tuples.map(|load| Bytes(load.tuple_size)))),
        ("max_pending", shown(tuples.map(|load| load.max_pending))),
        ("message_timeout", shown(tuples.map(|load| load.message_timeout))),
        ("shuffle", tuples.map(|load| plain(&json!(load.shuffle)))),
        ("submit_at", shown(job.submit_at)),
        ("kill_at", shown(job.kill_at)),
        ("scale", Some(scale).filter(|scale| !scale.is_empty())),
        ("barrier_every", shown(job.barrier_every.filter(|_| is_twister2))),
        ("barrier_timeout", shown(is_twister2.then_some(job.barrier_timeout))),
        ("init_barrier_timeout", shown(is_twister2.then_some(job.init_barrier_timeout))),
        ("work", shown(job.work)),
        ("checkpoint_every", shown(job.checkpoint_every)),
        ("max_restarts", shown(job.max_restarts)),
        ("max_reexecutes", shown(job.max_reexecutes)),
    ];
    with_options(format!("{}: {}", job.name, count(job.workers as usize, "worker")), options)
}

fn fault(fault: &Fault, setup: &Setup) -> String {
    let options = [
        ("at", shown(Some(fault.at))),
        ("for", shown(fault.length)),
        ("stagger", shown(fault.stagger)),
        ("every", shown(fault.every)),
        ("until", shown(fault.until)),
        ("in the", shown(fault.background.then_some("background"))),
    ];
    with_options(
        format!("{}: {}", words::target(&fault.target, setup), words::effect(&fault.effect)),
        options,
    )
}

/// Each value in a block, under its full key.
fn flatten(key: &str, value: &Value) -> Vec<(String, String)> {
    let inner = |(name, value)| flatten(&format!("{key}.{name}"), value);
    match value {
        Value::Object(entries) => entries.iter().flat_map(inner).collect(),
        _ => vec![(key.to_owned(), plain(value))],
    }
}
