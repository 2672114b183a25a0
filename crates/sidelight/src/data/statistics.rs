//! What preprocessing needs to know of each column, in a form that merges across shards of rows.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{ImageShape, Table};
use crate::Result;
use crate::error::ensure;

pub(super) const INFINITE: &str = "the value is infinite; give a finite number, or leave it missing";
const BLOCK_ROWS: usize = 8192;

/// The count, moments and range of the numbers present in a column.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Numbers {
    pub count: usize,
    pub mean: f64,
    /// The sum of squared distances from the mean.
    pub squares: f64,
    pub least: f64,
    pub most: f64,
    pub fractional: bool,
}

impl Numbers {
    /// Chan, Golub and LeVeque's pairwise update.
    fn merge(&mut self, other: &Self) {
        if self.count == 0 {
            *self = *other;
        } else if other.count > 0 {
            let (step, share) =
                (other.mean - self.mean, other.count as f64 / (self.count + other.count) as f64);
            self.squares += other.squares + step * step * self.count as f64 * share;
            self.mean += step * share;
            self.count += other.count;
            (self.least, self.most) = (self.least.min(other.least), self.most.max(other.most));
            self.fractional |= other.fractional;
        }
    }

    pub fn variance(&self) -> f64 {
        if self.least < self.most { self.squares / self.count as f64 } else { 0.0 }
    }
}

/// Counts and moments of every column of a table.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Statistics {
    pub(super) rows: usize,
    pub(super) names: Option<Vec<String>>,
    pub(super) image: Option<ImageShape>,
    pub(super) numbers: Vec<Numbers>,
    /// How often each level occurs, for the categorical columns.
    pub(super) levels: Vec<Option<BTreeMap<String, usize>>>,
}

impl Statistics {
    /// Reads the table once. Infinite values are refused.
    pub fn of(table: &Table<'_>) -> Result<Self> {
        let blocks: Vec<_> = (0..table.rows().div_ceil(BLOCK_ROWS))
            .into_par_iter()
            .map(|block| numbers_of(table, block * BLOCK_ROWS..table.rows().min((block + 1) * BLOCK_ROWS)))
            .collect();
        let mut numbers = vec![Numbers::default(); table.columns()];
        for block in blocks {
            numbers.iter_mut().zip(block?).for_each(|(total, part)| total.merge(&part));
        }
        let levels = (0..table.columns()).map(|column| {
            let values = table.categories(column)?;
            let mut counts = vec![0; values.levels().len()];
            for &code in values.codes() {
                counts.get_mut(code as usize).into_iter().for_each(|count| *count += 1);
            }
            Some(values.levels().iter().cloned().zip(counts).collect())
        });
        let names = table.names().map(<[String]>::to_vec);
        Ok(Self { rows: table.rows(), names, image: table.image_shape(), numbers, levels: levels.collect() })
    }

    /// Adds the rows of another shard with the same columns.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        let same = self.names == other.names && self.numbers.len() == other.numbers.len();
        ensure!(same, Input, "the parts of the table have different columns; give each part the same ones");
        self.rows += other.rows;
        for (column, (numbers, levels)) in other.numbers.iter().zip(other.levels).enumerate() {
            self.numbers[column].merge(numbers);
            for (level, count) in levels.into_iter().flatten() {
                *self.levels[column].get_or_insert_default().entry(level).or_default() += count;
            }
            ensure!(
                self.numbers[column].count == 0
                    || self.levels[column].as_ref().is_none_or(BTreeMap::is_empty),
                Input,
                "column {} holds numbers in one part of the table and text in another; give it one type",
                self.describe(column)
            );
        }
        Ok(())
    }

    pub(super) fn describe(&self, column: usize) -> String {
        self.names.as_ref().map_or_else(|| column.to_string(), |names| format!("{:?}", names[column]))
    }
}

fn numbers_of(table: &Table<'_>, rows: std::ops::Range<usize>) -> Result<Vec<Numbers>> {
    let mut columns = vec![Numbers::default(); table.columns()];
    // Sums are of distances from the column's first value, so that a large offset costs no precision.
    let mut firsts = vec![0.0; table.columns()];
    for row in rows {
        for (column, (sums, first)) in columns.iter_mut().zip(&mut firsts).enumerate() {
            let value = table.number(row, column);
            if value.is_infinite() {
                return Err(table.cell_error(row, column, INFINITE));
            } else if value.is_nan() {
                continue;
            } else if sums.count == 0 {
                (*first, sums.least, sums.most) = (value, value, value);
            }
            sums.count += 1;
            sums.mean += value - *first;
            sums.squares += (value - *first) * (value - *first);
            (sums.least, sums.most) = (sums.least.min(value), sums.most.max(value));
            sums.fractional |= value != (value as i64) as f64;
        }
    }
    for (column, (sums, first)) in columns.iter_mut().zip(firsts).enumerate() {
        let name = || table.describe(column);
        let largest = sums.most.max(-sums.least);
        ensure!(largest < 1e140, Input, "column {} has values too large to square; rescale it", name());
        let offset = sums.mean / sums.count.max(1) as f64;
        sums.squares = (sums.squares - offset * sums.mean).max(0.0);
        sums.mean = first + offset;
    }
    Ok(columns)
}
