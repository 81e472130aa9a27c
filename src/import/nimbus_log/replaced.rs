//! Supervisors that went for good, and whose place a new id took.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::entry::Index;
use super::history::Supervisor;
use super::signs::Outage;
use crate::import::LogTime;

pub(super) struct Replacement {
    pub old: Index,
    pub new: Index,
    pub left: LogTime,
    /// The earliest that the new id can have come.
    pub joined: LogTime,
    pub is_same_host: bool,
}

/// Pairs each supervisor that never came back with the next new id, up to `end`: one on its host,
/// or else one that an earlier list of the cluster lacked.
pub(super) fn replacements(
    supervisors: &[Supervisor],
    outages: &[Outage],
    end: LogTime,
) -> Vec<Replacement> {
    let mut gone = outages
        .iter()
        .filter(|it| it.until.is_none() && (it.is_absent || it.last_death.is_some()))
        .sorted_by_key(|it| it.from)
        .collect_vec();
    let mut taken = BTreeSet::new();
    let mut found = Vec::new();
    for is_same_host in [true, false] {
        let group = |supervisor: &'_ Supervisor| is_same_host.then(|| supervisor.name().to_owned());
        let mut newcomers: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (position, it) in supervisors.iter().enumerate() {
            let index = Index::new(position);
            if (is_same_host || it.unlisted_at.is_some()) && !taken.contains(&index) {
                newcomers.entry(group(it)).or_default().insert((it.first_seen, index));
            }
        }
        gone.retain(|outage| {
            let (old, left) = (outage.supervisor, outage.from);
            let Some(peers) = newcomers.get_mut(&group(&supervisors[old.get()])) else {
                return true;
            };
            // Ids are numbered in the order in which the log names them.
            let next = peers.range((left, old)..).find(|&&(_, new)| new > old).copied();
            let Some((seen, new)) = next.filter(|&(seen, _)| seen <= end) else { return true };
            peers.remove(&(seen, new));
            taken.insert(new);
            let joined = supervisors[new.get()].unlisted_at.map_or(left, |at| at.max(left));
            found.push(Replacement { old, new, left, joined, is_same_host });
            false
        });
    }
    found
}
