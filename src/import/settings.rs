//! A scenario from a storm.yaml alone.

use serde_json::json;

use super::draft::Draft;
use super::format::{file_name, scalar};
use super::hosts::HostList;
use super::{Imported, Site};
use crate::scenario::{ScenarioError, StormYaml};
use crate::sim::Span;

/// A scenario that tries the settings of `file` on a failing switch.
pub fn from_storm_yaml(file: &StormYaml, site: &Site) -> Result<Imported, ScenarioError> {
    let site = Site { storm_yaml: Some(file.clone()), ..site.clone() };
    let mut draft = Draft::new(file.path(), &site, None);
    let name = file_name(file.path());
    let values = json!(file);
    let values: Vec<_> = values
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| format!("  {key}: {value}"))
        .collect();
    draft.preface.push(match values.len() {
        0 => format!("Imported from {name}, which sets nothing that bears on the simulation."),
        _ => format!("Imported from {name}, which sets (with a list or map as its length):"),
    });
    draft.preface.extend(values);
    draft.start(
        "A failing switch drops 30-50% of some nodes' packets for two hours.",
        Span::from_secs(3 * 3600),
        100,
    );

    let (slots, target) = if site.hosts.is_empty() {
        let nodes = site.nodes.unwrap_or(20);
        draft.open_cluster();
        draft.line(format_args!("  nodes: {nodes}\n  nodes_per_rack: {}", nodes.div_ceil(4)));
        draft.assume(format!(
            "The cluster has {nodes} nodes of {} slots; --nodes or --hosts can give yours.",
            draft.slots()
        ));
        (u64::from(nodes) * u64::from(draft.slots()), "racks: [rack-1]".to_owned())
    } else {
        let mut host_list = HostList::of(&site);
        host_list.fill(0, &mut draft);
        draft.cluster(&host_list.hosts);
        let first = &host_list.hosts[0].rack;
        let target = match first {
            Some(rack) if host_list.hosts.iter().any(|host| host.rack != *first) => {
                format!("racks: [{}]", scalar(rack))
            }
            _ => "share: 25%".to_owned(),
        };
        (host_list.slots(&draft), target)
    };
    draft.typical_jobs(slots);
    draft.line(format_args!("\nfaults:\n  - {{ at: 5m, for: 2h, {target}, loss: 30%..50% }}"));
    draft.assume("The fault is an example. Put your own under `faults`.");
    draft.settings();
    draft.finish()
}
