//! Whether the latest rows of a known task are unlike its earlier ones.
//!
//! No real task stands still: within one recording, a person's later rows can be told from the earlier ones. So a task's
//! movement is weighed against how far tasks lie from each other. `benchmarks/drift.py` counts false alarms and misses.

use super::{MIN_ROWS, TaskPart};
use crate::tasks::{PackedTasks, Task};
use crate::{Result, Run};

/// The least discrepancy that counts, beyond that of chance. A classifier then errs an eighth less often.
const MIN_DRIFT: f32 = 0.5;

/// Two discrepancies of a task's new rows.
#[derive(Debug, Clone, Copy)]
pub struct Movement {
    to_earlier_rows: f32,
    /// Between random halves of them.
    by_chance: f32,
}

impl Movement {
    /// `None` unless the `model` knows the `task`, and there are enough rows from both times.
    pub fn of(model: &TaskPart, task: &Task, run: &Run) -> Result<Option<Self>> {
        let rows = task.rows();
        let comparison = &model.shared.sources.comparison;
        let earlier = model.assignments().position(&task.id).map(|position| model.models.state(position));
        let Some(earlier) = earlier.filter(|own| own.counts.rows.min(rows.rows()) >= MIN_ROWS) else {
            return Ok(None);
        };
        let half = rows.rows() / 2;
        let [first, second] = [0..half, half..rows.rows()]
            .map(|own| comparison.summarise(&rows.view().row_range(own).to_matrix()));
        let new = PackedTasks::new(comparison, &[comparison.summary_of(task), first]);
        let others = PackedTasks::new(comparison, &[model.shared.kept_summary(&earlier), second]);
        let found = new.against(&others, run)?;
        Ok(Some(Self { to_earlier_rows: found[(0, 0)], by_chance: found[(1, 1)] }))
    }

    /// Whether it passes the least that counts, and goes half of the way from there to the median of the new rows'
    /// discrepancies `to_other_tasks`.
    pub fn is_drift(&self, mut to_other_tasks: Vec<f32>) -> bool {
        let least = self.by_chance + MIN_DRIFT;
        to_other_tasks.sort_unstable_by(f32::total_cmp);
        let to_stranger =
            to_other_tasks.get(to_other_tasks.len() / 2).map_or(least, |&median| median.max(least));
        self.to_earlier_rows > f32::midpoint(least, to_stranger)
    }
}
