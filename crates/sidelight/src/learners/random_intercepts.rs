//! Random intercepts for tasks, around any learner that all tasks share.
//!
//! Each task's labels are raised or lowered by something that its inputs do not show. With a few labelled tasks, a learner explains
//! those offsets by whichever columns happen to differ between them, and is then far off on the next task. So the offsets `u` of
//!
//! ```text
//! y = x · β + u[task] + noise,    u ~ N(0, ratio · the noise's variance)
//! ```
//!
//! are taken off the labels first. Subtracting `1 − 1 / √(1 + ratio · weight)` of its task's mean from every row leaves independent
//! errors (Fuller and Battese, 1973), so ridge regression on those rows gives `β` and the marginal likelihood.

use super::{Targets, TrainingRows};
use crate::linear::{Affine, RidgePath, principal_components};
use crate::matrix::Matrix;
use crate::{Result, Run};

/// The ratios that are tried. Halfway between two, an intercept is off by at most a seventh of its task's mean residual.
const RATIOS: [f32; 7] = [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0];
/// The linear model reads at most this many principal components, found from at most so many rows.
const MAX_FEATURES: usize = 64;
const COMPONENT_ROWS: usize = 1000;
/// The most rows that choose the ratio.
const CHOOSING_ROWS: usize = 2000;

/// The mixed model of some rows, with its ratio settled.
#[derive(Clone)]
pub struct RandomIntercepts<'a> {
    /// The task of each row of the whole table.
    tasks: &'a [u32],
    projection: Option<Affine>,
    ratio: f32,
}

/// Some labelled rows, each with its features and then its targets, and their means by task.
struct RowsByTask {
    values: Matrix,
    features: usize,
    weights: Vec<f32>,
    tasks: Vec<usize>,
    task_means: Matrix,
    task_weights: Vec<f32>,
}

impl<'a> RandomIntercepts<'a> {
    /// Chooses the ratio on the labels of the sampled `rows`. `tasks` numbers the labelled tasks from 0.
    pub fn new(rows: &TrainingRows<'_>, tasks: &'a [u32], run: &Run) -> Result<Self> {
        let features = &rows.sample.features;
        let labels = Targets { labels: &rows.target, soft: None, weights: &rows.weights };
        let mut model = Self { tasks, projection: None, ratio: RATIOS[0] };
        if features.columns() > MAX_FEATURES {
            let sample = features.take_rows(&labels.sample(COMPONENT_ROWS, run).0);
            model.projection = Some(principal_components(&sample, MAX_FEATURES, run)?.0);
        }
        // Rows come task by task, so the first ones keep their tasks whole.
        let mut chosen = labels.rows();
        chosen.truncate(CHOOSING_ROWS.max(chosen.len() / 4));
        let by_task = model.by_task(features, &rows.positions, &labels, &chosen);
        let mut best = f64::NEG_INFINITY;
        for ratio in RATIOS {
            let evidence = by_task.log_evidence(ratio)?;
            if evidence > best {
                best = evidence;
                model.ratio = ratio;
            }
        }
        Ok(model)
    }

    /// Whether tasks differ by more than a few percent of the noise's variance.
    pub fn matter(&self) -> bool {
        self.ratio > RATIOS[1]
    }

    /// The `targets` less their tasks' intercepts, for rows with these `features` at these `positions` of the table.
    pub fn remove(&self, features: &Matrix, positions: &[usize], targets: &Targets<'_>) -> Result<Matrix> {
        let rows = targets.rows();
        let by_task = self.by_task(features, positions, targets, &rows);
        let intercepts = by_task.intercepts(self.ratio)?;
        let mut values = targets.values();
        for (&row, &task) in rows.iter().zip(&by_task.tasks) {
            values.row_mut(row).iter_mut().zip(intercepts.row(task)).for_each(|(value, own)| *value -= own);
        }
        Ok(values)
    }

    fn by_task(
        &self,
        all: &Matrix,
        positions: &[usize],
        targets: &Targets<'_>,
        rows: &[usize],
    ) -> RowsByTask {
        let mut features = all.take_rows(rows);
        if let Some(projection) = &self.projection {
            features = projection.apply(&features);
        }
        let values = features.beside(&targets.values_of(rows));
        let mut weights = targets.weights_of(rows);
        let mean_weight = weights.iter().sum::<f32>() / rows.len() as f32;
        weights.iter_mut().for_each(|weight| *weight /= mean_weight);

        let tasks: Vec<usize> = rows.iter().map(|&row| self.tasks[positions[row]] as usize).collect();
        let mut task_weights = vec![0.0; tasks.iter().max().map_or(0, |last| last + 1)];
        let mut task_means = Matrix::zeros(task_weights.len(), values.columns());
        for ((row, &task), weight) in values.iter_rows().zip(&tasks).zip(&weights) {
            task_weights[task] += weight;
            crate::side::move_towards(task_means.row_mut(task), weight / task_weights[task], row);
        }
        RowsByTask { values, features: features.columns(), weights, tasks, task_means, task_weights }
    }
}

impl RowsByTask {
    /// The precision of each task's mean, where the noise has the variance 1.
    fn precisions(&self, ratio: f32) -> Vec<f32> {
        self.task_weights.iter().map(|weight| weight / (1.0 + ratio * weight)).collect()
    }

    /// The tasks' means, less the mean of all.
    fn centred_means(&self, ratio: f32) -> Matrix {
        let centre = crate::linear::mean_row(&self.task_means, Some(&self.precisions(ratio)));
        let (tasks, columns) = (self.task_means.rows(), centre.len());
        Matrix::from_fn(tasks, columns, |task, column| self.task_means[(task, column)] - centre[column])
    }

    /// The features of some `rows`, and their targets.
    fn split(&self, rows: &Matrix) -> [Matrix; 2] {
        [0..self.features, self.features..rows.columns()].map(|own| rows.view().column_range(own).to_matrix())
    }

    /// Ridge regression on rows whose errors have been made independent.
    fn ridge(&self, ratio: f32) -> Result<RidgePath> {
        let means = self.centred_means(ratio);
        let mut rows = self.values.clone();
        for (row, &task) in rows.iter_rows_mut().zip(&self.tasks) {
            let kept = (1.0 + ratio * self.task_weights[task]).sqrt().recip();
            for ((value, mean), centred) in row.iter_mut().zip(self.task_means.row(task)).zip(means.row(task))
            {
                *value += kept * centred - mean;
            }
        }
        let [features, targets] = self.split(&rows);
        RidgePath::new(&features, &targets, Some(&self.weights))
    }

    /// The logarithm of the marginal likelihood, for one output.
    fn log_evidence(&self, ratio: f32) -> Result<f64> {
        let of_tasks: f32 = self.task_weights.iter().map(|weight| (ratio * weight).ln_1p()).sum();
        let of_constant = self.precisions(ratio).iter().sum::<f32>().ln();
        Ok(self.ridge(ratio)?.log_evidence() - 0.5 * f64::from(of_tasks + of_constant))
    }

    /// The posterior mean of `u`, as `tasks × outputs`.
    fn intercepts(&self, ratio: f32) -> Result<Matrix> {
        let path = self.ridge(ratio)?;
        let slopes = path.solve(path.tuned_penalty()).weights;
        let [features, mut residuals] = self.split(&self.centred_means(ratio));
        residuals.add_scaled(-1.0, &crate::linear::product(features.view(), slopes.view()));
        for (row, precision) in residuals.iter_rows_mut().zip(self.precisions(ratio)) {
            row.iter_mut().for_each(|residual| *residual *= ratio * precision);
        }
        Ok(residuals)
    }
}
