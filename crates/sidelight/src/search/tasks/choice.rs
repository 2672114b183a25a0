//! From the candidates for many tasks to their blend, its record and its held-out errors.

use super::pooled::Served;
use super::reliability::TaskLogits;
use super::trials::{TaskCandidate, TaskSearch};
use super::{ComparedTasks, Occasion, SampledTable};
use crate::data::TargetCoding;
use crate::matrix::Matrix;
use crate::search::candidates::{TaskCandidates, task_candidates};
use crate::search::conclusion::{Conclusion, Tried, Validation, conclude};
use crate::search::trials::drop_ablated;
use crate::search::{EnsembleSize, OutOfFold, Prior, Search};
use crate::side::{MainLoss, Member};
use crate::tasks::{
    DEFAULT_THRESHOLD, Features, HeadLearner, Reader, Rule, TaskBlend, TaskCalibration, TaskMember,
};
use crate::uncertainty::Reliability;
use crate::{Error, Result};

/// The factor that turns ridge's scores into logits, when no row can be held out to fit it. A score of ±1 then has a
/// probability of 98%.
const DEFAULT_INVERSE_TEMPERATURE: f32 = 4.0;

/// A blend, and what validation said of it.
pub struct Choice {
    pub blend: TaskBlend,
    /// There is one if there was more than one candidate.
    pub search: Option<Search>,
    pub out_of_fold: Option<OutOfFold>,
    pub reliability: Reliability,
}

impl Choice {
    /// A `blend` for which no row was held out.
    pub fn unvalidated(blend: TaskBlend) -> Self {
        Self { blend, search: None, out_of_fold: None, reliability: Reliability::too_few_labels() }
    }
}

impl TaskSearch<'_> {
    /// Chooses the blend, unless the options give one. The arguments describe the final model.
    pub fn choose(
        mut self,
        table: SampledTable<'_>,
        compared: &ComparedTasks,
        occasion: Occasion<'_>,
    ) -> Result<Choice> {
        let reader = table.reader;
        let has_folds = !self.folds.split.folds.is_empty();
        if let Some(given) = self.options.task_blend() {
            // A fold that fails costs the model only its intervals.
            let logits = has_folds.then(|| self.validate(given, reader.classes()).ok()).flatten();
            self.run.check()?;
            let unseen = logits.as_ref().filter(|_| !reader.fitted_on_these_rows);
            let out_of_fold = unseen.map(|logits| self.out_of_fold(logits.judged(true)));
            let reliability = self.reliability(logits, table, occasion)?;
            return Ok(Choice { out_of_fold, reliability, ..Choice::unvalidated(given.clone()) });
        }
        let candidates = self.candidates(table, compared)?;
        let mut blend = self.plainest_blend(&candidates);
        if !has_folds {
            return Ok(Choice::unvalidated(blend));
        }

        self.try_candidates(&candidates, table)?;
        blend.spread = self.factors.spread;
        let mut search = self.choose_members(&mut blend, &candidates, reader)?;
        let mut logits = self.settle_effects(&mut blend, &candidates)?;
        logits.pooled = self.settle_pooled(&mut blend, reader.classes())?;
        self.describe(&blend, compared, &mut search)?;

        let mut out_of_fold = Some(self.out_of_fold(logits.judged(candidates.holds_out_rows)));
        if reader.fitted_on_these_rows {
            search.withhold_scores("the encoder was fitted on these rows, so new rows would not reach them");
            out_of_fold = None;
        }
        let reliability = self.reliability(Some(logits), table, occasion)?;
        Ok(Choice { blend, search: (self.trials.len() > 1).then_some(search), out_of_fold, reliability })
    }

    /// The held-out rows with these `logits`.
    fn out_of_fold(&self, logits: &Matrix) -> OutOfFold {
        OutOfFold::new(self.folds.held_out.clone(), logits.clone(), self.folds.scored.positions.clone())
    }

    /// The candidates, with any penalty that the options give.
    fn candidates(&self, table: SampledTable<'_>, compared: &ComparedTasks) -> Result<TaskCandidates> {
        let Self { folds, pooled, options, run, .. } = *self;
        let mut candidates = task_candidates(
            table.reader,
            folds,
            compared,
            options,
            (pooled.main_inputs(), &pooled.options),
            run,
        )?;
        drop_ablated(&mut candidates.linear, TaskMember::name, run);
        candidates.pooled.retain(|member| run.keeps(&TaskCandidate::Pooled(member.clone()).name()));
        if let Some(penalty) = options.penalty {
            // The user's is on the summed loss, and a member's on the mean loss and in the unit of its features.
            let labelled = table.sample.tasks.iter().filter_map(|task| task.labelled.as_ref());
            let weights = labelled.map(|task| task.weight() * task.count as f64 / task.inputs.rows() as f64);
            let total_weight = weights.sum::<f64>() * table.reader.weight_unit;
            for member in &mut candidates.linear {
                let unit = self.views[0].cache.get(member.features, run)?.unit();
                member.penalty = (penalty / (total_weight * unit)).clamp(1e-12, 1e12);
            }
        }
        Ok(candidates)
    }

    /// The model if nothing can be held out: the first candidate, which is pooled only if the options ask for one that is.
    fn plainest_blend(&self, candidates: &TaskCandidates) -> TaskBlend {
        let is_least_squares = self.options.learner.of_heads() == HeadLearner::Ridge;
        let inverse_temperature = if is_least_squares { DEFAULT_INVERSE_TEMPERATURE } else { 1.0 };
        let calibration = TaskCalibration::scaling(inverse_temperature);
        let mut blend = TaskBlend {
            members: Vec::new(),
            pooled: Vec::new(),
            spread: self.factors.spread,
            load: self.factors.load,
            own_penalty: None,
            effects: None,
            half_life: self.pooled.inputs.half_life,
            smoothing: false,
            calibrations: [calibration.clone(), calibration],
            without_levels: None,
            threshold: self.options.threshold.unwrap_or(DEFAULT_THRESHOLD),
            record: None,
        };
        let wants_pooled = candidates.needs_pooled_pattern
            || self.options.learner.is_nonlinear()
            || self.options.names_learner();
        match candidates.pooled.first().filter(|_| wants_pooled) {
            Some(member) => {
                let gives_logits =
                    self.folds.held_out.target.classes().is_some() && member.loss != MainLoss::Squared;
                let weight = if gives_logits { inverse_temperature.recip() } else { 1.0 };
                blend.pooled.push(Member { weight: weight.into(), ..member.clone() });
            }
            None => blend
                .members
                .extend(candidates.linear.first().map(|own| TaskMember { weight: 1.0, ..own.clone() })),
        }
        blend
    }

    fn try_candidates(&mut self, candidates: &TaskCandidates, table: SampledTable<'_>) -> Result<()> {
        self.try_linear(&candidates.linear, true)?;
        self.try_whole_spread()?;
        self.try_pooled(&candidates.pooled)?;
        self.check_some_survive(|_| true)?;
        if candidates.needs_pooled_pattern {
            self.check_some_survive(
                |own| matches!(own, TaskCandidate::Pooled(member) if !member.pattern.is_empty()),
            )?;
        }
        if candidates.self_trains && self.run.keeps("self-training") {
            self.add_self_trained(
                table.sample.representative().iter().map(|task| task.unlabelled.rows()).sum(),
            )?;
        }
        Ok(())
    }

    /// Gives `blend` its members, and returns the record of that choice.
    fn choose_members(
        &self,
        blend: &mut TaskBlend,
        candidates: &TaskCandidates,
        reader: &Reader,
    ) -> Result<Search> {
        let tasks = self.folds.scored_tasks.len();
        let subject = if self.folds.by_task {
            format!("{tasks} labelled tasks, each left out whole,")
        } else {
            "held-out rows of the only labelled task".into()
        };
        let by_transfer = self.conclude(|scores| Ok(scores.clone()), subject, reader)?;
        self.set_members(&by_transfer.weights.factors, blend);
        if !candidates.holds_out_rows || self.trials.len() == 1 || !self.run.keeps("judging with effects") {
            return Ok(by_transfer.search);
        }

        // Most rows to be predicted will get their task's effect, so the candidates are judged with it.
        let scores = self.scores_of_blend(blend, Served::MostRows)?;
        let features = Features { landmarks: 0, ..blend.widest_features() };
        let effects = self.best_effects(&scores, &[features])?.effects;
        let subject = format!("{tasks} labelled tasks, each with a random effect from its other labels,");
        let with_effects = self.conclude(|scores| self.with_own_labels(scores, &effects), subject, reader)?;
        self.set_members(&with_effects.weights.factors, blend);
        Ok(with_effects.search)
    }

    /// Weighs the candidates by what `judged` makes of their scores on the held-out `subject`.
    fn conclude(
        &self,
        judged: impl Fn(&Matrix) -> Result<Matrix>,
        subject: String,
        reader: &Reader,
    ) -> Result<Conclusion> {
        let coding: &TargetCoding =
            reader.coding.as_ref().ok_or_else(|| Error::Input("no labels were given".into()))?;
        let mut evidence = Vec::new();
        for trial in &self.trials {
            evidence.push(match &trial.outcome {
                Ok(scored) => Ok(self.folds.evidence(&judged(&scored.scores)?)),
                Err(error) => Err(&**error),
            });
        }
        let tried = self.trials.iter().zip(&evidence).map(|(trial, evidence)| Tried {
            name: trial.candidate.name(),
            uses: trial.candidate.uses(reader),
            prior: Prior { share: trial.candidate.prior(), loss: self.options.learner.of_heads().loss() },
            outcome: evidence.as_ref().map_err(|error| *error),
        });
        let validation = Validation {
            held_out: Some(&self.folds.held_out),
            folds: self.folds.split.folds.len(),
            subject,
            coding,
            scoring: self.options.scoring,
            size: EnsembleSize::PER_TASK,
            cross_fits: false,
        };
        conclude(&tried.collect::<Vec<_>>(), &validation)
    }

    /// What the model keeps of its out-of-fold `logits`.
    fn reliability(
        &self,
        logits: Option<TaskLogits>,
        table: SampledTable<'_>,
        occasion: Occasion<'_>,
    ) -> Result<Reliability> {
        if table.reader.fitted_on_these_rows {
            return Ok(Reliability::unknown(
                "its encoder was fitted on the same rows, so none can be held out; give the side data in place of the encoder",
            ));
        }
        match logits {
            Some(logits) if !matches!(occasion, Occasion::Fold { .. }) => {
                logits.reliability(self.folds, table.sample, table.reader)
            }
            _ => Ok(Reliability::too_few_labels()),
        }
    }

    /// Adds to the record of the `search` what `blend` does beside averaging its members.
    fn describe(&self, blend: &TaskBlend, compared: &ComparedTasks, search: &mut Search) -> Result<()> {
        if self.folds.timeline.is_some() {
            search.reason +=
                " They learned from the earlier labels only, and were judged on the later ones too.";
        }
        if blend.rule() == Rule::Weighted {
            let count = compared.effective_sources(blend.factors(), self.run)?.round();
            let tasks = if count > 1.0 {
                format!("about {count} similar labelled ones")
            } else {
                "the most similar labelled one".into()
            };
            search.reason += &format!(" Where tasks are weighted, each learns from {tasks}.");
        }
        if self.folds.level_effects.is_some() {
            search.reason += " Every candidate was scored with the random effects of the task columns added.";
        }
        if blend.effects.is_some() {
            search.reason += " A task with labels also gets a random effect, fitted to those labels.";
        }
        search.note_half_life(blend.half_life);
        Ok(())
    }
}
