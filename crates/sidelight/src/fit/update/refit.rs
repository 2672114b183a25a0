//! Fits a model to the rows that it holds: with a new search, or with the choices of its last one.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::data::natural_order;
use crate::encoder::FittedEncoder;
use crate::features::{Preprocessor, RareValues};
use crate::fit::{Aim, Coded, Dataset, Goal, Passes, Sampler, TaskCounts};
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
        let data = Dataset::of_held(held);
        let has_labels = (0..held.len()).any(|row| data.is_labelled(row));
        let data = data.labels(data.labels.filter(|_| has_labels));
        // An encoder alone has no choices to keep.
        let predicts = self.coding().is_ok();
        if !held.are_encoded && (renews || !predicts || self.misses_features_of(&data, run)?) {
            let mut model = self.fitted_anew(&data, run)?;
            model.growth = Growth::of_counts(held.counts().into_iter());
            if let Some(profile) = &mut model.profile {
                profile.rows = model.growth.searched_rows;
            }
            return Ok(model);
        }

        let (mut model, has_searched) = match &self.parts {
            Parts::Single(single) => (self.with_recipe(single, &data.task(None), run)?, false),
            Parts::Tasks(tasks) => self.with_blend(tasks, held, renews, run)?,
        };
        model.profile = self.profile.clone();
        if !has_searched {
            model.search = self.search.clone();
            model.reliability = self.reliability.clone();
            model.growth = self.growth.refitted();
        }
        Ok(model)
    }

    /// Whether features that were learned from `data` would read something that its own do not.
    fn misses_features_of(&self, data: &Dataset<'_>, run: &Run) -> Result<bool> {
        let rare_values = RareValues::of_model(self.options().retain_rows);
        let pretrained = &self.options().pretrained.holding(self.preprocessor());
        let run = &run.silenced();
        data.counted(|data| {
            let renewed = match self.tasks() {
                Some(_) => Preprocessor::from_statistics(
                    &TaskCounts::of(data)?.statistics,
                    rare_values,
                    pretrained,
                    run,
                )?,
                None => {
                    Preprocessor::fit(data.inputs, data.labels, data.groups, rare_values, pretrained, run)?
                }
            };
            self.preprocessor().misses(&renewed, data.inputs)
        })
    }

    /// A whole fit of its options to the held rows in `data`.
    fn fitted_anew(&self, data: &Dataset<'_>, run: &Run) -> Result<Self> {
        let pretrained = self.options().pretrained.holding(self.preprocessor());
        let options = Box::new(Options { pretrained, ..self.options().clone() });
        let (aim, data) = match (self.tasks(), self.coding()) {
            (Some(_), _) => (Aim::Tasks(Goal::Fit(options)), *data),
            (None, Ok(_)) => (Aim::Side(options), data.task(None)),
            (None, Err(_)) => (Aim::Encoder(options), data.task(None)),
        };
        Passes::new(aim, None)?.for_held_rows().over_table(&data, run)?.into_model()
    }

    /// Its `single` part, fitted again by its recipe. No rows are held out.
    fn with_recipe(&self, single: &SinglePart, data: &Dataset<'_>, run: &Run) -> Result<Self> {
        let pretrained = single.recipe.pretrained.holding(&single.preprocessor);
        let recipe = Options { intervals: Some(false), pretrained, ..single.recipe.clone() };
        let mut model = Coded::after(Some(self), data, &recipe, run)?.fit(&recipe, &recipe, run)?;
        model.count_labels(data)?;
        if let Parts::Single(own) = &mut model.parts {
            own.options = single.options.clone();
            own.recipe = single.recipe.clone();
        }
        Ok(model)
    }

    /// Its `tasks`, fitted again by its blend, in the features that they have. Rows that are held as features can get no new
    /// ones, so if it `renews`, this may search again too. It says whether it did.
    fn with_blend(&self, tasks: &TaskPart, held: &HeldRows, renews: bool, run: &Run) -> Result<(Self, bool)> {
        let data = Dataset::of_held(held);
        let counts = TaskCounts::of(&data)?;
        let pretrained = tasks.options.pretrained.holding(self.preprocessor());
        let goal = Goal::Fit(Options { pretrained, ..tasks.options.clone() }.into());
        let sampler = Sampler::with_reader(&counts, goal, tasks.reader_of(held).into_owned())?;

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
        if let Some(own) = model.tasks_mut().filter(|_| held.are_encoded) {
            own.shared.reader.preprocessor = tasks.shared.reader.preprocessor.clone();
            own.shared.reader.encoder = tasks.shared.reader.encoder.clone();
        }
        Ok((model, searches))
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
