//! Outage lists, and lists of hosts.

use flapsim::import::{OutageOptions, Site, TimeUnit, from_outages};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::*;

pub const CLEAN: &str = "\
node,start,end,loss,rack
db-2,2027-01-14 10:30:00,2027-01-14 10:31:30,,b
db-1,2027-01-13 09:00:00,2027-01-13 11:00:00,12.5%,a
";

fn import(contents: impl AsRef<[u8]>, flags: &str) -> Value {
    let folder = Folder::new();
    folder.write("list", contents);
    json!(
        Scenario::from_text("list", &folder.output(&format!("import outages list {flags}")))
            .unwrap()
    )
}

/// Each fault's node, start, length and loss.
fn faults(scenario: &Value) -> Value {
    let brief = |fault: &Value| {
        json!([
            fault["nodes"][0],
            fault["at"],
            fault["for"],
            fault.get("loss").unwrap_or(&fault["crash"])
        ])
    };
    scenario["faults"].as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn rows_become_faults_in_time_order_from_five_minutes_before_the_first() {
    let scenario = import(CLEAN, "");
    assert_eq!(
        faults(&scenario),
        json!([["db-1", 300.0, 7200.0, 0.125], ["db-2", 92_100.0, 90.0, "node"]])
    );
    assert_eq!(scenario["cluster"]["hosts"][0]["rack"], "b");
}

#[test]
fn exports_of_the_same_list_give_the_same_scenario() {
    let variants = [
        utf16(&CLEAN.replace(',', "\t").replace('\n', "\r\n")),
        format!("\u{feff}Outages, January\n\n{}\n,,,,\n", CLEAN.replace("node,start", " Host ,START")).into(),
        "sep=;\nServer;Start time;Duration (min);Packet loss (%);Rack;Ticket\ndb-2;14.01.2027 10:30;1,5;;b;7\ndb-1;13.01.2027 09:00;120;12,5;a;8\nTotal;;121,5;;;\n".into(),
        "node,date,from,to,loss,rack\ndb-2,1/14/27,10:30 AM,10:31:30 AM,NULL,b\ndb-1,1/13/27,9:00 AM,11:00 AM,0.125,a\n".into(),
        "node,start,duration,loss,rack\ndb-2,2027-01-14T11:30:00+01:00,0:01:30, ,b\ndb-1,2027-01-13T09:00:00Z,2h,12.5 %,a\n".into(),
        "node,start,end,loss,rack\ndb-2,1799922600,1799922690,,b\ndb-1,1799830800,1799838000,12.5,a\n".into(),
        r#"{"node":"db-2","rack":"b","start":"14 Jan 2027 10:30","duration":"90s"}
           {"node":"db-1","rack":"a","start":"13 Jan 2027 09:00","duration":"2h","loss":"12.5%"}"#.into(),
    ];
    let clean = import(CLEAN, "");
    for variant in variants {
        assert_eq!(import(&variant, ""), clean, "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn what_is_ambiguous_or_wrong_is_refused_with_its_line() {
    let folder = Folder::new();
    for (rows, cause) in [
        (
            "a,01/02/2027 10:00,1h\r\n\r\nb,01/03/2027 10:00,1h",
            "list:4: start: dates here can be read with the day or the month first",
        ),
        ("a,600,60", "list:2: start: `600` has no unit"),
        ("a,10m,1:30", "list:2: duration: `1:30` could be hours and minutes"),
        (
            "a,2027-01-02 10:00Z,1h\nb,2027-01-02 10:00,1h",
            "list:3: start: `2027-01-02 10:00` is not the same kind",
        ),
        ("a,yesterday,1h", "list:2: start: `yesterday` is not a time"),
        (",10m,1h", "list:2: node: the node is missing"),
        ("a,1,5h,1h", "list:2: this row has more cells"),
        ("a,10m,0s", "nothing to replay"),
        ("", "no rows"),
    ] {
        folder.write("list", format!("node,start,duration\n{rows}"));
        assert_has(&folder.refusal("import outages list"), cause);
    }
    for (text, cause) in [
        ("a,10m,20m", "no `node` or `start` column; start the file with a header"),
        ("Host;Seen;End\na;5m;9m", "no `start` column among `Host`, `Seen`, `End`"),
        (r#"[{"box":"a","start":"5m","end":"9m"}]"#, "no `node` column among `box`"),
        ("node,start,end\na,1.80012E+09,1.80013E+09", "list:2: start: `1.80012E+09` was rounded"),
        ("node;start (ms);end (ms)\na;0;1,8E+12", "`1,8E+12` was rounded"),
        ("node,start,end\na,1800120000000,1800130000000", "as if a spreadsheet had rounded it"),
        ("node,start,end,loss\na,5m,9m,n/a", "list:2: loss: `n/a` could mean no loss, or a crash"),
        ("node,start,end,loss\na,5m,9m,-", "list:2: loss: `-` could mean no loss, or a crash"),
        ("node,start,end,state\na,5m,9m,amber", "list:2: state: `amber` is not a known state"),
        ("node,start,end,status\na,5m,9m,open", "is open, but it has an end"),
        ("node,start,end,status\na,5m,,resolved", "the end of this resolved outage is missing"),
        ("node,start,end,state\na,5m,9m,DRAIN", "nothing to replay"),
        ("node,start,over\na,10m,20m", "no column says when outages end"),
        ("node,start,end\na,20m,10m", "ends before it starts"),
        ("node;start_s;end_s\na;1,500;2,000", "decimals or thousands"),
        ("node;start_s;end_s\na;1,5;2.000", "could mark thousands"),
        ("node;start;duration (s)\na;5m;1.200", "could mark thousands"),
        ("node,start,end,drops\na,5m,9m,40", "`drops` may hold packet loss"),
        ("node,start,end,severity\na,5m,9m,40%", "`severity` may hold packet loss"),
        ("node,start,end,loss_in,loss_out\na,5m,9m,4%,5%", "`loss_in` may hold packet loss"),
    ] {
        folder.write("list", text);
        assert_has(&folder.refusal("import outages list"), cause);
    }
}

#[test]
fn another_number_settles_what_a_point_marks() {
    let scenario = import("node;start;duration (s)\na;5m;1.200\nb;6m;2.5", "");
    assert_eq!(faults(&scenario)[0][2], 1.2);
}

#[test]
fn columns_go_by_other_names_and_ignored_ones_are_reported() {
    let folder = Folder::new();
    for (loss, slots, key) in [
        ("drop %", "worker slots", "loss"),
        ("packets lost (%)", "ports", "loss"),
        ("loss_out", "num_workers", "loss_out"),
    ] {
        folder.write("list", format!("node,start,end,{loss},ticket\na,5m,9m,40,7"));
        folder.write("hosts.csv", format!("host,cabinet,{slots},owner\na,r7,16,ops"));
        let ran = folder.run("import outages list --hosts hosts.csv");
        assert_has(&ran.out, &format!("nodes: [a], {key}: 40% }}"));
        assert_has(&ran.out, "{ name: a, rack: r7, slots: 16 }");
        assert_has(&ran.err, "columns of list that are ignored: `ticket`;");
        assert_has(&ran.err, "columns of hosts.csv that are ignored: `owner`;");
    }
}

#[test]
fn an_option_settles_the_order_of_day_and_month() {
    let text = "node,start,duration\na,01/02/2027,1h\nb,01/03/2027,1h";
    let second_start = |order| faults(&import(text, order))[1][1].clone();
    assert_eq!(second_start("--date-order mdy"), 300.0 + 86_400.0);
    assert_eq!(second_start("--date-order dmy"), 300.0 + 28.0 * 86_400.0);
}

#[test]
fn events_may_overlap_be_unsorted_unfinished_or_of_zero_length() {
    let events = [
        ("a", 3.0, "end"),
        ("a", 1.0, "start"),
        ("a", 2.0, "start"),
        ("a", 4.0, "end"),
        ("b", 2.0, "end"),
        ("b", 2.0, "start"),
        ("c", 0.5, "end"),
        ("c", 3.5, "start"),
    ];
    let events: Value = events.iter().map(|(node, day, end)| json!({ "node_id": node, "event_time": day, "event_type": format!("fault_{end}"), "fault_type": { "Class": "GPU" } })).collect();
    let scenario = import(events.to_string(), "--time-unit d --nodes 10");
    let day = 86_400.0;
    assert_eq!(
        faults(&scenario),
        json!([
            ["c", 0.0, 0.5 * day, "node"],
            ["a", day, 3.0 * day, "node"],
            ["c", 3.5 * day, null, "node"]
        ])
    );
    assert_eq!(scenario["cluster"]["hosts"].as_array().unwrap().len(), 10);
}

#[test]
fn a_host_list_gives_racks_and_slots_and_matches_with_or_without_the_domain() {
    let folder = Folder::new();
    folder.write(
        "list",
        "node,start,duration\nWEB1,5m,1m\nweb2.example.org,6m,1m\n\"x: [y], #z\",7m,1m",
    );
    folder.write("hosts.csv", "Hostname;Rack;Slots\nweb1.example.org;r1;8\nweb2;r2;\nweb3;r2;2\n");
    let ran = folder.run("import outages list --hosts hosts.csv");
    assert_has(&ran.err, "hosts that --hosts does not list were added: x: [y], #z");
    let scenario = json!(Scenario::from_text("list", &ran.out).unwrap());
    let hosts: Value = scenario["cluster"]["hosts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|host| json!([host["name"], host["slots"]]))
        .collect();
    assert_eq!(
        hosts,
        json!([["web1.example.org", 8], ["web2", 4], ["web3", 2], ["x: [y], #z", 4]])
    );

    folder.write("hosts.csv", "host,slots\na,four\nA,4");
    let message = folder.refusal("import outages list --hosts hosts.csv");
    assert_has(&message, "hosts.csv:2: slots: `four`");
    assert_has(&message, "hosts.csv:3: host: `A` is listed twice");
}

#[test]
fn a_replay_is_absent_for_as_long_as_the_outages_cover() {
    // Outages of a fifth of a day each, some overlapping, which cover 3 * 10.1 days in all.
    let rows = (0..3).flat_map(|node| {
        (0..100).map(move |tenth| {
            format!("n{node},{},0.2\n", f64::from(node * 200 + tenth) / 10.0 + 1.0)
        })
    });
    let folder = Folder::new();
    folder.write("list", format!("node,start,duration\n{}", rows.collect::<String>()));
    folder.write("s.yaml", folder.output("import outages list --time-unit d --nodes 8"));
    let results: Value =
        serde_json::from_str(&folder.output("run s.yaml --seeds 2 --no-report --json")).unwrap();
    let days =
        results["arms"]["blacklist"]["metrics"]["supervisor_absence"]["mean"].as_f64().unwrap()
            / 86_400.0;
    assert!((days / 30.3 - 1.0).abs() < 0.001, "{days}");
}

proptest! {
    #![proptest_config(cases(64))]

    #[test]
    fn faults_cover_each_minute_of_any_outage_exactly_once(rows in prop::collection::vec((0..3_usize, 0..50_usize, 1..15_usize), 1..12)) {
        let mut expected = [[0; 64]; 3];
        let mut text = "node,start,duration\n".to_owned();
        for &(node, start, length) in &rows {
            expected[node][start..start + length].fill(1);
            text += &format!("n{node},{start},{length}\n");
        }
        let options = OutageOptions { time_unit: Some(TimeUnit::Minutes), date_order: None };
        let imported = from_outages(Folder::new().write("list", text), &options, &Site::default()).unwrap();
        let mut covered = [[0; 64]; 3];
        for fault in faults(&json!(Scenario::from_text("list", &imported.scenario).unwrap())).as_array().unwrap() {
            let node: usize = fault[0].as_str().unwrap()[1..].parse().unwrap();
            let [start, length] = [1, 2].map(|index| fault[index].as_f64().unwrap() as usize / 60);
            covered[node][start..start + length].iter_mut().for_each(|times| *times += 1);
        }
        prop_assert_eq!(covered, expected);
    }
}

#[test]
fn rows_taken_for_comments_are_named() {
    let folder = Folder::new();
    folder
        .write("list", "ticket,node,start,duration\n# January, so far\n#17,a,5m,1m\nT18,b,6m,1m\n");
    let ran = folder.run("import outages list");
    assert_has(&ran.err, "line 3 of list starts with `#` and is left out;");
    assert_has(&ran.out, "1 in all");
}

#[test]
fn a_host_taken_for_a_comment_is_named_whatever_the_columns() {
    let folder = Folder::new();
    folder.write("list", "node,start,duration\na,5m,1m\n");
    let warnings = |hosts: &str| {
        folder.write("hosts", hosts);
        let ran = folder.run("import outages list --hosts hosts");
        assert_eq!(ran.code, 0, "{}", ran.err);
        ran.err
    };
    for hosts in [
        "host\na\n#b",
        "host\na\n# b",
        "host,rack\na,r\n#b,r",
        "host,rack\na,r\n# spare b,r",
        "host,rack\na,r\n#b",
        "host,rack,slots\na,r,4\n# b,r,",
    ] {
        assert_has(&warnings(hosts), "line 3 of hosts starts with `#` and is left out;");
    }
    assert_has(
        &warnings("host\n#b\na\n#c"),
        "lines 2, 4 of hosts start with `#` and are left out;",
    );
    for hosts in ["host\n# The web tier\n####\na", "host,rack\n# Spares\na,r"] {
        assert!(!warnings(hosts).contains('#'), "{hosts}");
    }
}

fn with_losses(header: &str, losses: &[&str]) -> String {
    let rows = losses.iter().enumerate().map(|(node, loss)| format!("n{node},5m,1m,{loss}\n"));
    format!("node,start,duration,{header}\n{}", rows.collect::<String>())
}

#[test]
fn a_bare_loss_up_to_one_beside_percent_signs_is_refused() {
    let folder = Folder::new();
    for (losses, line, fix) in [
        (["45%", "0.5%", "1"], "list:4: loss: `1` has no % sign", "write 1% or 100%"),
        (["0.07", "30%..50%", "20"], "list:2: loss: `0.07` has no % sign", "write 0.07% or 7%"),
    ] {
        folder.write("list", with_losses("loss", &losses));
        let message = folder.refusal("import outages list");
        assert_has(&message, line);
        assert_has(&message, fix);
    }
}

#[test]
fn a_bare_loss_that_can_mean_only_one_thing_is_read_without_a_warning() {
    let folder = Folder::new();
    for (header, losses, read) in [
        ("loss", ["45%", "20", "0"], "loss: 20% }"),
        ("loss %", ["45%", "1", "0"], "loss: 1% }"),
        ("loss", ["45", "1", "0"], "loss: 1% }"),
    ] {
        folder.write("list", with_losses(header, &losses));
        let ran = folder.run("import outages list");
        assert_has(&ran.out, &format!("nodes: [n1], {read}"));
        assert!(!ran.err.contains("% sign"), "{}", ran.err);
    }
}

#[test]
fn the_warning_about_fractions_quotes_one_of_the_file() {
    let folder = Folder::new();
    folder.write("list", with_losses("loss_out", &["0", "0.25", "1"]));
    assert_has(
        &folder.run("import outages list").err,
        "`0.25` in line 3 of list is read as 25%; if it means 0.25%, name the column `loss_out %`",
    );
}

#[test]
fn an_open_problem_has_no_end_and_a_warning_is_no_crash() {
    let zabbix = "Severity,Time,Recovery time,Status,Host,Problem,Duration
Disaster,2027-03-01 01:00:00 PM,2027-03-01 01:20:00 PM,RESOLVED,a,No ping,20m
Average,2027-03-01 01:10:00 PM,,PROBLEM,b,No agent,3h 2m
Warning,2027-03-01 01:30:00 PM,,PROBLEM,c,Disk is filling,2h 42m
Not classified,2027-03-01 01:30:00 PM,2027-03-01 01:31:00 PM,RESOLVED,d,Login,1m";
    let expected = json!([["a", 300.0, 1200.0, "node"], ["b", 900.0, null, "node"]]);
    for list in [
        zabbix,
        &zabbix.replace("Status", "Remark"),
        "node,start,duration,state\na,5m,20m,Closed\nb,15m,1h,firing\nc,9m,1m,maintenance",
        "node,start,end,duration\na,5m,,20m\nb,15m,ongoing,1h",
    ] {
        assert_eq!(faults(&import(list, "")), expected, "{list}");
    }
    let folder = Folder::new();
    folder.write("list", zabbix);
    let warnings = folder.run("import outages list").err;
    assert_has(&warnings, "no crash (2) are left out: `Warning`, `Not classified`");
    assert_has(&warnings, "severity `Disaster`, `Average` all became crashes");
}

#[test]
fn slurms_events_are_crashes_only_where_a_node_was_down() {
    let list = "Cluster|NodeName|TimeStart|TimeEnd|State|Reason|
hpc||2027-01-01T00:00:00|Unknown||Cluster Registered TRES|
hpc|a|2027-03-01T10:00:00|2027-03-01T10:10:00|DOWN+DRAIN|Reboot|
hpc|b|2027-03-01T10:01:00|2027-03-01T12:00:00|IDLE+DRAIN|Firmware|
hpc|c|2027-03-01T10:02:00|Unknown|DRAIN*|Not responding|
hpc|d|2027-03-01T10:03:00|Unknown|IDLE+POWERED_DOWN|Saving power|";
    let scenario = import(list, "");
    assert_eq!(faults(&scenario), json!([["a", 300.0, 600.0, "node"], ["c", 420.0, null, "node"]]));
    assert_eq!(scenario["cluster"]["hosts"].as_array().unwrap().len(), 4);
    assert_eq!(faults(&import("node,start,duration\na,5m,1-02:00:00", ""))[0][2], 93_600.0);
}

#[test]
fn a_loss_decides_whatever_the_severity_and_none_is_no_outage() {
    let list = "node,start,end,loss,severity\na,5m,6m,None,\nb,5m,6m,30%,warning\nc,5m,6m,no loss,";
    assert_eq!(faults(&import(list, "")), json!([["b", 300.0, 60.0, 0.3]]));
}

#[test]
fn a_time_with_an_exponent_is_read_if_it_has_every_digit() {
    let list = "node,start,end\na,1.800120001E+09,1.800120061e9";
    assert_eq!(faults(&import(list, ""))[0][2], 60.0);
}

#[test]
fn dates_are_not_blamed_for_other_mistakes() {
    let folder = Folder::new();
    let nameless = ",5/6/2027 8:00,1h\n".repeat(150);
    for date in ["4/20/2027", "20/4/2027"] {
        for (rest, cause) in [(&*format!("1h\n{nameless}"), "node is missing"), ("90", "no unit")] {
            folder.write("list", format!("node,start,duration\na,{date} 8:00,{rest}"));
            let message = folder.refusal("import outages list");
            assert!(message.contains(cause) && !message.contains("not a time"), "{message}");
        }
    }
}
