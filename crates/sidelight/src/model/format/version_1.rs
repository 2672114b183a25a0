//! Format 1, frozen. Only its [migration](super::from_1) reads these structs.

use serde::Deserialize;
use serde_json::Value;

use super::common::{
    Affine, Assignments, Estimate, External, Features, ImageShape, LossCurve, Network, Range, Search,
    TaskLearner, Totals, ValueKind, Weighting,
};
use crate::matrix::Matrix;
use crate::store::Ragged;
use crate::tensor::Tensor;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Model {
    Side(Box<SideModel>),
    Tasks(Box<TaskModel>),
}

/// `head(encoder(x))`. After a search the encoder gives its members' scores side by side, and the head adds them up.
#[derive(Deserialize)]
pub struct SideModel {
    pub preprocessor: Preprocessor,
    pub encoder: Encoder,
    pub head: Option<Affine>,
    pub coding: Option<TargetCoding>,
    pub recipe: Value,
    pub search: Option<Search>,
    pub losses: Vec<LossCurve>,
}

#[derive(Deserialize)]
pub struct Preprocessor {
    pub names: Option<Vec<String>>,
    pub image: Option<ImageShape>,
    pub codes: Vec<Code>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    Number { mean: f64, factor: f64, missing_share: Option<f32> },
    Categories { levels: Vec<String>, shares: Vec<f32> },
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Encoder {
    Identity(usize),
    Affine(Affine),
    Kernel(Kernel),
    Network(Network),
    External(External),
    Chain(Vec<Self>),
    Beside(Vec<Self>),
}

#[derive(Deserialize)]
pub struct Kernel {
    pub landmarks: Matrix,
    pub gamma: f32,
    pub slope: f32,
    pub map: Matrix,
}

#[derive(Deserialize)]
pub struct TaskModel {
    pub tutor: Tutor,
    pub served: Served,
    pub options: Value,
    pub search: Option<Search>,
    pub searched_labels: usize,
    /// The names of the columns of tasks and of labels.
    pub columns: [Option<String>; 2],
}

/// What all tasks share.
#[derive(Deserialize)]
pub struct Tutor {
    pub reader: Reader,
    pub sources: Sources,
    /// Of each source.
    pub labelled: Vec<Labelled>,
    pub centring: Centring,
    pub blend: Value,
    /// One for each member of the blend.
    pub parts: Vec<Part>,
    pub learner: TaskLearner,
    pub retain_rows: bool,
}

#[derive(Deserialize)]
pub struct Reader {
    pub preprocessor: Preprocessor,
    pub encoder: Encoder,
    pub leading: usize,
    pub coding: Option<TargetCoding>,
    pub class_weights: Tensor<f32>,
    pub most_rows: usize,
    pub most_labels: usize,
    pub seed: u64,
}

/// Its `summaries` repeat what [`Kept`] holds, and its `map` was of another kind. Neither is read.
#[derive(Deserialize)]
pub struct Sources {
    pub comparison: Comparison,
    pub ids: Vec<String>,
    pub weighting: Weighting,
}

#[derive(Deserialize)]
pub struct Comparison {
    pub columns: usize,
    pub projection: Option<Affine>,
    pub expansion: Expansion,
    pub centre: Tensor<f32>,
    pub factors: Tensor<f32>,
    pub estimate: Estimate,
    pub ridge: f32,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Expansion {
    Linear,
    Quadratic,
    Kernel(Kernel),
}

/// Real rows or, if the model retains none, weighted points that have the same means and covariances.
#[derive(Deserialize)]
pub struct Labelled {
    pub inputs: Matrix,
    /// One column of ±1 for two classes, a column for each of more classes, or the number.
    pub targets: Matrix,
    pub weights: Tensor<f32>,
}

#[derive(Deserialize)]
pub struct Centring {
    pub centre: Tensor<f32>,
    pub half_rows: Tensor<f32>,
}

#[derive(Deserialize)]
pub struct Part {
    pub basis: Basis,
    /// For each score its slopes and then its intercept, times the member's weight.
    pub pooled: Matrix,
}

#[derive(Deserialize)]
pub struct Basis {
    pub features: Features,
    pub columns: Range,
    pub projection: Option<Affine>,
    pub landmarks: Option<Matrix>,
    pub gamma: f32,
    pub spread: f64,
}

#[derive(Deserialize)]
pub struct Served {
    pub assignments: Assignments,
    pub kept: Kept,
    /// For each member, each task's head in place of the pooled one, its own offset included; or an empty run.
    pub heads: Vec<Ragged<f32>>,
    pub totals: Totals,
}

/// A run for each task.
#[derive(Deserialize)]
pub struct Kept {
    pub means: Ragged<f32>,
    pub unlabelled: Ragged<f32>,
    /// Unless it is a source, the inputs, targets and weight of each of its [`Labelled`] rows.
    pub labelled: Ragged<f32>,
    pub moments: Ragged<f32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TargetCoding {
    Classes { classes: Vec<String>, kind: ValueKind },
    Numbers { mean: f64, scale: f64 },
}
