//! Prediction intervals and sets from out-of-fold errors, as in conformal prediction.
//!
//! Each held-out row has a score: its [likelihood's](crate::likelihood::Likelihood::conformal_score), and for a number over its [noise](Noise).
//! Of `n` scores, the
//! one of rank `(n + 1) · coverage` bounds that of a new row. That is exact for one fixed model, and here only measured, since
//! the errors are the folds' models' and the prediction is the refitted one's.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

use super::sample::effective_count;
use super::{HeldOutRows, Holdout, Noise, student};
use crate::linear::dot;
use crate::matrix::Matrix;
use crate::profile::share_between;
use crate::tensor::Tensor;
use crate::{Result, ensure};

/// The most scores that are kept.
const MAX_SCORES: usize = 2000;
/// With so many independent errors, an interval moves half way to where their quantiles put its middle. 50 to 200 do alike.
const HALF_SKEW_ROWS: f64 = 100.0;
/// A task's own labels are taken to tell half of what they can by this number, or sooner if its level is most of its error.
const MAX_HALF_LABELS: f64 = 10.0;

/// The held-out scores of one kind of row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Errors {
    pub holdout: Holdout,
    /// Ascending. Each stands for the same weight.
    pub scores: Tensor<f32>,
    /// The rows of equal weight that they are worth.
    pub rows: f64,
    /// The tasks, groups or stretches that were held out, and the share of the scores' variance that lies between those.
    pub clusters: usize,
    pub cluster_share: f64,
    /// For numbers.
    pub noise: Option<Noise>,
}

impl Errors {
    fn fit(rows: &HeldOutRows, holdout: Holdout, logits: &Matrix) -> Result<Self> {
        let likelihood = rows.target.likelihood();
        let means = likelihood.link().means(logits.clone());
        let score = |row: usize| likelihood.conformal_score(means.row(row), rows.target.label(row));
        let mut scores: Vec<f32> = (0..means.rows()).map(score).collect();
        let mut noise = None;
        if likelihood.classes().is_none() {
            let clusters = (holdout != Holdout::Rows).then_some(&rows.clusters[..]);
            let has_line = !matches!(holdout, Holdout::Tasks | Holdout::Groups);
            let (fitted, scales) = Noise::fit(&rows.inputs, logits, &scores, clusters, has_line)?;
            scores.iter_mut().zip(scales).for_each(|(score, scale)| *score /= scale);
            noise = Some(fitted);
        }
        let clusters: Vec<u32> = rows.clusters.iter().map(|&cluster| cluster as u32).collect();
        let values: Vec<f64> = scores.iter().map(|&score| score.into()).collect();
        Ok(Self {
            holdout,
            scores: quantiles(&scores, &rows.weights),
            rows: effective_count(rows.weights.iter().map(|&weight| weight.into())).min(MAX_SCORES as f64),
            clusters: clusters.iter().collect::<std::collections::HashSet<_>>().len(),
            cluster_share: if holdout == Holdout::Rows { 0.0 } else { share_between(&values, &clusters) },
            noise,
        })
    }

    /// The scores that make up this `coverage`.
    fn bounds(&self, coverage: f64) -> Bounds {
        let count = self.scores.len();
        let z = student(0.5 + 0.5 * coverage, f64::INFINITY).max(f64::MIN_POSITIVE);
        // A few clusters show the variance between all only roughly. So the normal becomes Student's t, with Satterthwaite's degrees.
        let degrees = (self.clusters as f64 - 1.0).max(1.0) / self.cluster_share.powi(2);
        let widening = student(0.5 + 0.5 * coverage, degrees) / z;
        let rank = |coverage: f64, spare_rows: f64| {
            let from_one = (coverage * (1.0 + spare_rows / self.rows) * count as f64 - 1e-6).ceil() as usize;
            from_one.clamp(1, count) - 1
        };
        if self.noise.is_none() {
            let widened =
                if widening > 1.0 { 2.0 * Normal::standard().cdf(z * widening) - 1.0 } else { coverage };
            // Probabilities are calibrated on these same rows, which costs a second spare row. Without it, 90% sets from 40 labels
            // covered 88% (`benchmarks/intervals.py --first-seed 10 --draws 12`).
            return Bounds { middle: 0.0, half_width: self.scores[rank(widened, 2.0)].into() };
        }
        let outer = (0.5 * (1.0 - coverage) * (count - 1) as f64).round() as usize;
        let design_effect = 1.0 + (self.rows / self.clusters as f64 - 1.0).max(0.0) * self.cluster_share;
        let independent_rows = self.rows / design_effect;
        let trust = (independent_rows / (independent_rows + HALF_SKEW_ROWS)) as f32;
        let middle = trust * f32::midpoint(self.scores[outer], self.scores[count - 1 - outer]);
        let mut distances: Vec<f32> = self.scores.iter().map(|score| (score - middle).abs()).collect();
        let (_, distance, _) = distances.select_nth_unstable_by(rank(coverage, 1.0), f32::total_cmp);
        Bounds { middle: middle.into(), half_width: widening * f64::from(*distance) }
    }

    fn is_valid(&self, inputs: usize, has_classes: bool) -> bool {
        !self.scores.is_empty()
            && self.rows > 0.0
            && self.clusters > 0
            && (0.0..=1.0).contains(&self.cluster_share)
            && self.noise.as_ref().map_or(has_classes, |noise| !has_classes && noise.is_valid(inputs))
    }
}

/// A range of conformal scores. For classes its middle is 0.
#[derive(Clone, Copy)]
struct Bounds {
    middle: f64,
    half_width: f64,
}

impl Bounds {
    fn scaled(self, scale: f32) -> Self {
        Self { middle: self.middle * f64::from(scale), half_width: self.half_width * f64::from(scale) }
    }
}

/// The weighted quantiles of the `scores`, as many as those or [`MAX_SCORES`].
fn quantiles(scores: &[f32], weights: &[f32]) -> Tensor<f32> {
    let mut sorted: Vec<(f32, f64)> =
        scores.iter().zip(weights).map(|(&score, &weight)| (score, weight.into())).collect();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let count = scores.len().min(MAX_SCORES);
    let step = sorted.iter().map(|one| one.1).sum::<f64>() / count as f64;
    let mut at = 0;
    let mut passed = 0.0;
    let quantile = |rank: usize| {
        while at + 1 < sorted.len() && passed + sorted[at].1 < step * (rank as f64 + 0.5) {
            passed += sorted[at].1;
            at += 1;
        }
        sorted[at].0
    };
    (0..count).map(quantile).collect()
}

/// All that a model's intervals or sets come from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ErrorModel {
    /// Of a side model, of tasks without labels, or of the only labelled task.
    pub plain: Errors,
    pub with_own_labels: Option<Errors>,
    /// Of the pooled model, if tasks without labels get another one.
    pub pooled: Option<Errors>,
}

/// Which model some rows get.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Served {
    /// A side model.
    WithoutTasks,
    /// The one for a task about which nothing is known.
    Pooled,
    /// That of their task, which has so many labels.
    Task { labels: usize },
}

/// The bounds of one coverage, for the rows of one task.
#[derive(Clone, Copy)]
pub struct Situation {
    /// If the task had no labels of its own, and if it had as many as is usual.
    without_labels: Bounds,
    with_labels: Bounds,
    /// The weight of the first of those.
    unlabelled: f64,
    /// The half-width of normal errors with variance 1.
    z: f64,
    /// Whether no task like it was held out.
    pub is_unmeasured: bool,
}

impl ErrorModel {
    pub fn fit(rows: &HeldOutRows) -> Result<Self> {
        let own = rows.with_own_labels.as_ref().map(|(holdout, logits)| Errors::fit(rows, *holdout, logits));
        let pooled = rows.pooled.as_ref().map(|logits| Errors::fit(rows, rows.holdout, logits));
        Ok(Self {
            plain: Errors::fit(rows, rows.holdout, &rows.logits)?,
            with_own_labels: own.transpose()?,
            pooled: pooled.transpose()?,
        })
    }

    /// Refuses a number that is no coverage.
    pub fn check_range(coverage: f64) -> Result<()> {
        ensure!(
            0.0 < coverage && coverage < 1.0,
            Options,
            "coverage is {coverage}; give a number between 0 and 1, such as 0.9"
        );
        Ok(())
    }

    /// Refuses a `coverage` that its scores are too few for.
    pub fn check_coverage(&self, coverage: f64) -> Result<()> {
        Self::check_range(coverage)?;
        let rows = self.plain.rows + 1e-6;
        let needed = (coverage / (1.0 - coverage) - 1e-6).ceil();
        let most = (1000.0 * rows / (rows + 1.0)).floor() / 1000.0;
        ensure!(
            rows >= needed,
            Input,
            "the labels are too few for a coverage of {coverage}: that takes the errors of {needed} held-out rows, and the \
             model has {}; label more rows, or ask for at most {most}",
            rows.floor()
        );
        Ok(())
    }

    /// For tasks that are served in each of these ways.
    pub fn situations(&self, coverage: f64, served: impl Iterator<Item = Served>) -> Vec<Situation> {
        let plain = self.plain.bounds(coverage);
        let z = student(0.5 + 0.5 * coverage, f64::INFINITY);
        let with_labels = self.with_own_labels.as_ref().map_or(plain, |errors| errors.bounds(coverage));
        let pooled = self.pooled.as_ref().map_or(plain, |errors| errors.bounds(coverage));
        // The variance of a task's level that is left after `n` labels is in proportion to `1 / (half + n)`.
        let half = ((1.0 - self.plain.cluster_share) / self.plain.cluster_share).clamp(0.1, MAX_HALF_LABELS);
        let left = |labels: f64| half / (half + labels);
        let usual = left((0.5 * self.plain.rows / self.plain.clusters as f64).max(1.0));
        let situation = |served: Served| {
            let labels = match served {
                Served::Task { labels } => labels as f64,
                Served::WithoutTasks | Served::Pooled => 0.0,
            };
            Situation {
                without_labels: if served == Served::Pooled { pooled } else { plain },
                with_labels,
                unlabelled: ((left(labels) - usual) / (1.0 - usual)).max(0.0),
                z,
                is_unmeasured: served != Served::WithoutTasks
                    && labels == 0.0
                    && self.plain.holdout != Holdout::Tasks,
            }
        };
        served.map(situation).collect()
    }

    /// A row's [noise](Noise::scale) without its task's labels and with them, if it `is_pooled` or has its task's model.
    pub fn scales(&self, row: &[f32], predicted: f32, is_pooled: bool) -> [f32; 2] {
        let of = |errors: &Errors| errors.noise.as_ref().map_or(1.0, |noise| noise.scale(row, predicted));
        let without = of(self.pooled.as_ref().filter(|_| is_pooled).unwrap_or(&self.plain));
        [without, self.with_own_labels.as_ref().map_or(without, of)]
    }

    /// The squared errors to expect of `rows` of a task that has labels, which got these `predicted` numbers.
    pub fn usual_variances(&self, rows: &Matrix, predicted: &[f32]) -> Vec<f64> {
        let scores = &self.with_own_labels.as_ref().unwrap_or(&self.plain).scores;
        let mean_square = f64::from(dot(scores, scores)) / scores.len() as f64;
        let variance = |(row, &predicted): (&[f32], &f32)| {
            mean_square * f64::from(self.scales(row, predicted, false)[1]).powi(2)
        };
        rows.iter_rows().zip(predicted).map(variance).collect()
    }

    pub fn is_valid(&self, inputs: usize, has_classes: bool) -> bool {
        let mut kinds = self.with_own_labels.iter().chain(&self.pooled).chain([&self.plain]);
        kinds.all(|errors| errors.is_valid(inputs, has_classes))
    }
}

impl Situation {
    /// From a standardised prediction to the ends of its interval, for a row with these `scales` and this `further` variance.
    pub fn offsets(&self, scales: [f32; 2], further: f32) -> [f64; 2] {
        let without = self.without_labels.scaled(scales[0]);
        let with = self.with_labels.scaled(scales[1]);
        let mix = |without: f64, with: f64| self.unlabelled * without + (1.0 - self.unlabelled) * with;
        // A task that nothing speaks for may be off by the labels' whole spread.
        let further = self.z * self.z * (f64::from(further) + f64::from(self.is_unmeasured));
        // Lacking labels never narrows an interval.
        let squared = mix(without.half_width.max(with.half_width).powi(2), with.half_width.powi(2));
        let half_width = (squared + further).sqrt();
        let middle = mix(without.middle, with.middle);
        [middle - half_width, middle + half_width]
    }

    /// The least probability of a class in a set.
    pub fn least_probability(&self) -> f32 {
        let without = self.unlabelled * self.without_labels.half_width;
        let with = (1.0 - self.unlabelled) * self.with_labels.half_width;
        (1.0 - without - with) as f32 - f32::EPSILON
    }
}
