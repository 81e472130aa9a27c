//! Logs as they arrive: wrapped by a collector, cut short, damaged, or from another Storm.

use flapsim::import::{LogWindow, NimbusLog, Site};
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::json;

use crate::nimbus_log::{assignment, brief, events, log, recorded};
use crate::*;

fn each_line(change: impl Fn(&str) -> String) -> String {
    recorded("nimbus-default-1.log").lines().map(|line| change(line) + "\n").collect()
}

/// A line in parts of 1,000 bytes, each with whether it is the last.
fn in_parts(line: &str, record: fn(&str, bool) -> String) -> String {
    let parts: Vec<_> =
        line.as_bytes().chunks(1000).map(|it| str::from_utf8(it).unwrap()).collect();
    let records = (1..).zip(&parts).map(|(number, part)| record(part, number == parts.len()));
    records.collect::<Vec<_>>().join("\n")
}

#[test]
fn what_a_collector_puts_around_a_line_makes_no_difference() {
    let expected = events(recorded("nimbus-default-1.log"), "");
    let prefixes = [
        "Jan 02 14:50:24 master storm[812]: ",
        "2027-01-02T14:50:24+01:00 master storm[812]: ",
        "Sat 2027-01-02 14:50:24 CET master storm[812]: ",
        "[  512.123456] master storm[812]: ",
        "nimbus-1  | ",
        "\u{1b}[36mnimbus_1  |\u{1b}[0m 2027-01-02T12:50:24.123456789Z ",
    ];
    let docker = |part: &str, is_last| {
        let text = if is_last { format!("{part}\n") } else { part.to_owned() };
        json!({ "log": text, "stream": "stdout", "time": "2027-01-02T12:50:24Z" }).to_string()
    };
    let kubernetes = |part: &str, is_last| {
        format!("2027-01-02T12:50:24.1Z stdout {} {part}", if is_last { 'F' } else { 'P' })
    };
    let wrapped = [
        each_line(|line| in_parts(line, docker)),
        each_line(|line| in_parts(line, kubernetes)),
        each_line(|line| json!({ "_PID": "812", "MESSAGE": line }).to_string()),
    ];
    let prefixed = prefixes.map(|prefix| each_line(|line| format!("{prefix}{line}")));
    for text in prefixed.into_iter().chain(wrapped) {
        assert_eq!(events(&text, ""), expected, "{}", &text[..200]);
    }
}

#[test]
fn what_a_cap_on_line_length_takes_is_reported() {
    let folder = Folder::new();
    let import = |cap: usize| {
        folder.write("nimbus.log", each_line(|line| line[..cap.min(line.len())].to_owned()));
        folder.run("import nimbus-log nimbus.log --json")
    };
    assert!(!import(usize::MAX).err.contains("cut short"));
    for (cap, lost) in [
        (200, "those assignments"),
        (200, "those lists of banned supervisors"),
        (400, "those lists of free slots"),
        (800, "those assignments"),
        (800, "the absences before those bans"),
        (8000, "1 line is cut short (138), so the import lacks some of Nimbus's settings"),
    ] {
        assert_has(&import(cap).err, lost);
    }
}

#[test]
fn figures_that_need_a_cut_assignment_are_left_out() {
    let placed = |id| assignment("t-1-5", &[(1, id, 1), (2, 'b', 1)]);
    let (dead, moved) = ("Executor t-1-5:[1, 1] not alive", placed('c'));
    let folder = Folder::new();
    folder
        .write("a.log", log(&[(0, &placed('a')), (600, dead), (600, &moved[..moved.len() - 30])]));
    let ran = folder.run("import nimbus-log a.log");
    assert_has(&ran.err, "a.log: 1 line is cut short (3), so the import lacks those assignments");
    assert_eq!(json!(load_with(&ran.out, &[]).unwrap())["observed"], json!({ "bans": 0.0 }));
}

#[test]
fn storm_2_1_shows_the_same_returns_without_its_lists_of_bans() {
    let whole = recorded("nimbus-default-1.log");
    let lines = whole.split_inclusive('\n').filter(|line| !line.contains("are blacklisted"));
    let early = lines.collect::<String>().replace("version '2.8.8'", "version '2.1.0'")
        + "2027-01-02 14:07:00.000 o.a.s.d.n.Nimbus timer [INFO] Cleaning inbox\n";
    let kinds = |text: &str| {
        let mut all: Vec<_> = events(text, "")
            .iter()
            .map(|it| {
                (
                    it["node"].to_string(),
                    (it["t"].as_f64().unwrap() / 10.04).round() as i64,
                    it["kind"].to_string(),
                )
            })
            .filter(|it| !it.2.contains("send"))
            .collect();
        all.sort();
        all
    };
    assert_eq!(kinds(&early), kinds(&whole));
}

#[test]
fn storm_2_0_releases_only_the_supervisors_that_it_then_uses() {
    let ban = |id| {
        format!(
            "add supervisor {id}  to blacklist. The bad slot history of supervisors is : [{{}}]"
        )
    };
    let text = log(&[
        (0, &assignment("t-1-5", &[(1, 'a', 1), (2, 'b', 1), (3, 'c', 1)])),
        (100, &ban('a')),
        (100, &ban('b')),
        (100, &ban('c')),
        (130, "Need 1 slots more. Releasing some blacklisted nodes to cover it."),
        (130, "Available slots: [b:2]"),
        (200, "Need 1 slots more. Releasing some blacklisted nodes to cover it."),
        (210, &ban('c')),
        (900, "Cleaning inbox"),
    ]);
    assert_eq!(
        brief(&events(text, "--since '2027-03-01 10:00'")[6..]),
        json!([
            [130, "released", "host-b"],
            [200, "released", "host-c"],
            [210, "banned", "host-c"]
        ])
    );
}

#[test]
fn a_log_from_before_storm_2_is_named_as_such() {
    let folder = Folder::new();
    for line in [
        "2027-03-01 10:00:00.000 o.a.s.d.nimbus timer [INFO] Executor t-1-5:[2 2] not alive",
        "2027-03-01T10:00:00.000+0000 b.s.d.nimbus [INFO] Cleaning inbox",
        "2027-03-01 10:00:00 x [INFO] Setting new assignment for topology id t-1-5: #a.Assignment{:node->host {}}",
    ] {
        folder.write("old.log", line);
        assert_has(
            &folder.refusal("import nimbus-log old.log"),
            "old.log:1: Storm 1 or older wrote this line",
        );
    }
}

/// A recorded log's rounds: cut off, with stretches of it spliced in elsewhere, and bytes flipped.
fn damaged() -> impl Strategy<Value = Vec<u8>> {
    let whole = recorded("nimbus-default-1.log");
    let rounds = whole.split_inclusive('\n').filter(|line| line.contains("timer ["));
    let whole: String = rounds.filter(|line| !line.contains("Node Id")).take(60).collect();
    let splices = prop::collection::vec(any::<(Index, Index, u8)>(), 0..4);
    let flips = prop::collection::vec((any::<Index>(), 0..8_u8), 0..12);
    (any::<Index>(), splices, flips).prop_map(move |(cut, splices, flips)| {
        let mut bytes = whole.as_bytes()[..=cut.index(whole.len())].to_vec();
        for (from, to, length) in splices {
            let part = whole.bytes().skip(from.index(whole.len())).take(8 * usize::from(length));
            let to = to.index(bytes.len());
            bytes.splice(to..to, part);
        }
        for (at, bit) in flips {
            *at.get_mut(&mut bytes) ^= 1 << bit;
        }
        bytes
    })
}

proptest! {
    #![proptest_config(cases(500))]

    #[test]
    fn a_damaged_log_gives_events_in_order_or_a_message(bytes in damaged()) {
        match NimbusLog::from_bytes("input", &bytes, LogWindow::default(), &Site::default()) {
            Ok(log) => {
                prop_assert!(log.summary().starts_with("Read "));
                prop_assert!(log.events().map(|event| json!(event)["t"].as_f64()).is_sorted());
            }
            Err(error) => prop_assert!(error.to_string().starts_with("input"), "{error}"),
        }
    }
}

proptest! {
    #![proptest_config(cases(16))]

    #[test]
    fn a_damaged_log_gives_a_valid_scenario_or_a_message(bytes in damaged()) {
        if let Ok(log) = NimbusLog::from_bytes("input", &bytes, LogWindow::default(), &Site::default()) {
            match log.scenario() {
                Ok(imported) => prop_assert!(load_with(&imported.scenario, &[]).is_ok()),
                Err(error) => prop_assert!(error.to_string().starts_with("input"), "{error}"),
            }
        }
    }
}
