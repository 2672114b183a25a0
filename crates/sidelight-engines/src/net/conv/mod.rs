//! Convolution on channels-last images, fused with max-pooling and the ReLU.

mod backward;
mod forward;
mod narrow;
mod shape;
pub(super) mod transposed;
mod winograd;

pub(super) use backward::backward;
pub(super) use forward::forward;
pub use shape::Convolution;

use crate::buffer::Buffer;

/// A batch is cut into at most this many pieces, which threads share.
const MAX_PIECES: usize = 16;
/// Each piece has its own sum of the weights' gradient, so a piece of few images is not worth it.
const MIN_IMAGES: usize = 5;

/// Memory that a convolution reuses from pass to pass.
#[derive(Debug, Clone, Default)]
pub(super) struct Scratch {
    /// The weights, as the pass in hand reads them.
    weights: Buffer,
    /// Where on the canvas each number or vector of a patch lies, from the patch's corner.
    offsets: Vec<u32>,
    /// For each pooling window, the corners of its four patches on the canvas.
    corners: Vec<[u32; 4]>,
    /// For each output, the bits of a `u32`: the corner of the patch that won its pooling.
    winners: Buffer,
    pieces: Vec<Piece>,
    /// A transposed convolution's patches, or their gradient.
    patches: Buffer,
}

/// The memory of one piece of a batch.
#[derive(Debug, Clone, Default)]
struct Piece {
    canvas: Buffer,
    canvas_gradient: Buffer,
    weight_gradient: Buffer,
    bias_gradient: Buffer,
    spread: Buffer,
    squares: Buffer,
    entries: Vec<backward::Entry>,
    ends: Vec<u32>,
}

/// The images in each piece, with memory made ready for the pieces. It depends on the batch alone,
/// so that sums have one order for any number of threads.
fn cut(pieces: &mut Vec<Piece>, images: usize) -> usize {
    let count = (images / MIN_IMAGES).clamp(1, MAX_PIECES);
    if pieces.len() < count {
        pieces.resize_with(count, Piece::default);
    }
    images.div_ceil(count)
}
