//! A value that its owner keeps in memory, but does not save or compare.

use std::sync::{Arc, OnceLock};

use crate::Result;

/// Clones share the value.
pub struct Cached<T>(OnceLock<Arc<T>>);

impl<T> Cached<T> {
    /// The value, if it is known.
    pub fn get(&self) -> Option<&T> {
        self.0.get().map(Arc::as_ref)
    }

    /// The value, from `compute` if this is the first call. That must hand no work to other threads.
    pub fn get_or_init(&self, compute: impl FnOnce() -> T) -> &T {
        self.0.get_or_init(|| Arc::new(compute()))
    }

    /// The value, from `compute` if this is the first call that succeeds.
    pub fn get_or_compute(&self, compute: impl FnOnce() -> Result<T>) -> Result<&T> {
        if let Some(known) = self.0.get() {
            return Ok(known);
        }
        // Not inside `get_or_init`: a thread that waits for others in `compute` may be handed this same job.
        let value = Arc::new(compute()?);
        Ok(self.0.get_or_init(|| value))
    }
}

impl<T> From<Option<T>> for Cached<T> {
    fn from(value: Option<T>) -> Self {
        Self(value.map_or_else(OnceLock::new, |value| Arc::new(value).into()))
    }
}

impl<T> Default for Cached<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl<T> Clone for Cached<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for Cached<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl<T> std::fmt::Debug for Cached<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Cached")
    }
}
