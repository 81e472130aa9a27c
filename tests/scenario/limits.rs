//! Input past a limit is refused before it takes time or memory, and large sound input loads.

use std::fmt::Write;

use crate::*;

#[test]
fn each_limit_is_named_in_its_refusal() {
    let with = |keys: &str| format!("{BASE}{keys}");
    let doubling = (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    let folder = Folder::new();
    for (text, limit) in [
        (
            "duration: 1h\ncluster: { racks: 1000000, nodes_per_rack: 1000000 }".to_owned(),
            "limit of 1000000",
        ),
        (
            "duration: 1h\ncluster: { hosts: [{ name: a, count: 4000000000 }] }".to_owned(),
            "limit of 1000000",
        ),
        (
            "duration: 1h\ncluster: { nodes: 1000000, supervisors: 1000 }".to_owned(),
            "limit of 2000000",
        ),
        ("duration: 1h\ncluster: { nodes: 1, slots: 129 }".to_owned(), "limit of 128"),
        ("duration: 51years\ncluster: { nodes: 1 }".to_owned(), "limit of 50years"),
        (with("seeds: 1000001"), "limit of 1000000"),
        (with("jobs: [{ name: a, count: 4000000000, workers: 1 }]"), "limit of 100000"),
        (with("jobs: [{ name: a, count: 1000, workers: 4000000000 }]"), "limit of 2000000"),
        (
            with("jobs: [{ name: a, workers: 1, scale: [{ at: 1m, by: 2000000000 }] }]"),
            "limit of 2000000",
        ),
        (with("faults: [{ at: 0s, every: 1ms, share: 100%, crash: worker }]"), "limit of 50000000"),
        (
            with("faults: [{ at: 0s, share: 100%, flap: { up: 1ms, down: 1ms } }]"),
            "limit of 50000000",
        ),
        (with(&format!("jobs: {}", "[".repeat(1_000_000))), "limit of 64"),
        (with(&format!("jobs:\n{}1", "- ".repeat(100_000))), "limit of 64"),
        (with(&format!("a0: &a0 x\n{}", doubling.collect::<String>())), "limit of 5000000"),
        ("#".repeat((32 << 20) + 1), "limit of 32 MiB"),
    ] {
        folder.write("s.yaml", text);
        assert_has(&capped(&folder, "validate s.yaml"), limit);
    }
}

#[test]
fn a_list_of_too_many_rows_is_refused() {
    let folder = Folder::new();
    folder.write("list", format!("node,start,end\n{}", "a\n".repeat(2_000_000)));
    assert_has(&folder.refusal("import outages list"), "limit of 1000000 rows");
}

/// The refusal of a command that has 200 MB of data and 10 s of CPU.
#[cfg(target_os = "linux")]
fn capped(folder: &Folder, arguments: &str) -> String {
    let script = format!("ulimit -d 200000; ulimit -t 10; exec \"$0\" {arguments}");
    let mut command = std::process::Command::new("sh");
    let output = command
        .args(["-c", &script, env!("CARGO_BIN_EXE_flapsim")])
        .current_dir(&folder.0)
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[cfg(not(target_os = "linux"))]
fn capped(folder: &Folder, arguments: &str) -> String {
    folder.refusal(arguments)
}

#[test]
fn a_hundred_thousand_nodes_for_ten_years_are_within_the_limits() {
    let text = "duration: 10years\ncluster: { racks: 2500, nodes_per_rack: 40 }\njobs: [{ name: a, count: 5000, workers: 40 }]\n\
        faults: [{ at: 1h, every: 1d, for: 1h, share: 1%, crash: node }]";
    let setup = load_with(text, &[]).unwrap().base;
    assert_eq!((setup.cluster.nodes().len(), setup.jobs.len()), (100_000, 5000));
}

#[test]
fn a_mistake_on_every_line_stops_at_the_limit() {
    let mut text = format!("{BASE}faults:\n");
    (0..5000).for_each(|_| writeln!(text, "- {{ at: 5, share: 5%, pause: true }}").unwrap());
    let error = load_with(&text, &[]).unwrap_err();
    assert_eq!(error.diagnostics().len(), 100);
    assert_has(&error.to_string(), "stopped after 100 mistakes");
}
