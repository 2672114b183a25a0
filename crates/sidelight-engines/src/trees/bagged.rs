//! The mean of extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), each grown on a sample of the rows.

use super::grow::{Growth, grow};
use super::{Forest, Sample};
use crate::linear::{map_blocks, mean_row};
use crate::matrix::Matrix;
use crate::random::Random;
use crate::{Result, Run};

/// How many trees are averaged, and their shape.
#[derive(Debug, Clone, Copy)]
pub struct Bagging {
    /// Their number.
    pub trees: usize,
    /// The most leaves of a tree.
    pub max_leaves: usize,
    /// The fewest rows in a leaf.
    pub min_rows: usize,
    /// The rows that each tree is grown on.
    pub rows: usize,
    /// The share of the columns that each split chooses among.
    pub column_share: f64,
    /// Whether each row's prediction by the trees that were grown without it is wanted.
    pub out_of_bag: bool,
}

/// The forest, and if they are wanted the out-of-bag predictions.
pub fn bag(sample: Sample<'_>, how: Bagging, random: &Random, run: &Run) -> Result<(Forest, Option<Matrix>)> {
    let Sample { targets, weights, .. } = sample;
    let bias = mean_row(targets, Some(weights));
    let centred =
        Matrix::from_fn(targets.rows(), bias.len(), |row, output| targets[(row, output)] - bias[output]);
    let Bagging { max_leaves, min_rows, column_share, .. } = how;
    let growth = Growth { max_leaves, min_rows, column_share, l2: 1e-6, random_cuts: true };
    let grown = map_blocks(how.trees, 1, |tree| {
        run.check()?;
        let mut random = random.fork(tree.start as u64);
        let mut rows = random.sample(targets.rows(), how.rows);
        let tree = grow(sample, centred.view(), &mut rows, growth, &mut random);
        let values = Matrix::from_fn(tree.leaves.len(), bias.len(), |leaf, output| {
            let own = || rows[tree.leaves[leaf].1.clone()].iter();
            let sum: f32 = own().map(|&row| weights[row] * centred[(row, output)]).sum();
            sum / own().map(|&row| weights[row]).sum::<f32>() / how.trees as f32
        });
        Ok(((tree, values), rows))
    });
    let (trees, seen): (Vec<_>, Vec<_>) = grown.into_iter().collect::<Result<Vec<_>>>()?.into_iter().unzip();
    let out_of_bag = how.out_of_bag.then(|| {
        let (mut sums, mut counts) =
            (Matrix::<f32>::zeros(targets.rows(), bias.len()), vec![0.0f32; targets.rows()]);
        for ((tree, values), seen) in trees.iter().zip(&seen) {
            let mut leaves: Vec<_> = tree.leaves_of(sample.rows).into_iter().map(Some).collect();
            seen.iter().for_each(|&row| leaves[row] = None);
            for (row, leaf) in leaves.into_iter().enumerate().filter_map(|(row, leaf)| Some((row, leaf?))) {
                counts[row] += 1.0;
                sums.row_mut(row)
                    .iter_mut()
                    .zip(values.row(leaf as usize))
                    .for_each(|(sum, value)| *sum += value);
            }
        }
        let mean = |row: usize, output: usize| {
            bias[output] + sums[(row, output)] * how.trees as f32 / counts[row].max(1.0)
        };
        Matrix::from_fn(targets.rows(), bias.len(), mean)
    });
    Ok((Forest::new(sample.bins, &trees, bias), out_of_bag))
}
