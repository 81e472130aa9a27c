//! Writes the hosts and topologies that a log shows as a scenario's cluster and jobs.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::entry::Index;
use super::replaced::Replacement;
use super::{NimbusLog, incident, whole_seconds};
use crate::import::LogTime;
use crate::import::draft::Draft;
use crate::import::format::{scalar, some_of, span};
use crate::import::hosts::HostList;
use crate::scenario::Cluster;
use crate::sim::Span;

/// The name of each topology's job.
pub(super) type JobNames = BTreeMap<Index, String>;

/// The hosts of a scenario, and the position of each supervisor's among them.
pub(super) struct Hosts<'a> {
    pub host_list: HostList<'a>,
    positions: Vec<Option<usize>>,
    /// When a host joins and leaves, by position, if it took another's place or lost its own.
    stays: BTreeMap<usize, (Option<Span>, Option<Span>)>,
}

impl Hosts<'_> {
    pub fn names(&self, supervisors: &BTreeSet<Index>) -> Vec<&str> {
        let positions =
            supervisors.iter().filter_map(|supervisor| self.positions[supervisor.get()]);
        positions
            .sorted()
            .dedup()
            .map(|position| self.host_list.hosts[position].name.as_str())
            .collect()
    }

    pub fn write(&self, draft: &mut Draft<'_>) {
        draft.cluster_with(&self.host_list.hosts, |position| {
            let (joins, leaves) = self.stays.get(&position).copied().unwrap_or_default();
            let keys = [("joins_at", joins), ("leaves_at", leaves)].into_iter();
            keys.filter_map(|(key, at)| Some(format!(", {key}: {}", span(at?)))).collect()
        });
    }
}

impl NimbusLog<'_> {
    /// The hosts that were there at some time from `start` to `end`.
    pub(super) fn hosts(
        &self,
        (start, end): (LogTime, LogTime),
        suspects: &BTreeSet<Index>,
        replacements: &[Replacement],
        draft: &mut Draft<'_>,
    ) -> Hosts<'_> {
        let supervisors = &self.history.supervisors;
        let mut host_list = HostList::of(self.site);
        let mut positions = vec![None; supervisors.len()];
        let mut ports: BTreeMap<usize, BTreeSet<u16>> = BTreeMap::new();
        let mut needed = suspects.clone();
        needed.extend(replacements.iter().flat_map(|it| [it.old, it.new]));
        let mut nameless = Vec::new();
        for (index, supervisor) in
            supervisors.iter().enumerate().sorted_by_key(|(_, supervisor)| supervisor.name())
        {
            let is_needed = needed.contains(&Index::new(index));
            if !is_needed && supervisor.misses(start, end) {
                continue;
            }
            if supervisor.host.is_none() {
                // An idle supervisor is among the listed hosts already, under its real name.
                if !self.site.hosts.is_empty() && !is_needed {
                    continue;
                }
                nameless.push(&supervisor.id);
            }
            let position = host_list.position(supervisor.name());
            positions[index] = Some(position);
            ports.entry(position).or_default().extend(&supervisor.ports);
        }
        let mut logged = BTreeMap::new();
        for (position, ports) in ports {
            let seen = (ports.len() as u32).min(Cluster::MAX_SLOTS);
            if seen > draft.slots() || (seen > 0 && self.history.has_all_ports) {
                host_list.hosts[position].slots.get_or_insert(seen);
            }
            if seen > 0 {
                logged.insert(position, host_list.hosts[position].slots.unwrap_or(draft.slots()));
            }
        }
        if !nameless.is_empty() {
            draft.assume(format!("Supervisors that never had a worker go by their ids, as the log gives no host: {}.", some_of(nameless)));
        }
        host_list.fill(0, draft);
        self.size_unlogged(&mut host_list, &logged, draft);
        let mut stays: BTreeMap<_, (Option<Span>, Option<Span>)> = BTreeMap::new();
        let time = |at| whole_seconds(self.since_origin(at)) + Span::from_secs(1);
        let ids = positions.iter().flatten().copied().counts();
        // A host that other ids share is there for longer than any one of them.
        let own_host = |id: Index| positions[id.get()].filter(|position| ids[position] == 1);
        for it in replacements.iter().filter(|it| !it.is_same_host) {
            if let Some(position) = own_host(it.new) {
                stays.entry(position).or_default().0 = Some(time(it.joined));
            }
            if let Some(position) = own_host(it.old) {
                stays.entry(position).or_default().1 = Some(time(it.left));
            }
        }
        stays.values_mut().for_each(|(joins, leaves)| _ = leaves.take_if(|at| Some(*at) <= *joins));
        Hosts { host_list, positions, stays }
    }

    /// Gives hosts whose slots the log does not show the commonest logged size, unless the user
    /// gave slots.
    fn size_unlogged(
        &self,
        host_list: &mut HostList<'_>,
        logged: &BTreeMap<usize, u32>,
        draft: &mut Draft<'_>,
    ) {
        if self.site.storm_yaml.is_some() || self.site.hosts.iter().any(|it| it.slots.is_some()) {
            return;
        }
        let commonest = logged.values().sorted().dedup_with_count().max().map(|(_, &slots)| slots);
        let Some(slots) = commonest.filter(|&slots| slots != draft.slots()) else { return };
        let unlogged =
            (0..host_list.hosts.len()).filter(|it| !logged.contains_key(it)).collect_vec();
        if !unlogged.is_empty() {
            draft.assume(format!("Hosts whose ports the log does not show have {slots} slots, the commonest size in it."));
        }
        unlogged.into_iter().for_each(|position| host_list.hosts[position].slots = Some(slots));
    }

    pub(super) fn jobs(
        &self,
        start: LogTime,
        end: LogTime,
        hosts: &Hosts<'_>,
        draft: &mut Draft<'_>,
    ) -> JobNames {
        let mut names = JobNames::new();
        let entries = &self.history.entries;
        let layouts =
            incident::layouts(&entries[..entries.partition_point(|entry| entry.at <= end)], start);
        if layouts.is_empty() {
            draft.typical_jobs(hosts.host_list.slots(draft));
            return names;
        }
        let usual = draft.slots();
        let mut free =
            hosts.host_list.hosts.iter().map(|host| host.slots.unwrap_or(usual)).collect_vec();
        let mut uses: BTreeMap<&str, u32> = BTreeMap::new();
        draft.line("\njobs:");
        for (index, layout) in layouts {
            let topology = &self.history.topologies[index.get()];
            let name = match *uses.entry(topology.name()).and_modify(|uses| *uses += 1).or_insert(1)
            {
                1 => topology.name().to_owned(),
                again => format!("{} ({again})", topology.name()),
            };
            draft.line(format_args!(
                "  - name: {}\n    workers: {}\n    protocol: storm",
                scalar(&name),
                layout.workers
            ));
            let submitted = topology
                .submitted
                .filter(|&at| at >= start)
                .map(|at| whole_seconds(self.since_origin(at)));
            if let Some(at) = submitted {
                draft.line(format_args!("    submit_at: {}", span(at)));
            }
            // Where a later topology goes depends on the bans by then.
            if topology.submitted.is_none_or(|at| at <= start) {
                let is_there = |position: &usize| {
                    let (joins, leaves) = hosts.stays.get(position).copied().unwrap_or_default();
                    joins.is_none() && leaves.is_none_or(|at| Some(at) > submitted)
                };
                let positions = layout
                    .placement
                    .values()
                    .filter_map(|supervisor| hosts.positions[supervisor.get()])
                    .filter(is_there);
                let fitting = positions.filter(|&position| {
                    free[position].checked_sub(1).map(|left| free[position] = left).is_some()
                });
                let nodes = fitting
                    .map(|position| scalar(&hosts.host_list.hosts[position].name))
                    .collect_vec();
                draft.line(format_args!("    placement: [{}]", nodes.join(", ")));
                if nodes.len() < layout.workers {
                    draft.assume(format!("Nimbus places those workers of {name} whose first slot is unknown, or is not free."));
                }
            }
            if let Some(at) = topology.killed.filter(|&at| at <= end) {
                let earliest = submitted.unwrap_or_default() + Span::from_secs(1);
                draft.line(format_args!(
                    "    kill_at: {}",
                    span(whole_seconds(self.since_origin(at)).max(earliest))
                ));
            }
            names.insert(index, name);
        }
        draft.assume("There are no topologies but those with an assignment in the log.");
        names
    }
}
