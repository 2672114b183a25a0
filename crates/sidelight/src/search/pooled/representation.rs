//! Representations learned with no labels, which serve many candidates and, where honest, every fold.

use std::ops::Range;
use std::sync::Arc;

use super::predicted_side::predicted_side;
use super::{Member, Options, PooledInputs};
use crate::data::limits::GROUP_ROWS;
use crate::encoder::{EncoderOptions, FittedEncoder, FittedExternal, Signals};
use crate::layout::Layout;
use crate::learners::{Encoded, Fold, PerFold, Ridge};
use crate::linear::{default_gamma, principal_components};
use crate::matrix::Matrix;
use crate::side::{
    MainLoss, Pattern, PatternKind, Problem, Procedure, Reads, SparseMap, Trained, default_width, kinds,
    train, train_student,
};
use crate::{Result, Run};

/// The share of its usual steps that the search's own dense network gets. More does no better in `benchmarks/tables.py`.
const CANDIDATE_EFFORT: f64 = 0.35;
/// The components of a view that a kernel reads, and the rows that they are found from. On the sets of `benchmarks/signals.py`, half as many
/// components lose 1.5%, and twice as many gain 0.5%.
const KERNEL_COMPONENTS: usize = 64;
const COMPONENT_ROWS: usize = 1500;

/// Whether `member` is a linear map of the features, or of their regression on the side data, and so reads the sparse view.
pub fn reads_sparse(member: &Member, problem: &Problem<'_>) -> bool {
    let shaping = member.shaping();
    problem.sparse.is_some()
        && matches!(member.encoder, EncoderOptions::Linear { .. })
        && member.learner.is_none()
        && matches!(member.reads, Reads::All | Reads::Others)
        && (member.side_learner.is_none() || shaping.is_empty())
        && (shaping.is_empty() || (SparseMap::suits(&shaping) && member.procedure == Procedure::Decoupled))
}

/// The part of `member` that needs no labels, if a closed-form or convex head on it is all that remains.
pub fn label_free_part(member: &Member, inputs: &PooledInputs<'_>) -> Option<Member> {
    let shaping = member.shaping();
    let needs_no_labels = if shaping.is_empty() {
        member.encoder.is_linear() || member.frozen
    } else {
        member.procedure == Procedure::Decoupled && !shaping.iter().any(Pattern::needs_labels)
    };
    if !needs_no_labels || !has_quick_head(member, &shaping, inputs) {
        return None;
    }
    let mut part = Member {
        procedure: Procedure::Decoupled,
        encoder: member.encoder.clone(),
        frozen: member.frozen,
        // A learner of the sparse view chooses its features itself.
        reads: if reads_sparse(member, &inputs.rows.whole) { Reads::All } else { member.reads },
        ..Member::default()
    };
    if matches!(&shaping[..], [Pattern { kind: PatternKind::Direct(_), .. }]) {
        part.side_learner.clone_from(&member.side_learner);
    }
    // Only a linear head can read a map of the sparse view, so the part must say if the head is another.
    if inputs.rows.whole.sparse.is_some() && part.side_learner.is_none() && !shaping.is_empty() {
        part.learner.clone_from(&member.learner);
    }
    Some(Member { pattern: shaping, ..part })
}

/// Whether the head of `member`, whose encoder these `shaping` patterns train, needs no gradient steps.
fn has_quick_head(member: &Member, shaping: &[Pattern], inputs: &PooledInputs<'_>) -> bool {
    let label_makers = member.pattern.len() - shaping.len();
    match label_makers {
        0 | 1 if member.has_own_learner() => true,
        0 => matches!(member.loss, MainLoss::Squared | MainLoss::Softmax),
        // The head is a student: ridge regression on all sampled rows, whose moments the folds share.
        1 => {
            let reads_columns = shaping.is_empty() && matches!(member.encoder, EncoderOptions::Linear { .. });
            let is_too_wide = reads_columns && inputs.rows.whole.features.columns() > Ridge::MAX_FEATURES;
            let shares_encoder = shaping.is_empty() || inputs.can_spare_labelled_rows;
            member.loss == MainLoss::Squared && shares_encoder && !is_too_wide && inputs.rows.has_all_labels()
        }
        _ => false,
    }
}

/// Trains a [`label_free_part`]. An encoder that has seen a row's side data flatters that row, so no fold gets one
/// that has seen the fold's.
pub fn learn_representation(
    part: &Member,
    inputs: &PooledInputs<'_>,
    options: &Options,
    run: &Run,
) -> Result<PerFold<Encoded>> {
    let features = &inputs.rows.sample.features;
    let encode = |encoder: FittedEncoder, losses| -> Result<Encoded> {
        Ok(Encoded {
            features: encoder.transform(features)?,
            layout: inputs.rows.whole.layout.clone().filter(|_| encoder.is_identity()),
            encoder: Arc::new(encoder),
            sparse: None,
            losses,
        })
    };
    let mut recipe = options.recipe(part);
    let is_open = options.encoder == EncoderOptions::Auto && options.pattern.is_none();
    if is_open && matches!(part.encoder, EncoderOptions::Dense { .. }) {
        recipe.effort *= CANDIDATE_EFFORT;
    }
    if let (true, EncoderOptions::External { module }) = (part.frozen, &part.encoder) {
        return frozen(FittedExternal::frozen(module, features, inputs.rows.whole.image)?, features, run)
            .map(PerFold::shared);
    }
    let chosen = chosen_features(part, &inputs.rows.whole)?;
    if let Some(ChosenFeatures { encoder, layout }) = chosen.clone().filter(|_| part.pattern.is_empty()) {
        let plain = Encoded { layout, ..encode(encoder, Vec::new())? };
        let is_kernel = matches!(part.encoder, EncoderOptions::Kernel { .. });
        return if is_kernel { with_kernel(plain, &recipe.encoder, run) } else { Ok(plain) }
            .map(PerFold::shared);
    }
    if part.pattern.is_empty() {
        return encode(recipe.encoder.fixed_features(features, &run.random("encoder"))?, Vec::new())
            .map(PerFold::shared);
    }
    let chosen_of_all =
        chosen.as_ref().map(|own| own.encoder.transform(&inputs.rows.whole.features)).transpose()?;
    let learn = |fold: &Fold| {
        if part.side_learner.is_some() {
            return predicted_side(part, inputs, options, fold, run);
        }
        if reads_sparse(part, &inputs.rows.whole) {
            let map = SparseMap::of_side(
                &inputs.rows.whole_without(fold),
                &part.pattern[0],
                part.encoder.width(),
                run,
            )?;
            let features = map.apply(&inputs.rows.sample);
            let encoder = Arc::new(FittedEncoder::Affine(map.dense));
            return Ok(Encoded { encoder, sparse: Some(map.sparse), ..Encoded::plain(features) });
        }
        let rows = inputs.rows.whole_without(fold);
        let Some((chosen, features)) = chosen.as_ref().zip(chosen_of_all.as_ref()) else {
            let trained = train(&rows, &recipe, run)?;
            return encode(trained.encoder, trained.losses);
        };
        let trained = train(&rows.with_features(features, chosen.layout.clone()), &recipe, run)?;
        encode(chosen.encoder.clone().then(trained.encoder), trained.losses)
    };
    if inputs.can_spare_labelled_rows {
        return learn(&inputs.all_labelled).map(PerFold::shared);
    }
    PerFold::each(&inputs.split.folds, learn)
}

/// The features that a member reads, if those are not all.
#[derive(Clone)]
pub struct ChosenFeatures {
    /// From all features to those.
    pub encoder: FittedEncoder,
    pub layout: Option<Arc<Layout>>,
}

/// Those of `member`, in this `problem`.
pub fn chosen_features(member: &Member, problem: &Problem<'_>) -> Result<Option<ChosenFeatures>> {
    let side_by_side = |features: &[Range<usize>], layout| ChosenFeatures {
        encoder: FittedEncoder::Beside(features.iter().cloned().map(FittedEncoder::Columns).collect()),
        layout,
    };
    let embeddings = problem.embeddings.as_deref();
    let signals = problem.signals.as_deref();
    Ok(match member.reads {
        Reads::All => None,
        Reads::Embeddings => embeddings
            .filter(|embeddings| !embeddings.others.is_empty() || signals.is_some())
            .map(|embeddings| side_by_side(&embeddings.own, None)),
        Reads::Others => (embeddings.map(|own| &own.others).or(signals.map(|own| &own.others)))
            .filter(|others| !others.is_empty())
            .map(|others| side_by_side(&others.features, Some(others.layout.clone()))),
        Reads::View(view) => {
            let encoder = signals.ok_or_else(|| Signals::lacks(view))?.encoder(view)?;
            Some(ChosenFeatures { encoder, layout: None })
        }
    })
}

/// The features of a `kernel` on the `chosen` ones. It measures distances on their leading components, where noise is least.
fn with_kernel(chosen: Encoded, kernel: &EncoderOptions, run: &Run) -> Result<Encoded> {
    let mut encoder = Arc::unwrap_or_clone(chosen.encoder);
    let mut features = chosen.features;
    if features.columns() > KERNEL_COMPONENTS {
        let sample = features.take_rows(&run.random("components").sample(features.rows(), COMPONENT_ROWS));
        // There are five rows for each component, so that none shows a single row.
        let (components, _) =
            principal_components(&sample, KERNEL_COMPONENTS.min(sample.rows() / GROUP_ROWS).max(1), run)?;
        features = components.apply(&features);
        encoder = encoder.then(FittedEncoder::Affine(components));
    }
    let kernel = kernel.fixed_features(&features, &run.random("encoder"))?;
    let features = kernel.transform(&features)?;
    Ok(Encoded { encoder: Arc::new(encoder.then(kernel)), ..Encoded::plain(features) })
}

/// What a `module` makes of the `features`, at a mean variance of 1. One scale keeps the distances that it was trained to give.
fn frozen(module: FittedExternal, features: &Matrix, run: &Run) -> Result<Encoded> {
    let module = FittedEncoder::External(module);
    let mut encoded = Matrix::default();
    for rows in crate::linear::blocks(features.rows(), 256) {
        run.check()?;
        let block = module.transform(&features.view().row_range(rows).to_matrix())?;
        if encoded.rows() == 0 { encoded = block } else { encoded.append_rows(&block) }
    }
    let factor = (default_gamma(&encoded) * encoded.columns() as f32).sqrt();
    encoded.scale(factor);
    let encoder = module.then(FittedEncoder::Scale(std::iter::repeat_n(factor, encoded.columns()).collect()));
    Ok(Encoded { encoder: Arc::new(encoder), ..Encoded::plain(encoded) })
}

/// Learns a representation alone, as [`fit_encoder`](crate::fit_encoder) describes. It returns the options that it settled on too.
pub fn learn_encoder(problem: &Problem<'_>, options: &Options, run: &Run) -> Result<(Trained, Options)> {
    let mut options = options.clone();
    let patterns = options.pattern.get_or_insert_with(|| match (&problem.side, &problem.sequence) {
        (Some(_), _) => vec![kinds::MultiTask::default().into()],
        (None, Some(_)) => vec![kinds::SlowFeatures::default().into()],
        (None, None) => Vec::new(),
    });
    let default_width = default_width(patterns);
    if patterns.is_empty() && problem.target.is_none() {
        let fixed = options
            .encoder_of(&options.member())
            .fixed_features(&problem.features, &run.random("encoder"))?;
        let width = options.encoder.width().unwrap_or(default_width);
        let (components, _) = principal_components(&*fixed.apply(&problem.features)?, width, run)?;
        let encoder = fixed.then(FittedEncoder::Affine(components));
        return Ok((Trained { encoder, head: None, losses: Vec::new() }, options));
    }
    if options.encoder == EncoderOptions::Auto && problem.image.is_none() && problem.side.is_some() {
        options.encoder = EncoderOptions::dense([128, default_width], 0.0);
    }
    Ok((train_student(problem, &options.recipe(&options.member()), run)?, options))
}

/// The encoder that `options` name, if that is the direct pattern on the sparse view.
pub fn learn_sparse_encoder(
    problem: &Problem<'_>,
    options: &Options,
    run: &Run,
) -> Result<Option<SparseMap>> {
    let member = Member { procedure: Procedure::Decoupled, ..options.member() };
    match &member.pattern[..] {
        [only] if !only.makes_labels() && reads_sparse(&member, problem) => {
            SparseMap::of_side(problem, only, member.encoder.width(), run).map(Some)
        }
        _ => Ok(None),
    }
}
