//! Adding tasks and labels to a fitted model. One that holds its rows is fitted again; one that does not adds to its sums.

mod batch;
mod effect;
mod later_labels;
mod later_sources;
mod likeness;
mod refit;
mod surprise;
mod unlearned;
mod with_rows;
mod without_rows;

use std::borrow::Cow;

use super::odd_labels::CERTAIN_RATIO;
use super::{Coded, Dataset};
use crate::data::{Labels, ValueKind, spell_number};
use crate::model::FittedModel;
use crate::profile::Profile;
use crate::store::Cached;
use crate::tasks::{labelled_keys, task_ids};
use crate::{Error, Result, Run, ensure};

impl FittedModel {
    /// Adds tasks, rows or labels. The tables of earlier fits are not needed, and on an error nothing changes.
    ///
    /// A model that was fitted in this process [holds its rows](Self::holds_rows), and so does one that was saved with
    /// [`retain_rows`](crate::Options::retain_rows). Its updates end where one fit on everything would. Each fits the
    /// chosen members again. The features, the search and the held-out errors are renewed when the labels have grown by
    /// a quarter, or show something new, as the columns may.
    ///
    /// Any other model keeps its shared predictor as it is. New labels go to their tasks' own effects, and to the sources
    /// that other tasks learn from; without tasks, to one effect for all rows. It drops its held-out scores, and warns of what it could not learn.
    ///
    /// Every label is added, even for inputs that the model has seen. The exception is a label whose
    /// [`row_id`](Dataset::row_id) its task has had before: it replaces the earlier one, or without rows is refused.
    pub fn partial_fit(&mut self, data: &Dataset<'_>, run: &Run) -> Result<()> {
        *self = self.updated(data, run)?;
        Ok(())
    }

    #[doc(hidden)]
    pub fn updated(&self, data: &Dataset<'_>, run: &Run) -> Result<Self> {
        ensure!(data.encoder.is_none(), Options, "partial_fit keeps the model's encoder; leave encoder out");
        ensure!(data.inputs.rows() > 0, Input, "the table has no rows; give at least one");
        ensure!(
            data.task.is_none() || self.tasks().is_some(),
            Options,
            "the model has no tasks; leave task out, or fit it again with tasks"
        );
        if data.labels.is_some_and(|labels| labels.given() > 0) || data.exposure.is_some() {
            self.check_exposure(data.exposure.is_some())?;
        }
        let update = |data: &Dataset<'_>| match self.odd_labels_in(data, run)? {
            Some(odd) => odd.hidden_in(data, |data| self.with_judged_labels(data, run)),
            None => self.with_judged_labels(data, run),
        };
        run.install(|| data.as_rates(update))
    }

    fn with_judged_labels(&self, data: &Dataset<'_>, run: &Run) -> Result<Self> {
        // A row of weight 0 keeps its place in its episode, as it does in a fit.
        if self.tasks().is_none() && self.holds_rows() && self.is_ordered(data) {
            data.check()?;
            return self.with_counted_rows(&data.labels(data.counted_labels().as_ref()), run);
        }
        data.counted(|data| self.with_counted_rows(data, run))
    }

    fn with_counted_rows(&self, data: &Dataset<'_>, run: &Run) -> Result<Self> {
        if data.inputs.rows() == 0 {
            return Ok(self.clone());
        }
        self.check_times(data)?;
        let ids = match self.tasks() {
            Some(tasks) => tasks.task_ids_as_typed(data.task, data.inputs.rows())?,
            None => task_ids(None, data.inputs.rows())?,
        };
        let data = &data.task(&*ids);
        let keys = data.row_id_keys(&ids)?;
        let mut earlier = Cow::Borrowed(self);
        if let Some(foreign) = data.foreign {
            for options in earlier.to_mut().options_mut() {
                options.foreign = foreign.clone();
            }
        }
        let updated = match self.held.get().filter(|_| self.holds_rows()) {
            Some(held) => earlier.updated_with_rows(held, data, &ids, &keys, run)?,
            None => Some(earlier.updated_without_rows(data, &keys, run)?),
        };
        let Some(mut model) = updated else { return Ok(self.clone()) };

        if let Some((own, tasks)) = model.tasks_mut().zip(self.tasks()) {
            let kind = ValueKind::joint((tasks.assignments().kind(), 1), (ids.kind(), 1));
            own.shared.settle_groupings(&mut own.models, false)?;
            own.models.assignments.finish(kind, ids.id_columns(), &own.shared.sources, &own.models.totals);
            own.new_tasks = tasks.new_tasks;
            own.prepared = Cached::default();
        }
        model.row_ids = self.row_ids.iter().copied().chain(labelled_keys(&keys, data.labels)).collect();
        model.row_ids.sort();
        model.row_ids.dedup();
        model.columns = self.columns.clone();

        model.influence = Cached::default();
        // Its positions would be those of no table that the caller has.
        model.out_of_fold = Cached::default();
        Ok(model)
    }

    /// Refuses labels that have times unless the model's have, and the reverse.
    fn check_times(&self, data: &Dataset<'_>) -> Result<()> {
        let Some(has_time) = self.has_time() else { return Ok(()) };
        // Without tasks, time also orders the rows that have no label.
        if self.tasks().is_none() && has_time && data.time.is_some() {
            return Coded::check(data);
        }
        if labelled_rows(data).is_empty() && !(self.tasks().is_none() && has_time) {
            return Ok(());
        }
        ensure!(
            !has_time || data.time.is_some(),
            Input,
            "the model's labels have times; give time for these rows too"
        );
        ensure!(
            has_time || data.time.is_none(),
            Input,
            "the model's labels have no times; leave time out, or fit it again with time"
        );
        Ok(())
    }

    /// Makes its coding take these `labels`, where it cannot be learned again. It refuses those that are off its scale.
    fn widen_coding(&mut self, labels: Option<&Labels>) -> Result<()> {
        if let Some((row, label)) = self.first_off_scale(labels) {
            let problem = format!(
                "the label {} is off the scale of the training labels, and the model holds no rows to learn another from; check its \
                 units, or fit the model again on all rows",
                spell_number(label)
            );
            return Err(Error::Cell { column: "of labels".into(), row, problem });
        }
        let Some(coding) = self.coding_mut() else { return Ok(()) };
        *coding = coding.clone().signed_if(labels.is_some_and(Labels::has_negative));
        Ok(())
    }

    /// The row and the value of the first of these `labels` that is too far out for its coding.
    fn first_off_scale(&self, labels: Option<&Labels>) -> Option<(usize, f64)> {
        let units = self.coding().ok()?.numbers()?;
        let mut numbers = labels?.numbers()?.iter().copied().enumerate();
        numbers.find(|(_, label)| (label - units.mean).abs() > CERTAIN_RATIO * units.scale)
    }

    /// Adds the rows of `data` to those that new ones are checked against.
    fn extend_profile(&mut self, data: &Dataset<'_>, run: &Run) -> Result<()> {
        let extend =
            |profile: &Profile| data.counted(|data| profile.extended(self.preprocessor(), data.inputs, run));
        let extended = self.profile.as_ref().map(extend);
        self.profile = extended.transpose()?;
        Ok(())
    }
}

/// The positions of the rows that have a label.
fn labelled_rows(data: &Dataset<'_>) -> Vec<usize> {
    (0..data.inputs.rows()).filter(|&row| data.is_labelled(row)).collect()
}
