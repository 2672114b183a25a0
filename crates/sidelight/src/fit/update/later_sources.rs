//! Lets tasks learn from labels that other tasks got after the rows were gone.

use crate::data::limits::GROUP_ROWS;
use crate::data::natural_order;
use crate::fit::tasks::BATCH_TASKS;
use crate::model::{Growth, TaskPart};
use crate::tasks::{
    KeptSources, MAP_TASKS, Placed, Rule, Summary, Task, TaskModels, TaskState, Transfer, Weighting,
    in_rounds, max_sources,
};
use crate::{Result, Run};

/// With at most this many pairs of a task and a source, every label reaches every task at once. That takes a fraction of a second.
const FEW_PAIRS: usize = 1 << 20;

impl TaskPart {
    /// How tasks weigh the sources from now on.
    ///
    /// A fit that could leave no task out has not judged weighted transfer, so the method's own belief decides: similar
    /// tasks teach more. Its shared predictor is no worse for that, since only later sources' offsets are weighted.
    fn later_rule(&self) -> Rule {
        match self.shared.blend.rule() {
            Rule::Pooled if self.options.transfer == Transfer::Auto && self.shared.blend.record.is_none() => {
                Rule::Weighted
            }
            rule => rule,
        }
    }

    /// Whether the labels that have come should now be passed on to all tasks.
    pub(super) fn are_sources_due(&self, growth: Growth) -> bool {
        let pairs = self.assignments().tasks().len() * self.shared.sources.ids.len();
        self.later_rule() != Rule::Pooled && (pairs <= FEW_PAIRS || growth.is_due_for_refit())
    }

    /// Makes sources of the tasks that have got enough labels, and weighs all sources by the labels that they have now.
    /// Every task must then be [taught again](Self::teach_all).
    pub(super) fn renew_sources(&mut self, run: &Run) -> Result<()> {
        let known = &self.models.assignments;
        let count = known.tasks().len();
        let is_new_source = |&task: &usize| {
            known.counts(task).labels >= GROUP_ROWS
                && self.shared.sources.position(&known.tasks()[task]).is_none()
        };
        let room = max_sources(count).saturating_sub(self.shared.sources.ids.len());
        let mut promoted: Vec<TaskState> =
            (0..count).filter(is_new_source).take(room).map(|task| self.models.state(task)).collect();
        for state in &mut promoted {
            let lent = self.share_without_sums(state);
            state.kept.labels.get_or_insert_default().lent = lent;
        }
        self.models = std::mem::take(&mut self.models).with_states(&promoted);

        let rule = self.later_rule();
        let known = &self.models.assignments;
        let shared = &mut self.shared;
        shared.sources.ids.extend(promoted.into_iter().map(|state| state.id));
        shared.sources.ids.sort_by(|a, b| natural_order(a, b));
        let positions = shared.sources.ids.iter().filter_map(|id| known.position(id));
        let labels: Vec<usize> =
            positions.map(|task| known.counts(task).labels.min(shared.reader.max_labels)).collect();
        let mut weighting =
            Weighting::new(rule, &labels, shared.sources.comparison.width() + 1, shared.blend.factors());

        let sample: Vec<TaskState> =
            (0..count).step_by(count.div_ceil(MAP_TASKS)).map(|task| self.models.state(task)).collect();
        let (tasks, summaries) = self.as_tasks(&sample);
        let packed = KeptSources::new(&self.shared, &self.models)?.packed;
        let discrepancies = self.shared.sources.compare(&packed, &tasks, &summaries, run)?;
        weighting.solve_duals(|at| at.totals(&discrepancies), run)?;
        self.shared.sources.weighting = weighting;

        Ok(())
    }

    /// Passes on to every task what the sources have learned.
    pub(super) fn teach_all(&mut self, run: &Run) -> Result<()> {
        let sources = KeptSources::new(&self.shared, &self.models)?;
        self.shared.sources.centred_share = sources.best_centred_share(&self.shared, &self.models, run)?;
        self.teach_again(None, run)
    }

    /// The share of weighted transfer that cannot learn from this task's sums, and so borrows its offset instead.
    fn share_without_sums(&self, state: &TaskState) -> f64 {
        if self.shared.blend.rule() == Rule::Pooled {
            return 1.0;
        }
        let members = self.shared.blend.members.iter().filter(|member| member.is_individual());
        let lacking = members.zip(&state.kept.tables).filter(|(_, sums)| sums.is_none());
        lacking.map(|(member, _)| f64::from(member.weight)).sum::<f64>().clamp(0.0, 1.0)
    }

    /// Tasks that have these `states` and no rows, and their summaries.
    fn as_tasks(&self, states: &[TaskState]) -> (Vec<Task>, Vec<Summary>) {
        let task = |state: &TaskState| Task {
            id: state.id.clone(),
            level: state.level(),
            labels: state.counts.labels,
            ..Task::default()
        };
        (
            states.iter().map(task).collect(),
            states.iter().map(|state| self.shared.kept_summary(state)).collect(),
        )
    }

    /// Weighs the sources anew for `some` tasks, or for all, and gives them what those sources now teach.
    pub(super) fn teach_again(&mut self, some: Option<&[Task]>, run: &Run) -> Result<()> {
        let known = self.assignments();
        let count = known.tasks().len();
        let positions: Vec<usize> = match some {
            Some(tasks) => tasks.iter().filter_map(|task| known.position(&task.id)).collect(),
            None => (0..count).collect(),
        };
        if positions.is_empty() || self.shared.sources.weighting.rule == Rule::Pooled {
            return Ok(());
        }
        let sources = KeptSources::new(&self.shared, &self.models)?;
        let batches: Vec<&[usize]> = positions.chunks(BATCH_TASKS).collect();
        let parts = in_rounds(batches.len(), "serving tasks", run, |batch| {
            let states: Vec<TaskState> = batches[batch].iter().map(|&task| self.models.state(task)).collect();
            let (tasks, summaries) = self.as_tasks(&states);
            let Placed { mut models, weights } =
                self.shared.place(&sources.packed, &tasks, &summaries, count, run)?;
            for (mut state, weights) in states.into_iter().zip(weights) {
                self.teach(&mut state, &sources, &weights)?;
                models.push(&state);
            }
            Ok(models)
        })?;
        let mut taught = TaskModels::joined(parts);
        if some.is_some() {
            // The totals have these tasks already.
            taught.totals = Default::default();
            taught = std::mem::take(&mut self.models).with_tasks(taught);
        }
        self.models = taught;
        Ok(())
    }

    /// Replaces what the task has from its sources, wherever the sums give no less than its rows once did.
    fn teach(&self, state: &mut TaskState, sources: &KeptSources, weights: &[(usize, f64)]) -> Result<()> {
        // An effect was fitted to what these very heads left of the task's labels.
        if state.has_effect() {
            return Ok(());
        }
        let offsets = state.heads.len() - 1;
        // Without sums of its inputs, only a rounded mean says which sources are near it.
        if state.kept.unlabelled_inputs.is_some() || state.kept.labelled_inputs.is_some() {
            for table in 0..offsets {
                if let Some(head) = sources.exact_head(table, weights)? {
                    state.heads[table] = head;
                }
            }
        }
        // A smoothed offset came from the task's rows, and a source of the fit has its own labels in its heads.
        let is_first_source = state.kept.labels.as_ref().is_some_and(|labels| labels.lent == 0.0)
            && self.shared.sources.position(&state.id).is_some();
        if !self.shared.blend.smoothing && !is_first_source {
            sources.lend(&self.shared, state, weights)?;
        }
        Ok(())
    }
}
