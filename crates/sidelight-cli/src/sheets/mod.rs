//! Sheets of rows to label: `select` or `label` writes them, someone fills them in, and `--labels` reads them back.

mod answers;
mod cells;
mod classes;
mod flags;
mod lookup;
mod read;
mod rows;
mod verify;
mod votes;
mod write;

use sidelight::unstable::name_key;

pub use answers::Answers;
pub use classes::ClassRules;
pub use flags::Sheets;
pub use votes::{Answer, ChosenBy, Vote};
pub use write::{SHEET, write_sheet};

/// A sheet's own columns: each row's number in its table from 1, its label unless a flag names that, how it was chosen, and
/// who labelled it.
pub const ROW: &str = "row";
pub const LABEL: &str = "label";
pub const CHOSEN_BY: &str = "chosen_by";
pub const LABELLED_BY: &str = "labelled_by";
/// What stands in place of a label for a row that is not to be asked about again.
pub const CANNOT_TELL: &str = "cannot tell";

/// One of those columns by any of its spellings, such as `Labeled By`.
pub fn own_name(name: &str) -> String {
    name_key(name).replace([' ', '-'], "_").replace("labeled", "labelled")
}
