//! What advice can change: the blacklist, some timeouts, and a health check.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use strum::{IntoStaticStr, VariantArray};

use crate::scenario::format::{blacklist_block, block};
use crate::scenario::{Blacklist, HealthCheck, Protocol, Setup, Timing};
use crate::sim::Span;

/// The keys of `timing` that are searched, in the order in which they are tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum TimingKey {
    TaskTimeout,
    WorkerSession,
    SupervisorSession,
    LaunchTimeout,
    MonitorEvery,
}

impl TimingKey {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn of(self, timing: &mut Timing) -> &mut Span {
        match self {
            Self::TaskTimeout => &mut timing.task_timeout,
            Self::WorkerSession => &mut timing.worker_session,
            Self::SupervisorSession => &mut timing.supervisor_session,
            Self::LaunchTimeout => &mut timing.launch_timeout,
            Self::MonitorEvery => &mut timing.monitor_every,
        }
    }

    /// The values that are searched, of those that make sense for `setup`.
    pub(super) fn values(self, setup: &Setup) -> impl Iterator<Item = Span> + use<> {
        let has = |protocol| setup.jobs.iter().any(|job| job.protocol == protocol);
        let timing = &setup.timing;
        let (seconds, above): (&[i64], _) = match self {
            Self::TaskTimeout if has(Protocol::Storm) => {
                (&[10, 12, 15, 20, 25, 30], timing.worker_heartbeat)
            }
            Self::WorkerSession if has(Protocol::Twister2) => (&[4, 6, 10, 20], Span::ZERO),
            Self::TaskTimeout | Self::WorkerSession => (&[], Span::ZERO),
            Self::SupervisorSession => (&[6, 10, 15, 20], Span::ZERO),
            Self::LaunchTimeout => (&[30, 45, 60, 90, 120], timing.worker_start.high),
            // The model does not know what quicker rounds would cost Nimbus.
            Self::MonitorEvery => (&[5, 10], Span::ZERO),
        };
        seconds.iter().map(|&it| Span::from_secs(it)).filter(move |&it| it > above)
    }
}

/// Settings that are laid over each scenario's own.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Settings {
    pub blacklist: Blacklist,
    /// The timeouts that differ from the current ones.
    pub timeouts: BTreeMap<TimingKey, Span>,
    /// `None` leaves a scenario's own health check, if it has one.
    pub health_check: Option<HealthCheck>,
}

impl From<Blacklist> for Settings {
    fn from(blacklist: Blacklist) -> Self {
        Self { blacklist, timeouts: BTreeMap::new(), health_check: None }
    }
}

impl Settings {
    pub fn over(&self, setup: &Setup) -> Setup {
        let health_check = self.health_check.or(setup.health_check);
        let mut setup = Setup { blacklist: self.blacklist.clone(), health_check, ..setup.clone() };
        self.timeouts.iter().for_each(|(key, &value)| *key.of(&mut setup.timing) = value);
        setup
    }

    /// The timeouts by their keys, in seconds.
    pub fn timing(&self) -> Value {
        self.timeouts.iter().map(|(key, value)| (key.name(), json!(value))).collect()
    }

    /// The settings as an entry of `arms`.
    pub fn arm(&self) -> Value {
        let mut arm = json!({ "blacklist": blacklist_block(&self.blacklist) });
        if !self.timeouts.is_empty() {
            arm["timing"] =
                self.timeouts.iter().map(|(key, it)| (key.name(), it.to_string())).collect();
        }
        if let Some(check) = &self.health_check {
            arm["health_check"] = block(check);
        }
        arm
    }
}
