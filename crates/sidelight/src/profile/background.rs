//! Made-up rows that are like those of the fit, against which a prediction is explained.
//!
//! They come from a Gaussian copula: normal features with the table's leading components, whose ranks then pick each
//! column's values from its bins.

use serde::{Deserialize, Serialize};

use super::{ColumnProfile, Profile};

use crate::data::limits::GROUP_ROWS;
use crate::features::{Cell, Preprocessor, Scale};
use crate::linear::{cross_product, dot, mean_row, principal_components, product};
use crate::matrix::Matrix;
use crate::random::Random;
use crate::sparse::SparseMatrix;
use crate::tensor::Tensor;
use crate::{Result, Run};

/// The most components, the rows that they are found from, and the most numbers in them.
const COMPONENTS: usize = 8;
const COMPONENT_ROWS: usize = 200;
const COMPONENT_VALUES: usize = 1 << 16;

/// Rows in both views. The dense one has only the columns' own features.
pub struct FeatureRows {
    pub dense: Matrix,
    pub sparse: SparseMatrix,
}

/// The moments of the features.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Background {
    /// The mean of each of the columns' own dense features, and its standard deviation.
    pub centre: Tensor<f32>,
    pub spreads: Tensor<f32>,
    /// For each leading component, the features' covariances with it.
    pub loadings: Matrix,
    /// The mean of each sparse feature, and the share of rows that have it. Both are 0 for one that few rows have.
    pub sparse_means: Tensor<f32>,
    pub sparse_shares: Tensor<f32>,
}

impl Background {
    /// Of rows that stand for these many `copies` each.
    pub fn fit(features: &Matrix, sparse: &SparseMatrix, copies: &[f64], run: &Run) -> Result<Self> {
        let (weights, total): (Vec<f32>, f64) =
            (copies.iter().map(|&copies| copies as f32).collect(), copies.iter().sum());
        let centre = Tensor(mean_row(features, Some(&weights)));
        let mut squares = vec![0.0; centre.len()];
        for (row, copies) in features.iter_rows().zip(copies) {
            for ((sum, value), mean) in squares.iter_mut().zip(row).zip(centre.iter()) {
                *sum += copies * f64::from(value - mean).powi(2);
            }
        }
        let mut sums = vec![(0.0, 0.0); sparse.columns()];
        for (entries, copies) in sparse.iter_rows().zip(copies) {
            for &(feature, value) in entries {
                let (rows, sum) = &mut sums[feature as usize];
                (*rows, *sum) = (*rows + copies, *sum + copies * f64::from(value));
            }
        }
        sums.iter_mut().filter(|own| own.0 < GROUP_ROWS as f64).for_each(|own| *own = (0.0, 0.0));
        Ok(Self {
            spreads: squares.into_iter().map(|sum| (sum / total).sqrt() as f32).collect(),
            loadings: loadings(features, &centre, run)?,
            centre,
            sparse_means: sums.iter().map(|own| (own.1 / total) as f32).collect(),
            sparse_shares: sums.iter().map(|own| (own.0 / total) as f32).collect(),
        })
    }

    /// Normal rows with these moments. Each second one mirrors the one before, so that their mean is the centre.
    fn normal_rows(&self, count: usize, random: &mut Random) -> Matrix {
        let factors = Matrix::from_fn(count.div_ceil(2), self.loadings.rows(), |_, _| random.normal() as f32);
        let mut half = Matrix::zeros(factors.rows(), self.centre.len());
        if self.loadings.rows() > 0 {
            half = product(factors.view(), self.loadings.view());
        }
        for (feature, &spread) in self.spreads.iter().enumerate() {
            let shared: f32 = self.loadings.iter_rows().map(|component| component[feature].powi(2)).sum();
            let own = (spread * spread - shared).max(0.0).sqrt();
            half.iter_rows_mut().for_each(|row| row[feature] += own * random.normal() as f32);
        }
        Matrix::from_fn(count, self.centre.len(), |row, feature| {
            self.centre[feature] + half[(row / 2, feature)] * if row % 2 == 0 { 1.0 } else { -1.0 }
        })
    }

    pub fn is_valid(&self, preprocessor: &Preprocessor) -> bool {
        [self.centre.len(), self.spreads.len(), self.loadings.columns()] == [preprocessor.own_width(); 3]
            && [self.sparse_means.len(), self.sparse_shares.len()] == [preprocessor.sparse_width(); 2]
    }
}

/// There are ten rows for each component, so that none shows a single row.
fn loadings(features: &Matrix, centre: &[f32], run: &Run) -> Result<Matrix> {
    let (rows, width) = (features.rows(), features.columns());
    let mut x = features.take_rows(&(0..rows).step_by(rows.div_ceil(COMPONENT_ROWS)).collect::<Vec<_>>());
    x.add_to_rows(&centre.iter().map(|mean| -mean).collect::<Vec<_>>());
    let count = COMPONENTS.min(x.rows() / (2 * GROUP_ROWS)).min(width / 2).min(COMPONENT_VALUES / width);
    if count == 0 || x.values().iter().all(|&value| value == x[(0, 0)]) {
        return Ok(Matrix::zeros(0, width));
    }
    let mut scores = principal_components(&x, count, run)?.0.apply(&x).transposed();
    for own in scores.iter_rows_mut() {
        let factor = (dot(own, own) * own.len() as f32).sqrt().max(1e-6).recip();
        own.iter_mut().for_each(|score| *score *= factor);
    }
    Ok(cross_product(&scores.transposed(), &x, None).cast())
}

impl Profile {
    /// So many made-up rows. They are the same in every call.
    pub fn stand_ins(&self, preprocessor: &Preprocessor, count: usize) -> FeatureRows {
        let (background, mut random) = (&self.background, Random::new(0));
        let mut dense = background.normal_rows(count, &mut random);
        for (part, column) in preprocessor.parts().iter().zip(&self.columns) {
            if part.features.is_empty() {
                continue;
            }
            let latent = dense.view().column_range(part.features.clone()).to_matrix();
            let gaps = part.code.missing_share().unwrap_or(0.0);
            let cells = match part.code.scale() {
                Scale::Levels(known) => levels(known.shares, gaps, &latent),
                _ if column.means.len() > 1 => numbers(column, gaps, &latent),
                _ => Vec::new(),
            };
            for (row, cell) in cells {
                part.code.write_stand_in(cell, &mut random, &mut dense.row_mut(row)[part.features.clone()]);
            }
        }
        let mut sparse = SparseMatrix::new(background.sparse_means.len());
        let features = background.sparse_means.iter().zip(background.sparse_shares.iter()).zip(0..);
        let common: Vec<_> = features.filter(|((_, share), _)| **share > 0.0).collect();
        for _ in 0..count {
            let drawn = common.iter().filter(|((_, share), _)| random.uniform() < f64::from(**share));
            sparse.push_row(drawn.map(|&((mean, share), feature)| (feature, mean / share)));
        }
        FeatureRows { dense, sparse }
    }
}

/// The `rows`, from the lowest in one `feature` to the highest.
fn ranked(mut rows: Vec<usize>, latent: &Matrix, feature: usize) -> Vec<usize> {
    rows.sort_by(|&a, &b| latent[(a, feature)].total_cmp(&latent[(b, feature)]));
    rows
}

/// Each row's cell: a gap for the share `gaps` that is highest in the mark of gaps, and for the others the mean of the bin at their rank.
fn numbers(column: &ColumnProfile, gaps: f32, latent: &Matrix) -> Vec<(usize, Cell)> {
    let mut rows = ranked((0..latent.rows()).collect(), latent, latent.columns() - 1);
    let missing = rows.split_off(((1.0 - gaps) * rows.len() as f32).round() as usize);
    let (step, bins) = (column.counts.present() / rows.len() as f64, &column.counts.bins);
    let at_rank = |(rank, row): (usize, usize)| {
        (row, Cell::Number(column.means[passed(bins.iter().copied(), step * (rank as f64 + 0.5))]))
    };
    ranked(rows, latent, 0)
        .into_iter()
        .enumerate()
        .map(at_rank)
        .chain(missing.into_iter().map(|row| (row, Cell::Gap)))
        .collect()
}

/// The position of the first of the `weights` with which their sum passes `sum`, or of the last.
fn passed(weights: impl ExactSizeIterator<Item = f64>, mut sum: f64) -> usize {
    let last = weights.len() - 1;
    weights
        .into_iter()
        .position(|weight| {
            sum -= weight;
            sum < 0.0
        })
        .unwrap_or(last)
}

/// Each row's level. A level has its share of the rows: those highest in its feature, with the rarest levels choosing first.
fn levels(known: &[f32], gaps: f32, latent: &Matrix) -> Vec<(usize, Cell)> {
    let others = (1.0 - gaps - known.iter().sum::<f32>()).max(0.0);
    let shares = [known, &[others, gaps]].concat();
    let cells: Vec<Cell> = (0..known.len()).map(Cell::Level).chain([Cell::UnseenLevel, Cell::Gap]).collect();
    let (mut quotas, count) = (vec![0; shares.len()], latent.rows());
    (0..count).for_each(|row| {
        quotas[passed(shares.iter().map(|&share| share.into()), (row as f64 + 0.5) / count as f64)] += 1
    });
    let (mut left, mut given): (Vec<usize>, _) = ((0..count).collect(), Vec::new());
    for (level, &quota) in quotas.iter().enumerate().rev().filter(|(_, quota)| **quota > 0) {
        left = ranked(left, latent, level.min(latent.columns() - 1));
        given.extend(left.split_off(left.len() - quota).into_iter().map(|row| (row, cells[level])));
    }
    given
}
