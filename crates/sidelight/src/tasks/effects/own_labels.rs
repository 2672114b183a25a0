//! A task's effect from its own labels: its level and its slopes, shrunk by the variances that all tasks showed.
//!
//! Levels follow Student's t, so a task that lies far from the others is believed. With time, labels count less as they age, and
//! those from before a shift in the task's level hardly at all.

use serde::{Deserialize, Serialize};

use super::{OffsetPrior, OffsetProblem, residuals};
use crate::Result;
use crate::linear::{Affine, column_means, dot};
use crate::matrix::Matrix;
use crate::tasks::{Features, HeadLearner, History, Labelled};

/// The chance that a task's level has shifted between its first label and its last.
const SHIFT_CHANCE: f64 = 0.1;
/// A shift's variance is one of these multiples of the noise's, with equal chances.
const SHIFT_VARIANCES: [f64; 2] = [1.0, 25.0];
/// The degrees of freedom of the levels' t distribution: the usual choice for robust regression (Lange, Little and Taylor, 1989).
const FREEDOM: f64 = 4.0;

/// How tasks differ from the model that they share.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Effects {
    /// What the slopes are on.
    pub features: Features,
    /// As in [`OffsetPrior`].
    pub level: f64,
    pub slopes: f64,
    pub relevances: Vec<f32>,
    /// The variance of the noise.
    pub noise: f64,
    /// The time in which a label loses half its weight, counted back from the task's latest.
    pub half_life: Option<f64>,
    /// Whether labels from before a shift are discounted.
    pub follows_shifts: bool,
}

/// One task's effect.
pub struct OwnEffect {
    pub offset: Affine,
    /// One [`History`] for all its labels, under which they give the same level. It is empty if they have no times.
    pub history: Vec<f64>,
}

impl Effects {
    /// For tasks whose level and slopes are each worth `penalty` rows, whatever the noise.
    pub fn of_penalty(features: Features, penalty: f64) -> Self {
        let OffsetPrior { level, slopes, .. } = OffsetPrior::of_penalty(penalty);
        Self {
            features,
            level,
            slopes,
            relevances: Vec::new(),
            noise: 0.0,
            half_life: None,
            follows_shifts: false,
        }
    }

    /// The effect of the task that has these `labelled` rows. `problem` has their features and their scores.
    pub fn fit(
        &self,
        problem: OffsetProblem<'_>,
        labelled: &Labelled,
        learner: HeadLearner,
    ) -> Result<OwnEffect> {
        let (mut scores, mut weights, history) =
            (problem.scores.clone(), labelled.weights.to_vec(), &labelled.history);
        let (plain, latest) = (residuals(&labelled.targets, &scores, learner), history.latest());
        for (row, weight) in weights.iter_mut().enumerate().take(history.rows()) {
            *weight *= history.trust(row) * history.fade(row, latest, self.half_life);
            scores
                .row_mut(row)
                .iter_mut()
                .zip(history.shift(row))
                .for_each(|(score, &shift)| *score -= shift as f32);
        }
        let residuals = residuals(&labelled.targets, &scores, learner);
        if self.follows_shifts && self.noise > 0.0 && history.rows() > 1 {
            self.discount_before_shifts(&residuals, history, &mut weights);
        }
        let (level, weight) = (
            column_means(&residuals, Some(&weights)),
            weights.iter().map(|&own| f64::from(own)).sum::<f64>(),
        );
        let prior = OffsetPrior {
            level: self.level_variance(&level, weight),
            slopes: self.slopes,
            relevances: &self.relevances,
        };
        let offset = OffsetProblem { scores: &scores, ..problem }.solve(
            &labelled.targets,
            &weights,
            learner,
            prior,
        )?;
        let shift =
            level.iter().zip(column_means(&plain, Some(&labelled.weights))).map(|(now, all)| now - all);
        let summary = [latest, weight / labelled.weight()].into_iter().chain(shift);
        Ok(OwnEffect { offset, history: summary.filter(|_| history.rows() > 0).collect() })
    }

    /// The variance of one task's level, given its `mean` residual over labels of this total `weight`: the fixed point of
    /// expectation maximisation under Student's t.
    fn level_variance(&self, mean: &[f64], weight: f64) -> f64 {
        if self.noise == 0.0 {
            return self.level;
        }
        let (outputs, squares) = (mean.len() as f64, dot(mean, mean) / self.noise);
        (0..12).fold(self.level.max(squares / outputs), |variance, _| {
            let believed = variance * weight / (1.0 + variance * weight);
            (FREEDOM * self.level + believed * believed * squares + outputs * variance * (1.0 - believed))
                / (FREEDOM + outputs)
        })
    }

    /// Multiplies each label's weight by the chance that the level has not shifted since, under a model with at most one shift.
    fn discount_before_shifts(&self, residuals: &Matrix, history: &History, weights: &mut [f32]) {
        let mut order: Vec<usize> = (0..weights.len()).collect();
        order.sort_by(|&a, &b| history.time(a).total_cmp(&history.time(b)));
        let moments: Vec<&[usize]> = order.chunk_by(|&a, &b| history.time(a) == history.time(b)).collect();
        let (all, mean) =
            (weights.iter().map(|&own| f64::from(own)).sum::<f64>(), column_means(residuals, Some(weights)));
        let (mut before, mut excess, mut odds) = (0.0, vec![0.0; mean.len()], Vec::new());
        for moment in &moments[..moments.len() - 1] {
            for &row in *moment {
                before += f64::from(weights[row]);
                let own = residuals.row(row).iter().zip(&mean);
                excess.iter_mut().zip(own).for_each(|(sum, (&own, mean))| {
                    *sum += f64::from(weights[row]) * (f64::from(own) - mean)
                });
            }
            // The variance of the step between the two means under no shift, and that step's squared length, over the noise.
            let variance = before.max(1e-9).recip() + (all - before).max(1e-9).recip();
            let step = dot(&excess, &excess) * variance * variance / self.noise;
            let log_odds = |shift: f64| {
                0.5 * (step / variance
                    - step / (variance + shift)
                    - mean.len() as f64 * (shift / variance).ln_1p())
                    + (SHIFT_CHANCE
                        / (1.0 - SHIFT_CHANCE)
                        / (SHIFT_VARIANCES.len() * (moments.len() - 1)) as f64)
                        .ln()
            };
            odds.push(SHIFT_VARIANCES.map(log_odds));
        }
        let top = odds.as_flattened().iter().copied().fold(0.0, f64::max);
        let odds: Vec<f64> = odds.iter().map(|own| own.iter().map(|log| (log - top).exp()).sum()).collect();
        let (total, mut earlier) = ((-top).exp() + odds.iter().sum::<f64>(), (-top).exp());
        for (moment, odds) in moments.iter().zip(odds) {
            moment.iter().for_each(|&row| weights[row] *= (earlier / total) as f32);
            earlier += odds;
        }
    }

    /// Whether, as they were read or given, they can be used.
    pub fn is_valid(&self) -> bool {
        let variances = [self.level, self.slopes, self.noise]
            .into_iter()
            .chain(self.relevances.iter().map(|&own| own.into()));
        self.features.landmarks <= Features::MAX_WIDTH
            && self.half_life.is_none_or(|time| time > 0.0)
            && variances.into_iter().all(|variance| (0.0..=1e12).contains(&variance))
    }
}
