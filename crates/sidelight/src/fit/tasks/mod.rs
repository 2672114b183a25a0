//! Options in; a model of many tasks, or the tasks to label, out.
//!
//! Both take three passes over the rows: [`TaskCounts`], then a [`Sampler`], whose rows the search runs on, then a
//! [`SharedFit`], which serves each task. What each pass finds merges across shards, so that a stream of files or a
//! cluster gives the result of one table. A table in memory is one shard.

mod compare;
mod counts;

mod holding;
mod model_fit;
mod pooled_choice;
mod sampler;
mod select;
mod shard_bytes;
mod shared_fit;
mod stray_labels;
mod update;

pub use compare::{Discrepancies, discrepancy};
pub use counts::TaskCounts;

pub use model_fit::ModelFit;
pub use sampler::{Goal, Sampler};
pub use select::{RowChoice, SelectOptions};
pub use shard_bytes::ShardBytes;
pub use shared_fit::{Carried, SharedFit};
pub use stray_labels::LABEL_NAMES;

use super::Dataset;
use crate::model::{TaskModel, TaskPlan};
use crate::tasks::{TaskModels, TaskOptions};
use crate::{Result, Run};

/// The three passes over a table in memory.
fn passes(data: &Dataset<'_>, goal: Goal, run: &Run) -> Result<(SharedFit, Vec<TaskModels>)> {
    let sampler = Sampler::new(&TaskCounts::of(data)?, goal, data.encoder, run)?;
    let shared = sampler.fit_shared(sampler.sample(data, 0)?, run)?;
    let (models, _) = shared.serve_shard(data, 0, run)?;
    Ok((shared, models))
}

/// Gives every task its own classifier or regressor, from the labels that some of them have.
///
/// ```
/// use sidelight::{Categories, Labels, Run, Table, TaskData, TaskOptions, Transfer, fit_tasks};
///
/// // Four devices, in two climates with opposite effects. One device in each has labels.
/// let device = |row: usize| row / 50;
/// let climate = |row: usize| if device(row) < 2 { -1.0 } else { 1.0 };
/// let load = |row: usize| (row as f64).sin();
/// let inputs: Vec<f64> = (0..200).flat_map(|row| [5.0 * climate(row) + (row as f64 * 0.3).cos(), load(row)]).collect();
/// let wear = (0..200).map(|row| if device(row) % 2 == 0 { climate(row) * load(row) } else { f64::NAN });
/// let (inputs, wear) = (Table::from_f64(inputs, 200, 2)?, Labels::Numbers(wear.collect()));
/// let devices = Categories::from_integers((0..200).map(|row| Some(device(row) as i64)));
///
/// let mut options = TaskOptions::default();
/// options.transfer = Transfer::Nearest;
/// let model = fit_tasks(&TaskData::new(&inputs).task(&devices).labels(&wear), &options, &Run::new())?;
///
/// assert_eq!(model.assignments().get("3").unwrap().nearest, "2");
/// let predicted = model.predict(&inputs, Some(&devices), &Run::new())?;
/// assert!((150..200).all(|row| predicted.numbers().unwrap()[row] * load(row) > -0.01));
/// # Ok::<(), sidelight::Error>(())
/// ```
pub fn fit_tasks(data: &Dataset<'_>, options: &TaskOptions, run: &Run) -> Result<TaskModel> {
    options.check()?;
    let counts = |weights: &[f64]| weights.is_empty() || weights.iter().any(|&weight| weight != 0.0);
    crate::ensure!(
        data.sample_weight.is_none_or(counts),
        Input,
        "every sample weight is zero; give some row a weight above 0"
    );
    run.install(|| {
        let (shared, models) = data.counted(|data| passes(data, Goal::Fit(options.clone().into()), run))?;
        shared.into_model(models)
    })
}

/// Chooses the `k` tasks whose labels would serve all tasks best. Tasks that have labels, in the
/// data or by the options' word, are extended.
///
/// ```
/// use sidelight::{Categories, Run, SelectOptions, Table, TaskData, select_tasks};
///
/// // Six stores of two kinds: one of each is chosen.
/// let sales: Vec<f64> = (0..600).map(|row| f64::from(row).sin() + f64::from(row / 300) * 10.0).collect();
/// let stores = Categories::from_integers((0..600).map(|row| Some(row / 100)));
/// let sales = Table::from_f64(sales, 600, 1)?;
///
/// let plan = select_tasks(&TaskData::new(&sales).task(&stores), 2, &SelectOptions::default(), &Run::new())?;
/// assert_eq!(plan.tasks.iter().filter(|store| store.as_str() < "3").count(), 1);
/// # Ok::<(), sidelight::Error>(())
/// ```
pub fn select_tasks(data: &Dataset<'_>, k: usize, options: &SelectOptions, run: &Run) -> Result<TaskPlan> {
    options.check(k)?;
    run.install(|| {
        let (shared, models) = passes(data, Goal::Select(k, options.clone()), run)?;
        shared.into_plan(models)
    })
}
