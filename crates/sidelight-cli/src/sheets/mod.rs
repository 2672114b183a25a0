//! Sheets of rows to label: `select` writes them, someone fills them in, and `--labels` reads them back.

mod answers;
mod cells;
mod lookup;
mod read;
mod rows;
mod verify;
mod write;

pub use answers::{Answers, Sheets};
pub use write::{SHEET, write_sheet};

/// A sheet's own columns: each row's number in its table from 1, its label unless a flag names that, and how it was chosen.
const ROW: &str = "row";
const LABEL: &str = "label";
pub const CHOSEN_BY: &str = "chosen_by";
/// The values of the last.
pub const AT_RANDOM: &str = "chance";
pub const ON_MERIT: &str = "merit";
