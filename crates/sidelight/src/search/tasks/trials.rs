//! Tries the candidates for many tasks: each at its best penalty, then the whole A, and then self-training.

use std::sync::Arc;

use super::TaskFolds;
use super::pooled::{PooledSearch, Served};
use super::views::{FoldView, across_views};
use crate::encoder::EncoderOptions;
use crate::matrix::Matrix;
use crate::search::Options;
use crate::search::candidates::{penalties, wraps_learner};
use crate::search::held_out::Evaluation;
use crate::search::trials::{beside_others, try_all};
use crate::search::{Outcome, Uses};
use crate::side::{MainLoss, Member};
use crate::tasks::{Factors, Features, HeadLearner, LearnerFits, Reader, TaskBlend, TaskMember, Transfer};
use crate::{Error, Result, Run};

/// A setting changes only if that gains this many standard errors.
pub const CLEAR_LEAD: f64 = 1.0;
/// A candidate this many standard errors behind the best is not worth self-training.
const HOPELESS_LEAD: f64 = 3.0;
/// The best pooled linear candidates that go on to self-training.
const SELF_TRAINED: usize = 2;

/// A candidate of a search over tasks. Its `weight` is its prior.
#[derive(Clone)]
pub enum TaskCandidate {
    /// A linear model, which can be centred, self-trained or solved for each task.
    Linear(TaskMember),
    /// Any candidate of a search without tasks, as one model for all of them.
    Pooled(Member),
}

impl TaskCandidate {
    pub fn name(&self) -> String {
        match self {
            Self::Linear(member) => member.name(),
            Self::Pooled(member) => match &member.learner {
                _ if !member.pattern.is_empty()
                    || member.reads_in_words().is_some()
                    || member.encoder != EncoderOptions::linear() =>
                {
                    format!("pooled, {}", member.name())
                }
                Some(learner) if member.random_intercepts => format!("pooled, {learner}, random intercepts"),
                Some(learner) => format!("pooled, {learner}"),
                None if member.loss == MainLoss::Hinge => format!("pooled, {}", member.name()),
                None => format!("pooled, linear on sparse features, {} loss", member.loss),
            },
        }
    }

    pub fn prior(&self) -> f32 {
        match self {
            Self::Linear(member) => member.weight,
            Self::Pooled(member) => member.weight as f32,
        }
    }

    /// What it learns from, if `reader` reads its rows.
    pub fn uses(&self, reader: &Reader) -> Uses {
        match self {
            Self::Pooled(member) => member.uses(),
            Self::Linear(member) if reader.has_side_columns() && !member.features.without_side => {
                Uses::SideData
            }
            Self::Linear(member) if member.adapts() || member.is_self_trained() => Uses::UnlabelledRows,
            Self::Linear(_) => Uses::Labels,
        }
    }

    pub fn linear(&self) -> Option<&TaskMember> {
        if let Self::Linear(member) = self { Some(member) } else { None }
    }
}

/// The out-of-fold scores of a candidate.
#[derive(Clone)]
pub struct Scored {
    pub scores: Matrix,
    pub evaluation: Evaluation,
    /// For a pooled candidate, the factor that put its evidence on the scale of the scores.
    scale: f32,
}

/// A candidate, with the penalty that served it best, and what came of it.
pub struct Trial {
    pub candidate: TaskCandidate,
    pub outcome: Outcome<Scored>,
}

/// A search over tasks, in progress.
pub struct TaskSearch<'a> {
    /// Each fold is in one of them.
    pub views: &'a [FoldView<'a>],
    pub folds: &'a TaskFolds,
    pub pooled: &'a PooledSearch<'a>,
    /// To the sources, from the sources, in the final model's representation.
    pub discrepancies: &'a Matrix,
    pub options: &'a Options,
    pub factors: Factors,
    pub trials: Vec<Trial>,
    pub run: &'a Run,
}

impl TaskSearch<'_> {
    /// Adds the effects of the tasks' levels to the out-of-fold `scores` of a candidate, and evaluates them.
    fn evaluated_with_levels(&self, mut scores: Matrix) -> Scored {
        self.folds.add_level_effects(1.0, &mut scores);
        self.evaluated(scores)
    }

    /// Calibrates and scores these out-of-fold `scores`.
    pub fn evaluated(&self, scores: Matrix) -> Scored {
        Scored { evaluation: self.folds.evaluate(&scores), scores, scale: 1.0 }
    }

    /// Adds these linear candidates. Each tries a range of penalties if `tunes_penalty`, and otherwise its own.
    pub fn try_linear(&mut self, members: &[TaskMember], tunes_penalty: bool) -> Result<()> {
        if members.is_empty() {
            return Ok(());
        }
        let keys: Vec<_> = members.iter().map(|member| Some(member.features)).collect();
        let prepare = |features: &Features, run: &Run| {
            self.views.iter().try_for_each(|view| view.cache.get(*features, run).map(drop))
        };
        let time_limit = self.options.time_limit.filter(|_| tunes_penalty);
        let tried = try_all(&keys, time_limit, self.run, prepare, |position, _, run| {
            let member = &members[position];
            let mut choices = vec![member.penalty];
            if tunes_penalty {
                choices = penalties(member, self.folds.labels(), self.options);
            }
            self.at_best_penalty(member, &choices, run)
        });
        let outcomes = beside_others(tried, members.len())?;
        for (member, outcome) in members.iter().zip(outcomes) {
            let penalty = outcome.as_ref().map_or(member.penalty, |(penalty, _)| *penalty);
            let candidate = TaskCandidate::Linear(TaskMember { penalty, ..member.clone() });
            self.trials.push(Trial { candidate, outcome: outcome.map(|(_, scored)| scored) });
        }
        Ok(())
    }

    /// Adds these pooled candidates.
    pub fn try_pooled(&mut self, members: &[Member]) -> Result<()> {
        for (member, outcome) in
            members.iter().zip(self.pooled.evidence(members, Served::MostRows, self.run)?)
        {
            let outcome = outcome.map(|evidence| {
                let scale = self.scale_of(member, &evidence);
                let mut scores = self.folds.uninformed_scores();
                scores.add_scaled(scale, &evidence);
                Scored { scale, ..self.evaluated_with_levels(scores) }
            });
            self.trials.push(Trial { candidate: TaskCandidate::Pooled(member.clone()), outcome });
        }
        Ok(())
    }

    /// The factor that puts the `evidence` of a pooled `member` on the scale of the scores. A task's own effect is fitted to
    /// residuals by least squares, so logits get the factor that least squares gives them.
    fn scale_of(&self, member: &Member, evidence: &Matrix) -> f32 {
        let is_least_squares = self.options.learner.of_heads() == HeadLearner::Ridge;
        if self.folds.held_out.target.classes().is_none()
            || !is_least_squares
            || member.loss == MainLoss::Squared
        {
            return 1.0;
        }
        let mut wanted = self.folds.scored.targets.clone();
        wanted.add_scaled(-1.0, &self.folds.uninformed_scores());
        self.folds.add_level_effects(-1.0, &mut wanted);
        let mut products = 0.0;
        let mut squares = f32::MIN_POSITIVE;
        for (row, weight) in self.folds.held_out.weights.iter().enumerate() {
            products += weight * crate::linear::dot(evidence.row(row), wanted.row(row));
            squares += weight * crate::linear::dot(evidence.row(row), evidence.row(row));
        }
        // Evidence that points the wrong way must keep its sign, so that the ensemble sees that.
        (products / squares).max(1e-3)
    }

    /// The best of the `penalties` for `member`, and its scores with that.
    fn at_best_penalty(&self, member: &TaskMember, penalties: &[f64], run: &Run) -> Result<(f64, Scored)> {
        let each = across_views(self.views, |view| view.out_of_fold(member, penalties, self.factors, run))?;
        let scored = each.into_iter().map(|scores| self.evaluated_with_levels(scores));
        let tried = penalties.iter().copied().zip(scored);
        let best = tried.max_by(|(_, a), (_, b)| a.evaluation.score().total_cmp(&b.evaluation.score()));
        best.ok_or_else(|| Error::Options("there is no penalty to try".into()))
    }

    /// Refuses a search in which every one of the candidates that are `wanted` was dropped, with the first one's reason.
    pub fn check_some_survive(&self, wanted: impl Fn(&TaskCandidate) -> bool) -> Result<()> {
        let trials = || self.trials.iter().filter(|trial| wanted(&trial.candidate));
        if trials().any(|trial| trial.outcome.is_ok()) {
            return Ok(());
        }
        match trials().find_map(|trial| trial.outcome.as_ref().err()).map(Arc::as_ref) {
            Some(Error::Options(why)) => Err(Error::Options(why.clone())),
            Some(Error::Limit(why)) => Err(Error::Limit(why.clone())),
            Some(other) => Err(Error::Input(other.to_string())),
            None => Ok(()),
        }
    }

    /// The candidates that were not dropped, the best first.
    pub fn ranked(&self) -> Vec<(&TaskCandidate, &Scored)> {
        let survivors =
            self.trials.iter().filter_map(|trial| Some((&trial.candidate, trial.outcome.as_ref().ok()?)));
        let mut ranked: Vec<_> = survivors.collect();
        ranked.sort_by(|(_, a), (_, b)| b.evaluation.score().total_cmp(&a.evaluation.score()));
        ranked
    }

    /// Gives `blend` the candidates that have a factor. A task's own effect is fitted to their residuals, so the `factors`
    /// are scaled to sum to 1.
    pub fn set_members(&self, factors: &[f32], blend: &mut TaskBlend) {
        let total: f32 = factors.iter().sum();
        blend.members.clear();
        blend.pooled.clear();
        for (trial, &factor) in self.trials.iter().zip(factors).filter(|(_, factor)| **factor > 0.0) {
            let Ok(scored) = &trial.outcome else { continue };
            let weight = scored.scale * factor / total;
            match &trial.candidate {
                TaskCandidate::Linear(member) => blend.members.push(TaskMember { weight, ..member.clone() }),
                TaskCandidate::Pooled(member) => {
                    blend.pooled.push(Member { weight: weight.into(), ..member.clone() })
                }
            }
        }
    }

    /// The out-of-fold scores of a linear `member` that has been tried.
    pub fn scores_of(&self, member: &TaskMember) -> Result<Matrix> {
        let is_same = |tried: &TaskMember| TaskMember { weight: member.weight, ..tried.clone() } == *member;
        let trial = self.trials.iter().find(|trial| trial.candidate.linear().is_some_and(is_same));
        let scored = trial.and_then(|trial| trial.outcome.as_ref().ok());
        scored.map(|scored| scored.scores.clone()).ok_or_else(|| failed_member(member.name()))
    }

    /// The out-of-fold scores of `blend` for the `served` tasks.
    pub fn scores_of_blend(&self, blend: &TaskBlend, served: Served) -> Result<Matrix> {
        self.blended(blend, served, |member| self.scores_of(member))
    }

    /// The same, given the scores of each linear member.
    pub fn blended(
        &self,
        blend: &TaskBlend,
        served: Served,
        scores_of: impl Fn(&TaskMember) -> Result<Matrix>,
    ) -> Result<Matrix> {
        let mut sum = self.folds.uninformed_scores();
        sum.scale(if blend.pooled.is_empty() { 0.0 } else { 1.0 - blend.linear_weight() });
        // The scores of the linear members have the levels' effects already.
        self.folds.add_level_effects(1.0 - blend.linear_weight(), &mut sum);
        for member in &blend.members {
            sum.add_scaled(member.weight, &scores_of(member)?);
        }
        for (member, evidence) in
            blend.pooled.iter().zip(self.pooled.evidence(&blend.pooled, served, self.run)?)
        {
            sum.add_scaled(member.weight as f32, &evidence.map_err(|_| failed_member(member.name()))?);
        }
        Ok(sum)
    }

    /// Whether `model` leads `other` by enough to change a setting.
    pub fn clearly_leads(&self, model: &Evaluation, other: &Evaluation) -> bool {
        self.folds.held_out.lead(&model.terms, &other.terms) > CLEAR_LEAD
    }

    /// Gives the weighted candidates the bound's whole A, if that clearly serves the best of them better. Where noise blurs the
    /// discrepancies, a task needs more sources.
    pub fn try_whole_spread(&mut self) -> Result<()> {
        let weighted =
            |own: &TaskCandidate| own.linear().filter(|own| own.transfer == Transfer::Weighted).cloned();
        let best = self
            .ranked()
            .into_iter()
            .find_map(|(own, scored)| Some((weighted(own)?, scored.evaluation.clone())));
        let is_open = self.options.spread.is_none() && self.factors.spread < 1.0;
        let Some((member, before)) = best.filter(|_| is_open && self.run.keeps("the whole A")) else {
            return Ok(());
        };
        let usual = self.factors;
        self.factors.spread = 1.0;
        let (_, scored) = self.at_best_penalty(&member, &[member.penalty], self.run)?;
        if !self.clearly_leads(&scored.evaluation, &before) {
            self.factors = usual;
            return Ok(());
        }
        let members: Vec<TaskMember> =
            self.trials.iter().filter_map(|trial| weighted(&trial.candidate)).collect();
        self.trials.retain(|trial| weighted(&trial.candidate).is_none());
        self.try_linear(&members, true)
    }

    /// Lets the best pooled candidates go on to learn from the `unlabelled` rows, if there are enough of those.
    pub fn add_self_trained(&mut self, unlabelled: usize) -> Result<()> {
        if 2 * unlabelled < self.folds.labels() {
            return Ok(());
        }
        let ranked = self.ranked();
        let student = |(candidate, scored): &(&TaskCandidate, &Scored)| {
            let behind = self.folds.held_out.lead(&ranked[0].1.evaluation.terms, &scored.evaluation.terms);
            self.student_of(candidate).filter(|_| behind < HOPELESS_LEAD)
        };
        // Each round of a learner's self-training is a whole fit, for each view.
        let count = if self.options.names_learner() { 1 } else { SELF_TRAINED };
        let students: Vec<TaskMember> = ranked.iter().filter_map(student).take(count).collect();
        self.try_linear(&students, false)
    }

    /// The self-trained form of a `teacher`, if that is one model for all tasks and has such a form.
    fn student_of(&self, teacher: &TaskCandidate) -> Option<TaskMember> {
        let self_trained = |features| Features { learner: Some(LearnerFits::SelfTrained), ..features };
        match teacher {
            TaskCandidate::Linear(member) if member.transfer != Transfer::Pooled => None,
            TaskCandidate::Linear(member) if member.features.learner.is_some() => {
                Some(TaskMember { features: self_trained(member.features), ..member.clone() })
            }
            TaskCandidate::Linear(member) => Some(TaskMember { self_training: true, ..member.clone() }),
            TaskCandidate::Pooled(member) if wraps_learner(self.options) && member.pattern.is_empty() => {
                // It reads the columns as they are, like the last of the learner's wrapped forms but for the centring.
                let wrapped = self.trials.iter().rev().find_map(|trial| trial.candidate.linear())?;
                let features = self_trained(Features { centred: false, ..wrapped.features });
                Some(TaskMember { features, weight: member.weight as f32, ..wrapped.clone() })
            }
            TaskCandidate::Pooled(_) => None,
        }
    }
}

fn failed_member(name: String) -> Error {
    Error::Input(format!("the member \"{name}\" cannot be fitted in every fold"))
}
