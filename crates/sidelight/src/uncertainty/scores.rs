//! How well predictions match labels: the usual measures in the label's units, each with its interval.

use serde::{Deserialize, Serialize};

use super::Holdout;
use crate::likelihood::{Measure, Target};
use crate::linear::argmax;
use crate::matrix::Matrix;

/// The value of one measure.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Measurement {
    /// Which it is.
    pub measure: Measure,
    /// Its value on these rows.
    pub value: f64,
    /// The 90% interval of its value on all such rows; `None` from a single row.
    pub interval: Option<[f64; 2]>,
}

/// Five or more rows with similar predictions.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CalibrationBin {
    /// Their number.
    pub rows: usize,
    /// The mean number; of two classes, the second's mean probability; of more, that of the likeliest.
    pub predicted: f64,
    /// The mean label, or the share of rows that have that class.
    pub actual: f64,
    /// The root mean squared difference of the two, row by row.
    pub spread: f64,
}

/// How often each class was taken for each other.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Confusion {
    /// The model's, and then any that only the labels have.
    pub classes: Vec<String>,
    /// By label, and then by prediction.
    pub counts: Vec<Vec<usize>>,
}

impl Confusion {
    /// More classes than this make no table that a person could read.
    const MAX_CLASSES: usize = 30;

    /// Counts each row of `target` under the class with its highest score. Returns `None` for too many `classes`.
    pub(crate) fn count(classes: Vec<String>, scores: &Matrix, target: &Target) -> Option<Self> {
        if classes.len() > Self::MAX_CLASSES {
            return None;
        }
        let mut counts = vec![vec![0; classes.len()]; classes.len()];
        for (row, scores) in scores.iter_rows().enumerate() {
            counts[target.class(row)][argmax(scores)] += 1;
        }
        Some(Self { classes, counts })
    }
}

/// The measures of one task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskScores {
    /// Its id.
    pub task: String,
    /// Its labelled rows.
    pub rows: usize,
    /// Those measures that its rows allow.
    pub measures: Vec<Measurement>,
}

/// How well a model predicts some labelled rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scores {
    /// If a fit held the rows out, what they stand for.
    pub holdout: Option<Holdout>,
    /// Their number.
    pub rows: usize,
    /// The measures that they allow.
    pub measures: Vec<Measurement>,
    /// Predictions against labels, from low to high.
    pub calibration: Vec<CalibrationBin>,
    /// For at most 30 classes.
    pub confusion: Option<Confusion>,
    /// For a model of many tasks.
    pub tasks: Vec<TaskScores>,
}

impl Scores {
    /// One measure, if the rows allow it.
    pub fn get(&self, measure: Measure) -> Option<&Measurement> {
        self.measures.iter().find(|one| one.measure == measure)
    }

    pub(super) fn is_valid(&self) -> bool {
        let is_square = |Confusion { classes, counts }: &Confusion| {
            counts.len() == classes.len() && counts.iter().all(|row| row.len() == classes.len())
        };
        self.confusion.as_ref().is_none_or(is_square)
    }
}
