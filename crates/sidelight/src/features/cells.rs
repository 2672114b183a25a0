//! One column of a table, as a code reads it.

use super::moments::INFINITE;
use crate::data::{Categories, MISSING, Table};
use crate::{Result, ensure};

/// What a code has made of a column that was not in the form that it reads.
pub enum Converted {
    /// It reads the table's own cells.
    Nothing,
    /// The numbers that were written as text.
    Numbers(Vec<f64>),
    /// The text of what came as numbers.
    Text(Categories),
    /// Each row's position in a list that the code has.
    Positions(Vec<u32>),
}

impl Converted {
    /// For a code that reads text.
    pub fn to_text(table: &Table<'_>, column: usize) -> Self {
        match table.categories(column) {
            Some(_) => Self::Nothing,
            None => Self::Text(table.as_categories(column).into_owned()),
        }
    }
}

/// A column, and what its code has made of it.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub table: &'a Table<'a>,
    pub column: usize,
    /// The element of its arrays that [`number`](Self::number) reads.
    pub element: Option<usize>,
    pub converted: &'a Converted,
}

impl<'a> Cells<'a> {
    /// A row's number, or NaN for a gap. An infinite one is refused.
    #[inline]
    pub fn number(self, row: usize) -> Result<f64> {
        let value = match self.converted {
            Converted::Numbers(values) => values[row],
            _ => self.table.element(row, self.column, self.element),
        };
        if value.is_infinite() { Err(self.table.cell_error(row, self.column, INFINITE)) } else { Ok(value) }
    }

    /// A row's text, unless it is blank.
    pub fn text(self, row: usize) -> Option<&'a str> {
        let texts = match self.converted {
            Converted::Text(texts) => texts,
            _ => self.table.categories(self.column)?,
        };
        texts.get(row).filter(|text| !text.trim().is_empty())
    }

    /// A row's [position](Converted::Positions), or [`MISSING`].
    #[inline]
    pub fn position(self, row: usize) -> u32 {
        if let Converted::Positions(positions) = self.converted { positions[row] } else { MISSING }
    }
}

/// Refuses a column that holds arrays, for a code that reads single values.
pub fn refuse_arrays(table: &Table<'_>, column: usize) -> Result<()> {
    ensure!(
        table.arrays(column).is_none() || !table.has_values(column),
        Input,
        "column {} holds lists, where single values are expected; give one value in each cell",
        table.describe(column)
    );
    Ok(())
}
