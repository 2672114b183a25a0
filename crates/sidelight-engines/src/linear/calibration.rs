//! Scores to probabilities.

use crate::matrix::Matrix;
use crate::simd::{Instructions, exp_negative};

/// Turns scores into probabilities in place, and returns `ln Σ exp(score)`.
#[inline]
pub fn softmax(scores: &mut [f32]) -> f32 {
    let top = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    // The floor keeps every probability, and its square, a normal number.
    scores.iter_mut().for_each(|score| *score = (*score - top).max(-40.0).exp());
    let total: f32 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= total);
    top + total.ln()
}

/// The probabilities of each row of scores.
pub fn softmax_rows(mut scores: Matrix) -> Matrix {
    scores.iter_rows_mut().for_each(|row| _ = softmax(row));
    scores
}

/// Turns each column of scores into probabilities in place. With a row for each class, that runs in vector lanes.
pub(crate) fn softmax_columns(scores: &mut Matrix) {
    let (mut tops, mut totals) = (scores.row(0).to_vec(), vec![0.0; scores.columns()]);
    Instructions::best().compile(
        #[inline(always)]
        || {
            for row in scores.iter_rows().skip(1) {
                for (top, &score) in tops.iter_mut().zip(row) {
                    *top = if score > *top { score } else { *top };
                }
            }
            for row in scores.iter_rows_mut() {
                for ((score, top), total) in row.iter_mut().zip(&tops).zip(&mut totals) {
                    *score = exp_negative(*score - top);
                    *total += *score;
                }
            }
            for row in scores.iter_rows_mut() {
                for (score, total) in row.iter_mut().zip(&totals) {
                    *score /= total;
                }
            }
        },
    );
}

/// The position of the first largest value.
#[inline]
pub fn argmax(values: &[f32]) -> usize {
    (1..values.len()).fold(0, |best, position| if values[position] > values[best] { position } else { best })
}

/// A belief about an inverse temperature: its logarithm is normal around that of `usual`, with this `precision`.
#[derive(Debug, Clone, Copy)]
pub struct TemperaturePrior {
    /// The likeliest value.
    pub usual: f32,
    /// One over the variance. At 0, the rows alone decide.
    pub precision: f32,
}

impl TemperaturePrior {
    /// No belief.
    pub const NONE: Self = Self { usual: 1.0, precision: 0.0 };
}

/// The positive factor that gives the held-out logits `factor · scores + offsets` the least log loss, under a `prior`.
///
/// As in Platt scaling, each label is doubted by `1 / (rows + 2)`, so that a few rows that are all
/// right do not make the model certain.
pub fn fit_inverse_temperature(
    scores: &Matrix,
    offsets: &[f32],
    classes: &[u32],
    weights: Option<&[f32]>,
    prior: TemperaturePrior,
) -> f32 {
    let (doubt, count) = (1.0 / (scores.rows() + 2) as f32, scores.columns() as f32);
    let mean = |row: &[f32]| row.iter().sum::<f32>() / count;
    let spread = |row: &[f32]| row.iter().fold(f32::NEG_INFINITY, |top, &score| top.max(score)) - mean(row);
    let typical = scores.iter_rows().map(spread).sum::<f32>() / scores.rows() as f32;
    if !typical.is_normal() {
        return prior.usual;
    }
    let (by_class, mut logits) = (scores.transposed(), Matrix::zeros(scores.columns(), scores.rows()));
    let wanted = |(row, &class): (&[f32], &u32)| (1.0 - doubt) * row[class as usize] + doubt * mean(row);
    let wanted: Vec<f32> = scores.iter_rows().zip(classes).map(wanted).collect();
    let weights = weights.map_or_else(|| vec![1.0; scores.rows()], <[f32]>::to_vec);
    let mut slope = |factor: f32| -> f32 {
        for ((logits, scores), offset) in logits.iter_rows_mut().zip(by_class.iter_rows()).zip(offsets) {
            logits.iter_mut().zip(scores).for_each(|(logit, score)| *logit = factor * score + offset);
        }
        softmax_columns(&mut logits);
        let mut excess: Vec<f32> = wanted.iter().map(|wanted| -wanted).collect();
        for (probabilities, scores) in logits.iter_rows().zip(by_class.iter_rows()) {
            excess.iter_mut().zip(probabilities).zip(scores).for_each(|((sum, p), score)| *sum += p * score);
        }
        super::dot(&excess, &weights) + prior.precision * (factor / prior.usual).ln() / factor
    };
    // The loss has one minimum, so bisect on its slope.
    let (mut low, mut high) = (prior.usual.min(0.05 / typical), 50.0 / typical);
    for _ in 0..12 {
        let middle = low.sqrt() * high.sqrt();
        *(if slope(middle) > 0.0 { &mut high } else { &mut low }) = middle;
    }
    low.sqrt() * high.sqrt()
}
