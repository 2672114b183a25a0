//! How far a model's table has grown, which decides how much of the model an update renews.

use crate::tasks::{Assignments, Counts};

/// A search is renewed when a count has grown by one part in this many. All searches together then cost five times the last.
const SEARCH_PARTS: usize = 4;
/// A large model's members are fitted again when the labels have grown by one part in this many. Fewer would move them
/// by less than a tenth of their standard error.
const REFIT_PARTS: usize = 100;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Growth {
    /// The rows, the labels and the labelled tasks that there were when the blend was chosen.
    pub searched_rows: usize,
    pub searched_labels: usize,
    pub searched_tasks: usize,
    /// The labels that were added or corrected since then.
    pub labels_since_search: usize,
    /// Those of them that have not yet reached the models of other tasks.
    pub labels_since_refit: usize,
    /// The number of usual labels that would have had the same loss as those since the search.
    pub surprise_since_search: usize,
}

impl Growth {
    /// Of a model that has just been fitted to these `tasks`.
    pub fn since(tasks: &Assignments) -> Self {
        Self::of_counts((0..tasks.tasks().len()).map(|task| tasks.counts(task)))
    }

    /// The same for tasks that have these counts.
    pub fn of_counts(tasks: impl Iterator<Item = Counts>) -> Self {
        let mut growth = Self::default();
        for Counts { rows, labels } in tasks {
            growth.searched_rows = growth.searched_rows.saturating_add(rows);
            growth.searched_labels = growth.searched_labels.saturating_add(labels);
            growth.searched_tasks += usize::from(labels > 0);
        }
        growth
    }

    pub fn add_labels(&mut self, count: usize) {
        self.labels_since_search = self.labels_since_search.saturating_add(count);
        self.labels_since_refit = self.labels_since_refit.saturating_add(count);
    }

    pub fn add_surprise(&mut self, count: usize) {
        self.surprise_since_search = self.surprise_since_search.saturating_add(count);
    }

    /// A number that rises by 1 each time that `count` grows by a quarter.
    pub fn stage(count: usize) -> u32 {
        ((count as f64).ln_1p() / (SEARCH_PARTS as f64).recip().ln_1p()) as u32
    }

    /// Whether a count has grown by a quarter.
    pub fn has_grown(before: usize, now: usize) -> bool {
        now.saturating_sub(before) >= before.div_ceil(SEARCH_PARTS)
    }

    /// Once every label has reached every task.
    pub fn refitted(self) -> Self {
        Self { labels_since_refit: 0, ..self }
    }

    /// Whether a quarter as many labels have come as the search had.
    pub fn have_labels_grown(self) -> bool {
        self.labels_since_search >= self.searched_labels.div_ceil(SEARCH_PARTS)
    }

    /// Whether the labels, their loss, the labelled tasks or the rows have grown by a quarter, now that the `tasks` have these counts.
    pub fn is_due_for_search(self, tasks: &[Counts]) -> bool {
        let now = Self::of_counts(tasks.iter().copied());
        self.have_labels_grown()
            || self.surprise_since_search >= self.searched_labels.div_ceil(SEARCH_PARTS)
            || Self::has_grown(self.searched_tasks, now.searched_tasks)
            || Self::has_grown(self.searched_rows, now.searched_rows)
    }

    /// Whether enough labels have come to move what all tasks share.
    pub fn is_due_for_refit(self) -> bool {
        self.labels_since_refit >= self.searched_labels.div_ceil(REFIT_PARTS)
    }
}
