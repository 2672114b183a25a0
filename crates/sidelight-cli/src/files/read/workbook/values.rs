//! A cell's value as the text that a CSV file would have.

use calamine::{DataRef, ExcelDateTime, Style};
use chrono::TimeDelta;
use sidelight::unstable::cell::{Decimal, SERIAL_OF_1970, spell_moment};

/// A value that shows only as a time is a count of days if it is below this, and a moment otherwise. As moments, the
/// values below would lie in the first year that a workbook knows.
const MAX_CLOCK_DAYS: f64 = 366.0;
/// The end of the year 9999, past which a workbook has no dates.
const MAX_DAYS: f64 = 2_958_466.0;

/// Every error value is spelled so, since all are missing values.
pub const ERROR: &str = "#N/A";

/// The value itself, however its `style` rounds it. A time of day or a duration is in days.
pub fn text_of(
    value: &DataRef<'_>,
    style: Option<&Style>,
    decimal: Option<Decimal>,
    serial_of_1970: f64,
) -> String {
    let number = |value: f64| match decimal {
        Some(Decimal::Comma) => value.to_string().replace('.', ","),
        _ => value.to_string(),
    };
    match value {
        DataRef::Int(value) => value.to_string(),
        DataRef::Float(value) => number(*value),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::DateTime(time) => {
            moment(time, style, serial_of_1970).unwrap_or_else(|| number(time.as_f64()))
        }
        DataRef::Error(_) => ERROR.into(),
        DataRef::Empty => String::new(),
    }
}

/// `None` if it is a time of day or a duration.
fn moment(time: &ExcelDateTime, style: Option<&Style>, serial_of_1970: f64) -> Option<String> {
    let days = time.as_f64();
    let format = style.and_then(|style| style.number_format.as_ref());
    let is_clock = days < MAX_CLOCK_DAYS && format.is_some_and(|format| shows_only_time(&format.format_code));
    if time.is_duration() || is_clock || (0.0..1.0).contains(&days) || days.abs() > MAX_DAYS {
        return None;
    }
    // Excel counts a 29 February 1900, so calamine adds a day to all before it. But Excel has no dates before 1900, and
    // the programs that have count no such day.
    let is_before_1900 = days - serial_of_1970 + SERIAL_OF_1970 < 0.0;
    Some(spell_moment(time.as_datetime()? - TimeDelta::days(is_before_1900.into())))
}

/// Whether a number format such as `[$-409]h:mm AM/PM` has hours or seconds, and neither day nor year.
fn shows_only_time(format: &str) -> bool {
    // Text in quotes and in brackets is no field.
    let fields = format.split('"').step_by(2).flat_map(|unquoted| unquoted.split(['[', ']']).step_by(2));
    let fields = fields.collect::<String>().to_ascii_lowercase();
    fields.contains(['h', 's']) && !fields.contains(['d', 'y'])
}
