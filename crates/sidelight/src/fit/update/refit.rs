//! Fits a model to the rows that it holds: with a new search, or with the choices of its last one.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::data::natural_order;
use crate::encoder::FittedEncoder;
use crate::features::{Preprocessor, RareValues};
use crate::fit::single::fit_single;
use crate::fit::{Coded, Dataset, Goal, Passes, Sampler, TaskCounts};
use crate::model::{FittedModel, Growth, Parts, SinglePart, TaskPart};
use crate::search::{Occasion, Options};
use crate::tasks::{Changes, HeldRows, Reader, SourceRows, Stay, Task};
use crate::{Result, Run};

impl FittedModel {
    /// Fits the chosen members to the `held` rows. It chooses anew if it `renews`, or if the columns show something new.
    pub(super) fn refitted(&self, held: &HeldRows, renews: bool, run: &Run) -> Result<Self> {
        // They may have come from a file.
        self.options().check(self.tasks().is_some())?;
        self.recipe().check(self.tasks().is_some())?;
        match &self.parts {
            Parts::Single(single) => self.refitted_single(single, held, renews, run),
            Parts::Tasks(tasks) => self.refitted_tasks(tasks, held, renews, run),
        }
    }

    fn refitted_single(&self, single: &SinglePart, held: &HeldRows, renews: bool, run: &Run) -> Result<Self> {
        let predicts = single.predictor.is_some();
        let data = Dataset::of_held(held).task(None);
        let data =
            data.labels(data.labels.filter(|labels| (0..labels.len()).any(|row| labels.is_given(row))));
        let has_news = || {
            data.counted(|data| {
                let rare_values = RareValues::of_model(single.options.retain_rows);
                let renewed =
                    Preprocessor::fit(data.inputs, data.labels, data.groups, rare_values, &run.silenced())?;
                single.preprocessor.misses(&renewed, data.inputs)
            })
        };
        if renews || !predicts || has_news()? {
            let mut model = fit_single(&data, &single.options, predicts, run)?;
            model.count_labels(&data)?;
            model.growth = Growth::of_counts(held.counts().into_iter());
            model.profile.iter_mut().for_each(|profile| profile.rows = model.growth.searched_rows);
            return Ok(model);
        }

        // The held-out errors of the last search stay, so no rows are held out.

        let recipe = Options { intervals: Some(false), ..single.recipe.clone() };
        let mut model = Coded::after(Some(self), &data, &recipe, run)?.fit(&recipe, run)?;
        model.count_labels(&data)?;
        if let Parts::Single(own) = &mut model.parts {
            own.options = single.options.clone();
            own.recipe = single.recipe.clone();
        }
        Ok(Self {
            search: self.search.clone(),
            reliability: self.reliability.clone(),
            growth: self.growth.refitted(),
            ..model
        })
    }

    fn refitted_tasks(&self, tasks: &TaskPart, held: &HeldRows, renews: bool, run: &Run) -> Result<Self> {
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
            let mut model =
                Passes::from_sampler(sampler, Occasion::Fit).over_table(&data, run)?.into_model()?;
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
        let mut model = Passes::from_sampler(sampler, settled).over_table(&data, run)?.into_model()?;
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
    pub(super) fn serve_again(&mut self, held: &HeldRows, changes: &Changes, run: &Run) -> Result<()> {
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
