//! Task ids that combine several columns.

use numpy::{PyArray1, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sidelight::Categories;

use crate::errors::to_python;
use crate::inputs::NamesArgument;
use crate::json::to_json;
use crate::model::Model;

/// Each row's position among some ids.
type Codes<'py> = Bound<'py, PyArray1<u32>>;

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

/// Each row's position among the distinct ids of `task`, and their values in the order and the spelling of a `model`'s columns.
#[pyfunction]
pub fn split_tasks<'py>(
    py: Python<'py>,
    model: &Model,
    task: NamesArgument<'py>,
) -> PyResult<(Codes<'py>, Vec<Vec<String>>)> {
    let given = task.borrow()?.categories().map_err(to_python)?;
    let tasks = model.core.tasks().ok_or_else(|| PyValueError::new_err("the model has no tasks"))?;
    let ids = tasks.task_ids(Some(&given), given.len()).map_err(to_python)?;
    Ok((ids.codes().to_pyarray(py), split_ids(ids.levels().to_vec())))
}
