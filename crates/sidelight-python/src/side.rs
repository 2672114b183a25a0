//! Fitting with side information.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use sidelight::{EncoderOptions, Pattern, Result, Run, SideData, SideOptions};

use crate::errors::to_python;
use crate::inputs::{Names, NamesArgument, TableArgument, borrow_names};
use crate::job::Job;
use crate::json::{from_json, to_json};
use crate::learner::PythonLearner;
use crate::model::Model;
use crate::module::PythonModule;

/// `_options.Options`.
#[derive(FromPyObject)]
pub struct OptionsArgument {
    pub json: String,
    pub module: Option<PythonModule>,
    pub learner: Option<PythonLearner>,
}

impl OptionsArgument {
    pub fn side(&self) -> PyResult<SideOptions> {
        let mut options: SideOptions = from_json(&self.json)?;
        options.foreign = PythonLearner::handle(&self.learner);
        self.module.iter().for_each(|module| module.fill(&mut options));
        Ok(options)
    }
}

/// `_side.SideData`.
#[derive(FromPyObject)]
pub struct SideArgument<'py> {
    inputs: TableArgument<'py>,
    labels: Option<NamesArgument<'py>>,
    regression: bool,
    side: Option<TableArgument<'py>>,
    groups: Option<NamesArgument<'py>>,
    sequence: Option<NamesArgument<'py>>,
    time: Option<PyReadonlyArray1<'py, f64>>,
    sample_weight: Option<PyReadonlyArray1<'py, f64>>,
}

impl SideArgument<'_> {
    /// Runs `work` on the data, as [`Job::run`] does.
    pub fn run<T: Send>(
        &self,
        job: &Job<'_>,
        work: impl FnOnce(&SideData<'_>, &Run) -> Result<T> + Send,
    ) -> PyResult<T> {
        let (inputs, side) =
            (self.inputs.borrow()?, self.side.as_ref().map(TableArgument::borrow).transpose()?);
        let (labels, regression) = (borrow_names(&self.labels)?, self.regression);
        let (groups, sequence) = (borrow_names(&self.groups)?, borrow_names(&self.sequence)?);
        let time = self.time.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        let sample_weight = self.sample_weight.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        job.run(|run| {
            let labels = labels.map(|labels| labels.labels(regression)).transpose()?;
            let groups = groups.map(Names::categories).transpose()?;
            let sequence = sequence.map(Names::categories).transpose()?;
            let data = SideData::new(&inputs).labels(labels.as_ref()).side(side.as_ref());
            let data = data.groups(groups.as_ref()).sequence(sequence.as_ref());
            work(&data.time(time).sample_weight(sample_weight), run)
        })
    }
}

/// Fits a model, or with no labels an encoder alone.
#[pyfunction]
pub fn fit_side(data: SideArgument<'_>, options: OptionsArgument, job: Job<'_>) -> PyResult<Model> {
    let fit = if data.labels.is_some() { sidelight::fit_side } else { sidelight::fit_encoder };
    let settings = options.side()?;
    let model = data.run(&job, |data, run| fit(data, &settings, run))?;
    Ok(Model { core: model.into(), module: options.module })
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
