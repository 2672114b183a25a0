//! Nested validation. Each fold is scored by a blend whose weights were chosen without its labels.

use crate::data::{Scoring, Target};
use crate::learners::Fitted;
use crate::linear::map_blocks;
use crate::matrix::Matrix;
use crate::search::{
    EnsembleSize, EnsembleWeights, HeldOut, Member, Options, Outcome, PooledInputs, Prior, try_members,
};
use crate::{Result, Run};

type ScoreFold<'a> = Box<dyn Fn(usize, &Target) -> Result<Matrix> + Send + Sync + 'a>;

/// A candidate and its held-out scores.
pub struct Nested<'a> {
    pub member: Member,
    /// The scores of one fold's rows, from other labels of the sample.
    score_fold: ScoreFold<'a>,
    /// The scores of every fold's rows, stacked.
    pub outer: Matrix,
    /// For each fold, the scores of the other folds' rows with that fold's labels hidden too.
    inner: Vec<Matrix>,
    /// The fit to all labels, if it was asked for.
    pub fitted: Option<Fitted>,
}

fn other_folds(inputs: &PooledInputs<'_>, fold: usize) -> Vec<usize> {
    (0..inputs.split.folds.len()).filter(|&other| other != fold).collect()
}

/// One fold's rows of scores that are stacked fold by fold.
fn rows_of(stacked: &Matrix, inputs: &PooledInputs<'_>, fold: usize) -> Matrix {
    let start: usize = inputs.split.folds[..fold].iter().map(|fold| fold.scored.len()).sum();
    stacked.view().row_range(start..start + inputs.split.folds[fold].scored.len()).to_matrix()
}

/// Validates each member. For those that are not `chosen_among` others, only a calibration depends on
/// the inner scores, and the outer ones stand in for them at a fraction of the cost.
pub fn validate<'a>(
    members: &[Member],
    inputs: &'a PooledInputs<'_>,
    options: &Options,
    chosen_among: impl Fn(&Member) -> bool + Sync,
    finish: bool,
    run: &Run,
) -> Result<Vec<Outcome<Nested<'a>>>> {
    let all: Vec<usize> = (0..inputs.split.folds.len()).collect();
    try_members(members, inputs, options, run, |candidate, run| {
        let outer = candidate.out_of_fold(&all, &inputs.rows.target, run)?;
        let inner = map_blocks(all.len(), 1, |fold| {
            let others = other_folds(inputs, fold.start);
            if chosen_among(&candidate.member) && others.len() > 1 {
                return candidate.out_of_fold(&others, &inputs.labels_beside(fold.start), run);
            }
            let mut stacked = Matrix::zeros(0, outer.columns());
            others.iter().for_each(|&other| stacked.append_rows(&rows_of(&outer, inputs, other)));
            Ok(stacked)
        });
        let fitted = finish.then(|| candidate.fit_all(run)).transpose()?;
        let inner = inner.into_iter().collect::<Result<_>>()?;
        let member = candidate.member.clone();
        let run = run.never_dropped();
        let score_fold = Box::new(move |fold, labels: &Target| candidate.score_fold(fold, labels, &run));
        Ok(Nested { member, score_fold, outer, inner, fitted })
    })
}

/// The weights of `members` that have these `scores` on the `held_out` rows.
fn weigh(
    members: &[&Nested<'_>],
    scores: &[&Matrix],
    held_out: &HeldOut,
    scoring: Scoring,
) -> EnsembleWeights {
    let prior = |member: &Member| Prior { share: member.weight.abs().max(1e-6) as f32, loss: member.loss };
    let priors: Vec<Prior> = members.iter().map(|nested| prior(&nested.member)).collect();
    EnsembleWeights::fit(scores, &priors, held_out, scoring, EnsembleSize::SINGLE_MODEL)
}

/// A set of candidates, and how they are blended for each fold.
pub struct Blended<'a, 'p> {
    pub members: Vec<&'a Nested<'a>>,
    /// Each fold's blend, and the classes' shares among the other folds.
    weights: Vec<(EnsembleWeights, Vec<f32>)>,
    inputs: &'a PooledInputs<'p>,
}

impl<'a, 'p> Blended<'a, 'p> {
    /// `members` is not empty.
    pub fn new(members: Vec<&'a Nested<'a>>, inputs: &'a PooledInputs<'p>, scoring: Scoring) -> Self {
        let weights = map_blocks(inputs.split.folds.len(), 1, |fold| {
            let scores: Vec<&Matrix> = members.iter().map(|member| &member.inner[fold.start]).collect();
            let held_out = inputs.held_out(&other_folds(inputs, fold.start));
            (weigh(&members, &scores, &held_out, scoring), held_out.log_shares)
        });
        Self { members, weights, inputs }
    }

    /// The blend's scores of every fold's rows, stacked.
    pub fn scores(&self) -> Matrix {
        self.blend(&self.members.iter().map(|member| &member.outer).collect::<Vec<_>>())
    }

    /// As [`scores`](Self::scores), from other stacked scores of the same members.
    fn blend(&self, stacked: &[&Matrix]) -> Matrix {
        let mut out = Matrix::zeros(0, self.inputs.rows.target.outputs());
        for (fold, (weights, log_shares)) in self.weights.iter().enumerate() {
            let scores: Vec<Matrix> =
                stacked.iter().map(|scores| rows_of(scores, self.inputs, fold)).collect();
            out.append_rows(&weights.apply(&scores.iter().collect::<Vec<_>>(), log_shares));
        }
        out
    }

    /// The same from other labels for each fold, with the blend that it has with all of them. `None` if a member cannot learn
    /// from those.
    pub fn scores_from(&self, labels_by_fold: &[Target], run: &Run) -> Result<Option<Matrix>> {
        let rescore = |position: usize| {
            let Nested { score_fold, outer, .. } = self.members[position];
            if self.share(position) == 0.0 {
                return Ok(outer.clone());
            }
            let mut stacked = Matrix::zeros(0, outer.columns());
            for (fold, labels) in labels_by_fold.iter().enumerate() {
                stacked.append_rows(&score_fold(fold, labels)?);
            }
            Ok(stacked)
        };
        let stacked: Result<Vec<Matrix>> =
            map_blocks(self.members.len(), 1, |at| rescore(at.start)).into_iter().collect();
        run.check()?;
        Ok(stacked.ok().map(|stacked| self.blend(&stacked.iter().collect::<Vec<_>>())))
    }

    /// The scores of these `rows` of the sample, from the blend of the members' fits to all labels.
    pub fn refitted_scores(&self, rows: &[usize], scoring: Scoring) -> Result<Matrix> {
        let held_out = self.inputs.held_out(&self.inputs.split.all_folds());
        let sample = &self.inputs.rows.sample;
        let outer: Vec<&Matrix> = self.members.iter().map(|member| &member.outer).collect();
        let weights = weigh(&self.members, &outer, &held_out, scoring);
        let score = |(member, &share): (&&Nested<'_>, &f32)| match &member.fitted {
            Some(fitted) if share > 0.0 => fitted.scores_in(sample, rows, None),
            _ => Ok(Matrix::zeros(rows.len(), member.outer.columns())),
        };
        let scores = self.members.iter().zip(&weights.shares).map(score).collect::<Result<Vec<_>>>()?;
        Ok(weights.apply(&scores.iter().collect::<Vec<_>>(), &held_out.log_shares))
    }

    /// A member's mean share of the blend.
    pub fn share(&self, member: usize) -> f32 {
        self.weights.iter().map(|(weights, _)| weights.shares[member]).sum::<f32>()
            / self.weights.len() as f32
    }
}
