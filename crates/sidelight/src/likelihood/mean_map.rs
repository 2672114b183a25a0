//! From a score under a log link to a mean: `ln(mean) = intercept + slope · term`, which levels off past the largest label.
//!
//! The term is the score itself, so that the mean never comes near 0. That suits noisy counts. But where the inputs say
//! when a label is 0, or one task has a hundredth of another's counts, the shift of the working label must be taken off
//! again. The term is then the logarithm of the amount `u` that the score stands for, bent so that it stays positive:
//!
//! ```text
//! ln((u + √(u² + 4 · bend²)) / 2)
//! ```
//!
//! Held-out rows choose between the two, and the bend.

use std::f64::consts::LN_2;

use serde::{Deserialize, Serialize};

use super::tweedie::{LEAST_LOG, Tweedie, deviance, weighted_mean};

/// The logarithm of a mean levels off this far past that of the largest label: at twice that label. A slope that was learned
/// among small towns would otherwise give a city a billion cases. `benchmarks/amounts.py` measures this and the next.
pub const HEADROOM: f64 = LN_2;
/// The standard deviation of the prior on a map's slope, as a share of the usual slope.
const SLOPE_PRIOR: f64 = 0.15;
const NEWTON_STEPS: usize = 4;
/// The bends that are tried, as the number of times that the shift is halved. A search tries only one.
const HALVINGS: [i32; 4] = [1, 2, 4, 6];
const ROUGH_HALVINGS: [i32; 1] = [3];
/// What each halving costs in log-likelihood. A few labels cannot show that a mean is nearly 0.
const COST_OF_HALVING: f64 = 0.5;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct MeanMap {
    pub intercept: f64,
    pub slope: f64,
    /// `None` if the term is the score.
    pub bend: Option<f64>,
}

impl MeanMap {
    /// The map where no row could be held out. A score that says nothing gets the mean label.
    pub fn usual(tweedie: &Tweedie) -> Self {
        Self { intercept: 0.0, slope: tweedie.usual_slope, bend: None }
    }

    /// The map for held-out `scores` of these `amounts`.
    pub fn fit(tweedie: &Tweedie, scores: &[f32], amounts: &[f64], weights: &[f32]) -> Self {
        Self::best_of(&HALVINGS, tweedie, scores, amounts, weights)
    }

    /// The same with less choice, for each step of a search.
    pub fn fit_roughly(tweedie: &Tweedie, scores: &[f32], amounts: &[f64], weights: &[f32]) -> Self {
        Self::best_of(&ROUGH_HALVINGS, tweedie, scores, amounts, weights)
    }

    fn best_of(
        halvings: &[i32],
        tweedie: &Tweedie,
        scores: &[f32],
        amounts: &[f64],
        weights: &[f32],
    ) -> Self {
        let mut best = Self::usual(tweedie).fitted(tweedie, scores, amounts, weights);
        // Without zeros, the shift is too small to matter.
        if !amounts.contains(&0.0) {
            return best.0;
        }
        for &halvings in halvings {
            let start =
                Self { intercept: 0.0, slope: 1.0, bend: Some(tweedie.shift * 0.5f64.powi(halvings)) };
            let (map, loss) = start.fitted(tweedie, scores, amounts, weights);
            let loss = loss + COST_OF_HALVING * f64::from(halvings);
            if loss < best.1 {
                best = (map, loss);
            }
        }
        best.0
    }

    /// With the slope of least deviance under a prior around its own, by Fisher's scoring. Its loss comes with it.
    fn fitted(self, tweedie: &Tweedie, scores: &[f32], amounts: &[f64], weights: &[f32]) -> (Self, f64) {
        let terms: Vec<f64> = scores.iter().map(|&score| self.term(tweedie, score)).collect();
        let total = weighted_mean(amounts.iter().copied(), weights);
        let mut map = self.with_total(tweedie, &terms, total, weights);
        let precision = (SLOPE_PRIOR * self.slope).powi(-2);
        for _ in 0..NEWTON_STEPS {
            // Sums of the information and of the gradient, times the term to the powers 0, 1 and 2.
            let mut information = [1e-30, 0.0, 0.0];
            let mut gradient = [0.0; 2];
            let mut pearson = 1e-30;
            for ((&term, amount), &weight) in terms.iter().zip(amounts).zip(weights) {
                let (mean, gain) = map.mean_and_gain(tweedie, term);
                let own = f64::from(weight) * mean.powf(2.0 - tweedie.power);
                let residual = amount / mean - 1.0;
                let powers = [1.0, term, term * term];
                information.iter_mut().zip(powers).for_each(|(sum, x)| *sum += own * gain * gain * x);
                gradient.iter_mut().zip(powers).for_each(|(sum, x)| *sum += own * gain * residual * x);
                pearson += own * residual * residual;
            }
            let dispersion = pearson / terms.len() as f64;
            let middle = information[1] / information[0];
            let slope =
                (gradient[1] - middle * gradient[0]) / dispersion - precision * (map.slope - self.slope);
            let curvature = (information[2] - middle * information[1]).max(0.0) / dispersion + precision;
            let step = (slope / curvature).clamp(-0.3 * map.slope, 0.3 * map.slope);
            let moved = Self { intercept: map.intercept - middle * step, slope: map.slope + step, ..map };
            map = moved.with_total(tweedie, &terms, total, weights);
            if step.abs() < 1e-2 * self.slope {
                break;
            }
        }
        let of_row = |(&term, &amount)| deviance(amount, map.mean_and_gain(tweedie, term).0, tweedie.power);
        let mean_deviance = weighted_mean(terms.iter().zip(amounts).map(of_row), weights).max(1e-12);
        (map, 0.5 * terms.len() as f64 * mean_deviance.ln())
    }

    /// With the intercept at which the means of these `terms` have this `total` for each unit of weight.
    fn with_total(mut self, tweedie: &Tweedie, terms: &[f64], total: f64, weights: &[f32]) -> Self {
        for _ in 0..4 * NEWTON_STEPS {
            let found = weighted_mean(terms.iter().map(|&term| self.mean_and_gain(tweedie, term).0), weights);
            let step = (total.max(1e-6) / found).ln();
            self.intercept += step;
            if step.abs() < 1e-4 {
                break;
            }
        }
        self
    }

    /// What must be added to these `scores` for their means to have this `total` for each unit of weight.
    pub fn shift_for_total(self, tweedie: &Tweedie, scores: &[f32], total: f64, weights: &[f32]) -> f32 {
        // Scores have a standard deviation of 1 at most, and the total rises with the shift.
        let [mut least, mut most] = [-8f32, 8.0];
        while most - least > 1e-4 {
            let middle = f32::midpoint(least, most);
            let found = weighted_mean(scores.iter().map(|score| self.mean(tweedie, score + middle)), weights);
            if found < total { least = middle } else { most = middle }
        }
        least
    }

    /// What the logarithm of a `score`'s mean is a line in.
    pub fn term(self, tweedie: &Tweedie, score: f32) -> f64 {
        let Some(bend) = self.bend else { return score.into() };
        let amount = tweedie.shifted_amount(score.into()) - tweedie.shift;
        bend.ln() + (0.5 * amount / bend).asinh()
    }

    /// The derivative of the logarithm of a mean, before that levels off, by its `score`.
    pub fn log_slope(self, tweedie: &Tweedie, score: f32) -> f64 {
        let Some(bend) = self.bend else { return self.slope };
        let shifted = tweedie.shifted_amount(score.into());
        self.slope * tweedie.scale * shifted / (shifted - tweedie.shift).hypot(2.0 * bend)
    }

    /// The mean of a `term`, and the derivative of its logarithm by the one that does not level off.
    pub fn mean_and_gain(self, tweedie: &Tweedie, term: f64) -> (f64, f64) {
        let log = self.intercept + self.slope * term;
        if log <= tweedie.limit {
            return (log.max(LEAST_LOG).exp(), 1.0);
        }
        let used = ((log - tweedie.limit) / HEADROOM).tanh();
        ((tweedie.limit + HEADROOM * used).exp(), 1.0 - used * used)
    }

    pub fn mean(self, tweedie: &Tweedie, score: f32) -> f64 {
        self.mean_and_gain(tweedie, self.term(tweedie, score)).0
    }

    /// The score that has this `mean`, if that did not level off; or a very low one, if none has so little.
    pub fn score(self, tweedie: &Tweedie, mean: f64) -> f32 {
        let term = (mean.ln() - self.intercept) / self.slope;
        let Some(bend) = self.bend else { return term as f32 };
        tweedie.working_label((2.0 * bend * (term - bend.ln()).sinh()).max(-0.9 * tweedie.shift))
    }

    pub fn is_valid(self) -> bool {
        self.slope > 0.0 && self.bend.is_none_or(|bend| bend > 0.0)
    }
}
