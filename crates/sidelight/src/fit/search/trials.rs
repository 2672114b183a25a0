//! Runs many candidates side by side, sharing what they have in common. One that fails is set aside.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::learner::{Learner, log_shares};
use super::mix::HeldOut;
use super::plan::Plan;
use super::representation::Representation;
use crate::data::Target;
use crate::linear::map_blocks;
use crate::matrix::Matrix;
use crate::{Error, Member, Result, Run, SideOptions};

/// What came of a candidate, or why it was dropped.
pub type Outcome<T> = Result<T, Arc<Error>>;

/// Prepares each member and calls `work` on it. Only an interruption, or a fault in the caller's own
/// code, ends them all. A member's random numbers depend on what it is, not on its place in the list.
pub fn try_all<T: Send>(
    members: &[Member],
    plan: &Plan<'_>,
    options: &SideOptions,
    run: &Run,
    work: impl Fn(Learner, &Run) -> Result<T> + Sync,
) -> Result<Vec<Outcome<T>>> {
    let limit = options.time_limit.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
    let parts: Vec<Option<Member>> = members.iter().map(|member| Learner::fixed_part(member, plan)).collect();
    let mut families: Vec<Vec<usize>> = Vec::new();
    for (position, part) in parts.iter().enumerate() {
        match families.iter_mut().find(|family| part.is_some() && parts[family[0]] == *part) {
            Some(family) => family.push(position),
            None => families.push(vec![position]),
        }
    }
    let done = AtomicUsize::new(0);
    run.report("trying candidates", 0, members.len())?;
    let try_family = |family: &[usize]| {
        // The first candidate is the cheapest, and runs whatever the time.
        let run_of = |member: &Member, first: bool| {
            let name = serde_json::to_string(&Member { weight: 0.0, ..member.clone() }).unwrap_or_default();
            run.part(&name, 0).until(deadline.filter(|_| !first))
        };
        let learn = |part: &Member| {
            let run = run_of(part, family[0] == 0);
            run.check()
                .and_then(|()| Representation::learn(part, plan, options, &run))
                .map(Arc::new)
                .map_err(Arc::new)
        };
        let representation = parts[family[0]].as_ref().map(learn).transpose();
        map_blocks(family.len(), 1, |place| {
            let position = family[place.start];
            let (member, own) = (&members[position], run_of(&members[position], position == 0));
            let outcome = representation.clone().and_then(|representation| {
                let learner =
                    own.check().and_then(|()| Learner::new(member, representation, plan, options, &own));
                learner.and_then(|learner| work(learner, &own)).map_err(Arc::new)
            });
            _ = run.report("trying candidates", done.fetch_add(1, Ordering::Relaxed) + 1, members.len());
            (position, outcome)
        })
    };
    let mut outcomes: Vec<_> = map_blocks(families.len(), 1, |family| try_family(&families[family.start]))
        .into_iter()
        .flatten()
        .collect();
    run.check()?;
    outcomes.sort_by_key(|(position, _)| *position);
    let mut outcomes: Vec<Outcome<T>> = outcomes.into_iter().map(|(_, outcome)| outcome).collect();
    let callers_fault =
        |outcome: &Outcome<T>| matches!(outcome, Err(error) if matches!(**error, Error::External(_)));
    let fatal = outcomes.iter().position(callers_fault).or(outcomes.iter().all(Result::is_err).then_some(0));
    match fatal.map(|position| outcomes.swap_remove(position)) {
        Some(Err(error)) => {
            drop(outcomes);
            Err(Arc::try_unwrap(error).unwrap_or_else(|shared| Error::Input(shared.to_string())))
        }
        _ => Ok(outcomes),
    }
}

/// Why a candidate was dropped, in words.
pub fn reason_dropped(error: &Error) -> String {
    match error {
        Error::Cancelled => "the time limit came first".into(),
        _ => error.to_string(),
    }
}

/// The scores of these folds' rows, stacked. Each comes from the labels of `target` less its own fold's.
pub fn cross_validate(
    learner: &Learner,
    plan: &Plan<'_>,
    folds: &[usize],
    target: &Target,
    run: &Run,
) -> Result<Matrix> {
    let scores = map_blocks(folds.len(), 1, |place| {
        let fold = folds[place.start];
        learner.held_out(plan, fold, &target.hiding(&plan.folds[fold]), &run.part("fold", fold))
    });
    let mut stacked = Matrix::zeros(0, target.outputs());
    for scores in scores {
        stacked.append_rows(&scores?);
    }
    Ok(stacked)
}

/// The rows that [`cross_validate`] scores.
pub fn held_out(plan: &Plan<'_>, folds: &[usize]) -> HeldOut {
    let rows: Vec<usize> = folds.iter().flat_map(|&fold| &plan.folds[fold]).copied().collect();
    let mean = rows.iter().map(|&row| plan.weights[row]).sum::<f32>() / rows.len() as f32;
    let (target, weights) =
        (plan.target.take_rows(&rows), rows.iter().map(|&row| plan.weights[row] / mean).collect::<Vec<_>>());
    HeldOut { log_shares: log_shares(&target, &weights), target, weights }
}
