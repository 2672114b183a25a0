//! A folder of Parquet files, as Spark, Dask, Polars and pyarrow write one.

use std::iter::repeat_n;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int64Array, StringArray};
use arrow_schema::DataType;
use sidelight::Result;

use crate::files::read::folder::files_in;

/// Hive's name for a missing value in a folder's name.
const MISSING: &str = "__HIVE_DEFAULT_PARTITION__";

/// The files of the table. Names that start with `_` or `.` are the writers' own notes, unless they give a column's value.
pub fn parts(folder: &Path) -> Result<Vec<PathBuf>> {
    files_in(folder, |name| name.starts_with('.') || name.starts_with('_') && !name.contains('='))
}

/// The columns and values that folders such as `store=7` give the rows of `file`.
pub fn keys(folder: &Path, file: &Path) -> Vec<(String, Option<String>)> {
    let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let between = file.strip_prefix(folder).ok().and_then(Path::parent).into_iter().flatten();
    between
        .filter_map(|name| name.to_str()?.split_once('='))
        .map(|(name, value)| (decoded(name), (value != MISSING).then(|| decoded(value))))
        .collect()
}

/// The type of a column that has these `values`. Numbers are spelled plainly, so a code such as `007` is text.
pub fn key_type<'a>(mut values: impl Iterator<Item = &'a str> + Clone) -> DataType {
    let is_whole = |text: &str| text.parse::<i64>().is_ok_and(|number| number.to_string() == text);
    let is_fraction = |text: &str| {
        text.parse::<f64>().is_ok_and(|number| number.is_finite() && format!("{number:?}") == text)
    };
    match values.clone().all(is_whole) {
        true => DataType::Int64,
        false if values.all(|text| is_whole(text) || is_fraction(text)) => DataType::Float64,
        false => DataType::Utf8,
    }
}

/// A column of that type, with one `value` in all its `rows`.
pub fn repeated(value: Option<&str>, kind: &DataType, rows: usize) -> ArrayRef {
    match kind {
        DataType::Int64 => {
            Arc::new(Int64Array::from_iter(repeat_n(value.and_then(|text| text.parse::<i64>().ok()), rows)))
        }
        DataType::Float64 => {
            Arc::new(Float64Array::from_iter(repeat_n(value.and_then(|text| text.parse::<f64>().ok()), rows)))
        }
        _ => Arc::new(StringArray::from_iter(repeat_n(value, rows))),
    }
}
