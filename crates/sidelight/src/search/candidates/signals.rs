//! The candidates for signals, and for columns that form a curve: a few models on each view.
//!
//! No view suits all jobs, and one that is noise for a job drowns a model of all views together. So each has its own models, and the
//! held-out rows weigh them. `benchmarks/signals.py` measures the result.

use super::{Listed, SELF_TRAINED_PROBE};
use crate::encoder::{ChosenView, EncoderOptions, Signals};
use crate::patterns::{Direct, Distillation, Propagation, Teacher};
use crate::search::{Member, Options, PooledInputs};
use crate::side::{MainLoss, Pattern, Procedure, Reads, Uses};
use crate::signal::ViewKind;

/// With at most this many signals, each one's views are tried alone too. They may be of quite different kinds.
const MAX_TRIED_ALONE: usize = 4;
/// The kernel on a view has at most so many centres. A typical pair of rows has the kernel `exp(−1)`, which does 1% better than `exp(−2)`.
const CENTRES: usize = 400;
const BANDWIDTH: f64 = 1.4;
/// The views in which the rows of a class lie together, so that labels can spread among them.
const CLUSTERED_VIEWS: [ViewKind; 5] = [
    ViewKind::Steps,
    ViewKind::Bands,
    ViewKind::Convolutions,
    ViewKind::NormalisedConvolutions,
    ViewKind::Energies,
];

/// The signals among the `inputs`, if the `options` leave the model open.
fn signals_of<'a>(inputs: &'a PooledInputs<'_>, options: &Options) -> Option<&'a Signals> {
    inputs.rows.whole.signals.as_deref().filter(|_| options.leaves_model_open())
}

/// The `members` of a search that knows no signals, as they suit inputs that have some.
///
/// Of those that read all features, only the linear ones stay, and of the plain ones only ridge regression. Each plain one is tried on the
/// other columns too, if there are any.
pub fn adapted_to_signals(members: Vec<Member>, inputs: &PooledInputs<'_>, options: &Options) -> Vec<Member> {
    let Some(signals) = signals_of(inputs, options).filter(|signals| signals.has_columns()) else {
        return members;
    };
    let mut adapted = Vec::new();
    for member in members {
        let is_listed_linear =
            |name: &String| Listed::find(Some(name), member.loss).is_ok_and(Listed::is_linear);
        let is_linear = matches!(member.encoder, EncoderOptions::Linear { .. })
            && member.learner.iter().all(is_listed_linear);
        let is_plain = member.pattern.is_empty() && member.reads == Reads::All;
        if is_plain && !signals.others.is_empty() {
            adapted.push(Member { reads: Reads::Others, ..member.clone() });
        }
        let is_logistic = is_plain && member.loss == MainLoss::Softmax;
        if member.reads != Reads::All || (is_linear && !is_logistic) {
            adapted.push(member);
        }
    }
    adapted
}

/// Adds the candidates on each view, unless they are among the `members`. They learn from unlabelled rows only if they `may_spread`
/// labels, and from side data only if some of the members do.
pub fn add_for_signals(
    members: &mut Vec<Member>,
    inputs: &PooledInputs<'_>,
    options: &Options,
    may_spread: bool,
) {
    let Some(signals) = signals_of(inputs, options) else { return };
    let uses_side =
        inputs.rows.whole.side.is_some() && members.iter().any(|member| member.uses() == Uses::SideData);
    let has_classes = inputs.rows.target.classes().is_some();
    let spreads = may_spread && inputs.has_unlabelled_rows();

    let mut added = plain_members(signals, inputs);
    if has_classes && spreads {
        added.extend(CLUSTERED_VIEWS.map(self_trained));
    }
    if uses_side && has_classes && spreads && inputs.has_rows_for_kernel() {
        added.extend(taught_members());
    } else if uses_side {
        added.extend(ViewKind::ALL.map(with_predicted_side));
    }
    if uses_side && !has_classes && spreads {
        added.extend([ViewKind::Steps, ViewKind::Slope].map(distilled));
    }
    added.retain(|member| !members.iter().any(|other| other.is_same_model(member)));

    // That some columns are a curve is a guess, which is taken to hold as often as not.
    if !signals.has_columns() && !members.is_empty() {
        let [earlier, own] =
            [&*members, &added].map(|all| all.iter().map(|member| member.weight).sum::<f64>());
        added.iter_mut().for_each(|member| member.weight *= earlier / own);
    }
    members.extend(added);
}

fn ridge(view: ChosenView) -> Member {
    Member {
        encoder: EncoderOptions::linear(),
        loss: MainLoss::Squared,
        reads: Reads::View(view),
        weight: 1.0,
        ..Member::default()
    }
}

fn kernel(view: ChosenView) -> Member {
    Member { encoder: EncoderOptions::kernel_with(CENTRES, BANDWIDTH), ..ridge(view) }
}

fn plain_members(signals: &Signals, inputs: &PooledInputs<'_>) -> Vec<Member> {
    let has_others = !signals.others.is_empty();
    let mut members = Vec::new();
    for view in ViewKind::ALL.map(ChosenView::of) {
        members.push(ridge(view));
        if has_others {
            members.push(ridge(ChosenView { with_others: true, ..view }));
        }
        if inputs.has_rows_for_kernel() {
            members.push(kernel(ChosenView { with_others: has_others, ..view }));
        }
        if (2..=MAX_TRIED_ALONE).contains(&signals.count()) {
            members.extend(
                (0..signals.count()).map(|signal| ridge(ChosenView { signal: Some(signal), ..view })),
            );
        }
    }
    members
}

fn self_trained(kind: ViewKind) -> Member {
    Member {
        pattern: vec![Propagation::default().with_inputs(true).with_side(false).into()],
        learner: Some(SELF_TRAINED_PROBE.into()),
        loss: MainLoss::Softmax,
        ..ridge(ChosenView::of(kind))
    }
}

/// Classes pass to the unlabelled rows by way of the side data: through a teacher that sees it, and along a graph of neighbours in it.
fn taught_members() -> Vec<Member> {
    let makers: [Pattern; 2] = [
        Distillation::default().teacher(Teacher::Both).into(),
        Propagation::default().with_inputs(true).into(),
    ];
    let student = |maker: &Pattern, kind: ViewKind| Member {
        pattern: vec![maker.clone()],
        ..kernel(ChosenView::of(kind))
    };
    makers.iter().flat_map(|maker| CLUSTERED_VIEWS.map(|kind| student(maker, kind))).collect()
}

/// A view learns the numbers that a teacher reads from the side data, as a cheap instrument does from a reference. The other views gain
/// nothing by that.
fn distilled(kind: ViewKind) -> Member {
    Member { pattern: vec![Distillation::default().into()], ..ridge(ChosenView::of(kind)) }
}

/// A view, beside the side data that it predicts.
fn with_predicted_side(kind: ViewKind) -> Member {
    Member {
        pattern: vec![Direct::default().with_inputs(true).into()],
        procedure: Procedure::Decoupled,
        ..ridge(ChosenView::of(kind))
    }
}
