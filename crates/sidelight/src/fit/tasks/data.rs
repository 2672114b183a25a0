//! What a model of many tasks is fitted on.

use crate::data::{Categories, Labels, Table};
use crate::model::SideModel;
use crate::tasks::{Reader, Shard};
use crate::{Result, ensure};

/// Rows of many tasks, in any order. A task may be fully, partly or not labelled.
#[derive(Debug, Clone, Copy)]
pub struct TaskData<'a> {
    pub(crate) inputs: &'a Table<'a>,
    pub(crate) task: Option<&'a Categories>,
    pub(crate) labels: Option<&'a Labels>,
    pub(crate) side: Option<&'a Table<'a>>,
    pub(crate) encoder: Option<&'a SideModel>,
    pub(crate) row_id: Option<&'a Categories>,
}

impl<'a> TaskData<'a> {
    /// The inputs. Until [`task`](Self::task) says otherwise, they are all one task.
    pub fn new(inputs: &'a Table<'a>) -> Self {
        Self { inputs, task: None, labels: None, side: None, encoder: None, row_id: None }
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
    /// is sent again or corrected from a new one.
    pub fn row_id(self, row_id: impl Into<Option<&'a Categories>>) -> Self {
        Self { row_id: row_id.into(), ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let rows = self.inputs.rows();
        let lengths = [
            ("the labels have", self.labels.map(Labels::len)),
            ("the side data has", self.side.map(Table::rows)),
            ("row_id has", self.row_id.map(Categories::len)),
        ];
        for (what, length) in lengths {
            let length = length.unwrap_or(rows);
            ensure!(
                length == rows,
                Input,
                "{what} {length} rows but the inputs have {rows}; give one for each row"
            );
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
        reader.open(self.inputs, self.task, self.labels, first_row)?.with_row_ids(self.row_id)
    }
}
