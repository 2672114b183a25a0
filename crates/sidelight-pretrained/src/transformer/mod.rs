//! The stack of blocks that BERT and vision transformers share. It only runs forward.
//!
//! The tokens of several sequences are stacked as rows, with no padding. No step mixes sequences, so an embedding is the same to
//! the last bit whatever else is in its batch.

mod attention;
mod dense;
mod pointwise;
mod products;

use std::cell::RefCell;

use serde::{Deserialize, Serialize};
use sidelight_engines::cancel::is_cancelled;
use sidelight_engines::linear::mean_row;
use sidelight_engines::matrix::Matrix;
use sidelight_engines::simd::Instructions;
use sidelight_engines::tensor::Tensor;
use sidelight_engines::{Error, Result};

pub use dense::{Dense, RoundedRows};
pub use pointwise::LayerNorm;

use self::attention::{Attention, HeadRoom};

/// The tokens in a batch, which share each fetch of the weights. In `benchmarks/embedding_speed.py`, 96 to 512 do alike.
pub const BATCH_TOKENS: usize = 256;

/// How the last states of a sequence become one vector.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pooling {
    Mean,
    /// The state of the class token.
    First,
}

/// Attention and then a feed-forward network, each added to its input.
#[derive(Serialize, Deserialize)]
pub struct Block {
    /// To the queries, the keys and the values, side by side.
    pub project: Dense,
    pub merge: Dense,
    pub attention_norm: LayerNorm,
    pub widen: Dense,
    pub narrow: Dense,
    pub feed_norm: LayerNorm,
}

#[derive(Serialize, Deserialize)]
pub struct Transformer {
    pub heads: usize,
    /// Whether each part of a block normalises its input, as in vision transformers, or its result, as in BERT.
    pub normalises_inputs: bool,
    /// It follows the blocks if they normalise their inputs, and otherwise precedes them.
    pub norm: LayerNorm,
    pub blocks: Vec<Block>,
    /// See [`Attention::offset_bias`].
    pub offset_bias: Option<Tensor<f32>>,
    pub pooling: Pooling,
}

/// The buffers of one thread, which serve all its batches.
#[derive(Default)]
struct Room {
    normalised: Matrix,
    wide: Matrix,
    mixed: Matrix,
    change: Matrix,
    rounded: RoundedRows,
    head: HeadRoom,
}

thread_local! {
    static ROOM: RefCell<Room> = RefCell::default();
}

impl Transformer {
    pub fn width(&self) -> usize {
        self.norm.gain.len()
    }

    /// Returns true if its parts fit each other.
    pub fn is_valid(&self) -> bool {
        let width = self.width();
        let fits = |block: &Block| {
            let hidden = block.widen.shape()[1];
            let shapes = [&block.project, &block.merge, &block.widen, &block.narrow].map(Dense::shape);
            shapes == [[width, 3 * width], [width, width], [width, hidden], [hidden, width]]
                && block.attention_norm.has_width(width)
                && block.feed_norm.has_width(width)
        };
        !self.blocks.is_empty()
            && self.blocks.iter().all(fits)
            && self.norm.has_width(width)
            && width.is_multiple_of(self.heads)
            && self.offset_bias.as_ref().is_none_or(|bias| bias.len() >= self.heads)
    }

    /// A row for each sequence, given the first `states` of all their tokens and their `lengths`. It runs on this thread.
    pub fn encode(&self, mut states: Matrix, lengths: &[usize]) -> Result<Matrix> {
        if !self.normalises_inputs {
            self.norm.apply(&mut states);
        }
        for (position, block) in self.blocks.iter().enumerate() {
            if is_cancelled() {
                return Err(Error::Cancelled);
            }
            let keeps_first = self.pooling == Pooling::First && position + 1 == self.blocks.len();
            ROOM.with_borrow_mut(|room| {
                self.attend(block, &mut states, lengths, keeps_first, room);
                self.feed_forward(block, &mut states, room);
            });
        }
        if self.normalises_inputs {
            self.norm.apply(&mut states);
        }
        if self.pooling == Pooling::First {
            return Ok(states);
        }
        let mut means = Matrix::zeros(0, self.width());
        for (start, length) in starts(lengths).zip(lengths) {
            means.push_row(&mean_row(&states.view().row_range(start..start + length).to_matrix(), None));
        }
        Ok(means)
    }

    /// If it `keeps_first`, only the first token of each sequence is left in `states`.
    fn attend(
        &self,
        block: &Block,
        states: &mut Matrix,
        lengths: &[usize],
        keeps_first: bool,
        room: &mut Room,
    ) {
        let width = self.width();
        let input = self.input(&block.attention_norm, states, &mut room.normalised);
        block.project.apply(input, &mut room.wide, &mut room.rounded);
        if keeps_first {
            *states = states.take_rows(&starts(lengths).collect::<Vec<_>>());
        }
        room.mixed.resize(states.rows(), width);
        for (sequence, (start, &length)) in starts(lengths).zip(lengths).enumerate() {
            let (first, queries) = if keeps_first { (sequence, 1) } else { (start, length) };
            Instructions::best().run(Attention {
                projected: &room.wide.values()[3 * width * start..][..3 * width * length],
                width,
                heads: self.heads,
                offset_bias: self.offset_bias.as_ref().map(|bias| &bias[..]),
                out: &mut room.mixed.values_mut()[width * first..][..width * queries],
                room: &mut room.head,
            });
        }
        block.merge.apply(&room.mixed, &mut room.change, &mut room.rounded);
        self.add(&room.change, &block.attention_norm, states);
    }

    fn feed_forward(&self, block: &Block, states: &mut Matrix, room: &mut Room) {
        let input = self.input(&block.feed_norm, states, &mut room.normalised);
        block.widen.apply(input, &mut room.wide, &mut room.rounded);
        pointwise::gelu(room.wide.values_mut());
        block.narrow.apply(&room.wide, &mut room.change, &mut room.rounded);
        self.add(&room.change, &block.feed_norm, states);
    }

    /// What a part of a block reads.
    fn input<'a>(&self, norm: &LayerNorm, states: &'a Matrix, normalised: &'a mut Matrix) -> &'a Matrix {
        if !self.normalises_inputs {
            return states;
        }
        normalised.resize(states.rows(), states.columns());
        normalised.values_mut().copy_from_slice(states.values());
        norm.apply(normalised);
        normalised
    }

    /// Adds what a part of a block gave to the `states`.
    fn add(&self, change: &Matrix, norm: &LayerNorm, states: &mut Matrix) {
        states.add_scaled(1.0, change);
        if !self.normalises_inputs {
            norm.apply(states);
        }
    }
}

/// The first row of each sequence.
fn starts(lengths: &[usize]) -> impl Iterator<Item = usize> {
    lengths.iter().scan(0, |next, length| Some(std::mem::replace(next, *next + length)))
}
