//! The feature that says whether a cell is missing: `[it is] − the share that is`. It is the last of a column's features.

/// With gaps in this share of a table, even a hundred labelled rows have some.
const MIN_SHARE: f64 = 0.02;
/// So many gaps are marked however large the table is. The mark of fewer would single out a labelled row or two, and fit their noise.
const MIN_GAPS: f64 = 200.0;

/// The share of `rows` that are `missing` or `wild`, if that could carry a signal. Wild cells are accidents, unless they are many.
pub fn missing_share(missing: f64, wild: f64, rows: usize) -> Option<f32> {
    let share = (missing + wild) / rows as f64;
    (share < 1.0 && (share >= MIN_SHARE || missing >= MIN_GAPS)).then_some(share as f32)
}

/// Writes the mark of a column that has one.
#[inline]
pub fn write_mark(share: Option<f32>, is_missing: bool, features: &mut [f32]) {
    if let Some((share, last)) = share.zip(features.last_mut()) {
        *last = f32::from(is_missing) - share;
    }
}
