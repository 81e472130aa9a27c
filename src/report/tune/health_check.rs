//! The health check as a script, and what it takes to install it.

use askama::Template;
use itertools::Itertools;

use super::subject;
use crate::experiment::tune::{Answer, Reach};
use crate::report::text;
use crate::scenario::{Cluster, HealthCheck, Share};
use crate::sim::RackId;
use crate::world::Metric;

/// The script's name in a report folder.
pub const HEALTH_CHECK_FILE: &str = "flapsim-health-check.sh";
const FOLDER: &str = "/etc/storm/healthchecks";
/// One more than the model probes, since a node leaves itself out.
const TARGETS: usize = 4;

#[derive(Template)]
#[template(path = "health-check.sh", config = "src/report/tune/askama.toml", escape = "none")]
struct Script {
    targets: String,
    threshold: f64,
    probes: u32,
}

fn advised(answer: &Answer) -> Option<HealthCheck> {
    answer.steps.last()?.settings.health_check
}

/// The script for the advised health check, if one is advised. It pings `targets` or, if there are
/// none, a host in each of the first scenario's first racks. It only logs until it is edited.
pub fn health_check_script(answer: &Answer, targets: &[String]) -> Option<String> {
    let check = advised(answer)?;
    let own = hosts_in_different_racks(&answer.suite.cases[0].setup.cluster);
    let targets = if targets.is_empty() { &own } else { targets };
    let quoted = targets.iter().filter_map(|name| shlex::try_quote(name).ok());
    let targets = quoted.map(|name| format!(" {name}")).join("");
    let script =
        Script { targets, threshold: (check.loss.0 * 100.0).round(), probes: check.probes };
    Some(script.render().expect("writing to memory cannot fail") + "\n")
}

/// With fewer than three racks, one bad switch could lie on the way to all targets. So there are none.
fn hosts_in_different_racks(cluster: &Cluster) -> Vec<String> {
    let racks = (0..cluster.racks().len().min(TARGETS) as u32).map(RackId);
    let hosts =
        racks.filter_map(|rack| Some(cluster.node(*cluster.nodes_in(rack).first()?).name.clone()));
    Some(hosts.collect_vec()).filter(|hosts| hosts.len() >= 3).unwrap_or_default()
}

pub(super) fn storm_yaml_lines() -> [String; 2] {
    [
        format!("storm.health.check.dir: \"{FOLDER}\""),
        "storm.health.check.fail.on.timeouts: false".to_owned(),
    ]
}

/// The restart guard: the supervisor's unit starts only once the check passes, and keeps trying.
pub(super) fn systemd_lines() -> [String; 6] {
    let guard = format!("ExecStartPre={FOLDER}/{HEALTH_CHECK_FILE}");
    ["[Unit]", "StartLimitIntervalSec=0", "[Service]", &guard, "Restart=always", "RestartSec=5"]
        .map(str::to_owned)
}

/// What the check does when no host is better than any other.
pub(super) fn whole_network(answer: &Answer) -> Option<String> {
    let [[before, _], [after, exits]] = answer.reach.as_ref()?.everywhere?;
    let supervisors = answer.suite.cases[0].setup.cluster.supervisor_count();
    let [before, after] = [before, after].map(text::duration);
    Some(format!(
        "If the whole network is lossy, every node fails the check, and stays out until the loss ends. With {} lost on every host for 10m, \
         {:.0} of {supervisors} supervisors stop, and {} is {after}, against {before} now.",
        Share(Reach::EVERYWHERE),
        exits.min(supervisors as f64),
        subject(answer, Metric::Downtime),
    ))
}

pub(super) fn installation(answer: &Answer) -> String {
    let Some(check) = advised(answer) else { return String::new() };
    let indented = |lines: &[String]| lines.iter().map(|line| format!("    {line}\n")).join("");
    format!(
        "Copy {HEALTH_CHECK_FILE} from the report's folder into that directory on every node, or into the one that you have already.\n\
         It fails when every target that answers loses {} of {} pings. Check its targets (--targets). It only logs until you set\n\
         `mode=enforce` in it. These lines in the supervisor's systemd unit keep it from returning into the fault:\n\n{}\n{}",
        check.loss,
        check.probes,
        indented(&systemd_lines()),
        text::lines(whole_network(answer)),
    )
}
