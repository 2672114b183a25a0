//! One column of a table.

use std::borrow::Cow;

use super::{Categories, Table};

/// One column of a [`Table`]. NaN is a missing number. Booleans are the numbers 0 and 1, and dates
/// are days since 1970-01-01.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Column<'a> {
    /// Numbers in single precision.
    F32(Cow<'a, [f32]>),
    /// Numbers in double precision.
    F64(Cow<'a, [f64]>),
    /// Levels, or any other text: dates as they were typed, free text, or the paths of images.
    Categories(Categories),
}

impl Column<'_> {
    /// Adds the cells of one column of `table`.
    pub(super) fn append(&mut self, table: &Table<'_>, column: usize) {
        let numbers = (0..table.rows()).map(|row| table.number(row, column));
        match (&mut *self, table.categories(column).filter(|more| !more.levels().is_empty())) {
            (Self::Categories(own), Some(more)) => own.append(more),
            (Self::Categories(own), None) if !own.levels().is_empty() => {
                own.append(&Categories::missing(table.rows()))
            }
            (Self::F64(own), None) => own.to_mut().extend(numbers),
            (Self::F32(own), None) => {
                *self = Self::F64(own.iter().map(|&value| value.into()).chain(numbers).collect())
            }
            (_, None) => {
                *self = Self::F64(std::iter::repeat_n(f64::NAN, self.len()).chain(numbers).collect())
            }
            (_, Some(_)) => {
                *self = Self::Categories(Categories::missing(self.len()));
                self.append(table, column);
            }
        }
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
            Self::Categories(values) => values.len(),
        }
    }
}

impl From<Vec<f32>> for Column<'_> {
    fn from(values: Vec<f32>) -> Self {
        Self::F32(values.into())
    }
}

impl From<Vec<f64>> for Column<'_> {
    fn from(values: Vec<f64>) -> Self {
        Self::F64(values.into())
    }
}

impl From<Categories> for Column<'_> {
    fn from(values: Categories) -> Self {
        Self::Categories(values)
    }
}
