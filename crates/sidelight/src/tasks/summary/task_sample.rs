//! The tasks from which all that tasks share is learned: which they are, and their rows.

use std::collections::HashSet;

use super::sizes::count_within;
use super::{Counts, Labelled, Reader, Task, task_key};
use crate::Result;
use crate::data::natural_order;
use crate::linear::map_blocks;
use crate::matrix::Matrix;

/// The most tasks that others learn from.
pub const MAX_SOURCES: usize = 2000;
/// The most tasks, beside the sources, that stand for all tasks, and the most values in them. Further labelled
/// tasks may take as many values again.
const SAMPLED_TASKS: usize = 8192;
const SAMPLED_VALUES: usize = 1 << 24;
/// What a task takes in memory beside its rows, in values.
const TASK_VALUES: usize = 80;
/// Pairs of a task and a source that a fit may compare, unless that leaves fewer than `MIN_SOURCES`.
const PAIRS: usize = 400_000_000;
const MIN_SOURCES: usize = 100;

/// Tasks, or their ids: the sources, then a random sample of the others, then further labelled ones.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct TaskSample<T = Task> {
    /// All of them.
    pub tasks: Vec<T>,
    /// The first this many are the sources, in the order of their ids.
    pub sources: usize,
    /// The first this many stand for all tasks.
    pub representative: usize,
}

/// A task's id and its counts.
type Counted<'a> = (&'a str, Counts);

/// The most sources among this many `tasks`.
pub fn max_sources(tasks: usize) -> usize {
    (PAIRS / tasks.max(1)).clamp(MIN_SOURCES, MAX_SOURCES)
}

/// Those of `tasks` that become sources, in the order of their ids. If not all labelled tasks can, they are
/// drawn with chances in proportion to their labels (Efraimidis and Spirakis, 2006): the largest alone may
/// all be of one kind.
pub fn choose_sources<'a>(tasks: impl ExactSizeIterator<Item = Counted<'a>>, seed: u64) -> Vec<String> {
    let most = max_sources(tasks.len());
    let drawn = |(id, Counts { labels, .. }): Counted<'a>| {
        // The seed differs from that of the other tasks' order, which must not favour those that lose here.
        let uniform = (task_key(!seed, id) as f64 + 1.0) / u64::MAX as f64;
        (-uniform.ln() / labels as f64, id)
    };
    let mut labelled: Vec<_> = tasks.filter(|(_, Counts { labels, .. })| *labels > 0).map(drawn).collect();
    labelled.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(b.1)));
    labelled.truncate(most);
    labelled.sort_by(|a, b| natural_order(a.1, b.1));
    labelled.into_iter().map(|(_, id)| id.to_owned()).collect()
}

impl TaskSample<String> {
    /// The `sources`, and `wanted` of the other `tasks`. With `None`, as many as fit in memory, and then further
    /// labelled ones.
    pub fn choose<'a>(
        tasks: impl Iterator<Item = Counted<'a>>,
        sources: Vec<String>,
        wanted: Option<usize>,
        reader: &Reader,
    ) -> Self {
        let is_source: HashSet<&str> = sources.iter().map(String::as_str).collect();
        let mut others: Vec<Counted<'a>> = tasks.filter(|(id, _)| !is_source.contains(id)).collect();
        others.sort_by_cached_key(|&(id, _)| (task_key(reader.seed, id), id));
        // Rows are sampled as they came, and may be wider than their representation.
        let width = reader.width().max(reader.preprocessor.cells_per_row());
        let values = |&(_, Counts { rows, labels }): &Counted<'a>| {
            (labels.min(reader.max_labels) + (rows - labels).min(reader.max_rows)) * width
        };
        let affordable = count_within(others.iter().take(SAMPLED_TASKS).map(values), SAMPLED_VALUES);
        let (sampled, rest) = others.split_at(wanted.unwrap_or(affordable).min(others.len()));

        let mut sample =
            Self { sources: sources.len(), representative: sources.len() + sampled.len(), tasks: sources };
        sample.tasks.extend(sampled.iter().map(|&(id, _)| id.to_owned()));
        if wanted.is_none() {
            let labelled = rest.iter().filter(|(_, counts)| counts.labels > 0);
            let further =
                count_within(labelled.clone().map(|task| TASK_VALUES + values(task)), SAMPLED_VALUES);
            sample.tasks.extend(labelled.take(further).map(|&(id, _)| id.to_owned()));
        }
        sample
    }
}

impl<T> TaskSample<T> {
    /// The tasks that others learn from.
    pub fn sources(&self) -> &[T] {
        &self.tasks[..self.sources]
    }

    /// Those, and the random sample of the others.
    pub fn representative(&self) -> &[T] {
        &self.tasks[..self.representative]
    }

    /// The same sample in another form, with one of `tasks` for each of its own.
    pub fn with_tasks<U>(&self, tasks: Vec<U>) -> TaskSample<U> {
        debug_assert_eq!(tasks.len(), self.tasks.len());
        TaskSample { tasks, sources: self.sources, representative: self.representative }
    }
}

impl TaskSample {
    /// The same rows as `new` reads them. They were read by `old`, which has the features beside its representation.
    pub fn read_again(&self, old: &Reader, new: &Reader) -> Result<Self> {
        let encode = |rows: &Matrix| {
            new.encoder.transform(&rows.view().column_range(old.leading..old.width()).to_matrix())
        };
        let tasks = map_blocks(self.tasks.len(), 1, |task| self.tasks[task.start].encoded(encode));
        Ok(self.with_tasks(tasks.into_iter().collect::<Result<_>>()?))
    }

    /// The labelled rows of each source, and then of each other task that has some.
    pub fn labelled(&self) -> Vec<Labelled> {
        self.tasks.iter().filter_map(|task| task.labelled.clone()).collect()
    }
}
