//! Choosing the rows to label.

use pyo3::prelude::*;
use sidelight::{RowLearner, RowOptions};

use crate::dataset::DatasetArgument;
use crate::fit::{Options, OptionsArgument};
use crate::job::Job;
use crate::json::to_json;

/// The plan, as JSON. `learner` has the options of the caller's estimator, if one was given.
#[pyfunction]
pub fn select_rows(
    data: DatasetArgument<'_>,
    learner: Option<OptionsArgument>,
    k: usize,
    random_share: f64,
    job: Job<'_>,
) -> PyResult<String> {
    let mut options = RowOptions::default();
    options.random_share = random_share;
    options.learner = match learner.as_ref().map(OptionsArgument::read).transpose()? {
        Some(Options::Side(own) | Options::Encoder(own)) => RowLearner::Side(own),
        Some(Options::Tasks(own)) => RowLearner::Tasks(own),
        None => RowLearner::Auto,
    };
    to_json(&data.run(&job, |data, run| sidelight::select_rows(data, k, &options, run))?)
}
