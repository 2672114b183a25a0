//! Where the bulk of a column's numbers lies, and which of them are odd.
//!
//! Everything is measured from the median and the quantiles at 5% and 95%, which no few cells can move. A value is odd if it
//! is far from those and a wide empty stretch cuts it off, so that a long tail is never odd. For a sentinel, a narrower one does.

use std::collections::BTreeMap;

use crate::data::{ContentSample, MISSING};

/// The numbers that people type for "unknown". Each may be negative.
pub const SENTINELS: [f32; 14] = [
    99.0,
    99.9,
    99.99,
    999.0,
    999.9,
    999.99,
    9999.0,
    9999.9,
    9999.99,
    99_999.0,
    999_999.0,
    9_999_999.0,
    99_999_999.0,
    999_999_999.0,
];
/// The share of the values that may be odd on each side.
const TRIMMED: f64 = 0.05;
/// The standard deviations between those quantiles of a normal distribution.
const NORMAL_RANGE: f64 = 3.29;
/// With fewer values, none is odd.
const MIN_VALUES: f64 = 8.0;
/// No input within this many standard deviations is odd. Student's t with 3 degrees gets there once in 20,000 values.
const ODD_SPREADS: f64 = 25.0;
/// An odd value is this many times as far from the median as the last regular one. The largest of a Pareto sample with index
/// `α` is `r` times the second with chance `r^-α`: 1.6% for the first ratio at index 3, and 1.1% for the second at 1.5.
pub const JUMP: f64 = 4.0;
pub const HEAVY_JUMP: f64 = 20.0;
/// From this many standard deviations on, a value is wild: too far out to have a place among the others.
const WILD_SPREADS: f64 = 1000.0;

/// A value, the rows that have it, and their task or [`MISSING`].
#[derive(Debug, Clone, Copy)]
pub struct Observation {
    pub value: f64,
    pub rows: f64,
    pub task: u32,
}

impl Observation {
    /// The numbers in one column of a sample.
    pub fn all_in(sample: &ContentSample, column: usize) -> Vec<Self> {
        Self::of_element(sample, column, None)
    }

    /// The same, or those of one `element` of its arrays.
    pub fn of_element(sample: &ContentSample, column: usize, element: Option<usize>) -> Vec<Self> {
        let (rows, is_whole) = (&sample.rows, sample.is_whole());
        // Among sampled rows, one with many copies would stand for far more than its share.
        let of = |(row, &task): (usize, &u32)| Self {
            value: rows.inputs.element(row, column, element),
            rows: if is_whole { sample.copies[row] as f64 } else { 1.0 },
            task,
        };
        rows.task.codes().iter().enumerate().map(of).filter(|one| !one.value.is_nan()).collect()
    }
}

/// Whether it is one of the [`SENTINELS`], in single or double precision.
#[inline]
pub fn is_sentinel(value: f64) -> bool {
    let size = value.abs() as f32;
    size >= SENTINELS[0] && SENTINELS.contains(&size)
}

/// A column's numbers, sorted into regular and odd ones.
#[derive(Debug, Clone, Default)]
pub struct Distribution {
    /// Ascending.
    pub regular: Vec<Observation>,
    pub odd: Vec<Observation>,
    /// The sentinels among those, ascending and distinct.
    pub sentinels: Vec<f64>,
    pub median: f64,
    /// The quantiles at 5% and 95%.
    pub core: [f64; 2],
    /// The standard deviation of normal numbers with those quantiles. If they are equal, a usual distance from them.
    pub spread: f64,
    /// The ratio of distances that cuts a value off, for tails as long as these.
    pub jump: f64,
    /// A value farther from the median than the first is odd, and than the second, wild.
    pub radius: f64,
    pub wild_radius: f64,
}

fn rows_of(values: &[Observation]) -> f64 {
    values.iter().map(|one| one.rows).sum()
}

/// The first value past this many `rows`.
fn after<'a>(mut values: impl Iterator<Item = &'a Observation>, mut rows: f64) -> f64 {
    let passes = |one: &&Observation| {
        rows -= one.rows;
        rows < 0.0
    };
    values.find(passes).map_or(0.0, |one| one.value)
}

impl Distribution {
    /// Of these values. It looks for sentinels only if they `may_be_sentinels`.
    pub fn of(values: Vec<Observation>, may_be_sentinels: bool) -> Self {
        Self::with_floor(values, may_be_sentinels, ODD_SPREADS)
    }

    /// The same, if only sentinels are odd within this many `spreads`.
    pub fn with_floor(mut values: Vec<Observation>, may_be_sentinels: bool, spreads: f64) -> Self {
        values.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
        let is_suspect = |one: &Observation| may_be_sentinels && is_sentinel(one.value);
        if !values.iter().any(is_suspect) {
            return Self::of_sorted(values, spreads);
        }
        let (suspects, others): (Vec<_>, Vec<_>) = values.iter().copied().partition(is_suspect);
        let others = Self::of_sorted(others, spreads);
        // Beside one value or none, a sentinel is simply another level.
        let is_apart = |same: &&[Observation]| others.reach() > 0.0 && others.stands_apart(same);
        let apart: Vec<&[Observation]> =
            suspects.chunk_by(|a, b| a.value == b.value).filter(is_apart).collect();
        let sentinels: Vec<f64> = apart.iter().map(|same| same[0].value).collect();
        values.retain(|one| !sentinels.contains(&one.value));
        let mut all = Self { sentinels, ..Self::of_sorted(values, spreads) };
        all.odd.extend(apart.concat());
        all
    }

    /// Whether these rows of one suspect value lie too far from the regular ones to be of their kind. Among a few levels, such as
    /// the prices 19, 49 and 99, that takes more; and for a value that many rows have, less.
    fn stands_apart(&self, same: &[Observation]) -> bool {
        let (value, [least, most]) = (same[0].value, self.range());
        let ranges = match (self.distinct() >= 10, rows_of(same) >= 3.0) {
            (true, true) => 0.25,
            (true, false) => 1.0,
            (false, _) => 4.0,
        };
        let gap = (value - most).max(least - value);
        (value < 0.0 && least >= 0.0) || gap > (ranges * (most - least)).max(0.2 * value.abs())
    }

    fn of_sorted(values: Vec<Observation>, spreads: f64) -> Self {
        let rows = rows_of(&values);
        let trimmed = if rows < MIN_VALUES { 0.0 } else { (TRIMMED * rows).floor().max(1.0) };
        let (median, core) = (
            after(values.iter(), rows / 2.0),
            [after(values.iter(), trimmed), after(values.iter().rev(), trimmed)],
        );
        let distance = |one: &Observation| (one.value - median).abs();
        let mut outer: Vec<f64> =
            values.iter().filter(|one| one.value < core[0] || one.value > core[1]).map(distance).collect();
        outer.sort_unstable_by(f64::total_cmp);
        let spread = if core[0] < core[1] {
            (core[1] - core[0]) / NORMAL_RANGE
        } else {
            outer.get(outer.len() / 4).copied().unwrap_or(0.0)
        };

        // Normal numbers have equal sides, and 2.44 interquartile ranges between them.
        let (below, above) = (median - core[0], core[1] - median);
        let quartiles = after(values.iter().rev(), rows / 4.0) - after(values.iter(), rows / 4.0);
        let is_heavy = below.max(above) >= 3.0 * below.min(above) || below + above > 3.5 * quartiles;
        let jump = if is_heavy { HEAVY_JUMP } else { JUMP };
        let mut reach = below.max(above).max(reach_of_far_tasks(&values, median, spreads * spread));
        let mut radius = None;
        for distance in outer {
            if distance > spreads * spread && distance > jump * reach {
                // Two digits, so that the file does not give the odd value away.
                radius = format!("{:.1e}", (distance * reach.max(spread)).sqrt()).parse().ok();
                break;
            }
            reach = reach.max(distance);
        }
        let wild_radius =
            if spread > 0.0 { (WILD_SPREADS * spread).max(HEAVY_JUMP * reach) } else { f64::MAX / 4.0 };
        let radius = radius.map_or(wild_radius, |radius: f64| radius.min(wild_radius));
        let (regular, odd) = values.into_iter().partition(|one| distance(one) <= radius);
        Self { regular, odd, sentinels: Vec::new(), median, core, spread, jump, radius, wild_radius }
    }

    /// The share of the rows that have an odd value.
    pub fn odd_share(&self) -> f64 {
        rows_of(&self.odd) / (rows_of(&self.odd) + self.rows()).max(1.0)
    }

    /// The rows with a regular value.
    pub fn rows(&self) -> f64 {
        rows_of(&self.regular)
    }

    /// The least and the greatest regular value.
    pub fn range(&self) -> [f64; 2] {
        [self.regular.first(), self.regular.last()].map(|end| end.map_or(0.0, |end| end.value))
    }

    /// The greatest distance of a regular value from the median.
    pub fn reach(&self) -> f64 {
        let [least, most] = self.range();
        (most - self.median).max(self.median - least)
    }

    /// The number of different regular values.
    pub fn distinct(&self) -> usize {
        self.regular.chunk_by(|a, b| a.value == b.value).count()
    }

    /// The mean of `of` over the regular values.
    pub fn mean(&self, of: impl Fn(f64) -> f64) -> f64 {
        self.regular.iter().map(|one| one.rows * of(one.value)).sum::<f64>()
            / self.rows().max(f64::MIN_POSITIVE)
    }

    /// The mean and the standard deviation of `of` over the regular values.
    pub fn moments(&self, of: impl Fn(f64) -> f64) -> (f64, f64) {
        let middle = of(self.median);
        let mean = middle + self.mean(|value| of(value) - middle);
        (mean, self.mean(|value| (of(value) - mean).powi(2)).sqrt())
    }
}

/// A task that has most of its rows past `far`, at several values, truly lies there. This is the greatest distance from
/// the `median` of the middle value of such a task.
fn reach_of_far_tasks(sorted: &[Observation], median: f64, far: f64) -> f64 {
    let is_far = |one: &&Observation| one.task != MISSING && (one.value - median).abs() > far;
    let mut tasks: BTreeMap<u32, Vec<f64>> =
        sorted.iter().filter(is_far).map(|one| (one.task, Vec::new())).collect();
    if !tasks.is_empty() {
        sorted
            .iter()
            .for_each(|one| tasks.get_mut(&one.task).into_iter().for_each(|values| values.push(one.value)));
    }
    let spread_out = tasks.values().filter(|values| values.chunk_by(|a, b| a == b).count() >= 3);
    spread_out
        .map(|values| (values[values.len() / 2] - median).abs())
        .filter(|&distance| distance > far)
        .fold(0.0, f64::max)
}
