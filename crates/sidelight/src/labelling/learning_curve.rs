//! A model's score against the number of its labels, while those are still coming in.
//!
//! The *test rows* are those of weight 0. They were drawn at random, and no fit and no choice of rows sees them. Each point of
//! the curve is a model of the earliest labels, scored on the test rows that have a label by now.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::RowOptions;
use super::guidance::{MIN_LABELS, fit_learner};
use crate::data::Labels;
use crate::fit::Dataset;
use crate::likelihood::Measure;
use crate::model::FittedModel;
use crate::uncertainty::{Estimate, Measurement, Sample};
use crate::{Result, Run};

/// Labels have stopped paying if doubling them surely took less than this share off the loss of a constant guess.
const NEGLIGIBLE_GAIN: f64 = 0.05;
/// With fewer test rows, a mistake that is made on one row in seven may well not show (the rule of three).
const MIN_TEST_ROWS: usize = 20;

/// The models of one target that a round of labelling has passed through.
#[derive(Default)]
pub struct LearningCurve {
    /// By the number of labels.
    points: BTreeMap<usize, Point>,
    latest: Option<FittedModel>,
}

struct Point {
    /// A hash of the rows and the labels that it learned from.
    key: u64,
    /// For each test row; `None` if the labels were all alike.
    guesses: Option<Vec<Guess>>,
}

/// What a model says of one row.
#[derive(Clone)]
enum Guess {
    Number(f64),
    /// The predicted class, and each class's probability.
    Class(String, Vec<(String, f32)>),
}

/// What the test rows say of the curve.
#[derive(Debug, Clone, PartialEq)]
pub struct CurveScores {
    /// For each number of labels, the accuracy or the mean absolute error.
    pub points: Vec<(usize, Measurement)>,
    /// The test rows that have a label.
    pub test_rows: usize,
    /// Whether the later half of the labels improved on the earlier.
    pub payoff: Payoff,
}

/// Whether more labels are worth their cost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Payoff {
    /// The test rows are too few to say.
    Unknown,
    /// The last doubling of the labels surely helped.
    Paying,
    /// The model beats a constant guess, and the last doubling surely helped little.
    Stopped,
}

impl LearningCurve {
    /// Fits one model that the curve lacks, that of all labels first, and returns false if none was lacking.
    ///
    /// `order` has rows in the order in which they were labelled. Any other labels count as earlier ones.
    pub fn extend(
        &mut self,
        data: &Dataset<'_>,
        order: &[usize],
        options: &RowOptions,
        run: &Run,
    ) -> Result<bool> {
        let Some(labels) = data.labels else { return Ok(false) };
        let learned = learned_rows(data, order, run);
        let sizes = sizes(learned.len());
        let key = |size: usize| key_of(labels, &learned[..size]);
        self.points.retain(|&size, point| sizes.contains(&size) && point.key == key(size));
        let Some(&size) = sizes.iter().rev().find(|size| !self.points.contains_key(size)) else {
            self.latest.take_if(|_| sizes.is_empty());
            return Ok(false);
        };
        let later: HashSet<usize> = learned[size..].iter().copied().collect();
        let earlier = labels.hiding(|row| later.contains(&row) || data.weight(row) == 0.0);
        let fitted = fit_learner(&data.row_id(None).labels(&earlier), options, run)?;
        let guesses = fitted.as_ref().map(|model| guesses(model, data, &test_rows(data), run)).transpose()?;
        self.points.insert(size, Point { key: key(size), guesses });
        if size == learned.len() {
            self.latest = fitted;
        }
        Ok(true)
    }

    /// The last model of all labels that was fitted.
    pub fn latest(&self) -> Option<&FittedModel> {
        self.latest.as_ref()
    }

    /// Scores the models on the test rows of the `data` that it was last extended with.
    pub fn scores(&self, data: &Dataset<'_>) -> CurveScores {
        let mut scores = CurveScores { points: Vec::new(), test_rows: 0, payoff: Payoff::Unknown };
        let Some(labels) = data.labels else { return scores };
        let tested: Vec<(usize, usize)> =
            test_rows(data).into_iter().enumerate().filter(|&(_, row)| labels.is_given(row)).collect();
        scores.test_rows = tested.len();
        if tested.is_empty() {
            return scores;
        }
        let sample = Sample::new(vec![1.0; tested.len()], None);
        let mut losses = BTreeMap::new();
        for (&size, point) in &self.points {
            let Some(guesses) = &point.guesses else { continue };
            let each = |term: fn(&Guess, &Labels, usize) -> f64| -> Vec<f64> {
                tested.iter().map(|&(place, row)| term(&guesses[place], labels, row)).collect()
            };
            let (measure, (value, interval)) = match labels {
                Labels::Classes(_) => (Measure::Accuracy, sample.share(&each(Guess::hit))),
                Labels::Numbers(_) => (Measure::Mae, sample.positive_mean(&each(Guess::loss))),
            };
            let has_interval = tested.len() > 1 && interval.iter().all(|end| end.is_finite());
            scores
                .points
                .push((size, Measurement { measure, value, interval: has_interval.then_some(interval) }));
            losses.insert(size, each(Guess::loss));
        }
        let rows: Vec<usize> = tested.iter().map(|&(_, row)| row).collect();
        scores.payoff = payoff(&losses, constant_loss(&labels.take_rows(&rows)));
        scores
    }
}

impl Guess {
    /// 1 if it is the class of this `row`, and otherwise 0.
    fn hit(&self, labels: &Labels, row: usize) -> f64 {
        let label = labels.classes().and_then(|classes| classes.get(row));
        matches!(self, Self::Class(class, _) if Some(class.as_str()) == label).into()
    }

    /// The absolute error, or the Brier score, which shows a small gain sooner than accuracy does.
    fn loss(&self, labels: &Labels, row: usize) -> f64 {
        match (self, labels) {
            (Self::Number(guess), Labels::Numbers(numbers)) => (guess - numbers[row]).abs(),
            (Self::Class(_, probabilities), Labels::Classes(classes)) => {
                let of_label =
                    probabilities.iter().find(|(class, _)| Some(class.as_str()) == classes.get(row));
                let squares: f32 = probabilities.iter().map(|(_, probability)| probability.powi(2)).sum();
                f64::from(1.0 - 2.0 * of_label.map_or(0.0, |own| own.1) + squares)
            }
            // Labels that looked like classes have turned out to be numbers, or the reverse.
            _ => f64::NAN,
        }
    }
}

fn test_rows(data: &Dataset<'_>) -> Vec<usize> {
    (0..data.inputs.rows()).filter(|&row| data.weight(row) == 0.0).collect()
}

/// The rows whose labels a model learns from, the earliest first.
fn learned_rows(data: &Dataset<'_>, order: &[usize], run: &Run) -> Vec<usize> {
    let is_learned = |&row: &usize| data.label_weight(row) > 0.0;
    let ordered: HashSet<usize> = order.iter().copied().collect();
    let mut rows: Vec<usize> = (0..data.inputs.rows()).filter(is_learned).collect();
    rows.retain(|row| !ordered.contains(row));
    // A table may be sorted by its labels.
    run.random("earlier labels").shuffle(&mut rows);
    rows.extend(order.iter().copied().filter(is_learned));
    rows
}

/// The numbers of labels at which models are fitted: two for each doubling, and all of them.
fn sizes(labels: usize) -> Vec<usize> {
    let steps = (0..).map(|step| (MIN_LABELS as f64 * 2f64.powf(f64::from(step) / 2.0)).round() as usize);
    steps.take_while(|&size| size < labels).chain((labels >= MIN_LABELS).then_some(labels)).collect()
}

fn key_of(labels: &Labels, rows: &[usize]) -> u64 {
    let mut hasher = DefaultHasher::new();
    for &row in rows {
        let class = labels.classes().and_then(|classes| classes.get(row));
        let number = labels.numbers().map(|numbers| numbers[row].to_bits());
        (row, class, number).hash(&mut hasher);
    }
    hasher.finish()
}

fn guesses(model: &FittedModel, data: &Dataset<'_>, rows: &[usize], run: &Run) -> Result<Vec<Guess>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let task = data.task.map(|task| task.take_rows(rows));
    let predicted = model.predict(&data.inputs.take_rows(rows), task.as_ref(), &run.silenced())?;
    let Some((chosen, probabilities)) = predicted.classes().zip(predicted.probabilities()) else {
        return Ok(predicted.numbers().unwrap_or_default().iter().copied().map(Guess::Number).collect());
    };
    let classes = model.classes().unwrap_or_default();
    let guess = |(&class, own): (&u32, &[f32])| {
        Guess::Class(
            classes[class as usize].clone(),
            classes.iter().cloned().zip(own.iter().copied()).collect(),
        )
    };
    Ok(chosen.iter().zip(probabilities.iter_rows()).map(guess).collect())
}

/// The loss of the best constant guess of these `labels`.
fn constant_loss(labels: &Labels) -> f64 {
    let count = labels.len() as f64;
    match labels {
        Labels::Classes(classes) => {
            1.0 - classes.counts().iter().map(|&own| (own as f64 / count).powi(2)).sum::<f64>()
        }
        Labels::Numbers(numbers) => {
            let mut sorted = numbers.clone();
            sorted.sort_by(f64::total_cmp);
            numbers.iter().map(|number| (number - sorted[sorted.len() / 2]).abs()).sum::<f64>() / count
        }
    }
}

/// Compares the last model with that of half its labels, row by row. `losses` has each test row's, by the number of labels.
fn payoff(losses: &BTreeMap<usize, Vec<f64>>, constant: f64) -> Payoff {
    let Some((size, last)) = losses.last_key_value() else { return Payoff::Unknown };
    let Some((_, half)) = losses.range(..=size / 2).next_back() else { return Payoff::Unknown };
    if last.len() < MIN_TEST_ROWS {
        return Payoff::Unknown;
    }
    let gains: Vec<f64> = half.iter().zip(last).map(|(before, after)| before - after).collect();
    let gain = Estimate::of(&gains, None);
    let loss = Estimate::of(last, None);
    let has_learned = loss.mean + loss.half_width() < constant;
    if has_learned && gain.mean + gain.half_width() < NEGLIGIBLE_GAIN * constant {
        Payoff::Stopped
    } else if gain.mean > gain.half_width() {
        Payoff::Paying
    } else {
        Payoff::Unknown
    }
}
