//! The features of a number that lies far from the others, cut off from them by an empty stretch.
//!
//! It may be a typo, a code for "unknown", or the spike that decides the label, and only the labels can tell. So the value
//! is split into a bounded *place* and the rest:
//!
//! ```text
//! place  = the value, clamped to edges a little past the regular ones
//! excess = (value − place) / unit, at most 2 in size
//! mark   = 0 within the edges, rising to 1 where the odd values begin
//! ```
//!
//! The column's own features read the place. With no weight on the other two, an odd value is the largest or the smallest
//! one. A weight on the mark cancels that, or gives such rows a level of their own, and one on the excess carries a linear
//! law all the way out.

use serde::{Deserialize, Serialize};

use super::distribution::{Distribution, Observation};

/// An edge is past the regular values by about this share of their reach, which for normal ones is 1.5 standard deviations.
const ROOM: f64 = 0.5;
/// The unit of the excess is the largest one, but at most this many times the median one: the ratio at which a long tail ends.
const MAX_UNIT_RATIO: f64 = 20.0;
/// Odd values in up to this many columns of a table are fully believed. `benchmarks/odd_values.py` measures both sides.
const BELIEVED_COLUMNS: f64 = 2.0;

/// Two features: `excess · size`, and `(mark − share) · size`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct OddCode {
    /// The least and the greatest place.
    pub edges: [f64; 2],
    /// The mark is 1 from this distance past an edge on.
    pub ramp: f64,
    pub unit: f64,
    /// The share of the rows that had an odd value.
    pub share: f32,
    /// From 0 to 1: how far an odd value keeps its place, where it would otherwise count as the mean.
    pub belief: f32,
}

impl OddCode {
    pub const WIDTH: usize = 2;
    /// In units. Odd values up to twice the fit's largest still follow a linear law.
    pub const MAX_EXCESS: f64 = 2.0;

    /// For the odd ones among these `values`, which are this `share` of the rows. Those that are `placeless` set no edge, and
    /// a side with only such has its edge at the `bounds`.
    pub fn fit(values: &Distribution, placeless: impl Fn(f64) -> bool, bounds: [f64; 2], share: f64) -> Self {
        let [least, most] = values.range();
        let room = ROOM * values.reach();
        let placed = || values.odd.iter().map(|one| one.value).filter(|&value| !placeless(value));
        let gap_below = placed().filter(|&value| value < least).map(|value| least - value).reduce(f64::min);
        let gap_above = placed().filter(|&value| value > most).map(|value| value - most).reduce(f64::min);
        // Rounded to whole steps of the room, an edge gives no value away.
        let past = |end: f64, gap: f64| {
            let step = power_of_two(room.min(0.5 * gap)) / 4.0;
            ((end + 2.0 * step) / step).ceil() * step
        };
        let edges = [
            gap_below.map_or(bounds[0], |gap| -past(-least, gap)),
            gap_above.map_or(bounds[1], |gap| past(most, gap)),
        ];

        let excess = |value: f64| (value - value.clamp(edges[0], edges[1])).abs();
        let ramp = placed().map(excess).reduce(f64::min).map_or(1.0, |nearest| power_of_two(nearest) / 2.0);
        let of_one = |one: &Observation| Some(excess(one.value)).filter(|&excess| excess > 0.0);
        let mut excesses: Vec<f64> = values.odd.iter().filter_map(of_one).collect();
        excesses.sort_unstable_by(f64::total_cmp);
        let unit = match excesses.last() {
            Some(&largest) => power_of_two(largest.min(MAX_UNIT_RATIO * excesses[(excesses.len() - 1) / 2])),
            None => f64::MAX,
        };
        Self { edges, ramp, unit, share: share as f32, belief: 1.0 }
    }

    /// The belief in the odd values of a table that has them in this many `columns`.
    ///
    /// True extremes are those of a few columns, while errors strike all alike. If they are errors, their places cost the
    /// square of this in each column, so the cost falls as a table gets dirtier.
    pub fn belief_among(columns: usize) -> f32 {
        (BELIEVED_COLUMNS / columns as f64).min(1.0).powi(2) as f32
    }

    /// The size of its features: 1 as for any flag, and where odd values are believed 3, so that one label outweighs a penalty.
    pub fn size(&self) -> f32 {
        1.0 + 2.0 * self.belief
    }

    #[inline]
    pub fn place(&self, value: f64) -> f64 {
        value.clamp(self.edges[0], self.edges[1])
    }

    /// From 0 for a regular value to 1 for an odd one.
    #[inline]
    pub fn mark(&self, value: f64) -> f32 {
        ((value - self.place(value)).abs() / self.ramp).min(1.0) as f32
    }

    /// The factor on the features of a place, given the value's `mark`.
    #[inline]
    pub fn kept_share(&self, mark: f32) -> f32 {
        1.0 - (1.0 - self.belief) * mark
    }

    /// Writes the features of a `value` that has this `mark`.
    #[inline]
    pub fn write(&self, value: f64, mark: f32, features: &mut [f32]) {
        let excess = if value.is_nan() { 0.0 } else { (value - self.place(value)) / self.unit };
        features[0] = excess.clamp(-Self::MAX_EXCESS, Self::MAX_EXCESS) as f32 * self.size();
        features[1] = (mark - self.share) * self.size();
    }

    pub fn is_valid(&self) -> bool {
        let are_shares = [self.share, self.belief].iter().all(|share| (0.0..=1.0).contains(share));
        self.edges[0] <= self.edges[1] && self.ramp > 0.0 && self.unit > 0.0 && are_shares
    }
}

/// The least one that is at least `size`. So rounded, a number in the file gives no odd value away.
fn power_of_two(size: f64) -> f64 {
    size.log2().ceil().exp2()
}
