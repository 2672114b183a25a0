//! Did the side data help?

mod arm;
mod details;
mod halved;
mod transformed;

use std::collections::HashSet;

use self::arm::{Arm, Nested, validate};
use super::judge::{Judge, MIN_LABELS, familiar_scoring, undecided};
use super::{AssessOptions, Assessment, Role, Subject, Verdict, Worth, placebo};
use crate::data::{MISSING, TargetCoding};
use crate::encoder::EncoderOptions;
use crate::fit::{Coded, Dataset};
use crate::learners::{Fold, TrainingRows};
use crate::matrix::Matrix;
use crate::search::{
    ChosenSide, Member, Outcome, SideCandidates, SideInputs, SideOptions, Uses, conclude_side, controls,
    reason_dropped, search_side, side_candidates,
};
use crate::side::{PatternKind, Problem};
use crate::uncertainty::Holdout;
use crate::{Error, Result, Run, ensure};

/// The unlabelled rows on which the refitted models are compared.
const COMPARED_ROWS: usize = 2000;

/// Measures what side data adds to the model that `options` describe.
///
/// The labelled rows are held out fold by fold, and every choice that the search makes is made again
/// without the fold. The model is compared on the same rows with a tuned plain model, with unlabelled
/// rows alone, and with itself on shuffled side data.
///
/// ```
/// use sidelight::{AssessOptions, Labels, Run, SideData, SideOptions, Table, Verdict, assess_side};
///
/// let wave = |speed: f64| (0..120).map(move |row| (speed * f64::from(row)).sin());
/// let inputs = Table::from_f64(wave(1.0).collect::<Vec<_>>(), 120, 1)?;
/// let unrelated = Table::from_f64(wave(2.7).collect::<Vec<_>>(), 120, 1)?;
/// let labels = Labels::Numbers(wave(1.0).zip(wave(0.3)).map(|(signal, noise)| signal + noise).collect());
///
/// let data = SideData::new(&inputs).labels(&labels).side(&unrelated);
/// let assessment = assess_side(&data, &SideOptions::default(), &AssessOptions::default(), &Run::new())?;
/// assert_eq!(assessment.verdict, Verdict::NoEvidence);
/// # Ok::<(), sidelight::Error>(())
/// ```
pub fn assess_side(
    data: &Dataset<'_>,
    options: &SideOptions,
    assess: &AssessOptions,
    run: &Run,
) -> Result<Assessment> {
    options.check()?;
    assess.check()?;
    run.install(|| {
        let coded = Coded::new(data, options, run)?;
        let coding = coded
            .coding
            .as_ref()
            .ok_or_else(|| Error::Input("an assessment needs labels; give some".into()))?;
        let problem = coded.problem();
        let options = &options.for_labels(&problem, coding);
        let has_pattern =
            options.blend.is_some() || options.pattern.as_ref().is_some_and(|list| !list.is_empty());
        ensure!(
            has_pattern || problem.side.is_some() || problem.sequence.is_some(),
            Input,
            "there is nothing to assess; give side data, or a task for each row"
        );
        let asked = as_asked(&problem, assess.holdout)?;
        let inputs =
            SideInputs::new(asked.as_ref().unwrap_or(&problem), options, run)?.with_folds(assess.folds, run);
        let (mut assessment, chosen) = match too_few(&inputs) {
            Some(why) => {
                let scoring = options.scoring.resolve(&inputs.rows.target)?;
                (
                    undecided(
                        Subject::SideData,
                        [scoring, familiar_scoring(coding)],
                        (inputs.holdout(), false),
                        why,
                    ),
                    None,
                )
            }
            None if assess.transform.is_some() => {
                (transformed::compare(data, &inputs, coding, options, assess, run)?, None)
            }
            None => compare(&inputs, coding, options, assess, run)?,
        };
        let chosen = chosen
            .filter(|_| asked.is_none())
            .map_or_else(|| search_side(&problem, coding, options, run), Ok)?;
        let model = coded.model(chosen, options);
        assessment.projection = details::projection(&model, &inputs, coding, run)?;
        assessment.model = Some(model.into());
        Ok(assessment)
    })
}

/// The rows without the groups, the times or the order that would hold out something else, if they have any.
fn as_asked<'a>(problem: &'a Problem<'_>, holdout: Holdout) -> Result<Option<Problem<'a>>> {
    let (has_groups, has_time, has_sequence) =
        (problem.groups.is_some(), problem.time.is_some(), problem.sequence.is_some());
    let missing = match holdout {
        Holdout::Auto => return Ok(None),
        Holdout::Tasks => Some("a model of many tasks, with each row's task"),
        Holdout::Groups => (!has_groups && !has_sequence).then_some("groups"),
        Holdout::Stretches => (!has_sequence && (has_groups || has_time)).then_some("a sequence"),
        Holdout::Later if !has_time => Some("each row's time"),
        _ => has_sequence.then_some("rows that are in no sequence"),
    };
    if let Some(missing) = missing {
        return Err(Error::Options(format!(
            "holdout \"{holdout}\" needs {missing}; give that, or leave holdout out"
        )));
    }
    Ok(match holdout {
        Holdout::Rows if has_groups || has_time || problem.reach.is_some() => {
            Some(Problem { groups: None, time: None, reach: None, ..problem.view() })
        }
        Holdout::Stretches if !has_sequence && problem.reach.is_none() => {
            Some(Problem { reach: Some(0.0), ..problem.view() })
        }
        Holdout::Later if has_groups => Some(Problem { groups: None, ..problem.view() }),
        _ => None,
    })
}

/// The judge of the rows that these folds hold out.
fn judge(inputs: &SideInputs<'_>, coding: &TargetCoding, options: &SideOptions) -> Result<Judge> {
    let (folds, scoring) = (inputs.split.all_folds(), options.scoring.resolve(&inputs.rows.target)?);
    Ok(Judge::new(inputs.held_out(&folds), scoring, coding, folds.len(), inputs.holdout(), false))
}

fn too_few(inputs: &SideInputs<'_>) -> Option<String> {
    let (labelled, needed) = (inputs.rows.labelled(), MIN_LABELS.max(2 * inputs.rows.target.outputs()));
    if labelled < needed {
        Some(format!("{labelled} labels are too few to judge; label at least {needed} rows, and better 50."))
    } else {
        (inputs.split.folds.len() < 2).then(|| {
            "All labels are in one group, so none can be held out; label rows of other groups.".into()
        })
    }
}

/// The validated candidates that are among `wanted`.
fn pick<'a>(outcomes: &'a [Outcome<Nested<'a>>], wanted: &[Member]) -> Vec<&'a Nested<'a>> {
    outcomes
        .iter()
        .flatten()
        .filter(|nested| wanted.iter().any(|member| member.is_same_model(&nested.member)))
        .collect()
}

fn listed(inputs: &SideInputs<'_>, options: &SideOptions, run: &Run) -> Result<SideCandidates> {
    match &options.blend {
        Some(blend) => Ok(SideCandidates { members: blend.members.clone(), side_left_out: None }),
        None => side_candidates(inputs, options, run),
    }
}

/// Also returns the model on all labels, if the folds already hold all that it needs.
fn compare(
    inputs: &SideInputs<'_>,
    coding: &TargetCoding,
    options: &SideOptions,
    assess: &AssessOptions,
    run: &Run,
) -> Result<(Assessment, Option<ChosenSide>)> {
    let own = listed(inputs, options, run)?;
    // The controls are always tuned in full, however little training the model itself was given.
    let usual =
        SideOptions { effort: options.effort, retain_rows: options.retain_rows, ..SideOptions::default() };
    let mut without_side = controls(inputs, &usual);
    if options.learner.is_nonlinear()
        || (options.encoder != EncoderOptions::Auto && !options.encoder.is_linear())
    {
        without_side.extend(controls(inputs, options));
    }
    let mut members = own.members.clone();
    members.extend(
        without_side
            .iter()
            .filter(|control| !own.members.iter().any(|member| member.is_same_model(control)))
            .cloned(),
    );
    let chosen_among = |member: &Member| own.members.len() > 1 || member.uses() != Uses::SideData;
    let searches = own.members.len() > 1 && options.blend.is_none();
    let outcomes = validate(&members, inputs, options, chosen_among, true, run)?;
    let arm = |wanted: &[Member]| {
        let picked = pick(&outcomes, wanted);
        let failure = |(member, outcome): (&Member, &Outcome<_>)| {
            outcome
                .as_ref()
                .err()
                .filter(|_| member.is_same_model(&wanted[0]))
                .map(|error| reason_dropped(error))
        };
        let why = || members.iter().zip(&outcomes).find_map(failure).unwrap_or_default();
        ensure!(!picked.is_empty(), Input, "a model could not be fitted in every fold: {}", why());
        Ok(Arm::new(picked, inputs, options.scoring))
    };
    let plain_members: Vec<Member> =
        without_side.iter().filter(|member| member.uses() == Uses::Labels).cloned().collect();
    let (model, plain) = (arm(&own.members)?, arm(&plain_members)?);

    let mut arms = vec![(Role::Model, model.scores()), (Role::Plain, plain.scores())];
    if without_side.len() > plain_members.len() {
        arms.push((Role::UnlabelledRows, arm(&without_side)?.scores()));
    }
    arms.extend(placebo_scores(inputs, options, &outcomes, run)?.map(|scores| (Role::Placebo, scores)));
    let rows = &inputs.rows;
    let split = |fold: &Fold| (rows.whole.in_table(baseline_rows(rows, fold)), rows.in_table(&fold.scored));
    arms.extend(
        assess
            .baseline_scores(inputs.split.folds.iter().map(split), coding)?
            .map(|scores| (Role::Baseline, scores)),
    );

    let mut judge = judge(inputs, coding, options)?.with_half(halved::scores_with_half(&model, inputs, run)?);
    let unlabelled: Vec<usize> =
        (0..rows.target.rows()).filter(|&row| !rows.target.is_labelled(row)).take(COMPARED_ROWS).collect();
    if unlabelled.len() >= MIN_LABELS {
        let [of_model, of_plain] =
            [&model, &plain].map(|arm| arm.refitted_scores(&unlabelled, options.scoring));
        judge = judge.with_refits([&arms[0].1, &arms[1].1], [&of_model?, &of_plain?]);
    }
    let mut assessment = judge.conclude(Subject::SideData, &arms);
    if assess.details {
        assessment.curve = details::curve(&model, &plain, inputs, &judge, run)?;
    }
    if assess.details && assessment.verdict == Verdict::Helps {
        assessment.columns = details::columns(&model, &plain, inputs, options, &judge, run)?;
        assessment.worth = details::worth(&assessment.curve);
    }
    if let Some(Worth { labels_with, labels_without, or_fewer }) = assessment.worth {
        let fewer = if or_fewer { ", perhaps fewer," } else { "" };
        assessment.summary +=
            &format!(" With it, about {labels_with} labels{fewer} do the work of {labels_without} without.");
    }

    let results: Vec<_> = outcomes[..own.members.len()]
        .iter()
        .filter_map(|outcome| match outcome {
            Ok(nested) => Some(Ok((&nested.outer, nested.fitted.as_ref()?))),
            Err(error) => Some(Err(&**error)),
        })
        .collect();
    Ok((assessment, searches.then(|| conclude_side(&own, &results, inputs, coding, options)).transpose()?))
}

/// The rows that a baseline learns from in this `fold`: the labelled ones that the model has, with their copies.
fn baseline_rows(rows: &TrainingRows<'_>, fold: &Fold) -> Vec<usize> {
    let seen = rows.widen(&rows.target.hiding(&fold.withheld));
    let (Some(copies), Some(given)) = (&rows.whole.copies, &rows.whole.target) else {
        return seen.labelled();
    };
    let mut sets: HashSet<u32> = seen.labelled().into_iter().map(|row| copies[row].set).collect();
    sets.remove(&MISSING);
    let is_seen =
        |&row: &usize| seen.is_labelled(row) || (!fold.hidden[row] && sets.contains(&copies[row].set));
    given.labelled().into_iter().filter(is_seen).collect()
}

/// The whole search again on shuffled side data; `None` if no candidate can be fitted to it, or if
/// what the patterns know is in their options and cannot be shuffled.
fn placebo_scores(
    inputs: &SideInputs<'_>,
    options: &SideOptions,
    real: &[Outcome<Nested<'_>>],
    run: &Run,
) -> Result<Option<Matrix>> {
    if options.pattern.iter().flatten().any(|pattern| matches!(pattern.kind, PatternKind::LabelDistance(_))) {
        return Ok(None);
    }

    let problem = placebo::placebo(&inputs.rows.whole, &mut run.random("placebo"))?;
    let own_inputs = inputs.of_other(&problem);
    let members = listed(&own_inputs, options, run)?.members;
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
    Ok((!members.is_empty()).then(|| Arm::new(members, inputs, options.scoring).scores()))
}
