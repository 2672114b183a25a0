//! The groupings' effects in a search. A held-out task gets those that the other folds' labels give its levels, and every
//! candidate is scored with them added.

use super::{ComparedTasks, Occasion, SampledTable, TaskFolds};
use crate::data::Target;
use crate::matrix::Matrix;
use crate::search::Options;
use crate::tasks::{FirstFit, TaskSample, Transfer};
use crate::{Result, Run};

/// The groupings' effects on the `table`, if its tasks have groupings and may differ from one another.
pub fn fit_groupings(
    table: SampledTable<'_>,
    compared: &ComparedTasks,
    options: &Options,
    occasion: Occasion<'_>,
    run: &Run,
) -> Result<Option<FirstFit>> {
    // A placebo knows nothing of which tasks are alike.
    let is_placebo = matches!(occasion, Occasion::Fold { placebo: Some(_), .. });
    if is_placebo || options.transfer == Transfer::Pooled || options.is_untuned() {
        return Ok(None);
    }
    FirstFit::new(table.reader, table.sample, &compared.centring, options.learner.of_heads(), run)
}

impl TaskFolds {
    /// Gives each scored row the effects from the labels that its fold does not hide.
    ///
    /// The folds were cut from the labels that the [members learn](FirstFit::for_members). Rows are scored against their true
    /// labels, which are in the `sample`.
    pub fn add_groupings(&mut self, fit: &FirstFit, sample: &TaskSample, run: &Run) -> Result<()> {
        let cutoff = self.timeline.map(|timeline| timeline.cutoff);
        let mut effects = Matrix::zeros(0, self.scored.targets.columns());
        let mut targets = effects.clone();
        // The scored rows come fold by fold, and task by task.
        for fold in self.scored_tasks.chunk_by(|a, b| a.fold == b.fold) {
            run.check()?;
            let mut held_out = Vec::new();
            for scored in fold {
                let task = &sample.tasks[scored.source];
                let Some(labelled) = &task.labelled else { continue };
                held_out.push((task.id.as_str(), scored.rows_among(labelled)));
                targets.append_rows(&labelled.targets.take_rows(&scored.places));
            }
            for of_task in fit.held_out_effects(&held_out, cutoff)? {
                effects.append_rows(&of_task);
            }
        }
        let likelihood = self.held_out.target.likelihood();
        if likelihood.classes().is_none() {
            self.held_out.target = Target::new(likelihood, targets.values().to_vec());
        }
        self.scored.targets = targets;
        self.level_effects = Some(effects);
        Ok(())
    }

    /// Adds `factor` times the levels' effects to the `scores` of the rows that are scored.
    pub fn add_level_effects(&self, factor: f32, scores: &mut Matrix) {
        if let Some(effects) = &self.level_effects {
            scores.add_scaled(factor, effects);
        }
    }
}
