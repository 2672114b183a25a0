//! The copies and the logs among the labelled rows that a search over tasks learns from.

use crate::data::Target;
use crate::matrix::Matrix;
use crate::search::{Copies, OrderedRows, Stretches};
use crate::tasks::Labelled;

/// Rows that several tasks share are left unscored if they are at most this share of those that could be scored. That
/// widens an interval by 5% at worst, and spares the folds from preparing their features three times.
const FEW_SHARED_ROWS: f64 = 0.1;

/// How those rows depend on each other.
pub struct DependentRows {
    /// Each row's task.
    tasks: Vec<u32>,
    pub copies: Option<Copies>,
    /// If the rows of each task are a log that came without times.
    pub log: Option<Stretches<'static>>,
}

impl DependentRows {
    /// For `all` rows, which have these `features` and `labels`, and belong to these `tasks`.
    pub fn find(all: &Labelled, features: &Matrix, labels: &Target, tasks: &[u32]) -> Self {
        let rows: Vec<usize> = (0..tasks.len()).collect();
        let copies = Copies::find(features, None, Some(labels), &rows);
        let mut found = Self { tasks: tasks.to_vec(), copies, log: None };
        if all.history.rows() == 0 && all.positions.len() == tasks.len() {
            let places: Vec<f64> = all.positions.iter().map(|&position| position as f64).collect();
            let ordered = OrderedRows { features, labels, side: None, places: &places, tasks: Some(tasks) };
            let reach = ordered.reach(&rows, found.copies.as_ref());
            found.log = reach.map(|reach| Stretches {
                places: places.into(),
                tasks: Some(tasks.to_vec().into()),
                reach,
            });
        }
        found
    }

    fn sets(&self) -> Vec<Vec<usize>> {
        self.copies.as_ref().map_or_else(Vec::new, |copies| copies.among(0..self.tasks.len()))
    }

    /// The sets of copies that reach into several tasks.
    fn shared_sets(&self) -> Vec<Vec<usize>> {
        let mut sets = self.sets();
        sets.retain(|set| set.iter().any(|&row| self.tasks[row] != self.tasks[set[0]]));
        sets
    }

    /// Takes the rows that tasks share from those that are scored, if they are few.
    pub fn skip_few_shared_rows(&self, is_scored: &mut [bool]) {
        let shared = self.shared_sets().concat();
        let scored = is_scored.iter().filter(|&&is_scored| is_scored).count();
        let scored_and_shared = shared.iter().filter(|&&row| is_scored[row]).count();
        if scored_and_shared as f64 <= FEW_SHARED_ROWS * scored as f64 {
            shared.into_iter().for_each(|row| is_scored[row] = false);
        }
    }

    /// For each row, whether several tasks have it and it is a copy of one of the `scored` rows.
    pub fn shared_with(&self, scored: Vec<usize>) -> Vec<bool> {
        let mut is_shared = vec![false; self.tasks.len()];
        let Some(copies) = &self.copies else { return is_shared };
        let is_copy = copies.of_rows(scored);
        self.shared_sets().concat().into_iter().for_each(|row| is_shared[row] = is_copy[row]);
        is_shared
    }

    /// Each row's weight together with that of its copies in the same task.
    pub fn weights_with_copies(&self, weights: &[f32]) -> Vec<f32> {
        let mut totals = weights.to_vec();
        for set in self.sets() {
            for rows in set.chunk_by(|&a, &b| self.tasks[a] == self.tasks[b]) {
                let total = rows.iter().map(|&row| weights[row]).sum();
                rows.iter().for_each(|&row| totals[row] = total);
            }
        }
        totals
    }
}
