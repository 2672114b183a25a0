//! How well sets of points cover others: each is covered by `exp(−d²)`, where `d` is the distance to the nearest in the set.
//!
//! The mean coverage is submodular in the sets taken, so the greedy choice has at least `1 − 1/e` of the best one's.

use super::{map_blocks, squared_distances};
use crate::matrix::Matrix;
use crate::{Result, Run};

/// How well each of the `points` is covered by `set`.
pub fn coverage(points: &Matrix, set: &Matrix) -> Vec<f32> {
    let mut least = vec![f32::INFINITY; points.rows()];
    for distances in squared_distances(set.view(), points.view()).iter_rows() {
        least
            .iter_mut()
            .zip(distances)
            .for_each(|(least, &own)| *least = if own < *least { own } else { *least });
    }
    least.into_iter().map(|distance| (-distance).exp()).collect()
}

/// Adds `count` sets to the first `taken`, each the one that covers most of what is left, times its `luck`. Each has a row of
/// `coverages`.
///
/// Returns them, and the share that is not covered before any and after each.
pub fn cover(
    coverages: &Matrix,
    luck: &[f32],
    taken: usize,
    count: usize,
    run: &Run,
) -> Result<(Vec<usize>, Vec<f64>)> {
    let mut covered = vec![0.0f32; coverages.columns()];
    let add = |covered: &mut [f32], set: usize| {
        covered.iter_mut().zip(coverages.row(set)).for_each(|(so_far, own)| *so_far = so_far.max(*own))
    };
    let left =
        |covered: &[f32]| 1.0 - covered.iter().map(|&own| f64::from(own)).sum::<f64>() / covered.len() as f64;
    (0..taken).for_each(|set| add(&mut covered, set));
    let gain = |covered: &[f32], set: usize| -> f32 {
        let gains = coverages.row(set).iter().zip(covered).map(|(own, so_far)| (own - so_far).max(0.0));
        luck[set] * gains.sum::<f32>()
    };
    let first = map_blocks(coverages.rows() - taken, 64, |block| {
        block.map(|at| (gain(&covered, taken + at), taken + at)).collect::<Vec<_>>()
    });
    let (mut bounds, mut chosen, mut shares) = (first.concat(), Vec::new(), vec![left(&covered)]);
    for step in 0..count {
        run.report("choosing tasks", step, count)?;
        // A gain only falls, so its last value bounds it.
        bounds.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut best = (-1.0, 0);
        for (place, (bound, set)) in bounds.iter_mut().enumerate() {
            if *bound <= best.0 {
                break;
            }
            *bound = gain(&covered, *set);
            best = if *bound > best.0 { (*bound, place) } else { best };
        }
        chosen.push(bounds.remove(best.1).1);
        add(&mut covered, chosen[step]);
        shares.push(left(&covered));
    }
    run.report("choosing tasks", count, count)?;
    Ok((chosen, shares))
}
