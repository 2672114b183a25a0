//! How sure a model is, from the rows that its fit held out: scores with intervals, prediction intervals and prediction sets.

mod answered;
mod conformal;
mod error_model;
mod estimate;
mod graded;
mod holdout;
mod noise;
mod sample;
mod scores;
mod task_noise;

use serde::{Deserialize, Serialize};

pub use answered::Answered;
pub use conformal::Errors;
pub use error_model::{ErrorModel, Served, Situation};
pub use estimate::{Estimate, mean_and_error, student};
pub use graded::{Cover, Graded};
pub use holdout::Holdout;
pub use noise::Noise;
pub use sample::Sample;
pub use scores::{CalibrationBin, Confusion, Measurement, Scores, TaskScores};
pub use task_noise::TaskNoise;

use crate::Result;
use crate::data::limits::GROUP_ROWS;
use crate::data::{Categories, Target, TargetCoding};
pub use crate::likelihood::Measure;
use crate::matrix::Matrix;
use crate::store::check_part;

/// The tasks whose held-out scores a model keeps: those with most rows.
const KEPT_TASKS: usize = 100;

/// Labelled rows, and what models that had not seen them said.
pub struct HeldOutRows {
    pub holdout: Holdout,
    pub target: Target,
    /// Logits, or standardised numbers.
    pub logits: Matrix,
    /// Those of models that had the other labels of the row's task, and what that answers.
    pub with_own_labels: Option<(Holdout, Matrix)>,
    /// Those of the pooled model, if tasks without labels get another one.
    pub pooled: Option<Matrix>,
    /// Each row's own weight, without that of its class.
    pub weights: Vec<f32>,
    /// A number shared by rows whose errors are not independent.
    pub clusters: Vec<usize>,
    /// A number shared by the rows of one group within a task, if tasks have groups. A row in no group has a number of its own.
    pub groups: Option<Vec<usize>>,
    /// The features, or for tasks the representation.
    pub inputs: Matrix,
    pub tasks: Option<Categories>,
}

impl HeldOutRows {
    /// These rows.
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        Self {
            holdout: self.holdout,
            target: self.target.take_rows(rows),
            logits: self.logits.take_rows(rows),
            with_own_labels: self
                .with_own_labels
                .as_ref()
                .map(|(holdout, logits)| (*holdout, logits.take_rows(rows))),
            pooled: self.pooled.as_ref().map(|logits| logits.take_rows(rows)),
            weights: rows.iter().map(|&row| self.weights[row]).collect(),
            clusters: rows.iter().map(|&row| self.clusters[row]).collect(),
            groups: self.groups.as_ref().map(|groups| rows.iter().map(|&row| groups[row]).collect()),
            inputs: self.inputs.take_rows(rows),
            tasks: self.tasks.as_ref().map(|tasks| tasks.take_rows(rows)),
        }
    }
}

/// What a model keeps of its held-out rows. It holds no label.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reliability {
    /// One for each kind of new row.
    pub scores: Vec<Scores>,
    pub errors: Option<ErrorModel>,
    /// If it has none: why, and the remedy.
    pub obstacle: String,
    /// The [coding](TargetCoding::tuned) that those rows call for, until the fit has given it to the model.
    #[serde(skip)]
    pub tuned_coding: Option<TargetCoding>,
}

impl Reliability {
    pub fn fit(rows: &HeldOutRows, coding: &TargetCoding) -> Result<Self> {
        let own = rows.with_own_labels.as_ref().map(|(holdout, logits)| (*holdout, logits));
        let tuned_coding = coding.tuned(own.map_or(&rows.logits, |own| own.1), &rows.target, &rows.weights);
        let coding = tuned_coding.as_ref().unwrap_or(coding);
        let labels = coding.plain_labels(&rows.target);
        let score = |(holdout, logits): (Holdout, &Matrix)| {
            let mut graded = Graded::new(coding);
            for (row, scores) in logits.iter_rows().enumerate() {
                let task = rows.tasks.as_ref().and_then(|tasks| tasks.get(row));
                graded.push(scores, labels[row], rows.weights[row], task);
            }
            let mut scores = graded.scores(Some(&rows.clusters[..]).filter(|_| holdout != Holdout::Rows));
            scores.tasks.retain(|task| task.rows >= GROUP_ROWS);
            scores.tasks.sort_by_key(|task| std::cmp::Reverse(task.rows));
            scores.tasks.truncate(KEPT_TASKS);
            scores.tasks.iter_mut().for_each(|task| task.measures.truncate(2));
            Scores { holdout: Some(holdout), ..scores }
        };
        let enough = rows.target.rows() >= GROUP_ROWS;
        let scores =
            [(rows.holdout, &rows.logits)].into_iter().chain(own).filter(|_| enough).map(score).collect();
        Ok(Self { scores, errors: Some(ErrorModel::fit(rows)?), obstacle: String::new(), tuned_coding })
    }

    /// Of a fit that held no rows out, for this reason.
    pub fn unknown(obstacle: &str) -> Self {
        Self { obstacle: obstacle.into(), ..Self::default() }
    }

    /// For a model whose options ask that no rows be held out.
    pub fn turned_off() -> Self {
        Self::unknown("it was fitted with intervals off; fit it again with intervals=True (--intervals true)")
    }

    /// Of a fit whose labels are too few.
    pub fn too_few_labels() -> Self {
        Self::unknown("its labels are too few, or in too few groups, to hold any out; label more rows")
    }

    /// Checks what was read from a file, for a model with this `coding` whose noise reads so many `inputs`.
    pub fn check(&self, inputs: usize, coding: Option<&TargetCoding>) -> Result<()> {
        let suits = |errors: &ErrorModel| {
            coding.is_some_and(|coding| errors.is_valid(inputs, coding.likelihood().classes()))
        };
        let fits = self.errors.as_ref().is_none_or(suits) && self.scores.iter().all(Scores::is_valid);
        check_part(fits, "held-out errors")
    }
}
