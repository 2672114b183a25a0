//! Rows' deviations `D` from the means of their groups, and the scatter `DᵀD` that is kept in their place.
//!
//! The scatter is the same for any rotation of the rows, so it does not determine them. The exception is a column in
//! which one row alone deviates, such as a rare category: that column's covariances are a multiple of the row.

use crate::Result;
use crate::linear::{Eigen, column_means, cross_product, dot, product};
use crate::matrix::Matrix;
use crate::random::Random;

/// A row that alone differs from the others of a group of five has this share of the column's scatter, less a margin
/// for rounding. In a larger group it has more.
const EXPOSING_SHARE: f64 = 0.79;
/// A smaller sum of squares is the rounding of equal values.
const NEGLIGIBLE: f64 = 1e-9;
/// The most axes that are found exactly, at the cube of this cost. Past it, a sample of the deviations gives them.
const MAX_AXES: usize = 1024;

/// Each column's sum of squares.
pub(super) fn column_squares(rows: &Matrix) -> Vec<f64> {
    let mut sums = vec![0.0; rows.columns()];
    for row in rows.iter_rows() {
        sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value).powi(2));
    }
    sums
}

fn is_exposing(largest: f64, squares: f64, earlier: f64) -> bool {
    squares > NEGLIGIBLE && largest >= EXPOSING_SHARE * (earlier + squares)
}

/// Whether one row dominates this column, given the `earlier` sum of squares that it will join.
pub(super) fn exposes_a_row(deviations: &Matrix, column: usize, earlier: f64) -> bool {
    let squares = || deviations.iter_rows().map(|row| f64::from(row[column]).powi(2));
    is_exposing(squares().fold(0.0, f64::max), squares().sum(), earlier)
}

fn exposing_columns(deviations: &Matrix, earlier: &[f64]) -> Vec<usize> {
    let (squares, mut largest) = (column_squares(deviations), vec![0.0f32; deviations.columns()]);
    for row in deviations.iter_rows() {
        largest.iter_mut().zip(row).for_each(|(largest, value)| *largest = largest.max(value * value));
    }
    (0..squares.len()).filter(|&at| is_exposing(largest[at].into(), squares[at], earlier[at])).collect()
}

/// Takes out of `deviations` all that goes with one column, and returns it as an axis `a`: the scatter falls by `aᵀa`.
pub(super) fn take_axis(deviations: &mut Matrix, column: usize) -> Vec<f32> {
    let length = deviations.iter_rows().map(|row| f64::from(row[column]).powi(2)).sum::<f64>().sqrt();
    let mut axis = vec![0.0; deviations.columns()];
    if length * length <= NEGLIGIBLE {
        return vec![0.0; axis.len()];
    }
    for row in deviations.iter_rows().filter(|row| row[column] != 0.0) {
        let along = f64::from(row[column]) / length;
        axis.iter_mut().zip(row).for_each(|(sum, &value)| *sum += along * f64::from(value));
    }
    for row in deviations.iter_rows_mut().filter(|row| row[column] != 0.0) {
        let along = f64::from(row[column]) / length;
        row.iter_mut().zip(&axis).for_each(|(value, axis)| *value -= (along * axis) as f32);
        row[column] = 0.0;
    }
    axis.into_iter().map(|value| value as f32).collect()
}

/// Takes out every row that a column would expose, given the `earlier` sums of squares. Returns whether there was one.
pub(super) fn hide_exposed_rows(deviations: &mut Matrix, earlier: &[f64]) -> bool {
    let mut any = false;
    // Each round empties a column, and may leave another with one row.
    for _ in 0..deviations.columns() {
        let mut columns = exposing_columns(deviations, earlier);
        columns.retain(|&column| {
            let exposes = exposes_a_row(deviations, column, earlier[column]);
            exposes.then(|| take_axis(deviations, column)).is_some()
        });
        if columns.is_empty() {
            break;
        }
        any = true;
    }
    any
}

/// Rows with the same mean whose moments expose none; `None` if those of `rows` do not.
pub(super) fn without_exposed_rows(rows: &Matrix) -> Option<Matrix> {
    let mean: Vec<f32> = column_means(rows, None).into_iter().map(|mean| mean as f32).collect();
    let mut deviations = rows.clone();
    deviations.add_to_rows(&mean.iter().map(|mean| -mean).collect::<Vec<_>>());
    hide_exposed_rows(&mut deviations, &vec![0.0; mean.len()]).then(|| {
        deviations.add_to_rows(&mean);
        deviations
    })
}

/// Axes with a smaller share of the first one's scatter are single-precision noise.
fn rank(eigen: &Eigen) -> usize {
    eigen.rank(1e-7).min(eigen.values.iter().filter(|&&value| value > NEGLIGIBLE).count())
}

/// The principal axes `A` of the scatter, each scaled so that `AᵀA = DᵀD`. They depend on nothing else of `D`.
pub(super) fn principal_axes(mut deviations: Matrix) -> Result<Matrix> {
    let (rows, columns) = (deviations.rows(), deviations.columns());
    if rows.min(columns) > MAX_AXES {
        deviations = deviations.take_rows(&Random::new(0).sample(rows, MAX_AXES));
        deviations.scale((rows as f32 / MAX_AXES as f32).sqrt());
    }
    if deviations.rows() > columns {
        let eigen = Eigen::new(&cross_product(&deviations, &deviations, None))?;
        return Ok(eigen.scaled_vectors(rank(&eigen), f64::sqrt).transposed().cast());
    }
    let exact: Matrix<f64> = deviations.cast();
    let eigen = Eigen::new(&product(exact.view(), exact.t()))?;
    Ok(product(eigen.scaled_vectors(rank(&eigen), |_| 1.0).t(), exact.view()).cast())
}

/// A change to a scatter: it grows by that of the rows `added`, and falls by that of the rows `removed`.
pub(super) struct ScatterChange {
    added: Matrix,
    removed: Matrix,
}

impl ScatterChange {
    pub fn new(width: usize) -> Self {
        Self { added: Matrix::zeros(0, width), removed: Matrix::zeros(0, width) }
    }

    /// Counts a deviation this many `times`, which may be negative.
    pub fn push(&mut self, deviation: &[f32], times: f32) {
        let scaled: Vec<f32> = deviation.iter().map(|value| value * times.abs().sqrt()).collect();
        if times > 0.0 { self.added.push_row(&scaled) } else { self.removed.push_row(&scaled) }
    }

    pub fn append(&mut self, more: &Self) {
        self.added.append_rows(&more.added);
        self.removed.append_rows(&more.removed);
    }

    pub fn clear_column(&mut self, column: usize) {
        self.added.iter_rows_mut().chain(self.removed.iter_rows_mut()).for_each(|row| row[column] = 0.0);
    }

    /// Without the columns in which it would take away a row that a scatter with these sums of `squares` never got.
    pub fn within(mut self, squares: &[f64]) -> Self {
        let (added, removed) = (column_squares(&self.added), column_squares(&self.removed));
        // A row that is there is at most the whole, and one that was hidden is at least 3.7 times the rest.
        let is_hidden = |&column: &usize| removed[column] - added[column] > 2.0 * squares[column];
        (0..squares.len()).filter(is_hidden).for_each(|column| self.clear_column(column));
        self
    }

    /// One row of the change.
    pub fn covariances(&self, column: usize) -> Vec<f32> {
        let of = |rows: &Matrix| cross_product(&rows.take_columns(&[column]), rows, None);
        let mut difference = of(&self.added);
        difference.add_scaled(-1.0, &of(&self.removed));
        difference.cast().into_values()
    }

    /// The principal axes of the scatter of `axes` after the change, less any negative part.
    pub fn applied_to(mut self, axes: &Matrix) -> Result<Matrix> {
        self.added.append_rows(axes);
        let mut all = self.added.clone();
        all.append_rows(&self.removed);
        let mut basis = principal_axes(all)?;
        if basis.rows() == 0 {
            return Ok(basis);
        }
        for axis in basis.iter_rows_mut() {
            let length = dot(axis, axis).sqrt();
            axis.iter_mut().for_each(|value| *value /= length);
        }
        let scatter = |rows: &Matrix| {
            let projected = product(rows.view(), basis.t());
            cross_product(&projected, &projected, None)
        };
        let mut difference = scatter(&self.added);
        difference.add_scaled(-1.0, &scatter(&self.removed));
        let eigen = Eigen::new(&difference)?;
        let kept: Matrix = eigen.scaled_vectors(rank(&eigen), f64::sqrt).cast();
        Ok(product(kept.t(), basis.view()))
    }
}
