//! Smoothing scores over a task's own nearest-neighbour graph, where one writer's or one device's
//! classes form tight clusters.

use crate::linear::neighbours;
use crate::matrix::Matrix;
use crate::{Result, Run};

const NEIGHBOURS: usize = 5;
/// A small task has fewer neighbours, one for this many rows, lest they reach into other classes.
const ROWS_PER_NEIGHBOUR: usize = 20;
/// The share of a row's score that comes from its neighbours.
const PULL: f32 = 0.7;
const STEPS: usize = 12;

/// Each row's neighbours, in either direction, with weights that sum to 1.
pub struct Graph(Vec<Vec<(u32, f32)>>);

impl Graph {
    /// Joins each row to its nearest others.
    pub fn of(rows: &Matrix, run: &Run) -> Result<Self> {
        let count = NEIGHBOURS.min(rows.rows() / ROWS_PER_NEIGHBOUR);
        let (found, mut edges) = (neighbours(rows, count, run)?, vec![Vec::new(); rows.rows()]);
        let reach = |row: usize| found.of(row).last().map_or(0.0, |last| last.1.sqrt());
        for row in 0..rows.rows() {
            for &(other, distance) in found.of(row) {
                let weight = (-distance / (reach(row) * reach(other as usize) + 1e-12)).max(-20.0).exp();
                edges[row].push((other, weight));
                edges[other as usize].push((row as u32, weight));
            }
        }
        for others in &mut edges {
            let total: f32 = others.iter().map(|edge| edge.1).sum();
            others.iter_mut().for_each(|edge| edge.1 /= total);
        }
        Ok(Self(edges))
    }

    /// The rows that it joins.
    pub fn rows(&self) -> usize {
        self.0.len()
    }

    /// Iterates `f ← (1 − a) · f₀ + a · (mean of f over neighbours)` on scores, row by row.
    pub fn smooth(&self, scores: &mut [f32]) {
        let (first, width) = (scores.to_vec(), scores.len() / self.rows().max(1));
        for _ in 0..STEPS {
            let last = scores.to_vec();
            let rows = scores.chunks_mut(width).zip(first.chunks(width)).zip(&self.0);
            for ((row, first), others) in rows.filter(|(_, others)| !others.is_empty()) {
                row.iter_mut().zip(first).for_each(|(value, first)| *value = (1.0 - PULL) * first);
                for &(other, weight) in others {
                    let other = &last[other as usize * width..][..width];
                    row.iter_mut().zip(other).for_each(|(value, other)| *value += PULL * weight * other);
                }
            }
        }
    }
}
