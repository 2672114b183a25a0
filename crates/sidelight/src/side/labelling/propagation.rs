//! Label spreading (Zhou et al. 2004): `F = Σ_t (αS)ᵗ Y`, with `S` the normalised nearest-neighbour graph.

use super::{SoftLabels, Space, mean_label};
use crate::data::Target;
use crate::error::ensure;
use crate::linear::{map_blocks, neighbours};
use crate::matrix::Matrix;
use crate::{Result, Run};

/// Terms of the series. Summing it keeps every value positive, however far a row is from a label.
const STEPS: usize = 50;
/// α. A class fills a whole cluster, while a number varies within one, so it must not travel as far.
const CLASS_REACH: f32 = 0.98;
const NUMBER_REACH: f32 = 0.8;
/// Values below this count as not reached, before they become slow subnormal numbers.
const FAINT: f32 = 1e-28;

/// `S = D^−½ W D^−½`, row by row, where `W` joins each row to its neighbours and theirs to it.
pub struct Graph {
    /// The rows of the problem that are its nodes.
    pub rows: Vec<usize>,
    starts: Vec<usize>,
    edges: Vec<(u32, f32)>,
}

impl Graph {
    /// An edge's weight falls from 1 to `exp(−4)` at the row's last neighbour, so that dense and
    /// sparse regions are treated alike.
    pub fn new(Space { rows, points }: Space, count: usize, run: &Run) -> Result<Self> {
        ensure!(rows.len() > 1, Input, "propagation needs side data for two rows or more; give more");
        let found = neighbours(&points, count, run)?;
        let each_edge = |visit: &mut dyn FnMut(usize, usize, f32)| {
            for row in 0..rows.len() {
                let reach = found.of(row)[found.count() - 1].1.max(1e-12);
                for &(other, distance) in found.of(row) {
                    let weight = (-4.0 * (distance / reach)).exp();
                    visit(row, other as usize, weight);
                    visit(other as usize, row, weight);
                }
            }
        };
        let (mut starts, mut degrees) = (vec![0; rows.len() + 1], vec![0.0; rows.len()]);
        each_edge(&mut |row, _, weight| {
            starts[row + 1] += 1;
            degrees[row] += weight;
        });
        (0..rows.len()).for_each(|row| starts[row + 1] += starts[row]);
        let (mut edges, mut next) = (vec![(0, 0.0); starts[rows.len()]], starts.clone());
        each_edge(&mut |row, other, weight| {
            edges[next[row]] = (other as u32, weight / (degrees[row] * degrees[other]).sqrt());
            next[row] += 1;
        });
        Ok(Self { rows, starts, edges })
    }

    /// `Σ_t (reach · S)ᵗ seeds`, with the `hidden` nodes cut out. Columns travel eight at a time, in vector lanes.
    fn diffuse(&self, seeds: &Matrix, reach: f32, hidden: &[usize], run: &Run) -> Result<Matrix> {
        let mut out = seeds.clone();
        for columns in crate::linear::blocks(seeds.columns(), 8) {
            let lanes =
                |row: &[f32]| std::array::from_fn(|lane| *row[columns.clone()].get(lane).unwrap_or(&0.0));
            let seeds: Vec<[f32; 8]> = seeds.iter_rows().map(lanes).collect();
            let mut values = seeds.clone();
            for _ in 0..STEPS {
                run.check()?;
                let step = |row: usize| -> [f32; 8] {
                    let mut sum = [0.0; 8];
                    for &(other, weight) in &self.edges[self.starts[row]..self.starts[row + 1]] {
                        sum.iter_mut().zip(&values[other as usize]).for_each(|(sum, x)| *sum += weight * x);
                    }
                    let next = |lane: usize| seeds[row][lane] + reach * sum[lane];
                    std::array::from_fn(|lane| if next(lane).abs() < FAINT { 0.0 } else { next(lane) })
                };
                values = map_blocks(seeds.len(), 16_384, |rows| rows.map(step).collect::<Vec<_>>()).concat();
                hidden.iter().for_each(|&node| values[node] = [0.0; 8]);
            }
            for (row, values) in out.iter_rows_mut().zip(&values) {
                row[columns.clone()].copy_from_slice(&values[..columns.len()]);
            }
        }
        Ok(out)
    }

    /// Spreads the labels of the nodes whose weight is positive, and which keep their own, past the `hidden` nodes.
    pub fn spread(
        &self,
        target: &Target,
        weights: &[f32],
        hidden: &[usize],
        run: &Run,
    ) -> Result<SoftLabels> {
        let (count, outputs) = (target.rows(), target.outputs());
        let heaviest = weights.iter().copied().fold(0.0, f32::max);
        let seeds = |columns: usize, value: &dyn Fn(usize, usize) -> f32| {
            let seed = |row: usize, column| weights[row] / heaviest * value(row, column);
            Matrix::from_fn(
                count,
                columns,
                |row, column| if weights[row] > 0.0 { seed(row, column) } else { 0.0 },
            )
        };
        let mut made = match target {
            Target::Classes { codes, .. } => {
                let seeds = seeds(outputs, &|row, class| f32::from(codes[row] as usize == class));
                probabilities(self.diffuse(&seeds, CLASS_REACH, hidden, run)?, &mean_label(target, weights))
            }
            Target::Numbers(values) => {
                let sums = self.diffuse(
                    &seeds(2, &|row, column| [values[row], 1.0][column]),
                    NUMBER_REACH,
                    hidden,
                    run,
                )?;
                let known: Vec<bool> = sums.iter_rows().map(|sums| sums[1] > 1e3 * FAINT).collect();
                let mean = |row: usize, _| if known[row] { sums[(row, 0)] / sums[(row, 1)] } else { 0.0 };
                SoftLabels { labels: Matrix::from_fn(count, 1, mean), known }
            }
        };
        for row in (0..count).filter(|&row| weights[row] > 0.0) {
            made.labels.row_mut(row).copy_from_slice(target.dense(&[row]).values());
        }
        Ok(made)
    }
}

/// Normalises each row, after one step of moving each class's total towards its share of the labels.
/// One step keeps a well-connected class from swallowing the rest, yet lets the true shares differ.
fn probabilities(mut mass: Matrix, shares: &[f32]) -> SoftLabels {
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
    SoftLabels { known: normalise(&mut mass), labels: mass }
}
