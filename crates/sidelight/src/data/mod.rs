//! Users' columns, labels and ids, and their conversion to features.

mod bound;
mod categories;
mod class_weight;
mod folds;
mod labels;
pub mod limits;
mod preprocess;
mod row_ids;
mod statistics;
mod table;

pub use bound::Bound;
pub use categories::{Categories, MISSING, ValueKind, natural_order};
pub use class_weight::{ClassWeight, row_weights};
pub use folds::folds;
pub use labels::{Labels, Target, TargetCoding, check_finite, check_no_placeholder};
pub use preprocess::{Code, Preprocessor, Scaling};
pub use statistics::Statistics;
pub use table::{Column, ImageShape, Meaning, Table, find_name};
