//! The Gaussian kernel `exp(−γ ‖a − b‖²)`, and Nyström features whose inner products approximate it.

use serde::{Deserialize, Serialize};

use super::product::write_product;
use super::{Cholesky, column_means, dot, map_blocks, product, product_into};
use crate::Result;
use crate::error::ensure;
use crate::matrix::{Matrix, View};
use crate::random::Random;
use crate::vector::{exp_negative, vectorised};

/// Added to the landmarks' kernel matrix: above its single-precision rounding, and far below any ridge.
const JITTER: f64 = 1e-3;

fn squared_norms(rows: View<'_>) -> Vec<f32> {
    let norm = |row: faer::RowRef<'_, f32>| match row.try_as_row_major() {
        Some(row) => dot(row.as_slice(), row.as_slice()),
        None => row.iter().map(|value| value * value).sum(),
    };
    rows.0.row_iter().map(norm).collect()
}

/// `‖a_i − b_j‖²` for all pairs, as `a.rows() × b.rows()`, on this thread. Rows should be roughly centred.
pub fn squared_distances(a: View<'_>, b: View<'_>) -> Matrix {
    let (a_norms, b_norms) = (squared_norms(a), squared_norms(b));
    let mut out = Matrix::zeros(a.rows(), b.rows());
    product_into(out.values_mut(), false, -2.0, a, b.t());
    for (row, a_norm) in out.iter_rows_mut().zip(a_norms) {
        row.iter_mut().zip(&b_norms).for_each(|(value, b_norm)| *value = (*value + a_norm + b_norm).max(0.0));
    }
    out
}

/// `exp(−γ ‖a − b‖²) + slope · a·b` for all pairs, on this thread.
fn kernel_block(a: View<'_>, b: &Matrix, gamma: f32, slope: f32) -> Matrix {
    let mut out = Matrix::zeros(a.rows(), b.rows());
    write_product(out.values_mut(), a, b.t());
    let b_norms = squared_norms(b.view());
    vectorised(
        #[inline(always)]
        || {
            for (row, a_norm) in out.iter_rows_mut().zip(squared_norms(a)) {
                for (inner, b_norm) in row.iter_mut().zip(&b_norms) {
                    let distance = (a_norm + b_norm - 2.0 * *inner).max(0.0);
                    *inner = exp_negative(-gamma * distance) + slope * *inner;
                }
            }
        },
    );
    out
}

/// `each` on blocks of the rows of `a`, stacked.
fn by_blocks(a: &Matrix, width: usize, each: impl Fn(View<'_>) -> Matrix + Sync) -> Matrix {
    let mut out = Matrix::zeros(0, width);
    for round in super::blocks(a.rows(), 8192) {
        let rows = a.view().row_range(round);
        let parts = map_blocks(rows.rows(), 256, |block| each(rows.row_range(block)));
        parts.iter().for_each(|part| out.append_rows(part));
    }
    out
}

/// The kernel between all pairs, as `a.rows() × b.rows()`.
pub fn rbf(a: &Matrix, b: &Matrix, gamma: f32) -> Matrix {
    by_blocks(a, b.rows(), |rows| kernel_block(rows, b, gamma, 0.0))
}

/// One over the rows' total variance, so that a typical pair of rows has kernel `exp(−2)`.
pub fn default_gamma(x: &Matrix) -> f32 {
    let mean: Vec<f32> = column_means(x, None).into_iter().map(|mean| mean as f32).collect();
    let total: f64 = x.iter_rows().map(|row| f64::from(super::squared_distance(row, &mean))).sum();
    if total > 1e-20 { (x.rows() as f64 / total) as f32 } else { 1.0 }
}

/// `x ↦ kernel(x, landmarks) · map`. The landmarks are training rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KernelFeatures {
    /// `landmarks × inputs`.
    pub landmarks: Matrix,
    /// γ.
    pub gamma: f32,
    /// The kernel is the Gaussian one plus `slope · a·b`.
    pub slope: f32,
    /// `landmarks × width`. As fitted it whitens; a later linear map may be folded into it.
    pub map: Matrix,
}

impl KernelFeatures {
    /// Takes at most `count` random rows as landmarks. `gamma` defaults to [`default_gamma`].
    pub fn fit(x: &Matrix, count: usize, gamma: Option<f32>, random: &mut Random) -> Result<Self> {
        let landmarks = x.take_rows(&random.sample(x.rows(), count));
        Self::with_landmarks(landmarks, gamma.unwrap_or_else(|| default_gamma(x)))
    }

    /// As [`fit`](Self::fit), with the linear kernel `γ · a·b` added, so that a trend carries on
    /// beyond the training rows where a Gaussian kernel alone falls back to the mean.
    pub fn fit_with_trend(x: &Matrix, count: usize, gamma: Option<f32>, random: &mut Random) -> Result<Self> {
        let usual = default_gamma(x);
        Self::new(x.take_rows(&random.sample(x.rows(), count)), gamma.unwrap_or(usual), usual)
    }

    /// Features whose inner products are the kernel wherever one of the two rows is a landmark.
    pub fn with_landmarks(landmarks: Matrix, gamma: f32) -> Result<Self> {
        Self::new(landmarks, gamma, 0.0)
    }

    fn new(landmarks: Matrix, gamma: f32, slope: f32) -> Result<Self> {
        // Far-out landmarks lose their distances to rounding in single precision.
        let exact: Matrix<f64> = landmarks.cast();
        let inner = product(exact.view(), exact.t());
        let kernel = Matrix::from_fn(inner.rows(), inner.rows(), |i, j| {
            let distance = (inner[(i, i)] + inner[(j, j)] - 2.0 * inner[(i, j)]).max(0.0);
            (-f64::from(gamma) * distance).max(-30.0).exp() + f64::from(slope) * inner[(i, j)]
        });
        let mut map: Matrix = Cholesky::new(&kernel, JITTER)?.whitening().cast();
        map.values_mut().iter_mut().filter(|value| value.abs() < 1e-12).for_each(|value| *value = 0.0);
        Ok(Self { landmarks, gamma, slope, map })
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        self.map.columns()
    }

    /// The features of each row.
    pub fn transform(&self, x: &Matrix) -> Matrix {
        by_blocks(x, self.width(), |rows| {
            product(kernel_block(rows, &self.landmarks, self.gamma, self.slope).view(), self.map.view())
        })
    }

    /// These features followed by the linear map `weights`, as one cheaper step.
    pub fn then(&self, weights: &Matrix) -> Self {
        Self {
            landmarks: self.landmarks.clone(),
            gamma: self.gamma,
            slope: self.slope,
            map: product(self.map.view(), weights.view()),
        }
    }

    /// Checks features read from a file, which must take rows of width `inputs`.
    pub fn check(&self, inputs: usize) -> Result<()> {
        let fits = self.landmarks.columns() == inputs && self.landmarks.rows() == self.map.rows();
        let sound = fits && !self.map.values().is_empty() && self.gamma > 0.0 && self.gamma.is_finite();
        ensure!(sound, ModelFile, "the model file is damaged: its kernel features are not valid");
        Ok(())
    }
}
