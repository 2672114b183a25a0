//! The inner loops of discrepancy: one task against as many others as two vectors have lanes.
//!
//! Each lane holds its own pair's linear system, so the solves need no shuffles, and errors are
//! counted while the scores are still in registers.

use pulp::Simd;

use super::summary::triangle;

/// Rows scored at once. With two vectors each, they keep both multiply-add units busy.
pub(super) const ROW_BLOCK: usize = 5;

/// One number for each of several pairs of tasks.
pub(super) type Lanes<S> = [<S as Simd>::f32s; 2];

#[inline(always)]
pub(super) fn as_lanes<S: Simd>(values: &[f32]) -> &[Lanes<S>] {
    S::as_simd_f32s(values).0.as_chunks().0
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
pub(super) struct Solver<S: Simd> {
    /// The columns and the constant.
    size: usize,
    /// The lower triangle of the system, with the right-hand side as one more row.
    system: Vec<Lanes<S>>,
    column: Vec<Lanes<S>>,
    least_pivots: Vec<Lanes<S>>,
}

impl<S: Simd> Solver<S> {
    #[inline(always)]
    pub fn new(simd: S, size: usize) -> Self {
        let zero = [simd.splat_f32s(0.0); 2];
        let (column, least_pivots) = (vec![zero; size + 1], vec![zero; size]);
        Self { size, system: vec![zero; triangle(size + 1)], column, least_pivots }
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
                self.least_pivots[i][half] = simd.mul_f32s(diagonal[half], simd.splat_f32s(2e-6));
                right[i][half] = simd.sub_f32s(simd.splat_f32s(own[means + i]), others[means + i][half]);
            }
        }
        right[self.size] = [simd.splat_f32s(0.0); 2];
    }

    /// Leaves `L` below the diagonal, and `D⁻¹L⁻¹(μ − μ′)` in the last row.
    #[inline(always)]
    fn factor(&mut self, simd: S) {
        let one = simd.splat_f32s(1.0);
        for step in 0..self.size {
            let (pivot, least) = (self.system[triangle(step + 1) - 1], self.least_pivots[step]);
            let inverse = [
                simd.div_f32s(one, simd.max_f32s(pivot[0], least[0])),
                simd.div_f32s(one, simd.max_f32s(pivot[1], least[1])),
            ];
            for row in step + 1..=self.size {
                let (first, rest) = self.system[triangle(row) + step..triangle(row + 1)].split_at_mut(1);
                self.column[row] = first[0];
                first[0] = [simd.mul_f32s(first[0][0], inverse[0]), simd.mul_f32s(first[0][1], inverse[1])];
                subtract(simd, rest, first[0], &self.column[step + 1..]);
            }
        }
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
    let (slopes, intercept) = separator.split_at(separator.len() - 1);
    let (zero, mut counts) = (simd.splat_f32s(0.0), [simd.splat_u32s(0); 2]);
    for block in blocks.chunks_exact(slopes.len()) {
        let mut scores = [intercept[0]; ROW_BLOCK];
        for (slope, values) in slopes.iter().zip(block) {
            for (score, &value) in scores.iter_mut().zip(values) {
                let value = simd.splat_f32s(value);
                score[0] = simd.mul_add_e_f32s(value, slope[0], score[0]);
                score[1] = simd.mul_add_e_f32s(value, slope[1], score[1]);
            }
        }
        for score in scores {
            for half in 0..2 {
                let positive = simd.greater_than_f32s(score[half], zero);
                let step = simd.select_u32s(positive, simd.splat_u32s(1), simd.splat_u32s(0));
                counts[half] = simd.add_u32s(counts[half], step);
            }
        }
    }
    counts
}
