//! Nested validation. Each fold is scored by a blend whose weights were chosen without its labels.

use crate::fit::search::{Fitted, Learner, Mix, Outcome, Plan, cross_validate, held_out, try_all};
use crate::linear::map_blocks;
use crate::matrix::Matrix;
use crate::{Member, Result, Run, Scoring, SideOptions};

/// A candidate and its held-out scores.
pub struct Nested {
    pub learner: Learner,
    pub run: Run,
    /// The scores of every fold's rows, stacked.
    pub outer: Matrix,
    /// For each fold, the scores of the other folds' rows with that fold's labels hidden too.
    inner: Vec<Matrix>,
    /// The fit to all labels, if it was asked for.
    pub fitted: Option<Fitted>,
}

fn other_folds(plan: &Plan<'_>, fold: usize) -> Vec<usize> {
    (0..plan.folds.len()).filter(|&other| other != fold).collect()
}

/// One fold's rows of scores that are stacked fold by fold.
fn rows_of(stacked: &Matrix, plan: &Plan<'_>, fold: usize) -> Matrix {
    let start: usize = plan.folds[..fold].iter().map(Vec::len).sum();
    stacked.view().row_range(start..start + plan.folds[fold].len()).to_matrix()
}

/// Validates each member. For those that are not `chosen_among` others, only a calibration depends on
/// the inner scores, and the outer ones stand in for them at a fraction of the cost.
pub fn validate(
    members: &[Member],
    plan: &Plan<'_>,
    options: &SideOptions,
    chosen_among: impl Fn(&Member) -> bool + Sync,
    finish: bool,
    run: &Run,
) -> Result<Vec<Outcome<Nested>>> {
    let all: Vec<usize> = (0..plan.folds.len()).collect();
    try_all(members, plan, options, run, |learner, run| {
        let outer = cross_validate(&learner, plan, &all, &plan.target, run)?;
        let inner = map_blocks(all.len(), 1, |fold| {
            let others = other_folds(plan, fold.start);
            if chosen_among(learner.member()) && others.len() > 1 {
                return cross_validate(
                    &learner,
                    plan,
                    &others,
                    &plan.target.hiding(&plan.folds[fold.start]),
                    run,
                );
            }
            let mut stacked = Matrix::zeros(0, outer.columns());
            others.iter().for_each(|&other| stacked.append_rows(&rows_of(&outer, plan, other)));
            Ok(stacked)
        });
        let fitted = finish.then(|| learner.finish(plan, run)).transpose()?;
        let inner = inner.into_iter().collect::<Result<_>>()?;
        Ok(Nested { run: run.until(None), learner, outer, inner, fitted })
    })
}

/// A set of candidates, and how they are blended for each fold.
pub struct Arm<'a, 'p> {
    pub members: Vec<&'a Nested>,
    /// Each fold's blend, and the classes' shares among the other folds.
    mixes: Vec<(Mix, Vec<f32>)>,
    plan: &'a Plan<'p>,
}

impl<'a, 'p> Arm<'a, 'p> {
    /// `members` is not empty.
    pub fn new(members: Vec<&'a Nested>, plan: &'a Plan<'p>, scoring: Scoring) -> Self {
        let priors: Vec<f32> =
            members.iter().map(|member| member.learner.member().weight.abs().max(1e-6) as f32).collect();
        let mixes = map_blocks(plan.folds.len(), 1, |fold| {
            let scores: Vec<&Matrix> = members.iter().map(|member| &member.inner[fold.start]).collect();
            let held_out = held_out(plan, &other_folds(plan, fold.start));
            (Mix::fit(&scores, &priors, &held_out, scoring), held_out.log_shares)
        });
        Self { members, mixes, plan }
    }

    /// The blend's scores of every fold's rows, stacked.
    pub fn scores(&self) -> Matrix {
        self.blend(&self.members.iter().map(|member| &member.outer).collect::<Vec<_>>())
    }

    /// As [`scores`](Self::scores), from other stacked scores of the same members.
    pub fn blend(&self, stacked: &[&Matrix]) -> Matrix {
        let mut out = Matrix::zeros(0, self.plan.target.outputs());
        for (fold, (mix, log_shares)) in self.mixes.iter().enumerate() {
            let scores: Vec<Matrix> = stacked.iter().map(|scores| rows_of(scores, self.plan, fold)).collect();
            out.append_rows(&mix.apply(&scores.iter().collect::<Vec<_>>(), log_shares));
        }
        out
    }

    /// A member's mean share of the blend.
    pub fn share(&self, member: usize) -> f32 {
        self.mixes.iter().map(|(mix, _)| mix.shares[member]).sum::<f32>() / self.mixes.len() as f32
    }
}
