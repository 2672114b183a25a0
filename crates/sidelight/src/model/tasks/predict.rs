//! Each row's prediction, from its task's model.

use serde::{Deserialize, Serialize};

use super::TaskModel;
use crate::data::{Categories, Table};
use crate::linear::map_blocks;
use crate::model::{Predicting, Predictions, Serving};
use crate::tasks::{Samples, TaskModels, TaskRef};
use crate::{Result, Run};

/// A new task with fewer rows says too little about itself, and gets the pooled model.
pub const MIN_ROWS: usize = 10;

/// The models of tasks that were not seen in fit, made for one round of predictions.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct UnseenTasks {
    models: TaskModels,
    /// The tasks that had too few rows.
    small: Vec<String>,
}

impl UnseenTasks {
    pub(in crate::model) fn find(&self, id: &str) -> Option<TaskRef<'_>> {
        self.models.find(id)
    }

    /// All of `parts`, which hold different tasks. It warns of those that get the pooled model.
    pub fn joined(parts: Vec<Self>, run: &Run) -> Self {
        let (models, small): (Vec<_>, Vec<_>) =
            parts.into_iter().map(|part| (part.models, part.small)).unzip();
        let small = small.concat();
        if let Some(first) = small.iter().min() {
            let others =
                if small.len() > 1 { format!(" (and {} more)", small.len() - 1) } else { String::new() };
            run.warn(&format!(
                "task {first:?}{others} was not seen in fit and has fewer than {MIN_ROWS} rows here, so it \
                 gets the pooled model; predict more of its rows at once, or add it with partial_fit"
            ));
        }
        Self { models: TaskModels::joined(models).sorted(), small: Vec::new() }
    }
}

impl TaskModel {
    /// Predicts each row with its task's model. `task` may be left out only if the model has one task.
    ///
    /// For a task seen in fit, a row's prediction does not depend on the other rows. Any other task
    /// transfers from the rows given here, or with fewer than ten gets the pooled model and a warning.
    pub fn predict(&self, rows: &Table<'_>, task: Option<&Categories>, run: &Run) -> Result<Predictions> {
        Serving::new(Predicting::Tasks(self), rows, task, run)?.predict(run)
    }

    /// Predicts each row with the pooled model, which is for a task about which nothing is known.
    pub fn predict_pooled(&self, rows: &Table<'_>, run: &Run) -> Result<Predictions> {
        Serving::pooled(Predicting::Tasks(self), rows).predict(run)
    }

    /// The models of those of the rows' tasks that it does not know.
    pub(in crate::model) fn unseen_tasks(
        &self,
        rows: &Table<'_>,
        ids: &Categories,
        run: &Run,
    ) -> Result<UnseenTasks> {
        if ids.levels().iter().all(|id| self.knows(id)) {
            return Ok(UnseenTasks::default());
        }
        run.install(|| {
            self.prepared(run)?;
            let shard = self.shared.reader.open(rows, Some(ids), None, 0)?;
            let serve = |pieces: Vec<_>| self.serve_unseen(Samples(pieces.into_iter().collect()), run);
            Ok(UnseenTasks::joined(shard.map(|id| !self.knows(id), "serving new tasks", run, serve)?, run))
        })
    }
}

/// For Sidelight's own crates; outside the compatibility promise.
#[doc(hidden)]
impl TaskModel {
    pub fn knows(&self, task: &str) -> bool {
        self.models.assignments.position(task).is_some()
    }

    /// What a shard, which follows `first_row` other rows, holds of the tasks that the model does not know.
    pub fn sample_unseen(
        &self,
        rows: &Table<'_>,
        ids: &Categories,
        first_row: usize,
        run: &Run,
    ) -> Result<Samples> {
        self.shared.reader.open(rows, Some(ids), None, first_row)?.samples(|id| !self.knows(id), run)
    }

    /// The models of these tasks, each of which is whole.
    pub fn serve_unseen(&self, samples: Samples, run: &Run) -> Result<UnseenTasks> {
        let (tasks, small): (Vec<_>, Vec<_>) =
            self.shared.reader.tasks(samples).into_iter().partition(|task| task.level.rows >= MIN_ROWS);
        let small = small.into_iter().map(|task| task.id).collect();
        // As one of very many, a task keeps none of its rows and lists few sources.
        let (batches, sources): (Vec<_>, _) = (tasks.chunks(256).collect(), self.prepared(run)?);
        let models = map_blocks(batches.len(), 1, |batch| {
            self.shared.serve(sources, batches[batch.start], usize::MAX, run)
        });
        Ok(UnseenTasks { models: TaskModels::joined(models.into_iter().collect::<Result<Vec<_>>>()?), small })
    }
}
