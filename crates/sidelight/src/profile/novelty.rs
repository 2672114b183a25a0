//! How far a row is from the way in which the fit's features go together.
//!
//! The distance is Mahalanobis's, under probabilistic principal components (Tipping and Bishop, 1999): each leading component has
//! its own variance, and all other directions share one. Half of a sample gives the components. The other half gives the distances
//! that a new row is ranked among, so that fresh rows of the same table rank evenly.

use serde::{Deserialize, Serialize};

use super::column::rounded;
use crate::data::limits::GROUP_ROWS;
use crate::linear::{Affine, dot, mean_row, principal_components, squared_distance};
use crate::matrix::Matrix;
use crate::tensor::Tensor;
use crate::{Result, Run};

/// The most components, and the most numbers in them. There are ten rows for each, so that none shows a single row.
const COMPONENTS: usize = 32;
const COMPONENT_VALUES: usize = 1 << 16;
/// The most rows that give the distances. They put a rank within three points.
const RANKED_ROWS: usize = 300;
/// No direction counts as having less than this share of the mean variance, so that rounding makes no row novel.
const MIN_VARIANCE: f64 = 1e-4;
/// With fewer such rows there is no component, and so no telling how much tables differ by chance.
const MIN_COMPARED_ROWS: usize = 2 * GROUP_ROWS + 1;
/// A row is unusual if it is beyond this share of the fit's.
const USUAL_SHARE: f64 = 0.9;
/// The standard errors by which new rows must differ: one table in 2,000 does by chance.
const MIN_LEAD: f64 = 3.3;
/// Smaller differences are passed over however sure they are: in the share of unusual rows, and in the squared distance between
/// the means as a share of the variance.
const MIN_EXCESS: f64 = 0.1;
const MIN_SHIFT: f64 = 0.02;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Novelty {
    pub mean: Tensor<f32>,
    /// From the features to the leading components.
    pub components: Affine,
    /// That of each component, and last that of every other direction.
    pub variances: Tensor<f32>,
    /// The squared distances of rows that shaped nothing above, to three digits and ascending.
    pub distances: Tensor<f32>,
    /// The rows behind the mean; 0 if they are of many tasks, whose means differ anyway.
    pub mean_rows: usize,
}

impl Novelty {
    /// Of different rows with these `features`, which stand for so many `copies` each; `None` if they are too few.
    pub fn fit(features: &Matrix, copies: &[f64], has_tasks: bool, run: &Run) -> Result<Option<Self>> {
        let width = features.columns();
        if features.rows() < 2 * GROUP_ROWS || width == 0 {
            return Ok(None);
        }
        let order = run.random("novelty").permutation(features.rows());
        let (learned, ranked) = order.split_at((order.len() / 2).min(2 * GROUP_ROWS * COMPONENTS));
        let rows = features.take_rows(learned);
        let mean = mean_row(&rows, None);
        let total = rows.iter_rows().map(|row| f64::from(squared_distance(row, &mean))).sum::<f64>()
            / rows.rows() as f64;
        let count = (rows.rows() / (2 * GROUP_ROWS)).min(width).min(COMPONENT_VALUES / width);
        let (components, mut variances) = match count {
            0 => (Affine::new(Matrix::zeros(width, 1), vec![0.0]), vec![0.0]),
            _ => principal_components(&rows, count, run)?,
        };
        let rest = (total - variances.iter().sum::<f64>()) / (width - variances.len()).max(1) as f64;
        variances.push(rest);
        let least = MIN_VARIANCE * (total / width as f64).max(MIN_VARIANCE);
        let mut novelty = Self {
            mean: Tensor(mean),
            components,
            variances: variances.into_iter().map(|variance| variance.max(least) as f32).collect(),
            distances: Tensor::default(),
            mean_rows: if has_tasks { 0 } else { rows.rows() },
        };
        let distances = novelty.distances_of(&features.take_rows(ranked));
        novelty.distances =
            quantiles(distances.into_iter().zip(ranked.iter().map(|&row| copies[row])).collect());
        Ok(Some(novelty))
    }

    fn distances_of(&self, features: &Matrix) -> Vec<f32> {
        let rest = self.variances[self.variances.len() - 1];
        let distance = |(row, scores): (&[f32], &[f32])| {
            let along: f32 =
                scores.iter().zip(self.variances.iter()).map(|(score, own)| score * score / own).sum();
            let across = (squared_distance(row, &self.mean) - dot(scores, scores)).max(0.0);
            rounded(f64::from(along + across / rest), 3) as f32
        };
        features.iter_rows().zip(self.components.apply(features).iter_rows()).map(distance).collect()
    }

    /// For each row of `features`, the share of the fit's rows that are nearer.
    pub fn ranks(&self, features: &Matrix) -> Vec<f64> {
        // A fresh row is beyond all of `n` others once in `n + 1` times, so only a far one ranks 1.
        let largest = self.distances[self.distances.len() - 1];
        let rank = |distance: f32| {
            let nearer = self.distances.partition_point(|&own| own < distance) as f64;
            let beyond = if distance > largest { 1.0 - f64::from(largest / distance).powi(2) } else { 0.0 };
            (nearer + beyond) / (self.distances.len() + 1) as f64
        };
        self.distances_of(features).into_iter().map(rank).collect()
    }

    /// If different rows with these `features` are clearly unlike the fit's: the share of them that this touches, and that in words.
    pub fn difference(&self, features: &Matrix, noun: &str) -> Option<(f64, String)> {
        if self.distances.len() < MIN_COMPARED_ROWS {
            return None;
        }
        let count = features.rows() as f64;
        let unusual =
            self.ranks(features).into_iter().filter(|&rank| rank > USUAL_SHARE).count() as f64 / count;
        // The arcsine of a share's root has a variance of a quarter over the rows, whatever the share.
        let error = 0.5 * (count.recip() + (self.distances.len() as f64).recip()).sqrt();
        let lead = (unusual.sqrt().asin() - (1.0 - USUAL_SHARE).sqrt().asin()) / error;
        if lead > MIN_LEAD && unusual > 1.0 - USUAL_SHARE + MIN_EXCESS {
            let words = format!(
                "{:.0}% of its {noun} are of a kind that the fit hardly had, where 10% would be usual",
                100.0 * unusual
            );
            return Some((unusual, words));
        }
        let shift = self.clear_shift(features)?;
        Some((
            shift.sqrt().min(1.0),
            format!("its {noun} are about other things on the whole than those of the fit"),
        ))
    }

    /// The squared distance from the fit's mean to that of these rows, as a share of the variance, if it is more than chance.
    ///
    /// By chance it is about chi-squared, with Satterthwaite's degrees of freedom. Wilson and Hilferty's cube root makes that normal.
    fn clear_shift(&self, features: &Matrix) -> Option<f64> {
        let (&rest, leading) = self.variances.split_last()?;
        let others = std::iter::repeat_n(rest, self.mean.len().saturating_sub(leading.len()));
        let variances = || leading.iter().copied().chain(others.clone()).map(f64::from);
        let total: f64 = variances().sum();
        let freedom = total * total / variances().map(|variance| variance * variance).sum::<f64>();
        let shift = f64::from(squared_distance(&mean_row(features, None), &self.mean)) / total;
        let by_chance = (features.rows() as f64).recip() + (self.mean_rows as f64).recip();
        let spread = 2.0 / (9.0 * freedom);
        let lead = ((shift / by_chance).cbrt() - 1.0 + spread) / spread.sqrt();
        (lead > MIN_LEAD && shift - by_chance > MIN_SHIFT).then_some(shift - by_chance)
    }

    pub fn is_valid(&self, width: usize) -> bool {
        self.mean.len() == width
            && self.components.check(width).is_ok()
            && self.variances.len() == self.components.outputs() + 1
            && self.variances.iter().all(|&variance| variance > 0.0)
            && !self.distances.is_empty()
    }
}

/// Evenly spaced quantiles of some distances, each of which has a weight.
fn quantiles(mut weighted: Vec<(f32, f64)>) -> Tensor<f32> {
    weighted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let count = weighted.len().min(RANKED_ROWS);
    let step = weighted.iter().map(|own| own.1).sum::<f64>() / count as f64;
    let mut found = Vec::with_capacity(count);
    let mut passed = 0.0;
    for (distance, weight) in weighted {
        passed += weight;
        while (found.len() as f64 + 0.5) * step < passed {
            found.push(distance);
        }
    }
    Tensor(found)
}
