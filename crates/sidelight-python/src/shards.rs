//! The passes over a table in parts, for `sidelight.dask`. What they find travels as bytes.

use std::borrow::Cow;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes as Bytes;
use sidelight::unstable::{Aim, Found, Goal, Outcome, Pass, Samples, ShardBytes, UnseenTasks};
use sidelight::{Error, Result};

use crate::assignments::{Assignments, Owner};
use crate::dataset::DatasetArgument;
use crate::errors::to_python;
use crate::fit::{Kind, OptionsArgument};
use crate::inputs::{NamesArgument, TableArgument};
use crate::job::Job;
use crate::json::from_json;
use crate::model::Model;
use crate::module::PythonModule;

/// What the passes are for: a model with these options, or the choice of this many tasks with these options as JSON.
#[derive(FromPyObject)]
enum AimArgument {
    Fit(OptionsArgument),
    Select(usize, String),
}

fn each<T: ShardBytes>(parts: &[Bytes]) -> Result<Vec<T>> {
    parts.iter().map(|part| T::from_bytes(part)).collect()
}

fn whole_tasks(pieces: &[Bytes]) -> Result<Samples> {
    let mut all = Samples::default();
    pieces.iter().try_for_each(|part| Samples::from_bytes(part).map(|part| all.merge(part)))?;
    Ok(all)
}

fn in_buckets(samples: Samples, count: usize) -> Result<Vec<Vec<u8>>> {
    samples.split(count).iter().map(Samples::to_bytes).collect()
}

/// The driver, which stays on the client with all that does not travel.
#[pyclass(module = "sidelight._native")]
pub struct Passes {
    core: sidelight::unstable::Passes<'static>,
    /// The caller's module, which the model will hold.
    module: Option<PythonModule>,
}

#[pymethods]
impl Passes {
    #[new]
    fn new(py: Python<'_>, aim: AimArgument, encoder: Option<&Model>) -> PyResult<Self> {
        let (aim, module) = match aim {
            AimArgument::Select(k, options) => (Aim::Tasks(Goal::Select(k, from_json(&options)?)), None),
            AimArgument::Fit(options) => {
                let aim = match options.kind {
                    Kind::Side => Aim::Side(options.read()?),
                    Kind::Encoder => Aim::Encoder(options.read()?),
                    Kind::Tasks => Aim::Tasks(Goal::Fit(options.read()?)),
                };
                (aim, options.module)
            }
        };
        let module = module.or_else(|| encoder?.module(py));
        let encoder = encoder.map(Model::side).transpose()?.cloned().map(Cow::Owned);
        Ok(Self { core: sidelight::unstable::Passes::new(aim, encoder).map_err(to_python)?, module })
    }

    /// The caller's module, which a pass needs beside its bytes.
    #[getter]
    fn module(&self, py: Python<'_>) -> Option<Py<PyAny>> {
        self.module.as_ref().map(|module| module.0.clone_ref(py))
    }

    /// The next pass; whether it reads the positions of rows; and the numbers in its pieces of tasks, if it gives any.
    fn next_pass(&self, job: Job<'_>) -> PyResult<(Vec<u8>, bool, Option<usize>)> {
        let pass = self.core.pass();
        Ok((job.run(|_| pass.to_bytes())?, !matches!(pass, Pass::Count), pass.split_values()))
    }

    /// Takes what that pass found in all parts. It returns the model or the plan, or None if another pass follows.
    fn advance<'py>(
        &mut self,
        py: Python<'py>,
        found: Vec<Bytes>,
        job: Job<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let passes = &mut self.core;
        match job.run(|run| passes.advance(merged(&found)?, run))? {
            Some(Outcome::Model(model)) => {
                Model { core: model.into(), module: self.module.take() }.into_bound_py_any(py)
            }
            Some(Outcome::Plan(plan)) => Assignments(Owner::Plan(plan.into())).into_bound_py_any(py),
            None => Ok(py.None().into_bound(py)),
        }
    }
}

/// A pass, and the caller's module if it reads rows through one.
#[derive(FromPyObject)]
pub struct PassArgument(Bytes, Option<PythonModule>);

impl PassArgument {
    fn read(&self) -> Result<Pass> {
        let mut pass = Pass::from_bytes(&self.0)?;
        if let Some(module) = &self.1 {
            pass.attach(module)?;
        }
        Ok(pass)
    }
}

/// What the `work` finds in one part; and then the pieces of the tasks that span parts, in `buckets`.
#[pyfunction]
pub fn pass_on_part(
    work: PassArgument,
    data: DatasetArgument<'_>,
    first_row: usize,
    buckets: usize,
    job: Job<'_>,
) -> PyResult<Vec<Vec<u8>>> {
    data.run(&job, |data, run| {
        let (found, pieces) = work.read()?.on_shard(data, first_row, run)?;
        let mut all = vec![found.to_bytes()?];
        if buckets > 0 {
            all.extend(in_buckets(pieces, buckets)?);
        }
        Ok(all)
    })
}

/// What it finds for the tasks of one bucket, given their `pieces` from all parts.
#[pyfunction]
pub fn pass_on_bucket(work: PassArgument, pieces: Vec<Bytes>, job: Job<'_>) -> PyResult<Vec<u8>> {
    job.run(|run| work.read()?.on_whole_tasks(whole_tasks(&pieces)?, run)?.to_bytes())
}

/// What one pass found in these `parts`, merged in their order.
#[pyfunction]
pub fn merge_found(parts: Vec<Bytes>, job: Job<'_>) -> PyResult<Vec<u8>> {
    job.run(|_| merged(&parts)?.to_bytes())
}

fn merged(parts: &[Bytes]) -> Result<Found> {
    let none = || Error::Input("the table has no rows; give at least one".into());
    let mut all = Found::from_bytes(parts.first().ok_or_else(none)?)?;
    parts[1..].iter().try_for_each(|part| all.merge(Found::from_bytes(part)?))?;
    Ok(all)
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
