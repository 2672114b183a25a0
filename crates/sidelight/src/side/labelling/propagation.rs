//! Label spreading (Zhou et al. 2004): `F = Σ_t (αS)ᵗ Y`, with `S` the normalised nearest-neighbour graph.

use super::{MadeLabels, Space};
use crate::data::Target;
use crate::linear::{Diffusion, NEGLIGIBLE_MASS, NeighbourGraph};
use crate::matrix::Matrix;
use crate::{Result, Run, ensure};

/// A class fills a whole cluster, while a number varies within one, so it must not travel as far.
const CLASS_DIFFUSION: Diffusion = Diffusion { alpha: 0.98, steps: 50 };
const NUMBER_DIFFUSION: Diffusion = Diffusion { alpha: 0.8, steps: 50 };

/// Spreads labels over some rows.
pub struct LabelSpreader {
    /// The rows of the problem that are the graph's nodes.
    pub rows: Vec<usize>,
    graph: NeighbourGraph,
}

impl LabelSpreader {
    /// Joins each row of the space to `count` others.
    pub fn new(Space { rows, points }: Space, count: usize, run: &Run) -> Result<Self> {
        ensure!(rows.len() > 1, Input, "propagation needs side data for two rows or more; give more");
        Ok(Self { rows, graph: NeighbourGraph::new(&points, count, run)? })
    }

    /// Replaces the `probabilities` of each node by a mean over those near it. They have a row for every row of the problem, and
    /// nothing passes through the `hidden` ones.
    pub fn smooth(
        &self,
        probabilities: &mut Matrix,
        how: Diffusion,
        hidden: &[usize],
        run: &Run,
    ) -> Result<()> {
        let nodes = self.nodes_of(hidden);
        let mut seeds = probabilities.take_rows(&self.rows);
        nodes.iter().for_each(|&node| seeds.row_mut(node).fill(0.0));
        for (&row, mass) in self.rows.iter().zip(self.graph.diffuse(&seeds, how, &nodes, run)?.iter_rows()) {
            let total: f32 = mass.iter().sum();
            if total > 0.0 {
                probabilities.row_mut(row).iter_mut().zip(mass).for_each(|(own, mass)| *own = mass / total);
            }
        }
        Ok(())
    }

    /// The nodes of those of these `rows` that have one.
    pub fn nodes_of(&self, rows: &[usize]) -> Vec<usize> {
        rows.iter().filter_map(|row| self.rows.binary_search(row).ok()).collect()
    }

    /// Spreads the labels of the nodes whose weight is positive, and which keep their own, past the `hidden` nodes.
    pub fn spread(
        &self,
        target: &Target,
        weights: &[f32],
        hidden: &[usize],
        run: &Run,
    ) -> Result<MadeLabels> {
        let labelled: Vec<usize> = (0..target.rows()).filter(|&row| weights[row] > 0.0).collect();
        let labels = target.dense(&labelled);
        let heaviest = weights.iter().copied().fold(0.0, f32::max);
        let diffuse = |values: &Matrix, diffusion: Diffusion| {
            let mut seeds = Matrix::zeros(target.rows(), values.columns());
            for (&row, values) in labelled.iter().zip(values.iter_rows()) {
                for (seed, value) in seeds.row_mut(row).iter_mut().zip(values) {
                    *seed = weights[row] / heaviest * value;
                }
            }
            self.graph.diffuse(&seeds, diffusion, hidden, run)
        };
        let mut made = if target.classes().is_some() {
            probabilities(diffuse(&labels, CLASS_DIFFUSION)?, &target.mean(weights))
        } else {
            weighted_means(&diffuse(&labels.with_constant(1.0), NUMBER_DIFFUSION)?)
        };
        for (&row, label) in labelled.iter().zip(labels.iter_rows()) {
            made.labels.row_mut(row).copy_from_slice(label);
        }
        Ok(made)
    }
}

/// Each row of `sums` has the weighted sum of the numbers that reached it, and the sum of their weights.
fn weighted_means(sums: &Matrix) -> MadeLabels {
    let known: Vec<bool> = sums.iter_rows().map(|sums| sums[1] > 1e3 * NEGLIGIBLE_MASS).collect();
    let mean = |row: usize, _| if known[row] { sums[(row, 0)] / sums[(row, 1)] } else { 0.0 };
    MadeLabels { labels: Matrix::from_fn(sums.rows(), 1, mean), known }
}

/// Normalises each row, after one step of moving each class's total towards its share of the labels.
/// One step keeps a well-connected class from swallowing the rest, yet lets the true shares differ.
fn probabilities(mut mass: Matrix, shares: &[f32]) -> MadeLabels {
    let normalise = |mass: &mut Matrix| -> Vec<bool> {
        let row = |row: &mut [f32]| {
            let total: f32 = row.iter().sum();
            row.iter_mut()
                .for_each(|value| *value = if *value > 1e-9 * total { *value / total } else { 0.0 });
            total > 0.0
        };
        mass.iter_rows_mut().map(row).collect()
    };
    normalise(&mut mass);
    let found = crate::linear::column_means(&mass, None);
    for row in mass.iter_rows_mut() {
        let factors = shares.iter().zip(&found).map(|(share, &found)| share / (found as f32).max(1e-9));
        row.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
    }
    MadeLabels { known: normalise(&mut mass), labels: mass }
}
