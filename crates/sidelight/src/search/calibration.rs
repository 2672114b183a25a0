//! Calibration on held-out rows: `logits = inverse_temperature · evidence + prior_weight · log_shares`.
//!
//! A model's *evidence* is its scores less those of a model that has learned only the classes' shares of the labels.
//! With two classes this is Platt scaling. Numbers are left as they are.

use super::HeldOut;
use crate::data::Target;
use crate::linear::{dot, fit_inverse_temperature, softmax_rows};
use crate::matrix::Matrix;
use crate::predictor::Calibration;
use crate::side::{MainLoss, mean_label};

/// The weight of the penalty that holds `prior_weight` near 1: a normal prior with a spread of 3.
const PRIOR_PRECISION: f32 = 0.1;
const ROUNDS: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FittedCalibration {
    pub inverse_temperature: f32,
    pub prior_weight: f32,
}

impl FittedCalibration {
    /// The values that give the held-out rows the least log loss.
    pub fn fit(evidence: &Matrix, HeldOut { target, weights, log_shares, .. }: &HeldOut) -> Self {
        let Target::Classes { codes, .. } = target else {
            return Self { inverse_temperature: 1.0, prior_weight: 0.0 };
        };
        let with_best_temperature = |prior_weight: f32| {
            let offsets: Vec<f32> = log_shares.iter().map(|log| prior_weight * log).collect();
            Self {
                inverse_temperature: fit_inverse_temperature(evidence, &offsets, codes, Some(weights)),
                prior_weight,
            }
        };
        let mut fitted = with_best_temperature(1.0);
        if dot(log_shares, log_shares) < 1e-6 {
            return fitted;
        }
        for _ in 0..ROUNDS {
            // A Newton step in the prior's weight, over-relaxed since the temperature then moves against it.
            let (mut slope, mut curvature) = (PRIOR_PRECISION * (fitted.prior_weight - 1.0), PRIOR_PRECISION);
            let probabilities = softmax_rows(fitted.with(log_shares).apply(evidence));
            for ((row, &class), weight) in probabilities.iter_rows().zip(codes).zip(weights) {
                let mean = dot(row, log_shares);
                slope += weight * (mean - log_shares[class as usize]);
                curvature +=
                    weight * row.iter().zip(log_shares).map(|(p, log)| p * (log - mean).powi(2)).sum::<f32>();
            }
            fitted = with_best_temperature(fitted.prior_weight - (1.3 * slope / curvature).clamp(-1.0, 1.0));
        }
        fitted
    }

    /// The map from evidence to logits, for classes with these `log_shares`.
    pub fn with(self, log_shares: &[f32]) -> Calibration {
        let offsets = log_shares.iter().map(|log| self.prior_weight * log).collect();
        Calibration { inverse_temperature: self.inverse_temperature, offsets }
    }
}

/// The centred logarithm of each class's share of the labels, with half a label added to each class.
/// For numbers it is 0.
pub fn log_shares(target: &Target, weights: &[f32]) -> Vec<f32> {
    let Target::Classes { count, .. } = target else { return vec![0.0] };
    let half_label = 0.5 / target.labelled().len().max(1) as f32;
    let logs: Vec<f32> = mean_label(target, weights).iter().map(|share| (share + half_label).ln()).collect();
    let mean = logs.iter().sum::<f32>() / *count as f32;
    logs.into_iter().map(|log| log - mean).collect()
}

/// The scores of a model that has learned only the classes' shares, under this `loss`. For numbers it is 0.
pub fn uninformed_scores(loss: MainLoss, target: &Target, weights: &[f32]) -> Vec<f32> {
    match (target, loss) {
        (Target::Classes { .. }, MainLoss::Squared) => mean_label(target, weights),
        _ => log_shares(target, weights),
    }
}
