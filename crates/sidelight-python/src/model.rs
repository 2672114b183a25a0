//! A fitted model of either job.

use std::path::PathBuf;

use numpy::PyArray2;
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde_json::json;
use sidelight::unstable::Preprocessor;
use sidelight::unstable::cell::Clock;
use sidelight::unstable::{AnyModel, FileKind, write_atomically};
use sidelight::{ColumnType, LearnerKind, SideModel, Table, TaskModel};

use crate::dataset::DatasetArgument;
use crate::errors::to_python;
use crate::inputs::{Names, NamesArgument, TableArgument, borrow_names};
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
            // An update fits the model again from this module.
            core.options_mut().into_iter().for_each(|options| module.fill(options));
        }
        Ok(Self { core, module })
    }

    pub fn side(&self) -> PyResult<&SideModel> {
        match &self.core {
            sidelight::Model::Side(model) => Ok(model),
            _ => Err(PyValueError::new_err("this is a model of many tasks; give a side model")),
        }
    }

    pub fn tasks(&self) -> PyResult<&TaskModel> {
        match &self.core {
            sidelight::Model::Tasks(model) => Ok(model),
            _ => Err(PyValueError::new_err("this is a side model; give a model of many tasks")),
        }
    }

    pub fn module(&self, py: Python<'_>) -> Option<PythonModule> {
        self.module.as_ref().map(|module| PythonModule(module.0.clone_ref(py)))
    }

    /// A caller's module or estimator may take long over any number of rows.
    pub fn is_brief(&self, rows: &Table<'_>) -> bool {
        rows.rows() <= FEW_ROWS
            && self.module.is_none()
            && !self.core.preprocessor().embeds()
            && self.core.options().learner != LearnerKind::Foreign
    }
}

#[pymethods]
impl Model {
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.core.save(path)).map_err(to_python)
    }

    /// `order` is that of the estimator's classes, as positions among the model's.
    fn export_onnx(&self, py: Python<'_>, path: PathBuf, order: Vec<usize>) -> PyResult<()> {
        py.detach(|| write_atomically(&path, FileKind::ONNX, &self.core.to_onnx_in_order(Some(&order))?))
            .map_err(to_python)
    }

    /// A copy is the model itself, and so has the rows that it holds in memory.
    fn __deepcopy__<'py>(this: Bound<'py, Self>, _memo: Bound<'py, PyAny>) -> Bound<'py, Self> {
        this
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let bytes = py.detach(|| self.core.to_trusted_bytes()).map_err(to_python)?;
        let restore = py.import("sidelight._native")?.getattr("model_from_bytes")?;
        let module = self.module.as_ref().map(|module| module.0.bind(py));
        (restore, (PyBytes::new(py, &bytes), module)).into_bound_py_any(py)
    }

    /// What an estimator's attributes say, as JSON.
    fn facts(&self) -> PyResult<String> {
        let model = &self.core;
        let job = match (model.tasks(), model.coding()) {
            (Some(_), _) => "tasks",
            (None, Ok(_)) => "side",
            (None, Err(_)) => "encoder",
        };
        to_json(&json!({
            "job": job,
            "columns": model.preprocessor().columns(),
            "column_types": column_types(model.preprocessor()),
            "on_own_clock": on_own_clock(model.preprocessor()),
            "given_types": model.preprocessor().given_types(),
            "features": model.features(),
            "classes": model.classes().zip(model.class_kind()),
            "retained_rows": model.retained_rows(),
            "width": model.width(),
            "options": crate::json::shortest(model.options())?,
            "recipe": crate::json::shortest(&model.recipe())?,
            "task_column": model.columns.task_in_inputs,
            "search": model.search(),
            "losses": model.losses(),
            "threshold": model.tasks().map(|tasks| tasks.threshold()),
            "held_out": model.held_out_scores(),
        }))
    }

    /// The fitted encoder that a model of many tasks was given, if any.
    fn encoder(&self, py: Python<'_>) -> PyResult<Option<Self>> {
        Ok(self.tasks()?.encoder().map(|encoder| Self { core: encoder.into(), module: self.module(py) }))
    }

    /// The decisions, and the kind of the ids, as JSON.
    fn admit(
        &self,
        rows: TableArgument<'_>,
        task: Option<NamesArgument<'_>>,
        threshold: Option<f64>,
        job: Job<'_>,
    ) -> PyResult<String> {
        let (model, rows, task) = (self.tasks()?, rows.borrow()?, borrow_names(&task)?);
        to_json(&job.run(|run| {
            let task = task.map(Names::categories).transpose()?;
            Ok((model.admit(&rows, task.as_ref(), threshold, run)?, task.unwrap_or_default().kind()))
        })?)
    }

    /// A new model, with these rows added.
    fn updated(&self, py: Python<'_>, data: DatasetArgument<'_>, job: Job<'_>) -> PyResult<Self> {
        Ok(Self {
            core: data.run(&job, |data, run| self.core.updated(data, run))?.into(),
            module: self.module(py),
        })
    }

    fn transform<'py>(
        &self,
        py: Python<'py>,
        rows: TableArgument<'py>,
        job: Job<'py>,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let (model, rows) = (self.side()?, rows.borrow()?);
        let values = job.run_unless(self.is_brief(&rows), |run| model.transform(&rows, run))?;
        crate::answers::to_array(py, values)
    }
}

/// By position, the type of each column that is not a number.
fn column_types(inputs: &Preprocessor) -> Vec<(usize, ColumnType)> {
    let types = (0..inputs.columns()).map(|column| (column, inputs.column_type(column)));
    types.filter(|(_, column_type)| *column_type != ColumnType::Number).collect()
}

/// The positions of the columns whose timestamps are read on their own clock, and not in UTC.
fn on_own_clock(inputs: &Preprocessor) -> Vec<usize> {
    let is_own =
        |column: &usize| inputs.dates(*column).is_some_and(|(.., calendar)| calendar.clock == Clock::Own);
    (0..inputs.columns()).filter(is_own).collect()
}

/// The names of a file's targets, if it has several, and the model of each.
#[pyfunction]
pub fn load(
    py: Python<'_>,
    path: PathBuf,
    module: Option<PythonModule>,
) -> PyResult<(Option<Vec<String>>, Vec<Model>)> {
    let (names, cores) = match py.detach(|| AnyModel::load(&path)).map_err(to_python)? {
        AnyModel::One(core) => (None, vec![core]),
        AnyModel::Several(all) => {
            let (names, cores) = all.into_parts();
            (Some(names), cores)
        }
    };
    let problem = match (cores.iter().any(sidelight::Model::needs_module), &module) {
        (true, None) => "has a PyTorch encoder; load it with sidelight.load(path, encoder=module)",
        (false, Some(_)) => "has no PyTorch encoder; leave out encoder",
        _ => {
            let copy = || module.as_ref().map(PythonModule::share);
            let models = cores.into_iter().map(|core| Model::attached(core, copy()).map_err(to_python));
            return Ok((names, models.collect::<PyResult<_>>()?));
        }
    };
    Err(PyValueError::new_err(format!("{} {problem}", path.display())))
}

/// Undoes pickling.
#[pyfunction]
pub fn model_from_bytes(py: Python<'_>, bytes: &[u8], module: Option<PythonModule>) -> PyResult<Model> {
    py.detach(|| Model::attached(sidelight::Model::from_trusted_bytes(bytes)?, module)).map_err(to_python)
}
