//! How precise a classifier is if it answers only the rows of which it is surest.

use serde::{Deserialize, Serialize};

use crate::linear::argmax;
use crate::matrix::Matrix;
use crate::profile::share_between;

use super::HeldOutRows;
use super::estimate::wilson_interval;

/// The thresholds that are tried: one for each hundredth of the rows.
const THRESHOLDS: usize = 100;
/// The normal quantile at 97.5%. A single threshold then fails once in 40 fits. The lowest of many is picked, on rows that
/// also chose the ensemble, so it fails more often: less than once in ten, in `benchmarks/decisions.py`.
const Z: f64 = 1.96;

/// The held-out rows whose most probable class has at least some probability.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Answered {
    /// That probability.
    pub confidence: f32,
    /// Their share of all rows.
    pub share: f32,
    /// A lower bound on the share of such rows that have that class: Wilson's.
    pub precision: f32,
}

impl Answered {
    /// For `rows` with these `probabilities`, which err together within their clusters if they `are_clustered`. Each that is
    /// listed has more rows than the last, and less precision.
    pub fn curve(rows: &HeldOutRows, probabilities: &Matrix, are_clustered: bool) -> Vec<Self> {
        let confidence = |row: usize| probabilities[(row, argmax(probabilities.row(row)))];
        let mut order: Vec<(usize, f32)> =
            (0..probabilities.rows()).map(|row| (row, confidence(row))).collect();
        order.sort_by(|a, b| b.1.total_cmp(&a.1));
        let is_right = |row: usize| f64::from(argmax(probabilities.row(row)) == rows.target.class(row));
        let clusters: Vec<u32> = rows.clusters.iter().map(|&cluster| cluster as u32).collect();
        let rights: Vec<f64> = (0..order.len()).map(is_right).collect();
        let correlation = if are_clustered { share_between(&rights, &clusters) } else { 0.0 };
        let total: f64 = rows.weights.iter().map(|&weight| f64::from(weight)).sum();

        let mut curve: Vec<Self> = Vec::new();
        let mut of_clusters = std::collections::HashMap::<u32, f64>::new();
        let (mut weight, mut right, mut squares, mut cluster_squares) = (0.0, 0.0, 0.0, 0.0);
        let mut tried = 0;
        for (at, &(row, confidence)) in order.iter().enumerate() {
            let own = f64::from(rows.weights[row]);
            let of_cluster = of_clusters.entry(clusters[row]).or_default();
            cluster_squares += own * (2.0 * *of_cluster + own);
            *of_cluster += own;
            weight += own;
            right += own * rights[row];
            squares += own * own;
            let step = THRESHOLDS * (at + 1) / order.len();
            if step == tried || order.get(at + 1).is_some_and(|next| next.1 == confidence) || weight == 0.0 {
                continue;
            }
            tried = step;
            let effective_rows =
                weight * weight / ((1.0 - correlation) * squares + correlation * cluster_squares);
            let precision = wilson_interval(right / weight, Z * Z / effective_rows)[0] as f32;
            while curve.last().is_some_and(|last| last.precision <= precision) {
                curve.pop();
            }
            curve.push(Self { confidence, share: (weight / total) as f32, precision });
        }
        curve
    }

    /// The most rows on a `curve` that have this `precision`, if any have.
    pub fn at(curve: &[Self], precision: f64) -> Option<Self> {
        curve.iter().rev().find(|own| f64::from(own.precision) >= precision).copied()
    }
}
