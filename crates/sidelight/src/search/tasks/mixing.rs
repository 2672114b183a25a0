//! Matrix scaling: a calibration in which each class's score may move the logit of every class.
//!
//! Tasks' models and effects are least squares on one-hot labels, which *masks* a class that lies between two others: its
//! score is nearly flat, so it seldom leads. The scores of its neighbours still say where a row lies. So a logistic regression
//! on all held-out scores finds the class again, as linear discriminant analysis does from the same fits.
//!
//! ```text
//! logits = z + z · A + b,    where A and b minimise    Σ w · log loss + PENALTY / 2 · (‖A‖² + ‖b‖²)
//! ```
//!
//! and `z` are the logits under a temperature alone. It is kept only if it clearly helps tasks that it was not fitted on.

use super::trials::{CLEAR_LEAD, TaskSearch};
use crate::linear::{Affine, cross_product, dot, map_blocks, minimise, product};
use crate::matrix::Matrix;
use crate::search::HeldOut;
use crate::tasks::{TaskBlend, TaskCalibration};
use crate::{Result, Run};

/// The precision of a normal prior with a spread of 2: a class's logit may take a few times another's.
const PENALTY: f64 = 0.25;
/// With more classes, `A` would have more numbers than a tenth of the most rows that a search scores.
const MAX_CLASSES: usize = 22;
const FOLDS: usize = 3;
const TOLERANCE: f64 = 1e-4;
const MAX_STEPS: usize = 60;

/// A calibration, and the held-out logits under it.
pub struct Calibrated {
    pub calibration: TaskCalibration,
    pub logits: Matrix,
}

impl TaskSearch<'_> {
    /// The `plain` calibration of the scores of `blend`, followed by matrix scaling if that clearly helps.
    pub fn mixed_if_better(&self, plain: Calibrated, blend: &TaskBlend) -> Result<Calibrated> {
        let held_out = &self.folds.held_out;
        // What the sparse view adds comes after the calibration, so it could not be mixed with the rest.
        let reads_sparse = self.pooled.inputs.rows.whole.sparse.is_some()
            && blend.pooled.iter().any(|member| member.learner.is_none() || !member.pattern.is_empty());
        let classes = plain.logits.columns();
        if !self.folds.by_task
            || !self.folds.may_shift
            || reads_sparse
            || !(3..=MAX_CLASSES).contains(&classes)
            || !self.run.keeps("matrix scaling")
        {
            return Ok(plain);
        }
        let logits = self.mixed_out_of_fold(&plain.logits)?;
        let terms = |logits: &Matrix| held_out.terms(logits, self.folds.scoring);
        let is_better = held_out.lead(&terms(&logits), &terms(&plain.logits)) > CLEAR_LEAD;
        if !is_better {
            return Ok(plain);
        }
        let map = fit_mixing(&plain.logits, held_out, &held_out.weights, self.run)?;
        let biases = map.apply(&Matrix::new(1, classes, plain.calibration.biases)).into_values();
        let calibration = TaskCalibration { biases, mixing: map.weights.into_values(), ..plain.calibration };
        Ok(Calibrated { calibration, logits })
    }

    /// The held-out `logits` of each task, mixed by a map that has not seen that task.
    fn mixed_out_of_fold(&self, logits: &Matrix) -> Result<Matrix> {
        let held_out = &self.folds.held_out;
        let tasks = &self.folds.scored_tasks;
        let maps = map_blocks(FOLDS.min(tasks.len()), 1, |fold| {
            let mut weights = held_out.weights.clone();
            for task in tasks.iter().skip(fold.start).step_by(FOLDS) {
                weights[task.rows.clone()].fill(0.0);
            }
            fit_mixing(logits, held_out, &weights, self.run)
        });
        let maps = maps.into_iter().collect::<Result<Vec<Affine>>>()?;
        let mut mixed = logits.head(0);
        for (place, task) in tasks.iter().enumerate() {
            mixed.append_rows(&maps[place % FOLDS].apply(&task.rows_of(logits)));
        }
        Ok(mixed)
    }
}

/// The map `z ↦ z + z · A + b` for the `logits` of the `held_out` rows, which have these `weights`.
fn fit_mixing(logits: &Matrix, held_out: &HeldOut, weights: &[f32], run: &Run) -> Result<Affine> {
    let classes = logits.columns();
    let inputs = logits.with_constant(1.0);
    // A point holds the rows of `A`, and then `b`.
    let changes_at = |point: &[f64]| -> Matrix { Matrix::new(classes + 1, classes, point.to_vec()).cast() };
    let objective = |point: &[f64], gradient: &mut [f64]| {
        let mut mixed = product(inputs.view(), changes_at(point).view());
        mixed.add_scaled(1.0, logits);
        // This replaces the logits by the gradient of the loss in them.
        let loss = held_out.target.likelihood().loss_and_gradient(&mut mixed, &held_out.target, weights);
        let slopes = cross_product(&inputs, &mixed, None);
        for ((gradient, slope), value) in gradient.iter_mut().zip(slopes.values()).zip(point) {
            *gradient = slope + PENALTY * value;
        }
        f64::from(loss) + 0.5 * PENALTY * dot(point, point)
    };
    let start = vec![0.0; (classes + 1) * classes];
    let changes = changes_at(&minimise(objective, start, TOLERANCE, MAX_STEPS, run)?);
    let mixing = Matrix::from_fn(classes, classes, |from, to| f32::from(from == to) + changes[(from, to)]);
    Ok(Affine::new(mixing, changes.row(classes).to_vec()))
}
