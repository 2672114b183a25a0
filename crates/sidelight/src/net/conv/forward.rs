//! The forward pass. The four sums of a pooling window stay in registers, and only their maximum is stored.

use pulp::Simd;

use super::{Convolution, Scratch, cut};
use crate::net::kernels::{Kernel, Pair, accumulate, load_padded, pack, share, store_clipped};
use crate::net::pass::Pass;

pub(in crate::net) fn forward(
    pass: Pass<'_>,
    shape: &Convolution,
    scratch: &mut Scratch,
    output: &mut [f32],
) {
    let Scratch { weights, offsets, winners, pieces, .. } = scratch;
    let (canvas, inputs, outputs) = (shape.canvas(), shape.image.size(), shape.output().size());
    let (line, run) = (canvas.width * canvas.channels, shape.kernel * canvas.channels);
    offsets.clear();
    (0..shape.kernel).for_each(|row| offsets.extend((row * line) as u32..(row * line + run) as u32));
    weights.resize(shape.patch() * shape.filters.next_multiple_of(2 * pass.path.lanes()));
    pass.path.run(PackFilters(pass.weights, shape.filters, weights));

    let (images, work) = (cut(pieces, pass.input.len() / inputs), 4 * output.len() * shape.patch());
    let winners = winners.resize(output.len()).chunks_mut(images * outputs);
    let batch = pass.input.chunks(images * inputs).zip(output.chunks_mut(images * outputs)).zip(winners);
    share(work, batch.zip(pieces), |(((input, output), winners), piece)| {
        let results = output.chunks_exact_mut(outputs).zip(winners.chunks_exact_mut(outputs));
        piece.canvas.resize(canvas.size()).fill(0.0);
        for (image, (output, winners)) in input.chunks_exact(inputs).zip(results) {
            shape.paste(image, &mut piece.canvas);
            let pass = Pass { weights, input: &piece.canvas, ..pass };
            pass.path.run(Image { pass, shape, offsets, output, winners });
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
    shape: &'a Convolution,
    offsets: &'a [u32],
    output: &'a mut [f32],
    winners: &'a mut [f32],
}

impl Kernel for Image<'_> {
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn run<S: Simd>(self, simd: S) {
        let Self { pass, shape, offsets, output, winners } = self;
        let ([down, across], channels, filters) = (shape.axes(), shape.image.channels, shape.filters);
        let line = across.total * channels;
        let span = (shape.kernel - 1) * line + shape.kernel * channels;
        let panels = bytemuck::cast_slice::<f32, Pair<S>>(pass.weights).chunks_exact(offsets.len());
        for (panel, first) in panels.zip((0..filters).step_by(2 * S::F32_LANES)) {
            let bias: Pair<S> = load_padded(&pass.bias[first..]);
            for y in 0..down.pooled {
                for x in 0..across.pooled {
                    let corner = 2 * (y * line + x * channels);
                    let corners = [corner, corner + channels, corner + line, corner + line + channels];
                    let mut patches = [pass.input; 4];
                    for position in 0..4 {
                        patches[position] = &pass.input[corners[position]..][..span];
                    }
                    let places = offsets.iter().map(|&offset| offset as usize);
                    let sums = accumulate(simd, [bias; 4], patches, places, panel);
                    let (left, right) = (pool(simd, &sums, 0, corners), pool(simd, &sums, 1, corners));
                    let pixel = (y * across.pooled + x) * filters;
                    store_clipped(&mut output[pixel + first..pixel + filters], [left.0, right.0]);
                    store_clipped(&mut winners[pixel + first..pixel + filters], [left.1, right.1]);
                }
            }
        }
    }
}

/// The ReLU of the largest of four sums, and the corner of the first patch that gave it.
#[inline(always)]
fn pool<S: Simd>(simd: S, sums: &[Pair<S>; 4], half: usize, corners: [usize; 4]) -> (S::f32s, S::u32s) {
    let (mut best, mut winner) = (sums[0][half], simd.splat_u32s(corners[0] as u32));
    for position in 1..4 {
        let better = simd.greater_than_f32s(sums[position][half], best);
        best = simd.select_f32s(better, sums[position][half], best);
        winner = simd.select_u32s(better, simd.splat_u32s(corners[position] as u32), winner);
    }
    let zero = simd.splat_f32s(0.0);
    (simd.select_f32s(simd.less_than_f32s(best, zero), zero, best), winner)
}
