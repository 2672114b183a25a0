//! Numbers that start on a cache line, so that no vector load straddles two.

use std::ops::{Deref, DerefMut};

/// The numbers in one cache line, which is also the widest vector.
pub(crate) const LINE: usize = 16;

/// An aligned run of numbers that allocates only when it outgrows its largest length so far.
#[derive(Debug, Default)]
pub struct Buffer {
    storage: Vec<f32>,
    start: usize,
    length: usize,
}

impl Buffer {
    /// All zeros.
    pub fn zeros(length: usize) -> Self {
        let storage = vec![0.0; length + LINE - 1];
        let start = storage.as_ptr().align_offset(LINE * size_of::<f32>()).min(LINE - 1);
        Self { storage, start, length }
    }

    /// A copy of `values`.
    pub fn from_slice(values: &[f32]) -> Self {
        let mut buffer = Self::zeros(values.len());
        buffer.copy_from_slice(values);
        buffer
    }

    /// Sets the length. The values are then arbitrary.
    #[inline]
    pub fn resize(&mut self, length: usize) -> &mut [f32] {
        if self.start + length > self.storage.len() {
            *self = Self::zeros(length);
        }
        self.length = length;
        self
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        Self::from_slice(self)
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.storage[self.start..self.start + self.length]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..self.start + self.length]
    }
}
