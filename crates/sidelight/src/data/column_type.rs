//! What a column holds, and what its user or its container says of that.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::StepColumns;

/// How a column becomes features. It is inferred, unless it is [given](super::Table::with_column_type).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ColumnType {
    /// A quantity, a flag or a duration.
    Number,
    /// One of some levels.
    Category,
    /// A date or a moment. As a number, it is the days since 1970-01-01.
    Date,
    /// Free text.
    Text,
    /// The path of a PNG, JPEG, WebP, TIFF or BMP file.
    Image,
    /// A list or an array of numbers, of one size in every row, such as an embedding.
    Vector,
    /// An array of steps, or of steps × channels, of any length: a recording, a spectrum or another curve.
    Signal,
    /// A name for each row, which no model uses.
    Id,
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A column's type in its container, where its values do not show that.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Storage {
    /// Plain numbers, or a categorical type.
    #[default]
    Plain,
    /// Days since 1970-01-01, which a file had written in this form, if in any.
    Dates(Option<String>),
    /// Days.
    Durations,
    /// Numbers, which a file had written with this unit.
    Amounts(String),
    /// A column of a sparse matrix that was narrow enough to be made dense.
    Sparse,
    /// Strings, in a container that could have held numbers.
    Strings,
    /// Strings, in one that could not.
    Untyped,
}

/// What is known of a column beside its values.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Declared {
    /// The user's word.
    pub given: Option<ColumnType>,
    /// The container's.
    pub storage: Storage,
    /// Whether a level in another letter case is another level, even if the model knows only one of the two.
    pub is_case_sensitive: bool,
    /// Whether its timestamps were brought to UTC, from whatever clock they had.
    #[serde(default)]
    pub is_in_utc: bool,
    /// Where its paths start, if their files are there.
    pub folder: Option<std::path::PathBuf>,
    /// For a signal, the plain columns that it was gathered from, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step_columns: Option<Arc<StepColumns>>,
    /// For side data: the column of which this is one feature.
    pub feature_of: Option<usize>,
    /// Whether that feature is on its scale already.
    #[serde(skip)]
    pub is_scaled: bool,
}

/// What `all` has for this column.
pub fn declared_in(all: &BTreeMap<usize, Declared>, column: usize) -> &Declared {
    static NOTHING: Declared = Declared {
        given: None,
        storage: Storage::Plain,
        is_case_sensitive: false,
        is_in_utc: false,
        folder: None,
        step_columns: None,
        feature_of: None,
        is_scaled: false,
    };
    all.get(&column).unwrap_or(&NOTHING)
}

/// Adds what another shard knows. One in which a column is empty may not know its type.
pub fn merge_declared(own: &mut BTreeMap<usize, Declared>, more: &BTreeMap<usize, Declared>) {
    for (&column, more) in more {
        let own = own.entry(column).or_insert_with(|| more.clone());
        if own.storage == Storage::Plain {
            own.storage = more.storage.clone();
        }
    }
}
