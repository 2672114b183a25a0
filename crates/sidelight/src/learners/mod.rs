//! Ways to fit targets. Each is prepared once, and then fitted to the targets of each fold and of all rows.
//!
//! [`SoftLabels`] and [`SelfTraining`] wrap any other learner.

mod fitted;
mod foreign;
mod gaussian_process;
mod glm;
mod logistic;
mod network;
mod per_fold;
mod probe;
mod random_intercepts;
mod ridge;
mod rows;
mod self_trained_probe;
mod self_training;
mod soft_labels;
mod sparse;
mod teacher;
mod trees;

use std::sync::Arc;

pub use fitted::{Encoded, Fitted};
pub use foreign::ForeignLearner;
pub use gaussian_process::GaussianProcess;
pub use glm::Glm;
pub use logistic::Logistic;
pub use network::NetworkLearner;
pub use per_fold::{Fold, PerFold};
pub use probe::Probe;
pub use random_intercepts::RandomIntercepts;
pub use ridge::Ridge;
pub use rows::TrainingRows;
pub use self_trained_probe::SelfTrainedProbe;
pub use self_training::{LinearStudents, SelfTraining};
pub use soft_labels::{LabelMaker, SoftLabels};
pub use sparse::SparseLinear;
pub use teacher::LearnedTeacher;
pub use trees::Trees;

use crate::data::Target;
use crate::encoder::Foreign;
use crate::linear::with_mean_one;
use crate::matrix::Matrix;
use crate::side::{MainLoss, pick};
use crate::{Result, Run};

/// A way to fit targets, with all the work done that needs none.
pub trait Learner: Send + Sync {
    /// The model for a `fold`, whose rows have no weight in `targets`, or with `None` the model of all rows.
    fn fit(&self, fold: Option<usize>, targets: &Targets<'_>, run: &Run) -> Result<Fitted>;

    /// That model, and if it `leaves_out` and can do so at little cost, what it would say of each row with a target had it not seen that.
    fn fit_leaving_out(
        &self,
        fold: Option<usize>,
        targets: &Targets<'_>,
        _leaves_out: bool,
        run: &Run,
    ) -> Result<(Fitted, Option<Matrix>)> {
        Ok((self.fit(fold, targets, run)?, None))
    }

    /// That model under each of these `penalties` on the mean loss. A learner that has no penalty gives one model.
    fn fit_each(
        &self,
        fold: Option<usize>,
        targets: &Targets<'_>,
        _penalties: &[f64],
        run: &Run,
    ) -> Result<Vec<Fitted>> {
        Ok(vec![self.fit(fold, targets, run)?])
    }
}

/// Prepares a learner.
pub type Prepare = fn(LearnerInputs<'_>) -> Result<Box<dyn Learner>>;

/// What a learner is prepared from.
pub struct LearnerInputs<'a> {
    /// The features that it reads.
    pub encoded: Arc<PerFold<Encoded>>,
    pub folds: &'a [Fold],
    /// Each row's weight, if it will be this in every fit, but for the 0 of rows that a fold withholds.
    pub fixed_weights: Option<&'a [f32]>,
    pub penalty: Penalty,
    pub context: Context<'a>,
}

/// What only some learners need.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Softmax if logits are wanted, and squared for numbers or probabilities.
    pub loss: MainLoss,
    /// The rows from which bins and centres are taken, if not those of the features.
    pub reference: Option<&'a Matrix>,
    /// See [`Embeddings::class_names`](crate::features::Embeddings::class_names).
    pub class_names: Option<&'a Matrix>,
    /// Multiplies the usual amount of work.
    pub effort: f64,
    /// The caller's estimator.
    pub foreign: Option<&'a Foreign>,
}

impl Default for Context<'_> {
    fn default() -> Self {
        Self { loss: MainLoss::Squared, reference: None, class_names: None, effort: 1.0, foreign: None }
    }
}

/// The L2 penalty on the summed loss.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Penalty {
    /// The learner's own choice.
    Auto,
    Given(f64),
    /// This multiple of the rows' mean squared distance from their mean.
    TimesSpread(f64),
}

impl Penalty {
    /// Its value for rows with this `spread`; `None` if that is left to the learner.
    fn value(self, spread: f64) -> Option<f64> {
        match self {
            Self::Auto => None,
            Self::Given(given) => Some(given),
            Self::TimesSpread(multiple) => Some(multiple * spread),
        }
    }
}

/// What is to be fitted, for every row that the learner was prepared on.
#[derive(Clone, Copy)]
pub struct Targets<'a> {
    /// The labels that may be seen.
    pub labels: &'a Target,
    /// `rows × outputs` probabilities or numbers, to fit in place of the labels.
    pub soft: Option<&'a Matrix>,
    /// 0 for a row that has no target.
    pub weights: &'a [f32],
}

impl Targets<'_> {
    /// The rows that have a target, ascending.
    pub fn rows(&self) -> Vec<usize> {
        (0..self.weights.len()).filter(|&row| self.weights[row] > 0.0).collect()
    }

    /// The weights of these rows.
    pub fn weights_of(&self, rows: &[usize]) -> Vec<f32> {
        rows.iter().map(|&row| self.weights[row]).collect()
    }

    /// The targets of these rows, as `rows × outputs`.
    pub fn values_of(&self, rows: &[usize]) -> Matrix {
        self.soft.map_or_else(|| self.labels.dense(rows), |soft| soft.take_rows(rows))
    }

    /// At most `most` of the rows that have a target, with their targets and their weights, whose mean is 1.
    pub fn sample(&self, most: usize, run: &Run) -> (Vec<usize>, Matrix, Vec<f32>) {
        let rows = pick(&self.rows(), most, &mut run.random("rows"));
        let weights = with_mean_one(self.weights_of(&rows));
        let values = self.values_of(&rows);
        (rows, values, weights)
    }

    /// Whether rows without a label have a target.
    pub fn is_taught(&self) -> bool {
        self.soft.is_some() && self.rows().into_iter().any(|row| !self.labels.is_labelled(row))
    }

    /// The targets of all rows, with 0 where there is none.
    pub fn values(&self) -> Matrix {
        let mut values = self.values_of(&(0..self.weights.len()).collect::<Vec<_>>());
        for (row, &weight) in values.iter_rows_mut().zip(self.weights) {
            if weight == 0.0 {
                row.fill(0.0);
            }
        }
        values
    }
}
