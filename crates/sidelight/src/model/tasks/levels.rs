//! What the levels of a task's columns mean for its predictions.

use super::{TaskPart, UnseenTasks};
use crate::model::FittedModel;
use crate::tasks::{GroupingSummary, Groupings, TaskRef};

impl TaskPart {
    /// The effects of the columns that make up its tasks.
    pub fn groupings(&self) -> Vec<GroupingSummary> {
        self.shared.grouping_summaries()
    }

    /// The task with this `id`, by its own model, by one among the `unseen`, or by its levels. `None` gets the pooled model.
    pub(in crate::model) fn task_named<'a>(
        &'a self,
        id: &'a str,
        unseen: &'a UnseenTasks,
    ) -> Option<TaskRef<'a>> {
        self.models.find(id).or_else(|| unseen.find(id)).or_else(|| self.shared.by_its_levels(id))
    }
}

impl FittedModel {
    fn level_effects(&self) -> Option<&Groupings> {
        self.tasks()?.shared.groupings.as_ref()
    }

    /// Returns true if the held-out errors of the pooled model speak for this `task`.
    ///
    /// For numbers, those errors are of rows that had their levels' effects, and an unknown level [adds](Self::excess_variance) its
    /// variance. Sets of classes have no variance to add to, so for classes they are of rows that had no effects.
    pub(in crate::model) fn has_pooled_errors(&self, task: TaskRef<'_>) -> bool {
        let classifies = self.classes().is_some();
        match self.level_effects() {
            Some(groupings) if classifies => groupings.heads_of(task.id).iter().any(|head| head.is_empty()),
            _ => task.is_pooled(),
        }
    }

    /// The variance of the errors of this `task`, or of the pooled model, beyond that of the held-out rows.
    pub(in crate::model) fn excess_variance(&self, task: Option<TaskRef<'_>>) -> f64 {
        match (task, self.level_effects()) {
            (Some(task), _) if task.counts().labels > 0 => task.excess_variance(),
            (_, Some(groupings)) => groupings.uncertainty(task.map(|task| task.id)),
            _ => 0.0,
        }
    }
}
