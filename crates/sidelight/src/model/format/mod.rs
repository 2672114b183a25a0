//! What a model file holds, as plain structs. They are converted here, so that nothing else knows of any format.
//!
//! Only the newest format is written, and each older one has a migration, `from_1` or `from_2`, that runs as it is
//! read. Some things are stored as they are: a `Tensor`, a `Matrix`, a `Ragged` and `RawRows`, which are the
//! format's own arrays and tables; and options, which are spelled as in a recipe.

mod columns;
mod common;
mod earlier_rows;
mod from_1;
mod from_2;
mod predictors;
mod stored;
mod summaries;
mod tasks;
mod version_1;
mod version_3;

use stored::Stored;

use super::{AnyModel, FittedModel, MultiTargetModel, TaskPlan};
use crate::{Result, store};

/// The bytes of a file of the newest format.
pub fn write_model(model: &FittedModel) -> Result<Vec<u8>> {
    store::to_bytes(&version_3::Model::of(model))
}

/// The same for several targets.
pub fn write_targets(model: &MultiTargetModel) -> Result<Vec<u8>> {
    store::to_bytes(&version_3::Targets::of(model))
}

/// The checked models that a file of any format holds.
pub fn read_models(bytes: &[u8]) -> Result<AnyModel> {
    let file = store::unpack(bytes)?;
    let model = match file.version {
        1 => from_1::migrate(file.read()?),
        2 => from_2::migrate(file.into_manifest()?),
        _ if file.has_key("targets") => {
            return file.read::<version_3::Targets>()?.checked().map(AnyModel::Several);
        }
        _ => file.read::<version_3::Model>()?.checked(),
    };
    Ok(AnyModel::One(model?.into()))
}

/// The bytes of a plan, which are the same in every format so far.
pub fn write_plan(plan: &TaskPlan) -> Result<Vec<u8>> {
    store::to_bytes(&common::Plan::store(plan))
}

/// The checked plan that [`write_plan`] wrote.
pub fn read_plan(bytes: &[u8]) -> Result<TaskPlan> {
    let plan: TaskPlan = store::unpack(bytes)?.read::<common::Plan>()?.restore();
    plan.assignments.check().map(|()| plan)
}
