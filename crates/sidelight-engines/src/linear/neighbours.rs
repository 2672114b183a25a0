//! Nearest neighbours by matrix products: exact for few rows, and from a forest of random splits for many.

use super::{dot, map_blocks, squared_distances};
use crate::matrix::Matrix;
use crate::random::Random;
use crate::{Result, Run};

/// Up to this many rows, all pairs are compared.
const EXACT_ROWS: usize = 8192;
/// Past it, each row meets the others of its leaf in each tree, so that time is in line with the rows.
const LEAF_ROWS: usize = 1024;
const TREES: usize = 6;
/// Distances that are passed over together: one line of the cache.
const STRETCH: usize = 16;

/// The same number of neighbours for each row, nearest first.
#[derive(Debug, Clone)]
pub struct Neighbours {
    count: usize,
    /// The neighbour and its squared distance.
    found: Vec<(u32, f32)>,
}

impl Neighbours {
    fn empty(rows: usize, count: usize) -> Self {
        Self { count, found: vec![(u32::MAX, f32::INFINITY); rows * count] }
    }

    /// Neighbours for each row: fewer than asked for if there are too few rows.
    pub fn count(&self) -> usize {
        self.count
    }

    /// One row's neighbours, each with its squared distance.
    #[inline]
    pub fn of(&self, row: usize) -> &[(u32, f32)] {
        &self.found[row * self.count..][..self.count]
    }

    #[inline]
    fn offer(&mut self, row: usize, offers: impl Iterator<Item = (u32, f32)>) {
        let best = &mut self.found[row * self.count..][..self.count];
        let Some(last) = best.len().checked_sub(1) else { return };
        let mut worst = best[last].1;
        for (other, distance) in offers {
            if distance < worst && best.iter().all(|&(known, _)| known != other) {
                let place = best.partition_point(|&(_, known)| known <= distance);
                best.copy_within(place..last, place + 1);
                best[place] = (other, distance);
                worst = best[last].1;
            }
        }
    }
}

/// For each row of `queries`, its `count` nearest rows of `x`, exactly.
pub fn nearest(queries: &Matrix, x: &Matrix, count: usize) -> Neighbours {
    compare_all(queries, x, count.min(x.rows()), false)
}

fn compare_all(queries: &Matrix, x: &Matrix, count: usize, skip_self: bool) -> Neighbours {
    let parts = map_blocks(queries.rows(), if x.rows() > 1024 { 64 } else { 256 }, |rows| {
        let distances = squared_distances(queries.view().row_range(rows.clone()), x.view());
        let mut part = Neighbours::empty(rows.len(), count);
        for (position, (row, distances)) in rows.zip(distances.iter_rows()).enumerate() {
            // Few stretches hold a row that is nearer than the worst so far, and finding those runs in vector lanes.
            for (first, stretch) in (0..).step_by(STRETCH).zip(distances.chunks(STRETCH)) {
                let worst = part.of(position).last().map_or(0.0, |last| last.1);
                if worst == f32::INFINITY || stretch.iter().fold(false, |any, &own| any | (own < worst)) {
                    let offers = (first..).zip(stretch.iter().map(|distance| distance.min(f32::MAX)));
                    part.offer(position, offers.filter(|&(other, _)| !skip_self || other as usize != row));
                }
            }
        }
        part.found
    });
    Neighbours { count, found: parts.concat() }
}

/// For each row of `x`, its `count` nearest other rows. Past 8,192 rows they are approximate.
pub fn neighbours(x: &Matrix, count: usize, run: &Run) -> Result<Neighbours> {
    let count = count.min(x.rows().saturating_sub(1));
    let leaf_rows = LEAF_ROWS.max(4 * count);
    if x.rows() <= EXACT_ROWS.max(leaf_rows) {
        return Ok(compare_all(x, x, count, true));
    }
    let mut all = Neighbours::empty(x.rows(), count);
    for tree in 0..TREES {
        let leaves = split(x, (0..x.rows()).collect(), leaf_rows, run.random("neighbours").fork(tree as u64));
        let found = map_blocks(leaves.len(), 1, |leaf| {
            run.check()?;
            let rows = x.take_rows(&leaves[leaf.start]);
            Ok(compare_all(&rows, &rows, count, true))
        });
        for (leaf, found) in leaves.iter().zip(found) {
            let found: Result<Neighbours> = found;
            let found = found?;
            for (position, &row) in leaf.iter().enumerate() {
                let offers = found.of(position).iter();
                all.offer(row, offers.map(|&(other, distance)| (leaf[other as usize] as u32, distance)));
            }
        }
        run.report("finding neighbours", tree + 1, TREES)?;
    }
    Ok(all)
}

/// Halves `rows` along the line through two of them, until the parts are leaves.
pub(super) fn split(x: &Matrix, rows: Vec<usize>, leaf_rows: usize, mut random: Random) -> Vec<Vec<usize>> {
    if rows.len() <= leaf_rows {
        return vec![rows];
    }
    let (a, b) = (x.row(rows[random.below(rows.len())]), x.row(rows[random.below(rows.len())]));
    let line: Vec<f32> = a.iter().zip(b).map(|(a, b)| a - b).collect();
    let mut along: Vec<(f32, usize)> = rows.into_iter().map(|row| (dot(x.row(row), &line), row)).collect();
    let middle = along.len() / 2;
    along.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
    let halves = [&along[..middle], &along[middle..]];
    let leaves = map_blocks(2, 1, |half| {
        let rows = halves[half.start].iter().map(|&(_, row)| row).collect();
        split(x, rows, leaf_rows, random.fork(half.start as u64))
    });
    leaves.into_iter().flatten().collect()
}
