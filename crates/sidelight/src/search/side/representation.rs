//! Representations learned with no labels, which serve many candidates and, where honest, every fold.

use std::sync::Arc;

use super::{Member, SideInputs, SideOptions};
use crate::encoder::{EncoderOptions, FittedEncoder};
use crate::learners::{Encoded, Fold, PerFold, Ridge};
use crate::linear::principal_components;
use crate::side::{
    MainLoss, Pattern, Problem, Procedure, SparseMap, Trained, default_width, kinds, train, train_student,
};
use crate::{Result, Run};

/// Whether `member` is a linear map of the features, or of their regression on the side data, and so reads the sparse view.
pub fn reads_sparse(member: &Member, problem: &Problem<'_>) -> bool {
    let shaping: Vec<Pattern> =
        member.pattern.iter().filter(|pattern| !pattern.makes_labels()).cloned().collect();
    problem.sparse.is_some()
        && matches!(member.encoder, EncoderOptions::Linear { .. })
        && member.learner.is_none()
        && (shaping.is_empty() || (SparseMap::suits(&shaping) && member.procedure == Procedure::Decoupled))
}

/// The part of `member` that needs no labels, if a closed-form or convex head on it is all that remains.
pub fn label_free_part(member: &Member, inputs: &SideInputs<'_>) -> Option<Member> {
    let pattern: Vec<Pattern> =
        member.pattern.iter().filter(|pattern| !pattern.makes_labels()).cloned().collect();
    let is_fixed = match pattern.is_empty() {
        true => member.encoder.is_linear(),
        false => member.procedure == Procedure::Decoupled && !pattern.iter().any(Pattern::needs_labels),
    };
    let has_quick_head = match member.pattern.len() - pattern.len() {
        0 => matches!(member.loss, MainLoss::Squared | MainLoss::Softmax),
        1 => {
            let is_shared = pattern.is_empty() || inputs.can_spare_labelled_rows;
            let is_narrow = !matches!(member.encoder, EncoderOptions::Linear { .. })
                || !pattern.is_empty()
                || inputs.rows.whole.features.columns() <= Ridge::MAX_FEATURES;
            member.loss == MainLoss::Squared && is_shared && is_narrow && inputs.rows.has_all_labels()
        }
        _ => false,
    };
    let encoder = member.encoder.clone();
    (is_fixed && has_quick_head).then(|| Member {
        pattern,
        procedure: Procedure::Decoupled,
        encoder,
        ..Member::default()
    })
}

/// Trains a [`label_free_part`]. An encoder that has seen a row's side data flatters that row, so no fold gets one
/// that has seen the fold's.
pub fn learn_representation(
    part: &Member,
    inputs: &SideInputs<'_>,
    options: &SideOptions,
    run: &Run,
) -> Result<PerFold<Encoded>> {
    let features = &inputs.rows.sample.features;
    let encode = |encoder: FittedEncoder, losses| {
        Ok(Encoded {
            features: encoder.transform(features)?,
            encoder: Arc::new(encoder),
            sparse: None,
            losses,
        })
    };
    let recipe = options.recipe(part);
    if part.pattern.is_empty() {
        return encode(recipe.encoder.fixed_features(features, &run.random("encoder"))?, Vec::new())
            .map(PerFold::shared);
    }
    let learn = |fold: &Fold| {
        if reads_sparse(part, &inputs.rows.whole) {
            let map = SparseMap::of_side(
                &inputs.rows.whole_without(fold),
                &part.pattern[0],
                part.encoder.width(),
                run,
            )?;
            let (features, encoder) =
                (map.apply(&inputs.rows.sample), Arc::new(FittedEncoder::Affine(map.dense)));
            return Ok(Encoded { encoder, sparse: Some(map.sparse), features, losses: Vec::new() });
        }
        let trained = train(&inputs.rows.whole_without(fold), &recipe, run)?;
        encode(trained.encoder, trained.losses)
    };
    match inputs.can_spare_labelled_rows {
        true => learn(&inputs.all_labelled).map(PerFold::shared),
        false => PerFold::each(&inputs.split.folds, learn),
    }
}

/// Learns a representation alone, as [`fit_encoder`](crate::fit_encoder) describes. It returns the options that it settled on too.
pub fn learn_encoder(
    problem: &Problem<'_>,
    options: &SideOptions,
    run: &Run,
) -> Result<(Trained, SideOptions)> {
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
    options: &SideOptions,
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
