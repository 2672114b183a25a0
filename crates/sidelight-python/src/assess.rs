//! Assessments, with the caller's estimator as a baseline.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use sidelight::AssessOptions;
use sidelight_report::ModelFacts;

use crate::dataset::DatasetArgument;
use crate::errors::{from_python, to_python};
use crate::fit::{Kind, OptionsArgument};
use crate::inputs::TableArgument;
use crate::job::Job;
use crate::json::{from_json, to_json};
use crate::model::Model;

/// The assessment as JSON and in words, and its model.
type Found = (String, String, Option<Model>);

/// `_assess.Settings`.
#[derive(FromPyObject)]
pub struct Settings {
    json: String,
    baseline: Option<Py<PyAny>>,
    transform: Option<Py<PyAny>>,
}

fn settings(Settings { json, baseline, transform }: Settings) -> PyResult<AssessOptions> {
    let mut options: AssessOptions = from_json(&json)?;
    if let Some(transform) = transform {
        options.transform = Some(Arc::new(move |train| {
            let call = |py: Python<'_>| {
                let made: TableArgument<'_> =
                    transform.bind(py).call1((PyArray1::from_slice(py, train),))?.extract()?;
                let table = made.borrow()?;
                Ok(table.take_rows(&(0..table.rows()).collect::<Vec<_>>()))
            };
            Python::attach(call).map_err(from_python)
        }));
    }
    if let Some(baseline) = baseline {
        options.baseline = Some(Arc::new(move |train, test| {
            let call = |py: Python<'_>| -> PyResult<Vec<f64>> {
                let rows = (PyArray1::from_slice(py, train), PyArray1::from_slice(py, test));
                let predicted: PyReadonlyArray1<'_, f64> = baseline.bind(py).call1(rows)?.extract()?;
                Ok(predicted.as_array().to_vec())
            };
            Python::attach(call).map_err(from_python)
        }));
    }
    Ok(options)
}

#[pyfunction]
pub fn assess(
    data: DatasetArgument<'_>,
    options: OptionsArgument,
    how: Settings,
    job: Job<'_>,
) -> PyResult<Found> {
    let of_model = options.read()?;
    let how = settings(how)?;
    let assess = if options.kind == Kind::Tasks { sidelight::assess_tasks } else { sidelight::assess_side };
    let mut assessment = data.run(&job, |data, run| assess(data, &of_model, &how, run))?;
    assessment.model.iter_mut().try_for_each(|model| data.name_columns(model))?;
    let module = options.module.or_else(|| data.module());
    let model = assessment.model.take().map(|core| Model { core, module });
    Ok((to_json(&assessment)?, assessment.to_string(), model))
}

/// The page for an assessment, given as JSON. `data` names what the model was fitted on.
#[pyfunction]
pub fn report(assessment: &str, model: Option<&Model>, data: Option<&str>, job: Job<'_>) -> PyResult<String> {
    let facts = job.run(|run| model.map(|model| ModelFacts::in_full(&model.core, data, run)).transpose())?;
    Ok(sidelight_report::html(&from_json(assessment)?, facts.as_ref()))
}

/// The page for a model.
#[pyfunction]
pub fn model_report(model: &Model, data: Option<&str>, job: Job<'_>) -> PyResult<String> {
    Ok(sidelight_report::model_html(&job.run(|run| ModelFacts::in_full(&model.core, data, run))?))
}

/// These names in the order of the library's classes.
#[pyfunction]
pub fn in_natural_order(mut names: Vec<String>) -> Vec<String> {
    names.sort_by(|a, b| sidelight::unstable::natural_order(a, b));
    names
}

/// Replaces an earlier report in one step, and refuses any other file.
#[pyfunction]
pub fn write_report(path: PathBuf, page: &str) -> PyResult<()> {
    sidelight::unstable::write_atomically(&path, sidelight_report::PAGE, page.as_bytes()).map_err(to_python)
}
