//! Where Storm's backtracking stands when it gives up on a topology that does not fit.
//!
//! Storm tries every free slot at every depth, and stops after a fixed number of placements. Here
//! whole subtrees of that search are counted and stepped over.

use itertools::Itertools;

use super::search::Search;
use crate::sim::SupervisorId;

/// The first placement beyond `topology.ras.constraint.max.state.search`.
const LAST_PLACEMENT: u32 = 10_001;

/// Room for this many workers allows at least 13,699 placements, so Storm never backs up further.
const DEEPEST_BACKTRACK: u32 = 7;

/// How many new workers stand when the search is cut off, or 0 if it ends by itself. `room` is how
/// many fit, which is fewer than the topology lacks. The copy is left as it was.
pub(super) fn workers_standing(search: &mut Search<'_>, room: u32) -> u32 {
    if room >= LAST_PLACEMENT {
        return LAST_PLACEMENT;
    }
    let mut depth = room.saturating_sub(DEEPEST_BACKTRACK);
    let last = search.place(room, u8::MAX).split_off(depth as usize);
    search.undo(last.len());
    let mut open = last.into_iter().sorted().dedup().collect_vec();
    let mut left = u64::from(LAST_PLACEMENT - depth);
    while left > 0 && descend(search, &mut open, &mut left) {
        depth += 1;
    }
    search.undo(depth as usize);
    depth
}

/// Makes the placement whose subtree holds the `left`th from here, and counts `left` from there.
/// Returns false if there are not that many.
fn descend(search: &mut Search<'_>, open: &mut Vec<SupervisorId>, left: &mut u64) -> bool {
    open.retain(|&supervisor| search.room_on(supervisor).1 > 0);
    search.sort(open);
    let rooms = open.iter().map(|&supervisor| search.room_on(supervisor)).collect_vec();
    for (at, &(slots, fits)) in rooms.iter().enumerate() {
        let mut after = rooms.clone();
        after[at] = (slots - 1, fits - 1);
        let per_slot = 1 + placements(&after);
        if *left <= u64::from(slots) * per_slot {
            *left = (*left - 1) % per_slot;
            search.place_on(open[at]);
            return true;
        }
        *left -= u64::from(slots) * per_slot;
    }
    false
}

/// The placements of a whole search, given each supervisor's free slots and how many workers fit.
/// There is one for each sequence of distinct slots that overfills no supervisor.
fn placements(rooms: &[(u32, u32)]) -> u64 {
    // The number of sets of slots, by their size.
    let mut sets = vec![1];
    for &(slots, fits) in rooms {
        let mut with_this = vec![0; sets.len() + fits as usize];
        let mut choices = 1;
        for taken in 0..=fits {
            for (size, count) in sets.iter().enumerate() {
                with_this[size + taken as usize] += count * choices;
            }
            choices = choices * u64::from(slots - taken) / u64::from(taken + 1);
        }
        sets = with_this;
    }
    (1..).zip(&sets[1..]).map(|(size, count)| count * (1..=size).product::<u64>()).sum()
}
