//! Adding tasks and labels to a fitted model, from what it kept of the others.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::model_fit::with_rows;
use super::shared_fit::BATCH_TASKS;
use super::{ModelFit, TaskData};
use crate::data::{Labels, TargetCoding, ValueKind};
use crate::features::LabelBounds;
use crate::model::TaskModel;
use crate::search::{Precedent, TableSize};
use crate::store::Cached;
use crate::tasks::{
    Counts, Labelled, Merged, NamedRow, NewTask, PreparedSources, SharedModel, Task, TaskModels, TaskMoments,
    TaskSample, choose_sources, in_rounds,
};
use crate::{Result, Run, ensure};

impl TaskModel {
    /// Adds tasks, rows or labels. The rows of earlier fits are not needed, and on an error nothing changes.
    ///
    /// Every label is added to those that the model has, even for inputs that it has seen. The only exception is a
    /// label whose [`row_id`](TaskData::row_id) its task has had before, which replaces the earlier one. A row
    /// without a label counts once if the model holds a row with the same inputs, or such a row comes later. That needs
    /// [`retain_rows`](crate::TaskOptions::retain_rows), as does a change to the inputs that an id has had.
    ///
    /// The features, the encoder and any linear model of the sparse features stay. New labels reach every task's model, and whatever was left automatic is
    /// chosen again each time the labels have grown by a quarter. Those of tasks whose side data trained the
    /// encoder do not count towards that, since they cannot be held out.
    pub fn partial_fit(&mut self, data: &TaskData<'_>, run: &Run) -> Result<()> {
        *self = self.updated(data, run)?;
        Ok(())
    }

    #[doc(hidden)]
    pub fn updated(&self, data: &TaskData<'_>, run: &Run) -> Result<Self> {
        let plain = data.side.is_none() && data.encoder.is_none();
        ensure!(
            plain,
            Options,
            "partial_fit keeps the encoder, so it takes no side data or encoder; leave them out"
        );
        ensure!(data.inputs.rows() > 0, Input, "the table has no rows; give at least one");
        run.install(|| data.counted(|data| self.prepared_for(data)?.with_rows_of(data, run)))
    }

    /// Refuses labels that it cannot take. The model that takes the others has the caller's learner, and no floor that they break.
    fn prepared_for(&self, data: &TaskData<'_>) -> Result<Cow<'_, Self>> {
        let (reader, mut model) = (&self.shared.reader, Cow::Borrowed(self));
        let has_labels = data.labels.is_some_and(|labels| (0..labels.len()).any(|row| labels.is_given(row)));
        match (reader.has_time, data.details.time) {
            (true, None) => {
                ensure!(!has_labels, Input, "the model's labels have times; give time for these rows too")
            }
            (false, Some(_)) => ensure!(
                !has_labels,
                Input,
                "the model's labels have no times; leave time out, or fit it again with time"
            ),
            _ => {}
        }
        if let Some(coding @ &TargetCoding::Numbers { mean, scale, floor }) = reader.coding.as_ref() {
            LabelBounds::around(mean, scale).check(data.labels)?;
            if floor.is_some()
                && matches!(data.labels, Some(Labels::Numbers(numbers)) if numbers.iter().any(|&label| label < 0.0))
            {
                model.to_mut().shared.reader.coding = Some(coding.clone().signed_if(true));
            }
        }
        data.foreign.iter().for_each(|&foreign| model.to_mut().options.foreign = foreign.clone());
        Ok(model)
    }

    fn with_rows_of(&self, data: &TaskData<'_>, run: &Run) -> Result<Self> {
        let (reader, ids) = (&self.shared.reader, self.task_ids_as_typed(data.task, data.inputs.rows())?);
        let data = data.task(&*ids);
        let shard = data.open(reader, 0)?;
        let kind = ValueKind::joint((self.assignments().kind(), 1), (shard.ids.kind(), 1));
        let arrivals = reader.tasks(shard.samples(|_| true, run)?);
        let mut model = match arrivals.iter().all(|task| task.labels == 0 && !self.knows(&task.id)) {
            _ if arrivals.is_empty() => Ok(self.clone()),
            true => self.with_unlabelled_tasks(&arrivals, kind, run),
            false => self.corrected(&arrivals, run)?.refitted(arrivals, kind, run),
        }?;
        if let Some(profile) = self.profile.as_ref().filter(|_| model.models != self.models) {
            model.influence = Cached::default();
            model.profile = Some(profile.extended(&reader.preprocessor, data.inputs, run)?);
        }
        Ok(model)
    }

    /// New tasks without labels change no other task's model.
    fn with_unlabelled_tasks(&self, tasks: &[Task], kind: ValueKind, run: &Run) -> Result<Self> {
        let (sources, total) = (self.prepared(run)?, self.assignments().tasks().len() + tasks.len());
        let mut parts =
            serve(&self.shared, sources, tasks.len(), total, |task| Some(tasks[task].clone()), run)?;
        parts.insert(0, self.models.clone());
        let mut model = Self { models: TaskModels::joined(parts).sorted(), ..self.clone() };
        model.models.assignments.finish(kind, &self.shared.sources, &model.models.totals);
        model.moments = self.moments_with(tasks, &model.models, &self.shared, run)?;
        if model.moments.is_some() {
            model.models.retained.clear_rows();
            // The sources' stand-ins draw on what all tasks share.
            model.prepared = Cached::default();
        }
        Ok(model)
    }

    /// With the labels that `arrivals` correct replaced in its moments, if it has any.
    fn corrected(&self, arrivals: &[Task], run: &Run) -> Result<Cow<'_, Self>> {
        let (Self { shared, models, .. }, mut corrections) = (self, Vec::new());
        for arrival in arrivals.iter().filter(|_| self.moments.is_some()) {
            let Some(position) = models.assignments.position(&arrival.id) else { continue };
            let known = NamedRow::from_run(models.retained.named.get(position));
            corrections.extend(arrival.correction(&known, &shared.reader)?);
        }
        let mut model = Cow::Borrowed(self);
        if !corrections.is_empty()
            && let Some(moments) = &mut model.to_mut().moments
        {
            moments.correct(&corrections, &shared.reader, &shared.centring, run)?;
        }
        Ok(model)
    }

    /// Fits what tasks share again, and serves every task.
    fn refitted(&self, arrivals: Vec<Task>, kind: ValueKind, run: &Run) -> Result<Self> {
        let (reader, known, recall) = (&self.shared.reader, self.assignments(), self.recall()?);
        let (comparison, mut changed, mut added) =
            (&self.shared.sources.comparison, BTreeMap::new(), Vec::new());
        for arrival in arrivals {
            let merged = match recall.task(&arrival.id) {
                Some(known) => known.merged(arrival, reader, comparison)?,
                None => Some(Merged { task: arrival.clone(), added: arrival }),
            };
            if let Some(merged) = merged {
                changed.insert(merged.task.id.clone(), merged.task);
                added.push(merged.added);
            }
        }
        if changed.is_empty() {
            return Ok(self.clone());
        }
        let unchanged = (0..known.tasks().len()).filter(|&task| !changed.contains_key(&known.tasks()[task]));
        let mut all: Vec<(&str, Counts)> =
            unchanged.map(|task| (known.tasks()[task].as_str(), known.counts(task))).collect();
        all.extend(changed.iter().map(|(id, task)| (id.as_str(), task.counts())));

        let task = |id: &str| changed.get(id).cloned().or_else(|| recall.task(id));
        let wanted = TaskSample::choose(
            all.iter().copied(),
            choose_sources(all.iter().copied(), reader.seed),
            None,
            reader,
        );
        let sample = wanted.with_tasks(wanted.tasks.iter().filter_map(|id| task(id)).collect());
        let size = TableSize::of(all.iter().map(|(_, counts)| *counts), reader.max_rows);

        // The blend is chosen again whenever the labels that can be held out have grown by a quarter.
        let can_score = |task: &&Task| !reader.has_seen_side_of(&task.id);
        let labels: usize = sample.tasks.iter().filter(can_score).map(|task| task.labels).sum();
        let has_folds = sample.sources().iter().filter(can_score).count() >= sample.sources.min(2);
        let searches = has_folds && 4 * labels >= 5 * self.searched_labels;
        let blend = (!searches).then_some(&self.shared.blend);
        let precedent = Precedent { comparison: Some(comparison), blend, ..Precedent::default() };
        let mut fit = ModelFit::new(reader, &sample, size, &self.options, precedent, run)?;
        drop(sample);
        // The rows that it learned from are gone.
        (fit.shared.sparse, fit.shared.blend.sparse_weight) =
            (self.shared.sparse.clone(), self.shared.blend.sparse_weight);
        fit.searched_labels = if searches { labels } else { self.searched_labels };
        if !searches {
            fit.search.clone_from(&self.search);
        }
        fit.profile.clone_from(&self.profile);
        if fit.reliability.errors.is_none() {
            fit.reliability = self.reliability.clone();
        } else if !self.options.retain_rows {
            // Scores of stand-ins would not hold on real rows.
            fit.reliability.scores.clear();
        }
        // Its rows were those of several tables.
        fit.out_of_fold = None;

        let parts =
            serve(&fit.shared, fit.prepared(run)?, all.len(), all.len(), |place| task(all[place].0), run)?;
        let models = TaskModels::joined(parts).sorted();
        let moments = self.moments_with(&added, &models, &fit.shared, run)?;
        Ok(Self { columns: self.columns.clone(), ..fit.finish(models, moments, kind) })
    }

    /// Its moments, if it has any, with the rows that were `added`. A task that `models` keep as a summary has its
    /// unlabelled rows there.
    fn moments_with(
        &self,
        added: &[Task],
        models: &TaskModels,
        shared: &SharedModel,
        run: &Run,
    ) -> Result<Option<TaskMoments>> {
        let of = |own: &Labelled| [own.labels(&shared.reader).collect(), own.own_weights(&shared.reader)];
        let labels: Vec<[Vec<f32>; 2]> =
            added.iter().map(|task| task.labelled.as_ref().map(of).unwrap_or_default()).collect();
        let has_summary = |id: &str| {
            models.assignments.position(id).is_some_and(|at| !models.retained.summaries.get(at).is_empty())
        };
        let new = added.iter().zip(&labels).map(|(task, [labels, weights])| NewTask {
            id: &task.id,
            unlabelled: if has_summary(&task.id) { &[] } else { task.unlabelled.values() },
            labelled: task.labelled.as_ref().map_or(&[], |own| own.inputs.values()),
            labels,
            weights,
        });
        with_rows(self.moments.clone(), new, shared, models, run)
    }
}

/// Serves `count` tasks, which are some of `total`, a batch at a time.
fn serve(
    shared: &SharedModel,
    sources: &PreparedSources,
    count: usize,
    total: usize,
    task: impl Fn(usize) -> Option<Task> + Sync,
    run: &Run,
) -> Result<Vec<TaskModels>> {
    in_rounds(count.div_ceil(BATCH_TASKS), "serving tasks", run, |batch| {
        let places = batch * BATCH_TASKS..count.min((batch + 1) * BATCH_TASKS);
        shared.serve(sources, &places.filter_map(&task).collect::<Vec<_>>(), total, run)
    })
}
