//! Whether several machines write one log in turn, so that a row's true neighbour is some rows further on.

use super::sorting::Series;
use crate::linear::dot;

/// The most machines that are looked for.
const MAX_TURNS: usize = 64;
/// Each must have written this many rows.
const FEWEST_ROWS: usize = 8;
/// The columns that are read, which keeps this to a few milliseconds.
const MAX_COLUMNS: usize = 32;
/// Among all distances, chance reaches this many standard errors in one table of thousands.
const CLEAR_LEAD: f32 = 4.0;

/// The distance at which the rows of these `series` are most alike, if they are clearly less so at a distance of 1.
pub fn turns(series: &[Series]) -> Option<usize> {
    let rows = series.first()?.values.len();
    let some = series.iter().step_by(series.len().div_ceil(MAX_COLUMNS));
    let columns: Vec<Vec<f32>> = some.filter_map(|series| standardised(&series.values)).collect();
    let likeness =
        |lag: usize| columns.iter().map(|column| dot(&column[..rows - lag], &column[lag..])).sum::<f32>();
    let lags = 2..=MAX_TURNS.min(rows / FEWEST_ROWS);
    let (best, most) = lags.map(|lag| (lag, likeness(lag))).max_by(|a, b| a.1.total_cmp(&b.1))?;
    let error = ((columns.len() * rows) as f32).sqrt();
    (most > likeness(1).max(0.0) + CLEAR_LEAD * error).then_some(best)
}

/// With a mean of 0, a variance of 1, and gaps at the mean; `None` for a constant.
fn standardised(values: &[f32]) -> Option<Vec<f32>> {
    let given = || values.iter().copied().filter(|value| value.is_finite());
    let mean = given().sum::<f32>() / given().count() as f32;
    let spread = (given().map(|value| (value - mean).powi(2)).sum::<f32>() / values.len() as f32).sqrt();
    let scaled = |&value: &f32| if value.is_finite() { (value - mean) / spread } else { 0.0 };
    (spread > 1e-6).then(|| values.iter().map(scaled).collect())
}
