//! From the candidates' out-of-fold scores to the weights of their ensemble.
//!
//! With few labels the winner of a search is mostly luck. So the shares `w` start at a prior and move only as far as
//! the held-out rows push them: they minimise `TRUST · loss(Σ w·logits) / design effect + KL(w ‖ prior)`, with the loss
//! summed over rows. With many labels this is stacking; with none it is the prior.

use super::HeldOut;
use super::calibration::FittedCalibration;
use crate::data::{Scoring, Target};
use crate::linear::{dot, softmax};
use crate::matrix::Matrix;
use crate::uncertainty::mean_and_error;

/// How much one independent held-out row counts, next to the prior. It is below 1 because folds share training rows.
const TRUST: f32 = 0.4;
const STEPS: usize = 150;

/// How small an ensemble is kept.
#[derive(Debug, Clone, Copy)]
pub struct EnsembleSize {
    pub max_members: usize,
    /// A candidate with a smaller share is left out.
    pub min_share: f32,
}

impl EnsembleSize {
    /// For one model of all rows, where a member costs little.
    pub const SINGLE_MODEL: Self = Self { max_members: usize::MAX, min_share: 0.02 };
    /// For many tasks, where a member may cost a solve and a head for each.
    pub const PER_TASK: Self = Self { max_members: 4, min_share: 0.08 };
}

/// `logits = Σ factor · evidence + prior_weight · log_shares`.
#[derive(Debug, Clone)]
pub struct EnsembleWeights {
    /// Each candidate's share, summing to 1.
    pub shares: Vec<f32>,
    /// Each candidate's share times its inverse temperature.
    pub factors: Vec<f32>,
    /// The weight of the classes' shares.
    pub prior_weight: f32,
}

impl EnsembleWeights {
    /// The ensemble's logits, from the candidates' `evidence`.
    pub fn apply(&self, evidence: &[&Matrix], log_shares: &[f32]) -> Matrix {
        let calibration = FittedCalibration { inverse_temperature: 1.0, prior_weight: self.prior_weight };
        calibration.with(log_shares).apply(&weighted_sum(evidence, &self.factors))
    }

    /// The weights when no row can be held out: each candidate at its prior share, and with this inverse temperature.
    pub fn unvalidated(priors: &[f32], inverse_temperatures: &[f32]) -> Self {
        let shares = normalised(priors.to_vec());
        Self {
            factors: shares.iter().zip(inverse_temperatures).map(|(a, b)| a * b).collect(),
            shares,
            prior_weight: 1.0,
        }
    }

    /// Calibrates each candidate, shares the weight among them, and calibrates the result.
    pub fn fit(
        evidence: &[&Matrix],
        priors: &[f32],
        held_out: &HeldOut,
        scoring: Scoring,
        size: EnsembleSize,
    ) -> Self {
        let alone: Vec<_> =
            evidence.iter().map(|evidence| FittedCalibration::fit(evidence, held_out)).collect();
        let logits: Vec<Matrix> = alone
            .iter()
            .zip(evidence)
            .map(|(alone, evidence)| alone.with(&held_out.log_shares).apply(evidence))
            .collect();
        let logits: Vec<&Matrix> = logits.iter().collect();
        let shares = match scoring {
            Scoring::Auto if held_out.is_log => {
                stack(&logits, &earned_alone(&logits, priors, held_out), held_out)
            }
            Scoring::Auto => stack(&logits, priors, held_out),
            _ => weigh_by_score(&logits, priors, held_out, scoring),
        };
        let shares = pruned(shares, size);
        let factors: Vec<f32> =
            shares.iter().zip(&alone).map(|(share, alone)| share * alone.inverse_temperature).collect();
        let FittedCalibration { inverse_temperature, prior_weight } =
            FittedCalibration::fit(&weighted_sum(evidence, &factors), held_out);
        Self {
            shares,
            factors: factors.into_iter().map(|factor| inverse_temperature * factor).collect(),
            prior_weight,
        }
    }
}

pub(super) fn weighted_sum(scores: &[&Matrix], factors: &[f32]) -> Matrix {
    let mut sum = Matrix::zeros(scores[0].rows(), scores[0].columns());
    scores.iter().zip(factors).for_each(|(scores, &factor)| sum.add_scaled(factor, scores));
    sum
}

fn normalised(mut shares: Vec<f32>) -> Vec<f32> {
    let total: f32 = shares.iter().sum();
    shares.iter_mut().for_each(|share| *share /= total);
    shares
}

fn pruned(mut shares: Vec<f32>, size: EnsembleSize) -> Vec<f32> {
    let mut order: Vec<usize> = (0..shares.len()).collect();
    order.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
    let least = size.min_share * order.iter().take(size.max_members).map(|&place| shares[place]).sum::<f32>();
    for (rank, place) in order.into_iter().enumerate().skip(1) {
        shares[place] *= f32::from(rank < size.max_members && shares[place] >= least);
    }
    normalised(shares)
}

/// How many held-out rows are worth one independent row (Kish, 1965). Rows of one task or group favour the same
/// candidates, so this is the variance of the candidates' leads between clusters over that between rows.
fn design_effect(logits: &[&Matrix], held_out: &HeldOut) -> f32 {
    let scoring = if logits[0].columns() > 1 { Scoring::NegLogLoss } else { Scoring::NegMeanSquaredError };
    let terms = |logits: &Matrix| scoring.terms(logits, &held_out.target, Some(&held_out.weights));
    let of_mean = terms(&weighted_sum(logits, &normalised(vec![1.0; logits.len()])));
    let (mut between_clusters, mut between_rows) = (1e-30, 1e-30);
    for logits in logits {
        let leads: Vec<f64> = terms(logits).iter().zip(&of_mean).map(|(own, mean)| own - mean).collect();
        between_clusters += mean_and_error(&leads, Some(&held_out.clusters)).1.powi(2);
        between_rows += mean_and_error(&leads, None).1.powi(2);
    }
    (between_clusters / between_rows).max(1.0) as f32
}

/// The negative log-likelihood of the ensemble `sum`, which becomes its gradient.
fn loss_and_gradient(sum: &mut Matrix, HeldOut { target, weights, .. }: &HeldOut) -> f32 {
    match target {
        Target::Classes { codes, .. } => {
            let row = |((scores, &class), &weight): ((&mut [f32], &u32), &f32)| {
                let own = scores[class as usize];
                let loss = softmax(scores) - own;
                scores[class as usize] -= 1.0;
                scores.iter_mut().for_each(|slope| *slope *= weight);
                weight * loss
            };
            sum.iter_rows_mut().zip(codes).zip(weights).map(row).sum()
        }
        Target::Numbers(labels) => {
            // Normal errors, at their most likely variance.
            let rows = labels.len() as f32;
            sum.values_mut().iter_mut().zip(labels).for_each(|(value, label)| *value -= label);
            let squares =
                1e-8 + sum.values().iter().zip(weights).map(|(error, w)| w * error * error).sum::<f32>();
            sum.values_mut()
                .iter_mut()
                .zip(weights)
                .for_each(|(error, weight)| *error *= weight * rows / squares);
            0.5 * rows * squares.ln()
        }
    }
}

/// The `priors` of a log's candidates, lowered for those that alone are clearly behind the best.
///
/// Stacking leaves a poor candidate its share as long as the others outvote it on the held-out rows. But a log goes on to
/// where none of its stretches lay, and there they may not. On the walk of `benchmarks/evidence.py`, this takes the pattern
/// "direct" from an accuracy of 0.94 to 0.97.
fn earned_alone(logits: &[&Matrix], priors: &[f32], held_out: &HeldOut) -> Vec<f32> {
    let scoring = if logits[0].columns() > 1 { Scoring::NegBrierScore } else { Scoring::NegMeanSquaredError };
    // Stacking takes their logarithms.
    weigh_by_score(logits, priors, held_out, scoring).into_iter().map(|share| share.max(1e-6)).collect()
}

/// Mirror descent on the objective above, halving the step whenever it fails to descend.
fn stack(scores: &[&Matrix], priors: &[f32], held_out: &HeldOut) -> Vec<f32> {
    let log_priors: Vec<f32> = normalised(priors.to_vec()).into_iter().map(f32::ln).collect();
    let trust = TRUST / design_effect(scores, held_out);
    let evaluate = |shares: Vec<f32>| {
        let mut sum = weighted_sum(scores, &shares);
        let loss = loss_and_gradient(&mut sum, held_out);
        let surprise: Vec<f32> =
            shares.iter().zip(&log_priors).map(|(share, prior)| share.ln() - prior).collect();
        let slope =
            |(scores, surprise): (&&Matrix, &f32)| trust * dot(scores.values(), sum.values()) + surprise;
        let slopes: Vec<f32> = scores.iter().zip(&surprise).map(slope).collect();
        (trust * loss + dot(&shares, &surprise), slopes, shares)
    };
    let ((mut value, mut slopes, mut shares), mut step) = (evaluate(normalised(priors.to_vec())), 0.5);
    for _ in 0..STEPS {
        let mut trial: Vec<f32> =
            shares.iter().zip(&slopes).map(|(share, slope)| share.ln() - step * slope).collect();
        softmax(&mut trial);
        match evaluate(trial) {
            next if next.0 < value => ((value, slopes, shares), step) = (next, (1.2 * step).min(1.0)),
            _ if step < 1e-6 => break,
            _ => step *= 0.5,
        }
    }
    shares
}

/// For a score that has no gradient: a candidate `z` paired standard errors behind the best keeps
/// `exp(−z²/2)` of its prior.
fn weigh_by_score(logits: &[&Matrix], priors: &[f32], held_out: &HeldOut, scoring: Scoring) -> Vec<f32> {
    let terms: Vec<Vec<f64>> = logits
        .iter()
        .map(|logits| scoring.terms(logits, &held_out.target, Some(&held_out.weights)))
        .collect();
    let total = |terms: &&Vec<f64>| terms.iter().sum::<f64>();
    let best = terms.iter().max_by(|a, b| total(a).total_cmp(&total(b))).unwrap_or(&terms[0]);
    let weigh =
        |(terms, prior): (&Vec<f64>, &f32)| prior * (-0.5 * held_out.lead(best, terms).powi(2)).exp() as f32;
    normalised(terms.iter().zip(priors).map(weigh).collect())
}
