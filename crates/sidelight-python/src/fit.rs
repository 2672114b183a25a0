//! Fitting a model of any kind.

use pyo3::prelude::*;
use sidelight::{EncoderOptions, Pattern, SideOptions, TaskOptions};

use crate::dataset::DatasetArgument;
use crate::errors::to_python;
use crate::job::Job;
use crate::json::{from_json, to_json};
use crate::learner::PythonLearner;
use crate::model::Model;
use crate::module::PythonModule;

/// `_options.Options`.
#[derive(FromPyObject)]
pub struct OptionsArgument {
    /// "side", "encoder" or "tasks".
    kind: String,
    json: String,
    pub module: Option<PythonModule>,
    learner: Option<PythonLearner>,
}

/// The options of each kind of model.
pub enum Options {
    Side(Box<SideOptions>),
    Encoder(Box<SideOptions>),
    Tasks(Box<TaskOptions>),
}

impl OptionsArgument {
    /// The options, with the caller's module and learner.
    pub fn read(&self) -> PyResult<Options> {
        let foreign = PythonLearner::handle(&self.learner);
        if self.kind == "tasks" {
            let mut options: TaskOptions = from_json(&self.json)?;
            options.foreign = foreign;
            return Ok(Options::Tasks(options.into()));
        }
        let mut options: SideOptions = from_json(&self.json)?;
        options.foreign = foreign;
        self.module.iter().for_each(|module| module.fill(&mut options));
        Ok(if self.kind == "encoder" {
            Options::Encoder(options.into())
        } else {
            Options::Side(options.into())
        })
    }
}

#[pyfunction]
pub fn fit(data: DatasetArgument<'_>, options: OptionsArgument, job: Job<'_>) -> PyResult<Model> {
    let settings = options.read()?;
    let mut core = data.run(&job, |data, run| match &settings {
        Options::Side(options) => sidelight::fit_side(data, options, run).map(sidelight::Model::from),
        Options::Encoder(options) => sidelight::fit_encoder(data, options, run).map(sidelight::Model::from),
        Options::Tasks(options) => sidelight::fit_tasks(data, options, run).map(sidelight::Model::from),
    })?;
    data.name_columns(&mut core)?;
    Ok(Model { core, module: options.module.or_else(|| data.module()) })
}

/// All the options of the pattern that this text names.
#[pyfunction]
pub fn parse_pattern(text: &str) -> PyResult<String> {
    // A bare name gives the defaults, even of a pattern that cannot be fitted without options.
    let defaults = serde_json::from_value::<Pattern>(serde_json::json!({ "name": text }));
    to_json(&defaults.or_else(|_| text.parse()).map_err(to_python)?)
}

/// All the options of the encoder that this text names.
#[pyfunction]
pub fn parse_encoder(text: &str) -> PyResult<String> {
    to_json(&text.parse::<EncoderOptions>().map_err(to_python)?)
}
