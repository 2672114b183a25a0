//! What the values of a column say about whether it is an id, in a form that merges across shards of rows.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::names::Named;
use crate::data::{Storage, Table, ValueCounts, Witness};
use crate::features::moments::Moments;

/// The first runs of equal values in a column that are kept as evidence.
const HEAD: usize = 4096;
/// With fewer different values a column does not count. By chance, 20 come in order once in 10¹⁸ tables.
const FEWEST: usize = 20;
/// Where chance would repeat this many values, it repeats none once in e¹⁰, or 22,000, columns. Three more for each
/// that is repeated keep the Poisson tail below that.
const EXPECTED_REPEATS: [f64; 2] = [10.0, 3.0];
/// The values that may come back after others, as they do in rows that were entered twice.
const MAX_RETURNS: usize = 8;
/// An id that names rows has a new value in this share of them, as one in text does.
const DISTINCT_SHARE: f64 = 0.9;
/// An id with more values is no category. Counting them would take longer than a fit, and few would have any labels.
const MAX_LEVELS: usize = 100_000;
/// From here on, floating point takes neighbouring ids for one.
const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct IdEvidence {
    pub(super) named: Named,
    /// The value of each of its first runs, until too many have come back.
    head: Vec<f64>,
    /// The rows of those runs.
    rows: usize,
    /// How often each value occurs, if it is named as an id and could be a category.
    pub levels: Option<ValueCounts>,
}

impl IdEvidence {
    /// Of a column with these `numbers`. `witnesses` gives that of each row.
    pub fn of<'a>(
        table: &Table<'_>,
        column: usize,
        numbers: &Moments,
        witnesses: impl FnOnce() -> &'a [Witness],
    ) -> Self {
        let declared = table.declared(column);
        let is_plain =
            matches!(declared.storage, Storage::Plain | Storage::Sparse) && table.image_shape().is_none();
        let named = match table.names() {
            _ if declared.given.is_some() || !is_plain || numbers.fractional => Named::Quantity,
            Some(names) => Named::of(&names[column]),
            None => Named::Unclear,
        };
        let mut evidence = Self { named, head: Vec::new(), rows: 0, levels: None };
        let values =
            || (0..table.rows()).map(|row| table.number(row, column)).filter(|value| !value.is_nan());
        match named {
            Named::Quantity | Named::RowNumber => {}
            _ if numbers.count == 0 => evidence.levels = (named == Named::Id).then(ValueCounts::default),
            Named::Id if could_be_levels(values()) => {
                evidence.levels = Some(ValueCounts::of(&table.as_categories(column), witnesses()));
            }
            Named::Id => {}
            // A constant column would be read to its end.
            _ if numbers.least == numbers.most => evidence.read_head(values().take(HEAD)),
            _ => evidence.read_head(values()),
        }
        evidence
    }

    fn read_head(&mut self, values: impl Iterator<Item = f64>) {
        let mut seen = HashSet::new();
        for value in values {
            self.rows += 1;
            if self.head.last() == Some(&value) {
                continue;
            }
            self.head.push(value);
            seen.insert(value.to_bits());
            if self.head.len() == HEAD || self.head.len() - seen.len() > MAX_RETURNS {
                break;
            }
        }
    }

    /// Adds that of the rows that follow.
    pub fn merge(&mut self, later: Self) {
        // A shard in which the column is empty may not know its type.
        if later.named == Named::Quantity {
            self.named = later.named;
        }
        if self.head.len() < HEAD {
            self.head.extend(later.head);
            self.head.dedup();
            self.rows += later.rows;
        }
        self.levels = self.levels.take().zip(later.levels).and_then(|(mut levels, more)| {
            levels.merge(more);
            (levels.counts.len() <= MAX_LEVELS).then_some(levels)
        });
    }

    /// Whether it is named as an id, and its values recur as those of a category do.
    pub(super) fn recurs(&self) -> bool {
        self.levels.as_ref().is_some_and(|levels| !are_mostly_distinct(levels.counts.len(), levels.rows))
    }

    /// Whether it only rises, or only falls.
    pub(super) fn is_steady(&self) -> bool {
        let head = self.first_runs();
        head.len() >= FEWEST && (head.is_sorted() || head.iter().rev().is_sorted())
    }

    /// Whether nearly each row has another value than the last.
    pub(super) fn has_short_runs(&self) -> bool {
        are_mostly_distinct(self.head.len(), self.rows)
    }

    /// Whether it plainly numbers the rows, in any order: its values repeat far too seldom for how close together they lie.
    /// Those of a quantity repeat as chance has it, also where the table is sorted by them.
    pub(super) fn counts_rows(&self, numbers: &Moments) -> bool {
        let head = self.first_runs();
        let distinct = head.iter().map(|value| value.to_bits()).collect::<HashSet<_>>().len();
        if distinct < FEWEST || head.len() - distinct > MAX_RETURNS || !self.has_short_runs() {
            return false;
        }
        let rows = head.len() as f64 * self.rows as f64 / self.head.len() as f64;
        let places = places_among(head);
        let by_chance = rows + places * (-rows / places).exp_m1();
        let is_crowded = by_chance >= EXPECTED_REPEATS[0] + EXPECTED_REPEATS[1] * (rows - distinct as f64);
        is_crowded || has_each_number_once(numbers)
    }

    fn first_runs(&self) -> &[f64] {
        &self.head[..self.head.len().min(HEAD)]
    }
}

fn are_mostly_distinct(distinct: usize, rows: usize) -> bool {
    distinct as f64 >= DISTINCT_SHARE * rows as f64
}

fn could_be_levels(mut values: impl Iterator<Item = f64>) -> bool {
    let mut seen = HashSet::new();
    values.all(|value| {
        seen.insert(value.to_bits());
        value.abs() < LARGEST_EXACT && seen.len() <= MAX_LEVELS
    })
}

/// How many values lie from the least of these whole numbers to the greatest, in steps of their common divisor.
fn places_among(values: &[f64]) -> f64 {
    let least = values.iter().copied().fold(f64::MAX, f64::min);
    let most = values.iter().copied().fold(f64::MIN, f64::max);
    let common_divisor = |mut a: f64, mut b: f64| {
        while b > 0.0 {
            (a, b) = (b, a % b);
        }
        a
    };
    (most - least) / values.iter().map(|value| value - least).fold(0.0, common_divisor) + 1.0
}

/// Whether the `numbers` have the range and the variance of a count of the rows. That shows in a table of any size.
fn has_each_number_once(numbers: &Moments) -> bool {
    let count = numbers.count as f64;
    let variance_of_count = (count * count - 1.0) / 12.0;
    numbers.most - numbers.least + 1.0 == count && (numbers.variance() / variance_of_count - 1.0).abs() < 1e-9
}
