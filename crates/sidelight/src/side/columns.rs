//! A pattern's share of the side data, standardised so that units do not matter.

use std::collections::HashMap;

use super::Problem;
use crate::data::{MISSING, Table};
use crate::ensure;
use crate::features::{Code, Preprocessor, Scaling};
use crate::linear::kmeans;
use crate::matrix::Matrix;
use crate::{Result, Run};

/// The most side features that are held for all rows at once.
const MAX_VALUES: usize = 1 << 29;

/// Some side columns, with the rows on which they say something.
pub struct SideColumns {
    /// The columns that vary, for all rows. A row of weight 0 has no values, so no pattern can read them.
    pub table: Table<'static>,
    /// The rows with at least one value and a weight above 0, ascending.
    pub rows: Vec<usize>,
    coding: Preprocessor,
}

impl SideColumns {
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
        let coding = Preprocessor::fit(&table, Scaling::Side, run)?;
        Ok(Self { table, rows, coding })
    }

    /// The number of features: one for a number, and one for each level of a category.
    pub fn width(&self) -> usize {
        self.coding.width()
    }

    /// The centred features of these rows. A gap is 0, the column's mean.
    pub fn features_of(&self, rows: &[usize]) -> Result<Matrix> {
        let (count, width) = (rows.len(), self.width());
        ensure!(
            count.saturating_mul(width) <= MAX_VALUES,
            Limit,
            "the side data makes {width} features for {count} rows, and the limit is {MAX_VALUES} values; \
             use fewer side columns, or give a column of many categories to the similarity pattern"
        );
        self.coding.bind(&self.table)?.features(count, |position| rows[position])
    }

    /// The centred features of every row. A gap is 0.
    pub fn features(&self) -> Result<Matrix> {
        self.features_of(&(0..self.table.rows()).collect::<Vec<_>>())
    }

    /// The centred features of these rows, with NaN for a gap.
    pub fn targets_of(&self, rows: &[usize]) -> Result<Matrix> {
        let mut targets = self.features_of(rows)?;
        for (column, span) in self.coding.spans().enumerate() {
            let gaps =
                targets.iter_rows_mut().zip(rows).filter(|&(_, &row)| self.table.is_missing(row, column));
            gaps.for_each(|(values, _)| values[span.clone()].fill(f32::NAN));
        }
        Ok(targets)
    }

    /// The centred features of every row, with NaN for a gap.
    pub fn targets(&self) -> Result<Matrix> {
        self.targets_of(&(0..self.table.rows()).collect::<Vec<_>>())
    }

    /// What centring took from each feature.
    pub fn centres(&self) -> Vec<f32> {
        let centres = |code: &Code| match code {
            Code::Number { mean, factor, .. } => vec![(mean * factor) as f32],
            Code::Categories { shares, .. } => shares.clone(),
        };
        self.coding.codes().iter().flat_map(centres).collect()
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
        let (mut seen, mut codes) = (HashMap::new(), vec![MISSING; self.table.rows()]);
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
