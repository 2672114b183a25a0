//! Leaves out the rows of weight 0, so that nothing in them can change a model.

use crate::data::{Categories, Labels, Table};
use crate::{Error, Result};

/// The rows whose weight is above 0, if there are others.
pub struct CountedRows(Option<Vec<usize>>);

impl CountedRows {
    /// Given each row's weight, if they have any.
    pub fn of(weights: Option<&[f32]>) -> Self {
        let counted = |weights: &[f32]| (0..weights.len()).filter(|&row| weights[row] > 0.0).collect();
        Self(weights.filter(|weights| weights.contains(&0.0)).map(counted))
    }

    /// The rows at these `positions`, whatever their weights.
    pub fn at(positions: Vec<usize>) -> Self {
        Self(Some(positions))
    }

    /// Their positions in the table; `None` if they are all of it.
    pub fn positions(&self) -> Option<&[usize]> {
        self.0.as_deref()
    }

    /// `work` on those rows of `table`. An error names the row of the whole table.
    pub fn with<T>(&self, table: &Table<'_>, work: impl FnOnce(&Table<'_>) -> Result<T>) -> Result<T> {
        let Some(rows) = &self.0 else { return work(table) };
        work(&table.take_rows(rows)).map_err(|error| self.in_table(error))
    }

    /// An error about one of those rows, as one about the whole table.
    pub fn in_table(&self, error: Error) -> Error {
        match (error, &self.0) {
            (Error::Cell { column, row, problem }, Some(rows)) => {
                Error::Cell { column, row: rows[row], problem }
            }
            (other, _) => other,
        }
    }

    /// Their labels, with one spelling for each class.
    pub fn labels(&self, labels: &Labels) -> Labels {
        self.0.as_ref().map_or_else(|| labels.clone(), |rows| labels.take_rows(rows)).unified()
    }

    /// Their ids, with one spelling for each.
    pub fn ids(&self, ids: &Categories) -> Categories {
        self.0
            .as_ref()
            .map_or_else(|| ids.unified().into_owned(), |rows| ids.take_rows(rows).unified().into_owned())
    }

    /// Their values.
    pub fn values<T: Copy>(&self, values: &[T]) -> Vec<T> {
        self.0.as_ref().map_or_else(|| values.to_vec(), |rows| rows.iter().map(|&row| values[row]).collect())
    }
}
