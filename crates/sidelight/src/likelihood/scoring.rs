//! How held-out predictions are scored. Higher is always better.

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use super::{Family, Target};
use crate::linear::{argmax, dot};
use crate::matrix::Matrix;
use crate::{Error, Result, ensure};

/// What a search maximises. The names are scikit-learn's, and higher is better.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scoring {
    /// A proper score, so that a rare class counts: the Brier score for classes, R² for numbers.
    #[default]
    Auto,
    /// The share of rows given the right class.
    Accuracy,
    /// The mean over classes of their accuracy.
    BalancedAccuracy,
    /// The area under the ROC curve; with many classes, the mean of each against the rest.
    RocAuc,
    /// Minus the mean log loss.
    NegLogLoss,
    /// Minus the mean squared error of the probabilities, summed over classes. For two classes it is halved.
    NegBrierScore,
    /// The share of variance explained.
    R2,
    /// Minus the mean squared error.
    NegMeanSquaredError,
    /// Minus the mean absolute error.
    NegMeanAbsoluteError,
}

/// The scorings that suit one likelihood.
pub struct Scorings {
    /// What a model of such labels does.
    pub job: &'static str,
    /// All of them. A refusal suggests the first.
    pub allowed: &'static [Scoring],
    /// What [`Scoring::Auto`] stands for.
    pub automatic: Scoring,
    /// The one that ranks models as their log-likelihood does.
    pub logarithmic: Scoring,
    /// The squared error of the means.
    pub quadratic: Scoring,
    /// The one that people know best.
    pub familiar: Scoring,
}

impl std::str::FromStr for Scoring {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::deserialize(name.to_lowercase().replace('-', "_").into_deserializer())
            .map_err(|error: serde::de::value::Error| Error::Options(format!("scoring: {error}")))
    }
}

impl std::fmt::Display for Scoring {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// For Sidelight's own crates; outside the compatibility promise.
#[doc(hidden)]
impl Scoring {
    /// Replaces `Auto`, and refuses a score of the wrong kind for the labels.
    pub fn resolve(self, target: &Target) -> Result<Self> {
        let Scorings { job, allowed, automatic, .. } = target.likelihood().scorings();
        if self == Self::Auto {
            return Ok(automatic);
        }
        let example = allowed[0];
        ensure!(allowed.contains(&self), Options, "scoring {self} is not for {job}; use, say, {example}");
        Ok(self)
    }

    /// What it measures, as people call that. A gain in a loss is a fall.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Auto => "score",
            Self::Accuracy => "accuracy",
            Self::BalancedAccuracy => "balanced accuracy",
            Self::RocAuc => "AUC",
            Self::NegLogLoss => "log loss",
            Self::NegBrierScore => "Brier score",
            Self::R2 => "R²",
            Self::NegMeanSquaredError => "mean squared error",
            Self::NegMeanAbsoluteError => "mean absolute error",
        }
    }

    /// A `score` as people give that measure: a loss is positive.
    pub fn as_usual(self, score: f64) -> f64 {
        if self.perfect() == 0.0 { score.abs() } else { score }
    }

    /// The factor that puts a score on scikit-learn's scale. Its Brier score is twice ours with three classes or more.
    pub(crate) fn usual_factor(self, likelihood: Family) -> f64 {
        if self == Self::NegBrierScore && likelihood.classes() > Some(2) { 2.0 } else { 1.0 }
    }

    /// The score of a model that makes no error.
    pub fn perfect(self) -> f64 {
        match self {
            Self::NegLogLoss
            | Self::NegBrierScore
            | Self::NegMeanSquaredError
            | Self::NegMeanAbsoluteError => 0.0,
            _ => 1.0,
        }
    }

    /// The score of `scores` (logits, or standardised numbers) against `target`, whose rows are all labelled.
    pub fn score(self, scores: &Matrix, target: &Target, weights: Option<&[f32]>) -> f64 {
        let terms = self.terms(scores, target, weights);
        terms.iter().sum::<f64>() / terms.len().max(1) as f64
    }

    /// One term for each row. Their mean is the [`score`](Self::score), and their spread gives its standard error.
    pub fn terms(self, scores: &Matrix, target: &Target, weights: Option<&[f32]>) -> Vec<f64> {
        let likelihood = target.likelihood();
        let scoring = if self == Self::Auto { likelihood.scorings().automatic } else { self };
        let mut weights: Vec<f64> =
            (0..scores.rows()).map(|row| weights.map_or(1.0, |weights| weights[row].into())).collect();
        if scoring == Self::BalancedAccuracy {
            balance_classes(&mut weights, target);
        }
        weighted_terms(
            &scoring.unweighted_terms(&likelihood.link().means(scores.clone()), target, &weights),
            &weights,
        )
    }

    /// Terms whose weighted mean is the score of these `means`: probabilities, or standardised numbers.
    fn unweighted_terms(self, means: &Matrix, target: &Target, weights: &[f64]) -> Vec<f64> {
        let rows = 0..means.rows();
        let error = |row: usize| f64::from(means[(row, 0)] - target.label(row));
        let probability = |row: usize| f64::from(means[(row, target.class(row))]);
        match self {
            Self::Accuracy | Self::BalancedAccuracy => {
                rows.map(|row| f64::from(argmax(means.row(row)) == target.class(row))).collect()
            }
            Self::RocAuc => auc_terms(means, &target.codes(), weights),
            Self::NegLogLoss => rows.map(|row| probability(row).ln()).collect(),
            Self::NegBrierScore => {
                let squares = |row: usize| f64::from(dot(means.row(row), means.row(row)));
                rows.map(|row| probability(row) - 0.5 - 0.5 * squares(row)).collect()
            }
            Self::R2 | Self::Auto => {
                let variance = variance_or_one(target, weights);
                rows.map(|row| 1.0 - error(row) * error(row) / variance).collect()
            }
            Self::NegMeanSquaredError => rows.map(|row| -error(row) * error(row)).collect(),
            Self::NegMeanAbsoluteError => rows.map(|row| -error(row).abs()).collect(),
        }
    }
}

/// Terms whose plain mean is the weighted mean of the `values`, and whose spread gives its standard error.
pub fn weighted_terms(values: &[f64], weights: &[f64]) -> Vec<f64> {
    let mean_weight = (weights.iter().sum::<f64>() / weights.len() as f64).max(f64::MIN_POSITIVE);
    let mean = values.iter().zip(weights).map(|(value, weight)| value * weight).sum::<f64>()
        / (mean_weight * values.len() as f64);
    values.iter().zip(weights).map(|(value, weight)| mean + (value - mean) * weight / mean_weight).collect()
}

/// Scales the `weights` so that those of each class sum to 1.
fn balance_classes(weights: &mut [f64], target: &Target) {
    let mut totals = vec![f64::MIN_POSITIVE; target.outputs()];
    for (row, weight) in weights.iter().enumerate() {
        totals[target.class(row)] += weight;
    }
    for (row, weight) in weights.iter_mut().enumerate() {
        *weight /= totals[target.class(row)];
    }
}

/// The weighted variance of the labels, or 1 if they are all equal.
fn variance_or_one(target: &Target, weights: &[f64]) -> f64 {
    let mean_of = |term: &dyn Fn(f64) -> f64| {
        let terms = weights.iter().enumerate().map(|(row, weight)| weight * term(target.label(row).into()));
        terms.sum::<f64>() / weights.iter().sum::<f64>()
    };
    let mean = mean_of(&|label| label);
    let variance = mean_of(&|label| (label - mean).powi(2));
    if variance > 1e-12 { variance } else { 1.0 }
}

/// DeLong's placements: each row's term is the AUC plus its influence on it.
///
/// Each class is set against the rest. A row's placement is the share of the other side that it is rightly ordered with.
fn auc_terms(probabilities: &Matrix, classes: &[u32], weights: &[f64]) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    let mut terms = vec![0.0; classes.len()];
    let mut curves = 0.0;
    for class in 0..probabilities.columns() {
        // 1 for a row of this class, and 0 for the rest.
        let side = |row: usize| usize::from(classes[row] as usize == class);
        let weights_by_side = |rows: &[usize]| {
            let mut sums = [0.0; 2];
            rows.iter().for_each(|&row| sums[side(row)] += weights[row]);
            sums
        };
        let mut order: Vec<usize> = (0..classes.len()).collect();
        order.sort_by(|&a, &b| probabilities[(a, class)].total_cmp(&probabilities[(b, class)]));
        let totals = weights_by_side(&order);
        if totals.contains(&0.0) {
            continue;
        }
        let mut below = [0.0; 2];
        let mut placements = vec![0.0; classes.len()];
        let mut auc = 0.0;
        for tied in order.chunk_by(|&a, &b| probabilities[(a, class)] == probabilities[(b, class)]) {
            let of_tied = weights_by_side(tied);
            let share_below = |side: usize| (below[side] + 0.5 * of_tied[side]) / totals[side];
            let placement = [1.0 - share_below(1), share_below(0)];
            tied.iter().for_each(|&row| placements[row] = placement[side(row)]);
            auc += of_tied[1] * placement[1] / totals[1];
            below = [below[0] + of_tied[0], below[1] + of_tied[1]];
        }
        for (row, term) in terms.iter_mut().enumerate() {
            *term += auc + (placements[row] - auc) * total / totals[side(row)];
        }
        curves += 1.0;
    }
    terms.into_iter().map(|term| if curves > 0.0 { term / curves } else { 0.5 }).collect()
}
