//! How held-out predictions are scored. Higher is always better.

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use super::detection::{Ratio, ratio_terms};
use super::ranking::{auc_terms, average_precision_terms};
use super::{Family, Target, deviance};
use crate::linear::{argmax, dot};
use crate::matrix::Matrix;
use crate::{Error, Result, ensure};

/// What a search maximises. The names are scikit-learn's, and higher is better.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scoring {
    /// A proper score, so that a rare class counts: the Brier score for classes, R² for numbers, D² under a log link.
    #[default]
    Auto,
    /// The share of rows given the right class.
    Accuracy,
    /// The mean over classes of their accuracy.
    BalancedAccuracy,
    /// The area under the ROC curve; with many classes, the mean of each against the rest.
    RocAuc,
    /// The share of the rows given a class that have it. This and the next three are those of the second of two classes, or
    /// the mean over more.
    Precision,
    /// The share of the rows that have a class that are given it.
    Recall,
    /// The harmonic mean of those two.
    F1,
    /// The area under the curve of precision against recall.
    AveragePrecision,
    /// Minus the mean log loss.
    NegLogLoss,
    /// Minus the mean squared error of the probabilities, summed over classes. For two classes it is halved.
    NegBrierScore,
    /// The share of variance explained.
    R2,
    /// The share of deviance explained, under the labels' distribution. For normal labels it is R².
    D2,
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
            Self::Precision => "precision",
            Self::Recall => "recall",
            Self::F1 => "F1",
            Self::AveragePrecision => "average precision",
            Self::D2 => "D²",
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
        let terms = match likelihood.classes() {
            Some(_) => scoring.terms_of_classes(&likelihood.link().means(scores.clone()), target, &weights),
            None => scoring.terms_of_numbers(scores.values(), target, &weights),
        };
        weighted_terms(&terms, &weights)
    }

    /// Terms whose weighted mean is the score of these `probabilities`.
    fn terms_of_classes(self, probabilities: &Matrix, target: &Target, weights: &[f64]) -> Vec<f64> {
        let rows = 0..probabilities.rows();
        let probability = |row: usize| f64::from(probabilities[(row, target.class(row))]);
        match self {
            Self::RocAuc => auc_terms(probabilities, &target.codes(), weights),
            Self::AveragePrecision => average_precision_terms(probabilities, &target.codes(), weights),
            Self::Precision => ratio_terms(Ratio::PRECISION, probabilities, target, weights),
            Self::Recall => ratio_terms(Ratio::RECALL, probabilities, target, weights),
            Self::F1 => ratio_terms(Ratio::F1, probabilities, target, weights),
            Self::NegLogLoss => rows.map(|row| probability(row).ln()).collect(),
            Self::NegBrierScore => {
                let squares = |row: usize| f64::from(dot(probabilities.row(row), probabilities.row(row)));
                rows.map(|row| probability(row) - 0.5 - 0.5 * squares(row)).collect()
            }
            _ => rows.map(|row| f64::from(argmax(probabilities.row(row)) == target.class(row))).collect(),
        }
    }

    /// The same for the `scores` of numbers. Under a log link, those are judged by the means that their best map gives.
    fn terms_of_numbers(self, scores: &[f32], target: &Target, weights: &[f64]) -> Vec<f64> {
        let widened = |values: &[f32]| values.iter().map(|&value| f64::from(value)).collect::<Vec<_>>();
        let (means, labels, power) = match target.likelihood() {
            Family::Tweedie(tweedie) => {
                let amounts = tweedie.amounts(target);
                let weights: Vec<f32> = weights.iter().map(|&weight| weight as f32).collect();
                let power = if self == Self::D2 { tweedie.power } else { 0.0 };
                (tweedie.best_means(scores, &amounts, &weights), amounts, power)
            }
            _ => (widened(scores), widened(target.labels().values()), 0.0),
        };
        let pairs = labels.iter().zip(&means);
        match self {
            Self::NegMeanSquaredError => pairs.map(|(label, mean)| -(label - mean).powi(2)).collect(),
            Self::NegMeanAbsoluteError => pairs.map(|(label, mean)| -(label - mean).abs()).collect(),
            _ => {
                let of_guess = deviance_of_guess(&labels, weights, power);
                pairs.map(|(&label, &mean)| 1.0 - deviance(label, mean, power) / of_guess).collect()
            }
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

/// The mean deviance of the `labels` from their mean, or 1 if they are all equal. At the `power` 0 it is their variance.
fn deviance_of_guess(labels: &[f64], weights: &[f64], power: f64) -> f64 {
    let mean_of = |term: &dyn Fn(f64) -> f64| {
        let terms = labels.iter().zip(weights).map(|(&label, weight)| weight * term(label));
        terms.sum::<f64>() / weights.iter().sum::<f64>()
    };
    let mean = mean_of(&|label| label);
    let of_guess = mean_of(&|label| deviance(label, mean, power));
    if of_guess > 1e-12 { of_guess } else { 1.0 }
}
