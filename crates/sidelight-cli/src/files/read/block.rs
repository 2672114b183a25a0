//! Rows as a file stores them, before they have a meaning.

use std::sync::Arc;

use sidelight::Arrays;

use super::parquet::Zone;

/// Some consecutive rows.
pub struct Block {
    /// The wanted columns, in the order in which they were asked for.
    pub columns: Vec<Cells>,
    /// Where each row is in the file, counting from 1.
    pub lines: Vec<u64>,
    /// The share of the file that ends here, if it is known.
    pub share_read: Option<f64>,
}

/// One column of a [`Block`].
pub enum Cells {
    /// A column of a grid.
    Text(Arc<Grid>, usize),
    /// From a file that has types. NaN is a missing value.
    Numbers(Vec<f64>),
    /// Timestamps that had this zone, as days in UTC.
    Zoned(Vec<f64>, Zone),
    /// From a file that has lists.
    Arrays(Arrays<'static>),
}

impl Cells {
    /// A column that has one `cell` in all its `rows`.
    pub fn repeated(cell: &str, rows: usize) -> Self {
        let mut grid = Grid::new(1, rows);
        (0..rows).for_each(|_| grid.push_row(cell.as_bytes(), &[cell.len()]));
        Self::Text(Arc::new(grid), 0)
    }
}

/// Cells of text, row by row, in one buffer.
pub struct Grid {
    width: usize,
    bytes: Vec<u8>,
    /// Where each cell starts, and where the last ends.
    bounds: Vec<usize>,
}

impl Grid {
    pub fn new(width: usize, expected_rows: usize) -> Self {
        let mut bounds = Vec::with_capacity((width * expected_rows).min(1 << 20) + 1);
        bounds.push(0);
        Self { width, bytes: Vec::new(), bounds }
    }

    /// Adds a row, from its cells end to end and where each ends. Spare cells are dropped.
    pub fn push_row(&mut self, bytes: &[u8], ends: &[usize]) {
        let (start, ends) = (self.bytes.len(), &ends[..self.width]);
        self.bytes.extend_from_slice(&bytes[..ends.last().copied().unwrap_or(0)]);
        self.bounds.extend(ends.iter().map(|end| start + end));
    }

    /// The memory in use.
    pub fn bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.bounds[..])
    }

    pub fn column(&self, column: usize) -> impl ExactSizeIterator<Item = &[u8]> {
        self.bounds[column..].windows(2).step_by(self.width).map(|bounds| &self.bytes[bounds[0]..bounds[1]])
    }
}
