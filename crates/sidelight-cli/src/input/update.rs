//! Finds the columns of a table that is added to a fitted model.

use std::collections::HashSet;

use clap::Args;
use sidelight::unstable::{AnyModel, RoleColumns};
use sidelight::{Error, Result, Run};

use super::{Feed, RolePositions, RowReader, Selection, TaskColumn, label_names, labels_of, models_for};
use crate::files::{TableFile, Want};
use crate::sheets::Sheets;

/// The columns that `partial-fit` reads beside the inputs.
#[derive(Debug, Args)]
#[command(next_help_heading = "Options")]
pub struct UpdateRoles {
    #[command(flatten)]
    task: TaskColumn,
    /// The column of labels, or one for each target [default: those that `fit` had for them, if the table has them]
    #[arg(long, value_name = "COLUMNS")]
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
    /// Each row's exposure, if the model's labels have one [default: the column that `fit` had for it]
    #[arg(long, value_name = "COLUMN")]
    exposure: Option<String>,
}

impl UpdateRoles {
    /// Finds the model's inputs in the table of the `feed`, and all that goes with each row.
    pub fn open(&self, feed: &Feed, all: &AnyModel, run: &Run) -> Result<RowReader> {
        let model = &all.models()[0];
        let Self { task, label, row_id, groups, sequence, time, sample_weight, exposure, .. } = self;
        let named = [label, row_id, groups, sequence, time, sample_weight, exposure, &task.task];
        let file = feed.file(model, named.into_iter().flatten(), run)?;
        let has_sheets = !self.sheets.labels.is_empty();
        let names = self.names(&model.columns, &file);
        let wanted = self.wanted_labels(all, &file)?;
        let targets: Vec<String> = wanted.iter().filter_map(|(name, _)| name.clone()).collect();
        let roles = RolePositions::find(&file, &names, task.find(model, &file)?, &targets)?;

        // A model that holds side data takes more of it, from a table that has all those columns.
        let side_names = file.index().names_holding(&model.given_side_names(all.names().unwrap_or_default()));
        let has_side = side_names.iter().all(|name| file.has(name));
        let side = if has_side { file.find_all(&side_names)? } else { Vec::new() };
        let mut selection = feed.select(model, &file, roles, &side)?;
        selection.side = side.into_iter().map(|column| (column, Want::Any)).collect();

        let has_name = label.is_some() || model.columns.label.is_some();
        if !has_name && model.coding().is_ok() && !self.unlabelled && !has_sheets {
            check_none_left(&file, &selection)?;
        }
        let mut sheets = self.sheets.clone();
        sheets.classes_in_fit =
            model.classes().filter(|_| !model.options().classes.is_empty()).map(<[String]>::to_vec);
        let (labels, file) =
            sheets.label_columns(file, wanted, selection.roles.row_id, &feed.reading, run)?;
        Selection { labels, ..selection }.open(file, run)
    }

    /// The name of each target whose labels are read, and how they are.
    fn wanted_labels(&self, all: &AnyModel, file: &TableFile) -> Result<Vec<(Option<String>, Want)>> {
        if self.label.is_some() {
            let names = label_names(file, self.label.as_deref())?;
            let models = models_for(all, &names)?;
            return Ok(names
                .into_iter()
                .zip(models)
                .map(|(name, model)| (Some(name), labels_of(model)))
                .collect());
        }
        let is_there = |name: &Option<String>| {
            !self.sheets.labels.is_empty() || name.as_ref().is_some_and(|name| file.has(name))
        };
        let usual = all.models().iter().map(|model| (model.columns.label.clone(), labels_of(model)));
        Ok(usual.filter(|(name, _)| is_there(name) && !self.unlabelled).collect())
    }

    /// The names that the flags give, and else those of the `usual` ones that the `file` has.
    fn names(&self, usual: &RoleColumns, file: &TableFile) -> RoleColumns {
        let name = |given: &Option<String>, usual: &Option<String>| {
            given.as_ref().or(usual.as_ref().filter(|name| file.has(name))).cloned()
        };
        RoleColumns {
            row_id: name(&self.row_id, &usual.row_id),
            groups: name(&self.groups, &usual.groups),
            sequence: name(&self.sequence, &usual.sequence),
            time: name(&self.time, &usual.time),
            sample_weight: name(&self.sample_weight, &usual.sample_weight),
            exposure: name(&self.exposure, &usual.exposure),
            ..RoleColumns::default()
        }
    }
}

/// Refuses to pass over a column that could hold the labels of a model that knows no name for theirs.
fn check_none_left(file: &TableFile, selection: &Selection) -> Result<()> {
    let read = selection.inputs.iter().chain(&selection.side).map(|(column, _)| *column);
    let used: HashSet<usize> = read.chain(selection.roles.all()).collect();
    let Some(column) = (0..file.width()).find(|column| !used.contains(column)) else { return Ok(()) };
    Err(Error::Options(format!(
        "{} has other columns than the model's, such as {:?}, and none is known to hold the labels; \
         name that one with --label, or add the rows with --unlabelled",
        file.name(),
        file.column_name(column)
    )))
}
