//! How well a classifier tells one task's inputs from another's.

mod comparison;
mod map;
mod packed;
mod separators;
mod summary;

pub use comparison::{Comparison, Expansion};
pub use map::{MAP_TASKS, blank_map, fit_map, place_on};
pub use packed::PackedTasks;
pub use summary::Summary;
