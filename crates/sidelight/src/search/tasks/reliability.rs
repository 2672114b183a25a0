//! What a model of many tasks keeps of its held-out rows.

use std::collections::HashMap;

use super::TaskFolds;
use super::pooled::Served;
use super::trials::TaskSearch;
use super::views::across_views;
use crate::Result;
use crate::data::{Categories, MISSING};
use crate::matrix::Matrix;
use crate::search::fading::MIN_LATER_ROWS;
use crate::tasks::{Reader, TaskBlend, TaskMember, TaskSample};
use crate::uncertainty::{HeldOutRows, Holdout, Reliability};

/// Out-of-fold logits.
pub struct TaskLogits {
    /// From models that have no label of the row's task, unless that is the only labelled one.
    pub transferred: Matrix,
    /// With the effect from the task's other labels, if the model gives tasks one.
    pub with_own_labels: Option<Matrix>,
    /// From the pooled model, if tasks without labels get another one.
    pub pooled: Option<Matrix>,
}

impl TaskLogits {
    /// Those with the tasks' own labels, if rows are held out `within_tasks` and it has them.
    pub fn judged(&self, within_tasks: bool) -> &Matrix {
        self.with_own_labels.as_ref().filter(|_| within_tasks).unwrap_or(&self.transferred)
    }

    /// For the `folds` of this `sample`.
    pub fn reliability(self, folds: &TaskFolds, sample: &TaskSample, reader: &Reader) -> Result<Reliability> {
        let Some(coding) = &reader.coding else { return Ok(Reliability::too_few_labels()) };
        let sources = sample.sources();
        let scored = &folds.scored;
        let mut inputs = Matrix::zeros(0, reader.width());
        let mut codes = Vec::new();
        for (source, row) in
            folds.split.scored(&folds.split.all_folds()).into_iter().map(|row| folds.locate(row))
        {
            sources[source].labelled.iter().for_each(|own| inputs.push_row(own.inputs.row(row)));
            codes.push(source as u32);
        }
        let is_later =
            |row: &usize| folds.timeline.is_some_and(|timeline| scored.history.time(*row) > timeline.cutoff);
        let later: Vec<usize> = (0..codes.len()).filter(is_later).collect();
        let looks_forward = later.len() >= MIN_LATER_ROWS || folds.split.looks_forward;
        let timeless = match (&folds.groups, &folds.log) {
            (Some(_), _) => Holdout::Groups,
            (None, Some(_)) => Holdout::Stretches,
            (None, None) => Holdout::Rows,
        };
        let within = if looks_forward { Holdout::Later } else { timeless };
        // It is empty if all weights are 1.
        let mut weights = scored.own_weights(reader);
        weights.resize(codes.len(), 1.0);
        let ids = sources.iter().map(|task| task.id.clone()).collect();
        let rows = HeldOutRows {
            holdout: if folds.by_task { Holdout::Tasks } else { within },
            target: folds.held_out.target.clone(),
            logits: self.transferred,
            with_own_labels: self.with_own_labels.map(|logits| (within, logits)),
            pooled: self.pooled,
            weights,
            clusters: folds.held_out.clusters.clone(),
            groups: folds.groups.as_ref().map(|groups| first_rows(groups, &codes)),
            inputs,
            tasks: Some(Categories::from_codes(ids, codes, crate::data::ValueKind::Text)?),
        };
        Reliability::fit(&if later.len() >= MIN_LATER_ROWS { rows.take_rows(&later) } else { rows }, coding)
    }
}

/// For each row, the first that has the same of the `groups` and of the `tasks`.
fn first_rows(groups: &[u32], tasks: &[u32]) -> Vec<usize> {
    let mut firsts = HashMap::new();
    let first = |row: usize| match groups[row] {
        MISSING => row,
        group => *firsts.entry((tasks[row], group)).or_insert(row),
    };
    (0..groups.len()).map(first).collect()
}

impl TaskSearch<'_> {
    /// The out-of-fold logits of a `blend` that is given.
    pub fn validate(&mut self, blend: &TaskBlend, classes: Option<usize>) -> Result<TaskLogits> {
        self.try_linear(&blend.members, false)?;

        let [transferred, own] = &blend.calibrations;
        let mut with_own_labels = None;
        if let Some(effects) = blend.effects.as_ref().filter(|_| self.folds.by_task) {
            let scores = self.scores_of_blend(blend, Served::MostRows)?;
            with_own_labels = Some(own.logits(self.with_own_labels(&scores, effects)?, classes));
        }
        Ok(TaskLogits {
            transferred: transferred.logits(self.scores_of_blend(blend, Served::NewTasks)?, classes),
            with_own_labels,
            pooled: self
                .pooled_scores(blend, classes)?
                .map(|scores| blend.without_levels.as_ref().unwrap_or(transferred).logits(scores, classes)),
        })
    }

    /// The out-of-fold logits of the pooled model of `blend`, if tasks without labels get another one. Where that lacks the
    /// effects of the tasks' levels, it gets a calibration of its own.
    pub fn settle_pooled(&self, blend: &mut TaskBlend, classes: Option<usize>) -> Result<Option<Matrix>> {
        let Some(scores) = self.pooled_scores(blend, classes)? else { return Ok(None) };
        if classes.is_none() || self.folds.level_effects.is_none() {
            return Ok(Some(blend.calibrations[0].logits(scores, classes)));
        }
        let calibrated = self.calibrated(&self.evaluated(scores), blend)?;
        blend.without_levels = Some(calibrated.calibration);
        Ok(Some(calibrated.logits))
    }

    /// The same before calibration.
    fn pooled_scores(&self, blend: &TaskBlend, classes: Option<usize>) -> Result<Option<Matrix>> {
        // For classes, these errors also stand for a task with a level that is not known.
        let lacks_levels = classes.is_some() && self.folds.level_effects.is_some();
        if !self.folds.by_task || !(lacks_levels || blend.members.iter().any(TaskMember::adapts)) {
            return Ok(None);
        }
        let unadapted = |member: &TaskMember| {
            if !member.adapts() {
                return self.scores_of(member);
            }
            let mut scores =
                across_views(self.views, |view| view.out_of_fold_pooled(member, self.run))?.remove(0);
            self.folds.add_level_effects(1.0, &mut scores);
            Ok(scores)
        };
        let mut scores = self.blended(blend, Served::NewTasks, unadapted)?;
        if lacks_levels {
            self.folds.add_level_effects(-1.0, &mut scores);
        }
        Ok(Some(scores))
    }
}
