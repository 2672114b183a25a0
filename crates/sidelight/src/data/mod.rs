//! Users' columns, labels and ids: the one place that types a column, spells a value and matches a name. Also how
//! labels are coded, weighted and cut into folds.

mod arrays;
mod categories;
pub mod cell;
mod choice;
mod class_weight;
mod coding;
mod column;
mod column_type;
mod combinations;
mod content_sample;
mod folds;
mod keys;
mod labels;
pub mod limits;
mod matching;
mod names;
mod printings;
mod raw_rows;

mod shaped;
mod spelling;
mod step_columns;
mod support;
mod table;
mod targets;
mod typing;
mod value_counts;
mod words;

pub use arrays::Arrays;
pub use categories::{Categories, natural_order, usual_spellings};
pub(crate) use choice::named_choices;
pub use class_weight::{ClassWeight, MAX_RELATIVE_WEIGHT, MAX_SUMMED_WEIGHT, check_weights};
pub use coding::{TargetCoding, Units};
pub use column::Column;
pub use column_type::{ColumnType, Declared, Storage};
pub use combinations::IdColumn;
pub use content_sample::{ContentSample, array_bits, cell_sums, cell_term};
pub use folds::folds;
pub use keys::{row_key, text_key};
pub use labels::{Labels, check_finite, check_no_placeholder};
pub use matching::{ArrayCells, FoundColumns, WantedColumns, element_name};
pub use names::{NameIndex, Wildcard, name_key};
pub use printings::printings;
pub use raw_rows::RawRows;

pub use shaped::Shaped;
pub use sidelight_engines::MISSING;
pub use spelling::{
    KnownValues, ValueKind, alike_but_for_case, normalised, spell_number, value_key, whole_number,
};
pub use step_columns::{StepColumns, step_places};
pub use support::{Support, Witness};
pub(crate) use table::Row;
pub use table::Table;
pub use typing::{Content, DateForm, Quantities, TextValues, is_image_path};
pub use value_counts::ValueCounts;
pub use words::{is_phrase, word_count};

pub use crate::likelihood::{Scoring, Target};
pub use targets::{Targets, check_target_names};
