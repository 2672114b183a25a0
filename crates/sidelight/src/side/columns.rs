//! A pattern's share of the side data, standardised so that units do not matter.

use std::collections::HashMap;

use super::{Pattern, Problem};
use crate::data::{Categories, MISSING, Table, limits};
use crate::linear::kmeans;
use crate::matrix::Matrix;
use crate::{Result, Run, ensure};

/// A column with more levels than this keeps only those that [`limits::GROUP_ROWS`] rows have, and at most this many. The
/// others count as one.
const MAX_LEVELS: usize = 64;

/// How one side column becomes features.
enum Coding {
    /// `(value − mean) · factor`.
    Number { mean: f64, factor: f64 },
    /// Each row's level or [`MISSING`], and the share of the rows that have each.
    Levels { codes: Vec<u32>, shares: Vec<f32> },
}

impl Coding {
    fn of(table: &Table<'_>, column: usize) -> Self {
        if let Some(values) = table.categories(column) {
            return Self::of_levels(values);
        }
        let values =
            || (0..table.rows()).map(|row| table.number(row, column)).filter(|value| !value.is_nan());
        let first = values().next().unwrap_or(0.0);
        let count = values().count() as f64;
        let mean = first + values().map(|value| value - first).sum::<f64>() / count;
        let variance = values().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
        let is_scaled = table.declared(column).is_scaled || variance == 0.0;
        Self::Number { mean, factor: if is_scaled { 1.0 } else { variance.sqrt().recip() } }
    }

    fn of_levels(values: &Categories) -> Self {
        let counts = values.counts();
        let mut kept: Vec<_> = (0..values.levels().len()).collect();
        if kept.len() > MAX_LEVELS {
            kept.sort_by_key(|&level| std::cmp::Reverse(counts[level]));
            kept.truncate(kept.partition_point(|&level| counts[level] >= limits::GROUP_ROWS).min(MAX_LEVELS));
        }
        let mut positions = vec![kept.len() as u32; counts.len()];
        let mut shares = vec![0.0; (kept.len() + 1).min(counts.len())];
        kept.iter().zip(0..).for_each(|(&level, position)| positions[level] = position);
        positions
            .iter()
            .zip(counts)
            .for_each(|(&position, count)| shares[position as usize] += count as f32 / values.len() as f32);
        let codes =
            values.codes().iter().map(|&code| positions.get(code as usize).copied().unwrap_or(MISSING));
        Self::Levels { codes: codes.collect(), shares }
    }

    fn width(&self) -> usize {
        if let Self::Levels { shares, .. } = self { shares.len() } else { 1 }
    }
}

/// Some side columns, with the rows on which they say something.
pub struct SideColumns {
    /// The columns that vary, for all rows. A row of weight 0 has no values, so no pattern can read them.
    pub table: Table<'static>,
    /// The rows with at least one value and a weight above 0, ascending.
    pub rows: Vec<usize>,
    codings: Vec<Coding>,
}

impl SideColumns {
    /// The side columns that `pattern` names.
    pub fn of_pattern(pattern: &Pattern, problem: &Problem<'_>, run: &Run) -> Result<Self> {
        let side = problem.side_for(pattern)?;
        Self::new(pattern.name(), side, &pattern.positions(side)?, problem, run)
    }

    /// Takes these columns of `side` for the pattern called `name`. Constant ones are left out.
    pub fn new(
        name: &str,
        side: &Table<'_>,
        columns: &[usize],
        problem: &Problem<'_>,
        run: &Run,
    ) -> Result<Self> {
        let varies = |&column: &usize| {
            let counts = |&row: &usize| problem.weight(row) > 0.0 && !side.is_missing(row, column);
            let mut values = (0..side.rows()).filter(counts).map(|row| key(side, row, column));
            values.next().is_some_and(|first| values.any(|value| value != first))
        };
        let varying: Vec<usize> = columns.iter().copied().filter(varies).collect();
        ensure!(
            !varying.is_empty(),
            Input,
            "{name}: its side columns are constant or empty, so there is nothing to learn from them; \
             give other columns, or use pattern \"none\""
        );
        let table = side.take_columns_hiding(&varying, |row| problem.weight(row) == 0.0);
        let present = |row: usize| (0..table.columns()).any(|column| !table.is_missing(row, column));
        let rows = (0..table.rows()).filter(|&row| present(row)).collect();
        run.check()?;
        let codings = (0..table.columns()).map(|column| Coding::of(&table, column)).collect();
        Ok(Self { table, rows, codings })
    }

    /// The number of features: one for a number, and one for each level of a category.
    pub fn width(&self) -> usize {
        self.codings.iter().map(Coding::width).sum()
    }

    /// For a column of categories: each row's level or [`MISSING`], and the number of levels.
    pub fn levels(&self, column: usize) -> Option<(&[u32], usize)> {
        if let Coding::Levels { codes, shares } = &self.codings[column] {
            Some((codes, shares.len()))
        } else {
            None
        }
    }

    /// The centred features of these rows, with `gap` for each of a missing value.
    fn coded(&self, rows: &[usize], gap: f32) -> Result<Matrix> {
        let count = rows.len();
        let width = self.width();
        let most = limits::VALUES;
        ensure!(
            count.saturating_mul(width) <= most || width <= 3 * self.table.columns(),
            Limit,
            "the side data makes {width} features for {count} rows, and the limit is {most} values; \
             use fewer side columns, or give a column of many categories to the similarity pattern"
        );
        let mut values = Vec::with_capacity(count * width);
        for &row in rows {
            for (column, coding) in self.codings.iter().enumerate() {
                match coding {
                    _ if self.table.is_missing(row, column) => {
                        values.extend(std::iter::repeat_n(gap, coding.width()))
                    }
                    Coding::Number { mean, factor } => {
                        values.push(((self.table.number(row, column) - mean) * factor) as f32)
                    }
                    Coding::Levels { codes, shares } => values.extend(
                        (0..).zip(shares).map(|(level, share)| f32::from(codes[row] == level) - share),
                    ),
                }
            }
        }
        Ok(Matrix::new(count, width, values))
    }

    /// The centred features of these rows. A gap is 0, the column's mean.
    pub fn features_of(&self, rows: &[usize]) -> Result<Matrix> {
        self.coded(rows, 0.0)
    }

    /// The centred features of every row. A gap is 0.
    pub fn features(&self) -> Result<Matrix> {
        self.features_of(&(0..self.table.rows()).collect::<Vec<_>>())
    }

    /// The centred features of these rows, with NaN for a gap.
    pub fn targets_of(&self, rows: &[usize]) -> Result<Matrix> {
        self.coded(rows, f32::NAN)
    }

    /// The centred features of every row, with NaN for a gap.
    pub fn targets(&self) -> Result<Matrix> {
        self.targets_of(&(0..self.table.rows()).collect::<Vec<_>>())
    }

    /// What centring took from each feature.
    pub fn centres(&self) -> Vec<f32> {
        let centres = |coding: &Coding| match coding {
            Coding::Number { mean, factor } => vec![(mean * factor) as f32],
            Coding::Levels { shares, .. } => shares.clone(),
        };
        self.codings.iter().flat_map(centres).collect()
    }

    /// Each row's k-means cluster, or [`MISSING`], and the number of clusters.
    pub fn clusters(&self, most: usize, run: &Run) -> Result<(Vec<u32>, usize)> {
        let found = kmeans(&self.features_of(&self.rows)?, most, run)?;
        let mut codes = vec![MISSING; self.table.rows()];
        self.rows.iter().zip(found.assignments).for_each(|(&row, cluster)| codes[row] = cluster);
        Ok((codes, found.centres.rows()))
    }

    /// A code that rows share when all their values are equal, or [`MISSING`].
    pub fn kinds(&self) -> Vec<u32> {
        let mut seen = HashMap::new();
        let mut codes = vec![MISSING; self.table.rows()];
        for &row in &self.rows {
            let values: Vec<u64> =
                (0..self.table.columns()).map(|column| key(&self.table, row, column)).collect();
            let next = seen.len() as u32;
            codes[row] = *seen.entry(values).or_insert(next);
        }
        codes
    }
}

/// A cell as bits that are equal when the values are.
fn key(table: &Table<'_>, row: usize, column: usize) -> u64 {
    match table.categories(column) {
        Some(values) => values.codes()[row].into(),
        None if table.is_missing(row, column) => u64::MAX,
        None => (table.number(row, column) + 0.0).to_bits(),
    }
}

/// The one-hot codes of these rows, with NaN where a row has no code.
pub fn one_hot(codes: &[u32], count: usize, rows: &[usize]) -> Matrix {
    Matrix::from_fn(rows.len(), count, |position, level| match codes[rows[position]] {
        MISSING => f32::NAN,
        code => f32::from(code as usize == level),
    })
}
