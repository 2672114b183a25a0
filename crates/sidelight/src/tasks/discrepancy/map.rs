//! A map of the tasks, on which those with a small discrepancy lie close.
//!
//! The classifier behind a discrepancy tells two tasks apart by the distance between their means, measured
//! against the spread within tasks. The map is the plane that keeps most of those distances: the first two
//! axes of Fisher's discriminant. It does not depend on which tasks are sources.

use super::summary::triangle;
use super::{Comparison, Summary};
use crate::linear::{Affine, Cholesky, principal_components, product};
use crate::matrix::Matrix;
use crate::tasks::summary::round_mean;
use crate::{Result, Run};

/// The most tasks from which the plane is found. It is 32 for each of the 32 columns that are compared by default.
pub const MAP_TASKS: usize = 1024;

/// From the mean of a task's summary to its place, for tasks like these.
pub fn fit_map(comparison: &Comparison, summaries: &[Summary], run: &Run) -> Result<Affine> {
    let width = comparison.width();
    let tasks = summaries.iter().step_by(summaries.len().div_ceil(MAP_TASKS));
    let share = 1.0 / tasks.len() as f64;
    let mut means = Vec::new();
    // The mean of the tasks' covariances.
    let mut within = Matrix::<f64>::zeros(width, width);
    for moments in tasks.map(Summary::moments) {
        let mean = &moments[triangle(width)..][..width];
        let covariance = |i: usize, j: usize| {
            f64::from(moments[triangle(i.max(j)) + i.min(j)]) - f64::from(mean[i]) * f64::from(mean[j])
        };
        within.add_scaled(share, &Matrix::from_fn(width, width, covariance));
        means.extend_from_slice(mean);
    }
    // A pair's classifier adds λ to the sum of two tasks' moments.
    let whitening: Matrix =
        Cholesky::of_rounded(&within, 0.5 * f64::from(comparison.ridge), within.trace())?.whitening().cast();
    let whitened = product(Matrix::new(means.len() / width, width, means).view(), whitening.view());
    Ok(Affine::new(whitening, vec![0.0; width]).then(&principal_components(&whitened, 2, run)?.0))
}

/// The map for summaries of this width on which every task lies at the origin.
pub fn blank_map(width: usize) -> Affine {
    Affine::new(Matrix::zeros(width, 1), vec![0.0])
}

/// Where the task with this summary lies on `map`. Its mean is rounded first, since two columns would give it back.
pub fn place_on(map: &Affine, summary: &Summary) -> [f32; 2] {
    let mean = summary.mean(map.inputs()).into_iter().map(|mean| round_mean(mean, summary.count(), 1.0));
    let place = map.apply(&Matrix::new(1, map.inputs(), mean.collect()));
    [place.values()[0], place.values().get(1).copied().unwrap_or(0.0)]
}
