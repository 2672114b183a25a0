//! Format 3, the one that is written.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::columns::Preprocessor;
use super::common::{
    Affine, Assignments, Estimate, Features, IdColumns, LossCurve, Search, TaskLearner, Totals, ValueKind,
    Weighting,
};
use super::predictors::{Encoder, KernelFeatures, Predictor, SparseMap};
use super::stored::{Stored, stored_as_it_is, stored_enum, stored_struct};
use super::summaries::{Profile, Reliability};
use crate::data::RawRows;
use crate::matrix::Matrix;
use crate::model::TaskInInputs;
use crate::search::SideOptions;
use crate::store::Ragged;
use crate::tasks::{TaskBlend, TaskOptions};
use crate::tensor::Tensor;
use crate::{Result, data, model, tasks};

#[derive(Serialize, Deserialize)]
pub struct File {
    model: Model,
    rows: Option<HeldRows>,
}

impl File {
    pub fn of(model: &model::FittedModel) -> Self {
        Self { model: Model::store(model), rows: model.retained().map(HeldRows::store) }
    }

    pub fn checked(self) -> Result<model::FittedModel> {
        let model = model::FittedModel { held: self.rows.restore().into(), ..self.model.restore() };
        model.validate().map(|()| model)
    }
}

stored_as_it_is!((TaskOptions), (TaskBlend), (TaskInInputs), (RawRows));

impl Stored<Self> for SideOptions {
    fn store(options: &Self) -> Self {
        options.without_listed_pairs()
    }

    fn restore(self) -> Self {
        self
    }
}

stored_enum!(TargetCoding for data::TargetCoding, "kebab-case" {
    Classes { classes: Vec<String>, kind: ValueKind },
    Numbers { mean: f64, scale: f64, floor: Option<f64> },
});
stored_struct!(SinglePart for model::SinglePart {
    preprocessor: Preprocessor, encoders: Vec<Encoder>, predictor: Option<Predictor>, coding: Option<TargetCoding>,
    has_learned: bool, options: SideOptions, recipe: SideOptions, losses: Vec<LossCurve>, has_effect: bool,
    label_totals: Vec<f64>,
});

stored_struct!(Reader for tasks::Reader {
    preprocessor: Preprocessor, encoder: Encoder, leading: usize, coding: Option<TargetCoding>, class_weights: Tensor<f32>,
    max_rows: usize, max_labels: usize, seed: u64, side_tasks: Vec<String>, fitted_on_these_rows: bool,
    weight_unit: f64, has_time: bool, id_columns: IdColumns,
});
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
stored_struct!(Basis for tasks::Basis { features: Features, encoder: Encoder, spread: f64 });
stored_struct!(LabelledCentres for tasks::LabelledCentres { centres: Matrix, within: f32, variance: f32, class_shares: Vec<f64> });
stored_struct!(SharedModel for tasks::SharedModel {
    reader: Reader, sources: Sources, centring: Centring, blend: TaskBlend, bases: Vec<Basis>, pooled_encoders: Vec<Encoder>, predictor: Predictor,
    sparse: Option<SparseMap>, labelled: LabelledCentres, learner: TaskLearner, retain_rows: bool,
    groupings: Option<Groupings>,
});
stored_struct!(Groupings for tasks::Groupings {
    each: Vec<Grouping>, basis: usize, task_variance: f64, noise: f64, usual_uncertainty: f64,
});
stored_struct!(Grouping for tasks::Grouping {
    column: usize, levels: Vec<String>, heads: Matrix, uncertainties: Tensor<f32>, variance: f64, slope_variance: f64,
});
stored_struct!(KeptTasks for tasks::KeptTasks {
    means: Ragged<f32>, unlabelled_inputs: Ragged<f32>, labelled_inputs: Ragged<f32>, labels: Ragged<f64>,
    tables: Vec<Ragged<f32>>,
});
stored_struct!(TaskModels for tasks::TaskModels {
    assignments: Assignments, kept: KeptTasks, heads: Vec<Ragged<f32>>, totals: Totals,
});
stored_struct!(RoleColumns for model::RoleColumns {
    task: Option<String>, label: Option<String>, row_id: Option<String>, task_in_inputs: Option<TaskInInputs>,
    groups: Option<String>, sequence: Option<String>, time: Option<String>, sample_weight: Option<String>,
});
stored_struct!(Growth for model::Growth {
    searched_rows: usize, searched_labels: usize, searched_tasks: usize, labels_since_search: usize, labels_since_refit: usize,
    surprise_since_search: usize,

});
stored_struct!(RowDetails for tasks::RowDetails { positions: Tensor<u64>, ids: Tensor<u64>, weights: Tensor<f64>, times: Tensor<f64> });
stored_struct!(HeldRows for tasks::HeldRows {
    rows: RawRows, details: RowDetails, unheld: BTreeMap<String, usize>, seen: u64, are_encoded: bool,
});
stored_struct!(TaskPart for model::TaskPart {
    shared: SharedModel, models: TaskModels, options: TaskOptions,
} unsaved { new_tasks: Default::default(), prepared: Default::default() });
stored_enum!(Parts for model::Parts, "kebab-case" { Single(single: SinglePart), Tasks(tasks: TaskPart) });
stored_struct!(Model for model::FittedModel {
    parts: Parts, search: Option<Search>, profile: Option<Profile>, reliability: Reliability, columns: RoleColumns,
    row_ids: Tensor<u64>, growth: Growth,
} unsaved { held: Default::default(), influence: Default::default(), out_of_fold: Default::default() });
