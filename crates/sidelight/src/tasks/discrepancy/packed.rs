//! Tasks laid out for comparison, and blocks of discrepancies between them.

use std::borrow::Borrow;
use std::ops::Range;

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use super::separators::{ROW_BLOCK, Solver, as_lanes, count_positive, lanes_in};
use super::summary::{moments_of, triangle};
use super::{Comparison, Summary};
use crate::buffer::Buffer;
use crate::linear::{blocks, map_blocks};
use crate::matrix::Matrix;
use crate::net::transpose;
use crate::simd::Instructions;
use crate::tasks::Estimate;
use crate::{Result, Run};

/// Tasks on each side of the square that one thread does at a time: a multiple of every lane count.
const TILE: usize = 32;

/// One task's part in one fit of the classifiers: the only fit, or one of the two held-out ones.
struct TaskFit {
    moments: Vec<f32>,
    fitted_rows: usize,
    /// The rows on which errors are counted, as [`count_positive`] takes them.
    blocks: Vec<[f32; ROW_BLOCK]>,
    counted_rows: usize,
}

impl TaskFit {
    fn new(fitted: &Matrix, counted: &Matrix) -> Self {
        let mut packed = Vec::with_capacity(counted.rows().div_ceil(ROW_BLOCK) * counted.columns());
        for rows in blocks(counted.rows(), ROW_BLOCK) {
            let start = packed.len();
            packed.resize(start + counted.columns(), [f32::NAN; ROW_BLOCK]);
            for (place, row) in rows.enumerate() {
                packed[start..].iter_mut().zip(counted.row(row)).for_each(|(to, &value)| to[place] = value);
            }
        }
        let fitted_rows = fitted.rows();
        let counted_rows = counted.rows();
        Self { moments: moments_of(fitted), fitted_rows, blocks: packed, counted_rows }
    }

    fn of(summary: &Summary, estimate: Estimate, fold: usize) -> Self {
        match (summary, estimate) {
            (Summary::Rows(rows), Estimate::HeldOut) if rows.rows() > 1 => {
                let half =
                    |first: usize| rows.take_rows(&(first..rows.rows()).step_by(2).collect::<Vec<_>>());
                Self::new(&half(fold), &half(1 - fold))
            }
            (Summary::Rows(rows), Estimate::HeldOut | Estimate::Training) => Self::new(rows, rows),
            _ => {
                let moments = summary.moments();
                let fitted_rows = summary.count();
                Self { moments, fitted_rows, blocks: Vec::new(), counted_rows: 0 }
            }
        }
    }
}

/// Up to [`TILE`] tasks in one fold, and their moments side by side in lanes.
struct Tile {
    tasks: Vec<TaskFit>,
    moments: Buffer,
}

impl Tile {
    fn new(tasks: Vec<TaskFit>, lanes: usize) -> Self {
        let mut moments = Vec::new();
        for group in tasks.chunks(lanes) {
            for entry in 0..group[0].moments.len() {
                moments.extend((0..lanes).map(|lane| group[lane.min(group.len() - 1)].moments[entry]));
            }
        }
        Self { tasks, moments: Buffer::from_slice(&moments) }
    }
}

/// Tasks that are ready to be compared with others.
pub struct PackedTasks {
    arch: Arch,
    estimate: Estimate,
    /// λ for each column, then for the intercept.
    ridges: Vec<f32>,
    count: usize,
    /// By tile, then by fold.
    tiles: Vec<Vec<Tile>>,
}

struct LaneCount;

impl WithSimd for LaneCount {
    type Output = usize;

    fn with_simd<S: Simd>(self, _: S) -> usize {
        2 * S::F32_LANES
    }
}

impl PackedTasks {
    /// Lays out `summaries` for the widest vectors that this processor has.
    pub fn new(comparison: &Comparison, summaries: &[impl Borrow<Summary> + Sync]) -> Self {
        Self::for_arch(Arch::new(), comparison, summaries)
    }

    /// As [`new`](Self::new), without vector instructions. Tests hold the two against each other.
    pub fn portable(comparison: &Comparison, summaries: &[impl Borrow<Summary> + Sync]) -> Self {
        Self::for_arch(Arch::Scalar, comparison, summaries)
    }

    fn for_arch(arch: Arch, comparison: &Comparison, summaries: &[impl Borrow<Summary> + Sync]) -> Self {
        let estimate = comparison.estimate;
        let lanes = arch.dispatch(LaneCount);
        let tiles = map_blocks(summaries.len(), TILE, |tasks| {
            let tile = |fold| {
                let folds =
                    summaries[tasks.clone()].iter().map(|task| TaskFit::of(task.borrow(), estimate, fold));
                Tile::new(folds.collect(), lanes)
            };
            (0..if estimate == Estimate::HeldOut { 2 } else { 1 }).map(tile).collect()
        });
        Self { arch, estimate, ridges: comparison.ridges(), count: summaries.len(), tiles }
    }

    /// The discrepancies of these tasks (rows) to `others` (columns).
    pub fn against(&self, others: &Self, run: &Run) -> Result<Matrix> {
        let strips = map_blocks(self.tiles.len(), 1, |tile| {
            let mut strip = vec![0.0; self.tiles[tile.start][0].tasks.len() * others.count];
            self.fill_strip(tile.start, others, 0..others.tiles.len(), &mut strip, run).map(|()| strip)
        });
        Ok(Matrix::new(self.count, others.count, strips.into_iter().collect::<Result<Vec<_>>>()?.concat()))
    }

    /// Writes the discrepancies of all pairs into `matrix`, which holds zeros. Each pair is solved once.
    pub fn all_pairs(&self, matrix: &mut [f32], run: &Run) -> Result<()> {
        const ROUND: usize = 32;
        for (round, strips) in matrix.chunks_mut(ROUND * TILE * self.count).enumerate() {
            run.report("comparing tasks", round * ROUND * TILE, self.count)?;
            let strips = strips.par_chunks_mut(TILE * self.count).enumerate().with_max_len(1);
            strips.try_for_each(|(place, strip)| {
                let tile = round * ROUND + place;
                self.fill_strip(tile, self, tile..self.tiles.len(), strip, run)
            })?;
        }
        for row in 0..self.count {
            (0..row).for_each(|column| matrix[row * self.count + column] = matrix[column * self.count + row]);
        }
        run.report("comparing tasks", self.count, self.count)
    }

    fn fill_strip(
        &self,
        tile: usize,
        others: &Self,
        their_tiles: Range<usize>,
        strip: &mut [f32],
        run: &Run,
    ) -> Result<()> {
        let memory = &mut Default::default();
        for other in their_tiles {
            run.check()?;
            let folds = self.tiles[tile].len() as f32;
            for (own, theirs) in self.tiles[tile].iter().zip(&others.tiles[other]) {
                let outcomes = self.arch.dispatch(Square { own, theirs, ridges: &self.ridges, memory });
                for ((a, row), outcomes) in
                    own.tasks.iter().zip(strip.chunks_mut(others.count)).zip(&outcomes)
                {
                    for ((b, value), outcome) in
                        theirs.tasks.iter().zip(&mut row[other * TILE..]).zip(outcomes)
                    {
                        *value += self.discrepancy(a, b, outcome) / folds;
                    }
                }
            }
        }
        strip.iter_mut().for_each(|value| *value = value.clamp(0.0, 2.0));
        Ok(())
    }

    fn discrepancy(&self, a: &TaskFit, b: &TaskFit, outcome: &Outcome) -> f32 {
        if a.counted_rows > 0 && b.counted_rows > 0 {
            // 2(1 − 2e), where e is the mean of the two samples' error rates.
            let right = |count: u32, task: &TaskFit| count as f32 / task.counted_rows as f32;
            return 2.0 * (right(outcome.right[0], a) + right(outcome.right[1], b) - 1.0);
        }
        let explained = if outcome.explained.is_nan() { 1.0 } else { outcome.explained };
        let explained = explained.clamp(0.0, 0.999_999);
        if self.estimate == Estimate::Graded {
            return 2.0 * explained.sqrt();
        }
        // Two Gaussians a Mahalanobis distance Δ apart have 2(1 − 2e) = 2 erf(Δ / √8).
        let mut squared = 4.0 * explained / (1.0 - explained);
        if self.estimate == Estimate::HeldOut {
            let columns = self.ridges.len() as f32 - 1.0;
            let m = a.fitted_rows as f32;
            let n = b.fitted_rows as f32;
            squared = squared * (1.0 - columns / (m + n)).max(0.1) - columns * (1.0 / m + 1.0 / n);
        }
        let x = (squared.max(0.0) / 8.0).sqrt();
        2.0 * (x * (std::f32::consts::FRAC_2_SQRT_PI + 0.1028 * x * x)).tanh()
    }
}

/// How one pair's classifier did.
#[derive(Clone, Copy, Default)]
struct Outcome {
    /// The rows of each task that it puts strictly on their own side.
    right: [u32; 2],
    /// R² of its scores.
    explained: f32,
}

/// All pairs between two tiles.
struct Square<'a> {
    own: &'a Tile,
    theirs: &'a Tile,
    ridges: &'a [f32],
    memory: &'a mut [Buffer; 4],
}

impl WithSimd for Square<'_> {
    type Output = Vec<[Outcome; TILE]>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { own, theirs, ridges, memory: [system, by_ours, by_theirs, negated] } = self;
        let size = ridges.len();
        let lanes = 2 * S::F32_LANES;
        let mut outcomes = vec![[Outcome::default(); TILE]; TILE];
        let mut solver = Solver::<S>::new(size, system);
        let negated = lanes_in::<S>(negated, size);
        for (group, others) in as_lanes::<S>(&theirs.moments).chunks_exact(triangle(size)).enumerate() {
            let kept = lanes_in::<S>(by_ours, TILE * size).chunks_exact_mut(size);
            for ((task, outcomes), kept) in own.tasks.iter().zip(&mut outcomes).zip(kept) {
                let (separator, explained) = solver.solve(simd, &task.moments, others, ridges);
                let right = count_positive(simd, separator, &task.blocks);
                let (right, explained): (&[u32], &[f32]) =
                    (bytemuck::cast_slice(&right), bytemuck::cast_slice(&explained));
                for lane in 0..lanes {
                    outcomes[group * lanes + lane] =
                        Outcome { right: [right[lane], 0], explained: -0.5 * explained[lane] };
                }
                kept.copy_from_slice(separator);
            }
            // Their rows meet the same separators, negated and with our tasks in the lanes.
            transpose(Instructions::best(), by_ours, size * lanes, by_theirs.resize(by_ours.len()));
            let by_theirs = as_lanes::<S>(by_theirs);
            let groups = TILE / lanes;
            for (lane, task) in theirs.tasks[group * lanes..].iter().take(lanes).enumerate() {
                for (ours, outcomes) in
                    outcomes.chunks_mut(lanes).take(own.tasks.len().div_ceil(lanes)).enumerate()
                {
                    for (to, from) in
                        negated.iter_mut().zip(by_theirs[lane * groups + ours..].iter().step_by(TILE))
                    {
                        *to = [simd.neg_f32s(from[0]), simd.neg_f32s(from[1])];
                    }
                    let right = count_positive(simd, negated, &task.blocks);
                    for (outcomes, &count) in outcomes.iter_mut().zip(bytemuck::cast_slice::<_, u32>(&right))
                    {
                        outcomes[group * lanes + lane].right[1] = count;
                    }
                }
            }
        }
        outcomes
    }
}
