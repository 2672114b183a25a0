//! What a model of the labels so far adds to the choice: where it is in doubt, which way the label changes, and its loss.

use super::{RowLearner, RowOptions};
use crate::data::Labels;
use crate::fit::{Dataset, fit_side, fit_tasks};
use crate::linear::{column_means, default_gamma, dot};
use crate::matrix::Matrix;
use crate::model::{FittedModel, Predictions};
use crate::search::{Options, OutOfFold};
use crate::{Result, Run};

/// With fewer labels, a model says nothing that could be trusted.
pub const MIN_LABELS: usize = 5;
/// The importance of a row of which the model is sure, where the mean row's doubt adds 1. It keeps the search going for classes
/// that have not been seen, of which no model is in doubt.
const LEAST_IMPORTANCE: f32 = 0.2;
/// The variance of a faultless model's predictions, as a share of that of the rest of the space. In `benchmarks/label_budget.py`,
/// 0 to 0.25 do alike.
const PREDICTION_VARIANCE: f32 = 0.15;

pub struct Guidance {
    /// For each row, the number or the classes' probabilities.
    predictions: Matrix,
    /// For classes, each row's expected Brier score over the mean, and the least importance.
    importance: Option<Vec<f32>>,
    /// Over the table, as a share of a constant guess's, if any labels could be held out.
    loss: Option<f64>,
}

impl Guidance {
    /// Fits the learner of the `choice`, and predicts these `rows`. `None` if the labels are too few, or all alike.
    pub fn of(data: &Dataset<'_>, rows: &[usize], choice: &RowOptions, run: &Run) -> Result<Option<Self>> {
        let Some((model, labels)) = fit_learner(data, choice, run)?.zip(data.labels) else { return Ok(None) };
        let quiet = run.silenced();
        let task = data.task.map(|task| task.take_rows(rows));
        let predicted = model.predict(&data.inputs.take_rows(rows), task.as_ref(), &quiet)?;
        let loss = model.out_of_fold().map(OutOfFold::loss_share);
        let predictions = predicted.to_matrix();
        let importance = predicted.probabilities().map(|all| {
            let doubts: Vec<f32> = all.iter_rows().map(|own| (1.0 - dot(own, own)).max(0.0)).collect();
            let mean = doubts.iter().sum::<f32>() / doubts.len() as f32 + 1e-6;
            doubts.into_iter().map(|doubt| LEAST_IMPORTANCE + doubt / mean).collect()
        });
        let loss = loss.map(|held_out| loss_over_table(&predicted, &predictions, labels, held_out));
        Ok(Some(Self { predictions, importance, loss }))
    }

    /// Multiplies each row's weight by its importance.
    pub fn weigh(&self, weights: &mut [f32]) {
        for (weight, importance) in weights.iter_mut().zip(self.importance.iter().flatten()) {
            *weight *= importance;
        }
    }

    /// The `space`, with the predictions as further columns, so that rows with unlike ones are further apart.
    pub fn extend(&self, space: Matrix) -> Matrix {
        let (skill, mut predictions) = ((1.0 - self.loss.unwrap_or(1.0)) as f32, self.predictions.clone());
        predictions.scale(
            (PREDICTION_VARIANCE * skill * default_gamma(&predictions) / default_gamma(&space)).sqrt(),
        );
        space.beside(&predictions)
    }

    /// The loss once the uncertainty has fallen from what it is `now` to what it is `then`.
    ///
    /// If a share `s` of the label's variance can be learned, the loss is `1 − s + s · uncertainty`. The present loss gives `s`.
    pub fn expected_loss(&self, now: f64, then: f64) -> Option<f64> {
        let loss = self.loss?;
        let reducible = ((1.0 - loss) / (1.0 - now).max(1e-9) * now).min(loss);
        Some(loss - reducible * (1.0 - then / now.max(1e-9)).max(0.0))
    }
}

/// The model that the `choice` names, of the labels so far. `None` if they are too few, or all alike.
pub fn fit_learner(data: &Dataset<'_>, choice: &RowOptions, run: &Run) -> Result<Option<FittedModel>> {
    if !data.labels.is_some_and(can_teach) {
        return Ok(None);
    }
    let quiet = run.silenced();
    run.report("fitting the labels so far", 0, 1)?;
    let (options, has_tasks) = match &choice.learner {
        RowLearner::Side(options) => (&**options, false),
        RowLearner::Tasks(options) => (&**options, true),
        RowLearner::Auto => (&Options::default(), data.task.is_some()),
    };
    let options = &Options { pretrained: choice.pretrained().clone(), ..options.clone() };
    Ok(Some(match has_tasks {
        true => fit_tasks(data, options, &quiet)?.0,
        false => fit_side(&data.task(None).groups(data.groups.or(data.task)), options, &quiet)?.0,
    }))
}

/// The error, over itself plus the variance of what is `predicted` for the table, which is also in `matrix`.
///
/// Chosen rows vary more than the table does, and have more of its rare classes. So of the `held_out` share, only the error of
/// numbers is used. Calibrated probabilities give their own, which with few labels is too low, so it can only raise that share.
fn loss_over_table(predicted: &Predictions, matrix: &Matrix, labels: &Labels, held_out: f64) -> f64 {
    let variance = |numbers: &[f64]| {
        let given = || numbers.iter().filter(|number| !number.is_nan());
        let (count, mean) = (given().count() as f64, given().sum::<f64>() / given().count() as f64);
        given().map(|number| (number - mean).powi(2)).sum::<f64>() / count
    };
    let (error, explained) = match (predicted.numbers(), labels.numbers()) {
        (Some(numbers), Some(given)) => (held_out * variance(given), variance(numbers)),
        _ => {
            let (squares, mean) = (
                f64::from(dot(matrix.values(), matrix.values())) / matrix.rows() as f64,
                column_means(matrix, None),
            );
            ((1.0 - squares).max(0.0), (squares - dot(&mean, &mean)).max(0.0))
        }
    };
    (error / (error + explained)).max(if predicted.numbers().is_some() { 0.0 } else { held_out }).min(1.0)
}

fn can_teach(labels: &Labels) -> bool {
    let given: Vec<usize> = (0..labels.len()).filter(|&row| labels.is_given(row)).collect();
    let labels = labels.take_rows(&given).unified();
    given.len() >= MIN_LABELS && (1..given.len()).any(|row| !labels.are_same(0, row))
}
