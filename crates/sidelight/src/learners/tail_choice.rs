//! Lets the labels say whether a linear model reads long-tailed columns as they are, as logarithms, or both ways.
//!
//! Both ways can express either law, but with few labels the spare features cost as much as the noise does. Ridge regression's
//! marginal likelihood tells the three apart far more sharply than held-out errors would.

use super::{Fitted, Learner, Targets};
use crate::linear::{RidgePath, default_gamma};
use crate::matrix::Matrix;
use crate::side::pick;
use crate::{Result, Run};

/// The most rows that judge. So many settle it.
const MAX_ROWS: usize = 1000;
/// The prior log-odds, 20 to 1, for numbers as they are if they have long tails on both sides. Those are changes or differences,
/// which add up, while amounts with one long tail often multiply.
const TWO_SIDED_LEAD: f64 = 3.0;

/// A factor for each feature.
pub struct FeatureScales(Vec<f32>);

impl FeatureScales {
    /// The likeliest for these `targets`. Each of `tails` is the position of a number, which its logarithm follows.
    pub fn choose(features: &Matrix, tails: &[usize], targets: &Targets<'_>, run: &Run) -> Result<Self> {
        let mut as_they_are = vec![1.0; features.columns()];
        let mut logarithms = vec![1.0; features.columns()];
        let mut two_sided = 0;
        for &tail in tails {
            let (least, most) = features
                .iter_rows()
                .fold((0f32, 0f32), |(least, most), row| (least.min(row[tail]), most.max(row[tail])));
            two_sided += usize::from(3.0 * most.min(-least) > most.max(-least));
            // Alone, the number gets the unit variance that it gave up to its logarithm.
            let factor = default_gamma(&features.view().column_range(tail..tail + 1).to_matrix()).sqrt();
            (as_they_are[tail], as_they_are[tail + 1], logarithms[tail]) = (factor, 0.0, 0.0);
        }
        let rows = pick(&targets.rows(), MAX_ROWS, &mut run.random("tails"));
        let x = features.take_rows(&rows);
        let y = targets.values_of(&rows);
        let weights = targets.weights_of(&rows);
        let evidence = |scales: &Self| -> Result<f64> {
            Ok(RidgePath::new(&scales.apply(&x), &y, Some(&weights))?.log_evidence())
        };
        let mut best = Self(vec![1.0; features.columns()]);
        let mut best_odds = evidence(&best)?;
        let lead = TWO_SIDED_LEAD * two_sided as f64 / tails.len() as f64;
        for (scales, prior) in [(Self(logarithms), 0.0), (Self(as_they_are), lead)] {
            let odds = prior + evidence(&scales)?;
            if odds > best_odds {
                best = scales;
                best_odds = odds;
            }
        }
        Ok(best)
    }

    /// The scaled features.
    pub fn apply(&self, features: &Matrix) -> Matrix {
        Matrix::from_fn(features.rows(), features.columns(), |row, feature| {
            features[(row, feature)] * self.0[feature]
        })
    }

    /// A linear model of the scaled features, as one of the features themselves.
    pub fn undo(&self, mut fitted: Fitted) -> Fitted {
        fitted.predictor.for_each_head(&mut |_, head| {
            for (weights, scale) in head.weights.iter_rows_mut().zip(&self.0) {
                weights.iter_mut().for_each(|weight| *weight *= scale);
            }
        });
        fitted
    }
}

/// Fits a linear model of the given features to targets.
pub type LinearFit<'a> = Box<dyn Fn(Matrix, &Targets<'_>, &Run) -> Result<Fitted> + Send + Sync + 'a>;

/// A linear learner on the features as [`FeatureScales::choose`] has them in each fit.
pub struct TailChoice<'a> {
    pub features: &'a Matrix,
    pub tails: Vec<usize>,
    pub linear: LinearFit<'a>,
}

impl Learner for TailChoice<'_> {
    fn fit(&self, _: Option<usize>, targets: &Targets<'_>, run: &Run) -> Result<Fitted> {
        let scales = FeatureScales::choose(self.features, &self.tails, targets, run)?;
        Ok(scales.undo((self.linear)(scales.apply(self.features), targets, run)?))
    }
}
