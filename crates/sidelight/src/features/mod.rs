//! Columns to numbers, learned in fit and kept by the model. Each kind of column is a file in `kinds`.
//!
//! A table has two views. The dense one has a bounded number of centred features for each column. The sparse one has what
//! those leave out or only summarise: the n-grams of text, the less common levels of a category, and wide sparse input.
//! Neither has a level or a term that only a few rows have; see `rarity`.

mod array_statistics;
mod bound;
mod cells;
mod curves;
mod distribution;
mod embeddings;
mod exhibits;
mod export;
mod fitting;
mod gap_mark;
mod ids;
mod image_file;
mod image_paths;
mod joining;
mod kind;
mod kinds;
mod long_tail;
mod moments;
mod news;
mod notation;
mod notices;
mod number_graph;
mod odd_values;
mod other_columns;
mod pixels;
mod preprocess;
mod pretrained;
mod projection;
mod rarity;
mod side;
mod signal_graph;
mod sparse_rows;
mod statistics;
mod terms;

pub use bound::Bound;
use cells::{Cells, Converted};
pub use curves::{Curve, CurveViews};
pub use distribution::{Distribution, HEAVY_JUMP, JUMP, Observation, is_sentinel};
pub use embeddings::{Embeddings, embed};
pub use exhibits::{Exhibit, Shown};
pub use export::{Exported, ExportedSparse, GraphInput};
use fitting::Fitting;
pub use joining::aligned;
pub use kind::{Cell, ColumnSummary, Kind, Levels, Scale, Times};
use kind::{CellFeatures, LaterCells, Subject};
pub use kinds::Code;
pub use kinds::category::CategoryCode;
use kinds::embedded::EmbeddedCode;
pub use kinds::number::NumberCode;
pub use kinds::signal::SignalCode;
pub use kinds::sparse::SparseCode;
use notation::Notation;
pub use notices::LabelledSize;
pub use number_graph::{Block, GraphNumber, WildValues, export_numbers};
pub use other_columns::OtherColumns;
pub use preprocess::{Part, Preprocessor};
pub use pretrained::Pretrained;
pub use rarity::RareValues;
pub use side::{SideUse, prepare_side};
pub use signal_graph::export_curve;
pub use sparse_rows::SparseRows;
pub use statistics::Statistics;
pub use terms::term_hash;
