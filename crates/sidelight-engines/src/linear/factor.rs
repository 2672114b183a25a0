//! Factorisations of symmetric matrices.

use std::sync::Arc;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{MatMut, Par, Side};

use crate::cancel::abandonable;
use crate::matrix::{Matrix, Real, View};
use crate::{Error, Result};

/// From this size on, a factorisation takes long enough for Ctrl-C to matter: about 10¹⁰ operations for eigenvectors.
const LARGE: usize = 1000;
/// Below this size, single precision saves no time.
const SMALL: usize = 64;
/// The least ridge, as a share of the largest eigenvalue, for a factor in single precision: 64 times that rounding.
const SINGLE_RIDGE: f64 = 4e-6;

fn failed(what: &str) -> Error {
    Error::Diverged(format!("{what} failed; check the data for extreme values, or use a larger penalty"))
}

/// `A + ridge · I = L Lᵀ`, for solving. Only the upper triangle of `A` is read.
pub struct Cholesky(Precision);

enum Precision {
    Single(Factor<f32>),
    Double(Factor<f64>),
}

/// `Lᵀ` is the upper triangle. Row-major, that is faer's column-major `L`.
struct Factor<T: Real>(Arc<Matrix<T>>);

fn transposed_mut<T: Real>(matrix: &mut Matrix<T>) -> MatMut<'_, T> {
    let (rows, columns) = (matrix.rows(), matrix.columns());
    MatMut::from_column_major_slice_mut(matrix.values_mut(), columns, rows)
}

impl<T: Real> Factor<T> {
    fn new(matrix: &Matrix<f64>, ridge: f64) -> Result<Self> {
        let (size, mut shifted) = (matrix.rows(), matrix.cast::<T>());
        (0..size).for_each(|i| shifted[(i, i)] = T::of(matrix[(i, i)] + ridge));
        let factor = abandonable(size >= LARGE, move || {
            let scratch = llt::factor::cholesky_in_place_scratch::<T>(size, Par::Seq, Default::default());
            let done = llt::factor::cholesky_in_place(
                transposed_mut(&mut shifted),
                Default::default(),
                Par::Seq,
                MemStack::new(&mut MemBuffer::new(scratch)),
                Default::default(),
            );
            done.map(|_| shifted)
        })?;
        factor.map(|factor| Self(factor.into())).map_err(|_| failed("a linear solve"))
    }

    fn solve(&self, right: &Matrix<f64>) -> Matrix<f64> {
        let mut columns = Matrix::from_fn(right.columns(), right.rows(), |i, j| T::of(right[(j, i)]));
        llt::solve::solve_in_place(
            self.0.t().0,
            transposed_mut(&mut columns),
            Par::Seq,
            MemStack::new(&mut []),
        );
        Matrix::from_fn(right.rows(), right.columns(), |i, j| columns[(j, i)].into())
    }

    /// A square matrix that `work` fills from the factor.
    fn derived(&self, work: fn(&Matrix<T>, &mut Matrix<T>)) -> Matrix<f64> {
        let size = self.0.rows();
        let filled = move |factor: &Matrix<T>| {
            let mut out = Matrix::zeros(size, size);
            work(factor, &mut out);
            out.cast()
        };
        let factor = self.0.clone();
        match abandonable(size >= LARGE, move || filled(&factor)) {
            Ok(matrix) => matrix,
            Err(Error::Cancelled) => Matrix::zeros(size, size),
            Err(_) => filled(&self.0),
        }
    }

    fn inverse(&self) -> Matrix<f64> {
        self.derived(|factor, out| {
            let scratch = &mut MemBuffer::new(llt::inverse::inverse_scratch::<T>(factor.rows(), Par::Seq));
            llt::inverse::inverse(transposed_mut(out), factor.t().0, Par::Seq, MemStack::new(scratch));
            (0..factor.rows()).for_each(|i| (0..i).for_each(|j| out[(i, j)] = out[(j, i)]));
        })
    }

    fn whitening(&self) -> Matrix<f64> {
        self.derived(|factor, out| invert_lower_triangular(transposed_mut(out), factor.t().0, Par::Seq))
    }
}

impl Cholesky {
    /// Factors `matrix + ridge · I`, which must be positive definite, in double precision.
    pub fn new(matrix: &Matrix<f64>, ridge: f64) -> Result<Self> {
        Factor::new(matrix, ridge).map(|factor| Self(Precision::Double(factor)))
    }

    /// The same for sums of products in single precision, whose rounding grows with `scale`: their sum of squares, or a
    /// tighter bound on the largest eigenvalue.
    ///
    /// Under a ridge far above that rounding the factor is in single precision too, which adds an error of the same order.
    /// If the rounding has left the matrix indefinite, the ridge is raised to cover it.
    pub fn of_rounded(matrix: &Matrix<f64>, ridge: f64, scale: f64) -> Result<Self> {
        let is_in_range = (1e-15..1e15).contains(&ridge);
        if matrix.rows() >= SMALL
            && is_in_range
            && ridge >= SINGLE_RIDGE * scale
            && let Ok(factor) = Factor::new(matrix, ridge)
        {
            return Ok(Self(Precision::Single(factor)));
        }
        Self::new(matrix, ridge).or_else(|_| Self::new(matrix, ridge + 1e-6 * scale))
    }

    /// `(A + ridge · I)⁻¹ right`.
    pub fn solve(&self, right: &Matrix<f64>) -> Matrix<f64> {
        match &self.0 {
            Precision::Single(factor) => factor.solve(right),
            Precision::Double(factor) => factor.solve(right),
        }
    }

    /// `(A + ridge · I)⁻¹`.
    pub fn inverse(&self) -> Matrix<f64> {
        match &self.0 {
            Precision::Single(factor) => factor.inverse(),
            Precision::Double(factor) => factor.inverse(),
        }
    }

    /// `L⁻ᵀ`: a map `W` with `Wᵀ (A + ridge · I) W = I`.
    pub fn whitening(&self) -> Matrix<f64> {
        match &self.0 {
            Precision::Single(factor) => factor.whitening(),
            Precision::Double(factor) => factor.whitening(),
        }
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
