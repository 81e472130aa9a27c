//! Runs in parallel, with an outcome that does not depend on the number of threads.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

/// Maps `items` on rayon's current thread pool, and keeps their order. After an error it skips later
/// items but finishes earlier ones, so the error that it returns is always the first in order.
pub fn try_map<I: Sync, T: Send, E: Send>(
    items: &[I],
    run: impl Fn(&I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let first_error = AtomicUsize::new(usize::MAX);
    let attempt = |(index, item)| {
        (index < first_error.load(Ordering::Relaxed))
            .then(|| run(item).inspect_err(|_| _ = first_error.fetch_min(index, Ordering::Relaxed)))
    };
    let outcomes: Vec<_> = items.par_iter().with_max_len(1).enumerate().map(attempt).collect();
    outcomes.into_iter().flatten().collect()
}
