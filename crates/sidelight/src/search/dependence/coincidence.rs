//! How often chance alone would make two rows equal.

use statrs::distribution::{DiscreteCDF, Poisson};

use crate::matrix::Matrix;

/// The most rows from which the frequencies of values are counted.
const REFERENCE_ROWS: usize = 4096;
/// A chance that is too small to matter in any table.
const NEGLIGIBLE: f64 = 1e-12;

/// Fewer steps between values say nothing of a scale. A flag with gaps has two, since a gap is its mean.
const FEWEST_STEPS: usize = 5;

/// The values of one column in a sample of rows.
pub struct Frequencies {
    /// Ascending.
    values: Vec<f32>,
    /// The least step between two different values.
    pub resolution: f64,
    /// How full the scale is: 1 for consecutive whole numbers, and about `1 / rows` for precise measurements.
    fullness: f64,
}

impl Frequencies {
    pub fn of(mut values: Vec<f32>) -> Self {
        values.sort_unstable_by(f32::total_cmp);
        let mut steps: Vec<f64> = values.windows(2).map(|pair| f64::from(pair[1] - pair[0])).collect();
        steps.retain(|&step| step > 0.0);
        steps.sort_unstable_by(f64::total_cmp);
        match steps.first() {
            Some(&resolution) if steps.len() < FEWEST_STEPS => Self { values, resolution, fullness: 1.0 },
            Some(&resolution) => Self { values, resolution, fullness: resolution / steps[steps.len() / 2] },
            None => Self { values, resolution: 0.0, fullness: 1.0 },
        }
    }

    /// The chance that another row has this `value`. Seeing it once says nothing, since a row always has its own value.
    pub fn chance(&self, value: f32) -> f64 {
        let start = self.values.partition_point(|&other| other < value);
        let count = self.values[start..].partition_point(|&other| other <= value);
        let expected = if count > 1 { count as f64 } else { self.fullness };
        expected / self.values.len() as f64
    }

    /// The share of pairs of rows that have the same value.
    fn agreement(&self) -> f64 {
        let equal: f64 = self.values.chunk_by(|a, b| a == b).map(|run| pairs(run.len())).sum();
        equal / pairs(self.values.len()).max(1.0)
    }
}

fn pairs(rows: usize) -> f64 {
    0.5 * rows as f64 * (rows as f64 - 1.0)
}

/// For each of the `wanted` rows, the chance that a table like the `distinct` rows has another with the same features.
///
/// It is the number of rows times the product of the frequencies of the row's values. Features may depend on each
/// other, as those of one category do. So each factor is raised by how much more often rows agree on that feature once
/// they agree on all before it.
pub fn chances_of_a_twin(features: &Matrix, distinct: &[usize], wanted: &[usize]) -> Vec<f64> {
    let reference: Vec<usize> =
        distinct.iter().copied().step_by(distinct.len().div_ceil(REFERENCE_ROWS).max(1)).collect();
    let mut expected = vec![distinct.len() as f64; wanted.len()];
    // The sets of two or more rows that have agreed on every feature so far.
    let mut agreeing = vec![reference.clone()];
    for feature in 0..features.columns() {
        let value = |row: usize| features[(row, feature)];
        let frequencies = Frequencies::of(reference.iter().map(|&row| value(row)).collect());
        let pairs_before: f64 = agreeing.iter().map(|rows| pairs(rows.len())).sum();
        agreeing = agreeing.into_iter().flat_map(|rows| sets_with_one_value(rows, value)).collect();
        let pairs_after: f64 = agreeing.iter().map(|rows| pairs(rows.len())).sum();
        let dependence = ((pairs_after + 1.0) / (pairs_before * frequencies.agreement() + 1.0)).max(1.0);
        for (expected, &row) in expected.iter_mut().zip(wanted) {
            *expected *= dependence * frequencies.chance(value(row));
        }
        if agreeing.is_empty() && expected.iter().all(|&expected| expected < NEGLIGIBLE) {
            break;
        }
    }
    expected.into_iter().map(|expected| expected.min(1.0)).collect()
}

/// The chance of at least this many `twins`, where so many are `expected`.
pub fn chance_of_twins(twins: usize, expected: f64) -> f64 {
    Poisson::new(expected).map_or(0.0, |poisson| poisson.sf(twins as u64 - 1))
}

/// The sets of two or more of these `rows` that have the same value.
fn sets_with_one_value(mut rows: Vec<usize>, value: impl Fn(usize) -> f32) -> Vec<Vec<usize>> {
    rows.sort_unstable_by(|&a, &b| value(a).total_cmp(&value(b)));
    let sets = rows.chunk_by(|&a, &b| value(a) == value(b));
    sets.filter(|set| set.len() > 1).map(<[usize]>::to_vec).collect()
}
