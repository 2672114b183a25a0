//! Comparing, choosing and fitting many tasks.

use numpy::{IntoPyArray, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use sidelight::{DiscrepancyOptions, Result, Run, SelectOptions, TaskData, TaskModel, TaskOptions};

use crate::assignments::{Assignments, Owner};
use crate::inputs::{Names, NamesArgument, TableArgument, borrow_names};
use crate::job::Job;
use crate::json::{from_json, to_json};
use crate::learner::PythonLearner;
use crate::model::Model;
use crate::module::PythonModule;

/// `_task_data.TaskData`.
#[derive(FromPyObject)]
pub struct TaskArgument<'py> {
    inputs: TableArgument<'py>,
    task: Option<NamesArgument<'py>>,
    labels: Option<NamesArgument<'py>>,
    regression: bool,
    side: Option<TableArgument<'py>>,
    encoder: Option<Bound<'py, Model>>,
    row_id: Option<NamesArgument<'py>>,
    groups: Option<NamesArgument<'py>>,
    sequence: Option<NamesArgument<'py>>,
    /// As JSON.
    task_column: String,
    sample_weight: Option<PyReadonlyArray1<'py, f64>>,
    time: Option<PyReadonlyArray1<'py, f64>>,
    learner: Option<PythonLearner>,
}

impl TaskArgument<'_> {
    /// Runs `work` on the data, as [`Job::run`] does.
    pub fn run<T: Send>(
        &self,
        job: &Job<'_>,
        work: impl FnOnce(&TaskData<'_>, &Run) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (inputs, side) =
            (self.inputs.borrow()?, self.side.as_ref().map(TableArgument::borrow).transpose()?);
        let (task, labels, regression) =
            (borrow_names(&self.task)?, borrow_names(&self.labels)?, self.regression);
        let encoder = self.encoder.as_ref().map(|model| model.get().side()).transpose()?;
        let row_id = borrow_names(&self.row_id)?;
        let groups = borrow_names(&self.groups)?;
        let sequence = borrow_names(&self.sequence)?;
        let sample_weight = self.sample_weight.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        let time = self.time.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        let foreign = self.learner.is_some().then(|| PythonLearner::handle(&self.learner));
        job.run(|run| {
            let row_id = row_id.map(Names::categories).transpose()?;
            let task = task.map(Names::categories).transpose()?;
            let groups = groups.map(Names::categories).transpose()?;
            let sequence = sequence.map(Names::categories).transpose()?;
            let labels = labels.map(|labels| labels.labels(regression)).transpose()?;
            work(
                &TaskData::new(&inputs)
                    .task(task.as_ref())
                    .labels(labels.as_ref())
                    .side(side.as_ref())
                    .groups(groups.as_ref())
                    .sequence(sequence.as_ref())
                    .encoder(encoder)
                    .row_id(row_id.as_ref())
                    .sample_weight(sample_weight)
                    .time(time)
                    .foreign(foreign.as_ref()),
                run,
            )
        })
    }

    /// The options in this `json`, with the caller's learner.
    pub fn options(&self, json: &str) -> PyResult<TaskOptions> {
        let mut options: TaskOptions = from_json(json)?;
        options.foreign = PythonLearner::handle(&self.learner);
        Ok(options)
    }

    /// Has a model of these rows remember the column that held their tasks.
    pub fn name_columns(&self, model: &mut TaskModel) -> PyResult<()> {
        model.columns.task_in_inputs = from_json(&self.task_column)?;
        Ok(())
    }

    /// The caller's module inside the encoder, if there is one.
    pub fn module(&self) -> Option<PythonModule> {
        self.encoder.as_ref().and_then(|model| model.get().module(model.py()))
    }
}

#[pyfunction]
pub fn fit_tasks(data: TaskArgument<'_>, options: &str, job: Job<'_>) -> PyResult<Model> {
    let options = data.options(options)?;
    let mut model = data.run(&job, |data, run| sidelight::fit_tasks(data, &options, run))?;
    data.name_columns(&mut model)?;
    Ok(Model { core: model.into(), module: data.module() })
}

#[pyfunction]
pub fn select_tasks(data: TaskArgument<'_>, k: usize, options: &str, job: Job<'_>) -> PyResult<Assignments> {
    let options: SelectOptions = from_json(options)?;
    Ok(Assignments(Owner::Plan(
        data.run(&job, |data, run| sidelight::select_tasks(data, k, &options, run))?.into(),
    )))
}

/// The ids, their kind and the estimate as JSON, and the matrix.
#[pyfunction]
pub fn discrepancy<'py>(
    py: Python<'py>,
    data: TaskArgument<'py>,
    options: &str,
    job: Job<'py>,
) -> PyResult<(String, Bound<'py, PyArray2<f32>>)> {
    let options: DiscrepancyOptions = from_json(options)?;
    let found = data.run(&job, |data, run| sidelight::discrepancy(data, &options, run))?;
    let facts = to_json(&(&found.tasks, found.kind, found.estimate))?;
    Ok((facts, found.matrix.into_pyarray(py).reshape([found.tasks.len(); 2])?))
}
