//! The `timing`, `blacklist` and `zookeeper` blocks.

use super::Checker;
use crate::scenario::file::File;
use crate::scenario::{Blacklist, Damping, limits};
use crate::sim::Span;

pub(super) fn check(file: &File, checker: &mut Checker<'_>) {
    let timing = &file.timing;
    for (key, period) in [
        ("timing.monitor_every", Some(timing.monitor_every)),
        ("timing.supervisor_session", Some(timing.supervisor_session)),
        ("timing.supervisor_heartbeat", timing.supervisor_heartbeat),
        ("timing.supervisor_worker_timeout", Some(timing.supervisor_worker_timeout)),
        ("timing.worker_session", Some(timing.worker_session)),
        ("timing.launch_timeout", Some(timing.launch_timeout)),
    ] {
        if let Some(period) = period {
            checker.period(key, period);
        }
    }
    if timing.task_timeout <= Span::from_secs(1) {
        checker.refuse(
            "timing.task_timeout",
            "workers beat once a second, so all would time out; write more than 1s",
        );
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
