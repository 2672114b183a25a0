//! The forward pass. The four sums of a pooling window stay in registers, and only their maximum is stored.

use pulp::Simd;

use super::{Convolution, Scratch, cut, winograd};
use crate::net::kernels::{
    Kernel, Pair, accumulate, has_many_registers, load_padded, pack, share, store_clipped,
};
use crate::net::pass::Pass;

pub(in crate::net) fn forward(
    pass: Pass<'_>,
    shape: &Convolution,
    scratch: &mut Scratch,
    output: &mut [f32],
) {
    shape.list_patch(&mut scratch.offsets);
    shape.list_windows(&mut scratch.corners);
    if winograd::suits(shape) {
        return winograd::forward(pass, shape, scratch, output);
    }
    let Scratch { weights, offsets, corners, winners, pieces, .. } = scratch;
    let (inputs, outputs) = (shape.image.size(), shape.output().size());
    weights.resize(shape.patch() * shape.filters.next_multiple_of(2 * pass.instructions.lanes()));
    pass.instructions.run(PackFilters(pass.weights, shape.filters, weights));

    let (images, work) = (cut(pieces, pass.input.len() / inputs), 4 * output.len() * shape.patch());
    let winners = winners.resize(output.len()).chunks_mut(images * outputs);
    let batch = pass.input.chunks(images * inputs).zip(output.chunks_mut(images * outputs)).zip(winners);
    share(work, batch.zip(pieces), |(((input, output), winners), piece)| {
        let results = output.chunks_exact_mut(outputs).zip(winners.chunks_exact_mut(outputs));
        for (image, (output, winners)) in input.chunks_exact(inputs).zip(results) {
            let pass = Pass { weights, input: shape.on_canvas(image, 0, &mut piece.canvas), ..pass };
            pass.instructions.run(Image { pass, offsets, corners, output, winners });
        }
    });
}

struct PackFilters<'a>(&'a [f32], usize, &'a mut [f32]);

impl Kernel for PackFilters<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, _: S) {
        pack::<Pair<S>>(self.0, self.1, self.2);
    }
}

/// One canvas through packed filters.
struct Image<'a> {
    pass: Pass<'a>,
    offsets: &'a [u32],
    corners: &'a [[u32; 4]],
    output: &'a mut [f32],
    winners: &'a mut [f32],
}

impl Kernel for Image<'_> {
    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) {
        let panels = bytemuck::cast_slice::<f32, Pair<S>>(self.pass.weights).chunks_exact(self.offsets.len());
        for (index, panel) in panels.enumerate() {
            let (first, mut pixel) = (index * 2 * S::F32_LANES, 0);
            // Two windows at a time read the filters half as often.
            while const { has_many_registers::<S>() } && pixel + 1 < self.corners.len() {
                pixel += self.windows::<S, 8>(simd, panel, first, pixel);
            }
            while pixel < self.corners.len() {
                pixel += self.windows::<S, 4>(simd, panel, first, pixel);
            }
        }
    }
}

impl Image<'_> {
    /// Writes one panel of filters, from the `first`, for `PATCHES / 4` pixels. Returns that number.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn windows<S: Simd, const PATCHES: usize>(
        &mut self,
        simd: S,
        panel: &[Pair<S>],
        first: usize,
        pixel: usize,
    ) -> usize {
        let (Pass { input, bias, .. }, corners) = (self.pass, &self.corners[pixel..][..PATCHES / 4]);
        let (mut patches, span) = ([input; PATCHES], self.offsets[self.offsets.len() - 1] as usize + 1);
        for patch in 0..PATCHES {
            patches[patch] = &input[corners[patch / 4][patch % 4] as usize..][..span];
        }
        let places = self.offsets.iter().map(|&offset| offset as usize);
        let sums =
            accumulate(simd, [load_padded::<Pair<S>>(&bias[first..]); PATCHES], patches, places, panel);
        for window in 0..PATCHES / 4 {
            let own = (pixel + window) * bias.len() + first..(pixel + window + 1) * bias.len();
            let (output, winners) = (&mut self.output[own.clone()], &mut self.winners[own]);
            store_pooled(simd, &sums[4 * window..][..4], corners[window], output, winners);
        }
        PATCHES / 4
    }
}

/// Pools the four `sums` of one window, for a panel of filters.
#[inline(always)]
pub(super) fn store_pooled<S: Simd>(
    simd: S,
    sums: &[Pair<S>],
    corners: [u32; 4],
    output: &mut [f32],
    winners: &mut [f32],
) {
    let (left, right) = (pool(simd, sums, 0, corners), pool(simd, sums, 1, corners));
    store_clipped(output, [left.0, right.0]);
    store_clipped(winners, [left.1, right.1]);
}

/// The ReLU of the largest of four sums, and the corner of the first patch that gave it.
#[inline(always)]
fn pool<S: Simd>(simd: S, sums: &[Pair<S>], half: usize, corners: [u32; 4]) -> (S::f32s, S::u32s) {
    let (mut best, mut winner) = (sums[0][half], simd.splat_u32s(corners[0]));
    for position in 1..4 {
        let better = simd.greater_than_f32s(sums[position][half], best);
        best = simd.select_f32s(better, sums[position][half], best);
        winner = simd.select_u32s(better, simd.splat_u32s(corners[position]), winner);
    }
    let zero = simd.splat_f32s(0.0);
    (simd.select_f32s(simd.less_than_f32s(best, zero), zero, best), winner)
}
