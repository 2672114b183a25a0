//! Ridge regression: `Σ w ‖y − xW − b‖² + penalty · ‖W‖²`, with the intercept `b` free.

use super::{Affine, Cholesky, Moments, Spectrum, column_means, cross_product, dot, product};
use crate::Result;
use crate::matrix::{Matrix, View};

/// The minimiser for one penalty.
pub fn ridge(x: &Matrix, y: &Matrix, weights: Option<&[f32]>, penalty: f64) -> Result<Affine> {
    if x.columns() <= x.rows() {
        Moments::of(x, y, weights).ridge(penalty)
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

/// The minimisers for every penalty, and their leave-one-out predictions, from one decomposition.
pub struct RidgePath {
    spectrum: Spectrum,
    weights: Vec<f32>,
    y: Matrix,
    y_mean: Vec<f64>,
    /// `coordinatesᵀ · diag(w) · (y − ȳ)`.
    projected: Matrix<f64>,
}

impl RidgePath {
    /// Decomposes `x`.
    pub fn new(x: &Matrix, y: &Matrix, weights: Option<&[f32]>) -> Result<Self> {
        let (spectrum, y_mean) = (Spectrum::new(x, weights)?, column_means(y, weights));
        let centred = Matrix::from_fn(y.rows(), y.columns(), |i, j| y[(i, j)] - y_mean[j] as f32);
        let projected = cross_product(&spectrum.coordinates, &centred, weights);
        let weights = weights.map_or_else(|| vec![1.0; x.rows()], <[f32]>::to_vec);
        Ok(Self { spectrum, weights, y: y.clone(), y_mean, projected })
    }

    /// The rows' weighted mean squared distance from their mean: the scale on which penalties act.
    pub fn spread(&self) -> f64 {
        let total: f64 = self.weights.iter().map(|&weight| f64::from(weight)).sum();
        (self.spectrum.scatter.iter().sum::<f64>() / total).max(1e-30)
    }

    fn coefficients(&self, penalty: f64) -> Matrix {
        let entry = |axis, output| self.projected[(axis, output)] / (self.spectrum.scatter[axis] + penalty);
        Matrix::from_fn(self.projected.rows(), self.projected.columns(), entry).cast()
    }

    /// The minimiser.
    pub fn solve(&self, penalty: f64) -> Affine {
        self.spectrum.affine(&self.coefficients(penalty), &self.y_mean)
    }

    /// For each row, the prediction of the minimiser fitted on all other rows: `y − (y − ŷ) / (1 − h)`,
    /// with `h` the row's leverage.
    pub fn leave_one_out(&self, penalty: f64) -> Matrix {
        let Spectrum { coordinates, scatter, .. } = &self.spectrum;
        let mut predicted = product(coordinates.view(), self.coefficients(penalty).view());
        let inverse: Vec<f32> = scatter.iter().map(|scatter| (scatter + penalty).recip() as f32).collect();
        let total: f64 = self.weights.iter().map(|&weight| f64::from(weight)).sum();
        let mut squares = vec![0.0; inverse.len()];
        for (row, predicted) in predicted.iter_rows_mut().enumerate() {
            squares.iter_mut().zip(coordinates.row(row)).for_each(|(square, value)| *square = value * value);
            let leverage =
                f64::from(self.weights[row]) * (total.recip() + f64::from(dot(&squares, &inverse)));
            let inflation = (1.0 - leverage).max(1e-6).recip() as f32;
            for ((value, &y), &mean) in predicted.iter_mut().zip(self.y.row(row)).zip(&self.y_mean) {
                *value = y - (y - *value - mean as f32) * inflation;
            }
        }
        predicted
    }

    /// The weighted sum of squared leave-one-out errors.
    pub fn leave_one_out_error(&self, penalty: f64) -> f64 {
        let predicted = self.leave_one_out(penalty);
        let rows = predicted.iter_rows().zip(self.y.iter_rows()).zip(&self.weights);
        rows.map(|((predicted, y), weight)| f64::from(weight * super::squared_distance(predicted, y))).sum()
    }

    /// The penalty with the least leave-one-out error, among `1e-4` to `1e3` times the [`spread`](Self::spread).
    pub fn best_penalty(&self) -> f64 {
        let grid = (-8..=6).rev().map(|step| self.spread() * 10f64.powf(f64::from(step) / 2.0));
        let errors = grid.map(|penalty| (penalty, self.leave_one_out_error(penalty)));
        errors.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(1.0, |(penalty, _)| penalty)
    }

    /// The penalty to use when none is given: [`likely_penalty`](Self::likely_penalty) for a number or
    /// two classes, and [`best_penalty`](Self::best_penalty) for more outputs, whose errors are far from
    /// the independent normal ones that the marginal likelihood assumes.
    pub fn tuned_penalty(&self) -> f64 {
        if self.y.columns() <= 2 { self.likely_penalty() } else { self.best_penalty() }
    }

    /// The posterior mean of the penalty's logarithm, under normal weights and noise. With few rows it
    /// varies much less than the minimiser of the leave-one-out error.
    pub fn likely_penalty(&self) -> f64 {
        let (points, top) = self.likelihoods();
        let sum = |of: fn(f64) -> f64| points.iter().map(|&(x, log)| of(x) * (log - top).exp()).sum::<f64>();
        (sum(|x| x) / sum(|_| 1.0)).exp()
    }

    /// The logarithm of the marginal likelihood under that model, up to a constant that depends only on `y` and the weights.
    pub fn log_evidence(&self) -> f64 {
        let (points, top) = self.likelihoods();
        top + points.iter().map(|(_, log)| (log - top).exp()).sum::<f64>().ln()
    }

    /// The logarithms of a grid of penalties and of their likelihoods, and the greatest of those.
    fn likelihoods(&self) -> (Vec<(f64, f64)>, f64) {
        let mean: Vec<f32> = self.y_mean.iter().map(|&mean| mean as f32).collect();
        let rows = self.y.iter_rows().zip(&self.weights);
        let total: f64 = rows.map(|(y, weight)| f64::from(weight * super::squared_distance(y, &mean))).sum();
        let freedom = self.weights.iter().filter(|&&weight| weight > 0.0).count() as f64 - 1.0;
        let evidence = |penalty: f64| {
            let axes = || self.projected.iter_rows().zip(&self.spectrum.scatter);
            let explained: f64 = axes().map(|(row, scatter)| dot(row, row) / (scatter + penalty)).sum();
            let volume: f64 = axes().map(|(_, scatter)| (scatter / penalty).ln_1p()).sum();
            -0.5 * (freedom * (total - explained).max(1e-7 * total + 1e-30).ln() + volume)
        };
        let grid = (-16..=12).map(|step| self.spread() * 10f64.powf(f64::from(step) / 4.0));
        let points: Vec<(f64, f64)> = grid.map(|penalty| (penalty.ln(), evidence(penalty))).collect();
        let top = points.iter().map(|point| point.1).fold(f64::NEG_INFINITY, f64::max);
        (points, top)
    }
}
