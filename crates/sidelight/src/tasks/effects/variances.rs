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

/// The same, with a constant after the features, and each row times the root of its weight.
struct WeightedRows {
    features: Matrix<f64>,
    residuals: Matrix<f64>,
}

/// What the rows say of one variance. MacKay's fixed point sets it to `squares / settled`.
#[derive(Clone, Copy, Default)]
struct Evidence {
    /// The sum of the squares of the coefficients that have this variance.
    squares: f64,
    /// The number of them that the rows settle.
    settled: f64,
}

impl Effects {
    /// The variances in `residual = level + features · slopes + noise`, by MacKay's fixed point. A row of `features` has the mean
    /// squared length `spread`, and each task's residuals are this many independent `outputs`.
    pub fn learn(features: Features, spread: f64, tasks: &[Residuals], outputs: f64) -> Result<Self> {
        let most_rows = (ROW_PAIRS / tasks.len()).isqrt().clamp(10, 200);
        let tasks: Vec<WeightedRows> = tasks.iter().map(|task| task.weighted(most_rows)).collect();
        let width = tasks[0].features.columns() - 1;
        let rows: usize = tasks.iter().map(|task| task.features.rows()).sum();
        let squares: f64 =
            tasks.iter().map(|task| dot(task.residuals.values(), task.residuals.values())).sum();
        let total = squares / (rows as f64 * outputs) + 1e-12;
        let level_prior = VariancePrior { variance: LEVEL_SHARE * total, strength: 1.0 };
        let slope_prior = VariancePrior { variance: SLOPE_SHARE * total / spread, strength: 1.0 };
        let has_relevances = features.landmarks == 0 && width <= MAX_RELEVANCES;

        // One for each slope, and last that of the level.
        let mut variances = vec![0.1 * total / spread; width];
        variances.push(0.3 * total);
        let mut noise = 0.5 * total;
        for _ in 0..ROUNDS {
            let evidence = total_evidence(&tasks, &variances, noise, outputs)?;
            let of_slopes = &evidence[..width];
            let of_level = evidence[width];
            let of_noise = evidence[width + 1];
            let usual = usual_slope_variance(slope_prior, of_slopes, &variances[..width]);
            let around_usual = VariancePrior { variance: usual, strength: RELEVANCE_STRENGTH };
            for (variance, own) in variances.iter_mut().zip(of_slopes) {
                *variance =
                    if has_relevances { around_usual.updated(own.squares, own.settled) } else { usual };
            }
            variances[width] = level_prior.updated(of_level.squares, of_level.settled);
            noise = (of_noise.squares / of_noise.settled).max(1e-4 * total);
        }

        let mean = variances[..width].iter().sum::<f64>() / width as f64;
        let mut relevances = Vec::new();
        if has_relevances {
            relevances.extend(variances[..width].iter().map(|variance| (variance / mean) as f32));
        }
        Ok(Self {
            features,
            level: variances[width] / noise,
            slopes: mean * spread / noise,
            relevances,
            noise,
            half_life: None,
            follows_shifts: false,
        })
    }
}

impl Residuals {
    /// These `rows` of a table.
    pub fn of_rows(rows: &[usize], features: &Matrix, residuals: &Matrix, weights: &[f32]) -> Self {
        let weights = rows.iter().map(|&row| weights[row]).collect();
        Self { features: features.take_rows(rows), residuals: residuals.take_rows(rows), weights }
    }

    /// At most `count` of its rows.
    fn weighted(&self, count: usize) -> WeightedRows {
        WeightedRows {
            features: weighted_rows(&self.features.head(count).with_constant(1.0), &self.weights),
            residuals: weighted_rows(&self.residuals.head(count), &self.weights),
        }
    }
}

/// The variance that each slope's own is drawn around, given the `evidence` on each and their present `variances`.
///
/// The scale of an inverse-gamma prior is best set to the harmonic mean of its draws, which one large draw does not lift. So
/// the pooled variance is multiplied by the ratio of the harmonic mean to the arithmetic one.
fn usual_slope_variance(prior: VariancePrior, evidence: &[Evidence], variances: &[f64]) -> f64 {
    let squares = evidence.iter().map(|own| own.squares).sum();
    let settled = evidence.iter().map(|own| own.settled).sum();
    let sum: f64 = variances.iter().sum();
    let reciprocals: f64 = variances.iter().map(|variance| variance.recip()).sum();
    prior.updated(squares, settled) * variances.len().pow(2) as f64 / (sum * reciprocals)
}

/// The evidence of all `tasks` on each slope, then on the level, and last on the noise.
fn total_evidence(
    tasks: &[WeightedRows],
    variances: &[f64],
    noise: f64,
    outputs: f64,
) -> Result<Vec<Evidence>> {
    let mut sums = vec![Evidence::default(); variances.len() + 1];
    for part in map_blocks(tasks.len(), 16, |block| evidence_of(&tasks[block], variances, noise, outputs)) {
        for (sum, more) in sums.iter_mut().zip(part?) {
            sum.squares += more.squares;
            sum.settled += more.settled;
        }
    }
    Ok(sums)
}

/// The same of a few `tasks`, each solved in the dual.
fn evidence_of(tasks: &[WeightedRows], variances: &[f64], noise: f64, outputs: f64) -> Result<Vec<Evidence>> {
    let deviations: Vec<f64> = variances.iter().map(|variance| variance.sqrt()).collect();
    let mut sums = vec![Evidence::default(); variances.len()];
    let mut of_noise = Evidence::default();
    for WeightedRows { features, residuals } in tasks {
        // On these features, every coefficient has the variance 1.
        let scaled =
            Matrix::from_fn(features.rows(), features.columns(), |i, j| features[(i, j)] * deviations[j]);
        let inverse = Cholesky::new(&product(scaled.view(), scaled.t()), noise)?.inverse();
        let duals = product(inverse.view(), residuals.view());
        let coefficients = product(scaled.t(), duals.view());
        for ((sum, own), variance) in sums.iter_mut().zip(coefficients.iter_rows()).zip(variances) {
            sum.squares += variance * dot(own, own);
        }
        // The diagonal of `Xᵀ (X Xᵀ + noise)⁻¹ X`.
        let solved = product(inverse.view(), scaled.view());
        for (row, solved_row) in scaled.iter_rows().zip(solved.iter_rows()) {
            for ((sum, value), solved_value) in sums.iter_mut().zip(row).zip(solved_row) {
                sum.settled += outputs * value * solved_value;
            }
        }
        of_noise.squares += noise * noise * dot(duals.values(), duals.values());
        of_noise.settled += outputs * noise * inverse.trace();
    }
    sums.push(of_noise);
    Ok(sums)
}
