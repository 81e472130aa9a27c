//! The rule that a node was judged by, and what would change the judgement.

use super::BanExplainer;
use super::explainer::{Ban, Ending};
use crate::report::text::{count, number};
use crate::scenario::{Backoff, BadSlots, Damping, StrategyName};

impl BanExplainer<'_> {
    pub(super) fn rule(&self) -> String {
        let (blacklist, round) = (&self.setup.blacklist, self.setup.timing.monitor_every);
        if let Some(window) = self.window() {
            let length = match blacklist.resume_time / round {
                0 => "until it is released".to_owned(),
                rounds => format!("for {}", round * rounds),
            };
            let strikes = count(blacklist.tolerance_count as usize, "strike");
            return format!(
                "The rule: with {strikes} within {window}, a ban {length}. Nimbus looks every {round}."
            );
        }
        let Backoff { strikes_in_a_row, max_banned, .. } = blacklist.backoff;
        let Damping { suppress, half_life, .. } = blacklist.damping;
        match blacklist.strategy {
            StrategyName::None => {
                "This arm has no blacklist, so nothing counts against a node.".into()
            }
            StrategyName::Backoff => format!(
                "The rule: a ban after {} in a row with a strike, for at most {max_banned} of the supervisors at once.",
                count(strikes_in_a_row as usize, "round")
            ),
            StrategyName::Damping => format!(
                "The rule: a flap adds {} to a score that halves every {half_life}, and above {suppress} it bans.",
                Damping::PENALTY
            ),
            StrategyName::Oracle => {
                format!(
                    "The rule: a ban once a fault has been on the node for {}.",
                    blacklist.oracle.delay
                )
            }
            _ => "The rule: a ban when the score reaches the figure shown beside it.".into(),
        }
    }

    pub(super) fn advice(&self) -> Vec<String> {
        if self.setup.blacklist.strategy == StrategyName::None {
            let advice =
                "To see what a blacklist would make of it, choose an arm that has one with --arm.";
            return vec![advice.to_owned()];
        }
        if self.seen.bans > 0 { self.about_bans() } else { self.about_no_ban() }
    }

    fn about_bans(&self) -> Vec<String> {
        let any = |test: fn(&Ban) -> bool| self.bans.iter().any(test);
        let is_storm = self.window().is_some();
        let remarks = [
            (
                is_storm && !self.setup.blacklist.evict && any(|ban| ban.workers > 0),
                "A ban keeps new workers away; those already there stay until they fail.",
            ),
            (
                is_storm && any(|ban| ban.healthy),
                "It was banned while healthy. A higher blacklist.tolerance_count makes that rarer, and a \
                 shorter blacklist.resume_time makes it cheaper.",
            ),
            (
                any(|ban| matches!(ban.end, Some((_, Ending::Released)))),
                "A ban holds only while the other nodes have room for every worker. Add slots to keep it.",
            ),
            (
                is_storm
                    && self.bans.windows(2).any(|pair| {
                        matches!(pair[0].end, Some((at, Ending::Resumed)) if at <= pair[1].at)
                            && !pair[1].healthy
                    }),
                "A ban ran out and had to be earned again. A longer blacklist.resume_time would keep it out.",
            ),
        ];
        applying(remarks).collect()
    }

    fn about_no_ban(&self) -> Vec<String> {
        let (blacklist, seen) = (&self.setup.blacklist, &self.seen);
        let (round, window) = (self.setup.timing.monitor_every, self.window());
        let best = self.nearest_miss().and_then(|evidence| evidence.strikes.back());
        let mut advice = Vec::new();
        if let Some(best) = best {
            let (score, needed) = (number(best.score), number(best.needed));
            advice.push(format!("Its highest score was {score} of {needed}."));
            advice.extend(window.map(|_| {
                format!("These strikes would ban it with --set blacklist.tolerance_count={score}.")
            }));
            advice.extend(window.and(self.tightest).map(|spread| {
                let longer = (spread + round).to_string().replace(' ', "");
                format!("Its {needed} closest strikes would ban it with --set blacklist.tolerance_time={longer}.")
            }));
        }
        let sees_rounds = blacklist.strategy != StrategyName::Oracle;
        let has_no_window = window.is_some_and(|window| window < round);
        let is_unseen = seen.absences + seen.worker_failures + seen.strikes == 0;
        let remarks = [
            (
                has_no_window,
                "blacklist.tolerance_time is shorter than one round, so no strike is kept. Raise it.",
            ),
            (
                blacklist.strategy == StrategyName::Backoff
                    && best.is_some_and(|it| it.score >= it.needed),
                "That is enough, but too many others were banned. Raise blacklist.backoff.max_banned.",
            ),
            (
                sees_rounds && !has_no_window && seen.strikes == 0 && seen.absences > 0,
                "No round of Nimbus counted it absent. A shorter timing.monitor_every sees shorter absences.",
            ),
            (
                sees_rounds && seen.worker_failures > 0 && blacklist.bad_slots == BadSlots::Ignore,
                "Its dead workers did not count. They would with --set blacklist.bad_slots=ban_supervisor.",
            ),
            (
                sees_rounds && seen.send_failures > 0 && !blacklist.send_failures,
                "Failed sends to it did not count. They would with --set blacklist.send_failures=true.",
            ),
            (
                seen.forgetful_restarts > 0,
                "Nimbus stopped, and forgot the strikes that it had counted.",
            ),
            (
                sees_rounds && is_unseen,
                "It was never absent and no worker on it was declared failed, so the blacklist had nothing to count.",
            ),
        ];
        advice.extend(applying(remarks));
        advice
    }
}

fn applying<const N: usize>(remarks: [(bool, &str); N]) -> impl Iterator<Item = String> {
    remarks.into_iter().filter(|(applies, _)| *applies).map(|(_, remark)| remark.to_owned())
}
