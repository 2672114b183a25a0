//! A task's effect from its own labels: its level and its slopes, shrunk by the variances that all tasks showed.
//!
//! Levels follow Student's t, so a task that lies far from the others is believed. With time, labels count less as they age, and
//! those from before a shift in the task's level hardly at all.

use serde::{Deserialize, Serialize};

use super::shifts::discount_before_shifts;
use super::{OffsetPrior, OffsetProblem, residuals};
use crate::Result;
use crate::linear::{Affine, column_means, dot};
use crate::matrix::Matrix;
use crate::tasks::{Features, HalfLife, HeadLearner, History, Labelled};

/// The degrees of freedom of the levels' t distribution: the usual choice for robust regression (Lange, Little and Taylor, 1989).
const FREEDOM: f64 = 4.0;
/// The rounds of expectation maximisation for one level's variance.
const LEVEL_ROUNDS: usize = 12;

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

/// What a task's labels say of its effect, beside the effect itself. Later labels are added to these sums.
#[derive(Debug, Clone, PartialEq)]
pub struct EffectSums {
    /// The labels' total weight, once they have faded.
    pub weight: f64,
    /// The prior variance that its level was given.
    pub level_variance: f64,
    /// Whether its labels have given it slopes.
    pub has_slopes: bool,
    /// The labels' mean residual without the effect, for each score.
    pub residual: Vec<f64>,
}

/// How much each of a task's labels counts towards its effect.
pub struct EffectWeights {
    /// For each label at hand.
    pub weights: Vec<f32>,
    /// The share of their weight that the earlier labels keep.
    pub kept: f64,
    /// Of all labels.
    pub sums: EffectSums,
}

/// One task's effect.
pub struct OwnEffect {
    /// On whitened features.
    pub offset: Affine,
    pub weights: EffectWeights,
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
        let weights = self.weigh(residuals(&labelled.targets, problem.scores, learner), labelled, None);
        let offset =
            problem.solve(&labelled.targets, &weights.weights, learner, self.prior(&weights.sums))?;
        Ok(OwnEffect { offset, weights })
    }

    /// The prior of a task about which nothing is known.
    pub fn offset_prior(&self) -> OffsetPrior<'_> {
        OffsetPrior { level: self.level, slopes: self.slopes, relevances: &self.relevances }
    }

    /// The prior of a task with these `sums`.
    pub(super) fn prior(&self, sums: &EffectSums) -> OffsetPrior<'_> {
        OffsetPrior { level: sums.level_variance, ..self.offset_prior() }
    }

    /// Weighs the `labelled` rows, which have these `residuals` without the effect. Any `earlier` labels come with their
    /// latest time, and count as one heavy label.
    pub(super) fn weigh(
        &self,
        mut residuals: Matrix,
        labelled: &Labelled,
        earlier: Option<(&EffectSums, f64)>,
    ) -> EffectWeights {
        let mut weights = labelled.weights.to_vec();
        let mut history = labelled.history.clone();
        if let Some((sums, latest)) = earlier {
            residuals.push_row(&sums.residual.iter().map(|&mean| mean as f32).collect::<Vec<_>>());
            weights.push(sums.weight as f32);
            if history.rows() > 0 {
                history.append(&History::of_times(vec![latest]));
            }
        }
        history.fade(&mut weights, history.latest(), self.half_life);
        if self.follows_shifts && self.noise > 0.0 && history.rows() > 1 {
            discount_before_shifts(&residuals, &history, self.noise, &mut weights);
        }

        let weight = weights.iter().map(|&own| f64::from(own)).sum();
        let residual = column_means(&residuals, Some(&weights));
        let sums = EffectSums {
            weight,
            level_variance: self.level_variance(&residual, weight),
            has_slopes: self.slopes > 0.0,
            residual,
        };
        let mut kept = 0.0;
        if let Some((earlier, _)) = earlier {
            // The last weight is that of the label which stands for the earlier ones.
            kept = f64::from(weights.pop().unwrap_or(0.0)) / earlier.weight;
        }
        EffectWeights { weights, kept, sums }
    }

    /// The same for labels that age as the user's `half_life` says.
    pub fn ageing(self, half_life: HalfLife) -> Self {
        Self { half_life: half_life.given(), follows_shifts: half_life == HalfLife::Auto, ..self }
    }

    /// The same with no slopes.
    pub fn of_level_alone(&self) -> Self {
        Self { slopes: 0.0, ..self.clone() }
    }

    /// The variance of one task's level, given its `mean` residual over labels of this total `weight`: the fixed point of
    /// expectation maximisation under Student's t.
    pub fn level_variance(&self, mean: &[f64], weight: f64) -> f64 {
        if self.noise == 0.0 {
            return self.level;
        }
        let outputs = mean.len() as f64;
        let squares = dot(mean, mean) / self.noise;
        let mut variance = self.level.max(squares / outputs);
        for _ in 0..LEVEL_ROUNDS {
            // The share of the mean residual that the level takes up under this variance.
            let believed = variance * weight / (1.0 + variance * weight);
            let posterior_variance = outputs * variance * (1.0 - believed);
            variance = (FREEDOM * self.level + believed * believed * squares + posterior_variance)
                / (FREEDOM + outputs);
        }
        variance
    }

    /// Returns true if effects from a file or a recipe can be used.
    pub fn is_valid(&self) -> bool {
        let variances = [self.level, self.slopes, self.noise]
            .into_iter()
            .chain(self.relevances.iter().map(|&own| own.into()));
        self.features.landmarks <= Features::MAX_WIDTH
            && self.half_life.is_none_or(|time| time > 0.0)
            && variances.into_iter().all(|variance| (0.0..=1e12).contains(&variance))
    }
}
