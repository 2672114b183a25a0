//! The part of the newest format that sums up the rows of the fit, and the errors on those that it held out.

use super::common::Affine;
use super::stored::{Stored, stored_enum, stored_struct};
use crate::matrix::Matrix;
use crate::tensor::Tensor;
use crate::{profile, uncertainty};

stored_struct!(Tally for profile::Tally { bins: Vec<f64>, gaps: f64, wild: f64, strays: f64 });
stored_struct!(Sizes for profile::Sizes { small: f64, median: f64, large: f64, one_signed: bool });
stored_struct!(ColumnProfile for profile::ColumnProfile {
    edges: Vec<f64>, means: Vec<f64>, counts: Tally, range: Option<[f64; 2]>, sizes: Option<Sizes>,
    task_shares: Option<Tally>, most_tied: Option<f64>,
});
stored_struct!(Background for profile::Background {
    centre: Tensor<f32>, spreads: Tensor<f32>, loadings: Matrix, sparse_means: Tensor<f32>, sparse_shares: Tensor<f32>,
});
stored_struct!(Origin for profile::Origin { features: Tensor<f32>, radius: f32 });
stored_struct!(Extent for profile::Extent { radius: f32, origin: Option<Origin> });
stored_struct!(Edges for profile::Edges { low: Tensor<f32>, high: Tensor<f32> });
stored_struct!(Limits for profile::Limits { batch: f32, lone: Option<f32> });
stored_struct!(Relation for profile::Relation { part: usize, bounds: [f64; 2], shares: [f64; 2], rows: f64, task_share: f64 });
stored_struct!(Novelty for profile::Novelty {
    mean: Tensor<f32>, components: Affine, variances: Tensor<f32>, distances: Tensor<f32>, mean_rows: usize,
    limits: Option<Limits>,
});
stored_struct!(Profile for profile::Profile {
    columns: Vec<ColumnProfile>, background: Background, extent: Extent, edges: Option<Edges>, rows: usize,
    sampled_rows: f64, novelty: Option<Novelty>, relations: Option<Vec<Relation>>,
} renamed { embedded as blocks: Option<Vec<Option<Novelty>>> });

stored_enum!(Holdout for uncertainty::Holdout, "kebab-case" { Auto, Rows, Tasks, Later, Groups, Stretches });
stored_enum!(Measure for uncertainty::Measure, "snake_case" {
    Rmse, Bias, Mae, R2, Accuracy, LogLoss, BalancedAccuracy, RocAuc, BrierScore, Coverage, Width, SetSize,
    Precision, Recall, F1, AveragePrecision,
});
stored_struct!(Measurement for uncertainty::Measurement { measure: Measure, value: f64, interval: Option<[f64; 2]> });
stored_struct!(CalibrationBin for uncertainty::CalibrationBin { rows: usize, predicted: f64, actual: f64, spread: f64 });
stored_struct!(Confusion for uncertainty::Confusion { classes: Vec<String>, counts: Vec<Vec<usize>> });
stored_struct!(TaskScores for uncertainty::TaskScores { task: String, rows: usize, measures: Vec<Measurement> });
stored_struct!(Scores for uncertainty::Scores {
    holdout: Option<Holdout>, rows: usize, measures: Vec<Measurement>, calibration: Vec<CalibrationBin>,
    confusion: Option<Confusion>, tasks: Vec<TaskScores>,
});
stored_struct!(Noise for uncertainty::Noise {
    line: Affine, span: [f64; 2], regression: Option<Affine>, centre: Tensor<f32>, spread: f32,
});
stored_struct!(Answered for uncertainty::Answered { confidence: f32, share: f32, precision: f32 });
stored_struct!(TaskNoise for uncertainty::TaskNoise { tasks: Vec<String>, factors: Tensor<f32>, of_others: f32 });
stored_struct!(Errors for uncertainty::Errors {
    holdout: Holdout, scores: Tensor<f32>, rows: f64, clusters: usize, cluster_share: f64, noise: Option<Noise>,
    classes: Option<Tensor<u32>>, answers: Option<Vec<Answered>>,
});
stored_struct!(ErrorModel for uncertainty::ErrorModel {
    plain: Errors, with_own_labels: Option<Errors>, pooled: Option<Errors>, task_noise: Option<TaskNoise>,
});
stored_struct!(Reliability for uncertainty::Reliability { scores: Vec<Scores>, errors: Option<ErrorModel>, obstacle: String }
    unsaved { tuned_coding: None });
