//! The candidates for features that include a pretrained encoder's embeddings.
//!
//! With a few labels for each class, held-out rows cannot tell candidates apart, and the priors decide. So those that bring knowledge
//! of their own, from the classes' names or the unlabelled rows, start ahead, and their lead fades as the labels grow. The priors
//! follow what each candidate scores alone on the sets of `benchmarks/pretrained.py`, in other draws than it reports.

use super::{Listed, PROBE, SELF_TRAINED_PROBE};
use crate::encoder::EncoderOptions;
use crate::features::Embeddings;
use crate::learners::Ridge;
use crate::patterns::Propagation;
use crate::search::{Member, Options, PooledInputs};
use crate::side::{MainLoss, Pattern, Reads, Uses};

/// With this many labels for each class, the probe's prior is twice that of a plain model.
const LEAD_LABELS: f64 = 10.0;
/// The self-trained probe's prior, as a multiple of the probe's.
const SELF_TRAINED_FACTOR: f64 = 2.0;

/// The embeddings among the `inputs`, if the `options` leave the model open.
fn embeddings_of<'a>(inputs: &'a PooledInputs<'_>, options: &Options) -> Option<&'a Embeddings> {
    inputs.rows.whole.embeddings.as_deref().filter(|_| options.leaves_model_open())
}

/// Trees, processes and networks weigh each feature by itself, which suits a table's own columns but no embedding. So each such one
/// among the `members` counts by those columns' share, and a plain one is tried on them alone too.
pub fn adapted_to_embeddings(
    members: Vec<Member>,
    inputs: &PooledInputs<'_>,
    options: &Options,
) -> Vec<Member> {
    let Some(embeddings) = embeddings_of(inputs, options) else { return members };
    let mut adapted = Vec::new();
    for mut member in members {
        let is_nonlinear =
            |name: &String| Listed::find(Some(name), member.loss).is_ok_and(|own| !own.is_linear());
        let has_nonlinear_learner = member.learner.iter().any(is_nonlinear);
        if has_nonlinear_learner && member.pattern.is_empty() && !embeddings.others.is_empty() {
            adapted.push(Member { reads: Reads::Others, ..member.clone() });
        }
        if has_nonlinear_learner || matches!(member.encoder, EncoderOptions::Dense { .. }) {
            member.weight *= 1.0 - embeddings.share;
        }
        adapted.extend((member.weight > 0.0).then_some(member));
    }
    adapted
}

/// Adds the candidates that only embeddings call for, unless they are among the `members`. They learn from unlabelled rows only if
/// they `may_spread` labels.
pub fn add_for_embeddings(
    members: &mut Vec<Member>,
    inputs: &PooledInputs<'_>,
    options: &Options,
    may_spread: bool,
) {
    let Some(embeddings) = embeddings_of(inputs, options) else { return };
    let rows = &inputs.rows;
    let uses_side = rows.whole.side.is_some() && members.iter().any(|member| member.uses() == Uses::SideData);
    let mut add = |member: Member| {
        if !members.iter().any(|other| other.is_same_model(&member)) {
            members.push(member);
        }
    };

    let has_classes = rows.target.classes().is_some();
    let loss = if has_classes { MainLoss::Softmax } else { MainLoss::Squared };
    let linear = Member { encoder: EncoderOptions::linear(), loss, weight: 1.0, ..Member::default() };
    // It wins where the encoder is weak, as on codes and jargon, or where the other columns decide.
    if rows.whole.sparse.is_some() || !embeddings.others.is_empty() {
        add(Member { reads: Reads::Others, ..linear.clone() });
    }
    // With few labels, a column of noise weighs as much as a direction of an embedding that decides.
    let linear = Member { reads: Reads::Embeddings, ..linear };
    if !embeddings.others.is_empty() {
        add(linear.clone());
    }
    let width: usize = embeddings.own.iter().map(|features| features.len()).sum();
    if !has_classes || width > Ridge::MAX_FEATURES {
        return;
    }

    let labels_per_class = rows.labelled() as f64 / rows.target.outputs() as f64;
    let prior = embeddings.share * (1.0 + LEAD_LABELS / labels_per_class);
    add(Member { learner: Some(PROBE.into()), weight: prior, ..linear.clone() });
    let self_trained = |with_side: bool| Member {
        pattern: vec![Pattern::from(Propagation::default().with_inputs(true).with_side(with_side))],
        learner: Some(SELF_TRAINED_PROBE.into()),
        weight: SELF_TRAINED_FACTOR * prior,
        ..linear.clone()
    };
    if may_spread && inputs.has_unlabelled_rows() {
        add(self_trained(false));
        if uses_side {
            add(self_trained(true));
        }
    }
}
