//! Where a search over tasks parts the past from the future, and how fast old labels should fade in what tasks share.

use crate::Result;
use crate::linear::{RidgePath, squared_distance};
use crate::tasks::{Features, HalfLife, Labelled};
use crate::uncertainty::mean_and_error;

/// The half-lives that are tried, as shares of the time that the labels span.
pub const HALF_LIVES: [f64; 3] = [0.3, 0.1, 0.03];
/// The standard errors by which one must gain. The later labels are one stretch of time, which may not be like the next.
const MIN_LEAD: f64 = 2.0;
/// The most rows on which they are.
const MAX_ROWS: usize = 3000;

/// The times of a search's labels.
#[derive(Debug, Clone, Copy)]
pub struct Timeline {
    /// Models learn from the labels up to this time, and are judged on the later ones, which are about a third.
    pub cutoff: f64,
    /// From the first label to the last.
    pub span: f64,
}

impl Timeline {
    /// `None` unless the `rows` have times, and more than one.
    pub fn of(rows: &Labelled) -> Option<Self> {
        let mut times: Vec<f64> = rows.history.times().collect();
        times.sort_unstable_by(f64::total_cmp);
        let (first, last) = (*times.first()?, *times.last()?);
        let earlier = times.partition_point(|&time| time < last).min(2 * times.len() / 3);
        Some(Self { cutoff: times[earlier.checked_sub(1)?], span: last - first })
    }
}

/// The half-life that the options give, or else the one under which ridge regression on the earlier labels of `tasks` predicts the later
/// ones clearly best.
pub fn shared_half_life(tasks: &[Labelled], wanted: HalfLife) -> Result<Option<f64>> {
    let HalfLife::Auto = wanted else { return Ok(wanted.given()) };
    let (mut all, each) = (tasks[0].head(0), MAX_ROWS.div_ceil(tasks.len()));
    if tasks[0].history.rows() == 0 || all.inputs.columns() > Features::MAX_WIDTH {
        return Ok(None);
    }
    let (mut clusters, single) = (Vec::new(), tasks.len() == 1);
    for (task, own) in tasks.iter().take(MAX_ROWS).enumerate() {
        all.append(&own.head(each));
        clusters.extend((clusters.len()..all.inputs.rows()).map(|row| if single { row } else { task }));
    }
    let Some(Timeline { cutoff, span }) = Timeline::of(&all) else { return Ok(None) };
    let (earlier, later): (Vec<usize>, Vec<usize>) =
        (0..clusters.len()).partition(|&row| all.history.time(row) <= cutoff);
    let (past, future) = (all.take_rows(&earlier), all.take_rows(&later));
    let errors = |half_life: Option<f64>| -> Result<Vec<f64>> {
        let past = &Labelled::faded(std::slice::from_ref(&past), half_life)[0];
        let path = RidgePath::new(&past.inputs, &past.targets, Some(&past.weights))?;
        let predicted = path.solve(path.tuned_penalty()).apply(&future.inputs);
        let rows = predicted.iter_rows().zip(future.targets.iter_rows()).zip(future.weights.iter());
        Ok(rows.map(|((own, y), weight)| f64::from(weight * squared_distance(own, y))).collect())
    };
    let clusters: Vec<usize> = later.iter().map(|&row| clusters[row]).collect();
    let mut best = (None, errors(None)?);
    for half_life in HALF_LIVES.map(|share| Some(share * span)) {
        let own = errors(half_life)?;
        let gains: Vec<f64> = best.1.iter().zip(&own).map(|(best, own)| best - own).collect();
        let ((gain, between_tasks), (_, between_rows)) =
            (mean_and_error(&gains, Some(&clusters)), mean_and_error(&gains, None));
        if gain > MIN_LEAD * between_tasks.max(between_rows) {
            best = (half_life, own);
        }
    }
    Ok(best.0)
}
