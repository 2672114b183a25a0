//! Links: `score = link(mean)`.

use crate::linear::softmax;
use crate::matrix::Matrix;

/// The least probability that has a logit of its own, so that every logit is finite.
const MIN_PROBABILITY: f64 = 1e-15;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    /// `score = mean`. Least squares has this link, also where it fits the probabilities of classes.
    Identity,
    /// `score = ln(probability)`, up to a constant for each row. The inverse is the softmax.
    Logit,
}

impl Link {
    /// The score of one output that has this `mean`.
    pub fn score(self, mean: f64) -> f64 {
        match self {
            Self::Identity => mean,
            Self::Logit => mean.max(MIN_PROBABILITY).ln(),
        }
    }

    /// Replaces the scores of one row by its means.
    pub fn invert(self, scores: &mut [f32]) {
        match self {
            Self::Identity => {}
            Self::Logit => _ = softmax(scores),
        }
    }

    /// One row's `scores` as a value for each of so many `outputs`, with no arbitrary constant: logits are centred. Scores may
    /// be [compact](super::compact).
    pub fn centred(self, scores: &[f32], outputs: usize) -> impl Iterator<Item = f64> {
        let constant = match self {
            Self::Identity => 0.0,
            Self::Logit => f64::from(scores.iter().sum::<f32>()) / outputs as f64,
        };
        let all = std::iter::repeat_n(0.0, outputs - scores.len()).chain(scores.iter().copied());
        all.map(move |score| f64::from(score) - constant)
    }

    /// The means of each row of `scores`.
    pub fn means(self, mut scores: Matrix) -> Matrix {
        for row in scores.iter_rows_mut() {
            self.invert(row);
        }
        scores
    }
}
