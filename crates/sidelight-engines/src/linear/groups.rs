//! Microaggregation: small, disjoint groups of nearby rows, whose means give no row away.

use super::neighbours::split;
use super::{column_means, map_blocks, squared_distance, squared_distances};
use crate::matrix::Matrix;
use crate::random::Random;

/// The rows that are compared pair by pair. Their distances take 1 MB, and so stay in cache.
const LEAF_ROWS: usize = 512;

/// Cuts the rows into groups of `size` to `2·size − 1` nearby rows. Fewer than `size` rows make one group.
///
/// It follows MDAV (Domingo-Ferrer and Torra, 2005): the row farthest from the mean goes first, with its nearest
/// neighbours, so that no outlier is left over. The same rows always give the same groups, since the means of several
/// groupings would together determine the rows.
pub fn nearby_groups(x: &Matrix, size: usize) -> Vec<Vec<usize>> {
    let leaves = split(x, (0..x.rows()).collect(), LEAF_ROWS.max(4 * size), Random::new(0));
    let groups = map_blocks(leaves.len(), 1, |leaf| {
        let leaf = &leaves[leaf.start];
        let in_whole = |group: Vec<usize>| group.into_iter().map(|row| leaf[row]).collect();
        groups_of_leaf(x.take_rows(leaf), size).into_iter().map(in_whole).collect::<Vec<Vec<usize>>>()
    });
    groups.concat()
}

fn groups_of_leaf(mut x: Matrix, size: usize) -> Vec<Vec<usize>> {
    let (mut left, mut groups): (Vec<usize>, _) = ((0..x.rows()).collect(), Vec::new());
    if x.rows() >= 2 * size {
        x.add_to_rows(&column_means(&x, None).into_iter().map(|mean| -mean as f32).collect::<Vec<_>>());
        let origin = vec![0.0; x.columns()];
        let lengths: Vec<f32> = x.iter_rows().map(|row| squared_distance(row, &origin)).collect();
        let distances = squared_distances(x.view(), x.view());
        // Distances are not negative, so their bits have their order. Equal ones go by their row.
        let mut keys = Vec::with_capacity(size + 1);
        left.sort_by(|&a, &b| lengths[b].total_cmp(&lengths[a]));
        while left.len() >= 2 * size {
            let (to, mut worst) = (distances.row(left[0]), u64::MAX);
            let key = |row: usize| u64::from(to[row].to_bits()) << 32 | row as u64;
            keys.clear();
            // Rows as far out as the first are the likeliest neighbours, so the worst is soon close to its last value.
            for own in left.iter().map(|&row| key(row)) {
                if own < worst {
                    keys.insert(keys.partition_point(|&known| known < own), own);
                    keys.truncate(size);
                    worst = if keys.len() == size { keys[size - 1] } else { worst };
                }
            }
            left.retain(|&row| key(row) > worst);
            groups.push(keys.iter().map(|&key| key as u32 as usize).collect());
        }
    }
    groups.extend((!left.is_empty()).then_some(left));
    groups
}

/// At most `count` centres for a kernel, each the mean of at least `size` rows of `x` that no other centre has.
pub fn kernel_centres(x: &Matrix, count: usize, size: usize, random: &mut Random) -> Matrix {
    // If fewer than `size` rows were left out, the table's mean less the centres would give them away.
    let wanted = if x.rows() < (count + 1) * size { x.rows() } else { count * size };
    let rows = x.take_rows(&random.sample(x.rows(), wanted));
    if size == 1 {
        return rows;
    }
    let groups = nearby_groups(&rows, size);
    let means = groups.iter().flat_map(|group| column_means(&rows.take_rows(group), None));
    Matrix::new(groups.len(), x.columns(), means.map(|mean| mean as f32).collect())
}
