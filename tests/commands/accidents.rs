//! `check` does not pass because something went unchecked.

use std::fs;

use super::{Finished, Project, SCENARIO};

const PASSES: &str = "expect: [none.bans.max == 0]\n";

fn check(project: &Project, what: &str) -> Finished {
    project.flapsim(&format!("check {what} --seeds 2 --no-report --baseline b.json"))
}

/// Two folders that share a baseline.
fn suites() -> Project {
    let project = Project::new("");
    for name in ["one/a", "one/b", "one/c", "one/deep/d", "two/e"] {
        project.write(&format!("{name}.yaml"), SCENARIO);
    }
    check(&project, "one two --update").exits(0);
    project
}

#[test]
fn part_of_a_baseline_can_be_checked_and_updated() {
    let project = suites();
    let stored = project.read("b.json");
    for part in ["one/a.yaml", "one/a.yaml one/b.yaml", "one", "./two/", "two/../one/deep"] {
        assert!(!check(&project, part).exits(0).err.contains("baseline holds"));
        check(&project, &format!("{part} --update")).exits(0);
        assert_eq!(project.read("b.json"), stored);
    }
}

#[test]
fn a_scenario_that_left_its_folder_is_missed_until_an_update_drops_it() {
    let project = suites();
    fs::rename(project.path("one/c.yaml"), project.path("one/c.yaml.off")).unwrap();
    fs::remove_dir_all(project.path("one/deep")).unwrap();
    let gone = "one/c.yaml is gone; put it back, or drop it with --update";
    check(&project, "one").exits(2).says(gone).says("one/deep/d.yaml is gone");
    check(&project, "one/a.yaml one/b.yaml").exits(2).says(gone);
    check(&project, "one/a.yaml").exits(0).says(gone);
    check(&project, "two").exits(0);
    check(&project, "one --update").exits(0).says("dropped `c`").says("dropped `d`");
    check(&project, "one two").exits(0).says("in 3 scenarios");
}

#[test]
fn a_baseline_that_cannot_place_a_scenario_still_misses_it() {
    let project = suites();
    fs::remove_file(project.path("one/c.yaml")).unwrap();
    let stored = project.read("b.json");
    project.write("moved/b.json", &stored);
    let moved = "check one two --seeds 2 --no-report --baseline moved/b.json";
    project.flapsim(moved).exits(2).says("`c`, which was not found");

    let without_files = stored.split_inclusive('\n').filter(|line| !line.contains("\"file\": "));
    project.write("b.json", &without_files.collect::<String>());
    check(&project, "one two").exits(2).says("`c`, which was not found");
    check(&project, "one/a.yaml").exits(0);
    check(&project, "one --update").exits(0);
    check(&project, "two/e.yaml").exits(0);
}

#[cfg(unix)]
#[test]
fn links_are_followed() {
    let project = Project::new("");
    let link = |to, name| std::os::unix::fs::symlink(to, project.path(name)).unwrap();
    let check = || project.flapsim("check suite --seeds 2 --no-report");
    project.write("suite/good.yaml", &format!("{SCENARIO}{PASSES}"));
    project.write("linked/bad.yaml", &format!("{SCENARIO}expect: [none.bans.max > 0]"));
    link("../linked", "suite/more");
    link("../suite", "linked/back");
    link("good.yaml", "suite/same.yaml");
    check().exits(1).says("1 of 2 checks failed");
    fs::remove_dir_all(project.path("linked")).unwrap();
    check().exits(2).says("suite/more: it is a link that leads nowhere");
}

#[test]
fn a_fault_that_never_starts_is_refused() {
    let project = Project::new(PASSES);
    let check = |flags| project.flapsim(&format!("check flaps.yaml --seeds 3 --no-report {flags}"));
    for (flags, why) in [
        ("--set faults.0.at=1h", "faults.0: never starts in arm `none`"),
        ("--set faults.0.at=2h --baseline b.json --update", "lengthen duration"),
        ("--set 'faults=[{ at: 1m, share: 0%, loss: 9% }]'", "it hits nothing"),
        ("--set faults.0.at=59m..1000d", "lengthen duration"),
        (
            "--set faults.0.at=20m --set arms.blacklist.duration=10m",
            "never starts in arm `blacklist`",
        ),
        ("--set 'actions=[{ at: 2h, for: 1m, nodes: [node-1], drain: true }]'", "actions.0: never"),
    ] {
        check(flags).exits(2).says(why);
    }
    assert!(!project.path("b.json").exists());
    check("--set faults.0.at=0s..61m").exits(0);
    check("--set faults=null").exits(0);
    project.flapsim("run flaps.yaml --seeds 1 --no-report --set faults.0.at=1h").exits(0);
}

#[test]
fn a_linked_file_must_be_a_storm_yaml() {
    let project = Project::new(&format!("{PASSES}storm_yaml: conf.yaml"));
    let check = |text| {
        project.write("conf.yaml", text);
        project.flapsim("check flaps.yaml --seeds 1 --no-report")
    };
    for (text, why) in [
        ("data:\n  storm.yaml: |\n    nimbus.task.timeout.secs: 9\n", "under `data.storm.yaml`"),
        ("storm.version: 2\nconfig:\n  nimbus.task.timeout.secs: 9\n", "under `config`"),
        ("cluster.name: search\n", "none of Storm's keys"),
        ("nimbus:\n  task.timeout.secs: 9\n", "did you mean `nimbus.task.timeout.secs`"),
        ("blacklist.scheduler.tolerance.cnt: 9\n", "would read no key of this file"),
    ] {
        check(text).exits(2).says(why);
    }
    for text in ["ui.port: 8081\nteam: streams\n", "# nimbus.task.timeout.secs: 9\n"] {
        assert_eq!(check(text).exits(0).err, "");
    }
}
