//! Self-attention within one sequence: `softmax(Q Kᵀ + bias) V` for each head.

use pulp::Simd;
use sidelight_engines::simd::{Kernel, exp_negative, fma, load, store};

use super::products::{LANES, sum_of};

/// The queries that are scored together. So many sums keep two multipliers busy.
const QUERIES: usize = 8;

/// Room for one head. Rows are padded to whole vectors.
#[derive(Default)]
pub struct HeadRoom {
    /// `head width × tokens`.
    keys: Vec<f32>,
    /// `tokens × head width`.
    values: Vec<f32>,
    scores: Vec<f32>,
    mixed: Vec<f32>,
}

/// The work on one sequence.
pub struct Attention<'a> {
    /// For each token, its query, its key and its value. The queries are scaled already.
    pub projected: &'a [f32],
    pub width: usize,
    pub heads: usize,
    /// For each head, what is added to the score of a key at each offset from its query; the middle is offset 0.
    pub offset_bias: Option<&'a [f32]>,
    /// A row for each of the first tokens, which may be fewer than all.
    pub out: &'a mut [f32],
    pub room: &'a mut HeadRoom,
}

impl Kernel for Attention<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { projected, width, heads, offset_bias, out, room } = self;
        let tokens = projected.len() / (3 * width);
        let queries = out.len() / width;
        let head_width = width / heads;
        let padded_tokens = tokens.next_multiple_of(LANES);
        let padded_width = head_width.next_multiple_of(LANES);
        room.keys.resize(head_width * padded_tokens, 0.0);
        room.values.resize(tokens * padded_width, 0.0);
        room.scores.resize(QUERIES * padded_tokens, 0.0);
        room.mixed.resize(QUERIES * padded_width, 0.0);
        for head in 0..heads {
            let start = head * head_width;
            let part =
                |token: usize, part: usize| &projected[(3 * token + part) * width + start..][..head_width];
            for token in 0..tokens {
                for (keys, &key) in room.keys.chunks_exact_mut(padded_tokens).zip(part(token, 1)) {
                    keys[token] = key;
                }
                room.values[token * padded_width..][..head_width].copy_from_slice(part(token, 2));
            }
            for first in (0..queries).step_by(QUERIES) {
                // The last query is repeated to fill the group.
                let group = std::array::from_fn(|at| part((first + at).min(queries - 1), 0));
                multiply(simd, group, &room.keys, &mut room.scores);

                let mut totals = [1.0; QUERIES];
                let scores = room.scores.chunks_exact_mut(padded_tokens).zip(&mut totals);
                for (query, (scores, total)) in (first..queries).zip(scores) {
                    if let Some(all) = offset_bias {
                        let length = all.len() / heads;
                        add_offset_bias(&mut scores[..tokens], query, &all[head * length..][..length]);
                    }
                    scores[tokens..].fill(f32::MIN);
                    *total = exponentiate(scores);
                }

                let weights = std::array::from_fn(|at| &room.scores[at * padded_tokens..][..tokens]);
                multiply(simd, weights, &room.values, &mut room.mixed);
                for (query, (mixed, total)) in
                    (first..queries).zip(room.mixed.chunks_exact(padded_width).zip(totals))
                {
                    let factor = total.recip();
                    for (out, value) in out[query * width + start..][..head_width].iter_mut().zip(mixed) {
                        *out = factor * value;
                    }
                }
            }
        }
    }
}

/// `out = left · right`. The last two have rows of whole vectors.
#[inline(always)]
fn multiply<S: Simd>(simd: S, left: [&[f32]; QUERIES], right: &[f32], out: &mut [f32]) {
    let columns = out.len() / QUERIES;
    let depth = left[0].len();
    let left = left.map(|row| &row[..depth]);
    for first in (0..columns).step_by(S::F32_LANES) {
        let mut sums = [simd.splat_f32s(0.0); QUERIES];
        for at in 0..depth {
            let vector: S::f32s = load(right, at * columns + first);
            for (sum, row) in sums.iter_mut().zip(left) {
                *sum = fma(simd, simd.splat_f32s(row[at]), vector, *sum);
            }
        }
        for (row, sum) in sums.into_iter().enumerate() {
            store(out, row * columns + first, sum);
        }
    }
}

/// Keys beyond the ends of `bias` get its first or its last value.
#[inline(always)]
fn add_offset_bias(scores: &mut [f32], query: usize, bias: &[f32]) {
    for (key, score) in scores.iter_mut().enumerate() {
        *score += bias[(key + bias.len() / 2).saturating_sub(query).min(bias.len() - 1)];
    }
}

/// Replaces each score by `exp(score − the largest)`, and returns their sum.
#[inline(always)]
fn exponentiate(scores: &mut [f32]) -> f32 {
    let larger = |a: f32, b: f32| if a > b { a } else { b };
    let mut lanes = [f32::MIN; LANES];
    for chunk in scores.as_chunks::<LANES>().0 {
        for (lane, &score) in lanes.iter_mut().zip(chunk) {
            *lane = larger(*lane, score);
        }
    }
    let largest = lanes.into_iter().fold(f32::MIN, larger);
    for chunk in scores.as_chunks_mut::<LANES>().0 {
        for score in chunk {
            *score = exp_negative(*score - largest);
        }
    }
    sum_of(scores, |weight| weight)
}
