//! A table for a fitted model, which knows its columns.

use std::path::Path;

use clap::Args;
use sidelight::unstable::cell::SERIAL_OF_1970;
use sidelight::unstable::{NameIndex, Preprocessor};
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
        Some(_) => file.find_all(&inputs.names_in(file.index()))?,
        None => file.select_or_rest(&flags.features, taken)?,
    };
    // The library splits lists and gathers vectors, and refuses columns that do not add up.
    let has_vectors = columns.iter().any(|&column| file.holds_lists(column))
        || (0..inputs.columns()).any(|column| inputs.column_type(column) == ColumnType::Vector);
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
        (_, Some((mean, format))) => Want::Dates(mean, format.map(String::from)),
        (ColumnType::Number, _) if could_be_serials(column) => Want::Serials,
        (ColumnType::Number, _) => Want::Numbers,
        (ColumnType::Vector, _) => Want::Any,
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
