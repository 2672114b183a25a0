//! Labels as learners and scores take them.

use serde::{Deserialize, Serialize};
use sidelight_engines::MISSING;

use super::Family;
use crate::matrix::Matrix;
use crate::net::Targets;

/// Coded labels for every row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Target {
    /// Classification.
    Classes {
        /// Each row's class, or [`MISSING`].
        codes: Vec<u32>,
        /// The number of classes. Some may have no row.
        count: usize,
    },
    /// Standardised numbers; NaN where there is no label.
    Numbers(Vec<f32>),
}

impl Target {
    /// From each row's standardised number or class, or NaN if it has none.
    pub fn new(likelihood: Family, labels: Vec<f32>) -> Self {
        let code = |&label: &f32| if label.is_nan() { MISSING } else { label as u32 };
        match likelihood.classes() {
            Some(count) => Self::Classes { codes: labels.iter().map(code).collect(), count },
            None => Self::Numbers(labels),
        }
    }

    /// From each row's position among so many `classes`, or [`MISSING`].
    pub fn of_codes(classes: usize, codes: impl IntoIterator<Item = u32>) -> Self {
        let label = |code: u32| if code == MISSING { f32::NAN } else { code as f32 };
        Self::new(Family::categorical(classes), codes.into_iter().map(label).collect())
    }

    pub fn likelihood(&self) -> Family {
        match self {
            Self::Classes { count, .. } => Family::categorical(*count),
            Self::Numbers(_) => Family::NORMAL,
        }
    }

    /// The row's standardised number or class, or NaN.
    #[inline]
    pub fn label(&self, row: usize) -> f32 {
        match self {
            Self::Classes { codes, .. } if codes[row] == MISSING => f32::NAN,
            Self::Classes { codes, .. } => codes[row] as f32,
            Self::Numbers(values) => values[row],
        }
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
        self.likelihood().classes()
    }

    /// The number of rows, labelled or not.
    pub fn rows(&self) -> usize {
        match self {
            Self::Classes { codes, .. } => codes.len(),
            Self::Numbers(values) => values.len(),
        }
    }

    /// The number of scores for a row: one for each class, or one.
    pub fn outputs(&self) -> usize {
        self.likelihood().outputs()
    }

    /// Whether this row has a label.
    #[inline]
    pub fn is_labelled(&self, row: usize) -> bool {
        match self {
            Self::Classes { codes, .. } => codes[row] != MISSING,
            Self::Numbers(values) => !values[row].is_nan(),
        }
    }

    /// The rows that have a label, ascending.
    pub fn labelled(&self) -> Vec<usize> {
        (0..self.rows()).filter(|&row| self.is_labelled(row)).collect()
    }

    /// These rows, in this order.
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        match self {
            Self::Classes { codes, count } => {
                Self::Classes { codes: rows.iter().map(|&row| codes[row]).collect(), count: *count }
            }
            Self::Numbers(values) => Self::Numbers(rows.iter().map(|&row| values[row]).collect()),
        }
    }

    /// A copy in which these rows have no label.
    pub fn hiding(&self, rows: &[usize]) -> Self {
        let mut copy = self.clone();
        match &mut copy {
            Self::Classes { codes, .. } => rows.iter().for_each(|&row| codes[row] = MISSING),
            Self::Numbers(values) => rows.iter().for_each(|&row| values[row] = f32::NAN),
        }
        copy
    }

    /// The labels of these rows as `rows × outputs` means: one-hot classes, or the number.
    pub fn dense(&self, rows: &[usize]) -> Matrix {
        let likelihood = self.likelihood();
        let mut means = Matrix::zeros(rows.len(), likelihood.outputs());
        for (mean, &row) in means.iter_rows_mut().zip(rows) {
            let (output, value) = likelihood.as_mean(self.label(row));
            mean[output] = value;
        }
        means
    }

    /// The weighted mean of the labels: each class's share, or the mean number.
    pub fn mean(&self, weights: &[f32]) -> Vec<f32> {
        let likelihood = self.likelihood();
        let mut sums = vec![0.0; likelihood.outputs()];
        let mut total = f64::MIN_POSITIVE;
        for row in self.labelled() {
            let weight = f64::from(weights[row]);
            let (output, value) = likelihood.as_mean(self.label(row));
            sums[output] += weight * f64::from(value);
            total += weight;
        }
        sums.into_iter().map(|sum| (sum / total) as f32).collect()
    }
}

impl<'a> From<&'a Target> for Targets<'a> {
    fn from(target: &'a Target) -> Self {
        match target {
            Target::Classes { codes, .. } => Self::Classes(codes),
            Target::Numbers(values) => Self::Values(values),
        }
    }
}
