//! The feature that says whether a cell is missing: `[it is] − the share that is`. It is the last of a column's features.

use crate::data::limits;

/// With gaps in this share of a table, even a hundred labelled rows have some.
const MIN_SHARE: f64 = 0.02;

/// The share of `rows` that are `missing` or `wild`, if that could carry a signal. Wild cells are accidents, unless they are many.
pub fn missing_share(missing: f64, wild: f64, rows: usize) -> Option<f32> {
    let share = (missing + wild) / rows as f64;
    (share < 1.0 && (share >= MIN_SHARE || missing >= limits::GROUP_ROWS as f64)).then_some(share as f32)
}

/// Writes the mark of a column that has one.
#[inline]
pub fn write_mark(share: Option<f32>, is_missing: bool, features: &mut [f32]) {
    if let Some((share, last)) = share.zip(features.last_mut()) {
        *last = f32::from(is_missing) - share;
    }
}
