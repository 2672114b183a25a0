//! The second pass: the rows of the sources and of a sample of other tasks, from which all that tasks share is learned.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::data::plain_reader;
use super::teach::{Size, teach};
use super::{Census, Draft, SelectOptions, TaskData, select};
use crate::data::natural_order;
use crate::tasks::{FEATURE_VALUES, MOST_SOURCES, Reader, Samples, Task, fair_share, task_key};
use crate::{Result, Run, TaskOptions, ValueKind};

/// The most rows that stand for a task's inputs.
const TASK_ROWS: usize = 1000;
/// The most tasks, beside the sources, from which a fit learns what tasks share, and the most values in them.
const SAMPLED_TASKS: usize = 8192;
const SAMPLED_VALUES: usize = 1 << 24;
/// Pairs of a task and a source that a fit may compare, unless that leaves fewer than `FEWEST_SOURCES`.
const PAIRS: usize = 400_000_000;
const FEWEST_SOURCES: usize = 100;

/// What the passes over the rows are for.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    /// A model.
    Fit(Box<TaskOptions>),
    /// This many tasks to label.
    Select(usize, SelectOptions),
}

/// Says which tasks are wanted, and reads them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sampler {
    pub(crate) goal: Goal,
    pub(crate) reader: Reader,
    /// The labelled tasks that others learn from, in the order of their ids.
    pub(crate) sources: Vec<String>,
    /// Other tasks, in random order.
    others: Vec<String>,
    /// The tasks that span shards, and the rows in their samples.
    split: BTreeSet<String>,
    split_rows: usize,
    pub(crate) size: Size,
    pub(crate) kind: ValueKind,
}

/// Those of `tasks` (each an id, its rows and its labels) that become sources, in the order of their ids.
pub(super) fn choose_sources<'a>(
    tasks: impl ExactSizeIterator<Item = (&'a str, [usize; 2])>,
    seed: u64,
    run: &Run,
) -> Vec<String> {
    let most = (PAIRS / tasks.len().max(1)).clamp(FEWEST_SOURCES, MOST_SOURCES);
    let mut labelled: Vec<_> = tasks.filter(|(_, [_, labels])| *labels > 0).collect();
    if labelled.len() > most {
        run.warn(&format!(
            "{} tasks have labels; the {most} with the most teach the others, and the rest use theirs for themselves",
            labelled.len()
        ));
        labelled.sort_by_cached_key(|&(id, [_, labels])| (Reverse(labels), task_key(seed, id)));
        labelled.truncate(most);
    }
    labelled.sort_by(|a, b| natural_order(a.0, b.0));
    labelled.into_iter().map(|(id, _)| id.to_owned()).collect()
}

/// Those of `tasks` that are not `sources`, in random order: all, or `wanted`, or as many as fit in memory.
pub(super) fn choose_others<'a>(
    tasks: impl Iterator<Item = (&'a str, [usize; 2])>,
    sources: &[String],
    wanted: Option<usize>,
    reader: &Reader,
) -> Vec<String> {
    let sources: HashSet<&str> = sources.iter().map(String::as_str).collect();
    let others = tasks.filter(|(id, _)| !sources.contains(id));
    let mut others: Vec<_> = others.map(|(id, [rows, _])| (task_key(reader.seed, id), id, rows)).collect();
    others.sort_unstable();
    others.truncate(wanted.unwrap_or(SAMPLED_TASKS));
    let mut values = 0;
    let fits = |(_, _, rows): &(u64, &str, usize)| {
        values += rows.min(&reader.most_rows) * reader.width();
        wanted.is_some() || values <= SAMPLED_VALUES
    };
    others.into_iter().take_while(fits).map(|(_, id, _)| id.to_owned()).collect()
}

impl Sampler {
    /// Rows are read by `reader`, or else as the columns that the census describes.
    pub fn new(census: &Census, goal: Goal, reader: Option<Reader>, run: &Run) -> Result<Self> {
        let mut reader = reader.map_or_else(|| plain_reader(&census.statistics, run), Ok)?;
        let tasks = || census.tasks.iter().map(|(id, counts)| (id.as_str(), *counts));
        reader.most_rows = TASK_ROWS;
        let (sources, wanted) = match &goal {
            Goal::Fit(options) => {
                options.check()?;
                let (coding, weights) = census.coding(&options.class_weight)?;
                (reader.coding, reader.class_weights.0) = (Some(coding), weights);
                super::teach::check_against(options, &reader)?;
                let sources = choose_sources(tasks(), reader.seed, run);
                let labels = sources.iter().map(|id| census.tasks[id][1]);
                reader.most_labels = fair_share(labels, FEATURE_VALUES / reader.width());
                (sources, None)
            }
            Goal::Select(k, options) => {
                reader.most_rows = TASK_ROWS.max(options.labels_per_task);
                let (sources, wanted) = select::prepare(census, *k, options, &reader)?;
                (sources, Some(wanted))
            }
        };
        let others = choose_others(tasks(), &sources, wanted, &reader);
        let size = Size::of(tasks().map(|(_, counts)| counts), reader.most_rows);
        let split_rows = census.split.iter().map(|id| census.tasks[id][0].min(reader.most_rows)).sum();
        Ok(Self {
            goal,
            reader,
            sources,
            others,
            split: census.split.clone(),
            split_rows,
            size,
            kind: census.kind,
        })
    }

    /// About how many numbers there are in the samples of the tasks that span shards.
    pub fn split_values(&self) -> usize {
        self.split_rows * (self.reader.width() + 3) + self.split.len() * (80 + 2 * self.reader.width())
    }

    /// What one shard, which follows `first_row` other rows, holds of the wanted tasks.
    pub fn sample(&self, data: &TaskData<'_>, first_row: usize, run: &Run) -> Result<Samples> {
        let wanted: HashSet<&str> = self.sources.iter().chain(&self.others).map(String::as_str).collect();
        data.open(&self.reader, first_row)?.samples(|id| wanted.contains(id), run)
    }

    /// The sources, and then the others.
    pub(crate) fn tasks(&self, mut samples: Samples) -> Result<Vec<Task>> {
        let task = |id: &String| {
            let gone =
                || crate::Error::Input(format!("task {id:?} has gone; the table changed while it was read"));
            Ok(self.reader.task(id.clone(), samples.0.remove(id).ok_or_else(gone)?))
        };
        self.sources.iter().chain(&self.others).map(task).collect()
    }

    /// Learns all that tasks share, from the samples of every shard.
    pub fn draft(&self, samples: Samples, run: &Run) -> Result<Draft> {
        let (sources, kind, tasks) = (self.sources.len(), self.kind, self.size.tasks);
        let draft = match &self.goal {
            Goal::Fit(options) => {
                let model =
                    teach(&self.reader, &self.tasks(samples)?, sources, self.size, options, None, run)?;
                Draft::model(model, kind, tasks)
            }
            Goal::Select(k, options) => {
                Draft::plan(select::choose(self, samples, *k, options, run)?, kind, tasks)
            }
        };
        Ok(Draft { split: self.split.clone(), ..draft })
    }
}
