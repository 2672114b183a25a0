//! Users' columns, labels and ids, and how labels are cut into folds and scored.

mod categories;
mod class_weight;
mod content_sample;
mod folds;
mod keys;
mod labels;
pub mod limits;
mod raw_rows;
mod scoring;
mod table;

#[cfg(test)]
mod tests;

pub use categories::{Categories, ValueKind, natural_order};
pub use class_weight::{ClassWeight, row_weights};
pub use content_sample::ContentSample;
pub use folds::folds;
pub use keys::row_key;
pub use labels::{Labels, Target, TargetCoding, check_finite, check_no_placeholder};
pub use raw_rows::RawRows;
pub use scoring::Scoring;
pub use sidelight_engines::MISSING;
pub(crate) use table::Row;
pub use table::{Column, Meaning, Table, find_name};
