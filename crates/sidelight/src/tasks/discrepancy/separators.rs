//! The inner loops of discrepancy: one task against as many others as two vectors have lanes.
//!
//! Each lane holds its own pair's linear system, so the solves need no shuffles, and errors are
//! counted while the scores are still in registers.

use pulp::Simd;

use super::summary::triangle;
use crate::buffer::Buffer;

/// Rows scored at once, where there are 32 vector registers; otherwise half as many.
pub(super) const ROW_BLOCK: usize = 10;

/// One number for each of several pairs of tasks.
pub(super) type Lanes<S> = [<S as Simd>::f32s; 2];

#[inline(always)]
pub(super) fn as_lanes<S: Simd>(values: &[f32]) -> &[Lanes<S>] {
    S::as_simd_f32s(values).0.as_chunks().0
}

/// Aligned memory for this many [`Lanes`], which `memory` keeps.
#[inline(always)]
pub(super) fn lanes_in<S: Simd>(memory: &mut Buffer, count: usize) -> &mut [Lanes<S>] {
    bytemuck::cast_slice_mut(memory.resize(count * 2 * S::F32_LANES))
}

/// `target −= factor · source`.
#[inline(always)]
fn subtract<S: Simd>(simd: S, target: &mut [Lanes<S>], factor: Lanes<S>, source: &[Lanes<S>]) {
    for (target, source) in target.iter_mut().zip(source) {
        target[0] = simd.negate_mul_add_e_f32s(factor[0], source[0], target[0]);
        target[1] = simd.negate_mul_add_e_f32s(factor[1], source[1], target[1]);
    }
}

/// Solves `w = (G + G′ + λI)⁻¹(μ − μ′)` in every lane, by an `L D Lᵀ` factorisation.
pub(super) struct Solver<'a, S: Simd> {
    /// The columns and the constant.
    size: usize,
    /// The lower triangle of the system, with the right-hand side as one more row.
    system: &'a mut [Lanes<S>],
    /// One row of `L D`.
    scaled: &'a mut [Lanes<S>],
    min_pivots: &'a mut [Lanes<S>],
    pivots: &'a mut [Lanes<S>],
}

impl<'a, S: Simd> Solver<'a, S> {
    #[inline(always)]
    pub fn new(size: usize, memory: &'a mut Buffer) -> Self {
        let (system, rest) =
            lanes_in::<S>(memory, triangle(size + 1) + 3 * size).split_at_mut(triangle(size + 1));
        let (scaled, rest) = rest.split_at_mut(size);
        let (min_pivots, pivots) = rest.split_at_mut(size);
        Self { size, system, scaled, min_pivots, pivots }
    }

    /// Returns `w`, and `−w · (μ − μ′)`: minus twice the share of variance that the classifier explains.
    #[inline(always)]
    pub fn solve(
        &mut self,
        simd: S,
        own: &[f32],
        others: &[Lanes<S>],
        ridges: &[f32],
    ) -> (&[Lanes<S>], Lanes<S>) {
        self.fill(simd, own, others, ridges);
        self.factor(simd);
        let (factors, right) = self.system.split_at_mut(triangle(self.size));
        for row in (1..self.size).rev() {
            let solved = right[row];
            subtract(simd, &mut right[..row], solved, &factors[triangle(row)..]);
        }
        (&right[..self.size], right[self.size])
    }

    #[inline(always)]
    fn fill(&mut self, simd: S, own: &[f32], others: &[Lanes<S>], ridges: &[f32]) {
        let (matrix, right) = self.system.split_at_mut(triangle(self.size));
        for ((sum, &own), other) in matrix.iter_mut().zip(own).zip(others) {
            let own = simd.splat_f32s(own);
            *sum = [simd.add_f32s(own, other[0]), simd.add_f32s(own, other[1])];
        }
        let means = triangle(self.size - 1);
        for (i, &ridge) in ridges.iter().enumerate() {
            let diagonal = &mut matrix[triangle(i + 1) - 1];
            for half in 0..2 {
                diagonal[half] = simd.add_f32s(diagonal[half], simd.splat_f32s(ridge));
                // Below this a pivot is rounding error.
                self.min_pivots[i][half] = simd.mul_f32s(diagonal[half], simd.splat_f32s(2e-6));
                right[i][half] = simd.sub_f32s(simd.splat_f32s(own[means + i]), others[means + i][half]);
            }
        }
        right[self.size] = [simd.splat_f32s(0.0); 2];
    }

    /// Leaves `L` below the diagonal, and `D⁻¹L⁻¹(μ − μ′)` in the last row. It goes column by column, so
    /// that each entry is summed in registers and stored once.
    #[inline(always)]
    fn factor(&mut self, simd: S) {
        let one = simd.splat_f32s(1.0);
        for column in 0..=self.size {
            let own = &mut self.system[triangle(column)..triangle(column + 1)];
            let mut pivot = own[column];
            for ((scaled, entry), earlier) in self.scaled.iter_mut().zip(&own[..column]).zip(&*self.pivots) {
                for half in 0..2 {
                    scaled[half] = simd.mul_f32s(entry[half], earlier[half]);
                    pivot[half] = simd.negate_mul_add_e_f32s(entry[half], scaled[half], pivot[half]);
                }
            }
            own[column] = pivot;
            let Some(least) = self.min_pivots.get(column) else { return };
            let pivot = [simd.max_f32s(pivot[0], least[0]), simd.max_f32s(pivot[1], least[1])];
            let inverse = [simd.div_f32s(one, pivot[0]), simd.div_f32s(one, pivot[1])];
            self.pivots[column] = pivot;
            let mut row = column + 1;
            while row <= self.size {
                row += match self.size - row {
                    3.. => self.eliminate::<4>(simd, row, column, inverse),
                    1.. => self.eliminate::<2>(simd, row, column, inverse),
                    0 => self.eliminate::<1>(simd, row, column, inverse),
                };
            }
        }
    }

    /// Works out `L` in `column`, for `ROWS` rows from `first`. Returns `ROWS`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn eliminate<const ROWS: usize>(
        &mut self,
        simd: S,
        first: usize,
        column: usize,
        inverse: Lanes<S>,
    ) -> usize {
        let mut rows = [&*self.system; ROWS];
        let mut sums = [inverse; ROWS];
        for row in 0..ROWS {
            let own = &self.system[triangle(first + row)..];
            (rows[row], sums[row]) = (&own[..column], own[column]);
        }
        for (earlier, scaled) in self.scaled[..column].iter().enumerate() {
            for row in 0..ROWS {
                for half in 0..2 {
                    sums[row][half] =
                        simd.negate_mul_add_e_f32s(rows[row][earlier][half], scaled[half], sums[row][half]);
                }
            }
        }
        for row in 0..ROWS {
            self.system[triangle(first + row) + column] =
                [simd.mul_f32s(sums[row][0], inverse[0]), simd.mul_f32s(sums[row][1], inverse[1])];
        }
        ROWS
    }
}

/// How many rows score above zero under each lane's separator, whose last entry is the intercept.
///
/// `blocks` holds [`ROW_BLOCK`] rows at a time, column by column. NaN pads the last block, and never counts.
#[inline(always)]
pub(super) fn count_positive<S: Simd>(
    simd: S,
    separator: &[Lanes<S>],
    blocks: &[[f32; ROW_BLOCK]],
) -> [S::u32s; 2] {
    let mut counts = [simd.splat_u32s(0); 2];
    for block in blocks.chunks_exact(separator.len() - 1) {
        if S::F32_LANES >= 16 {
            count_rows::<S, ROW_BLOCK>(simd, separator, block, 0, &mut counts);
        } else {
            count_rows::<S, { ROW_BLOCK / 2 }>(simd, separator, block, 0, &mut counts);
            count_rows::<S, { ROW_BLOCK / 2 }>(simd, separator, block, ROW_BLOCK / 2, &mut counts);
        }
    }
    counts
}

/// Adds to `counts` for `ROWS` rows of one block, from the `first`.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn count_rows<S: Simd, const ROWS: usize>(
    simd: S,
    separator: &[Lanes<S>],
    block: &[[f32; ROW_BLOCK]],
    first: usize,
    counts: &mut [S::u32s; 2],
) {
    let mut scores = [separator[block.len()]; ROWS];
    for (&slope, values) in separator.iter().zip(block) {
        for row in 0..ROWS {
            let value = simd.splat_f32s(values[first + row]);
            scores[row][0] = simd.mul_add_e_f32s(value, slope[0], scores[row][0]);
            scores[row][1] = simd.mul_add_e_f32s(value, slope[1], scores[row][1]);
        }
    }
    for row in 0..ROWS {
        for half in 0..2 {
            let positive = simd.greater_than_f32s(scores[row][half], simd.splat_f32s(0.0));
            counts[half] =
                simd.select_u32s(positive, simd.add_u32s(counts[half], simd.splat_u32s(1)), counts[half]);
        }
    }
}
