//! Checks as JUnit XML: a suite for each scenario, and a case for each line.

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{CheckLine, Status, changed_settings, check_lines, check_notes};
use crate::experiment::Checked;
use crate::report::text::printable;

/// The XML document.
pub fn check_junit(checks: &[Checked]) -> String {
    let mut report = Report::new("flapsim");
    for checked in checks {
        let name = printable(&checked.scenario);
        let mut suite = TestSuite::new(&name);
        suite.add_test_cases(check_lines(checked).into_iter().map(|line| case(&name, line)));
        suite.add_properties(
            changed_settings(checked)
                .iter()
                .map(|change| quick_junit::Property::new("changed", printable(change))),
        );
        let notes = check_notes(checked);
        suite.add_properties(notes.iter().map(|note| quick_junit::Property::new("note", note)));
        report.add_test_suite(suite);
    }
    report.to_string().expect("writing to memory cannot fail")
}

fn case(scenario: &str, line: CheckLine) -> TestCase {
    let detail = printable(&line.detail);
    let mut status = TestCaseStatus::success();
    if line.status == Status::Failed {
        let replay = printable(&line.replay.unwrap_or_default());
        status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_message(&detail).set_description(format!("{detail}\nreplay: {replay}"));
    }
    let mut case = TestCase::new(printable(&line.title), status);
    case.set_classname(scenario).set_system_out(detail);
    case
}
