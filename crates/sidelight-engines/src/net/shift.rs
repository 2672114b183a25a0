//! Random shifts of training images.

use crate::ImageShape;
use crate::random::Random;

/// Copies an image, moved by up to `most` pixels along each axis. Its edge fills the gap.
pub(super) fn copy_shifted(
    from: &[f32],
    to: &mut [f32],
    shape: ImageShape,
    most: usize,
    random: &mut Random,
) {
    let ImageShape { height, width, channels } = shape;
    let [down, across] = [height, width].map(|size| {
        let most = most.min(size - 1);
        random.below(2 * most + 1) as isize - most as isize
    });
    let source = |place: usize, by: isize, size: usize| place.saturating_add_signed(by).min(size - 1);
    for (y, line) in to.chunks_exact_mut(width * channels).enumerate() {
        let from = &from[source(y, down, height) * width * channels..];
        for x in 0..width {
            for channel in 0..channels {
                line[x * channels + channel] = from[source(x, across, width) * channels + channel];
            }
        }
    }
}
