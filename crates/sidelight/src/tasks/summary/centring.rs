//! Centring within a task, shrunk towards no centring where the task has few rows.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::linear::{column_means, dot, mean_row};
use crate::matrix::Matrix;
use crate::store::check_part;
use crate::tensor::Tensor;

/// Each column's mean, and its variance split into the parts within and between tasks.
pub struct Variation {
    pub centre: Vec<f64>,
    pub within: Vec<f64>,
    pub between: Vec<f64>,
}

impl Variation {
    /// The moment estimates of a one-way random-effects model.
    pub fn of(tasks: &[&Matrix]) -> Self {
        let width = tasks[0].columns();
        let groups = tasks.len() as f64;
        let total: f64 = tasks.iter().map(|task| task.rows() as f64).sum();
        let mut centre = vec![0.0; width];
        // Σ (x − mₜ)² and Σ nₜ mₜ², where task t has nₜ rows with the mean mₜ.
        let mut squared_deviations = vec![0.0; width];
        let mut squared_means = vec![0.0; width];
        for task in tasks {
            let means = column_means(task, None);
            let count = task.rows() as f64;
            for row in task.iter_rows() {
                for ((squares, &value), mean) in squared_deviations.iter_mut().zip(row).zip(&means) {
                    *squares += (f64::from(value) - mean).powi(2);
                }
            }
            for (column, mean) in means.into_iter().enumerate() {
                centre[column] += count * mean / total;
                squared_means[column] += count * mean * mean;
            }
        }
        let within: Vec<f64> =
            squared_deviations.iter().map(|squares| squares / (total - groups).max(1.0)).collect();

        // E[Σ nₜ (mₜ − centre)²] = (groups − 1) · within + scale · between.
        let scale = total - tasks.iter().map(|task| (task.rows() as f64).powi(2)).sum::<f64>() / total;
        let mut between = vec![0.0; width];
        if total > groups && groups > 1.0 {
            for column in 0..width {
                let squares = squared_means[column] - total * centre[column] * centre[column];
                let excess = squares - (groups - 1.0) * within[column];
                between[column] = excess.max(0.0) / scale;
            }
        }
        Self { centre, within, between }
    }
}

/// Where a task's rows lie.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Level {
    /// The rows behind the mean.
    pub rows: usize,
    /// Their mean.
    pub mean: Tensor<f32>,
}

impl Level {
    /// The level of these rows.
    pub fn of(rows: &Matrix) -> Self {
        Self { rows: rows.rows(), mean: Tensor(mean_row(rows, None)) }
    }

    /// The level of these rows and those of `more`.
    pub fn merged(&self, more: &Self) -> Self {
        let rows = self.rows + more.rows;
        let share = more.rows as f32 / rows as f32;
        let mean = self.mean.iter().zip(more.mean.iter()).map(|(old, new)| old + share * (new - old));
        Self { rows, mean: mean.collect() }
    }
}

/// What is subtracted from a task's rows: `(mean − centre) · n / (n + within / between)`, the
/// expected shift of the task given its `n` rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Centring {
    pub centre: Tensor<f32>,
    /// For each column, the rows at which half of a task's apparent shift is believed.
    pub half_rows: Tensor<f32>,
    /// For each column, the spread by which a task's mean is [rounded](round_mean); 0 if it is not.
    pub spreads: Tensor<f32>,
}

/// The mean of `rows` values with this `spread`, rounded to steps of four spreads over their number.
///
/// Their sum is then known to within two spreads either way, which hides any one of them even from someone who knows
/// the others. Past one row, the rounding is smaller than the mean's own standard error.
pub fn round_mean(mean: f32, rows: usize, spread: f32) -> f32 {
    let step = 4.0 * spread / rows as f32;
    if step.is_normal() { (mean / step).round() * step } else { mean }
}

impl Centring {
    /// Learns how far tasks shift, from the rows of some of them.
    pub fn fit(tasks: &[&Matrix]) -> Self {
        let Variation { centre, within, between } = Variation::of(tasks);
        let ratio = |(within, between): (&f64, &f64)| ((within + 1e-12) / between).min(1e6) as f32;
        let half_rows = within.iter().zip(&between).map(ratio).collect();
        // A rare category has a small spread, yet one row moves it by a whole unit.
        let variances: Vec<f64> =
            within.iter().zip(&between).map(|(within, between)| within + between).collect();
        let sum_of_squares = |task: &&Matrix| task.values().iter().map(|&x| f64::from(x * x)).sum::<f64>();
        let squares: f64 = tasks.iter().map(sum_of_squares).sum();
        let cells: usize = tasks.iter().map(|task| task.values().len()).sum();
        let pooled = squares / cells as f64 - dot(&centre, &centre) / centre.len() as f64;
        let spreads = variances.iter().map(|variance| variance.max(pooled).sqrt() as f32).collect();
        Self { centre: centre.iter().map(|&centre| centre as f32).collect(), half_rows, spreads }
    }

    /// The `mean` of this many `rows`, as a model may keep it. Rounding it again changes nothing.
    pub fn rounded(&self, rows: usize, mean: &[f32]) -> impl Iterator<Item = f32> {
        mean.iter().zip(self.spreads.iter()).map(move |(&mean, &spread)| round_mean(mean, rows, spread))
    }

    /// Subtracts from `values` the shift of a task with this many `rows` and this `mean`.
    pub fn subtract_shift(&self, rows: usize, mean: &[f32], values: &mut [f32]) {
        let columns = self.rounded(rows, mean).zip(self.centre.iter()).zip(self.half_rows.iter());
        for (value, ((mean, centre), half)) in values.iter_mut().zip(columns) {
            *value -= (mean - centre) * rows as f32 / (rows as f32 + half);
        }
    }

    /// `rows` of a task at `level`, less its shift.
    pub fn apply(&self, rows: &Matrix, level: &Level) -> Matrix {
        let mut rows = rows.clone();
        let mut offset = vec![0.0; rows.columns()];
        self.subtract_shift(level.rows, &level.mean, &mut offset);
        rows.add_to_rows(&offset);
        rows
    }

    /// Checks what was read from a file, which must take rows of width `inputs`.
    pub fn check(&self, inputs: usize) -> Result<()> {
        let fits = [self.centre.len(), self.half_rows.len(), self.spreads.len()] == [inputs; 3];
        check_part(fits && self.half_rows.iter().all(|&rows| rows >= 0.0), "settings for centring")
    }
}
