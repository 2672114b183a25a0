//! From the candidates' held-out scores to the weights of their blend.
//!
//! With few labels the winner of a search is mostly luck. So the shares `w` start at a prior and move
//! only as far as the held-out rows push them: they minimise `TRUST · loss(Σ w·scores) + KL(w ‖ prior)`,
//! with the loss summed over rows. With many labels this is stacking; with none it is the prior.

use crate::Scoring;
use crate::data::Target;
use crate::linear::{dot, fit_sharpness_beside, softmax};
use crate::matrix::Matrix;

/// How much one held-out row counts, next to the prior. It is below 1 because folds share training rows.
const TRUST: f32 = 0.4;
/// A candidate with a smaller share is left out, to keep the model small.
const SMALLEST_SHARE: f32 = 0.02;
const STEPS: usize = 150;

/// Held-out labelled rows.
pub struct HeldOut {
    /// Their labels.
    pub target: Target,
    /// Their weights, with mean 1.
    pub weights: Vec<f32>,
    /// The [`log_shares`](super::learner::log_shares) of the classes.
    pub log_shares: Vec<f32>,
}

/// `Σ factor · scores + prior_weight · log_shares`.
#[derive(Debug, Clone)]
pub struct Mix {
    /// Each candidate's share, summing to 1.
    pub shares: Vec<f32>,
    /// Each candidate's share times its calibration.
    pub factors: Vec<f32>,
    /// The weight of the classes' shares.
    pub prior_weight: f32,
}

impl Mix {
    /// The blend of the candidates' `scores`.
    pub fn apply(&self, scores: &[&Matrix], log_shares: &[f32]) -> Matrix {
        let mut sum = weighted_sum(scores, &self.factors);
        sum.add_to_rows(&log_shares.iter().map(|log| self.prior_weight * log).collect::<Vec<_>>());
        sum
    }

    /// One candidate alone, calibrated.
    pub fn alone(scores: &Matrix, held_out: &HeldOut) -> Self {
        let (factor, prior_weight) = calibrate(scores, held_out);
        Self { shares: vec![1.0], factors: vec![factor], prior_weight }
    }

    /// The blend when no row can be held out: each candidate at its prior share and its usual factor.
    pub fn unvalidated(priors: &[f32], usual_factors: &[f32]) -> Self {
        let shares = normalised(priors.to_vec());
        Self {
            factors: shares.iter().zip(usual_factors).map(|(a, b)| a * b).collect(),
            shares,
            prior_weight: 1.0,
        }
    }

    /// Calibrates each candidate, shares the weight among them, and calibrates the result.
    pub fn fit(scores: &[&Matrix], priors: &[f32], held_out: &HeldOut, scoring: Scoring) -> Self {
        let alone: Vec<Self> = scores.iter().map(|scores| Self::alone(scores, held_out)).collect();
        let calibrated: Vec<Matrix> = alone
            .iter()
            .zip(scores)
            .map(|(alone, scores)| alone.apply(&[scores], &held_out.log_shares))
            .collect();
        let calibrated: Vec<&Matrix> = calibrated.iter().collect();
        let shares = match scoring {
            Scoring::Auto => stack(&calibrated, priors, held_out),
            _ => weigh_by_score(&calibrated, priors, held_out, scoring),
        };
        let least = SMALLEST_SHARE.min(shares.iter().copied().fold(0.0, f32::max));
        let shares =
            normalised(shares.into_iter().map(|share| if share < least { 0.0 } else { share }).collect());
        let factors: Vec<f32> =
            shares.iter().zip(&alone).map(|(share, alone)| share * alone.factors[0]).collect();
        let (sharpness, prior_weight) = calibrate(&weighted_sum(scores, &factors), held_out);
        Self { shares, factors: factors.into_iter().map(|factor| sharpness * factor).collect(), prior_weight }
    }
}

fn weighted_sum(scores: &[&Matrix], factors: &[f32]) -> Matrix {
    let mut sum = Matrix::zeros(scores[0].rows(), scores[0].columns());
    scores.iter().zip(factors).for_each(|(scores, &factor)| sum.add_scaled(factor, scores));
    sum
}

fn normalised(mut shares: Vec<f32>) -> Vec<f32> {
    let total: f32 = shares.iter().sum();
    shares.iter_mut().for_each(|share| *share /= total);
    shares
}

/// The factor on the scores and the weight of the classes' shares that give the least log loss.
/// With two classes this is Platt scaling. Numbers are left as they are.
fn calibrate(scores: &Matrix, HeldOut { target, weights, log_shares }: &HeldOut) -> (f32, f32) {
    let Target::Classes { codes, .. } = target else { return (1.0, 0.0) };
    let mut prior_weight = 1.0;
    let offsets = |prior_weight: f32| log_shares.iter().map(|log| prior_weight * log).collect::<Vec<_>>();
    let mut factor = fit_sharpness_beside(scores, &offsets(prior_weight), codes, Some(weights));
    if dot(log_shares, log_shares) < 1e-6 {
        return (factor, prior_weight);
    }
    for _ in 0..5 {
        // A damped Newton step in the prior's weight, which a weak penalty holds near 1.
        let (mut slope, mut curvature) = (0.1 * (prior_weight - 1.0), 0.1);
        let mut row_scores = vec![0.0; log_shares.len()];
        for ((row, &class), weight) in scores.iter_rows().zip(codes).zip(weights) {
            let logits = row.iter().zip(log_shares).map(|(score, log)| factor * score + prior_weight * log);
            row_scores.iter_mut().zip(logits).for_each(|(out, logit)| *out = logit);
            softmax(&mut row_scores);
            let mean = dot(&row_scores, log_shares);
            slope += weight * (mean - log_shares[class as usize]);
            curvature += weight
                * row_scores.iter().zip(log_shares).map(|(p, log)| p * (log - mean).powi(2)).sum::<f32>();
        }
        prior_weight -= (1.3 * slope / curvature).clamp(-1.0, 1.0);
        factor = fit_sharpness_beside(scores, &offsets(prior_weight), codes, Some(weights));
    }
    (factor, prior_weight)
}

/// The negative log-likelihood of the blend `sum`, which becomes its gradient.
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

/// Mirror descent on the objective above, halving the step whenever it fails to descend.
fn stack(scores: &[&Matrix], priors: &[f32], held_out: &HeldOut) -> Vec<f32> {
    let log_priors: Vec<f32> = normalised(priors.to_vec()).into_iter().map(f32::ln).collect();
    let evaluate = |shares: Vec<f32>| {
        let mut sum = weighted_sum(scores, &shares);
        let loss = loss_and_gradient(&mut sum, held_out);
        let surprise: Vec<f32> =
            shares.iter().zip(&log_priors).map(|(share, prior)| share.ln() - prior).collect();
        let slope =
            |(scores, surprise): (&&Matrix, &f32)| TRUST * dot(scores.values(), sum.values()) + surprise;
        let slopes: Vec<f32> = scores.iter().zip(&surprise).map(slope).collect();
        (TRUST * loss + dot(&shares, &surprise), slopes, shares)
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
fn weigh_by_score(scores: &[&Matrix], priors: &[f32], held_out: &HeldOut, scoring: Scoring) -> Vec<f32> {
    let terms: Vec<Vec<f64>> = scores
        .iter()
        .map(|scores| scoring.terms(scores, &held_out.target, Some(&held_out.weights)))
        .collect();
    let total = |terms: &&Vec<f64>| terms.iter().sum::<f64>();
    let best = terms.iter().max_by(|a, b| total(a).total_cmp(&total(b))).unwrap_or(&terms[0]);
    let weigh = |(terms, prior): (&Vec<f64>, &f32)| {
        let (behind, error) = mean_and_error(&best.iter().zip(terms).map(|(a, b)| a - b).collect::<Vec<_>>());
        prior * (-0.5 * (behind / error.max(1e-12)).powi(2)).exp() as f32
    };
    normalised(terms.iter().zip(priors).map(weigh).collect())
}

/// The mean of independent terms, and its standard error.
pub fn mean_and_error(terms: &[f64]) -> (f64, f64) {
    let count = terms.len() as f64;
    let mean = terms.iter().sum::<f64>() / count;
    (
        mean,
        (terms.iter().map(|term| (term - mean).powi(2)).sum::<f64>() / (count * (count - 1.0).max(1.0)))
            .sqrt(),
    )
}
