//! Several targets. Python holds a model for each, and hands them back where all are needed.

use std::path::PathBuf;

use pyo3::prelude::*;
use sidelight::unstable::{FileKind, write_atomically};
use sidelight::{MultiTargetModel, Result};
use sidelight_report::ModelFacts;

use crate::dataset::DatasetArgument;
use crate::errors::to_python;
use crate::fit::{Kind, OptionsArgument};
use crate::inputs::{Names, NamesArgument};
use crate::job::Job;
use crate::model::Model;
use crate::module::PythonModule;

/// Each target's name and labels.
type LabelsArgument<'py> = Vec<(String, NamesArgument<'py>)>;
/// Each target's name and model.
type ModelsArgument<'py> = Vec<(String, Bound<'py, Model>)>;

fn borrowed<'a>(labels: &'a LabelsArgument<'_>) -> PyResult<Vec<(&'a str, Names<'a>)>> {
    labels.iter().map(|(name, labels)| Ok((name.as_str(), labels.borrow()?))).collect()
}

fn as_targets(labels: Vec<(&str, Names<'_>)>, regression: bool) -> Result<sidelight::Targets> {
    let typed = labels.into_iter().map(|(name, labels)| Ok((name, labels.labels(regression)?)));
    sidelight::Targets::new(typed.collect::<Result<Vec<_>>>()?)
}

fn joined(models: &ModelsArgument<'_>) -> PyResult<MultiTargetModel> {
    let (names, models) = models.iter().map(|(name, model)| (name.clone(), model.get().core.clone())).unzip();
    MultiTargetModel::new(names, models).map_err(to_python)
}

fn apart(all: MultiTargetModel, module: Option<PythonModule>) -> Vec<Model> {
    let copy = || module.as_ref().map(PythonModule::share);
    all.into_parts().1.into_iter().map(|core| Model { core, module: copy() }).collect()
}

#[pyfunction]
pub fn fit_targets(
    data: DatasetArgument<'_>,
    labels: LabelsArgument<'_>,
    options: OptionsArgument,
    job: Job<'_>,
) -> PyResult<Vec<Model>> {
    let fit =
        if options.kind == Kind::Tasks { sidelight::fit_task_targets } else { sidelight::fit_side_targets };
    let settings = options.read()?;
    let labels = borrowed(&labels)?;
    let regression = data.is_regression();
    let all = data.run(&job, |data, run| fit(data, &as_targets(labels, regression)?, &settings, run))?;
    let mut models = apart(all, options.module.or_else(|| data.module()));
    models.iter_mut().try_for_each(|model| data.name_columns(&mut model.core))?;
    Ok(models)
}

/// New models, with these rows added.
#[pyfunction]
pub fn update_targets(
    py: Python<'_>,
    models: ModelsArgument<'_>,
    data: DatasetArgument<'_>,
    labels: LabelsArgument<'_>,
    job: Job<'_>,
) -> PyResult<Vec<Model>> {
    let mut all = joined(&models)?;
    let labels = borrowed(&labels)?;
    let regression = data.is_regression();
    data.run(&job, |data, run| {
        let targets = (!labels.is_empty()).then(|| as_targets(labels, regression)).transpose()?;
        all.partial_fit(data, targets.as_ref(), run)
    })?;
    Ok(apart(all, models[0].1.get().module(py)))
}

#[pyfunction]
pub fn save_targets(py: Python<'_>, models: ModelsArgument<'_>, path: PathBuf) -> PyResult<()> {
    let all = joined(&models)?;
    py.detach(|| all.save(path)).map_err(to_python)
}

/// `orders` are those of each estimator's classes, as positions among its model's.
#[pyfunction]
pub fn export_targets(
    py: Python<'_>,
    models: ModelsArgument<'_>,
    path: PathBuf,
    orders: Vec<Vec<usize>>,
) -> PyResult<()> {
    let all = joined(&models)?;
    py.detach(|| write_atomically(&path, FileKind::ONNX, &all.to_onnx_in_order(&orders)?)).map_err(to_python)
}

#[pyfunction]
pub fn targets_report(models: ModelsArgument<'_>, data: Option<&str>, job: Job<'_>) -> PyResult<String> {
    let names: Vec<String> = models.iter().map(|(name, _)| name.clone()).collect();
    let cores: Vec<_> = models.iter().map(|(_, model)| &model.get().core).collect();
    let facts = job.run(|run| {
        cores.iter().map(|core| ModelFacts::in_full(core, data, run)).collect::<Result<Vec<_>>>()
    })?;
    Ok(sidelight_report::targets_html(&names, &facts))
}
