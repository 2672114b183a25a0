//! The discrepancy past which a new task should be labelled, learned from the labelled ones.

/// The threshold while there are too few sources to learn one: the best classifier errs on a quarter of rows.
pub const DEFAULT_THRESHOLD: f64 = 1.0;
/// Transfer is good enough if it brings this share of what a task's own labels gain over guessing.
pub(super) const GOOD_ENOUGH: f64 = 0.8;
const MIN_TRIALS: usize = 3;

/// How one labelled task fared when it was left out.
#[derive(Debug, Clone, Copy)]
pub struct Trial {
    /// To the nearest source that it could learn from.
    pub discrepancy: f64,
    /// The loss of guessing, less the loss with transfer.
    pub transfer_gain: f64,
    /// The loss of guessing, less the loss with its own labels as well.
    pub own_gain: f64,
}

/// The discrepancy at which the share gained by transfer falls below [`GOOD_ENOUGH`], under a fit that
/// only falls. If it never does, a little past the farthest trial.
pub fn learn_threshold(trials: &[Trial]) -> Option<f64> {
    if trials.len() < MIN_TRIALS {
        return None;
    }
    let mut trials = trials.to_vec();
    trials.sort_by(|a, b| a.discrepancy.total_cmp(&b.discrepancy));
    // Adjacent violators are pooled. Each run holds sums over its trials, and their number.
    let share =
        |run: &Trial| if run.own_gain > 1e-9 { (run.transfer_gain / run.own_gain).min(1.0) } else { 1.0 };
    let mut runs: Vec<(Trial, f64)> = Vec::new();
    for &trial in &trials {
        let (mut sums, mut count) = (trial, 1.0);
        while let Some((before, more)) = runs.pop_if(|(before, _)| share(before) <= share(&sums)) {
            sums.discrepancy += before.discrepancy;
            sums.transfer_gain += before.transfer_gain;
            sums.own_gain += before.own_gain;
            count += more;
        }
        runs.push((sums, count));
    }
    // A task at no distance from a source is taken to lose nothing.
    let mut last = (0.0, 1.0);
    for (sums, count) in runs {
        let next = (sums.discrepancy / count, share(&sums).max(0.0));
        if next.1 < GOOD_ENOUGH {
            return Some(last.0 + (next.0 - last.0) * (last.1 - GOOD_ENOUGH) / (last.1 - next.1));
        }
        last = next;
    }
    let farthest = trials[trials.len() - 1].discrepancy;
    Some((1.25 * farthest + 0.1).min(0.5 * (farthest + 2.0)))
}
