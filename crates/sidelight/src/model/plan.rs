//! The tasks and the rows that are worth labelling.

use serde::{Deserialize, Serialize};

use super::format::{read_plan, write_plan};
use crate::Result;
use crate::tasks::{Assignments, BudgetPoint};

/// The tasks to label next, from [`select_tasks`](crate::select_tasks).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskPlan {
    /// The chosen tasks, the most useful first.
    pub tasks: Vec<String>,
    /// For each of them, the rows to label: positions in the table, ascending.
    pub rows: Vec<Vec<usize>>,
    /// As many rows, drawn evenly from all tasks that have no labels, if each can have one. See [`advice`](Self::advice).
    pub spread_rows: Option<Vec<usize>>,
    /// How the objective falls as more of them are labelled.
    pub curve: Vec<BudgetPoint>,
    /// Who would learn from whom.
    pub assignments: Assignments,
}

impl TaskPlan {
    /// Says so if labelling the [`spread_rows`](Self::spread_rows) is likely to be the better plan.
    pub fn advice(&self) -> Option<String> {
        let labels = self.spread_rows.as_ref()?.len();
        Some(format!(
            "These {labels} labels are enough for every task to have some. If you can label any task, that usually gives better models, \
             since each task then learns its own intercept."
        ))
    }
}

/// For Sidelight's own crates; outside the compatibility promise.
#[doc(hidden)]
impl TaskPlan {
    /// The bytes that a pickle holds.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        write_plan(self)
    }

    /// Reads those of this or any earlier release.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        read_plan(bytes)
    }
}
