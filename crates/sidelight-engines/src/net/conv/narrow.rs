//! The weights' gradient of a first layer, whose patches are small. Listing the patches that won their
//! pooling would cost more than multiplying the others by zero.

use pulp::Simd;

use super::backward::{Part, sum_pieces};
use super::{Convolution, Piece, Scratch};
use crate::net::kernels::{Kernel, Pair, accumulate, has_many_registers, load_padded};
use crate::net::pass::{Gradients, Pass};

/// Pooled pixels whose slopes are spread out at a time, so that they stay in the first-level cache.
const SPREAD_PIXELS: usize = 40;

pub(super) fn backward(
    pass: Pass<'_>,
    shape: &Convolution,
    scratch: &mut Scratch,
    output: &[f32],
    mut gradients: Gradients<'_>,
) {
    let Scratch { offsets, corners, winners, pieces, .. } = scratch;
    let (width, patch) = (2 * pass.instructions.lanes(), shape.patch());
    shape.list_patch(offsets);
    let whole = Part { pass, shape, offsets, output, slopes: gradients.output, winners };
    let total = sum_pieces(whole, pieces, None, |part, piece, _| {
        piece.weight_gradient.resize(patch * shape.filters.next_multiple_of(width)).fill(0.0);
        piece.bias_gradient.resize(shape.filters.next_multiple_of(width)).fill(0.0);
        piece.spread.resize(4 * SPREAD_PIXELS * width);
        pass.instructions.run(Spreading { part, corners, piece });
    });
    gradients.add_bias(&total.bias_gradient);
    for (place, row) in gradients.zeroed_weights().chunks_exact_mut(shape.filters).enumerate() {
        for (panel, sums) in row.chunks_mut(width).enumerate() {
            let terms = &total.weight_gradient[(panel * patch + place) * width..];
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
    }
}

/// Sums a piece's gradient in panels of filters.
struct Spreading<'a> {
    part: Part<'a>,
    corners: &'a [[u32; 4]],
    piece: &'a mut Piece,
}

impl Kernel for Spreading<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { part, corners, piece } = self;
        let (shape, outputs) = (part.shape, part.shape.output().size());
        let spread: &mut [[Pair<S>; 4]] = bytemuck::cast_slice_mut(&mut piece.spread);
        let sums: &mut [Pair<S>] = bytemuck::cast_slice_mut(&mut piece.weight_gradient);
        let biases: &mut [Pair<S>] = bytemuck::cast_slice_mut(&mut piece.bias_gradient);
        for (index, images) in part.pass.input.chunks_exact(shape.image.size()).enumerate() {
            let canvas = shape.on_canvas(images, 0, &mut piece.canvas);
            for (panel, (sums, bias)) in sums.chunks_exact_mut(shape.patch()).zip(&mut *biases).enumerate() {
                for (block, corners) in corners.chunks(SPREAD_PIXELS).enumerate() {
                    let mut pixel = index * outputs + block * SPREAD_PIXELS * shape.filters;
                    for (spread, corners) in spread.iter_mut().zip(corners) {
                        let own = pixel + panel * 2 * S::F32_LANES..pixel + shape.filters;
                        *spread = to_winners(simd, &part, own, corners, bias);
                        pixel += shape.filters;
                    }
                    let (corners, spread) = (corners.as_flattened(), spread.as_flattened());
                    if const { has_many_registers::<S>() } {
                        add_products::<S, 9>(simd, sums, canvas, part.offsets, corners, spread);
                    } else {
                        add_products::<S, 5>(simd, sums, canvas, part.offsets, corners, spread);
                    }
                }
            }
        }
    }
}

/// For each patch of a pooling window, the slopes of the outputs that it won. They are added to `bias`.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn to_winners<S: Simd>(
    simd: S,
    part: &Part<'_>,
    own: std::ops::Range<usize>,
    corners: &[u32; 4],
    bias: &mut Pair<S>,
) -> [Pair<S>; 4] {
    let (output, slopes): (Pair<S>, Pair<S>) =
        (load_padded(&part.output[own.clone()]), load_padded(&part.slopes[own.clone()]));
    let (winners, zero): ([S::u32s; 2], _) = (load_padded(&part.winners[own]), simd.splat_f32s(0.0));
    let mut spread = [[zero; 2]; 4];
    for half in 0..2 {
        let slope = simd.select_f32s(simd.greater_than_f32s(output[half], zero), slopes[half], zero);
        bias[half] = simd.add_f32s(bias[half], slope);
        for patch in 0..4 {
            let won = simd.equal_u32s(winners[half], simd.splat_u32s(corners[patch]));
            spread[patch][half] = simd.select_f32s(won, slope, zero);
        }
    }
    spread
}

/// `sums[i] += Σ_k canvas[offsets[i] + corners[k]] · slopes[k]`, for `ROWS` sums at a time.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn add_products<S: Simd, const ROWS: usize>(
    simd: S,
    sums: &mut [Pair<S>],
    canvas: &[f32],
    offsets: &[u32],
    corners: &[u32],
    slopes: &[Pair<S>],
) {
    let span = corners[corners.len() - 1] as usize + 1;
    for (sums, offsets) in sums.chunks_mut(ROWS).zip(offsets.chunks(ROWS)) {
        // A short group repeats its last row.
        let (mut rows, mut held, last) = ([canvas; ROWS], [sums[0]; ROWS], sums.len() - 1);
        for row in 0..ROWS {
            (rows[row], held[row]) =
                (&canvas[offsets[row.min(last)] as usize..][..span], sums[row.min(last)]);
        }
        let held = accumulate(simd, held, rows, corners.iter().map(|&corner| corner as usize), slopes);
        for row in 0..ROWS {
            sums[row.min(last)] = held[row];
        }
    }
}
