//! The explanation of a node's bans, in words and as JSON.

use itertools::Itertools;
use serde_json::{Value, json};

use super::BanExplainer;
use super::explainer::{Ban, Ending, Evidence};
use super::json::Line;
use super::words::{self, clock};
use crate::report::text::{self, count, duration};
use crate::sim::{Event, Slot};

/// More bans than this are listed in the JSON alone.
const MAX_BANS: usize = 10;
const MAX_FAULTS: usize = 5;

impl BanExplainer<'_> {
    /// The explanation, for a terminal.
    pub fn to_text(&self) -> String {
        let mut blocks = vec![[self.headline(), self.rule()].to_vec(), self.history()];
        blocks.extend(self.bans.iter().take(MAX_BANS).map(|ban| self.ban_lines(ban)));
        let unlisted = self.seen.bans - self.bans.len().min(MAX_BANS);
        if unlisted > 0 {
            let bans = count(unlisted, "ban");
            blocks
                .push(vec![format!("Not listed: {bans}. Choose others with --from and --until.")]);
        }
        if let Some(nearest) = self.nearest_miss() {
            blocks
                .push([vec!["It came nearest here:".into()], self.strike_lines(nearest)].concat());
        }
        blocks.push(self.advice());
        text::paragraphs(blocks.into_iter().map(text::lines))
    }

    /// The explanation as one line of JSON.
    pub fn to_json(&self) -> String {
        let strikes = |evidence: &Evidence| {
            Value::from_iter(evidence.strikes.iter().map(|it| json!(Line(&it.seen, self.setup))))
        };
        let ban = |ban: &Ban| {
            let supervisor = ban.subject.supervisor;
            json!({
                "t": ban.at.seconds(),
                "port": ban.subject.port.map(|port| Slot { supervisor, port }.port_number()),
                "healthy": ban.healthy,
                "until": ban.end.map(|(at, _)| at.seconds()),
                "ended": ban.end.map(|(_, ending)| <&str>::from(ending)),
                "strikes": strikes(&ban.evidence),
            })
        };
        let explanation = json!({
            "node": self.name(),
            "summary": self.headline(),
            "rule": self.rule(),
            "absences": self.seen.absences,
            "worker_failures": self.seen.worker_failures,
            "strikes": self.seen.strikes,
            "bans": Value::from_iter(self.bans.iter().map(ban)),
            "nearest": self.nearest_miss().map(strikes),
            "advice": self.advice(),
        });
        format!("{explanation}\n")
    }

    fn name(&self) -> &str {
        &self.setup.cluster.node(self.node).name
    }

    pub(super) fn nearest_miss(&self) -> Option<&Evidence> {
        self.nearest.as_ref().filter(|_| self.seen.bans == 0)
    }

    fn headline(&self) -> String {
        match self.seen.bans {
            0 => format!("{} was never banned.", self.name()),
            bans => format!("{} was banned {}.", self.name(), count(bans, "time")),
        }
    }

    fn history(&self) -> Vec<String> {
        let seen = &self.seen;
        let faults = if seen.faults.is_empty() { &seen.faults_elsewhere } else { &seen.faults };
        let faults = faults.values().sorted_by_key(|fault| fault.at).take(MAX_FAULTS);
        let mut lines = faults
            .map(|fault| {
                format!("At {}, {}.", clock(fault.at), words::event(&fault.event, self.setup))
            })
            .collect_vec();
        match seen.faults.len() {
            0 => lines.push("No fault named it.".to_owned()),
            1..=MAX_FAULTS => {}
            all => lines.push(format!("{all} faults hit it in all.")),
        }
        lines.extend(seen.left_at.map(|at| {
            format!("At {} it left the cluster, which Nimbus takes for an absence.", clock(at))
        }));
        if seen.relaunches > 0 {
            lines.push(format!(
                "Its supervisor restarted a worker in place {}, which Nimbus does not count.",
                count(seen.relaunches, "time")
            ));
        }
        lines.push(format!(
            "Over the run it had {}, {} and {}.",
            count(seen.absences, "absence"),
            count(seen.worker_failures, "worker failure"),
            count(seen.strikes, "strike"),
        ));
        lines
    }

    fn ban_lines(&self, ban: &Ban) -> Vec<String> {
        let place = words::place(ban.subject.supervisor, ban.subject.port, self.setup);
        let state = match (ban.healthy, self.seen.left_at) {
            (true, _) => "while healthy",
            (false, Some(at)) if at <= ban.at => "after it had left",
            (false, _) => "under a fault",
        };
        let workers = count(ban.workers, "worker");
        let mut lines =
            vec![format!("Banned at {}: {place}, {state}, with {workers} on it.", clock(ban.at))];
        lines.extend(self.strike_lines(&ban.evidence));
        lines.push(ban.end.map_or(
            "  The ban lasted to the end of the run.".into(),
            |(at, ending)| {
                let how = match ending {
                    Ending::Resumed => "ran out",
                    Ending::Released => "was lifted, since jobs lacked room,",
                    Ending::NimbusStopped => "was lost when Nimbus stopped",
                };
                format!(
                    "  The ban {how} at {}, after {}.",
                    clock(at),
                    duration((at - ban.at).seconds())
                )
            },
        ));
        lines
    }

    fn strike_lines(&self, evidence: &Evidence) -> Vec<String> {
        let mut lines =
            Vec::from_iter(evidence.left_out.map(|_| "  (earlier strikes left out)".into()));
        let describe = |event: &Event| words::event(event, self.setup);
        for strike in &evidence.strikes {
            lines.push(format!("{:>15}  {}", clock(strike.seen.at), describe(&strike.seen.event)));
            lines.extend(strike.deaths.iter().map(|death| format!("{:19}{}", "", describe(death))));
        }
        lines
    }
}
