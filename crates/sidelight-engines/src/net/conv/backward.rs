//! The backward pass. Pooling gives a gradient to one patch in four, and the ReLU and dropout to
//! fewer still, so each filter lists its patches that have one and visits only those.

use pulp::Simd;

use super::{Convolution, Piece, Scratch, cut, narrow};
use crate::buffer::LINE;
use crate::net::kernels::{Kernel, fma, load, share, store, transpose};
use crate::net::pass::{Gradients, Pass};

/// Pooled pixels that are listed at a time: lists long enough to repay their set-up, from few
/// enough images to stay in cache.
const LISTED_PIXELS: usize = 128;
/// Up to this many vectors in a patch, a layer that passes no gradient on is [`narrow`].
const NARROW_VECTORS: usize = 6;

/// A slope that is not zero, and the corner of its patch.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Entry {
    offset: u32,
    value: f32,
}

/// Filters one after another, each row of a filter padded to whole vectors.
#[derive(Clone, Copy)]
struct Layout {
    /// The numbers in one row of a filter, before and after padding.
    run: usize,
    padded_run: usize,
    kernel: usize,
    filters: usize,
}

impl Layout {
    fn size(self) -> usize {
        self.filters * self.kernel * self.padded_run
    }

    /// Calls `each(place in the layer's weights, place in this layout)` for every weight.
    #[inline]
    fn for_each(self, mut each: impl FnMut(usize, usize)) {
        for row in 0..self.kernel {
            for filter in 0..self.filters {
                let (from, to) =
                    (row * self.run * self.filters + filter, (filter * self.kernel + row) * self.padded_run);
                (0..self.run).for_each(|place| each(from + place * self.filters, to + place));
            }
        }
    }
}

pub(in crate::net) fn backward(
    pass: Pass<'_>,
    shape: &Convolution,
    scratch: &mut Scratch,
    output: &[f32],
    mut gradients: Gradients<'_>,
) {
    let (canvas, lanes) = (shape.canvas(), pass.instructions.lanes());
    if gradients.input.is_none() && shape.patch() <= NARROW_VECTORS * lanes {
        return narrow::backward(pass, shape, scratch, output, gradients);
    }
    let Scratch { weights, offsets, winners, pieces, .. } = scratch;
    let (line, run) = (canvas.width * canvas.channels, shape.kernel * canvas.channels);
    let layout =
        Layout { run, padded_run: run.next_multiple_of(lanes), kernel: shape.kernel, filters: shape.filters };
    offsets.clear();
    (0..shape.kernel)
        .for_each(|row| offsets.extend(((row * line) as u32..(row * line + run) as u32).step_by(lanes)));
    let (by_filter, whole_vectors) = (weights.resize(layout.size()), run % lanes == 0);
    if gradients.input.is_some() && whole_vectors {
        transpose(pass.instructions, pass.weights, shape.filters, by_filter);
    } else if gradients.input.is_some() {
        by_filter.fill(0.0);
        layout.for_each(|from, to| by_filter[to] = pass.weights[from]);
    }

    let pass = Pass { weights: by_filter, ..pass };
    let whole = Part { pass, shape, offsets, output, slopes: gradients.output, winners };
    // A patch's last vector may reach past the last canvas.
    let spare = if whole_vectors { 0 } else { LINE };
    let total = sum_pieces(whole, pieces, gradients.input.take(), |part, piece, gradient| {
        part.run(spare, piece, gradient)
    });
    gradients.add_bias(&total.bias_gradient);
    if whole_vectors && !gradients.accumulate {
        transpose(pass.instructions, &total.weight_gradient, shape.patch(), gradients.weights);
    } else {
        let (sums, terms) = (gradients.zeroed_weights(), &*total.weight_gradient);
        layout.for_each(|to, from| sums[to] += terms[from]);
    }
}

/// Calls `each` on every piece of the batch, with its share of the input's gradient. Returns the first
/// piece, to whose gradients those of the others have been added.
pub(super) fn sum_pieces<'p>(
    whole: Part<'_>,
    pieces: &'p mut Vec<Piece>,
    input_gradient: Option<&mut [f32]>,
    each: impl Fn(Part<'_>, &mut Piece, Option<&mut [f32]>) + Sync,
) -> &'p Piece {
    let Part { pass, shape, output, slopes, winners, .. } = whole;
    let (inputs, outputs) = (shape.image.size(), shape.output().size());
    let images = cut(pieces, pass.input.len() / inputs);
    let mut input_gradients = input_gradient.map(|gradient| gradient.chunks_mut(images * inputs));
    let batch =
        pass.input.chunks(images * inputs).zip(&mut *pieces).enumerate().map(|(index, (input, piece))| {
            let own = index * images * outputs..index * images * outputs + input.len() / inputs * outputs;
            let (output, slopes, winners) = (&output[own.clone()], &slopes[own.clone()], &winners[own]);
            let part = Part { pass: Pass { input, ..pass }, output, slopes, winners, ..whole };
            (part, piece, input_gradients.as_mut().and_then(Iterator::next))
        });
    let used = batch.len();
    share(output.len() * (shape.patch() + 50), batch, |(part, piece, gradient)| each(part, piece, gradient));

    let (total, others) = pieces[..used].split_at_mut(1);
    for piece in others {
        add(&mut total[0].weight_gradient, &piece.weight_gradient);
        add(&mut total[0].bias_gradient, &piece.bias_gradient);
    }
    &pieces[0]
}

fn add(sums: &mut [f32], terms: &[f32]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

/// Some images of a batch, with what the forward pass made of them.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pub pass: Pass<'a>,
    pub shape: &'a Convolution,
    pub offsets: &'a [u32],
    pub output: &'a [f32],
    pub slopes: &'a [f32],
    pub winners: &'a [f32],
}

impl Part<'_> {
    /// The weights are in a [`Layout`], and so is their gradient.
    fn run(&self, spare: usize, piece: &mut Piece, mut input_gradient: Option<&mut [f32]>) {
        let Self { pass, shape, offsets, .. } = *self;
        let (inputs, pooled) = (shape.image.size(), shape.output());
        let pixels = pooled.height * pooled.width;
        let block = (LISTED_PIXELS / pixels).max(1);
        // An odd number of cache lines, so that the filters' lists fall in different cache sets.
        let capacity = 8 * ((block * pixels).div_ceil(8) | 1);
        piece.entries.resize(shape.filters * capacity, Entry::default());
        piece.weight_gradient.resize(pass.weights.len()).fill(0.0);
        piece.bias_gradient.resize(shape.filters).fill(0.0);

        for (index, images) in pass.input.chunks(block * inputs).enumerate() {
            self.list(index * block, images.len() / inputs, capacity, piece);
            let Piece { entries, ends, weight_gradient: sums, canvas, canvas_gradient, .. } = piece;
            let canvas = shape.on_canvas(images, spare, canvas);
            let mut visit = |canvas_gradient: &mut [f32]| {
                canvas_gradient.fill(0.0);
                let weights = pass.weights;
                pass.instructions.run(Visit {
                    weights,
                    offsets,
                    capacity,
                    entries,
                    ends,
                    sums,
                    canvas,
                    canvas_gradient,
                });
            };
            match input_gradient.as_mut().map(|all| &mut all[index * block * inputs..][..images.len()]) {
                None => visit(&mut []),
                Some(gradient) if shape.is_own_canvas() && spare == 0 => visit(gradient),
                Some(gradient) => {
                    visit(canvas_gradient.resize(canvas.len()));
                    let pairs =
                        gradient.chunks_exact_mut(inputs).zip(canvas_gradient.chunks(shape.canvas().size()));
                    pairs.for_each(|(image, from)| shape.crop(from, image));
                }
            }
        }
    }

    /// Lists each filter's patches in `count` images from `first`, with no branch on their values.
    fn list(&self, first: usize, count: usize, capacity: usize, piece: &mut Piece) {
        let (filters, outputs, canvas) =
            (self.shape.filters, self.shape.output().size(), self.shape.canvas().size());
        piece.ends.clear();
        piece.ends.extend((0..filters).map(|filter| (filter * capacity) as u32));
        let (entries, ends, bias) =
            (&mut piece.entries[..], &mut piece.ends[..filters], &mut piece.bias_gradient[..filters]);
        for image in 0..count {
            let origin = (image * canvas) as u32;
            for pixel in ((first + image) * outputs..(first + image + 1) * outputs).step_by(filters) {
                let (output, slopes) = (&self.output[pixel..][..filters], &self.slopes[pixel..][..filters]);
                let winners = &self.winners[pixel..][..filters];
                for filter in 0..filters {
                    bias[filter] += if output[filter] > 0.0 { slopes[filter] } else { 0.0 };
                }
                for filter in 0..filters {
                    let (value, end) = (slopes[filter], ends[filter]);
                    entries[end as usize] = Entry { offset: origin + winners[filter].to_bits(), value };
                    ends[filter] =
                        end + u32::from((output[filter].to_bits() << 1).min(value.to_bits() << 1) != 0);
                }
            }
        }
    }
}

/// For each listed patch: `∇filter += slope · patch`, and if wanted `∇patch += slope · filter`.
struct Visit<'a> {
    weights: &'a [f32],
    offsets: &'a [u32],
    capacity: usize,
    entries: &'a [Entry],
    ends: &'a [u32],
    sums: &'a mut [f32],
    canvas: &'a [f32],
    canvas_gradient: &'a mut [f32],
}

impl Kernel for Visit<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { weights, offsets, capacity, entries, ends, sums, canvas, canvas_gradient } = self;
        let weights: &[S::f32s] = bytemuck::cast_slice(weights);
        let sums: &mut [S::f32s] = bytemuck::cast_slice_mut(sums);
        // Groups of vectors are the outer loop, so that the lines of the canvas they touch stay in cache.
        let mut done = 0;
        while done < offsets.len() {
            let size = match offsets.len() - done {
                8.. => 8,
                left @ 3..=6 => left,
                7 => 4,
                _ => 1,
            };
            for (filter, &end) in ends.iter().enumerate() {
                let (entries, at) =
                    (&entries[filter * capacity..end as usize], filter * offsets.len() + done);
                let group = Group {
                    entries,
                    offsets: &offsets[done..],
                    weights: &weights[at..],
                    sums: &mut sums[at..],
                };
                match size {
                    8 => group.visit::<8>(simd, canvas, canvas_gradient),
                    6 => group.visit::<6>(simd, canvas, canvas_gradient),
                    5 => group.visit::<5>(simd, canvas, canvas_gradient),
                    4 => group.visit::<4>(simd, canvas, canvas_gradient),
                    3 => group.visit::<3>(simd, canvas, canvas_gradient),
                    _ => group.visit::<1>(simd, canvas, canvas_gradient),
                }
            }
            done += size;
        }
    }
}

/// A few vectors of one filter, which stay in registers for its whole list.
struct Group<'a, S: Simd> {
    entries: &'a [Entry],
    offsets: &'a [u32],
    weights: &'a [S::f32s],
    sums: &'a mut [S::f32s],
}

impl<S: Simd> Group<'_, S> {
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn visit<const SIZE: usize>(self, simd: S, canvas: &[f32], canvas_gradient: &mut [f32]) {
        let (offsets, zeros) = (&self.offsets[..SIZE], [simd.splat_f32s(0.0); SIZE]);
        // Views of one length share one bounds check.
        let (mut views, mut held, length) =
            ([canvas; SIZE], zeros, canvas.len() - offsets[SIZE - 1] as usize);
        for vector in 0..SIZE {
            views[vector] = &canvas[offsets[vector] as usize..][..length];
            held[vector] = self.sums[vector];
        }
        for entry in self.entries {
            let slope = simd.splat_f32s(entry.value);
            for vector in 0..SIZE {
                held[vector] = fma(simd, slope, load(views[vector], entry.offset as usize), held[vector]);
            }
        }
        for vector in 0..SIZE {
            (self.sums[vector], held[vector]) = (held[vector], self.weights[vector]);
        }
        if canvas_gradient.is_empty() {
            return;
        }
        for entry in self.entries {
            let slope = simd.splat_f32s(entry.value);
            for vector in 0..SIZE {
                let at = entry.offset as usize + offsets[vector] as usize;
                store(canvas_gradient, at, fma(simd, slope, held[vector], load(canvas_gradient, at)));
            }
        }
    }
}
