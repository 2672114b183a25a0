//! What a kind of column must say of itself. Nothing outside a kind's own file asks which kind a column is.

use std::fmt;
use std::ops::Range;

use serde::Serialize;

use super::export::{Exported, GraphInput};
use super::odd_values::OddCode;
use super::{Cells, Code, Converted, EmbeddedCode, Fitting, Notation, NumberCode, SignalCode, Statistics};
use crate::Result;
use crate::data::cell::Calendar;
use crate::data::{ArrayCells, Column, ColumnType, Table};
use crate::layout::ColumnKind;
use crate::onnx::graph::{Graph, Value};
use crate::random::Random;
use crate::sparse::Entry;

/// How one column becomes features, once that is fitted: its *code*.
///
/// Most methods have a default, which suits a kind whose cells become some dense features and are profiled by one number.
///
/// A code is also its own stored form: a plain struct, whose fields a model file has under their names. So a change to
/// those needs a migration.
pub trait Kind: Send + Sync {
    // Fitting.

    /// Learns the code of a column. It may be one of another kind, as when no word of a text recurs.
    fn fit(column: &Fitting<'_>) -> Result<Code>
    where
        Self: Sized;

    fn column_type(&self) -> ColumnType;

    /// What it does, in a few phrases.
    fn in_words(&self) -> Vec<String>;

    /// What a fit tells the user of this column, if anything.
    fn notice(&self, _column: &Subject<'_>) -> Option<String> {
        None
    }

    /// The odd values that the fit saw, if any, and what becomes of them.
    fn odd_values_in_words(&self) -> Option<String> {
        None
    }

    /// What whoever relies on the model should know of this column.
    fn caveat(&self) -> Option<String> {
        self.odd_values_in_words()
    }

    /// A number that other rows would not give this `column`. It must owe nothing to a value that the code has dropped.
    fn fingerprint(&self, statistics: &Statistics, column: usize) -> f64 {
        statistics.fingerprint(column)
    }

    /// Returns true if the code can have been fitted to this `column`, given whether that has its fingerprint.
    fn matches_rows(&self, _statistics: &Statistics, _column: usize, has_fingerprint: bool) -> bool {
        has_fingerprint
    }

    // Encoding.

    /// The number of dense features.
    fn width(&self) -> usize;

    /// The dense features as learners tell them apart: how many there are of each sort, in turn.
    fn layout(&self) -> Vec<(usize, ColumnKind)> {
        vec![(self.width(), ColumnKind::Numbers)]
    }

    /// The number of sparse features.
    fn sparse_width(&self) -> usize {
        0
    }

    /// How many of the first dense features only summarise the sparse ones.
    fn components(&self) -> usize {
        0
    }

    /// The share of gaps, if the last dense feature marks them.
    fn missing_share(&self) -> Option<f32> {
        None
    }

    /// The plain numbers that a cell consists of, if it is several. Their features come first, in turn. Each is profiled,
    /// checked and exported as a column of numbers is.
    fn elements(&self) -> &[NumberCode] {
        &[]
    }

    /// The code itself, if it is that of one plain number.
    fn as_number(&self) -> Option<&NumberCode> {
        None
    }

    /// The code itself, if it is that of a pretrained encoder.
    fn as_embedded(&self) -> Option<&EmbeddedCode> {
        None
    }

    /// The code itself, if it is that of signals.
    fn as_signal(&self) -> Option<&SignalCode> {
        None
    }

    /// The marks of its odd values, whose belief depends on the whole table.
    fn odd_codes(&mut self) -> Vec<&mut OddCode> {
        Vec::new()
    }

    /// How the fit had its numbers or dates written, if they were text.
    fn notation(&self) -> Option<&Notation> {
        None
    }

    /// How it reads dates, if it is a code of dates.
    fn calendar(&self) -> Option<Calendar> {
        None
    }

    /// What the arrays of the fit were like, if its cells were such.
    fn array_cells(&self) -> Option<ArrayCells<'_>> {
        None
    }

    /// Returns true if it takes cells that are arrays.
    fn reads_arrays(&self) -> bool {
        self.array_cells().is_some()
    }

    /// Returns true if a cell only names a file, which is slow to read and may be gone later.
    fn reads_files(&self) -> bool {
        false
    }

    /// Refuses a column that it cannot read, and converts one that is not in the form that it reads. It is called once for
    /// each table, whose container may be another than the fit's.
    fn convert(&self, _table: &Table<'_>, _column: usize) -> Result<Converted> {
        Ok(Converted::Nothing)
    }

    /// What is odd about later `cells`, though it can read them, as a clause that follows the column's name.
    fn warning(&self, _cells: Cells<'_>) -> Option<String> {
        None
    }

    /// Writes the features of one row's cell.
    fn write_row(&self, cells: Cells<'_>, row: usize, features: &mut CellFeatures<'_>) -> Result<()>;

    /// A column of side data as the columns that patterns read. With `None`, they are the principal components of its features.
    /// `is_automatic` says that the search chooses the patterns.
    fn as_side_data(
        &self,
        _side: &Table<'_>,
        _column: usize,
        _is_automatic: bool,
    ) -> Result<Option<Vec<Column<'static>>>> {
        Ok(None)
    }

    // Profiling.

    /// What a profile may assume of its cells.
    fn scale(&self) -> Scale<'_> {
        Scale::Measured
    }

    /// What it makes of one row's cell, as far as that is cheap to say.
    fn cell(&self, _cells: Cells<'_>, _row: usize) -> Result<Cell> {
        Ok(Cell::Unread)
    }

    /// One number that sums up a cell that is [unread](Cell::Unread).
    fn measure(&self, _cells: Cells<'_>, _row: usize) -> Result<Option<f64>> {
        Ok(None)
    }

    /// What the numbers that a profile counts are, in the plural.
    fn measures_in_words(&self) -> &'static str {
        "values"
    }

    /// The cells whose number is below `edge`, in words that follow "40% of".
    fn below_in_words(&self, edge: f64) -> String {
        format!("its values are below {edge}")
    }

    /// Runs of its dense features that a profile compares as wholes, each by itself.
    fn blocks(&self) -> Vec<Range<usize>> {
        Vec::new()
    }

    /// Writes the dense features of a made-up `cell`. Unless it does, they stay as they were drawn, from a normal distribution.
    fn write_stand_in(&self, _cell: Cell, _random: &mut Random, _features: &mut [f32]) {}

    // Updating.

    /// Returns true if `renewed`, which was fitted to more rows of the column, has features that this code lacks.
    fn lacks_features_of(&self, renewed: &Code) -> bool {
        self.column_type() != renewed.column_type() || self.width() != renewed.width()
    }

    /// What these later cells show that it has no feature for, as a clause that follows the column's name.
    fn news(&self, _later: &LaterCells) -> Option<&'static str> {
        None
    }

    // Storing.

    /// Returns true if a code that was read from a file can be used without a panic.
    fn is_valid(&self) -> bool;

    /// The same, with the check that all kinds share.
    fn is_sound(&self) -> bool {
        self.is_valid() && self.missing_share().is_none_or(|share| (0.0..=1.0).contains(&share))
    }

    /// Returns true if it stores levels or terms that the rows had.
    fn stores_values(&self) -> bool {
        false
    }

    // Exporting.

    fn graph_input(&self) -> GraphInput;

    /// Its features, given its columns of the graph's input. Those of plain numbers are left to
    /// [`export_numbers`](super::export_numbers), which writes them for all columns at once.
    fn export(&self, _graph: &Graph, _cells: Value) -> Exported {
        Exported::default()
    }
}

/// Where the features of one cell go.
pub struct CellFeatures<'a> {
    /// All of these must be written.
    pub dense: &'a mut [f32],
    /// The column's sparse features are added to these, numbered from 0.
    pub sparse: &'a mut Vec<Entry>,
    /// Whether a number has counted as a gap, though the fit gave no notice of such.
    pub has_new_gap: bool,
}

/// What a model makes of one cell.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cell {
    Gap,
    /// A number or a date that is too far out to be one, and so counts as a gap.
    Wild,
    /// A number that is marked as odd.
    Odd(f64),
    /// Any other number, or a date in days.
    Number(f64),
    /// The position of a level.
    Level(usize),
    UnseenLevel,
    /// Text, an image file or a sparse row, which is costly to read; or a column that is left out.
    Unread,
}

impl Cell {
    pub fn number(self) -> Option<f64> {
        if let Self::Number(value) = self { Some(value) } else { None }
    }
}

/// What the cells of a column are, for a profile.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scale<'a> {
    /// Numbers in a unit, which could change.
    Quantity,
    /// Numbers that are expected to move on.
    Time(Times),
    /// Numbers that only sum the cells up.
    Measured,
    Levels(Levels<'a>),
    /// They mean nothing to the model.
    Unused,
}

/// What the dates of a fit were like.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Times {
    /// The latest, in days.
    pub last: f64,
    /// Whether the time of day varied.
    pub has_hours: bool,
}

/// The levels that a [`Cell::Level`] counts through, the commonest first.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Levels<'a> {
    pub names: &'a [String],
    /// The share of the rows that has each of the first, which have a dense feature.
    pub shares: &'a [f32],
    /// How many are common enough to be counted by themselves.
    pub common: usize,
    /// The share of fresh rows that is expected to have an unseen level, beyond that of the fit's own rows.
    pub unseen_share: f32,
}

/// Some cells of a column that came after the fit.
pub struct LaterCells {
    pub cells: Vec<Cell>,
    /// The rows of the commonest level among them that the code does not know.
    pub unseen_level_rows: usize,
}

impl LaterCells {
    pub fn has_number(&self, test: impl Fn(f64) -> bool) -> bool {
        self.cells.iter().filter_map(|cell| cell.number()).any(test)
    }
}

/// The column that a notice is about. It prints as its name in a message.
pub struct Subject<'a> {
    /// Such as "side column".
    pub noun: &'a str,
    pub statistics: &'a Statistics,
    pub column: usize,
    /// Whether no other column has features.
    pub is_alone: bool,
}

impl Subject<'_> {
    /// What a level or a term needs five of.
    pub fn witnesses(&self) -> &'static str {
        if self.statistics.has_groups { "groups" } else { "distinct rows" }
    }
}

impl fmt::Display for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.noun, self.statistics.describe(self.column))
    }
}

/// What a model does with one of its input columns.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ColumnSummary {
    /// Its name, or its position.
    pub name: String,
    /// Its type, as it was given or inferred.
    #[serde(rename = "type")]
    pub column_type: ColumnType,
    /// The dense features that it becomes.
    pub features: usize,
    /// What is done with it, in words.
    pub treatment: String,
}

impl Code {
    /// Of the column with this `name`.
    pub fn summary(&self, name: String) -> ColumnSummary {
        let mut phrases = self.in_words();
        phrases.extend(self.odd_values_in_words());
        phrases.extend(self.missing_share().map(|_| "with an indicator of missing values".into()));
        ColumnSummary {
            name,
            column_type: self.column_type(),
            features: self.width(),
            treatment: phrases.join("; "),
        }
    }
}
