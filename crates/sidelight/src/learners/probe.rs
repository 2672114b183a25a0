//! A linear classifier of embeddings for very few labels, which starts from the names of the classes.
//!
//! Its weights are ridge regression's on the labelled rows, plus the embedded names. The names count for less as labels grow, and
//! for nothing once the labels show that they mislead. The constants come from `benchmarks/pretrained.py`, on other draws than it
//! reports; half or twice each does within half a point. `MEAN_LABELS` and `EVEN_ROWS` were not tuned: they are weak priors, which
//! matter only with a handful of rows.

use std::sync::Arc;

use super::{Encoded, Fitted, Learner, LearnerInputs, PerFold, Targets};
use crate::likelihood::Link;
use crate::linear::{Affine, RidgePath, cross_product, dot, mean_row, product, softmax, with_mean_one};
use crate::matrix::Matrix;
use crate::{Result, Run};

/// The weight of the names with one label for each class, where the labels have 1. It falls as the error of a class's mean does.
const NAMES_WEIGHT: f32 = 1.5;
/// The log odds that names which are words say something of the rows, before any label is seen.
const NAMES_LOG_ODDS: f32 = 1.0;
/// In placing the point midway between the classes, the mean of all rows counts as this many labels.
const MEAN_LABELS: f32 = 2.0;
/// The covariance has this many more rows, which vary alike in all directions. Two or three rows may happen not to vary along the
/// names, which would then be scaled up without bound.
const EVEN_ROWS: f64 = 4.0;
/// The spread of the logits over the rows. Held-out rows then calibrate it, if there are any.
const LOGIT_SPREAD: f32 = 2.0;

pub struct Probe {
    encoded: Arc<PerFold<Encoded>>,
    /// Of all rows, labelled or not.
    pub(super) mean: Vec<f32>,
    pub(super) covariance: Matrix<f64>,
    /// `features × classes`, [standardised](Self::standardised).
    names: Option<Matrix>,
}

/// The labelled rows of one fit, in which each class counts alike.
pub(super) struct BalancedRows {
    features: Matrix,
    /// One-hot.
    classes: Matrix,
    weights: Vec<f32>,
    /// The logits of a row that says nothing.
    log_shares: Vec<f32>,
}

impl Probe {
    /// A [`Prepare`](super::Prepare).
    pub fn prepare(inputs: LearnerInputs<'_>) -> Result<Box<dyn Learner>> {
        Ok(Box::new(Self::new(inputs)))
    }

    pub fn new(LearnerInputs { encoded, context, .. }: LearnerInputs<'_>) -> Self {
        let mut centred = encoded.for_fold(None).features.clone();
        let mean = mean_row(&centred, None);
        centred.add_to_rows(&mean.iter().map(|mean| -mean).collect::<Vec<_>>());
        let mut covariance = cross_product(&centred, &centred, None);
        let rows = centred.rows() as f64;
        let even = covariance.trace() / rows / mean.len() as f64;
        (0..mean.len()).for_each(|feature| covariance.row_mut(feature)[feature] += EVEN_ROWS * even);
        covariance.scale(rows.recip());
        let names = context.class_names.filter(|names| names.columns() == mean.len());
        let mut probe = Self { encoded, mean, covariance, names: None };
        probe.names = names.map(|names| probe.standardised(names.transposed()));
        probe
    }

    pub(super) fn encoded(&self) -> &Encoded {
        self.encoded.for_fold(None)
    }

    /// The total variance of the features.
    pub(super) fn variance(&self) -> f64 {
        self.covariance.trace().max(1e-12)
    }

    pub(super) fn balanced_rows(&self, targets: &Targets<'_>) -> BalancedRows {
        let rows = targets.rows();
        let classes = targets.values_of(&rows);
        let mut weights = targets.weights_of(&rows);
        let shares = mean_row(&classes, Some(&weights));
        for (weight, class) in weights.iter_mut().zip(classes.iter_rows()) {
            *weight /= dot(class, &shares).max(1e-12);
        }
        BalancedRows {
            features: self.encoded().features.take_rows(&rows),
            classes,
            weights: with_mean_one(weights),
            log_shares: targets.labels.likelihood().uninformed_scores(
                Link::Logit,
                targets.labels,
                targets.weights,
            ),
        }
    }

    /// The map from features to logits.
    pub(super) fn solve(&self, rows: &BalancedRows) -> Result<Affine> {
        let ridge =
            RidgePath::new(&rows.features, &rows.classes, Some(&rows.weights))?.solve(self.variance());
        let mut weights = self.standardised(ridge.weights);
        if let Some(names) = &self.names {
            let labels_per_class = rows.classes.rows() as f32 / rows.classes.columns() as f32;
            weights.add_scaled(self.belief_in(names, rows) * NAMES_WEIGHT / labels_per_class.sqrt(), names);
        }
        Ok(self.head(weights, rows))
    }

    /// The `weights` of each class less their mean, at the scale at which the scores have a variance of 1.
    fn standardised(&self, mut weights: Matrix) -> Matrix {
        for row in weights.iter_rows_mut() {
            let mean = row.iter().sum::<f32>() / row.len() as f32;
            row.iter_mut().for_each(|weight| *weight -= mean);
        }
        let exact = weights.cast();
        let stretched = product(self.covariance.view(), exact.view());
        let variance = dot(exact.values(), stretched.values()) / weights.columns() as f64;
        weights.scale(if variance > 1e-30 { variance.sqrt().recip() as f32 } else { 0.0 });
        weights
    }

    /// The probability that the labels follow the softmax of the `names`' scores, and are not drawn evenly.
    fn belief_in(&self, names: &Matrix, rows: &BalancedRows) -> f32 {
        let centre: Vec<f64> = self.mean.iter().map(|&mean| mean.into()).collect();
        let mut scores = Affine::centred(&names.cast(), &centre, &[]).apply(&rows.features);
        let mut log_odds = NAMES_LOG_ODDS;
        for ((scores, class), weight) in
            scores.iter_rows_mut().zip(rows.classes.iter_rows()).zip(&rows.weights)
        {
            let of_label = dot(scores, class);
            log_odds += weight * (of_label - softmax(scores) + (class.len() as f32).ln());
        }
        (1.0 + (-log_odds).exp()).recip()
    }

    /// The logits along these `weights`. A row midway between the classes gets the classes' shares of the labels.
    pub(super) fn head(&self, weights: Matrix, rows: &BalancedRows) -> Affine {
        let mut weights = self.standardised(weights);
        weights.scale(LOGIT_SPREAD);
        let mut midway = Matrix::new(1, weights.rows(), mean_row(&rows.features, Some(&rows.weights)));
        let trust = rows.weights.len() as f32 / (rows.weights.len() as f32 + MEAN_LABELS);
        midway.scale(trust);
        midway.add_scaled(1.0 - trust, &Matrix::new(1, self.mean.len(), self.mean.clone()));
        let scores = product(midway.view(), weights.view());
        let bias = rows.log_shares.iter().zip(scores.values()).map(|(share, score)| share - score).collect();
        Affine::new(weights, bias)
    }
}

impl Learner for Probe {
    fn fit(&self, _: Option<usize>, targets: &Targets<'_>, run: &Run) -> Result<Fitted> {
        run.check()?;
        self.encoded().with_head(self.solve(&self.balanced_rows(targets))?)
    }
}
