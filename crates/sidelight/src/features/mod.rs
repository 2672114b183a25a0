//! Columns to numbers, learned in fit and kept by the model. There is a file for each kind of column.
//!
//! A table has two views. The dense one has a bounded number of centred features for each column. The sparse one has what
//! those leave out or only summarise: the n-grams of text, the less common levels of a category, and wide sparse input.
//! Neither has a level or a term that only a few rows have; see `rarity`.

mod bound;
mod category;
mod code;
mod date;
mod distribution;
mod gap_mark;
mod id_columns;
mod image;
mod inference;
mod joining;
mod moments;
mod news;
mod notation;
mod number;
mod pixels;
mod preprocess;
mod projection;
mod rarity;
mod side;
mod sparse;
mod statistics;
mod text;
mod wild_labels;

pub use bound::{Bound, Cell};
pub use category::CategoryCode;
pub use code::{Code, ColumnSummary};
pub use date::DateCode;
pub use distribution::{SENTINELS, is_sentinel};
pub use image::ImageCode;
pub use joining::aligned;
pub use notation::Notation;
pub use number::{LongTail, NumberCode};
pub use preprocess::{Preprocessor, SparseRows};
pub use rarity::RareValues;
pub use side::{SideUse, prepare_side};
pub use sparse::SparseCode;
pub use statistics::Statistics;
pub use text::{TextCode, term_hash};
pub use wild_labels::{LabelBounds, LabelSample};
