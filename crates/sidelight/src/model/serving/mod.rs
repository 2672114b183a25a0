//! A model with some rows and their tasks: all that it can say of them.

pub(super) mod continuation;
mod decisions;
mod explanation;
mod exposure;
mod far_rows;
mod grading;
mod importance;
mod intervals;
mod signals;
mod words;

use std::borrow::Cow;

pub use decisions::Costs;
pub use explanation::Explanation;
pub use importance::Influence;
pub use signals::{Series, SignalEvidence};
pub use words::{TellingWords, WordEffect};

use self::far_rows::{Findings, Reviser};
use super::single::{map_features, needs_no_threads};
use super::{FittedModel, Predictions, UnseenTasks};
use crate::data::{Categories, Table};
use crate::features::Bound;
use crate::matrix::Matrix;
use crate::predictor::{NoTasks, ScoredRows};
use crate::tasks::TaskRef;
use crate::uncertainty::ErrorModel;
use crate::{Result, Run};

/// A model, ready for some rows.
pub struct Serving<'a> {
    model: &'a FittedModel,
    rows: &'a Table<'a>,
    /// Each row's task, and the models of those that the fit did not see; `None` for a side model or the pooled one.
    tasks: Option<(Cow<'a, Categories>, Cow<'a, UnseenTasks>)>,
    /// The factor on each row's prediction, if the model is one of rates.
    exposure: Option<&'a [f64]>,
}

/// A model's output for every row.
struct Answers {
    logits: Matrix,
    /// Empty if the model has no profile.
    findings: Findings,
    /// See [`ErrorModel::scales`]; empty unless they were asked for.
    scales: Vec<[f32; 2]>,
}

/// What is wanted beside the logits.
#[derive(Clone, Copy)]
enum Extra<'a> {
    Nothing,
    Scales(&'a ErrorModel),
    Revisions,
}

impl<'a> Serving<'a> {
    /// A side model, or the pooled one of many tasks.
    pub fn pooled(model: &'a FittedModel, rows: &'a Table<'a>) -> Self {
        Self { model, rows, tasks: None, exposure: None }
    }

    /// For rows with these `ids`, as the model [spells](super::TaskPart::task_ids) them.
    pub fn of_tasks(
        model: &'a FittedModel,
        rows: &'a Table<'a>,
        ids: Cow<'a, Categories>,
        unseen: Cow<'a, UnseenTasks>,
    ) -> Self {
        Self { model, rows, tasks: Some((ids, unseen)), exposure: None }
    }

    /// For any model. One of many tasks serves those that it does not know from these rows.
    pub fn new(
        model: &'a FittedModel,
        rows: &'a Table<'a>,
        task: Option<&'a Categories>,
        run: &Run,
    ) -> Result<Self> {
        let Some(own) = model.tasks() else { return Ok(Self::pooled(model, rows)) };
        let ids = own.task_ids(task, rows.rows())?;
        let unseen = own.unseen_tasks(rows, &ids, run)?;
        Ok(Self::of_tasks(model, rows, ids, Cow::Owned(unseen)))
    }

    /// The model of each level of the ids; `None` for a task that gets the pooled one.
    fn task_models(&self) -> Vec<Option<TaskRef<'_>>> {
        match (self.model.tasks(), &self.tasks) {
            (Some(model), Some((ids, unseen))) => {
                ids.levels().iter().map(|id| model.task_named(id, unseen)).collect()
            }
            _ => vec![None],
        }
    }

    /// The position of a row's task among the levels of the ids.
    #[inline]
    pub fn task_of(&self, row: usize) -> usize {
        self.tasks.as_ref().map_or(0, |(ids, _)| ids.codes()[row] as usize)
    }

    /// The rows, ready to be converted once.
    fn bound(&self, run: &Run) -> Result<Bound<'a>> {
        Ok(self.model.preprocessor().bind(self.rows)?.reporting(self.rows.rows(), run))
    }

    /// Scores the rows, and gives notice of what is wrong with them.
    fn answers(&self, bound: &Bound<'_>, extra: Extra<'_>, run: &Run) -> Result<Answers> {
        let inputs = self.model.preprocessor();
        let likelihood = self.model.coding()?.likelihood();
        let tasks = self.task_models();
        let reviser = self.model.profile.as_ref().map(|profile| Reviser {
            serving: self,
            bound,
            profile,
            edges: profile.edges(inputs),
            tasks: &tasks,
            extrapolation: likelihood.extrapolation(),
            keeps_revisions: matches!(extra, Extra::Revisions),
        });
        let finish = |ScoredRows { first_row, features, representation, mut logits }: ScoredRows<'_>| {
            let findings = match &reviser {
                Some(reviser) => reviser.revise(first_row, features, &mut logits)?,
                None => Findings::default(),
            };
            let mut scales = Vec::new();
            if let Extra::Scales(errors) = extra {
                for (at, row) in representation.iter_rows().enumerate() {
                    let is_pooled = tasks[self.task_of(first_row + at)].is_none_or(TaskRef::is_pooled);
                    scales.push(errors.scales(row, logits[(at, 0)], is_pooled));
                }
            }
            Ok(Answers { logits, findings, scales })
        };
        let work = || -> Result<Vec<Result<Answers>>> {
            if let Some(model) = self.model.tasks() {
                return model.shared.map_scored(bound, &|row| tasks[self.task_of(row)], &finish, run);
            }
            let scorer = self.model.scorer()?;
            let score = |first_row: usize, features: &Matrix| {
                let logits = scorer.dense_logits(features, &NoTasks)?;
                Ok(finish(ScoredRows { first_row, features, representation: features, logits }))
            };
            map_features(bound, score, run)
        };
        let logits = Matrix::zeros(0, likelihood.outputs());
        let mut all = Answers { logits, findings: Findings::default(), scales: Vec::new() };
        for part in if needs_no_threads(self.rows, inputs) { work() } else { run.install(work) }? {
            let part = part?;
            all.logits.append_rows(&part.logits);
            all.findings.append(part.findings);
            all.scales.extend(part.scales);
        }
        self.give_notice(bound, &all.findings, run)?;
        Predictions::check_finite(&all.logits).map(|()| all)
    }

    /// Warns of what is wrong with the `bound` rows.
    fn give_notice(&self, bound: &Bound<'_>, findings: &Findings, run: &Run) -> Result<()> {
        let inputs = self.model.preprocessor();
        if let Some(profile) = self.model.profile.as_ref() {
            profile.raise_alarms(inputs, bound, findings.far, &findings.screened, run)?;
        }
        if let Some(code) = findings.wild_code {
            let column = inputs.describe(code);
            run.warn(&format!("column {column} has values very far from those in training; check its units"));
        }
        if findings.wild_code.is_none() || findings.has_new_sentinel {
            bound.give_notice(run);
        }
        Ok(())
    }

    /// Each row's [novelty](FittedModel::novelty).
    pub fn novelty(&self, run: &Run) -> Result<Vec<f64>> {
        self.model.novelty(self.rows, run)
    }

    /// Each row's prediction.
    pub fn predict(&self, run: &Run) -> Result<Predictions> {
        let coding = self.model.coding()?;
        let logits = self.answers(&self.bound(run)?, Extra::Nothing, run)?.logits;
        let mut predicted = Predictions::from_scores(logits, coding);
        if let (Predictions::Numbers(rates), Some(exposure)) = (&mut predicted, self.exposure) {
            rates.iter_mut().zip(exposure).for_each(|(rate, exposure)| *rate *= exposure);
        }
        Ok(predicted)
    }
}
