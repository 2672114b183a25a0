//! The forward pass with fewer multiplications (Lavin and Gray, 2016, "Fast algorithms for convolutional neural networks").
//!
//! The four sums of a pooling window are `Aᵀ [Σ (G g Gᵀ) ⊙ (Bᵀ d B)] A`, summed over channels, for a filter `g` and the
//! square `d` of the canvas that they see. That takes 16 products for 36 with 3 × 3 filters, and 36 for 100 with 5 × 5.

use pulp::Simd;

use super::forward::store_pooled;
use super::{Convolution, Scratch, cut};
use crate::net::kernels::{Kernel, Pair, accumulate, fma, load, load_padded, share, store};
use crate::net::pass::Pass;

/// The longest side of `d`.
const SIDE: usize = 6;
/// Windows whose sums fill twelve registers.
const WINDOWS: usize = 6;

/// Whether the channels fill whole vectors, and so also repay the transforms.
pub(super) fn suits(shape: &Convolution) -> bool {
    matches!(shape.kernel, 3 | 5) && shape.image.channels.is_multiple_of(16)
}

pub(super) fn forward(pass: Pass<'_>, shape: &Convolution, scratch: &mut Scratch, output: &mut [f32]) {
    let Scratch { weights, corners, winners, pieces, .. } = scratch;
    let (inputs, outputs) = (shape.image.size(), shape.output().size());
    let square = (shape.kernel + 1).pow(2) * shape.image.channels;
    weights.resize(square * shape.filters.next_multiple_of(2 * pass.instructions.lanes()));
    pass.instructions.run(Filters { shape, weights: pass.weights, panels: weights });

    let (images, work) = (cut(pieces, pass.input.len() / inputs), output.len() * square);
    let winners = winners.resize(output.len()).chunks_mut(images * outputs);
    let batch = pass.input.chunks(images * inputs).zip(output.chunks_mut(images * outputs)).zip(winners);
    share(work, batch.zip(pieces), |(((input, output), winners), piece)| {
        let pass = Pass { weights, input: shape.on_canvas(input, 0, &mut piece.canvas), ..pass };
        let squares = piece.squares.resize(WINDOWS * square);
        pass.instructions.run(Images { pass, shape, corners, squares, output, winners });
    });
}

/// One row or column of a square, for a vector of channels or filters. Past the square's side it is unused.
type Line<S> = [<S as Simd>::f32s; SIDE];

/// `factor · a + b`.
#[inline(always)]
fn scaled<S: Simd>(simd: S, factor: f32, a: S::f32s, b: S::f32s) -> S::f32s {
    fma(simd, simd.splat_f32s(factor), a, b)
}

/// `G g`: the filter as a polynomial, at 0, ±1, for the larger square ±2, and infinity.
#[inline(always)]
fn of_filter<S: Simd, const N: usize>(simd: S, g: Line<S>) -> Line<S> {
    let zero = simd.splat_f32s(0.0);
    if N == 4 {
        let even = scaled(simd, 0.5, simd.add_f32s(g[0], g[2]), zero);
        return [g[0], scaled(simd, 0.5, g[1], even), scaled(simd, -0.5, g[1], even), g[2], zero, zero];
    }
    let even = scaled(simd, -1.0 / 6.0, simd.add_f32s(simd.add_f32s(g[0], g[2]), g[4]), zero);
    let far_even = scaled(simd, 1.0 / 24.0, scaled(simd, 16.0, g[4], scaled(simd, 4.0, g[2], g[0])), zero);
    let (odd, far_odd) = (simd.add_f32s(g[1], g[3]), scaled(simd, 4.0, g[3], g[1]));
    [
        scaled(simd, 0.25, g[0], zero),
        scaled(simd, -1.0 / 6.0, odd, even),
        scaled(simd, 1.0 / 6.0, odd, even),
        scaled(simd, 1.0 / 12.0, far_odd, far_even),
        scaled(simd, -1.0 / 12.0, far_odd, far_even),
        g[4],
    ]
}

/// `Bᵀ d`.
#[inline(always)]
fn of_canvas<S: Simd, const N: usize>(simd: S, d: Line<S>) -> Line<S> {
    if N == 4 {
        let (first, last) = (simd.sub_f32s(d[0], d[2]), simd.sub_f32s(d[1], d[3]));
        return [first, simd.add_f32s(d[1], d[2]), simd.sub_f32s(d[2], d[1]), last, last, last];
    }
    let (even, odd) = (scaled(simd, -4.0, d[2], d[4]), scaled(simd, -4.0, d[1], d[3]));
    let (far_even, far_odd) = (simd.sub_f32s(d[4], d[2]), simd.sub_f32s(d[3], d[1]));
    [
        scaled(simd, 4.0, d[0], scaled(simd, -5.0, d[2], d[4])),
        simd.add_f32s(even, odd),
        simd.sub_f32s(even, odd),
        scaled(simd, 2.0, far_odd, far_even),
        scaled(simd, -2.0, far_odd, far_even),
        scaled(simd, 4.0, d[1], scaled(simd, -5.0, d[3], d[5])),
    ]
}

/// `Aᵀ m`.
#[inline(always)]
fn of_products<S: Simd, const N: usize>(simd: S, m: Line<S>) -> [S::f32s; 2] {
    let (first, second) = (simd.add_f32s(m[0], simd.add_f32s(m[1], m[2])), simd.sub_f32s(m[1], m[2]));
    if N == 4 {
        return [first, simd.sub_f32s(second, m[3])];
    }
    let second = scaled(simd, 2.0, simd.sub_f32s(m[3], m[4]), simd.add_f32s(second, m[5]));
    [simd.add_f32s(first, simd.add_f32s(m[3], m[4])), second]
}

#[inline(always)]
fn column_of<S: Simd>(rows: &[Line<S>; SIDE], at: usize) -> Line<S> {
    [rows[0][at], rows[1][at], rows[2][at], rows[3][at], rows[4][at], rows[5][at]]
}

/// Writes `G g Gᵀ` by panel of filters, then by place in the square, then by channel.
struct Filters<'a> {
    shape: &'a Convolution,
    weights: &'a [f32],
    panels: &'a mut [f32],
}

impl Kernel for Filters<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        if self.shape.kernel == 3 { self.write::<S, 4>(simd) } else { self.write::<S, 6>(simd) }
    }
}

impl Filters<'_> {
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn write<S: Simd, const N: usize>(self, simd: S) {
        let (channels, filters) = (self.shape.image.channels, self.shape.filters);
        let panels = bytemuck::cast_slice_mut::<f32, Pair<S>>(self.panels).chunks_exact_mut(N * N * channels);
        for (index, panel) in panels.enumerate() {
            for (channel, half) in (0..2 * channels).map(|at| (at / 2, at % 2)) {
                let first = ((2 * index + half) * S::F32_LANES).min(filters);
                let mut rows = [[simd.splat_f32s(0.0); SIDE]; SIDE];
                for row in 0..N - 1 {
                    for column in 0..N - 1 {
                        let at = ((row * (N - 1) + column) * channels + channel) * filters;
                        rows[row][column] = load_padded(&self.weights[at + first..at + filters]);
                    }
                    rows[row] = of_filter::<S, N>(simd, rows[row]);
                }
                for column in 0..N {
                    let line = of_filter::<S, N>(simd, column_of::<S>(&rows, column));
                    for row in 0..N {
                        panel[(row * N + column) * channels + channel][half] = line[row];
                    }
                }
            }
        }
    }
}

/// Some canvases through transformed filters.
struct Images<'a> {
    pass: Pass<'a>,
    shape: &'a Convolution,
    corners: &'a [[u32; 4]],
    /// `Bᵀ d B` by place in the square, then by window, then by channel.
    squares: &'a mut [f32],
    output: &'a mut [f32],
    winners: &'a mut [f32],
}

impl Kernel for Images<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        if self.shape.kernel == 3 { self.write::<S, 4>(simd) } else { self.write::<S, 6>(simd) }
    }
}

impl Images<'_> {
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn write<S: Simd, const N: usize>(mut self, simd: S) {
        let (channels, filters, zero) = (self.shape.image.channels, self.shape.filters, simd.splat_f32s(0.0));
        let (windows, mut products) = (self.output.len() / filters, [[[[zero; 2]; WINDOWS]; N]; N]);
        for start in (0..windows).step_by(WINDOWS) {
            // The last group's spare places keep what they held, and their sums are not used.
            let count = WINDOWS.min(windows - start);
            for place in 0..count {
                self.transform::<S, N>(simd, start + place, place);
            }
            let panels =
                bytemuck::cast_slice::<f32, Pair<S>>(self.pass.weights).chunks_exact(N * N * channels);
            for (index, panel) in panels.enumerate() {
                let operands =
                    self.squares.chunks_exact(WINDOWS * channels).zip(panel.chunks_exact(channels));
                for (sums, (squares, panel)) in products.as_flattened_mut().iter_mut().zip(operands) {
                    let mut rows = [squares; WINDOWS];
                    for place in 0..WINDOWS {
                        rows[place] = &squares[place * channels..][..channels];
                    }
                    *sums = accumulate(simd, [[zero; 2]; WINDOWS], rows, 0..channels, panel);
                }
                let first = index * 2 * S::F32_LANES;
                let bias: Pair<S> = load_padded(&self.pass.bias[first..]);
                for (place, window) in (start..start + count).enumerate() {
                    let (sums, own) = (
                        sums_of(simd, &products, place, bias),
                        window * filters + first..(window + 1) * filters,
                    );
                    let corners = self.corners[window % self.corners.len()];
                    store_pooled(simd, &sums, corners, &mut self.output[own.clone()], &mut self.winners[own]);
                }
            }
        }
    }

    /// Writes `Bᵀ d B` of this `window`, counted over all canvases, to its `place` among the squares.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn transform<S: Simd, const N: usize>(&mut self, simd: S, window: usize, place: usize) {
        let (channels, count) = (self.shape.image.channels, self.corners.len());
        let [corner, _, below, _] = self.corners[window % count];
        let size = self.shape.canvas().size();
        let (square, line) =
            (&self.pass.input[window / count * size + corner as usize..], (below - corner) as usize);
        for channel in (0..channels).step_by(S::F32_LANES) {
            let mut rows = [[simd.splat_f32s(0.0); SIDE]; SIDE];
            for row in 0..N {
                for column in 0..N {
                    rows[row][column] = load(square, row * line + column * channels + channel);
                }
                rows[row] = of_canvas::<S, N>(simd, rows[row]);
            }
            for column in 0..N {
                let line = of_canvas::<S, N>(simd, column_of::<S>(&rows, column));
                for row in 0..N {
                    store(
                        self.squares,
                        ((row * N + column) * WINDOWS + place) * channels + channel,
                        line[row],
                    );
                }
            }
        }
    }
}

/// `Aᵀ m A + bias` for the window at this `place` among the `products`, row by row.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn sums_of<S: Simd, const N: usize>(
    simd: S,
    products: &[[[Pair<S>; WINDOWS]; N]; N],
    place: usize,
    bias: Pair<S>,
) -> [Pair<S>; 4] {
    let mut sums = [bias; 4];
    for half in 0..2 {
        let mut columns = [[bias[half]; SIDE]; 2];
        for row in 0..N {
            let mut line = columns[0];
            for column in 0..N {
                line[column] = products[row][column][place][half];
            }
            [columns[0][row], columns[1][row]] = of_products::<S, N>(simd, line);
        }
        for column in 0..2 {
            let [upper, lower] = of_products::<S, N>(simd, columns[column]);
            sums[column][half] = simd.add_f32s(upper, bias[half]);
            sums[2 + column][half] = simd.add_f32s(lower, bias[half]);
        }
    }
    sums
}
