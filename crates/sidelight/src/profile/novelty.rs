//! How far a row is from the way in which the fit's features go together.
//!
//! The distance is Mahalanobis's, under probabilistic principal components (Tipping and Bishop, 1999): each leading component has
//! its own variance, and all other directions share one. A new row is ranked among the distances of [held-out](Split) rows, so that
//! fresh rows of the same table rank evenly.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::column::rounded;
use super::held_out::{COMPONENT_ROWS, COMPONENTS, Kinship, MIN_FOLDED_ROWS, Split};
use super::screen::Limits;
use crate::linear::{Affine, dot, mean_row, principal_components, product, squared_distance};
use crate::matrix::Matrix;
use crate::tensor::Tensor;
use crate::{Result, Run};

/// The most numbers in the components.
const COMPONENT_VALUES: usize = 1 << 16;
/// The most rows that give the distances. They put a rank within three points.
const RANKED_ROWS: usize = 300;
/// No direction counts as having less than this share of the mean variance, so that rounding makes no row novel. The noise of
/// spectra is below 1e-4, and a lower floor than this shows their faults no better.
pub(super) const MIN_VARIANCE: f64 = 1e-6;
/// The mean variance counts as at least this, so that features that never varied have a floor too.
const MIN_MEAN_VARIANCE: f64 = 1e-2;
/// With fewer such rows there is no component, and so no telling how much tables differ by chance.
const MIN_COMPARED_ROWS: usize = MIN_FOLDED_ROWS / 2;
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
    /// The independent rows behind the mean; 0 if they are of many tasks, whose means differ anyway.
    pub mean_rows: usize,
    /// When a prediction warns; `None` if the fit had too few rows to say, or did not record it.
    pub limits: Option<Limits>,
}

/// Some rows, and a model that was fitted without them. It has no distances.
pub(super) struct HeldOut {
    pub model: Novelty,
    pub rows: Vec<usize>,
}

/// A novelty, and the trials that say how far fresh rows are from it.
pub(super) struct NoveltyFit {
    pub novelty: Novelty,
    pub of_rows: Vec<HeldOut>,
    /// With whole tasks held out; `None` unless there are several.
    pub of_tasks: Option<HeldOut>,
}

impl NoveltyFit {
    /// See [`Novelty::fit`].
    pub fn new(features: &Matrix, copies: &[f64], kinship: &Kinship, run: &Run) -> Result<Option<Self>> {
        let rows = features.rows();
        if rows < COMPONENT_ROWS || features.columns() == 0 {
            return Ok(None);
        }
        let tasks = &kinship.tasks;
        let units = kinship.units(rows);
        let fit_to = |rows: &[usize], count: usize| -> Result<Novelty> {
            let mean_rows = rows.iter().map(|&row| units[row]).collect::<HashSet<_>>().len();
            Ok(Novelty { mean_rows, ..Novelty::unranked(&features.take_rows(rows), count, run)? })
        };
        let hold_out = |split: Split, count: usize| -> Result<HeldOut> {
            let model = fit_to(&split.learned, count)?;
            Ok(HeldOut { model, rows: split.held_out })
        };
        let (mut novelty, of_rows) = match Split::in_folds(&units, run) {
            Some(folds) => {
                let count = rows / COMPONENT_ROWS;
                let folds = folds.into_iter().map(|fold| hold_out(fold, count)).collect::<Result<_>>()?;
                (fit_to(&(0..rows).collect::<Vec<_>>(), count)?, folds)
            }
            None => {
                let split = Split::in_halves(&units, run);
                let count = split.learned.len() / COMPONENT_ROWS;
                let half = hold_out(split, count)?;
                (half.model.clone(), vec![half])
            }
        };
        let of_tasks = Split::by_task(tasks, run).map(|split| {
            let count = novelty.components.outputs().min(split.learned.len() / COMPONENT_ROWS);
            hold_out(split, count)
        });
        let of_tasks = of_tasks.transpose()?;
        if tasks.iter().any(|&task| task != tasks[0]) {
            novelty.mean_rows = 0;
        }

        let measure = |folds: &[HeldOut]| {
            let mut distances = Vec::new();
            for fold in folds {
                distances.extend(fold.model.distances_of(&features.take_rows(&fold.rows)));
            }
            let rows = || folds.iter().flat_map(|fold| &fold.rows);
            let copies: Vec<f64> = rows().map(|&row| copies[row]).collect();
            let tasks: Vec<u32> = rows().filter_map(|&row| tasks.get(row).copied()).collect();
            let limits = Limits::fit(&in_double(&distances), &copies, &tasks, features);
            (quantiles(distances.into_iter().zip(copies).collect()), limits)
        };
        let (distances, mut limits) = measure(&of_rows);
        if of_tasks.is_some() {
            limits = limits.or_wider(measure(of_tasks.as_slice()).1);
        }
        novelty.distances = distances;
        novelty.limits = (rows >= MIN_FOLDED_ROWS).then_some(limits);
        Ok(Some(Self { novelty, of_rows, of_tasks }))
    }
}

impl Novelty {
    /// Of different rows with these `features`, which stand for so many `copies` each; `None` if they are too few.
    pub(super) fn fit(
        features: &Matrix,
        copies: &[f64],
        kinship: &Kinship,
        run: &Run,
    ) -> Result<Option<Self>> {
        Ok(NoveltyFit::new(features, copies, kinship, run)?.map(|fitted| fitted.novelty))
    }

    /// The mean of these `rows` and up to `count` components, without distances.
    fn unranked(rows: &Matrix, count: usize, run: &Run) -> Result<Self> {
        let width = rows.columns();
        let count = count.min(COMPONENTS).min(width).min(COMPONENT_VALUES / width);
        let (components, mut variances) = match count {
            0 => (Affine::new(Matrix::zeros(width, 1), vec![0.0]), vec![0.0]),
            _ => principal_components(rows, count, run)?,
        };
        let mut novelty = Self {
            mean: Tensor(mean_row(rows, None)),
            components,
            variances: Tensor::default(),
            distances: Tensor::default(),
            mean_rows: rows.rows(),
            limits: None,
        };
        let (_, across) = novelty.decomposed(rows);
        let rest = in_double(&across).iter().sum::<f64>() / rows.rows() as f64;
        let total = rest + variances.iter().sum::<f64>();
        let least = MIN_VARIANCE * (total / width as f64).max(MIN_MEAN_VARIANCE);
        variances.push(rest / (width - variances.len()).max(1) as f64);
        novelty.variances = variances.into_iter().map(|variance| variance.max(least) as f32).collect();
        Ok(novelty)
    }

    /// Each row's scores on the components, and its squared distance from their span.
    fn decomposed(&self, features: &Matrix) -> (Matrix, Vec<f32>) {
        let axes = &self.components.weights;
        let mut centred = features.clone();
        centred.add_to_rows(&self.mean.iter().map(|mean| -mean).collect::<Vec<_>>());
        let scores = product(centred.view(), axes.view());
        // Subtracting the squares of the scores from that of the row would lose a distance this small to rounding.
        centred.add_scaled(-1.0, &product(scores.view(), axes.t()));
        (scores, centred.iter_rows().map(|row| dot(row, row)).collect())
    }

    /// Each row's squared distance.
    pub(super) fn distances_of(&self, features: &Matrix) -> Vec<f32> {
        let rest = self.variances[self.variances.len() - 1];
        let distance = |(scores, across): (&[f32], f32)| {
            let along: f32 =
                scores.iter().zip(self.variances.iter()).map(|(score, own)| score * score / own).sum();
            rounded(f64::from(along + across / rest), 3) as f32
        };
        let (scores, across) = self.decomposed(features);
        scores.iter_rows().zip(across).map(distance).collect()
    }

    /// Keeps predictions from warning of rows like those with these `features`.
    pub fn widen(&mut self, features: &Matrix) {
        let distances = in_double(&self.distances_of(features));
        if let Some(limits) = &mut self.limits {
            limits.widen(&distances);
        }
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
        let ranked =
            if self.mean_rows > 0 { self.mean_rows.min(self.distances.len()) } else { self.distances.len() };
        let error = 0.5 * (count.recip() + (ranked as f64).recip()).sqrt();
        let lead = (unusual.sqrt().asin() - (1.0 - USUAL_SHARE).sqrt().asin()) / error;
        if lead > MIN_LEAD && unusual > 1.0 - USUAL_SHARE + MIN_EXCESS {
            let words = format!(
                "{:.0}% of its {noun} are of a kind that was rare in training, where 10% would be usual",
                100.0 * unusual
            );
            return Some((unusual, words));
        }
        let shift = self.clear_shift(features)?;
        Some((shift.sqrt().min(1.0), format!("its {noun} differ on the whole from those in training")))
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

fn in_double(values: &[f32]) -> Vec<f64> {
    values.iter().copied().map(f64::from).collect()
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
