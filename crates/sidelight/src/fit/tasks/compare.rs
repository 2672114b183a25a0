//! The discrepancies between all pairs of tasks.

use rayon::prelude::*;

use super::{Dataset, TaskCounts};
use crate::data::{Categories, Shaped, ValueKind, limits};
use crate::features::RareValues;
use crate::search::Options;
use crate::tasks::{Comparison, DiscrepancyOptions, Estimate, PackedTasks, Task, task_ids};
use crate::{Error, Result, Run, ensure};

/// How well each task's inputs can be told from each other's, from 0 (not at all) to 2 (without error).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Discrepancies {
    /// The tasks' ids: numbers by value, then other text.
    pub tasks: Vec<String>,
    /// The type that the ids came in.
    pub kind: ValueKind,
    /// `tasks × tasks`. It is symmetric, with zeros on the diagonal.
    pub matrix: Shaped<f32, 2>,
    /// The estimate that was used: never `Auto`.
    pub estimate: Estimate,
}

/// Compares every task with every other, on all their rows. Nothing else here needs this matrix.
///
/// ```
/// use sidelight::{Categories, DiscrepancyOptions, Estimate, Run, Table, TaskData, discrepancy};
///
/// let rows = Table::from_f64(&[0.0, 1.0, 1.0, 0.0, 8.0, 9.0], 6, 1)?;
/// let task = Categories::from_text(["a", "a", "b", "b", "c", "c"].map(Some));
/// let mut options = DiscrepancyOptions::default();
/// options.estimate = Estimate::Training;
///
/// let found = discrepancy(&TaskData::new(&rows).task(&task), &options, &Run::new())?;
/// assert_eq!(found.matrix.row(0), [0.0, 0.0, 2.0]);
/// # Ok::<(), sidelight::Error>(())
/// ```
pub fn discrepancy(data: &Dataset<'_>, options: &DiscrepancyOptions, run: &Run) -> Result<Discrepancies> {
    options.check()?;
    let unified = data.task.map(Categories::unified);
    let data = &data.task(unified.as_deref());
    let ids = task_ids(data.task, data.inputs.rows())?;
    let count = ids.levels().len();
    let most = limits::COMPARED_TASKS;
    ensure!(count > 0, Input, "the table has no rows; give at least one");
    let too_large = format!(
        "the matrix of {count} tasks would take {:.1} GiB; compare a sample of them. Choosing tasks and \
         fitting need no such matrix",
        4.0 * (count as f64).powi(2) / f64::from(1 << 30)
    );
    ensure!(count <= most, Limit, "the limit is {most} tasks, and {too_large}");
    let mut matrix = Vec::new();
    matrix.try_reserve_exact(count * count).map_err(|_| Error::Limit(too_large))?;
    let reading = Options { pretrained: options.pretrained.clone(), ..Options::default() };
    run.install(|| {
        let (reader, _) =
            TaskCounts::of(data)?.reader(data.encoder, &reading, false, RareValues::Kept, run)?;
        let read = |pieces: Vec<_>| {
            Ok(pieces.into_iter().map(|(id, piece)| reader.task(id, piece)).collect::<Vec<_>>())
        };
        let tasks = data.open(&reader, 0)?.reporting(run).map(|_| true, "reading tasks", run, read)?;
        let tasks: Vec<Task> = tasks.into_iter().flatten().collect();
        let comparison =
            Comparison::fit(&tasks.iter().map(Task::rows).collect::<Vec<_>>(), reader.leading, options, run)?;
        // Each task is dropped as its summary is made.
        let summaries: Vec<_> = tasks.into_par_iter().map(|task| comparison.summary_of(&task)).collect();
        matrix.resize(count * count, 0.0);
        PackedTasks::new(&comparison, &summaries).all_pairs(&mut matrix, run)?;
        Ok(Discrepancies {
            tasks: ids.levels().to_vec(),
            kind: ids.kind(),
            matrix: Shaped::new([count, count], matrix),
            estimate: comparison.estimate,
        })
    })
}
