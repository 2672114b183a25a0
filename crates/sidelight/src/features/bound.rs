//! Converts the rows of one table to features.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::image::check_files;
use super::moments::check_finite;
use super::notation::NumberCells;
use super::projection::project;
use super::{CategoryCode, Code, DateCode, ImageCode, NumberCode, Preprocessor, SparseCode, TextCode};
use crate::data::{Categories, MISSING, Row, Table, limits};
use crate::linear::{blocks, map_blocks};
use crate::matrix::Matrix;
use crate::simd::Instructions;
use crate::sparse::{Entry, SparseMatrix, add_product};
use crate::{Result, Run, ensure};

/// Values that one thread converts at a time. A table no larger than this wakes no other thread.
const BLOCK_VALUES: usize = 1 << 16;

/// A code, with its column as that code reads it. The column's type may differ from the one seen in fit.
enum Cells<'a> {
    Number(&'a NumberCode, NumberCells<'a>),
    Date(&'a DateCode, NumberCells<'a>),
    Category(&'a CategoryCode, Vec<u32>),
    Text(&'a TextCode, Cow<'a, Categories>),
    Image(&'a ImageCode),
    Sparse(&'a SparseCode),
    Unused,
}

impl<'a> Cells<'a> {
    fn new(code: &'a Code, table: &'a Table<'a>, column: usize) -> Result<Self> {
        Ok(match code {
            Code::Number(code) => {
                Self::Number(code, NumberCells::new(table, column, false, code.notation.as_ref())?)
            }
            Code::Date(code) => {
                Self::Date(code, NumberCells::new(table, column, true, code.notation.as_ref())?)
            }
            Code::Category(code) => Self::Category(code, code.positions(table, column)?),
            Code::Text(code) => Self::Text(code, table.as_categories(column)),
            Code::Image(code) => check_files(table, column).map(|()| Self::Image(code))?,
            Code::Sparse(code) => check_finite(table).map(|()| Self::Sparse(code))?,
            Code::Unused(_) => Self::Unused,
        })
    }
}

/// What a model makes of one cell.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cell {
    Gap,
    /// A number or a date that is too far out to be one, and so counts as a gap.
    Wild,
    /// A number, or a date in days.
    Number(f64),
    /// The position of a level.
    Level(usize),
    UnseenLevel,
    /// Text, an image file or a sparse row, which is costly to read; or a column that is left out.
    Unread,
}

/// For each column, `(value − centre) · factor` holds from `least` to `most`.
#[derive(Default)]
struct LinearRanges {
    centres: Vec<f64>,
    factors: Vec<f64>,
    least: Vec<f64>,
    most: Vec<f64>,
}

impl LinearRanges {
    /// `None` unless each column simply becomes the feature in its place.
    fn of(codes: &[Code], positions: &[usize]) -> Option<Self> {
        let mut all = Self::default();
        for (place, (code, &column)) in codes.iter().zip(positions).enumerate() {
            let Code::Number(code) = code else { return None };
            let [least, most] = code.linear_range().filter(|_| column == place)?;
            all.centres.push(code.centre);
            all.factors.push(code.factor);
            all.least.push(least);
            all.most.push(most);
        }
        Some(all)
    }

    /// Writes a row in a loop with no branch. Returns whether every value was in its range.
    #[inline]
    fn write<T: Copy + Into<f64>>(&self, values: &[T], features: &mut [f32]) -> bool {
        Instructions::best().compile(
            #[inline(always)]
            || {
                let (mut inside, ranges) = (true, self.least.iter().zip(&self.most));
                let scales = self.centres.iter().zip(&self.factors);
                for (((feature, &value), (centre, factor)), (&least, &most)) in
                    features.iter_mut().zip(values).zip(scales).zip(ranges)
                {
                    let value: f64 = value.into();
                    *feature = ((value - centre) * factor) as f32;
                    inside &= (least <= value) & (value <= most);
                }
                inside
            },
        )
    }
}

/// A [`Preprocessor`] matched to a table, from which any rows can be converted.
pub struct Bound<'a> {
    table: &'a Table<'a>,
    preprocessor: &'a Preprocessor,
    /// Each code's column, its cells and its number of dense features.
    columns: Vec<(usize, Cells<'a>, usize)>,
    linear: Option<LinearRanges>,
    /// The first column in which a number has counted as a gap, though the fit gave no notice of such.
    first_wild: AtomicUsize,
}

impl<'a> Bound<'a> {
    /// Each code reads the column at its position.
    pub(super) fn new(
        table: &'a Table<'a>,
        preprocessor: &'a Preprocessor,
        positions: Vec<usize>,
    ) -> Result<Self> {
        let codes = &preprocessor.codes;
        let is_matrix = table.rows() > 1 && !matches!(table.row(0), Row::Scattered);
        let linear = is_matrix.then(|| LinearRanges::of(codes, &positions)).flatten();
        let columns = codes
            .iter()
            .zip(positions)
            .map(|(code, column)| Ok((column, Cells::new(code, table, column)?, code.width())));
        Ok(Self {
            table,
            preprocessor,
            columns: columns.collect::<Result<_>>()?,
            linear,
            first_wild: usize::MAX.into(),
        })
    }

    /// Writes one row's dense features, which fill `features`, and replaces `entries` by its sparse ones.
    #[inline]
    fn write_row(&self, row: usize, mut features: &mut [f32], entries: &mut Vec<Entry>) -> Result<()> {
        entries.clear();
        let written = self.linear.as_ref().is_some_and(|linear| match self.table.row(row) {
            Row::F32(values) => linear.write(values, features),
            Row::F64(values) => linear.write(values, features),
            Row::Scattered => false,
        });
        if written {
            return Ok(());
        }
        let mut first = 0;
        for (column, cells, width) in &self.columns {
            let own;
            (own, features) = features.split_at_mut(*width);
            let mut add = |more: &[Entry], count: usize| {
                entries.extend(more.iter().map(|&(feature, value)| (first + feature, value)));
                first += count as u32;
            };
            match cells {
                Cells::Number(code, cells) => {
                    let value = cells.get(row)?;
                    if code.write(value, own)
                        && !value.is_nan()
                        && !code.had_wild
                        && !code.has_sentinel(value)
                    {
                        self.first_wild.fetch_min(*column, Ordering::Relaxed);
                    }
                }
                Cells::Date(code, cells) => code.write(cells.get(row)?, own),
                Cells::Category(code, positions) => {
                    code.write(positions[row], own);
                    add(
                        code.sparse_feature(positions[row]).map(|feature| (feature, 1.0)).as_slice(),
                        code.sparse_width(),
                    );
                }
                Cells::Text(code, texts) => {
                    let found =
                        texts.get(row).filter(|text| !text.trim().is_empty()).map(|text| code.entries(text));
                    code.write(found.as_deref(), own);
                    add(found.as_deref().unwrap_or_default(), code.terms.len());
                }
                Cells::Image(code) => code.write(self.table, row, *column, own)?,
                Cells::Sparse(code) => {
                    let found = code.entries(self.table, row);
                    project(&code.projection, &found, own);
                    add(&found, code.used.len());
                }
                Cells::Unused => {}
            }
        }
        self.preprocessor.learned.iter().for_each(|learned| add_product(entries, learned, features));
        Ok(())
    }

    /// The dense features of rows `row_at(0)` to `row_at(count − 1)`.
    pub fn features(&self, count: usize, row_at: impl Fn(usize) -> usize + Sync) -> Result<Matrix> {
        let width = self.preprocessor.width();
        let (mut features, block_rows) = (Matrix::zeros(count, width), (BLOCK_VALUES / width).max(1));
        let fill = |(block, values): (usize, &mut [f32])| {
            let (mut rows, mut entries) =
                (values.chunks_exact_mut(width).zip(block * block_rows..), Vec::new());
            rows.try_for_each(|(values, position)| self.write_row(row_at(position), values, &mut entries))
        };
        if count <= block_rows || rayon::current_thread_index().is_none() {
            fill((0, features.values_mut()))?;
        } else {
            let blocks = features.values_mut().par_chunks_mut(block_rows * width).enumerate();
            blocks.map(fill).find_first(Result::is_err).transpose()?;
        }
        Ok(features)
    }

    /// The dense and the sparse features of these rows, on this thread.
    pub fn both(&self, rows: std::ops::Range<usize>) -> Result<(Matrix, SparseMatrix)> {
        let (mut dense, mut entries) = (Matrix::zeros(rows.len(), self.preprocessor.width()), Vec::new());
        let mut sparse = SparseMatrix::new(self.preprocessor.sparse_width());
        for (row, features) in rows.zip(dense.iter_rows_mut()) {
            self.write_row(row, features, &mut entries)?;
            sparse.push_row(entries.iter().copied());
        }
        Ok((dense, sparse))
    }

    /// The same for the first `rows`, which may be many.
    pub(super) fn views(&self, rows: usize, run: &Run) -> Result<(Matrix, SparseMatrix)> {
        let (width, mut sparse) =
            (self.preprocessor.width(), SparseMatrix::new(self.preprocessor.sparse_width()));
        let (mut dense, block_rows) =
            (Vec::with_capacity(rows * width), (BLOCK_VALUES / width).clamp(1, 1024));
        for round in blocks(rows, 16 * block_rows) {
            run.check()?;
            for part in map_blocks(round.len(), block_rows, |block| {
                self.both(round.start + block.start..round.start + block.end)
            }) {
                let (more, entries) = part?;
                dense.extend_from_slice(more.values());
                if sparse.columns() > 0 {
                    sparse.append_rows(&entries);
                }
            }
            let (expected, most) = (sparse.entries().len().saturating_mul(rows) / round.end, limits::VALUES);
            ensure!(
                expected <= most,
                Limit,
                "the rows have about {expected} sparse features that are not 0, and a fit holds {most}; use fewer rows without labels"
            );
        }
        Ok((Matrix::new(rows, width, dense), sparse))
    }

    /// The table whose rows it converts.
    pub fn table(&self) -> &'a Table<'a> {
        self.table
    }

    /// The position in that table of the column that this code reads.
    pub fn position(&self, code: usize) -> usize {
        self.columns[code].0
    }

    /// The cell that this code reads in a row.
    #[inline]
    pub fn cell(&self, code: usize, row: usize) -> Result<Cell> {
        Ok(match &self.columns[code].1 {
            Cells::Number(code, cells) => match cells.get(row)? {
                value if !code.is_gap(value) => Cell::Number(value),
                value if value.is_nan() || code.has_sentinel(value) => Cell::Gap,
                _ => Cell::Wild,
            },
            Cells::Date(code, cells) => match cells.get(row)? {
                days if days.is_nan() => Cell::Gap,
                days if code.is_gap(days) => Cell::Wild,
                days => Cell::Number(days),
            },
            Cells::Category(_, positions) if positions[row] == MISSING => Cell::Gap,
            Cells::Category(code, positions) => match positions[row] as usize {
                level if level < code.levels.len() => Cell::Level(level),
                _ => Cell::UnseenLevel,
            },
            Cells::Text(_, texts) if texts.get(row).is_none_or(|text| text.trim().is_empty()) => Cell::Gap,
            Cells::Image(_) if self.table.is_missing(row, self.position(code)) => Cell::Gap,
            _ => Cell::Unread,
        })
    }

    /// The same, with one number for what that leaves unread: the known terms in text, an image's mean, or the sum of a sparse row.
    pub fn measured_cell(&self, code: usize, row: usize) -> Result<Cell> {
        let (column, cells, width) = &self.columns[code];
        Ok(Cell::Number(match (self.cell(code, row)?, cells) {
            (Cell::Unread, Cells::Text(code, texts)) => {
                code.entries(texts.get(row).unwrap_or_default()).len() as f64
            }
            (Cell::Unread, Cells::Image(code)) => {
                let mut pixels = vec![0.0; *width];
                code.write(self.table, row, *column, &mut pixels)?;
                f64::from(pixels.iter().sum::<f32>()) / *width as f64
            }
            (Cell::Unread, Cells::Sparse(code)) => {
                code.entries(self.table, row).iter().map(|entry| f64::from(entry.1.abs())).sum()
            }
            (cell, _) => return Ok(cell),
        }))
    }

    /// The number that this code reads in a row, even if it is wild; NaN if there is none.
    #[inline]
    pub fn number(&self, code: usize, row: usize) -> Result<f64> {
        match &self.columns[code].1 {
            Cells::Number(code, cells) => {
                cells.get(row).map(|value| if code.has_sentinel(value) { f64::NAN } else { value })
            }
            _ => Ok(f64::NAN),
        }
    }

    /// Warns if a number in the rows that were converted has counted as missing, unless the fit already did.
    pub fn give_notice(&self, run: &Run) {
        let column = self.first_wild.load(Ordering::Relaxed);
        if column != usize::MAX {
            run.warn(&format!(
                "column {} has a sentinel such as 999, or values very far from those in fit, which count as missing; check its units",
                self.table.describe(column)
            ));
        }
    }
}
