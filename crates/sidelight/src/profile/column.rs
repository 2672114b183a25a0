//! The distribution of one column: counts in bins of five or more rows, of gaps, and of cells that fit no bin.

use serde::{Deserialize, Serialize};

use super::ProfileSample;
use super::between_tasks::task_shares;
use super::clock::commonest;
use crate::data::limits::GROUP_ROWS;
use crate::features::{Cell, Scale};

/// The bins of one column, and about those of all. With twenty, a shift of a tenth of the rows shows at two edges.
const BINS: [usize; 2] = [4, 20];
const ALL_BINS: usize = 4096;

/// How many cells of each kind there are.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// Numbers from low to high, or the commonest levels and last all others.
    pub bins: Vec<f64>,
    pub gaps: f64,
    pub wild: f64,
    /// Of those in the bins: the unseen levels, or the numbers that are odd or outside the column's range.
    pub strays: f64,
}

impl Tally {
    /// The cells in the bins.
    pub fn present(&self) -> f64 {
        self.bins.iter().sum()
    }

    pub fn total(&self) -> f64 {
        self.present() + self.gaps + self.wild
    }

    /// What is compared for a `bin`: the cells of a level, or the numbers up to an edge.
    pub fn compared(&self, bin: usize, is_category: bool) -> f64 {
        if is_category { self.bins[bin] } else { self.bins[..=bin].iter().sum() }
    }
}

/// Quantiles of the sizes of a column's numbers other than 0, to two digits. They show its unit.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Sizes {
    /// At 1%, 50% and 99%.
    pub small: f64,
    pub median: f64,
    pub large: f64,
    /// Whether all have one sign.
    pub one_signed: bool,
}

impl Sizes {
    pub fn of(numbers: impl Iterator<Item = f64>) -> Option<Self> {
        let mut sizes: Vec<f64> = numbers.filter(|value| value.is_normal()).collect();
        let one_signed = sizes.iter().all(|value| value.signum() == sizes[0].signum());
        sizes.iter_mut().for_each(|value| *value = value.abs());
        let (last, outer) = (sizes.len().checked_sub(1)?, sizes.len() / 100);
        let [small, median, large] = [outer, last / 2, last - outer]
            .map(|at| rounded(*sizes.select_nth_unstable_by_key(at, |size| size.to_bits()).1, 2));
        Some(Self { small, median, large, one_signed })
    }
}

/// To so many significant `digits`.
pub fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().ok().filter(|short: &f64| short.is_finite()).unwrap_or(value)
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ColumnProfile {
    /// A number's bin is how many of these lie below it. A category has none.
    pub edges: Vec<f64>,
    /// The mean of the numbers in each bin.
    pub means: Vec<f64>,
    pub counts: Tally,
    /// It reaches well past the numbers that were seen.
    pub range: Option<[f64; 2]>,
    pub sizes: Option<Sizes>,
    /// For each count that is compared, the share of its variation that lies between tasks; `None` if there were none.
    pub task_shares: Option<Tally>,
    /// For dates: about the most rows of the fit that had one moment.
    pub most_tied: Option<f64>,
}

impl ColumnProfile {
    /// From the `cells` of a `sample`. The table has so many `columns`.
    pub fn fit(scale: Scale<'_>, cells: &[Cell], sample: &ProfileSample, columns: usize) -> Self {
        let copies = &sample.copies;
        let mut values: Vec<(f64, f64)> =
            cells.iter().zip(copies).filter_map(|(cell, &copies)| Some((cell.number()?, copies))).collect();
        values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut edges, mut means) = cut(&values, (ALL_BINS / columns).clamp(BINS[0], BINS[1]));
        add_odd_bins(&mut edges, &mut means, &values, cells, copies);
        let bins = if let Scale::Levels(levels) = scale { levels.common } else { edges.len() };
        let counts = Tally { bins: vec![0.0; bins + 1], ..Tally::default() };
        let mut column = Self {
            edges,
            means,
            counts: counts.clone(),
            range: None,
            sizes: None,
            task_shares: None,
            most_tied: None,
        };
        column.widen(scale, cells);
        let mut counts = counts;
        cells.iter().zip(copies).for_each(|(&cell, &copies)| column.count(cell, copies, &mut counts));
        if let Scale::Levels(levels) = scale {
            counts.strays += f64::from(levels.unseen_share) * counts.total();
        }
        let task_shares =
            task_shares(&column, cells, &sample.kinship.tasks, matches!(scale, Scale::Levels(_)));
        // A moment that one sampled row has stands for no others.
        let rows_each = sample.table_rows as f64 / copies.iter().sum::<f64>();
        let in_table = |(_, tied): (f64, f64)| rounded(1.0 + (tied - 1.0) * rows_each, 2);
        let most_tied = matches!(scale, Scale::Time(_))
            .then(|| commonest(&values).first().copied().map(in_table))
            .flatten();
        Self { counts, task_shares, most_tied, ..column }
    }

    /// Makes its range and its sizes hold these cells too.
    fn widen(&mut self, scale: Scale<'_>, cells: &[Cell]) {
        let numbers = || cells.iter().filter_map(|cell| cell.number());
        let Some((least, most)) = numbers().reduce(f64::min).zip(numbers().reduce(f64::max)) else { return };
        // Later dates are expected. The ends are rounded, so that they give no value away.
        let width = (most - least).max(1e-4 * most.abs()).max(1e-100);
        let (room, step) = (
            if matches!(scale, Scale::Time(_)) { width } else { 0.5 * width },
            10f64.powf(width.log10().floor() - 1.0),
        );
        let own = [((least - room) / step).floor() * step, ((most + room) / step).ceil() * step]
            .map(|end| end.clamp(f64::MIN, f64::MAX));
        let own = if own.iter().any(|end| end.is_nan()) { [f64::MIN, f64::MAX] } else { own };
        self.range = Some(self.range.map_or(own, |known| [known[0].min(own[0]), known[1].max(own[1])]));
        if scale == Scale::Quantity {
            self.sizes = self.sizes.into_iter().chain(Sizes::of(numbers())).reduce(|known, more| Sizes {
                small: known.small.min(more.small),
                large: known.large.max(more.large),
                one_signed: known.one_signed && more.one_signed,
                ..known
            });
        }
    }

    /// Adds cells that a model has gone on to learn from, each with this `weight`.
    pub fn extend(&mut self, scale: Scale<'_>, cells: &[Cell], weight: f64) {
        self.widen(scale, cells);
        let mut counts = self.counts.clone();
        cells.iter().for_each(|&cell| self.count(cell, weight, &mut counts));
        self.counts = counts;
        if let Some(most_tied) = &mut self.most_tied {
            let dates: Vec<(f64, f64)> =
                cells.iter().filter_map(|cell| Some((cell.number()?, 1.0))).collect();
            *most_tied = most_tied.max(commonest(&dates).first().map_or(0.0, |&(_, tied)| tied));
        }
    }

    fn bin(&self, cell: Cell) -> Option<usize> {
        let last = self.counts.bins.len() - 1;
        match cell {
            Cell::Gap | Cell::Wild => None,
            Cell::Number(value) | Cell::Odd(value) => Some(self.edges.partition_point(|&edge| edge < value)),
            Cell::Level(level) => Some(level.min(last)),
            Cell::UnseenLevel | Cell::Unread => Some(last),
        }
    }

    /// A tally of no cells, with its bins.
    pub fn empty_tally(&self) -> Tally {
        Tally { bins: vec![0.0; self.counts.bins.len()], ..Tally::default() }
    }

    /// Adds a cell with this `weight` to a `tally` that has its bins.
    #[inline]
    pub fn count(&self, cell: Cell, weight: f64, tally: &mut Tally) {
        match self.bin(cell) {
            Some(bin) => tally.bins[bin] += weight,
            None if cell == Cell::Gap => tally.gaps += weight,
            None => tally.wild += weight,
        }
        let is_outside = |value: f64| self.range.is_none_or(|[least, most]| value < least || most < value);
        if matches!(cell, Cell::UnseenLevel | Cell::Odd(_)) || cell.number().is_some_and(is_outside) {
            tally.strays += weight;
        }
    }

    /// Whether the model may get nothing from this cell, and the fit had few such.
    #[inline]
    pub fn is_unexpected(&self, cell: Cell) -> bool {
        let seen = match cell {
            Cell::Gap | Cell::Wild => self.counts.gaps + self.counts.wild,
            Cell::UnseenLevel | Cell::Odd(_) => self.counts.strays,
            _ => return false,
        };
        seen < super::RARE * self.counts.total()
    }

    pub fn is_valid(&self, scale: Scale<'_>) -> bool {
        let Tally { bins, gaps, wild, strays } = &self.counts;
        let has_bins = match scale {
            Scale::Levels(levels) => {
                (1..=levels.names.len() + 1).contains(&bins.len()) && self.edges.is_empty()
            }
            _ => bins.len() == self.edges.len() + 1,
        };
        has_bins
            && [0, bins.len()].contains(&self.means.len())
            && bins.iter().chain([gaps, wild, strays]).all(|&count| count >= 0.0)
            && self.counts.total() > 0.0
            && self.task_shares.as_ref().is_none_or(|shares| {
                let all = [&shares.bins[..], &[shares.gaps, shares.wild, shares.strays]].concat();
                shares.bins.len() == bins.len() && all.iter().all(|share| (0.0..=1.0).contains(share))
            })
    }
}

/// The edges and the means of at most about `most` bins of equal weight, given ascending values with their weights.
fn cut(values: &[(f64, f64)], most: usize) -> (Vec<f64>, Vec<f64>) {
    let weight = |values: &[(f64, f64)]| values.iter().map(|one| one.1).sum::<f64>();
    let (total, mut edges, mut means) = (weight(values), Vec::new(), Vec::new());
    let (mut left, mut rows, mut mean, mut previous) = (total, 0f64, 0.0, 0.0);
    for same in values.chunk_by(|a, b| a.0 == b.0) {
        let (value, own) = (same[0].0, weight(same));
        // A value that fills a bin by itself starts one, so that a rare flag below it is not lost.
        if rows.min(left) >= GROUP_ROWS as f64 && rows.max(own) >= total / most as f64 {
            edges.push(f64::midpoint(previous, value).min(value.next_down()));
            means.push(mean);
            rows = 0.0;
        }
        (rows, left, previous) = (rows + own, left - own, value);
        mean = (1.0 - own / rows) * mean + own / rows * value;
    }
    means.extend((total >= GROUP_ROWS as f64).then_some(mean));
    (edges, means)
}

/// Gives the odd ones among the `cells` a bin on each side of the `regular` values, if five rows have one there. Their median
/// stands for them.
fn add_odd_bins(
    edges: &mut Vec<f64>,
    means: &mut Vec<f64>,
    regular: &[(f64, f64)],
    cells: &[Cell],
    copies: &[f64],
) {
    let ([(least, _), .., (most, _)], false) = (regular, means.is_empty()) else { return };
    let middle_of = |is_on_side: &dyn Fn(f64) -> bool| {
        let odd = cells.iter().zip(copies).filter_map(|(cell, &copies)| match *cell {
            Cell::Odd(value) if is_on_side(value) => Some((value, copies)),
            _ => None,
        });
        let (mut values, copies): (Vec<f64>, Vec<f64>) = odd.unzip();
        values.sort_unstable_by(f64::total_cmp);
        (copies.iter().sum::<f64>() >= GROUP_ROWS as f64).then(|| values[values.len() / 2])
    };
    let room = 0.1 * (most - least);
    if let Some(middle) = middle_of(&|value| value < *least) {
        edges.insert(0, least - room);
        means.insert(0, rounded(middle, 4));
    }
    if let Some(middle) = middle_of(&|value| value > *most) {
        edges.push(most + room);
        means.push(rounded(middle, 4));
    }
}
