//! The column of task ids, or the several columns that make them up.

use clap::Args;
use sidelight::unstable::TaskInInputs;
use sidelight::{Categories, Error, FittedModel, Id, Result};

use crate::files::{Chunk, Request, TableFile, Want};

/// The position and the name of each, in a file or in a chunk. It is empty if the rows have no tasks.
#[derive(Debug, Clone, Default)]
pub struct TaskColumns(Vec<(usize, String)>);

impl TaskColumns {
    /// Those that `--task` names, with commas between.
    pub fn named(file: &TableFile, flag: Option<&str>) -> Result<Self> {
        match flag {
            None => Ok(Self::default()),
            Some(name) if file.has(name) => Self::find(file, [name]),
            Some(names) => Self::find(file, names.split(',')),
        }
    }

    fn find<'a>(file: &TableFile, names: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let find = |name: &str| file.find(name).map(|column| (column, file.column_name(column).to_owned()));
        names.into_iter().map(find).collect::<Result<_>>().map(Self)
    }

    /// Their positions.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|(position, _)| *position)
    }

    /// Adds these columns of a file to `request`, and returns where they will be in a chunk.
    pub fn request(&self, request: &mut Request, want: &Want) -> Self {
        Self(self.0.iter().map(|(column, name)| (request.one(*column, want.clone()), name.clone())).collect())
    }

    /// Takes each row's task out of a `chunk`.
    pub fn take(&self, chunk: &mut Chunk) -> Result<Option<Categories>> {
        let mut columns = self.positions().map(|position| chunk.ids(position)).collect::<Result<Vec<_>>>()?;
        if columns.len() <= 1 {
            return Ok(columns.pop());
        }
        let names = self.0.iter().map(|(_, name)| name.as_str());
        Categories::from_columns(names.zip(&columns)).map(Some)
    }
}

/// The flag that names them for a fitted model.
#[derive(Debug, Default, Args)]
pub struct TaskColumn {
    /// Each row's task [default: the columns that `fit` had for it]
    #[arg(long, value_name = "COLUMNS", help_heading = "Options")]
    pub task: Option<String>,
}

impl TaskColumn {
    /// The columns that it names, or else those that `model` was fitted with. There are none only if it has one task.
    pub fn find(&self, model: &FittedModel, file: &TableFile) -> Result<TaskColumns> {
        let flag = self.task.as_deref();
        let Some(tasks) = model.tasks() else { return Ok(TaskColumns::default()) };
        let id_columns = tasks.assignments().id_columns();
        if flag.is_none() && id_columns.first().is_some_and(|column| !column.name.is_empty()) {
            return TaskColumns::find(file, id_columns.iter().map(|column| column.name.as_str()));
        }
        let in_python = match &model.columns.task_in_inputs {
            Some(TaskInInputs::One(column)) => std::slice::from_ref(column),
            Some(TaskInInputs::Several(columns)) => columns,
            None => &[],
        };
        let in_python = if let [Id::Text(name)] = in_python { Some(name.as_str()) } else { None };
        match flag.or(model.columns.task.as_deref()).or(in_python) {
            Some(names) => TaskColumns::named(file, Some(names)),
            None if tasks.assignments().tasks().len() == 1 => Ok(TaskColumns::default()),
            None if file.has("task") => TaskColumns::find(file, ["task"]),
            None => {
                Err(Error::Options("the model has many tasks; name each row's with --task COLUMN".into()))
            }
        }
    }
}
