//! The learner of a candidate's head, on its representation.

use std::borrow::Cow;
use std::sync::Arc;

use super::Member;
use super::representation::reads_sparse;
use crate::encoder::EncoderOptions;
use crate::features::SparseRows;
use crate::learners::{
    Context, Encoded, Learner, LearnerInputs, LinearFit, Penalty, PerFold, Prepare, Ridge, SparseLinear,
    TailChoice, TrainingRows,
};
use crate::matrix::Matrix;
use crate::search::candidates::Listed;
use crate::side::{MainLoss, Pattern, Reads};
use crate::tasks::LearnerKind;
use crate::{Result, Run};

/// The listed learner that `member` names, or its like on the `sparse` view.
pub fn head_learner<'a>(
    member: &Member,
    on: LearnerInputs<'_>,
    features: &'a Matrix,
    sparse: Option<&'a SparseRows>,
    rows: &TrainingRows<'_>,
    run: &Run,
) -> Result<Box<dyn Learner + 'a>> {
    let is_regression = rows.target.classes().is_none();
    let loss = if is_regression { MainLoss::Squared } else { member.loss };
    let listed = Listed::find(member.learner.as_deref(), loss)?;
    let ridge: Prepare = if rows.whole.reach.is_some() { Ridge::prepare_for_log } else { Ridge::prepare };
    let prepare = if listed.kind == LearnerKind::Ridge { ridge } else { listed.prepare };
    let given = member.penalty.map(Penalty::Given);
    let penalty = given.unwrap_or(on.penalty);
    let is_on_features = member.pattern.iter().all(Pattern::makes_labels);
    let on = LearnerInputs { context: Context { loss, ..on.context }, ..on };
    if !listed.is_linear() || listed.is_probe() {
        return prepare(on);
    }
    let is_linear = is_on_features && matches!(member.encoder, EncoderOptions::Linear { .. });
    let sparse = sparse.filter(|_| is_linear && reads_sparse(member, &rows.whole));
    let sparse = sparse.map(|rows| {
        if member.reads == Reads::Others {
            Cow::Owned(rows.without_embeddings())
        } else {
            Cow::Borrowed(rows)
        }
    });
    if member.reads != Reads::All && sparse.is_none() {
        return prepare(LearnerInputs { penalty, ..on });
    }
    // A student has a label for every row, which is enough for both features of a long tail.
    let tails = if member.pattern.is_empty()
        && features.columns() <= Ridge::MAX_FEATURES
        && !rows.whole.tails.is_empty()
        && run.keeps("tail choice")
    {
        &rows.whole.tails[..]
    } else {
        &[]
    };
    let choosing = |linear: LinearFit<'a>| Box::new(TailChoice { features, tails: tails.to_vec(), linear });
    match sparse {
        Some(sparse) if tails.is_empty() => {
            return Ok(Box::new(SparseLinear { dense: features, sparse, loss, penalty }));
        }
        Some(sparse) => {
            return Ok(choosing(Box::new(move |dense, targets, run| {
                SparseLinear { dense: &dense, sparse: Cow::Borrowed(&sparse), loss, penalty }
                    .fit(None, targets, run)
            })));
        }
        None if is_linear && !tails.is_empty() => return Ok(choosing(dense_fit(prepare, penalty))),
        None => {}
    }
    prepare(LearnerInputs { penalty, ..on })
}

fn plain(features: Matrix) -> Arc<PerFold<Encoded>> {
    Arc::new(PerFold::shared(Encoded::plain(features)))
}

fn dense_fit(prepare: Prepare, penalty: Penalty) -> LinearFit<'static> {
    Box::new(move |features, targets, run| {
        prepare(LearnerInputs {
            encoded: plain(features),
            folds: &[],
            fixed_weights: None,
            penalty,
            context: Context::default(),
        })?
        .fit(None, targets, run)
    })
}
