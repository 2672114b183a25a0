//! A vision transformer: from image files to patches and embeddings.

use image::Rgb32FImage;
use image::imageops::{self, FilterType};
use serde::{Deserialize, Serialize};
use sidelight_engines::Result;
use sidelight_engines::linear::{map_blocks, product};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::tensor::Tensor;

use crate::memo::{Embedding, Key};
use crate::transformer::{BATCH_TOKENS, Dense, RoundedRows, Transformer};

/// The fewest patches along a side. DINOv2 was trained on crops of 7 to 16.
const MIN_PATCHES: usize = 8;
/// The longest side, in pixels, that an encoder may ask for.
const MAX_SIDE: usize = 1024;

/// It gives an image the last state of its class token.
#[derive(Serialize, Deserialize)]
pub struct ImageEncoder {
    /// A hash of the files that it was read from.
    pub(crate) fingerprint: u64,
    pub(crate) resizing: Resizing,
    /// Of each channel, with pixels from 0 to 1.
    pub(crate) means: [f32; 3],
    pub(crate) spreads: [f32; 3],
    /// The pixels along a side of a patch.
    pub(crate) patch: usize,
    /// From a patch, channel by channel and row by row, to its token.
    pub(crate) project: Dense,
    /// The first state of the class token, its position included.
    pub(crate) class_token: Tensor<f32>,
    /// What is added to the token at each place of a square grid.
    pub(crate) positions: Matrix,
    /// Whether it was trained on several sizes, and so can take a small image as it is.
    pub(crate) takes_smaller: bool,
    pub(crate) transformer: Transformer,
}

/// How the encoder's authors bring an image to its size.
#[derive(Serialize, Deserialize)]
pub struct Resizing {
    /// The side of the square that the encoder reads.
    pub side: usize,
    /// If present, the shorter edge gets this length, and the square is cut from the middle. Otherwise the image is stretched.
    pub shorter_edge: Option<usize>,
    /// Whether the filter is bicubic, or else bilinear.
    pub is_bicubic: bool,
}

/// Some image files, by position.
pub trait ImageFiles: Sync {
    /// How many there are.
    fn count(&self) -> usize;

    /// The bytes of one.
    fn read(&self, position: usize) -> Result<Vec<u8>>;

    /// The image in those `bytes`, with channels from 0 to 1. It may be shrunk until its shorter edge is this long.
    fn decode(&self, position: usize, bytes: &[u8], shorter_edge: u32) -> Result<Rgb32FImage>;

    /// A number for whatever else than its bytes decides a decoded image.
    fn settings(&self) -> u32;
}

impl ImageEncoder {
    pub(crate) fn is_valid(&self) -> bool {
        let width = self.transformer.width();
        let Resizing { side, shorter_edge, .. } = self.resizing;
        self.transformer.is_valid()
            && (1..=side).contains(&self.patch)
            && (side..=MAX_SIDE).contains(&shorter_edge.unwrap_or(side))
            && self.spreads.iter().all(|&spread| spread > 0.0)
            && self.project.shape() == [3 * self.patch * self.patch, width]
            && [self.class_token.len(), self.positions.columns()] == [width; 2]
            && self.positions.rows().isqrt().max(1).pow(2) == self.positions.rows()
    }

    /// The side at which it reads images whose shorter edge is usually this long. Enlarging a small image would multiply the work
    /// and add no detail.
    pub fn side_for(&self, shorter_edge: usize) -> usize {
        if !self.takes_smaller {
            return self.resizing.side;
        }
        ((shorter_edge / self.patch).max(MIN_PATCHES) * self.patch).min(self.resizing.side)
    }

    /// A row of length 1 for each of the `files`, read at a [side](Self::side_for). Inside a run, its threads share the work.
    pub fn embed(&self, files: &dyn ImageFiles, side: usize) -> Result<Matrix> {
        let positions = self.positions_for(side / self.patch);
        let batch_size = (BATCH_TOKENS / positions.rows()).max(1);
        let batches =
            map_blocks(files.count(), batch_size, |batch| self.embed_batch(files, batch, side, &positions));
        let mut embeddings = Matrix::zeros(0, self.transformer.width());
        for batch in batches {
            batch?.iter().for_each(|embedding| embeddings.push_row(embedding));
        }
        Ok(embeddings)
    }

    fn embed_batch(
        &self,
        files: &dyn ImageFiles,
        batch: std::ops::Range<usize>,
        side: usize,
        positions: &Matrix,
    ) -> Result<Vec<Embedding>> {
        let mut found = Vec::new();
        let mut states = Matrix::zeros(0, self.transformer.width());
        let mut lengths = Vec::new();
        for position in batch {
            let bytes = files.read(position)?;
            let settings = (u64::from(files.settings()) << 32) | side as u64;
            let key = Key::new(self.fingerprint ^ settings, &bytes);
            let known = key.recall();
            if known.is_none() {
                // From three times its size, a quick filter leaves no trace in the square.
                let image = files.decode(position, &bytes, 3 * side as u32)?;
                let mut tokens = self.tokens(&self.square(&image, side));
                tokens.add_scaled(1.0, positions);
                states.push_row(&self.class_token);
                states.append_rows(&tokens);
                lengths.push(1 + tokens.rows());
            }
            found.push((key, known));
        }
        let outputs = if lengths.is_empty() { states } else { self.transformer.encode(states, &lengths)? };
        let mut outputs = outputs.iter_rows();
        let embedding = |(key, known): (Key, Option<Embedding>)| match known {
            Some(known) => Ok(known),
            None => key.remember(outputs.next().unwrap_or_default()),
        };
        found.into_iter().map(embedding).collect()
    }

    /// The square that the encoder reads of an `image`. At less than its own side, no margin is cut off.
    fn square(&self, image: &Rgb32FImage, side: usize) -> Rgb32FImage {
        let filter = if self.resizing.is_bicubic { FilterType::CatmullRom } else { FilterType::Triangle };
        let edge = self.resizing.shorter_edge.map(|edge| if side < self.resizing.side { side } else { edge });
        let side = side as u32;
        let Some(edge) = edge else { return imageops::resize(image, side, side, filter) };
        // The ends of a long strip would be enlarged only to be cut off.
        let shorter = image.width().min(image.height());
        let image = middle(image, 4 * shorter, 4 * shorter);
        let scaled = |length: u32| (u64::from(length) * edge as u64 / u64::from(shorter)) as u32;
        middle(&imageops::resize(&image, scaled(image.width()), scaled(image.height()), filter), side, side)
    }

    /// A row for each patch of a `square`.
    fn tokens(&self, square: &Rgb32FImage) -> Matrix {
        let patch = self.patch;
        let across = square.width() as usize / patch;
        let mut patches = Matrix::zeros(across * across, 3 * patch * patch);
        for (place, values) in patches.iter_rows_mut().enumerate() {
            for (line, values) in values.chunks_exact_mut(patch).enumerate() {
                let channel = line / patch;
                let y = place / across * patch + line % patch;
                for (x, value) in (place % across * patch..).zip(values) {
                    let pixel = square.get_pixel(x as u32, y as u32)[channel];
                    *value = (pixel - self.means[channel]) / self.spreads[channel];
                }
            }
        }
        let mut tokens = Matrix::default();
        self.project.apply(&patches, &mut tokens, &mut RoundedRows::default());
        tokens
    }

    /// The positions of a grid with this many patches along a side: those that were learned, interpolated.
    fn positions_for(&self, across: usize) -> Matrix {
        let learned = self.positions.rows().isqrt();
        let width = self.positions.columns();
        let weights = bicubic_weights(learned, across);
        let grid = Matrix::new(learned, learned * width, self.positions.values().to_vec());
        let mut positions = Matrix::zeros(0, width);
        for line in product(weights.view(), grid.view()).iter_rows() {
            positions
                .append_rows(&product(weights.view(), Matrix::new(learned, width, line.to_vec()).view()));
        }
        positions
    }
}

/// The middle of an `image`, of at most this size.
fn middle(image: &Rgb32FImage, width: u32, height: u32) -> Rgb32FImage {
    let left = image.width().saturating_sub(width) / 2;
    let top = image.height().saturating_sub(height) / 2;
    imageops::crop_imm(image, left, top, width, height).to_image()
}

/// The `to × from` matrix that resamples a line by Keys's cubic convolution, with PyTorch's `a = −0.75` and repeated ends.
fn bicubic_weights(from: usize, to: usize) -> Matrix {
    const A: f32 = -0.75;
    let kernel = |x: f32| {
        if x <= 1.0 {
            ((A + 2.0) * x - (A + 3.0)) * x * x + 1.0
        } else {
            A * (((x - 5.0) * x + 8.0) * x - 4.0)
        }
    };
    let mut weights = Matrix::zeros(to, from);
    for (target, weights) in weights.iter_rows_mut().enumerate() {
        let centre = (target as f32 + 0.5) * from as f32 / to as f32 - 0.5;
        for offset in [-1.0, 0.0, 1.0, 2.0] {
            let source = centre.floor() + offset;
            weights[(source.max(0.0) as usize).min(from - 1)] += kernel((source - centre).abs());
        }
    }
    weights
}
