//! A Twister2 job's workers exchange data in every step, so all wait for the slowest connection.

use super::groups::Groups;
use crate::scenario::Load;

/// How long a connection may stall before the job is held up, in seconds. This is a guess.
const SLACK: f64 = 1.0;

pub(super) fn pace(load: &Load, workers: u32, groups: &Groups) -> f64 {
    if load.traffic == 0.0 {
        return 1.0;
    }
    let offered = load.traffic / f64::from(workers - 1);
    let open: Vec<_> = groups.all.iter().map(|group| group.link.open_share(SLACK)).collect();
    let pairs = (0..open.len()).flat_map(|from| groups.peers(from).map(move |(to, _)| (from, to)));
    pairs
        .map(|(from, to)| (groups.goodput(from, to) / offered).min(1.0) * open[from] * open[to])
        .fold(1.0, f64::min)
}
