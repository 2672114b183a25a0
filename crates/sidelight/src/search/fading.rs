//! Labels that have times: where the past ends, and how fast old labels lose their weight.

use crate::learners::TrainingRows;
use crate::linear::{RidgePath, squared_distance};
use crate::side::pick;
use crate::tasks::{Features, HalfLife, faded};
use crate::uncertainty::mean_and_error;
use crate::{Result, Run};

/// The half-lives that are tried, as shares of the time that the labels span.
pub const HALF_LIVES: [f64; 3] = [0.3, 0.1, 0.03];
/// The standard errors by which a half-life must gain. The later labels are one stretch of time, which may not be like
/// the next.
const MIN_LEAD: f64 = 2.0;
/// The most labelled rows on which half-lives are tried.
const MAX_ROWS: usize = 3000;
/// The fewest later labels that are enough by themselves: their errors give an interval of 95%.
pub const MIN_LATER_ROWS: usize = 20;

/// The times of a search's labels.
#[derive(Debug, Clone, Copy)]
pub struct Timeline {
    /// Models learn from the labels up to this time, and are judged on the later ones, which have about a third of the weight.
    pub cutoff: f64,
    /// From the first label to the last.
    pub span: f64,
}

impl Timeline {
    /// `None` unless there are two different `times`.
    ///
    /// With a `half_life`, only recent labels count, and a model of the earlier two thirds would be unlike the final one. So
    /// the later labels are those that have the last third of the faded weight, or `MIN_LATER_ROWS` if that is more.
    pub fn of(times: impl Iterator<Item = f64>, half_life: Option<f64>) -> Option<Self> {
        let mut times: Vec<f64> = times.collect();
        times.sort_unstable_by(f64::total_cmp);
        let first = *times.first()?;
        let last = *times.last()?;
        let mut earlier = 2 * times.len() / 3;
        if half_life.is_some() {
            let mut total = 0.0;
            let is_early = |weight: &f32| {
                total += f64::from(*weight);
                total <= 2.0 * times.len() as f64 / 3.0
            };
            let by_weight =
                faded(&vec![1.0; times.len()], &times, half_life).into_iter().take_while(is_early).count();
            earlier = earlier.max(by_weight.min(times.len().saturating_sub(MIN_LATER_ROWS)));
        }
        earlier = earlier.min(times.partition_point(|&time| time < last));
        Some(Self { cutoff: times[earlier.checked_sub(1)?], span: last - first })
    }
}

/// The half-life that is `wanted`. If that is automatic, it is the one under which ridge regression on the earlier labels
/// predicts the later ones clearly best, if any does. `cluster` gives the rows of the sample whose errors go together one number.
pub fn choose_half_life(
    rows: &TrainingRows<'_>,
    cluster: impl Fn(usize) -> usize,
    wanted: HalfLife,
    run: &Run,
) -> Result<Option<f64>> {
    let features = &rows.sample.features;
    // Time within an episode does not say which labels are old.
    let is_open = wanted == HalfLife::Auto
        && rows.whole.sequence.is_none()
        && features.columns() <= Features::MAX_WIDTH;
    let Some(times) = rows.sample.time.as_deref().filter(|_| is_open) else { return Ok(wanted.given()) };
    let labelled = pick(&rows.target.labelled(), MAX_ROWS, &mut run.random("half-life"));
    let Some(timeline) = Timeline::of(labelled.iter().map(|&row| times[row]), None) else { return Ok(None) };
    let (earlier, later): (Vec<usize>, Vec<usize>) =
        labelled.into_iter().partition(|&row| times[row] <= timeline.cutoff);

    let past_features = features.take_rows(&earlier);
    let past_labels = rows.target.dense(&earlier);
    let past_weights: Vec<f32> = earlier.iter().map(|&row| rows.weights[row]).collect();
    let past_times: Vec<f64> = earlier.iter().map(|&row| times[row]).collect();
    let later_features = features.take_rows(&later);
    let later_labels = rows.target.dense(&later);
    let later_errors = |half_life: Option<f64>| -> Result<Vec<f64>> {
        let weights = faded(&past_weights, &past_times, half_life);
        let path = RidgePath::new(&past_features, &past_labels, Some(&weights))?;
        let predicted = path.solve(path.tuned_penalty()).apply(&later_features);
        let error = |(place, &row): (usize, &usize)| {
            f64::from(rows.weights[row] * squared_distance(predicted.row(place), later_labels.row(place)))
        };
        Ok(later.iter().enumerate().map(error).collect())
    };

    let clusters: Vec<usize> = later.iter().map(|&row| cluster(row)).collect();
    let mut best = None;
    let mut least_errors = later_errors(None)?;
    for share in HALF_LIVES {
        let half_life = Some(share * timeline.span);
        let errors = later_errors(half_life)?;
        let gains: Vec<f64> = least_errors.iter().zip(&errors).map(|(least, own)| least - own).collect();
        let (gain, between_clusters) = mean_and_error(&gains, Some(&clusters));
        let (_, between_rows) = mean_and_error(&gains, None);
        if gain > MIN_LEAD * between_clusters.max(between_rows) {
            best = half_life;
            least_errors = errors;
        }
    }
    Ok(best)
}
