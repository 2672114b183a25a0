//! How many rows each task gives to a sample of bounded size.

use super::Labelled;
use crate::matrix::Matrix;

/// The most rows that each of tasks with these `counts` may keep, if they keep at most `budget` in all.
/// It is never below 16.
pub fn fair_share(counts: impl Iterator<Item = usize>, mut budget: usize) -> usize {
    let mut counts: Vec<usize> = counts.collect();
    counts.sort_unstable();
    for (done, &count) in counts.iter().enumerate() {
        let share = budget / (counts.len() - done);
        if count > share || done + 1 == counts.len() {
            return share.max(16);
        }
        budget -= count;
    }
    budget.max(16)
}

/// How many of the first `costs` come to at most `budget`.
pub fn count_within(costs: impl Iterator<Item = usize>, budget: usize) -> usize {
    let mut total = 0;
    let fits = |cost: &usize| {
        total += cost;
        total <= budget
    };
    costs.take_while(fits).count()
}

/// The first of `tasks` that have at most `budget` rows in all, when each gives at most `most`.
pub fn leading_within(tasks: &[Labelled], most: usize, budget: usize) -> &[Labelled] {
    &tasks[..count_within(tasks.iter().map(|task| task.inputs.rows().min(most)), budget)]
}

/// Some of `tasks` and how many rows to take from each, the same share, to have about `most` in all.
pub fn sample_sizes(tasks: &[&Matrix], most: usize) -> Vec<(usize, usize)> {
    let total: usize = tasks.iter().map(|task| task.rows()).sum();
    let size =
        |task: usize| (task, (tasks[task].rows() * most).div_ceil(total.max(1)).min(tasks[task].rows()));
    (0..tasks.len()).step_by(tasks.len().div_ceil(most)).map(size).collect()
}
