//! A pretrained encoder's embeddings as they come, for the tests and the benchmarks.

use numpy::PyArray2;
use pyo3::prelude::*;

use crate::answers::to_array;
use crate::job::Job;

/// A row for each of the `cells`, which are texts or the paths of images.
#[pyfunction]
pub fn embed<'py>(
    py: Python<'py>,
    name: &str,
    cells: Vec<String>,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    to_array(py, job.run(|run| sidelight::unstable::embed(name, &cells, run))?)
}

/// The number of texts and images that this process has run through an encoder.
#[pyfunction]
pub fn embeddings_made() -> usize {
    sidelight::unstable::embeddings_made()
}
