//! The labelled rows of the sampled tasks in one table, with each task's levels.

use std::ops::Range;

use super::levels_in;
use super::mixed_model::{Levels, TaskSums, Variances, WithinTasks};
use crate::Result;
use crate::data::Categories;
use crate::linear::{column_means, cross_product, dot};
use crate::matrix::Matrix;
use crate::tasks::summary::distinct_values;
use crate::tasks::{Basis, HeadLearner, Labelled, Reader, Task, fair_share, residuals};

/// The rows that are taken in all, unless that leaves a task fewer than 16. The intercepts later learn from the others too.
const MAX_ROWS: usize = 100_000;
/// The prior precision of the constant, over that of the labels: it is as good as free.
pub const CONSTANT_PRECISION: f64 = 1e-6;

#[derive(Default)]
pub struct GroupedRows {
    /// Of each task that has labels.
    pub ids: Vec<String>,
    /// The rows of each of those.
    pub ranges: Vec<Range<usize>>,
    /// Its inputs are the features of the slopes, and its targets are what a score of 0 leaves of the labels.
    pub rows: Labelled,
    /// The mean squared length of a row of features.
    pub spread: f64,
    /// The variance of the targets, for each free output.
    pub variance: f64,
    /// For each grouping: its column, the names of its levels, and each task's level.
    pub columns: Vec<usize>,
    pub level_names: Vec<Vec<String>>,
    pub levels: Vec<Levels>,
}

/// The columns of the `tasks`' ids in which some tasks share a level, those with the fewest levels first. Any other column only
/// names the task, whose own effect stands for it.
pub fn shared_columns(tasks: &[Task], reader: &Reader) -> Vec<usize> {
    let distinct = distinct_values(reader.id_columns.len(), tasks.iter().map(|task| &task.id));
    let mut columns: Vec<usize> =
        (0..distinct.len()).filter(|&column| distinct[column].len() < tasks.len()).collect();
    columns.sort_by_key(|&column| distinct[column].len());
    columns
}

impl GroupedRows {
    /// The labelled rows of `tasks`, at least one of which has some, grouped by these `columns` of their ids.
    pub fn new(tasks: &[Task], columns: Vec<usize>, basis: &Basis, learner: HeadLearner) -> Result<Self> {
        let labelled: Vec<(&String, &Labelled)> =
            tasks.iter().filter_map(|task| Some((&task.id, task.labelled.as_ref()?))).collect();
        let most = fair_share(labelled.iter().map(|(_, own)| own.inputs.rows()), MAX_ROWS);
        let mut rows = Labelled { inputs: Matrix::zeros(0, basis.width()), ..labelled[0].1.head(0) };
        let mut ranges = Vec::new();
        for (_, own) in &labelled {
            let mut own = own.head(most);
            own.inputs = basis.encoder.transform(&own.inputs)?;
            let first = rows.inputs.rows();
            ranges.push(first..first + own.inputs.rows());
            rows.append(&own);
        }
        let no_scores = Matrix::zeros(rows.targets.rows(), rows.targets.columns());
        rows.targets = residuals(&rows.targets, &no_scores, learner);

        let ids: Vec<String> = labelled.iter().map(|&(id, _)| id.clone()).collect();
        let split: Vec<Vec<String>> = ids.iter().map(|id| Categories::split_id(id)).collect();
        let (level_names, levels) = columns.iter().map(|&column| levels_in(column, &split)).unzip();
        Ok(Self { ids, columns, level_names, levels, ..Self::without_groupings(rows, ranges, basis.spread) })
    }

    /// Of tasks that have these `ranges` of the `rows`, and share no levels.
    pub fn without_groupings(rows: Labelled, ranges: Vec<Range<usize>>, spread: f64) -> Self {
        Self { variance: variance_of(&rows), rows, ranges, spread, ..Self::default() }
    }

    /// The variances that a search for them starts from: each part of the model has an even share.
    pub fn even_variances(&self) -> Variances {
        let share = self.variance / (self.columns.len() + 2) as f64;
        Variances { groupings: vec![share; self.columns.len()], task: share, noise: share }
    }

    /// Each task's total of these `weights` of its rows.
    pub fn task_weights(&self, weights: &[f32]) -> Vec<f64> {
        let total = |rows: &Range<usize>| weights[rows.clone()].iter().copied().map(f64::from).sum();
        self.ranges.iter().map(total).collect()
    }

    /// The sums of the mixed model, were these the `targets` and the `weights` of its rows.
    pub fn sums(&self, targets: &Matrix, weights: &[f32]) -> TaskSums<'_> {
        let width = self.rows.inputs.columns();

        let (feature_means, centred_features) =
            self.centred_within_tasks(self.rows.inputs.with_constant(1.0), weights);
        let (target_means, centred_targets) = self.centred_within_tasks(targets.clone(), weights);

        let task_weights = self.task_weights(weights);
        let counted_rows = weights.iter().filter(|&&weight| weight > 0.0).count();
        let counted_tasks = task_weights.iter().filter(|&&weight| weight > 0.0).count();
        let within = WithinTasks {
            scatter: cross_product(&centred_features, &centred_features, Some(weights)),
            cross_products: cross_product(&centred_targets, &centred_features, Some(weights)),
            squares: weighted_squares(&centred_targets, weights),
            freedom: (counted_rows - counted_tasks) as f64,
        };
        // The features together may explain as much as all of the targets' variance.
        let mut feature_precisions = vec![self.spread / self.variance; width];
        feature_precisions.push(CONSTANT_PRECISION / self.variance);
        TaskSums {
            levels: &self.levels,
            weights: task_weights,
            features: feature_means,
            feature_precisions,
            targets: target_means.transposed(),
            within: Some(within),
        }
    }

    /// Each task's mean of `values`, and the values less their tasks' means.
    fn centred_within_tasks(&self, mut values: Matrix, weights: &[f32]) -> (Matrix<f64>, Matrix) {
        let mut means = Matrix::zeros(0, values.columns());
        for rows in &self.ranges {
            let own_weights = &weights[rows.clone()];
            let counts = own_weights.iter().any(|&weight| weight > 0.0);
            let mean = column_means(
                &values.view().row_range(rows.clone()).to_matrix(),
                counts.then_some(own_weights),
            );
            for row in rows.clone() {
                for (value, mean) in values.row_mut(row).iter_mut().zip(&mean) {
                    *value -= *mean as f32;
                }
            }
            means.push_row(&mean);
        }
        (means, values)
    }
}

fn weighted_squares(rows: &Matrix, weights: &[f32]) -> f64 {
    rows.iter_rows().zip(weights).map(|(row, weight)| f64::from(weight * dot(row, row))).sum()
}

/// The variance of the targets of `rows`. Of several classes, one is not free.
fn variance_of(rows: &Labelled) -> f64 {
    let mean = column_means(&rows.targets, Some(&rows.weights));
    let variance = weighted_squares(&rows.targets, &rows.weights) / rows.weight() - dot(&mean, &mean);
    variance.max(1e-6) / (mean.len() - 1).max(1) as f64
}
