//! The library's spelling of values, matching of names and reading of numbers, for what Python converts.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use sidelight::unstable::NameIndex;
use sidelight::{ColumnType, ValueKind};

use crate::errors::to_python;
use crate::inputs::TableArgument;
use crate::json::from_word;
use crate::model::Model;

/// The one spelling of each value of this `kind`, as Python `printed` it.
#[pyfunction]
pub fn spell(printed: Vec<String>, kind: &str) -> PyResult<Vec<String>> {
    let kind: ValueKind = from_word(kind)?;
    Ok(printed.into_iter().map(|value| kind.spell(value)).collect())
}

/// What all spellings of a text value share.
#[pyfunction]
pub fn value_key(text: &str) -> String {
    sidelight::unstable::value_key(text).into_owned()
}

/// What all spellings of a column's name share.
#[pyfunction]
pub fn name_key(name: &str) -> String {
    sidelight::unstable::name_key(name)
}

/// The position of each of the `wanted` columns among `names`, if it is there.
#[pyfunction]
pub fn find_names(names: Vec<String>, wanted: Vec<String>) -> PyResult<Vec<Option<usize>>> {
    let index = NameIndex::new(names);
    wanted
        .iter()
        .map(|name| index.has(name).then(|| index.find(name)).transpose().map_err(to_python))
        .collect()
}

/// Whether a `wildcard` stands for any of these `names`.
#[pyfunction]
pub fn matches_any(wildcard: &str, names: Vec<String>) -> bool {
    let wildcard = sidelight::unstable::Wildcard::new(wildcard);
    names.iter().any(|name| wildcard.matches(name))
}

/// The columns that a `model` reads in a table with these `names`; none if it finds them by position.
#[pyfunction]
pub fn input_names(model: &Model, names: Vec<String>) -> Vec<String> {
    model.core.preprocessor().names_in(&NameIndex::new(names))
}

/// Refuses a word that is no type of column.
#[pyfunction]
pub fn check_column_type(word: &str) -> PyResult<()> {
    from_word::<ColumnType>(word).map(drop)
}

/// The first column of a table as numbers, which may be written as amounts or dates.
#[pyfunction]
pub fn read_numbers<'py>(py: Python<'py>, table: TableArgument<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
    Ok(table.borrow()?.read_numbers(0).map_err(to_python)?.into_pyarray(py))
}
