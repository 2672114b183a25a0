//! Which columns of new rows differ from those of the fit, and how.
//!
//! Each test compares one share in the two samples. By Chernoff's bound, chance gives a likelihood ratio of `G` with a probability
//! of about `exp(−G)` at most, and the false alarms are shared out among the tests (Bonferroni). With very many rows any difference
//! is beyond chance, so it must also be large enough to speak of.

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::column::rounded;
use super::{ColumnProfile, Profile, Sizes, Tally};
use crate::Result;
use crate::data::cell::quoted;
use crate::data::{Categories, ContentSample, Table};
use crate::features::{Bound, Cell, Kind, Part, Preprocessor, Scale};
use crate::linear::map_blocks;

/// The most that rows from the same table are flagged by chance.
const FALSE_ALARMS: f64 = 0.04;
/// The least share of rows that must have moved to other bins, and that must be new gaps, unseen levels or far values.
const MIN_SHIFT: f64 = 0.1;
pub const RARE: f64 = 0.02;
/// The rows that are kept whole, and the most cells in them.
const KEPT_ROWS: usize = 512;
const KEPT_CELLS: usize = 1 << 18;
/// The unseen levels of one column that are counted, and that are named.
const COUNTED_LEVELS: usize = 1000;
const NAMED_LEVELS: usize = 3;

/// How a column differs from the rows of the fit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Change {
    /// Its numbers are those of the fit times a factor.
    #[serde(rename = "units")]
    Units,
    /// It has levels that the fit did not see, or saw in too few rows to keep.
    #[serde(rename = "unseen levels")]
    UnseenLevels,
    /// It has more gaps.
    #[serde(rename = "gaps")]
    Gaps,
    /// It has values well outside those of the fit.
    #[serde(rename = "far values")]
    FarValues,
    /// Its values are the usual ones, in other proportions.
    #[serde(rename = "shift")]
    Shift,
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// One column that differs.
pub struct ColumnChange {
    pub code: usize,
    pub change: Change,
    /// The share of the rows that it touches.
    pub share: f64,
    pub words: String,
}

/// The counts of new rows, which may come in parts.
pub struct NewRows<'a> {
    profile: &'a Profile,
    preprocessor: &'a Preprocessor,
    parts: Vec<Part<'a>>,
    /// One for each part.
    columns: Vec<NewColumn>,
    task_rows: HashMap<String, f64>,
    sample: Option<ContentSample>,
    pub rows: usize,
}

#[derive(Clone)]
struct NewColumn {
    counts: Tally,
    unseen: BTreeMap<String, usize>,
}

impl<'a> NewRows<'a> {
    pub fn new(profile: &'a Profile, preprocessor: &'a Preprocessor) -> Self {
        let empty =
            |column: &ColumnProfile| NewColumn { counts: column.empty_tally(), unseen: BTreeMap::new() };
        let columns = profile.columns.iter().map(empty).collect();
        Self {
            profile,
            preprocessor,
            parts: preprocessor.parts(),
            columns,
            task_rows: HashMap::new(),
            sample: None,
            rows: 0,
        }
    }

    /// Counts some rows, which may be of these `tasks`.
    pub fn add(&mut self, rows: &Table<'_>, tasks: Option<&Categories>) -> Result<()> {
        let bound = self.preprocessor.bind(rows)?;
        let counted = map_blocks(self.columns.len(), 8, |block| {
            block.map(|at| self.counted(&bound, at)).collect::<Vec<_>>()
        });
        self.columns = counted.into_iter().flatten().collect::<Result<_>>()?;
        for (id, count) in tasks.into_iter().flat_map(|tasks| tasks.levels().iter().zip(tasks.counts())) {
            *self.task_rows.entry(id.clone()).or_default() += count as f64;
        }
        let kept = (KEPT_CELLS / self.parts.len()).clamp(32, KEPT_ROWS);
        let more = ContentSample::of(rows, None, None, None, kept);
        match &mut self.sample {
            Some(sample) => sample.merge(&more)?,
            None => self.sample = Some(more),
        }
        self.rows += rows.rows();
        Ok(())
    }

    /// The counts of the part at this position, with the `bound` rows added.
    fn counted(&self, bound: &Bound<'_>, at: usize) -> Result<NewColumn> {
        let part = &self.parts[at];
        let (mut column, mut levels) = (self.columns[at].clone(), None);
        for row in 0..bound.table().rows() {
            let cell = bound.measured_cell(part, row)?;
            self.profile.columns[at].count(cell, 1.0, &mut column.counts);
            if cell == Cell::UnseenLevel {
                let level = levels
                    .get_or_insert_with(|| bound.table().as_categories(bound.position(part)))
                    .get(row)
                    .unwrap_or_default();
                if column.unseen.len() < COUNTED_LEVELS || column.unseen.contains_key(level) {
                    *column.unseen.entry(level.to_owned()).or_default() += 1;
                }
            }
        }
        Ok(column)
    }

    /// Some of the rows, at random; `None` if there were none.
    pub fn sample(&self) -> Option<&Table<'static>> {
        self.sample.as_ref().map(|sample| &sample.rows.inputs).filter(|rows| rows.rows() > 0)
    }

    /// The columns that differ, in their order.
    pub fn changes(&self) -> Result<Vec<ColumnChange>> {
        let Some(sample) = self.sample() else { return Ok(Vec::new()) };
        let (bound, mut changes) = (self.preprocessor.bind(sample)?, Vec::new());
        let task_size = self.task_rows.values().map(|rows| rows * rows).sum::<f64>() / self.rows as f64;
        for ((part, old), new) in self.parts.iter().zip(&self.profile.columns).zip(&self.columns) {
            if part.code.scale() == Scale::Unused {
                continue;
            }
            let pair = Pair {
                code: part.code,
                old,
                new,
                numbers: quantities(&bound, part)?,
                old_rows: self.profile.sampled_rows,
                // Rows of one task are alike, so that a few tasks say little of all (Kish, 1965).
                design_effect: 1.0 + (task_size - 1.0).max(0.0) * old.task_share,
                min_evidence: (3.0 * self.columns.len() as f64 / FALSE_ALARMS).ln(),
            };
            if let Some((change, share, words)) = pair.change()? {
                changes.push((part.element, ColumnChange { code: part.column, change, share, words }));
            }
        }
        Ok(changes.chunk_by(|a, b| a.1.code == b.1.code).filter_map(|parts| self.joined(parts)).collect())
    }

    /// The change of a column, given those of its `parts`, each with its element. The one that touches most rows stands for all.
    fn joined(&self, parts: &[(Option<usize>, ColumnChange)]) -> Option<ColumnChange> {
        let (element, largest) = parts.iter().rev().max_by(|a, b| a.1.share.total_cmp(&b.1.share))?;
        let elements = self.preprocessor.codes[largest.code].elements().len();
        let place = match (element, parts.len()) {
            (None, _) => String::new(),
            (Some(element), 1) => format!("in element {element}, "),
            (Some(element), count) => {
                format!("{count} of its {elements} elements differ. In element {element}, ")
            }
        };
        Some(ColumnChange { words: place + &largest.words, ..*largest })
    }
}

/// The numbers that a `part` reads in the `bound` rows, wild ones included, if they have a unit.
fn quantities(bound: &Bound<'_>, part: &Part<'_>) -> Result<Vec<f64>> {
    if part.code.scale() != Scale::Quantity {
        return Ok(Vec::new());
    }
    let number = |row: usize| match bound.measured_cell(part, row)? {
        Cell::Number(value) => Ok(value),
        _ => bound.number(part, row),
    };
    let mut numbers = (0..bound.table().rows()).map(number).collect::<Result<Vec<f64>>>()?;
    numbers.retain(|value| !value.is_nan());
    Ok(numbers)
}

/// A change, the share of rows that it touches, and both in words.
type Finding = (Change, f64, String);

/// One column in the fit and now.
struct Pair<'a> {
    code: &'a dyn Kind,
    old: &'a ColumnProfile,
    new: &'a NewColumn,
    /// A sample of the new numbers, wild ones included.
    numbers: Vec<f64>,
    old_rows: f64,
    design_effect: f64,
    /// The logarithm of the likelihood ratio that one test needs.
    min_evidence: f64,
}

impl Pair<'_> {
    /// The plainest of its changes.
    fn change(&self) -> Result<Option<Finding>> {
        let (old, new) = (&self.old.counts, &self.new.counts);
        let (gaps, strays) =
            (self.rise(old.gaps, new.gaps), self.rise(old.strays + old.wild, new.strays + new.wild));
        let is_category = matches!(self.code.scale(), Scale::Levels(_));
        let shift = self.shift(is_category);
        let is_gross = self
            .old
            .sizes
            .map(|sizes| sizes.in_other_units(self.numbers.iter().map(|&x| Ok(x))))
            .transpose()?
            .flatten()
            .is_some();
        if let Some(factor) =
            self.factor(is_gross).filter(|_| is_gross || shift.is_some() || strays.is_some())
        {
            let times = if factor > 1.0 {
                format!("{} times", rounded(factor, 2))
            } else {
                format!("1/{} of", rounded(factor.recip(), 2))
            };
            let share = 1.0 - new.gaps / new.total();
            return Ok(Some((
                Change::Units,
                share,
                format!("its values are about {times} those in fit; check its units"),
            )));
        }
        let gaps = gaps.map(|[was, is]| {
            (
                Change::Gaps,
                is - was,
                format!("{} of its cells are empty, against {} in fit", percent(is), percent(was)),
            )
        });
        let strays = strays.map(|[was, is]| match is_category {
            true => (Change::UnseenLevels, is - was, self.unseen_in_words(is)),
            false => (
                Change::FarValues,
                is - was,
                format!("{} of its values are far outside those in fit", percent(is)),
            ),
        });
        Ok(gaps.into_iter().chain(strays).max_by(|a, b| a.1.total_cmp(&b.1)).or(shift))
    }

    /// The shares of all cells that these counts are, in the fit and now, if the second is clearly the larger.
    fn rise(&self, old: f64, new: f64) -> Option<[f64; 2]> {
        let rows = self.new.counts.total();
        let shares = [old / self.old.counts.total(), new / rows];
        // Beside a share of a half, two points are no more than a table's own drift.
        let least = RARE.max(2.0 * MIN_SHIFT * (shares[0] * (1.0 - shares[0])).max(0.0).sqrt());
        (shares[1] - shares[0] >= least && evidence(shares, [self.old_rows, rows]) > self.min_evidence)
            .then_some(shares)
    }

    /// The largest clear change in the share of one level, or of the numbers below one edge.
    fn shift(&self, is_category: bool) -> Option<Finding> {
        let (old, new) = (&self.old.counts, &self.new.counts);
        if old.present() == 0.0 || new.present() == 0.0 || self.code.scale() == Scale::Time {
            return None;
        }
        let rows = [self.old_rows * old.present() / old.total(), new.present() / self.design_effect];
        let shares = |bin: usize| {
            [old, new].map(|all| {
                all.bins[if is_category { bin } else { 0 }..=bin].iter().sum::<f64>() / all.present()
            })
        };
        let (size, tests) = (|shares: [f64; 2]| (shares[1] - shares[0]).abs(), old.bins.len() as f64);
        let clear = (0..old.bins.len()).map(|bin| (bin, shares(bin))).filter(|&(_, shares)| {
            size(shares) >= MIN_SHIFT && evidence(shares, rows) > self.min_evidence + tests.ln()
        });
        let (bin, [was, is]) = clear.max_by(|a, b| size(a.1).total_cmp(&size(b.1)))?;
        let edge = || rounded(self.old.edges.get(bin).copied().unwrap_or_default(), 4);
        let what = match self.code.scale() {
            Scale::Levels(levels) if bin + 1 < old.bins.len() => {
                format!("its values are {}", quoted(&levels.names[bin]))
            }
            Scale::Levels(_) => "its values are rare levels".into(),
            _ => self.code.below_in_words(edge()),
        };
        Some((
            Change::Shift,
            size([was, is]),
            format!("{} of {what}, against {} in fit", percent(is), percent(was)),
        ))
    }

    /// The factor that takes the old numbers to the new. Unless it `is_gross`, undoing it must bring back the old distribution.
    fn factor(&self, is_gross: bool) -> Option<f64> {
        let factor = Sizes::of(self.numbers.iter().copied())?.median / self.old.sizes?.median;
        let (old, mut undone) = (&self.old.counts, self.old.empty_tally());
        self.numbers.iter().for_each(|value| self.old.count(Cell::Number(value / factor), 1.0, &mut undone));
        let below = |all: &Tally, bin: usize| all.bins[..=bin].iter().sum::<f64>() / all.present();
        let distance =
            (0..old.bins.len()).map(|bin| (below(old, bin) - below(&undone, bin)).abs()).fold(0.0, f64::max);
        // Kolmogorov's statistic stays below the second term 95 times in 100.
        let is_restored = old.bins.len() > 2 && distance < 0.5 * MIN_SHIFT + 1.36 / undone.present().sqrt();
        (factor.is_normal() && (is_gross || (is_restored && factor.max(factor.recip()) >= 1.5)))
            .then_some(factor)
    }

    fn unseen_in_words(&self, share: f64) -> String {
        let mut levels: Vec<_> = self.new.unseen.iter().collect();
        levels.sort_by_key(|(_, rows)| std::cmp::Reverse(**rows));
        let named: Vec<String> = levels.iter().take(NAMED_LEVELS).map(|(level, _)| quoted(level)).collect();
        let more = if levels.len() > NAMED_LEVELS { " and others" } else { "" };
        let mut words = format!(
            "{} of its values are levels that fit did not see or keep: {}{more}",
            percent(share),
            named.join(", ")
        );
        let (old, new) = (&self.old.counts, &self.new.counts);
        // A level that was expected five times is absent by chance less than once in a hundred.
        let is_gone = |&bin: &usize| new.bins[bin] == 0.0 && old.bins[bin] / old.total() * new.total() >= 5.0;
        if let (Scale::Levels(known), Some(bin)) = (self.code.scale(), (0..old.bins.len() - 1).find(is_gone))
        {
            words += &format!(". {} has gone, so it may have been renamed", quoted(&known.names[bin]));
        }
        words
    }
}

/// The logarithm of the likelihood ratio for two samples of these many `rows` having their own `shares`, against one share.
fn evidence(shares: [f64; 2], rows: [f64; 2]) -> f64 {
    let pooled = (shares[0] * rows[0] + shares[1] * rows[1]) / (rows[0] + rows[1]);
    let term = |own: f64, all: f64| if own > 0.0 && all > 0.0 { own * (own / all).ln() } else { 0.0 };
    shares
        .iter()
        .zip(rows)
        .map(|(&share, rows)| rows * (term(share, pooled) + term(1.0 - share, 1.0 - pooled)))
        .sum()
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}
