//! What labels teach a model that has neither tasks nor rows: one linear effect on top of its frozen predictor.
//!
//! A task's effect has a prior from how tasks differ. Here the only prior knowledge is the predictor, so the earlier labels
//! count as rows that it fits without error, and the effect moves it about as far as one fit on everything would.
//!
//! - The *slopes* are the ridge regression of the batch's residuals on the features, with the earlier labels as its
//!   penalty. They are taken only as far as cross-validation within the batch shows that they help.
//! - The *level* makes the sum of the predictions equal that of the labels, over the earlier rows and the batch.

use super::likeness::likeness;
use crate::data::limits::GROUP_ROWS;
use crate::data::{TargetCoding, folds};
use crate::features::Bound;
use crate::fit::Dataset;
use crate::likelihood::Family;
use crate::linear::{Affine, argmax, column_means, dot, ridge};
use crate::matrix::Matrix;
use crate::model::{FittedModel, Parts};
use crate::predictor::NoTasks;
use crate::tasks::fade;
use crate::{Result, Run};

/// The folds in which the slopes are validated, as in a search.
const FOLDS: usize = 5;
/// The slopes' held-out gain counts less this many standard errors. Slopes that are only noise then pass one time in twenty.
const STANDARD_ERRORS: f64 = 1.645;
/// The labels that a file of format 1, which does not say, is taken to have had: what `select_tasks` asks of a task.
const UNKNOWN_LABELS: usize = 100;
/// It teaches nothing, yet its square is still a number in single precision.
const LEAST_WEIGHT: f64 = 1e-15;

/// The labelled rows of a batch.
struct Batch {
    features: Matrix,
    /// `rows × outputs`: one-hot classes, or standardised numbers.
    targets: Matrix,
    /// By the model as it stands.
    scores: Matrix,
    weights: Vec<f32>,
    likelihood: Family,
}

impl FittedModel {
    /// Adds the `labelled` rows of `data`, whose inputs are `bound`, to the effect of a model without tasks.
    ///
    /// Returns the mean share of their weight that they kept for being [like the rows of the fit](super::likeness).
    pub(super) fn add_to_effect(
        &mut self,
        data: &Dataset<'_>,
        bound: &Bound<'_>,
        labelled: &[usize],
        run: &Run,
    ) -> Result<f64> {
        let (Some(labels), Some(single), Ok(coding)) = (data.labels, self.single(), self.coding()) else {
            return Ok(1.0);
        };
        let inputs = self.preprocessor();
        let features = bound.features(labelled.len(), |at| labelled[at])?;
        let likeness = likeness(inputs, bound, labelled, &features)?;
        let kept_share = likeness.iter().sum::<f64>() / labelled.len() as f64;

        let mut totals = self.earlier_totals(coding);
        let earlier_labels = totals.iter().sum::<f64>() as usize;
        let times: Option<Vec<f64>> = data.time.map(|all| labelled.iter().map(|&row| all[row]).collect());
        let mut fades = vec![1.0; labelled.len()];
        let mut latest_label = single.latest_label;
        if let (Some(earlier), Some(times)) = (single.latest_label, &times) {
            let half_life = single.recipe.half_life.given();
            let now = times.iter().copied().fold(earlier, f64::max);
            for total in &mut totals {
                *total *= fade(earlier, now, half_life);
            }
            fades = times.iter().map(|&time| fade(time, now, half_life)).collect();
            latest_label = Some(now);
        }
        let factors = match self.classes() {
            Some(classes) => {
                let each: Vec<u32> = (0..classes.len() as u32).collect();
                single.options.class_weight.factors(classes, &each, &totals)?
            }
            None => vec![1.0],
        };
        let earlier: Vec<f64> = totals.iter().zip(&factors).map(|(total, factor)| total * factor).collect();

        let target = coding.encode(labels)?.take_rows(labelled);
        let targets = target.dense(&target.labelled());

        let mut weights = Vec::new();
        for (place, &row) in labelled.iter().enumerate() {
            let class = argmax(targets.row(place));
            let weight = data.label_weight(row) * likeness[place] * fades[place];
            totals[class] += weight;
            // Every fold of the slopes needs some weight.
            weights.push((weight * factors[class]).max(LEAST_WEIGHT) as f32);
        }
        let scores = self.scorer()?.dense_logits(&features, &NoTasks)?;
        let features = features.view().column_range(0..inputs.own_width()).to_matrix();
        let mut batch = Batch { features, targets, scores, weights, likelihood: target.likelihood() };

        let clusters = data.groups.or(data.sequence).map(|ids| ids.take_rows(labelled));
        let clusters = clusters.as_ref().map(|ids| ids.codes());
        let folds = folds(&target, clusters, times.as_deref(), FOLDS, &mut run.random("effect"));
        let mut effect = batch.slopes(earlier.iter().sum(), &folds)?;
        batch.scores.add_scaled(1.0, &effect.apply(&batch.features));
        effect.bias = batch.level(&earlier).into_iter().collect();

        // Formats 1 and 2 did not count them.
        if self.growth.searched_labels == 0 {
            self.growth.searched_labels = earlier_labels;
        }
        if let Parts::Single(single) = &mut self.parts {
            single.add_to_effect(effect);
            single.label_totals = totals;
            single.latest_label = latest_label;
        }
        Ok(kept_share)
    }

    /// The total weight of the labels so far: of each class, or of all numbers. Files of formats 1 and 2 do not have it,
    /// so the labels that their fit held out stand in.
    fn earlier_totals(&self, coding: &TargetCoding) -> Vec<f64> {
        if let Some(single) = self.single().filter(|single| !single.label_totals.is_empty()) {
            return single.label_totals.clone();
        }
        let outputs = coding.outputs();
        let scores = self.held_out_scores().first();
        match scores.and_then(|scores| scores.confusion.as_ref()).filter(|own| own.counts.len() == outputs) {
            Some(confusion) => confusion
                .counts
                .iter()
                .map(|row| row.iter().map(|&count| count as f64).sum::<f64>().max(1.0))
                .collect(),
            None => {
                let labels =
                    scores.map(|scores| scores.rows).or(self.fitted_rows()).unwrap_or(UNKNOWN_LABELS);
                vec![labels.max(1) as f64 / outputs as f64; outputs]
            }
        }
    }
}

impl Batch {
    /// The predicted numbers or probabilities.
    fn means(&self) -> Matrix {
        self.likelihood.link().means(self.scores.clone())
    }

    /// The second derivative of a row's loss when its scores, which give these `means`, move in this `direction`.
    fn curvature(&self, means: &[f32], direction: &[f32]) -> f64 {
        if self.likelihood.classes().is_none() {
            return dot(direction, direction).into();
        }
        let mean = dot(means, direction);
        means.iter().zip(direction).map(|(chance, step)| f64::from(chance * (step - mean).powi(2))).sum()
    }

    /// The effect's slopes, with a level of 0. The `earlier` labels had this total weight.
    fn slopes(&self, earlier: f64, folds: &[Vec<usize>]) -> Result<Affine> {
        let outputs = self.targets.columns();
        let none = Affine::new(Matrix::zeros(self.features.columns(), outputs), vec![0.0; outputs]);
        // The slopes of fewer rows would show those rows in the model's file.
        if self.features.rows() < 2 * GROUP_ROWS || folds.len() < 2 {
            return Ok(none);
        }
        let means = self.means();
        let mut residuals = self.targets.clone();
        residuals.add_scaled(-1.0, &means);
        // Features are standardised, so each earlier row adds 1 to the precision of every slope.
        let regress = |rows: &[usize]| {
            let weights: Vec<f32> = rows.iter().map(|&row| self.weights[row]).collect();
            ridge(&self.features.take_rows(rows), &residuals.take_rows(rows), Some(&weights), earlier)
        };

        // A step `t` along the slopes lowers the held-out loss by about `t · gain − t² · curvature / 2`.
        let mut gain = 0.0;
        let mut variance = 0.0;
        let mut curvature = 0.0;
        let mut squares = 0.0;
        for (place, fold) in folds.iter().enumerate() {
            let others = [&folds[..place], &folds[place + 1..]].concat().concat();
            let fitted = regress(&others)?;
            let centre = column_means(&self.features.take_rows(&others), None);
            let centre = Matrix::new(1, centre.len(), centre).cast();
            let level = fitted.apply(&centre);
            for (&row, predicted) in fold.iter().zip(fitted.apply(&self.features.take_rows(fold)).iter_rows())
            {
                // Both are taken less their level, which the slopes do not have to explain.
                let less_level = |values: &[f32]| -> Vec<f32> {
                    values.iter().zip(level.row(0)).map(|(value, level)| value - level).collect()
                };
                let direction = less_level(predicted);
                let weight = f64::from(self.weights[row]);
                let own_gain = weight * f64::from(dot(&less_level(residuals.row(row)), &direction));
                gain += own_gain;
                variance += own_gain * own_gain;
                curvature += weight * self.curvature(means.row(row), &direction);
                squares += weight * f64::from(dot(&direction, &direction));
            }
        }
        let sure_gain = gain - STANDARD_ERRORS * variance.sqrt();
        if sure_gain <= 0.0 {
            return Ok(none);
        }
        // A full step turns a residual into a score at the loss's greatest curvature: 1 for a number, and about one over
        // their number for classes.
        let full_step = (squares / curvature).min(2.0 * outputs as f64);
        let mut slopes = regress(&folds.concat())?;
        slopes.scale((sure_gain / curvature).min(full_step) as f32);
        Ok(Affine::new(slopes.weights, vec![0.0; outputs]))
    }

    /// The change of level, given the total weight of the `earlier` labels: of each class, or of all numbers.
    fn level(&self, earlier: &[f64]) -> Vec<f32> {
        let means = self.means();
        let total = |values: &Matrix, output: usize| -> f64 {
            values.iter_rows().zip(&self.weights).map(|(row, weight)| f64::from(weight * row[output])).sum()
        };
        let weight: f64 = self.weights.iter().copied().map(f64::from).sum();
        let of_output = |(output, &earlier): (usize, &f64)| {
            let observed = total(&self.targets, output);
            let expected = total(&means, output);
            if self.likelihood.classes().is_some() {
                ((earlier + observed + f64::EPSILON) / (earlier + expected + f64::EPSILON)).ln() as f32
            } else {
                ((observed - expected) / (earlier + weight)) as f32
            }
        };
        earlier.iter().enumerate().map(of_output).collect()
    }
}
