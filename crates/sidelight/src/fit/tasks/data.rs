//! What a model of many tasks is fitted on.

use super::side_encoder::SideEncoder;
use crate::data::{Preprocessor, Scaling, Statistics};
use crate::encoder::FittedEncoder;
use crate::error::ensure;
use crate::tasks::{Reader, Shard};
use crate::{Categories, Labels, Pattern, Result, Run, SideModel, Table};

/// Rows of many tasks, in any order. A task may be fully, partly or not labelled.
#[derive(Debug, Clone, Copy)]
pub struct TaskData<'a> {
    pub(crate) inputs: &'a Table<'a>,
    pub(crate) task: Option<&'a Categories>,
    pub(crate) labels: Option<&'a Labels>,
    pub(crate) side: Option<&'a Table<'a>>,
    pub(crate) encoder: Option<&'a SideModel>,
    row_id: Option<&'a Categories>,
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
    #[doc(hidden)]
    pub fn open<'b>(&'b self, reader: &'b Reader, first_row: usize) -> Result<Shard<'b>> {
        self.check()?;
        reader.open(self.inputs, self.task, self.labels, first_row)?.with_row_ids(self.row_id)
    }

    /// What trains the encoder, if side data is to shape one.
    pub(crate) fn side_encoder(
        &self,
        pattern: Option<&[Pattern]>,
        classes: Option<usize>,
        run: &Run,
    ) -> Result<Option<SideEncoder>> {
        self.check()?;
        match self.side {
            Some(side) if pattern != Some(&[]) => {
                SideEncoder::new(self, side, pattern, classes, run).map(Some)
            }
            _ => {
                let wanted = self.encoder.is_none() && pattern.is_some_and(|patterns| !patterns.is_empty());
                ensure!(!wanted, Options, "a pattern needs side data; give some, or leave the pattern out");
                Ok(None)
            }
        }
    }
}

/// Reads the table of these `statistics` as a fitted side model does.
pub fn reader_of(model: &SideModel, statistics: &Statistics, run: &Run) -> Reader {
    let fitted_on_these_rows = model.has_learned_representation() && model.preprocessor.is_of(statistics);
    Reader { fitted_on_these_rows, ..Reader::new(model.preprocessor.clone(), model.encoder.clone(), run) }
}

/// Reads the columns themselves.
pub fn plain_reader(statistics: &Statistics, run: &Run) -> Result<Reader> {
    let preprocessor = Preprocessor::from_statistics(statistics, Scaling::Inputs, run)?;
    let identity = FittedEncoder::Identity(preprocessor.width());
    Ok(Reader::new(preprocessor, identity, run))
}
