//! The placements and evictions of Apache Storm 2.8.8's own `ResourceAwareScheduler`.

use flapsim::scenario::Resources;
use flapsim::scheduler::replay::{RankedSupervisor, ResourceAwareReplay, TopologyDetails};
use flapsim::sim::{Span, Time};
use itertools::Itertools;
use serde::Deserialize;

use crate::cases;

#[derive(Deserialize)]
struct Supervisor {
    id: String,
    host: String,
    rack: String,
    slots: u32,
    cpu: u64,
    mem: u64,
}

#[derive(Deserialize)]
struct Topology {
    id: String,
    workers: u32,
    cpu: u64,
    mem: u64,
    priority: u32,
    launched: i64,
}

/// How many workers a topology has on each supervisor.
type Placement = Vec<(usize, usize)>;

/// Supervisors and topologies go by position. `absent`, `hosts` and `order` are left out when
/// unchanged, and `after` has only the topologies that were evicted or gained workers.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RecordedRound {
    absent: Option<Vec<usize>>,
    submit: Vec<usize>,
    kill: Vec<usize>,
    /// A topology, a supervisor and a number of workers.
    dead: Vec<(usize, usize, u32)>,
    hosts: Option<Vec<String>>,
    grey: Vec<usize>,
    order: Option<Vec<usize>>,
    evicted: Vec<usize>,
    after: Vec<(usize, Placement)>,
    waiting: Vec<usize>,
}

#[derive(Deserialize)]
struct Case {
    name: String,
    supervisors: Vec<Supervisor>,
    topologies: Vec<Topology>,
    rounds: Vec<RecordedRound>,
}

fn start(supervisors: &[Supervisor], topologies: &[Topology]) -> ResourceAwareReplay {
    let supervisors = supervisors.iter().map(|it| RankedSupervisor {
        id: &it.id,
        host: &it.host,
        rack: &it.rack,
        slots: it.slots,
        capacity: Resources { cpu: it.cpu, memory: it.mem },
    });
    let topologies = topologies.iter().map(|it| TopologyDetails {
        id: &it.id,
        demand: Resources { cpu: it.cpu, memory: it.mem },
        priority: it.priority,
        launched: Time::at(Span::from_secs(it.launched)),
    });
    ResourceAwareReplay::new(&supervisors.collect_vec(), &topologies.collect_vec())
}

fn placements(replay: &ResourceAwareReplay, topologies: usize) -> Vec<Placement> {
    let of = |t| replay.workers(t).sorted().dedup_with_count().map(|(n, s)| (s, n)).collect();
    (0..topologies).map(of).collect()
}

fn replay(Case { name, supervisors, topologies, rounds }: Case) {
    let mut replay = start(&supervisors, &topologies);
    let (mut absent, mut banned_hosts, mut order) = (Vec::new(), Vec::new(), Vec::new());
    assert!(!rounds.is_empty(), "case {name} has no rounds");
    for (number, round) in rounds.into_iter().enumerate() {
        let at = format!("case {name}, round {number}");
        absent = round.absent.unwrap_or(absent);
        banned_hosts = round.hosts.unwrap_or(banned_hosts);
        for (s, supervisor) in supervisors.iter().enumerate() {
            replay.set_supervisor(s, !absent.contains(&s), banned_hosts.contains(&supervisor.host));
        }
        for (t, s, count) in round.dead {
            for _ in 0..count {
                replay.report_dead(t, s).unwrap_or_else(|error| panic!("{at}: {error}"));
            }
        }
        round.kill.into_iter().for_each(|t| replay.resize(t, 0));
        round.submit.into_iter().for_each(|t| replay.resize(t, topologies[t].workers));
        let mut expected = placements(&replay, topologies.len());
        for (t, placement) in round.after {
            expected[t] = placement.into_iter().sorted().collect();
        }

        let evicted = replay.round(&round.grey).unwrap_or_else(|error| panic!("{at}: {error}"));
        order = round.order.unwrap_or(order);
        assert_eq!(replay.order(), order, "{at}: order");
        assert_eq!(evicted.into_iter().sorted().collect_vec(), round.evicted, "{at}: evictions");
        assert_eq!(placements(&replay, topologies.len()), expected, "{at}: placement");
        assert_eq!(replay.waiting(), round.waiting, "{at}: waiting");
    }
}

#[test]
fn placement_and_eviction_match_every_round() {
    cases("storm/ras-placement.jsonl").into_iter().for_each(replay);
}
