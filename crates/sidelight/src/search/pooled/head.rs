//! The learner of a candidate's head, on its representation.

use std::borrow::Cow;

use super::Member;
use super::representation::reads_sparse;
use crate::Result;
use crate::features::SparseRows;
use crate::learners::{Context, Learner, LearnerInputs, Penalty, Ridge, SparseLinear, TrainingRows};
use crate::matrix::Matrix;
use crate::search::candidates::Listed;
use crate::side::{MainLoss, Pattern, Reads};
use crate::tasks::LearnerKind;

/// The listed learner that `member` names, or its like on the `dense` and the `sparse` view together.
pub fn head_learner<'a>(
    member: &Member,
    on: LearnerInputs<'_>,
    dense: &'a Matrix,
    sparse: Option<&'a SparseRows>,
    rows: &TrainingRows<'_>,
) -> Result<Box<dyn Learner + 'a>> {
    let loss = if rows.target.classes().is_none() { MainLoss::Squared } else { member.loss };
    let penalty = member.penalty.map_or(on.penalty, Penalty::Given);
    let is_on_features = member.pattern.iter().all(Pattern::makes_labels);
    if let Some(view) = sparse.filter(|_| is_on_features && reads_sparse(member, &rows.whole)) {
        let sparse = match member.reads {
            Reads::Others => Cow::Owned(view.without_embeddings()),
            _ => Cow::Borrowed(view),
        };
        return Ok(Box::new(SparseLinear { dense, sparse, loss, penalty }));
    }
    let listed = Listed::find(member.learner.as_deref(), loss)?;
    let is_ridge_on_log = listed.kind == LearnerKind::Ridge && rows.whole.reach.is_some();
    let prepare = if is_ridge_on_log { Ridge::prepare_for_log } else { listed.prepare };
    prepare(LearnerInputs { penalty, context: Context { loss, ..on.context }, ..on })
}
