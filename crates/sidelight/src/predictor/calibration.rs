//! From scores to logits.

use serde::{Deserialize, Serialize};

use crate::matrix::Matrix;

/// `logits = inverse_temperature · scores + offsets`. A single score with two offsets is the second class's, against 0.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub inverse_temperature: f32,
    /// One for each class, or one for a number.
    pub offsets: Vec<f32>,
}

impl Calibration {
    /// The calibration that only adds `offsets`.
    pub fn adding(offsets: Vec<f32>) -> Self {
        Self { inverse_temperature: 1.0, offsets }
    }

    /// Writes one row's logits.
    #[inline]
    pub fn write(&self, scores: &[f32], logits: &mut [f32]) {
        logits.copy_from_slice(&self.offsets);
        let last = &mut logits[self.offsets.len() - scores.len()..];
        last.iter_mut().zip(scores).for_each(|(logit, score)| *logit += self.inverse_temperature * score);
    }

    /// The logits of every row.
    pub fn apply(&self, scores: &Matrix) -> Matrix {
        let mut logits = Matrix::zeros(scores.rows(), self.offsets.len());
        logits
            .iter_rows_mut()
            .zip(scores.iter_rows())
            .for_each(|(logits, scores)| self.write(scores, logits));
        logits
    }

    pub(super) fn is_valid_for(&self, scores: usize) -> bool {
        let finite = self.offsets.iter().chain([&self.inverse_temperature]).all(|value| value.is_finite());
        finite && (self.offsets.len() == scores || (scores, self.offsets.len()) == (1, 2))
    }
}
