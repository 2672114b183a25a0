//! What every model is fitted on: the inputs, and whatever else is known of each row.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::SharedColumns;
use super::counted_rows::CountedRows;
use crate::data::{Categories, Labels, MAX_RELATIVE_WEIGHT, RawRows, Table, check_weights};
use crate::encoder::Foreign;
use crate::model::SideModel;
use crate::tasks::{Counts, HeldRows, LabelDetails, Reader, RowDetails, Shard, Task, row_id_keys, task_ids};
use crate::{Error, Result, ensure};

/// Inputs, and whatever else is known of each row. The rows may come in any order, and labels and side data may have
/// missing values.
#[derive(Debug, Clone, Copy)]
pub struct Dataset<'a> {
    #[doc(hidden)]
    pub inputs: &'a Table<'a>,
    pub(crate) labels: Option<&'a Labels>,
    pub(crate) side: Option<&'a Table<'a>>,
    pub(crate) task: Option<&'a Categories>,
    pub(crate) groups: Option<&'a Categories>,
    pub(crate) sequence: Option<&'a Categories>,
    pub(crate) time: Option<&'a [f64]>,
    #[doc(hidden)]
    pub sample_weight: Option<&'a [f64]>,
    pub(crate) exposure: Option<&'a [f64]>,
    pub(crate) row_id: Option<&'a Categories>,
    pub(crate) encoder: Option<&'a SideModel>,
    pub(crate) foreign: Option<&'a Foreign>,
    /// If the rows are a sample: for each task that has more unlabelled ones, the number of the others.
    pub(crate) unheld: Option<&'a BTreeMap<String, usize>>,
    /// If other targets are fitted on the same rows: their encoded columns.
    pub(crate) shared: Option<&'a SharedColumns>,
}

/// The [`Dataset`] of [`fit_side`](crate::fit_side).
pub type SideData<'a> = Dataset<'a>;
/// The [`Dataset`] of [`fit_tasks`](crate::fit_tasks).
pub type TaskData<'a> = Dataset<'a>;
/// The [`Dataset`] of [`select_rows`](crate::select_rows).
pub type RowData<'a> = Dataset<'a>;

impl<'a> Dataset<'a> {
    /// The inputs, which prediction will need too.
    pub fn new(inputs: &'a Table<'a>) -> Self {
        Self {
            inputs,
            labels: None,
            side: None,
            task: None,
            groups: None,
            sequence: None,
            time: None,
            sample_weight: None,
            exposure: None,
            row_id: None,
            encoder: None,
            foreign: None,
            unheld: None,
            shared: None,
        }
    }

    /// What is to be predicted.
    pub fn labels(self, labels: impl Into<Option<&'a Labels>>) -> Self {
        Self { labels: labels.into(), ..self }
    }

    /// The columns that exist at training time only. No held-out score comes from a model that has seen the side data
    /// of the rows that it scores.
    pub fn side(self, side: impl Into<Option<&'a Table<'a>>>) -> Self {
        Self { side: side.into(), ..self }
    }

    /// Each row's task. Without it, all rows are one task. A task may be fully, partly or not labelled.
    pub fn task(self, task: impl Into<Option<&'a Categories>>) -> Self {
        Self { task: task.into(), ..self }
    }

    /// Each row's group, such as its patient. A group never straddles a fold.
    pub fn groups(self, groups: impl Into<Option<&'a Categories>>) -> Self {
        Self { groups: groups.into(), ..self }
    }

    /// Each row's episode. A row's action leads to the next row of its episode.
    pub fn sequence(self, sequence: impl Into<Option<&'a Categories>>) -> Self {
        Self { sequence: sequence.into(), ..self }
    }

    /// Each row's time. Within an episode it orders the rows. Without episodes, models are judged on later labels than
    /// they learn from, and old labels [fade](crate::Options::half_life).
    pub fn time(self, time: impl Into<Option<&'a [f64]>>) -> Self {
        Self { time: time.into(), ..self }
    }

    /// How much each row counts. Nothing in a row of weight 0 has any effect.
    pub fn sample_weight(self, sample_weight: impl Into<Option<&'a [f64]>>) -> Self {
        Self { sample_weight: sample_weight.into(), ..self }
    }

    /// The time, the people or the area over which each row's count was made. The model learns the count for each unit of that,
    /// which [`predict_with_exposure`](crate::FittedModel::predict_with_exposure) scales.
    pub fn exposure(self, exposure: impl Into<Option<&'a [f64]>>) -> Self {
        Self { exposure: exposure.into(), ..self }
    }

    /// Each row's id within its task. With it, [`partial_fit`](crate::FittedModel::partial_fit) can tell a label that
    /// is sent again or corrected from a new one. A file keeps a hash of the task and the id.
    pub fn row_id(self, row_id: impl Into<Option<&'a Categories>>) -> Self {
        Self { row_id: row_id.into(), ..self }
    }

    /// A fitted side model, in whose representation tasks are compared and their models fitted.
    pub fn encoder(self, encoder: impl Into<Option<&'a SideModel>>) -> Self {
        Self { encoder: encoder.into(), ..self }
    }

    /// The estimator that a fitted model's foreign learner stands for.
    #[doc(hidden)]
    pub fn foreign(self, foreign: Option<&'a Foreign>) -> Self {
        Self { foreign, ..self }
    }
}

impl<'a> Dataset<'a> {
    pub(crate) fn is_labelled(&self, row: usize) -> bool {
        self.labels.is_some_and(|labels| labels.is_given(row))
    }

    /// A row's weight.
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.sample_weight.map_or(1.0, |all| all[row])
    }

    /// The positions of the rows whose weight is above 0, if rows have weights.
    pub(crate) fn counted_rows(&self) -> Option<Vec<usize>> {
        self.sample_weight.map(|all| (0..all.len()).filter(|&row| all[row] > 0.0).collect())
    }

    /// The weight of a row's label; 0 if it has none.
    pub(crate) fn label_weight(&self, row: usize) -> f64 {
        if self.is_labelled(row) { self.weight(row) } else { 0.0 }
    }

    /// Whether these are the rows that a model holds, which were checked as they came.
    pub(crate) fn is_held(&self) -> bool {
        self.unheld.is_some()
    }

    /// The weights and the times.
    pub(crate) fn details(&self) -> LabelDetails<'a> {
        LabelDetails { weight: self.sample_weight, time: self.time }
    }

    /// Refuses parts that have another number of rows than the inputs.
    pub(crate) fn check_lengths(&self) -> Result<()> {
        self.inputs.check_lengths([
            ("the labels have", self.labels.map(Labels::len)),
            ("the side data has", self.side.map(Table::rows)),
            ("task has", self.task.map(Categories::len)),
            ("groups has", self.groups.map(Categories::len)),
            ("sequence has", self.sequence.map(Categories::len)),
            ("time has", self.time.map(<[f64]>::len)),
            ("sample_weight has", self.sample_weight.map(<[f64]>::len)),
            ("exposure has", self.exposure.map(<[f64]>::len)),
            ("row_id has", self.row_id.map(Categories::len)),
        ])
    }

    /// Refuses wrong lengths, weights and times.
    pub(crate) fn check(&self) -> Result<()> {
        self.check_lengths()?;
        check_weights(self.sample_weight, MAX_RELATIVE_WEIGHT)?;
        let counts = |row: usize| self.label_weight(row) > 0.0;
        if let Some(row) =
            self.time.and_then(|all| (0..all.len()).find(|&row| !all[row].is_finite() && counts(row)))
        {
            let problem = "the time is missing or infinite; give every labelled row a time".into();
            return Err(Error::Cell { column: "of times".into(), row, problem });
        }
        ensure!(
            self.side.is_none() || self.encoder.is_none(),
            Options,
            "side data would train an encoder, but a fitted one is given; leave out one of them"
        );
        Ok(())
    }

    /// Refuses weights that are 0 for all labelled rows, or if no row has a label, for all rows.
    pub(crate) fn check_some_weight(&self) -> Result<()> {
        self.check_lengths()?;
        let Some(weights) = self.sample_weight else { return Ok(()) };
        let has_labels = (0..weights.len()).any(|row| self.is_labelled(row));
        let counts = |row: usize| weights[row] as f32 != 0.0 && (self.is_labelled(row) || !has_labels);
        ensure!(
            weights.is_empty() || (0..weights.len()).any(counts),
            Input,
            "the weights of all labelled rows are zero; make at least one positive"
        );
        Ok(())
    }

    /// `work` on the rows whose weight is above 0. An error names the row of the whole table.
    pub(crate) fn counted<T>(&self, work: impl FnOnce(&Dataset<'_>) -> Result<T>) -> Result<T> {
        self.check()?;
        let is_counted = |all: &[f64]| all.iter().map(|&weight| f32::from(weight > 0.0)).collect::<Vec<_>>();
        let counted = CountedRows::of(self.sample_weight.map(is_counted).as_deref());
        let Some(rows) = counted.positions() else { return work(self) };
        let [task, groups, sequence, row_id] = [self.task, self.groups, self.sequence, self.row_id]
            .map(|ids| ids.map(|ids| ids.take_rows(rows)));
        let [sample_weight, time] =
            [self.sample_weight, self.time].map(|all| all.map(|all| counted.values(all)));
        let labels = self.labels.map(|labels| labels.take_rows(rows));
        let side = self.side.map(|side| side.take_rows(rows));
        counted.with(self.inputs, |inputs| {
            work(&Dataset {
                inputs,
                labels: labels.as_ref(),
                side: side.as_ref(),
                task: task.as_ref(),
                groups: groups.as_ref(),
                sequence: sequence.as_ref(),
                time: time.as_deref(),
                sample_weight: sample_weight.as_deref(),
                exposure: None,
                row_id: row_id.as_ref(),
                encoder: self.encoder,
                foreign: self.foreign,
                unheld: None,
                shared: None,
            })
        })
    }

    /// A copy of these `rows`. `task` has the task of every row of the table.
    pub(crate) fn raw_rows(&self, rows: &[usize], task: &Categories) -> RawRows {
        RawRows {
            inputs: self.inputs.take_rows(rows),
            labels: self.labels.map(|labels| labels.take_rows(rows)),
            side: self.side.map(|side| side.take_rows(rows)),
            task: task.take_rows(rows),
            groups: self.groups.map(|groups| groups.take_rows(rows)),
            sequence: self.sequence.map(|sequence| sequence.take_rows(rows)),
        }
    }

    /// The same with their details, for a table that follows `first_row` other rows and has these keys of `ids`.
    pub(crate) fn held_rows(
        &self,
        rows: &[usize],
        task: &Categories,
        ids: &[u64],
        first_row: u64,
    ) -> HeldRows {
        HeldRows {
            rows: self.raw_rows(rows, task),
            details: RowDetails::of(rows, first_row, ids, self.details()),
            unheld: BTreeMap::new(),
            seen: first_row + self.inputs.rows() as u64,
            are_encoded: false,
        }
    }

    /// The rows that a model holds.
    pub(crate) fn of_held(held: &'a HeldRows) -> Self {
        let RawRows { inputs, labels, side, task, groups, sequence } = &held.rows;
        let LabelDetails { weight, time } = held.details.of_labels();
        Self {
            labels: labels.as_ref(),
            side: side.as_ref(),
            task: Some(task),
            groups: groups.as_ref(),
            sequence: sequence.as_ref(),
            time,
            sample_weight: weight,
            unheld: Some(&held.unheld),
            ..Self::new(inputs)
        }
    }

    /// The rows, task by task. They follow `first_row` others.
    pub(crate) fn open<'b>(&'b self, reader: &'b Reader, first_row: usize) -> Result<Shard<'b>> {
        self.check()?;
        Ok(reader.open(self.inputs, self.task, self.labels, first_row)?.with_details(self.details()))
    }

    /// The `task` that was read from these rows, with the size that it has in the whole table.
    pub(crate) fn in_full(&self, task: Task, reader: &Reader) -> Task {
        let unheld = self.unheld.and_then(|all| all.get(&task.id)).copied().unwrap_or(0);
        let counts = Counts { rows: task.level.rows + unheld, labels: task.labels };
        task.standing_for(counts, reader)
    }

    /// For a model without tasks: the one task that all rows are in, and the keys of their ids.
    pub(crate) fn only_task_and_keys(&self) -> Result<(Cow<'a, Categories>, Vec<u64>)> {
        self.check_lengths()?;
        let task = task_ids(None, self.inputs.rows())?;
        let labels = self.row_id.and_then(|_| self.counted_labels());
        let keys = self.labels(labels.as_ref()).row_id_keys(&task)?;
        Ok((task, keys))
    }

    /// The labels, less those of the rows of weight 0.
    pub(crate) fn counted_labels(&self) -> Option<Labels> {
        self.labels.map(|labels| labels.hiding(|row| self.label_weight(row) == 0.0))
    }

    /// The key of each row's id, given its `task`; none if the rows have no ids.
    pub(crate) fn row_id_keys(&self, task: &Categories) -> Result<Vec<u64>> {
        self.row_id.map_or(Ok(Vec::new()), |ids| row_id_keys(ids, task, self.labels))
    }
}
