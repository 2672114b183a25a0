//! Choosing the rows to label.

use pyo3::prelude::*;
use sidelight::{RowLearner, RowOptions};

use crate::dataset::DatasetArgument;
use crate::fit::{Kind, OptionsArgument};
use crate::job::Job;
use crate::json::{from_json, to_json};

/// The plan, as JSON. `learner` has the options of the caller's estimator, if one was given. `pretrained` is JSON.
#[pyfunction]
pub fn select_rows(
    data: DatasetArgument<'_>,
    learner: Option<OptionsArgument>,
    k: usize,
    random_share: f64,
    pretrained: &str,
    job: Job<'_>,
) -> PyResult<String> {
    let mut options = RowOptions::default();
    options.random_share = random_share;
    options.pretrained = from_json(pretrained)?;
    options.learner = match learner {
        Some(own) if own.kind == Kind::Tasks => RowLearner::Tasks(own.read()?),
        Some(own) => RowLearner::Side(own.read()?),
        None => RowLearner::Auto,
    };
    to_json(&data.run(&job, |data, run| sidelight::select_rows(data, k, &options, run))?)
}
