//! What one cell's text means: a number, a date or a gap.

mod date;
mod gaps;
mod moment;
mod number;
mod unit;

pub use date::{
    Calendar, Clock, DAY, DIGIT_FORMATS, MAX_DAYS, SERIAL_OF_1970, check_date_format, date_formats,
    digits_in, doubt_between, in_days, is_date, is_date_in, is_date_in_digits, is_placeholder,
    is_short_format, looks_like_date, parse_moment, parse_spelled, parse_time, short_years, spell_days,
    spell_moment,
};
pub use gaps::Gaps;
pub use number::{
    Decimal, Marks, has_leading_zero, is_number, looks_like_number, parse_boolean, parse_number, parse_plain,
};
pub use unit::{Unit, different_units, in_unit, without_word};

/// A cell as a message shows it.
pub fn quoted(cell: &str) -> String {
    match cell.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &cell[..end]),
        None => format!("{cell:?}"),
    }
}
