//! Prediction intervals and sets from out-of-fold errors, as in conformal prediction.
//!
//! Each held-out row has a score: its [likelihood's](crate::likelihood::Likelihood::conformal_score), and for a number over its [noise](Noise).
//! Of `n` scores, the
//! one of rank `(n + 1) · coverage` bounds that of a new row. That is exact for one fixed model, and here only measured, since
//! the errors are the folds' models' and the prediction is the refitted one's.
//!
//! Each class has a bound of its own, from a mixture of its own scores and of all. So a rare class is covered too, as far as its
//! labels allow.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

use super::{Answered, HeldOutRows, Holdout, Noise, TaskNoise, student};
use crate::Result;
use crate::matrix::Matrix;
use crate::profile::effective_count;
use crate::profile::share_between;
use crate::tensor::Tensor;

/// The most scores that are kept.
const MAX_SCORES: usize = 2000;
/// With so many independent errors, an interval moves half way to where their quantiles put its middle. 50 to 200 do alike.
const HALF_SKEW_ROWS: f64 = 100.0;
/// With so many held-out rows, a class's own scores count as much as those of all classes. `benchmarks/intervals.py` measures it.
const HALF_CLASS_ROWS: f64 = 10.0;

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
    /// For classes, unless the model is of format 2: the class of each score, and how precise its surest answers were.
    pub classes: Option<Tensor<u32>>,
    pub answers: Option<Vec<Answered>>,
}

impl Errors {
    /// Of `rows` with these `logits`. If it is `by_task` and tasks differ, the scores are relative to their task's noise.
    pub(super) fn fit(
        rows: &HeldOutRows,
        holdout: Holdout,
        logits: &Matrix,
        by_task: bool,
    ) -> Result<(Self, Option<TaskNoise>)> {
        let likelihood = rows.target.likelihood();
        let means = likelihood.link().means(logits.clone());
        let score = |row: usize| likelihood.conformal_score(means.row(row), rows.target.label(row));
        let mut scores: Vec<f32> = (0..means.rows()).map(score).collect();
        // Given a task's own labels, it is a new group of that task that must be covered.
        let clusters = rows.groups.as_ref().filter(|_| holdout == Holdout::Groups).unwrap_or(&rows.clusters);
        let mut noise = None;
        if likelihood.classes().is_none() {
            let clusters = (holdout != Holdout::Rows).then_some(&clusters[..]);
            let has_line = !matches!(holdout, Holdout::Tasks | Holdout::Groups);
            let (fitted, scales) = Noise::fit(&rows.inputs, logits, &scores, clusters, has_line)?;
            scores.iter_mut().zip(scales).for_each(|(score, scale)| *score /= scale);
            noise = Some(fitted);
        }
        let has_classes = noise.is_none();
        let task_noise = rows.tasks.as_ref().filter(|_| by_task).and_then(|tasks| {
            // A class's score is one less its probability.
            let size = |&score: &f32| if has_classes { -(1.0 - score).max(1e-6).ln() } else { score * score };
            let sizes: Vec<f32> = scores.iter().map(size).collect();
            let (fitted, factors) = TaskNoise::fit(&sizes, tasks, rows.groups.as_deref())?;
            for ((score, size), factor) in scores.iter_mut().zip(sizes).zip(factors) {
                *score = if has_classes { 1.0 - (-size / factor).exp() } else { *score / factor.sqrt() };
            }
            Some(fitted)
        });
        let kept = quantiles(&scores, &rows.weights);
        let clusters: Vec<u32> = clusters.iter().map(|&cluster| cluster as u32).collect();
        let values: Vec<f64> = scores.iter().map(|&score| score.into()).collect();
        let errors = Self {
            holdout,
            scores: kept.iter().map(|&row| scores[row]).collect(),
            rows: effective_count(rows.weights.iter().map(|&weight| weight.into())).min(MAX_SCORES as f64),
            clusters: clusters.iter().collect::<std::collections::HashSet<_>>().len(),
            cluster_share: if holdout == Holdout::Rows { 0.0 } else { share_between(&values, &clusters) },
            noise,
            classes: has_classes.then(|| kept.iter().map(|&row| rows.target.class(row) as u32).collect()),
            answers: has_classes.then(|| Answered::curve(rows, &means, holdout != Holdout::Rows)),
        };
        Ok((errors, task_noise))
    }

    /// The factor on a normal quantile at this `coverage`, and that quantile. A few clusters show the variance between all only
    /// roughly. So the normal becomes Student's t, with Satterthwaite's degrees.
    fn widening(&self, coverage: f64) -> (f64, f64) {
        let z = student(0.5 + 0.5 * coverage, f64::INFINITY).max(f64::MIN_POSITIVE);
        let degrees = (self.clusters as f64 - 1.0).max(1.0) / self.cluster_share.powi(2);
        (student(0.5 + 0.5 * coverage, degrees) / z, z)
    }

    /// The position of the score that bounds this `coverage`, had there been so many `spare_rows` with greater ones.
    fn rank(&self, coverage: f64, spare_rows: f64) -> usize {
        let count = self.scores.len();
        let from_one = (coverage * (1.0 + spare_rows / self.rows) * count as f64 - 1e-6).ceil() as usize;
        from_one.clamp(1, count) - 1
    }

    /// For each of so many `classes`, the least probability with which it is in a set of this `coverage`.
    pub(super) fn least_probabilities(&self, coverage: f64, classes: usize) -> Vec<f32> {
        let (widening, z) = self.widening(coverage);
        let widened =
            if widening > 1.0 { 2.0 * Normal::standard().cdf(z * widening) - 1.0 } else { coverage };
        // Probabilities are calibrated on these same rows, which costs a second spare row. Without it, 90% sets from 40 labels
        // covered 88% (`benchmarks/intervals.py --first-seed 10 --draws 12`).
        let of_all = self.rank(widened, 2.0);
        let mut ranks = vec![Vec::new(); classes];
        for (rank, &class) in self.classes.iter().flat_map(|all| all.iter().enumerate()) {
            ranks[class as usize].push(rank);
        }
        let count = self.scores.len();
        let all_ranks: Vec<usize> = (0..count).collect();
        let least = |own: Vec<usize>| {
            let rows = self.rows * own.len() as f64 / count as f64;
            let trust = rows / (rows + HALF_CLASS_ROWS);
            let share_up_to = |rank: usize| {
                // The class's own scores have a spare row too.
                let of_class = own.partition_point(|&other| other <= rank) as f64
                    / (own.len() as f64 * (1.0 + rows.recip()));
                trust * of_class + (1.0 - trust) * widened * (rank + 1) as f64 / (of_all + 1) as f64
            };
            // Past the greatest score of its own, nothing speaks for a wider bound than that of all classes.
            let Some(&last) = own.last() else { return 1.0 - self.scores[of_all] };
            let rank = all_ranks.partition_point(|&rank| share_up_to(rank) < widened - 1e-9);
            1.0 - self.scores[rank.min(last.max(of_all))]
        };
        ranks.into_iter().map(least).collect()
    }

    /// The scores of numbers that make up this `coverage`.
    pub(super) fn bounds(&self, coverage: f64) -> Bounds {
        let count = self.scores.len();
        let widening = self.widening(coverage).0;
        let outer = (0.5 * (1.0 - coverage) * (count - 1) as f64).round() as usize;
        let design_effect = 1.0 + (self.rows / self.clusters as f64 - 1.0).max(0.0) * self.cluster_share;
        let independent_rows = self.rows / design_effect;
        let trust = (independent_rows / (independent_rows + HALF_SKEW_ROWS)) as f32;
        let middle = trust * f32::midpoint(self.scores[outer], self.scores[count - 1 - outer]);
        let mut distances: Vec<f32> = self.scores.iter().map(|score| (score - middle).abs()).collect();
        let (_, distance, _) = distances.select_nth_unstable_by(self.rank(coverage, 1.0), f32::total_cmp);
        Bounds { middle: middle.into(), half_width: widening * f64::from(*distance) }
    }

    pub(super) fn is_valid(&self, inputs: usize, classes: Option<usize>) -> bool {
        let has_classes = classes.is_some();
        let are_known = |own: &Tensor<u32>| {
            own.len() == self.scores.len() && own.iter().all(|&class| Some(class as usize) < classes)
        };
        self.classes.as_ref().is_none_or(are_known)
            && !self.scores.is_empty()
            && self.rows > 0.0
            && self.clusters > 0
            && (0.0..=1.0).contains(&self.cluster_share)
            && self.noise.as_ref().map_or(has_classes, |noise| !has_classes && noise.is_valid(inputs))
    }
}

/// A range of conformal scores.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub middle: f64,
    pub half_width: f64,
}

impl Bounds {
    pub fn scaled(self, scale: f32) -> Self {
        Self { middle: self.middle * f64::from(scale), half_width: self.half_width * f64::from(scale) }
    }
}

/// The rows at the weighted quantiles of the `scores`, as many as those or [`MAX_SCORES`].
fn quantiles(scores: &[f32], weights: &[f32]) -> Vec<usize> {
    let mut sorted: Vec<(usize, f64)> = weights.iter().map(|&weight| weight.into()).enumerate().collect();
    sorted.sort_by(|a, b| scores[a.0].total_cmp(&scores[b.0]));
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
