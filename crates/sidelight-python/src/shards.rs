//! The three passes over a table in parts, for `sidelight.dask`. What they find travels as bytes.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes as Bytes;
use sidelight::unstable::ShardBytes;
use sidelight::unstable::UnseenTasks;
use sidelight::unstable::{Carried, Goal, Sampler, SharedFit, TaskCounts};
use sidelight::unstable::{SampledRows, Samples, TaskModels};
use sidelight::{Error, Result};

use crate::assignments::{Assignments, Owner};
use crate::dataset::DatasetArgument;
use crate::errors::to_python;
use crate::inputs::{NamesArgument, TableArgument};
use crate::job::Job;
use crate::json::from_json;
use crate::learner::PythonLearner;
use crate::model::Model;
use crate::module::PythonModule;

fn each<T: ShardBytes>(parts: &[Bytes]) -> Result<Vec<T>> {
    parts.iter().map(|part| T::from_bytes(part)).collect()
}

/// All `parts`, of which there must be one, merged in their order.
fn merged<T: ShardBytes>(parts: &[Bytes], merge: fn(&mut T, T) -> Result<()>) -> Result<T> {
    let none = || Error::Input("the table has no rows; give at least one".into());
    let mut all = T::from_bytes(parts.first().ok_or_else(none)?)?;
    parts[1..].iter().try_for_each(|part| merge(&mut all, T::from_bytes(part)?))?;
    Ok(all)
}

fn whole_tasks(pieces: &[Bytes]) -> Result<Samples> {
    let mut all = Samples::default();
    pieces.iter().try_for_each(|part| Samples::from_bytes(part).map(|part| all.merge(part)))?;
    Ok(all)
}

fn in_buckets(samples: Samples, count: usize) -> Result<Vec<Vec<u8>>> {
    samples.split(count).iter().map(Samples::to_bytes).collect()
}

#[pyfunction]
pub fn count_tasks(data: DatasetArgument<'_>, job: Job<'_>) -> PyResult<Vec<u8>> {
    data.run(&job, |data, run| run.install(|| TaskCounts::of(data))?.to_bytes())
}

#[pyfunction]
pub fn merge_counts(parts: Vec<Bytes>, job: Job<'_>) -> PyResult<Vec<u8>> {
    job.run(|_| merged(&parts, TaskCounts::merge)?.to_bytes())
}

/// The sampler on the client, where it keeps what does not travel: the side data's sample, and any module.
#[pyclass(frozen, module = "sidelight._native")]
pub struct ClientSampler {
    sampler: Sampler,
    /// What the model will hold for updates, once what tasks share has been fitted.
    carried: Mutex<Carried>,
}

#[pymethods]
impl ClientSampler {
    #[new]
    fn new(
        counts: Bytes,
        goal: &str,
        encoder: Option<&Model>,
        learner: Option<PythonLearner>,
        job: Job<'_>,
    ) -> PyResult<Self> {
        let (goal, encoder): (Goal, _) = (from_json(goal)?, encoder.map(Model::side).transpose()?);
        let sampler = job
            .run(|run| run.install(|| Sampler::new(&TaskCounts::from_bytes(&counts)?, goal, encoder, run)))?;
        Ok(Self { sampler: sampler.with_foreign(PythonLearner::handle(&learner)), carried: Mutex::default() })
    }

    fn split_values(&self) -> usize {
        self.sampler.split_values()
    }

    fn for_workers(&self, job: Job<'_>) -> PyResult<Vec<u8>> {
        job.run(|_| self.sampler.to_bytes())
    }

    fn fit_shared(&self, rows: Bytes, job: Job<'_>) -> PyResult<Vec<u8>> {
        job.run(|run| {
            let mut shared = run.install(|| self.sampler.fit_shared(SampledRows::from_bytes(&rows)?, run))?;
            *self.carried.lock().unwrap_or_else(PoisonError::into_inner) =
                std::mem::take(&mut shared.carried);
            shared.to_bytes()
        })
    }

    fn finish_model(&self, shared: Shared, models: Vec<Bytes>, job: Job<'_>) -> PyResult<Model> {
        let model = job.run(|_| {
            let mut fit = shared.read()?;
            fit.carried = std::mem::take(&mut self.carried.lock().unwrap_or_else(PoisonError::into_inner));
            fit.into_model(each(&models)?)
        })?;
        Ok(Model { core: model.into(), module: shared.module().map(PythonModule::share) })
    }
}

/// What tasks share, and the fitted encoder that it was given.
#[derive(FromPyObject)]
pub struct Shared(Bytes, Option<Py<Model>>);

impl Shared {
    fn module(&self) -> Option<&PythonModule> {
        self.1.as_ref()?.get().module.as_ref()
    }

    fn read(&self) -> Result<SharedFit> {
        let mut shared = SharedFit::from_bytes(&self.0)?;
        self.module().map(|module| shared.attach(module)).transpose()?;
        Ok(shared)
    }
}

#[pyfunction]
pub fn sample(
    sampler: Bytes,
    data: DatasetArgument<'_>,
    first_row: usize,
    job: Job<'_>,
) -> PyResult<Vec<u8>> {
    data.run(&job, |data, _| Sampler::from_bytes(&sampler)?.sample(data, first_row)?.to_bytes())
}

#[pyfunction]
pub fn merge_samples(parts: Vec<Bytes>, job: Job<'_>) -> PyResult<Vec<u8>> {
    job.run(|_| merged(&parts, |all: &mut SampledRows, part| all.merge(&part))?.to_bytes())
}

/// The pieces of the tasks that span parts, in `buckets`; and last, the models of the other tasks.
#[pyfunction]
pub fn serve_part(
    shared: Shared,
    data: DatasetArgument<'_>,
    first_row: usize,
    buckets: usize,
    job: Job<'_>,
) -> PyResult<Vec<Vec<u8>>> {
    data.run(&job, |data, run| {
        let (models, samples) = run.install(|| shared.read()?.serve_shard(data, first_row, run))?;
        let mut found = in_buckets(samples, buckets)?;
        found.push(TaskModels::joined(models).to_bytes()?);
        Ok(found)
    })
}

#[pyfunction]
pub fn serve_bucket(shared: Shared, pieces: Vec<Bytes>, job: Job<'_>) -> PyResult<Vec<u8>> {
    job.run(|run| run.install(|| shared.read()?.serve(whole_tasks(&pieces)?, run))?.to_bytes())
}

#[pyfunction]
pub fn finish_plan(shared: Shared, models: Vec<Bytes>, job: Job<'_>) -> PyResult<Assignments> {
    Ok(Assignments(Owner::Plan(job.run(|_| shared.read()?.into_plan(each(&models)?))?.into())))
}

/// The pieces of the tasks that the model does not know, in `buckets`.
#[pyfunction]
pub fn sample_unseen(
    model: &Model,
    part: (TableArgument<'_>, NamesArgument<'_>),
    first_row: usize,
    buckets: usize,
    job: Job<'_>,
) -> PyResult<Vec<Vec<u8>>> {
    let (model, rows, task) =
        (model.core.required_tasks().map_err(to_python)?, part.0.borrow()?, part.1.borrow()?);
    job.run(|run| {
        let given = task.categories()?;
        let ids = model.task_ids(Some(&given), rows.rows())?;
        in_buckets(run.install(|| model.sample_unseen(&rows, &ids, first_row, run))?, buckets)
    })
}

#[pyfunction]
pub fn serve_unseen(model: &Model, pieces: Vec<Bytes>, job: Job<'_>) -> PyResult<Vec<u8>> {
    let model = model.core.required_tasks().map_err(to_python)?;
    job.run(|run| run.install(|| model.serve_unseen(whole_tasks(&pieces)?, run))?.to_bytes())
}

#[pyfunction]
pub fn join_unseen(parts: Vec<Bytes>, job: Job<'_>) -> PyResult<Vec<u8>> {
    job.run(|run| UnseenTasks::joined(each(&parts)?, run).to_bytes())
}
