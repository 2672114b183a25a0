//! A table for a fitted model, which knows its columns.

use std::path::Path;

use clap::Args;
use sidelight::unstable::Preprocessor;
use sidelight::unstable::cell::SERIAL_OF_1970;
use sidelight::{ColumnType, Error, Result, Run};
use sidelight_report::text::counted;

use crate::files::{Reading, TableFile, Want};

/// How to find a model's inputs in a table.
#[derive(Debug, Args)]
pub struct Known {
    /// For a model that was fitted on unnamed columns: its inputs, in order [default: every other column]
    #[arg(long, value_name = "COLUMNS")]
    features: Vec<String>,
    #[command(flatten)]
    reading: Reading,
}

impl Known {
    pub fn reading(&self) -> &Reading {
        &self.reading
    }

    /// Opens a table that should have the model's columns, and these others.
    pub fn open(
        &self,
        path: &Path,
        inputs: &Preprocessor,
        others: &[String],
        run: &Run,
    ) -> Result<TableFile> {
        TableFile::open(
            path,
            &self.reading,
            others.iter().chain(inputs.names().unwrap_or(&self.features)),
            run,
        )
    }
}

/// Each of the model's columns, and how it is read. Wildcards pass over the columns that are `taken`.
pub fn model_columns(
    file: &TableFile,
    inputs: &Preprocessor,
    flags: &Known,
    taken: &[usize],
) -> Result<Vec<(usize, Want)>> {
    let columns = match inputs.names() {
        Some(names) => file.find_all(names)?,
        None => file.select_or_rest(&flags.features, taken)?,
    };
    if columns.len() != inputs.columns() {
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
        (_, Some((mean, format))) => Want::Dates(mean, format.map(String::from)),
        (ColumnType::Number, _) if could_be_serials(column) => Want::Serials,
        (ColumnType::Number, _) => Want::Numbers,
        (ColumnType::Category, _) => Want::Categories(inputs.levels(column).into()),
        _ => Want::Words,
    };
    Ok(columns.into_iter().zip((0..).map(want)).collect())
}
