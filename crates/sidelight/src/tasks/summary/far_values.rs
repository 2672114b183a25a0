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
    let mut columns: Vec<usize> = Vec::new();
    if rows.values().iter().fold(false, |any, value| any | (value.abs() > FAR)) {
        columns.extend(
            (0..rows.columns()).filter(|&column| rows.iter_rows().any(|row| row[column].abs() > FAR)),
        );
    }
    let replace = |column: usize| {
        let mut values: Vec<f32> = rows.iter_rows().map(|row| row[column]).collect();
        let median = *values.select_nth_unstable_by(rows.rows() / 2, f32::total_cmp).1;
        let far: Vec<usize> =
            (0..rows.rows()).filter(|&row| (rows[(row, column)] - median).abs() > FAR).collect();
        let are_few = far.len() as f32 <= MAX_SHARE * rows.rows() as f32;
        are_few.then(|| {
            (
                column,
                far.iter().map(|&row| std::mem::replace(&mut rows[(row, column)], median) - median).sum(),
            )
        })
    };
    columns.into_iter().filter_map(replace).collect()
}
