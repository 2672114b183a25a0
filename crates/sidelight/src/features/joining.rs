//! Brings a later table into the form of an earlier one, so that their rows can be joined.
//!
//! A model reads a column from any container: dates may be text in one batch and typed in the next. One table has
//! only one form for a column, so where the two differ, both are converted to what the model reads in them.

use super::notation::numbers_in;
use super::{Notation, Preprocessor};
use crate::data::{Column, ColumnType, NameIndex, Storage, Table, TextValues};
use crate::{Result, ensure};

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
        let code = inputs.and_then(|inputs| inputs.codes.get(column));
        let is_date = code.is_some_and(|code| code.column_type() == ColumnType::Date);
        let is_quantity = match code {
            Some(code) => is_date || code.as_number().is_some(),
            None => earlier.categories(column).is_none(),
        };
        let notation = code.and_then(|code| code.notation());
        let is_alike = match (holds_text(earlier, column), holds_text(&later, column)) {
            (Some(true), Some(true)) if is_quantity => is_written_as(&later, column, is_date, notation),
            (Some(earlier), Some(later)) => earlier == later,
            _ => true,
        };
        if is_alike {
            continue;
        }
        for table in [&mut *earlier, &mut later] {
            let converted = if is_quantity {
                Column::from(numbers_in(table, column, is_date, notation)?)
            } else {
                Column::from(table.as_categories(column).into_owned())
            };
            table.replace_column(column, converted);
            table.declare(column).storage = match notation {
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
    let taken = match (earlier.names(), later.names()) {
        (Some(wanted), Some(given)) if wanted != given => {
            later.take_columns(&NameIndex::new(given.to_vec()).find_all(wanted)?)
        }
        _ => {
            let (wanted, given) = (earlier.columns(), later.columns());
            ensure!(
                wanted == given,
                Input,
                "the rows have {given} columns but those of the fit had {wanted}; give the same columns"
            );
            later.take_rows(&(0..later.rows()).collect::<Vec<_>>())
        }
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
    let has_values = (0..table.rows()).any(|row| !table.is_missing(row, column));
    has_values.then(|| table.categories(column).is_some())
}

/// Whether a column of text writes its numbers or dates in this `notation`.
fn is_written_as(table: &Table<'_>, column: usize, is_date: bool, notation: Option<&Notation>) -> bool {
    let given = table.as_categories(column);
    let values: Vec<_> = given.levels().iter().map(|level| level.trim()).zip(given.counts()).collect();
    Notation::of(TextValues(&values), is_date, notation).is_ok_and(|found| Some(&found) == notation)
}
