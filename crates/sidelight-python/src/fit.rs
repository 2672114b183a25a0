//! Fitting a model of any kind.

use pyo3::prelude::*;
use sidelight::{EncoderOptions, Options, Pattern};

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
    pub kind: Kind,
    json: String,
    pub module: Option<PythonModule>,
    learner: Option<PythonLearner>,
}

/// Which estimator asks.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Side,
    Encoder,
    Tasks,
}

impl FromPyObject<'_, '_> for Kind {
    type Error = PyErr;

    fn extract(name: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(match name.extract::<String>()?.as_str() {
            "tasks" => Self::Tasks,
            "encoder" => Self::Encoder,
            _ => Self::Side,
        })
    }
}

impl OptionsArgument {
    /// The options, with the caller's module and learner.
    pub fn read(&self) -> PyResult<Box<Options>> {
        let mut options: Options = from_json(&self.json)?;
        options.foreign = PythonLearner::handle(&self.learner);
        self.module.iter().for_each(|module| module.fill(&mut options));
        Ok(options.into())
    }
}

#[pyfunction]
pub fn fit(data: DatasetArgument<'_>, options: OptionsArgument, job: Job<'_>) -> PyResult<Model> {
    let kind = options.kind;
    let settings = options.read()?;
    let mut core = data.run(&job, |data, run| match kind {
        Kind::Side => sidelight::fit_side(data, &settings, run).map(sidelight::Model::from),
        Kind::Encoder => sidelight::fit_encoder(data, &settings, run).map(sidelight::Model::from),
        Kind::Tasks => sidelight::fit_tasks(data, &settings, run).map(sidelight::Model::from),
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
