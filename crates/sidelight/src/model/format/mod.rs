//! What a model file holds, as plain structs. They are converted here, so that nothing else knows of any format.
//!
//! The structs of a released format never change. Only the newest is written, and an older one is migrated into today's
//! types as it is read. Three things are stored as they are: a `Tensor`, a `Matrix` and a `Ragged`, which are the format's
//! own arrays; and options, which are spelled as in a recipe.

mod common;
mod migration;
mod stored;
mod summaries;
mod version_1;
mod version_2;

use stored::Stored;

use super::{Model, TaskPlan};
use crate::{Result, store};

/// The bytes of a file of the newest format.
pub fn write_model(model: &Model) -> Result<Vec<u8>> {
    store::to_bytes(&version_2::Model::of(model))
}

/// The checked model that a file of any format holds.
pub fn read_model(bytes: &[u8]) -> Result<Model> {
    let file = store::unpack(bytes)?;
    match file.version {
        1 => migration::migrate(file.read()?),
        _ => file.read::<version_2::Model>()?.checked(),
    }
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
