//! When a task's labels were made.

use serde::{Deserialize, Serialize};

use crate::matrix::Matrix;

/// No label fades below this share of its weight, so that a task whose labels are all old can still be learned from.
const MIN_FADE: f64 = 1e-4;

/// For each label: its time; the share of its weight that the task's own effect still gives it; and what is added to each of its
/// residuals there. A real row has the share 1 and adds nothing. Stand-ins all have the latest time of the rows that they stand
/// for, and the other two carry what the rows' order said. It is empty if labels have no times.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History(Matrix<f64>);

impl History {
    /// Of real rows, with this many `scores` each.
    pub fn of_times(times: &[f64], scores: usize) -> Self {
        Self(Matrix::from_fn(times.len(), 2 + scores, |row, column| [times[row], 1.0, 0.0][column.min(2)]))
    }

    /// Of this many `rows`, from a [run](Self::run) that describes each, or all as one.
    pub fn from_run(run: &[f64], rows: usize, scores: usize) -> Self {
        let (rows, width) = (if run.is_empty() { 0 } else { rows }, 2 + scores);
        Self(Matrix::from_fn(rows, width, |row, column| run[(row * width + column) % run.len()]))
    }

    pub fn run(&self) -> &[f64] {
        self.0.values()
    }

    pub fn rows(&self) -> usize {
        self.0.rows()
    }

    pub fn time(&self, row: usize) -> f64 {
        self.0[(row, 0)]
    }

    pub fn trust(&self, row: usize) -> f32 {
        self.0[(row, 1)].max(MIN_FADE) as f32
    }

    pub fn shift(&self, row: usize) -> &[f64] {
        &self.0.row(row)[2..]
    }

    pub fn times(&self) -> impl Iterator<Item = f64> {
        (0..self.rows()).map(|row| self.time(row))
    }

    /// The latest time; the least number if there is none.
    pub fn latest(&self) -> f64 {
        self.times().fold(f64::MIN, f64::max)
    }

    /// The share of its weight that a label has left by `now`.
    pub fn fade(&self, row: usize, now: f64, half_life: Option<f64>) -> f32 {
        half_life
            .map_or(1.0, |half_life| ((self.time(row) - now) / half_life).exp2().clamp(MIN_FADE, 1.0) as f32)
    }

    /// The run of one entry for all rows, which have these `weights`, that keeps their total weight under `half_life`.
    pub fn summary(&self, weights: &[f32], half_life: Option<f64>) -> Vec<f64> {
        let (latest, total) = (self.latest(), weights.iter().sum::<f32>());
        let left =
            (0..self.rows()).map(|row| weights[row] * self.trust(row) * self.fade(row, latest, half_life));
        let mut run = vec![latest, f64::from(left.sum::<f32>() / total)];
        run.resize(if self.rows() == 0 { 0 } else { self.0.columns() }, 0.0);
        run
    }

    /// These rows.
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        if self.rows() == 0 { self.clone() } else { Self(self.0.take_rows(rows)) }
    }

    /// Adds the rows of `more`.
    pub fn append(&mut self, more: &Self) {
        match (self.rows(), more.rows()) {
            (_, 0) => {}
            (0, _) => self.clone_from(more),
            _ => self.0.append_rows(&more.0),
        }
    }
}
