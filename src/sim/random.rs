//! Random streams: one for each seed, purpose, entity and incarnation.
//!
//! Every draw is built on the generator's raw words, which no release of `rand` has changed.

use std::cell::RefCell;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Span;

/// What a stream decides. The numbers are part of the model: changing one changes results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    MasterPhases = 1,
    TieOrder = 2,
    FaultTiming = 3,
    FaultTargets = 4,
    FaultStrength = 5,
    Flapping = 6,
    Bursts = 7,
    SupervisorPhases = 8,
    SupervisorSession = 9,
    WorkerSession = 10,
    JobMasterSession = 11,
    AssignmentPush = 12,
    AssignmentPoll = 13,
    HeartbeatReport = 14,
    Launch = 15,
    Download = 16,
    Checkpoint = 17,
    FaultStart = 18,
    SendFailure = 19,
    FaultName = 20,
    WorkerStart = 21,
    DirectHeartbeat = 22,
    HealthCheck = 23,
    HealthCheckTargets = 24,
}

/// Names a stream without paying for its generator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct StreamKey {
    pub seed: u64,
    pub purpose: Purpose,
    pub entity: u64,
    pub incarnation: u64,
}

impl StreamKey {
    pub fn new(seed: u64, purpose: Purpose, entity: u64) -> Self {
        Self { seed, purpose, entity, incarnation: 0 }
    }

    pub fn incarnation(self, incarnation: u64) -> Self {
        Self { incarnation, ..self }
    }

    /// Packs a two-part name into one part of a key.
    pub fn pair(high: u32, low: u32) -> u64 {
        u64::from(high) << 32 | u64::from(low)
    }

    pub fn stream(self) -> Stream {
        Stream { key: self, generator: None }
    }

    #[cold]
    fn generator(self) -> Box<ChaCha8Rng> {
        let parts = [self.seed, self.purpose as u64, self.entity, self.incarnation];
        let mut key = [0; 32];
        key.copy_from_slice(parts.map(u64::to_le_bytes).as_flattened());
        Box::new(ChaCha8Rng::from_seed(key))
    }
}

/// The generator makes this many words at a time.
const PAGE: usize = 64;

/// A stream whose draws are looked up by their number, without making those before.
#[derive(Debug)]
pub(crate) struct IndexedStream {
    key: StreamKey,
    /// The last page used, by its number. The next look-up is most often close by.
    page: RefCell<(Option<u64>, [u32; PAGE])>,
}

impl IndexedStream {
    pub fn new(key: StreamKey) -> Self {
        Self { key, page: RefCell::new((None, [0; PAGE])) }
    }

    pub fn hits(&self, index: u64, chance: Probability) -> bool {
        let (wanted, place) = (index / PAGE as u64, index % PAGE as u64);
        let (number, words) = &mut *self.page.borrow_mut();
        if number.replace(wanted) != Some(wanted) {
            let mut generator = self.key.generator();
            generator.set_word_pos((index - place).into());
            words.fill_with(|| generator.next_u32());
        }
        u64::from(words[place as usize]) < chance.0
    }
}

impl PartialEq for IndexedStream {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

/// A probability, in units of 2^-32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Probability(u64);

impl Probability {
    pub const NEVER: Self = Self(0);
    pub const ALWAYS: Self = Self(1 << 32);

    pub fn of(probability: f64) -> Self {
        Self((probability.clamp(0.0, 1.0) * Self::ALWAYS.0 as f64) as u64)
    }

    pub fn value(self) -> f64 {
        self.0 as f64 / Self::ALWAYS.0 as f64
    }

    /// The chance that at least one of two independent things happens.
    pub fn or(self, other: Self) -> Self {
        let both = (u128::from(self.0) * u128::from(other.0)) >> 32;
        Self((self.0 + other.0 - both as u64).min(Self::ALWAYS.0))
    }
}

/// A stream of draws. It builds its generator at the first, since most streams never draw.
#[derive(Clone, Debug)]
pub(crate) struct Stream {
    key: StreamKey,
    generator: Option<Box<ChaCha8Rng>>,
}

impl Stream {
    #[inline]
    fn generator(&mut self) -> &mut ChaCha8Rng {
        self.generator.get_or_insert_with(|| self.key.generator())
    }

    /// A certain outcome takes no draw.
    #[inline(always)]
    pub fn hits(&mut self, chance: Probability) -> bool {
        match chance {
            Probability::NEVER => false,
            Probability::ALWAYS => true,
            _ => u64::from(self.generator().next_u32()) < chance.0,
        }
    }

    pub fn word(&mut self) -> u64 {
        self.generator().next_u64()
    }

    /// An integer in `0..bound`. The bias, `bound / 2^64`, is too small to matter.
    pub fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.word()) * u128::from(bound)) >> 64) as u64
    }

    /// A number in `[0, 1)`.
    pub fn unit(&mut self) -> f64 {
        (self.word() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A span in `0..bound`.
    pub fn within(&mut self, bound: Span) -> Span {
        Span::from_micros(self.below(bound.micros() as u64) as i64)
    }

    /// A span from `low` to `high`, both included.
    pub fn between(&mut self, low: Span, high: Span) -> Span {
        low + self.within(high - low + Span::MICROSECOND)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: StreamKey =
        StreamKey { seed: 0, purpose: Purpose::Bursts, entity: 0, incarnation: 0 };

    #[test]
    fn the_generator_is_chacha8_by_its_published_vector() {
        // The first keystream bytes for an all-zero key and nonce are 3e 00 ef 2f.
        assert_eq!(ChaCha8Rng::from_seed([0; 32]).next_u32().to_le_bytes(), [0x3e, 0, 0xef, 0x2f]);
    }

    #[test]
    fn every_part_of_a_key_selects_another_stream() {
        let keys = [
            KEY,
            StreamKey { seed: 1, ..KEY },
            StreamKey { purpose: Purpose::Launch, ..KEY },
            StreamKey { entity: 1, ..KEY },
            KEY.incarnation(1),
        ];
        let words: std::collections::BTreeSet<_> = keys.map(|key| key.stream().word()).into();
        assert_eq!(words.len(), keys.len());
    }

    #[test]
    fn a_draw_by_index_is_the_draw_made_in_turn() {
        let (mut stream, half) = (KEY.stream(), Probability::of(0.5));
        let in_turn: Vec<_> = (0..200).map(|_| stream.hits(half)).collect();
        let draws = IndexedStream::new(KEY);
        for index in (0..200).chain((0..200).map(|step| step * 37 % 200)) {
            assert_eq!(draws.hits(index as u64, half), in_turn[index]);
        }
    }

    #[test]
    fn independent_chances_combine_by_the_product_rule() {
        assert_eq!(Probability::of(0.5).or(Probability::of(0.25)), Probability::of(0.625));
        assert_eq!(Probability::of(0.3).or(Probability::ALWAYS), Probability::ALWAYS);
    }
}
