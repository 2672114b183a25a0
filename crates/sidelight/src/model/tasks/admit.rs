//! For each new task: transfer, or ask for labels.

use serde::{Deserialize, Serialize};

use super::{MIN_ROWS, TaskModel};
use crate::data::{Categories, Table};
use crate::tasks::{Placement, SourceWeight, Task, check_range};
use crate::{Result, Run};

/// The sources listed for each task.
const NEAREST: usize = 5;

/// What to do with a new task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Decision {
    /// It is close enough to a labelled task to learn from the labels at hand.
    Transfer,
    /// Label some of its rows, and add them with [`partial_fit`](TaskModel::partial_fit).
    Label,
}

impl std::fmt::Display for Decision {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The decision on one task, and its grounds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Admission {
    /// The task's id.
    pub task: String,
    /// The rows given for it.
    pub rows: usize,
    /// What to do.
    pub decision: Decision,
    /// The discrepancy to the nearest source, which the threshold is held against.
    pub discrepancy: f32,
    /// The five nearest sources, nearest first, with the weights that it would give them.
    pub nearest: Vec<SourceWeight>,
}

impl TaskModel {
    /// Decides on each task among the rows, in the order of their ids. It changes nothing.
    ///
    /// `threshold` replaces the model's [own](Self::threshold). A task that is a source needs no more labels.
    /// One with fewer than ten rows, and fewer than most sources have, cannot be judged, so it is asked for labels.
    pub fn admit(
        &self,
        rows: &Table<'_>,
        task: Option<&Categories>,
        threshold: Option<f64>,
        run: &Run,
    ) -> Result<Vec<Admission>> {
        check_range("threshold", threshold, 0.0, 2.0)?;
        let (reader, threshold) = (&self.shared.reader, threshold.unwrap_or(self.threshold()));
        let (ids, min_rows) = (self.task_ids_as_typed(task, rows.rows())?, self.min_rows_to_judge());
        let parts = run.install(|| {
            let (packed, sources) = (&self.prepared(run)?.packed, &self.shared.sources);
            reader.open(rows, Some(&ids), None, 0)?.map(
                |_| true,
                "comparing tasks",
                run,
                |pieces| {
                    let tasks: Vec<Task> =
                        pieces.into_iter().map(|(id, piece)| reader.task(id, piece)).collect();
                    let mut admissions = Vec::with_capacity(tasks.len());
                    let discrepancies =
                        sources.compare(packed, &tasks, &sources.comparison.summaries_of(&tasks), run)?;
                    sources.place(&discrepancies, |place, placement| {
                        admissions.push(self.decide(&tasks[place], &placement, threshold, min_rows));
                    });
                    Ok(admissions)
                },
            )
        })?;
        Ok(parts.into_iter().flatten().collect())
    }

    /// The threshold was learned on the sources, so it holds for a task that is as large as most of them.
    fn min_rows_to_judge(&self) -> usize {
        let known = self.assignments();
        let sources = known.sources().iter().filter_map(|id| known.position(id));
        let mut rows: Vec<usize> = sources.map(|source| known.counts(source).rows).collect();
        rows.sort_unstable();
        rows[rows.len() / 2].min(MIN_ROWS)
    }

    fn decide(&self, task: &Task, placement: &Placement<'_>, threshold: f64, min_rows: usize) -> Admission {
        let (Placement { discrepancies, weights, .. }, sources) = (placement, &self.shared.sources);
        let mut order: Vec<usize> = (0..discrepancies.len()).collect();
        order.sort_by(|&a, &b| discrepancies[a].total_cmp(&discrepancies[b]));
        let describe = |&source: &usize| SourceWeight {
            task: sources.ids[source].clone(),
            weight: weights.iter().find(|pair| pair.0 == source).map_or(0.0, |pair| pair.1 as f32),
            discrepancy: discrepancies[source],
        };
        let discrepancy = discrepancies[order[0]];
        // With too few rows, the discrepancy could be anything up to 2.
        let at_most = if task.level.rows < min_rows { 2.0 } else { f64::from(discrepancy) };
        let near = at_most <= threshold || sources.position(&task.id).is_some();
        Admission {
            task: task.id.clone(),
            rows: task.level.rows,
            decision: if near { Decision::Transfer } else { Decision::Label },
            discrepancy,
            nearest: order.iter().take(NEAREST).map(describe).collect(),
        }
    }
}
