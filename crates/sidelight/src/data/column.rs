//! One column of a table.

use std::borrow::Cow;

use super::{Arrays, Categories, Table};
use crate::{Result, ensure};

/// One column of a [`Table`]. NaN is a missing number. Booleans are the numbers 0 and 1, and dates
/// are days since 1970-01-01, on the clock whose hours and weekdays should count.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Column<'a> {
    /// Numbers in single precision.
    F32(Cow<'a, [f32]>),
    /// Numbers in double precision.
    F64(Cow<'a, [f64]>),
    /// Levels, or any other text: dates as they were typed, free text, or the paths of images.
    Categories(Categories),
    /// An array of numbers in each cell, such as an embedding.
    Arrays(Arrays<'a>),
}

impl Column<'_> {
    /// Adds the cells of one column of `table`. Whichever of the two has no values takes the form of the other.
    pub(super) fn append(&mut self, table: &Table<'_>, column: usize) -> Result<()> {
        let is_blank = (0..self.len()).all(|row| self.is_missing(row));
        let has_more = table.has_values(column);
        let more_arrays = table.arrays(column).filter(|_| has_more);
        let more_names = table.categories(column).filter(|_| has_more);
        ensure!(
            is_blank || !has_more || matches!(self, Self::Arrays(_)) == more_arrays.is_some(),
            Input,
            "column {} holds lists in some rows and single values in others; give it one type",
            table.describe(column)
        );
        let numbers = (0..table.rows()).map(|row| table.number(row, column));
        match (&mut *self, more_arrays, more_names) {
            (Self::Arrays(own), Some(more), _) => own.append(more),
            (Self::Categories(own), _, Some(more)) => own.append(more),
            (_, Some(_), _) => {
                *self = Self::Arrays(Arrays::missing(self.len()));
                return self.append(table, column);
            }
            (_, _, Some(_)) => {
                *self = Self::Categories(Categories::missing(self.len()));
                return self.append(table, column);
            }
            (Self::Arrays(own), ..) if !is_blank => own.append(&Arrays::missing(table.rows())),
            (Self::Categories(own), ..) if !is_blank => own.append(&Categories::missing(table.rows())),
            (Self::F64(own), ..) => own.to_mut().extend(numbers),
            _ => *self = Self::F64((0..self.len()).map(|row| self.number(row)).chain(numbers).collect()),
        }
        Ok(())
    }

    /// A row's number; NaN unless it is a column of numbers.
    #[inline]
    pub(super) fn number(&self, row: usize) -> f64 {
        match self {
            Self::F32(values) => values[row].into(),
            Self::F64(values) => values[row],
            Self::Categories(_) | Self::Arrays(_) => f64::NAN,
        }
    }

    #[inline]
    pub(super) fn is_missing(&self, row: usize) -> bool {
        match self {
            Self::Categories(values) => values.get(row).is_none(),
            Self::Arrays(values) => values.length(row).is_none(),
            _ => self.number(row).is_nan(),
        }
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::F64(values) => values.len(),
            Self::Categories(values) => values.len(),
            Self::Arrays(values) => values.len(),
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

impl<'a> From<Arrays<'a>> for Column<'a> {
    fn from(values: Arrays<'a>) -> Self {
        Self::Arrays(values)
    }
}
