//! A model with some rows and their tasks: all that it can say of them.

mod explanation;
mod grading;
mod importance;
mod intervals;

use std::borrow::Cow;

pub use explanation::Explanation;
pub use importance::Influence;

use super::{Predicting, Predictions, UnseenTasks};
use crate::data::{Categories, Table};
use crate::features::Bound;
use crate::matrix::Matrix;
use crate::predictor::ScoredRows;
use crate::profile::{Extent, FarRows};
use crate::tasks::TaskRef;
use crate::uncertainty::ErrorModel;
use crate::{Result, Run};

/// Up to this many rows, the work stays on the caller's thread.
const FEW_ROWS: usize = 256;

/// A model, ready for some rows.
pub struct Serving<'a> {
    model: Predicting<'a>,
    rows: &'a Table<'a>,
    /// Each row's task, and the models of those that the fit did not see; `None` for a side model or the pooled one.
    tasks: Option<(Cow<'a, Categories>, Cow<'a, UnseenTasks>)>,
}

/// A model's output for every row.
struct Answers {
    logits: Matrix,
    /// See [`Extent::remoteness`]; 0 if the model has no profile.
    remoteness: Vec<f32>,
    /// See [`ErrorModel::scales`]; empty unless they were asked for.
    scales: Vec<[f32; 2]>,
}

impl<'a> Serving<'a> {
    /// A side model, or the pooled one of many tasks.
    pub fn pooled(model: Predicting<'a>, rows: &'a Table<'a>) -> Self {
        Self { model, rows, tasks: None }
    }

    /// For rows with these `ids`, as the model [spells](super::TaskModel::task_ids) them.
    pub fn of_tasks(
        model: Predicting<'a>,
        rows: &'a Table<'a>,
        ids: Cow<'a, Categories>,
        unseen: Cow<'a, UnseenTasks>,
    ) -> Self {
        Self { model, rows, tasks: Some((ids, unseen)) }
    }

    /// For any model. One of many tasks serves those that it does not know from these rows.
    pub fn new(
        model: Predicting<'a>,
        rows: &'a Table<'a>,
        task: Option<&'a Categories>,
        run: &Run,
    ) -> Result<Self> {
        let Predicting::Tasks(own) = model else { return Ok(Self::pooled(model, rows)) };
        let ids = own.task_ids(task, rows.rows())?;
        let unseen = own.unseen_tasks(rows, &ids, run)?;
        Ok(Self::of_tasks(model, rows, ids, Cow::Owned(unseen)))
    }

    /// The model of each level of the ids; `None` for a task that gets the pooled one.
    fn task_models(&self) -> Vec<Option<TaskRef<'_>>> {
        match (self.model, &self.tasks) {
            (Predicting::Tasks(model), Some((ids, unseen))) => {
                ids.levels().iter().map(|id| model.models.find(id).or_else(|| unseen.find(id))).collect()
            }
            _ => vec![None],
        }
    }

    /// The position of a row's task among the levels of the ids.
    #[inline]
    pub fn task_of(&self, row: usize) -> usize {
        self.tasks.as_ref().map_or(0, |(ids, _)| ids.codes()[row] as usize)
    }

    /// Scores the rows, and gives notice of what is wrong with them.
    fn answers(&self, bound: &Bound<'_>, errors: Option<&ErrorModel>, run: &Run) -> Result<Answers> {
        let (inputs, profile, outputs) =
            (self.model.preprocessor(), self.model.profile_if_any(), self.model.coding()?.outputs());
        let finish = |ScoredRows { features, representation, mut logits }: ScoredRows<'_>| {
            let remoteness: Vec<f32> = features
                .iter_rows()
                .map(|row| profile.map_or(0.0, |profile| profile.remoteness(row)))
                .collect();
            let mut far = FarRows::default();
            for (row, &remoteness) in
                remoteness.iter().enumerate().filter(|(_, remoteness)| **remoteness > 1.0)
            {
                far.add(features.row(row), inputs);
                let factor = if outputs > 1 { Extent::damping(remoteness, logits.row(row)) } else { 1.0 };
                logits.row_mut(row).iter_mut().for_each(|logit| *logit *= factor);
            }
            let rows = || representation.iter_rows().zip(logits.iter_rows());
            let scales = errors.map_or(Vec::new(), |errors| {
                rows().map(|(row, score)| errors.scales(row, score[0])).collect()
            });
            (Answers { logits, remoteness, scales }, far)
        };
        let work = || match self.model {
            Predicting::Side(model) => model.map_scored(bound, &finish, run),
            Predicting::Tasks(model) => {
                let tasks = self.task_models();
                model.shared.map_scored(bound, &|row| tasks[self.task_of(row)], &finish, run)
            }
        };
        let (mut all, mut far) = (
            Answers { logits: Matrix::zeros(0, outputs), remoteness: Vec::new(), scales: Vec::new() },
            FarRows::default(),
        );
        for (part, more) in if self.rows.rows() <= FEW_ROWS { work() } else { run.install(work) }? {
            all.logits.append_rows(&part.logits);
            all.remoteness.extend(part.remoteness);
            all.scales.extend(part.scales);
            far = far.joined(more);
        }
        profile.map(|profile| profile.raise_alarms(inputs, bound, far, run)).transpose()?;
        bound.give_notice(run);
        Predictions::check_finite(&all.logits).map(|()| all)
    }

    /// Each row's prediction.
    pub fn predict(&self, run: &Run) -> Result<Predictions> {
        let coding = self.model.coding()?;
        Ok(Predictions::from_scores(
            self.answers(&self.model.preprocessor().bind(self.rows)?, None, run)?.logits,
            coding,
        ))
    }
}
