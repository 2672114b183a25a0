//! Sets predictions against labels, and gives their [`Scores`].

use std::collections::BTreeMap;

use super::sample::Measured;
use super::{CalibrationBin, Confusion, Measurement, Sample, Scores, TaskScores};
use crate::data::limits::GROUP_ROWS;
use crate::data::{Labels, TargetCoding, natural_order};
use crate::likelihood::{Measure, Scoring, Target};
use crate::linear::argmax;
use crate::matrix::Matrix;
use crate::{Result, ensure};

/// The most groups in which predictions are set against labels.
const BINS: usize = 20;
/// The logarithm of the least probability that is scored, so that a log loss is finite.
const MIN_LOGIT: f32 = -35.0;
/// The largest standardised number that is scored, so that a square is finite.
const MAX_NUMBER: f32 = 1e18;

/// What a row's prediction interval or set says of its label.
#[derive(Debug, Clone, Copy)]
pub struct Cover {
    pub holds_label: bool,
    /// The interval's width, or the number of classes in the set.
    pub size: f64,
}

/// Labelled rows with their predictions. They may come in parts.
#[derive(Debug, Clone)]
pub struct Graded {
    coding: TargetCoding,
    /// The classes that only the labels have.
    unknown_classes: Vec<String>,
    /// The model's scores, `rows × outputs`.
    scores: Matrix,
    labels: Vec<f32>,
    weights: Vec<f32>,
    /// For each row, or for none.
    pub(crate) covers: Vec<Cover>,
    /// The rows of each task.
    tasks: BTreeMap<String, Vec<usize>>,
}

impl Graded {
    /// No rows, of a model with this coding.
    pub fn new(coding: &TargetCoding) -> Self {
        Self {
            coding: coding.clone(),
            unknown_classes: Vec::new(),
            scores: Matrix::zeros(0, coding.outputs()),
            labels: Vec::new(),
            weights: Vec::new(),
            covers: Vec::new(),
            tasks: BTreeMap::new(),
        }
    }

    /// Codes `labels` for [`push`](Self::push). A class that the model lacks is always an error.
    pub(crate) fn encode(&mut self, labels: &Labels) -> Result<Target> {
        self.coding.plain().encode_with_unknown(labels, &mut self.unknown_classes)
    }

    /// Adds one row. Its `label` is in the [plain](TargetCoding::plain) coding.
    pub(crate) fn push(&mut self, scores: &[f32], label: f32, weight: f32, task: Option<&str>) {
        if let Some(id) = task {
            self.tasks.entry(id.into()).or_default().push(self.labels.len());
        }
        self.scores.push_row(scores);
        self.labels.push(label.clamp(-MAX_NUMBER, MAX_NUMBER));
        self.weights.push(weight);
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.labels.len()
    }

    /// The scores of rows that are independent of each other.
    pub fn finish(&self) -> Result<Scores> {
        ensure!(
            self.rows() > 0,
            Input,
            "no row has a label, so there is nothing to score; give labels for some rows"
        );
        Ok(self.scores(None))
    }

    /// Its scores. Errors within one of the `clusters` may depend on each other.
    pub fn scores(&self, clusters: Option<&[usize]>) -> Scores {
        let (scores, target) = self.as_scored();
        let decided = self.coding.favoured(&scores);
        let measurements = |rows: &[usize], clusters: Option<&[usize]>| {
            let part = Part {
                scores: scores.take_rows(rows),
                decided: decided.take_rows(rows),
                target: target.take_rows(rows),
                covers: rows.iter().filter_map(|&row| self.covers.get(row).copied()).collect(),
                sample: Sample::new(rows.iter().map(|&row| self.weights[row]).collect(), clusters),
                coding: &self.coding,
            };
            part.measurements()
        };
        let of_task = |(task, rows): (&String, &Vec<usize>)| TaskScores {
            task: task.clone(),
            rows: rows.len(),
            measures: measurements(rows, None),
        };
        let mut tasks: Vec<TaskScores> = self.tasks.iter().map(of_task).collect();
        tasks.sort_by(|a, b| natural_order(&a.task, &b.task));
        Scores {
            holdout: None,
            rows: self.rows(),
            measures: measurements(&(0..self.rows()).collect::<Vec<_>>(), clusters),
            calibration: self.calibration(&scores, &target),
            confusion: self.confusion(&decided, &target),
            tasks,
        }
    }

    /// The scores of what the user is told, and the labels. No loss of these is infinite.
    fn as_scored(&self) -> (Matrix, Target) {
        let mut scores = self.scores.clone();
        let plain = self.coding.plain();
        let likelihood = plain.likelihood();
        let Some(classes) = likelihood.classes() else {
            for score in scores.values_mut() {
                *score = plain.score(self.coding.number(*score)).clamp(-MAX_NUMBER, MAX_NUMBER);
            }
            return (scores, Target::new(likelihood, self.labels.clone()));
        };
        for row in scores.iter_rows_mut() {
            let most = row[argmax(row)];
            row.iter_mut().for_each(|logit| *logit = (*logit - most).max(MIN_LOGIT));
        }
        let unknown = Matrix::from_fn(self.rows(), self.unknown_classes.len(), |_, _| MIN_LOGIT);
        let codes = self.labels.iter().map(|&class| class as u32);
        (scores.beside(&unknown), Target::of_codes(classes + unknown.columns(), codes))
    }

    fn calibration(&self, scores: &Matrix, target: &Target) -> Vec<CalibrationBin> {
        let likelihood = target.likelihood();
        let units = self.coding.units();
        let means = likelihood.link().means(scores.clone());
        let predicted_and_actual = |row: usize| {
            let output =
                if self.coding.likelihood().classes() == Some(2) { 1 } else { argmax(means.row(row)) };
            let (of_label, value) = likelihood.as_mean(target.label(row));
            let actual = if of_label == output { value } else { 0.0 };
            [means[(row, output)], actual].map(|mean| units.restored(mean.into()))
        };
        let mut pairs: Vec<[f64; 2]> = (0..self.rows()).map(predicted_and_actual).collect();
        pairs.sort_by(|a, b| a[0].total_cmp(&b[0]));
        // A share needs more rows than a mean does.
        let wanted = match likelihood.classes() {
            Some(_) => (pairs.len() / (4 * GROUP_ROWS)).clamp(1, BINS / 2),
            None => BINS,
        };
        let count = wanted.min(pairs.len() / GROUP_ROWS);
        let bin = |bin: usize| {
            let rows = &pairs[bin * pairs.len() / count..(bin + 1) * pairs.len() / count];
            let mean = |value: fn(&[f64; 2]) -> f64| rows.iter().map(value).sum::<f64>() / rows.len() as f64;
            CalibrationBin {
                rows: rows.len(),
                predicted: mean(|pair| pair[0]),
                actual: mean(|pair| pair[1]),
                spread: mean(|pair| (pair[0] - pair[1]).powi(2)).sqrt(),
            }
        };
        (0..count).map(bin).filter(|bin| (bin.predicted + bin.actual + bin.spread).is_finite()).collect()
    }

    fn confusion(&self, scores: &Matrix, target: &Target) -> Option<Confusion> {
        Confusion::count([self.coding.classes()?.0, &self.unknown_classes].concat(), scores, target)
    }
}

/// Rows that are measured together: all of them, or those of one task.
struct Part<'a> {
    scores: Matrix,
    /// The same, with the greatest of each row for the class that is predicted.
    decided: Matrix,
    target: Target,
    covers: Vec<Cover>,
    sample: Sample<'a>,
    coding: &'a TargetCoding,
}

impl Part<'_> {
    /// The measures that its rows allow.
    fn measurements(&self) -> Vec<Measurement> {
        let mut measures = self.target.likelihood().measures().to_vec();
        let rows = self.target.rows();
        if (0..rows).all(|row| self.target.label(row) == self.target.label(0)) {
            measures.retain(|one| !matches!(one, Measure::R2 | Measure::BalancedAccuracy | Measure::RocAuc));
            measures.retain(|one| {
                !matches!(one, Measure::Precision | Measure::Recall | Measure::F1 | Measure::AveragePrecision)
            });
        }
        if !self.covers.is_empty() {
            let size = if self.target.classes().is_some() { Measure::SetSize } else { Measure::Width };
            measures.extend([Measure::Coverage, size]);
        }
        let measurement = |measure: Measure| {
            let (value, [a, b]) = self.measure(measure);
            let has_interval = rows > 1 && (a + b).is_finite();
            Measurement { measure, value, interval: has_interval.then_some([a.min(b), a.max(b)]) }
        };
        measures.into_iter().map(measurement).filter(|one| one.value.is_finite()).collect()
    }

    /// In the labels' units.
    fn measure(&self, measure: Measure) -> Measured {
        let Self { scores, decided, target, sample, .. } = self;
        let scale = self.coding.units().scale;
        let score = |scoring: Scoring, convert: &dyn Fn(f64) -> f64| {
            let (value, ends) = sample.score(scoring, scores, target);
            (convert(value), ends.map(convert))
        };
        let of_covers = |value: fn(&Cover) -> f64| self.covers.iter().map(value).collect::<Vec<_>>();
        match measure {
            Measure::Rmse => score(Scoring::NegMeanSquaredError, &|score| scale * score.abs().sqrt()),
            Measure::Bias => {
                let means = target.likelihood().link().means(scores.clone());
                let error = |row: usize| scale * f64::from(means[(row, 0)] - target.label(row));
                sample.mean(&(0..target.rows()).map(error).collect::<Vec<_>>())
            }
            Measure::Mae => score(Scoring::NegMeanAbsoluteError, &|score| scale * score.abs()),
            Measure::R2 => sample.score(Scoring::R2, scores, target),
            Measure::Accuracy => sample.score(Scoring::Accuracy, decided, target),
            Measure::LogLoss => score(Scoring::NegLogLoss, &f64::abs),
            Measure::BalancedAccuracy => sample.score(Scoring::BalancedAccuracy, decided, target),
            Measure::RocAuc => sample.score(Scoring::RocAuc, scores, target),
            Measure::Precision => sample.score(Scoring::Precision, decided, target),
            Measure::Recall => sample.score(Scoring::Recall, decided, target),
            Measure::F1 => sample.score(Scoring::F1, decided, target),
            Measure::AveragePrecision => sample.score(Scoring::AveragePrecision, scores, target),
            Measure::BrierScore => {
                let factor = Scoring::NegBrierScore.usual_factor(target.likelihood());
                score(Scoring::NegBrierScore, &|score| factor * score.abs())
            }
            Measure::Coverage => sample.share(&of_covers(|cover| cover.holds_label.into())),
            Measure::Width => sample.positive_mean(&of_covers(|cover| cover.size)),
            Measure::SetSize => sample.mean_count(&of_covers(|cover| cover.size), self.coding.outputs()),
        }
    }
}
