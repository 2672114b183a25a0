//! Grows one tree, always splitting the leaf that gains most.
//!
//! A leaf with the weighted sum of targets `S` and the weight `W` is worth `‖S‖² / (W + l2)`, which is what its best
//! value takes off the penalised squared error. A split gains its children's worth less its parent's.

use std::ops::Range;

use super::{Binned, GAP, Sample};
use crate::matrix::Matrix;
use crate::random::Random;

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
    pub fn leaves_of(&self, rows: &Binned) -> Vec<usize> {
        let mut nodes = vec![0; rows.rows()];
        let mut moving = true;
        while std::mem::take(&mut moving) {
            for (row, node) in nodes.iter_mut().enumerate() {
                let Node { column, mask, child } = self.nodes[*node];
                if mask != 0 {
                    (*node, moving) = (child + (mask >> rows.column(column)[row] & 1) as usize, true);
                }
            }
        }
        let mut places = vec![0; self.nodes.len()];
        self.leaves.iter().enumerate().for_each(|(place, (node, _))| places[*node] = place);
        nodes.into_iter().map(|node| places[node]).collect()
    }
}

/// Sums over rows, four numbers at a time: their count, their weight, and then each weighted target.
type Lane = [f32; 4];

#[inline(always)]
fn add(sums: &mut [Lane], more: &[Lane]) {
    for (sum, more) in sums.iter_mut().zip(more) {
        (0..4).for_each(|at| sum[at] += more[at]);
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct Split {
    gain: f32,
    column: usize,
    mask: u64,
}

/// `ONE_LANE` says that a row's sums are one lane, so that the compiler can drop the loops over lanes.
struct Grower<'a, const ONE_LANE: bool> {
    sample: Sample<'a>,
    how: Growth,
    lanes: usize,
    /// The sums of each row that the tree is grown on.
    sums: Vec<Lane>,
    /// The targets' variance.
    noise: f32,
    histogram: Vec<Lane>,
    total: Vec<Lane>,
    left: Vec<Lane>,
    columns: Vec<usize>,
    order: Vec<(f32, u8)>,
}

/// The tree for `targets` on these `rows` of the sample, which it sorts by their leaves.
pub(super) fn grow(
    sample: Sample<'_>,
    targets: &Matrix,
    rows: &mut [usize],
    how: Growth,
    random: &mut Random,
) -> Tree {
    match targets.columns() {
        ..=2 => Grower::<true>::new(sample, targets, rows, how).grow(rows, random),
        _ => Grower::<false>::new(sample, targets, rows, how).grow(rows, random),
    }
}

impl<'a, const ONE_LANE: bool> Grower<'a, ONE_LANE> {
    fn new(sample: Sample<'a>, targets: &Matrix, rows: &[usize], how: Growth) -> Self {
        let lanes = (targets.columns() + 2).div_ceil(4);
        let (mut sums, mut squares) = (vec![[0.0; 4]; rows.len() * lanes], 0.0);
        for (sums, &row) in sums.chunks_mut(lanes).zip(rows) {
            let (sums, weight) = (sums.as_flattened_mut(), sample.weights[row]);
            (sums[0], sums[1]) = (1.0, weight);
            for (sum, target) in sums[2..].iter_mut().zip(targets.row(row)) {
                *sum = weight * target;
                squares += *sum * target;
            }
        }
        let empty = |count: usize| vec![[0.0; 4]; count * lanes];
        Self {
            sample,
            how,
            lanes,
            sums,
            noise: squares / rows.len() as f32,
            histogram: empty(64),
            total: empty(1),
            left: empty(1),
            columns: (0..sample.bins.sources.len()).collect(),
            order: Vec::new(),
        }
    }

    #[inline(always)]
    fn lanes(&self) -> usize {
        if ONE_LANE { 1 } else { self.lanes }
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
                if mask >> bins[rows[at]] & 1 == 0 {
                    rows.swap(at, middle);
                    (0..lanes).for_each(|lane| self.sums.swap(at * lanes + lane, middle * lanes + lane));
                    middle += 1;
                }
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
        self.total.fill([0.0; 4]);
        self.sums[own.clone()].chunks_exact(lanes).for_each(|sums| add(&mut self.total, sums));
        let wanted = MIN_COLUMNS.max((self.how.column_share * count as f64).ceil() as usize);
        for place in 0..count.min(2 * wanted) {
            if place >= wanted && best.gain > 0.0 {
                break;
            }
            self.columns.swap(place, place + random.below(count - place));
            let (column, mut occupied) = (self.columns[place], 0u64);
            let bins = self.sample.rows.column(column);
            for (&row, sums) in rows.iter().zip(self.sums[own.clone()].chunks_exact(lanes)) {
                let bin = usize::from(bins[row] & GAP);
                occupied |= 1 << bin;
                add(&mut self.histogram[bin * lanes..][..lanes], sums);
            }
            let (gain, mask) = match self.sample.bins.sources[column].levels {
                _ if occupied.count_ones() < 2 => (0.0, 0),
                0 => self.cut_number(occupied, random),
                _ => self.cut_category(occupied, random),
            };
            if gain > best.gain {
                best = Split { gain, column, mask };
            }
            set_bits(occupied)
                .for_each(|bin| self.histogram[usize::from(bin) * lanes..][..lanes].fill([0.0; 4]));
        }
        best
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
        let sums = |bin: u8| self.histogram[usize::from(bin) * lanes..][..lanes].as_flattened();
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
            add(left, &self.histogram[usize::from(pair[0].1) * lanes..][..lanes]);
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

#[inline]
fn set_bits(mut bits: u64) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then_some(bits.trailing_zeros() as u8);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
