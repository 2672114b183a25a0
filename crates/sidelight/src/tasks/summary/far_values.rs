//! Keeps a few far values from deciding where a task lies.
//!
//! A feature stays linear far beyond the training rows, so that a trend can be followed. But one such value among fifty would
//! move a task's mean and covariance, and with them its sources, its centring, and the predictions of its other rows.

use crate::matrix::Matrix;

/// In standard deviations of the whole table. No column's features reach this far in fit.
const FAR: f32 = 10.0;
/// A task with more of its rows that far out is simply wide.
const MAX_SHARE: f32 = 0.1;

/// Replaces each value that is far from its column's median, as few are, by that median. Returns what each column's sum lost.
pub fn replace_far_values(rows: &mut Matrix) -> Vec<(usize, f32)> {
    let mut losses = Vec::new();
    // Without an early exit, this usual case takes one vectorised pass.
    if !rows.values().iter().fold(false, |any, value| any | (value.abs() > FAR)) {
        return losses;
    }
    for column in 0..rows.columns() {
        if !rows.iter_rows().any(|row| row[column].abs() > FAR) {
            continue;
        }
        let mut values: Vec<f32> = rows.iter_rows().map(|row| row[column]).collect();
        let median = *values.select_nth_unstable_by(rows.rows() / 2, f32::total_cmp).1;
        let far_rows: Vec<usize> =
            (0..rows.rows()).filter(|&row| (rows[(row, column)] - median).abs() > FAR).collect();
        if far_rows.len() as f32 > MAX_SHARE * rows.rows() as f32 {
            continue;
        }
        let mut lost = 0.0;
        for row in far_rows {
            lost += rows[(row, column)] - median;
            rows[(row, column)] = median;
        }
        losses.push((column, lost));
    }
    losses
}
