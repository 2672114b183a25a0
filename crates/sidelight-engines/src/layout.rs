//! Which features came from one column, for the learners that treat a column as a whole.

use std::ops::Range;
use std::sync::Arc;

/// How a column's features hold its value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ColumnKind {
    /// The first is the number, and any others are functions of it.
    Number,
    /// The same, and the last is above this threshold for a gap.
    Marked(f32),
    /// One for each level. That of the row's level is the largest, and above 0.
    Category,
    /// Each is a number of its own.
    Numbers,
}

/// The features of one column.
#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    /// Their positions.
    pub features: Range<usize>,
    /// How they hold its value.
    pub kind: ColumnKind,
    /// Whether it is side data, or a prediction of it.
    pub is_side: bool,
}

/// The columns of a matrix of features, in order. They cover it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Layout(Vec<Column>);

impl Layout {
    /// Of this many features, each of which is a number.
    pub fn numbers(width: usize) -> Self {
        let mut layout = Self::default();
        (0..width).for_each(|_| layout.push(1, ColumnKind::Number));
        layout
    }

    /// The `known` one, or else that of this many numbers.
    pub fn or_numbers(known: &Option<Arc<Self>>, width: usize) -> Arc<Self> {
        known.clone().unwrap_or_else(|| Self::numbers(width).into())
    }

    /// Adds a column, unless it has no features.
    pub fn push(&mut self, width: usize, kind: ColumnKind) {
        let start = self.width();
        self.0.extend((width > 0).then_some(Column { features: start..start + width, kind, is_side: false }));
    }

    /// Followed by this many numbers of side data.
    pub fn with_side(&self, width: usize) -> Self {
        let side = (self.width()..self.width() + width).map(|feature| Column {
            features: feature..feature + 1,
            kind: ColumnKind::Number,
            is_side: true,
        });
        Self(self.0.iter().cloned().chain(side).collect())
    }

    /// All of them.
    pub fn columns(&self) -> &[Column] {
        &self.0
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        self.0.last().map_or(0, |column| column.features.end)
    }

    /// The features that are not side data. They come first.
    pub fn inputs(&self) -> usize {
        self.0.iter().find(|column| column.is_side).map_or(self.width(), |column| column.features.start)
    }
}
