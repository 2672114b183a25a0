//! What the sparse view adds to the model that tasks share.
//!
//! Tasks' own models read only the dense view. What they miss is the pooled ridge regression on the sparse view less that on the
//! dense one, and the folds decide how much of that difference is added to every task's logits.

use super::TaskFolds;
use crate::data::Target;
use crate::features::SparseRows;
use crate::learners::{Learner, Penalty, SparseLinear, Targets};
use crate::linear::{Affine, MixedRows, map_blocks};
use crate::matrix::Matrix;
use crate::side::{MainLoss, SparseMap};
use crate::sparse::SparseMatrix;
use crate::tasks::{Labelled, Reader, SampledRows, TaskEncoder, TaskOptions};
use crate::{Result, Run};

/// The weights that are tried for numbers. A probability moves a logit about four times as far.
const WEIGHTS: [f32; 4] = [0.25, 0.5, 0.75, 1.0];
const LOGIT_FACTOR: f32 = 6.0;
/// The standard errors by which it must help. It costs a second pass over the text in every prediction, and room in the file.
const MIN_LEAD: f64 = 0.5;

/// Labelled rows of any tasks, in both views.
pub struct SparsePart {
    dense: Matrix,
    sparse: SparseRows,
    labels: Target,
    weights: Vec<f32>,
}

impl SparsePart {
    /// Whether a model that reads its rows so, and has these options, may have one.
    pub fn is_open(reader: &Reader, options: &TaskOptions) -> bool {
        let reads_features = reader.encoder.is_identity() || reader.leading < reader.width();
        reads_features
            && reader.preprocessor.affords_sparse(reader.classes().unwrap_or(1))
            && options.encoder != TaskEncoder::Kernel
            && !options.is_untuned()
            && !options.learner.is_nonlinear()
    }

    /// Of these `rows`, whose cells are among the `raw` ones.
    pub fn new(rows: &Labelled, raw: &SampledRows, reader: &Reader, run: &Run) -> Result<Option<Self>> {
        let (dense, sparse) = reader.preprocessor.views(&raw.inputs_at(&rows.positions), run)?;
        let dense = dense.view().column_range(0..reader.preprocessor.own_width()).to_matrix();
        Ok(sparse.map(|sparse| Self {
            dense,
            sparse,
            labels: rows.target(reader),
            weights: rows.weights.to_vec(),
        }))
    }

    /// The difference between the two regressions, with these row `weights`.
    fn difference(&self, weights: &[f32], run: &Run) -> Result<SparseMap> {
        let targets = Targets { labels: &self.labels, soft: None, weights };
        let learner = SparseLinear {
            dense: &self.dense,
            sparse: &self.sparse,
            loss: MainLoss::Squared,
            penalty: Penalty::Auto,
        };
        let (full, rows) = (learner.fit(None, &targets, run)?, targets.rows());
        let mut none = SparseMatrix::new(0);
        rows.iter().for_each(|_| none.push_row([]));
        let mut dense = MixedRows::new(self.dense.take_rows(&rows), none, targets.weights_of(&rows)).ridge(
            &targets.values_of(&rows),
            None,
            run,
        )?;
        dense.scale(-1.0);
        full.predictor
            .heads_by_encoder()
            .iter()
            .for_each(|(_, head): &(_, Affine)| dense.add_scaled(1.0, head));
        Ok(SparseMap { dense, sparse: full.sparse.unwrap_or_default() })
    }

    /// That difference on all its rows, times `weight`.
    pub fn fit(&self, weight: f32, run: &Run) -> Result<SparseMap> {
        let mut map = self.difference(&self.weights, run)?;
        map.dense.scale(weight);
        map.sparse.scale(weight);
        Ok(map)
    }

    /// The weight that serves the held-out rows of `folds` best, which may be 0. It comes with what it adds to their `logits`.
    /// Its own rows are those that the folds learn from.
    pub fn tune(&self, folds: &TaskFolds, logits: &Matrix, run: &Run) -> Result<(f32, Matrix)> {
        let held_out = |at: std::ops::Range<usize>| {
            let fold = &folds.split.folds[at.start];
            let map = self.difference(&fold.masked(&self.weights), run)?;
            let mut scores = map.dense.apply(&self.dense.take_rows(&fold.scored));
            self.sparse.matrix.take_rows(&fold.scored).add_product(&map.sparse, &mut scores);
            Ok::<_, crate::Error>(scores)
        };
        let mut differences = Matrix::zeros(0, logits.columns());
        for scores in map_blocks(folds.split.folds.len(), 1, held_out) {
            differences.append_rows(&scores?);
        }
        let terms = |weight: f32| {
            let mut sum = logits.clone();
            sum.add_scaled(weight, &differences);
            (weight, folds.scoring.terms(&sum, &folds.held_out.target, Some(&folds.held_out.weights)))
        };
        let factor = if logits.columns() > 1 { LOGIT_FACTOR } else { 1.0 };
        let (without, total) = (terms(0.0).1, |terms: &[f64]| terms.iter().sum::<f64>());
        let best = WEIGHTS
            .iter()
            .map(|weight| terms(factor * weight))
            .max_by(|a, b| total(&a.1).total_cmp(&total(&b.1)));
        let weight =
            best.filter(|best| folds.held_out.lead(&best.1, &without) > MIN_LEAD).map_or(0.0, |best| best.0);
        differences.scale(weight);
        Ok((weight, differences))
    }
}
