//! The one driver of the passes over a table: in memory, in a streamed file or on a cluster.
//!
//! [`Passes`] says which [`Pass`] comes next. Its caller runs that on each shard, merges what was [`Found`], and hands it
//! back, until there is an [`Outcome`]. What is found does not depend on how the table was cut, so neither does the model.
//!
//! | Pass | Finds | From which the driver makes |
//! |---|---|---|
//! | Count | Each task's size, and the columns' statistics | The features, and the choice of tasks to sample |
//! | Sample | Raw rows of those tasks | All that tasks share, by a search in memory |
//! | Serve | Each task's weights and heads, in closed form | The model or the plan |
//!
//! If the count finds [far labels](super::odd_labels), a pass draws their rows, and then the passes start again without
//! the odd ones.
//!
//! Without tasks there is nothing to count or to serve, so the one pass is the [table's sample](super::table_sample).

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::odd_labels::{OddLabels, Screen, Suspects, fit_without_odd_labels};
use super::single::fit_single;
use super::table_sample::{TableLimit, TableSample, without_unsearched_rows};
use super::{Dataset, Goal, Sampler, SharedFit, TaskCounts};
use crate::encoder::Module;
use crate::model::{FittedModel, SideModel, TaskPlan};
use crate::search::{Occasion, Options};
use crate::tasks::{SampledRows, Samples, TaskModels};
use crate::{Error, Result, Run};

/// What the passes are for.
pub enum Aim {
    /// One model for all rows.
    Side(Box<Options>),
    /// An encoder alone.
    Encoder(Box<Options>),
    /// A model of many tasks, or the tasks to label.
    Tasks(Goal),
}

/// What the last pass gives.
#[expect(clippy::large_enum_variant, reason = "a program holds few models")]
pub enum Outcome {
    /// Of a fit.
    Model(FittedModel),
    /// Of a choice of tasks.
    Plan(TaskPlan),
}

/// The work on each shard. It can travel to another process.
#[derive(Serialize, Deserialize)]
pub enum Pass {
    /// Counts each task's rows, and takes the columns' statistics.
    Count,
    /// Draws the rows of the labels that are far.
    Suspects(Screen),
    /// Draws the rows of the sampled tasks.
    Sample(Box<Sampler>),
    /// With about the number of values in the pieces of the tasks that span shards.
    Serve(Box<SharedFit>, usize),
    /// Draws the rows of a table without tasks.
    SampleTable(TableLimit),
    /// Another pass, to which these labels are missing.
    Without(OddLabels, Box<Pass>),
}

/// What a pass found in one or more shards.
#[derive(Serialize, Deserialize)]
pub enum Found {
    /// By [`Pass::Count`].
    Counts(Box<TaskCounts>),
    /// By [`Pass::Suspects`].
    Suspects(Box<Suspects>),
    /// By [`Pass::Sample`].
    Sample(Box<SampledRows>),
    /// By [`Pass::Serve`].
    Models(Vec<TaskModels>),
    /// By [`Pass::SampleTable`].
    Table(Box<TableSample>),
}

/// A fit between two passes.
pub struct Passes<'a> {
    aim: Aim,
    /// The fitted encoder that reads the rows of tasks.
    encoder: Option<Cow<'a, SideModel>>,
    occasion: Occasion<'a>,
    holds_rows: bool,
    /// Whether the labels of tasks have yet to be judged.
    judges_labels: bool,
    next: Pass,
}

impl<'a> Passes<'a> {
    /// Before the first pass.
    pub fn new(aim: Aim, encoder: Option<Cow<'a, SideModel>>) -> Result<Self> {
        let next = match &aim {
            Aim::Side(options) | Aim::Encoder(options) => {
                options.check(false)?;
                Pass::SampleTable(TableLimit::new(options))
            }
            Aim::Tasks(Goal::Fit(options)) => options.check(true).map(|()| Pass::Count)?,
            Aim::Tasks(Goal::Select(k, options)) => options.check(*k).map(|()| Pass::Count)?,
        };
        let judges_labels = matches!(&aim, Aim::Tasks(Goal::Fit(options)) if !options.trust_labels);
        Ok(Self { aim, encoder, occasion: Occasion::Fit, holds_rows: true, judges_labels, next })
    }

    /// After the rows have been counted for this `sampler`.
    pub(crate) fn from_sampler(sampler: Sampler, occasion: Occasion<'a>) -> Self {
        let aim = Aim::Tasks(sampler.goal.clone());
        let next = Pass::Sample(sampler.into());
        Self { aim, encoder: None, occasion, holds_rows: false, judges_labels: false, next }
    }

    /// For a model that goes straight to a file, and so needs its rows only if it retains them.
    pub fn for_file(self) -> Self {
        let holds_rows = match &self.aim {
            Aim::Side(options) | Aim::Encoder(options) => options.retain_rows,
            Aim::Tasks(goal) => matches!(goal, Goal::Fit(options) if options.retain_rows),
        };
        Self { holds_rows, ..self }
    }

    /// For rows that a model holds already.
    pub(crate) fn for_held_rows(self) -> Self {
        Self { holds_rows: false, ..self }
    }

    /// The pass to run next.
    pub fn pass(&self) -> &Pass {
        &self.next
    }

    /// Takes what that pass `found` in all shards. After the last one, it gives the outcome.
    pub fn advance(&mut self, found: Found, run: &Run) -> Result<Option<Outcome>> {
        let (mut odd, done) = match std::mem::replace(&mut self.next, Pass::Count) {
            Pass::Without(odd, done) => (Some(odd), *done),
            done => (None, done),
        };
        let screen = match &found {
            Found::Counts(counts) if std::mem::take(&mut self.judges_labels) => counts.label_screen(),
            _ => None,
        };
        if let Some(screen) = screen {
            let are_rates = matches!(&self.aim, Aim::Tasks(Goal::Fit(options)) if options.has_exposure);
            self.next = Pass::Suspects(screen.for_rates(are_rates));
            return Ok(None);
        }
        run.install(|| {
            let next = match (&self.aim, done, found) {
                (_, Pass::Suspects(_), Found::Suspects(suspects)) => {
                    odd = Some(suspects.judge(run)?);
                    Pass::Count
                }
                (Aim::Tasks(goal), Pass::Count, Found::Counts(counts)) => {
                    let sampler = Sampler::new(&counts, goal.clone(), self.encoder.as_deref(), run)?;
                    Pass::Sample(if self.holds_rows { sampler } else { sampler.holding_no_rows() }.into())
                }
                (_, Pass::Sample(sampler), Found::Sample(rows)) => {
                    let shared = sampler.fit_shared_after(self.occasion, *rows, run)?;
                    Pass::Serve(shared.into(), sampler.split_values())
                }
                (_, Pass::Serve(shared, _), Found::Models(models)) => return shared.finish(models).map(Some),
                (_, Pass::SampleTable(_), Found::Table(sample)) => {
                    let model = sample.fit(|data, row_ids, run| self.fit_rows(data, row_ids, run), run)?;
                    return Ok(Some(Outcome::Model(model)));
                }
                _ => return Err(out_of_turn()),
            };
            self.next = match odd {
                Some(odd) => Pass::Without(odd, next.into()),
                None => next,
            };
            Ok(None)
        })
    }

    /// Runs all the passes that are left. `read` runs one on every shard, and merges what it finds.
    pub fn drive(mut self, run: &Run, mut read: impl FnMut(&Pass) -> Result<Found>) -> Result<Outcome> {
        loop {
            let found = read(&self.next)?;
            if let Some(outcome) = self.advance(found, run)? {
                return Ok(outcome);
            }
        }
    }

    /// The same for a table in memory, which is one shard. If it has tasks, the caller has judged its labels.
    pub fn over_table(mut self, data: &Dataset<'_>, run: &Run) -> Result<Outcome> {
        // A table that is its own sample is not copied.
        if matches!(&self.next, Pass::SampleTable(limit) if limit.admits(data)) {
            let row_ids = data.only_task_and_keys()?.1;
            return run.install(|| self.fit_rows(data, &row_ids, run)).map(Outcome::Model);
        }
        self.judges_labels = false;
        self.drive(run, |pass| Ok(pass.on_shard(data, 0, run)?.0))
    }

    /// The model without tasks of the rows in `data`, which have these keys of `row_ids`.
    fn fit_rows(&self, data: &Dataset<'_>, row_ids: &[u64], run: &Run) -> Result<FittedModel> {
        let (options, predicts) = match &self.aim {
            Aim::Side(options) => (options, true),
            Aim::Encoder(options) => (options, false),
            Aim::Tasks(_) => return Err(out_of_turn()),
        };
        let fit = |data: &Dataset<'_>| {
            let mut model = fit_single(data, options, predicts, run)?;
            model.keep_for_updates(data, row_ids, self.holds_rows)?;
            Ok(model)
        };
        fit_without_odd_labels(data, options, run, |data| without_unsearched_rows(data, options, run, fit))
    }
}

impl Pass {
    /// The pass itself, whatever labels it leaves out.
    fn inner(&self) -> &Self {
        if let Self::Without(_, pass) = self { pass } else { self }
    }

    /// Its name in a report of progress.
    pub fn stage(&self) -> &'static str {
        match self {
            Self::Count => "counting",
            Self::Suspects(_) => "checking labels",
            Self::Without(_, pass) => pass.stage(),
            Self::Sample(_) => "sampling",
            Self::Serve(..) => "serving tasks",
            Self::SampleTable(_) => "reading",
        }
    }

    /// Whether the table is read no more after it.
    pub fn is_last(&self) -> bool {
        matches!(self.inner(), Self::Serve(..) | Self::SampleTable(_))
    }

    /// About how many numbers there are in the pieces of tasks that it gives for all shards; `None` if it gives none.
    pub fn split_values(&self) -> Option<usize> {
        if let Self::Serve(_, values) = self.inner() { Some(*values) } else { None }
    }

    /// Gives it a copy of the caller's `module`, which does not travel with it.
    pub fn attach(&mut self, module: &dyn Module) -> Result<()> {
        match self {
            Self::Serve(shared, _) => shared.attach(module),
            Self::Without(_, pass) => pass.attach(module),
            _ => Ok(()),
        }
    }

    /// What it finds in one shard, which follows `first_row` other rows. The pieces of tasks that span shards come
    /// second. The caller gathers those by task, for [`on_whole_tasks`](Self::on_whole_tasks).
    pub fn on_shard(&self, data: &Dataset<'_>, first_row: usize, run: &Run) -> Result<(Found, Samples)> {
        data.as_rates(|data| self.on_rates(data, first_row, run))
    }

    /// The same for rows that have no exposure.
    fn on_rates(&self, data: &Dataset<'_>, first_row: usize, run: &Run) -> Result<(Found, Samples)> {
        run.install(|| {
            let found = match self {
                Self::Count => Found::Counts(TaskCounts::of(data)?.into()),
                Self::Suspects(screen) => Found::Suspects(Suspects::of(data, first_row, *screen)?.into()),
                Self::Without(odd, pass) => {
                    return odd.hidden_in(data, |data| pass.on_shard(data, first_row, run));
                }
                Self::Sample(sampler) => Found::Sample(sampler.sample(data, first_row)?.into()),
                Self::SampleTable(limit) => Found::Table(TableSample::of(data, first_row, *limit)?.into()),
                Self::Serve(shared, _) => {
                    let (models, pieces) = shared.serve_shard(data, first_row, run)?;
                    return Ok((Found::Models(models), pieces));
                }
            };
            Ok((found, Samples::default()))
        })
    }

    /// What it finds for some tasks that span shards, given all their pieces.
    pub fn on_whole_tasks(&self, tasks: Samples, run: &Run) -> Result<Found> {
        let Self::Serve(shared, _) = self.inner() else { return Err(out_of_turn()) };
        Ok(Found::Models(vec![run.install(|| shared.serve(tasks, run))?]))
    }
}

impl Found {
    /// Adds what the same pass found in later shards.
    pub fn merge(&mut self, later: Self) -> Result<()> {
        match (self, later) {
            (Self::Counts(own), Self::Counts(more)) => own.merge(*more),
            (Self::Suspects(own), Self::Suspects(more)) => own.merge(*more),
            (Self::Sample(own), Self::Sample(more)) => own.merge(&more),
            (Self::Table(own), Self::Table(more)) => own.merge(&more),
            (Self::Models(own), Self::Models(more)) => {
                own.extend(more);
                Ok(())
            }
            _ => Err(out_of_turn()),
        }
    }
}

impl Outcome {
    /// The model, or an error if it is a plan.
    pub fn into_model(self) -> Result<FittedModel> {
        match self {
            Self::Model(model) => Ok(model),
            Self::Plan(_) => Err(Error::Options("these passes choose tasks, and fit no model".into())),
        }
    }

    /// The plan, or an error if it is a model.
    pub fn into_plan(self) -> Result<TaskPlan> {
        match self {
            Self::Plan(plan) => Ok(plan),
            Self::Model(_) => Err(Error::Options("these passes fit a model, and choose no tasks".into())),
        }
    }
}

fn out_of_turn() -> Error {
    Error::Options("the results of different passes were mixed; run each pass on every shard, in turn".into())
}
