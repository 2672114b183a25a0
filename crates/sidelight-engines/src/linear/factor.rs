//! Factorisations of symmetric matrices, in double precision.

use std::sync::Arc;

use faer::linalg::solvers::{DenseSolveCore, Llt, Solve};
use faer::{MatMut, Side};

use crate::cancel::abandonable;
use crate::matrix::{Matrix, View};
use crate::{Error, Result};

/// From this size on, a factorisation takes long enough for Ctrl-C to matter: about 10¹⁰ operations for eigenvectors.
const LARGE: usize = 1000;

fn failed(what: &str) -> Error {
    Error::Diverged(format!("{what} failed; check the data for extreme values, or use a larger penalty"))
}

/// `A + ridge · I = L Lᵀ`, for solving.
pub struct Cholesky(Arc<Llt<f64>>);

impl Cholesky {
    /// Factors `matrix + ridge · I`, which must be positive definite.
    pub fn new(matrix: &Matrix<f64>, ridge: f64) -> Result<Self> {
        let mut shifted = matrix.clone();
        (0..matrix.rows()).for_each(|i| shifted[(i, i)] += ridge);
        let factor = abandonable(matrix.rows() >= LARGE, move || shifted.t().0.llt(Side::Lower))?;
        factor.map(|factor| Self(factor.into())).map_err(|_| failed("a linear solve"))
    }

    /// The same for sums of products in single precision. If their rounding, which grows with `sum_of_squares`, has
    /// left the matrix indefinite, the ridge is raised to cover it.
    pub fn of_rounded(matrix: &Matrix<f64>, ridge: f64, sum_of_squares: f64) -> Result<Self> {
        Self::new(matrix, ridge).or_else(|_| Self::new(matrix, ridge + 1e-6 * sum_of_squares))
    }

    /// `(A + ridge · I)⁻¹ right`.
    pub fn solve(&self, right: &Matrix<f64>) -> Matrix<f64> {
        let mut columns = right.transposed();
        self.0.solve_in_place(MatMut::from_column_major_slice_mut(
            columns.values_mut(),
            right.rows(),
            right.columns(),
        ));
        columns.transposed()
    }

    /// A square matrix that `work` makes from the factor.
    fn derived(&self, work: fn(&Llt<f64>) -> Matrix<f64>) -> Matrix<f64> {
        let (factor, size) = (self.0.clone(), self.0.L().nrows());
        match abandonable(size >= LARGE, move || work(&factor)) {
            Ok(matrix) => matrix,
            Err(Error::Cancelled) => Matrix::zeros(size, size),
            Err(_) => work(&self.0),
        }
    }

    /// `(A + ridge · I)⁻¹`.
    pub fn inverse(&self) -> Matrix<f64> {
        self.derived(|factor| View(factor.inverse().transpose()).to_matrix())
    }

    /// `L⁻ᵀ`: a map `W` with `Wᵀ (A + ridge · I) W = I`.
    pub fn whitening(&self) -> Matrix<f64> {
        self.derived(|factor| {
            let size = factor.L().nrows();
            let mut inverse = Matrix::zeros(size, size);
            // Column-major `L⁻¹` is row-major `L⁻ᵀ`.
            let out = MatMut::from_column_major_slice_mut(inverse.values_mut(), size, size);
            faer::linalg::triangular_inverse::invert_lower_triangular(out, factor.L(), faer::Par::Seq);
            inverse
        })
    }
}

/// The eigenvalues of a symmetric matrix, largest first, with their vectors.
pub struct Eigen {
    /// Descending.
    pub values: Vec<f64>,
    /// Column `i` has unit length and belongs to `values[i]`.
    pub vectors: Matrix<f64>,
}

impl Eigen {
    /// Decomposes a symmetric matrix.
    pub fn new(matrix: &Matrix<f64>) -> Result<Self> {
        let size = matrix.rows();
        if size == 0 {
            return Ok(Self { values: Vec::new(), vectors: Matrix::default() });
        }
        let own = matrix.is_finite().then(|| matrix.clone());
        let solved = abandonable(size >= LARGE, move || own?.t().0.self_adjoint_eigen(Side::Lower).ok())?;
        let solved = solved.ok_or_else(|| failed("an eigendecomposition"))?;
        let values = (0..size).rev().map(|i| solved.S()[i]).collect();
        Ok(Self { values, vectors: View(solved.U().reverse_cols()).to_matrix() })
    }

    /// The number of eigenvalues above `tolerance` times the largest.
    pub fn rank(&self, tolerance: f64) -> usize {
        self.values.iter().take_while(|&&value| value > 0.0 && value > tolerance * self.values[0]).count()
    }

    /// The first `count` vectors, each multiplied by `factor` of its eigenvalue. With
    /// `|value| value.powf(-0.5)` on a covariance, this map whitens.
    pub fn scaled_vectors(&self, count: usize, factor: impl Fn(f64) -> f64) -> Matrix<f64> {
        let factors: Vec<f64> = self.values[..count].iter().map(|&value| factor(value)).collect();
        Matrix::from_fn(self.vectors.rows(), count, |row, column| {
            self.vectors[(row, column)] * factors[column]
        })
    }
}
