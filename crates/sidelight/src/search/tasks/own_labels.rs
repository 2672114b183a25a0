//! Learns how tasks differ, and scores rows that are held out within tasks: by a model that has seen no label of their task, plus
//! the effect from the task's other labels, which for its later rows are the earlier ones.

use std::collections::{BTreeMap, HashSet};

use super::folds::ScoredTask;
use super::trials::{Scored, TaskSearch};
use super::views::{FoldView, across_views};
use crate::Result;
use crate::data::MISSING;
use crate::linear::mean_row;
use crate::matrix::Matrix;
use crate::search::fading::HALF_LIVES;
use crate::search::stretches::cut;
use crate::tasks::{
    Effects, Features, HalfLife, History, Labelled, OffsetProblem, Residuals, SourceFeatures, Transfer,
    residuals,
};

/// Those that are tried for a central model's offsets, whose level and slopes have one penalty.
const CENTRAL_PENALTIES: [f64; 4] = [0.03, 0.3, 3.0, 30.0];
/// The most labels of a task that its effect learns from here.
const MAX_KNOWN_ROWS: usize = 384;
/// The labels of so many half-lives have seven eighths of the weight.
const RECENT_HALF_LIVES: f64 = 3.0;
/// A task's latest labels that count however old they are: as many as the variances read of any task that has them.
const MIN_RECENT_ROWS: usize = 10;

/// Effects, and how the held-out rows fared with them.
pub struct TriedEffects {
    pub effects: Effects,
    pub scored: Scored,
}

impl TaskSearch<'_> {
    /// The effects that serve best on top of these out-of-fold `scores`. Their slopes are on one of the `features`.
    pub fn best_effects(&self, scores: &Matrix, features: &[Features]) -> Result<TriedEffects> {
        let options = self.options;
        let mut alternatives = Vec::new();
        if options.transfer == Transfer::Central {
            alternatives.extend(CENTRAL_PENALTIES.map(|penalty| Effects::of_penalty(features[0], penalty)));
        } else {
            for &features in features {
                alternatives.push(self.learn_effects(scores, features)?);
            }
        }
        let attempt = |effects: Effects| -> Result<TriedEffects> {
            Ok(TriedEffects { scored: self.evaluated(self.with_own_labels(scores, &effects)?), effects })
        };
        let mut best = attempt(alternatives.remove(0).ageing(options.half_life))?;
        for effects in alternatives {
            let other = attempt(effects.ageing(options.half_life))?;
            if other.scored.evaluation.score() > best.scored.evaluation.score() {
                best = other;
            }
        }
        if let Some(timeline) = self.folds.timeline.filter(|_| options.half_life == HalfLife::Auto) {
            for share in HALF_LIVES {
                let other =
                    attempt(Effects { half_life: Some(share * timeline.span), ..best.effects.clone() })?;
                if self.clearly_leads(&other.scored.evaluation, &best.scored.evaluation) {
                    best = other;
                }
            }
        }
        Ok(best)
    }

    fn learn_effects(&self, scores: &Matrix, features: Features) -> Result<Effects> {
        // Folds with encoders of their own have different features, so the first encoder's tasks speak for all.
        let has_one_encoder =
            self.views.iter().all(|view| std::ptr::eq(view.compared, self.views[0].compared));
        let views = if has_one_encoder { self.views } else { &self.views[..1] };
        let found = self.views[0].cache.get(features, self.run)?;
        let mut tasks = Vec::new();
        for task in views.iter().flat_map(|view| view.scored_tasks()) {
            let own = self.own_labels(task, &(0..task.rows.len()).collect::<Vec<_>>());
            let by_row = Residuals {
                features: task.rows_among(found.task(task.source)),
                residuals: residuals(&own.targets, &task.rows_of(scores), self.options.learner.of_heads()),
                weights: own.weights.0,
            };
            let recent = recent_rows(task.rows.len(), &own.history, self.pooled.inputs.half_life);
            if self.folds.groups.is_some() {
                tasks.push(by_group(&by_row, &self.groups_among(task, &recent)));
            } else {
                tasks.push(Residuals::of_rows(&recent, &by_row.features, &by_row.residuals, &by_row.weights));
            }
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
        let of_view = |view: &FoldView<'_>| {
            let features = view.cache.get(effects.features, self.run)?;
            view.by_task(|task| Ok(vec![self.with_effect(task, &features, task.rows_of(scores), effects)?]))
        };
        Ok(across_views(self.views, of_view)?.remove(0))
    }

    /// The `scores` of one task's rows, each with the effect from the task's other rows.
    fn with_effect(
        &self,
        task: &ScoredTask,
        features: &SourceFeatures,
        scores: Matrix,
        effects: &Effects,
    ) -> Result<Matrix> {
        self.run.check()?;
        // Rows of the past lie among those that their effect learns from, so the latest labels say no more about them. But
        // under a given half-life, it is the latest of these rows that count.
        let half_life = self.options.half_life.given();
        let of_past = Effects { half_life, follows_shifts: false, ..effects.clone() };
        let inputs = task.rows_among(features.task(task.source));
        let mut corrected = scores.clone();
        for Part { known, scored, is_later } in self.parts(task) {
            let problem = OffsetProblem {
                features: &inputs.take_rows(&known),
                spread: features.basis.spread,
                scores: &scores.take_rows(&known),
            };
            let effects = if is_later { effects } else { &of_past };
            let effect =
                effects.fit(problem, &self.own_labels(task, &known), self.options.learner.of_heads())?;
            let mut own = scores.take_rows(&scored);
            own.add_scaled(1.0, &effect.offset.apply(&inputs.take_rows(&scored)));
            for (&row, own) in scored.iter().zip(own.iter_rows()) {
                corrected.row_mut(row).copy_from_slice(own);
            }
        }
        Ok(corrected)
    }

    /// These of a task's scored `rows`, as its effect learns from them.
    fn own_labels(&self, task: &ScoredTask, rows: &[usize]) -> Labelled {
        let rows: Vec<usize> = rows.iter().map(|row| task.rows.start + row).collect();
        let weights = rows.iter().map(|&row| self.folds.weights_with_copies[row]).collect();
        Labelled { weights, ..self.folds.scored.take_rows(&rows) }
    }

    /// These of a task's scored `rows`, by group, in the order in which the groups first come. A row in no group is its own.
    fn groups_among(&self, task: &ScoredTask, rows: &[usize]) -> Vec<Vec<usize>> {
        let mut places = BTreeMap::new();
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for &row in rows {
            let place = match self.group_of(task, row) {
                Some(group) => *places.entry(group).or_insert(groups.len()),
                None => groups.len(),
            };
            groups.resize_with(groups.len().max(place + 1), Vec::new);
            groups[place].push(row);
        }
        groups
    }

    fn group_of(&self, task: &ScoredTask, row: usize) -> Option<u32> {
        self.folds
            .groups
            .as_ref()
            .map(|groups| groups[task.rows.start + row])
            .filter(|&group| group != MISSING)
    }

    /// Cuts a task's scored rows, so that each is scored once, by an effect that has seen nothing of its group or its stretch.
    fn parts(&self, task: &ScoredTask) -> Vec<Part> {
        let history = &self.folds.scored.history;
        let is_past = |row: &usize| {
            self.folds.timeline.is_none_or(|timeline| history.time(task.rows.start + row) <= timeline.cutoff)
        };
        let (past, later): (Vec<usize>, Vec<usize>) = (0..task.rows.len()).partition(is_past);
        let groups = self.groups_among(task, &past);
        // A task with few labels can spare only one at a time.
        let folds = if groups.len() <= 20 { groups.len().min(5) } else { 2 };
        let mut parts = Vec::new();
        if let Some(log) = &self.folds.log {
            let log = log.take_rows(&task.rows.clone().collect::<Vec<_>>());
            let lanes = log.lanes_by_task(&past);
            for scored in cut(&lanes, folds) {
                let hidden = log.hidden(&lanes, &scored);
                let known = past.iter().copied().filter(|&row| !hidden[row]).collect();
                parts.push(Part { known, scored, is_later: false });
            }
        } else {
            for fold in 0..folds {
                let mut part = Part { known: Vec::new(), scored: Vec::new(), is_later: false };
                for (place, group) in groups.iter().enumerate() {
                    let rows = if place % folds == fold { &mut part.scored } else { &mut part.known };
                    rows.extend(group);
                }
                parts.push(part);
            }
        }
        let later_groups: HashSet<u32> = later.iter().filter_map(|&row| self.group_of(task, row)).collect();
        let is_apart =
            |&row: &usize| self.group_of(task, row).is_none_or(|group| !later_groups.contains(&group));
        parts.push(Part {
            known: past.into_iter().filter(is_apart).collect(),
            scored: later,
            is_later: true,
        });
        parts.iter_mut().for_each(|part| part.known.truncate(MAX_KNOWN_ROWS));
        parts.retain(|part| !part.known.is_empty() && !part.scored.is_empty());
        parts
    }
}

/// Some of a task's scored rows, and those from which its effect learns meanwhile.
struct Part {
    known: Vec<usize>,
    scored: Vec<usize>,
    /// Whether the scored rows all come after the known ones.
    is_later: bool,
}

/// Of so many `rows` of a task, those that still count under a `half_life`. What the shared model leaves of older ones shows how
/// times have changed, and not how tasks differ.
fn recent_rows(rows: usize, history: &History, half_life: Option<f64>) -> Vec<usize> {
    let mut recent: Vec<usize> = (0..rows).collect();
    if let Some(half_life) = half_life.filter(|_| history.rows() > MIN_RECENT_ROWS) {
        let enough = history.time(history.order()[rows - MIN_RECENT_ROWS]);
        let start = enough.min(history.latest() - RECENT_HALF_LIVES * half_life);
        recent.retain(|&row| history.time(row) >= start);
    }
    recent
}

/// The mean of each of the `groups` of `rows`, with the weight of all its rows. What the rows of a group have in common then
/// counts as noise, and not as the effect of their task.
fn by_group(rows: &Residuals, groups: &[Vec<usize>]) -> Residuals {
    let mut means =
        Residuals { features: rows.features.head(0), residuals: rows.residuals.head(0), weights: Vec::new() };
    for group in groups {
        let weights: Vec<f32> = group.iter().map(|&row| rows.weights[row]).collect();
        means.features.push_row(&mean_row(&rows.features.take_rows(group), Some(&weights)));
        means.residuals.push_row(&mean_row(&rows.residuals.take_rows(group), Some(&weights)));
        means.weights.push(weights.iter().sum());
    }
    means
}
