//! What is reported of predictions.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One way to measure predictions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Measure {
    /// The root mean squared error.
    Rmse,
    /// The mean of the prediction less the label.
    Bias,
    /// The mean absolute error.
    Mae,
    /// The share of variance explained.
    R2,
    /// The share of rows given the right class.
    Accuracy,
    /// The mean of minus the logarithm of the label's probability.
    LogLoss,
    /// The mean over classes of their accuracy.
    BalancedAccuracy,
    /// The area under the ROC curve; with many classes, the mean of each against the rest.
    RocAuc,
    /// The mean squared error of the probabilities, summed over classes. For two classes it is halved.
    BrierScore,
    /// The share of the rows given a class that have it. This and the next three are those of the second of two classes, or
    /// the mean over more.
    Precision,
    /// The share of the rows that have a class that are given it.
    Recall,
    /// The harmonic mean of those two.
    F1,
    /// The area under the curve of precision against recall.
    AveragePrecision,
    /// The share of labels inside their prediction interval or set.
    Coverage,
    /// The mean width of the intervals.
    Width,
    /// The mean number of classes in the sets.
    SetSize,
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Rmse => "RMSE",
            Self::Bias => "bias",
            Self::Mae => "mean absolute error",
            Self::R2 => "R²",
            Self::Accuracy => "accuracy",
            Self::LogLoss => "log loss",
            Self::BalancedAccuracy => "balanced accuracy",
            Self::RocAuc => "AUC",
            Self::BrierScore => "Brier score",
            Self::Precision => "precision",
            Self::Recall => "recall",
            Self::F1 => "F1",
            Self::AveragePrecision => "average precision",
            Self::Coverage => "coverage",
            Self::Width => "interval width",
            Self::SetSize => "classes in a set",
        })
    }
}
