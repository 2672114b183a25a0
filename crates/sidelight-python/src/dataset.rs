//! The rows that anything is fitted on.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use sidelight::{Dataset, FittedModel, Labels, Result, Run};

use crate::inputs::{Names, NamesArgument, TableArgument, borrow_names};
use crate::job::Job;
use crate::json::from_json;
use crate::learner::PythonLearner;
use crate::model::Model;
use crate::module::PythonModule;

/// `_dataset.Dataset`.
#[derive(FromPyObject)]
pub struct DatasetArgument<'py> {
    inputs: TableArgument<'py>,
    task: Option<NamesArgument<'py>>,
    labels: Option<NamesArgument<'py>>,
    /// `None` if the labels are to show it.
    regression: Option<bool>,
    side: Option<TableArgument<'py>>,
    groups: Option<NamesArgument<'py>>,
    sequence: Option<NamesArgument<'py>>,
    row_id: Option<NamesArgument<'py>>,
    time: Option<PyReadonlyArray1<'py, f64>>,
    sample_weight: Option<PyReadonlyArray1<'py, f64>>,
    exposure: Option<PyReadonlyArray1<'py, f64>>,
    encoder: Option<Bound<'py, Model>>,
    /// As JSON.
    task_column: String,
    learner: Option<PythonLearner>,
}

impl DatasetArgument<'_> {
    /// Runs `work` on the data, as [`Job::run`] does.
    pub fn run<T: Send>(
        &self,
        job: &Job<'_>,
        work: impl FnOnce(&Dataset<'_>, &Run) -> Result<T> + Send,
    ) -> PyResult<T> {
        let inputs = self.inputs.borrow()?;
        let side = self.side.as_ref().map(TableArgument::borrow).transpose()?;
        let labels = borrow_names(&self.labels)?;
        let regression = self.regression;
        let task = borrow_names(&self.task)?;
        let groups = borrow_names(&self.groups)?;
        let sequence = borrow_names(&self.sequence)?;
        let row_id = borrow_names(&self.row_id)?;
        let time = self.time.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        let sample_weight = self.sample_weight.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        let exposure = self.exposure.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        let encoder = self.encoder.as_ref().map(|model| model.get().side()).transpose()?;
        let foreign = self.learner.is_some().then(|| PythonLearner::handle(&self.learner));
        job.run(|run| {
            let typed = |labels: Names<'_>| match regression {
                Some(regression) => labels.labels(regression),
                None => labels.categories().map(Labels::inferred),
            };
            let labels = labels.map(typed).transpose()?;
            let task = task.map(Names::categories).transpose()?;
            let groups = groups.map(Names::categories).transpose()?;
            let sequence = sequence.map(Names::categories).transpose()?;
            let row_id = row_id.map(Names::categories).transpose()?;
            let data = Dataset::new(&inputs)
                .labels(labels.as_ref())
                .side(side.as_ref())
                .task(task.as_ref())
                .groups(groups.as_ref())
                .sequence(sequence.as_ref())
                .row_id(row_id.as_ref())
                .time(time)
                .sample_weight(sample_weight)
                .exposure(exposure)
                .encoder(encoder)
                .foreign(foreign.as_ref());
            work(&data, run)
        })
    }

    /// Whether the estimator takes its labels as numbers.
    pub fn is_regression(&self) -> bool {
        self.regression == Some(true)
    }

    /// Has a model of these rows remember the column that held their tasks.
    pub fn name_columns(&self, model: &mut FittedModel) -> PyResult<()> {
        model.columns.task_in_inputs = from_json(&self.task_column)?;
        Ok(())
    }

    /// The caller's module inside the encoder, if there is one.
    pub fn module(&self) -> Option<PythonModule> {
        self.encoder.as_ref().and_then(|model| model.get().module(model.py()))
    }
}
