//! From the candidates' out-of-fold scores to the weights of their ensemble.
//!
//! With few labels the winner of a search is mostly luck. So the shares `w` start at a prior and move only as far as
//! the held-out rows push them: they minimise `TRUST · loss(Σ w·logits) / design effect + KL(w ‖ prior)`, with the loss
//! summed over rows. With many labels this is stacking; with none it is the prior.

use super::HeldOut;
use crate::likelihood::{FittedCalibration, Scoring};
use crate::linear::{dot, softmax};
use crate::matrix::Matrix;
use crate::side::MainLoss;
use crate::uncertainty::mean_and_error;

/// How much one independent held-out row counts, next to the prior. It is below 1 because folds share training rows.
const TRUST: f32 = 0.2;
/// A candidate whose loss is 19% above the best one's keeps half of its prior. On the tables of `benchmarks/ablation.py`, 3 to 10 do alike.
const LOSS_POWER: i32 = 4;
/// This is added to each Brier score, as a share of a constant guess's. Smaller ones come from a handful of rows, so their ratios are luck.
const CLASS_LOSS_FLOOR: f64 = 0.2;
const STEPS: usize = 150;
/// The factor that turns least-squares scores of classes into logits, when no row can be held out to fit it. A score
/// one whole unit ahead then has odds of e⁵, or 150 to 1.
const DEFAULT_INVERSE_TEMPERATURE: f32 = 5.0;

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
    pub const PER_TASK: Self = Self { max_members: 8, min_share: 0.04 };
}

/// What is known of a candidate before any row is held out.
#[derive(Debug, Clone, Copy)]
pub struct Prior {
    /// Its share, relative to the others'.
    pub share: f32,
    /// The loss that it is fitted under, which gives the scale of its evidence.
    pub loss: MainLoss,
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

    /// The weights when no row can be held out: each candidate at its prior share.
    pub fn unvalidated(priors: &[Prior], classifies: bool) -> Self {
        let shares = normalised(priors.iter().map(|prior| prior.share).collect());
        let factor = |(share, prior): (&f32, &Prior)| {
            let needs_logits = classifies && prior.loss == MainLoss::Squared;
            share * if needs_logits { DEFAULT_INVERSE_TEMPERATURE } else { 1.0 }
        };
        let factors = shares.iter().zip(priors).map(factor).collect();
        Self { shares, factors, prior_weight: 1.0 }
    }

    /// Calibrates each candidate, shares the weight among them, and calibrates the result.
    pub fn fit(
        evidence: &[&Matrix],
        priors: &[Prior],
        held_out: &HeldOut,
        scoring: Scoring,
        size: EnsembleSize,
    ) -> Self {
        let alone: Vec<_> = evidence
            .iter()
            .zip(priors)
            .map(|(evidence, prior)| held_out.calibrate(evidence, prior.loss))
            .collect();
        let priors = &priors.iter().map(|prior| prior.share).collect::<Vec<_>>();
        let logits: Vec<Matrix> = alone
            .iter()
            .zip(evidence)
            .map(|(alone, evidence)| alone.with(&held_out.log_shares).apply(evidence))
            .collect();
        let logits: Vec<&Matrix> = logits.iter().collect();
        let shares = match scoring {
            Scoring::Auto => stack(&logits, &earned_alone(&logits, priors, held_out), held_out),
            _ => weigh_by_score(&logits, priors, held_out, scoring),
        };
        let shares = pruned(shares, size);
        let factors: Vec<f32> =
            shares.iter().zip(&alone).map(|(share, alone)| share * alone.inverse_temperature).collect();
        let FittedCalibration { inverse_temperature, prior_weight } =
            held_out.calibrate(&weighted_sum(evidence, &factors), MainLoss::Auto);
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
        if rank >= size.max_members || shares[place] < least {
            shares[place] = 0.0;
        }
    }
    normalised(shares)
}

/// How many held-out rows are worth one independent row (Kish, 1965). Rows of one task or group favour the same
/// candidates, so this is the variance of the candidates' leads between clusters over that between rows.
fn design_effect(logits: &[&Matrix], held_out: &HeldOut) -> f32 {
    let scoring = held_out.target.likelihood().scorings().logarithmic;
    let terms = |logits: &Matrix| held_out.terms(logits, scoring);
    let of_mean = terms(&weighted_sum(logits, &normalised(vec![1.0; logits.len()])));
    let mut between_clusters = 1e-30;
    let mut between_rows = 1e-30;
    for logits in logits {
        let leads: Vec<f64> = terms(logits).iter().zip(&of_mean).map(|(own, mean)| own - mean).collect();
        between_clusters += mean_and_error(&leads, Some(&held_out.clusters)).1.powi(2);
        between_rows += mean_and_error(&leads, None).1.powi(2);
    }
    (between_clusters / between_rows).max(1.0) as f32
}

/// The `priors`, lowered for the candidates that alone are far behind the best.
///
/// Stacking leaves a poor candidate its share as long as the others outvote it on the held-out rows, and on new rows they may not.
/// A ratio of losses needs no standard error, of which a few labels or tasks say little.
fn earned_alone(logits: &[&Matrix], priors: &[f32], held_out: &HeldOut) -> Vec<f32> {
    let floor = if held_out.target.classes().is_some() { CLASS_LOSS_FLOOR } else { 1e-12 };
    let losses: Vec<f64> = logits.iter().map(|logits| held_out.loss_share(logits) + floor).collect();
    let least = losses.iter().copied().fold(f64::INFINITY, f64::min);
    // Stacking takes their logarithms.
    let earned = |(prior, loss): (&f32, &f64)| (prior * (least / loss).powi(LOSS_POWER) as f32).max(1e-12);
    priors.iter().zip(&losses).map(earned).collect()
}

/// The objective above at some `shares`.
struct Point {
    shares: Vec<f32>,
    value: f32,
    slopes: Vec<f32>,
}

/// Mirror descent on the objective above, halving the step whenever it fails to descend.
fn stack(scores: &[&Matrix], priors: &[f32], held_out: &HeldOut) -> Vec<f32> {
    let HeldOut { target, weights, .. } = held_out;
    let priors = normalised(priors.to_vec());
    let trust = TRUST / design_effect(scores, held_out);
    let evaluate = |shares: Vec<f32>| {
        let mut gradient = weighted_sum(scores, &shares);
        let loss = target.likelihood().loss_and_gradient(&mut gradient, target, weights);
        let log_ratios: Vec<f32> =
            shares.iter().zip(&priors).map(|(share, prior)| share.ln() - prior.ln()).collect();
        let slope = |at: usize| trust * dot(scores[at].values(), gradient.values()) + log_ratios[at];
        let slopes = (0..scores.len()).map(slope).collect();
        Point { value: trust * loss + dot(&shares, &log_ratios), slopes, shares }
    };
    let mut best = evaluate(priors.clone());
    let mut step = 0.5;
    for _ in 0..STEPS {
        let mut shares: Vec<f32> =
            best.shares.iter().zip(&best.slopes).map(|(share, slope)| share.ln() - step * slope).collect();
        softmax(&mut shares);
        let next = evaluate(shares);
        if next.value < best.value {
            best = next;
            step = (1.2 * step).min(1.0);
        } else if step < 1e-6 {
            break;
        } else {
            step *= 0.5;
        }
    }
    best.shares
}

/// For a score that has no gradient: a candidate `z` paired standard errors behind the best keeps
/// `exp(−z²/2)` of its prior.
fn weigh_by_score(logits: &[&Matrix], priors: &[f32], held_out: &HeldOut, scoring: Scoring) -> Vec<f32> {
    let terms: Vec<Vec<f64>> = logits.iter().map(|logits| held_out.terms(logits, scoring)).collect();
    let total = |terms: &&Vec<f64>| terms.iter().sum::<f64>();
    let best = terms.iter().max_by(|a, b| total(a).total_cmp(&total(b))).unwrap_or(&terms[0]);
    let weigh =
        |(terms, prior): (&Vec<f64>, &f32)| prior * (-0.5 * held_out.lead(best, terms).powi(2)).exp() as f32;
    normalised(terms.iter().zip(priors).map(weigh).collect())
}
