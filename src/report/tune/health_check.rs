//! The health check as a script, and what it takes to install it.

use askama::Template;
use itertools::Itertools;

use super::subject;
use crate::experiment::tune::Answer;
use crate::report::text;
use crate::scenario::{Cluster, HealthCheck, Share, StormYaml};
use crate::sim::RackId;
use crate::world::Metric;

/// The script's name in a report folder.
pub const HEALTH_CHECK_FILE: &str = "flapsim-health-check.sh";
const DIR_KEY: &str = "storm.health.check.dir";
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

fn is_set(storm_yaml: Option<&StormYaml>, key: &str) -> bool {
    storm_yaml.is_some_and(|file| file.sets_health_check_key(key))
}

/// A key that the file has already is left alone, since other checks may depend on it.
pub(super) fn storm_yaml_lines(storm_yaml: Option<&StormYaml>) -> Vec<String> {
    let keys = [
        (DIR_KEY, format!("\"{FOLDER}\"")),
        ("storm.health.check.fail.on.timeouts", "false".to_owned()),
    ];
    let unset = keys.into_iter().filter(|(key, _)| !is_set(storm_yaml, key));
    unset.map(|(key, value)| format!("{key}: {value}")).collect()
}

fn folder(storm_yaml: Option<&StormYaml>) -> &'static str {
    if is_set(storm_yaml, DIR_KEY) { "YOUR_HEALTH_CHECK_DIR" } else { FOLDER }
}

/// The restart guard: the supervisor's unit starts only once the check passes, and keeps trying.
pub(super) fn systemd_lines(storm_yaml: Option<&StormYaml>) -> [String; 6] {
    let guard = format!("ExecStartPre={}/{HEALTH_CHECK_FILE}", folder(storm_yaml));
    ["[Unit]", "StartLimitIntervalSec=0", "[Service]", &guard, "Restart=always", "RestartSec=5"]
        .map(str::to_owned)
}

/// What the check does when no host is better than any other.
pub(super) fn whole_network(answer: &Answer) -> Option<String> {
    let levels = &answer.reach.as_ref()?.everywhere;
    let worst = levels.iter().max_by(|a, b| a.harm().total_cmp(&b.harm()))?;
    let first = levels.iter().find(|level| level.exits > 0.0).unwrap_or(worst);
    let [before, after] = [worst.before, worst.after].map(text::duration);
    Some(format!(
        "If the whole network is lossy, the check stops sound nodes until the loss ends. That begins at {} on every host. \
         It does most harm at {}: in ten minutes of that, {} is {after}, against {before} now.",
        Share(first.loss),
        Share(worst.loss),
        subject(answer, Metric::Downtime),
    ))
}

pub(super) fn installation(answer: &Answer, storm_yaml: Option<&StormYaml>) -> String {
    let Some(check) = advised(answer) else { return String::new() };
    let has_targets = !hosts_in_different_racks(&answer.suite.cases[0].setup.cluster).is_empty();
    let mut out = vec![
        format!(
            "Copy {HEALTH_CHECK_FILE} from the report's folder into {} on every node. It only logs until you set `mode=enforce` in it.",
            folder(storm_yaml)
        ),
        format!(
            "It fails when every target that answers loses {} of {} pings. Its targets (--targets) must not limit the rate of pings.",
            check.loss, check.probes
        ),
    ];
    if !has_targets {
        out.push("The scenario has under three racks, so without --targets the script has none, and always passes. The gain assumes three that one bad switch cannot all reach.".to_owned());
    }
    if is_set(storm_yaml, "storm.health.check.timeout.ms") {
        out.push(
            "It can take over 3 s, so your storm.health.check.timeout.ms must be 5000 or more."
                .to_owned(),
        );
    }
    out.push(
        "These lines in the supervisor's systemd unit keep it from returning into the fault:\n"
            .to_owned(),
    );
    out.extend(systemd_lines(storm_yaml).map(|line| format!("    {line}")));
    out.extend(whole_network(answer).map(|sentence| format!("\n{sentence}")));
    text::lines(out)
}
