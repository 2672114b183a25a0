//! How closely each column of the fit follows the others.
//!
//! A row's distance as a whole hardly moves when one column of a hundred is out of step. That column's residual does: its squared
//! distance from [what the others imply](Conditional). This records how large the residuals of held-out rows were.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::column::rounded;
use super::conditional::Conditional;
use super::novelty::{HeldOut, MIN_VARIANCE, NoveltyFit};
use super::{Novelty, effective_count, share_between, weighted_quantile};
use crate::Result;
use crate::features::{Preprocessor, Scale};
use crate::linear::map_blocks;
use crate::matrix::Matrix;

/// Each bound is a quantile of the residuals, times a margin. For normal residuals they lie at 2 standard deviations, which shows a
/// slight change in most rows, and at 5, which shows a gross one in a few. The margins were not tuned.
const BOUNDS: [(f64, f64); 2] = [(0.9, 1.5), (0.99, 4.0)];
/// A column follows the others if they leave no more than this share of its variance. Shuffling it then makes its residuals
/// half as large again. The residuals of any other column would only show changes in the column itself.
const MAX_UNEXPLAINED: f64 = 0.8;

/// The residuals of one column, or of one element of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Relation {
    /// Its position among the preprocessor's [parts](Preprocessor::parts).
    pub part: usize,
    /// Two sizes of a residual, and the share of the fit's rows beyond each.
    pub bounds: [f64; 2],
    pub shares: [f64; 2],
    /// The independent rows that those shares are worth.
    pub rows: f64,
    /// The share of the residuals' variation that lies between tasks.
    pub task_share: f64,
}

/// For each part, the positions of its features among the [timeless](Preprocessor::timeless_features) ones.
pub(super) fn timeless_positions(preprocessor: &Preprocessor) -> Vec<Vec<usize>> {
    let mut start = 0;
    let mut positions = Vec::new();
    for part in preprocessor.parts() {
        let width = if matches!(part.code.scale(), Scale::Time(_)) { 0 } else { part.features.len() };
        positions.push((start..start + width).collect());
        start += width;
    }
    positions
}

/// The share of the rows, with their `copies`, whose `residuals` are beyond the `bound`.
pub(super) fn share_beyond(bound: f64, residuals: &[f64], copies: &[f64]) -> f64 {
    let beyond = residuals.iter().zip(copies).filter(|(residual, _)| **residual > bound);
    beyond.map(|(_, copies)| copies).sum::<f64>() / copies.iter().sum::<f64>()
}

/// Rows that were held out in one way, each under the model that did not see it.
struct Trial<'a> {
    folds: Vec<Conditional<'a>>,
    copies: Vec<f64>,
    /// Empty if there are no tasks.
    tasks: Vec<u32>,
}

impl<'a> Trial<'a> {
    fn new(folds: &'a [HeldOut], features: &Matrix, copies: &[f64], tasks: &[u32]) -> Self {
        let rows = || folds.iter().flat_map(|fold| &fold.rows);
        let conditional = |fold: &'a HeldOut| Conditional::new(&fold.model, &features.take_rows(&fold.rows));
        Self {
            folds: folds.iter().map(conditional).collect(),
            copies: rows().map(|&row| copies[row]).collect(),
            tasks: rows().filter_map(|&row| tasks.get(row).copied()).collect(),
        }
    }

    fn residuals(&self, features: &[usize]) -> Result<Vec<f64>> {
        Ok(self.folds.iter().map(|fold| fold.residuals(features)).collect::<Result<Vec<_>>>()?.concat())
    }
}

impl Relation {
    /// Of each part that follows the others, given the timeless `features` and the rest of what their novelty was fitted from.
    pub(super) fn fit_all(
        preprocessor: &Preprocessor,
        fitted: &NoveltyFit,
        features: &Matrix,
        copies: &[f64],
        tasks: &[u32],
    ) -> Result<Vec<Self>> {
        let mut trials = vec![Trial::new(&fitted.of_rows, features, copies, tasks)];
        if fitted.of_tasks.is_some() {
            trials.push(Trial::new(fitted.of_tasks.as_slice(), features, copies, tasks));
        }
        let positions = timeless_positions(preprocessor);
        let found = map_blocks(positions.len(), 16, |block| {
            block.map(|part| Self::fit(part, &positions[part], &trials)).collect::<Vec<_>>()
        });
        found.into_iter().flatten().filter_map(Result::transpose).collect()
    }

    /// The first of the `trials` holds out rows. Where the one that holds out tasks has larger residuals, those count.
    fn fit(part: usize, features: &[usize], trials: &[Trial<'_>]) -> Result<Option<Self>> {
        if features.is_empty() {
            return Ok(None);
        }
        let of_rows = &trials[0];
        let residuals = trials.iter().map(|trial| trial.residuals(features)).collect::<Result<Vec<_>>>()?;
        let squares: f64 = of_rows.folds.iter().map(|fold| fold.squares(features)).sum();
        if residuals[0].iter().sum::<f64>() >= MAX_UNEXPLAINED * squares {
            return Ok(None);
        }
        let largest = |of: &dyn Fn(&Trial<'_>, &[f64]) -> f64| {
            trials.iter().zip(&residuals).map(|(trial, own)| of(trial, own)).fold(0.0, f64::max)
        };
        let bounds = BOUNDS.map(|(share, margin)| {
            let quantile = largest(&|trial, own| weighted_quantile(own, &trial.copies, share));
            rounded(margin * quantile.max(MIN_VARIANCE), 2)
        });
        let shares =
            bounds.map(|bound| rounded(largest(&|trial, own| share_beyond(bound, own, &trial.copies)), 2));
        let task_share = largest(&|trial, own| {
            let sizes: Vec<f64> = own.iter().map(|residual| residual.sqrt()).collect();
            share_between(&sizes, &trial.tasks)
        });
        let rows = effective_count(of_rows.copies.iter().copied());
        let task_size = rows / BTreeSet::from_iter(&of_rows.tasks).len().max(1) as f64;
        let rows = rows / (1.0 + (task_size - 1.0).max(0.0) * task_share);
        Ok(Some(Self { part, bounds, shares, rows: rounded(rows, 2), task_share: rounded(task_share, 2) }))
    }

    /// Adds rows with these timeless `features` to the shares of `all`. They stand for this `weight` of all rows.
    pub(super) fn extend_all(
        all: &mut [Self],
        preprocessor: &Preprocessor,
        novelty: &Novelty,
        features: &Matrix,
        weight: f64,
    ) -> Result<()> {
        let conditional = Conditional::new(novelty, features);
        let positions = timeless_positions(preprocessor);
        let copies = vec![1.0; features.rows()];
        for relation in all {
            let residuals = conditional.residuals(&positions[relation.part])?;
            for (share, bound) in relation.shares.iter_mut().zip(relation.bounds) {
                *share += weight * (share_beyond(bound, &residuals, &copies) - *share);
            }
        }
        Ok(())
    }

    /// Given the [positions](timeless_positions) of each part's features.
    pub(super) fn is_valid(&self, positions: &[Vec<usize>]) -> bool {
        positions.get(self.part).is_some_and(|features| !features.is_empty())
            && self.bounds.iter().all(|&bound| bound > 0.0)
            && self.shares.iter().chain([&self.task_share]).all(|share| (0.0..=1.0).contains(share))
            && self.rows > 0.0
    }
}
