//! Matrix products of 16-bit whole numbers, which a processor multiplies up to twice as fast as single-precision ones.
//!
//! Each row and each column is scaled to the length [`NORM`] before it is rounded. By the Cauchy–Schwarz inequality no sum then
//! passes `NORM²`, which fits in 32 bits. The sums are exact, so they do not depend on the instructions or on the other rows.
//! Rounding `n` numbers costs a relative error of `0.3 √n / NORM`, which is about that of half precision.

use sidelight_engines::simd::Instructions;

const NORM: f32 = 32_767.0;
/// The rows that are multiplied together, and the columns of a panel.
pub const TILE_ROWS: usize = 6;
pub const LANES: usize = 16;
/// The most panels that are multiplied together.
pub const TILE_PANELS: usize = 4;

/// Two consecutive numbers of a row or a column. One instruction multiplies two pairs, and adds the products.
pub type Pair = [i16; 2];

/// A pair from each column of a panel. It fills a cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Line(pub [Pair; LANES]);

/// `Σ term(value)`, in independent lanes that the compiler turns into vector instructions.
#[inline(always)]
pub fn sum_of(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for chunk in chunks {
        for (lane, &value) in lanes.iter_mut().zip(chunk) {
            *lane += term(value);
        }
    }
    lanes.into_iter().chain(rest.iter().map(|&value| term(value))).sum()
}

/// Writes `values` as whole numbers, and returns the factor that turns those back.
#[inline(always)]
pub fn round_to_norm(values: &[f32], rounded: &mut [i16]) -> f32 {
    // Adding 1.5 · 2²³ rounds to a whole number and leaves it in the low bits.
    const ROUND: f32 = 12_582_912.0;
    let step = sum_of(values, |value| value * value).sqrt().max(1e-20) / NORM;
    let factor = step.recip();
    for (rounded, value) in rounded.iter_mut().zip(values) {
        *rounded = (value * factor + ROUND).to_bits() as i16;
    }
    step
}

/// `out[row][column] = row_steps[row] · column_steps[column] · Σ rows[row] · columns[column] + bias[column]`.
pub struct Product<'a> {
    /// A whole number of tiles, with `pairs` pairs in each row.
    pub rows: &'a [Pair],
    pub row_steps: &'a [f32],
    pub pairs: usize,
    /// A whole number of tiles, with `pairs` lines in each panel.
    pub panels: &'a [Line],
    pub column_steps: &'a [f32],
    pub bias: &'a [f32],
    /// It has the rows and the columns that are wanted, without those that only fill a tile.
    pub out: &'a mut [f32],
}

/// The sums of one row with the columns of one panel.
trait Sums: Copy {
    type Vector: bytemuck::Pod;

    /// Adds `pair · line[lane]` to each lane.
    fn add(self, sums: Self::Vector, pair: Pair, line: &Line) -> Self::Vector;
}

#[derive(Clone, Copy)]
struct Portable;

impl Sums for Portable {
    type Vector = [i32; LANES];

    #[inline(always)]
    fn add(self, mut sums: Self::Vector, pair: Pair, line: &Line) -> Self::Vector {
        for (sum, own) in sums.iter_mut().zip(line.0) {
            let product = |at: usize| i32::from(pair[at]) * i32::from(own[at]);
            *sum = sum.wrapping_add(product(0).wrapping_add(product(1)));
        }
        sums
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m256i, __m512i};

    use bytemuck::cast;
    use pulp::x86::{V3, V4};

    use super::{Line, Pair, Sums};

    pulp::simd_type! {
        /// AVX-512 with an instruction that multiplies pairs and adds to the sums in one step.
        pub struct Vnni {
            pub avx512f: "avx512f",
            pub avx512bw: "avx512bw",
            pub avx512vnni: "avx512vnni",
        }
    }

    impl Sums for Vnni {
        type Vector = __m512i;

        #[inline(always)]
        #[expect(unsafe_code, reason = "pulp does not wrap this instruction")]
        fn add(self, sums: __m512i, pair: Pair, line: &Line) -> __m512i {
            let pair = self.avx512f._mm512_set1_epi32(cast(pair));
            // No sum saturates. This form is used because the compiler splits the plain one into two instructions again.
            // SAFETY: it touches no memory, and a `Vnni` exists only if the processor has it.
            unsafe { std::arch::x86_64::_mm512_dpwssds_epi32(sums, pair, cast(line.0)) }
        }
    }

    impl Sums for V4 {
        type Vector = __m512i;

        #[inline(always)]
        fn add(self, sums: __m512i, pair: Pair, line: &Line) -> __m512i {
            let pair = self.avx512f._mm512_set1_epi32(cast(pair));
            self.avx512f._mm512_add_epi32(sums, self.avx512bw._mm512_madd_epi16(pair, cast(line.0)))
        }
    }

    impl Sums for V3 {
        type Vector = [__m256i; 2];

        #[inline(always)]
        fn add(self, mut sums: Self::Vector, pair: Pair, line: &Line) -> Self::Vector {
            let pair = self.avx._mm256_set1_epi32(cast(pair));
            let halves: [__m256i; 2] = cast(line.0);
            for (sums, half) in sums.iter_mut().zip(halves) {
                *sums = self.avx2._mm256_add_epi32(*sums, self.avx2._mm256_madd_epi16(pair, half));
            }
            sums
        }
    }
}

impl Product<'_> {
    pub fn write(self, instructions: Instructions) {
        match instructions {
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx512(simd) => match x86::Vnni::try_new() {
                Some(vnni) => vnni.vectorize(
                    #[inline(always)]
                    || self.write_tiles::<_, TILE_PANELS>(vnni),
                ),
                None => simd.vectorize(
                    #[inline(always)]
                    || self.write_tiles::<_, TILE_PANELS>(simd),
                ),
            },
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2(simd) => simd.vectorize(
                #[inline(always)]
                || self.write_tiles::<_, 1>(simd),
            ),
            Instructions::Portable => self.write_tiles::<_, 1>(Portable),
        }
    }

    /// The panels of one tile stay in the cache while all rows pass them.
    #[inline(always)]
    fn write_tiles<S: Sums, const PANELS: usize>(self, simd: S) {
        let Self { rows, row_steps, pairs, panels, column_steps, bias, out } = self;
        let columns = bias.len();
        let all_panels = panels.chunks_exact(PANELS * pairs);
        for (first, panels) in (0..columns).step_by(PANELS * LANES).zip(all_panels) {
            let wanted = first..columns.min(first + PANELS * LANES);
            let column_steps = &column_steps[wanted.clone()];
            let bias = &bias[wanted.clone()];
            let tiles = rows.chunks_exact(TILE_ROWS * pairs).zip(row_steps.chunks(TILE_ROWS));
            for ((rows, row_steps), out) in tiles.zip(out.chunks_mut(TILE_ROWS * columns)) {
                let sums = tile::<S, PANELS>(simd, rows, panels, pairs);
                for ((out, sums), row_step) in out.chunks_exact_mut(columns).zip(&sums).zip(row_steps) {
                    let sums: &[i32] = bytemuck::cast_slice(sums);
                    let terms = sums.iter().zip(column_steps).zip(bias);
                    for (out, ((&sum, column_step), bias)) in out[wanted.clone()].iter_mut().zip(terms) {
                        *out = sum as f32 * (row_step * column_step) + bias;
                    }
                }
            }
        }
    }
}

/// The sums of some rows with some panels.
#[inline(always)]
fn tile<S: Sums, const PANELS: usize>(
    simd: S,
    rows: &[Pair],
    panels: &[Line],
    pairs: usize,
) -> [[S::Vector; PANELS]; TILE_ROWS] {
    let rows: [&[Pair]; TILE_ROWS] = std::array::from_fn(|row| &rows[row * pairs..][..pairs]);
    let panels: [&[Line]; PANELS] = std::array::from_fn(|panel| &panels[panel * pairs..][..pairs]);
    // In an array of rows, the compiler would write the sums to memory at every step.
    let [mut a, mut b, mut c, mut d, mut e, mut f] = [[bytemuck::Zeroable::zeroed(); PANELS]; TILE_ROWS];
    for at in 0..pairs {
        let lines: [Line; PANELS] = std::array::from_fn(|panel| panels[panel][at]);
        a = add_row(simd, a, rows[0][at], &lines);
        b = add_row(simd, b, rows[1][at], &lines);
        c = add_row(simd, c, rows[2][at], &lines);
        d = add_row(simd, d, rows[3][at], &lines);
        e = add_row(simd, e, rows[4][at], &lines);
        f = add_row(simd, f, rows[5][at], &lines);
    }
    [a, b, c, d, e, f]
}

#[inline(always)]
fn add_row<S: Sums, const PANELS: usize>(
    simd: S,
    mut sums: [S::Vector; PANELS],
    pair: Pair,
    lines: &[Line; PANELS],
) -> [S::Vector; PANELS] {
    for panel in 0..PANELS {
        sums[panel] = simd.add(sums[panel], pair, &lines[panel]);
    }
    sums
}
