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

/// The `weights` of labels with these `times`, halved for each `half_life` before the latest that has any weight. Their
/// total stays the same.
pub fn faded(weights: &[f32], times: &[f64], half_life: Option<f64>) -> Vec<f32> {
    // A recipe may bring a half-life to labels that have no times.
    if half_life.is_none() || times.len() < weights.len() {
        return weights.to_vec();
    }
    let counted = || (0..weights.len()).filter(|&row| weights[row] > 0.0);
    let latest = counted().map(|row| times[row]).fold(f64::MIN, f64::max);
    let left = |row: usize| f64::from(weights[row]) * fade(times[row], latest, half_life);
    let before: f64 = counted().map(|row| f64::from(weights[row])).sum();
    let after: f64 = counted().map(left).sum();
    let mut faded = vec![0.0; weights.len()];
    for row in counted() {
        faded[row] = (left(row) * before / after) as f32;
    }
    faded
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

    /// The rows, from the earliest to the latest.
    pub fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.rows()).collect();
        order.sort_by(|&a, &b| self.time(a).total_cmp(&self.time(b)));
        order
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
