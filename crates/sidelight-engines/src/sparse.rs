//! A matrix that stores only the values that are not zero, row by row.

use crate::linear::product;
use crate::matrix::Matrix;
use crate::simd::Instructions;

/// A dense product is about this many times as fast for each pair of entries, and takes so many columns at once.
const DENSE_SPEEDUP: usize = 16;
const DENSE_COLUMNS: usize = 512;

/// Compressed sparse rows. It is only ever multiplied by thin dense matrices, which are row-major.
#[derive(Debug, Clone, PartialEq)]
pub struct SparseMatrix {
    columns: usize,
    /// Where each row starts, and where the last ends.
    starts: Vec<usize>,
    entries: Vec<Entry>,
}

/// A value and its column.
pub type Entry = (u32, f32);

/// Adds `entries · weights` to `sums`. Entries past the rows of `weights` count for nothing.
#[inline(always)]
pub fn add_product(entries: &[Entry], weights: &Matrix, sums: &mut [f32]) {
    if let [sum] = sums {
        let weights = weights.values();
        *sum +=
            entries.iter().map(|&(at, value)| value * weights.get(at as usize).unwrap_or(&0.0)).sum::<f32>();
        return;
    }
    for &(column, value) in entries.iter().filter(|entry| (entry.0 as usize) < weights.rows()) {
        sums.iter_mut().zip(weights.row(column as usize)).for_each(|(sum, weight)| *sum += value * weight);
    }
}

impl SparseMatrix {
    /// With no rows.
    pub fn new(columns: usize) -> Self {
        Self { columns, starts: vec![0], entries: Vec::new() }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The entries of all rows.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The entries of one row.
    #[inline]
    pub fn row(&self, row: usize) -> &[Entry] {
        &self.entries[self.starts[row]..self.starts[row + 1]]
    }

    /// Each row in turn.
    pub fn iter_rows(&self) -> impl ExactSizeIterator<Item = &[Entry]> {
        self.starts.windows(2).map(|bounds| &self.entries[bounds[0]..bounds[1]])
    }

    /// Adds a row, in which no column comes twice.
    pub fn push_row(&mut self, entries: impl IntoIterator<Item = Entry>) {
        self.entries.extend(entries);
        self.starts.push(self.entries.len());
    }

    /// Adds the rows of `more`.
    pub fn append_rows(&mut self, more: &Self) {
        more.iter_rows().for_each(|row| self.push_row(row.iter().copied()));
    }

    /// These rows, in this order.
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        let mut taken = Self::new(self.columns);
        rows.iter().for_each(|&row| taken.push_row(self.row(row).iter().copied()));
        taken
    }

    /// Adds `self · weights` to `sums`.
    pub fn add_product(&self, weights: &Matrix, sums: &mut Matrix) {
        Instructions::best().compile(
            #[inline(always)]
            || {
                for row in 0..self.rows() {
                    add_product(self.row(row), weights, sums.row_mut(row));
                }
            },
        );
    }

    /// `selfᵀ · right`.
    pub fn transposed_product(&self, right: &Matrix) -> Matrix {
        let mut sums = Matrix::zeros(self.columns, right.columns());
        if right.columns() == 1 {
            let sums = sums.values_mut();
            for (entries, factor) in self.iter_rows().zip(right.values()) {
                entries.iter().for_each(|&(column, value)| sums[column as usize] += value * factor);
            }
        } else {
            Instructions::best().compile(
                #[inline(always)]
                || {
                    for (entries, factors) in self.iter_rows().zip(right.iter_rows()) {
                        for &(column, value) in entries {
                            for (sum, factor) in sums.row_mut(column as usize).iter_mut().zip(factors) {
                                *sum += value * factor;
                            }
                        }
                    }
                },
            );
        }
        sums
    }

    /// The inner products of all pairs of rows. Common columns go through a dense product, and the work on the others grows with
    /// the pairs of entries that share one.
    pub fn gram(&self) -> Matrix<f64> {
        let mut by_column = vec![Vec::new(); self.columns()];
        for (row, entries) in self.iter_rows().enumerate() {
            entries.iter().for_each(|&(column, value)| by_column[column as usize].push((row, value)));
        }
        let (common, rare): (Vec<_>, Vec<_>) = by_column
            .into_iter()
            .partition(|shared| DENSE_SPEEDUP * shared.len().pow(2) > self.rows().pow(2));
        let mut lower = Matrix::zeros(self.rows(), self.rows());
        for columns in common.chunks(DENSE_COLUMNS) {
            let mut dense = Matrix::<f64>::zeros(columns.len(), self.rows());
            for (values, shared) in dense.iter_rows_mut().zip(columns) {
                shared.iter().for_each(|&(row, value)| values[row] = value.into());
            }
            lower.add_scaled(1.0, &product(dense.t(), dense.view()));
        }
        for shared in rare {
            for (place, &(row, value)) in shared.iter().enumerate() {
                let sums: &mut [f64] = lower.row_mut(row);
                shared[..=place].iter().for_each(|&(other, with)| sums[other] += f64::from(value * with));
            }
        }
        Matrix::from_fn(self.rows(), self.rows(), |i, j| lower[(i.max(j), i.min(j))])
    }
}
