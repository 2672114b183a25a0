//! Scores the arms of one model for all rows by nested validation. What needs no labels is prepared once, and each candidate is
//! fitted once for all the arms that have it.

mod blend;
mod details;

pub use details::projection;

use self::blend::{Blended, Nested, validate};
use super::judge::MIN_LABELS;
use super::study::Study;
use super::{Assessment, Role, Subject, Verdict, Worth, placebo};
use crate::encoder::EncoderOptions;
use crate::matrix::Matrix;
use crate::search::{
    ChosenPooled, Member, Options, Outcome, PooledInputs, Uses, conclude_pooled, controls, pooled_candidates,
    reason_dropped,
};
use crate::side::PatternKind;
use crate::{Result, Run, ensure};

/// The unlabelled rows on which the refitted models are compared.
const COMPARED_ROWS: usize = 2000;

/// The assessment, and the model on all labels if the folds already hold all that it needs.
pub fn compare(
    mut study: Study<'_>,
    inputs: &PooledInputs<'_>,
    options: &Options,
    run: &Run,
) -> Result<(Assessment, Option<ChosenPooled>)> {
    let own = listed(inputs, options, run)?;
    let without_side = control_members(inputs, options);
    let mut members = own.clone();
    for control in &without_side {
        if !own.iter().any(|member| member.is_same_model(control)) {
            members.push(control.clone());
        }
    }
    let chosen_among = |member: &Member| own.len() > 1 || member.uses() != Uses::SideData;
    let outcomes = validate(&members, inputs, options, chosen_among, true, run)?;
    let blend_of = |wanted: &[Member]| {
        let picked = pick(&outcomes, wanted);
        let first = members.iter().position(|member| member.is_same_model(&wanted[0]));
        let why =
            || first.and_then(|first| outcomes[first].as_ref().err()).map(|error| reason_dropped(error));
        ensure!(
            !picked.is_empty(),
            Input,
            "a model could not be fitted in every fold: {}",
            why().unwrap_or_default()
        );
        Ok(Blended::new(picked, inputs, options.scoring))
    };
    let plain_members: Vec<Member> =
        without_side.iter().filter(|member| member.uses() == Uses::Labels).cloned().collect();
    let model = blend_of(&own)?;
    let plain = blend_of(&plain_members)?;

    let mut scores = vec![(Role::Model, model.scores()), (Role::Plain, plain.scores())];
    if without_side.len() > plain_members.len() {
        scores.push((Role::UnlabelledRows, blend_of(&without_side)?.scores()));
    }
    scores.extend(placebo_scores(inputs, options, &outcomes, run)?.map(|scores| (Role::Placebo, scores)));

    study.judge.with_half = details::scores_with_half(&model, inputs, run)?;
    let labels = &inputs.rows.target;
    let unlabelled: Vec<usize> =
        (0..labels.rows()).filter(|&row| !labels.is_labelled(row)).take(COMPARED_ROWS).collect();
    if unlabelled.len() >= MIN_LABELS {
        let of_model = model.refitted_scores(&unlabelled, options.scoring)?;
        let of_plain = plain.refitted_scores(&unlabelled, options.scoring)?;
        study.judge = study.judge.with_refits([&scores[0].1, &scores[1].1], [&of_model, &of_plain]);
    }
    let mut assessment = study.conclude(Subject::SideData, scores)?;
    if study.how.details {
        assessment.curve = details::curve(&model, &plain, inputs, &study.judge, run)?;
    }
    if study.how.details && assessment.verdict == Verdict::Helps {
        assessment.columns = details::columns(&model, &plain, inputs, options, &study.judge, run)?;
        assessment.worth = details::worth(&assessment.curve);
    }
    if let Some(Worth { labels_with, labels_without, or_fewer }) = assessment.worth {
        let fewer = if or_fewer { ", perhaps fewer," } else { "" };
        assessment.summary +=
            &format!(" With it, about {labels_with} labels{fewer} do the work of {labels_without} without.");
    }

    if own.len() == 1 || options.blend.is_some() {
        return Ok((assessment, None));
    }
    let results = outcomes[..own.len()].iter().filter_map(|outcome| match outcome {
        Ok(nested) => Some(Ok((&nested.outer, nested.fitted.as_ref()?))),
        Err(error) => Some(Err(&**error)),
    });
    let chosen = conclude_pooled(&own, &results.collect::<Vec<_>>(), inputs, study.coding, options)?;
    Ok((assessment, Some(chosen)))
}

/// The candidates that use no side data. They are always tuned in full, however little training the model itself was given.
fn control_members(inputs: &PooledInputs<'_>, options: &Options) -> Vec<Member> {
    let usual = Options { effort: options.effort, retain_rows: options.retain_rows, ..Options::default() };
    let mut members = controls(inputs, &usual);
    let has_network = options.encoder != EncoderOptions::Auto && !options.encoder.is_linear();
    if options.learner.is_nonlinear() || has_network {
        members.extend(controls(inputs, options));
    }
    members
}

/// The validated candidates that are among `wanted`.
fn pick<'a>(outcomes: &'a [Outcome<Nested<'a>>], wanted: &[Member]) -> Vec<&'a Nested<'a>> {
    outcomes
        .iter()
        .flatten()
        .filter(|nested| wanted.iter().any(|member| member.is_same_model(&nested.member)))
        .collect()
}

fn listed(inputs: &PooledInputs<'_>, options: &Options, run: &Run) -> Result<Vec<Member>> {
    options
        .pooled_blend()
        .map_or_else(|| pooled_candidates(inputs, options, run), |blend| Ok(blend.members.clone()))
}

/// The whole search again on shuffled side data; `None` if no candidate can be fitted to it, or if
/// what the patterns know is in their options and cannot be shuffled.
fn placebo_scores(
    inputs: &PooledInputs<'_>,
    options: &Options,
    real: &[Outcome<Nested<'_>>],
    run: &Run,
) -> Result<Option<Matrix>> {
    if options.pattern.iter().flatten().any(|pattern| matches!(pattern.kind, PatternKind::LabelDistance(_))) {
        return Ok(None);
    }

    let problem = placebo::placebo(&inputs.rows.whole, &mut run.random("placebo"))?;
    let own_inputs = inputs.of_other(&problem);
    let members = listed(&own_inputs, options, run)?;
    let (with_side, without): (Vec<_>, Vec<_>) =
        members.iter().cloned().partition(|member| member.uses() == Uses::SideData);
    let outcomes = match with_side.is_empty() {
        true => Vec::new(),
        false => {
            validate(&with_side, &own_inputs, options, |_| members.len() > 1, false, run).unwrap_or_default()
        }
    };
    run.check()?;
    let members: Vec<_> = pick(real, &without).into_iter().chain(outcomes.iter().flatten()).collect();
    Ok((!members.is_empty()).then(|| Blended::new(members, inputs, options.scoring).scores()))
}
