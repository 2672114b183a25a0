//! The record of a search, for the user.

use super::candidates::{Candidates, name, uses};
use super::mix::{HeldOut, Mix, mean_and_error};
use super::plan::Plan;
use super::trials::reason_dropped;
use crate::data::TargetCoding;
use crate::matrix::Matrix;
use crate::{Candidate, Error, Result, Scoring, Search, Uses};

/// `outcomes` has one entry for each candidate, and `mix` one for each that was not dropped.
pub fn summarise(
    listed: &Candidates,
    outcomes: &[Result<&Matrix, &Error>],
    mix: &Mix,
    held_out: Option<&HeldOut>,
    plan: &Plan<'_>,
    coding: &TargetCoding,
    scoring: Scoring,
) -> Result<Search> {
    let scoring = scoring.resolve(&plan.target)?;
    let mut shares = mix.shares.iter().copied();
    let record = |(member, outcome): (_, &Result<&Matrix, &Error>)| {
        let measured = outcome.ok().zip(held_out).map(|(scores, held_out)| {
            let calibrated = Mix::alone(scores, held_out).apply(&[scores], &held_out.log_shares);
            mean_and_error(&scoring.terms(&calibrated, &held_out.target, Some(&held_out.weights)))
        });
        let measured = measured.filter(|(score, error)| (score + error).is_finite());
        Candidate {
            name: name(member),
            uses: uses(member),
            score: measured.map(|(score, _)| score * scoring.unit(coding)),
            standard_error: measured.map(|(_, error)| error * scoring.unit(coding)),
            weight: outcome.ok().and_then(|_| shares.next()).unwrap_or(0.0).into(),
            dropped: outcome.err().map(reason_dropped),
        }
    };
    let candidates: Vec<Candidate> = listed.members.iter().zip(outcomes).map(record).collect();
    Ok(Search { scoring, folds: plan.folds.len(), reason: reason(&candidates, listed, plan), candidates })
}

fn reason(candidates: &[Candidate], listed: &Candidates, plan: &Plan<'_>) -> String {
    let (labelled, used) =
        (plan.labelled(), candidates.iter().filter(|candidate| candidate.weight > 0.0).count());
    let mut sentences = vec![match plan.folds.len() {
        0 => format!(
            "The {labelled} labels are too few, or in too few groups, to hold any out, so the model averages {used} candidates with fixed weights."
        ),
        folds => format!(
            "The model averages {used} of {} candidates, weighted by how they did on {labelled} labelled rows in {folds} folds.",
            candidates.len()
        ),
    }];
    if let Some(top) = candidates.iter().max_by(|a, b| a.weight.total_cmp(&b.weight)) {
        sentences.push(format!("The largest share, {:.0}%, goes to {}.", 100.0 * top.weight, top.name));
    }
    let with_side: Vec<f64> = candidates
        .iter()
        .filter(|candidate| candidate.uses == Uses::SideData)
        .map(|candidate| candidate.weight)
        .collect();
    if let Some(why) = listed.side_left_out {
        sentences.push(format!("The side data was left out: {why}."));
    } else if !with_side.is_empty() && with_side.len() < candidates.len() {
        let share = 100.0 * with_side.iter().sum::<f64>();
        sentences.push(format!(
            "Candidates that use side data hold {share:.0}%; assess says whether it truly helps."
        ));
    }
    sentences.join(" ")
}
