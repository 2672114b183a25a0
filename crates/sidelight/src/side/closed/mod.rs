//! The patterns' closed forms, for an encoder that is linear in fixed features.

mod cca;
mod lengths;
mod reduced_rank;
mod sfa;
mod sparse;

pub use cca::canonical_correlation;
pub use lengths::equal_lengths;
pub use reduced_rank::{reduce_rank, regress};
pub use sfa::slow_features;
pub use sparse::SparseMap;

use super::Problem;
use crate::encoder::FittedEncoder;
use crate::matrix::Matrix;
use crate::side::pick;
use crate::{Result, Run};

/// The most feature values that a closed form reads. Past it, more rows change little and it takes a sample.
const MAX_VALUES: usize = 1 << 25;
/// A decomposition costs the cube of the shorter side of its table, which is held to this.
const MAX_SHORT_SIDE: usize = 3000;

/// The fixed features under a linear map: the inputs themselves, or kernel features of them.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// The rows.
    pub problem: &'a Problem<'a>,
    /// The fixed map.
    pub fixed: &'a FittedEncoder,
    /// Cancellation, and the seed of samples.
    pub run: &'a Run,
}

impl Inputs<'_> {
    /// As many of `items` as are worth reading.
    pub fn sample<T: Copy>(&self, items: &[T]) -> Vec<T> {
        let width = self.fixed.width();
        let most = if width > MAX_SHORT_SIDE { MAX_SHORT_SIDE } else { MAX_VALUES / width.max(64) };
        pick(items, most, &mut self.run.random("closed form"))
    }

    /// The fixed features of these rows.
    pub fn features(&self, rows: &[usize]) -> Result<Matrix> {
        self.run.check()?;
        let taken = self.problem.features.take_rows(rows);
        if self.fixed.is_identity() { Ok(taken) } else { self.fixed.transform(&taken) }
    }

    /// The fixed features of the first row of each pair, and the step from there to the second.
    pub fn steps(&self, pairs: &[[usize; 2]]) -> Result<(Matrix, Matrix)> {
        let end = |end: usize| self.features(&pairs.iter().map(|pair| pair[end]).collect::<Vec<_>>());
        let starts = end(0)?;
        let mut steps = end(1)?;
        steps.add_scaled(-1.0, &starts);
        Ok((starts, steps))
    }

    /// The weights of these rows, with mean 1.
    pub fn weights(&self, rows: &[usize]) -> Vec<f32> {
        let weights = || rows.iter().map(|&row| f64::from(self.problem.weight(row)));
        let mean = weights().sum::<f64>() / rows.len() as f64;
        weights().map(|weight| (weight / mean) as f32).collect()
    }
}
