//! Weighted sums of products of rows: all that least squares needs.

use serde::{Deserialize, Serialize};

use super::precise::Deviations;
use super::{Affine, Cholesky, blocks, map_blocks, product_into};
use crate::Result;
use crate::matrix::{Matrix, Real};
use crate::simd::Instructions;

/// Rows summed in single precision before the sum moves to double.
const BLOCK_ROWS: usize = 1024;

/// `Σ w_i a_iᵀ b_i`, as `a.columns() × b.columns()`.
pub fn cross_product(a: &Matrix, b: &Matrix, weights: Option<&[f32]>) -> Matrix<f64> {
    let mut total = Matrix::zeros(a.columns(), b.columns());
    if total.values().is_empty() {
        return total;
    }
    // A few blocks at a time, so that memory does not grow with the rows.
    for round in blocks(a.rows(), 8 * BLOCK_ROWS) {
        let parts = map_blocks(round.len(), BLOCK_ROWS, |block| {
            let rows = round.start + block.start..round.start + block.end;
            let weighted = weights.map(|weights| {
                let mut weighted = b.view().row_range(rows.clone()).to_matrix();
                for (row, weight) in weighted.iter_rows_mut().zip(&weights[rows.clone()]) {
                    row.iter_mut().for_each(|value| *value *= weight);
                }
                weighted
            });
            let right = weighted.as_ref().map_or(b.view().row_range(rows.clone()), Matrix::view);
            let mut part = vec![0.0; a.columns() * b.columns()];
            if !crate::cancel::is_cancelled() {
                product_into(&mut part, false, 1.0, a.view().row_range(rows).t(), right);
            }
            part
        });
        for part in parts {
            total.values_mut().iter_mut().zip(part).for_each(|(total, part)| *total += f64::from(part));
        }
    }
    total
}

/// The total weight of the rows, and the weighted sum of each column.
fn column_sums(rows: &Matrix, weights: Option<&[f32]>) -> (f64, Vec<f64>) {
    let (mut total, mut sums) = (0.0, vec![0.0; rows.columns()]);
    Instructions::best().compile(
        #[inline(always)]
        || {
            for (position, row) in rows.iter_rows().enumerate() {
                let weight = weights.map_or(1.0, |weights| f64::from(weights[position]));
                total += weight;
                for (sum, &value) in sums.iter_mut().zip(row) {
                    *sum += weight * f64::from(value);
                }
            }
        },
    );
    (total, sums)
}

/// The weighted mean of each column; zeros if there is no weight.
pub fn column_means(rows: &Matrix, weights: Option<&[f32]>) -> Vec<f64> {
    let (total, sums) = column_sums(rows, weights);
    sums.into_iter().map(|sum| sum / total.max(f64::MIN_POSITIVE)).collect()
}

/// The same in the precision of the `rows`, as one more such row.
pub fn mean_row(rows: &Matrix, weights: Option<&[f32]>) -> Vec<f32> {
    column_means(rows, weights).into_iter().map(|mean| mean as f32).collect()
}

/// The `weights`, scaled so that their mean is 1.
pub fn with_mean_one(mut weights: Vec<f32>) -> Vec<f32> {
    let mean = weights.iter().copied().map(f64::from).sum::<f64>() / weights.len() as f64;
    weights.iter_mut().for_each(|weight| *weight /= mean as f32);
    weights
}

/// Weighted sums over rows `(x, y)`. They add across tasks and shards. `x` should be roughly centred. `T` is the
/// precision in which `xx`, their largest part, is held.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Moments<T: Real = f64> {
    /// `Σ w`.
    pub weight: f64,
    /// `Σ w x`, as one row.
    pub x: Matrix<f64>,
    /// `Σ w y`, as one row.
    pub y: Matrix<f64>,
    /// `Σ w xᵀx`.
    pub xx: Matrix<T>,
    /// `Σ w xᵀy`.
    pub xy: Matrix<f64>,
}

impl Moments {
    /// The sums over no rows.
    pub fn zeros(inputs: usize, outputs: usize) -> Self {
        let zeros = Matrix::zeros;
        let (x, y) = (zeros(1, inputs), zeros(1, outputs));
        Self { weight: 0.0, x, y, xx: zeros(inputs, inputs), xy: zeros(inputs, outputs) }
    }

    /// The sums over these rows. `y` may have no columns.
    pub fn of(x: &Matrix, y: &Matrix, weights: Option<&[f32]>) -> Self {
        let (weight, x_sums) = column_sums(x, weights);
        Self {
            weight,
            x: Matrix::new(1, x.columns(), x_sums),
            y: Matrix::new(1, y.columns(), column_sums(y, weights).1),
            xx: cross_product(x, x, weights),
            xy: cross_product(x, y, weights),
        }
    }

    /// The same with all products in double precision, for a penalty far below the rows' spread.
    pub fn precise(x: &Matrix, y: &Matrix, weights: Option<&[f32]>) -> Self {
        let (weight, x_sums) = column_sums(x, weights);
        let origin = vec![0.0; x.columns().max(y.columns())];
        let rows = Deviations { x, centre: &origin, weights };
        Self {
            weight,
            x: Matrix::new(1, x.columns(), x_sums),
            y: Matrix::new(1, y.columns(), column_sums(y, weights).1),
            xx: rows.scatter(),
            xy: rows.cross_product(Deviations { x: y, ..rows }),
        }
    }

    /// In about half the memory. Up to `BLOCK_ROWS` rows were summed in single precision, and so lose nothing.
    pub fn in_single_precision(self) -> Moments<f32> {
        let Self { weight, x, y, xx, xy } = self;
        Moments { weight, x, y, xx: xx.cast(), xy }
    }

    /// Adds `other`'s rows, their weights multiplied by `factor`.
    pub fn add_scaled<T: Real>(&mut self, factor: f64, other: &Moments<T>) {
        self.weight += factor * other.weight;
        self.x.add_scaled(factor, &other.x);
        self.y.add_scaled(factor, &other.y);
        let products = self.xx.values_mut().iter_mut().zip(other.xx.values());
        products.for_each(|(sum, &own)| *sum += factor * own.into());
        self.xy.add_scaled(factor, &other.xy);
    }

    /// The weighted means of `x` and of `y`.
    pub fn means(&self) -> (Vec<f64>, Vec<f64>) {
        let mean = |sums: &Matrix<f64>| sums.values().iter().map(|sum| sum / self.weight).collect();
        (mean(&self.x), mean(&self.y))
    }

    /// `Σ w (x − x̄)ᵀ(x − x̄)` and `Σ w (x − x̄)ᵀ(y − ȳ)`.
    pub fn scatters(&self) -> (Matrix<f64>, Matrix<f64>) {
        let centre = |products: &Matrix<f64>, sums: &Matrix<f64>| {
            let mut scatter = products.clone();
            for (row, sum) in scatter.iter_rows_mut().zip(self.x.values()) {
                let mean = sum / self.weight;
                row.iter_mut().zip(sums.values()).for_each(|(value, other)| *value -= mean * other);
            }
            scatter
        };
        (centre(&self.xx, &self.x), centre(&self.xy, &self.y))
    }

    /// Minimises `Σ w ‖y − xW − b‖² + penalty · ‖W‖²`.
    pub fn ridge(&self, penalty: f64) -> Result<Affine> {
        Ok(self.ridges(&[penalty])?.remove(0))
    }

    /// The same for each of the `penalties`.
    pub fn ridges(&self, penalties: &[f64]) -> Result<Vec<Affine>> {
        let ((x_mean, y_mean), (xx, xy)) = (self.means(), self.scatters());
        let solve = |&penalty: &f64| {
            let factor = Cholesky::of_rounded(&xx, penalty, self.xx.trace())?;
            Ok(Affine::centred(&factor.solve(&xy), &x_mean, &y_mean))
        };
        penalties.iter().map(solve).collect()
    }
}
