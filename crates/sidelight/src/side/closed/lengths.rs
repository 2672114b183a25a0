//! Linear features whose steps are equally long wherever the actions are alike: a start for descent.
//!
//! In the map `W`, that loss is flat around a random start and has many local minima. But a squared length
//! `‖d W‖² = d M dᵀ` is linear in `M = W Wᵀ`, so matching squared lengths is convex in `M`. This is the
//! lifting that is used in phase retrieval.

use crate::linear::{Affine, Eigen, Spectrum, cross_product, dot, product};
use crate::matrix::Matrix;
use crate::{Result, Run};

/// The `ε` below: a twentieth of 2, the variance of the square of a normal step. With 600 rows, 0.01 to 0.3
/// all found a point among 18 distractors, and 0.1 to 0.3 did best among 38.
const PENALTY: f64 = 0.1;
/// Steps of conjugate gradients: several times the root of the condition number, which the penalty bounds.
const SOLVER_STEPS: usize = 50;

/// Whitens `steps`, minimises `½ mean (d_a M d_aᵀ − d_b M d_bᵀ)² + ε ‖M‖²` over the weighted `pairs` of them
/// subject to `tr M = 1`, and maps to at most `width` leading eigenvectors of `M`.
pub fn equal_lengths(steps: &Matrix, pairs: &[([usize; 2], f32)], width: usize, run: &Run) -> Result<Affine> {
    let Spectrum { mut axes, scatter, .. } = Spectrum::new(steps, None)?;
    for row in axes.iter_rows_mut() {
        let whiten =
            |(value, scatter): (&mut f32, &f64)| *value *= (steps.rows() as f64 / scatter).sqrt() as f32;
        row.iter_mut().zip(&scatter).for_each(whiten);
    }
    let whitened = product(steps.view(), axes.view());
    let rank = scatter.len();
    let total = 2.0 * pairs.iter().map(|&(_, alike)| f64::from(alike)).sum::<f64>() as f32;

    // The objective is `⟨M, curvature(M)⟩`, so under the constraint `M` is a multiple of `curvature⁻¹(I)`.
    let curvature = |metric: &Matrix<f64>| {
        let mapped = product(whitened.view(), metric.cast().view());
        let squares: Vec<f32> =
            mapped.iter_rows().zip(whitened.iter_rows()).map(|(a, b)| dot(a, b)).collect();
        let mut excesses = vec![0.0; squares.len()];
        for &([a, b], alike) in pairs {
            let excess = alike / total * (squares[a] - squares[b]);
            excesses[a] += excess;
            excesses[b] -= excess;
        }
        let mut image = cross_product(&whitened, &whitened, Some(&excesses));
        image.add_scaled(PENALTY, metric);
        image
    };
    let identity = Matrix::from_fn(rank, rank, |i, j| f64::from(i == j));
    let metric = conjugate_gradients(curvature, identity, run)?;
    let leading = Eigen::new(&metric)?.scaled_vectors(width.min(rank), |_| 1.0).cast();
    Ok(Affine::new(product(axes.view(), leading.view()), vec![0.0; leading.columns()]))
}

/// Solves `operator(x) = right`, for a positive definite operator.
fn conjugate_gradients(
    operator: impl Fn(&Matrix<f64>) -> Matrix<f64>,
    right: Matrix<f64>,
    run: &Run,
) -> Result<Matrix<f64>> {
    let inner = |a: &Matrix<f64>, b: &Matrix<f64>| dot(a.values(), b.values());
    // The operator computes in single precision, so a smaller residual is rounding.
    let negligible = f64::from(f32::EPSILON).powi(2) * inner(&right, &right);
    let mut solution = Matrix::zeros(right.rows(), right.columns());
    let mut direction = right.clone();
    let mut residual = right;
    for _ in 0..SOLVER_STEPS {
        run.check()?;
        let before = inner(&residual, &residual);
        if before <= negligible {
            break;
        }
        let image = operator(&direction);
        let length = before / inner(&direction, &image);
        solution.add_scaled(length, &direction);
        residual.add_scaled(-length, &image);
        direction.scale(inner(&residual, &residual) / before);
        direction.add_scaled(1.0, &residual);
    }
    Ok(solution)
}
