//! Each task's model, from the sources' labelled rows.

mod basis;
mod serve;
mod shared_model;
mod source_features;
mod task_models;

pub use basis::Basis;
pub use serve::{PreparedSources, SourceRows};
pub use shared_model::SharedModel;
pub use source_features::{FEATURE_VALUES, SourceFeatures};
pub use task_models::{TaskModels, TaskRef};
