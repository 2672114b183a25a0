//! An update of a model whose rows are gone. The shared predictor stays, and the batch is added to each task's sums,
//! or without tasks to [one effect](super::effect).

use super::labelled_rows;
use crate::data::natural_order;
use crate::fit::Dataset;
use crate::fit::tasks::BATCH_TASKS;
use crate::model::{FittedModel, Growth, Parts, TaskPart};
use crate::search::Search;
use crate::store::Cached;
use crate::tasks::{
    Labelled, PreparedSources, Stay, Task, TaskModels, TaskState, Transfer, in_rounds, max_sources,
};
use crate::uncertainty::ErrorModel;
use crate::{Error, Result, Run};

impl FittedModel {
    /// The model with the rows of `data`, which have these keys of `ids`.
    pub(super) fn updated_without_rows(&self, data: &Dataset<'_>, ids: &[u64], run: &Run) -> Result<Self> {
        let labelled = labelled_rows(data);
        self.refuse_known_ids(ids, &labelled)?;
        let mut model = self.clone();
        model.widen_coding(data.labels)?;
        model.growth.add_labels(labelled.len());
        let mut kept_share = 1.0;
        if let Parts::Tasks(tasks) = &mut model.parts {
            tasks.add_rows(data, &mut model.growth, model.reliability.errors.as_ref(), run)?;
        } else {
            let bound = self.preprocessor().bind(data.inputs)?;
            if !labelled.is_empty() {
                kept_share = model.add_to_effect(data, &bound, &labelled, run)?;
            }
        }
        if !labelled.is_empty() && model.learns_without_rows() {
            model.drop_scores();
        }
        model.warn_of_unlearned(data, &labelled, kept_share, run)?;
        model.extend_profile(data, run)?;
        Ok(model)
    }

    pub(super) fn learns_without_rows(&self) -> bool {
        self.coding().is_ok() && self.tasks().is_none_or(TaskPart::learns_without_rows)
    }

    /// The earlier label of such a row is in sums that cannot give it back.
    fn refuse_known_ids(&self, ids: &[u64], labelled: &[usize]) -> Result<()> {
        let is_known = |&&row: &&usize| ids.get(row).is_some_and(|id| self.row_ids.binary_search(id).is_ok());
        let Some(&row) = labelled.iter().find(is_known) else { return Ok(()) };
        let problem = "the model has had a label with this id in this task, but holds no rows, so it cannot replace that \
                       label; leave the row out, or fit the model again on all rows, with retain_rows (--retain-rows true) \
                       to correct labels later";
        Err(Error::Cell { column: "of row ids".into(), row, problem: problem.into() })
    }

    /// The held-out scores were those of the model before these labels.
    fn drop_scores(&mut self) {
        self.reliability.scores.clear();
        let has_scores = |search: &&mut Search| search.candidates.iter().any(|one| one.score.is_some());
        if let Some(search) = self.search.as_mut().filter(has_scores) {
            search.withhold_scores(
                "labels have been added since, and the model holds no rows to score itself on",
            );
        }
    }
}

impl TaskPart {
    /// Adds the rows of `data` to their tasks' sums, effects and sources. `errors` are those that the fit held out.
    fn add_rows(
        &mut self,
        data: &Dataset<'_>,
        growth: &mut Growth,
        errors: Option<&ErrorModel>,
        run: &Run,
    ) -> Result<()> {
        let has_labels = !labelled_rows(data).is_empty();
        let reader = &self.shared.reader;
        let shard = data.open(reader, 0)?.with_sparse_scores(self.shared.sparse_scores());
        let mut arrivals = reader.tasks(shard.samples(|_| true, run)?);
        arrivals.sort_by(|a, b| natural_order(&a.id, &b.id));
        if has_labels && self.lacks_effects() {
            self.shared.add_default_effects();
            self.prepared = Cached::default();
        }
        // It is made from the sources as they were, and the features of the offsets in it do not change.
        let cache = self.prepared.clone();
        let prepared = cache.get_or_compute(|| self.shared.prepare_without_rows(&self.models, run))?;

        let is_known = |task: &Task| self.knows(&task.id);
        let newcomers: Vec<Task> =
            arrivals.iter().filter(|task| !is_known(task)).map(Task::without_labels).collect();
        arrivals.retain(|task| task.labels > 0 || is_known(task));
        let was_known: Vec<bool> = arrivals.iter().map(is_known).collect();
        self.add_unlabelled_tasks(&newcomers, prepared, run)?;
        let latest: Vec<f64> = arrivals.iter().map(|task| self.latest_label(&task.id)).collect();
        self.change_tasks(&arrivals, run, |model, place, state| {
            model.sum_rows(state, &arrivals[place], was_known[place])
        })?;

        let renews_sources = has_labels && self.are_sources_due(*growth);
        if renews_sources {
            self.renew_sources(run)?;
            *growth = growth.refitted();
        }
        self.teach_again(Some(&arrivals), run)?;
        self.change_tasks(&arrivals, run, |model, place, state| match &arrivals[place].labelled {
            Some(labelled) => model.learn_own_labels(state, labelled, latest[place], prepared, errors),
            None => Ok(()),
        })?;
        if renews_sources {
            self.teach_all(run)?;
        }

        Ok(())
    }

    /// Whether labels can change it. One model for all tasks is all shared predictor.
    pub(super) fn learns_without_rows(&self) -> bool {
        self.options.transfer != Transfer::Pooled || self.shared.effects(false).is_some()
    }

    /// Whether its fit had too few tasks to learn how they differ, and gave none an offset.
    fn lacks_effects(&self) -> bool {
        self.learns_without_rows()
            && !self.options.is_untuned()
            && self.shared.effects(false).is_none()
            && self.models.heads.last().is_some_and(|offsets| offsets.size() == 0)
    }

    fn add_unlabelled_tasks(&mut self, tasks: &[Task], prepared: &PreparedSources, run: &Run) -> Result<()> {
        if tasks.is_empty() {
            return Ok(());
        }
        let stay = Stay::Among(self.assignments().tasks().len() + tasks.len());
        let batches: Vec<&[Task]> = tasks.chunks(BATCH_TASKS).collect();
        let parts = in_rounds(batches.len(), "serving tasks", run, |batch| {
            self.shared.serve(prepared, batches[batch], stay, run)
        })?;
        self.models = std::mem::take(&mut self.models).with_tasks(TaskModels::joined(parts));
        Ok(())
    }

    /// The time of the latest label of the task with this `id`.
    fn latest_label(&self, id: &str) -> f64 {
        let state = self.assignments().position(id).map(|position| self.models.state(position));
        state.and_then(|state| state.kept.labels).map_or(f64::MIN, |labels| labels.latest)
    }

    /// Calls `change` on the state of each of `tasks`, which it knows, with that task's place among them.
    fn change_tasks(
        &mut self,
        tasks: &[Task],
        run: &Run,
        change: impl Fn(&Self, usize, &mut TaskState) -> Result<()> + Sync,
    ) -> Result<()> {
        let positions: Vec<usize> =
            tasks.iter().filter_map(|task| self.assignments().position(&task.id)).collect();
        let states = in_rounds(positions.len(), "adding rows", run, |place| {
            let mut state = self.models.state(positions[place]);
            change(self, place, &mut state).map(|()| state)
        })?;
        self.models = std::mem::take(&mut self.models).with_states(&states);
        Ok(())
    }

    /// Adds the rows of `arrival` to its task's counts and sums. One that is not `known` has been served as if it had no labels.
    fn sum_rows(&self, state: &mut TaskState, arrival: &Task, known: bool) -> Result<()> {
        let shared = &self.shared;
        if known {
            shared.count_rows(state, arrival)?;
        } else {
            state.counts = arrival.counts();
            state.kept.unlabelled_inputs = None;
        }
        shared.sum_inputs(&mut state.kept, arrival);
        let Some(labelled) = &arrival.labelled else { return Ok(()) };
        let has_room = shared.sources.ids.len() < max_sources(self.assignments().tasks().len());
        shared.sum_labels(state, labelled, has_room || shared.sources.position(&state.id).is_some())
    }

    /// Adds a task's `labelled` rows to its effect and to its squared errors. Its earlier labels had this `latest` time.
    fn learn_own_labels(
        &self,
        state: &mut TaskState,
        labelled: &Labelled,
        latest: f64,
        prepared: &PreparedSources,
        errors: Option<&ErrorModel>,
    ) -> Result<()> {
        let shared = &self.shared;
        let before = shared.labelled_offset_rows(state, labelled)?.scores;
        if let Some(effects) = shared.effects(self.learns_without_rows() && !self.has_exact_heads(state)) {
            shared.add_to_effect(state, labelled, latest, &effects, &prepared.offsets)?;
        }
        let Some(errors) = errors.filter(|_| !shared.reader.classifies()) else {
            return Ok(());
        };
        // In Bayesian regression, a label's error before it is learned times its error after has the noise's variance.
        let after = shared.labelled_offset_rows(state, labelled)?.scores;
        let sums = state.kept.labels.get_or_insert_default();
        let usual = errors.usual_variances(&state.id, &labelled.inputs, after.values());
        for (row, &label) in labelled.targets.values().iter().enumerate() {
            let square = (label - before[(row, 0)]) * (label - after[(row, 0)]);
            sums.excess_squares += f64::from(square) - usual[row];
            sums.later_labels += 1.0;
        }
        Ok(())
    }

    /// Whether every member has learned from all labels of the task that has this `state`, as in a fit.
    fn has_exact_heads(&self, state: &TaskState) -> bool {
        let members = self.shared.blend.members.len();
        !state.has_effect()
            && self.shared.blend.pooled.is_empty()
            && self.shared.sources.position(&state.id).is_some()
            && state.kept.tables.iter().take(state.heads.len() - 1).flatten().count() == members
    }
}
