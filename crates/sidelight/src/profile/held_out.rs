//! Which rows shape a [`Novelty`](super::Novelty), and which are held out to show how far fresh rows are from it.

use std::collections::BTreeSet;

use crate::Run;
use crate::data::limits::GROUP_ROWS;

/// There are ten rows for each component, so that none shows a single row.
pub const COMPONENT_ROWS: usize = 2 * GROUP_ROWS;
/// The most components. On spectra of 390 and 620 rows, 19 to 32 of them see a shift alike.
pub const COMPONENTS: usize = 32;
/// Fewer rows than this give at most one component, and too few ranks to compare a table with.
pub const MIN_FOLDED_ROWS: usize = 2 * COMPONENT_ROWS + 2;
/// With more than these, half of them give ten components, and folds gain little for their cost.
const MAX_FOLDED_ROWS: usize = 200;
const FOLDS: usize = 5;

/// Positions of rows.
pub struct Split {
    pub learned: Vec<usize>,
    pub held_out: Vec<usize>,
}

impl Split {
    /// A random half of so many `rows` is learned from, or as many as the components need.
    pub fn in_halves(rows: usize, run: &Run) -> Self {
        let mut learned = run.random("novelty").permutation(rows);
        let held_out = learned.split_off((rows / 2).min(COMPONENT_ROWS * COMPONENTS));
        Self { learned, held_out }
    }

    /// Each of so many `rows` is held out once; `None` if halves serve as well.
    pub fn in_folds(rows: usize, run: &Run) -> Option<Vec<Self>> {
        if !(MIN_FOLDED_ROWS..=MAX_FOLDED_ROWS).contains(&rows) {
            return None;
        }
        let order = run.random("novelty").permutation(rows);
        let split = |fold: usize| {
            let (held_out, learned) = (0..rows).partition(|&row| order[row] % FOLDS == fold);
            Self { learned, held_out }
        };
        Some((0..FOLDS).map(split).collect())
    }

    /// A random half of the rows' `tasks` is held out; `None` unless there are several.
    pub fn by_task(tasks: &[u32], run: &Run) -> Option<Self> {
        let ids: Vec<u32> = BTreeSet::from_iter(tasks.iter().copied()).into_iter().collect();
        if ids.len() < 2 {
            return None;
        }
        let mut random = run.random("novelty of tasks");
        let known: BTreeSet<u32> =
            random.permutation(ids.len()).into_iter().take(ids.len() / 2).map(|at| ids[at]).collect();
        let (mut learned, held_out): (Vec<usize>, Vec<usize>) =
            random.permutation(tasks.len()).into_iter().partition(|&row| known.contains(&tasks[row]));
        learned.truncate(COMPONENT_ROWS * COMPONENTS);
        (learned.len() >= COMPONENT_ROWS).then_some(Self { learned, held_out })
    }
}
