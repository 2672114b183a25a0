//! The part of the newest format that only a model of many tasks has.

use serde::{Deserialize, Serialize};

use super::common::{Affine, Assignments, Estimate, Features, IdColumns, TaskLearner, Totals, Weighting};
use super::predictors::KernelFeatures;
use super::stored::{Stored, stored_enum, stored_struct};
use crate::matrix::Matrix;
use crate::store::Ragged;
use crate::tasks::{self, TaskBlend};
use crate::tensor::Tensor;

/// The tables that a predictor reads by each row's task, and what gives a new task its entries in them.
#[derive(Serialize, Deserialize)]
pub struct Tasks {
    /// Each task's id, counts, sources and weights.
    pub assignments: Assignments,
    /// The tables of heads, each with a run for every task.
    pub heads: Vec<Ragged<f32>>,
    /// Each task's mean, and the sums that stand for its rows.
    pub sums: KeptTasks,
    pub totals: Totals,
    pub centring: Centring,
    /// The columns that name a task, and the effects of their levels.
    pub id_columns: IdColumns,
    pub groupings: Option<Groupings>,
    /// What the model's first encoders are to the heads.
    pub bases: Vec<Basis>,
    pub blend: TaskBlend,
    pub learner: TaskLearner,
    pub sources: Sources,
    /// The number of leading columns of the representation on which tasks are compared.
    pub compared_columns: usize,
    pub labelled_centres: LabelledCentres,
    pub sampling: Sampling,
    /// The tasks whose side data trained the representation.
    pub side_tasks: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Basis {
    pub features: Features,
    pub spread: f64,
}

/// Which of a task's rows stand for it.
#[derive(Serialize, Deserialize)]
pub struct Sampling {
    pub max_rows: usize,
    pub max_labels: usize,
    pub seed: u64,
}

stored_enum!(Expansion for tasks::Expansion, "kebab-case" { Linear, Quadratic, Kernel(features: KernelFeatures) });
stored_struct!(Comparison for tasks::Comparison {
    columns: usize, projection: Option<Affine>, expansion: Expansion, centre: Tensor<f32>, factors: Tensor<f32>,
    estimate: Estimate, ridge: f32,
});
stored_struct!(Sources for tasks::Sources {
    comparison: Comparison, ids: Vec<String>, weighting: Weighting, map: Affine, within: Matrix,
    centred_share: f64,
} unsaved { placebo: None });
stored_struct!(Centring for tasks::Centring { centre: Tensor<f32>, half_rows: Tensor<f32>, spreads: Tensor<f32> });
stored_struct!(LabelledCentres for tasks::LabelledCentres { centres: Matrix, within: f32, variance: f32, class_shares: Vec<f64> });
stored_struct!(KeptTasks for tasks::KeptTasks {
    means: Ragged<f32>, unlabelled_inputs: Ragged<f32>, labelled_inputs: Ragged<f32>, labels: Ragged<f64>,
    tables: Vec<Ragged<f32>>,
});
stored_struct!(Groupings for tasks::Groupings {
    each: Vec<Grouping>, basis: usize, task_variance: f64, noise: f64, usual_uncertainty: f64,
});
stored_struct!(Grouping for tasks::Grouping {
    column: usize, levels: Vec<String>, heads: Matrix, uncertainties: Tensor<f32>, variance: f64, slope_variance: f64,
});
