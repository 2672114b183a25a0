//! A nearest-neighbour graph, and diffusion along it (Zhou et al. 2004): `F = Σ_t (αS)ᵗ Y`.

use std::ops::Range;

use super::{blocks, map_blocks, neighbours};
use crate::matrix::Matrix;
use crate::simd::Instructions;
use crate::{Result, Run};

/// Values below this count as not reached, before they become slow subnormal numbers.
pub const NEGLIGIBLE_MASS: f32 = 1e-28;

/// Edges that are summed side by side, so that no addition waits for the one before.
const EDGES: usize = 4;

/// `S = D^−½ W D^−½`, row by row, where `W` joins each row to its neighbours and theirs to it.
pub struct NeighbourGraph {
    starts: Vec<usize>,
    edges: Vec<[(u32, f32); EDGES]>,
    /// `D`.
    degrees: Vec<f32>,
}

/// How far values travel along a graph.
#[derive(Debug, Clone, Copy)]
pub struct Diffusion {
    /// α, the share that is passed on at each step.
    pub alpha: f32,
    /// The terms of the series after the first. Summing it keeps every value positive, however far from a seed.
    pub steps: usize,
}

impl NeighbourGraph {
    /// Joins each of the `points` to `count` others. An edge's weight falls from 1 to `exp(−4)` at the row's last
    /// neighbour, so that dense and sparse regions are treated alike.
    pub fn new(points: &Matrix, count: usize, run: &Run) -> Result<Self> {
        let (found, rows) = (neighbours(points, count, run)?, points.rows());
        let each_edge = |visit: &mut dyn FnMut(usize, usize, f32)| {
            for row in 0..rows {
                let farthest = found.of(row).last().map_or(0.0, |last| last.1).max(1e-12);
                for &(other, distance) in found.of(row) {
                    let weight = (-4.0 * (distance / farthest)).exp();
                    visit(row, other as usize, weight);
                    visit(other as usize, row, weight);
                }
            }
        };
        let (mut starts, mut degrees) = (vec![0; rows + 1], vec![0.0; rows]);
        each_edge(&mut |row, _, weight| {
            starts[row + 1] += 1;
            degrees[row] += weight;
        });
        (0..rows).for_each(|row| starts[row + 1] += starts[row]);
        let (mut edges, mut next) = (vec![(0, 0.0); starts[rows]], starts.clone());
        each_edge(&mut |row, other, weight| {
            edges[next[row]] = (other as u32, weight / (degrees[row] * degrees[other]).sqrt());
            next[row] += 1;
        });
        // Mutual neighbours have two edges, which become one. Edges of no weight then fill the last step.
        let mut graph = Self { starts: vec![0], edges: Vec::new(), degrees };
        for ends in starts.windows(2) {
            let own = &mut edges[ends[0]..ends[1]];
            own.sort_unstable_by_key(|edge| edge.0);
            let merged: Vec<(u32, f32)> = own
                .chunk_by(|a, b| a.0 == b.0)
                .map(|same| (same[0].0, same.iter().map(|edge| edge.1).sum()))
                .collect();
            let padded =
                |some: &[(u32, f32)]| std::array::from_fn(|at| *some.get(at).unwrap_or(&(some[0].0, 0.0)));
            graph.edges.extend(merged.chunks(EDGES).map(padded));
            graph.starts.push(graph.edges.len());
        }
        Ok(graph)
    }

    /// The rows that it joins.
    pub fn rows(&self) -> usize {
        self.degrees.len()
    }

    /// `Σ_t (αS)ᵗ seeds`, with the `hidden` rows cut out. Columns travel eight at a time, in vector lanes.
    pub fn diffuse(&self, seeds: &Matrix, how: Diffusion, hidden: &[usize], run: &Run) -> Result<Matrix> {
        let mut out = seeds.clone();
        for columns in blocks(seeds.columns(), 8) {
            let lanes =
                |row: &[f32]| std::array::from_fn(|lane| *row[columns.clone()].get(lane).unwrap_or(&0.0));
            let seeds: Vec<[f32; 8]> = seeds.iter_rows().map(lanes).collect();
            let mut values = seeds.clone();
            for _ in 0..how.steps {
                run.check()?;
                let mut parts =
                    map_blocks(seeds.len(), 16_384, |rows| self.step(rows, &seeds, &values, how.alpha));
                values = if parts.len() == 1 { parts.remove(0) } else { parts.concat() };
                hidden.iter().for_each(|&row| values[row] = [0.0; 8]);
            }
            for (row, values) in out.iter_rows_mut().zip(&values) {
                row[columns.clone()].copy_from_slice(&values[..columns.len()]);
            }
        }
        Ok(out)
    }

    /// These `rows` of `seeds + αS values`.
    fn step(&self, rows: Range<usize>, seeds: &[[f32; 8]], values: &[[f32; 8]], alpha: f32) -> Vec<[f32; 8]> {
        let mut next = seeds[rows.clone()].to_vec();
        Instructions::best().compile(
            #[inline(always)]
            || {
                for (next, row) in next.iter_mut().zip(rows) {
                    let mut sums = [[0.0f32; 8]; 2];
                    for edges in &self.edges[self.starts[row]..self.starts[row + 1]] {
                        for (at, &(other, weight)) in edges.iter().enumerate() {
                            let theirs = values[other as usize];
                            sums[at % 2] =
                                std::array::from_fn(|lane| sums[at % 2][lane] + weight * theirs[lane]);
                        }
                    }
                    for (lane, next) in next.iter_mut().enumerate() {
                        let sum = *next + alpha * (sums[0][lane] + sums[1][lane]);
                        *next = if sum.abs() < NEGLIGIBLE_MASS { 0.0 } else { sum };
                    }
                }
            },
        );
        next
    }

    /// Each row's mean of `values` along random walks from it: `Σ_t (α D⁻¹W)ᵗ values / Σ_t αᵗ`.
    pub fn smooth(&self, values: &Matrix, how: Diffusion, run: &Run) -> Result<Matrix> {
        if self.edges.is_empty() {
            return Ok(values.clone());
        }
        // D⁻¹W = D^−½ S D^½.
        let scaled = |mut values: Matrix, factor: &dyn Fn(f32) -> f32| {
            for (row, &degree) in values.iter_rows_mut().zip(&self.degrees) {
                let factor = factor(degree.sqrt());
                row.iter_mut().for_each(|value| *value *= factor);
            }
            values
        };
        let total: f32 = (0..=how.steps as i32).map(|step| how.alpha.powi(step)).sum();
        let sums = self.diffuse(&scaled(values.clone(), &|root| root), how, &[], run)?;
        Ok(scaled(sums, &|root| (root * total).recip()))
    }
}
