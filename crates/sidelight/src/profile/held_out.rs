//! Which rows shape a [`Novelty`](super::Novelty), and which are held out to show how far fresh rows are from it.

use std::collections::BTreeSet;

use crate::Run;
use crate::data::MISSING;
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

/// Which rows are related. Each list has an entry for each row, or is empty.
pub struct Kinship {
    pub tasks: Vec<u32>,
    /// Such as the scans of one sample. A row is no fresh test of components that its group has shaped.
    pub groups: Vec<u32>,
}

impl Kinship {
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        let taken = |all: &[u32]| rows.iter().filter_map(|&row| all.get(row).copied()).collect();
        Self { tasks: taken(&self.tasks), groups: taken(&self.groups) }
    }

    /// For each of so many `rows`, the unit with which it is held out, counting from 0. That is its group, if there are enough of
    /// those to fill the folds twice. A row with no group is a unit by itself.
    pub fn units(&self, rows: usize) -> Vec<usize> {
        let key = |(row, &group): (usize, &u32)| (group, if group == MISSING { row } else { 0 });
        let keys: Vec<(u32, usize)> = self.groups.iter().enumerate().map(key).collect();
        let distinct: Vec<&(u32, usize)> = BTreeSet::from_iter(&keys).into_iter().collect();
        if distinct.len() < 2 * FOLDS {
            return (0..rows).collect();
        }
        keys.iter().map(|key| distinct.partition_point(|&other| other < key)).collect()
    }
}

/// A random place for each of the `units` that rows belong to, as a list by row.
fn shuffled(units: &[usize], run: &Run) -> Vec<usize> {
    let order = run.random("novelty").permutation(units.iter().max().map_or(0, |last| last + 1));
    units.iter().map(|&unit| order[unit]).collect()
}

/// Positions of rows.
pub struct Split {
    pub learned: Vec<usize>,
    pub held_out: Vec<usize>,
}

impl Split {
    /// A random half of the rows is learned from, or as many as the components need. At most one of their `units` is cut.
    pub fn in_halves(units: &[usize], run: &Run) -> Self {
        let places = shuffled(units, run);
        let mut learned: Vec<usize> = (0..units.len()).collect();
        learned.sort_by_key(|&row| places[row]);
        let held_out = learned.split_off((units.len() / 2).min(COMPONENT_ROWS * COMPONENTS));
        Self { learned, held_out }
    }

    /// Each of the rows' `units` is held out once; `None` if halves serve as well.
    pub fn in_folds(units: &[usize], run: &Run) -> Option<Vec<Self>> {
        if !(MIN_FOLDED_ROWS..=MAX_FOLDED_ROWS).contains(&units.len()) {
            return None;
        }
        let places = shuffled(units, run);
        let split = |fold: usize| {
            let (held_out, learned) = (0..units.len()).partition(|&row| places[row] % FOLDS == fold);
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
