//! Sharing pieces of one step among a run's threads, without allocating.

use std::sync::{Mutex, PoisonError};

/// Multiplications that repay waking one more thread. Moving a number counts as about ten.
const WORK_PER_THREAD: usize = 600_000;

/// The threads that this much work can use. Outside a run's threads it is 1.
fn threads_for(work: usize) -> usize {
    if work < 2 * WORK_PER_THREAD || rayon::current_thread_index().is_none() {
        return 1;
    }
    rayon::current_num_threads().min(work / WORK_PER_THREAD)
}

/// Calls `each` on every piece, in any order. `work` is their multiplications in all.
#[inline]
pub(in crate::net) fn share<I: ExactSizeIterator + Send>(
    work: usize,
    pieces: I,
    each: impl Fn(I::Item) + Sync,
) {
    let threads = threads_for(work).min(pieces.len());
    if threads <= 1 {
        return pieces.for_each(each);
    }
    let queue = Mutex::new(pieces);
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    on_threads(threads, &|| std::iter::from_fn(next).for_each(&each));
}

fn on_threads(count: usize, work: &(dyn Fn() + Sync)) {
    if count == 1 {
        return work();
    }
    rayon::join(|| on_threads(count / 2, work), || on_threads(count - count / 2, work));
}

/// The rows in one thread's share, a multiple of 8. Only for work in which rows do not interact,
/// since it depends on the number of threads.
pub(in crate::net) fn share_rows(work: usize, rows: usize) -> usize {
    rows.div_ceil(threads_for(work)).next_multiple_of(8).max(8)
}
