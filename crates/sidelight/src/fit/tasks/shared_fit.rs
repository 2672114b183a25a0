//! The last pass: what tasks share is fixed, and each task gets its weights and its heads from its own rows.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::select::PlanFit;
use super::{Dataset, ModelFit};
use crate::data::ValueKind;
use crate::encoder::Module;
use crate::fit::Outcome;
use crate::model::TaskPlan;
use crate::tasks::{BudgetPoint, HeldRows, IdSpellings, Reader, Samples, Stay, Task, TaskModels, in_rounds};
use crate::tensor::Tensor;
use crate::{Result, Run, ensure};

/// Tasks that one thread serves at a time.
pub const BATCH_TASKS: usize = 256;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Purpose {
    Model(Box<ModelFit>),
    Plan(Box<PlanFit>),
}

/// What a fit hands to its model for later updates.
#[derive(Debug, Clone, Default)]
pub(super) struct Carried {
    pub(super) rows: Option<HeldRows>,
    /// The keys of the labelled rows' ids, ascending.
    pub(super) row_ids: Tensor<u64>,
}

/// A model or a plan that lacks only its tasks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SharedFit {
    pub(super) purpose: Purpose,
    /// No task needs it, so it stays in the process that made it.
    #[serde(skip)]
    pub(super) carried: Carried,
    pub(super) kind: ValueKind,
    /// The tasks and the rows that were counted.
    pub(super) tasks: usize,
    pub(super) rows: usize,
    /// The tasks that span shards.
    pub(super) split: BTreeSet<String>,
    pub(super) spellings: IdSpellings,
}

impl SharedFit {
    /// Gives its encoder a copy of the caller's `module`, which does not travel with it.
    pub fn attach(&mut self, module: &dyn Module) -> Result<()> {
        match &mut self.purpose {
            Purpose::Model(model) => model.shared.attach(module),
            Purpose::Plan(plan) => plan.reader.encoder.attach(module),
        }
    }

    /// How rows are read, once all that serving needs is worked out.
    fn prepared_reader(&self, run: &Run) -> Result<&Reader> {
        match &self.purpose {
            Purpose::Model(model) => model.prepared(run).map(|_| &model.shared.reader),
            Purpose::Plan(plan) => Ok(&plan.reader),
        }
    }

    fn serve_tasks(&self, tasks: &[Task], run: &Run) -> Result<TaskModels> {
        match &self.purpose {
            Purpose::Model(model) => {
                model.shared.serve(model.prepared(run)?, tasks, Stay::Among(self.tasks), run)
            }
            Purpose::Plan(plan) => plan.serve(tasks, self.tasks, run),
        }
    }

    /// Serves the tasks that lie wholly in this shard, which follows `first_row` other rows, and samples the rest.
    pub fn serve_shard(
        &self,
        data: &Dataset<'_>,
        first_row: usize,
        run: &Run,
    ) -> Result<(Vec<TaskModels>, Samples)> {
        data.counted(|data| self.serve_counted(data, first_row, run))
    }

    fn serve_counted(
        &self,
        data: &Dataset<'_>,
        first_row: usize,
        run: &Run,
    ) -> Result<(Vec<TaskModels>, Samples)> {
        let reader = self.prepared_reader(run)?;
        let ids = self.spellings.task_ids(data.task, data.inputs.rows())?;
        let data = data.task(&*ids);
        let mut shard = data.open(reader, first_row)?.reporting(run);
        if let Purpose::Model(model) = &self.purpose {
            shard = shard.with_sparse_scores(model.shared.sparse_scores());
        }
        let served = shard.map(
            |id| !self.split.contains(id),
            "serving tasks",
            run,
            |pieces| {
                let read = |(id, piece)| data.in_full(reader.task(id, piece), reader);
                let tasks: Vec<Task> = pieces.into_iter().map(read).collect();
                self.serve_tasks(&tasks, run)
            },
        )?;
        Ok((served, shard.samples(|id| self.split.contains(id), run)?))
    }

    /// Serves tasks whose samples are whole.
    pub fn serve(&self, samples: Samples, run: &Run) -> Result<TaskModels> {
        let reader = self.prepared_reader(run)?;
        let pieces: Vec<_> = samples.0.iter().collect();
        let batches: Vec<_> = pieces.chunks(BATCH_TASKS).collect();
        let parts = in_rounds(batches.len(), "serving tasks", run, |batch| {
            let tasks = batches[batch].iter().map(|&(id, piece)| reader.task(id.clone(), piece.clone()));
            self.serve_tasks(&tasks.collect::<Vec<_>>(), run)
        })?;
        Ok(TaskModels::joined(parts))
    }

    /// The model or the plan, given all its tasks.
    pub fn finish(self, parts: Vec<TaskModels>) -> Result<Outcome> {
        let models = self.all_tasks(parts)?;
        let model = match self.purpose {
            Purpose::Model(model) => model,
            Purpose::Plan(fit) => {
                let TaskModels { mut assignments, totals, .. } = models;
                assignments.finish(self.kind, &fit.reader.id_columns, &fit.sources, &totals);
                return Ok(Outcome::Plan(TaskPlan { assignments, ..fit.plan }));
            }
        };
        let mut model = model.finish(models, self.kind);
        if let Some(tasks) = model.tasks_mut() {
            tasks.shared.settle_groupings(&mut tasks.models, true)?;
        }
        model.held = self.carried.rows.into();
        model.row_ids = self.carried.row_ids;
        Ok(Outcome::Model(model.0))
    }

    /// The plan's curve, which needs no task served.
    pub(crate) fn curve(self) -> Vec<BudgetPoint> {
        if let Purpose::Plan(fit) = self.purpose { fit.plan.curve } else { Vec::new() }
    }

    /// All tasks, in order. Each must have been served once, with the rows that were counted.
    fn all_tasks(&self, parts: Vec<TaskModels>) -> Result<TaskModels> {
        let models = TaskModels::joined(parts).sorted();
        let all = &models.assignments;
        let ids = models.assignments.tasks();
        let found: usize = (0..ids.len()).map(|task| all.counts(task).rows).sum();
        ensure!(
            self.rows == found && ids.windows(2).all(|pair| pair[0] != pair[1]),
            Input,
            "the table changed while it was read; save it first, so that each of its parts gives the same rows each time"
        );
        Ok(models)
    }
}
