//! Transposition, in 8 × 8 blocks of registers where the processor has them.

use super::{Instructions, share, share_rows};

/// Writes the transpose of `matrix`, which has `columns` columns, to `out`.
pub fn transpose(instructions: Instructions, matrix: &[f32], columns: usize, out: &mut [f32]) {
    let (rows, work) = (matrix.len() / columns, 10 * matrix.len());
    let band = share_rows(work, columns);
    share(work, out.chunks_mut((band * rows).max(1)).enumerate(), |(piece, out)| {
        let source =
            Source { values: &matrix[piece * band..], stride: columns, rows, columns: out.len() / rows };
        match instructions {
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx512(simd) => x86::transpose(*simd, source, out),
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2(simd) => x86::transpose(simd, source, out),
            #[cfg(all(test, target_arch = "x86_64"))]
            Instructions::Avx2Pairs(simd) => x86::transpose(simd, source, out),
            Instructions::Portable => source.copy_outside(0, 0, out),
        }
    });
}

/// Some columns of a matrix.
#[derive(Clone, Copy)]
struct Source<'a> {
    values: &'a [f32],
    stride: usize,
    rows: usize,
    columns: usize,
}

impl Source<'_> {
    /// Transposes all but the first `rows × columns` corner, one number at a time.
    #[inline(always)]
    fn copy_outside(self, rows: usize, columns: usize, out: &mut [f32]) {
        for column in if rows == self.rows { columns } else { 0 }..self.columns {
            for row in if column < columns { rows } else { 0 }..self.rows {
                out[column * self.rows + row] = self.values[row * self.stride + column];
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::__m256;

    use pulp::x86::V3;

    use super::super::{load, store};
    use super::Source;

    pub fn transpose(simd: V3, source: Source<'_>, out: &mut [f32]) {
        simd.vectorize(
            #[inline(always)]
            || {
                let (rows, columns) = (source.rows / 8 * 8, source.columns / 8 * 8);
                // Sixteen rows make whole cache lines of the result.
                for band in (0..rows).step_by(16) {
                    for column in (0..columns).step_by(8) {
                        for row in (band..rows.min(band + 16)).step_by(8) {
                            let from = &source.values[row * source.stride + column..];
                            block(
                                simd,
                                from,
                                source.stride,
                                &mut out[column * source.rows + row..],
                                source.rows,
                            );
                        }
                    }
                }
                source.copy_outside(rows, columns, out);
            },
        );
    }

    /// Transposes 8 × 8 numbers: for each half of the columns, two 4 × 4 blocks side by side.
    #[inline(always)]
    fn block(simd: V3, from: &[f32], from_stride: usize, to: &mut [f32], to_stride: usize) {
        let avx = simd.avx;
        for half in [0, 4] {
            let mut rows: [__m256; 4] = bytemuck::Zeroable::zeroed();
            for (row, vector) in rows.iter_mut().enumerate() {
                let at = row * from_stride + half;
                *vector = avx._mm256_set_m128(load(from, at + 4 * from_stride), load(from, at));
            }
            let low = [avx._mm256_unpacklo_ps(rows[0], rows[1]), avx._mm256_unpacklo_ps(rows[2], rows[3])];
            let high = [avx._mm256_unpackhi_ps(rows[0], rows[1]), avx._mm256_unpackhi_ps(rows[2], rows[3])];
            for (column, [upper, lower]) in [(half, low), (half + 2, high)] {
                store(to, column * to_stride, avx._mm256_shuffle_ps::<0x44>(upper, lower));
                store(to, (column + 1) * to_stride, avx._mm256_shuffle_ps::<0xEE>(upper, lower));
            }
        }
    }
}
