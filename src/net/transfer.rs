//! A download that is too long to simulate packet by packet. It moves at the measured goodput.

use super::goodput::SEGMENT_BYTES;
use super::{DataLink, Link, ONSET, Path};
use crate::sim::{Span, Time};

/// Storm asks for a blob in chunks of this size, each when the last has come.
const CHUNK_BYTES: f64 = 64.0 * 1024.0;

/// The rest of a file whose first segment has reached the client.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    /// The bytes that were still to come at `since`.
    left: f64,
    since: Time,
    settles_at: Time,
    /// In bytes a second, before `settles_at` and after it.
    rates: [f64; 2],
}

impl Transfer {
    pub fn new(now: Time, bytes: f64, link: &Link) -> Self {
        let left = (bytes - SEGMENT_BYTES).max(0.0);
        Self { left, since: now, settles_at: now + ONSET, rates: rates(link) }
    }

    pub fn set_link(&mut self, now: Time, link: &Link) {
        let fast = (now.min(self.settles_at) - self.since).max(Span::ZERO);
        let spans = [fast, now - self.since - fast];
        let moved = spans.iter().zip(self.rates).filter(|(span, _)| **span > Span::ZERO);
        let moved: f64 = moved.map(|(span, rate)| span.seconds() * rate).sum();
        *self =
            Self { left: (self.left - moved).max(0.0), since: now, rates: rates(link), ..*self };
    }

    /// When the last byte comes, if the link stays as it is.
    pub fn ends_at(&self) -> Time {
        let [fast, slow] = self.rates;
        if self.left == 0.0 || fast == f64::INFINITY {
            return self.since;
        }
        let onset = (self.settles_at - self.since).max(Span::ZERO).seconds();
        let later = self.left - onset * fast;
        let seconds = if later <= 0.0 { self.left / fast } else { onset + later / slow };
        self.since + Span::from_seconds(seconds).min(Span::FOREVER)
    }
}

/// Every chunk ends with a wait for its last segment, which takes BBR's advantage away. So CUBIC's
/// rates hold for both.
fn rates(link: &Link) -> [f64; 2] {
    if link.is_cut() {
        return [0.0; 2];
    }
    let fresh = link.as_data_link();
    let settled = DataLink { settled_loss: fresh.loss, ..fresh.clone() };
    [fresh, settled].map(|receiver| {
        let path = Path { sender: &DataLink::default(), receiver: &receiver };
        receiver.open_share(0.0) / (1.0 / path.cubic() + path.round_trip() / CHUNK_BYTES)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde::Deserialize;

    use super::*;
    use crate::sim::{Probability, seeded_cases};

    #[derive(Debug, Deserialize)]
    struct Recorded {
        cc: String,
        loss_data_pct: f64,
        bytes: f64,
        limit_s: f64,
        p50_s: Option<f64>,
    }

    fn lossy(share: f64) -> Link {
        Link::lossy(Probability::of(share), Probability::of(share))
    }

    /// The recording gives the rule for a megabyte or more, within a factor of 2. A second is
    /// allowed on top, since the call before the transfer is simulated apart.
    #[test]
    fn transfers_take_as_long_as_the_median_real_one() {
        let recording = include_str!("../../tests/recordings/tcp/transfer.csv");
        let mut rows = csv::Reader::from_reader(recording.as_bytes());
        let rows = rows.deserialize::<Recorded>().map(Result::unwrap);
        let rows: Vec<_> = rows.filter(|row| row.cc == "cubic" && row.bytes >= 1e6).collect();
        assert!(!rows.is_empty());
        for row in rows {
            let link = lossy(row.loss_data_pct / 100.0);
            let took = Transfer::new(Time::ZERO, row.bytes, &link).ends_at().seconds();
            let (low, high) = row.p50_s.map_or((row.limit_s, f64::INFINITY), |real| (real, real));
            assert!((low / 2.0 - 1.0..=high * 2.0 + 1.0).contains(&took), "{took} s for {row:?}");
        }
    }

    proptest! {
        #![proptest_config(seeded_cases(256))]
        #[test]
        fn being_told_of_the_same_link_changes_nothing(
            loss in 0.05..0.3, bytes in 1e4..1e7, part in 0.0..1.0,
        ) {
            let mut transfer = Transfer::new(Time::ZERO, bytes, &lossy(loss));
            let whole = transfer.ends_at().seconds();
            transfer.set_link(Time::at(Span::from_seconds(whole * part)), &lossy(loss));
            prop_assert!((transfer.ends_at().seconds() - whole).abs() < 1e-3);
        }
    }
}
