//! The matrix product of a layer, with its bias and ReLU applied in registers.

use pulp::Simd;

use super::{
    Instructions, Kernel, accumulate, has_many_registers, load_padded, share, share_rows, store_clipped,
};
use crate::buffer::Buffer;
use crate::simd::scalar_fma;

/// Numbers in a packed panel, which stays in the first-level cache while rows pass over it.
const PANEL: usize = 6 << 10;
/// Rows that stay in the second-level cache while panels pass over them.
const BLOCK_ROWS: usize = 264;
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

/// `start + left · right`, then perhaps a ReLU. `right` and the result are row-major.
#[derive(Clone, Copy)]
pub(in crate::net) struct Product<'a> {
    left: &'a [f32],
    /// The distances in `left` from a row to the next, and from a column to the next.
    strides: (usize, usize),
    right: &'a [f32],
    /// The columns of `left` and rows of `right`. At least 1.
    depth: usize,
    /// The columns of `right`. At least 1.
    columns: usize,
    start: Start<'a>,
    relu: bool,
}

impl<'a> Product<'a> {
    pub fn new(left: &'a [f32], right: &'a [f32], columns: usize, start: Start<'a>) -> Self {
        let depth = right.len() / columns;
        Self { left, strides: (depth, 1), right, depth, columns, start, relu: false }
    }

    /// Reads `left` column by column, and so multiplies by the transpose of a row-major matrix.
    pub fn transposed(self) -> Self {
        Self { strides: (1, self.left.len() / self.depth), ..self }
    }

    pub fn relu(self, relu: bool) -> Self {
        Self { relu, ..self }
    }

    /// Writes the result. `panels` is memory to reuse.
    pub fn write(self, instructions: Instructions, panels: &mut Buffer, out: &mut [f32]) {
        let rows = out.len() / self.columns;
        if rows < FEW_ROWS {
            return instructions.run(RowByRow(self, out));
        }
        let work = self.left.len() * self.columns;
        let piece = share_rows(work, rows).min(BLOCK_ROWS);
        let panels = panels.resize(rows.div_ceil(piece) * PANEL).chunks_mut(PANEL);
        share(work, out.chunks_mut(piece * self.columns).zip(panels).enumerate(), |(index, (out, panel))| {
            let product = Product { left: &self.left[index * piece * self.strides.0..], ..self };
            instructions.run(Tiled { product, panel, out });
        });
    }
}

/// A product for one or two rows, which reads `right` once as it lies.
struct RowByRow<'a>(Product<'a>, &'a mut [f32]);

impl Kernel for RowByRow<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        let Self(Product { left, strides, right, columns, start, relu, .. }, out) = self;
        for (row, out) in out.chunks_exact_mut(columns).enumerate() {
            match start {
                Start::Zero => out.fill(0.0),
                Start::Bias(bias) => out.copy_from_slice(bias),
                Start::Output => {}
            }
            for (&value, right) in
                left[row * strides.0..].iter().step_by(strides.1).zip(right.chunks_exact(columns))
            {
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

/// A product by tiles of a few rows and a few vectors of columns.
struct Tiled<'a> {
    product: Product<'a>,
    panel: &'a mut [f32],
    out: &'a mut [f32],
}

impl Kernel for Tiled<'_> {
    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) {
        let mut column = 0;
        while column < self.product.columns {
            column += match (self.product.columns - column).div_ceil(S::F32_LANES) {
                4.. if const { has_many_registers::<S>() } => self.strip::<S, 4>(simd, column),
                2.. => self.strip::<S, 2>(simd, column),
                _ => self.strip::<S, 1>(simd, column),
            };
        }
    }
}

impl Tiled<'_> {
    /// Writes `VECTORS` vectors of every row, from `column` on. Returns their width.
    #[inline(always)]
    fn strip<S: Simd, const VECTORS: usize>(&mut self, simd: S, column: usize) -> usize {
        let (Product { left, strides, right, depth, columns, start, relu }, out) =
            (self.product, &mut *self.out);
        let (width, rows) = (VECTORS * S::F32_LANES, out.len() / columns);
        let block = depth.div_ceil(depth.div_ceil(PANEL / width));
        for (index, band) in right.chunks(block * columns).enumerate() {
            let (first, length) = (index * block, band.len() / columns);
            let panel: &[[S::f32s; VECTORS]] = if columns == width {
                bytemuck::cast_slice(band)
            } else {
                let panel = bytemuck::cast_slice_mut(&mut self.panel[..length * width]);
                for (slot, row) in panel.iter_mut().zip(band.chunks_exact(columns)) {
                    *slot = load_padded(&row[column..]);
                }
                panel
            };
            // Later parts of the sums continue earlier ones, and only the last has the ReLU.
            let (start, relu) =
                (if first == 0 { start } else { Start::Output }, relu && first + length == depth);
            let mut row = 0;
            while row < rows {
                let left = &left[row * strides.0 + first * strides.1..];
                let (part, out) = (Product { left, start, relu, ..self.product }, &mut out[row * columns..]);
                // Four rows still fill the pipelines, so 8 rows are better cut 4 + 4 than 6 + 2.
                row += match rows - row {
                    6 | 7 | 9.. => tile::<S, 6, VECTORS>(simd, &part, panel, column, out),
                    4.. => tile::<S, 4, VECTORS>(simd, &part, panel, column, out),
                    _ => tile::<S, 1, VECTORS>(simd, &part, panel, column, out),
                };
            }
        }
        width
    }
}

/// The first `ROWS` rows of `left` times one panel, into `out` from `column` on. Returns `ROWS`.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    &Product { left, strides, columns, start, relu, .. }: &Product<'_>,
    panel: &[[S::f32s; VECTORS]],
    column: usize,
    out: &mut [f32],
) -> usize {
    let (mut rows, zero) = ([left; ROWS], simd.splat_f32s(0.0));
    let mut sums = [[zero; VECTORS]; ROWS];
    for row in 0..ROWS {
        rows[row] = &left[row * strides.0..][..(panel.len() - 1) * strides.1 + 1];
    }
    match start {
        Start::Zero => {}
        Start::Bias(bias) => sums = [load_padded(&bias[column..]); ROWS],
        Start::Output => {
            for row in 0..ROWS {
                sums[row] = load_padded(&out[row * columns + column..(row + 1) * columns]);
            }
        }
    }
    let mut sums = accumulate(simd, sums, rows, (0..panel.len()).map(|step| step * strides.1), panel);
    if relu {
        // NaN stays NaN.
        for sum in sums.as_flattened_mut() {
            *sum = simd.select_f32s(simd.less_than_f32s(*sum, zero), zero, *sum);
        }
    }
    for row in 0..ROWS {
        store_clipped(&mut out[row * columns + column..(row + 1) * columns], sums[row]);
    }
    ROWS
}
