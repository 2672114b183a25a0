//! Tries the candidates for many tasks: each at its best penalty, then other A and B, then self-training.

use super::TaskFolds;
use super::views::{FoldView, across_views};
use crate::matrix::Matrix;
use crate::search::Outcome;
use crate::search::candidates::penalties;
use crate::search::held_out::Evaluation;
use crate::search::trials::try_all;
use crate::tasks::{Factors, Features, TaskBlend, TaskMember, TaskOptions, Transfer};
use crate::{Error, Result, Run};

/// A setting changes only if that gains this many standard errors.
pub const CLEAR_LEAD: f64 = 1.0;
/// A candidate this many standard errors behind the best is not worth self-training.
const HOPELESS_LEAD: f64 = 3.0;

/// The out-of-fold scores of a candidate, at its best penalty.
#[derive(Clone)]
pub struct Scored {
    pub penalty: f64,
    pub scores: Matrix,
    pub evaluation: Evaluation,
}

/// A search over tasks, in progress.
pub struct TaskSearch<'a> {
    /// Each fold is in one of them.
    pub views: &'a [FoldView<'a>],
    pub folds: &'a TaskFolds,
    /// To the sources, from the sources, in the final model's representation.
    pub discrepancies: &'a Matrix,
    pub options: &'a TaskOptions,
    pub factors: Factors,
    /// Each one's `weight` is its prior.
    pub members: Vec<TaskMember>,
    pub outcomes: Vec<Outcome<Scored>>,
    pub run: &'a Run,
}

impl TaskSearch<'_> {
    /// Adds these candidates. Each tries a range of penalties if `tunes_penalty`, and otherwise its own.
    pub fn try_members(&mut self, members: Vec<TaskMember>, tunes_penalty: bool) -> Result<()> {
        let keys: Vec<_> = members.iter().map(|member| Some(member.features)).collect();
        let prepare = |features: &Features, run: &Run| {
            self.views.iter().try_for_each(|view| view.cache.get(*features, run).map(drop))
        };
        let outcomes = try_all(&keys, None, self.run, prepare, |position, _, run| {
            let member = &members[position];
            let range = (tunes_penalty && member.learner.is_none())
                .then(|| penalties(member.features, self.folds.labels(), self.options));
            self.attempt(member, &range.unwrap_or(vec![member.penalty]), self.factors, run)
        })?;
        for (member, outcome) in members.into_iter().zip(outcomes) {
            self.members.push(TaskMember {
                penalty: outcome.as_ref().map_or(member.penalty, |scored| scored.penalty),
                ..member
            });
            self.outcomes.push(outcome);
        }
        Ok(())
    }

    fn attempt(&self, member: &TaskMember, penalties: &[f64], factors: Factors, run: &Run) -> Result<Scored> {
        let scores = across_views(self.views, |view| view.out_of_fold(member, penalties, factors, run))?;
        let scored = |(scores, &penalty): (Matrix, &f64)| Scored {
            penalty,
            evaluation: self.folds.evaluate(&scores),
            scores,
        };
        let best = scores
            .into_iter()
            .zip(penalties)
            .map(scored)
            .max_by(|a, b| a.evaluation.score().total_cmp(&b.evaluation.score()));
        best.ok_or_else(|| Error::Options("there is no penalty to try".into()))
    }

    /// The candidates that were not dropped, the best first.
    fn ranked(&self) -> Vec<(&TaskMember, &Scored)> {
        let survivors = self
            .members
            .iter()
            .zip(&self.outcomes)
            .filter_map(|(member, outcome)| Some((member, outcome.as_ref().ok()?)));
        let mut ranked: Vec<_> = survivors.collect();
        ranked.sort_by(|a, b| b.1.evaluation.score().total_cmp(&a.1.evaluation.score()));
        ranked
    }

    /// Gives `blend` the candidates with a share, and returns their out-of-fold scores together. A task's own offset is fitted to
    /// their residuals, so the `factors` are scaled to sum to 1.
    pub fn blend_members(&self, factors: &[f32], blend: &mut TaskBlend) -> Matrix {
        let (total, targets) = (factors.iter().sum::<f32>(), &self.folds.scored.targets);
        let mut scores = Matrix::zeros(targets.rows(), targets.columns());
        blend.members.clear();
        for ((member, outcome), &factor) in self.members.iter().zip(&self.outcomes).zip(factors) {
            if let (Ok(scored), true) = (outcome, factor > 0.0) {
                scores.add_scaled(factor / total, &scored.scores);
                blend.members.push(TaskMember { weight: factor / total, ..member.clone() });
            }
        }
        scores
    }

    /// By how many standard errors one model leads another.
    pub fn lead(&self, model: &Evaluation, other: &Evaluation) -> f64 {
        self.folds.held_out.lead(&model.terms, &other.terms)
    }

    /// Tunes A and then B on the best weighted candidate. A factor moves from 1 only for a clear gain.
    pub fn tune_factors(&mut self) -> Result<()> {
        let is_open = self.folds.by_task
            && self.views[0].inputs.labels.len() > 2
            && !self.options.is_untuned()
            && self.options.effort >= 0.5;
        let best =
            self.ranked().into_iter().find(|(member, _)| is_open && member.transfer == Transfer::Weighted);
        let Some((member, scored)) = best else { return Ok(()) };
        let (mut best, mut factors) = (scored.evaluation.clone(), self.factors);
        let spreads = [0.25, 4.0].map(|spread| (self.options.spread.is_none(), Some(spread), None));
        // Where every task is a source, their loads are about even whatever B is.
        let size = self.views[0].inputs.size;
        let tunes_load = self.options.load.is_none() && self.views[0].inputs.labels.len() < size.tasks;
        let loads = [0.0, 4.0].map(|load| (tunes_load, None, Some(load)));
        for (_, spread, load) in spreads.into_iter().chain(loads).filter(|(is_open, ..)| *is_open) {
            let other =
                Factors { spread: spread.unwrap_or(factors.spread), load: load.unwrap_or(factors.load) };
            let evaluation = self.attempt(member, &[member.penalty], other, self.run)?.evaluation;
            if self.lead(&evaluation, &best) > CLEAR_LEAD {
                (best, factors) = (evaluation, other);
            }
        }
        for position in (0..self.members.len()).filter(|_| factors != self.factors) {
            let member = &self.members[position];
            if member.transfer == Transfer::Weighted && self.outcomes[position].is_ok() {
                self.outcomes[position] = Ok(self.attempt(member, &[member.penalty], factors, self.run)?);
            }
        }
        self.factors = factors;
        Ok(())
    }

    /// Lets the two best pooled candidates go on to learn from the `unlabelled` rows, if there are enough of those.
    pub fn add_self_trained(&mut self, unlabelled: usize) -> Result<()> {
        let ranked = self.ranked();
        let is_promising = |(member, scored): &&(&TaskMember, &Scored)| {
            member.transfer == Transfer::Pooled
                && member.learner.is_none()
                && self.lead(&ranked[0].1.evaluation, &scored.evaluation) < HOPELESS_LEAD
        };
        let best = ranked.iter().filter(is_promising).take(if 2 * unlabelled >= self.folds.labels() {
            2
        } else {
            0
        });
        let members: Vec<_> =
            best.map(|(member, _)| TaskMember { self_training: true, ..TaskMember::clone(member) }).collect();
        if members.is_empty() { Ok(()) } else { self.try_members(members, false) }
    }
}
