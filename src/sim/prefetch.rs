//! Asks the processor for memory before it is needed. No result depends on it.
//!
//! A large cluster's state fits in no cache. Fetching all of an entity at once costs one wait for
//! memory, where coming upon it field by field costs a wait for each.

const CACHE_LINE: usize = 64;
/// More would only push other things out.
const MOST_BYTES: usize = 16 << 10;

/// The value itself, and not what it points to. Of an empty slice, where it would start.
#[inline]
pub(crate) fn prefetch<T: ?Sized>(value: &T) {
    prefetch_start(value, MOST_BYTES);
}

#[inline]
pub(crate) fn prefetch_boxed<T>(value: &Option<Box<T>>) {
    if let Some(value) = value {
        prefetch::<T>(value);
    }
}

#[inline]
pub(crate) fn prefetch_start<T: ?Sized>(value: &T, bytes: usize) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    for line in 0..size_of_val(value).min(bytes) / CACHE_LINE + 1 {
        branches::prefetch_read_data::<u8, 0>(start.wrapping_add(line * CACHE_LINE));
    }
}
