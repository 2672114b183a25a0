//! A table that streams through a model, a chunk at a time.

use std::borrow::Cow;

use clap::Args;
use sidelight::unstable::{Serving, TaskPart, UnseenTasks};
use sidelight::{FittedModel, Model, NewTasks, Result, Run};

use super::{RowReader, Spanning, TableRows, TaskColumn, TaskColumns};
use crate::files::{Field, TableFile};

/// Which model the rows of many tasks get.
#[derive(Default, Args)]
#[command(next_help_heading = "Options")]
pub struct TaskChoice {
    #[command(flatten)]
    column: TaskColumn,
    /// Use the model that pools all tasks, for rows whose task is not known
    #[arg(long, conflicts_with = "task")]
    pooled: bool,
    /// What a task that the model has not seen gets: the `pooled` model, or with `adapt` one of its own, if its rows in
    /// the table are a fair sample of it [default: pooled]
    #[arg(long, value_name = "HOW", conflicts_with = "pooled")]
    new_tasks: Option<NewTasks>,
}

impl TaskChoice {
    /// One of its flags that was given.
    pub fn given_flag(&self) -> Option<&'static str> {
        let flags = [
            (self.pooled, "--pooled"),
            (self.column.task.is_some(), "--task"),
            (self.new_tasks.is_some(), "--new-tasks"),
        ];
        flags.into_iter().find_map(|(is_given, flag)| is_given.then_some(flag))
    }

    /// The column of tasks, if the rows need one.
    pub fn column(&self, model: &FittedModel, file: &TableFile) -> Result<TaskColumns> {
        if self.pooled { Ok(TaskColumns::default()) } else { self.column.find(model, file) }
    }
}

/// A table, and the models that its rows get: one for each target.
pub struct Stream<'a> {
    /// With each, the models of the tasks that its fit did not see; `None` if all rows get the pooled model.
    models: Vec<(&'a FittedModel, Option<UnseenTasks>)>,
    table: RowReader,
    /// Whether to warn of the first task that gets the pooled model because it is not known.
    warns: bool,
}

impl<'a> Stream<'a> {
    /// Gives the rows their tasks' models, unless the `choice` is the pooled one.
    pub fn new(
        models: impl IntoIterator<Item = &'a Model>,
        mut table: RowReader,
        choice: &TaskChoice,
        run: &Run,
    ) -> Result<Self> {
        let adapts = choice.new_tasks == Some(NewTasks::Adapt);
        let with_unseen = |model: &'a Model| {
            let unseen = match model.tasks().filter(|_| !choice.pooled) {
                Some(tasks) if adapts => Some(adapt_to_unseen(tasks, &mut table, run)?),
                Some(_) => Some(UnseenTasks::default()),
                None => None,
            };
            Ok((&**model, unseen))
        };
        let models = models.into_iter().map(with_unseen).collect::<Result<_>>()?;
        Ok(Self { models, table, warns: !adapts })
    }

    /// The last pass, which is shown as this `stage`. `work` gets the models, ready for each chunk; its rows; and the columns
    /// that are copied. It returns the number of rows.
    pub fn each(
        mut self,
        stage: &str,
        run: &Run,
        mut work: impl FnMut(&[Serving<'_>], &TableRows, Vec<Field>) -> Result<()>,
    ) -> Result<usize> {
        self.table.each_chunk(stage, |rows| {
            let copied = std::mem::take(&mut rows.copied);
            let mut servings = Vec::new();
            for (model, unseen) in &self.models {
                let serving = match model.tasks().zip(unseen.as_ref()) {
                    None => Serving::pooled(model, &rows.inputs),
                    Some((tasks, unseen)) => {
                        let ids = tasks.task_ids(rows.task.as_ref(), rows.inputs.rows())?;
                        if self.warns && tasks.warn_of_unseen(&ids, run) {
                            self.warns = false;
                        }
                        Serving::of_tasks(model, &rows.inputs, ids, Cow::Borrowed(unseen))
                    }
                };
                servings.push(serving.with_exposure(rows.exposure.as_deref())?);
            }
            work(&servings, rows, copied)
        })
    }
}

/// The models of the tasks that `model` does not know, from a first pass over all their rows.
fn adapt_to_unseen(model: &TaskPart, table: &mut RowReader, run: &Run) -> Result<UnseenTasks> {
    let quiet = run.without_progress();
    let mut pieces = Spanning::new(table.file().rough_cells().unwrap_or(0) as usize)?;
    table.each_part("looking for new tasks", false, |rows, first_row| {
        let ids = model.task_ids(rows.task.as_ref(), rows.inputs.rows())?;
        pieces.add(run.install(|| model.sample_unseen(&rows.inputs, &ids, first_row, &quiet))?)
    })?;
    Ok(UnseenTasks::joined(pieces.each(run, |samples| model.serve_unseen(samples, run))?, run))
}
