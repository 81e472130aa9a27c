//! The cluster's hosts, from a list and from what an imported file names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;

use super::Site;
use super::draft::Draft;
use super::format::some_of;
use super::table::{Names, Row, Table};
use crate::scenario::{Cluster, ScenarioError, limits, quoted};

pub(super) const NODE: Names = &[
    "node",
    "host",
    "hostname",
    "nodename",
    "nodeid",
    "hostid",
    "server",
    "servername",
    "machine",
    "instance",
    "supervisor",
    "name",
];
pub(super) const RACK: Names = &["rack", "rackname", "rackid", "rackno", "racknumber", "cabinet"];
const SLOTS: Names = &[
    "slots",
    "slot",
    "slotcount",
    "numslots",
    "totalslots",
    "workerslots",
    "ports",
    "numports",
    "workerports",
    "workers",
    "numworkers",
    "maxworkers",
];

/// One host of a real cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// The host's name.
    pub name: String,
    /// The host's rack, if known.
    pub rack: Option<String>,
    /// The host's slots, if known.
    pub slots: Option<u32>,
}

impl Host {
    /// Reads a CSV with the column `host`, and optionally `rack` and `slots`. A warning names any
    /// other columns, and rows that were taken for comments.
    pub fn read_list(path: impl AsRef<Path>) -> Result<(Vec<Self>, Option<String>), ScenarioError> {
        let table = Table::read(path.as_ref(), &[NODE], "host,rack,slots")?;
        let [name, rack, slots] = [NODE, RACK, SLOTS].map(|names| table.column(names));
        let mut seen = BTreeSet::new();
        let mut host = |row: &Row| {
            let missing =
                || (name, "the host's name is missing; add it, or remove the row".to_owned());
            let host = row.name(name)?.ok_or_else(missing)?;
            if !seen.insert(host.to_lowercase()) {
                return Err((name, format!("{} is listed twice; keep one row", quoted(&host))));
            }
            let slots =
                row.get(slots).map(slot_count).transpose().map_err(|message| (slots, message))?;
            Ok(Self { name: host, rack: row.name(rack)?, slots })
        };
        let hosts = table.rows.iter().map(|row| {
            host(row).map_err(|(column, message)| table.diagnostic(row, column, message))
        });
        let (hosts, diagnostics) = hosts.partition_result();
        let warning = table.ignoring(&[name, rack, slots], "host, rack and slots");
        ScenarioError::check(diagnostics).map(|()| (hosts, warning))
    }
}

/// Spreadsheets may write `4` as `4.0` or `4,00`.
fn slot_count(text: &str) -> Result<u32, String> {
    let most = Cluster::MAX_SLOTS;
    match text.replace(',', ".").parse::<f64>() {
        Ok(count) if count.fract() == 0.0 && (0.0..=most.into()).contains(&count) => {
            Ok(count as u32)
        }
        _ => Err(format!("{} is not a number of slots; write one from 0 to {most}", quoted(text))),
    }
}

/// The site's listed hosts, followed by any others that turn up.
pub(super) struct HostList<'a> {
    site: &'a Site,
    pub hosts: Vec<Host>,
    /// Each host's position in `hosts`, by its name in lower case.
    positions: BTreeMap<String, usize>,
    /// The listed hosts by the first part of their name; `None` where several share it.
    short_names: BTreeMap<String, Option<usize>>,
}

impl<'a> HostList<'a> {
    pub fn of(site: &'a Site) -> Self {
        let positions: BTreeMap<_, _> =
            site.hosts.iter().map(|host| host.name.to_lowercase()).zip(0..).collect();
        let mut short_names = BTreeMap::new();
        for (name, &position) in &positions {
            if let Some((short, _)) = name.split_once('.') {
                short_names
                    .entry(short.to_owned())
                    .and_modify(|only| *only = None)
                    .or_insert(Some(position));
            }
        }
        Self { site, hosts: site.hosts.clone(), positions, short_names }
    }

    /// The position of a host, which is added if it is new. Letter case does not count, and a
    /// listed host also matches with or without its domain.
    pub fn position(&mut self, name: &str) -> usize {
        let lower = name.to_lowercase();
        let listed = match lower.split_once('.') {
            Some((short, _)) => {
                self.positions.get(short).copied().filter(|&at| at < self.site.hosts.len())
            }
            None => self.short_names.get(&lower).copied().flatten(),
        };
        self.positions.get(&lower).copied().or(listed).unwrap_or_else(|| {
            self.positions.insert(lower, self.hosts.len());
            self.hosts.push(Host { name: name.to_owned(), rack: None, slots: None });
            self.hosts.len() - 1
        })
    }

    /// Adds healthy hosts up to the site's size or, if that is unknown, up to `guess`.
    pub fn fill(&mut self, guess: usize, draft: &mut Draft<'_>) {
        let (listed, known) = (self.site.hosts.len(), self.hosts.len());
        if listed > 0 && known > listed {
            let names = some_of(self.hosts[listed..].iter().map(|host| &host.name));
            draft.warnings.push(format!("hosts that --hosts does not list were added: {names}"));
        }
        let size =
            self.site.nodes.map_or(if listed > 0 { known } else { guess }, |nodes| nodes as usize);
        if self.site.nodes.is_some() && size < known {
            draft.warnings.push(format!(
                "--nodes is {size}, but {known} hosts are named; all of them were kept"
            ));
        }
        let mut number = 0;
        while self.hosts.len() < size.min(limits::NODES as usize) {
            number += 1;
            self.position(&format!("healthy-{number}"));
        }
        if self.hosts.len() > known {
            draft.assume(format!(
                "Hosts named healthy-N, which never fail, bring the cluster to {size} nodes."
            ));
        }
        if listed == 0 && self.site.nodes.is_none() {
            draft.assume("The cluster has no other nodes; --nodes or --hosts can add them.");
        }
    }

    pub fn slots(&self, draft: &Draft<'_>) -> u64 {
        let usual = draft.slots();
        self.hosts.iter().map(|host| u64::from(host.slots.unwrap_or(usual))).sum()
    }
}
