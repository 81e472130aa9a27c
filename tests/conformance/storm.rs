//! Apache Storm 2.8.8's own blacklist and placement decisions.

use flapsim::scenario::{BadSlots, Blacklist, Resources};
use flapsim::scheduler::replay::{
    BanStatus, BlacklistReplay, Offer, SchedulerAssignment, SupervisorDetails, WorkerSlot, place,
};
use flapsim::sim::Span;
use itertools::Itertools;
use serde::Deserialize;

use crate::cases;

#[derive(Deserialize)]
struct Supervisor {
    id: String,
    host: String,
    ports: Vec<u16>,
    #[serde(default)]
    absent: bool,
    #[serde(default)]
    cpu: u64,
    #[serde(default)]
    mem: u64,
}

#[derive(Deserialize)]
struct Config {
    tolerance_time_secs: i64,
    tolerance_count: u32,
    resume_time_secs: i64,
    monitor_freq_secs: i64,
    assume_supervisor_bad_based_on_bad_slot: bool,
    count_send_assignment_failures: bool,
}

/// Lists are by supervisor, and a mask of -1 is no mask. `up`, `used`, `cpu`, `mem` and `known` list
/// changes; `ban` and `hosts` are left out when unchanged.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RecordedRound {
    up: Vec<(usize, i128)>,
    used: Vec<(usize, u128)>,
    /// Negative where a resource-aware topology has more workers than its heap calls for.
    need: i64,
    fail: Vec<(usize, u32)>,
    cpu: Vec<(usize, u64)>,
    mem: Vec<(usize, u64)>,
    need_cpu: u64,
    need_mem: u64,
    ban: Option<Vec<(usize, u64)>>,
    hosts: Option<Vec<String>>,
    grey: Vec<usize>,
    told: Vec<(usize, u32)>,
    known: Vec<(usize, i128)>,
}

#[derive(Deserialize)]
struct BlacklistCase {
    name: String,
    config: Config,
    supervisors: Vec<Supervisor>,
    rounds: Vec<RecordedRound>,
}

impl RecordedRound {
    fn patch(&self, offers: &mut [Offer], supervisors: &[Supervisor]) {
        for &(s, mask) in &self.up {
            offers[s].ports = mask.try_into().ok();
        }
        for &(s, mask) in &self.used {
            offers[s].used = mask;
        }
        for &(s, cpu) in &self.cpu {
            offers[s].spare.cpu = supervisors[s].cpu.saturating_sub(cpu);
        }
        for &(s, memory) in &self.mem {
            offers[s].spare.memory = supervisors[s].mem.saturating_sub(memory);
        }
        for (s, offer) in offers.iter_mut().enumerate() {
            offer.failed_sends =
                self.fail.iter().filter(|fail| fail.0 == s).map(|fail| fail.1).sum();
        }
    }
}

fn replay_blacklist(case: BlacklistCase) {
    let BlacklistCase { name, config, supervisors, rounds } = case;
    let settings = Blacklist {
        tolerance_time: Span::from_secs(config.tolerance_time_secs),
        tolerance_count: config.tolerance_count,
        resume_time: Span::from_secs(config.resume_time_secs),
        bad_slots: match config.assume_supervisor_bad_based_on_bad_slot {
            true => BadSlots::BanSupervisor,
            false => BadSlots::Ignore,
        },
        send_failures: config.count_send_assignment_failures,
        ..Blacklist::default()
    };
    let hosts = supervisors.iter().map(|supervisor| supervisor.host.as_str()).collect_vec();
    let mut replay =
        BlacklistReplay::new(&settings, Span::from_secs(config.monitor_freq_secs), &hosts);
    let mut offers = (supervisors.iter())
        .map(|s| Offer { spare: Resources { cpu: s.cpu, memory: s.mem }, ..Offer::default() })
        .collect_vec();
    let (mut bans, mut banned_hosts) = (Vec::new(), Vec::new());
    let mut known = vec![None; supervisors.len()];
    let mut banned_in = vec![0; supervisors.len()];

    assert!(!rounds.is_empty(), "case {name} has no rounds");
    for (number, round) in (0..).zip(rounds) {
        round.patch(&mut offers, &supervisors);
        let needed = Resources { cpu: round.need_cpu, memory: round.need_mem };
        let ours = replay.round(number, &offers, round.need.max(0) as u64, needed);
        let those = |test: fn(&BanStatus) -> bool| ours.iter().positions(test);
        let at = format!("case {name}, round {number}");

        let told =
            ours.iter().enumerate().filter_map(|(s, ours)| Some((s, ours.reported_strikes?)));
        assert_eq!(told.collect_vec(), round.told, "{at}: reports");
        for (s, _) in round.told {
            banned_in[s] = number;
        }
        // A ban that time never ends is recorded as ending in the round in which it began.
        let our_bans =
            those(|ours| ours.banned).map(|s| (s, ours[s].ban_end.unwrap_or(banned_in[s])));
        bans = round.ban.unwrap_or(bans);
        assert_eq!(our_bans.collect_vec(), bans, "{at}: bans");
        banned_hosts = round.hosts.unwrap_or(banned_hosts);
        let our_hosts = those(|ours| ours.host_banned).map(|s| hosts[s]).sorted().dedup();
        assert_eq!(our_hosts.collect_vec(), banned_hosts, "{at}: hosts");
        assert_eq!(those(|ours| ours.released).collect_vec(), round.grey, "{at}: releases");
        for (s, mask) in round.known {
            known[s] = u128::try_from(mask).ok();
        }
        assert_eq!(ours.iter().map(|ours| ours.known).collect_vec(), known, "{at}: known ports");
    }
}

#[test]
fn blacklist_matches_every_round() {
    cases("storm/blacklist.jsonl").into_iter().for_each(replay_blacklist);
}

#[test]
fn resource_aware_blacklist_matches_every_round() {
    cases("storm/ras.jsonl").into_iter().for_each(replay_blacklist);
}

type RecordedSlot = (usize, u16);

#[derive(Deserialize)]
struct Topology {
    id: String,
    workers: usize,
    before: Vec<Option<RecordedSlot>>,
    after: Vec<Option<RecordedSlot>>,
    freed: Vec<RecordedSlot>,
}

#[derive(Deserialize)]
struct PlacementCase {
    name: String,
    supervisors: Vec<Supervisor>,
    blacklisted_hosts: Vec<String>,
    topologies: Vec<Topology>,
    hash_order: bool,
}

fn replay_placement(case: PlacementCase) {
    // A worker can sit on a port that is no longer offered, so those get a position too.
    let held = case.topologies.iter().flat_map(|topology| topology.before.iter().flatten());
    let seat = |&(s, port): &RecordedSlot| -> WorkerSlot {
        let used = held.clone().filter(|slot| slot.0 == s).map(|slot| &slot.1);
        let ports = case.supervisors[s].ports.iter().chain(used).sorted().dedup();
        (s, ports.take_while(|other| **other < port).count() as u8)
    };
    let layout = |executors: &[Option<RecordedSlot>], freed: &[RecordedSlot]| SchedulerAssignment {
        executors: executors.iter().map(|slot| slot.as_ref().map(seat)).collect(),
        freed: freed.iter().map(seat).collect(),
    };
    let sites = case.supervisors.iter().enumerate().map(|(s, supervisor)| SupervisorDetails {
        id: &supervisor.id,
        host: &supervisor.host,
        ports: (!supervisor.absent)
            .then(|| supervisor.ports.iter().map(|&port| 1 << seat(&(s, port)).1).sum()),
        banned: case.blacklisted_hosts.contains(&supervisor.host),
    });
    let before = case.topologies.iter().map(|topology| {
        assert_eq!(
            topology.workers,
            topology.before.len(),
            "case {}: one executor a worker",
            case.name
        );
        layout(&topology.before, if case.hash_order { &topology.freed } else { &[] })
    });

    let ours = place(&sites.collect_vec(), &before.collect_vec())
        .unwrap_or_else(|error| panic!("case {}: {error}", case.name));
    for (ours, topology) in ours.iter().zip(&case.topologies) {
        let recorded = layout(&topology.after, &topology.freed);
        assert_eq!(*ours, recorded, "case {}, topology {}", case.name, topology.id);
    }
}

#[test]
fn placement_matches_every_case() {
    cases("storm/placement.jsonl").into_iter().for_each(replay_placement);
}
