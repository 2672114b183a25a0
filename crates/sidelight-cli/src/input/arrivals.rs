//! Further rows for a fitted model.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use clap::Args;

use sidelight::{Error, FittedModel, Model, Result, Run, TaskModel};

use super::training::TrainingRows;
use super::{Known, TaskColumns, model_columns};
use crate::files::{Request, TableFile, Want};
use crate::sheets::Sheets;

/// The column of task ids.
#[derive(Debug, Args)]
pub struct TaskColumn {
    /// Each row's task [default: the columns that `fit` had for it]
    #[arg(long, value_name = "COLUMNS")]
    pub task: Option<String>,
}

impl TaskColumn {
    /// The columns. There are none only if all rows in fit were one task.
    pub fn find(&self, model: &FittedModel, file: &TableFile) -> Result<TaskColumns> {
        TaskColumns::for_model(file, self.task.as_deref(), model)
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
    /// A model that Sidelight saved
    pub model: PathBuf,
    /// The rows: CSV or TSV, perhaps gzipped, Parquet or .xlsx; - is standard input
    pub table: PathBuf,
    #[command(flatten)]
    column: TaskColumn,
    #[command(flatten)]
    known: Known,
}

/// The columns that only `partial-fit` reads.
#[derive(Debug, Args)]
#[command(next_help_heading = "Options")]
pub struct Labelling {
    /// The column of labels [default: the one that `fit` had for them, if the table has it]
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    #[command(flatten)]
    pub sheets: Sheets,
    /// Add the rows without labels, whatever other columns the table has
    #[arg(long, conflicts_with_all = ["label", "labels"])]
    unlabelled: bool,
    /// Each row's id within its task. A label replaces an earlier one with the same id, and is otherwise added
    /// [default: the column that the model last had for it, if the table has it]
    #[arg(long, visible_alias = "id", value_name = "COLUMN")]
    pub row_id: Option<String>,
    /// Each row's group [default: the column that `fit` had for it, if the table has it]
    #[arg(long, value_name = "COLUMN")]
    groups: Option<String>,
    /// Each row's episode [default: the column that `fit` had for it, if the table has it]
    #[arg(long, value_name = "COLUMN")]
    sequence: Option<String>,
    /// Each row's time, if the model's labels have one [default: the column that `fit` had for it]
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// How much each label counts [default: the column that `fit` had for it, if the table has it]
    #[arg(long, value_name = "COLUMN")]
    sample_weight: Option<String>,
}

impl Labelling {
    /// The columns of labels, row ids, groups, episodes, times and weights.
    fn find(&self, model: &FittedModel, file: &TableFile) -> Result<[Option<usize>; 6]> {
        let find = |given: &Option<String>, usual: &Option<String>| {
            let name = given.as_ref().or(usual.as_ref().filter(|name| file.has(name)));
            name.map(|name| file.find(name)).transpose()
        };
        let given = self.label.clone().filter(|name| file.has(name) || self.sheets.labels.is_empty());
        let label = if self.unlabelled { None } else { find(&given, &model.columns.label)? };
        let columns = &model.columns;
        Ok([
            label,
            find(&self.row_id, &columns.row_id)?,
            find(&self.groups, &columns.groups)?,
            find(&self.sequence, &columns.sequence)?,
            find(&self.time, &columns.time)?,
            find(&self.sample_weight, &columns.sample_weight)?,
        ])
    }

    /// Refuses to pass over a column that could hold the labels of a model that knows no name for theirs. `used`
    /// are the columns that have another role.
    fn check_none_left(&self, file: &TableFile, used: &HashSet<usize>) -> Result<()> {
        match (0..file.width()).find(|column| !used.contains(column)) {
            Some(column) if !self.unlabelled && self.sheets.labels.is_empty() => {
                Err(Error::Options(format!(
                    "{} has other columns than the model's, such as {:?}, and none is known to hold the labels; \
                 name that one with --label, or add the rows with --unlabelled",
                    file.name(),
                    file.column_name(column)
                )))
            }
            _ => Ok(()),
        }
    }
}

impl Arrivals {
    /// Reads the model's columns and each row's task; and with `labelling`, all that goes with its label.
    pub fn read(
        &self,
        model: &FittedModel,
        labelling: Option<&Labelling>,
        run: &Run,
    ) -> Result<TrainingRows> {
        let inputs = model.preprocessor();
        let flags = labelling.into_iter().flat_map(|flags| {
            [&flags.label, &flags.row_id, &flags.groups, &flags.sequence, &flags.time, &flags.sample_weight]
        });
        let named: Vec<String> = flags.chain([&self.column.task]).flatten().cloned().collect();
        let file = self.known.open(&self.table, inputs, &named, run)?;
        let task = self.column.find(model, &file)?;
        let [label, row_id, groups, sequence, time, sample_weight] =
            labelling.map(|flags| flags.find(model, &file)).transpose()?.unwrap_or_default();
        // A model that holds side data takes more of it, from a table that has all those columns.
        let side_names = model.side_names().map(|names| file.index().names_holding(names));
        let side_names =
            side_names.filter(|names| labelling.is_some() && names.iter().all(|name| file.has(name)));
        let side = file.find_all(&side_names.unwrap_or_default())?;
        let taken: Vec<usize> = [label, row_id, groups, sequence, time, sample_weight]
            .into_iter()
            .flatten()
            .chain(task.positions())
            .chain(side.iter().copied())
            .collect();
        let features = model_columns(&file, inputs, &self.known, &taken)?;
        if let (Some(flags), None, None) =
            (labelling.filter(|_| model.coding().is_ok()), label, &model.columns.label)
        {
            flags.check_none_left(&file, &features.iter().map(|pair| pair.0).chain(taken).collect())?;
        }
        let want = model.classes().map_or(Want::Numbers, |classes| Want::Categories(classes.into()));
        let (answers, file) = match labelling {
            Some(flags) => {
                let name = flags.label.as_ref().or(model.columns.label.as_ref()).map(String::as_str);
                flags.sheets.read(file, (name, row_id), &want, self.known.reading(), run)?
            }
            None => (None, file),
        };
        let mut request = Request::default();
        let features = request.many(features);
        let side = request.many(side.into_iter().map(|column| (column, Want::Any)));
        let [row_id, groups, sequence] =
            [row_id, groups, sequence].map(|column| column.map(|column| request.one(column, Want::Ids)));
        let [time, sample_weight] =
            [time, sample_weight].map(|column| column.map(|column| request.one(column, Want::Numbers)));
        let task = task.request(&mut request, &Want::tasks_of(model));
        let label = label.filter(|_| answers.is_none()).map(|column| request.one(column, want));
        let mut chunk = file.reader(request, run)?.read_all()?;
        Ok(TrainingRows {
            features: chunk.table(features)?,
            side: (!side.is_empty()).then(|| chunk.table(side)).transpose()?,
            task: task.take(&mut chunk)?,
            labels: match answers {
                Some(answers) => Some(answers.of(0..chunk.rows())?),
                None => label.map(|at| chunk.labels(at)).transpose()?,
            },
            row_id: row_id.map(|at| chunk.ids(at)).transpose()?,
            groups: groups.map(|at| chunk.ids(at)).transpose()?,
            sequence: sequence.map(|at| chunk.ids(at)).transpose()?,
            time: time.map(|at| chunk.numbers(at)),
            sample_weight: sample_weight.map(|at| chunk.numbers(at)),
            places: chunk.places,
        })
    }
}
