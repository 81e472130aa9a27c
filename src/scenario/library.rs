//! The scenarios that are built in.

/// A scenario that comes with flapsim.
#[derive(Clone, Copy, Debug)]
pub struct BuiltIn {
    /// Its file's name, without the extension.
    pub name: &'static str,
    /// Its YAML.
    pub text: &'static str,
}

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$(BuiltIn { name: $name, text: include_str!(concat!("../../scenarios/", $name, ".yaml")) }),*]
    };
}

impl BuiltIn {
    /// Every file of `scenarios/`, by name.
    pub const ALL: &[Self] = files![
        "bad-switch",
        "ban-cap",
        "barrier-cascade",
        "crashing-job",
        "dead-supervisor",
        "flapping-rack",
        "frozen-node",
        "full-cluster",
        "hung-worker",
        "late-nodes",
        "light-loss",
        "lost-heartbeats",
        "missing-port",
        "nimbus-restart",
        "noisy-cloud",
        "read-only-disk",
        "repeat-offender",
        "rolling-restart",
        "shared-hosts",
        "sick-master",
        "storm-lab",
        "storm-rack",
        "storm-throughput",
    ];
}
