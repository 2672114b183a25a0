//! Rows of the table as text, to compare with those of a sheet.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use sidelight::{Result, Run};

use super::cells::Readings;
use crate::files::{Names, TableFile, trimmed};

/// The most rows in a sample. With half of them or more, a cell that agrees can outweigh two that differ.
const SAMPLED_ROWS: usize = 256;

/// A row of the part of the table that is being read.
pub struct RowView<'a> {
    pub position: usize,
    /// Ascending.
    columns: &'a Rc<[usize]>,
    cells: &'a [Names],
    row_in_part: usize,
}

/// A copy of some cells of one row.
pub struct TableRow {
    pub position: usize,
    columns: Rc<[usize]>,
    /// Each is read only if it is compared.
    cells: Vec<(String, OnceCell<Readings>)>,
}

/// Evenly spaced rows of a table of any length.
#[derive(Default)]
pub struct RowSample {
    rows: Vec<TableRow>,
    /// The spacing is 2 to this power.
    halvings: u32,
}

fn place_of(columns: &[usize], column: usize) -> usize {
    columns.partition_point(|&earlier| earlier < column)
}

/// Gives `visit` these `columns` of each row. The file can then be read again.
pub fn each_row(
    table: TableFile,
    columns: BTreeSet<usize>,
    stage: &str,
    run: &Run,
    mut visit: impl FnMut(RowView<'_>),
) -> Result<TableFile> {
    let columns: Rc<[usize]> = columns.into_iter().collect();
    table.each_part_as_text(&columns, stage, run, |mut chunk, first_row| {
        let cells: Vec<Names> = (0..columns.len()).map(|place| chunk.names(place)).collect();
        for row_in_part in 0..chunk.rows() {
            visit(RowView {
                position: first_row + row_in_part,
                columns: &columns,
                cells: &cells,
                row_in_part,
            });
        }
        Ok(())
    })
}

impl RowView<'_> {
    pub fn text(&self, column: usize) -> &str {
        self.cells[place_of(self.columns, column)].get(self.row_in_part).map_or("", trimmed)
    }

    pub fn to_row(&self) -> TableRow {
        let copy =
            |cells: &Names| (cells.get(self.row_in_part).map_or("", trimmed).to_owned(), OnceCell::new());
        TableRow {
            position: self.position,
            columns: self.columns.clone(),
            cells: self.cells.iter().map(copy).collect(),
        }
    }
}

impl TableRow {
    pub fn text(&self, column: usize) -> &str {
        &self.cells[place_of(&self.columns, column)].0
    }

    pub fn readings(&self, column: usize) -> &Readings {
        let (text, readings) = &self.cells[place_of(&self.columns, column)];
        readings.get_or_init(|| Readings::of(text))
    }
}

impl RowSample {
    /// Takes the table's next row, if its turn has come.
    pub fn offer(&mut self, row: &RowView<'_>) {
        if row.position.trailing_zeros() >= self.halvings {
            self.rows.push(row.to_row());
        }
        if self.rows.len() > SAMPLED_ROWS {
            self.halvings += 1;
            self.rows.retain(|row| row.position.trailing_zeros() >= self.halvings);
        }
    }

    pub fn rows(&self) -> &[TableRow] {
        &self.rows
    }
}
