//! How held-out predictions are scored. Higher is always better.

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};

use super::{Target, TargetCoding};
use crate::linear::{argmax, dot, softmax_rows};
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
        let numbers = matches!(target, Target::Numbers(_));
        if self == Self::Auto {
            return Ok(if numbers { Self::R2 } else { Self::NegBrierScore });
        }
        let for_numbers = matches!(self, Self::R2 | Self::NegMeanSquaredError | Self::NegMeanAbsoluteError);
        let (job, example) = if numbers { ("regression", "r2") } else { ("classification", "accuracy") };
        ensure!(numbers == for_numbers, Options, "scoring {self} is not for {job}; use, say, {example}");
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

    /// The factor that puts a score into the labels' own units, and on scikit-learn's scale.
    pub fn unit(self, coding: &TargetCoding) -> f64 {
        match (self, coding) {
            (Self::NegMeanSquaredError, TargetCoding::Numbers { scale, .. }) => scale * scale,
            (Self::NegMeanAbsoluteError, TargetCoding::Numbers { scale, .. }) => *scale,
            (Self::NegBrierScore, _) if coding.outputs() > 2 => 2.0,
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
        let mut weights: Vec<f64> =
            (0..scores.rows()).map(|row| weights.map_or(1.0, |weights| weights[row].into())).collect();
        let terms = match target {
            Target::Numbers(labels) => self.number_terms(scores.values(), labels, &weights),
            Target::Classes { codes, count } => {
                if self == Self::BalancedAccuracy {
                    let mut totals = vec![f64::MIN_POSITIVE; *count];
                    codes.iter().zip(&weights).for_each(|(&class, weight)| totals[class as usize] += weight);
                    codes
                        .iter()
                        .zip(&mut weights)
                        .for_each(|(&class, weight)| *weight /= totals[class as usize]);
                }
                self.class_terms(&softmax_rows(scores.clone()), codes, &weights)
            }
        };
        let mean_weight = (weights.iter().sum::<f64>() / weights.len() as f64).max(f64::MIN_POSITIVE);
        let mean = terms.iter().zip(&weights).map(|(term, weight)| term * weight).sum::<f64>()
            / (mean_weight * terms.len() as f64);
        terms.iter().zip(&weights).map(|(term, weight)| mean + (term - mean) * weight / mean_weight).collect()
    }

    fn number_terms(self, predicted: &[f32], labels: &[f32], weights: &[f64]) -> Vec<f64> {
        let mean_of = |term: &dyn Fn(f64) -> f64| {
            let sum: f64 =
                labels.iter().zip(weights).map(|(&label, weight)| weight * term(label.into())).sum();
            sum / weights.iter().sum::<f64>()
        };
        let mean = mean_of(&|label| label);
        let variance = mean_of(&|label| (label - mean).powi(2));
        let term = |(&predicted, &label): (&f32, &f32)| {
            let error = f64::from(predicted - label);
            match self {
                Self::NegMeanAbsoluteError => -error.abs(),
                Self::NegMeanSquaredError => -error * error,
                _ => 1.0 - error * error / if variance > 1e-12 { variance } else { 1.0 },
            }
        };
        predicted.iter().zip(labels).map(term).collect()
    }

    fn class_terms(self, probabilities: &Matrix, classes: &[u32], weights: &[f64]) -> Vec<f64> {
        if self == Self::RocAuc {
            return auc_terms(probabilities, classes, weights);
        }
        let term = |(row, &class): (&[f32], &u32)| {
            let own = f64::from(row[class as usize]);
            match self {
                Self::Accuracy | Self::BalancedAccuracy => f64::from(argmax(row) == class as usize),
                Self::NegLogLoss => own.ln(),
                _ => own - 0.5 - 0.5 * f64::from(dot(row, row)),
            }
        };
        probabilities.iter_rows().zip(classes).map(term).collect()
    }
}

/// DeLong's placements: each row's term is the AUC plus its influence on it.
fn auc_terms(probabilities: &Matrix, classes: &[u32], weights: &[f64]) -> Vec<f64> {
    let (mut terms, mut counted, total) = (vec![0.0; classes.len()], 0.0, weights.iter().sum::<f64>());
    for class in 0..probabilities.columns() {
        let side = |row: usize| usize::from(classes[row] as usize == class);
        let sums_of = |rows: &[usize]| {
            let mut sums = [0.0; 2];
            rows.iter().for_each(|&row| sums[side(row)] += weights[row]);
            sums
        };
        let mut order: Vec<usize> = (0..classes.len()).collect();
        order.sort_by(|&a, &b| probabilities[(a, class)].total_cmp(&probabilities[(b, class)]));
        let totals = sums_of(&order);
        if totals.contains(&0.0) {
            continue;
        }
        let (mut below, mut placements, mut auc) = ([0.0; 2], vec![0.0; classes.len()], 0.0);
        for tied in order.chunk_by(|&a, &b| probabilities[(a, class)] == probabilities[(b, class)]) {
            let level = sums_of(tied);
            let share_below = |side: usize| (below[side] + 0.5 * level[side]) / totals[side];
            let placement = [1.0 - share_below(1), share_below(0)];
            tied.iter().for_each(|&row| placements[row] = placement[side(row)]);
            auc += level[1] * placement[1] / totals[1];
            below = [below[0] + level[0], below[1] + level[1]];
        }
        for (row, term) in terms.iter_mut().enumerate() {
            *term += auc + (placements[row] - auc) * total / totals[side(row)];
        }
        counted += 1.0;
    }
    terms.into_iter().map(|term| if counted > 0.0 { term / counted } else { 0.5 }).collect()
}
