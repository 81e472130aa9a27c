use super::Project;

#[test]
fn output_is_the_same_on_any_number_of_threads_and_without_shortcuts() {
    let project = Project::new("");
    let run = |flags| {
        project
            .flapsim(&format!("run flaps.yaml --seeds 6 --json --no-report {flags}"))
            .exits(0)
            .out
    };
    let expected = run("--threads 1");
    assert_eq!(run("--threads 5"), expected);
    assert_eq!(run("--step-by-step"), expected);
    assert_eq!(project.names_in("."), ["flaps.yaml"]);
}

#[test]
fn the_summary_agrees_with_the_rows_of_runs() {
    let project = Project::new("");
    let printed = project.flapsim("run flaps.yaml --seeds 4 --first-seed 7 --json").exits(0);
    assert_eq!(project.read("reports/flaps/summary.json"), printed.out);

    let mut reader = csv::Reader::from_path(project.path("reports/flaps/runs.csv")).unwrap();
    let downtime = reader.headers().unwrap().iter().position(|name| name == "downtime").unwrap();
    let rows: Vec<_> =
        reader.records().map(Result::unwrap).filter(|row| &row[1] == "none").collect();
    assert_eq!(rows.iter().map(|row| &row[0]).collect::<Vec<_>>(), ["7", "8", "9", "10"]);
    let mean = rows.iter().map(|row| row[downtime].parse::<f64>().unwrap()).sum::<f64>() / 4.0;
    let reported = printed.json()["arms"]["none"]["metrics"]["downtime"]["mean"].as_f64().unwrap();
    assert!(mean > 0.0 && (mean - reported).abs() < 1e-6);

    let nodes = project.read("reports/flaps/nodes.csv");
    assert!(
        nodes.starts_with("arm,node,rack,faulty,")
            && nodes.contains("\nnone,node-1,rack-1,1800.0,")
    );
}

#[test]
fn a_stalled_job_has_the_downtime_and_the_others_none() {
    let project = Project::new("");
    project.write(
        "stall.yaml",
        "duration: 30m
seeds: 2
cluster: { nodes: 4 }
jobs:
  - { name: idle, workers: 2, protocol: storm }
  - { name: clicks, workers: 2, protocol: storm, weight: 3 }
faults: [{ at: 5m, for: 4m, job: clicks, stall: true }]
expect: [none.jobs.clicks.downtime.max == 4m, none.jobs.idle.downtime.max == 0]",
    );
    let run = project.flapsim("run stall.yaml --json").exits(0);
    let jobs =
        run.says("`clicks` (4m, weight 3) suffers most").json()["arms"]["none"]["jobs"].take();
    let mean = |job: &str, metric: &str| jobs[job]["metrics"][metric]["mean"].clone();
    assert_eq!([mean("clicks", "weighted_downtime"), mean("idle", "downtime")], [720.0, 0.0]);
    assert!(
        project.read("reports/stall/jobs.csv").contains("\nnone,clicks,3,240,240,0,1,240,720,0,")
    );
    let page = project.read("reports/stall/report.html");
    let row = |job| page.find(&format!("<th scope=\"row\">{job}</th><td>none</td>")).unwrap();
    assert!(row("clicks") < row("idle"));
    project.flapsim("check stall.yaml --no-report").exits(0).says("2 checks passed");
}

#[test]
fn other_traffic_gives_what_setting_it_would_on_those_seeds() {
    let project = Project::new("observed: { convergence: 5m }");
    let run = |flags: &str| {
        let loss = "faults.0={ at: 1m, for: 30m, racks: [rack-1], loss: 7% }";
        project.flapsim(&format!("run flaps.yaml --no-report --set '{loss}' {flags}")).exits(0)
    };
    let guessed = run("--json").json();
    for (level, traffic) in ["100KB/s", "10MB/s"].into_iter().enumerate() {
        let given = run(&format!("--json --seeds 10 --set jobs.0.traffic={traffic}")).json();
        assert_eq!(given["sensitivity"], serde_json::json!({}));
        let found = &guessed["sensitivity"]["blacklist"][level];
        assert_eq!(found["comparison"]["scaled"], given["comparisons"]["blacklist"]["downtime"]);
    }
    let downtime =
        |level: usize| guessed["sensitivity"]["none"][level]["downtime"]["after"].as_f64();
    assert!(downtime(0) < downtime(1));

    let range =
        |json: &serde_json::Value| json["arms"]["none"]["observed"]["convergence"]["range"].clone();
    assert_eq!(range(&guessed), range(&run("--json --set jobs.0.traffic=0").json()));
    run("--seeds 2 --arm none")
        .says("At ten times that traffic, `none` has a mean downtime of")
        .says("compared with 2 runs at `traffic: 0`");
}

#[test]
fn a_replay_command_carries_every_override() {
    let project = Project::new("");
    let run =
        project.flapsim("run flaps.yaml --seeds 1 --no-report --json --set 'faults.0.at=2m 30s'");
    let replay = run.json()["arms"]["none"]["worst"]["replay"].as_str().unwrap().to_owned();
    assert_eq!(replay, "flapsim trace flaps.yaml --seed 1 --arm none --set 'faults.0.at=2m 30s'");
    project.flapsim(replay.trim_start_matches("flapsim ")).exits(0);
}

#[test]
fn each_varied_value_gives_what_setting_it_would() {
    let project = Project::new("");
    let run = |flag| {
        project
            .flapsim(&format!("run flaps.yaml --seeds 2 --no-report --json {flag}"))
            .exits(0)
            .json()
    };
    let varied = run("--vary faults.0.for=5m,10m");
    assert_eq!(varied["vary"]["points"][1]["arms"], run("--set faults.0.for=10m")["arms"]);
    assert_eq!(varied["arms"], run("")["arms"]);
}

#[test]
fn several_faults_each_get_their_convergence() {
    let faults =
        "faults=[{ at: 1m, nodes: [node-1], crash: node }, { at: 30m, job: job, crash: worker }]";
    let project = Project::new("");
    let command = format!("run flaps.yaml --seeds 2 --no-report --set '{faults}'");
    project.flapsim(&command).exits(0).says("faults.1");
    let json = project.flapsim(&format!("{command} --json")).json();
    let second = &json["arms"]["none"]["faults"][1];
    assert_eq!(second["start"], 1800.0);
    assert!((10.0..300.0).contains(&second["convergence"]["mean"].as_f64().unwrap()));
}

#[test]
fn any_shape_of_experiment_gets_a_report() {
    let project = Project::new("");
    for flags in [
        "--arm blacklist",
        "--set jobs=[]",
        "--set faults=[]",
        "--set 'arms.short={ duration: 20m, faults: [] }' --set 'arms.idle={ jobs: [] }'",
    ] {
        project.flapsim(&format!("run flaps.yaml --seeds 1 {flags}")).exits(0).says("1 seed");
    }
}

#[test]
fn mistakes_exit_with_2_and_write_nothing() {
    let project = Project::new("");
    for (flags, advice) in [
        ("--arm blaklist", "did you mean `blacklist`"),
        ("--vary blacklist.tolerance_count=1..500", "use `flapsim sweep`"),
        ("--seeds 0", "--seeds"),
        ("--vary faults.0.for=5m,soon", "`soon` is not a duration"),
        ("--set 'observed={ downtme: 5m }'", "did you mean `downtime`"),
        // Were the folder tried after the work, a million seeds would hold this test up.
        ("--seeds 1000000 --out flaps.yaml/report", "cannot write to flaps.yaml/report"),
    ] {
        project.flapsim(&format!("run flaps.yaml {flags}")).exits(2).says(advice);
    }
    assert_eq!(project.names_in("."), ["flaps.yaml"]);
}

#[test]
fn a_name_cannot_steer_the_report_out_of_its_folder() {
    let project = Project::new("");
    project.write("...yaml", super::SCENARIO);
    project.flapsim("run ...yaml --seeds 1 --set 'arms={ ../../up: {} }'").exits(0);
    assert_eq!(project.names_in("."), ["...yaml", "flaps.yaml", "reports"]);
    assert_eq!(project.names_in("reports"), ["_.._"]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    assert_eq!(Project::new("").unread("run flaps.yaml --seeds 1 --no-report").exits(0).err, "");
}

#[test]
fn the_table_leads_with_downtime_and_keeps_the_other_metrics_a_flag_away() {
    let project = Project::new("");
    let rows = |flags| {
        let out = project.flapsim(&format!("run flaps.yaml --seeds 4 --no-report {flags}")).out;
        let table = out.lines().skip_while(|line| !line.starts_with("---")).skip(1);
        let labels = table.map_while(|line| Some(line.split_once("  ")?.0.to_owned()));
        labels.collect::<Vec<_>>()
    };
    let (short, all) = (rows(""), rows("--all-metrics"));
    assert!(short[0].starts_with("downtime") && short.len() <= 9, "{short:?}");
    assert!(short.iter().all(|row| all.contains(row)), "{short:?}");
    assert!(all.iter().any(|row| row.starts_with("exposure")), "{all:?}");
}
