//! How far tasks' levels and slopes vary, by marginal likelihood, from what a shared model leaves of their labels.

use super::{Effects, weighted_rows};
use crate::Result;
use crate::linear::{Cholesky, VariancePrior, dot, map_blocks, product};
use crate::matrix::Matrix;
use crate::tasks::Features;

/// The sum over tasks of their rows squared, which the work grows with.
const ROW_PAIRS: usize = 100_000;
const ROUNDS: usize = 12;
/// Past this many features, all slopes have one variance.
const MAX_RELEVANCES: usize = 512;
/// The shares of the residuals' variance that are expected of levels and of slopes. Each belief is worth one task.
const LEVEL_SHARE: f64 = 0.1;
const SLOPE_SHARE: f64 = 0.03;
/// The belief that all slopes vary alike is worth this many tasks. With five labels a task, 2 loses 1% in `benchmarks/tables.py`.
const RELEVANCE_STRENGTH: f64 = 10.0;

/// Some rows of one task.
pub struct Residuals {
    /// Whitened.
    pub features: Matrix,
    pub residuals: Matrix,
    pub weights: Vec<f32>,
}

impl Effects {
    /// The variances in `residual = level + features · slopes + noise`, by MacKay's fixed point. A row of `features` has the mean
    /// squared length `spread`, and each task's residuals are this many independent `outputs`.
    pub fn learn(features: Features, spread: f64, tasks: &[Residuals], outputs: f64) -> Result<Self> {
        let most = (ROW_PAIRS / tasks.len()).isqrt().clamp(10, 200);
        let weighted = |task: &Residuals| {
            let ones = Matrix::from_fn(task.features.rows(), 1, |_, _| 1.0);
            [task.features.beside(&ones), task.residuals.clone()]
                .map(|rows| weighted_rows(&rows.head(most), &task.weights))
        };
        let tasks: Vec<[Matrix<f64>; 2]> = tasks.iter().map(weighted).collect();
        let (width, rows) =
            (tasks[0][0].columns() - 1, tasks.iter().map(|[x, _]| x.rows()).sum::<usize>() as f64);
        let total =
            tasks.iter().map(|[_, y]| dot(y.values(), y.values())).sum::<f64>() / (rows * outputs) + 1e-12;
        let level = VariancePrior { variance: LEVEL_SHARE * total, strength: 1.0 };
        let slopes = VariancePrior { variance: SLOPE_SHARE * total / spread, strength: 1.0 };
        let (mut variances, mut noise) = (vec![0.1 * total / spread; width + 1], 0.5 * total);
        variances[width] = 0.3 * total;
        for _ in 0..ROUNDS {
            let mut sums = vec![[0.0; 2]; width + 2];
            for part in map_blocks(tasks.len(), 16, |block| settle(&tasks[block], &variances, noise, outputs))
            {
                sums.iter_mut()
                    .zip(part?)
                    .for_each(|(sum, more)| *sum = [sum[0] + more[0], sum[1] + more[1]]);
            }
            let [squares, settled] = [0, 1].map(|which| sums[..width].iter().map(|sum| sum[which]).sum());
            // The scale of an inverse-gamma prior is best set to the harmonic mean of its draws, which one large draw does not lift.
            let [sum, reciprocals] =
                [1, -1].map(|power| variances[..width].iter().map(|own| own.powi(power)).sum::<f64>());
            let harmonic = slopes.updated(squares, settled) * (width * width) as f64 / (sum * reciprocals);
            let usual = VariancePrior { variance: harmonic, strength: RELEVANCE_STRENGTH };
            let are_apart = features.landmarks == 0 && width <= MAX_RELEVANCES;
            for (variance, sum) in variances.iter_mut().zip(&sums).take(width) {
                *variance = if are_apart { usual.updated(sum[0], sum[1]) } else { usual.variance };
            }
            variances[width] = level.updated(sums[width][0], sums[width][1]);
            noise = (sums[width + 1][0] / sums[width + 1][1]).max(1e-4 * total);
        }
        let mean = variances[..width].iter().sum::<f64>() / width as f64;
        let relevances = variances[..width].iter().map(|variance| (variance / mean) as f32);
        Ok(Self {
            features,
            level: variances[width] / noise,
            slopes: mean * spread / noise,
            relevances: relevances.filter(|_| features.landmarks == 0 && width <= MAX_RELEVANCES).collect(),
            noise,
            half_life: None,
            follows_shifts: false,
        })
    }
}

/// For each feature, the constant and the noise: the sum of its squared coefficients, and the number of them that the rows settle.
fn settle(tasks: &[[Matrix<f64>; 2]], variances: &[f64], noise: f64, outputs: f64) -> Result<Vec<[f64; 2]>> {
    let (mut sums, roots) =
        (vec![[0.0; 2]; variances.len() + 1], variances.iter().map(|own| own.sqrt()).collect::<Vec<_>>());
    for [x, y] in tasks {
        let x = Matrix::from_fn(x.rows(), x.columns(), |i, j| x[(i, j)] * roots[j]);
        let inverse = Cholesky::new(&product(x.view(), x.t()), noise)?.inverse();
        let (duals, solved) = (product(inverse.view(), y.view()), product(inverse.view(), x.view()));
        for ((sum, own), variance) in
            sums.iter_mut().zip(product(x.t(), duals.view()).iter_rows()).zip(variances)
        {
            sum[0] += variance * dot(own, own);
        }
        for (x, solved) in x.iter_rows().zip(solved.iter_rows()) {
            sums.iter_mut().zip(x.iter().zip(solved)).for_each(|(sum, (a, b))| sum[1] += outputs * a * b);
        }
        sums[variances.len()][0] += noise * noise * dot(duals.values(), duals.values());
        sums[variances.len()][1] += outputs * noise * inverse.trace();
    }
    Ok(sums)
}
