//! Labelling in a browser.
//!
//! A `Sitting` holds what has been answered, and says which row is next. The `server` passes the page's requests to it, and it
//! writes each answer to its `Journal` before it replies. The `learner` refits and chooses on a thread of its own, so that no
//! request waits for a model.

mod guard;
mod journal;
mod learner;
mod queue;
mod routes;
mod server;
mod sheet_file;
mod shown;
mod sitting;
mod target;
mod view;

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

pub use guard::Guard;
pub use journal::Journal;
pub use learner::Learner;
pub use queue::Queue;
pub use routes::Site;
pub use server::Server;
pub use sheet_file::SheetFile;
pub use shown::ShownTable;
pub use sitting::{Saving, Sitting};
pub use target::Target;

/// A sitting that several threads take turns at.
pub struct Shared {
    sitting: Mutex<Sitting>,
    changed: Condvar,
}

impl Shared {
    pub fn new(sitting: Sitting) -> Self {
        Self { sitting: Mutex::new(sitting), changed: Condvar::new() }
    }

    pub fn lock(&self) -> MutexGuard<'_, Sitting> {
        self.sitting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until the sitting `has_work` for this thread.
    pub fn lock_when(&self, has_work: impl Fn(&Sitting) -> bool) -> MutexGuard<'_, Sitting> {
        self.changed
            .wait_while(self.lock(), |sitting| !has_work(sitting))
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Has the threads that wait look at the sitting again.
    fn wake(&self) {
        self.changed.notify_all();
    }
}
