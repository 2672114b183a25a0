//! The variances of a Gaussian model, by marginal likelihood.
//!
//! Each is found by MacKay's fixed point, `variance = ‖its coefficients‖² / the number of them that the data settles`. A
//! prior adds `strength` imagined coefficients of an expected size to both sums, so that few rows cannot switch a part off.

use std::ops::Range;

use super::{Cholesky, Moments, dot, product};
use crate::Result;
use crate::matrix::Matrix;

/// The fixed point is within a few percent after so many.
const ROUNDS: usize = 8;
/// The least noise, as a share of the targets' variance: above the rounding of single-precision features.
const MIN_NOISE: f64 = 1e-6;

/// A variance that is expected, and the number of coefficients that this belief is worth.
#[derive(Debug, Clone, Copy)]
pub struct VariancePrior {
    /// The variance.
    pub variance: f64,
    /// The coefficients.
    pub strength: f64,
}

impl VariancePrior {
    /// The variance, given coefficients with this sum of `squares`, of which so many are `settled`.
    pub fn updated(self, squares: f64, settled: f64) -> f64 {
        (squares + self.strength * self.variance) / (settled.max(0.0) + self.strength)
    }
}

/// The variance of each of the `kernels` in `y ~ N(0, 1 + Σ variance · kernel + noise / weight)`, and last the noise.
///
/// `y` has unit variance, and its columns are `outputs` independent draws.
pub fn kernel_variances(
    kernels: &[(Matrix<f64>, VariancePrior)],
    y: &Matrix<f64>,
    weights: &[f32],
    outputs: f64,
) -> Result<(Vec<f64>, f64)> {
    let rows = y.rows();
    let (mut variances, mut noise): (Vec<f64>, f64) =
        (kernels.iter().map(|kernel| kernel.1.variance).collect(), 0.5);
    for _ in 0..ROUNDS {
        let mut covariance =
            Matrix::from_fn(
                rows,
                rows,
                |i, j| if i == j { 1.0 + noise / f64::from(weights[i]) } else { 1.0 },
            );
        kernels
            .iter()
            .zip(&variances)
            .for_each(|(kernel, &variance)| covariance.add_scaled(variance, &kernel.0));
        let inverse = Cholesky::of_rounded(&covariance, 0.0, covariance.trace())?.inverse();
        let duals = product(inverse.view(), y.view());
        for ((kernel, prior), variance) in kernels.iter().zip(&mut variances) {
            let squares =
                variance.powi(2) * dot(duals.values(), product(kernel.view(), duals.view()).values());
            *variance = prior.updated(squares, outputs * *variance * dot(inverse.values(), kernel.values()));
        }
        let per_weight =
            |of: &dyn Fn(usize) -> f64| (0..rows).map(|i| of(i) / f64::from(weights[i])).sum::<f64>();
        let squares = noise * per_weight(&|i| dot(duals.row(i), duals.row(i)));
        noise = (squares / (outputs * per_weight(&|i| inverse[(i, i)]))).max(MIN_NOISE);
    }
    Ok((variances, noise))
}

/// Features whose coefficients have one variance. Those of a `family` are expected to be alike.
#[derive(Debug, Clone)]
pub struct FeatureGroup {
    /// Their positions.
    pub features: Range<usize>,
    /// From 0.
    pub family: usize,
}

/// The variance of each group's coefficients in a linear model, as a multiple of its family's (automatic relevance determination).
///
/// The `moments` are of this many `rows`, whose targets have the centred sum of `squares`.
pub fn relevances(
    moments: &Moments,
    (rows, squares): (usize, f64),
    outputs: f64,
    groups: &[FeatureGroup],
    strength: f64,
) -> Result<Vec<f64>> {
    let ((xx, xy), families) =
        (moments.scatters(), groups.iter().map(|group| group.family + 1).max().unwrap_or(0));
    let (variance, mut spreads) = (squares / (moments.weight * outputs), vec![1e-12; families]);
    for FeatureGroup { features, family } in groups {
        spreads[*family] += features.clone().map(|at| xx[(at, at)] / moments.weight).sum::<f64>();
    }
    // At first, the families together explain half of the targets.
    let first: Vec<f64> = spreads.iter().map(|spread| 0.5 * variance / (families as f64 * spread)).collect();
    let (mut usual, mut noise) = (first.clone(), 0.5 * variance);
    let mut variances: Vec<f64> = groups.iter().map(|group| usual[group.family]).collect();
    for _ in 0..ROUNDS {
        let mut precision = xx.clone();
        for (group, variance) in groups.iter().zip(&variances) {
            group.features.clone().for_each(|at| precision[(at, at)] += noise / variance);
        }
        let inverse = Cholesky::of_rounded(&precision, 0.0, xx.trace())?.inverse();
        let coefficients = product(inverse.view(), xy.view());
        let sums = |(group, variance): (&FeatureGroup, &f64)| {
            let own = || group.features.clone();
            let squares: f64 = own().map(|at| dot(coefficients.row(at), coefficients.row(at))).sum();
            (squares, outputs * own().map(|at| 1.0 - inverse[(at, at)] * noise / variance).sum::<f64>())
        };
        let sums: Vec<(f64, f64)> = groups.iter().zip(&variances).map(sums).collect();
        let penalty: f64 =
            sums.iter().zip(&variances).map(|(sums, variance)| sums.0 * noise / variance).sum();
        let freedom = outputs * (rows as f64 - 1.0) - sums.iter().map(|sums| sums.1).sum::<f64>();
        let errors = squares - dot(coefficients.values(), xy.values()) - penalty;
        noise = (errors / freedom.max(1.0)).max(MIN_NOISE * variance);
        for (family, usual) in usual.iter_mut().enumerate() {
            let own = groups.iter().zip(&sums).filter(|(group, _)| group.family == family);
            let (squares, settled) = own.fold((0.0, 0.0), |all, (_, own)| (all.0 + own.0, all.1 + own.1));
            *usual = VariancePrior { variance: first[family], strength: 1.0 }.updated(squares, settled);
        }
        for ((group, variance), (squares, settled)) in groups.iter().zip(&mut variances).zip(sums) {
            *variance = VariancePrior { variance: usual[group.family], strength }.updated(squares, settled);
        }
    }
    Ok(groups.iter().zip(variances).map(|(group, variance)| variance / usual[group.family]).collect())
}
