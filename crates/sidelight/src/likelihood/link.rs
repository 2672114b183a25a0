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

    /// The means of each row of `scores`.
    pub fn means(self, mut scores: Matrix) -> Matrix {
        for row in scores.iter_rows_mut() {
            self.invert(row);
        }
        scores
    }
}
