//! A table that streams through a model, a chunk at a time.

use std::borrow::Cow;
use std::ops::Range;
use std::path::PathBuf;

use clap::Args;
use sidelight::unstable::{Serving, UnseenTasks};
use sidelight::{Categories, Error, FittedModel, Labels, NewTasks, Result, Run, Table};

use super::{Known, Spanning, TaskColumn, TaskColumns, model_columns};
use crate::files::{Chunk, Field, Outputs, Reader, Request, TableFile, Want};

/// Rows in which new tasks are looked for at a time.
const PART_ROWS: usize = 1 << 16;

#[derive(Args)]
pub struct Feed {
    /// A model that Sidelight saved
    pub model: PathBuf,
    /// The rows: CSV or TSV, perhaps gzipped, Parquet or .xlsx; - is standard input
    table: PathBuf,
    #[command(flatten)]
    known: Known,
}

/// Which model the rows of many tasks get.
#[derive(Args)]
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

/// The columns that a command reads beside the model's inputs.
#[derive(Default)]
pub struct Roles {
    pub task: TaskColumns,
    pub label: Option<usize>,
    pub weight: Option<usize>,
    /// Those that are copied as they were typed.
    pub ids: Vec<usize>,
}

/// An open [`Feed`].
pub struct Source<'a> {
    model: &'a FittedModel,
    reader: Reader,
    /// Where the inputs and the other roles are in a chunk.
    features: Range<usize>,
    roles: Roles,
    /// `None` until new tasks have been served, and so for the pooled model.
    unseen: Option<UnseenTasks>,
    /// Where to warn of the first task that gets the pooled model because it is not known.
    warning: Option<Run>,
}

/// One chunk.
pub struct Rows<'a> {
    pub inputs: Table<'static>,
    pub task: Option<Categories>,
    pub labels: Option<Labels>,
    pub weights: Option<Vec<f64>>,
    pub ids: Vec<Field>,
    model: &'a FittedModel,
    unseen: Option<&'a UnseenTasks>,
}

impl Feed {
    /// For results that replace neither file.
    pub fn outputs(&self) -> Outputs {
        Outputs::beside([&self.model, &self.table])
    }

    /// Opens the table, which should have the `named` columns too.
    pub fn file(&self, model: &FittedModel, named: &[String], run: &Run) -> Result<TableFile> {
        self.known.open(&self.table, model.preprocessor(), named, run)
    }

    /// Refuses a `flag` that was given for a side model, and is only for many tasks.
    pub fn refuse_for_side(&self, model: &FittedModel, flag: Option<&str>) -> Result<()> {
        match (model.tasks(), flag) {
            (None, Some(flag)) => Err(Error::Options(format!(
                "{} is one model for all rows; leave out {flag}",
                self.model.display()
            ))),
            _ => Ok(()),
        }
    }

    /// Finds the model's inputs in the `file`, beside the columns that have these `roles`.
    pub fn open<'a>(
        &self,
        model: &'a FittedModel,
        file: TableFile,
        roles: Roles,
        run: &Run,
    ) -> Result<Source<'a>> {
        let (Roles { task, label, weight, ids }, mut request) = (roles, Request::default());
        let taken: Vec<usize> =
            ids.iter().copied().chain(task.positions()).chain(label).chain(weight).collect();
        let features = request.many(model_columns(&file, model.preprocessor(), &self.known, &taken)?);
        let classes = model.classes();
        let roles = Roles {
            task: task.request(&mut request, &Want::tasks_of(model)),
            label: label.map(|column| {
                request.one(column, classes.map_or(Want::Numbers, |all| Want::Categories(all.into())))
            }),
            weight: weight.map(|column| request.one(column, Want::Numbers)),
            ids: request.many(ids.into_iter().map(|column| (column, Want::Text))).collect(),
        };
        Ok(Source { model, reader: file.reader(request, run)?, features, roles, unseen: None, warning: None })
    }
}

impl Roles {
    fn take<'a>(
        &self,
        chunk: &mut Chunk,
        features: Range<usize>,
        model: &'a FittedModel,
        unseen: Option<&'a UnseenTasks>,
    ) -> Result<Rows<'a>> {
        Ok(Rows {
            ids: self.ids.iter().map(|&at| Field::Names(chunk.names(at))).collect(),
            inputs: chunk.table(features)?,
            task: self.task.take(chunk)?,
            labels: self.label.map(|at| chunk.labels(at)).transpose()?,
            weights: self.weight.map(|at| chunk.numbers(at)),
            model,
            unseen,
        })
    }
}

impl Rows<'_> {
    /// The model, ready for these rows.
    pub fn serving(&self) -> Result<Serving<'_>> {
        let (Some(model), Some(unseen)) = (self.model.tasks(), self.unseen) else {
            return Ok(Serving::pooled(self.model, &self.inputs));
        };
        Ok(Serving::of_tasks(
            self.model,
            &self.inputs,
            model.task_ids(self.task.as_ref(), self.inputs.rows())?,
            Cow::Borrowed(unseen),
        ))
    }
}

impl Source<'_> {
    /// Gives the rows their tasks' models, unless the `choice` is the pooled one. Adapting to the tasks that the model does
    /// not know takes a first pass over all their rows.
    pub fn serve_tasks(&mut self, choice: &TaskChoice, run: &Run) -> Result<()> {
        let (Some(model), false) = (self.model.tasks(), choice.pooled) else { return Ok(()) };
        if choice.new_tasks != Some(NewTasks::Adapt) {
            self.unseen = Some(UnseenTasks::default());
            self.warning = Some(run.clone());
            return Ok(());
        }
        let (cells, quiet) = (self.reader.file().rough_cells().unwrap_or(0), run.without_progress());
        let (mut pieces, mut first_row) = (Spanning::new(cells as usize)?, 0);
        let roles = Roles { task: self.roles.task.clone(), ..Roles::default() };
        self.reader.each_part("looking for new tasks", false, PART_ROWS, |mut chunk| {
            let Rows { inputs, task, .. } =
                roles.take(&mut chunk, self.features.clone(), self.model, None)?;
            let found = run.install(|| {
                model.sample_unseen(
                    &inputs,
                    &*model.task_ids(task.as_ref(), inputs.rows())?,
                    first_row,
                    &quiet,
                )
            });
            first_row += chunk.rows();
            pieces.add(found.map_err(|error| chunk.places.locate(error))?)
        })?;
        self.unseen =
            Some(UnseenTasks::joined(pieces.each(run, |samples| model.serve_unseen(samples, run))?, run));
        Ok(())
    }

    /// The last pass, which is shown as this `stage`. It returns the number of rows.
    pub fn each(mut self, stage: &str, mut work: impl FnMut(Rows<'_>) -> Result<()>) -> Result<usize> {
        let mut count = 0;
        for chunk in self.reader.chunks(stage, true)? {
            let mut chunk = chunk?;
            let rows =
                self.roles.take(&mut chunk, self.features.clone(), self.model, self.unseen.as_ref())?;
            if let (Some(model), Some(run)) = (self.model.tasks(), &self.warning) {
                let ids = model
                    .task_ids(rows.task.as_ref(), rows.inputs.rows())
                    .map_err(|error| chunk.places.locate(error))?;
                if model.warn_of_unseen(&ids, run) {
                    self.warning = None;
                }
            }
            work(rows).map_err(|error| chunk.places.locate(error))?;
            count += chunk.rows();
        }
        Ok(count)
    }
}
