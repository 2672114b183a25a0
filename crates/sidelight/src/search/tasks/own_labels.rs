//! Learns how tasks differ, and scores rows that are held out within tasks: by a model that has seen no label of their task, plus
//! the effect from the task's other labels, which for its later rows are the earlier ones.

use super::fading::HALF_LIVES;
use super::folds::ScoredTask;
use super::members::{CLEAR_LEAD, TaskSearch};
use super::views::across_views;
use crate::Result;
use crate::matrix::Matrix;
use crate::search::held_out::Evaluation;
use crate::search::stretches::cut;
use crate::tasks::{Effects, Features, HalfLife, Labelled, OffsetProblem, Residuals, Transfer, residuals};

/// Those that are tried for a central model's offsets, whose level and slopes have one penalty.
const CENTRAL_PENALTIES: [f64; 4] = [0.03, 0.3, 3.0, 30.0];
/// The most labels of a task that its effect learns from here.
const MAX_KNOWN_ROWS: usize = 384;

/// Effects, and how the held-out rows fared with them.
pub struct TriedEffects {
    pub effects: Effects,
    pub scores: Matrix,
    pub evaluation: Evaluation,
}

impl TaskSearch<'_> {
    /// The effects that serve best on top of these out-of-fold `scores`. Their slopes are on one of the `features`.
    pub fn best_effects(&self, scores: &Matrix, features: &[Features]) -> Result<TriedEffects> {
        let options = self.options;
        let timed = |effects: Effects| Effects {
            half_life: options.half_life.given(),
            follows_shifts: options.half_life == HalfLife::Auto,
            ..effects
        };
        let alternatives: Vec<Effects> = match options.transfer {
            Transfer::Central => {
                CENTRAL_PENALTIES.map(|penalty| Effects::of_penalty(features[0], penalty)).into()
            }
            _ => features
                .iter()
                .map(|&features| self.learn_effects(scores, features))
                .collect::<Result<_>>()?,
        };
        let attempt = |effects: Effects| -> Result<TriedEffects> {
            let scores = self.with_own_labels(scores, &effects)?;
            Ok(TriedEffects { evaluation: self.folds.evaluate(&scores), scores, effects })
        };
        let better = |best: TriedEffects, other: TriedEffects| {
            if other.evaluation.score() > best.evaluation.score() { other } else { best }
        };
        let mut alternatives = alternatives.into_iter().map(timed);
        let first = attempt(alternatives.next().unwrap_or_else(|| Effects::of_penalty(features[0], 1.0)))?;
        let mut best = alternatives
            .try_fold(first, |best, effects| attempt(effects).map(|other| better(best, other)))?;
        if let Some(timeline) = self.folds.timeline.filter(|_| options.half_life == HalfLife::Auto) {
            for share in HALF_LIVES {
                let other =
                    attempt(Effects { half_life: Some(share * timeline.span), ..best.effects.clone() })?;
                if self.lead(&other.evaluation, &best.evaluation) > CLEAR_LEAD {
                    best = other;
                }
            }
        }
        Ok(best)
    }

    fn learn_effects(&self, scores: &Matrix, features: Features) -> Result<Effects> {
        // Folds with encoders of their own have different features, so the first encoder's tasks speak for all.
        let has_one_encoder = self.views.iter().all(|view| std::ptr::eq(view.inputs, self.views[0].inputs));
        let views = if has_one_encoder { self.views } else { &self.views[..1] };
        let (found, mut tasks) = (self.views[0].cache.get(features, self.run)?, Vec::new());
        for task in views.iter().flat_map(|view| view.scored_tasks()) {
            let own = self.own_labels(task, &(0..task.rows.len()).collect::<Vec<_>>());
            tasks.push(Residuals {
                features: task.rows_among(found.task(task.source)),
                residuals: residuals(&own.targets, &task.rows_of(scores), self.options.learner.of_heads()),
                weights: own.weights.0,
            });
        }
        let outputs = scores.columns() - usize::from(scores.columns() > 1);
        let mut effects = Effects::learn(features, found.basis.spread, &tasks, outputs as f64)?;
        if !has_one_encoder && !features.without_side {
            effects.relevances.clear();
        }
        Ok(effects)
    }

    /// The `scores`, once each row's task has learned its effect from other rows.
    pub fn with_own_labels(&self, scores: &Matrix, effects: &Effects) -> Result<Matrix> {
        let timeless = Effects { half_life: None, follows_shifts: false, ..effects.clone() };
        let mut found = across_views(self.views, |view| {
            let features = view.cache.get(effects.features, self.run)?;
            view.by_task(|task| {
                self.run.check()?;
                let (inputs, scores) = (task.rows_among(features.task(task.source)), task.rows_of(scores));
                let mut corrected = scores.clone();
                for (known, others, are_later) in self.parts(task) {
                    let effects = if are_later { effects } else { &timeless };
                    let (seen, of_seen) = (inputs.take_rows(&known), scores.take_rows(&known));
                    let problem =
                        OffsetProblem { features: &seen, spread: features.basis.spread, scores: &of_seen };
                    let labelled = self.own_labels(task, &known);
                    let offsets = effects
                        .fit(problem, &labelled, self.options.learner.of_heads())?
                        .offset
                        .apply(&inputs.take_rows(&others));
                    for (&row, offsets) in others.iter().zip(offsets.iter_rows()) {
                        corrected
                            .row_mut(row)
                            .iter_mut()
                            .zip(offsets)
                            .for_each(|(score, offset)| *score += offset);
                    }
                }
                Ok(vec![corrected])
            })
        })?;
        Ok(found.remove(0))
    }

    /// These of a task's scored `rows`, as its effect learns from them.
    fn own_labels(&self, task: &ScoredTask, rows: &[usize]) -> Labelled {
        let rows: Vec<usize> = rows.iter().map(|row| task.rows.start + row).collect();
        let weights = rows.iter().map(|&row| self.folds.weights_with_copies[row]).collect();
        Labelled { weights, ..self.folds.scored.take_rows(&rows) }
    }

    /// The rows of a task that its effect learns from, those that it then scores, and whether they all come later.
    fn parts(&self, task: &ScoredTask) -> Vec<(Vec<usize>, Vec<usize>, bool)> {
        let (history, timeline) = (&self.folds.scored.history, self.folds.timeline);
        let is_past = |row: &usize| {
            timeline.is_none_or(|timeline| history.time(task.rows.start + row) <= timeline.cutoff)
        };
        let (past, later): (Vec<usize>, Vec<usize>) = (0..task.rows.len()).partition(is_past);
        // A task with few labels can spare only one at a time.
        let folds = if past.len() <= 20 { past.len().min(5) } else { 2 };
        let part = |fold: usize| {
            let rows = |is_held: bool| {
                (0..past.len()).filter(|at| (at % folds == fold) == is_held).map(|at| past[at]).collect()
            };
            (rows(false), rows(true), false)
        };
        let mut parts: Vec<(Vec<usize>, Vec<usize>, bool)> = match &self.folds.log {
            None => (0..folds).map(part).collect(),
            Some(log) => {
                let log = log.take_rows(&task.rows.clone().collect::<Vec<_>>());
                let lanes = log.lanes_by_task(&past);
                let stretch = |scored: Vec<usize>| {
                    let hidden = log.hidden(&lanes, &scored);
                    (past.iter().copied().filter(|&row| !hidden[row]).collect(), scored, false)
                };
                cut(&lanes, folds).into_iter().map(stretch).collect()
            }
        };
        parts.push((past, later, true));
        parts.iter_mut().for_each(|part| part.0.truncate(MAX_KNOWN_ROWS));
        parts.retain(|(known, others, _)| !known.is_empty() && !others.is_empty());
        parts
    }
}
