//! What is kept of a task's inputs, in the columns where tasks are compared.

use crate::linear::{column_means, cross_product, mean_row};
use crate::matrix::Matrix;

/// A task's inputs, as far as discrepancies need them.
#[derive(Debug, Clone, PartialEq)]
pub enum Summary {
    /// A sample of its rows, in random order.
    Rows(Matrix),
    /// Moments alone. Errors are then those of Gaussians with these moments.
    Moments {
        /// The rows behind them.
        count: usize,
        /// The lower triangle, row by row, of `mean(x xᵀ)` with a constant 1 appended to `x`.
        values: Vec<f32>,
    },
}

/// The entries in the lower triangle of a matrix of this size.
pub(super) fn triangle(size: usize) -> usize {
    size * (size + 1) / 2
}

/// As in [`Summary::Moments`]. The triangle's last row is the mean, then 1.
pub(super) fn moments_of(rows: &Matrix) -> Vec<f32> {
    let products = cross_product(rows, rows, None);
    let count = rows.rows() as f64;
    let lower = (0..rows.columns()).flat_map(|i| products.row(i)[..=i].iter().map(|sum| sum / count));
    lower.chain(column_means(rows, None)).chain([1.0]).map(|value| value as f32).collect()
}

impl Summary {
    /// The rows behind it.
    pub fn count(&self) -> usize {
        match self {
            Self::Rows(rows) => rows.rows(),
            Self::Moments { count, .. } => *count,
        }
    }

    pub(super) fn moments(&self) -> Vec<f32> {
        match self {
            Self::Rows(rows) => moments_of(rows),
            Self::Moments { values, .. } => values.clone(),
        }
    }

    /// The mean of its `width` columns.
    pub fn mean(&self, width: usize) -> Vec<f32> {
        match self {
            Self::Rows(rows) => mean_row(rows, None),
            Self::Moments { values, .. } => values[triangle(width)..][..width].to_vec(),
        }
    }

    /// Of `count` rows with this `mean` and these mean `products`.
    pub fn of_moments(count: usize, mean: &[f64], products: &Matrix<f64>) -> Self {
        let lower = (0..mean.len()).flat_map(|i| &products.row(i)[..=i]);
        let values = lower.chain(mean).chain(&[1.0]).map(|&value| value as f32).collect();
        Self::Moments { count, values }
    }

    /// As one run of numbers: 0 and the rows, or the count and the moments.
    pub fn to_run(&self) -> Vec<f32> {
        match self {
            Self::Rows(rows) => [&[0.0], rows.values()].concat(),
            Self::Moments { count, values } => [&[*count as f32], &values[..]].concat(),
        }
    }

    /// The reverse of [`to_run`](Self::to_run).
    pub fn from_run(run: &[f32], width: usize) -> Self {
        let count = run[0] as usize;
        let values = run[1..].to_vec();
        if count == 0 {
            Self::Rows(Matrix::new(values.len() / width, width, values))
        } else {
            Self::Moments { count, values }
        }
    }
}
