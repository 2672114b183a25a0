//! Who learns from whom, read on demand, since there may be millions of tasks.

use numpy::{IntoPyArray, PyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use sidelight::TaskPlan;

use crate::errors::to_python;
use crate::json::to_json;
use crate::model::Model;

pub enum Owner {
    Model(Py<Model>),
    Plan(Box<TaskPlan>),
}

/// The assignments of a model, or a whole plan.
#[pyclass(frozen, module = "sidelight._native")]
pub struct Assignments(pub Owner);

/// Where each task's entries start, their sources and their weights.
type Sparse<'py> = (Bound<'py, PyArray1<i64>>, Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<f32>>);

impl Assignments {
    fn core(&self) -> PyResult<&sidelight::Assignments> {
        match &self.0 {
            Owner::Model(model) => Ok(model.get().tasks()?.assignments()),
            Owner::Plan(plan) => Ok(&plan.assignments),
        }
    }

    fn task_plan(&self) -> PyResult<&TaskPlan> {
        match &self.0 {
            Owner::Plan(plan) => Ok(plan),
            Owner::Model(_) => Err(PyValueError::new_err("these are a model's assignments, not a plan")),
        }
    }
}

#[pymethods]
impl Assignments {
    /// Of a model, or of the bytes of a pickled plan.
    #[new]
    fn new(owner: Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(match owner.extract::<&[u8]>() {
            Ok(bytes) => Owner::Plan(TaskPlan::from_bytes(bytes).map_err(to_python)?.into()),
            Err(_) => Owner::Model(owner.extract()?),
        }))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        match &self.0 {
            Owner::Model(model) => (model,).into_bound_py_any(py),
            Owner::Plan(plan) => {
                (PyBytes::new(py, &plan.to_bytes().map_err(to_python)?),).into_bound_py_any(py)
            }
        }
    }

    /// The number of tasks, the kind and the columns of their ids, the sources and the bound, as JSON.
    fn facts(&self) -> PyResult<String> {
        let core = self.core()?;
        to_json(&(core.tasks().len(), core.kind(), core.id_columns(), core.sources(), core.bound()))
    }

    /// The effects of the columns that make up a model's tasks, as JSON.
    fn groupings(&self) -> PyResult<String> {
        match &self.0 {
            Owner::Model(model) => to_json(&model.get().tasks()?.groupings()),
            Owner::Plan(_) => Ok("[]".into()),
        }
    }

    fn tasks(&self) -> PyResult<Vec<&str>> {
        Ok(self.core()?.tasks().iter().map(String::as_str).collect())
    }

    fn get(&self, task: &str) -> PyResult<String> {
        to_json(&self.core()?.get(task))
    }

    fn farthest(&self, count: usize) -> PyResult<String> {
        to_json(&self.core()?.farthest(count))
    }

    fn weights<'py>(&self, py: Python<'py>) -> PyResult<Sparse<'py>> {
        let (core, mut starts, mut sources, mut weights) = (self.core()?, vec![0], Vec::new(), Vec::new());
        for task in 0..core.tasks().len() {
            for (source, weight, _) in core.links(task) {
                sources.push(source as i32);
                weights.push(weight);
            }
            starts.push(sources.len() as i64);
        }
        Ok((starts.into_pyarray(py), sources.into_pyarray(py), weights.into_pyarray(py)))
    }

    /// A plan's tasks, rows and curve, as JSON.
    fn plan(&self) -> PyResult<String> {
        let plan = self.task_plan()?;
        to_json(&(&plan.tasks, &plan.rows, &plan.curve, &plan.spread_rows, plan.advice()))
    }

    fn report(&self) -> PyResult<String> {
        Ok(sidelight_report::plan_html(self.task_plan()?))
    }
}
