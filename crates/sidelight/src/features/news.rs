//! What later rows show that the features of an earlier fit cannot express.

use std::collections::HashMap;

use super::{Bound, Cell, LaterCells, Part, Preprocessor};
use crate::Result;
use crate::data::Table;

impl Preprocessor {
    /// Whether `renewed`, which was learned from `table`, reads something in it that this does not.
    pub(crate) fn misses(&self, renewed: &Self, table: &Table<'_>) -> Result<bool> {
        if self.codes.iter().zip(&renewed.codes).any(|(old, renewed)| old.lacks_features_of(renewed)) {
            return Ok(true);
        }
        let old = self.bind(table)?;
        let new = renewed.bind(table)?;
        let is_read = |cell: Cell| matches!(cell, Cell::Number(_) | Cell::Level(_));
        for (old_part, new_part) in self.parts().iter().zip(&renewed.parts()) {
            for row in 0..table.rows() {
                if !is_read(old.cell(old_part, row)?) && is_read(new.cell(new_part, row)?) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// For each column in which these `rows` of `table` show something that it has no feature for, that in words.
    pub(crate) fn news_in_words(&self, table: &Table<'_>, rows: &[usize]) -> Result<Vec<String>> {
        let bound = self.bind(table)?;
        let mut found = Vec::new();
        for part in &self.parts() {
            found.extend(part.code.news(&later_cells(&bound, part, rows)?).map(|news| (part.column, news)));
        }
        found.dedup_by_key(|(column, _)| *column);
        Ok(found
            .into_iter()
            .map(|(column, news)| format!("column {}, {news}", self.describe(column)))
            .collect())
    }
}

fn later_cells(bound: &Bound<'_>, part: &Part<'_>, rows: &[usize]) -> Result<LaterCells> {
    let cells = rows.iter().map(|&row| bound.cell(part, row)).collect::<Result<Vec<Cell>>>()?;
    let mut unseen = HashMap::<u32, usize>::new();
    if cells.contains(&Cell::UnseenLevel) {
        let levels = bound.table().as_categories(bound.position(part));
        for (&row, _) in rows.iter().zip(&cells).filter(|(_, cell)| **cell == Cell::UnseenLevel) {
            *unseen.entry(levels.codes()[row]).or_default() += 1;
        }
    }
    Ok(LaterCells { cells, unseen_level_rows: unseen.into_values().max().unwrap_or(0) })
}
