//! Calibration: `logits = inverse_temperature · evidence + prior_weight · uninformed scores`.
//!
//! A model's *evidence* is its scores less the [uninformed ones](super::Likelihood::uninformed_scores).

use serde::{Deserialize, Serialize};

use crate::matrix::Matrix;

/// What held-out rows say of a model's evidence.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FittedCalibration {
    pub inverse_temperature: f32,
    pub prior_weight: f32,
}

impl FittedCalibration {
    /// The map from evidence to logits, for labels with these `uninformed` scores.
    pub fn with(self, uninformed: &[f32]) -> Calibration {
        let offsets = uninformed.iter().map(|score| self.prior_weight * score).collect();
        Calibration { inverse_temperature: self.inverse_temperature, offsets, mixing: None }
    }
}

/// `logits = inverse_temperature · scores · mixing + offsets`. A single score with two offsets is the second class's, against 0.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub inverse_temperature: f32,
    /// One for each class, or one for a number.
    pub offsets: Vec<f32>,
    /// `classes × classes`, or `None` for the identity. Only the outermost calibration of a model of tasks may have one.
    pub mixing: Option<Matrix>,
}

impl Calibration {
    /// The calibration that only adds `offsets`.
    pub fn adding(offsets: Vec<f32>) -> Self {
        Self { inverse_temperature: 1.0, offsets, mixing: None }
    }

    /// Writes one row's logits.
    #[inline]
    pub fn write(&self, scores: &[f32], logits: &mut [f32]) {
        logits.copy_from_slice(&self.offsets);
        if let Some(mixing) = &self.mixing {
            for (score, factors) in scores.iter().zip(mixing.iter_rows()) {
                for (logit, factor) in logits.iter_mut().zip(factors) {
                    *logit += self.inverse_temperature * score * factor;
                }
            }
            return;
        }
        let last = &mut logits[self.offsets.len() - scores.len()..];
        last.iter_mut().zip(scores).for_each(|(logit, score)| *logit += self.inverse_temperature * score);
    }

    /// The logits of every row.
    pub fn apply(&self, scores: &Matrix) -> Matrix {
        let mut logits = Matrix::zeros(scores.rows(), self.offsets.len());
        for (logits, scores) in logits.iter_rows_mut().zip(scores.iter_rows()) {
            self.write(scores, logits);
        }
        logits
    }

    /// Returns true if it is finite, and takes this many `scores`.
    pub fn is_valid_for(&self, scores: usize) -> bool {
        let finite = self.offsets.iter().chain([&self.inverse_temperature]).all(|value| value.is_finite());
        let fits = match &self.mixing {
            Some(mixing) => {
                mixing.is_finite() && [mixing.rows(), mixing.columns(), self.offsets.len()] == [scores; 3]
            }
            None => self.offsets.len() == scores || (scores, self.offsets.len()) == (1, 2),
        };
        finite && fits
    }
}
