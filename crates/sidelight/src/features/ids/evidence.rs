//! What the values of a column say about whether it is an id, in a form that merges across shards of rows.

use std::collections::HashSet;
use std::f64::consts::LN_2;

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
        if matches!(named, Named::Id | Named::BareId) {
            evidence.levels = match numbers.count {
                0 => Some(ValueCounts::default()),
                _ => could_be_levels(values())
                    .then(|| ValueCounts::of(&table.as_categories(column), witnesses())),
            };
        }
        if !matches!(named, Named::Quantity | Named::RowNumber | Named::Id) && numbers.count > 0 {
            // A constant column would be read to its end.
            evidence.read_head(values().take(if numbers.least == numbers.most { HEAD } else { usize::MAX }));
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

    /// Whether most rows have the number after the last one, as they do in a count that starts again in each task or file.
    pub(super) fn counts_in_stretches(&self) -> bool {
        let steps = self.head.windows(2).filter(|pair| pair[1] == pair[0] + 1.0).count();
        steps > MAX_RETURNS && 2 * steps > self.rows
    }

    /// Whether it plainly numbers the rows, in any order. `sampled` has its values in some different rows, so that copies of
    /// rows hide nothing.
    pub(super) fn counts_rows(&self, numbers: &Moments, sampled: impl Iterator<Item = f64> + Clone) -> bool {
        let head = self.first_runs();
        let rows = head.len() as f64 * self.rows as f64 / self.head.len().max(1) as f64;
        repeat_too_seldom(head.iter().copied(), rows)
            || (head.len() >= FEWEST && has_each_number_once(numbers) && !self.has_returns())
            || repeat_too_seldom(sampled.clone(), sampled.count() as f64)
    }

    fn has_returns(&self) -> bool {
        let distinct: HashSet<u64> = self.first_runs().iter().map(|value| value.to_bits()).collect();
        distinct.len() < self.first_runs().len()
    }

    fn first_runs(&self) -> &[f64] {
        &self.head[..self.head.len().min(HEAD)]
    }
}

/// Whether the `values` of this many `rows` repeat far too seldom for how close together they lie. Those of a quantity repeat as
/// chance has it, also where the table is sorted by them.
fn repeat_too_seldom(values: impl Iterator<Item = f64>, rows: f64) -> bool {
    let mut seen = HashSet::new();
    let mut distinct = Vec::new();
    for (earlier, value) in values.enumerate() {
        if seen.insert(value.to_bits()) {
            distinct.push(value);
        } else if (earlier - distinct.len()) as f64 > (1.0 - DISTINCT_SHARE) * rows {
            return false;
        }
    }
    if distinct.len() < FEWEST || !are_mostly_distinct(distinct.len(), rows as usize) {
        return false;
    }
    let places = places_among(&mut distinct);
    let by_chance = rows + places * (-rows / places).exp_m1();
    by_chance >= EXPECTED_REPEATS[0] + EXPECTED_REPEATS[1] * (rows - distinct.len() as f64)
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

/// How many places these different whole numbers were drawn from, in steps of their common divisor. Wide holes between
/// blocks of ids do not count: random numbers have a mean gap of their median one over `ln 2`.
fn places_among(values: &mut [f64]) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    let mut gaps: Vec<f64> = values.windows(2).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort_unstable_by(f64::total_cmp);
    let common_divisor = |mut a: f64, mut b: f64| {
        while b > 0.0 {
            (a, b) = (b, a % b);
        }
        a
    };
    let span = gaps.iter().sum::<f64>().min(gaps.len() as f64 * gaps[gaps.len() / 2] / LN_2);
    span / gaps.into_iter().fold(0.0, common_divisor) + 1.0
}

/// Whether the `numbers` have the range and the variance of a count of the rows. That shows in a table of any size.
fn has_each_number_once(numbers: &Moments) -> bool {
    let count = numbers.count as f64;
    let variance_of_count = (count * count - 1.0) / 12.0;
    numbers.most - numbers.least + 1.0 == count && (numbers.variance() / variance_of_count - 1.0).abs() < 1e-9
}
