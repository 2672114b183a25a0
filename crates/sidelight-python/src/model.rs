//! A fitted model of either job.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray2, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde_json::json;
use sidelight::{Predictions, SideModel, Table};

use crate::errors::to_python;
use crate::inputs::{NamesArgument, TableArgument};
use crate::job::Job;
use crate::json::to_json;
use crate::module::PythonModule;

/// Up to this many rows, a prediction is not worth a thread of its own.
const FEW_ROWS: usize = 64;

/// Nothing changes a model, so estimators may share one and any thread may call it.
#[pyclass(frozen, module = "sidelight._native")]
pub struct Model {
    pub core: sidelight::Model,
    /// The caller's module, which a pickle needs beside the model's bytes.
    pub module: Option<PythonModule>,
}

impl Model {
    fn attached(mut core: sidelight::Model, module: Option<PythonModule>) -> sidelight::Result<Self> {
        if let Some(module) = &module {
            core.attach(module)?;
        }
        Ok(Self { core, module })
    }

    pub fn side(&self) -> PyResult<&SideModel> {
        match &self.core {
            sidelight::Model::Side(model) => Ok(model),
            _ => Err(PyValueError::new_err("this is a model of many tasks; give a side model")),
        }
    }

    /// A caller's module may take long over any number of rows.
    fn is_brief(&self, rows: &Table<'_>) -> bool {
        rows.rows() <= FEW_ROWS && self.module.is_none()
    }
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, module: Option<PythonModule>) -> PyResult<Self> {
        let given = module.is_some();
        let core = py.detach(|| sidelight::Model::load(&path)).map_err(to_python)?;
        let problem = match (core.needs_module(), given) {
            (true, false) => "has a PyTorch encoder; load it with sidelight.load(path, encoder=module)",
            (false, true) => "has no PyTorch encoder; leave out encoder",
            _ => return Self::attached(core, module).map_err(to_python),
        };
        Err(PyValueError::new_err(format!("{} {problem}", path.display())))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.core.save(path)).map_err(to_python)
    }

    fn export_onnx(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.core.export_onnx(path)).map_err(to_python)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let bytes = py.detach(|| self.core.to_bytes()).map_err(to_python)?;
        let restore = py.import("sidelight._native")?.getattr("model_from_bytes")?;
        let module = self.module.as_ref().map(|module| module.0.bind(py));
        (restore, (PyBytes::new(py, &bytes), module)).into_bound_py_any(py)
    }

    /// What an estimator's attributes say, as JSON.
    fn facts(&self) -> PyResult<String> {
        let model = self.side()?;
        to_json(&json!({
            "job": if model.coding.is_some() { "side" } else { "encoder" },
            "columns": model.preprocessor.codes().len(),
            "features": model.features(),
            "classes": model.classes().zip(model.class_kind()),
            "retained_rows": model.retained_rows(),
            "width": model.width(),
            "recipe": crate::json::shortest(model.recipe())?,
            "search": model.search(),
            "losses": model.losses(),
        }))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        rows: TableArgument<'py>,
        _task: Option<NamesArgument<'py>>,
        job: Job<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (model, rows) = (self.side()?, rows.borrow()?);
        let predictions = job.run_unless(self.is_brief(&rows), |run| model.predict(&rows, run))?;
        answer(py, predictions, model.classes().map_or(0, <[_]>::len))
    }

    fn transform<'py>(
        &self,
        py: Python<'py>,
        rows: TableArgument<'py>,
        job: Job<'py>,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let (model, rows) = (self.side()?, rows.borrow()?);
        let values = job.run_unless(self.is_brief(&rows), |run| model.transform(&rows, run))?;
        values.into_pyarray(py).reshape([rows.rows(), model.width()])
    }
}

/// Each row's class and probabilities, or its number and None.
fn answer(py: Python<'_>, predictions: Predictions, count: usize) -> PyResult<Bound<'_, PyAny>> {
    match predictions {
        Predictions::Classes { classes, probabilities, .. } => {
            let probabilities = probabilities.into_pyarray(py).reshape([classes.len(), count])?;
            (classes.into_pyarray(py), probabilities).into_bound_py_any(py)
        }
        Predictions::Numbers(numbers) => (numbers.into_pyarray(py), py.None()).into_bound_py_any(py),
        _ => Err(PyValueError::new_err("this kind of prediction has no form in Python")),
    }
}

/// Undoes pickling.
#[pyfunction]
pub fn model_from_bytes(py: Python<'_>, bytes: &[u8], module: Option<PythonModule>) -> PyResult<Model> {
    py.detach(|| Model::attached(sidelight::Model::from_bytes(bytes)?, module)).map_err(to_python)
}
