//! The slopes of one grouping's levels, and whether the labels support any.
//!
//! Given all other effects, a level's intercept and slopes are a ridge regression on its rows, just as a task's own are.

use super::grouped_rows::GroupedRows;
use crate::Result;
use crate::data::limits::GROUP_ROWS;
use crate::linear::{Affine, dot, map_blocks, squared_distance};
use crate::matrix::Matrix;
use crate::tasks::{Effects, Features, HeadLearner, OffsetProblem, Residuals};

/// The most levels from which the variances of the slopes are learned, and on which they are tried.
const MAX_TRIED_LEVELS: usize = 500;
/// Slopes are kept if they lower the error on held-out tasks by this many standard errors.
const CLEAR_GAIN: f64 = 2.0;

/// The slopes of one grouping.
pub struct Slopes {
    /// The variances of a level's intercept and slopes.
    pub prior: Effects,
    /// The rows of each level.
    rows_of_level: Vec<Vec<usize>>,
}

impl Slopes {
    /// Those of this `grouping`, if they predict tasks that they have not seen. `residuals` are what all effects so far leave of
    /// the targets, and `level_variance` is the variance of the grouping's intercepts over that of the noise.
    pub fn if_supported(
        data: &GroupedRows,
        grouping: usize,
        residuals: &Matrix,
        level_variance: f64,
    ) -> Result<Option<Self>> {
        let levels = &data.levels[grouping];
        let mut tasks_of_level = vec![Vec::new(); levels.count];
        for (task, &level) in levels.of_task.iter().enumerate() {
            tasks_of_level[level].push(task);
        }
        let rows_of_level: Vec<Vec<usize>> =
            tasks_of_level.iter().map(|tasks| rows_in_turn(data, tasks)).collect();
        let can_be_tried =
            |level: &usize| tasks_of_level[*level].len() > 1 && rows_of_level[*level].len() >= GROUP_ROWS;
        let tried: Vec<usize> = (0..levels.count).filter(can_be_tried).take(MAX_TRIED_LEVELS).collect();
        if tried.len() < 2 {
            return Ok(None);
        }

        let of_level = |&level: &usize| {
            Residuals::of_rows(&rows_of_level[level], &data.rows.inputs, residuals, &data.rows.weights)
        };
        let outputs = (residuals.columns() - 1).max(1) as f64;
        let by_level: Vec<Residuals> = tried.iter().map(of_level).collect();
        let learned = Effects::learn(Features::default(), data.spread, &by_level, outputs)?;
        let prior = Effects { level: level_variance, ..learned };

        let mut gains = Vec::new();
        for &level in &tried {
            gains.extend(held_out_gains(data, &tasks_of_level[level], residuals, &prior)?);
        }
        let is_supported = gains.iter().sum::<f64>() > CLEAR_GAIN * dot(&gains, &gains).sqrt();
        Ok(is_supported.then_some(Self { prior, rows_of_level }))
    }

    /// Replaces each level's effect in `heads` by the best one given all others, and keeps the `residuals` up to date.
    pub fn refit(
        &self,
        data: &GroupedRows,
        weights: &[f32],
        heads: &mut [Affine],
        residuals: &mut Matrix,
    ) -> Result<()> {
        let refit_level = |level: usize| -> Result<(Affine, Matrix)> {
            let rows = &self.rows_of_level[level];
            let mut own = Residuals::of_rows(rows, &data.rows.inputs, residuals, weights);
            own.residuals.add_scaled(1.0, &heads[level].apply(&own.features));
            // The slopes from a few rows would show the space that those rows span.
            let prior = if rows.len() < GROUP_ROWS { &self.prior.of_level_alone() } else { &self.prior };
            let head = ridge(&own, prior, data.spread)?;
            own.residuals.add_scaled(-1.0, &head.apply(&own.features));
            Ok((head, own.residuals))
        };
        let refitted = map_blocks(heads.len(), 16, |levels| levels.map(refit_level).collect::<Vec<_>>());
        for (level, result) in refitted.into_iter().flatten().enumerate() {
            let (head, left) = result?;
            heads[level] = head;
            for (&row, values) in self.rows_of_level[level].iter().zip(left.iter_rows()) {
                residuals.row_mut(row).copy_from_slice(values);
            }
        }
        Ok(())
    }
}

/// The rows of these `tasks`: the first of each, then the second of each, and so on. Any leading part is then a fair sample.
fn rows_in_turn(data: &GroupedRows, tasks: &[usize]) -> Vec<usize> {
    let mut rows: Vec<(usize, usize)> =
        tasks.iter().flat_map(|&task| data.ranges[task].clone().enumerate()).collect();
    rows.sort_unstable();
    rows.into_iter().map(|(_, row)| row).collect()
}

/// For each of one level's `tasks`, by how much slopes from the other half of them lower its squared error.
fn held_out_gains(
    data: &GroupedRows,
    tasks: &[usize],
    residuals: &Matrix,
    prior: &Effects,
) -> Result<Vec<f64>> {
    let half = |first: usize| tasks.iter().copied().skip(first).step_by(2).collect::<Vec<usize>>();
    let mut gains = Vec::new();
    for (known, held_out) in [(half(0), half(1)), (half(1), half(0))] {
        let rows = rows_in_turn(data, &known);
        let known = Residuals::of_rows(&rows, &data.rows.inputs, residuals, &data.rows.weights);
        let with_slopes = ridge(&known, prior, data.spread)?;
        let without = ridge(&known, &prior.of_level_alone(), data.spread)?;
        for task in held_out {
            let rows = data.ranges[task].clone();
            let features = data.rows.inputs.view().row_range(rows.clone()).to_matrix();
            let error = |head: &Affine| {
                let predicted = head.apply(&features);
                let of_row =
                    |(row, scores)| data.rows.weights[row] * squared_distance(residuals.row(row), scores);
                f64::from(rows.clone().zip(predicted.iter_rows()).map(of_row).sum::<f32>())
            };
            gains.push(error(&without) - error(&with_slopes));
        }
    }
    Ok(gains)
}

/// The intercept and the slopes that fit the residuals of these `rows` best under the `prior`.
fn ridge(rows: &Residuals, prior: &Effects, spread: f64) -> Result<Affine> {
    let scores = Matrix::zeros(rows.residuals.rows(), rows.residuals.columns());
    let problem = OffsetProblem { features: &rows.features, spread, scores: &scores };
    problem.solve(&rows.residuals, &rows.weights, HeadLearner::Ridge, prior.offset_prior())
}
