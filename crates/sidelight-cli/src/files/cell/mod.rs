//! The meaning of one cell's text.

mod date;
mod name;
mod number;

pub use date::{SERIAL_OF_1970, date_formats, looks_like_date, parse_date};
pub use name::{Gaps, Speller, alike_but_for_case, parse_boolean, whole_number};
pub use number::{Marks, has_leading_zero, is_decorated_number, parse_number, parse_plain};

/// A cell without its padding.
pub fn trimmed(cell: &str) -> &str {
    let text = cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{200b}' | '\u{feff}'));
    // After a separator and a space, quotes reach us as text.
    let inside = || text.strip_prefix('"')?.strip_suffix('"').filter(|_| cell.starts_with(' '));
    inside().map_or(text, str::trim)
}

/// A cell as a message shows it.
pub fn quoted(cell: &str) -> String {
    match cell.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &cell[..end]),
        None => format!("{cell:?}"),
    }
}
