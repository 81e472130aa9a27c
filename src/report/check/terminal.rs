//! Checks as a terminal shows them.

use super::{CHANGED, changed_settings, check_lines, check_notes, check_summary, check_tally};
use crate::experiment::Checked;
use crate::report::text::lines;

/// What `flapsim check` prints.
pub fn check_text(checks: &[Checked]) -> String {
    let mut out = Vec::new();
    for checked in checks {
        out.push(format!("{}: {}", checked.scenario, check_tally(checked)));
        out.extend(check_notes(checked).iter().map(|note| format!("  {note}")));
        let changed = changed_settings(checked);
        out.extend(changed.first().map(|_| format!("  {CHANGED}")));
        out.extend(changed.iter().map(|change| format!("    {change}")));
        for line in check_lines(checked) {
            out.push(format!("  {:7}  {}", line.status.word(), line.title));
            let replay = line.replay.map(|command| format!("replay: {command}"));
            out.extend(
                [line.detail].into_iter().chain(replay).map(|more| format!("{:11}{more}", "")),
            );
        }
        out.push(String::new());
    }
    out.push(check_summary(checks));
    lines(out)
}
