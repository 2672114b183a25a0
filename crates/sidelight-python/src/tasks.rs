//! Comparing and choosing tasks.

use numpy::PyArray2;
use pyo3::prelude::*;
use sidelight::{DiscrepancyOptions, SelectOptions};

use crate::assignments::{Assignments, Owner};
use crate::dataset::DatasetArgument;
use crate::job::Job;
use crate::json::{from_json, to_json};

#[pyfunction]
pub fn select_tasks(
    data: DatasetArgument<'_>,
    k: usize,
    options: &str,
    job: Job<'_>,
) -> PyResult<Assignments> {
    let options: SelectOptions = from_json(options)?;
    Ok(Assignments(Owner::Plan(
        data.run(&job, |data, run| sidelight::select_tasks(data, k, &options, run))?.into(),
    )))
}

/// The ids, their kind and the estimate as JSON, and the matrix.
#[pyfunction]
pub fn discrepancy<'py>(
    py: Python<'py>,
    data: DatasetArgument<'py>,
    options: &str,
    job: Job<'py>,
) -> PyResult<(String, Bound<'py, PyArray2<f32>>)> {
    let options: DiscrepancyOptions = from_json(options)?;
    let found = data.run(&job, |data, run| sidelight::discrepancy(data, &options, run))?;
    let facts = to_json(&(&found.tasks, found.kind, found.estimate))?;
    Ok((facts, crate::answers::to_array(py, found.matrix)?))
}
