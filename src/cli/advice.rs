//! The library's errors, with their fixes given in terms of flags.
//!
//! An error's message is `cause; fix`, and the library's fix names no flag.

use std::fmt::Display;

use crate::experiment::check::{BaselineError, CheckError};
use crate::experiment::sweep::{Mismatch, SweepError};
use crate::experiment::tune::{AXES_LABEL, TuneError};
use crate::scenario::{Advice, Diagnostic, ScenarioError};

/// The error's cause, followed by `fix` in place of its own.
fn with_fix(error: &impl Display, fix: &str) -> String {
    let message = error.to_string();
    format!("{}; {fix}", message.rsplit_once("; ").map_or(&*message, |(cause, _)| cause))
}

pub fn scenario(error: &ScenarioError) -> String {
    let diagnostics = error.diagnostics().iter().cloned().map(diagnostic).collect();
    ScenarioError::check(diagnostics).expect_err("an error has diagnostics").to_string()
}

fn diagnostic(mut found: Diagnostic) -> Diagnostic {
    let Diagnostic { file, message, advice, .. } = &mut found;
    match advice {
        Some(Advice::FixOverride | Advice::AddArm) => file.insert_str(0, "--set "),
        _ if file == AXES_LABEL => *file = "--vary".to_owned(),
        _ => {}
    }
    *message = match advice {
        None | Some(Advice::FixOverride) => return found,
        Some(Advice::AddArm) => message.replacen("(`arms.", "(`--set arms.", 1),
        Some(Advice::UseOverride) => format!("{message} or with --set"),
        Some(Advice::ChangeWindow) => {
            message.replace("`since`", "--since").replace("`until`", "--until")
        }
        Some(Advice::GiveDateOrder) => {
            with_fix(message, "say which with --date-order dmy or --date-order mdy")
        }
        Some(Advice::GiveTimeUnit) => {
            with_fix(message, "give it with --time-unit: ms, s, m, h or d")
        }
        Some(Advice::CheckTimeUnit) => with_fix(message, "check --time-unit"),
    };
    found
}

pub fn baseline(error: &BaselineError) -> String {
    match error {
        BaselineError::Damaged(_) => with_fix(error, "restore it, or delete it and use --update"),
        BaselineError::Format(_) => error.to_string(),
    }
}

pub fn check(error: &CheckError) -> String {
    let fix = match error {
        CheckError::Scenario(error) => return scenario(error),
        CheckError::Unmeasurable(message) => return message.clone(),
        CheckError::ModelVersion(_) | CheckError::CustomStrategy(_) | CheckError::Run(_) => {
            return error.to_string();
        }
        CheckError::MissingScenario | CheckError::MissingArm(_) => "add it with --update",
        CheckError::RemovedArm(_) => "put it back, or drop it with --update",
        CheckError::TestChanged(_) => "if that is meant, record it with --update",
        CheckError::TooFewSeeds => "--update it with more",
        CheckError::OtherSeeds { stored, .. } => {
            &format!("pass --first-seed {} --seeds {}, or --update it", stored.first, stored.count)
        }
        CheckError::MissingValue { .. } | CheckError::UnreadableSettings { .. } => {
            "restore it, or use --update"
        }
    };
    with_fix(error, fix)
}

pub fn sweep(error: &SweepError) -> String {
    let message = match error {
        SweepError::Scenario(error) => scenario(error),
        SweepError::Locked(_) => with_fix(error, "wait for it, or use another --out"),
        SweepError::OtherSweep { .. } | SweepError::NoJournal(_) => {
            with_fix(error, "use another --out, or let `flapsim sweep --restart` delete that sweep")
        }
        SweepError::OtherModel { path, release, is_finished, .. } => {
            let folder = path.parent().unwrap_or(path).to_string_lossy();
            let folder = shlex::try_quote(&folder).unwrap_or_default();
            let own = match is_finished {
                true => format!("read it with `flapsim merge {folder} --out {folder}`"),
                false => format!("finish it with flapsim {release}"),
            };
            with_fix(
                error,
                &format!("{own}, use another --out, or let `flapsim sweep --restart` delete it"),
            )
        }
        SweepError::NoShard(_) => {
            with_fix(error, "name the --out folders of `flapsim sweep --shard`")
        }
        _ => error.to_string(),
    };
    let (SweepError::OtherSweep { mismatch, .. } | SweepError::MismatchedShards { mismatch, .. }) =
        error
    else {
        return message;
    };
    let flag = match mismatch {
        Mismatch::Grid => "--vary",
        Mismatch::Overrides => "--set",
        _ => return message,
    };
    message.replace(&format!(" in {mismatch}; "), &format!(" in {flag}; "))
}

pub fn tune(error: &TuneError) -> String {
    let fix = match error {
        TuneError::Scenario(error) => return scenario(error),
        TuneError::Refused(message) => return message.clone(),
        TuneError::UnderOneSecond => {
            let message = error.to_string().replace("`crash_every`", "--crash-every");
            return message.replace("`restart_down`", "--restart-down");
        }
        TuneError::TooFewSeeds => "use --seeds 20 or more",
        TuneError::NoBlacklist => "`flapsim run` compares with it",
        TuneError::NothingToSearch => "choose another --strategy, or give --vary more values",
        TuneError::NotBlacklistKey(_) => {
            "write a key such as blacklist.resume_time, or use `flapsim sweep`"
        }
        TuneError::UnusedKey { .. } => "choose its strategy with --strategy, or leave it out",
    };
    with_fix(error, fix)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::experiment::Seeds;
    use crate::import::{LogWindow, NimbusLog, OutageOptions, Site, from_outages};
    use crate::scenario::{Source, StrategyName};

    #[track_caller]
    fn assert_adds<E: Display>(advise: fn(&E) -> String, error: E, advice: &str) {
        assert!(!error.to_string().contains("--"), "{error}");
        assert!(advise(&error).contains(advice), "{}", advise(&error));
    }

    #[test]
    fn only_the_command_line_names_flags() {
        let [stored, run] = [20, 5].map(|count| Seeds { first: 1, count });
        assert_adds(check, CheckError::MissingScenario, "scenario; add it with --update");
        assert_adds(
            check,
            CheckError::OtherSeeds { stored, run },
            "1 to 5; pass --first-seed 1 --seeds 20",
        );

        let other = SweepError::OtherSweep { path: "out".into(), mismatch: Mismatch::Grid };
        assert_adds(sweep, other, "differs in --vary; use another --out");
        let shards = SweepError::MismatchedShards {
            paths: Default::default(),
            mismatch: Mismatch::Overrides,
        };
        assert_adds(sweep, shards, "differ in --set; run every shard");

        let unused = TuneError::UnusedKey { key: "key".into(), strategy: StrategyName::Storm };
        assert_adds(tune, unused, "`storm`; choose its strategy with --strategy");
        assert_adds(tune, TuneError::UnderOneSecond, "--crash-every and --restart-down must");
    }

    #[test]
    fn only_the_command_line_names_flags_in_diagnostics() {
        let source = Source::from_text("s", "duration: 1h\ncluster: { nodes: 2 }").unwrap();
        let error = source.load(&["arms.x.duration=2h".parse().unwrap()]).unwrap_err();
        assert_adds(
            scenario,
            error,
            "--set arms.x.duration=2h: no arm is named `x` (`--set arms.x=",
        );

        let time = "2027-01-02".parse().ok();
        let window = LogWindow { since: time, until: time };
        let error = NimbusLog::read(&[], window, &Site::default()).err().unwrap();
        assert_adds(scenario, error, "--since must be before --until");

        let list = tempfile::NamedTempFile::new().unwrap();
        for (rows, advice) in [
            ("a,5,9", "has no unit; give it with --time-unit"),
            ("a,01/02/2027 10:00,02/02/2027 10:00", "say which with --date-order dmy"),
        ] {
            std::fs::write(&list, format!("node,start,end\n{rows}\n")).unwrap();
            let error = from_outages(&list, &OutageOptions::default(), &Site::default());
            assert_adds(scenario, error.unwrap_err(), advice);
        }
    }
}
