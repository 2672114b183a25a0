//! Counts and amounts, with a log link and a variance in proportion to `mean^power`.
//!
//! Learners fit a *working label* by least squares: the standardised `ln(amount + shift)`. So each of them, and every task's
//! effect, multiplies. The exponential of such a fit is a geometric mean, which is too low. So scores are judged, and in the end
//! predicted, through the [`MeanMap`] that has the least deviance on held-out rows and gives their total.
//!
//! Amounts here are multiples of the mean label.

use serde::{Deserialize, Serialize};

use super::{
    Extrapolation, FittedCalibration, Likelihood, Link, MeanMap, Measure, Normal, Scoring, Scorings, Target,
};
use crate::matrix::Matrix;
use crate::net::Loss;

/// No logarithm of a mean is below this, so that every deviance is finite.
pub const LEAST_LOG: f64 = -30.0;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tweedie {
    /// 1 for Poisson's errors, 2 for gamma's, or between them.
    pub power: f64,
    /// The working label is `(ln(amount + shift) − centre) / scale`.
    pub shift: f64,
    pub centre: f64,
    pub scale: f64,
    /// The change of `ln(mean)` for one of the working label, if all amounts grow by one factor.
    pub usual_slope: f64,
    /// The logarithm of the largest label, rounded up.
    pub limit: f64,
}

/// The deviance of one `amount` from a `mean`, for a `power` of 0, or from 1 to 2.
pub fn deviance(amount: f64, mean: f64, power: f64) -> f64 {
    let ratio = amount / mean;
    let half = match power {
        0.0 => 0.5 * (amount - mean).powi(2),
        1.0 => amount * ratio.max(f64::MIN_POSITIVE).ln() - amount + mean,
        2.0 => ratio - 1.0 - ratio.ln().max(LEAST_LOG),
        _ => {
            let (one, two) = (1.0 - power, 2.0 - power);
            mean.powf(two) * (ratio.powf(two) / (one * two) - ratio / one + two.recip())
        }
    };
    (2.0 * half).max(0.0)
}

pub(crate) fn weighted_mean(values: impl Iterator<Item = f64>, weights: &[f32]) -> f64 {
    let sum: f64 = values.zip(weights).map(|(value, &weight)| value * f64::from(weight)).sum();
    sum / weights.iter().map(|&weight| f64::from(weight)).sum::<f64>().max(f64::MIN_POSITIVE)
}

impl Tweedie {
    /// For these `amounts`, of which one at least is positive.
    pub fn of(amounts: &[f64], weights: &[f32], power: f64) -> Self {
        let mut positive: Vec<f64> = amounts.iter().copied().filter(|&amount| amount > 0.0).collect();
        positive.sort_unstable_by(f64::total_cmp);
        // Without zeros the shift hardly shows. With many, it is one of the least of the others, so that a zero lies about as
        // far below them as they lie from each other.
        let zero_share = (1.0 - positive.len() as f64 / amounts.len() as f64).min(0.25);
        let quantile = positive[positive.len() / 20];
        // It is rounded, as the limit is, so that the file gives no label away.
        let shift = (quantile * (0.1 + 3.6 * zero_share)).log2().round().exp2();
        let limit = (4.0 * positive[positive.len() - 1].ln()).ceil() / 4.0;

        let logs = || amounts.iter().map(|amount| (amount + shift).ln());
        let centre = weighted_mean(logs(), weights);
        let scale = weighted_mean(logs().map(|log| (log - centre).powi(2)), weights).sqrt().max(1e-3);
        let response = weighted_mean(amounts.iter().map(|amount| amount / (amount + shift)), weights);
        Self { power, shift, centre, scale, usual_slope: scale / response.max(1e-6), limit }
    }

    pub fn working_label(&self, amount: f64) -> f32 {
        (((amount + self.shift).ln() - self.centre) / self.scale) as f32
    }

    /// The amount of a working `label`, plus the shift.
    pub fn shifted_amount(&self, label: f64) -> f64 {
        (self.centre + self.scale * label).min(-LEAST_LOG).exp()
    }

    /// The inverse of [`working_label`](Self::working_label). What is 0 but for its rounding is 0.
    pub fn amount(&self, label: f64) -> f64 {
        let amount = self.shifted_amount(label) - self.shift;
        if amount < 1e-5 * self.shift { 0.0 } else { amount }
    }

    /// The amounts of these `labels`, none of which is missing.
    pub fn amounts(&self, labels: &Target) -> Vec<f64> {
        labels.labels().values().iter().map(|&label| self.amount(label.into())).collect()
    }

    /// The means of held-out `scores` under their best map.
    pub fn best_means(&self, scores: &[f32], amounts: &[f64], weights: &[f32]) -> Vec<f64> {
        let map = MeanMap::fit_roughly(self, scores, amounts, weights);
        scores.iter().map(|&score| map.mean(self, score)).collect()
    }

    /// Held-out `scores`, less their mean error. The model of all labels has none, however times or tasks have moved.
    pub fn unbiased(scores: &Matrix, labels: &Target, weights: &[f32]) -> Vec<f32> {
        let errors =
            scores.values().iter().zip(labels.labels().values()).map(|(own, label)| f64::from(own - label));
        let bias = weighted_mean(errors, weights) as f32;
        scores.values().iter().map(|score| score - bias).collect()
    }

    /// What must be added to the `other` scores of some rows for their total, under the map that suits their `own` ones.
    pub fn shift_between(&self, [own, other]: [&Matrix; 2], labels: &Target, weights: &[f32]) -> f32 {
        let amounts = self.amounts(labels);
        let map = MeanMap::fit(self, &Self::unbiased(own, labels, weights), &amounts, weights);
        let total = weighted_mean(amounts.into_iter(), weights);
        map.shift_for_total(self, &Self::unbiased(other, labels, weights), total, weights)
    }

    pub fn is_valid(&self) -> bool {
        (1.0..=2.0).contains(&self.power)
            && [self.shift, self.scale, self.usual_slope].iter().all(|&value| value > 0.0)
            && self.limit < -LEAST_LOG
    }
}

/// To learners, its working labels are normal numbers.
impl Likelihood for Tweedie {
    fn link(&self) -> Link {
        Link::Identity
    }

    fn network_loss(&self) -> Loss {
        Loss::Squared
    }

    /// At the most likely dispersion, the loss of `n` rows is `n/2 · ln Σ weight · deviance`.
    fn loss_and_gradient(&self, scores: &mut Matrix, labels: &Target, weights: &[f32]) -> f32 {
        let amounts = self.amounts(labels);
        let map = MeanMap::fit_roughly(self, scores.values(), &amounts, weights);
        let mut total = 1e-8;
        // The intercept keeps the total, so the gradient loses its part along each row's share of that.
        let mut slopes = Vec::new();
        let mut shares = Vec::new();
        let mut rates = Vec::new();
        for ((&score, &amount), &weight) in scores.values().iter().zip(&amounts).zip(weights) {
            let (mean, gain) = map.mean_and_gain(self, map.term(self, score));
            rates.push(map.log_slope(self, score));
            total += f64::from(weight) * deviance(amount, mean, self.power);
            slopes.push(f64::from(weight) * gain * (mean - amount) * mean.powf(1.0 - self.power));
            shares.push(f64::from(weight) * gain * mean);
        }
        let along_total = slopes.iter().sum::<f64>() / shares.iter().sum::<f64>().max(1e-30);
        let rows = amounts.len() as f64;
        for (row, score) in scores.values_mut().iter_mut().enumerate() {
            *score = (rates[row] * (slopes[row] - along_total * shares[row]) * rows / total) as f32;
        }
        (0.5 * rows * total.ln()) as f32
    }

    fn uninformed_scores(&self, link: Link, labels: &Target, weights: &[f32]) -> Vec<f32> {
        Normal.uninformed_scores(link, labels, weights)
    }

    /// Scores stay those of working labels, since tasks' effects and intervals are fitted to what they leave.
    fn calibrate(
        &self,
        evidence: &Matrix,
        link: Link,
        uninformed: &[f32],
        labels: &Target,
        weights: &[f32],
    ) -> FittedCalibration {
        Normal.calibrate(evidence, link, uninformed, labels, weights)
    }

    fn conformal_score(&self, mean: &[f32], label: f32) -> f32 {
        Normal.conformal_score(mean, label)
    }

    fn extrapolation(&self) -> Extrapolation {
        Extrapolation::Guarded
    }

    fn scorings(&self) -> Scorings {
        Scorings {
            automatic: Scoring::D2,
            logarithmic: Scoring::D2,
            quadratic: Scoring::D2,
            ..Normal.scorings()
        }
    }

    fn measures(&self) -> &'static [Measure] {
        Normal.measures()
    }
}
