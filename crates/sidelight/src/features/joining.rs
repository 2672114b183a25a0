//! Brings a later table into the form of an earlier one, so that their rows can be joined.
//!
//! A model reads a column from any container: dates may be text in one batch and typed in the next. One table has
//! only one form for a column, so where the two differ, both are converted to what the model reads in them.

use super::notation::numbers_in;
use super::{Notation, Preprocessor};
use crate::Result;
use crate::data::cell::Clock;
use crate::data::{ArrayCells, Arrays, Column, FoundColumns, Storage, Table, TextValues, WantedColumns};

/// `later` with the columns of `earlier`, in their order and form. `inputs` is what reads them, unless they are side data.
pub fn aligned(
    earlier: &mut Table<'static>,
    later: &Table<'_>,
    inputs: Option<&Preprocessor>,
) -> Result<Table<'static>> {
    let mut later = with_columns_of(earlier, later)?;
    if earlier.sparse().is_some() {
        return as_sparse(later);
    }
    for column in 0..earlier.columns() {
        if earlier.arrays(column).is_some() || later.arrays(column).is_some() {
            continue;
        }
        let code = inputs.and_then(|inputs| inputs.codes.get(column));
        let calendar = code.and_then(|code| code.calendar());
        let is_date = calendar.is_some();
        let is_quantity = match code {
            Some(code) => is_date || code.as_number().is_some(),
            None => earlier.categories(column).is_none(),
        };
        let notation = code.and_then(|code| code.notation());
        let is_alike = match (holds_text(earlier, column), holds_text(&later, column)) {
            (Some(true), Some(true)) if is_quantity => is_written_as(&later, column, is_date, notation),
            // Numbers may be days in one table and digits in the other.
            (Some(false), Some(false)) => !is_date,
            (Some(earlier), Some(later)) => earlier == later,
            _ => true,
        };
        if is_alike {
            continue;
        }
        for table in [&mut *earlier, &mut later] {
            let converted = if is_quantity {
                Column::from(numbers_in(table, column, calendar, notation)?)
            } else {
                Column::from(table.as_categories(column).into_owned())
            };
            table.replace_column(column, converted);
            table.declare(column).is_in_utc = calendar.is_some_and(|calendar| calendar.clock == Clock::Utc);
            table.declare(column).storage = match notation {
                Some(Notation::Amounts(_, unit)) => Storage::Amounts(unit.clone()),
                Some(Notation::Dates(format)) => Storage::Dates(Some(format.clone())),
                _ if is_date => Storage::Dates(None),
                _ => Storage::Plain,
            };
        }
    }
    Ok(later)
}

/// The columns of `later` that `earlier` has, under its names: found by name if both have names, and otherwise by position.
fn with_columns_of(earlier: &Table<'_>, later: &Table<'_>) -> Result<Table<'static>> {
    let arrays = |column: usize| {
        let length = earlier.arrays(column).and_then(Arrays::first_length)?;
        Some(ArrayCells { length, step_columns: earlier.declared(column).step_columns.as_deref() })
    };
    let wanted = WantedColumns { names: earlier.names(), count: earlier.columns(), arrays: &arrays };
    let FoundColumns { rearranged, positions } = wanted.find_in(later)?;
    let found = rearranged.as_ref().unwrap_or(later);
    // This keeps a matrix in its form.
    let is_in_order = positions.iter().copied().eq(0..found.columns());
    let taken = if is_in_order {
        found.take_rows(&(0..found.rows()).collect::<Vec<_>>())
    } else {
        found.take_columns(&positions)
    };
    match earlier.names() {
        Some(names) => taken.with_names(names),
        None => Ok(taken.without_names()),
    }
}

fn as_sparse(table: Table<'static>) -> Result<Table<'static>> {
    if table.sparse().is_some() {
        return Ok(table);
    }
    let mut starts = vec![0];
    let mut indices = Vec::new();
    let mut values = Vec::new();
    for row in 0..table.rows() {
        for column in (0..table.columns()).filter(|&column| table.number(row, column) != 0.0) {
            indices.push(column as u32);
            values.push(table.number(row, column) as f32);
        }
        starts.push(values.len());
    }
    Table::from_sparse(&starts, &indices, &values, table.columns())
}

/// Whether a column holds text and not numbers; `None` if it is empty.
fn holds_text(table: &Table<'_>, column: usize) -> Option<bool> {
    table.has_values(column).then(|| table.categories(column).is_some())
}

/// Whether a column of text writes its numbers or dates in this `notation`.
fn is_written_as(table: &Table<'_>, column: usize, is_date: bool, notation: Option<&Notation>) -> bool {
    let given = table.as_categories(column);
    let values: Vec<_> = given.levels().iter().map(|level| level.trim()).zip(given.counts()).collect();
    Notation::of(TextValues(&values), is_date, notation).is_ok_and(|found| Some(&found) == notation)
}
