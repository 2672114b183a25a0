//! Task ids that combine several columns.

use numpy::{PyArray1, ToPyArray};
use pyo3::prelude::*;
use sidelight::Categories;

use crate::errors::to_python;
use crate::inputs::NamesArgument;
use crate::json::to_json;

/// The fields of `_names.Combined` for these named `columns`.
#[pyfunction]
pub fn combine_columns<'py>(
    py: Python<'py>,
    columns: Vec<(String, NamesArgument<'py>)>,
) -> PyResult<(Bound<'py, PyArray1<u32>>, Vec<String>, String)> {
    let mut values = Vec::new();
    for (_, column) in &columns {
        values.push(column.borrow()?.categories().map_err(to_python)?);
    }
    let names = columns.iter().map(|(name, _)| name.as_str());
    let ids = Categories::from_columns(names.zip(&values)).map_err(to_python)?;
    Ok((ids.codes().to_pyarray(py), ids.levels().to_vec(), to_json(&ids.id_columns())?))
}

/// The id of one combination.
#[pyfunction]
pub fn join_id(values: Vec<String>) -> String {
    Categories::join_id(values)
}

/// The values in each of these combined ids.
#[pyfunction]
pub fn split_ids(ids: Vec<String>) -> Vec<Vec<String>> {
    ids.iter().map(|id| Categories::split_id(id)).collect()
}
