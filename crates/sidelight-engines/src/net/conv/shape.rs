//! The geometry of a convolution with 2 × 2 max-pooling.

use serde::{Deserialize, Serialize};

use crate::ImageShape;
use crate::buffer::Buffer;

/// An axis is padded if its convolution would otherwise have fewer positions than this.
const MIN_POSITIONS: usize = 8;

/// Square filters at stride 1 over a channels-last image, then 2 × 2 max-pooling.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Convolution {
    /// The input.
    pub image: ImageShape,
    /// The channels of the output.
    pub filters: usize,
    /// The height and width of a filter.
    pub kernel: usize,
    /// For the height and the width: whether zeros around the image keep its size until pooling.
    pub padded: [bool; 2],
}

/// The height or the width of a convolution.
#[derive(Debug, Clone, Copy)]
pub struct Axis {
    /// Zeros before the image.
    pub before: usize,
    /// Pixels, with the zeros on both sides.
    pub total: usize,
    /// Outputs after pooling. A last position without a partner is dropped.
    pub pooled: usize,
}

impl Convolution {
    /// The largest height and width of a filter.
    pub const MAX_KERNEL: usize = 31;

    /// Pads only an axis that is small beside the kernel.
    pub fn new(image: ImageShape, filters: usize, kernel: usize) -> Self {
        let padded = [image.height, image.width].map(|size| size + 1 < kernel + MIN_POSITIONS);
        Self { image, filters, kernel, padded }
    }

    /// The height and the width.
    pub fn axes(&self) -> [Axis; 2] {
        [(self.image.height, self.padded[0]), (self.image.width, self.padded[1])].map(|(size, padded)| {
            let reach = self.kernel - 1;
            let total = if padded { size.next_multiple_of(2) + reach } else { size };
            Axis {
                before: if padded { reach / 2 } else { 0 },
                total,
                pooled: total.saturating_sub(reach) / 2,
            }
        })
    }

    /// The output, after pooling.
    pub fn output(&self) -> ImageShape {
        let [down, across] = self.axes();
        ImageShape { height: down.pooled, width: across.pooled, channels: self.filters }
    }

    /// The input with its padding.
    pub fn canvas(&self) -> ImageShape {
        let [down, across] = self.axes();
        ImageShape { height: down.total, width: across.total, channels: self.image.channels }
    }

    /// The numbers that one filter sees: by row, then column, then channel.
    pub fn patch(&self) -> usize {
        self.kernel * self.kernel * self.image.channels
    }

    /// For each row of an image: where it starts in the image, and where on the canvas.
    pub(super) fn lines(&self) -> impl Iterator<Item = (usize, usize)> {
        let ([down, across], ImageShape { height, width, channels }) = (self.axes(), self.image);
        let on_canvas = move |line| ((line + down.before) * across.total + across.before) * channels;
        (0..height).map(move |line| (line * width * channels, on_canvas(line)))
    }

    /// Where on the canvas each number of a patch lies, from the patch's corner.
    pub(super) fn list_patch(&self, offsets: &mut Vec<u32>) {
        let (line, run) = (self.canvas().width * self.image.channels, self.kernel * self.image.channels);
        offsets.clear();
        (0..self.kernel).for_each(|row| offsets.extend((row * line) as u32..(row * line + run) as u32));
    }

    /// For each pooling window, the corners of its four patches on the canvas.
    pub(super) fn list_windows(&self, corners: &mut Vec<[u32; 4]>) {
        let ([down, across], step) = (self.axes(), self.image.channels);
        let line = across.total * step;
        corners.clear();
        for y in 0..down.pooled {
            let window =
                |x| [0, step, line, line + step].map(|patch| (2 * (y * line + x * step) + patch) as u32);
            corners.extend((0..across.pooled).map(window));
        }
    }

    /// Whether the images, as they lie, are their own canvases.
    pub(super) fn is_own_canvas(&self) -> bool {
        self.padded == [false; 2]
    }

    /// The canvases of `images`, followed by `spare` zeros. They are copied to `memory` only if they must be.
    pub(super) fn on_canvas<'a>(&self, images: &'a [f32], spare: usize, memory: &'a mut Buffer) -> &'a [f32] {
        if self.is_own_canvas() && spare == 0 {
            return images;
        }
        let (images, size) = (images.chunks_exact(self.image.size()), self.canvas().size());
        let length = self.image.width * self.image.channels;
        memory.resize(images.len() * size + spare).fill(0.0);
        for (image, canvas) in images.zip(memory.chunks_mut(size)) {
            self.lines()
                .for_each(|(from, to)| canvas[to..][..length].copy_from_slice(&image[from..][..length]));
        }
        memory
    }

    /// Copies the middle of a canvas to an image.
    pub(super) fn crop(&self, canvas: &[f32], image: &mut [f32]) {
        let length = self.image.width * self.image.channels;
        self.lines().for_each(|(to, from)| image[to..][..length].copy_from_slice(&canvas[from..][..length]));
    }
}
