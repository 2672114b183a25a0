//! What a kind of label means to a model: its link, its loss, its calibration, its conformal score and its measures.
//!
//! A model gives *scores*. The inverse [`Link`] turns them into *means*: a standardised number, or the classes' probabilities.
//! Code that works on labels asks their [`Likelihood`]. A new one is a file here, and a variant of [`Family`].

mod calibration;
mod categorical;
pub mod compact;
mod detection;
mod distribution;
mod link;
mod mean_map;
mod measure;
mod normal;
mod ranking;
mod scoring;
mod target;
pub mod tweedie;

use serde::{Deserialize, Serialize};

pub use calibration::{Calibration, FittedCalibration};
pub use categorical::Categorical;
pub use detection::{Favours, scored_classes};
pub use distribution::Distribution;
pub use link::Link;
pub use mean_map::{HEADROOM, MeanMap};
pub use measure::Measure;
pub use normal::Normal;
pub use scoring::{Scoring, Scorings, weighted_terms};
pub use target::Target;
pub use tweedie::{Tweedie, deviance};

use crate::matrix::Matrix;
use crate::net::Loss;

/// The distribution of a label, given a model's scores for its row.
///
/// A label is a standardised number, or the position of a class. Scores and means are `rows × outputs`.
pub trait Likelihood {
    /// The number of classes, if the labels are classes.
    fn classes(&self) -> Option<usize> {
        None
    }

    /// The number of scores for a row.
    fn outputs(&self) -> usize {
        self.classes().unwrap_or(1)
    }

    fn link(&self) -> Link;

    /// The mean of a row that is sure to have this `label`: the one output that is not 0, and its value.
    fn as_mean(&self, label: f32) -> (usize, f32) {
        (0, label)
    }

    /// The loss that networks descend, unless the user names another.
    fn network_loss(&self) -> Loss;

    /// Minus the weighted log-likelihood of `labels`, up to a constant. The `scores` are replaced by its gradient.
    /// Every row has a label, and the `weights` have mean 1.
    fn loss_and_gradient(&self, scores: &mut Matrix, labels: &Target, weights: &[f32]) -> f32;

    /// The scores of a model that has learned nothing from its inputs, if that model has this `link`.
    fn uninformed_scores(&self, link: Link, labels: &Target, weights: &[f32]) -> Vec<f32>;

    /// The best map from a model's held-out `evidence` to scores. The model has this `link`, and every row has a label.
    fn calibrate(
        &self,
        evidence: &Matrix,
        link: Link,
        uninformed: &[f32],
        labels: &Target,
        weights: &[f32],
    ) -> FittedCalibration;

    /// How far `label` is from a row's `mean`. Prediction intervals and sets come from the quantiles of these scores.
    fn conformal_score(&self, mean: &[f32], label: f32) -> f32;

    /// What becomes of the scores of a row outside those of the fit.
    fn extrapolation(&self) -> Extrapolation;

    /// What a search may maximise.
    fn scorings(&self) -> Scorings;

    /// What is reported of predictions, in this order.
    fn measures(&self) -> &'static [Measure];
}

/// What becomes of the scores of a row outside those of the fit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extrapolation {
    /// They stay the model's own, unless that has turned back against its trend. A wild value is read as missing.
    Guarded,
    /// They follow the trend, so that rows keep their order, and a wild value is read as an extreme one. Those of a garbled
    /// row are drawn towards 0. This is only safe where the link bounds the means.
    Continued,
}

/// Any likelihood, as a value that can be copied, compared and stored.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Family {
    Normal(Normal),
    Tweedie(Tweedie),
    Categorical(Categorical),
}

impl Family {
    pub const NORMAL: Self = Self::Normal(Normal);

    pub fn categorical(classes: usize) -> Self {
        Self::Categorical(Categorical { classes })
    }

    /// The likelihood, if it has a log link.
    pub fn tweedie(self) -> Option<Tweedie> {
        if let Self::Tweedie(tweedie) = self { Some(tweedie) } else { None }
    }
}

impl std::ops::Deref for Family {
    type Target = dyn Likelihood;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Normal(likelihood) => likelihood,
            Self::Tweedie(likelihood) => likelihood,
            Self::Categorical(likelihood) => likelihood,
        }
    }
}
