//! The geometry of a convolution with 2 × 2 max-pooling.

use serde::{Deserialize, Serialize};

use crate::ImageShape;

/// An axis is padded if its convolution would otherwise have fewer positions than this.
const FEWEST_POSITIONS: usize = 8;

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
    pub const MOST_KERNEL: usize = 31;

    /// Pads only an axis that is small beside the kernel.
    pub fn new(image: ImageShape, filters: usize, kernel: usize) -> Self {
        let padded = [image.height, image.width].map(|size| size + 1 < kernel + FEWEST_POSITIONS);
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

    /// Copies an image to the middle of a canvas, whose border stays as it is.
    pub(super) fn paste(&self, image: &[f32], canvas: &mut [f32]) {
        let length = self.image.width * self.image.channels;
        self.lines().for_each(|(from, to)| canvas[to..][..length].copy_from_slice(&image[from..][..length]));
    }

    /// Copies the middle of a canvas to an image.
    pub(super) fn crop(&self, canvas: &[f32], image: &mut [f32]) {
        let length = self.image.width * self.image.channels;
        self.lines().for_each(|(to, from)| image[to..][..length].copy_from_slice(&canvas[from..][..length]));
    }
}
