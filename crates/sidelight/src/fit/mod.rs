//! Options in, model out. Every fit goes through the same [passes](passes) over its table.

mod coded;
mod counted_rows;
mod dataset;
mod distribution;
mod exposure;
mod holding;
mod label_counts;
mod multi_target;
mod odd_labels;
mod passes;
mod shard_bytes;
mod single;
mod table_sample;
mod tasks;
mod update;
mod wild_signals;

use std::borrow::Cow;

pub use coded::{Coded, SharedColumns};
pub use counted_rows::CountedRows;
pub use dataset::{Dataset, RowData, SideData, TaskData};
pub use exposure::with_rates;
pub use multi_target::{fit_side_targets, fit_task_targets};
pub use odd_labels::without_odd_labels;
pub use passes::{Aim, Found, Outcome, Pass, Passes};
pub use shard_bytes::ShardBytes;
pub use table_sample::{TableLimit, TableSample, without_unsearched_rows};
pub use tasks::{
    Discrepancies, Goal, LABEL_NAMES, ModelFit, RowChoice, Sampler, SelectOptions, SharedFit, TaskCounts,
    discrepancy,
};

use crate::model::{SideModel, TaskModel, TaskPlan};
use crate::search::Options;
use crate::{Result, Run};

/// All passes over a table in memory.
fn over_table(aim: Aim, data: &Dataset<'_>, run: &Run) -> Result<Outcome> {
    Passes::new(aim, data.encoder.map(Cow::Borrowed))?.over_table(data, run)
}

/// Fits a classifier or a regressor, as the labels say, with whatever help the side data gives.
///
/// ```
/// use sidelight::{Labels, Run, SideData, SideOptions, Table, fit_side};
///
/// // Two cheap sensors on 200 days; a reference reading, in training only; labels on ten days.
/// let truth: Vec<f64> = (0..200).map(|day| f64::from(day).sin()).collect();
/// let drift = |day: usize| (day as f64 * 0.37).cos();
/// let sensors: Vec<f64> = (0..200).flat_map(|day| [truth[day] + drift(day), drift(day)]).collect();
/// let labels = Labels::Numbers((0..200).map(|day| if day < 10 { 3.0 * truth[day] } else { f64::NAN }).collect());
/// let (sensors, reference) = (Table::from_f64(sensors, 200, 2)?, Table::from_f64(&truth, 200, 1)?);
///
/// let data = SideData::new(&sensors).labels(&labels).side(&reference);
/// let model = fit_side(&data, &SideOptions::default(), &Run::new())?;
///
/// let predicted = model.predict(&Table::from_f64(&[0.7, 0.2], 1, 2)?, &Run::new())?;
/// assert!((predicted.numbers().unwrap()[0] - 1.5).abs() < 0.2);
/// # Ok::<(), sidelight::Error>(())
/// ```
pub fn fit_side(data: &Dataset<'_>, options: &Options, run: &Run) -> Result<SideModel> {
    let fit =
        |data: &Dataset<'_>, options: &Options| over_table(Aim::Side(options.clone().into()), data, run);
    with_rates(data, options, fit)?.into_model().map(SideModel)
}

/// Learns a representation from side data, time or groups. It needs no labels, and the model can
/// only [`transform`](SideModel::transform).
///
/// With no labels there is nothing to validate on, so "auto" is multi-task if there is side data,
/// slow features if there are only sequences, and otherwise principal components.
pub fn fit_encoder(data: &Dataset<'_>, options: &Options, run: &Run) -> Result<SideModel> {
    over_table(Aim::Encoder(options.clone().into()), data, run)?.into_model().map(SideModel)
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
pub fn fit_tasks(data: &Dataset<'_>, options: &Options, run: &Run) -> Result<TaskModel> {
    let fit = |data: &Dataset<'_>, options: &Options| {
        data.check_some_weight()?;
        let aim = Aim::Tasks(Goal::Fit(options.clone().into()));
        odd_labels::fit_without_odd_labels(data, options, run, |data| {
            let mut model = data.counted(|data| over_table(aim, data, run))?.into_model()?;
            if let Some(counted) = data.counted_rows() {
                model.place_in_table(&counted);
            }
            Ok(model)
        })
    };
    with_rates(data, options, fit).map(TaskModel)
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
    over_table(Aim::Tasks(Goal::Select(k, options.clone())), data, run)?.into_plan()
}
