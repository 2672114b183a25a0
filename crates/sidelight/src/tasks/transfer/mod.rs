//! Each task's model, from the sources' labelled rows.

mod basis;
mod kept_sources;
mod later_rows;
mod serve;
mod shared_model;
mod source_features;
mod task_models;
mod task_state;

pub use basis::Basis;
pub use kept_sources::KeptSources;
pub use serve::{Placed, PreparedSources, SourceRows, Stay};
pub use shared_model::{PooledPart, SharedModel};
pub use source_features::{FEATURE_VALUES, SourceFeatures};
pub use task_models::{TaskModels, TaskRef};
pub use task_state::TaskState;
