//! What one cell's text means: a number, a date or a gap.

mod date;
mod gaps;
mod number;

pub use date::{
    SERIAL_OF_1970, date_formats, in_days, looks_like_date, parse_date, parse_moment, spell_days,
    spell_moment,
};
pub use gaps::Gaps;
pub use number::{
    Decimal, Marks, has_leading_zero, is_number, looks_like_number, parse_boolean, parse_number, parse_plain,
    unit_of,
};

/// A cell as a message shows it.
pub fn quoted(cell: &str) -> String {
    match cell.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &cell[..end]),
        None => format!("{cell:?}"),
    }
}
