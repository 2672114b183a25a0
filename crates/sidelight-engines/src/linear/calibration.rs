//! Scores to probabilities.

use crate::matrix::Matrix;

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

/// The position of the first largest value.
#[inline]
pub fn argmax(values: &[f32]) -> usize {
    (1..values.len()).fold(0, |best, position| if values[position] > values[best] { position } else { best })
}

/// The positive factor that gives the held-out logits `factor · scores + offsets` the least log loss.
///
/// As in Platt scaling, each label is doubted by `1 / (rows + 2)`, so that a few rows that are all
/// right do not make the model certain.
pub fn fit_inverse_temperature(
    scores: &Matrix,
    offsets: &[f32],
    classes: &[u32],
    weights: Option<&[f32]>,
) -> f32 {
    let (doubt, count) = (1.0 / (scores.rows() + 2) as f32, scores.columns() as f32);
    let mean = |row: &[f32]| row.iter().sum::<f32>() / count;
    let spread = |row: &[f32]| row.iter().fold(f32::NEG_INFINITY, |top, &score| top.max(score)) - mean(row);
    let typical = scores.iter_rows().map(spread).sum::<f32>() / scores.rows() as f32;
    if !typical.is_normal() {
        return 1.0;
    }
    let mut buffer = vec![0.0; scores.columns()];
    let mut slope = |factor: f32| -> f32 {
        let of_row = |(position, row): (usize, &[f32])| {
            let logits = row.iter().zip(offsets).map(|(score, offset)| factor * score + offset);
            buffer.iter_mut().zip(logits).for_each(|(out, logit)| *out = logit);
            softmax(&mut buffer);
            let wanted = (1.0 - doubt) * row[classes[position] as usize] + doubt * mean(row);
            weights.map_or(1.0, |weights| weights[position]) * (super::dot(&buffer, row) - wanted)
        };
        scores.iter_rows().enumerate().map(of_row).sum()
    };
    // The loss is convex in the factor, so bisect on its slope.
    let (mut low, mut high) = (0.05 / typical, 50.0 / typical);
    for _ in 0..12 {
        let middle = low.sqrt() * high.sqrt();
        *(if slope(middle) > 0.0 { &mut high } else { &mut low }) = middle;
    }
    low.sqrt() * high.sqrt()
}
