//! The Gaussian kernel `exp(−γ ‖a − b‖²)`, and Nyström features whose inner products approximate it.

use serde::{Deserialize, Serialize};

use super::product::{fill_blocks, write_product};
use super::{Cholesky, dot, mean_row, product, product_into};
use crate::Result;
use crate::ensure;
use crate::matrix::{Matrix, View};
use crate::simd::{Instructions, exp_negative};

/// Added to the centres' kernel matrix: above its single-precision rounding, and far below any ridge.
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
    Instructions::best().compile(
        #[inline(always)]
        || {
            for (row, a_norm) in out.iter_rows_mut().zip(a_norms) {
                for (value, b_norm) in row.iter_mut().zip(&b_norms) {
                    *value = (*value + a_norm + b_norm).max(0.0);
                }
            }
        },
    );
    out
}

/// `exp(−γ ‖a − b‖²) + slope · a·b` for all pairs, on this thread.
fn kernel_block(a: View<'_>, b: &Matrix, gamma: f32, slope: f32) -> Matrix {
    let mut out = Matrix::zeros(a.rows(), b.rows());
    write_product(out.values_mut(), a, b.t());
    let b_norms = squared_norms(b.view());
    Instructions::best().compile(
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
    let mut out = Matrix::zeros(a.rows(), width);
    fill_blocks(&mut out, 256, &|rows, values| {
        values.copy_from_slice(each(a.view().row_range(rows)).values())
    });
    out
}

/// The kernel between all pairs, as `a.rows() × b.rows()`.
pub fn rbf(a: &Matrix, b: &Matrix, gamma: f32) -> Matrix {
    by_blocks(a, b.rows(), |rows| kernel_block(rows, b, gamma, 0.0))
}

/// One over the rows' total variance, so that a typical pair of rows has kernel `exp(−2)`.
pub fn default_gamma(x: &Matrix) -> f32 {
    let mean = mean_row(x, None);
    let total: f64 = x.iter_rows().map(|row| f64::from(super::squared_distance(row, &mean))).sum();
    if total > 1e-20 { (x.rows() as f64 / total) as f32 } else { 1.0 }
}

/// `x ↦ exp(−γ ‖x − c‖²) + slope · x·c`, for each centre `c`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    /// `centres × inputs`.
    pub centres: Matrix,
    /// γ.
    pub gamma: f32,
    /// The weight of the linear kernel. With it a trend carries on beyond the training rows, where a Gaussian
    /// kernel alone falls back to the mean.
    pub slope: f32,
}

impl Kernel {
    /// The Gaussian kernel alone, at the [usual length scale](default_gamma) of the rows `x`.
    pub fn gaussian(centres: Matrix, x: &Matrix) -> Self {
        Self { centres, gamma: default_gamma(x), slope: 0.0 }
    }

    /// With the linear kernel `γ · x·c` added.
    pub fn with_trend(self) -> Self {
        Self { slope: self.gamma, ..self }
    }

    /// Each row's similarity to each centre.
    pub fn transform(&self, x: &Matrix) -> Matrix {
        by_blocks(x, self.centres.rows(), |rows| kernel_block(rows, &self.centres, self.gamma, self.slope))
    }

    /// The map that makes the similarities' inner products the kernel, wherever one of two rows is a centre.
    pub fn whitening(&self) -> Result<Matrix> {
        // Far-out centres lose their distances to rounding in single precision.
        let exact: Matrix<f64> = self.centres.cast();
        let inner = product(exact.view(), exact.t());
        let (size, mut sums) = (inner.rows(), vec![0.0; inner.rows()]);
        let mut kernel = Matrix::zeros(size, size);
        let lengths: Vec<f64> = (0..size).map(|i| inner[(i, i)]).collect();
        Instructions::best().compile(
            #[inline(always)]
            || {
                for (i, sum) in sums.iter_mut().enumerate() {
                    for ((value, inner), length) in
                        kernel.row_mut(i).iter_mut().zip(inner.row(i)).zip(&lengths)
                    {
                        let distance = (lengths[i] + length - 2.0 * inner).max(0.0) as f32;
                        *value =
                            f64::from(exp_negative(-self.gamma * distance)) + f64::from(self.slope) * inner;
                    }
                    *sum = kernel.row(i).iter().map(|value| value.abs()).sum();
                }
            },
        );
        // No eigenvalue passes the largest sum of a row (Gershgorin).
        let largest = sums.into_iter().fold(0.0, f64::max);
        let mut map: Matrix = Cholesky::of_rounded(&kernel, JITTER, largest)?.whitening().cast();
        map.values_mut().iter_mut().filter(|value| value.abs() < 1e-12).for_each(|value| *value = 0.0);
        Ok(map)
    }

    /// Its Nyström features.
    pub fn whitened(self) -> Result<KernelFeatures> {
        Ok(KernelFeatures { map: self.whitening()?, kernel: self })
    }

    /// Checks a kernel read from a file, which must take rows of width `inputs`.
    pub fn check(&self, inputs: usize) -> Result<()> {
        let fits = self.centres.columns() == inputs && self.centres.rows() > 0;
        let sound = fits && self.gamma > 0.0 && (self.gamma + self.slope).is_finite();
        ensure!(sound, ModelFile, "the model file is damaged: its kernel is not valid");
        Ok(())
    }
}

/// `x ↦ kernel(x) · map`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KernelFeatures {
    /// The similarities.
    pub kernel: Kernel,
    /// `centres × width`. As fitted it whitens; a later linear map may be folded into it.
    pub map: Matrix,
}

impl KernelFeatures {
    /// The number of features.
    pub fn width(&self) -> usize {
        self.map.columns()
    }

    /// The features of each row.
    pub fn transform(&self, x: &Matrix) -> Matrix {
        let Kernel { centres, gamma, slope } = &self.kernel;
        by_blocks(x, self.width(), |rows| {
            product(kernel_block(rows, centres, *gamma, *slope).view(), self.map.view())
        })
    }

    /// These features followed by the linear map `weights`, as one cheaper step.
    pub fn then(&self, weights: &Matrix) -> Self {
        Self { kernel: self.kernel.clone(), map: product(self.map.view(), weights.view()) }
    }

    /// Checks features read from a file, which must take rows of width `inputs`.
    pub fn check(&self, inputs: usize) -> Result<()> {
        self.kernel.check(inputs)?;
        let fits = self.kernel.centres.rows() == self.map.rows() && self.width() > 0;
        ensure!(fits, ModelFile, "the model file is damaged: its kernel features are not valid");
        Ok(())
    }
}
