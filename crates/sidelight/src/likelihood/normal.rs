//! Numbers with normal errors: `label ~ N(score, σ²)`. The labels are standardised.

use serde::{Deserialize, Serialize};

use super::{Extrapolation, FittedCalibration, Likelihood, Link, Measure, Scoring, Scorings, Target};
use crate::matrix::Matrix;
use crate::net::Loss;

/// Added to the sum of squares, so that a perfect fit has a finite loss.
const MIN_SQUARES: f32 = 1e-8;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Normal;

impl Likelihood for Normal {
    fn link(&self) -> Link {
        Link::Identity
    }

    fn network_loss(&self) -> Loss {
        Loss::Squared
    }

    /// At the most likely `σ`, the loss of `n` rows is `n/2 · ln Σ weight · error²`.
    fn loss_and_gradient(&self, scores: &mut Matrix, labels: &Target, weights: &[f32]) -> f32 {
        let rows = labels.rows() as f32;
        let errors = scores.values_mut();
        let mut squares = 0.0;
        for (row, error) in errors.iter_mut().enumerate() {
            *error -= labels.label(row);
            squares += weights[row] * *error * *error;
        }
        squares += MIN_SQUARES;
        for (error, weight) in errors.iter_mut().zip(weights) {
            *error *= weight * rows / squares;
        }
        0.5 * rows * squares.ln()
    }

    /// The mean of standardised labels.
    fn uninformed_scores(&self, _: Link, _: &Target, _: &[f32]) -> Vec<f32> {
        vec![0.0]
    }

    /// Numbers are left as they are.
    fn calibrate(&self, _: &Matrix, _: Link, _: &[f32], _: &Target, _: &[f32]) -> FittedCalibration {
        FittedCalibration { inverse_temperature: 1.0, prior_weight: 0.0 }
    }

    /// The error, with its sign, so that an interval can be skewed.
    fn conformal_score(&self, mean: &[f32], label: f32) -> f32 {
        label - mean[0]
    }

    fn extrapolation(&self) -> Extrapolation {
        Extrapolation::Guarded
    }

    fn scorings(&self) -> Scorings {
        Scorings {
            job: "regression",
            allowed: &[Scoring::R2, Scoring::D2, Scoring::NegMeanSquaredError, Scoring::NegMeanAbsoluteError],
            automatic: Scoring::R2,
            logarithmic: Scoring::NegMeanSquaredError,
            quadratic: Scoring::NegMeanSquaredError,
            familiar: Scoring::R2,
        }
    }

    fn measures(&self) -> &'static [Measure] {
        &[Measure::Rmse, Measure::Bias, Measure::Mae, Measure::R2]
    }
}
