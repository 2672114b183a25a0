//! Ridge or logistic regression on the sparse view.

use std::borrow::Cow;
use std::sync::Arc;

use super::logistic::default_penalty;
use super::{Fitted, Learner, Penalty, Targets};
use crate::encoder::FittedEncoder;
use crate::features::SparseRows;
use crate::linear::Affine;
use crate::matrix::Matrix;
use crate::side::MainLoss;
use crate::{Result, Run};

pub struct SparseLinear<'a> {
    /// The two views of the same rows.
    pub dense: &'a Matrix,
    pub sparse: Cow<'a, SparseRows>,
    /// Squared or softmax.
    pub loss: MainLoss,
    pub penalty: Penalty,
}

impl Learner for SparseLinear<'_> {
    fn fit(&self, _: Option<usize>, targets: &Targets<'_>, run: &Run) -> Result<Fitted> {
        let rows = targets.rows();
        let width = self.dense.columns();
        let x = self.sparse.beside(self.dense, &rows, targets.weights_of(&rows));
        let y = targets.values_of(&rows);
        let spread = x.spread() * x.weight() / rows.len() as f64;
        let penalty = self.penalty.value(spread);
        let Affine { weights, bias } = match self.loss {
            MainLoss::Softmax => x.logistic(&y, penalty.unwrap_or(default_penalty(spread, width)), run)?,
            _ => x.ridge(&y, penalty, run)?,
        };
        let (dense, sparse) = self.sparse.split(&weights, width);
        let fitted =
            Fitted::linear(Arc::new(FittedEncoder::Identity(width)), Affine::new(dense, bias.0), Vec::new())?;
        Ok(Fitted { sparse: Some(sparse), ..fitted })
    }
}
