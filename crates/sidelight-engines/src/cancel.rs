//! Cancellation inside steps that have no [`Run`](crate::Run) at hand. Each of a run's threads knows its flag.
//!
//! Such a step may end with any result once the flag is set, since the run then gives an error in its place.

use std::cell::OnceCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use crate::{Error, Result};

const POLL: Duration = Duration::from_millis(50);

thread_local! {
    static FLAG: OnceCell<Arc<AtomicBool>> = const { OnceCell::new() };
}

pub(crate) fn watch(flag: Arc<AtomicBool>) {
    FLAG.with(|own| _ = own.set(flag));
}

/// Whether the run that owns this thread was cancelled.
pub fn is_cancelled() -> bool {
    FLAG.with(|own| own.get().is_some_and(|flag| flag.load(Ordering::Relaxed)))
}

/// Does `work`, which cannot be stopped. If it `is_long` it gets a thread of its own, and on cancellation is left to
/// end there.
pub fn abandonable<T: Send + 'static>(is_long: bool, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    if !is_long {
        return Ok(work());
    }
    if is_cancelled() {
        return Err(Error::Cancelled);
    }
    let (alive, ended) = mpsc::channel::<()>();
    let thread = std::thread::Builder::new().spawn(move || (work(), alive).0);
    let thread = thread
        .map_err(|error| Error::Limit(format!("could not start a thread ({error}); use a smaller n_jobs")))?;
    while ended.recv_timeout(POLL) == Err(mpsc::RecvTimeoutError::Timeout) {
        if is_cancelled() {
            return Err(Error::Cancelled);
        }
    }
    Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Run;

    #[test]
    fn a_cancelled_run_does_not_wait_for_work_that_cannot_be_stopped() {
        let (run, (_keep_waiting, never)) = (Run::new(), mpsc::channel::<()>());
        assert_eq!(run.install(|| abandonable(true, || 7)).unwrap(), 7);
        let same = run.clone();
        let stuck = move || {
            same.cancel();
            never.recv()
        };
        assert!(matches!(run.install(|| abandonable(true, stuck)), Err(Error::Cancelled)));
    }
}
