//! What a model of many tasks is fitted on.

use std::collections::BTreeMap;

use crate::data::{Categories, Labels, Table};
use crate::encoder::Foreign;
use crate::fit::counted_rows::CountedRows;
use crate::model::SideModel;
use crate::tasks::{Counts, HeldRows, LabelDetails, Reader, Shard, Task, row_id_keys};
use crate::{Error, Result, ensure};

/// Rows of many tasks, in any order. A task may be fully, partly or not labelled.
#[derive(Debug, Clone, Copy)]
pub struct TaskData<'a> {
    pub(crate) inputs: &'a Table<'a>,
    pub(crate) task: Option<&'a Categories>,
    pub(crate) labels: Option<&'a Labels>,
    pub(crate) side: Option<&'a Table<'a>>,
    pub(crate) encoder: Option<&'a SideModel>,
    pub(crate) row_id: Option<&'a Categories>,
    pub(crate) details: LabelDetails<'a>,
    pub(crate) foreign: Option<&'a Foreign>,
    /// If the rows are a sample: for each task that has more unlabelled ones, the number of the others.
    pub(crate) unheld: Option<&'a BTreeMap<String, usize>>,
}

impl<'a> TaskData<'a> {
    /// The inputs. Until [`task`](Self::task) says otherwise, they are all one task.
    pub fn new(inputs: &'a Table<'a>) -> Self {
        Self {
            inputs,
            task: None,
            labels: None,
            side: None,
            encoder: None,
            row_id: None,
            details: LabelDetails::default(),
            foreign: None,
            unheld: None,
        }
    }

    /// Each row's task.
    pub fn task(self, task: impl Into<Option<&'a Categories>>) -> Self {
        Self { task: task.into(), ..self }
    }

    /// What is to be predicted.
    pub fn labels(self, labels: impl Into<Option<&'a Labels>>) -> Self {
        Self { labels: labels.into(), ..self }
    }

    /// Columns that exist at training time only. A representation is learned from them, over all tasks.
    /// No held-out score comes from one that has seen the side data of the rows that it scores.
    pub fn side(self, side: impl Into<Option<&'a Table<'a>>>) -> Self {
        Self { side: side.into(), ..self }
    }

    /// A fitted side model, in whose representation tasks are compared and their models fitted.
    pub fn encoder(self, encoder: impl Into<Option<&'a SideModel>>) -> Self {
        Self { encoder: encoder.into(), ..self }
    }

    /// Each row's id within its task. With it, [`partial_fit`](crate::TaskModel::partial_fit) can tell a label that
    /// is sent again or corrected from a new one. A file keeps a hash of the task and the id.
    pub fn row_id(self, row_id: impl Into<Option<&'a Categories>>) -> Self {
        Self { row_id: row_id.into(), ..self }
    }

    /// How much each row's label counts. Nothing in a row of weight 0 has any effect.
    pub fn sample_weight(self, weight: impl Into<Option<&'a [f64]>>) -> Self {
        Self { details: LabelDetails { weight: weight.into(), ..self.details }, ..self }
    }

    /// Each row's time. Models are then judged on later labels than they learn from, and old labels
    /// [fade](crate::TaskOptions::half_life).
    pub fn time(self, time: impl Into<Option<&'a [f64]>>) -> Self {
        Self { details: LabelDetails { time: time.into(), ..self.details }, ..self }
    }

    /// The estimator that a fitted model's foreign learner stands for.
    #[doc(hidden)]
    pub fn foreign(self, foreign: Option<&'a Foreign>) -> Self {
        Self { foreign, ..self }
    }

    /// `work` on the rows whose weight is above 0. An error names the row of the whole table.
    pub(crate) fn counted<T>(&self, work: impl FnOnce(&TaskData<'_>) -> Result<T>) -> Result<T> {
        self.check()?;
        let is_counted = |all: &[f64]| all.iter().map(|&weight| f32::from(weight > 0.0)).collect::<Vec<_>>();
        let counted = CountedRows::of(self.details.weight.map(is_counted).as_deref());
        let Some(rows) = counted.positions() else { return work(self) };
        let [task, row_id] = [self.task, self.row_id].map(|ids| ids.map(|ids| ids.take_rows(rows)));
        let [weight, time] =
            [self.details.weight, self.details.time].map(|all| all.map(|all| counted.values(all)));
        let (labels, side) =
            (self.labels.map(|labels| labels.take_rows(rows)), self.side.map(|side| side.take_rows(rows)));
        counted.with(self.inputs, |inputs| {
            let data = TaskData::new(inputs).task(task.as_ref()).labels(labels.as_ref()).side(side.as_ref());
            let data = data.row_id(row_id.as_ref()).sample_weight(weight.as_deref()).time(time.as_deref());
            work(&data.encoder(self.encoder).foreign(self.foreign))
        })
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.inputs.check_lengths([
            ("the labels have", self.labels.map(Labels::len)),
            ("the side data has", self.side.map(Table::rows)),
            ("row_id has", self.row_id.map(Categories::len)),
            ("sample_weight has", self.details.weight.map(<[f64]>::len)),
            ("time has", self.details.time.map(<[f64]>::len)),
        ])?;
        let LabelDetails { weight, time } = self.details;
        if let Some(row) =
            weight.and_then(|all| all.iter().position(|weight| !(0.0..f64::INFINITY).contains(weight)))
        {
            let problem =
                "the weight is missing, negative or infinite; give every row a weight of 0 or more".into();
            return Err(Error::Cell { column: "of weights".into(), row, problem });
        }
        let counts = |row: usize| {
            self.labels.is_some_and(|labels| labels.is_given(row)) && weight.is_none_or(|all| all[row] > 0.0)
        };
        if let Some(row) =
            time.and_then(|all| (0..all.len()).find(|&row| !all[row].is_finite() && counts(row)))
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

    /// The rows, task by task. They follow `first_row` others.
    pub(crate) fn open<'b>(&'b self, reader: &'b Reader, first_row: usize) -> Result<Shard<'b>> {
        self.check()?;
        Ok(reader.open(self.inputs, self.task, self.labels, first_row)?.with_details(self.details))
    }

    /// The rows that a model holds.
    pub(super) fn of_held(held: &'a HeldRows) -> Self {
        let rows = &held.rows;
        let data =
            Self::new(&rows.inputs).task(&rows.task).labels(rows.labels.as_ref()).side(rows.side.as_ref());
        Self { details: held.details.of_labels(), unheld: Some(&held.unheld), ..data }
    }

    /// The `task` that was read from these rows, with the size that it has in the whole table.
    pub(super) fn in_full(&self, task: Task, reader: &Reader) -> Task {
        let unheld = self.unheld.and_then(|all| all.get(&task.id)).copied().unwrap_or(0);
        let counts = Counts { rows: task.level.rows + unheld, labels: task.labels };
        task.standing_for(counts, reader)
    }

    /// The key of each row's id, given its `task`; none if the rows have no ids.
    pub(super) fn row_id_keys(&self, task: &Categories) -> Result<Vec<u64>> {
        self.row_id.map_or(Ok(Vec::new()), |ids| row_id_keys(ids, task, self.labels))
    }
}
