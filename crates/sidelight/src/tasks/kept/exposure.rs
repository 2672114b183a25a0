//! Keeps a row from being read off a scatter.
//!
//! The scatter `DᵀD` of rows' deviations `D` is the same for any rotation of the rows, so it does not determine them. The
//! exception is a column in which one row alone deviates, such as a rare category: that column's covariances are a
//! multiple of the row.

use crate::matrix::Matrix;

/// A row that alone differs from four others has this share of the column's scatter, less a margin for rounding. Among
/// more rows it has more.
const EXPOSING_SHARE: f64 = 0.79;
/// A smaller sum of squares is the rounding of equal values.
const NEGLIGIBLE: f64 = 1e-9;

/// Takes out of `deviations` every row that a column would expose. They will join a scatter whose columns have the
/// `earlier` sums of squares.
pub fn hide_exposed_rows(deviations: &mut Matrix, earlier: &[f64]) {
    // Each round empties a column, which may leave another with one row.
    while let Some(column) = exposing_column(deviations, earlier) {
        project_out(deviations, column);
    }
}

/// The first column that one row dominates.
fn exposing_column(deviations: &Matrix, earlier: &[f64]) -> Option<usize> {
    let mut sums = vec![0.0; deviations.columns()];
    let mut largest = vec![0.0f64; deviations.columns()];
    for row in deviations.iter_rows() {
        for ((sum, largest), &value) in sums.iter_mut().zip(&mut largest).zip(row) {
            let square = f64::from(value).powi(2);
            *sum += square;
            *largest = largest.max(square);
        }
    }
    (0..sums.len()).find(|&column| {
        sums[column] > NEGLIGIBLE && largest[column] >= EXPOSING_SHARE * (earlier[column] + sums[column])
    })
}

/// Replaces every column by its residuals from a regression on this `column`, which becomes 0.
fn project_out(deviations: &mut Matrix, column: usize) {
    let mut products = vec![0.0; deviations.columns()];
    for row in deviations.iter_rows() {
        let factor = f64::from(row[column]);
        for (product, &value) in products.iter_mut().zip(row) {
            *product += factor * f64::from(value);
        }
    }
    let squares = products[column];
    for row in deviations.iter_rows_mut() {
        let factor = f64::from(row[column]) / squares;
        for (value, product) in row.iter_mut().zip(&products) {
            *value -= (factor * product) as f32;
        }
        row[column] = 0.0;
    }
}
