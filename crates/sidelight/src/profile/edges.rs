//! The box that holds the rows of a fit, and the way back into it from a row outside.

use serde::{Deserialize, Serialize};

use super::Profile;
use crate::features::Preprocessor;
use crate::matrix::Matrix;
use crate::tensor::Tensor;

/// An edge is rounded outwards to a tenth of a standard deviation, so that it gives no value away.
const STEPS: f32 = 10.0;

/// The least and the greatest value of each feature.
///
/// Only a number has an order that can go on past its edges. Any other feature gets the mean, give or take the radius.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Edges {
    pub low: Tensor<f32>,
    pub high: Tensor<f32>,
}

/// The straight line `edge + t · direction`, which reaches a row at `t = distance`.
///
/// The unit of `t` is half the range of the feature that is farthest out. So the line is inside the box from −2 to 0.
pub struct WayOut {
    edge: Vec<f32>,
    direction: Vec<f32>,
    pub distance: f32,
}

impl WayOut {
    /// The features at `t`.
    pub fn at(&self, t: f32) -> Vec<f32> {
        self.edge.iter().zip(&self.direction).map(|(edge, direction)| edge + t * direction).collect()
    }
}

impl Edges {
    /// A row is outside from this distance on. Of a normal column with 600 rows, that is 3.4 standard deviations, which about
    /// one fresh value in 1,000 passes.
    pub const MARGIN: f32 = 0.1;

    fn around(centre: &[f32], radius: f32) -> Self {
        Self {
            low: centre.iter().map(|mean| mean - radius).collect(),
            high: centre.iter().map(|mean| mean + radius).collect(),
        }
    }

    /// Of rows with these `features`, which have this `centre` and lie within this `radius` of it.
    pub fn fit(features: &Matrix, preprocessor: &Preprocessor, centre: &[f32], radius: f32) -> Self {
        let mut edges = Self::around(centre, radius);
        for (part, number) in preprocessor.numbers() {
            for feature in part.features.take(number.place_width()) {
                let values = || features.iter_rows().map(|row| row[feature]);
                let least = values().fold(f32::MAX, f32::min);
                let most = values().fold(f32::MIN, f32::max);
                // A rare flag may have only one value in a sample.
                if least < most {
                    edges.low[feature] = rounded_down(least);
                    edges.high[feature] = rounded_up(most);
                }
            }
        }
        edges
    }

    /// As the columns' ranges imply them, for a `profile` that has recorded none.
    pub(super) fn implied_by(profile: &Profile, preprocessor: &Preprocessor) -> Self {
        let mut edges = Self::around(&profile.background.centre, profile.extent.radius);
        for (part, column) in preprocessor.parts().into_iter().zip(&profile.columns) {
            let (Some(number), Some([start, end])) = (part.code.as_number(), column.range) else { continue };
            // A range has half the width of the numbers as room on each side.
            let room = end / 4.0 - start / 4.0;
            let mut low = vec![0.0; part.features.len()];
            let mut high = vec![0.0; part.features.len()];
            let has_gap = number.write(start + room, &mut low) | number.write(end - room, &mut high);
            for (at, feature) in part.features.enumerate() {
                if !has_gap && low[at] < high[at] {
                    edges.low[feature] = low[at];
                    edges.high[feature] = high[at];
                }
            }
        }
        edges
    }

    /// Makes it hold these rows too.
    pub fn widen(&mut self, features: &Matrix) {
        for row in features.iter_rows() {
            for ((low, high), &value) in self.low.iter_mut().zip(self.high.iter_mut()).zip(row) {
                *low = low.min(rounded_down(value));
                *high = high.max(rounded_up(value));
            }
        }
    }

    /// Half of each feature's range, and at least 1, which is a standard deviation.
    pub fn half_ranges(&self) -> impl Iterator<Item = f32> {
        self.low.iter().zip(self.high.iter()).map(|(low, high)| (0.5 * (high - low)).max(1.0))
    }

    /// How far each of a row's `features` is past its edges, in half ranges.
    pub fn distances(&self, features: &[f32]) -> impl Iterator<Item = f32> {
        let ends = self.low.iter().zip(self.high.iter());
        let excess = features.iter().zip(ends).map(|(value, (low, high))| (low - value).max(value - high));
        excess.zip(self.half_ranges()).map(|(excess, half)| excess.max(0.0) / half)
    }

    /// The line to a row with these `features` from the nearest point of the box, if the row is outside. Any features that
    /// follow the columns' own stay as they are.
    pub fn way_out(&self, features: &[f32]) -> Option<WayOut> {
        // With no early exit, this loop runs on vectors.
        if !self.distances(features).fold(false, |found, distance| found | (distance > Self::MARGIN)) {
            return None;
        }
        let distance = self.distances(features).fold(0.0, f32::max);
        let mut edge = features.to_vec();
        for ((value, &low), &high) in edge.iter_mut().zip(self.low.iter()).zip(self.high.iter()) {
            *value = value.max(low).min(high);
        }
        let direction = features.iter().zip(&edge).map(|(value, edge)| (value - edge) / distance).collect();
        Some(WayOut { edge, direction, distance })
    }

    pub fn is_valid(&self, width: usize) -> bool {
        let is_ordered = self.low.iter().zip(self.high.iter()).all(|(low, high)| low <= high);
        self.low.len() == width && self.high.len() == width && is_ordered
    }
}

fn rounded_down(value: f32) -> f32 {
    (value * STEPS).floor() / STEPS
}

fn rounded_up(value: f32) -> f32 {
    (value * STEPS).ceil() / STEPS
}
