//! Choosing the rows to label.

use pyo3::prelude::*;
use sidelight::{Labels, RowData, RowLearner, RowOptions, TaskOptions};

use crate::inputs::{Names, NamesArgument, TableArgument, borrow_names};
use crate::job::Job;
use crate::json::{from_json, to_json};
use crate::learner::PythonLearner;
use crate::side::OptionsArgument;

/// `_rows.RowData`.
#[derive(FromPyObject)]
pub struct RowArgument<'py> {
    inputs: TableArgument<'py>,
    labels: Option<NamesArgument<'py>>,
    /// `None` if the labels are to show it.
    regression: Option<bool>,
    side: Option<TableArgument<'py>>,
    task: Option<NamesArgument<'py>>,
    groups: Option<NamesArgument<'py>>,
    side_options: Option<OptionsArgument>,
    task_options: Option<OptionsArgument>,
}

/// The plan, as JSON.
#[pyfunction]
pub fn select_rows(data: RowArgument<'_>, k: usize, random_share: f64, job: Job<'_>) -> PyResult<String> {
    let mut options = RowOptions::default();
    options.random_share = random_share;
    if let Some(given) = &data.side_options {
        options.learner = RowLearner::Side(given.side()?.into());
    }
    if let Some(given) = &data.task_options {
        let mut own: TaskOptions = from_json(&given.json)?;
        own.foreign = PythonLearner::handle(&given.learner);
        options.learner = RowLearner::Tasks(own.into());
    }
    let (inputs, side) = (data.inputs.borrow()?, data.side.as_ref().map(TableArgument::borrow).transpose()?);
    let (labels, task, groups) =
        (borrow_names(&data.labels)?, borrow_names(&data.task)?, borrow_names(&data.groups)?);
    let regression = data.regression;
    to_json(&job.run(|run| {
        let typed = |labels: Names<'_>| match regression {
            Some(regression) => labels.labels(regression),
            None => labels.categories().map(Labels::inferred),
        };
        let labels = labels.map(typed).transpose()?;
        let (task, groups) =
            (task.map(Names::categories).transpose()?, groups.map(Names::categories).transpose()?);
        let data = RowData::new(&inputs).labels(labels.as_ref()).side(side.as_ref());
        sidelight::select_rows(&data.task(task.as_ref()).groups(groups.as_ref()), k, &options, run)
    })?)
}
