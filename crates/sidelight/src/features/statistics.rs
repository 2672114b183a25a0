//! What preprocessing needs to know of each column, in a form that merges across shards of rows.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::id_columns::IdEvidence;
use crate::data::{Meaning, Row, Table};
use crate::simd::Instructions;
use crate::{Error, ImageShape, Result, ensure};

pub(super) const INFINITE: &str = "the value is infinite; give a finite number, or leave it missing";
const BLOCK_ROWS: usize = 8192;
const LANES: usize = 8;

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
    pub(super) ids: Vec<IdEvidence>,
    /// The columns that hold dates.
    pub(super) dates: BTreeSet<usize>,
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
            Some(values.levels().iter().cloned().zip(values.counts()).collect())
        });
        let names = table.names().map(<[String]>::to_vec);
        let ids =
            (0..).zip(&numbers).map(|(column, numbers)| IdEvidence::of(table, column, numbers)).collect();
        let dates =
            (0..table.columns()).filter(|&column| table.meaning(column) == Some(Meaning::Date)).collect();
        Ok(Self {
            rows: table.rows(),
            names,
            image: table.image_shape(),
            numbers,
            levels: levels.collect(),
            ids,
            dates,
        })
    }

    /// Adds the rows of another shard with the same columns.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        let same = self.names == other.names && self.numbers.len() == other.numbers.len();
        ensure!(same, Input, "the parts of the table have different columns; give each part the same ones");
        self.rows += other.rows;
        self.ids.iter_mut().zip(other.ids).for_each(|(own, later)| own.merge(later));
        self.dates.extend(other.dates);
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

/// Running sums of a few columns side by side, which the compiler keeps in vectors. They are of distances
/// from each column's first value, so that a large offset costs no precision.
#[derive(Clone, Default)]
struct Sums {
    counts: [f64; LANES],
    firsts: [f64; LANES],
    distances: [f64; LANES],
    squares: [f64; LANES],
    least: [f64; LANES],
    most: [f64; LANES],
    fractions: [f64; LANES],
}

impl Sums {
    /// Every comparison with a missing value is false, so it changes nothing.
    #[inline(always)]
    fn add(&mut self, values: [f64; LANES]) {
        let mut next = self.clone();
        for (i, &value) in values.iter().enumerate() {
            let starting = self.counts[i] == 0.0;
            next.firsts[i] = if starting { value } else { self.firsts[i] };
            next.least[i] = if starting | (value < self.least[i]) { value } else { self.least[i] };
            next.most[i] = if starting | (value > self.most[i]) { value } else { self.most[i] };
            let distance = if value.is_nan() { 0.0 } else { value - next.firsts[i] };
            next.counts[i] += if value.is_nan() { 0.0 } else { 1.0 };
            next.distances[i] += distance;
            next.squares[i] += distance * distance;
            next.fractions[i] = if value > value.floor() { 1.0 } else { self.fractions[i] };
        }
        *self = next;
    }

    fn numbers(&self, lane: usize) -> Numbers {
        let (count, distance) = (self.counts[lane], self.distances[lane]);
        if count == 0.0 {
            return Numbers::default();
        }
        Numbers {
            count: count as usize,
            mean: self.firsts[lane] + distance / count,
            squares: (self.squares[lane] - distance / count * distance).max(0.0),
            least: self.least[lane],
            most: self.most[lane],
            fractional: self.fractions[lane] > 0.0,
        }
    }
}

fn numbers_of(table: &Table<'_>, rows: std::ops::Range<usize>) -> Result<Vec<Numbers>> {
    let mut sums = vec![Sums::default(); table.columns().div_ceil(LANES)];
    let mut groups = vec![[f64::NAN; LANES]; sums.len()];
    Instructions::best().compile(
        #[inline(always)]
        || {
            for row in rows.clone() {
                let values = &mut groups.as_flattened_mut()[..table.columns()];
                match table.row(row) {
                    Row::F32(given) => values.iter_mut().zip(given).for_each(|(to, &from)| *to = from.into()),
                    Row::F64(given) => values.copy_from_slice(given),
                    Row::Scattered => {
                        (0..).zip(values).for_each(|(column, to)| *to = table.number(row, column))
                    }
                }
                for (sums, &values) in sums.iter_mut().zip(&groups) {
                    sums.add(values);
                }
            }
        },
    );
    let columns: Vec<Numbers> =
        (0..table.columns()).map(|column| sums[column / LANES].numbers(column % LANES)).collect();
    let Some(column) = columns.iter().position(|column| column.most.max(-column.least) >= 1e140) else {
        return Ok(columns);
    };
    let mut cells = rows.flat_map(|row| (0..table.columns()).map(move |column| (row, column)));
    Err(match cells.find(|&(row, column)| table.number(row, column).is_infinite()) {
        Some((row, column)) => table.cell_error(row, column, INFINITE),
        None => Error::Input(format!(
            "column {} has values too large to square; rescale it",
            table.describe(column)
        )),
    })
}
