//! Multinomial logistic regression: `Σ w · crossentropy(t, softmax(xW + b)) + penalty/2 · ‖W‖²`.
//!
//! Targets `t` are probabilities, so soft labels work. There is a column of `W` for every class, also
//! when there are two. The search runs along the principal axes, each scaled by its curvature, where
//! L-BFGS needs few steps.

use super::{Affine, Spectrum, column_means, cross_product, dot, product, softmax};
use crate::matrix::Matrix;
use crate::{Error, Result, Run};

/// Past this many rows and columns, the principal axes cost more than the steps that they save.
const MAX_ROTATION: usize = 1200;
/// Keeps the intercept of a class that has no row finite.
const INTERCEPT_PENALTY: f64 = 1e-4;
/// A typical value of `p(1 − p)`, for scaling only.
const CURVATURE: f64 = 0.05;

/// The minimiser for one penalty.
pub fn logistic(
    x: &Matrix,
    targets: &Matrix,
    weights: Option<&[f32]>,
    penalty: f64,
    run: &Run,
) -> Result<Affine> {
    let path = LogisticPath::new(x, weights)?;
    Ok(path.affine(&path.solve(targets, weights, penalty, None, run)?))
}

/// Rows prepared once for many fits: other penalties, targets, or weights (0 leaves a row out).
pub struct LogisticPath {
    mean: Vec<f64>,
    axes: Option<Matrix>,
    /// The weighted sum of squares of each column of `coordinates`.
    scatter: Vec<f64>,
    /// The centred, rotated rows and then a constant 1.
    coordinates: Matrix,
}

impl LogisticPath {
    /// Prepares `x`. Later fits may weight only the rows that have weight here.
    pub fn new(x: &Matrix, weights: Option<&[f32]>) -> Result<Self> {
        let weight = |row: usize| weights.map_or(1.0, |weights| f64::from(weights[row]));
        let (mean, axes, mut scatter, coordinates) = if x.rows().min(x.columns()) <= MAX_ROTATION {
            let Spectrum { mean, axes, scatter, coordinates } = Spectrum::new(x, weights)?;
            (mean, Some(axes), scatter, coordinates)
        } else {
            let mean = column_means(x, weights);
            let centred = Matrix::from_fn(x.rows(), x.columns(), |i, j| x[(i, j)] - mean[j] as f32);
            let mut scatter = vec![0.0; x.columns()];
            for (row, values) in centred.iter_rows().enumerate() {
                scatter.iter_mut().zip(values).for_each(|(sum, &x)| *sum += weight(row) * f64::from(x * x));
            }
            (mean, None, scatter, centred)
        };
        scatter.push((0..x.rows()).map(weight).sum());
        let coordinates = coordinates.with_constant(1.0);
        Ok(Self { mean, axes, scatter, coordinates })
    }

    /// The rows' weighted mean squared distance from their mean: the scale on which penalties act.
    pub fn spread(&self) -> f64 {
        let (total, scatter) = self.scatter.split_last().unwrap_or((&1.0, &[]));
        (scatter.iter().sum::<f64>() / total).max(1e-30)
    }

    /// The minimiser, as a solution for [`scores`](Self::scores), [`affine`](Self::affine) or a later `start`.
    pub fn solve(
        &self,
        targets: &Matrix,
        weights: Option<&[f32]>,
        penalty: f64,
        start: Option<&Matrix>,
        run: &Run,
    ) -> Result<Matrix> {
        let (width, classes) = (self.scatter.len(), targets.columns());
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let total: f64 = (0..targets.rows()).map(|row| f64::from(weight(row))).sum();
        let mut penalties = vec![penalty; width];
        penalties[width - 1] = INTERCEPT_PENALTY * total / targets.rows() as f64;
        let curvature = |axis: usize| CURVATURE * self.scatter[axis] * total / self.scatter[width - 1];
        let scales: Vec<f64> =
            (0..width).map(|axis| (curvature(axis) + penalties[axis] + 1e-30).powf(-0.5)).collect();
        let solution_at = |point: &[f64]| {
            Matrix::from_fn(width, classes, |axis, class| {
                (point[axis * classes + class] * scales[axis]) as f32
            })
        };
        let objective = |point: &[f64], gradient: &mut [f64]| {
            let (mut residuals, mut loss) = (self.scores(&solution_at(point)), 0.0);
            for (row, (scores, targets)) in residuals.iter_rows_mut().zip(targets.iter_rows()).enumerate() {
                let (agreement, mass) = (dot(scores, targets), targets.iter().sum::<f32>());
                loss += f64::from(weight(row) * (mass * softmax(scores) - agreement));
                scores.iter_mut().zip(targets).for_each(|(p, t)| *p = weight(row) * (mass * *p - t));
            }
            let slopes = cross_product(&self.coordinates, &residuals, None);
            for (position, (gradient, slope)) in gradient.iter_mut().zip(slopes.values()).enumerate() {
                let (scale, penalty) = (scales[position / classes], penalties[position / classes]);
                let value = point[position] * scale;
                loss += 0.5 * penalty * value * value;
                *gradient = scale * (slope + penalty * value);
            }
            loss
        };
        let first = |position: usize| start.map_or(0.0, |start| f64::from(start.values()[position]));
        let start =
            (0..width * classes).map(|position| first(position) / scales[position / classes]).collect();
        Ok(solution_at(&minimise(objective, start, 1e-6, 500, run)?))
    }

    /// The scores of the prepared rows.
    pub fn scores(&self, solution: &Matrix) -> Matrix {
        product(self.coordinates.view(), solution.view())
    }

    /// The map from rows to scores.
    pub fn affine(&self, solution: &Matrix) -> Affine {
        let last = solution.rows() - 1;
        let slopes = solution.view().row_range(0..last);
        let weights =
            self.axes.as_ref().map_or_else(|| slopes.to_matrix(), |axes| product(axes.view(), slopes));
        let intercept: Vec<f64> = solution.row(last).iter().map(|&value| value.into()).collect();
        Affine::centred(&weights.cast(), &self.mean, &intercept)
    }
}

/// Minimises a smooth convex `objective(point, gradient)` by L-BFGS with backtracking. It stops when
/// the predicted gain of a step is below `tolerance` times the objective, or rounding hides any gain.
pub fn minimise(
    mut objective: impl FnMut(&[f64], &mut [f64]) -> f64,
    start: Vec<f64>,
    tolerance: f64,
    max_steps: usize,
    run: &Run,
) -> Result<Vec<f64>> {
    let (mut gradient, mut trial, mut direction) = (start.clone(), start.clone(), start.clone());
    let mut point = start;
    let mut memory = lbfgs::Lbfgs::<f64>::new(point.len(), 8);
    let mut value = objective(&point, &mut gradient);
    if !value.is_finite() {
        return Err(Error::Diverged("the loss is not finite; check the data for extreme values".into()));
    }
    for _ in 0..max_steps {
        run.check()?;
        memory.update_hessian(&gradient, &point);
        direction.copy_from_slice(&gradient);
        memory.apply_hessian(&mut direction);
        let slope = dot(&direction, &gradient);
        if slope.is_nan() || slope <= tolerance * value.abs() {
            break;
        }
        let accepted = (0..12).map(|cut| 0.3f64.powi(cut)).find_map(|step| {
            trial.iter_mut().zip(&point).zip(&direction).for_each(|((trial, x), d)| *trial = x - step * d);
            Some(objective(&trial, &mut gradient)).filter(|&next| next < value - 1e-4 * step * slope)
        });
        let Some(next) = accepted else { break };
        value = next;
        std::mem::swap(&mut point, &mut trial);
    }
    Ok(point)
}
