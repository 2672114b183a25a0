//! What a model says of rows.

use std::borrow::Cow;

use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use sidelight::unstable::{Serving, ShardBytes, UnseenTasks};
use sidelight::{Costs, Labels, NewTasks, Predictions, Result, Run, Shaped};

use crate::errors::to_python;
use crate::inputs::{Names, NamesArgument, TableArgument, borrow_names};
use crate::job::Job;
use crate::json::{from_json, to_json};
use crate::model::Model;

/// `_answers.Query`.
#[derive(FromPyObject)]
pub struct Query<'py> {
    model: Bound<'py, Model>,
    rows: TableArgument<'py>,
    task: Option<NamesArgument<'py>>,
    pooled: bool,
    job: Job<'py>,
    new_tasks: String,
    /// For a part of a table: the models of the tasks that the fit did not see, from their rows in all parts.
    unseen: Option<PyBackedBytes>,
    exposure: Option<PyReadonlyArray1<'py, f64>>,
}

impl Query<'_> {
    /// Runs `work` on the model and the rows. Unless that `may_be_brief`, it always gets a thread, so that Ctrl-C stops it.
    fn run<T: Send>(
        &self,
        may_be_brief: bool,
        work: impl FnOnce(&Serving<'_>, &Run) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (model, rows, task, pooled) =
            (self.model.get(), self.rows.borrow()?, borrow_names(&self.task)?, self.pooled);
        let unseen = self.unseen.as_deref();
        let exposure = self.exposure.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        let new_tasks: NewTasks = self.new_tasks.parse().map_err(to_python)?;
        self.job.run_unless(may_be_brief && model.is_brief(&rows), |run| {
            let model = &model.core;
            let task = task.map(Names::categories).transpose()?;
            let serving = match model.tasks() {
                Some(own) if !pooled => {
                    let ids = own.task_ids(task.as_ref(), rows.rows())?;
                    let unseen = match unseen {
                        Some(bytes) => UnseenTasks::from_bytes(bytes)?,
                        None => own.unseen_tasks_under(new_tasks, &rows, &ids, run)?,
                    };
                    Serving::of_tasks(model, &rows, ids, Cow::Owned(unseen))
                }
                _ => Serving::pooled(model, &rows),
            };
            work(&serving.with_exposure(exposure)?, run)
        })
    }

    fn outputs(&self) -> PyResult<usize> {
        Ok(self.model.get().core.coding().map_err(to_python)?.outputs())
    }
}

/// The same values in the same shape, without a copy.
pub fn to_array<T: Element + Copy>(py: Python<'_>, values: Shaped<T, 2>) -> PyResult<Bound<'_, PyArray2<T>>> {
    let shape = values.shape();
    values.into_values().into_pyarray(py).reshape(shape)
}

/// Each row's class and probabilities, or its number and None.
fn answer(py: Python<'_>, predictions: Predictions) -> PyResult<Bound<'_, PyAny>> {
    match predictions {
        Predictions::Classes { classes, probabilities, .. } => {
            (classes.into_pyarray(py), to_array(py, probabilities)?).into_bound_py_any(py)
        }
        Predictions::Numbers(numbers) => (numbers.into_pyarray(py), py.None()).into_bound_py_any(py),
        _ => Err(PyValueError::new_err("this kind of prediction has no form in Python")),
    }
}

#[pyfunction]
pub fn predict<'py>(py: Python<'py>, query: Query<'py>) -> PyResult<Bound<'py, PyAny>> {
    answer(py, query.run(true, |serving, run| serving.predict(run))?)
}

#[pyfunction]
pub fn predict_interval<'py>(
    py: Python<'py>,
    query: Query<'py>,
    coverage: f64,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let ends = query.run(true, |serving, run| serving.intervals(coverage, run))?;
    let rows = ends.len();
    ends.into_flattened().into_pyarray(py).reshape([rows, 2])
}

#[pyfunction]
pub fn predict_set<'py>(
    py: Python<'py>,
    query: Query<'py>,
    coverage: f64,
) -> PyResult<Bound<'py, PyArray2<bool>>> {
    to_array(py, query.run(true, |serving, run| serving.sets(coverage, run))?)
}

/// Each row's class of least expected cost. The `costs` are JSON.
#[pyfunction]
pub fn decide_by_costs<'py>(
    py: Python<'py>,
    query: Query<'py>,
    costs: &str,
) -> PyResult<Bound<'py, PyArray1<u32>>> {
    let costs: Costs = from_json(costs)?;
    Ok(query.run(true, |serving, run| serving.decide_by_costs(&costs, run))?.into_pyarray(py))
}

/// Each row's class, or −1 if it is left to a person.
#[pyfunction]
pub fn decide_at_precision<'py>(
    py: Python<'py>,
    query: Query<'py>,
    precision: f64,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let classes = query.run(true, |serving, run| serving.decide_at_precision(precision, run))?;
    Ok(classes.into_iter().map(|class| class.map_or(-1, i64::from)).collect::<Vec<_>>().into_pyarray(py))
}

/// The values, the base and the tasks' effects, all flat; and the sources as JSON.
#[pyfunction]
pub fn explain<'py>(
    py: Python<'py>,
    query: Query<'py>,
    background: Option<TableArgument<'py>>,
) -> PyResult<Bound<'py, PyAny>> {
    let background = background.as_ref().map(TableArgument::borrow).transpose()?;
    let why = query.run(false, |serving, run| serving.explain(background.as_ref(), run))?;
    let [values, base, task_effect] =
        [why.values.into_values(), why.base.into_values(), why.task_effect.into_values()]
            .map(|all| all.into_pyarray(py));
    (values, base, task_effect, to_json(&why.sources)?).into_bound_py_any(py)
}

/// The words behind one row's prediction, as JSON.
#[pyfunction]
pub fn explain_words(query: Query<'_>, row: usize) -> PyResult<String> {
    to_json(&query.run(false, |serving, run| serving.words(row, run))?)
}

/// Where in its signals the evidence for one row's prediction lies: for each, its JSON and its plot.
#[pyfunction]
pub fn explain_signals(query: Query<'_>, row: usize) -> PyResult<Vec<(String, String)>> {
    let found = query.run(false, |serving, run| serving.signals(row, run))?;
    found.iter().map(|own| Ok((to_json(own)?, sidelight_report::EvidenceChart::of_row(own)))).collect()
}

#[pyfunction]
pub fn novelty<'py>(py: Python<'py>, query: Query<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
    Ok(query.run(false, |serving, run| serving.novelty(run))?.into_pyarray(py))
}

#[pyfunction]
pub fn importances<'py>(
    py: Python<'py>,
    model: &Model,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    Ok(job.run(|run| model.core.feature_importances(run))?.into_pyarray(py))
}

/// The rows; for each the suggested number, or the position of its class; and its disagreement.
#[pyfunction]
pub fn suspect_labels(model: &Model) -> PyResult<(Vec<usize>, Vec<f64>, Vec<f64>)> {
    let found = model.core.suspect_labels().map_err(to_python)?;
    let suggested = match found.suggested {
        Labels::Numbers(numbers) => numbers,
        Labels::Classes(suggested) => {
            let classes = model.core.classes().unwrap_or_default();
            let position = |level| classes.iter().position(|class| class == level).unwrap_or_default() as f64;
            let positions: Vec<f64> = suggested.levels().iter().map(position).collect();
            suggested.codes().iter().map(|&code| positions[code as usize]).collect()
        }
        _ => unreachable!("labels are classes or numbers"),
    };
    Ok((found.rows, suggested, found.disagreement))
}

/// As JSON, and in words.
#[pyfunction]
pub fn check(query: Query<'_>) -> PyResult<(String, String)> {
    let (model, rows, task) = (query.model.get(), query.rows.borrow()?, borrow_names(&query.task)?);
    let found = query
        .job
        .run(|run| model.core.check(&rows, task.map(Names::categories).transpose()?.as_ref(), run))?;
    Ok((to_json(&found)?, found.to_string()))
}

/// The scores as JSON.
#[pyfunction]
pub fn evaluate(
    query: Query<'_>,
    labels: NamesArgument<'_>,
    weights: Option<PyReadonlyArray1<'_, f64>>,
    coverage: f64,
) -> PyResult<String> {
    let (labels, regression) = (Some(labels), query.outputs()? == 1);
    let (labels, weights) =
        (borrow_names(&labels)?, weights.as_ref().map(PyReadonlyArray1::as_slice).transpose()?);
    to_json(&query.run(false, |serving, run| {
        labels.map(|labels| serving.score(&labels.labels(regression)?, weights, coverage, run)).transpose()
    })?)
}
