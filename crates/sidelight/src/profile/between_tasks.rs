//! How much of a column's variation lies between tasks: intraclass correlations, by one-way analysis of variance.

use std::collections::BTreeMap;

use super::{ColumnProfile, Tally, rounded};
use crate::features::Cell;

/// That of each count of a `column` that is compared, given its `cells` and their `tasks`; `None` unless there are several.
///
/// Each has its own, since tasks may differ in their spread, their gaps or one level, and in nothing else.
pub fn task_shares(
    column: &ColumnProfile,
    cells: &[Cell],
    tasks: &[u32],
    is_category: bool,
) -> Option<Tally> {
    let mut tallies = BTreeMap::<u32, Tally>::new();
    for (&cell, &task) in cells.iter().zip(tasks) {
        column.count(cell, 1.0, tallies.entry(task).or_insert_with(|| column.empty_tally()));
    }
    // `of` gives a task's rows, and those of them that count.
    let share = |of: &dyn Fn(&Tally) -> [f64; 2]| {
        let groups: Vec<[f64; 2]> = tallies.values().map(of).filter(|group| group[0] > 0.0).collect();
        rounded(intraclass(&groups, groups.iter().map(|group| group[1]).sum()), 2)
    };
    let of_bin = |bin: usize| share(&|own| [own.present(), own.compared(bin, is_category)]);
    (tallies.len() > 1).then(|| Tally {
        bins: (0..column.counts.bins.len()).map(of_bin).collect(),
        gaps: share(&|own| [own.total(), own.gaps]),
        // They are compared together with the strays.
        wild: 0.0,
        strays: share(&|own| [own.total(), own.strays + own.wild]),
    })
}

/// That of any `values`; 0 if there are no `groups`.
pub fn share_between(values: &[f64], groups: &[u32]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let mut sums = BTreeMap::<u32, [f64; 2]>::new();
    for (value, &group) in values.iter().zip(groups) {
        let [rows, sum] = sums.entry(group).or_default();
        *rows += 1.0;
        *sum += value - mean;
    }
    let squares = values.iter().map(|value| (value - mean).powi(2)).sum();
    intraclass(&sums.into_values().collect::<Vec<_>>(), squares)
}

/// From the rows and the sum of each of the `groups`, and the sum of all `squares`.
fn intraclass(groups: &[[f64; 2]], squares: f64) -> f64 {
    let total = |of: fn(&[f64; 2]) -> f64| groups.iter().map(of).sum::<f64>();
    let rows = total(|[size, _]| *size);
    let count = groups.len() as f64;
    if count < 2.0 || count >= rows {
        return 0.0;
    }
    let of_means = total(|[size, sum]| sum * sum / size);
    let between = (of_means - total(|[_, sum]| *sum).powi(2) / rows) / (count - 1.0);
    let within = (squares - of_means).max(0.0) / (rows - count);
    let size = (rows - total(|[size, _]| size * size) / rows) / (count - 1.0);
    ((between - within) / (between + (size - 1.0) * within).max(1e-300)).clamp(0.0, 1.0)
}
