//! How well predictions match labels: the usual measures in the label's units, each with its interval.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Holdout, Sample};
use crate::data::limits::GROUP_ROWS;
use crate::data::{Categories, Scoring, Target, TargetCoding, natural_order};
use crate::linear::{argmax, softmax_rows};
use crate::matrix::Matrix;

/// The most groups in which predictions are set against labels, and the most classes in a confusion matrix.
const BINS: usize = 20;
const CONFUSED_CLASSES: usize = 30;
/// The logarithm of the least probability that is scored, so that a log loss is finite.
const MIN_LOGIT: f32 = -35.0;

/// One way to measure predictions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Measure {
    /// The root mean squared error.
    Rmse,
    /// The mean of the prediction less the label.
    Bias,
    /// The mean absolute error.
    Mae,
    /// The share of variance explained.
    R2,
    /// The share of rows given the right class.
    Accuracy,
    /// The mean of minus the logarithm of the label's probability.
    LogLoss,
    /// The mean over classes of their accuracy.
    BalancedAccuracy,
    /// The area under the ROC curve; with many classes, the mean of each against the rest.
    RocAuc,
    /// The mean squared error of the probabilities, summed over classes. For two classes it is halved.
    BrierScore,
    /// The share of labels inside their prediction interval or set.
    Coverage,
    /// The mean width of the intervals.
    Width,
    /// The mean number of classes in the sets.
    SetSize,
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Rmse => "RMSE",
            Self::Bias => "bias",
            Self::Mae => "mean absolute error",
            Self::R2 => "R²",
            Self::Accuracy => "accuracy",
            Self::LogLoss => "log loss",
            Self::BalancedAccuracy => "balanced accuracy",
            Self::RocAuc => "AUC",
            Self::BrierScore => "Brier score",
            Self::Coverage => "coverage",
            Self::Width => "interval width",
            Self::SetSize => "classes in a set",
        })
    }
}

/// The value of one measure.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Measurement {
    /// Which it is.
    pub measure: Measure,
    /// Its value on these rows.
    pub value: f64,
    /// The 90% interval of its value on all such rows; `None` from a single row.
    pub interval: Option<[f64; 2]>,
}

/// Five or more rows with similar predictions.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CalibrationBin {
    /// Their number.
    pub rows: usize,
    /// The mean number; of two classes, the second's mean probability; of more, that of the likeliest.
    pub predicted: f64,
    /// The mean label, or the share of rows that have that class.
    pub actual: f64,
    /// The root mean squared difference of the two, row by row.
    pub spread: f64,
}

/// How often each class was taken for each other.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Confusion {
    /// The model's, and then any that only the labels have.
    pub classes: Vec<String>,
    /// By label, and then by prediction.
    pub counts: Vec<Vec<usize>>,
}

/// The measures of one task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskScores {
    /// Its id.
    pub task: String,
    /// Its labelled rows.
    pub rows: usize,
    /// Those measures that its rows allow.
    pub measures: Vec<Measurement>,
}

/// How well a model predicts some labelled rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scores {
    /// If a fit held the rows out, what they stand for.
    pub holdout: Option<Holdout>,
    /// Their number.
    pub rows: usize,
    /// The measures that they allow.
    pub measures: Vec<Measurement>,
    /// Predictions against labels, from low to high.
    pub calibration: Vec<CalibrationBin>,
    /// For at most 30 classes.
    pub confusion: Option<Confusion>,
    /// For a model of many tasks.
    pub tasks: Vec<TaskScores>,
}

impl Scores {
    /// One measure, if the rows allow it.
    pub fn get(&self, measure: Measure) -> Option<&Measurement> {
        self.measures.iter().find(|one| one.measure == measure)
    }

    pub(super) fn is_valid(&self) -> bool {
        let is_square = |Confusion { classes, counts }: &Confusion| {
            counts.len() == classes.len() && counts.iter().all(|row| row.len() == classes.len())
        };
        self.confusion.as_ref().is_none_or(is_square)
    }
}

/// Labelled rows with their predictions. They may come in parts.
#[derive(Debug, Clone)]
pub struct Graded {
    /// The model's, and then any that only the labels have.
    pub(crate) classes: Vec<String>,
    /// The logits of the model's classes; or numbers, less `origin` and over `unit`, as the labels are.
    pub(crate) logits: Matrix,
    pub(crate) target: Target,
    origin: f64,
    unit: f64,
    pub(crate) weights: Vec<f32>,
    /// For each row, whether its interval or set holds its label, and the size of that; or for none.
    pub(crate) covers: Vec<(bool, f64)>,
    /// The rows of each task.
    pub(crate) tasks: BTreeMap<String, Vec<usize>>,
}

impl Graded {
    /// No rows, of a model with this coding.
    pub fn new(coding: &TargetCoding) -> Self {
        let (classes, origin, unit) = match coding {
            TargetCoding::Classes { classes, .. } => (classes.clone(), 0.0, 1.0),
            &TargetCoding::Numbers { mean, scale, .. } => (Vec::new(), mean, scale),
        };
        let (logits, target) = (Matrix::zeros(0, coding.outputs()), coding.empty_target());
        Self {
            classes,
            logits,
            target,
            origin,
            unit,
            weights: Vec::new(),
            covers: Vec::new(),
            tasks: BTreeMap::new(),
        }
    }

    pub(super) fn of_held_out(
        logits: &Matrix,
        target: &Target,
        coding: &TargetCoding,
        weights: &[f32],
        tasks: Option<&Categories>,
    ) -> Self {
        let mut all = Self { target: target.clone(), weights: weights.to_vec(), ..Self::new(coding) };
        for (row, own) in logits.iter_rows().enumerate() {
            match coding {
                TargetCoding::Classes { .. } => all.logits.push_row(own),
                TargetCoding::Numbers { .. } => {
                    all.logits.push_row(&[all.standardised(coding.number(own[0]))])
                }
            }
            tasks
                .and_then(|tasks| tasks.get(row))
                .into_iter()
                .for_each(|id| all.tasks.entry(id.into()).or_default().push(row));
        }
        all
    }

    /// A label or a prediction, as it holds numbers.
    pub(crate) fn standardised(&self, number: f64) -> f32 {
        ((number - self.origin) / self.unit).clamp(-1e18, 1e18) as f32
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.weights.len()
    }

    /// Its scores. Errors within one of the `clusters` may depend on each other.
    pub fn scores(&self, clusters: Option<&[usize]>) -> Scores {
        let mut logits = self.logits.clone();
        if !self.classes.is_empty() {
            for row in logits.iter_rows_mut() {
                let most = row[argmax(row)];
                row.iter_mut().for_each(|logit| *logit = (*logit - most).max(MIN_LOGIT));
            }
            logits = logits.beside(&Matrix::from_fn(
                self.rows(),
                self.classes.len() - logits.columns(),
                |_, _| MIN_LOGIT,
            ));
        }
        let of_task = |(task, rows): (&String, &Vec<usize>)| TaskScores {
            task: task.clone(),
            rows: rows.len(),
            measures: self.measures(&logits, rows, None),
        };
        let mut tasks: Vec<TaskScores> = self.tasks.iter().map(of_task).collect();
        tasks.sort_by(|a, b| natural_order(&a.task, &b.task));
        Scores {
            holdout: None,
            rows: self.rows(),
            measures: self.measures(&logits, &(0..self.rows()).collect::<Vec<_>>(), clusters),
            calibration: self.calibration(&logits),
            confusion: self.confusion(&logits),
            tasks,
        }
    }

    fn measures(&self, logits: &Matrix, rows: &[usize], clusters: Option<&[usize]>) -> Vec<Measurement> {
        let (logits, target) = (logits.take_rows(rows), self.target.take_rows(rows));
        let sample = Sample::new(rows.iter().map(|&row| self.weights[row]).collect(), clusters);
        let score = |scoring: Scoring, convert: &dyn Fn(f64) -> f64| {
            let (value, ends) = sample.score(scoring, &logits, &target);
            (convert(value), ends.map(convert))
        };
        let mut all = Vec::new();
        match &target {
            Target::Numbers(labels) => {
                let error = |(predicted, label): (&f32, &f32)| self.unit * f64::from(predicted - label);
                let errors: Vec<f64> = logits.values().iter().zip(labels).map(error).collect();
                all.push((
                    Measure::Rmse,
                    score(Scoring::NegMeanSquaredError, &|score| self.unit * score.abs().sqrt()),
                ));
                all.push((Measure::Bias, sample.mean(&errors)));
                all.push((
                    Measure::Mae,
                    score(Scoring::NegMeanAbsoluteError, &|score| self.unit * score.abs()),
                ));
                all.extend(
                    labels
                        .iter()
                        .any(|&label| label != labels[0])
                        .then(|| (Measure::R2, score(Scoring::R2, &|score| score))),
                );
            }
            Target::Classes { codes, .. } => {
                all.push((Measure::Accuracy, score(Scoring::Accuracy, &|score| score)));
                all.push((Measure::LogLoss, score(Scoring::NegLogLoss, &f64::abs)));
                if codes.iter().any(|&class| class != codes[0]) {
                    all.push((Measure::BalancedAccuracy, score(Scoring::BalancedAccuracy, &|score| score)));
                    all.push((Measure::RocAuc, score(Scoring::RocAuc, &|score| score)));
                }
                let factor = if self.classes.len() > 2 { 2.0 } else { 1.0 };
                all.push((Measure::BrierScore, score(Scoring::NegBrierScore, &|score| factor * score.abs())));
            }
        }
        if !self.covers.is_empty() {
            let covers: Vec<f64> = rows.iter().map(|&row| self.covers[row].0.into()).collect();
            let sizes: Vec<f64> = rows.iter().map(|&row| self.covers[row].1).collect();
            all.push((Measure::Coverage, sample.share(&covers)));
            all.push(match self.classes.is_empty() {
                true => (Measure::Width, sample.positive_mean(&sizes)),
                false => (Measure::SetSize, sample.mean_count(&sizes, self.logits.columns())),
            });
        }
        let sound = all.into_iter().filter(|(_, (value, _))| value.is_finite());
        let measurement = |(measure, (value, [a, b])): (Measure, (f64, [f64; 2]))| Measurement {
            measure,
            value,
            interval: (rows.len() > 1 && (a + b).is_finite()).then_some([a.min(b), a.max(b)]),
        };
        sound.map(measurement).collect()
    }

    fn calibration(&self, logits: &Matrix) -> Vec<CalibrationBin> {
        let mut pairs: Vec<[f64; 2]> = match &self.target {
            Target::Numbers(labels) => logits
                .values()
                .iter()
                .zip(labels)
                .map(|(&own, &label)| [own, label].map(|x| self.origin + self.unit * f64::from(x)))
                .collect(),
            Target::Classes { codes, .. } => {
                let pair = |(row, &label): (&[f32], &u32)| {
                    let class = if self.logits.columns() == 2 { 1 } else { argmax(row) };
                    [row[class].into(), (label as usize == class).into()]
                };
                softmax_rows(logits.clone()).iter_rows().zip(codes).map(pair).collect()
            }
        };
        pairs.sort_by(|a, b| a[0].total_cmp(&b[0]));
        // A share needs more rows than a mean does.
        let wanted = if self.classes.is_empty() {
            pairs.len() / GROUP_ROWS
        } else {
            (pairs.len() / (4 * GROUP_ROWS)).min(BINS / 2)
        };
        let count = wanted.clamp(1, BINS).min(pairs.len() / GROUP_ROWS);
        let bin = |bin: usize| {
            let own = &pairs[bin * pairs.len() / count..(bin + 1) * pairs.len() / count];
            let mean = |value: fn(&[f64; 2]) -> f64| own.iter().map(value).sum::<f64>() / own.len() as f64;
            let spread = mean(|pair| (pair[0] - pair[1]).powi(2)).sqrt();
            CalibrationBin {
                rows: own.len(),
                predicted: mean(|pair| pair[0]),
                actual: mean(|pair| pair[1]),
                spread,
            }
        };
        (0..count).map(bin).filter(|bin| (bin.predicted + bin.actual + bin.spread).is_finite()).collect()
    }

    fn confusion(&self, logits: &Matrix) -> Option<Confusion> {
        let (Target::Classes { codes, .. }, count @ ..=CONFUSED_CLASSES) = (&self.target, self.classes.len())
        else {
            return None;
        };
        let mut counts = vec![vec![0; count]; count];
        codes
            .iter()
            .zip(logits.iter_rows())
            .for_each(|(&label, row)| counts[label as usize][argmax(row)] += 1);
        Some(Confusion { classes: self.classes.clone(), counts })
    }
}
