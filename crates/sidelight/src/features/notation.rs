//! Reads numbers and dates that came as text.

use serde::{Deserialize, Serialize};

use super::cells::refuse_arrays;
use super::{Cells, Converted, Preprocessor};
use crate::Result;
use crate::data::cell::{self, Calendar, Decimal, Gaps, MAX_DAYS, Marks, quoted};
use crate::data::{DateForm, Quantities, Storage, Table, TextValues, normalised};

/// How the numbers or dates of a column are written.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Notation {
    /// With this decimal mark, if any number showed it.
    Numbers(Option<Decimal>),
    /// The same, and with this unit.
    Amounts(Option<Decimal>, String),
    /// As times of day or durations, such as `14:30`.
    Times,
    /// In this form.
    Dates(String),
}

const AS_CATEGORIES: &str = "or if the column holds categories, say so in column_types (--categorical)";

/// The position of a value that cannot be read, and why.
type Fault = (usize, String);

impl Notation {
    /// That of the `values` that a code is fitted to. Only here can a column get a unit.
    pub fn learn(values: TextValues<'_>, wants_dates: bool) -> Result<Self, Fault> {
        let notation = Self::of(values, wants_dates, None)?;
        let Self::Numbers(decimal) = notation else { return Ok(notation) };
        let takes_words = values.quantities(&Gaps::default()) == Some(Quantities::Amounts);
        Ok(values.unit(takes_words)?.map_or(notation, |unit| Self::Amounts(decimal, unit)))
    }

    /// That of `values`. Where they leave it open, the `earlier` one holds.
    pub fn of(values: TextValues<'_>, wants_dates: bool, earlier: Option<&Self>) -> Result<Self, Fault> {
        let gaps = Gaps::default();
        let fits = |format: &&str| values.are_all_dates_in(format, &gaps);
        if let Some(format) = earlier.and_then(Self::date_format).filter(fits) {
            return Ok(Self::Dates(format.into()));
        }
        if wants_dates && let Some(format) = values.digit_format() {
            return Ok(Self::Dates(format.into()));
        }
        let form = match values.quantities(&gaps) {
            Some(Quantities::Dates(form)) => form,
            Some(Quantities::Times) => return values.check_times().map(|()| Self::Times),
            None | Some(Quantities::Amounts) if wants_dates => DateForm::Sure("%Y-%m-%d"),
            _ => {
                let shown = TextValues::decimal_mark(&[values], &gaps);
                values.unit(false)?;
                return Ok(match earlier {
                    Some(Self::Amounts(decimal, unit)) => Self::Amounts(shown.or(*decimal), unit.clone()),
                    Some(Self::Numbers(decimal)) => Self::Numbers(shown.or(*decimal)),
                    _ => Self::Numbers(shown),
                });
            }
        };
        let (position, problem) = match form {
            DateForm::Sure(format) | DateForm::Likely(format) => return Ok(Self::Dates(format.into())),
            DateForm::Ambiguous(position, forms) => (position, cell::doubt_between(forms)),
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

    /// The unit of its amounts, if it is one of amounts.
    pub fn unit(&self) -> Option<&str> {
        if let Self::Amounts(_, unit) = self { Some(unit) } else { None }
    }

    /// The number in a cell, or NaN for a gap.
    pub fn read(&self, text: &str, calendar: Calendar, gaps: &Gaps) -> Result<f64, String> {
        let text = &*normalised(text);
        let value = match self {
            Self::Numbers(decimal) => read_number(text, *decimal)?,
            Self::Amounts(decimal, unit) => read_number(&cell::in_unit(text, unit)?, *decimal)?,
            Self::Times => cell::parse_time(text),
            Self::Dates(format) => calendar.parse(text, format),
        };
        value.or(gaps.among_numbers(text).then_some(f64::NAN)).ok_or_else(|| {
            let expected = match self {
                Self::Numbers(_) | Self::Amounts(..) => "a number".into(),
                Self::Times => "a time such as 14:30".into(),
                Self::Dates(format) => format!("a date of the form {format}"),
            };
            format!("{} is not {expected}; correct it, or leave it missing", quoted(text))
        })
    }
}

fn read_number(text: &str, decimal: Option<Decimal>) -> Result<Option<f64>, String> {
    let number = decimal.map_or(Marks::PlainCsv, Marks::Known).read(text).map_err(|[point, comma]| {
        format!("{} may be {point} or {comma}; convert the column to numbers", quoted(text))
    })?;
    Ok(number.or_else(|| cell::parse_boolean(text).map(f64::from)))
}

/// Reads the plain numbers in a column of dates. They are days since 1970, or the digits of a date.
pub struct DateDigits<'a> {
    /// The column's own form and its length, if that is one of digits.
    own_format: Option<(&'a str, usize)>,
    calendar: Calendar,
}

impl<'a> DateDigits<'a> {
    pub fn new(format: Option<&'a str>, calendar: Calendar) -> Self {
        Self { own_format: format.and_then(|format| Some((format, cell::digits_in(format)?))), calendar }
    }

    /// The days that a `number` stands for, or `None` if it is not in the column's own form and too large for days.
    pub fn days(&self, number: f64) -> Option<f64> {
        let is_large = number >= MAX_DAYS;
        match self.own_format {
            _ if number.fract() != 0.0 => Some(number),
            // As a number, 01022024 has lost its zero.
            Some((format, length)) if is_large || number == 0.0 => {
                self.calendar.parse(&format!("{number:0length$}"), format)
            }
            Some((format, _)) => self.read(number, &[format]).or(Some(number)),
            None if is_large => self.read(number, &cell::DIGIT_FORMATS).or(Some(number)),
            None => Some(number),
        }
    }

    fn read(&self, number: f64, formats: &[&str]) -> Option<f64> {
        let digits = number.to_string();
        let format = formats.iter().find(|format| cell::is_date_in_digits(&digits, format))?;
        self.calendar.parse(&digits, format)
    }

    fn convert(&self, table: &Table<'_>, column: usize) -> Result<Converted> {
        let days = |row: usize| {
            let number = table.number(row, column);
            self.days(number).ok_or_else(|| {
                let format = self.own_format.unwrap_or_default().0;
                let problem = format!(
                    "{number} is not a date of the form {format}; correct it, or if the column holds numbers, say so in \
                     column_types (--numeric)"
                );
                table.cell_error(row, column, problem)
            })
        };
        (0..table.rows()).map(days).collect::<Result<_>>().map(Converted::Numbers)
    }
}

/// The numbers of a column that came as text, which is read as [`Notation::of`] finds it written. Only a column of dates has
/// a `calendar`, and that may also come as digits.
pub fn converted_numbers(
    table: &Table<'_>,
    column: usize,
    calendar: Option<Calendar>,
    earlier: Option<&Notation>,
) -> Result<Converted> {
    let Some(given) = table.categories(column) else {
        return match calendar {
            Some(calendar) if table.declared(column).storage == Storage::Plain => {
                DateDigits::new(earlier.and_then(Notation::date_format), calendar).convert(table, column)
            }
            _ => Ok(Converted::Nothing),
        };
    };
    let fault = |(level, problem): (usize, String)| {
        let row = given.codes().iter().position(|&code| code as usize == level);
        table.cell_error(row.unwrap_or(0), column, problem)
    };
    let values: Vec<_> = given.levels().iter().map(|level| level.trim()).zip(given.counts()).collect();
    let notation = Notation::of(TextValues(&values), calendar.is_some(), earlier).map_err(fault)?;
    let gaps = Gaps::default();
    let remedy =
        if table.declared(column).given.is_none() { format!(", {AS_CATEGORIES}") } else { String::new() };
    let read = |(level, value): (usize, &(&str, usize))| {
        notation
            .read(value.0, calendar.unwrap_or_default(), &gaps)
            .map_err(|problem| fault((level, problem + &remedy)))
    };
    let of_levels: Vec<f64> = values.iter().enumerate().map(read).collect::<Result<_>>()?;
    let of_row = |&code: &u32| of_levels.get(code as usize).copied().unwrap_or(f64::NAN);
    Ok(Converted::Numbers(given.codes().iter().map(of_row).collect()))
}

/// Each row's number, whether the column came as numbers or as text. NaN is missing.
pub fn numbers_in(
    table: &Table<'_>,
    column: usize,
    calendar: Option<Calendar>,
    earlier: Option<&Notation>,
) -> Result<Vec<f64>> {
    refuse_arrays(table, column)?;
    let converted = converted_numbers(table, column, calendar, earlier)?;
    let cells = Cells { table, column, element: None, converted: &converted };
    (0..table.rows()).map(|row| cells.number(row)).collect()
}

impl Preprocessor {
    /// The unit that the amounts of a column had in fit, if they were text.
    pub fn unit(&self, column: usize) -> Option<&str> {
        self.code(column).notation()?.unit()
    }
}

impl Table<'_> {
    /// One column as numbers, which may be written as amounts or dates. NaN is missing.
    #[doc(hidden)]
    pub fn read_numbers(&self, column: usize) -> Result<Vec<f64>> {
        numbers_in(self, column, None, None)
    }
}
