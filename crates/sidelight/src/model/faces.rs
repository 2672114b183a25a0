//! The types that users hold. Each is a [`FittedModel`], with the few methods that only its kind has.

use std::ops::{Deref, DerefMut};

use super::{Admission, FittedModel, NewTasks, Parts, SinglePart, TaskPart};
use crate::data::{Categories, Shaped, Table};
use crate::tasks::Assignments;
use crate::{Result, Run};

/// One model for all rows, from [`fit_side`](crate::fit_side), or an encoder alone, from
/// [`fit_encoder`](crate::fit_encoder). It needs no side data to predict.
#[derive(Debug, Clone, PartialEq)]
pub struct SideModel(pub(crate) FittedModel);

/// A model for every task, from [`fit_tasks`](crate::fit_tasks).
#[derive(Debug, Clone, PartialEq)]
pub struct TaskModel(pub(crate) FittedModel);

/// A fitted model of either kind, as it is saved and loaded.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Model {
    /// One model for all rows, perhaps shaped by side data.
    Side(SideModel),
    /// A model for each of many tasks.
    Tasks(TaskModel),
}

impl SideModel {
    /// The representation of each row, as `rows × width`.
    pub fn transform(&self, rows: &Table<'_>, run: &Run) -> Result<Shaped<f32, 2>> {
        self.part().transform(rows, run)
    }

    pub(crate) fn part(&self) -> &SinglePart {
        self.single().expect("a side model has no tasks")
    }
}

impl TaskModel {
    /// The effects of the [columns](crate::Categories::from_columns) that make up its tasks. A column has none if no two tasks
    /// share a value in it, since the tasks' own effects then stand for it.
    pub fn groupings(&self) -> Vec<crate::GroupingSummary> {
        self.part().groupings()
    }

    /// Each task's sources and weights, and the terms of the bound.
    pub fn assignments(&self) -> &Assignments {
        self.part().assignments()
    }

    /// The discrepancy past which a task has too little to learn from its nearest source. [`admit`](Self::admit) weighs it.
    pub fn threshold(&self) -> f64 {
        self.part().threshold()
    }

    /// Decides on each task among the rows, in the order of their ids. It changes nothing.
    ///
    /// It asks for labels where they would pay. A `threshold`, given here or in fit, asks instead wherever the discrepancy passes
    /// it. A task that has labels needs no more unless it has drifted. A task with fewer than ten rows, and fewer than most sources have,
    /// cannot be judged, so it is asked for labels.
    pub fn admit(
        &self,
        rows: &Table<'_>,
        task: Option<&Categories>,
        threshold: Option<f64>,
        run: &Run,
    ) -> Result<Vec<Admission>> {
        self.part().admit(rows, task, threshold, run)
    }

    /// This model, with another treatment of the tasks that it has not seen, in every call on rows. It is not saved.
    pub fn new_tasks(mut self, new_tasks: NewTasks) -> Self {
        if let Some(tasks) = self.tasks_mut() {
            tasks.new_tasks = new_tasks;
        }
        self
    }

    /// The side model in whose representation it was fitted, if it was given one. It can only transform.
    pub fn encoder(&self) -> Option<SideModel> {
        self.part().encoder().map(SideModel::from)
    }

    pub(crate) fn part(&self) -> &TaskPart {
        self.tasks().expect("a model of many tasks has them")
    }
}

impl From<SinglePart> for SideModel {
    fn from(part: SinglePart) -> Self {
        Self(FittedModel::new(Parts::Single(part)))
    }
}

impl From<FittedModel> for Model {
    fn from(model: FittedModel) -> Self {
        match model.parts {
            Parts::Single(_) => Self::Side(SideModel(model)),
            Parts::Tasks(_) => Self::Tasks(TaskModel(model)),
        }
    }
}

impl From<SideModel> for Model {
    fn from(model: SideModel) -> Self {
        model.0.into()
    }
}

impl From<TaskModel> for Model {
    fn from(model: TaskModel) -> Self {
        model.0.into()
    }
}

/// Lets `$face` stand for the [`FittedModel`] that `$pattern` binds to `$model`.
macro_rules! face {
    ($face:ty, $pattern:pat => $model:ident) => {
        impl Deref for $face {
            type Target = FittedModel;

            fn deref(&self) -> &FittedModel {
                let $pattern = self;
                $model
            }
        }

        impl DerefMut for $face {
            fn deref_mut(&mut self) -> &mut FittedModel {
                let $pattern = self;
                $model
            }
        }
    };
}
face!(SideModel, SideModel(model) => model);
face!(TaskModel, TaskModel(model) => model);
face!(Model, (Model::Side(SideModel(model)) | Model::Tasks(TaskModel(model))) => model);
