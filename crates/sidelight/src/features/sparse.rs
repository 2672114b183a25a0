//! A wide sparse table as features: its values on one scale in the sparse view, and their principal components in the dense one.
//!
//! One scale keeps weights such as those of TF-IDF. Only a column whose values are far larger than the others' gets its own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::number::softly_limited;
use super::projection::{self, MAX_COMPONENTS, fit_projection};
use super::rarity::Rarity;
use crate::data::{MISSING, Support, Table, limits};
use crate::linear::Affine;
use crate::matrix::Matrix;
use crate::sparse::{Entry, SparseMatrix};
use crate::store::Cached;
use crate::tensor::Tensor;
use crate::{Result, Run};

/// A column's usual value may be this many times that of all columns. Inverse document frequencies differ by less.
const MAX_RATIO: f32 = 4.0;
/// In usual values: past the first, a value grows only as a logarithm, and past the second it is wild, and counts as 0.
const SOFT_LIMIT: f64 = 20.0;
const WILD: f32 = 1000.0;

/// The code of all columns of a sparse table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SparseCode {
    /// The number of the table's columns.
    pub columns: usize,
    /// Those that had a value in enough rows of the fit, the commonest first.
    pub used: Tensor<u32>,
    /// For each of those, one over its usual value.
    pub factors: Tensor<f32>,
    pub projection: Affine,
    #[serde(skip)]
    pub positions: Cached<Vec<u32>>,
}

fn median(values: &mut [f32]) -> Option<f32> {
    (!values.is_empty()).then(|| *values.select_nth_unstable_by((values.len() - 1) / 2, f32::total_cmp).1)
}

impl SparseCode {
    /// See [`SOFT_LIMIT`] and [`WILD`].
    pub const LIMITS: [f64; 2] = [SOFT_LIMIT, WILD as f64];

    /// From the rows that have a value in each of the `columns`, and a sample of the rows; `None` if all columns are rare.
    pub fn fit(
        columns: &BTreeMap<u32, Support>,
        rarity: Rarity,
        sample: &Table<'_>,
        run: &Run,
    ) -> Result<Option<Self>> {
        let mut kept: Vec<_> = columns.iter().filter(|(_, support)| rarity.keeps(support)).collect();
        if kept.is_empty() && !columns.is_empty() {
            return Ok(None);
        }
        kept.sort_by_key(|(_, support)| std::cmp::Reverse(support.rows));
        let common = kept.partition_point(|(_, support)| rarity.is_common(support));
        let projection = Affine::new(Matrix::zeros(0, 0), Vec::new());
        let mut code = Self {
            columns: sample.columns(),
            factors: Tensor::default(),
            used: kept.iter().map(|(column, _)| **column).collect(),
            projection,
            positions: Cached::default(),
        };

        let mut sizes = vec![Vec::new(); code.used.len()];
        for &(column, value) in
            sample.sparse().map_or(&[][..], SparseMatrix::entries).iter().filter(|entry| entry.1.is_finite())
        {
            if let Some(sizes) = sizes.get_mut(code.positions()[column as usize] as usize) {
                sizes.push(value.abs());
            }
        }
        let usual: Vec<Option<f32>> = sizes.iter_mut().map(|sizes| median(sizes)).collect();
        let unit = median(&mut usual.iter().flatten().copied().collect::<Vec<_>>()).unwrap_or(1.0);
        code.factors =
            usual.iter().map(|own| unit.max(own.unwrap_or(0.0) / MAX_RATIO).recip().min(f32::MAX)).collect();

        let mut rows = SparseMatrix::new(code.used.len());
        (0..sample.rows()).for_each(|row| rows.push_row(code.entries(sample, row)));
        code.projection = fit_projection(&rows, vec![1.0; rows.rows()], common, MAX_COMPONENTS, run)?;
        Ok(Some(code))
    }

    fn positions(&self) -> &[u32] {
        self.positions.get_or_init(|| {
            let mut positions = vec![MISSING; self.columns];
            self.used.iter().zip(0..).for_each(|(&column, position)| positions[column as usize] = position);
            positions
        })
    }

    /// The sparse features of one row of a table, which may be dense.
    pub fn entries(&self, table: &Table<'_>, row: usize) -> Vec<Entry> {
        let positions = self.positions();
        let scaled = |(column, value): Entry| {
            let position = positions[column as usize];
            let size = value * self.factors.get(position as usize)?;
            (size != 0.0 && size.abs() <= WILD)
                .then(|| (position, softly_limited(size.into(), SOFT_LIMIT) as f32))
        };
        match table.sparse() {
            Some(matrix) => matrix.row(row).iter().copied().filter_map(scaled).collect(),
            None => (0..self.columns)
                .filter_map(|column| scaled((column as u32, table.number(row, column) as f32)))
                .collect(),
        }
    }

    /// What it does, in words.
    pub fn in_words(&self) -> Vec<String> {
        vec![format!(
            "{} columns with values, kept sparse, and {} components of them",
            self.used.len(),
            self.projection.outputs()
        )]
    }

    /// Whether a code that was read from a file can be used.
    pub fn is_valid(&self) -> bool {
        self.columns <= limits::SPARSE_COLUMNS
            && self.factors.len() == self.used.len()
            && self.used.iter().all(|&column| (column as usize) < self.columns)
            && projection::is_valid(&self.projection)
    }
}
