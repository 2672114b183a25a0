//! The scores of a row outside the fit's edges, from those on the way out to it.
//!
//! Far from the data a kernel falls back to the mean, and a network or a caller's estimator may do anything. So the model is
//! asked at some [`STOPS`] inside the edges, on the straight line that leads to the row, and the answer is a weighted sum:
//!
//! - A classifier starts from the outer stop that is farthest along the trend. It goes on by the least of three slopes, if they
//!   agree (a "minmod" limiter): from the last third, from the middle, and from the other side. A linear model thus keeps its own
//!   answer, and trees keep that of the edge. A kernel that fades towards both edges is not taken to go on fading.
//! - A regressor keeps its own answer, unless that has turned back against the trend. Then it keeps that of the edge.

use std::ops::Range;

use crate::linear::dot;
use crate::matrix::Matrix;

/// Places on a [`WayOut`](crate::profile::WayOut), from the edge to the opposite one. They are not round, so that none falls on
/// a tree's threshold between two whole numbers.
pub const STOPS: [f32; 8] = [0.0, -0.17, -0.33, -0.49, -0.97, -1.37, -1.67, -1.93];
/// Positions among the stops.
pub const EDGE: usize = 0;
pub const OUTER: Range<usize> = 1..4;
pub const LAST_THIRD: Range<usize> = 2..3;
pub const MIDDLE: Range<usize> = 4..5;
pub const THIS_SIDE: Range<usize> = 1..5;
pub const OTHER_SIDE: Range<usize> = 5..8;
/// A classifier follows its slope for this many half ranges, about 15 standard deviations from the mean, and ever more slowly
/// up to twice as many. An absurd value in a column that hardly matters then does not decide the class.
pub const FULL_SLOPE: f32 = 4.0;
/// A slope whose square is below this is rounding.
pub const FLAT: f32 = 1e-8;

/// The weight of each stop's scores.
pub type StopWeights = [f32; STOPS.len()];

/// The mean distance from these `stops` to the edge.
pub fn run_from(stops: Range<usize>) -> f32 {
    -STOPS[stops.clone()].iter().sum::<f32>() / stops.len() as f32
}

/// How the `scores` at the edge differ from their mean over these `stops`.
fn rise(scores: &Matrix, stops: Range<usize>) -> Vec<f32> {
    let of_output = |output: usize| {
        let gains = stops.clone().map(|stop| scores[(EDGE, output)] - scores[(stop, output)]);
        gains.sum::<f32>() / stops.len() as f32
    };
    (0..scores.columns()).map(of_output).collect()
}

/// The slope of the `scores` from these `stops` to the edge.
fn slope(scores: &Matrix, stops: Range<usize>) -> Vec<f32> {
    rise(scores, stops.clone()).into_iter().map(|rise| rise / run_from(stops.clone())).collect()
}

/// The direction in which the `scores` at the edge differ from those on both sides of the middle.
fn trend(scores: &Matrix) -> Vec<f32> {
    rise(scores, THIS_SIDE)
        .into_iter()
        .zip(rise(scores, OTHER_SIDE))
        .map(|(this, other)| this + other)
        .collect()
}

/// For a row at this `distance`, given `stops × classes` logits.
pub fn of_classifier(logits: &Matrix, distance: f32) -> StopWeights {
    // Adding one number to all logits of a row changes nothing.
    let mut logits = logits.clone();
    for row in logits.iter_rows_mut() {
        let mean = row.iter().sum::<f32>() / row.len() as f32;
        row.iter_mut().for_each(|logit| *logit -= mean);
    }

    let trend = trend(&logits);
    let mut start = EDGE;
    for stop in OUTER {
        if dot(&trend, logits.row(stop)) > dot(&trend, logits.row(start)) {
            start = stop;
        }
    }

    let whole = slope(&logits, MIDDLE);
    let steepness = dot(&whole, &whole).max(FLAT);
    let share_shown = |stops: Range<usize>| dot(&whole, &slope(&logits, stops)) / steepness;
    let shown = [share_shown(LAST_THIRD), share_shown(OTHER_SIDE)];
    let least = shown[0].min(shown[1]).clamp(0.0, 1.0);
    let most = shown[0].max(shown[1]).max(1.0);
    // Only a straight line is followed in full. Slopes that share no more than their sign are often noise.
    let agreement = least * (least / most).powi(2);
    let followed = match distance <= FULL_SLOPE {
        true => distance,
        false => FULL_SLOPE * (2.0 - FULL_SLOPE / distance),
    };
    let gain = agreement * followed / run_from(MIDDLE);

    let mut weights = StopWeights::default();
    weights[start] = 1.0;
    weights[EDGE] += gain;
    weights[MIDDLE.start] -= gain;
    weights
}

/// Given a column of `scores` at the stops. `None` if the row keeps its `own` score.
pub fn of_regressor(scores: &Matrix, own: f32) -> Option<StopWeights> {
    let has_turned_back = trend(scores)[0] * (own - scores[(EDGE, 0)]) < 0.0;
    let mut weights = StopWeights::default();
    weights[EDGE] = 1.0;
    has_turned_back.then_some(weights)
}
