//! From a file and the flags to what the library takes.

mod disputes;
mod feed;
mod labels;
mod passes;
mod patterns;
mod reader;
mod relations;
mod roles;
mod stream;
mod study;
mod tally;
mod task_columns;
mod training;
mod update;

pub use feed::Feed;
pub use labels::{LabelColumn, LabelSource, label_names, labels_of, models_for, one_target};
pub use passes::{HELD_VALUES, Spanning, run_passes};
pub use reader::{RowReader, Selection, TableRows};
pub use roles::RolePositions;
pub use stream::{Stream, TaskChoice};
pub use study::{Study, file_name};
pub use task_columns::{TaskColumn, TaskColumns};
pub use update::UpdateRoles;
