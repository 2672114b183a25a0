//! Rows that were held out, the scores that they got, and how surely one model leads another on them.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::calibration::log_shares;
use crate::data::{Scoring, Target};
use crate::likelihood::{Favours, FittedCalibration};
use crate::linear::{mean_row, squared_distance, with_mean_one};
use crate::matrix::Matrix;
use crate::side::MainLoss;
use crate::uncertainty::mean_and_error;

/// Held-out labelled rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HeldOut {
    pub target: Target,
    /// With mean 1.
    pub weights: Vec<f32>,
    /// For each row, a number shared by rows whose errors are not independent, such as those of one task.
    pub clusters: Vec<usize>,
    /// The [`log_shares`] of the classes. A calibration may move the logits along them.
    pub log_shares: Vec<f32>,
}

/// One model's calibration on held-out rows, and its score under that.
#[derive(Debug, Clone)]
pub struct Evaluation {
    pub calibration: FittedCalibration,
    /// One for each row. Their mean is the score.
    pub terms: Vec<f64>,
}

impl Evaluation {
    pub fn score(&self) -> f64 {
        self.terms.iter().sum::<f64>() / self.terms.len() as f64
    }
}

impl HeldOut {
    pub fn new(target: Target, weights: Vec<f32>, clusters: Vec<usize>) -> Self {
        let weights = with_mean_one(weights);
        Self { log_shares: log_shares(&target, &weights), target, weights, clusters }
    }

    /// Only these `rows`. The classes keep their shares.
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        Self {
            target: self.target.take_rows(rows),
            weights: rows.iter().map(|&row| self.weights[row]).collect(),
            clusters: rows.iter().map(|&row| self.clusters[row]).collect(),
            log_shares: self.log_shares.clone(),
        }
    }

    /// The calibration that suits the `evidence` for these rows best, of a model that was fitted under this `loss`.
    pub fn calibrate(&self, evidence: &Matrix, loss: MainLoss) -> FittedCalibration {
        let likelihood = self.target.likelihood();
        likelihood.calibrate(evidence, loss.link(likelihood), &self.log_shares, &self.target, &self.weights)
    }

    /// The [terms](Scoring::terms) of the score that these `logits` get.
    pub fn terms(&self, logits: &Matrix, scoring: Scoring) -> Vec<f64> {
        scoring.terms(&self.favoured(logits, scoring), &self.target, Some(&self.weights))
    }

    /// The `logits`, moved towards the classes that the `scoring` favours, as a model's would be.
    pub fn favoured<'a>(&self, logits: &'a Matrix, scoring: Scoring) -> Cow<'a, Matrix> {
        match Favours::of_held_out(scoring, logits, &self.target, &self.weights) {
            Some(favours) => Cow::Owned(favours.apply(logits)),
            None => Cow::Borrowed(logits),
        }
    }

    /// Calibrates a model's `evidence` for these rows, and scores it.
    pub fn evaluate(&self, evidence: &Matrix, loss: MainLoss, scoring: Scoring) -> Evaluation {
        let calibration = self.calibrate(evidence, loss);
        let logits = calibration.with(&self.log_shares).apply(evidence);
        Evaluation { calibration, terms: self.terms(&logits, scoring) }
    }

    /// The squared error or the Brier score of these `logits`, as a share of a constant guess's.
    pub fn loss_share(&self, logits: &Matrix) -> f64 {
        let truth = self.target.dense(&self.target.labelled());
        let predicted = self.target.likelihood().link().means(logits.clone());
        let guess = mean_row(&truth, Some(&self.weights));
        let mut errors = 0.0;
        let mut spread = 1e-12;
        for ((truth, own), weight) in truth.iter_rows().zip(predicted.iter_rows()).zip(&self.weights) {
            errors += f64::from(weight * squared_distance(truth, own));
            spread += f64::from(weight * squared_distance(truth, &guess));
        }
        errors / spread
    }

    /// The mean of one term for each row, and its standard error. Few clusters may agree by chance, so the error
    /// between rows is its floor.
    pub fn mean_and_error(&self, terms: &[f64]) -> (f64, f64) {
        let (mean, between_clusters) = mean_and_error(terms, Some(&self.clusters));
        (mean, between_clusters.max(mean_and_error(terms, None).1))
    }

    /// By how many standard errors the terms of `model` lead those of `other`, paired by row.
    pub fn lead(&self, model: &[f64], other: &[f64]) -> f64 {
        let (gain, error) =
            self.mean_and_error(&model.iter().zip(other).map(|(a, b)| a - b).collect::<Vec<_>>());
        gain / error.max(1e-12)
    }
}

/// What the ensemble that a search chose said of each held-out row, from members that had not seen it.
///
/// With tasks or with many labels, the same rows chose the ensemble's weights and its calibration. It holds labels, so a model's file leaves it out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutOfFold {
    /// The rows' labels and weights.
    pub held_out: HeldOut,
    /// `rows × outputs` logits, or standardised numbers.
    pub logits: Matrix,
    /// Each row's position in the table.
    pub rows: Vec<usize>,
    /// The rows whose numbers the fit left out as far too odd, each with the model's prediction.
    pub set_aside: Vec<(usize, f64)>,
}

impl OutOfFold {
    pub(crate) fn new(held_out: HeldOut, logits: Matrix, rows: Vec<usize>) -> Self {
        Self { held_out, logits, rows, set_aside: Vec::new() }
    }

    /// As [`HeldOut::loss_share`].
    pub(crate) fn loss_share(&self) -> f64 {
        self.held_out.loss_share(&self.logits)
    }
}
