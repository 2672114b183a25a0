//! Stochastic gradient boosting (Friedman, 2002), under squared error or log loss.

use super::grow::{Growth, grow};
use super::{Forest, Sample};
use crate::linear::{column_means, dot, softmax_columns};
use crate::matrix::Matrix;
use crate::random::Random;
use crate::simd::Instructions;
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
    // These have a row for each output, so that the loops over the sample run in vector lanes.
    let (targets, mut scores) =
        (targets.transposed(), Matrix::from_fn(outputs, count, |output, _| bias[output]));
    let (mut residuals, mut curvatures, mut trees) = (scores.clone(), scores.clone(), Vec::new());
    curvatures.values_mut().fill(1.0);
    let Boosting { max_leaves, min_rows, column_share, l2, .. } = how;
    let growth = Growth { max_leaves, min_rows, column_share, l2, random_cuts: false };
    // The logits of `k` classes have `k − 1` degrees of freedom, and under log loss the penalty is in rows at even odds.
    let share = 1.0 - (outputs as f32).recip();
    let (rate, l2) =
        if how.softmax { (how.rate * share, l2 * share / outputs as f32) } else { (how.rate, l2) };
    let (mut gain, mut best) = (0.0, (0.0, 0));
    while trees.len() < how.rounds.min((OVERRUN * best.1 as f32 + how.rate.recip()) as usize) {
        run.check()?;
        let mut rows = random.sample(count, how.rows);
        residuals.values_mut().copy_from_slice(scores.values());
        if how.softmax {
            softmax_columns(&mut residuals);
            curvatures
                .values_mut()
                .iter_mut()
                .zip(residuals.values())
                .for_each(|(own, p)| *own = p * (1.0 - p));
        }
        residuals.values_mut().iter_mut().zip(targets.values()).for_each(|(own, y)| *own = y - *own);
        let tree = grow(sample, residuals.t(), &mut rows, growth, random);
        let values = Matrix::from_fn(tree.leaves.len(), outputs, |leaf, output| {
            let (mut slope, mut bend, own) =
                (0.0, l2.max(1e-6), [residuals.row(output), curvatures.row(output)]);
            for &row in &rows[tree.leaves[leaf].1.clone()] {
                slope += weights[row] * own[0][row];
                bend += weights[row] * own[1][row];
            }
            rate * slope / bend
        });
        let (leaves, mut unseen, mut gains) =
            (tree.leaves_of(sample.rows), weights.to_vec(), vec![0.0; count]);
        rows.iter().for_each(|&row| unseen[row] = 0.0);
        for (output, values) in values.transposed().iter_rows().enumerate() {
            let steps: Vec<f32> = leaves.iter().map(|&leaf| values[leaf as usize]).collect();
            let slopes = residuals.row(output).iter().zip(curvatures.row(output));
            Instructions::best().compile(
                #[inline(always)]
                || {
                    for (((score, gain), step), (residual, curvature)) in
                        scores.row_mut(output).iter_mut().zip(&mut gains).zip(steps).zip(slopes)
                    {
                        *score += step;
                        *gain += step * (residual - 0.5 * step * curvature);
                    }
                },
            );
        }
        gain += f64::from(dot(&unseen, &gains));
        if gain > best.0 {
            best = (gain, trees.len() + 1);
        }
        trees.push((tree, values));
    }
    Ok(Forest::new(sample.bins, &trees, bias))
}
