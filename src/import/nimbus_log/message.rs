//! The wording of Storm 2's log messages.

use std::fmt::Write;

use crate::scenario::{KEYS, StormYaml};

/// What a line is about, going by how it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Topic {
    Settings,
    Assignment,
    Reassigning,
    Killing,
    Executor,
    FreeSlots,
    Listed,
    Ban,
    Blacklist,
    Supervisor,
    Releasing,
    Discarded,
    SendFailed,
    Version,
    ZooKeeper,
    Leadership,
}

const OPENINGS: [(&str, Topic); 18] = [
    ("Node Id: ", Topic::Listed),
    ("Supervisors [", Topic::Blacklist),
    ("supervisor ", Topic::Supervisor),
    ("Supervisor ", Topic::Supervisor),
    ("Executor ", Topic::Executor),
    ("Setting new assignment for topology id ", Topic::Assignment),
    ("Reassigning ", Topic::Reassigning),
    ("Available slots: [", Topic::FreeSlots),
    ("add supervisor ", Topic::Ban),
    ("Need ", Topic::Releasing),
    ("Discard an assignment distribution for node ", Topic::Discarded),
    ("Exception when trying to send assignments to node ", Topic::SendFailed),
    ("Exception to create supervisor client for node ", Topic::SendFailed),
    ("Found an assigned slot(s) on a dead supervisor ", Topic::Discarded),
    ("Starting nimbus server for storm version '", Topic::Version),
    ("Initiating client connection, connectString=", Topic::ZooKeeper),
    ("Killing topology: ", Topic::Killing),
    ("Starting Nimbus with conf ", Topic::Settings),
];

impl Topic {
    /// The topic of a message, and the length of the words that tell it.
    pub fn of(text: &[u8]) -> Option<(Self, usize)> {
        let found = OPENINGS.iter().find(|(opening, _)| text.starts_with(opening.as_bytes()));
        let is_leadership = || text.trim_ascii_end().ends_with(b" leadership.");
        found
            .map(|(opening, topic)| (*topic, opening.len()))
            .or_else(|| is_leadership().then_some((Self::Leadership, 0)))
    }

    /// Whether a message lacks its end, as under a cap on line length.
    pub fn is_cut(self, text: &str) -> bool {
        let is_open = |open, close| text.matches(open).count() > text.matches(close).count();
        match self {
            Self::FreeSlots => !text.ends_with(']') || is_open('[', ']'),
            Self::Blacklist => !text.ends_with("] are blacklisted."),
            Self::Settings => !text.ends_with('}') || is_open('{', '}'),
            Self::Ban => !text.ends_with("}]") && !text.ends_with(" to blacklist."),
            Self::Executor => text.contains(":[") && !text.ends_with(" alive"),
            _ => false,
        }
    }

    /// What is lost with the end of such a message.
    pub fn contents(self) -> &'static str {
        match self {
            Self::Assignment => "those assignments, and the topologies, hosts and moves in them",
            Self::FreeSlots => "those lists of free slots",
            Self::Blacklist => "those lists of banned supervisors",
            Self::Settings => "some of Nimbus's settings, which --storm-yaml can give",
            Self::Ban => "the absences before those bans",
            _ => "what they say",
        }
    }
}

/// Whether a Nimbus older than Storm 2 wrote a line. It was written in Clojure, which shows in its
/// logger's name and in how it prints an assignment.
pub(super) fn is_from_clojure(head: &[u8], text: &[u8]) -> bool {
    let has = |part: &[u8], mark: &str| memchr::memmem::find(part, mark.as_bytes()).is_some();
    let is_logger = |word: &[u8]| word.ends_with(b".d.nimbus") || word.ends_with(b".daemon.nimbus");
    head.split(|&byte| byte == b' ').any(is_logger)
        || (text.starts_with(b"Setting new") && has(text, ":node->host"))
}

/// The hosts in `HOST:PORT,HOST:PORT/ROOT ...`.
pub(super) fn connect_string(text: &str) -> Option<Vec<String>> {
    let servers = entries(text.split([' ', '/']).next()?);
    servers.map(|server| Some(server.rsplit_once(':')?.0.to_owned())).collect()
}

/// The hosts of `storm.zookeeper.servers` among Nimbus's settings.
pub(super) fn zookeeper_servers(text: &str) -> Option<Vec<String>> {
    let (servers, _) = text.split_once("storm.zookeeper.servers=[")?.1.split_once(']')?;
    Some(entries(servers).map(str::to_owned).collect())
}

/// One executor of an assignment, by its first task.
pub(super) struct Placed<'a> {
    pub executor: u32,
    pub supervisor: &'a str,
    pub port: u16,
}

pub(super) struct Assignment<'a> {
    pub topology: &'a str,
    /// Supervisor ids with their hosts.
    pub hosts: Vec<(&'a str, &'a str)>,
    pub executors: Vec<Placed<'a>>,
}

/// The id at the start of a message's text.
pub(super) fn id(text: &str) -> Option<&str> {
    let id = text.split(' ').next()?.trim_end_matches(':');
    (1..=255).contains(&id.len()).then_some(id)
}

/// The entries of a Java list or map.
fn entries(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

/// The first task of `[2, 4]`.
fn first_task(text: &str) -> Option<u32> {
    entries(text.split_once('[')?.1).next()?.parse().ok()
}

/// `TOPOLOGY: Assignment(..., node_host:{ID=HOST}, executor_node_port:{[2, 2]=NodeInfo(node:ID, port:[P])}, ...`
pub(super) fn assignment(text: &str) -> Option<Assignment<'_>> {
    let (hosts, rest) = text.split_once("node_host:{")?.1.split_once('}')?;
    let (executors, _) = rest.split_once("executor_node_port:{")?.1.split_once('}')?;
    let placed = executors.split_terminator(')').map(|entry| {
        let (tasks, slot) = entry.split_once('=')?;
        let (supervisor, port) = slot.strip_prefix("NodeInfo(node:")?.split_once(',')?;
        let port = port.strip_prefix(" port:[")?.strip_suffix(']')?.parse().ok()?;
        Some(Placed { executor: first_task(tasks)?, supervisor: id(supervisor)?, port })
    });
    let hosts = entries(hosts).map(|entry| {
        entry.split_once('=').and_then(|(supervisor, host)| id(supervisor).zip(id(host)))
    });
    Some(Assignment {
        topology: id(text)?,
        hosts: hosts.collect::<Option<_>>()?,
        executors: placed.collect::<Option<_>>()?,
    })
}

/// `TOPOLOGY:[2, 2] not alive`
pub(super) fn dead_executor(text: &str) -> Option<(&str, u32)> {
    let (topology, tasks) = text.strip_suffix(" not alive")?.rsplit_once(':')?;
    Some((id(topology)?, first_task(tasks)?))
}

/// `ID:PORT, ID:PORT]`
pub(super) fn slots(text: &str) -> Option<Vec<(&str, u16)>> {
    let slots = entries(text.strip_suffix(']')?).map(|slot| {
        let (supervisor, port) = slot.rsplit_once(':')?;
        id(supervisor).zip(port.parse().ok())
    });
    slots.collect()
}

/// `ID, ID] are blacklisted.`
pub(super) fn blacklisted(text: &str) -> Option<Vec<&str>> {
    entries(text.strip_suffix("] are blacklisted.")?).map(id).collect()
}

/// The strikes in `ID  to blacklist. ... : [{}, {ID=[P, P], ID=[P]}]`, oldest first: how many rounds
/// ago, the supervisor, and how many of its ports.
pub(super) fn strikes(text: &str) -> Vec<(usize, &str, usize)> {
    let rounds: Vec<_> = text.split('{').skip(1).collect();
    let rounds_ago = rounds.iter().rev().enumerate().rev();
    let each = rounds_ago.flat_map(|(ago, round)| {
        round.split(']').filter_map(move |strike| {
            let (supervisor, ports) = strike.split_once('=')?;
            Some((
                ago,
                id(supervisor.trim_start_matches([',', ' ']))?,
                entries(ports.strip_prefix('[')?).count(),
            ))
        })
    });
    each.collect()
}

/// The keys that we know from `{key=value, key=[a, b], ...}`. The rest may be secret.
pub(super) fn settings(text: &str) -> Option<StormYaml> {
    let mut yaml = String::new();
    for key in &KEYS {
        let is_key = |&at: &usize| {
            text[..at].ends_with([' ', '{']) && text[at + key.name.len()..].starts_with('=')
        };
        let Some(at) = memchr::memmem::find_iter(text.as_bytes(), key.name).find(is_key) else {
            continue;
        };
        let value = &text[at + key.name.len() + 1..];
        let end = match value.chars().next() {
            Some('[') => value.find(']').map(|end| end + 1),
            Some('{') => value.find('}').map(|end| end + 1),
            _ => value.find([',', '}']),
        };
        let Some(end) = end else { continue };
        writeln!(yaml, "{}: {}", key.name, &value[..end]).ok()?;
    }
    StormYaml::from_text("the settings that Nimbus logged", &yaml)
        .ok()
        .map(StormYaml::without_lines)
}
