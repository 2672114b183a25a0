//! From a file and the flags to what the library takes.

mod arrivals;
mod known;
mod passes;
mod patterns;
mod relations;
mod stream;
mod study;
mod task_columns;
mod training;

pub use arrivals::{Arrivals, Labelling, TaskColumn, load_tasks};
pub use known::{Known, model_columns};
pub use passes::{HELD_VALUES, Spanning, run_passes};
pub use stream::{Feed, Roles, Rows, TaskChoice};
pub use study::{Study, file_name};
pub use task_columns::TaskColumns;
pub use training::Training;
