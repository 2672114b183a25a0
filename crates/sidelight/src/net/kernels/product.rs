//! The matrix product of a layer, with its bias and ReLU applied in registers.

use pulp::Simd;

use super::path::scalar_fma;
use super::sparse::{self, Lists};
use super::{Kernel, Pair, Path, accumulate, load_padded, pack, share, share_rows, store_clipped};
use crate::net::buffer::Buffer;

/// Bytes of a packed panel that stay in the first-level cache while rows pass over it.
const PANEL_BYTES: usize = 16 << 10;
/// Rows that stay in the second-level cache while panels pass over them.
const BLOCK_ROWS: usize = 132;
/// Below this many rows, packing the right operand costs more than it saves.
const FEW_ROWS: usize = 3;

/// What each sum starts from.
#[derive(Clone, Copy)]
pub(in crate::net) enum Start<'a> {
    Zero,
    /// One number for each column.
    Bias(&'a [f32]),
    /// What the output already holds.
    Output,
}

impl Start<'_> {
    /// The first values of the sums from `column` on, in a row whose output from there is `out`.
    #[inline(always)]
    pub(super) fn load<V: bytemuck::Pod>(self, column: usize, out: &[f32]) -> V {
        match self {
            Self::Zero => V::zeroed(),
            Self::Bias(bias) => load_padded(&bias[column..]),
            Self::Output => load_padded(out),
        }
    }
}

/// Memory that products reuse.
#[derive(Debug, Clone, Default)]
pub(in crate::net) struct Workspace {
    pub(super) packed: Buffer,
    pub(super) lists: Lists,
}

/// `start + left · right`, then perhaps a ReLU. All matrices are row-major.
#[derive(Clone, Copy)]
pub(in crate::net) struct Product<'a> {
    pub left: &'a [f32],
    pub right: &'a [f32],
    /// The columns of `left` and rows of `right`. At least 1.
    pub depth: usize,
    /// The columns of `right`. At least 1.
    pub columns: usize,
    pub start: Start<'a>,
    pub relu: bool,
}

impl<'a> Product<'a> {
    pub fn new(left: &'a [f32], right: &'a [f32], columns: usize, start: Start<'a>) -> Self {
        Self { left, right, depth: right.len() / columns, columns, start, relu: false }
    }

    /// Writes the result. `sparse` says that about half of `left`, or more, is zero; it changes the
    /// time taken and nothing else.
    pub fn write(self, path: Path, sparse: bool, workspace: &mut Workspace, out: &mut [f32]) {
        let rows = out.len() / self.columns;
        if rows < FEW_ROWS {
            return path.run(RowByRow(self, out));
        }
        if sparse && sparse::is_worth_skipping(path, rows, self.depth, self.columns) {
            return sparse::write(self, path, workspace, out);
        }
        let width = 2 * path.lanes();
        let block_depth = (PANEL_BYTES / (4 * width)).max(256);
        let packed = self.pack::<2>(path, block_depth, &mut workspace.packed);
        let work = self.left.len() * self.columns;
        let piece = share_rows(work, rows).min(if rows > BLOCK_ROWS { BLOCK_ROWS } else { rows });
        let pieces = self.left.chunks(piece * self.depth).zip(out.chunks_mut(piece * self.columns));
        share(work, pieces, |(left, out)| {
            path.run(Tiled { product: Product { left, right: packed, ..self }, block_depth, out });
        });
    }

    /// `right` in blocks of `block_depth` rows, each cut into panels of `VECTORS` vectors.
    pub(super) fn pack<'b, const VECTORS: usize>(
        &self,
        path: Path,
        block_depth: usize,
        packed: &'b mut Buffer,
    ) -> &'b [f32] {
        let (columns, padded) = (self.columns, self.columns.next_multiple_of(VECTORS * path.lanes()));
        let packed = packed.resize(self.depth * padded);
        let blocks = self.right.chunks(block_depth * columns).zip(packed.chunks_mut(block_depth * padded));
        share(10 * self.right.len(), blocks, |(block, packed)| {
            path.run(Pack::<VECTORS>(block, columns, packed))
        });
        packed
    }

    /// The part of the sums over `first..first + length` of the depth: later parts continue earlier
    /// ones, and only the last has the ReLU.
    #[inline(always)]
    pub(super) fn part(self, first: usize, length: usize) -> Self {
        let start = if first == 0 { self.start } else { Start::Output };
        Self { start, relu: self.relu && first + length == self.depth, ..self }
    }

    /// Applies the ReLU, if any, and writes what fits in `out`. NaN stays NaN.
    #[inline(always)]
    pub(super) fn finish<S: Simd, V: bytemuck::Pod>(&self, simd: S, sums: V, out: &mut [f32]) {
        let mut sums = [sums];
        if self.relu {
            let zero = simd.splat_f32s(0.0);
            for sum in bytemuck::cast_slice_mut::<V, S::f32s>(&mut sums) {
                *sum = simd.select_f32s(simd.less_than_f32s(*sum, zero), zero, *sum);
            }
        }
        store_clipped(out, sums[0]);
    }
}

struct Pack<'a, const VECTORS: usize>(&'a [f32], usize, &'a mut [f32]);

impl<const VECTORS: usize> Kernel for Pack<'_, VECTORS> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        match VECTORS {
            sparse::VECTORS => pack::<[S::f32s; sparse::VECTORS]>(self.0, self.1, self.2),
            _ => pack::<Pair<S>>(self.0, self.1, self.2),
        }
    }
}

/// A product for one or two rows, which reads `right` once as it lies.
struct RowByRow<'a>(Product<'a>, &'a mut [f32]);

impl Kernel for RowByRow<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Self(Product { left, right, depth, columns, start, relu }, out) = self;
        for (left, out) in left.chunks_exact(depth).zip(out.chunks_exact_mut(columns)) {
            match start {
                Start::Zero => out.fill(0.0),
                Start::Bias(bias) => out.copy_from_slice(bias),
                Start::Output => {}
            }
            for (&value, right) in left.iter().zip(right.chunks_exact(columns)) {
                for (sum, &weight) in out.iter_mut().zip(right) {
                    *sum = scalar_fma::<S>(value, weight, *sum);
                }
            }
            for sum in out {
                *sum = if relu && *sum < 0.0 { 0.0 } else { *sum };
            }
        }
    }
}

/// A product whose `right` is packed.
struct Tiled<'a> {
    product: Product<'a>,
    block_depth: usize,
    out: &'a mut [f32],
}

impl Kernel for Tiled<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { product, block_depth, out } = self;
        let (depth, columns) = (product.depth, product.columns);
        let rows = out.len() / columns;
        let mut panels: &[Pair<S>] = bytemuck::cast_slice(product.right);
        for first in (0..depth).step_by(block_depth) {
            let length = block_depth.min(depth - first);
            let part = product.part(first, length);
            for column in (0..columns).step_by(2 * S::F32_LANES) {
                let panel;
                (panel, panels) = panels.split_at(length);
                let mut row = 0;
                while row < rows {
                    let (left, out) = (&product.left[row * depth + first..], &mut out[row * columns..]);
                    // Four rows still fill the pipelines, so 8 rows are better cut 4 + 4 than 6 + 2.
                    row += match rows - row {
                        6 | 7 | 9.. => tile::<S, 6>(simd, &part, left, panel, column, out),
                        4.. => tile::<S, 4>(simd, &part, left, panel, column, out),
                        2.. => tile::<S, 2>(simd, &part, left, panel, column, out),
                        _ => tile::<S, 1>(simd, &part, left, panel, column, out),
                    };
                }
            }
        }
    }
}

/// The first `ROWS` rows of `left` times one panel, into `out` from `column` on. Returns `ROWS`.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn tile<S: Simd, const ROWS: usize>(
    simd: S,
    part: &Product<'_>,
    left: &[f32],
    panel: &[Pair<S>],
    column: usize,
    out: &mut [f32],
) -> usize {
    let (depth, columns) = (part.depth, part.columns);
    let mut rows = [left; ROWS];
    let mut sums = [[simd.splat_f32s(0.0); 2]; ROWS];
    for row in 0..ROWS {
        rows[row] = &left[row * depth..][..panel.len()];
    }
    match part.start {
        Start::Zero => {}
        Start::Bias(bias) => sums = [load_padded(&bias[column..]); ROWS],
        Start::Output => {
            for row in 0..ROWS {
                sums[row] = load_padded(&out[row * columns + column..(row + 1) * columns]);
            }
        }
    }
    let sums = accumulate(simd, sums, rows, 0..panel.len(), panel);
    for row in 0..ROWS {
        part.finish(simd, sums[row], &mut out[row * columns + column..(row + 1) * columns]);
    }
    ROWS
}
