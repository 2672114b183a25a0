//! Sums of products of rows in double precision.
//!
//! A feature has seven digits, so a product of two has fourteen. Collinear columns differ only in the last of those, which a
//! sum in single precision loses. Only one triangle of a symmetric product is computed, so these cost about the same.

use std::ops::Range;

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, MatMut, Par};

use super::{blocks, map_blocks, product};
use crate::matrix::{Matrix, View};

/// The rows of one product.
const BLOCK_ROWS: usize = 1024;
/// The products that are held at once, so that memory does not grow with the rows.
const BLOCKS_AT_ONCE: usize = 4;

/// The rows `√w · (x − centre)`. They are made in double precision when they are needed.
#[derive(Clone, Copy)]
pub(super) struct Deviations<'a> {
    pub x: &'a Matrix,
    pub centre: &'a [f64],
    pub weights: Option<&'a [f32]>,
}

impl Deviations<'_> {
    /// These of the rows.
    pub fn rows(self, rows: Range<usize>) -> Matrix<f64> {
        let mut values = Vec::with_capacity(rows.len() * self.x.columns());
        for row in rows.clone() {
            let root = self.weights.map_or(1.0, |weights| f64::from(weights[row]).sqrt());
            let pairs = self.x.row(row).iter().zip(self.centre);
            values.extend(pairs.map(|(&value, centre)| root * (f64::from(value) - centre)));
        }
        Matrix::new(rows.len(), self.x.columns(), values)
    }

    /// All of them.
    pub fn all(self) -> Matrix<f64> {
        self.rows(0..self.x.rows())
    }

    /// `selfᵀ · self`.
    pub fn scatter(self) -> Matrix<f64> {
        symmetric_sum(self.x.rows(), self.x.columns(), &|rows| upper_gram(self.rows(rows).view()))
    }

    /// `selfᵀ · other`.
    pub fn cross_product(self, other: Self) -> Matrix<f64> {
        let part = |rows: Range<usize>| product(self.rows(rows.clone()).t(), other.rows(rows).view());
        sum(self.x.rows(), [self.x.columns(), other.x.columns()], &part)
    }

    /// `self · map`.
    pub fn times(self, map: &Matrix<f64>) -> Matrix<f64> {
        let values = Vec::with_capacity(self.x.rows() * map.columns());
        let mut mapped = Matrix::new(0, map.columns(), values);
        for rows in blocks(self.x.rows(), BLOCKS_AT_ONCE * BLOCK_ROWS) {
            mapped.append_rows(&product(self.rows(rows).view(), map.view()));
        }
        mapped
    }
}

/// `rows · rowsᵀ`.
pub(super) fn inner_products(rows: &Matrix<f64>) -> Matrix<f64> {
    symmetric_sum(rows.columns(), rows.rows(), &|columns| upper_gram(rows.t().row_range(columns)))
}

/// The upper triangle of `aᵀ · a`.
fn upper_gram(a: View<'_, f64>) -> Matrix<f64> {
    let size = a.columns();
    let mut gram = Matrix::zeros(size, size);
    // Row-major, the upper triangle is faer's column-major lower one.
    let out = MatMut::from_column_major_slice_mut(gram.values_mut(), size, size);
    let whole = BlockStructure::Rectangular;
    matmul(out, BlockStructure::TriangularLower, Accum::Replace, a.t().0, whole, a.0, whole, 1.0, Par::Seq);
    gram
}

/// One block's share of a sum.
type Part<'a> = &'a (dyn Fn(Range<usize>) -> Matrix<f64> + Sync);

/// The sum of `part` over the blocks of `0..count`, in their order.
fn sum(count: usize, [rows, columns]: [usize; 2], part: Part<'_>) -> Matrix<f64> {
    let mut total = Matrix::zeros(rows, columns);
    for round in blocks(count, BLOCKS_AT_ONCE * BLOCK_ROWS) {
        if total.values().is_empty() || crate::cancel::is_cancelled() {
            break;
        }
        let in_round = |block: Range<usize>| part(round.start + block.start..round.start + block.end);
        for part in map_blocks(round.len(), BLOCK_ROWS, in_round) {
            total.add_scaled(1.0, &part);
        }
    }
    total
}

/// The same for parts that are the upper triangles of symmetric matrices.
fn symmetric_sum(count: usize, size: usize, part: Part<'_>) -> Matrix<f64> {
    let mut total = sum(count, [size, size], part);
    for i in 0..size {
        for j in 0..i {
            total[(i, j)] = total[(j, i)];
        }
    }
    total
}
