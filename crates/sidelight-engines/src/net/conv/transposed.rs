//! The mirror image of a convolution with pooling, for decoders.
//!
//! A pooled pixel depends on `kernel + 1` rows and columns of the image, and its neighbour on those
//! two further on. Here each pixel paints just that area: a transposed convolution at stride 2.

use super::Convolution;
use crate::net::dense;
use crate::net::kernels::{Product, Start, share};
use crate::net::pass::{Gradients, Pass, Scratch};

/// The numbers that one pooled pixel paints.
pub(in crate::net) fn area(shape: &Convolution) -> usize {
    (shape.kernel + 1).pow(2) * shape.image.channels
}

/// Calls `each(start in one image's patches, start in the image, length)` for each row of each
/// patch, without what falls on the padding.
#[inline]
fn for_each_run(shape: &Convolution, mut each: impl FnMut(usize, usize, usize)) {
    let ([down, across], image, side) = (shape.axes(), shape.image, shape.kernel + 1);
    let inside =
        |start: usize, before: usize, size: usize| start.max(before)..(start + side).min(before + size);
    for y in 0..down.pooled {
        for x in 0..across.pooled {
            let columns = inside(2 * x, across.before, image.width);
            for row in inside(2 * y, down.before, image.height) {
                let in_patches =
                    ((y * across.pooled + x) * side + row - 2 * y) * side + columns.start - 2 * x;
                let in_image = (row - down.before) * image.width + columns.start - across.before;
                each(in_patches * image.channels, in_image * image.channels, columns.len() * image.channels);
            }
        }
    }
}

pub(in crate::net) fn forward(
    pass: Pass<'_>,
    shape: &Convolution,
    scratch: &mut Scratch,
    output: &mut [f32],
) {
    let patches = scratch.conv.patches.resize(pass.input.len() / shape.filters * area(shape));
    let product = Product::new(pass.input, pass.weights, area(shape), Start::Zero);
    product.write(pass.instructions, &mut scratch.panels, patches);

    let images = output.chunks_exact_mut(shape.image.size());
    let per_image = patches.len() / images.len();
    share(10 * patches.len(), images.zip(patches.chunks_exact(per_image)), |(image, patches)| {
        image.iter_mut().zip(pass.bias.iter().cycle()).for_each(|(value, bias)| *value = *bias);
        for_each_run(shape, |from, to, length| {
            image[to..][..length].iter_mut().zip(&patches[from..]).for_each(|(sum, paint)| *sum += paint);
        });
        if pass.relu {
            image.iter_mut().for_each(|value| *value = if *value < 0.0 { 0.0 } else { *value });
        }
    });
}

/// The output's gradient has already passed back through the ReLU.
pub(in crate::net) fn backward(
    pass: Pass<'_>,
    shape: &Convolution,
    scratch: &mut Scratch,
    gradients: Gradients<'_>,
) {
    let mut patches = std::mem::take(&mut scratch.conv.patches);
    let images = gradients.output.chunks_exact(shape.image.size());
    let per_image = patches.len() / images.len();
    share(10 * patches.len(), images.zip(patches.chunks_exact_mut(per_image)), |(image, patches)| {
        patches.fill(0.0);
        for_each_run(shape, |to, from, length| {
            patches[to..][..length].copy_from_slice(&image[from..][..length])
        });
    });
    let Gradients { weights, bias, accumulate, input, .. } = gradients;
    let input = input.map(|gradient| &mut *gradient);
    dense::backward(
        pass,
        area(shape),
        scratch,
        Gradients { output: &mut patches, weights, bias, accumulate, input },
    );
    scratch.conv.patches = patches;
}
