//! A table for a fitted model, which knows its columns.

use std::path::PathBuf;

use clap::Args;
use sidelight::unstable::cell::SERIAL_OF_1970;
use sidelight::unstable::{NameIndex, Preprocessor};
use sidelight::{ColumnType, Error, FittedModel, Result, Run};
use sidelight_report::text::counted;

use super::{RolePositions, Selection};
use crate::files::{Outputs, Reading, TableFile, Want};

/// A model, and a table with its inputs.
#[derive(Args)]
pub struct Feed {
    /// A model that Sidelight saved
    pub model: PathBuf,
    /// The rows: CSV or TSV, perhaps gzipped, Parquet, .xlsx or a folder of images; - is standard input
    pub table: PathBuf,
    /// For a model that was fitted on unnamed columns: its inputs, in order [default: every other column]
    #[arg(long, value_name = "COLUMNS")]
    features: Vec<String>,
    #[command(flatten)]
    pub reading: Reading,
}

impl Feed {
    /// For results that replace neither file.
    pub fn outputs(&self) -> Outputs {
        Outputs::beside([&self.model, &self.table])
    }

    /// Opens the table, which should have the model's columns and the `named` ones.
    pub fn file<'a>(
        &'a self,
        model: &'a FittedModel,
        named: impl IntoIterator<Item = &'a String>,
        run: &Run,
    ) -> Result<TableFile> {
        let inputs = model.preprocessor().names().unwrap_or(&self.features);
        TableFile::open(&self.table, &self.reading, named.into_iter().chain(inputs), run)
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

    /// The column of exposures in the `file`, if the model needs one: that which is `given`, or that of its fit.
    pub fn exposure(
        &self,
        model: &FittedModel,
        file: &TableFile,
        given: Option<&String>,
    ) -> Result<Option<usize>> {
        let name = given.or(model.columns.exposure.as_ref());
        if name.is_none() && model.options().has_exposure {
            return Err(Error::Options(
                "the model was fitted with an exposure; name its column with --exposure".into(),
            ));
        }
        model.check_exposure(name.is_some())?;
        name.map(|name| file.find(name)).transpose()
    }

    /// The model's inputs in the `file`, and the columns that have these `roles`, but for any labels. The `others` are no inputs either.
    pub fn select(
        &self,
        model: &FittedModel,
        file: &TableFile,
        roles: RolePositions,
        others: &[usize],
    ) -> Result<Selection> {
        let taken = [&roles.all(), others].concat();
        Ok(Selection {
            inputs: model_columns(file, model.preprocessor(), &self.features, &taken)?,
            image_shape: None,
            side: Vec::new(),
            roles,
            labels: Vec::new(),
            task: Want::tasks_of(model),
            copied: Vec::new(),
        })
    }
}

/// Each of the model's columns, and how it is read. Wildcards pass over the columns that are `taken`.
fn model_columns(
    file: &TableFile,
    inputs: &Preprocessor,
    features: &[String],
    taken: &[usize],
) -> Result<Vec<(usize, Want)>> {
    let columns = match inputs.names() {
        Some(_) => file.find_all(&inputs.names_in(file.index()))?,
        None => file.select_or_rest(features, taken)?,
    };
    // The library splits lists and gathers vectors, and refuses columns that do not add up.
    let has_vectors = columns.iter().any(|&column| file.holds_lists(column))
        || (0..inputs.columns())
            .any(|column| matches!(inputs.column_type(column), ColumnType::Vector | ColumnType::Signal));
    if columns.len() != inputs.columns() && !has_vectors && inputs.names().is_none() {
        return Err(Error::Input(format!(
            "the model takes {} by position, but {} has {}; choose them with --features",
            counted(inputs.columns(), "column"),
            file.name(),
            columns.len()
        )));
    }
    // The day 20,000 after 1970 is in 2024.
    let could_be_serials =
        |column| inputs.distance(column, 20_000.0 + SERIAL_OF_1970) < inputs.distance(column, 20_000.0);
    let want = |column: usize| match (inputs.column_type(column), inputs.dates(column)) {
        (_, Some((mean, format, calendar))) => Want::Dates(mean, format.map(String::from), calendar),
        (ColumnType::Number, _) => match inputs.unit(column) {
            Some(unit) => Want::Amounts(unit.into()),
            None if could_be_serials(column) => Want::Serials,
            None => Want::Numbers,
        },
        (ColumnType::Vector | ColumnType::Signal, _) => Want::Any,
        (ColumnType::Category, _) => Want::Categories(inputs.levels(column).into()),
        _ => Want::Words,
    };
    let names = inputs.names().map(|names| NameIndex::new(names.to_vec()));
    let is_in_order = columns.len() == inputs.columns() && (names.is_none() || !has_vectors);
    let wanted = |(place, &column): (usize, &usize)| {
        let own = if is_in_order {
            Some(place)
        } else {
            names.as_ref().and_then(|names| names.find(file.column_name(column)).ok())
        };
        match own {
            _ if file.holds_lists(column) => (column, Want::Any),
            Some(own) => (column, want(own)),
            None if names.is_some() => (column, Want::Numbers),
            None => (column, Want::Any),
        }
    };
    Ok(columns.iter().enumerate().map(wanted).collect())
}
