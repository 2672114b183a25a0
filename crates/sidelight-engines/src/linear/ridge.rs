//! Ridge regression: `Σ w ‖y − xW − b‖² + penalty · ‖W‖²`, with the intercept `b` free.

use super::{Affine, Cholesky, Moments, RidgePath, column_means, dot, product};
use crate::Result;
use crate::matrix::{Matrix, View};

/// The minimiser for one penalty.
pub fn ridge(x: &Matrix, y: &Matrix, weights: Option<&[f32]>, penalty: f64) -> Result<Affine> {
    if x.columns() <= x.rows() {
        Moments::precise(x, y, weights).ridge(penalty)
    } else {
        Ok(RidgePath::new(x, y, weights)?.solve(penalty))
    }
}

/// The minimiser for each of the `penalties`, from the rows' `inner` products. It costs the cube of the rows, not of the columns.
pub fn dual_ridges(
    x: &Matrix,
    inner: &Matrix,
    y: &Matrix,
    weights: &[f32],
    penalties: &[f64],
) -> Result<Vec<Affine>> {
    let (x_mean, y_mean) = (column_means(x, Some(weights)), column_means(y, Some(weights)));
    let (total, roots): (f64, Vec<f64>) = (
        weights.iter().map(|&own| f64::from(own)).sum(),
        weights.iter().map(|&own| f64::from(own).sqrt()).collect(),
    );
    let (with_mean, grand) = (column_means(inner, Some(weights)), dot(&x_mean, &x_mean));
    let (mut gram, mut squares) = (Matrix::zeros(x.rows(), x.rows()), 0.0);
    for (i, row) in gram.iter_rows_mut().enumerate() {
        squares += f64::from(weights[i] * inner[(i, i)]);
        let others = inner.row(i)[i..].iter().zip(&with_mean[i..]).zip(&roots[i..]);
        for (value, ((&inner, other), root)) in row[i..].iter_mut().zip(others) {
            *value = roots[i] * root * (f64::from(inner) - with_mean[i] - other + grand);
        }
    }
    let right = Matrix::from_fn(y.rows(), y.columns(), |i, j| roots[i] * (f64::from(y[(i, j)]) - y_mean[j]));
    let solve = |&penalty: &f64| {
        let duals = Cholesky::of_rounded(&gram, penalty, squares)?.solve(&right);
        // Exact duals would sum to 0. Making them do so centres the rows.
        let sums = product(View::new(1, roots.len(), &roots), duals.view());
        let share = |j: usize, i: usize| roots[i] * (duals[(i, j)] - roots[i] * sums[(0, j)] / total);
        let slopes = product(Matrix::from_fn(y.columns(), y.rows(), share).cast::<f32>().view(), x.view());
        Ok(Affine::centred(&slopes.transposed().cast(), &x_mean, &y_mean))
    };
    penalties.iter().map(solve).collect()
}
