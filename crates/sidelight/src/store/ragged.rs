//! A run of numbers for each task, kept in two tensors however many tasks there are.

use serde::{Deserialize, Serialize};

use crate::tensor::{Element, Tensor};

/// Runs of any length, one after another.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Ragged<T: Element> {
    ends: Tensor<u64>,
    values: Tensor<T>,
}

impl<T: Element + Default> Ragged<T> {
    /// This many empty runs.
    pub fn empty(count: usize) -> Self {
        Self { ends: Tensor(vec![0; count]), values: Tensor::default() }
    }

    /// The number of runs.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Adds a run.
    pub fn push(&mut self, run: impl IntoIterator<Item = T>) {
        self.values.extend(run);
        self.ends.push(self.values.len() as u64);
    }

    /// One run.
    #[inline]
    pub fn get(&self, position: usize) -> &[T] {
        let start = position.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.values[start as usize..self.ends[position] as usize]
    }

    /// Adds all runs of `more`.
    pub fn append(&mut self, more: &Self) {
        let start = self.values.len() as u64;
        self.ends.extend(more.ends.iter().map(|end| start + end));
        self.values.extend_from_slice(&more.values);
    }

    /// These runs, in this order.
    pub fn take(&self, positions: &[usize]) -> Self {
        let mut taken = Self::default();
        positions.iter().for_each(|&position| taken.push(self.get(position).iter().copied()));
        taken
    }

    /// The values in all runs together.
    pub fn size(&self) -> usize {
        self.values.len()
    }

    /// Whether, as read from a file, it has `count` runs that each pass `test`.
    pub fn is_valid(&self, count: usize, test: impl Fn(usize, &[T]) -> bool) -> bool {
        self.ends.len() == count
            && self.ends.is_sorted()
            && self.ends.last().copied().unwrap_or(0) == self.values.len() as u64
            && (0..count).all(|position| test(position, self.get(position)))
    }
}
