//! Which levels and terms are common enough for a model to keep: those of [`GROUP_ROWS`] distinct rows, or of so many groups.
//!
//! Copies of a row count once, but rows that are equal by chance are distinct, and nothing in two equal rows says which
//! they are. So a value with `n` rows, `d` of which differ, counts as having
//!
//! ```text
//! d + (n − d) · q
//! ```
//!
//! distinct rows, where `q` is the chance that two rows of the table agree in all their other inputs. It is 1 in a table of
//! one column, 1/2 beside a fair flag, and about 0 beside a measurement.

use std::collections::BTreeMap;

use super::Statistics;
use crate::data::limits::GROUP_ROWS;
use crate::data::{Support, Table, cell_sums, cell_term};

/// A table with fewer different rows could not have two common levels if they were copies. Its rows are taken to be distinct.
const MIN_DIFFERENT_ROWS: usize = 2 * GROUP_ROWS;

/// What becomes of the levels and sparse columns that few rows have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RareValues {
    /// They are neither stored nor weighed.
    Dropped,
    /// For features that are never saved, or whose model may hold rows anyway. Every row counts, copy or not.
    Kept,
}

impl RareValues {
    /// For a model that may `retain_rows`, or may not.
    pub fn of_model(retain_rows: bool) -> Self {
        if retain_rows { Self::Kept } else { Self::Dropped }
    }
}

/// The rule for the values of one column.
#[derive(Debug, Clone, Copy)]
pub struct Rarity {
    pub rare_values: RareValues,
    /// Whether the witnesses are groups.
    pub has_groups: bool,
    /// `q`: the share of repeated rows that count as distinct.
    pub chance: f64,
}

impl Rarity {
    /// `d + (n − d) · q`. It is exact up to one more than [`GROUP_ROWS`].
    pub fn distinct_rows(&self, support: &Support) -> f64 {
        let different = support.witnesses() as f64;
        different + (support.rows as f64 - different) * self.chance
    }

    pub fn is_common(&self, support: &Support) -> bool {
        self.distinct_rows(support) >= GROUP_ROWS as f64
    }

    /// Whether a model may store the value, and give it a weight.
    pub fn keeps(&self, support: &Support) -> bool {
        self.rare_values == RareValues::Kept || self.is_common(support)
    }

    /// Whether a value that is kept would be unknown without one of its distinct rows.
    pub fn barely_keeps(&self, support: &Support) -> bool {
        match self.rare_values {
            RareValues::Dropped => self.distinct_rows(support) < GROUP_ROWS as f64 + 1.0,
            RareValues::Kept => support.rows == 1,
        }
    }
}

/// Finds the [`Rarity`] of each column of a table, from the different rows in its sample.
pub struct Rarities<'a> {
    sample: &'a Table<'a>,
    rare_values: RareValues,
    has_groups: bool,
    /// Each different row's position in the sample, and the sum of its cells' hashes.
    rows: Vec<(usize, u64)>,
    /// The share of those rows that occur more than once.
    recurring: f64,
}

impl<'a> Rarities<'a> {
    pub fn new(statistics: &'a Statistics, rare_values: RareValues) -> Self {
        let sample = &statistics.sample.rows.inputs;
        // The sample has a row once for each task that has it.
        let mut by_sum = BTreeMap::<u64, (usize, u64)>::new();
        if statistics.has_witnesses() {
            for (row, sum) in cell_sums(sample).into_iter().enumerate() {
                by_sum.entry(sum).or_insert((row, 0)).1 += statistics.sample.copies[row];
            }
        }
        let recurring = by_sum.values().filter(|(_, copies)| *copies > 1).count();
        Self {
            sample,
            rare_values,
            has_groups: statistics.has_groups,
            recurring: recurring as f64 / by_sum.len().max(1) as f64,
            rows: by_sum.into_iter().map(|(sum, (row, _))| (row, sum)).collect(),
        }
    }

    /// For the levels or the terms of this column.
    pub fn of_column(&self, column: usize) -> Rarity {
        let others = |&(row, sum): &(usize, u64)| sum.wrapping_sub(cell_term(self.sample, row, column));
        self.rarity(self.rows.iter().map(others))
    }

    /// For the columns of a sparse table. Each value in a row stands for a level, and the rest of the row for the other inputs.
    pub fn of_sparse_columns(&self) -> Rarity {
        let others = |&(row, sum): &(usize, u64)| {
            let columns = self.sample.nonzero_columns(row).into_iter();
            columns.map(move |column| sum.wrapping_sub(cell_term(self.sample, row, column)))
        };
        self.rarity(self.rows.iter().flat_map(others))
    }

    /// Given the hashes of the `other_inputs` of the different rows.
    fn rarity(&self, other_inputs: impl Iterator<Item = u64>) -> Rarity {
        let chance = match self.rare_values {
            RareValues::Kept => 1.0,
            RareValues::Dropped if self.has_groups => 0.0,
            RareValues::Dropped if self.rows.len() < MIN_DIFFERENT_ROWS => 1.0,
            RareValues::Dropped => self.chance_of_agreeing(other_inputs.collect()),
        };
        Rarity { rare_values: self.rare_values, has_groups: self.has_groups, chance }
    }

    /// The mean share of the different rows that have a row's other inputs. The row itself is among them as far as rows
    /// recur in this table: the other inputs may follow from the level, as a country's name does from its code.
    fn chance_of_agreeing(&self, mut other_inputs: Vec<u64>) -> f64 {
        other_inputs.sort_unstable();
        let partners = |rows: usize| (rows - 1) as f64 + self.recurring;
        let mut total = 0.0;
        for alike in other_inputs.chunk_by(|a, b| a == b) {
            total += alike.len() as f64 * (partners(alike.len()) / partners(self.rows.len()));
        }
        total / other_inputs.len().max(1) as f64
    }
}
