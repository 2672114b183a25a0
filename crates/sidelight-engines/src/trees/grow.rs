//! Grows one tree, always splitting the leaf that gains most.
//!
//! A leaf with the weighted sum of targets `S` and the weight `W` is worth `‖S‖² / (W + l2)`, which is what its best
//! value takes off the penalised squared error. A split gains its children's worth less its parent's.

use std::ops::Range;

use super::{Binned, GAP, Sample};
use crate::matrix::View;
use crate::random::Random;
use crate::simd::{Instructions, set_bits};

/// The fewest columns that a split chooses among. With fewer, one that needs two columns together is seldom found.
const MIN_COLUMNS: usize = 4;

/// Ordering `k` levels by their means and cutting them in two gains about `2/π` of the noise's variance for each, from
/// noise alone. That is taken off, or a column of many levels would win by luck.
const LUCK_PER_LEVEL: f32 = std::f32::consts::FRAC_2_PI;

/// The shape of a tree.
#[derive(Debug, Clone, Copy)]
pub(super) struct Growth {
    pub max_leaves: usize,
    pub min_rows: usize,
    /// The share of the columns that each split chooses among.
    pub column_share: f64,
    pub l2: f32,
    /// Whether each column offers one cut at random, in place of its best.
    pub random_cuts: bool,
}

/// A row goes to `child + (mask >> bin & 1)`. A leaf is its own child.
#[derive(Debug, Clone, Copy)]
pub(super) struct Node {
    pub column: usize,
    pub mask: u64,
    pub child: usize,
}

pub(super) struct Tree {
    pub nodes: Vec<Node>,
    /// Each leaf's node, and where its rows are among those that the tree was grown on.
    pub leaves: Vec<(usize, Range<usize>)>,
}

impl Tree {
    /// The position among its leaves of the one that each of all `rows` reaches.
    pub fn leaves_of(&self, rows: &Binned) -> Vec<u32> {
        // A node is known by its first leaf. Parents come before their children, so each split is one pass in vector lanes.
        let mut names = vec![0; self.nodes.len()];
        self.leaves.iter().zip(0..).for_each(|((node, _), place)| names[*node] = place);
        let splits = || self.nodes.iter().enumerate().filter(|(_, node)| node.mask != 0);
        splits().rev().for_each(|(at, node)| names[at] = names[node.child]);
        let mut leaves = vec![names[0]; rows.rows()];
        Instructions::best().compile(
            #[inline(always)]
            || {
                for (at, &Node { column, mask, child }) in splits() {
                    let (own, second, low, high) =
                        (names[at], names[child + 1], mask as u32, (mask >> 32) as u32);
                    for (leaf, &bin) in leaves.iter_mut().zip(rows.column(column)) {
                        let goes = (if bin < 32 { low } else { high }) >> (bin & 31) & 1 == 1;
                        *leaf = if goes & (*leaf == own) { second } else { *leaf };
                    }
                }
            },
        );
        leaves
    }
}

/// Sums over rows, four numbers at a time: their count, their weight, and then each weighted target.
type Lane = [f32; 4];

#[inline(always)]
fn add(sums: &mut [Lane], more: &[Lane]) {
    for (sum, more) in sums.iter_mut().zip(more) {
        *sum = [sum[0] + more[0], sum[1] + more[1], sum[2] + more[2], sum[3] + more[3]];
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Split {
    gain: f32,
    column: usize,
    mask: u64,
}

/// Columns whose histograms are filled in one pass over the rows. Neighbouring rows often share a bin, and with one column each
/// addition would wait for the one before.
const BATCH: usize = 4;

/// `LANES` is the lanes of a row's sums, so that the compiler can unroll the loops over them; or 0 for any number.
struct Grower<'a, const LANES: usize> {
    sample: Sample<'a>,
    how: Growth,
    lanes: usize,
    instructions: Instructions,
    /// The sums of each row that the tree is grown on.
    sums: Vec<Lane>,
    /// The targets' variance.
    noise: f32,
    /// Those of a batch of columns. The first is the one being cut.
    histograms: [Vec<Lane>; BATCH],
    total: Vec<Lane>,
    left: Vec<Lane>,
    columns: Vec<usize>,
    order: Vec<(f32, u8)>,
}

/// The tree for `targets` on these `rows` of the sample, which it sorts by their leaves.
pub(super) fn grow(
    sample: Sample<'_>,
    targets: View<'_>,
    rows: &mut [usize],
    how: Growth,
    random: &mut Random,
) -> Tree {
    match targets.columns() {
        ..=2 => Grower::<1>::new(sample, targets, rows, how).grow(rows, random),
        3..=6 => Grower::<2>::new(sample, targets, rows, how).grow(rows, random),
        _ => Grower::<0>::new(sample, targets, rows, how).grow(rows, random),
    }
}

impl<'a, const LANES: usize> Grower<'a, LANES> {
    fn new(sample: Sample<'a>, targets: View<'_>, rows: &[usize], how: Growth) -> Self {
        let lanes = (targets.columns() + 2).div_ceil(4);
        let (mut sums, mut squares) = (vec![[0.0; 4]; rows.len() * lanes], 0.0);
        for (sums, &row) in sums.chunks_mut(lanes).zip(rows) {
            let (sums, weight) = (sums.as_flattened_mut(), sample.weights[row]);
            (sums[0], sums[1]) = (1.0, weight);
            let mut own = 0.0;
            for (sum, target) in sums[2..].iter_mut().zip(targets.0.row(row).iter()) {
                *sum = weight * target;
                own += *sum * target;
            }
            squares += own;
        }
        let empty = |count: usize| vec![[0.0; 4]; count * lanes];
        Self {
            sample,
            how,
            lanes,
            instructions: Instructions::best(),
            sums,
            noise: squares / rows.len() as f32,
            histograms: std::array::from_fn(|_| empty(64)),
            total: empty(1),
            left: empty(1),
            columns: (0..sample.bins.sources.len()).collect(),
            order: Vec::with_capacity(64),
        }
    }

    #[inline(always)]
    fn lanes(&self) -> usize {
        if LANES > 0 { LANES } else { self.lanes }
    }

    fn grow(mut self, rows: &mut [usize], random: &mut Random) -> Tree {
        let leaf = |node: usize| Node { column: 0, mask: 0, child: node };
        let mut tree = Tree { nodes: vec![leaf(0)], leaves: vec![(0, 0..rows.len())] };
        let mut splits = vec![self.best_split(rows, 0..rows.len(), random)];
        while tree.leaves.len() < self.how.max_leaves {
            let best = (0..splits.len()).max_by(|&a, &b| splits[a].gain.total_cmp(&splits[b].gain));
            let Some(place) = best.filter(|&place| splits[place].gain > 0.0) else { break };
            let (Split { column, mask, .. }, (node, range)) =
                (splits.swap_remove(place), tree.leaves.swap_remove(place));
            let (bins, lanes, mut middle) = (self.sample.rows.column(column), self.lanes(), range.start);
            for at in range.clone() {
                // Swapping two rows that both go second does no harm, and saves a branch that cannot be foreseen.
                let goes_first = mask >> bins[rows[at]] & 1 == 0;
                rows.swap(at, middle);
                (0..lanes).for_each(|lane| self.sums.swap(at * lanes + lane, middle * lanes + lane));
                middle += usize::from(goes_first);
            }
            tree.nodes[node] = Node { column, mask, child: tree.nodes.len() };
            let is_last = tree.leaves.len() + 2 == self.how.max_leaves;
            for range in [range.start..middle, middle..range.end] {
                splits.push(if is_last {
                    Split::default()
                } else {
                    self.best_split(rows, range.clone(), random)
                });
                tree.leaves.push((tree.nodes.len(), range));
                tree.nodes.push(leaf(tree.nodes.len()));
            }
        }
        tree
    }

    /// Among a random share of the columns, or among more if none of those can be cut.
    fn best_split(&mut self, rows: &[usize], range: Range<usize>, random: &mut Random) -> Split {
        let (lanes, count, mut best) = (self.lanes(), self.columns.len(), Split::default());
        if range.len() < 2 * self.how.min_rows {
            return best;
        }
        let (rows, own) = (&rows[range.clone()], range.start * lanes..range.end * lanes);
        let wanted = MIN_COLUMNS.max((self.how.column_share * count as f64).ceil() as usize).min(count);
        let mut done = 0;
        while done < if best.gain > 0.0 { wanted } else { count.min(2 * wanted) } {
            let left = if done < wanted { wanted } else { count.min(2 * wanted) } - done;
            let size = if left >= BATCH { BATCH } else { left.min(2) };
            (done..done + size)
                .for_each(|place| self.columns.swap(place, place + random.below(count - place)));
            let occupied = match size {
                BATCH => self.fill::<BATCH>(done, rows, own.clone()),
                2 => self.fill::<2>(done, rows, own.clone()),
                _ => self.fill::<1>(done, rows, own.clone()),
            };
            for (place, occupied) in occupied.into_iter().enumerate().take(size) {
                self.histograms.swap(0, place);
                let (column, bins) = (self.columns[done + place], || set_bits(occupied).map(usize::from));
                if done + place == 0 {
                    self.total.fill([0.0; 4]);
                    bins().for_each(|bin| add(&mut self.total, &self.histograms[0][bin * lanes..][..lanes]));
                }
                let (gain, mask) = match self.sample.bins.sources[column].levels {
                    _ if occupied.count_ones() < 2 => (0.0, 0),
                    0 => self.cut_number(occupied, random),
                    _ => self.cut_category(occupied, random),
                };
                if gain > best.gain {
                    best = Split { gain, column, mask };
                }
                bins().for_each(|bin| self.histograms[0][bin * lanes..][..lanes].fill([0.0; 4]));
            }
            done += size;
        }
        best
    }

    /// Adds the `rows`, which have these `sums`, to the histograms of `SIZE` columns from the `first`. Returns the bins that each has.
    fn fill<const SIZE: usize>(&mut self, first: usize, rows: &[usize], sums: Range<usize>) -> [u64; BATCH] {
        let Self { sample, lanes, instructions, histograms, columns, .. } = self;
        let sums = &self.sums[sums];
        instructions.compile(
            #[inline(always)]
            || {
                let (lanes, mut occupied) = (if LANES > 0 { LANES } else { *lanes }, [0; BATCH]);
                let bins: [&[u8]; SIZE] = std::array::from_fn(|at| sample.rows.column(columns[first + at]));
                let histograms = histograms.each_mut().map(|all| &mut all[..64 * lanes]);
                for (&row, sums) in rows.iter().zip(sums.chunks_exact(lanes)) {
                    for at in 0..SIZE {
                        let bin = usize::from(bins[at][row] & GAP);
                        occupied[at] |= 1 << bin;
                        add(&mut histograms[at][bin * lanes..][..lanes], sums);
                    }
                }
                occupied
            },
        )
    }

    /// The gain and the mask. Gaps take the better side, or if there are none here, the heavier.
    fn cut_number(&mut self, occupied: u64, random: &mut Random) -> (f32, u64) {
        let gap = 1u64 << GAP;
        self.order.clear();
        self.order.extend(set_bits(occupied).map(|bin| (0.0, bin)));
        let above =
            |order: &[(f32, u8)], cut: usize| u64::MAX << (order[cut - 1].1 + order[cut].1).div_ceil(2);
        let (gain, cut, right_is_heavier) = self.best_cut(random);
        let mask = if cut == 0 { 0 } else { above(&self.order, cut) };
        if occupied & gap == 0 {
            return (gain, if right_is_heavier { mask } else { mask & !gap });
        }
        // Where gaps alone go right, so does no number, however large.
        let mask = if cut + 1 == self.order.len() { gap } else { mask };
        self.order.rotate_right(1);
        match self.best_cut(random) {
            (other, cut @ 2.., _) if other > gain => (other, above(&self.order, cut) & !gap),
            _ => (gain, mask),
        }
    }

    /// The levels are ordered along the direction in which one of them differs most from the rest. Those with too few rows to
    /// tell count as average, and those with none take the heavier side.
    fn cut_category(&mut self, occupied: u64, random: &mut Random) -> (f32, u64) {
        let (lanes, total, min_rows) = (self.lanes(), self.total.as_flattened(), self.how.min_rows as f32);
        let sums = |bin: u8| self.histograms[0][usize::from(bin) * lanes..][..lanes].as_flattened();
        let excess = |bin: u8| {
            let own = sums(bin);
            own[2..].iter().zip(&total[2..]).map(move |(sum, all)| sum - all * own[1] / total[1])
        };
        let along = |a: u8, b: u8| {
            excess(a).zip(excess(b)).map(|(a, b)| a * b).sum::<f32>() / (sums(a)[1] + min_rows)
        };
        let common = || set_bits(occupied).filter(|&bin| sums(bin)[0] >= min_rows);
        let Some(lead) = common().max_by(|&a, &b| along(a, a).total_cmp(&along(b, b))) else {
            return (0.0, 0);
        };
        let luck = LUCK_PER_LEVEL * self.noise * common().count().saturating_sub(2) as f32;
        let place = |bin: u8| (if sums(bin)[0] >= min_rows { along(bin, lead) } else { 0.0 }, bin);
        self.order.clear();
        self.order.extend(set_bits(occupied).map(place));
        self.order.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (gain, cut, right_is_heavier) = self.best_cut(random);
        let right = self.order[cut..].iter().fold(0, |mask, (_, bin)| mask | 1 << bin);
        (gain - luck, if right_is_heavier { right | !occupied } else { right })
    }

    /// The gain of the best cut through `order`, the bins before it, and whether more weight follows it. No cut parts two levels
    /// that count as average.
    fn best_cut(&mut self, random: &mut Random) -> (f32, usize, bool) {
        let (lanes, Growth { min_rows, l2, random_cuts, .. }) = (self.lanes(), self.how);
        let (total, min_rows) = (self.total[..lanes].as_flattened(), min_rows as f32);
        let is_category = self.order.iter().any(|(place, _)| *place != 0.0);
        // A random cut is the first that has this many rows before it.
        let fewest = if random_cuts {
            min_rows + random.uniform() as f32 * (total[0] - 2.0 * min_rows)
        } else {
            total[0]
        };
        let (left, mut best) = (&mut self.left[..lanes], (0.0, 0, false));
        left.fill([0.0; 4]);
        for (cut, pair) in (1..).zip(self.order.windows(2)) {
            add(left, &self.histograms[0][usize::from(pair[0].1) * lanes..][..lanes]);
            let left = left.as_flattened();
            if total[0] - left[0] < min_rows {
                break;
            }
            if left[0] < min_rows || (is_category && pair[0].0 == pair[1].0) {
                continue;
            }
            let (mut before, mut after) = (0.0, 0.0);
            for (sum, all) in left[2..].iter().zip(&total[2..]) {
                before += sum * sum;
                after += (all - sum) * (all - sum);
            }
            let rest = (total[1] - left[1]).max(0.0);
            let worth = before / (left[1] + l2) + after / (rest + l2);
            if worth > best.0 || random_cuts {
                best = (worth, cut, rest > left[1]);
            }
            if left[0] >= fewest {
                break;
            }
        }
        let whole = total[2..].iter().map(|sum| sum * sum).sum::<f32>() / (total[1] + l2);
        (best.0 - whole, best.1, best.2)
    }
}
