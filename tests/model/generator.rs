//! Random scenarios over every fault, both protocols and every strategy.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The short faults are over by then, and every job, node and size is in its last state.
const CALM_FROM: u64 = 900;

/// How much longer the faults last in a case that has long ones.
const LONG_FAULTS: u64 = 2 * 3600;

/// How long a job may then take to be healthy for good. In turn: a call to Nimbus that stalled for
/// its whole timeout; a new Nimbus waiting for reports; the longest ban; a worker's local limit at
/// the init barrier; two launch timeouts; and a minute for sessions, rounds and starts.
pub const RECOVERY_BOUND: u64 = 600 + 600 + 300 + 2 * 200 + 2 * 120 + 60;

/// The most work that a job has.
const LONGEST_WORK: u64 = 900;

pub struct Generated {
    pub yaml: String,
    /// When the last fault is over, in seconds.
    pub calm_from: u64,
    /// Whether all jobs fit, even after nodes leave.
    pub has_room: bool,
}

struct Dice(ChaCha8Rng);

impl Dice {
    fn roll(&mut self, low: u64, high: u64) -> u64 {
        low + self.0.next_u64() % (high - low + 1)
    }

    fn one_in(&mut self, times: u64) -> bool {
        self.roll(1, times) == 1
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.roll(0, choices.len() as u64 - 1) as usize]
    }

    /// A key with its value, one time in `times`.
    fn maybe(&mut self, times: u64, key: &str, value: impl FnOnce(&mut Self) -> String) -> String {
        if self.one_in(times) { format!(", {key}: {}", value(self)) } else { String::new() }
    }

    fn seconds(&mut self, low: u64, high: u64) -> String {
        format!("{}s", self.roll(low, high))
    }

    fn span(&mut self, low: u64, high: u64) -> String {
        let least = self.roll(low, high);
        if self.one_in(3) {
            format!("{least}s..{}s", self.roll(least, high))
        } else {
            format!("{least}s")
        }
    }

    fn share(&mut self) -> &'static str {
        self.pick(&["10%", "30%", "45%", "60%", "80%", "100%", "30%..70%", "0.06%"])
    }
}

/// Returns its entry and its largest size.
fn job(dice: &mut Dice, number: u64) -> (String, u64) {
    let most = dice.pick(&[5, 5, 14]);
    let (workers, is_storm) = (dice.roll(1, most), dice.one_in(2));
    let mut entry = format!(
        "name: j{number}, workers: {workers}, protocol: {}",
        if is_storm { "storm" } else { "twister2" }
    );
    entry += &dice.maybe(4, "submit_at", |dice| dice.seconds(1, 200));
    entry += &dice.maybe(8, "kill_at", |dice| dice.seconds(700, CALM_FROM));
    let growth = if dice.one_in(3) { dice.roll(1, 2) } else { 0 };
    if growth > 0 {
        let (first, second) = (dice.roll(201, 450), dice.roll(450, 699));
        let by = if workers > growth && dice.one_in(2) { -(growth as i64) } else { growth as i64 };
        entry +=
            &format!(", scale: [{{ at: {first}s, by: {by} }}, {{ at: {second}s, by: {} }}]", -by);
    }
    entry += &dice.maybe(2, "traffic", |dice| dice.pick(&["0", "10KB/s", "50MB/s"]).into());
    entry += &dice.maybe(4, "weight", |dice| dice.roll(0, 3).to_string());
    entry += &dice.maybe(2, "priority", |dice| dice.pick(&["0", "10", "29"]).into());
    if is_storm {
        entry += &dice.maybe(2, "jar", |dice| dice.pick(&["7KB", "500KB"]).into());
        entry += &dice.maybe(6, "worker_timeout", |dice| dice.seconds(10, 120));
        entry += &dice.maybe(4, "shuffle", |_| "load_aware".into());
        entry += &dice.maybe(4, "max_pending", |dice| dice.pick(&["50", "100000"]).into());
    } else {
        let barrier_every = dice.pick(&["5s", "20s", "1m", "never"]);
        entry += &format!(
            ", barrier_every: {barrier_every}, init_barrier_timeout: {}s",
            dice.pick(&[40, 200])
        );
        entry += &dice.maybe(3, "barrier_timeout", |dice| dice.seconds(5, 60));
        entry += &dice.maybe(3, "work", |dice| dice.seconds(30, LONGEST_WORK));
        if barrier_every != "never" {
            entry += &dice.maybe(2, "checkpoint_every", |dice| dice.seconds(10, 150));
        }
        entry += &dice.maybe(8, "max_restarts", |dice| dice.roll(1, 6).to_string());
        entry += &dice.maybe(8, "max_reexecutes", |dice| dice.roll(1, 6).to_string());
    }
    (format!("  - {{ {entry} }}\n"), workers + growth)
}

fn link_effect(dice: &mut Dice) -> String {
    match dice.roll(0, 7) {
        0..=2 => {
            format!("loss: {}{}", dice.share(), dice.maybe(4, "burst", |dice| dice.span(1, 30)))
        }
        3 => format!("{}: {}", dice.pick(&["loss_out", "loss_in"]), dice.share()),
        4 => format!("latency: {}", dice.pick(&["5ms", "200ms", "1s..4s"])),
        5 => "partition: true".into(),
        6 => "pause: true".into(),
        _ => format!(
            "flap: {{ up: {}, down: {}, independent: {} }}",
            dice.span(1, 60),
            dice.span(1, 40),
            dice.one_in(2)
        ),
    }
}

fn fault(dice: &mut Dice, nodes: u64, jobs: u64) -> String {
    let on_nodes = [
        "crash: node",
        "crash: supervisor",
        "crash: node, new_id: true",
        "crash: supervisor, new_id: true",
        "crash: worker",
        "launch_failure: 60%",
        "send_failure: 70%",
        "lose_slots: 1",
        "stall: true",
        "lose_heartbeats: true",
    ];
    let (target, others): (String, &[&str]) = match dice.roll(0, 11) {
        0..=3 => (format!("nodes: [n{}]", dice.roll(1, nodes)), &on_nodes),
        4 => ("racks: [r0]".into(), &on_nodes),
        5 | 6 => (format!("share: {}%", dice.roll(10, 100)), &on_nodes),
        7 | 8 => (
            format!("job: j{}", dice.roll(1, jobs)),
            &[
                "crash: worker",
                "crash: job_master",
                "launch_failure: 100%",
                "stall: true",
                "lose_heartbeats: true",
            ],
        ),
        9 => (
            "master: nimbus".into(),
            &["crash: nimbus", "send_failure: 100%", "lose_heartbeats: true"],
        ),
        10 => ("master: zookeeper".into(), &["crash: zookeeper"]),
        _ => ("master: all".into(), &["crash: node", "crash: job_master"]),
    };
    let effect = if dice.one_in(2) { link_effect(dice) } else { dice.pick(others).into() };
    let longest = dice.pick(&[3, 30, 300]);
    let mut entry =
        format!("at: {}, for: {}, {target}, {effect}", dice.span(0, 400), dice.span(1, longest));
    entry += &dice.maybe(4, "every", |dice| format!("{}, until: 500s", dice.span(20, 200)));
    if !target.starts_with("master") && !target.starts_with("job") {
        entry += &dice.maybe(4, "stagger", |dice| dice.span(1, 10));
    }
    entry += &dice.maybe(6, "background", |_| "true".into());
    format!("  - {{ {entry} }}\n")
}

/// A short fault with periods of milliseconds, which are shorter than any of TCP's timers.
fn rapid_fault(dice: &mut Dice, nodes: u64) -> String {
    let node = format!("nodes: [n{}]", dice.roll(1, nodes));
    let target = dice.pick(&[&node, &node, "job: j1", "master: all"]);
    let effect = dice.pick(&[
        "for: 8s, flap: { up: 2ms, down: 2ms }",
        "for: 3s, flap: { up: 1ms..3ms, down: 1ms }",
        "for: 30s, loss: 50%, burst: 1ms",
        "for: 30s, latency: 1us",
        "for: 1ms, every: 7ms, pause: true",
        "for: 2ms, every: 3ms..9ms, loss: 60%",
    ]);
    let at = dice.roll(0, 400);
    let until =
        if effect.contains("every") { format!(", until: {}s", at + 5) } else { String::new() };
    format!("  - {{ at: {at}s{until}, {target}, {effect} }}\n")
}

/// An operator's actions and health check.
fn operations(dice: &mut Dice, nodes: u64, storm_jobs: &[u64]) -> String {
    let mut actions = Vec::new();
    if dice.one_in(5) {
        let (at, length, node) = (dice.span(0, 500), dice.span(1, 300), dice.roll(1, nodes));
        actions.push(format!("{{ at: {at}, for: {length}, nodes: [n{node}], drain: true }}"));
    }
    if !storm_jobs.is_empty() && dice.one_in(4) {
        let wait = dice.maybe(2, "for", |dice| dice.span(0, 60));
        let (at, job) = (dice.span(0, 700), dice.pick(storm_jobs));
        actions.push(format!("{{ at: {at}{wait}, job: j{job}, rebalance: true }}"));
    }
    let mut yaml = format!("actions: [{}]\n", actions.join(", "));
    if dice.one_in(4) {
        yaml += &format!(
            "health_check: {{ loss: {}, probes: {}, targets: {}, guard_restart: {}, skip_silent: {} }}\n",
            dice.pick(&["10%", "50%", "100%"]),
            dice.pick(&[1, 10]),
            dice.roll(1, 3),
            dice.one_in(2),
            dice.one_in(3)
        );
    }
    yaml
}

fn lesser_timings(dice: &mut Dice) -> String {
    [
        dice.maybe(6, "worker_start_timeout", |dice| dice.seconds(20, 120)),
        dice.maybe(6, "worker_heartbeat", |dice| dice.seconds(1, 8)),
        dice.maybe(6, "worker_refresh", |dice| dice.seconds(1, 30)),
        dice.maybe(6, "supervisor_monitor", |dice| dice.seconds(1, 8)),
        dice.maybe(6, "worker_shutdown", |dice| dice.seconds(0, 5)),
        dice.maybe(6, "thrift_timeout", |dice| dice.seconds(5, 100)),
        dice.maybe(6, "supervisor_thrift_timeout", |dice| dice.seconds(1, 20)),
        dice.maybe(6, "thrift_retries", |dice| dice.roll(0, 6).to_string()),
        dice.maybe(6, "nimbus_recovery_timeout", |dice| dice.seconds(0, 200)),
    ]
    .concat()
}

fn zookeeper_retries(dice: &mut Dice) -> String {
    [
        dice.maybe(4, "retries", |dice| dice.pick(&["0", "2", "20"]).into()),
        dice.maybe(6, "retry_interval", |dice| dice.seconds(0, 5)),
        dice.maybe(6, "connection_timeout", |dice| dice.seconds(1, 30)),
    ]
    .concat()
}

pub fn generate(case: u64) -> Generated {
    let dice = &mut Dice(ChaCha8Rng::seed_from_u64(case));
    let most = dice.pick(&[7, 14]);
    let (nodes, jobs) = (dice.roll(2, most), dice.roll(1, 3));
    let has_long_faults = case % 16 == 13;
    let calm_from = CALM_FROM + if has_long_faults { LONG_FAULTS } else { 0 };
    let mut yaml = format!(
        "duration: {}s\nstable_for: 1m\ncluster:\n  hosts:\n",
        calm_from + RECOVERY_BOUND + LONGEST_WORK + 60
    );
    let mut lasting_slots = 0;
    for node in 1..=nodes {
        let (slots, supervisors, fate) =
            (dice.roll(1, 4), dice.pick(&[1, 1, 1, 2]), dice.roll(0, 11));
        let change = ["joins_at", "leaves_at"]
            .get(fate as usize)
            .map(|key| format!(", {key}: {}", dice.seconds(1, CALM_FROM - 60)));
        lasting_slots += if fate == 1 { 0 } else { slots * supervisors };
        yaml += &format!(
            "    - {{ name: n{node}, rack: r{}, slots: {slots}, supervisors: {supervisors}{} }}\n",
            node % 2,
            change.unwrap_or_default()
        );
    }
    let (entries, sizes): (String, Vec<_>) = (1..=jobs).map(|number| job(dice, number)).unzip();
    yaml += &format!("jobs:\n{entries}faults:\n");
    yaml.extend((0..dice.roll(1, 5)).map(|_| fault(dice, nodes, jobs)));
    if case % 8 == 5 {
        yaml += &rapid_fault(dice, nodes);
    }
    if case % 4 == 3 {
        // The other faults then come upon calls and downloads that are under way.
        yaml += "  - { at: 0s, for: 800s, share: 70%, loss: 45% }\n";
    }
    if has_long_faults {
        // Calls to Nimbus then stall for their whole timeout, and idle ones go unplayed for long.
        for _ in 0..2 {
            let (at, length) = (dice.span(0, 400), dice.span(1800, LONG_FAULTS));
            let (share, effect) = (dice.roll(20, 70), link_effect(dice));
            yaml += &format!("  - {{ at: {at}, for: {length}, share: {share}%, {effect} }}\n");
        }
    }
    let is_storm = |&(_, entry): &(u64, &str)| entry.contains("protocol: storm");
    let storm_jobs: Vec<_> = (1..).zip(entries.lines()).filter(is_storm).map(|it| it.0).collect();
    yaml += &operations(dice, nodes, &storm_jobs);
    yaml += dice.pick(&["", "scheduler: even\n", "scheduler: resource_aware\n"]);
    let strategy = dice.pick(&[
        "none",
        "storm",
        "storm",
        "storm",
        "resource_aware",
        "backoff",
        "damping",
        "oracle",
        "adaptive",
    ]);
    yaml += &format!(
        "blacklist: {{ strategy: {strategy}, tolerance_time: {}, tolerance_count: {}, resume_time: {}, bad_slots: {}, send_failures: {}, evict: {}, damping: {{ half_life: 1m, max_time: 5m }} }}
timing: {{ monitor_every: {}, worker_start: {}, supervisor_heartbeat: {}, supervisor_session: {}, worker_session: {}, launch_timeout: {}, job_master_restart: {}{} }}
zookeeper: {{ servers: {}, client: {}{} }}
network: {{ rtt_cache: {}, congestion: {} }}
",
        dice.seconds(20, 300),
        dice.roll(1, 4),
        dice.seconds(20, 300),
        dice.pick(&["ban_supervisor", "ban_supervisor", "ban_slot", "ignore"]),
        dice.one_in(3),
        dice.one_in(4),
        if case % 64 == 21 { "100ms" } else { dice.pick(&["3s", "10s", "10s"]) },
        dice.pick(&["0s", "2s", "10s", "3s..20s"]),
        if case % 64 == 29 { "100ms" } else { dice.pick(&["5s", "5s", "15s", "never"]) },
        dice.pick(&["6s", "20s", "20s"]),
        dice.pick(&["4s", "10s", "30s"]),
        dice.pick(&["30s", "120s"]),
        dice.pick(&["1s", "10s"]),
        lesser_timings(dice),
        dice.pick(&[1, 3]),
        dice.pick(&["curator", "curator", "plain"]),
        zookeeper_retries(dice),
        dice.one_in(2),
        dice.pick(&["cubic", "cubic", "bbr"]),
    );
    Generated { yaml, calm_from, has_room: sizes.iter().sum::<u64>() <= lasting_slots }
}
