//! Labels as learners and scores take them.

use serde::{Deserialize, Serialize};
use sidelight_engines::MISSING;

use super::Family;
use crate::matrix::Matrix;

/// A matrix of labels, with their likelihood.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Target {
    likelihood: Family,
    /// `rows × 1`: a standardised number, or the position of a class. NaN masks a cell that has no label.
    /// Classes take no more room than numbers, and single precision holds each position exactly.
    labels: Matrix,
}

impl Target {
    /// From each row's standardised number or class, or NaN if it has none.
    pub fn new(likelihood: Family, labels: Vec<f32>) -> Self {
        Self { likelihood, labels: Matrix::new(labels.len(), 1, labels) }
    }

    /// From each row's position among so many `classes`, or [`MISSING`].
    pub fn of_codes(classes: usize, codes: impl IntoIterator<Item = u32>) -> Self {
        let label = |code: u32| if code == MISSING { f32::NAN } else { code as f32 };
        Self::new(Family::categorical(classes), codes.into_iter().map(label).collect())
    }

    pub fn likelihood(&self) -> Family {
        self.likelihood
    }

    pub fn labels(&self) -> &Matrix {
        &self.labels
    }

    /// The row's standardised number or class, or NaN.
    #[inline]
    pub fn label(&self, row: usize) -> f32 {
        self.labels[(row, 0)]
    }

    /// The class of a row that has one.
    #[inline]
    pub fn class(&self, row: usize) -> usize {
        self.label(row) as usize
    }

    /// Each row's class, or [`MISSING`].
    pub fn codes(&self) -> Vec<u32> {
        let code = |row: usize| if self.is_labelled(row) { self.class(row) as u32 } else { MISSING };
        (0..self.rows()).map(code).collect()
    }

    /// The number of classes, if the labels are classes.
    pub fn classes(&self) -> Option<usize> {
        self.likelihood.classes()
    }

    /// The number of rows, labelled or not.
    pub fn rows(&self) -> usize {
        self.labels.rows()
    }

    /// The number of scores for a row: one for each class, or one.
    pub fn outputs(&self) -> usize {
        self.likelihood.outputs()
    }

    /// Whether this row has a label.
    #[inline]
    pub fn is_labelled(&self, row: usize) -> bool {
        !self.label(row).is_nan()
    }

    /// The rows that have a label, ascending.
    pub fn labelled(&self) -> Vec<usize> {
        (0..self.rows()).filter(|&row| self.is_labelled(row)).collect()
    }

    /// These rows, in this order.
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        Self { likelihood: self.likelihood, labels: self.labels.take_rows(rows) }
    }

    /// A copy in which these rows have no label.
    pub fn hiding(&self, rows: &[usize]) -> Self {
        let mut copy = self.clone();
        for &row in rows {
            copy.labels.row_mut(row).fill(f32::NAN);
        }
        copy
    }

    /// The labels of these rows as `rows × outputs` means: one-hot classes, or the number.
    pub fn dense(&self, rows: &[usize]) -> Matrix {
        let mut means = Matrix::zeros(rows.len(), self.outputs());
        for (mean, &row) in means.iter_rows_mut().zip(rows) {
            let (output, value) = self.likelihood.as_mean(self.label(row));
            mean[output] = value;
        }
        means
    }

    /// The weighted mean of the labels: each class's share, or the mean number.
    pub fn mean(&self, weights: &[f32]) -> Vec<f32> {
        let mut sums = vec![0.0; self.outputs()];
        let mut total = f64::MIN_POSITIVE;
        for row in self.labelled() {
            let weight = f64::from(weights[row]);
            let (output, value) = self.likelihood.as_mean(self.label(row));
            sums[output] += weight * f64::from(value);
            total += weight;
        }
        sums.into_iter().map(|sum| (sum / total) as f32).collect()
    }
}
