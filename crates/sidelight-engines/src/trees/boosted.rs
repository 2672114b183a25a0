//! Stochastic gradient boosting (Friedman, 2002), under squared error or log loss.

use super::grow::{Growth, grow};
use super::{Forest, Sample};
use crate::linear::{column_means, softmax};
use crate::matrix::Matrix;
use crate::random::Random;
use crate::{Result, Run};

/// See [`boost`]. On the tables of `benchmarks/tables.py`, 1.3 loses 1%, and 3 gains nothing.
const OVERRUN: f32 = 2.0;

/// How many trees are added, and their shape.
#[derive(Debug, Clone, Copy)]
pub struct Boosting {
    /// The most trees.
    pub rounds: usize,
    /// The share of each tree's Newton step that is taken.
    pub rate: f32,
    /// The most leaves of a tree.
    pub max_leaves: usize,
    /// The fewest rows in a leaf.
    pub min_rows: usize,
    /// The rows that each tree is grown on.
    pub rows: usize,
    /// The share of the columns that each split chooses among.
    pub column_share: f64,
    /// The weight that draws each leaf towards 0.
    pub l2: f32,
    /// Whether the targets are probabilities, and the outputs their logits.
    pub softmax: bool,
}

/// Each tree is grown on the loss's negative gradient, and each leaf takes a Newton step for each output.
///
/// The rows that a tree was not grown on say what it gains. Earlier trees have seen them, so the sum of those gains peaks too soon,
/// and boosting goes on for twice as long, and one whole step more.
pub fn boost(sample: Sample<'_>, how: Boosting, random: &mut Random, run: &Run) -> Result<Forest> {
    let Sample { targets, weights, .. } = sample;
    let (count, outputs) = (targets.rows(), targets.columns());
    // Half a row of each class keeps its logarithm finite.
    let start =
        |mean: f64| (if how.softmax { (mean.max(0.0) + 0.5 / count as f64).ln() } else { mean }) as f32;
    let bias: Vec<f32> = column_means(targets, Some(weights)).into_iter().map(start).collect();
    let mut scores = Matrix::from_fn(count, outputs, |_, output| bias[output]);
    let (mut residuals, mut fitted, mut trees) = (scores.clone(), scores.clone(), Vec::new());
    let Boosting { max_leaves, min_rows, column_share, l2, .. } = how;
    let growth = Growth { max_leaves, min_rows, column_share, l2, random_cuts: false };
    // The logits of `k` classes have `k − 1` degrees of freedom, and under log loss the penalty is in rows at even odds.
    let share = 1.0 - (outputs as f32).recip();
    let (rate, l2) =
        if how.softmax { (how.rate * share, l2 * share / outputs as f32) } else { (how.rate, l2) };
    let curvature = |fitted: f32| if how.softmax { fitted * (1.0 - fitted) } else { 1.0 };
    let (mut gain, mut best) = (0.0, (0.0, 0));
    while trees.len() < how.rounds.min((OVERRUN * best.1 as f32 + how.rate.recip()) as usize) {
        run.check()?;
        let mut rows = random.sample(count, how.rows);
        fitted.clone_from(&scores);
        if how.softmax {
            fitted.iter_rows_mut().for_each(|row| _ = softmax(row));
        }
        let pairs = targets.values().iter().zip(fitted.values());
        residuals.values_mut().iter_mut().zip(pairs).for_each(|(residual, (y, own))| *residual = y - own);
        let tree = grow(sample, &residuals, &mut rows, growth, random);
        let values = Matrix::from_fn(tree.leaves.len(), outputs, |leaf, output| {
            let (mut slope, mut bend) = (0.0, l2.max(1e-6));
            for &row in &rows[tree.leaves[leaf].1.clone()] {
                slope += weights[row] * residuals[(row, output)];
                bend += weights[row] * curvature(fitted[(row, output)]);
            }
            rate * slope / bend
        });
        let mut unseen = weights.to_vec();
        rows.iter().for_each(|&row| unseen[row] = 0.0);
        for (row, leaf) in tree.leaves_of(sample.rows).into_iter().enumerate() {
            let mut own = 0.0;
            for (output, (score, &value)) in scores.row_mut(row).iter_mut().zip(values.row(leaf)).enumerate()
            {
                *score += value;
                own += value * (residuals[(row, output)] - 0.5 * value * curvature(fitted[(row, output)]));
            }
            gain += f64::from(unseen[row] * own);
        }
        if gain > best.0 {
            best = (gain, trees.len() + 1);
        }
        trees.push((tree, values));
    }
    Ok(Forest::new(sample.bins, &trees, bias))
}
