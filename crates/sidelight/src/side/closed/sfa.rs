//! Slow feature analysis: the whitened linear features that differ least between paired rows.

use crate::Result;
use crate::linear::{Affine, Eigen, Spectrum, cross_product, product};
use crate::matrix::Matrix;

/// Minimises `mean ‖step · W‖² + ε ‖W‖²` subject to `Cov(x · W) = I`, for at most `width` features,
/// slowest first. Row `i` of `steps` leads from row `i` of `x` to its partner.
///
/// `ε` grows with the square of columns over rows: it is nothing for a tall table, and in a wide
/// one it rules out directions that are slow only by chance.
pub fn slow_features(x: &Matrix, steps: &Matrix, weights: &[f32], width: usize) -> Result<Affine> {
    let spectrum = Spectrum::new(x, Some(weights))?;
    let rank = spectrum.scatter.len();
    let total = weights.iter().map(|&weight| f64::from(weight)).sum::<f64>();
    let variances: Vec<f64> = spectrum.scatter.iter().map(|scatter| scatter / total).collect();
    let penalty = (rank as f64 / x.rows() as f64).powi(2) * variances.iter().sum::<f64>() / rank as f64;

    let rotated = product(steps.view(), spectrum.axes.view());
    let scatter = cross_product(&rotated, &rotated, Some(weights));
    let speeds = Eigen::new(&Matrix::from_fn(rank, rank, |i, j| {
        (scatter[(i, j)] / total + if i == j { penalty } else { 0.0 }) / (variances[i] * variances[j]).sqrt()
    }))?;
    let slowest =
        |axis: usize, feature| (speeds.vectors[(axis, rank - 1 - feature)] / variances[axis].sqrt()) as f32;
    Ok(spectrum.affine(&Matrix::from_fn(rank, width.min(rank), slowest), &[]))
}
