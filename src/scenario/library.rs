//! The scenarios that are built in.

/// A scenario that comes with flapsim.
#[derive(Clone, Copy, Debug)]
pub struct BuiltIn {
    /// Its file's name, without the extension.
    pub name: &'static str,
    /// What happens in it, in a few words.
    pub summary: &'static str,
    /// Its YAML.
    pub text: &'static str,
}

macro_rules! files {
    ($($name:literal: $summary:literal),* $(,)?) => {
        &[$(BuiltIn {
            name: $name,
            summary: $summary,
            text: include_str!(concat!("../../scenarios/", $name, ".yaml")),
        }),*]
    };
}

impl BuiltIn {
    /// Every file of `scenarios/`, by name.
    pub const ALL: &[Self] = files![
        "bad-switch": "One rack drops 30-50% of its packets for two hours",
        "ban-cap": "Every node fails, with and without a cap on bans",
        "barrier-cascade": "Barrier timeouts fail the healthy workers that wait",
        "crashing-job": "A broken topology gets sound supervisors banned",
        "dead-supervisor": "A supervisor stops, and its workers run on",
        "flapping-rack": "One rack's links go down every few minutes",
        "frozen-node": "An overloaded node freezes again and again",
        "full-cluster": "A ban has no spare slot to send the work to",
        "hung-worker": "A worker hangs, and is restarted in place",
        "late-nodes": "A fresh node joins a full cluster with a flapping node",
        "light-loss": "Loss stalls a job, but is too light for a ban",
        "lost-heartbeats": "Nimbus hears no worker, and moves live ones",
        "missing-port": "A live supervisor loses one port",
        "nimbus-restart": "Nimbus restarts, and forgets its bans",
        "noisy-cloud": "One bad node among eighty that all drop out at times",
        "read-only-disk": "A supervisor stays up, but can start nothing",
        "repeat-offender": "A node flaps, is sound for hours, and fails again",
        "rolling-restart": "Every node is rebooted in turn",
        "shared-hosts": "A job needs the memory of a host that is banned",
        "sick-master": "Nimbus's own link drops packets",
        "storm-lab": "A recorded six-node Storm cluster at 50% loss",
        "storm-rack": "A bad switch in a Storm cluster of 200 nodes",
        "storm-throughput": "A recorded Storm topology's throughput at 40% loss",
    ];
}
