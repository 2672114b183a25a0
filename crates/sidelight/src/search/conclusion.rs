//! From the candidates' out-of-fold scores to their ensemble, and the record of the search.

use super::{Candidate, EnsembleSize, EnsembleWeights, HeldOut, Search, Uses, reason_dropped};
use crate::data::{Scoring, TargetCoding};
use crate::matrix::Matrix;
use crate::side::MainLoss;
use crate::{Error, Result};

/// The factor that turns least-squares scores of classes into logits, when no row can be held out to fit it. A score
/// one whole unit ahead then has odds of e⁵, or 150 to 1.
const DEFAULT_INVERSE_TEMPERATURE: f32 = 5.0;

/// A candidate, and what came of it.
pub struct Tried<'a> {
    pub name: String,
    pub uses: Uses,
    /// Its share before any held-out row is seen, relative to the others'.
    pub prior: f32,
    pub loss: MainLoss,
    /// Its [evidence](super::calibration) for the held-out rows, or why it was dropped.
    pub outcome: Result<&'a Matrix, &'a Error>,
}

/// How the candidates were validated.
pub struct Validation<'a> {
    /// `None` if the labels are too few to hold any out.
    pub held_out: Option<&'a HeldOut>,
    pub folds: usize,
    /// What was held out, or could not be, such as `36 labelled rows`.
    pub subject: String,
    pub coding: &'a TargetCoding,
    pub scoring: Scoring,
    pub size: EnsembleSize,
    /// The weights that no validation would give count as this many held-out rows.
    pub unvalidated_rows: f32,
}

pub struct Conclusion {
    /// For every candidate; 0 for one that was dropped.
    pub weights: EnsembleWeights,
    /// The ensemble's logits of the held-out rows.
    pub logits: Option<Matrix>,
    pub search: Search,
}

/// Weighs and calibrates the candidates, of which at least one was not dropped.
pub fn conclude(tried: &[Tried<'_>], validation: &Validation<'_>) -> Result<Conclusion> {
    let Validation { held_out, coding, scoring, size, .. } = *validation;
    let survivors = || tried.iter().filter(|one| one.outcome.is_ok());
    let evidence: Vec<&Matrix> = tried.iter().filter_map(|one| one.outcome.ok()).collect();
    let priors: Vec<f32> = survivors().map(|one| one.prior).collect();
    let default_factor = |one: &Tried<'_>| {
        let needs_logits = one.loss == MainLoss::Squared && coding.classes().is_some();
        if needs_logits { DEFAULT_INVERSE_TEMPERATURE } else { 1.0 }
    };
    let unvalidated =
        EnsembleWeights::unvalidated(&priors, &survivors().map(default_factor).collect::<Vec<_>>());
    let fitted = match held_out {
        Some(held_out) => {
            let trust =
                validation.unvalidated_rows / (validation.unvalidated_rows + held_out.weights.len() as f32);
            EnsembleWeights::fit(&evidence, &priors, held_out, scoring, size)
                .moved_towards(&unvalidated, trust)
        }
        None => unvalidated,
    };
    let logits = held_out.map(|held_out| fitted.apply(&evidence, &held_out.log_shares));
    let for_all = |of_survivors: &[f32]| {
        let mut values = of_survivors.iter().copied();
        tried.iter().map(|one| if one.outcome.is_ok() { values.next().unwrap_or(0.0) } else { 0.0 }).collect()
    };
    let weights =
        EnsembleWeights { shares: for_all(&fitted.shares), factors: for_all(&fitted.factors), ..fitted };
    Ok(Conclusion { search: record(tried, &weights.shares, validation)?, weights, logits })
}

fn record(tried: &[Tried<'_>], shares: &[f32], validation: &Validation<'_>) -> Result<Search> {
    let Validation { held_out, folds, subject, coding, .. } = validation;
    let scoring = validation.scoring.resolve(&coding.empty_target())?;
    let candidate = |(one, &share): (&Tried<'_>, &f32)| {
        let measure = |(evidence, held_out): (&Matrix, &HeldOut)| {
            held_out.mean_and_error(&held_out.evaluate(evidence, scoring).terms)
        };
        let measured =
            one.outcome.ok().zip(*held_out).map(measure).filter(|(score, error)| (score + error).is_finite());
        Candidate {
            name: one.name.clone(),
            uses: one.uses,
            score: measured.map(|(score, _)| score * scoring.unit(coding)),
            standard_error: measured.map(|(_, error)| error * scoring.unit(coding)),
            weight: share.into(),
            dropped: one.outcome.err().map(reason_dropped),
        }
    };
    let candidates: Vec<Candidate> = tried.iter().zip(shares).map(candidate).collect();
    let used = shares.iter().filter(|&&share| share > 0.0).count();
    let all = tried.len();
    let mut reason = match held_out {
        Some(_) => format!(
            "The model averages {used} of {all} candidates, weighted by how they did on {subject} in {folds} folds."
        ),
        None => format!(
            "The {subject} are too few, or in too few groups, to hold any out, so the model averages {used} candidates \
             with fixed weights."
        ),
    };
    if let Some(top) = candidates.iter().max_by(|a, b| a.weight.total_cmp(&b.weight)) {
        reason += &format!(" The largest share, {:.0}%, goes to {}.", 100.0 * top.weight, top.name);
    }
    let with_side = || candidates.iter().filter(|candidate| candidate.uses == Uses::SideData);
    if (1..all).contains(&with_side().count()) {
        let share = 100.0 * with_side().map(|candidate| candidate.weight).sum::<f64>();
        reason +=
            &format!(" Candidates that use side data hold {share:.0}%; assess says whether it truly helps.");
    }
    Ok(Search { scoring, folds: *folds, candidates, reason })
}
