//! Results that have more than one axis.

use std::ops::Deref;

use crate::matrix::Matrix;

/// Values on `AXES` axes, of which the first is the rows.
///
/// It derefs to all its values as one slice, in which the last axis varies fastest, as in NumPy.
///
/// ```
/// use sidelight::{Categories, Labels, Run, SideData, SideOptions, Table, fit_side};
///
/// let sizes: Vec<f64> = (0..30).map(f64::from).collect();
/// let rows = Table::from_f64(&sizes, 30, 1)?;
/// let labels = Labels::Classes(Categories::from_integers((0..30).map(|row| Some(row / 15))));
/// let model = fit_side(&SideData::new(&rows).labels(&labels), &SideOptions::default(), &Run::new())?;
///
/// let predictions = model.predict(&rows, &Run::new())?;
/// let probabilities = predictions.probabilities().expect("a classifier gives probabilities");
/// assert_eq!(probabilities.shape(), [30, 2]);
/// assert!(probabilities.at([29, 1]) > 0.5);
/// assert_eq!(probabilities.row(0), &probabilities[..2]);
/// # Ok::<(), sidelight::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Shaped<T, const AXES: usize> {
    shape: [usize; AXES],
    values: Vec<T>,
}

impl<T: Copy, const AXES: usize> Shaped<T, AXES> {
    pub(crate) fn new(shape: [usize; AXES], values: Vec<T>) -> Self {
        assert_eq!(shape.iter().product::<usize>(), values.len(), "the values must fill the shape");
        Self { shape, values }
    }

    pub(crate) fn filled(shape: [usize; AXES], value: T) -> Self {
        Self::new(shape, vec![value; shape.iter().product()])
    }

    /// The length of each axis.
    pub fn shape(&self) -> [usize; AXES] {
        self.shape
    }

    /// The value at this position on each axis. As a slice does, it panics on one that is out of range.
    pub fn at(&self, position: [usize; AXES]) -> T {
        let mut offset = 0;
        for (at, length) in position.into_iter().zip(self.shape) {
            assert!(at < length, "{position:?} is outside the shape {:?}", self.shape);
            offset = offset * length + at;
        }
        self.values[offset]
    }

    /// The values of one row. It panics if there is no such row.
    pub fn row(&self, row: usize) -> &[T] {
        &self.values[self.range_of(row)]
    }

    pub(crate) fn row_mut(&mut self, row: usize) -> &mut [T] {
        let range = self.range_of(row);
        &mut self.values[range]
    }

    /// The values of each row.
    pub fn iter_rows(&self) -> impl ExactSizeIterator<Item = &[T]> {
        (0..self.shape[0]).map(|row| self.row(row))
    }

    /// All values, without a copy.
    pub fn into_values(self) -> Vec<T> {
        self.values
    }

    fn range_of(&self, row: usize) -> std::ops::Range<usize> {
        let width: usize = self.shape[1..].iter().product();
        row * width..(row + 1) * width
    }
}

impl Shaped<f32, 2> {
    pub(crate) fn of_matrix(matrix: Matrix) -> Self {
        Self::new([matrix.rows(), matrix.columns()], matrix.into_values())
    }

    pub(crate) fn to_matrix(&self) -> Matrix {
        Matrix::new(self.shape[0], self.shape[1], self.values.clone())
    }
}

impl<T, const AXES: usize> Deref for Shaped<T, AXES> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.values
    }
}
