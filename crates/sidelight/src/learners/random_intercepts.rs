//! Random intercepts for tasks, around any learner that all tasks share.
//!
//! Each task's labels are raised or lowered by something that its inputs do not show. With a few labelled tasks, a learner explains
//! those offsets by whichever columns happen to differ between them, and is then far off on the next task. So the offsets `u` of
//!
//! ```text
//! y = x · β + u[task] + noise,    u ~ N(0, σ²_task)
//! ```
//!
//! are taken off the labels first. That is the groupings' mixed model, with no grouping.

use super::{Targets, TrainingRows};
use crate::linear::{Affine, default_gamma, principal_components, with_mean_one};
use crate::matrix::Matrix;
use crate::tasks::{EXPECTED_SHARE, GroupedRows, Labelled, MAX_FEATURES, Variances};
use crate::{Result, Run};

/// The most rows from which the principal components of wide features are found.
const COMPONENT_ROWS: usize = 1000;

/// The mixed model of some rows, with its variances settled.
#[derive(Clone)]
pub struct RandomIntercepts<'a> {
    /// The task of each row of the whole table.
    tasks: &'a [u32],
    projection: Option<Affine>,
    variances: Variances,
}

impl<'a> RandomIntercepts<'a> {
    /// Learns the variances from the labels of the sampled `rows`.
    pub fn new(rows: &TrainingRows<'_>, tasks: &'a [u32], run: &Run) -> Result<Self> {
        let features = &rows.sample.features;
        let labels = Targets { labels: &rows.target, soft: None, weights: &rows.weights };
        let mut model = Self { tasks, projection: None, variances: Variances::default() };
        if features.columns() > MAX_FEATURES {
            let sample = features.take_rows(&labels.sample(COMPONENT_ROWS, run).0);
            model.projection = Some(principal_components(&sample, MAX_FEATURES, run)?.0);
        }
        let (_, data) = model.by_task(features, &rows.positions, &labels);
        let sums = data.sums(&data.rows.targets, &data.rows.weights);
        model.variances = sums.learn_variances(data.even_variances(), data.variance)?;
        Ok(model)
    }

    /// Returns true if the tasks differ by more than was expected before any label. Smaller intercepts change no job of
    /// `benchmarks/ablation.py` by 0.3%.
    pub fn matter(&self) -> bool {
        self.variances.task > EXPECTED_SHARE * self.variances.noise
    }

    /// The `targets` less their tasks' intercepts, for rows with these `features` at these `positions` of the table.
    pub fn remove(&self, features: &Matrix, positions: &[usize], targets: &Targets<'_>) -> Result<Matrix> {
        let (rows, data) = self.by_task(features, positions, targets);
        let sums = data.sums(&data.rows.targets, &data.rows.weights);
        let mut values = targets.values();
        for (output, solution) in sums.solve(&self.variances)?.iter().enumerate() {
            for (task, own) in data.ranges.iter().enumerate() {
                let own_share = self.variances.task * self.variances.precision_of_mean(sums.weights[task]);
                let intercept = (own_share * solution.residuals[task]) as f32;
                rows[own.clone()].iter().for_each(|&row| values[(row, output)] -= intercept);
            }
        }
        Ok(values)
    }

    /// The rows that have `targets`, task by task: their numbers, and their table.
    fn by_task(
        &self,
        features: &Matrix,
        positions: &[usize],
        targets: &Targets<'_>,
    ) -> (Vec<usize>, GroupedRows) {
        let task_of = |row: &usize| self.tasks[positions[*row]];
        let mut rows = targets.rows();
        rows.sort_by_key(task_of);
        let mut ranges = Vec::new();
        let mut start = 0;
        for own in rows.chunk_by(|a, b| task_of(a) == task_of(b)) {
            ranges.push(start..start + own.len());
            start += own.len();
        }
        let mut inputs = features.take_rows(&rows);
        if let Some(projection) = &self.projection {
            inputs = projection.apply(&inputs);
        }
        let spread = default_gamma(&inputs).recip().into();
        let weights = with_mean_one(targets.weights_of(&rows)).into_iter().collect();
        let labelled = Labelled { inputs, targets: targets.values_of(&rows), weights, ..Labelled::default() };
        (rows, GroupedRows::without_groupings(labelled, ranges, spread))
    }
}
