//! The principal axes of weighted rows. Whitening, logistic preconditioning and PCA all start here.

use super::{Affine, Cholesky, Eigen, column_means, cross_product, product};
use crate::matrix::Matrix;
use crate::random::Random;
use crate::{Result, Run};

/// Axes with less than this share of the first one's scatter are single-precision noise.
const NOISE: f64 = 1e-7;

/// `Σ w (x − x̄)ᵀ(x − x̄) = axes · diag(scatter) · axesᵀ`. It costs the cube of the shorter side of `x`.
pub struct Spectrum {
    /// x̄.
    pub mean: Vec<f64>,
    /// `columns × rank`, orthonormal.
    pub axes: Matrix,
    /// Descending and positive.
    pub scatter: Vec<f64>,
    /// `(x − x̄) · axes`, for every row.
    pub coordinates: Matrix,
}

fn centre(x: &mut Matrix, mean: &[f64]) {
    x.add_to_rows(&mean.iter().map(|&mean| -mean as f32).collect::<Vec<_>>());
}

impl Spectrum {
    /// Decomposes the rows' scatter, or their Gram matrix if that is smaller.
    pub fn new(x: &Matrix, weights: Option<&[f32]>) -> Result<Self> {
        let (mean, mut centred) = (column_means(x, weights), x.clone());
        centre(&mut centred, &mean);
        let (axes, mut scatter) = if x.columns() <= x.rows() {
            let eigen = Eigen::new(&cross_product(&centred, &centred, weights))?;
            (eigen.scaled_vectors(eigen.rank(NOISE), |_| 1.0).cast(), eigen.values)
        } else {
            let root = |row: usize| weights.map_or(1.0, |weights| f64::from(weights[row]).sqrt());
            let rows = Matrix::from_fn(x.rows(), x.columns(), |i, j| root(i) * f64::from(centred[(i, j)]));
            let eigen = Eigen::new(&product(rows.view(), rows.t()))?;
            let left = eigen.scaled_vectors(eigen.rank(NOISE), |value| value.powf(-0.5));
            (product(rows.t(), left.view()).cast(), eigen.values)
        };
        scatter.truncate(axes.columns());
        let coordinates = product(centred.view(), axes.view());
        Ok(Self { mean, axes, scatter, coordinates })
    }

    /// The map from rows that equals `coordinates · weights + offset`.
    pub fn affine(&self, weights: &Matrix, offset: &[f64]) -> Affine {
        Affine::centred(&product(self.axes.view(), weights.view()).cast(), &self.mean, offset)
    }
}

/// The first `count` axes of `centred` rows, and their scatter, from the shorter side's products in single precision.
fn leading_axes(centred: &Matrix, count: usize) -> Result<(Matrix, Vec<f64>)> {
    if centred.columns() <= centred.rows() {
        let eigen = Eigen::new(&cross_product(centred, centred, None))?;
        return Ok((eigen.scaled_vectors(eigen.rank(NOISE).min(count), |_| 1.0).cast(), eigen.values));
    }
    let columns = centred.transposed();
    let eigen = Eigen::new(&cross_product(&columns, &columns, None))?;
    // Dividing by a root of the scatter magnifies its rounding.
    let left = eigen.scaled_vectors(eigen.rank(10.0 * NOISE).min(count), |value| value.powf(-0.5));
    Ok((product(columns.view(), left.cast().view()), eigen.values))
}

/// The map to the first `count` principal components, and their variances. There are fewer if the
/// rows span fewer directions, but always one. Large tables are sampled and solved by subspace iteration.
pub fn principal_components(x: &Matrix, count: usize, run: &Run) -> Result<(Affine, Vec<f64>)> {
    let mut random = run.random("principal components");
    let mut sample = x.take_rows(&random.sample(x.rows(), 20_000));
    let mean = column_means(&sample, None);
    centre(&mut sample, &mean);
    let (axes, scatter) = if sample.rows().min(sample.columns()) > 3 * count + 500 {
        let stretch = |basis: &Matrix| cross_product(&sample, &product(sample.view(), basis.view()), None);
        let basis = leading_subspace(sample.columns(), count + 16, 6, stretch, &mut random, run)?;
        let (inner, scatter) = leading_axes(&product(sample.view(), basis.view()), count)?;
        (product(basis.view(), inner.view()), scatter)
    } else {
        leading_axes(&sample, count)?
    };
    if axes.columns() == 0 {
        return Ok((Affine::new(Matrix::zeros(x.columns(), 1), vec![0.0]), vec![0.0]));
    }
    let variances = scatter[..axes.columns()].iter().map(|scatter| scatter / sample.rows() as f64).collect();
    Ok((Affine::centred(&axes.cast(), &mean, &[]), variances))
}

/// `columns × width` orthonormal axes, after some `rounds` in which `stretch` multiplies them by the rows' scatter.
pub(super) fn leading_subspace(
    columns: usize,
    width: usize,
    rounds: usize,
    stretch: impl Fn(&Matrix) -> Matrix<f64>,
    random: &mut Random,
    run: &Run,
) -> Result<Matrix> {
    let mut basis = Matrix::from_fn(columns, width, |_, _| random.normal() as f32);
    for _ in 0..rounds {
        run.check()?;
        let stretched = stretch(&basis);
        let gram = product(stretched.t(), stretched.view());
        let trace: f64 = (0..width).map(|i| gram[(i, i)]).sum();
        let whitening = Cholesky::new(&gram, 1e-13 * trace + 1e-200)?.whitening();
        basis = product(stretched.view(), whitening.view()).cast();
    }
    Ok(basis)
}
