//! When a task's labels were made.

use serde::{Deserialize, Serialize};

use crate::tensor::Tensor;

/// No label fades below this share of its weight, so that a task whose labels are all old can still be learned from.
const MIN_FADE: f64 = 1e-4;

/// The time of each label. It is empty if labels have no times.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History(Tensor<f64>);

/// The share of its weight that a label of this `time` has left by `now`.
pub fn fade(time: f64, now: f64, half_life: Option<f64>) -> f64 {
    half_life.map_or(1.0, |half_life| ((time - now) / half_life).exp2().clamp(MIN_FADE, 1.0))
}

impl History {
    pub fn of_times(times: Vec<f64>) -> Self {
        Self(Tensor(times))
    }

    pub fn rows(&self) -> usize {
        self.0.len()
    }

    pub fn time(&self, row: usize) -> f64 {
        self.0[row]
    }

    pub fn times(&self) -> impl Iterator<Item = f64> {
        self.0.iter().copied()
    }

    /// The latest time; the least number if there is none.
    pub fn latest(&self) -> f64 {
        self.times().fold(f64::MIN, f64::max)
    }

    /// Multiplies each label's weight by the share that it has left by `now`.
    pub fn fade(&self, weights: &mut [f32], now: f64, half_life: Option<f64>) {
        for (weight, time) in weights.iter_mut().zip(self.times()) {
            *weight *= fade(time, now, half_life) as f32;
        }
    }

    /// These rows.
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        Self(rows.iter().filter_map(|&row| self.0.get(row).copied()).collect())
    }

    /// Adds the rows of `more`.
    pub fn append(&mut self, more: &Self) {
        self.0.extend_from_slice(&more.0);
    }
}
