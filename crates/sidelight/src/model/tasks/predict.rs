//! Each row's prediction, from its task's model.

use serde::{Deserialize, Serialize};

use super::TaskPart;
use crate::data::{Categories, Table};
use crate::linear::map_blocks;

use crate::tasks::{Samples, Stay, TaskModels, TaskRef};
use crate::{Error, Result, Run};

/// A new task with fewer rows says too little about itself, and gets the pooled model.
pub const MIN_ROWS: usize = 10;

/// What the rows of a task get if the model has not seen that task.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum NewTasks {
    /// The pooled model, so that a row's prediction depends on that row alone.
    #[default]
    Pooled,
    /// A model of their own. The task's rows in the call must be a fair sample of it, and number ten or more.
    Adapt,
}

impl std::str::FromStr for NewTasks {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let unknown = |_| Error::Options(format!("new_tasks is {name:?}; give \"pooled\" or \"adapt\""));
        serde_json::from_value(name.into()).map_err(unknown)
    }
}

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
        if let Some(tasks) = in_words(small.iter().flatten()) {
            run.warn(&format!(
        "{tasks} was not seen in training and has fewer than {MIN_ROWS} rows here, so it gets the pooled model; predict \
         more of its rows at once, or add it with partial_fit"
    ));
        }
        Self { models: TaskModels::joined(models).sorted(), small: Vec::new() }
    }
}

/// The first of these `tasks`, and how many others there are; `None` if there are none.
fn in_words<'a>(tasks: impl Iterator<Item = &'a String> + Clone) -> Option<String> {
    let first = tasks.clone().min()?;
    Some(match tasks.count() {
        1 => format!("task {first:?}"),
        count => format!("task {first:?} (and {} more)", count - 1),
    })
}

impl TaskPart {
    /// The models of those of the rows' tasks that it does not know, under its own setting.
    pub(in crate::model) fn unseen_tasks(
        &self,
        rows: &Table<'_>,
        ids: &Categories,
        run: &Run,
    ) -> Result<UnseenTasks> {
        self.unseen_tasks_under(self.new_tasks, rows, ids, run)
    }

    /// The same under this setting.
    #[doc(hidden)]
    pub fn unseen_tasks_under(
        &self,
        new_tasks: NewTasks,
        rows: &Table<'_>,
        ids: &Categories,
        run: &Run,
    ) -> Result<UnseenTasks> {
        if new_tasks == NewTasks::Pooled {
            self.warn_of_unseen(ids, run);
            return Ok(UnseenTasks::default());
        }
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
impl TaskPart {
    pub fn knows(&self, task: &str) -> bool {
        self.models.assignments.position(task).is_some()
    }

    /// Warns if any of these tasks gets the pooled model because it is not known. Returns whether it did.
    pub fn warn_of_unseen(&self, ids: &Categories, run: &Run) -> bool {
        // A task with a known level gets what the user asked for by giving several columns.
        let is_unknown = |id: &&String| !self.knows(id) && self.shared.by_its_levels(id).is_none();
        let Some(tasks) = in_words(ids.levels().iter().filter(is_unknown)) else { return false };
        run.warn(&format!(
        "{tasks} was not seen in training, so it gets the pooled model; add it with partial_fit, or if these rows are a \
         fair sample of it, give new_tasks=\"adapt\" (--new-tasks adapt)"
    ));
        true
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

        let (batches, sources): (Vec<_>, _) = (tasks.chunks(256).collect(), self.prepared(run)?);
        let models = map_blocks(batches.len(), 1, |batch| {
            self.shared.serve(sources, batches[batch.start], Stay::OneCall, run)
        });
        Ok(UnseenTasks { models: TaskModels::joined(models.into_iter().collect::<Result<Vec<_>>>()?), small })
    }
}
