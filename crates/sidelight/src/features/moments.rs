//! The exact count, mean, variance and range of each column of numbers.

use serde::{Deserialize, Serialize};

use super::distribution::Observation;
use crate::data::{Row, Table};
use crate::linear::map_blocks;
use crate::simd::Instructions;
use crate::{Error, Result};

pub const INFINITE: &str = "the value is infinite; give a finite number, or leave it missing";
/// Sums of squares of larger numbers would overflow.
pub const MAX_SIZE: f64 = 1e140;
const BLOCK_ROWS: usize = 8192;
const LANES: usize = 8;

/// The count, moments and range of the numbers present in a column.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Moments {
    pub count: usize,
    pub mean: f64,
    /// The sum of squared distances from the mean.
    pub squares: f64,
    pub least: f64,
    pub most: f64,
    pub fractional: bool,
}

impl Moments {
    /// Of each column of a dense table. Infinite values are refused.
    pub fn of_columns(table: &Table<'_>) -> Result<Vec<Self>> {
        let fill = |row: usize, values: &mut [f64]| match table.row(row) {
            Row::F32(given) => values.iter_mut().zip(given).for_each(|(to, &from)| *to = from.into()),
            Row::F64(given) => values.copy_from_slice(given),
            Row::Scattered => (0..).zip(values).for_each(|(column, to)| *to = table.number(row, column)),
        };
        Self::of_rows(table, table.columns(), fill, |column| column)
    }

    /// The same of the first `count` elements of a column of arrays.
    pub fn of_elements(table: &Table<'_>, column: usize, count: usize) -> Result<Vec<Self>> {
        let fill = |row: usize, values: &mut [f64]| {
            (0..).zip(values).for_each(|(element, to)| *to = table.element(row, column, Some(element)))
        };
        Self::of_rows(table, count, fill, |_| column)
    }

    /// Of each of the `width` numbers that `fill` writes for a row of `table`. `column_of` says which column each is from.
    fn of_rows(
        table: &Table<'_>,
        width: usize,
        fill: impl Fn(usize, &mut [f64]) + Sync,
        column_of: impl Fn(usize) -> usize,
    ) -> Result<Vec<Self>> {
        let mut all = vec![Self::default(); width];
        for block in map_blocks(table.rows(), BLOCK_ROWS, |rows| numbers_of(rows, width, &fill)) {
            all.iter_mut().zip(block).for_each(|(total, part)| total.merge(&part));
        }
        let Some(too_large) = all.iter().position(|own| own.most.max(-own.least) >= MAX_SIZE) else {
            return Ok(all);
        };
        let mut values = vec![0.0; width];
        for row in 0..table.rows() {
            fill(row, &mut values);
            if let Some(place) = values.iter().position(|value| value.is_infinite()) {
                return Err(table.cell_error(row, column_of(place), INFINITE));
            }
        }
        let name = table.describe(column_of(too_large));
        Err(Error::Input(format!("column {name} has values too large to square; rescale it")))
    }

    /// Of these values, each as often as its rows.
    pub fn of_values(values: impl Iterator<Item = Observation>) -> Self {
        values.fold(Self::default(), |mut all, Observation { value, rows, .. }| {
            let (count, fractional) = (rows.round() as usize, value.fract() != 0.0);
            all.merge(&Self { count, mean: value, squares: 0.0, least: value, most: value, fractional });
            all
        })
    }

    /// Chan, Golub and LeVeque's pairwise update.
    pub fn merge(&mut self, other: &Self) {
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

    fn numbers(&self, lane: usize) -> Moments {
        let (count, distance) = (self.counts[lane], self.distances[lane]);
        if count == 0.0 {
            return Moments::default();
        }
        Moments {
            count: count as usize,
            mean: self.firsts[lane] + distance / count,
            squares: (self.squares[lane] - distance / count * distance).max(0.0),
            least: self.least[lane],
            most: self.most[lane],
            fractional: self.fractions[lane] > 0.0,
        }
    }
}

fn numbers_of(rows: std::ops::Range<usize>, width: usize, fill: impl Fn(usize, &mut [f64])) -> Vec<Moments> {
    let mut sums = vec![Sums::default(); width.div_ceil(LANES)];
    let mut groups = vec![[f64::NAN; LANES]; sums.len()];
    Instructions::best().compile(
        #[inline(always)]
        || {
            for row in rows.clone() {
                fill(row, &mut groups.as_flattened_mut()[..width]);
                for (sums, &values) in sums.iter_mut().zip(&groups) {
                    sums.add(values);
                }
            }
        },
    );
    (0..width).map(|column| sums[column / LANES].numbers(column % LANES)).collect()
}

/// Refuses a table that has anything but finite numbers and gaps.
pub fn check_finite(table: &Table<'_>) -> Result<()> {
    let Some(matrix) = table.sparse() else {
        let is_no_number =
            |column: usize| table.categories(column).is_some() || table.arrays(column).is_some();
        let words = (0..table.columns()).find(|&column| is_no_number(column) && table.has_values(column));
        let refusal =
            |column| Err(Error::Input(format!("column {} must hold numbers", table.describe(column))));
        return words.map_or_else(|| Moments::of_columns(table).map(drop), refusal);
    };
    for (row, entries) in matrix.iter_rows().enumerate() {
        if let Some(entry) = entries.iter().find(|entry| entry.1.is_infinite()) {
            return Err(table.cell_error(row, entry.0 as usize, INFINITE));
        }
    }
    Ok(())
}
