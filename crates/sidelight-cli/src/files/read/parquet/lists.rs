//! Arrow's lists of numbers, which may be nested, as the library's arrays.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use sidelight::Arrays;
use sidelight::unstable::spell_number;

use super::cells::numbers;
use crate::files::read::block::{Cells, Grid};

/// The elements of an array of lists, and each row's span of them.
fn lists(array: &dyn Array) -> Option<(&dyn Array, Vec<Range<usize>>)> {
    let (values, bounds): (&dyn Array, Vec<usize>) = match array.data_type() {
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            (list.values(), list.value_offsets().iter().map(|&at| at as usize).collect())
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            (list.values(), list.value_offsets().iter().map(|&at| at as usize).collect())
        }
        DataType::FixedSizeList(..) => {
            let list = array.as_fixed_size_list();
            (list.values(), (0..=list.len()).map(|row| row * list.value_length() as usize).collect())
        }
        _ => return None,
    };
    let span = |row| if array.is_null(row) { 0..0 } else { bounds[row]..bounds[row + 1] };
    Some((values, (0..array.len()).map(span).collect()))
}

/// The cells of a column of lists. An empty list is missing. An error is the first row whose inner lists have another length
/// than those before.
pub fn arrays(array: &dyn Array) -> Result<Arrays<'static>, usize> {
    let Some((mut values, mut spans)) = lists(array) else { return Ok(Arrays::missing(array.len())) };
    let mut channels = 1;
    while let Some((inner_values, inner)) = lists(values) {
        let width = spans.iter().find(|span| !span.is_empty()).map_or(1, |span| inner[span.start].len());
        for (row, span) in spans.iter_mut().enumerate().filter(|(_, span)| span.start < span.end) {
            if inner[span.clone()].iter().any(|list| list.len() != width) {
                return Err(row);
            }
            *span = inner[span.start].start..inner[span.end - 1].end;
        }
        values = inner_values;
        channels *= width.max(1);
    }
    let all = numbers(values).unwrap_or_default();
    let lengths: Vec<usize> = spans.iter().map(Range::len).collect();
    let taken: Vec<f64> =
        spans.into_iter().flat_map(|span| all.get(span).unwrap_or_default()).copied().collect();
    // Embeddings mostly come in single precision, and then take half the memory.
    let arrays = if taken.iter().all(|&value| value.is_nan() || f64::from(value as f32) == value) {
        Arrays::from_f32(taken.into_iter().map(|value| value as f32).collect::<Vec<f32>>(), &lengths)
    } else {
        Arrays::from_f64(taken, &lengths)
    };
    arrays.and_then(|arrays| arrays.with_channels(channels)).map_err(|_| 0)
}

/// Each list as text, such as `[0.5, 2]`.
pub fn lists_as_text(arrays: &Arrays<'_>) -> Cells {
    let mut grid = Grid::new(1, arrays.len());
    for row in 0..arrays.len() {
        let spelled: Vec<String> = arrays.get(row).map(spell_number).collect();
        let cell = if spelled.is_empty() { String::new() } else { format!("[{}]", spelled.join(", ")) };
        grid.push_row(cell.as_bytes(), &[cell.len()]);
    }
    Cells::Text(Arc::new(grid), 0)
}
