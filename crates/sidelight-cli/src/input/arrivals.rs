//! Rows of tasks, for a fitted model of many tasks.

use std::path::{Path, PathBuf};

use clap::Args;
use sidelight::{Categories, Error, Labels, Model, Result, Run, Table, TaskModel};

use super::{Known, model_columns};
use crate::files::{Places, Request, TableFile, Want};

/// The column of task ids.
#[derive(Debug, Args)]
pub struct TaskColumn {
    /// Each row's task [default: the column that `fit` had for it]
    #[arg(long, alias = "task-column", value_name = "COLUMN")]
    pub task: Option<String>,
}

impl TaskColumn {
    /// The column; `None` only if all rows in fit were one task.
    pub fn find(&self, model: &TaskModel, file: &TableFile) -> Result<Option<usize>> {
        match self.task.as_deref().or(model.task_column()) {
            Some(name) => file.find(name).map(Some),
            None if model.assignments().tasks().len() == 1 => Ok(None),
            None if file.has("task") => file.find("task").map(Some),
            None => {
                Err(Error::Options("the model has many tasks; name each row's with --task COLUMN".into()))
            }
        }
    }
}

pub fn load_tasks(path: &Path) -> Result<TaskModel> {
    match Model::load(path)? {
        Model::Tasks(model) => Ok(model),
        _ => Err(Error::Options(format!(
            "{} is not a model of many tasks; fit one with --task",
            path.display()
        ))),
    }
}

#[derive(Debug, Args)]
pub struct Arrivals {
    /// A model of many tasks
    pub model: PathBuf,
    /// The rows: CSV, TSV or Parquet, perhaps gzipped; - is standard input
    pub table: PathBuf,
    #[command(flatten)]
    column: TaskColumn,
    #[command(flatten)]
    known: Known,
}

pub struct ArrivedRows {
    pub features: Table<'static>,
    pub task: Option<Categories>,
    pub labels: Option<Labels>,
    pub places: Places,
}

impl Arrivals {
    /// Reads the model's columns and each row's task; and if `label` is given, the labels: from the column that
    /// it names, or else from the one that the model was fitted on.
    pub fn read(&self, model: &TaskModel, label: Option<&Option<String>>, run: &Run) -> Result<ArrivedRows> {
        let inputs = &model.tutor.reader.preprocessor;
        let named: Vec<String> =
            self.column.task.iter().chain(label.into_iter().flatten()).cloned().collect();
        let file = self.known.open(&self.table, inputs, &named, run)?;
        let usual = model.label_column().filter(|name| file.has(name));
        let label = label.and_then(|given| given.as_deref().or(usual));
        let (task, label) = (self.column.find(model, &file)?, label.map(|name| file.find(name)).transpose()?);
        let taken: Vec<usize> = task.into_iter().chain(label).collect();
        let mut request = Request::default();
        let features = request.many(model_columns(&file, inputs, &self.known, &taken)?);
        let task = task.map(|column| request.one(column, Want::Ids));
        let label = label.map(|column| {
            request.one(
                column,
                model.classes().map_or(Want::Numbers, |classes| Want::Categories(classes.into())),
            )
        });
        let mut chunk = file.reader(request, run)?.read_all()?;
        Ok(ArrivedRows {
            features: chunk.table(features)?.without_names(),
            task: task.map(|at| chunk.ids(at)).transpose()?,
            labels: label.map(|at| chunk.labels(at)).transpose()?,
            places: chunk.places,
        })
    }
}
