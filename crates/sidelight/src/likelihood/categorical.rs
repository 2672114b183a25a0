//! Classes: `P(label = c) = softmax(scores)[c]`.

use serde::{Deserialize, Serialize};

use super::{Extrapolation, FittedCalibration, Likelihood, Link, Measure, Scoring, Scorings, Target};
use crate::linear::{TemperaturePrior, dot, fit_inverse_temperature, softmax, softmax_rows};
use crate::matrix::Matrix;
use crate::net::Loss;

/// The weight of the penalty that holds a calibration's `prior_weight` near 1: a normal prior with a spread of 3.
const PRIOR_PRECISION: f32 = 0.1;
/// A model's own scale is usually right to within a factor of `exp(1 / √precision)`. Without this belief, a few held-out rows flatten
/// good probabilities, or blow up those of a model that has learned nothing.
const TEMPERATURE_PRECISION: f32 = 4.0;
const CALIBRATION_ROUNDS: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Categorical {
    /// The number of classes. Some may have no row.
    pub classes: usize,
}

/// The mean slope of the logits in the probabilities, near the classes' shares `π`: `(classes − 1) / (1 − Σ π²)`.
fn logits_per_probability(log_shares: &[f32]) -> f32 {
    let mut shares = log_shares.to_vec();
    softmax(&mut shares);
    (shares.len() - 1) as f32 / (1.0 - dot(&shares, &shares)).max(f32::EPSILON)
}

impl Likelihood for Categorical {
    fn classes(&self) -> Option<usize> {
        Some(self.classes)
    }

    fn link(&self) -> Link {
        Link::Logit
    }

    fn as_mean(&self, label: f32) -> (usize, f32) {
        if label.is_nan() { (0, 0.0) } else { (label as usize, 1.0) }
    }

    fn network_loss(&self) -> Loss {
        Loss::Softmax
    }

    /// The log loss. Its gradient is the probabilities less the one-hot label.
    fn loss_and_gradient(&self, scores: &mut Matrix, labels: &Target, weights: &[f32]) -> f32 {
        let mut loss = 0.0;
        for (row, scores) in scores.iter_rows_mut().enumerate() {
            let class = labels.class(row);
            let score_of_label = scores[class];
            loss += weights[row] * (softmax(scores) - score_of_label);
            scores[class] -= 1.0;
            for slope in scores {
                *slope *= weights[row];
            }
        }
        loss
    }

    /// Each class's share of the labels. As logits they are centred, and each class gets half a label more.
    fn uninformed_scores(&self, link: Link, labels: &Target, weights: &[f32]) -> Vec<f32> {
        let shares = labels.mean(weights);
        if link == Link::Identity {
            return shares;
        }
        let half_label = 0.5 / labels.labelled().len().max(1) as f32;
        let logs: Vec<f32> = shares.iter().map(|share| (share + half_label).ln()).collect();
        let mean = logs.iter().sum::<f32>() / self.classes as f32;
        logs.into_iter().map(|log| log - mean).collect()
    }

    /// The temperature and the prior's weight with the least log loss. With two classes this is Platt scaling.
    fn calibrate(
        &self,
        evidence: &Matrix,
        link: Link,
        log_shares: &[f32],
        labels: &Target,
        weights: &[f32],
    ) -> FittedCalibration {
        let codes = labels.codes();
        let usual = if link == Link::Identity { logits_per_probability(log_shares) } else { 1.0 };
        let prior = TemperaturePrior { usual, precision: TEMPERATURE_PRECISION };
        let with_best_temperature = |prior_weight: f32| {
            let offsets: Vec<f32> = log_shares.iter().map(|log| prior_weight * log).collect();
            let inverse_temperature =
                fit_inverse_temperature(evidence, &offsets, &codes, Some(weights), prior);
            FittedCalibration { inverse_temperature, prior_weight }
        };
        let mut fitted = with_best_temperature(1.0);
        let are_balanced = dot(log_shares, log_shares) < 1e-6;
        if are_balanced {
            return fitted;
        }
        for _ in 0..CALIBRATION_ROUNDS {
            // A Newton step in the prior's weight, over-relaxed since the temperature then moves against it.
            let mut slope = PRIOR_PRECISION * (fitted.prior_weight - 1.0);
            let mut curvature = PRIOR_PRECISION;
            let probabilities = softmax_rows(fitted.with(log_shares).apply(evidence));
            for ((row, &class), weight) in probabilities.iter_rows().zip(&codes).zip(weights) {
                let mean = dot(row, log_shares);
                let variance: f32 = row.iter().zip(log_shares).map(|(p, log)| p * (log - mean).powi(2)).sum();
                slope += weight * (mean - log_shares[class as usize]);
                curvature += weight * variance;
            }
            fitted = with_best_temperature(fitted.prior_weight - (1.3 * slope / curvature).clamp(-1.0, 1.0));
        }
        fitted
    }

    /// The probability of all other classes.
    fn conformal_score(&self, probabilities: &[f32], label: f32) -> f32 {
        1.0 - probabilities[label as usize]
    }

    fn extrapolation(&self) -> Extrapolation {
        Extrapolation::Continued
    }

    fn scorings(&self) -> Scorings {
        use Scoring::*;
        Scorings {
            job: "classification",
            allowed: &[
                Accuracy,
                BalancedAccuracy,
                RocAuc,
                Precision,
                Recall,
                F1,
                AveragePrecision,
                NegLogLoss,
                NegBrierScore,
            ],
            automatic: NegBrierScore,
            logarithmic: NegLogLoss,
            quadratic: NegBrierScore,
            familiar: if self.classes == 2 { RocAuc } else { Accuracy },
        }
    }

    fn measures(&self) -> &'static [Measure] {
        use Measure::*;
        &[Accuracy, LogLoss, BalancedAccuracy, RocAuc, BrierScore, Precision, Recall, F1, AveragePrecision]
    }
}
