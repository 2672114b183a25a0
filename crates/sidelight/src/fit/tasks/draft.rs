//! The last pass: every task is served, alone, by what the sample taught.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::select::Choice;
use super::{TaskData, TaskPlan};
use crate::error::ensure;
use crate::tasks::{Reader, Samples, Served, Task, in_rounds};
use crate::{Error, Result, Run, TaskModel, ValueKind};

/// Tasks that one thread serves at a time.
pub(super) const BATCH_TASKS: usize = 256;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Purpose {
    Model(Box<TaskModel>),
    Plan(Box<Choice>),
}

/// A model or a plan that lacks only its tasks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Draft {
    pub(super) purpose: Purpose,
    pub(super) kind: ValueKind,
    pub(super) tasks: usize,
    /// The rows that were counted, if all of them are to be served.
    pub(super) rows: Option<usize>,
    /// The tasks that span shards.
    pub(super) split: BTreeSet<String>,
}

impl Draft {
    pub(crate) fn model(model: TaskModel, kind: ValueKind, tasks: usize) -> Self {
        Self { purpose: Purpose::Model(model.into()), kind, tasks, rows: None, split: BTreeSet::new() }
    }

    pub(super) fn plan(choice: Choice, kind: ValueKind, tasks: usize) -> Self {
        Self { purpose: Purpose::Plan(choice.into()), kind, tasks, rows: None, split: BTreeSet::new() }
    }

    /// How rows are read.
    pub fn reader(&self) -> &Reader {
        match &self.purpose {
            Purpose::Model(model) => &model.tutor.reader,
            Purpose::Plan(choice) => &choice.reader,
        }
    }

    pub(super) fn prepare(&self, run: &Run) -> Result<()> {
        if let Purpose::Model(model) = &self.purpose { model.tutor.prepare(run) } else { Ok(()) }
    }

    pub(crate) fn serve_tasks(&self, tasks: &[Task], run: &Run) -> Result<Served> {
        match &self.purpose {
            Purpose::Model(model) => model.tutor.serve(tasks, self.tasks, run),
            Purpose::Plan(choice) => choice.serve(tasks, self.tasks, run),
        }
    }

    /// Serves the tasks that lie wholly in this shard, which follows `first_row` other rows, and samples the rest.
    pub fn serve_shard(
        &self,
        data: &TaskData<'_>,
        first_row: usize,
        run: &Run,
    ) -> Result<(Vec<Served>, Samples)> {
        self.prepare(run)?;
        let reader = self.reader();
        let shard = data.open(reader, first_row)?;
        let served = shard.map(
            |id| !self.split.contains(id),
            "serving tasks",
            run,
            |pieces| {
                let tasks: Vec<Task> = pieces.into_iter().map(|(id, piece)| reader.task(id, piece)).collect();
                self.serve_tasks(&tasks, run)
            },
        )?;
        Ok((served, shard.samples(|id| self.split.contains(id), run)?))
    }

    /// Serves tasks whose samples are whole.
    pub fn serve(&self, samples: Samples, run: &Run) -> Result<Served> {
        self.prepare(run)?;
        let pieces: Vec<_> = samples.0.iter().collect();
        let batches: Vec<_> = pieces.chunks(BATCH_TASKS).collect();
        let parts = in_rounds(batches.len(), "serving tasks", run, |batch| {
            let tasks =
                batches[batch].iter().map(|&(id, piece)| self.reader().task(id.clone(), piece.clone()));
            self.serve_tasks(&tasks.collect::<Vec<_>>(), run)
        })?;
        Ok(Served::joined(parts))
    }

    /// The model, given all its tasks.
    pub fn into_model(self, parts: Vec<Served>) -> Result<TaskModel> {
        let Purpose::Model(model) = self.purpose else {
            return Err(Error::Options("these passes choose tasks, and fit no model".into()));
        };
        let mut served = whole(parts, self.rows)?;
        served.assignments.finish(self.kind, &model.tutor.sources, &served.totals);
        Ok(TaskModel { served, ..*model })
    }

    /// The plan's curve, which needs no task served.
    pub(crate) fn curve(self) -> Vec<crate::BudgetPoint> {
        if let Purpose::Plan(choice) = self.purpose { choice.plan.curve } else { Vec::new() }
    }

    /// The plan, given all its tasks.
    pub fn into_plan(self, parts: Vec<Served>) -> Result<TaskPlan> {
        let Purpose::Plan(choice) = self.purpose else {
            return Err(Error::Options("these passes fit a model, and choose no tasks".into()));
        };
        let Served { mut assignments, totals, .. } = whole(parts, self.rows)?;
        assignments.finish(self.kind, &choice.sources, &totals);
        Ok(TaskPlan { assignments, ..choice.plan })
    }
}

/// All tasks, in order. If they must have this many `rows`, each must also have been served once.
fn whole(parts: Vec<Served>, rows: Option<usize>) -> Result<Served> {
    let served = Served::joined(parts).sorted();
    let (all, ids) = (&served.assignments, served.assignments.tasks());
    let found = || (0..ids.len()).map(|task| all.counts(task).0).sum::<usize>();
    ensure!(
        rows.is_none_or(|rows| rows == found() && ids.windows(2).all(|pair| pair[0] != pair[1])),
        Input,
        "the table changed while it was read; save it first, so that each of its parts gives the same rows each time"
    );
    Ok(served)
}
