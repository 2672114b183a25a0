//! What a model says about rows.

use crate::data::{Shaped, TargetCoding};
use crate::linear::argmax;
use crate::matrix::Matrix;
use crate::{Error, Result};

/// A model's answer for each row, in row order.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Predictions {
    /// From a classifier.
    #[non_exhaustive]
    Classes {
        /// Each row's class, as a position in the model's: the most probable, or the one that its scoring favours.
        classes: Vec<u32>,
        /// `rows × classes`.
        probabilities: Shaped<f32, 2>,
    },
    /// From a regressor.
    Numbers(Vec<f64>),
}

impl Predictions {
    /// Each row's class, as a position in the model's classes; `None` from a regressor.
    pub fn classes(&self) -> Option<&[u32]> {
        match self {
            Self::Classes { classes, .. } => Some(classes),
            Self::Numbers(_) => None,
        }
    }

    /// The probabilities, or the numbers shifted and scaled into −1 to 1, with a row for each.
    pub(crate) fn to_matrix(&self) -> Matrix {
        match self {
            Self::Classes { probabilities, .. } => probabilities.to_matrix(),
            Self::Numbers(numbers) => {
                let range = numbers
                    .iter()
                    .fold(f64::MIN_POSITIVE, |most, number| most.max((number - numbers[0]).abs()));
                Matrix::from_fn(numbers.len(), 1, |row, _| ((numbers[row] - numbers[0]) / range) as f32)
            }
        }
    }

    /// `rows × classes` probabilities; `None` from a regressor.
    pub fn probabilities(&self) -> Option<&Shaped<f32, 2>> {
        match self {
            Self::Classes { probabilities, .. } => Some(probabilities),
            Self::Numbers(_) => None,
        }
    }

    /// Each row's number; `None` from a classifier.
    pub fn numbers(&self) -> Option<&[f64]> {
        match self {
            Self::Classes { .. } => None,
            Self::Numbers(numbers) => Some(numbers),
        }
    }

    /// Refuses scores that are not finite.
    pub(super) fn check_finite(scores: &Matrix) -> Result<()> {
        scores.values().iter().position(|score| !score.is_finite()).map_or(Ok(()), |position| {
            let problem = "the model's output is not finite; check the row for extreme values".into();
            Err(Error::Cell { column: "of predictions".into(), row: position / scores.columns(), problem })
        })
    }

    /// From `rows × outputs` scores: logits, or standardised numbers.
    pub(super) fn from_scores(scores: Matrix, coding: &TargetCoding) -> Self {
        if coding.classes().is_none() {
            return Self::Numbers(scores.values().iter().map(|&score| coding.number(score)).collect());
        }
        let classes = coding.favoured(&scores).iter_rows().map(|row| argmax(row) as u32).collect();
        Self::Classes { classes, probabilities: Shaped::of_matrix(coding.likelihood().link().means(scores)) }
    }
}
