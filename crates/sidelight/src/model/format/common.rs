//! The structs that all formats have. Format 1 is released, so they never change: where a later format needs
//! something else, it declares its own.

use super::stored::{Stored, stored_as_it_is, stored_enum, stored_struct};
use crate::matrix::Matrix;
use crate::signal::ViewKind;
use crate::store::Ragged;
use crate::tensor::Tensor;
use crate::{data, encoder, linear, model, net, search, side, tasks};

stored_struct!(ImageShape for crate::ImageShape { height: usize, width: usize, channels: usize });
// No file of format 1 has the last.
stored_enum!(ValueKind for data::ValueKind, "kebab-case" { Text, Integer, Float, Boolean, Date });

stored_struct!(Range for std::ops::Range<usize> { start: usize, end: usize });
stored_struct!(Affine for linear::Affine { weights: Matrix, bias: Tensor<f32> });
stored_struct!(Convolution for net::Convolution { image: ImageShape, filters: usize, kernel: usize, padded: [bool; 2] });
stored_enum!(Operation for net::Operation, "kebab-case" {
    Dense { inputs: usize, outputs: usize },
    Convolution(shape: Convolution),
} never { net::Operation::Transposed(_) });
stored_struct!(Layer for net::FittedLayer { operation: Operation, relu: bool, weights: Matrix, bias: Tensor<f32> });
stored_struct!(Network for net::FittedNetwork { layers: Vec<Layer> });
stored_struct!(External for encoder::FittedExternal {
    inputs: usize, width: usize, image: Option<ImageShape>, state: Tensor<u8>,
} unsaved { module: Default::default() });

stored_enum!(Scoring for data::Scoring, "snake_case" {
    Auto, Accuracy, BalancedAccuracy, RocAuc, NegLogLoss, NegBrierScore, R2, NegMeanSquaredError, NegMeanAbsoluteError,
    Precision, Recall, F1, AveragePrecision, D2,
});
stored_enum!(Uses for search::Uses, "kebab-case" { Labels, UnlabelledRows, SideData });
stored_struct!(Candidate for search::Candidate {
    name: String, uses: Uses, score: Option<f64>, standard_error: Option<f64>, weight: f64, dropped: Option<String>,
});
stored_struct!(Search for search::Search { scoring: Scoring, folds: usize, candidates: Vec<Candidate>, reason: String });
stored_struct!(LossCurve for side::LossCurve { name: String, values: Vec<f32> });

stored_enum!(Estimate for tasks::Estimate, "kebab-case" { Auto, Training, HeldOut, Graded });
stored_enum!(TaskLearner for tasks::HeadLearner, "kebab-case" { Ridge, Logistic });
stored_enum!(Rule for tasks::Rule, "kebab-case" { Weighted, Nearest, Pooled });
stored_enum!(LearnerFits for tasks::LearnerFits, "kebab-case" { Pooled, SelfTrained, Weighted });
stored_struct!(Features for tasks::Features { landmarks: usize, centred: bool, without_side: bool, learner: Option<LearnerFits>, view: Option<ViewKind> });
stored_as_it_is!((ViewKind));
stored_struct!(Weighting for tasks::Weighting {
    rule: Rule, labels: Tensor<f64>, spread_scale: f64, load_scale: f64,
} renamed { prices as duals: Tensor<f64> });
stored_struct!(Totals for tasks::Totals { tasks: usize, discrepancy: f64, spread: f64, loads: Tensor<f64> });
stored_struct!(TransferBound for tasks::TransferBound {
    discrepancy: f64, spread: f64, load: f64, objective: f64, duality_gap: Option<f64>, a: f64, b: f64,
});
stored_struct!(Assignments for tasks::Assignments {
    ids: Vec<String>, kind: ValueKind, id_columns: IdColumns, source_ids: Vec<String>,
    bound: TransferBound, rows: Tensor<u64>,
    labels: Tensor<u64>, nearest: Tensor<u16>, terms: Tensor<f32>, sources: Ragged<u16>, links: Ragged<f32>,
} unsaved { unusual_ids: Default::default(), column_values: Default::default() });

stored_struct!(IdColumn for data::IdColumn { name: String, kind: ValueKind });
/// It is absent where the tasks came as one column.
pub type IdColumns = Option<Vec<IdColumn>>;

impl Stored<Vec<data::IdColumn>> for IdColumns {
    fn store(columns: &Vec<data::IdColumn>) -> Self {
        (!columns.is_empty()).then(|| Stored::store(columns))
    }

    fn restore(self) -> Vec<data::IdColumn> {
        self.unwrap_or_default().restore()
    }
}

stored_struct!(BudgetPoint for tasks::BudgetPoint { k: usize, objective: f64, discrepancy: f64 });
stored_struct!(Plan for model::TaskPlan {
    tasks: Vec<String>, rows: Vec<Vec<usize>>, spread_rows: Option<Vec<usize>>, curve: Vec<BudgetPoint>, assignments: Assignments,
});
