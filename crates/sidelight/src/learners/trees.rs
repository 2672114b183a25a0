//! Boosted and bagged trees. They read each column as it is: a number with its gaps, or a category.
//!
//! Their sizes follow the number of rows. On the tables of `benchmarks/tables.py`, halving or doubling a share of the columns, the
//! rows for each leaf, the penalty or the bagged trees' number changes the loss by 2% or less.

use std::sync::Arc;

use super::{Encoded, Fitted, Learner, LearnerInputs, PerFold, Ridge, Targets};
use crate::data::limits::GROUP_ROWS;
use crate::encoder::FittedEncoder;
use crate::linear::{RidgePath, with_mean_one};
use crate::matrix::Matrix;
use crate::side::MainLoss;
use crate::trees::{Bagging, Binned, Bins, Boosting, Sample, bag, boost};
use crate::{Result, Run};

/// The most rows from which the bins are found, and that trees learn from.
const BINNING_ROWS: usize = 8192;
const MAX_ROWS: usize = 200_000;

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Bagged,
    Boosted,
    /// On what ridge regression leaves, so that a trend goes on past the training rows.
    BoostedAfterRidge,
}

pub struct Trees {
    method: Method,
    encoded: Arc<PerFold<Encoded>>,
    binned: PerFold<(Bins, Binned)>,
    softmax: bool,
    effort: f64,
}

impl Trees {
    /// A [`Prepare`](super::Prepare).
    pub fn bagged(inputs: LearnerInputs<'_>) -> Result<Box<dyn Learner>> {
        Self::prepare(Method::Bagged, inputs)
    }

    /// A [`Prepare`](super::Prepare).
    pub fn boosted(inputs: LearnerInputs<'_>) -> Result<Box<dyn Learner>> {
        Self::prepare(Method::Boosted, inputs)
    }

    /// A [`Prepare`](super::Prepare).
    pub fn boosted_after_ridge(inputs: LearnerInputs<'_>) -> Result<Box<dyn Learner>> {
        let is_narrow = inputs.encoded.for_fold(None).features.columns() <= Ridge::MAX_FEATURES;
        Self::prepare(if is_narrow { Method::BoostedAfterRidge } else { Method::Boosted }, inputs)
    }

    fn prepare(
        method: Method,
        LearnerInputs { encoded, context, .. }: LearnerInputs<'_>,
    ) -> Result<Box<dyn Learner>> {
        let binned = encoded.map(|own| {
            let all = context.reference.unwrap_or(&own.features);
            let rows: Vec<usize> =
                (0..all.rows()).step_by(all.rows().div_ceil(BINNING_ROWS).max(1)).collect();
            let bins = Bins::fit(&all.take_rows(&rows), &own.layout(), GROUP_ROWS);
            let binned = bins.apply(&own.features);
            (bins, binned)
        });
        let softmax = method == Method::Boosted && context.loss == MainLoss::Softmax;
        Ok(Box::new(Self { method, encoded, binned, softmax, effort: context.effort }))
    }

    fn bagging(&self, rows: usize, out_of_bag: bool) -> Bagging {
        Bagging {
            trees: (40.0 * self.effort).clamp(16.0, 512.0) as usize,
            max_leaves: 128,
            min_rows: GROUP_ROWS,
            rows: ((0.8 * rows as f64).ceil() as usize).clamp(GROUP_ROWS, 4096),
            column_share: 0.4,
            out_of_bag,
        }
    }

    /// Targets that were made by a teacher have little noise, and so bear larger steps.
    fn boosting(&self, rows: usize, is_taught: bool) -> Boosting {
        let rate = if is_taught { 0.12 } else { 0.06 } / self.effort.sqrt().clamp(0.3, 4.0);
        let distance = if is_taught { 6.0 } else { 20.0 };
        Boosting {
            rounds: (distance / rate) as usize,
            rate: rate as f32,
            max_leaves: (rows / 60).clamp(4, 16),
            min_rows: (rows / 20).clamp(GROUP_ROWS, 10),
            rows: rows.div_ceil(2).min(1024.max(rows / 8)).max(4 * GROUP_ROWS),
            column_share: 0.3,
            l2: 8.0,
            softmax: self.softmax,
        }
    }
}

impl Learner for Trees {
    fn fit(&self, fold: Option<usize>, targets: &Targets<'_>, run: &Run) -> Result<Fitted> {
        self.fit_leaving_out(fold, targets, false, run).map(|(fitted, _)| fitted)
    }

    fn fit_leaving_out(
        &self,
        fold: Option<usize>,
        targets: &Targets<'_>,
        leaves_out: bool,
        run: &Run,
    ) -> Result<(Fitted, Option<Matrix>)> {
        let encoded = self.encoded.for_fold(fold);
        let (bins, binned) = self.binned.for_fold(fold);
        let (rows, mut values, mut weights) = targets.sample(MAX_ROWS, run);
        let mut random = run.random("trees");
        let mut line = None;
        if self.method == Method::BoostedAfterRidge {
            let path = RidgePath::new(&encoded.features.take_rows(&rows), &values, Some(&weights))?;
            let penalty = path.tuned_penalty();
            values.add_scaled(-1.0, &path.leave_one_out(penalty));
            // A row far from all others is badly missed once it is left out, and trees would pass that on to its neighbours.
            let discounted = |(weight, leverage): (&f32, f64)| weight * (1.0 - leverage).max(1e-4) as f32;
            weights = with_mean_one(weights.iter().zip(path.leverages(penalty)).map(discounted).collect());
            line = Some(encoded.with_head(path.solve(penalty))?);
        }
        let sample = Sample { bins, rows: &binned.take_rows(&rows), targets: &values, weights: &weights };
        let (forest, left_out) = match self.method {
            Method::Bagged => bag(sample, self.bagging(rows.len(), leaves_out), &random, run)?,
            _ => (boost(sample, self.boosting(rows.len(), targets.is_taught()), &mut random, run)?, None),
        };
        let trees = encoded.with_map(FittedEncoder::Trees(forest.into()), None)?;
        Ok((Fitted::sum(line.into_iter().chain([trees]).map(|part| (1.0, part))), left_out))
    }
}
