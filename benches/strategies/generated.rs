//! Scenarios drawn at random, so that no strategy is fitted to the library's.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// The kinds of trouble that are some nodes' own, where a blacklist should help.
pub const LOSS_AND_FLAPPING: [&str; 8] = [
    "rack-loss",
    "two-racks-loss",
    "scattered-loss",
    "node-loss",
    "bursty-loss",
    "wandering-loss",
    "rack-flap",
    "scattered-flap",
];

/// The kinds where it may do nothing, or harm.
pub const OTHERS: [&str; 13] = [
    "mild-loss",
    "full-cluster",
    "sick-nimbus",
    "sick-zookeeper",
    "crashing-job",
    "rolling-reboot",
    "quick-reboot",
    "rolling-upgrade",
    "rack-outage",
    "short-blip",
    "launch-failure",
    "pauses",
    "noise",
];

struct Dice(ChaCha8Rng);

impl Dice {
    fn between(&mut self, low: u32, high: u32) -> u32 {
        low + self.0.next_u32() % (high - low + 1)
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.between(1, options.len() as u32) as usize - 1]
    }
}

/// The text of scenario number `number` of a kind. Even numbers run Twister2 jobs, odd ones Storm's.
pub fn scenario(kind: &str, number: u64) -> String {
    let seed =
        kind.bytes().fold(number, |seed, byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
    let mut dice = Dice(ChaCha8Rng::seed_from_u64(seed));
    let (racks, per_rack, slots) =
        (dice.between(3, 8), dice.between(3, 10), dice.pick(&[2, 4, 4, 6]));
    let load = if kind == "full-cluster" { dice.between(88, 100) } else { dice.between(30, 70) };
    let workers = racks * per_rack * slots * load / 100;
    let jobs = dice.pick(&[1, 2, 4, 8, 16]).min(workers / 2);
    let protocol = ["twister2", "storm"][number as usize % 2];
    let minutes = dice.pick(&[30, 60, 90, 120]);

    let mut text = format!(
        "duration: {}m\ncluster: {{ racks: {racks}, nodes_per_rack: {per_rack}, slots: {slots} }}\njobs:\n",
        minutes + 45
    );
    for job in 1..=jobs {
        text += &format!(
            "  - {{ name: job-{job}, workers: {}, protocol: {protocol} }}\n",
            workers / jobs
        );
    }
    text += "faults:\n";
    if let Some(fault) = fault(kind, minutes, racks * per_rack, &mut dice) {
        text += &format!("  - {{ at: 5m, {fault} }}\n");
    }
    if kind == "noise" || dice.between(1, 3) == 1 {
        let background = kind != "noise";
        for effect in
            ["every: 15m..45m, crash: worker", "every: 10m..30m, for: 5s..25s, loss: 100%"]
        {
            text +=
                &format!("  - {{ at: 1m..20m, share: 1%, background: {background}, {effect} }}\n");
        }
    }
    text
}

fn fault(kind: &str, minutes: u32, nodes: u32, dice: &mut Dice) -> Option<String> {
    let least = dice.between(30, 50);
    let loss = format!("loss: {least}%..{}%", least + dice.between(5, 20));
    let (up, down) = (dice.pick(&[1, 2, 5, 10]), dice.pick(&[15, 25, 45, 90]));
    let flap = format!("up: {up}m..{}m, down: {down}s..{}s", up * 2, down * 2);
    let share = format!("share: {}%", dice.between(8, 25));
    let span = format!("for: {minutes}m");
    let gap = (minutes * 60 / nodes).clamp(30, 300);
    let in_order = (1..=nodes).map(|node| format!("node-{node}")).collect::<Vec<_>>().join(", ");
    let everyone = if up < 5 { format!("nodes: [{in_order}]") } else { "share: 100%".into() };
    Some(match kind {
        "rack-loss" | "full-cluster" => format!("{span}, racks: [rack-1], {loss}"),
        "two-racks-loss" => format!("{span}, racks: [rack-1, rack-3], {loss}"),
        "scattered-loss" => format!("{span}, {share}, {loss}"),
        "node-loss" => format!("{span}, nodes: [node-2], {loss}"),
        "bursty-loss" => {
            format!("{span}, racks: [rack-2], loss: 10%..30%, burst: {}s", dice.between(3, 15))
        }
        "wandering-loss" => format!("for: 15m, every: 20m, until: {minutes}m, {share}, {loss}"),
        "rack-flap" => format!("{span}, racks: [rack-1], flap: {{ {flap} }}"),
        "scattered-flap" => format!("{span}, {share}, flap: {{ {flap}, independent: true }}"),
        "mild-loss" => format!("{span}, racks: [rack-1], loss: {}%", dice.between(15, 30)),
        "sick-nimbus" => format!("{span}, master: nimbus, {loss}"),
        "sick-zookeeper" => {
            format!("{span}, master: {}, loss: {}%", dice.pick(&["zookeeper", "all"]), least - 5)
        }
        "crashing-job" => format!(
            "for: {down}s, every: {}m, until: {minutes}m, job: job-1, crash: worker",
            up + 2
        ),
        "rolling-reboot" => format!("for: {down}s, stagger: {gap}s, {everyone}, crash: node"),
        "quick-reboot" => format!("for: 15s, stagger: {gap}s, {everyone}, crash: node"),
        "rolling-upgrade" => {
            format!("for: {down}s, stagger: {gap}s, {everyone}, crash: supervisor")
        }
        "rack-outage" => format!("for: {}m, racks: [rack-1], crash: node", minutes / 3),
        "short-blip" => format!("for: {}m, racks: [rack-1], {loss}", dice.between(1, 4)),
        "launch-failure" => format!(
            "{span}, {share}, launch_failure: 100% }}\n  - {{ at: 6m, every: 10m, share: 10%, background: true, crash: worker"
        ),
        "pauses" => format!(
            "for: {down}s, every: {}m, until: {minutes}m, nodes: [node-1, node-5], pause: true",
            up + 2
        ),
        _ => return None,
    })
}
