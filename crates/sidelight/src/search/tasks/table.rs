//! What a search over tasks is given, beside its options.

use serde::{Deserialize, Serialize};

use super::{SharedWork, SideEncoder};
use crate::tasks::{Counts, Reader, SampledRows, SharedModel, TaskSample};

/// The sample of a table of many tasks.
#[derive(Clone, Copy)]
pub struct SampledTable<'a> {
    pub reader: &'a Reader,
    /// The sampled tasks, as the reader gives them. Only their labels may be learned from.
    pub sample: &'a TaskSample,
    /// The same rows as they came, with their side data, groups and episodes.
    pub raw: &'a SampledRows,
    pub size: TableSize,
    /// What trained the reader's encoder, and can train it again for a fold.
    pub side: Option<&'a SideEncoder>,
}

/// How much there is to serve.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct TableSize {
    pub tasks: usize,
    pub labelled_tasks: usize,
    /// The rows in the tasks' samples.
    pub rows: usize,
    /// The rows without a label in tasks that have some labels.
    pub unlabelled_in_labelled_tasks: usize,
    /// The rows of the tasks that have none.
    pub in_unlabelled_tasks: usize,
}

impl TableSize {
    /// Of tasks whose samples have at most `max_rows`.
    pub fn of(tasks: impl Iterator<Item = Counts>, max_rows: usize) -> Self {
        let mut size = Self::default();
        for Counts { rows, labels } in tasks {
            size.tasks += 1;
            size.rows += rows.min(max_rows);
            if labels > 0 {
                size.labelled_tasks += 1;
                size.unlabelled_in_labelled_tasks += rows - labels;
            } else {
                size.in_unlabelled_tasks += rows;
            }
        }
        size
    }

    /// Whether most rows to be predicted are in labelled tasks. If labels have times and every row has one, it is the future of
    /// those tasks that is wanted.
    pub fn predicts_labelled_tasks(self, has_time: bool) -> bool {
        self.unlabelled_in_labelled_tasks + usize::from(has_time) > self.in_unlabelled_tasks
    }
}

/// What the model is fitted for.
#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    /// The user's fit.
    Fit,
    /// An update of the `earlier` model. Rows are read, and tasks compared, as they were.
    Update {
        earlier: &'a SharedModel,
        /// Whether the blend is chosen anew.
        searches: bool,
        /// Whether the pooled members stay as they were fitted.
        keeps_pooled: bool,
    },
    /// One arm of one fold of an assessment, which needs no held-out errors.
    Fold {
        /// For each row of the whole table, whether the fold withholds it.
        hidden: &'a [bool],
        /// The seed with which each task's discrepancies are shuffled, if the arm is the placebo.
        placebo: Option<u64>,
        /// What the fold's other arms have computed.
        work: &'a SharedWork,
    },
}
