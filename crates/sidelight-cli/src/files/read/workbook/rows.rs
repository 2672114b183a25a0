//! A sheet's cells as rows, in which a merged cell gives its value to every row that it covers.

use std::collections::BTreeMap;

use super::area::{Area, Place};

/// A row that has a value of its own. One that only merged cells from above reach is blank.
pub struct Row {
    /// Counting from 0.
    pub number: u32,
    /// Up to its last value. A merged cell has its value in its first column alone.
    pub cells: Vec<String>,
    /// The merged cells that cover some of it.
    pub merged: Vec<Area>,
}

impl Row {
    /// Gives each merged cell's value to all of its columns that `has_name`.
    pub fn spread(&mut self, has_name: impl Fn(usize) -> bool) {
        for area in &self.merged {
            let first = area.first.column as usize;
            for column in (first + 1..=area.last.column as usize).filter(|&column| has_name(column)) {
                self.cells.resize(self.cells.len().max(column + 1), String::new());
                self.cells[column] = self.cells[first].clone();
            }
        }
    }

    /// Whether a merged cell of this row goes on in the row with that `number`.
    pub fn reaches(&self, number: u32) -> bool {
        self.merged.iter().any(|area| area.last.row >= number)
    }

    /// The row as a record of comma-separated text, with at least `width` cells.
    pub fn as_record(&self, width: usize) -> String {
        let quoted = |cell: &String| format!("\"{}\"", cell.replace('"', "\"\""));
        let mut cells: Vec<String> = self.cells.iter().map(quoted).collect();
        cells.resize(cells.len().max(width), String::new());
        cells.join(",")
    }
}

/// Gathers the cells that are not empty, in the order of the sheet.
pub struct RowBuilder<'a> {
    merged: &'a BTreeMap<Place, Area>,
    /// The merged cells that have begun, with their values.
    open: Vec<(Area, String)>,
    cells: Vec<String>,
    number: u32,
}

impl<'a> RowBuilder<'a> {
    /// For a sheet with these `merged` cells.
    pub fn new(merged: &'a BTreeMap<Place, Area>) -> Self {
        Self { merged, open: Vec::new(), cells: Vec::new(), number: 0 }
    }

    /// Adds a cell, and returns the row before it if it starts another.
    pub fn push(&mut self, place: Place, text: String) -> Option<Row> {
        let finished = if place.row == self.number { None } else { self.finish_row() };
        self.number = place.row;
        if let Some(&area) = self.merged.get(&place) {
            self.open.push((area, text.clone()));
        }
        self.cells.resize(place.column as usize, String::new());
        self.cells.push(text);
        finished
    }

    /// The row of the latest cell, unless there was none.
    pub fn finish_row(&mut self) -> Option<Row> {
        let mut cells = std::mem::take(&mut self.cells);
        if cells.is_empty() {
            return None;
        }
        self.open.retain(|(area, _)| area.last.row >= self.number);
        for (area, text) in &self.open {
            let first = area.first.column as usize;
            cells.resize(cells.len().max(first + 1), String::new());
            // A value that lies under a merged cell cannot be seen.
            cells.iter_mut().take(area.last.column as usize + 1).skip(first).for_each(String::clear);
            cells[first].clone_from(text);
        }
        while cells.last().is_some_and(String::is_empty) {
            cells.pop();
        }
        Some(Row { number: self.number, cells, merged: self.open.iter().map(|(area, _)| *area).collect() })
    }
}
