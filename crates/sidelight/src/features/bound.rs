//! Converts the rows of one table to features.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::cells::refuse_arrays;
use super::{Cell, CellFeatures, Cells, Code, Converted, EmbeddedCode, Part, Preprocessor};
use crate::data::{FoundColumns, Row, Table, limits};
use crate::linear::{blocks, map_blocks};
use crate::matrix::Matrix;
use crate::simd::Instructions;
use crate::sparse::{Entry, SparseMatrix, add_product};
use crate::{Result, Run, ensure};

/// Values that one thread converts at a time. A table no larger than this wakes no other thread.
const BLOCK_VALUES: usize = 1 << 16;

/// One code and the column that it reads.
struct BoundColumn {
    /// The column's position in the table.
    position: usize,
    converted: Converted,
    /// The numbers of the code's dense and sparse features.
    width: usize,
    sparse_width: u32,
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
            let code = code.as_number()?;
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
    given: &'a Table<'a>,
    /// See [`FoundColumns`].
    rearranged: Option<Table<'static>>,
    preprocessor: &'a Preprocessor,
    /// One for each code.
    columns: Vec<BoundColumn>,
    linear: Option<LinearRanges>,
    /// The first column in which a number has had no place, though the fit gave no notice of such.
    first_wild: AtomicUsize,
    /// There is one if the progress of embedding is reported.
    progress: Option<EmbeddingProgress>,
}

struct EmbeddingProgress {
    run: Run,
    /// In cells.
    done: AtomicUsize,
    total: usize,
}

impl<'a> Bound<'a> {
    /// Each code reads the column at its position.
    pub(super) fn new(
        given: &'a Table<'a>,
        preprocessor: &'a Preprocessor,
        FoundColumns { rearranged, positions }: FoundColumns,
    ) -> Result<Self> {
        let table = rearranged.as_ref().unwrap_or(given);
        let codes = &preprocessor.codes;
        let is_matrix = table.rows() > 1 && !matches!(table.row(0), Row::Scattered);
        let linear = is_matrix.then(|| LinearRanges::of(codes, &positions)).flatten();
        let columns = codes.iter().zip(positions).map(|(code, position)| {
            if !code.reads_arrays() {
                refuse_arrays(table, position)?;
            }
            let converted = code.convert(table, position)?;
            Ok(BoundColumn {
                position,
                converted,
                width: code.width(),
                sparse_width: code.sparse_width() as u32,
            })
        });
        let columns = columns.collect::<Result<_>>()?;
        Ok(Self {
            given,
            rearranged,
            preprocessor,
            columns,
            linear,
            first_wild: usize::MAX.into(),
            progress: None,
        })
    }

    /// The same, reporting to `run` how far it is with embedding this many `rows`.
    pub fn reporting(self, rows: usize, run: &Run) -> Self {
        let total = rows * self.preprocessor.embedded().count();
        Self { progress: Some(EmbeddingProgress { run: run.clone(), done: 0.into(), total }), ..self }
    }

    /// Completes the `features` of rows `row_at(0)` and so on, which [`write_row`](Self::write_row) has left without embeddings.
    fn write_embeddings(&self, features: &mut Matrix, row_at: &dyn Fn(usize) -> usize) -> Result<()> {
        let mut start = 0;
        for (code, column) in self.preprocessor.codes.iter().zip(&self.columns) {
            if let Some(code) = code.as_embedded() {
                for round in EmbeddedCode::rounds(features.rows()) {
                    let places = features.iter_rows_mut().skip(round.start).map(|row| &mut row[start..]);
                    code.write_embeddings(
                        self.cells(column),
                        round.clone().map(row_at).zip(places).collect(),
                    )?;
                    if let Some(EmbeddingProgress { run, done, total }) = &self.progress {
                        let done = done.fetch_add(round.len(), Ordering::Relaxed) + round.len();
                        run.report("embedding", done.min(*total), *total)?;
                    }
                }
            }
            start += column.width;
        }
        Ok(())
    }

    /// Writes one row's dense features, which fill `features`, and replaces `entries` by its sparse ones.
    #[inline]
    fn write_row(&self, row: usize, mut features: &mut [f32], entries: &mut Vec<Entry>) -> Result<()> {
        entries.clear();
        let written = self.linear.as_ref().is_some_and(|linear| match self.table().row(row) {
            Row::F32(values) => linear.write(values, features),
            Row::F64(values) => linear.write(values, features),
            Row::Scattered => false,
        });
        if written {
            return Ok(());
        }
        let mut first_sparse = 0;
        for (code, column) in self.preprocessor.codes.iter().zip(&self.columns) {
            let (dense, rest) = features.split_at_mut(column.width);
            features = rest;
            let earlier_entries = entries.len();
            let mut own = CellFeatures { dense, sparse: entries, has_new_gap: false };
            code.write_row(self.cells(column), row, &mut own)?;
            if own.has_new_gap {
                self.first_wild.fetch_min(column.position, Ordering::Relaxed);
            }
            entries[earlier_entries..].iter_mut().for_each(|entry| entry.0 += first_sparse);
            first_sparse += column.sparse_width;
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
        self.write_embeddings(&mut features, &row_at)?;
        Ok(features)
    }

    /// The dense and the sparse features of these rows.
    pub fn both(&self, rows: std::ops::Range<usize>) -> Result<(Matrix, SparseMatrix)> {
        let (mut dense, sparse) = self.without_embeddings(rows.clone())?;
        self.write_embeddings(&mut dense, &|at| rows.start + at)?;
        Ok((dense, sparse))
    }

    /// The same on this thread, with 0 in the place of embeddings.
    pub fn without_embeddings(&self, rows: std::ops::Range<usize>) -> Result<(Matrix, SparseMatrix)> {
        let (mut dense, mut entries) = (Matrix::zeros(rows.len(), self.preprocessor.width()), Vec::new());
        let mut sparse = SparseMatrix::new(self.preprocessor.sparse_width());
        for (row, features) in rows.zip(dense.iter_rows_mut()) {
            self.write_row(row, features, &mut entries)?;
            sparse.push_row(entries.iter().copied());
        }
        Ok((dense, sparse))
    }

    /// Both views of the first `rows`, which may be many.
    pub(super) fn views(&self, rows: usize, run: &Run) -> Result<(Matrix, SparseMatrix)> {
        let (width, mut sparse) =
            (self.preprocessor.width(), SparseMatrix::new(self.preprocessor.sparse_width()));
        let (mut dense, block_rows) =
            (Vec::with_capacity(rows * width), (BLOCK_VALUES / width).clamp(1, 1024));
        for round in blocks(rows, 16 * block_rows) {
            run.check()?;
            for part in map_blocks(round.len(), block_rows, |block| {
                self.without_embeddings(round.start + block.start..round.start + block.end)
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
        let mut dense = Matrix::new(rows, width, dense);
        self.write_embeddings(&mut dense, &|row| row)?;
        Ok((dense, sparse))
    }

    /// The table whose rows it converts.
    #[inline]
    pub fn table(&self) -> &Table<'a> {
        self.rearranged.as_ref().unwrap_or(self.given)
    }

    /// The position in that table of the column that this `part` reads.
    pub fn position(&self, part: &Part<'_>) -> usize {
        self.columns[part.column].position
    }

    #[inline]
    fn cells<'b>(&'b self, column: &'b BoundColumn) -> Cells<'b> {
        Cells { table: self.table(), column: column.position, element: None, converted: &column.converted }
    }

    #[inline]
    fn cells_of(&self, part: &Part<'_>) -> Cells<'_> {
        Cells { element: part.element, ..self.cells(&self.columns[part.column]) }
    }

    /// The cell that this `part` reads in a row.
    #[inline]
    pub fn cell(&self, part: &Part<'_>, row: usize) -> Result<Cell> {
        part.code.cell(self.cells_of(part), row)
    }

    /// The same, with its [measure](super::Kind::measure) for a cell that is left unread.
    pub fn measured_cell(&self, part: &Part<'_>, row: usize) -> Result<Cell> {
        match self.cell(part, row)? {
            Cell::Unread => {
                Ok(part.code.measure(self.cells_of(part), row)?.map_or(Cell::Unread, Cell::Number))
            }
            cell => Ok(cell),
        }
    }

    /// The plain number that this `part` reads in a row, even if it is wild; NaN if there is none.
    #[inline]
    pub fn number(&self, part: &Part<'_>, row: usize) -> Result<f64> {
        let Some(code) = part.code.as_number() else { return Ok(f64::NAN) };
        let value = self.cells_of(part).number(row)?;
        Ok(if code.has_sentinel(value) { f64::NAN } else { value })
    }

    /// Warns if a number in the rows that were converted has had no place, unless the fit gave notice of such. It gives each
    /// code's own [warning](super::Kind::warning) too.
    pub fn give_notice(&self, run: &Run) {
        for (code, column) in self.preprocessor.codes.iter().zip(&self.columns) {
            if let Some(warning) = code.warning(self.cells(column)) {
                run.warn(&format!("column {} {warning}", self.table().describe(column.position)));
            }
        }
        let column = self.first_wild.load(Ordering::Relaxed);
        if column != usize::MAX {
            run.warn(&format!(
                "column {} has a sentinel such as 999, or values very far from those in training, which count as unknown; check its units, or if they are true, give it the type \"number\" (--numeric) when you fit",
                self.table().describe(column)
            ));
        }
    }
}
