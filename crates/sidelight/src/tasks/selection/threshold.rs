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

/// Neighbouring trials that share one value of the fit.
struct Pool {
    sums: Trial,
    count: f64,
}

impl Pool {
    /// The share of the gain from their own labels that transfer brought its tasks.
    fn share(&self) -> f64 {
        let Trial { transfer_gain, own_gain, .. } = self.sums;
        if own_gain > 1e-9 { (transfer_gain / own_gain).min(1.0) } else { 1.0 }
    }
}

/// The discrepancy at which the share gained by transfer falls below [`GOOD_ENOUGH`], under an isotonic regression on the
/// discrepancy. If it never does, a little past the farthest trial.
pub fn learn_threshold(trials: &[Trial]) -> Option<f64> {
    if trials.len() < MIN_TRIALS {
        return None;
    }
    let mut trials = trials.to_vec();
    trials.sort_by(|a, b| a.discrepancy.total_cmp(&b.discrepancy));

    // A task at no distance from a source is taken to lose nothing.
    let mut last_discrepancy = 0.0;
    let mut last_share = 1.0;
    for pool in falling_pools(&trials) {
        let discrepancy = pool.sums.discrepancy / pool.count;
        let share = pool.share().max(0.0);
        if share < GOOD_ENOUGH {
            // The fit is a straight line between two pools.
            let step = (discrepancy - last_discrepancy) * (last_share - GOOD_ENOUGH) / (last_share - share);
            return Some(last_discrepancy + step);
        }
        last_discrepancy = discrepancy;
        last_share = share;
    }
    let farthest = trials[trials.len() - 1].discrepancy;
    Some((1.25 * farthest + 0.1).min(0.5 * (farthest + 2.0)))
}

/// Pools adjacent violators among the sorted `trials`, until each pool has a smaller share than the one before.
fn falling_pools(trials: &[Trial]) -> Vec<Pool> {
    let mut pools: Vec<Pool> = Vec::new();
    for &trial in trials {
        let mut pool = Pool { sums: trial, count: 1.0 };
        while let Some(before) = pools.pop_if(|before| before.share() <= pool.share()) {
            pool.sums.discrepancy += before.sums.discrepancy;
            pool.sums.transfer_gain += before.sums.transfer_gain;
            pool.sums.own_gain += before.sums.own_gain;
            pool.count += before.count;
        }
        pools.push(pool);
    }
    pools
}
