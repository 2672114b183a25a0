//! A row-major matrix and its borrowed view. Products and factorisations are in `linear`.

use std::ops::{AddAssign, DivAssign, Index, IndexMut, MulAssign, Range, SubAssign};

use serde::{Deserialize, Serialize};

use crate::tensor::{Element, Tensor};

/// `f32`, for rows and networks, or `f64`, for moments and solves.
pub trait Real:
    Element + faer::traits::RealField + Default + Into<f64> + AddAssign + SubAssign + MulAssign + DivAssign
{
    /// The nearest value of this type.
    fn of(value: f64) -> Self;
}

impl Real for f32 {
    #[inline]
    fn of(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    #[inline]
    fn of(value: f64) -> Self {
        value
    }
}

/// A dense row-major matrix. In a model file its values are one tensor.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(bound = "", try_from = "Unchecked<T>")]
pub struct Matrix<T: Real = f32> {
    rows: usize,
    columns: usize,
    values: Tensor<T>,
}

#[derive(Deserialize)]
#[serde(bound = "")]
struct Unchecked<T: Real> {
    rows: usize,
    columns: usize,
    values: Tensor<T>,
}

impl<T: Real> TryFrom<Unchecked<T>> for Matrix<T> {
    type Error = String;

    fn try_from(Unchecked { rows, columns, values }: Unchecked<T>) -> Result<Self, String> {
        // An empty matrix could otherwise claim any length on its other side.
        if rows.checked_mul(columns) != Some(values.len()) || rows.max(columns) > values.len().max(1 << 24) {
            return Err(format!("a {rows} × {columns} matrix has {} values", values.len()));
        }
        Ok(Self { rows, columns, values })
    }
}

impl<T: Real> Matrix<T> {
    /// Wraps `rows × columns` values, row by row.
    pub fn new(rows: usize, columns: usize, values: Vec<T>) -> Self {
        assert_eq!(rows * columns, values.len(), "a matrix's shape must match its values");
        Self { rows, columns, values: Tensor(values) }
    }

    /// All zeros.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self::new(rows, columns, vec![T::default(); rows * columns])
    }

    /// Calls `value(row, column)` for each entry, row by row.
    pub fn from_fn(rows: usize, columns: usize, mut value: impl FnMut(usize, usize) -> T) -> Self {
        let mut values = Vec::with_capacity(rows * columns);
        for row in 0..rows {
            values.extend((0..columns).map(|column| value(row, column)));
        }
        Self::new(rows, columns, values)
    }

    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    #[inline]
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// All values, row by row.
    #[inline]
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// All values, row by row.
    #[inline]
    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// All values, row by row.
    pub fn into_values(self) -> Vec<T> {
        self.values.0
    }

    /// One row.
    #[inline]
    pub fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.columns..][..self.columns]
    }

    /// One row.
    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        &mut self.values[row * self.columns..][..self.columns]
    }

    /// Each row in turn.
    pub fn iter_rows(&self) -> impl ExactSizeIterator<Item = &[T]> {
        (0..self.rows).map(|row| self.row(row))
    }

    /// Each row in turn; none if there are no columns.
    pub fn iter_rows_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [T]> {
        self.values.chunks_exact_mut(self.columns.max(1))
    }

    /// Changes the shape and keeps the allocation. The values are then arbitrary.
    pub fn resize(&mut self, rows: usize, columns: usize) {
        self.values.0.resize(rows * columns, T::default());
        (self.rows, self.columns) = (rows, columns);
    }

    /// A copy of these rows, in this order.
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        let mut values = Vec::with_capacity(rows.len() * self.columns);
        rows.iter().for_each(|&row| values.extend_from_slice(self.row(row)));
        Self::new(rows.len(), self.columns, values)
    }

    /// A copy of the first `count` rows, or of all if there are fewer.
    pub fn head(&self, count: usize) -> Self {
        let count = count.min(self.rows);
        Self::new(count, self.columns, self.values[..count * self.columns].to_vec())
    }

    /// A copy of these columns, in this order.
    pub fn take_columns(&self, columns: &[usize]) -> Self {
        Self::from_fn(self.rows, columns.len(), |row, column| self[(row, columns[column])])
    }

    /// This matrix with `right` beside it.
    pub fn beside(&self, right: &Self) -> Self {
        assert_eq!(self.rows, right.rows, "matrices side by side must have the same rows");
        let mut values = Vec::with_capacity(self.values.len() + right.values.len());
        for (left, right) in self.iter_rows().zip(right.iter_rows()) {
            values.extend_from_slice(left);
            values.extend_from_slice(right);
        }
        Self::new(self.rows, self.columns + right.columns, values)
    }

    /// This matrix, and one more column that holds this `constant`.
    pub fn with_constant(&self, constant: T) -> Self {
        self.beside(&Self::from_fn(self.rows, 1, |_, _| constant))
    }

    /// Adds `more` below the last row.
    pub fn append_rows(&mut self, more: &Self) {
        assert_eq!(self.columns, more.columns, "stacked matrices must have the same columns");
        self.values.0.extend_from_slice(more.values());
        self.rows += more.rows;
    }

    /// Adds one row at the end.
    pub fn push_row(&mut self, row: &[T]) {
        assert_eq!(self.columns, row.len(), "a row must have the matrix's columns");
        self.values.0.extend_from_slice(row);
        self.rows += 1;
    }

    /// A transposed copy.
    pub fn transposed(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |row, column| self[(column, row)])
    }

    /// A copy in another precision.
    pub fn cast<U: Real>(&self) -> Matrix<U> {
        Matrix::new(self.rows, self.columns, self.values.iter().map(|&value| U::of(value.into())).collect())
    }

    /// Multiplies every value by `factor`.
    pub fn scale(&mut self, factor: T) {
        self.values.iter_mut().for_each(|value| *value *= factor);
    }

    /// Adds `factor · other`.
    pub fn add_scaled(&mut self, factor: T, other: &Self) {
        assert_eq!((self.rows, self.columns), (other.rows, other.columns), "shapes must match");
        self.values.iter_mut().zip(other.values()).for_each(|(value, &other)| *value += factor * other);
    }

    /// Adds `offset` to every row.
    pub fn add_to_rows(&mut self, offset: &[T]) {
        for row in self.iter_rows_mut() {
            row.iter_mut().zip(offset).for_each(|(value, &offset)| *value += offset);
        }
    }

    /// The sum of the diagonal.
    pub fn trace(&self) -> f64 {
        (0..self.rows).map(|i| self[(i, i)].into()).sum()
    }

    /// Whether no value is NaN or infinite.
    pub fn is_finite(&self) -> bool {
        self.values.iter().all(|&value| Into::<f64>::into(value).is_finite())
    }

    /// The whole matrix, borrowed.
    #[inline]
    pub fn view(&self) -> View<'_, T> {
        View::new(self.rows, self.columns, &self.values)
    }

    /// The transpose, borrowed.
    #[inline]
    pub fn t(&self) -> View<'_, T> {
        self.view().t()
    }
}

impl<T: Real> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    #[inline]
    fn index(&self, (row, column): (usize, usize)) -> &T {
        debug_assert!(column < self.columns);
        &self.values[row * self.columns + column]
    }
}

impl<T: Real> IndexMut<(usize, usize)> for Matrix<T> {
    #[inline]
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        debug_assert!(column < self.columns);
        &mut self.values[row * self.columns + column]
    }
}

/// A borrowed, perhaps transposed, part of a matrix: an operand of a product.
#[derive(Clone, Copy)]
pub struct View<'a, T: Real = f32>(pub(crate) faer::MatRef<'a, T>);

impl<'a, T: Real> View<'a, T> {
    /// Borrows `rows × columns` values, row by row.
    #[inline]
    pub fn new(rows: usize, columns: usize, values: &'a [T]) -> Self {
        Self(faer::MatRef::from_row_major_slice(values, rows, columns))
    }

    /// The number of rows.
    #[inline]
    pub fn rows(self) -> usize {
        self.0.nrows()
    }

    /// The number of columns.
    #[inline]
    pub fn columns(self) -> usize {
        self.0.ncols()
    }

    /// The transpose.
    #[inline]
    pub fn t(self) -> Self {
        Self(self.0.transpose())
    }

    /// A range of rows.
    #[inline]
    pub fn row_range(self, rows: Range<usize>) -> Self {
        Self(self.0.subrows(rows.start, rows.len()))
    }

    /// A range of columns.
    #[inline]
    pub fn column_range(self, columns: Range<usize>) -> Self {
        Self(self.0.subcols(columns.start, columns.len()))
    }

    /// A copy.
    pub fn to_matrix(self) -> Matrix<T> {
        let mut values = Vec::with_capacity(self.rows() * self.columns());
        for row in self.0.row_iter() {
            match row.try_as_row_major() {
                Some(row) => values.extend_from_slice(row.as_slice()),
                None => values.extend(row.iter().copied()),
            }
        }
        Matrix::new(self.rows(), self.columns(), values)
    }
}
