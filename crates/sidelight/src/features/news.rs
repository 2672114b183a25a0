//! What later rows show that the features of an earlier fit cannot express.

use std::collections::HashMap;

use super::{Bound, Cell, Code, DateCode, Preprocessor};
use crate::Result;
use crate::data::Table;
use crate::data::limits::GROUP_ROWS;

/// Whether a date of this many `days` is past where the code's trend has levelled off.
fn is_past_trend(code: &DateCode, days: f64) -> bool {
    let allowance = code.allowance();
    days < code.span[0] - allowance || days > code.span[1] + allowance
}

/// Whether the `renewed` code of a column has features that the `old` one lacks, or the reverse.
fn has_other_features(old: &Code, renewed: &Code) -> bool {
    match (old, renewed) {
        (Code::Number(old), Code::Number(renewed)) if old.factor == 0.0 && renewed.factor != 0.0 => true,
        (Code::Date(old), Code::Date(renewed)) if renewed.span.iter().any(|&end| is_past_trend(old, end)) => {
            true
        }
        // Nearly every batch brings some term, so terms are renewed as labels are: when they have grown by a quarter.
        (Code::Text(_), Code::Text(_)) | (Code::Sparse(_), Code::Sparse(_)) => {
            4 * renewed.sparse_width() >= 5 * old.sparse_width()
        }
        _ => old.column_type() != renewed.column_type() || old.width() != renewed.width(),
    }
}

impl Preprocessor {
    /// Whether `renewed`, which was learned from `table`, reads something in it that this does not.
    pub(crate) fn misses(&self, renewed: &Self, table: &Table<'_>) -> Result<bool> {
        if self.codes.iter().zip(&renewed.codes).any(|(old, renewed)| has_other_features(old, renewed)) {
            return Ok(true);
        }
        let (old, new) = (self.bind(table)?, renewed.bind(table)?);
        let is_read = |cell: Cell| matches!(cell, Cell::Number(_) | Cell::Level(_));
        for code in 0..self.codes.len() {
            for row in 0..table.rows() {
                if !is_read(old.cell(code, row)?) && is_read(new.cell(code, row)?) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// For each column in which these `rows` of `table` show something that it has no feature for, that in words.
    pub(crate) fn news_in_words(&self, table: &Table<'_>, rows: &[usize]) -> Result<Vec<String>> {
        let bound = self.bind(table)?;
        let mut all = Vec::new();
        for (position, code) in self.codes.iter().enumerate() {
            let cells = rows.iter().map(|&row| bound.cell(position, row)).collect::<Result<Vec<Cell>>>()?;
            let has_number = |test: &dyn Fn(f64) -> bool| {
                cells.iter().any(|cell| matches!(cell, Cell::Number(value) if test(*value)))
            };
            let news = match code {
                Code::Number(code) if code.factor == 0.0 && has_number(&|value| value != code.centre) => {
                    "which had one value in the fit"
                }
                Code::Number(code) if !code.had_wild && cells.contains(&Cell::Wild) => {
                    "whose values are far from those in the fit"
                }
                Code::Date(code)
                    if has_number(&|days| is_past_trend(code, days) || code.lacks_weekday(days)) =>
                {
                    "whose trend, weekdays and seasons are known only as far as the fit's dates showed them"
                }
                Code::Category(code) if code.rare_share.is_none() && cells.contains(&Cell::UnseenLevel) => {
                    "which has new levels"
                }
                Code::Category(_) if has_common_new_level(&bound, position, rows, &cells) => {
                    "which has new levels"
                }
                _ => continue,
            };
            all.push(format!("column {}, {news}", self.describe(position)));
        }
        Ok(all)
    }
}

/// Whether a level that the code at this `position` does not know has enough of the `rows` to get a feature.
fn has_common_new_level(bound: &Bound<'_>, position: usize, rows: &[usize], cells: &[Cell]) -> bool {
    let levels = bound.table().as_categories(bound.position(position));
    let mut counts = HashMap::<u32, usize>::new();
    for (&row, _) in rows.iter().zip(cells).filter(|(_, cell)| **cell == Cell::UnseenLevel) {
        *counts.entry(levels.codes()[row]).or_default() += 1;
    }
    counts.values().any(|&count| count >= GROUP_ROWS)
}
