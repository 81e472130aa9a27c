//! The blocks of settings.

use super::Checker;
use crate::scenario::file::File;
use crate::scenario::{Blacklist, Damping, limits};

pub(super) fn check(file: &File, checker: &mut Checker<'_>) {
    let timing = &file.timing;
    for (key, period) in [
        ("timing.monitor_every", Some(timing.monitor_every)),
        ("timing.supervisor_session", Some(timing.supervisor_session)),
        ("timing.supervisor_heartbeat", timing.supervisor_heartbeat),
        ("timing.supervisor_worker_timeout", Some(timing.supervisor_worker_timeout)),
        ("timing.worker_session", Some(timing.worker_session)),
        ("timing.launch_timeout", Some(timing.launch_timeout)),
        ("timing.worker_start_timeout", Some(timing.worker_start_timeout)),
        ("timing.max_worker_timeout", Some(timing.max_worker_timeout)),
        ("timing.worker_heartbeat", Some(timing.worker_heartbeat)),
        ("timing.worker_refresh", Some(timing.worker_refresh)),
        ("timing.supervisor_monitor", Some(timing.supervisor_monitor)),
        ("timing.thrift_timeout", Some(timing.thrift_timeout)),
        ("timing.supervisor_thrift_timeout", Some(timing.supervisor_thrift_timeout)),
        ("topology.worker_timeout", file.topology.worker_timeout),
        ("topology.message_timeout", file.topology.message_timeout),
    ] {
        if let Some(period) = period {
            checker.period(key, period);
        }
    }
    let beat = timing.worker_heartbeat;
    if timing.task_timeout <= beat {
        let message =
            format!("workers beat every {beat}, so all would time out; write more than {beat}");
        checker.refuse("timing.task_timeout", message);
    }
    checker.within(
        "timing.thrift_retries",
        timing.thrift_retries.into(),
        limits::RETRIES,
        "retries",
    );
    checker.within("zookeeper.retries", file.zookeeper.retries.into(), limits::RETRIES, "retries");
    if let Some(check) = &file.health_check {
        checker.count("health_check.probes", check.probes, limits::PROBES, "probes");
        checker.count("health_check.targets", check.targets, limits::PROBE_TARGETS, "targets");
        if check.loss.0 == 0.0 {
            checker.refuse("health_check.loss", "every node would fail it; write more than 0%");
        }
    }
    check_blacklist(&file.blacklist, checker);
    checker.count(
        "zookeeper.servers",
        file.zookeeper.servers,
        limits::ZOOKEEPER_SERVERS,
        "servers",
    );
}

fn check_blacklist(blacklist: &Blacklist, checker: &mut Checker<'_>) {
    for (key, count) in [
        ("blacklist.tolerance_count", blacklist.tolerance_count),
        ("blacklist.backoff.strikes_in_a_row", blacklist.backoff.strikes_in_a_row),
        ("blacklist.damping.reuse", blacklist.damping.reuse),
    ] {
        checker.count(key, count, u32::MAX.into(), "strikes");
    }
    for (key, period) in [
        ("blacklist.backoff.base_time", blacklist.backoff.base_time),
        ("blacklist.backoff.decay_every", blacklist.backoff.decay_every),
        ("blacklist.damping.half_life", blacklist.damping.half_life),
        ("blacklist.adaptive.trouble_time", blacklist.adaptive.trouble_time),
    ] {
        checker.period(key, period);
    }
    let Damping { suppress, reuse, .. } = blacklist.damping;
    if suppress < reuse {
        let message = format!(
            "a `suppress` of {suppress} is below the `reuse` of {reuse}; raise it or lower `reuse`"
        );
        checker.refuse("blacklist.damping", message);
    }
}
