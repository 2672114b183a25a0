//! Smoothing scores over a task's own nearest-neighbour graph, where one writer's or one device's
//! classes form tight clusters.

use super::{OffsetPrior, OffsetProblem};
use crate::linear::{Affine, Diffusion, NeighbourGraph};
use crate::matrix::Matrix;
use crate::tasks::HeadLearner;
use crate::{Result, Run};

const NEIGHBOURS: usize = 5;
/// A small task has fewer neighbours, one for this many rows, lest they reach into other classes.
const ROWS_PER_NEIGHBOUR: usize = 20;
/// After these steps, 1% of the series is left.
pub const SMOOTHING: Diffusion = Diffusion { alpha: 0.7, steps: 12 };
/// The penalty on the offset that carries smoothed scores: small, so that it follows them closely.
const PENALTY: f64 = 0.01;

/// The graph of one task's rows.
pub fn task_graph(rows: &Matrix, run: &Run) -> Result<NeighbourGraph> {
    NeighbourGraph::new(rows, NEIGHBOURS.min(rows.rows() / ROWS_PER_NEIGHBOUR), run)
}

impl OffsetProblem<'_> {
    /// The offset that turns the scores into their smoothed values, for rows that lie at `places`. The first rows have
    /// these `labels`: they pull their neighbours, and keep their own scores.
    pub fn smoothing(&self, places: &Matrix, labels: &[f32], run: &Run) -> Result<Affine> {
        let mut known = self.scores.clone();
        known.values_mut()[..labels.len()].copy_from_slice(labels);
        let mut smoothed = task_graph(places, run)?.smooth(&known, SMOOTHING, run)?;
        smoothed.values_mut()[..labels.len()].copy_from_slice(&self.scores.values()[..labels.len()]);
        let weights = vec![1.0; smoothed.rows()];
        self.solve(&smoothed, &weights, HeadLearner::Ridge, OffsetPrior::of_penalty(PENALTY))
    }
}
