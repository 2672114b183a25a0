//! An update of a model that holds its rows: the batch joins them, and the model is fitted to them again.

use std::borrow::Cow;
use std::collections::HashMap;

use super::batch::{batch_for, fills_empty_column};
use super::has_negative;
use super::surprise::has_rare_class_grown;
use crate::data::{Categories, Labels, Table, TargetCoding, natural_order};
use crate::encoder::FittedEncoder;
use crate::features::{LabelBounds, LabelSample, Preprocessor, RareValues};
use crate::fit::Dataset;
use crate::fit::tasks::{Goal, Sampler, SharedFit, TaskCounts};
use crate::model::{FittedModel, TaskPart};
use crate::search::Occasion;
use crate::tasks::{Allowance, Changes, HeldRows, Reader, SourceRows, Stay, Task};
use crate::{Error, Result, Run};

/// A model that holds at most this many rows is fitted again for every label, and searched again for every correction. That takes about as long as a second.
const FEW_ROWS: usize = 10_000;

impl FittedModel {
    /// The model of the `held` rows and those of `data`, which have these `tasks` and these keys of `ids`. It is `None`
    /// if they bring nothing.
    pub(super) fn updated_with_rows(
        &self,
        held: &HeldRows,
        data: &Dataset<'_>,
        tasks: &Categories,
        ids: &[u64],
        run: &Run,
    ) -> Result<Option<Self>> {
        // It refuses what no fit would take, such as an infinite number.
        TaskCounts::of(data)?;
        let reader = &self.required_tasks()?.shared.reader;
        let mut held = held.clone();
        // A column that has been empty may get text, which only renewed features can read.
        let is_unreadable = fills_empty_column(&held, data.inputs);
        let batch = batch_for(&mut held, data, tasks, ids, reader, is_unreadable)?;
        let changes = held.merge(&batch)?;
        if changes.tasks.is_empty() {
            return Ok(None);
        }
        let counts = held.counts();
        let side_columns = held.rows.side.as_ref().map_or(0, Table::cells_per_row);
        held.thin(Allowance::new(&counts, reader, side_columns));

        let mut earlier = self.clone();
        earlier.growth.add_labels(changes.labels);
        let mut renews = is_unreadable;
        if held.are_encoded {
            earlier.widen_coding(data.labels)?;
            data.labels.iter().try_for_each(|labels| earlier.coding()?.encode(labels).map(drop))?;
        } else if !self.can_code(data.labels) {
            check_not_wild(&held, data.labels)?;
            renews = true;
        }
        if !renews && !earlier.growth.is_due_for_search(&counts) {
            earlier.growth.add_surprise(self.surprise(data, tasks, &changes, run)?);
        }
        let is_small = held.len() <= FEW_ROWS;
        let refits = changes.labels > 0 && (is_small || earlier.growth.is_due_for_refit());
        renews |= earlier.growth.is_due_for_search(&counts)
            || (is_small && changes.corrections > 0)
            || (refits && has_rare_class_grown(&held, &batch));
        if !is_unreadable {
            earlier.extend_profile(data, run)?;
        }
        let model = if renews || refits {
            earlier.refitted(&held, renews, run)
        } else {
            earlier
                .tasks_mut()
                .map_or(Ok(()), |tasks| tasks.serve_again(&held, &changes, run))
                .map(|()| earlier)
        };
        Ok(Some(Self { held: Some(held).into(), ..model.map_err(of_held_row)? }))
    }

    /// Whether its coding suits these `labels`: they have no new class, and no number far from its scale or below its floor.
    fn can_code(&self, labels: Option<&Labels>) -> bool {
        match (self.coding().ok(), labels) {
            (Some(TargetCoding::Numbers { mean, scale, floor }), _) => {
                LabelBounds::around(*mean, *scale).check(labels).is_ok()
                    && !(floor.is_some() && has_negative(labels))
            }
            (Some(coding), Some(labels)) => coding.encode(labels).is_ok(),
            _ => true,
        }
    }

    /// Fits the chosen members to the `held` rows. It chooses anew if it `renews`, or if the columns show something new.
    fn refitted(&self, held: &HeldRows, renews: bool, run: &Run) -> Result<Self> {
        let tasks = self.required_tasks()?;
        let data = Dataset::of_held(held);
        let counts = TaskCounts::of(&data)?;
        let goal = Goal::Fit(tasks.options.clone().into());
        let has_news = || -> Result<bool> {
            let rare_values = RareValues::of_model(tasks.options.retain_rows);
            let renewed = Preprocessor::from_statistics(&counts.statistics, rare_values, &run.silenced())?;
            self.preprocessor().misses(&renewed, data.inputs)
        };
        if !held.are_encoded && (renews || has_news()?) {
            let mut sampler = Sampler::new(&counts, goal, None, run)?.holding_no_rows();
            // Each label was judged when it came.
            sampler.label_bounds = None;
            let mut model = served(sampler.fit_shared(sampler.sample(&data, 0)?, run)?, &data, run)?;
            model.profile.iter_mut().for_each(|profile| profile.rows = counts.rows());
            return Ok(model);
        }

        let mut sampler = Sampler::with_reader(&counts, goal, tasks.reader_of(held).into_owned())?;
        sampler.label_bounds = None;
        // A task whose side data trained the encoder cannot be held out from it.
        let sources = sampler.wanted.sources();
        let scorable = sources.iter().filter(|id| !sampler.reader.has_seen_side_of(id)).count();
        // Rows that are held as features have lost the cells and the side data from which pooled members learned.
        let earlier = &tasks.shared;
        let has_lost_rows = held.are_encoded && (earlier.sparse.is_some() || earlier.blend.uses_side_data());
        // Those members stay as they are until they have seen only half of the labels.
        let waits = has_lost_rows && self.growth.labels_since_search < self.growth.searched_labels;
        let searches = renews && !waits && scorable >= sources.len().min(2);
        let settled = Occasion::Update { earlier, searches, keeps_pooled: has_lost_rows && !searches };
        let mut model =
            served(sampler.fit_shared_after(settled, sampler.sample(&data, 0)?, run)?, &data, run)?;
        model.profile = self.profile.clone();
        if !searches {
            model.search = self.search.clone();
            model.reliability = self.reliability.clone();
            model.growth = self.growth.refitted();
        }
        if let Some(own) = model.tasks_mut().filter(|_| held.are_encoded) {
            own.shared.reader.preprocessor = tasks.shared.reader.preprocessor.clone();
            own.shared.reader.encoder = tasks.shared.reader.encoder.clone();
        }
        Ok(model)
    }
}

impl TaskPart {
    /// How the `held` rows are read. Those that are its representation already pass through as they are.
    fn reader_of(&self, held: &HeldRows) -> Cow<'_, Reader> {
        let reader = &self.shared.reader;
        if !held.are_encoded {
            return Cow::Borrowed(reader);
        }
        let width = reader.width();
        Cow::Owned(Reader {
            preprocessor: Preprocessor::unchanging(width),
            encoder: FittedEncoder::Identity(width),
            ..reader.clone()
        })
    }

    /// Serves the tasks that have changed from their `held` rows, and leaves what all tasks share as it is.
    fn serve_again(&mut self, held: &HeldRows, changes: &Changes, run: &Run) -> Result<()> {
        let reader = self.reader_of(held);
        let sources = &self.shared.sources;
        let data = Dataset::of_held(held);
        let is_wanted = |id: &str| changes.tasks.contains(id) || sources.position(id).is_some();
        let sparse = self.shared.sparse_scores().filter(|_| !held.are_encoded);
        let read = reader.tasks(data.open(&reader, 0)?.with_sparse_scores(sparse).samples(is_wanted, run)?);
        let mut tasks: HashMap<String, Task> =
            read.into_iter().map(|task| (task.id.clone(), data.in_full(task, &reader))).collect();
        let source_tasks: Vec<Task> = sources.ids.iter().filter_map(|id| tasks.get(id).cloned()).collect();
        let prepared = self.shared.prepare(&SourceRows::of(&source_tasks, &sources.comparison), run)?;

        let mut changed: Vec<Task> = changes.tasks.iter().filter_map(|id| tasks.remove(id)).collect();
        changed.sort_by(|a, b| natural_order(&a.id, &b.id));
        let (known, new): (Vec<Task>, Vec<Task>) = changed.into_iter().partition(|task| self.knows(&task.id));
        let stay = Stay::Among(held.rows.task.levels().len());
        let mut known = self.shared.serve(&prepared, &known, stay, run)?;
        // The totals have these tasks already.
        known.totals = Default::default();
        let new = self.shared.serve(&prepared, &new, stay, run)?;
        self.models = std::mem::take(&mut self.models).with_tasks(known).with_tasks(new);
        Ok(())
    }
}

/// The model that serves every task of `data` from what is `shared`.
fn served(shared: SharedFit, data: &Dataset<'_>, run: &Run) -> Result<FittedModel> {
    let (models, _) = shared.serve_shard(data, 0, run)?;
    Ok(shared.into_model(models)?.0)
}

/// Refuses `new` labels that a fit on all the `held` rows, which include them, would refuse as wild.
fn check_not_wild(held: &HeldRows, new: Option<&Labels>) -> Result<()> {
    let Some(Labels::Numbers(all)) = &held.rows.labels else { return Ok(()) };
    LabelSample::of(all, Some(&held.rows.task))?.bounds().map_or(Ok(()), |bounds| bounds.check(new))
}

/// An `error` of a fit to the held rows. A row's position among those would mean nothing to the caller.
fn of_held_row(error: Error) -> Error {
    match error {
        Error::Cell { column, problem, .. } => {
            Error::Input(format!("in column {column} of these rows or of the earlier ones: {problem}"))
        }
        other => other,
    }
}
