//! The search behind "auto" for side models: try a few unlike candidates, and average them by
//! validation on the labelled rows.

mod assemble;
mod candidates;
mod learner;
mod mix;
mod per_fold;
mod plan;
mod representation;
mod screen;
mod student;
mod summary;
mod trials;

pub(crate) use candidates::{Candidates, candidates, controls, pattern_for_one_network, uses};
pub(crate) use learner::{Fitted, Learner};
pub(crate) use mix::Mix;
pub(crate) use plan::Plan;
pub(crate) use trials::{Outcome, cross_validate, held_out, reason_dropped, try_all};

use crate::data::TargetCoding;
use crate::matrix::Matrix;
use crate::side::labelling::teach;
use crate::side::{Problem, Trained};
use crate::{Blend, Error, MainLoss, Member, Result, Run, Search, SideOptions};

/// The factor that turns least-squares scores of classes into logits, when no row can be held out to fit it.
const USUAL_SHARPNESS: f32 = 5.0;

/// A fitted model, and how it came about.
pub struct Chosen {
    /// The model. Its head is always there.
    pub trained: Trained,
    /// The options that fit it again with no search.
    pub recipe: SideOptions,
    /// The search, if there was one.
    pub search: Option<Search>,
}

/// Fits the model that `options` name, searching over whatever they leave open. `problem` has labels.
pub fn choose(
    problem: &Problem<'_>,
    coding: &TargetCoding,
    options: &SideOptions,
    run: &Run,
) -> Result<Chosen> {
    let plan = Plan::new(problem, options.effort, run)?;
    options.scoring.resolve(&plan.target)?;
    if let Some(blend) = &options.blend {
        return refit(blend, &plan, options, run);
    }
    let listed = candidates(&plan, options, run)?;
    if let [only] = &listed.members[..] {
        let Member { pattern, procedure, encoder, loss, .. } = only.clone();
        let recipe = SideOptions { pattern: Some(pattern), procedure, encoder, loss, ..options.clone() };
        return Ok(Chosen { trained: teach(problem, &options.recipe(only), run)?, recipe, search: None });
    }
    let count = fold_count(&listed.members, &plan);
    let plan = plan.with_folds(count, run);
    let folds: Vec<usize> = (0..plan.folds.len()).collect();
    let outcomes = try_all(&listed.members, &plan, options, run, |learner, run| {
        Ok((cross_validate(&learner, &plan, &folds, &plan.target, run)?, learner.finish(&plan, run)?))
    })?;
    let borrowed = outcomes
        .iter()
        .map(|outcome| outcome.as_ref().map(|(scores, fitted)| (scores, fitted)).map_err(|error| &**error));
    conclude(&listed, &borrowed.collect::<Vec<_>>(), &plan, coding, options)
}

/// Blends the candidates, given each one's held-out scores and its fit to all labels. At least one has them.
pub(crate) fn conclude(
    listed: &Candidates,
    outcomes: &[Result<(&Matrix, &Fitted), &Error>],
    plan: &Plan<'_>,
    coding: &TargetCoding,
    options: &SideOptions,
) -> Result<Chosen> {
    let folds: Vec<usize> = (0..plan.folds.len()).collect();
    let survivors =
        listed.members.iter().zip(outcomes).filter_map(|(member, outcome)| Some((member, outcome.ok()?)));
    let (members, results): (Vec<&Member>, Vec<_>) = survivors.unzip();
    let scores: Vec<&Matrix> = results.iter().map(|&(scores, _)| scores).collect();
    let priors: Vec<f32> = members.iter().map(|member| member.weight as f32).collect();
    let held_out = (!folds.is_empty()).then(|| held_out(plan, &folds));
    let mix = match &held_out {
        Some(held_out) => Mix::fit(&scores, &priors, held_out, options.scoring),
        None => {
            let sharpened = |member: &&Member| member.loss == MainLoss::Squared && plan.target.outputs() > 1;
            let usual = |member| if sharpened(member) { USUAL_SHARPNESS } else { 1.0 };
            Mix::unvalidated(&priors, &members.iter().map(usual).collect::<Vec<_>>())
        }
    };

    let kept = || (0..members.len()).filter(|&position| mix.shares[position] > 0.0);
    let weighted =
        |position: usize| Member { weight: mix.factors[position].into(), ..members[position].clone() };
    let blend = Blend { members: kept().map(weighted).collect(), prior_weight: mix.prior_weight.into() };
    let trained = assemble::assemble(&blend, kept().map(|position| results[position].1), plan);
    let all_scores: Vec<_> = outcomes.iter().map(|outcome| outcome.map(|(scores, _)| scores)).collect();
    let search =
        summary::summarise(listed, &all_scores, &mix, held_out.as_ref(), plan, coding, options.scoring)?;
    let recipe = SideOptions { blend: Some(blend), time_limit: None, ..options.clone() };
    Ok(Chosen { trained, recipe, search: Some(search) })
}

/// Few labels need many folds, so that each fit sees nearly all of them; training afresh in each fold needs few.
fn fold_count(members: &[Member], plan: &Plan<'_>) -> usize {
    let retrained = |member: &&Member| {
        Learner::fixed_part(member, plan)
            .is_none_or(|part| !part.pattern.is_empty() && !plan.can_spare_labelled_rows())
    };
    let networks = members.iter().filter(retrained).any(|member| !member.encoder.is_linear());
    match plan.labelled() {
        1500.. => 3,
        _ if networks && plan.whole.image.is_some() => 3,
        150.. => 5,
        _ if networks => 5,
        _ => 10,
    }
}

fn refit(blend: &Blend, plan: &Plan<'_>, options: &SideOptions, run: &Run) -> Result<Chosen> {
    let untimed = SideOptions { time_limit: None, ..options.clone() };
    let outcomes = try_all(&blend.members, plan, &untimed, run, |learner, run| learner.finish(plan, run))?;
    let failed =
        |error| Error::Input(format!("a member of the blend cannot be fitted to this data: {error}"));
    let fitted = outcomes.into_iter().collect::<Result<Vec<_>, _>>().map_err(failed)?;
    Ok(Chosen { trained: assemble::assemble(blend, fitted.iter(), plan), recipe: untimed, search: None })
}
