//! The second pass: the rows of the sources and of a sample of other tasks, from which all that tasks share is learned.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::data::plain_reader;
use super::sample::{Sample, choose_sources};
use super::side_encoder::SideEncoder;
use super::teach::{Size, Start, teach};
use super::{Census, Draft, SelectOptions, TaskData, select};
use crate::tasks::{FEATURE_VALUES, Reader, Samples, fair_share};
use crate::{Result, Run, TaskOptions, ValueKind};

/// The most rows that stand for a task's inputs.
const TASK_ROWS: usize = 1000;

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
#[derive(Clone, Serialize, Deserialize)]
pub struct Sampler {
    pub(crate) goal: Goal,
    pub(crate) reader: Reader,
    /// What trained the reader's encoder, if side data did. That is only done in memory.
    #[serde(skip)]
    pub(crate) side: Option<SideEncoder>,
    pub(crate) wanted: Sample<String>,
    /// The tasks that span shards, and the rows in their samples.
    pub(super) split: BTreeSet<String>,
    pub(super) split_rows: usize,
    /// The rows of all tasks.
    pub(super) rows: usize,
    pub(crate) size: Size,
    pub(crate) kind: ValueKind,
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
                let sources = choose_sources(tasks(), reader.seed);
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
        let wanted = Sample::choose(tasks(), sources, wanted, &reader);
        let size = Size::of(tasks().map(|(_, counts)| counts), reader.most_rows);
        let split_rows = census.split.iter().map(|id| census.tasks[id][0].min(reader.most_rows)).sum();
        Ok(Self {
            goal,
            reader,
            side: None,
            wanted,
            split: census.split.clone(),
            split_rows,
            rows: census.rows(),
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
        let wanted: HashSet<&str> = self.wanted.tasks.iter().map(String::as_str).collect();
        data.open(&self.reader, first_row)?.samples(|id| wanted.contains(id), run)
    }

    /// The wanted tasks, from the samples of every shard.
    pub(crate) fn tasks(&self, mut samples: Samples) -> Result<Sample> {
        let task = |id: &String| {
            let gone =
                || crate::Error::Input(format!("task {id:?} has gone; the table changed while it was read"));
            Ok(self.reader.task(id.clone(), samples.0.remove(id).ok_or_else(gone)?))
        };
        Ok(self.wanted.with_tasks(self.wanted.tasks.iter().map(task).collect::<Result<_>>()?))
    }

    /// Learns all that tasks share, from the samples of every shard.
    pub fn draft(&self, samples: Samples, run: &Run) -> Result<Draft> {
        let (kind, tasks) = (self.kind, self.size.tasks);
        let draft = match &self.goal {
            Goal::Fit(options) => {
                let start = Start { side: self.side.as_ref(), ..Start::default() };
                let model = teach(&self.reader, &self.tasks(samples)?, self.size, options, start, run)?;
                Draft::model(model, kind, tasks)
            }
            Goal::Select(k, options) => {
                Draft::plan(select::choose(self, samples, *k, options, run)?, kind, tasks)
            }
        };
        Ok(Draft { rows: Some(self.rows), split: self.split.clone(), ..draft })
    }
}
