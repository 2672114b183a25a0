//! How many rows have a level or a term, and how many of them differ, in a bounded form that merges across shards.

use serde::{Deserialize, Serialize};

use super::content_sample::cell_sums;
use super::limits::GROUP_ROWS;
use super::{Categories, Labels, MISSING, Table, row_key, text_key};

/// One more than [`GROUP_ROWS`] shows whether a value would still have so many without one of them.
const MAX_WITNESSES: usize = GROUP_ROWS + 1;

/// Who stands behind a row: a hash of its group, or else of its cells and its label. Copies of a row have one witness.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Witness(u32);

impl Witness {
    /// That of each row. A row's task is no part of it, since tasks can share a row.
    pub fn of_rows(inputs: &Table<'_>, labels: Option<&Labels>, groups: Option<&Categories>) -> Vec<Self> {
        let mut hashes = cell_sums(inputs);
        match labels {
            Some(Labels::Classes(classes)) => {
                for (row, class) in level_keys(classes) {
                    hashes[row] = row_key(hashes[row], class);
                }
            }
            Some(Labels::Numbers(numbers)) => {
                for (hash, number) in hashes.iter_mut().zip(numbers).filter(|pair| !pair.1.is_nan()) {
                    // Single precision is what a number keeps in any container. Adding zero turns -0 into 0.
                    *hash = row_key(*hash, (*number as f32 + 0.0).to_bits().into());
                }
            }
            None => {}
        }
        for (row, group) in groups.into_iter().flat_map(level_keys) {
            hashes[row] = group;
        }
        hashes.into_iter().map(|hash| Self((row_key(hash, 1) as u32).max(1))).collect()
    }
}

/// Each row that has a value, with the key of that.
fn level_keys(values: &Categories) -> impl Iterator<Item = (usize, u64)> {
    let keys: Vec<u64> = values.levels().iter().map(|level| text_key(level)).collect();
    let given = values.codes().iter().enumerate().filter(|(_, code)| **code != MISSING);
    given.map(move |(row, &code)| (row, keys[code as usize]))
}

/// The rows that have one value.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Support {
    /// With all their copies.
    pub rows: usize,
    /// The first different ones, and then zeros. Their number does not depend on the order of the rows.
    witnesses: [u32; MAX_WITNESSES],
}

impl Support {
    /// Counts one more row.
    #[inline]
    pub fn add(&mut self, witness: Witness) {
        self.rows += 1;
        self.note(witness.0);
    }

    /// Counts the rows of `other` too.
    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        for &witness in &other.witnesses[..other.witnesses()] {
            self.note(witness);
        }
    }

    #[inline]
    fn note(&mut self, witness: u32) {
        if self.witnesses[MAX_WITNESSES - 1] == 0
            && let Some(place) = self.witnesses.iter_mut().find(|known| **known == 0 || **known == witness)
        {
            *place = witness;
        }
    }

    /// The number of different witnesses. It stops at one more than [`GROUP_ROWS`].
    #[inline]
    pub fn witnesses(&self) -> usize {
        self.witnesses.iter().take_while(|&&witness| witness != 0).count()
    }

    /// The same rows, taken for copies of one row.
    pub fn as_one_row(&self) -> Self {
        let mut one = Self { rows: 1, ..Self::default() };
        one.witnesses[0] = self.witnesses[0];
        one
    }

    /// The same witnesses, each with one row.
    pub fn without_copies(&self) -> Self {
        Self { rows: self.witnesses(), ..*self }
    }

    /// The rows of all these values together.
    pub fn of_all<'a>(values: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        values.into_iter().for_each(|value| all.merge(value));
        all
    }
}
