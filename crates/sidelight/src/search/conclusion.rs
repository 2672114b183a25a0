//! From the candidates' out-of-fold scores to their ensemble, and the record of the search.

use std::collections::BTreeSet;

use super::calibration::FittedCalibration;
use super::ensemble::weighted_sum;
use super::{Candidate, EnsembleSize, EnsembleWeights, HeldOut, Prior, Search, Uses, reason_dropped};
use crate::data::{Scoring, TargetCoding};
use crate::matrix::Matrix;
use crate::side::MainLoss;
use crate::{Error, Result};

/// In cross-fitting, the ensemble is weighed again without each of so many parts of the held-out rows. With more rows than the second
/// number, a few dozen weights flatter them too little to pay for that.
const PARTS: usize = 5;
const MAX_CROSS_FITTED_ROWS: usize = 500;

/// A candidate, and what came of it.
pub struct Tried<'a> {
    pub name: String,
    pub uses: Uses,
    pub prior: Prior,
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
    /// Whether each held-out row is scored under weights that it did not help to choose. Among many candidates, some
    /// suit a few labels by luck. A search over tasks scores its blend itself, once that has its effects.
    pub cross_fits: bool,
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
    let priors: Vec<Prior> = survivors().map(|one| one.prior).collect();
    let weigh = |evidence: &[&Matrix], held_out: &HeldOut| {
        EnsembleWeights::fit(evidence, &priors, held_out, scoring, size)
    };
    let mut fitted = match held_out {
        Some(held_out) => weigh(&evidence, held_out),
        None => EnsembleWeights::unvalidated(&priors, coding.classes().is_some()),
    };
    let crossed = held_out.filter(|_| validation.cross_fits).and_then(|held_out| {
        let evidence = cross_fitted(&evidence, held_out, weigh)?;
        // These rows show how far the ensemble is too sure. Its parts saw fewer rows and are worse, so it goes half way, in ratio.
        let softening = held_out.calibrate(&evidence, MainLoss::Auto).inverse_temperature.min(1.0).sqrt();
        fitted.factors.iter_mut().for_each(|factor| *factor *= softening);
        let calibration =
            FittedCalibration { inverse_temperature: softening, prior_weight: fitted.prior_weight };
        Some(calibration.with(&held_out.log_shares).apply(&evidence))
    });
    let logits = crossed.or_else(|| held_out.map(|held_out| fitted.apply(&evidence, &held_out.log_shares)));
    let for_all = |of_survivors: &[f32]| {
        let mut values = of_survivors.iter().copied();
        tried.iter().map(|one| if one.outcome.is_ok() { values.next().unwrap_or(0.0) } else { 0.0 }).collect()
    };
    let weights =
        EnsembleWeights { shares: for_all(&fitted.shares), factors: for_all(&fitted.factors), ..fitted };
    Ok(Conclusion { search: record(tried, &weights.shares, validation)?, weights, logits })
}

/// The evidence for each part of the `held_out` rows, under the weights that `weigh` finds from the others. A cluster stays in one part.
/// It is `None` if the rows are too many, or their clusters too few.
fn cross_fitted(
    evidence: &[&Matrix],
    held_out: &HeldOut,
    weigh: impl Fn(&[&Matrix], &HeldOut) -> EnsembleWeights,
) -> Option<Matrix> {
    let rows = held_out.clusters.len();
    let clusters: Vec<&usize> = BTreeSet::from_iter(&held_out.clusters).into_iter().collect();
    if rows > MAX_CROSS_FITTED_ROWS || clusters.len() < PARTS {
        return None;
    }
    let part_of = |row: usize| clusters.partition_point(|&&other| other < held_out.clusters[row]) % PARTS;
    let mut crossed = Matrix::zeros(rows, evidence[0].columns());
    for part in 0..PARTS {
        let (own, others): (Vec<usize>, Vec<usize>) = (0..rows).partition(|&row| part_of(row) == part);
        let seen: Vec<Matrix> = evidence.iter().map(|all| all.take_rows(&others)).collect();
        let weights = weigh(&seen.iter().collect::<Vec<_>>(), &held_out.take_rows(&others));
        let all = weighted_sum(evidence, &weights.factors);
        own.into_iter().for_each(|row| crossed.row_mut(row).copy_from_slice(all.row(row)));
    }
    Some(crossed)
}

fn record(tried: &[Tried<'_>], shares: &[f32], validation: &Validation<'_>) -> Result<Search> {
    let Validation { held_out, folds, subject, coding, .. } = validation;
    let scoring = validation.scoring.resolve(&coding.empty_target())?;
    let candidate = |(one, &share): (&Tried<'_>, &f32)| {
        let measure = |(evidence, held_out): (&Matrix, &HeldOut)| {
            held_out.mean_and_error(&held_out.evaluate(evidence, one.prior.loss, scoring).terms)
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
        reason += &format!(" The largest weight, {:.0}%, goes to {}.", 100.0 * top.weight, top.name);
    }
    let with_side = || candidates.iter().filter(|candidate| candidate.uses == Uses::SideData);
    if (1..all).contains(&with_side().count()) {
        let share = 100.0 * with_side().map(|candidate| candidate.weight).sum::<f64>();
        reason += &format!(
            " Candidates that use side data have {share:.0}% of the weight; assess says whether it truly helps."
        );
    }
    Ok(Search { scoring, folds: *folds, candidates, reason })
}
