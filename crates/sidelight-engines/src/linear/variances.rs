//! The variances of a Gaussian model, by marginal likelihood.
//!
//! Each is found by MacKay's fixed point, `variance = ‖its coefficients‖² / the number of them that the data settles`. A
//! prior adds `strength` imagined coefficients of an expected size to both sums, so that few rows cannot switch a part off.

use std::ops::Range;

use super::{Cholesky, Moments, dot, product};
use crate::Result;
use crate::matrix::Matrix;
use crate::simd::Instructions;

/// The fixed point is within a few percent after so many.
const ROUNDS: usize = 8;
/// Kernels' variances have settled once a round moves none by this share of their sum with the noise, nor the noise by this share.
const SETTLED: f64 = 0.01;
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
        (squares.max(0.0) + self.strength * self.variance) / (settled.max(0.0) + self.strength)
    }
}

/// The variances of a linear model, for one output.
#[derive(Debug, Clone, Copy)]
pub struct LinearVariances {
    /// Of each coefficient.
    pub coefficient: f64,
    /// Of the noise.
    pub noise: f64,
}

/// The variance of each of the `kernels` in `y ~ N(0, 1 + Σ variance · kernel + noise / weight)`, and last the noise.
///
/// `y` has unit variance, as each kernel has on average, and its columns are `outputs` independent draws. The search starts at
/// the priors and at this `noise`.
pub fn kernel_variances(
    kernels: &[(Matrix<f64>, VariancePrior)],
    mut noise: f64,
    y: &Matrix<f64>,
    weights: &[f32],
    outputs: f64,
) -> Result<(Vec<f64>, f64)> {
    let rows = y.rows();
    let mut variances: Vec<f64> = kernels.iter().map(|kernel| kernel.1.variance).collect();
    let (mut covariance, heaviest) = (Matrix::zeros(rows, rows), weights.iter().copied().fold(0.0, f32::max));
    for _ in 0..ROUNDS {
        // The noise that all rows have is the ridge. It is kept above the kernels' rounding, whatever the weights.
        let scale = rows as f64 * (1.0 + variances.iter().sum::<f64>());
        let ridge = noise / f64::from(heaviest);
        write_sum(kernels, &variances, &mut covariance);
        (0..rows).for_each(|i| covariance[(i, i)] += noise / f64::from(weights[i]) - ridge);
        let inverse = Cholesky::of_rounded(&covariance, ridge.max(1e-14 * scale), scale)?.inverse();
        let (duals, mut largest_move) = (product(inverse.view(), y.view()), 0f64);
        let sums = quadratic_forms_and_traces(kernels, &duals, &inverse);
        for (((_, prior), variance), [form, trace]) in kernels.iter().zip(&mut variances).zip(sums) {
            let next = prior.updated(variance.powi(2) * form, outputs * *variance * trace);
            largest_move = largest_move.max((next - std::mem::replace(variance, next)).abs());
        }
        let per_weight =
            |of: &dyn Fn(usize) -> f64| (0..rows).map(|i| of(i) / f64::from(weights[i])).sum::<f64>();
        let (squares, before) = (noise * per_weight(&|i| dot(duals.row(i), duals.row(i))), noise);
        noise = (squares / (outputs * per_weight(&|i| inverse[(i, i)]))).max(MIN_NOISE);
        if largest_move < SETTLED * (noise + variances.iter().sum::<f64>())
            && (noise / before - 1.0).abs() < SETTLED
        {
            break;
        }
    }
    Ok((variances, noise))
}

/// Writes the upper triangle of `1 + Σ variance · kernel`.
fn write_sum(kernels: &[(Matrix<f64>, VariancePrior)], variances: &[f64], sum: &mut Matrix<f64>) {
    Instructions::best().compile(
        #[inline(always)]
        || {
            for (i, row) in sum.iter_rows_mut().enumerate() {
                row[i..].fill(1.0);
                for ((kernel, _), variance) in kernels.iter().zip(variances) {
                    for (sum, &value) in row[i..].iter_mut().zip(&kernel.row(i)[i..]) {
                        *sum += variance * value;
                    }
                }
            }
        },
    );
}

/// For each kernel `K`, `tr(dualsᵀ K duals)` and `tr(inverse · K)`, from the upper triangles.
fn quadratic_forms_and_traces(
    kernels: &[(Matrix<f64>, VariancePrior)],
    duals: &Matrix<f64>,
    inverse: &Matrix<f64>,
) -> Vec<[f64; 2]> {
    let (by_output, mut sums) = (duals.transposed(), vec![[0.0; 2]; kernels.len()]);
    let (mut outer, mut own) = (vec![0.0; duals.rows()], vec![0.0; duals.rows()]);
    Instructions::best().compile(
        #[inline(always)]
        || {
            for i in 0..duals.rows() {
                let (outer, own) = (&mut outer[i..], &mut own[i..]);
                outer.fill(0.0);
                for output in by_output.iter_rows() {
                    for (sum, other) in outer.iter_mut().zip(&output[i..]) {
                        *sum += output[i] * other;
                    }
                }
                for ((kernel, _), [form, trace]) in kernels.iter().zip(&mut sums) {
                    for (own, &value) in own.iter_mut().zip(&kernel.row(i)[i..]) {
                        *own = 2.0 * value;
                    }
                    own[0] /= 2.0;
                    *form += dot(own, outer);
                    *trace += dot(own, &inverse.row(i)[i..]);
                }
            }
        },
    );
    sums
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
/// The `moments` are of this many `rows`, whose targets have the centred sum of `squares`. The search begins at `start`, if there is one.
pub fn relevances(
    moments: &Moments,
    (rows, squares): (usize, f64),
    outputs: f64,
    groups: &[FeatureGroup],
    strength: f64,
    start: Option<LinearVariances>,
) -> Result<Vec<f64>> {
    let ((xx, xy), families) =
        (moments.scatters(), groups.iter().map(|group| group.family + 1).max().unwrap_or(0));
    let (variance, mut spreads) = (squares / (moments.weight * outputs), vec![1e-12; families]);
    for FeatureGroup { features, family } in groups {
        spreads[*family] += features.clone().map(|at| xx[(at, at)] / moments.weight).sum::<f64>();
    }
    // With no start, the families together explain half of the targets at first.
    let first_of = |spread: &f64| match start {
        Some(start) => start.coefficient,
        None => 0.5 * variance / (families as f64 * spread),
    };
    let first: Vec<f64> = spreads.iter().map(first_of).collect();
    let mut usual = first.clone();
    let mut noise = start.map_or(0.5 * variance, |start| start.noise);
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
