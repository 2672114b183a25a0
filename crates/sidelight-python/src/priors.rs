//! What `benchmarks/priors.py` calls. A trial travels as JSON.

use pyo3::prelude::*;
use sidelight::unstable::CandidateTrial;

use crate::inputs::{NamesArgument, TableArgument};
use crate::job::Job;
use crate::json::{from_json, to_json};
use crate::side::SideArgument;

#[pyfunction]
pub fn try_candidates(
    data: SideArgument<'_>,
    fresh: (TableArgument<'_>, NamesArgument<'_>),
    regression: bool,
    job: Job<'_>,
) -> PyResult<String> {
    let (rows, labels) = (fresh.0.borrow()?, fresh.1.borrow()?);
    to_json(&data.run(&job, |data, run| CandidateTrial::run(data, &rows, &labels.labels(regression)?, run))?)
}

/// Each candidate's role and the share that it earns.
#[pyfunction]
pub fn earned_shares(trial: &str) -> PyResult<Vec<(String, f32)>> {
    let trial: CandidateTrial = from_json(trial)?;
    Ok(trial.roles.iter().cloned().zip(trial.earned_shares()).collect())
}

#[pyfunction]
pub fn loss_with_priors(trial: &str, priors: Vec<f32>) -> PyResult<f64> {
    Ok(from_json::<CandidateTrial>(trial)?.loss(&priors))
}
