//! Reads numbers and dates that came as text.

use serde::{Deserialize, Serialize};

use super::cells::refuse_arrays;
use super::{Cells, Converted};
use crate::Result;
use crate::data::cell::{Decimal, Gaps, Marks, parse_boolean, parse_date, quoted};
use crate::data::{DateForm, Quantities, Table, TextValues, normalised};

/// How the numbers or dates of a column are written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Notation {
    /// With this decimal mark, if any number showed it.
    Numbers(Option<Decimal>),
    /// In this form.
    Dates(String),
}

const AS_CATEGORIES: &str = "or if the column holds categories, say so in column_types (--categorical)";

impl Notation {
    /// That of `values`. Where they leave it open, the `earlier` one holds. An error has the position of a value, and its fault.
    pub fn of(
        values: TextValues<'_>,
        wants_dates: bool,
        earlier: Option<&Self>,
    ) -> Result<Self, (usize, String)> {
        let gaps = Gaps::default();
        let form = match (values.quantities(&gaps), earlier) {
            (_, Some(Self::Dates(format)))
                if values
                    .0
                    .iter()
                    .all(|(text, _)| gaps.among_numbers(text) || parse_date(text, format).is_some()) =>
            {
                return Ok(Self::Dates(format.clone()));
            }
            (Some(Quantities::Dates(form)), _) => form,
            (None, _) if wants_dates => DateForm::Sure("%Y-%m-%d"),
            _ => {
                let before = if let Some(Self::Numbers(decimal)) = earlier { *decimal } else { None };
                return values
                    .other_unit()
                    .map_or(Ok(Self::Numbers(TextValues::decimal_mark(&[values], &gaps).or(before))), Err);
            }
        };
        let (position, problem) = match form {
            DateForm::Sure(format) | DateForm::Likely(format) => return Ok(Self::Dates(format.into())),
            DateForm::Ambiguous(position, _) => (position, "may have the day or the month first"),
            DateForm::Unclear(position) => {
                (position, "looks like a date, but its day, month and year cannot be told apart")
            }
        };
        let shown = quoted(values.0[position].0);
        Err((
            position,
            format!(
                "{shown} {problem}; convert the column to dates, write them like 2024-01-31, or give their --date-format, {AS_CATEGORIES}"
            ),
        ))
    }

    /// The form of its dates, if it is one of dates.
    pub fn date_format(&self) -> Option<&str> {
        if let Self::Dates(format) = self { Some(format) } else { None }
    }

    /// The number in a cell, or NaN for a gap.
    pub fn read(&self, text: &str, gaps: &Gaps) -> Result<f64, String> {
        let text = &*normalised(text);
        let (value, expected) = match self {
            Self::Dates(format) => (parse_date(text, format), format!("a date of the form {format}")),
            Self::Numbers(decimal) => {
                let number =
                    decimal.map_or(Marks::PlainCsv, Marks::Known).read(text).map_err(|[point, comma]| {
                        format!("{} may be {point} or {comma}; convert the column to numbers", quoted(text))
                    })?;
                (number.or_else(|| parse_boolean(text).map(f64::from)), "a number".into())
            }
        };
        value
            .or(gaps.among_numbers(text).then_some(f64::NAN))
            .ok_or_else(|| format!("{} is not {expected}; correct it, or leave it missing", quoted(text)))
    }
}

/// The numbers of a column that came as text, which is read as [`Notation::of`] finds it written.
pub fn converted_numbers(
    table: &Table<'_>,
    column: usize,
    wants_dates: bool,
    earlier: Option<&Notation>,
) -> Result<Converted> {
    let Some(given) = table.categories(column) else { return Ok(Converted::Nothing) };
    let fault = |(level, problem): (usize, String)| {
        let row = given.codes().iter().position(|&code| code as usize == level);
        table.cell_error(row.unwrap_or(0), column, problem)
    };
    let values: Vec<_> = given.levels().iter().map(|level| level.trim()).zip(given.counts()).collect();
    let notation = Notation::of(TextValues(&values), wants_dates, earlier).map_err(fault)?;
    let gaps = Gaps::default();
    let remedy =
        if table.declared(column).given.is_none() { format!(", {AS_CATEGORIES}") } else { String::new() };
    let read = |(level, value): (usize, &(&str, usize))| {
        notation.read(value.0, &gaps).map_err(|problem| fault((level, problem + &remedy)))
    };
    let of_levels: Vec<f64> = values.iter().enumerate().map(read).collect::<Result<_>>()?;
    let of_row = |&code: &u32| of_levels.get(code as usize).copied().unwrap_or(f64::NAN);
    Ok(Converted::Numbers(given.codes().iter().map(of_row).collect()))
}

/// Each row's number, whether the column came as numbers or as text. NaN is missing.
pub fn numbers_in(
    table: &Table<'_>,
    column: usize,
    wants_dates: bool,
    earlier: Option<&Notation>,
) -> Result<Vec<f64>> {
    refuse_arrays(table, column)?;
    let converted = converted_numbers(table, column, wants_dates, earlier)?;
    let cells = Cells { table, column, element: None, converted: &converted };
    (0..table.rows()).map(|row| cells.number(row)).collect()
}

impl Table<'_> {
    /// One column as numbers, which may be written as amounts or dates. NaN is missing.
    #[doc(hidden)]
    pub fn read_numbers(&self, column: usize) -> Result<Vec<f64>> {
        numbers_in(self, column, false, None)
    }
}
