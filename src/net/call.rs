//! A remote call on a connection of its own, as Storm's Thrift clients make them.

use super::{Tcp, Wire};
use crate::sim::{Span, Time};

/// Linux gives a connect up 64 s after its last SYN.
const KERNEL_CONNECT_LIMIT: Span = Span::from_secs(131);

/// The shape of a call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CallConfig {
    /// Requests, each sent when the one before is answered.
    pub round_trips: u8,
    /// How long the client waits for a connect, and for each answer.
    pub timeout: Span,
    /// How many more times the client tries to connect, as Storm's `TBackoffConnect` does.
    pub retries: u8,
    pub retry_interval: Span,
}

impl CallConfig {
    /// A call that connects as Storm's do by default.
    pub const fn new(round_trips: u8, timeout: Span) -> Self {
        Self { round_trips, timeout, retries: 5, retry_interval: Span::from_secs(2) }
    }
}

/// A step of a call that its owner may act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    /// The first SYN is about to leave.
    Began,
    /// The server has the last request.
    Delivered,
    /// The client has the last answer.
    Answered,
    /// The client connected, but an answer did not come in time.
    TimedOut,
    /// The client never connected.
    Unreachable,
}

impl Progress {
    pub fn ends_call(self) -> bool {
        !matches!(self, Self::Began | Self::Delivered)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Waiting,
    Connecting,
    Talking,
    Over,
}

#[derive(Debug)]
pub(crate) struct Call {
    config: CallConfig,
    tcp: Tcp<(), ()>,
    phase: Phase,
    deadline: Time,
    attempts: u8,
    answers: u8,
}

impl Call {
    /// A call whose first timer, at `start`, begins it.
    pub fn new(config: CallConfig, start: Time) -> Self {
        Self {
            config,
            tcp: Tcp::new(),
            phase: Phase::Waiting,
            deadline: start,
            attempts: 0,
            answers: 0,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.attempts > 0
    }

    pub fn is_over(&self) -> bool {
        self.phase == Phase::Over
    }

    #[inline]
    pub fn next_timer(&self) -> Time {
        self.deadline.min(self.tcp.next_timer())
    }

    /// Fires every timer that is due by `until`.
    pub fn advance(
        &mut self,
        until: Time,
        wire: &mut Wire,
        report: &mut impl FnMut(Time, Progress),
    ) {
        loop {
            let now = self.next_timer();
            if now > until {
                return;
            }
            if now == self.deadline {
                self.pass_deadline(now, wire, report);
            } else {
                self.tcp.fire(now, wire);
            }
            self.converse(now, wire, report);
        }
    }

    fn pass_deadline(
        &mut self,
        now: Time,
        wire: &mut Wire,
        report: &mut impl FnMut(Time, Progress),
    ) {
        match self.phase {
            Phase::Waiting => {
                if !self.has_begun() {
                    report(now, Progress::Began);
                }
                self.attempts += 1;
                self.phase = Phase::Connecting;
                self.deadline = now + self.config.timeout.min(KERNEL_CONNECT_LIMIT);
                self.tcp.open(now, wire);
            }
            Phase::Connecting if self.attempts <= self.config.retries => {
                self.hang_up(now, wire, Phase::Waiting, now + self.config.retry_interval);
            }
            phase => {
                self.hang_up(now, wire, Phase::Over, Time::NEVER);
                report(
                    now,
                    if phase == Phase::Talking {
                        Progress::TimedOut
                    } else {
                        Progress::Unreachable
                    },
                );
            }
        }
    }

    fn converse(&mut self, now: Time, wire: &mut Wire, report: &mut impl FnMut(Time, Progress)) {
        if self.phase == Phase::Connecting && self.tcp.is_established() {
            self.phase = Phase::Talking;
            self.ask(now, wire);
        }
        while self.tcp.has_unread() {
            if self.tcp.read_server().is_some() {
                if self.answers + 1 == self.config.round_trips {
                    report(now, Progress::Delivered);
                }
                self.tcp.write_server(());
                self.tcp.flush_server(now, wire);
            }
            if self.tcp.read_client().is_some() {
                self.answers += 1;
                if self.answers == self.config.round_trips {
                    self.hang_up(now, wire, Phase::Over, Time::NEVER);
                    return report(now, Progress::Answered);
                }
                self.ask(now, wire);
            }
        }
    }

    fn ask(&mut self, now: Time, wire: &mut Wire) {
        self.deadline = now + self.config.timeout;
        self.tcp.write_client(());
        self.tcp.flush_client(now, wire);
    }

    fn hang_up(&mut self, now: Time, wire: &mut Wire, phase: Phase, deadline: Time) {
        drop(self.tcp.close(now, wire));
        self.phase = phase;
        self.deadline = deadline;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::net::Link;
    use crate::sim::{Probability, Purpose, StreamKey};

    const KEY: StreamKey =
        StreamKey { seed: 1, purpose: Purpose::Download, entity: 0, incarnation: 0 };

    /// As in the recordings, a call is abandoned after two minutes.
    fn answered_at(wire: &mut Wire, round_trips: u8) -> Time {
        let mut call = Call::new(CallConfig::new(round_trips, Span::from_secs(600)), Time::ZERO);
        let mut answered = Time::NEVER;
        call.advance(Time::at(Span::from_secs(120)), wire, &mut |now, progress| {
            if progress == Progress::Answered {
                answered = now;
            }
        });
        answered
    }

    #[test]
    fn latency_costs_a_round_trip_for_the_handshake_and_one_for_each_request() {
        for millis in [0, 40, 700] {
            let latency = Span::from_millis(millis);
            assert_eq!(
                answered_at(&mut Wire::new(Link::slow(latency), KEY, false), 3).elapsed(),
                latency * 8
            );
        }
    }

    /// The bound is three of the recording's standard errors, plus `bias` as a share of its value.
    fn assert_slow_calls_match(recording: &str, rtt_cache: bool, bias: f64) {
        let mut rows = csv::Reader::from_reader(recording.as_bytes());
        let rows: Vec<BTreeMap<String, Option<f64>>> =
            rows.deserialize().map(Result::unwrap).collect();
        assert!(!rows.is_empty());
        for row in rows {
            let loss = Probability::of(row["loss_each_way"].unwrap());
            let mut wire = Wire::new(Link::lossy(loss, loss), KEY, rtt_cache);
            let times: Vec<_> = (0..40_000).map(|_| answered_at(&mut wire, 1)).collect();
            for seconds in [5, 10, 30] {
                let measured = row[&format!("share_over_{seconds}s")].unwrap();
                let slow = times.iter().filter(|time| time.seconds() > f64::from(seconds)).count();
                let modelled = slow as f64 / times.len() as f64;
                println!(
                    "{rtt_cache} {:?} over {seconds} s: {measured} {modelled}",
                    row["loss_each_way"]
                );
                let error = (measured.max(modelled) / row["attempts"].unwrap()).sqrt();
                assert!(
                    (modelled - measured).abs() <= 3.0 * error + bias * measured,
                    "{row:?}: {modelled} over {seconds} s"
                );
            }
        }
    }

    #[test]
    fn slow_calls_are_as_common_as_on_real_sockets() {
        assert_slow_calls_match(
            include_str!("../../tests/recordings/zookeeper/fresh-connect.csv"),
            false,
            0.2,
        );
    }

    /// The model is known to overstate the slowest calls here; docs/measurements.md says by how much.
    #[test]
    fn slow_calls_are_about_as_common_as_on_real_sockets_with_the_round_trip_cache() {
        assert_slow_calls_match(
            include_str!("../../tests/recordings/tcp/cached-connect.csv"),
            true,
            0.4,
        );
    }
}
