//! Small conversions that every experiment needs.

use sidelight::{Categories, Labels, Predictions, Result, Table};
use sidelight_engines::matrix::Matrix;

pub fn table(rows: &Matrix) -> Result<Table<'_>> {
    Table::from_f32(rows.values(), rows.rows(), rows.columns())
}

/// The classes of the rows that are `known`; the others have no label.
pub fn labels(classes: &[u32], known: impl Fn(usize) -> bool) -> Labels {
    let each = classes.iter().enumerate().map(|(row, &class)| known(row).then_some(class.into()));
    Labels::Classes(Categories::from_integers(each))
}

/// The share of rows given their class, by a model that saw every class.
pub fn accuracy(predictions: &Predictions, classes: &[u32]) -> f64 {
    let right = predictions.classes().unwrap_or_default().iter().zip(classes).filter(|(a, b)| a == b);
    right.count() as f64 / classes.len() as f64
}
