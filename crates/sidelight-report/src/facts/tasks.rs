//! What there is to say about many tasks, in a size that does not grow with their number.

use serde::Serialize;
use sidelight::unstable::task_key;
use sidelight::{Assignment, Assignments, TransferBound};

/// The most tasks on the map, beside the sources.
const MAPPED: usize = 2000;
const FARTHEST: usize = 10;
/// The most sources listed for a task.
const LISTED: usize = 3;

/// Who learns from whom.
#[derive(Debug, Clone, Serialize)]
pub struct TaskFacts {
    /// The number of tasks.
    pub tasks: usize,
    /// The terms of the bound.
    pub bound: TransferBound,
    /// The tasks that others learn from, the busiest first.
    pub sources: Vec<Source>,
    /// The tasks without labels that are farthest from any source.
    pub farthest: Vec<Assignment>,
    /// The other tasks, or a random sample of them, each with its heaviest sources.
    pub sample: Vec<Assignment>,
}

/// A task that others learn from.
#[derive(Debug, Clone, Serialize)]
pub struct Source {
    /// Its id.
    pub task: String,
    /// Its labelled rows.
    pub labels: usize,
    /// Its share of all the weight that tasks give.
    pub load: f64,
    /// The tasks for which it is the heaviest source.
    pub leads: usize,
    /// Its place on the map.
    pub position: [f32; 2],
}

impl TaskFacts {
    /// Sums up all tasks.
    pub fn of(all: &Assignments) -> Self {
        let source = |one: Assignment| Source {
            task: one.task,
            labels: one.labels,
            load: 0.0,
            leads: 0,
            position: one.position,
        };
        let mut sources: Vec<Source> =
            all.sources().iter().filter_map(|id| all.get(id)).map(source).collect();
        for task in 0..all.tasks().len() {
            for (rank, (source, weight, _)) in all.links(task).enumerate() {
                sources[source].load += f64::from(weight);
                sources[source].leads += usize::from(rank == 0);
            }
        }
        let total: f64 = sources.iter().map(|source| source.load).sum();
        sources.iter_mut().for_each(|source| source.load /= total);
        sources.sort_by(|a, b| b.load.total_cmp(&a.load));

        let is_source: std::collections::HashSet<&String> = all.sources().iter().collect();
        let mut sampled: Vec<usize> =
            (0..all.tasks().len()).filter(|&task| !is_source.contains(&all.tasks()[task])).collect();
        sampled.sort_by_cached_key(|&task| task_key(0, &all.tasks()[task]));
        sampled.truncate(MAPPED);
        sampled.sort_unstable();
        let brief = |mut one: Assignment| {
            one.sources.truncate(LISTED);
            one
        };
        Self {
            tasks: all.tasks().len(),
            bound: all.bound().clone(),
            sources,
            farthest: all.farthest(FARTHEST).into_iter().map(brief).collect(),
            sample: sampled.into_iter().map(|task| brief(all.at(task))).collect(),
        }
    }
}
