//! Cells to values, once their column's kind is known.

use std::collections::HashMap;

use sidelight::unstable::MISSING;
use sidelight::unstable::cell::{self, Calendar, Clock, Gaps, Marks, quoted};
use sidelight::{Arrays, ValueKind};

use super::block::Cells;
use super::chunk::{Names, Values};
use super::columns::NOT_UTF8;
use crate::files::Decimal;
use crate::files::cell::{Speller, trimmed};

/// What a column holds.
#[derive(Debug, Clone)]
pub enum Kind {
    Numbers,
    /// With this unit.
    Amounts(String),
    Times,
    Booleans,
    /// In this form.
    Dates(String),
    Arrays,
    Categories(Box<Speller>, ValueKind),
    Classes(Box<Speller>, ValueKind),
    /// Names as typed, or missing, but for these known ones.
    Ids(Vec<String>, ValueKind),
    /// Whatever was typed.
    Text,
}

/// The row of a cell that cannot be read, and why.
pub type Fault = (usize, String);

/// The conventions of one file.
#[derive(Clone)]
pub struct Converter {
    pub gaps: Gaps,
    /// Among names. In a file that has types, they are only the words that a flag names.
    pub name_gaps: Gaps,
    pub marks: Marks,
    /// Whether its level `1,5` is spelled `1.5`, as other files of the table have it.
    pub respells_commas: bool,
    /// The form of its dates in each wanted column that has some, by that column's position.
    pub date_forms: HashMap<usize, String>,
    /// How the dates of each wanted column are read.
    pub calendars: Vec<Calendar>,
}

impl Kind {
    pub fn is_numeric(&self) -> bool {
        matches!(self, Self::Numbers | Self::Amounts(_) | Self::Times | Self::Booleans | Self::Dates(_))
    }

    pub fn is_text(&self) -> bool {
        !self.is_numeric() && !matches!(self, Self::Arrays)
    }

    /// A column with no rows.
    pub fn empty(&self) -> Values {
        match *self {
            Self::Numbers | Self::Amounts(_) | Self::Times | Self::Booleans | Self::Dates(_) => {
                Values::Narrow(Vec::new())
            }
            Self::Arrays => Values::Arrays(Arrays::missing(0)),
            Self::Categories(_, kind) | Self::Classes(_, kind) | Self::Ids(_, kind) => {
                Values::Names(Names { kind, ..Names::default() })
            }
            Self::Text => Values::Names(Names::default()),
        }
    }
}

impl Converter {
    /// Converts the wanted column at `position`. `remedy` says how to have a column of numbers read as names, if it can be.
    pub fn convert(
        &self,
        position: usize,
        cells: Cells,
        kind: &mut Kind,
        remedy: &str,
    ) -> Result<Values, Fault> {
        let mut own_dates = self.date_forms.get(&position).cloned().map(Kind::Dates);
        let kind = own_dates.as_mut().unwrap_or(kind);
        let calendar = self.calendars[position];
        let mut values = match cells {
            Cells::Arrays(arrays) => return Ok(Values::Arrays(arrays.with_gaps_at(self.gaps.numbers()))),
            // A file that lacks a column of lists, or has only gaps in it, gives it another type.
            Cells::Numbers(values) if matches!(kind, Kind::Arrays) => {
                return Ok(Values::Arrays(Arrays::missing(values.len())));
            }
            Cells::Text(grid, column) if matches!(kind, Kind::Arrays) => {
                return Ok(Values::Arrays(Arrays::missing(grid.column(column).len())));
            }
            Cells::Numbers(values) => values,
            Cells::Zoned(mut days, zone) => {
                if calendar.clock == Clock::Own {
                    zone.to_own_clock(&mut days).map_err(|problem| (0, problem))?;
                }
                days
            }
            Cells::Text(grid, column) if kind.is_numeric() => {
                self.numbers(grid.column(column), kind, calendar, remedy)?
            }
            Cells::Text(grid, column) => return self.names(grid.column(column), kind),
        };
        self.gaps.clear(&mut values);
        match values.iter().position(|value| value.is_infinite()) {
            Some(row) => {
                Err((row, "the number is infinite; give a finite one, or leave the cell empty".into()))
            }
            None => Ok(Values::Wide(values)),
        }
    }

    fn numbers<'a>(
        &self,
        cells: impl ExactSizeIterator<Item = &'a [u8]>,
        kind: &Kind,
        calendar: Calendar,
        remedy: &str,
    ) -> Result<Vec<f64>, Fault> {
        let (mark, plain) = (self.marks.sure_mark(), matches!(kind, Kind::Numbers | Kind::Amounts(_)));
        let mut values = Vec::with_capacity(cells.len());
        for (row, cell) in cells.enumerate() {
            values.push(match cell::parse_plain(cell, mark) {
                Some(value) if plain => value,
                _ if cell.is_empty() => f64::NAN,
                _ => self.number(cell, kind, calendar, remedy).map_err(|problem| (row, problem))?,
            });
        }
        Ok(values)
    }

    fn number(&self, cell: &[u8], kind: &Kind, calendar: Calendar, remedy: &str) -> Result<f64, String> {
        let text = trimmed(str::from_utf8(cell).map_err(|_| NOT_UTF8)?);
        let text = &*if let Kind::Amounts(unit) = kind { cell::in_unit(text, unit)? } else { text.into() };
        let value = match kind {
            Kind::Dates(format) => calendar.parse(text, format),
            Kind::Times => cell::parse_time(text),
            Kind::Booleans => cell::parse_boolean(text).map(f64::from).or(text.parse::<u8>().ok().filter(|&bit| bit < 2).map(f64::from)),
            _ => self.marks.read(text).map_err(|[point, comma]| {
                format!("{} is {point} with --decimal point and {comma} with --decimal comma; give one of the two", quoted(text))
            })?,
        };
        match value {
            Some(value) => Ok(value),
            None if self.gaps.among_numbers(text) => Ok(f64::NAN),
            None => Err(self.stray(text, kind, remedy)),
        }
    }

    fn stray(&self, text: &str, kind: &Kind, remedy: &str) -> String {
        let shown = quoted(text);
        let expected = match (kind, self.marks) {
            (Kind::Dates(format), _) => format!("a date of the form {format}"),
            (Kind::Times, _) => "a time such as 14:30".into(),
            (Kind::Booleans, _) => "true or false".into(),
            (_, Marks::Known(decimal)) if Marks::Unknown.read(text) != Ok(None) => {
                let mark = if decimal == Decimal::Point { "point" } else { "comma" };
                return format!(
                    "{shown} does not go with the file's decimal {mark}; write all numbers alike, or see --decimal"
                );
            }
            _ if cell::looks_like_number(text) => {
                return format!("{shown} is not quite a number; write it like -1234.5 or $1,234.50{remedy}");
            }
            _ => "a number".into(),
        };
        format!(
            "{shown} is not {expected}; correct it, or use --missing {shown} if it marks a missing value{remedy}"
        )
    }

    fn names<'a>(
        &self,
        cells: impl ExactSizeIterator<Item = &'a [u8]>,
        kind: &mut Kind,
    ) -> Result<Values, Fault> {
        let mut values = kind.empty();
        let Values::Names(Names { levels, codes, .. }) = &mut values else { return Ok(values) };
        let (mut seen, mut previous) = (HashMap::new(), None);
        codes.reserve(cells.len());
        for (row, cell) in cells.enumerate() {
            // Rows of one task usually come together.
            let known = previous.filter(|&(text, _)| text == cell).map(|(_, code)| code);
            let code = match known.or_else(|| seen.get(cell).copied()) {
                Some(code) => code,
                None => {
                    let name = self.name(cell, kind).map_err(|problem| (row, problem))?;
                    let code = if name.is_some() { levels.len() as u32 } else { MISSING };
                    levels.extend(name);
                    seen.insert(cell, code);
                    code
                }
            };
            previous = Some((cell, code));
            codes.push(code);
        }
        Ok(values)
    }

    fn name(&self, cell: &[u8], kind: &mut Kind) -> Result<Option<String>, String> {
        let text = trimmed(str::from_utf8(cell).map_err(|_| NOT_UTF8)?);
        Ok(match kind {
            Kind::Text => Some(text.to_owned()),
            Kind::Ids(known, _) if known.iter().any(|id| id == text) => Some(text.to_owned()),
            Kind::Categories(speller, _) if self.name_gaps.among_names(text) && speller.knows(text) => {
                Some(text.to_owned())
            }
            _ if self.name_gaps.among_names(text) => None,
            Kind::Classes(_, ValueKind::Integer) if self.gaps.among_numbers(text) => None,
            Kind::Categories(speller, _) | Kind::Classes(speller, _) => {
                if self.respells_commas && cell::parse_plain(text.as_bytes(), Some(b',')).is_some() {
                    Some(speller.spell(&text.replace(',', ".")))
                } else {
                    Some(speller.spell(text))
                }
            }
            _ => Some(text.to_owned()),
        })
    }
}
