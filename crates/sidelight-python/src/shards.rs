//! The three passes over a table in parts, for `sidelight.dask`. What they find travels as bytes.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes as Bytes;
use serde::de::DeserializeOwned;
use sidelight::unstable::fit::tasks::{Census, Draft, Goal, Sampler};
use sidelight::unstable::model::tasks::Guests;
use sidelight::unstable::tasks::{Samples, Served};
use sidelight::unstable::{from_bytes, to_bytes};
use sidelight::{Error, Result};

use crate::assignments::{Assignments, Owner};
use crate::inputs::{NamesArgument, TableArgument};
use crate::job::Job;
use crate::json::from_json;
use crate::model::{Model, answer};
use crate::tasks::TaskArgument;

fn each<T: DeserializeOwned>(parts: &[Bytes]) -> Result<Vec<T>> {
    parts.iter().map(|part| from_bytes(part)).collect()
}

fn merged(parts: &[Bytes]) -> Result<Samples> {
    let mut all = Samples::default();
    parts.iter().try_for_each(|part| from_bytes(part).map(|part| all.merge(part)))?;
    Ok(all)
}

fn in_buckets(samples: Samples, count: usize) -> Result<Vec<Vec<u8>>> {
    samples.split(count).iter().map(to_bytes).collect()
}

#[pyfunction]
pub fn census(data: TaskArgument<'_>, job: Job<'_>) -> PyResult<Vec<u8>> {
    data.run(&job, |data, run| to_bytes(&run.install(|| Census::of(data))?))
}

#[pyfunction]
pub fn merge_censuses(parts: Vec<Bytes>, job: Job<'_>) -> PyResult<Vec<u8>> {
    job.run(|_| {
        let mut parts = each::<Census>(&parts)?.into_iter();
        let mut all =
            parts.next().ok_or_else(|| Error::Input("the table has no rows; give at least one".into()))?;
        parts.try_for_each(|part| all.merge(part))?;
        to_bytes(&all)
    })
}

#[pyfunction]
pub fn sampler(
    census: Bytes,
    goal: &str,
    encoder: Option<&Model>,
    job: Job<'_>,
) -> PyResult<(Vec<u8>, usize)> {
    let (goal, encoder): (Goal, _) = (from_json(goal)?, encoder.map(Model::side).transpose()?);
    job.run(|run| {
        let census: Census = from_bytes(&census)?;
        let sampler = Sampler::new(&census, goal, encoder.map(|model| census.reader_of(model, run)), run)?;
        Ok((to_bytes(&sampler)?, sampler.split_values()))
    })
}

#[pyfunction]
pub fn sample(sampler: Bytes, data: TaskArgument<'_>, first_row: usize, job: Job<'_>) -> PyResult<Vec<u8>> {
    data.run(&job, |data, run| {
        to_bytes(&run.install(|| from_bytes::<Sampler>(&sampler)?.sample(data, first_row, run))?)
    })
}

#[pyfunction]
pub fn merge_samples(parts: Vec<Bytes>, job: Job<'_>) -> PyResult<Vec<u8>> {
    job.run(|_| to_bytes(&merged(&parts)?))
}

#[pyfunction]
pub fn draft(sampler: Bytes, samples: Bytes, job: Job<'_>) -> PyResult<Vec<u8>> {
    job.run(|run| {
        to_bytes(&run.install(|| from_bytes::<Sampler>(&sampler)?.draft(from_bytes(&samples)?, run))?)
    })
}

/// The pieces of the tasks that span parts, in `buckets`; and last, the other tasks, served.
#[pyfunction]
pub fn serve_part(
    draft: Bytes,
    data: TaskArgument<'_>,
    first_row: usize,
    buckets: usize,
    job: Job<'_>,
) -> PyResult<Vec<Vec<u8>>> {
    data.run(&job, |data, run| {
        let (served, samples) =
            run.install(|| from_bytes::<Draft>(&draft)?.serve_shard(data, first_row, run))?;
        let mut found = in_buckets(samples, buckets)?;
        found.push(to_bytes(&Served::joined(served))?);
        Ok(found)
    })
}

#[pyfunction]
pub fn serve_bucket(draft: Bytes, pieces: Vec<Bytes>, job: Job<'_>) -> PyResult<Vec<u8>> {
    job.run(|run| to_bytes(&run.install(|| from_bytes::<Draft>(&draft)?.serve(merged(&pieces)?, run))?))
}

#[pyfunction]
pub fn finish_model(draft: Bytes, served: Vec<Bytes>, job: Job<'_>) -> PyResult<Model> {
    let model = job.run(|_| from_bytes::<Draft>(&draft)?.into_model(each(&served)?))?;
    Ok(Model { core: model.into(), module: None })
}

#[pyfunction]
pub fn finish_plan(draft: Bytes, served: Vec<Bytes>, job: Job<'_>) -> PyResult<Assignments> {
    Ok(Assignments(Owner::Plan(job.run(|_| from_bytes::<Draft>(&draft)?.into_plan(each(&served)?))?.into())))
}

/// The pieces of the tasks that the model does not know, in `buckets`.
#[pyfunction]
pub fn strangers(
    model: &Model,
    part: (TableArgument<'_>, NamesArgument<'_>),
    first_row: usize,
    buckets: usize,
    job: Job<'_>,
) -> PyResult<Vec<Vec<u8>>> {
    let (model, rows, task) = (model.tasks()?, part.0.borrow()?, part.1.borrow()?);
    job.run(|run| {
        in_buckets(run.install(|| model.strangers(&rows, &task.categories()?, first_row, run))?, buckets)
    })
}

#[pyfunction]
pub fn host(model: &Model, pieces: Vec<Bytes>, job: Job<'_>) -> PyResult<Vec<u8>> {
    let model = model.tasks()?;
    job.run(|run| to_bytes(&run.install(|| model.host(merged(&pieces)?, run))?))
}

#[pyfunction]
pub fn join_guests(parts: Vec<Bytes>, job: Job<'_>) -> PyResult<Vec<u8>> {
    job.run(|run| to_bytes(&Guests::joined(each(&parts)?, run)))
}

#[pyfunction]
pub fn predict_part<'py>(
    py: Python<'py>,
    model: &Model,
    guests: Bytes,
    part: (TableArgument<'py>, NamesArgument<'py>),
    job: Job<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let (model, rows, task) = (model.tasks()?, part.0.borrow()?, part.1.borrow()?);
    let predict = |run: &_| model.predict_with(&from_bytes(&guests)?, &rows, &task.categories()?, run);
    answer(py, job.run(|run| run.install(|| predict(run)))?, model.classes().map_or(0, <[_]>::len))
}
