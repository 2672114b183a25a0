//! Discounts a task's labels from before its level shifted.
//!
//! The level has shifted at most once, between two of the times at which the task has labels. Each such gap gets posterior odds
//! against no shift, from the step between the mean residuals before and after it. A label keeps the share of its weight that is
//! the probability of no shift after it.

use crate::linear::{column_means, dot};
use crate::matrix::Matrix;
use crate::tasks::History;

/// The chance that a task's level has shifted between its first label and its last.
const SHIFT_CHANCE: f64 = 0.1;
/// A shift's variance is one of these multiples of the noise's, with equal chances.
const SHIFT_VARIANCES: [f64; 2] = [1.0, 25.0];

/// Multiplies each label's weight by the probability that the level has not shifted since. `noise` is a variance.
pub fn discount_before_shifts(residuals: &Matrix, history: &History, noise: f64, weights: &mut [f32]) {
    let order = history.order();
    let rows_by_time: Vec<&[usize]> = order.chunk_by(|&a, &b| history.time(a) == history.time(b)).collect();
    let log_odds = log_odds_of_shifts(residuals, weights, &rows_by_time, noise);

    // All odds are divided by the greatest, so that none overflows.
    let greatest = log_odds.as_flattened().iter().copied().fold(0.0, f64::max);
    let odds: Vec<f64> =
        log_odds.iter().map(|of_gap| of_gap.iter().map(|log| (log - greatest).exp()).sum()).collect();
    let no_shift = (-greatest).exp();
    let total = no_shift + odds.iter().sum::<f64>();
    let mut no_later_shift = no_shift;
    for (rows, odds_of_next_gap) in rows_by_time.iter().zip(odds) {
        for &row in *rows {
            weights[row] *= (no_later_shift / total) as f32;
        }
        no_later_shift += odds_of_next_gap;
    }
}

/// For the gap after each time but the last, and each of the `SHIFT_VARIANCES`: the log odds of that shift against none.
fn log_odds_of_shifts(
    residuals: &Matrix,
    weights: &[f32],
    rows_by_time: &[&[usize]],
    noise: f64,
) -> Vec<[f64; 2]> {
    let gaps = rows_by_time.len() - 1;
    let log_prior_odds = (SHIFT_CHANCE / (1.0 - SHIFT_CHANCE) / (SHIFT_VARIANCES.len() * gaps) as f64).ln();
    let total_weight: f64 = weights.iter().map(|&weight| f64::from(weight)).sum();
    let mean = column_means(residuals, Some(weights));

    let mut weight_before = 0.0;
    // For each output, the weighted sum of the distances from the mean before the gap.
    let mut excess = vec![0.0; mean.len()];
    let mut log_odds = Vec::with_capacity(gaps);
    for rows in &rows_by_time[..gaps] {
        for &row in *rows {
            let weight = f64::from(weights[row]);
            weight_before += weight;
            for ((sum, &residual), mean) in excess.iter_mut().zip(residuals.row(row)).zip(&mean) {
                *sum += weight * (f64::from(residual) - mean);
            }
        }
        // Over the noise: the variance of the step between the two means under no shift, and that step's squared length.
        let variance = weight_before.max(1e-9).recip() + (total_weight - weight_before).max(1e-9).recip();
        let step = dot(&excess, &excess) * variance * variance / noise;
        let log_likelihood_ratio = |shift: f64| {
            0.5 * (step / variance
                - step / (variance + shift)
                - mean.len() as f64 * (shift / variance).ln_1p())
        };
        log_odds.push(SHIFT_VARIANCES.map(|shift| log_likelihood_ratio(shift) + log_prior_odds));
    }
    log_odds
}
