//! How one column of new rows differs from that of the fit.
//!
//! Each test compares one share in the two samples. By Chernoff's bound, chance gives a likelihood ratio of `G` with a probability
//! of about `exp(−G)` at most, and the false alarms are shared out among the tests (Bonferroni). With very many rows any difference
//! is beyond chance, so it must also be large enough to speak of.

use std::collections::BTreeMap;

use serde::Serialize;

use super::clock::stopped_clock;
use super::column::rounded;
use super::{ColumnProfile, Sizes, Tally};
use crate::Result;
use crate::data::cell::quoted;
use crate::data::limits::GROUP_ROWS;
use crate::features::{Cell, Kind, Scale};

/// The least change that is worth reporting: in a share of a half, and in one of almost none.
pub const MIN_SHIFT: f64 = 0.1;
pub const RARE: f64 = 0.02;
/// The unseen levels that a message names.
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
    /// Its dates or times of day stand still.
    #[serde(rename = "stopped clock")]
    StoppedClock,
    /// It no longer goes with the other columns as it did, though alone it may look the same.
    #[serde(rename = "relations")]
    Relations,
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The counts of one column of the new rows.
#[derive(Clone)]
pub struct NewColumn {
    pub counts: Tally,
    pub unseen: BTreeMap<String, usize>,
}

/// A change, the share of rows that it touches, and both in words.
pub type Finding = (Change, f64, String);

/// One column in the fit and now.
pub struct Pair<'a> {
    pub code: &'a dyn Kind,
    pub old: &'a ColumnProfile,
    pub new: &'a NewColumn,
    /// A sample of the new numbers, wild ones included, each with the rows that have it.
    pub numbers: Vec<(f64, f64)>,
    /// The rows of the fit, and the independent ones that its counts are worth.
    pub table_rows: f64,
    pub old_rows: f64,
    /// The new rows in the task of an average new row; 0 if they have no tasks.
    pub task_size: f64,
    /// The logarithm of the likelihood ratio that one test needs.
    pub min_evidence: f64,
}

impl Pair<'_> {
    /// The plainest of its changes.
    pub fn change(&self) -> Result<Option<Finding>> {
        let new = &self.new.counts;
        let gaps = self.rise(|tally| tally.gaps, self.old_rows);
        let strays = self.rise(|tally| tally.strays + tally.wild, self.rows_behind_strays());
        let is_category = matches!(self.code.scale(), Scale::Levels(_));
        let shift = self.shift(is_category);
        let is_gross = self
            .old
            .sizes
            .map(|sizes| sizes.in_other_units(self.values().map(Ok)))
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
                format!(
                    "its {} are about {times} those in training; check its units",
                    self.code.measures_in_words()
                ),
            )));
        }
        let gaps = gaps.map(|[was, is]| {
            (
                Change::Gaps,
                is - was,
                format!("{} of its values are missing, against {} in training", percent(is), percent(was)),
            )
        });
        let strays = strays.map(|[was, is]| match is_category {
            true => (Change::UnseenLevels, is - was, self.unseen_in_words(is)),
            false => (
                Change::FarValues,
                is - was,
                format!(
                    "{} of its {} are far outside those in training",
                    percent(is),
                    self.code.measures_in_words()
                ),
            ),
        });
        let stopped =
            stopped_clock(self.code.scale(), self.old, &self.numbers, [self.table_rows, new.present()]);
        Ok(gaps.into_iter().chain(strays).max_by(|a, b| a.1.total_cmp(&b.1)).or(stopped).or(shift))
    }

    fn values(&self) -> impl Iterator<Item = f64> {
        self.numbers.iter().map(|number| number.0)
    }

    /// How many new rows are worth one independent row, for the share that `of` picks from a tally. Rows of one task are alike,
    /// so that a few tasks say little of all (Kish, 1965).
    fn design_effect(&self, of: impl Fn(&Tally) -> f64) -> f64 {
        1.0 + (self.task_size - 1.0).max(0.0) * self.old.task_shares.as_ref().map_or(0.0, of)
    }

    /// The rows that the fit's share of strays is worth. A level is kept or dropped with all its rows, so for Poisson counts
    /// the variance of that share is greater by five times the share of the levels that were barely kept.
    fn rows_behind_strays(&self) -> f64 {
        let Scale::Levels(levels) = self.code.scale() else { return self.old_rows };
        let share = self.old.counts.strays / self.old.counts.total();
        let variance = (share * (1.0 - share)).max(self.old_rows.recip());
        self.old_rows * variance / (variance + GROUP_ROWS as f64 * f64::from(levels.unseen_share))
    }

    /// The shares of all cells that `of` counts, in the fit's `old_rows` and now, if the second is clearly the larger.
    fn rise(&self, of: fn(&Tally) -> f64, old_rows: f64) -> Option<[f64; 2]> {
        let shares = [&self.old.counts, &self.new.counts].map(|tally| of(tally) / tally.total());
        let rows = [old_rows, self.new.counts.total() / self.design_effect(of)];
        (shares[1] > shares[0] && is_large(shares) && evidence(shares, rows) > self.min_evidence)
            .then_some(shares)
    }

    /// The largest clear change in the share of one level, or of the numbers below one edge.
    fn shift(&self, is_category: bool) -> Option<Finding> {
        let (old, new) = (&self.old.counts, &self.new.counts);
        if old.present() == 0.0 || new.present() == 0.0 || matches!(self.code.scale(), Scale::Time(_)) {
            return None;
        }
        let shares = |bin: usize| [old, new].map(|all| all.compared(bin, is_category) / all.present());
        // All numbers are in or below the last bin. The last of a category has the levels that happened to be rare in the
        // fit, and so is fuller in any other sample.
        let tests = old.bins.len() - 1;
        let is_clear = |&(bin, shares): &(usize, [f64; 2])| {
            let new_rows = new.present() / self.design_effect(|tally| tally.bins[bin]);
            let rows = [self.old_rows * old.present() / old.total(), new_rows];
            is_large(shares) && evidence(shares, rows) > self.min_evidence + (tests as f64).ln()
        };
        let size = |shares: [f64; 2]| (shares[1] - shares[0]).abs();
        let clear = (0..tests).map(|bin| (bin, shares(bin))).filter(is_clear);
        let (bin, [was, is]) = clear.max_by(|a, b| size(a.1).total_cmp(&size(b.1)))?;
        let edge = || rounded(self.old.edges.get(bin).copied().unwrap_or_default(), 4);
        let what = match self.code.scale() {
            Scale::Levels(levels) => format!("its values are {}", quoted(&levels.names[bin])),
            _ => self.code.below_in_words(edge()),
        };
        Some((
            Change::Shift,
            size([was, is]),
            format!("{} of {what}, against {} in training", percent(is), percent(was)),
        ))
    }

    /// The factor that takes the old numbers to the new. Unless it `is_gross`, undoing it must bring back the old distribution.
    fn factor(&self, is_gross: bool) -> Option<f64> {
        let factor = Sizes::of(self.values())?.median / self.old.sizes?.median;
        let (old, mut undone) = (&self.old.counts, self.old.empty_tally());
        self.values().for_each(|value| self.old.count(Cell::Number(value / factor), 1.0, &mut undone));
        let below = |all: &Tally, bin: usize| all.compared(bin, false) / all.present();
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
            "{} of its values are levels that were unseen or rare in training: {}{more}",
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

/// Whether a share has changed by more than a table's own drift, which goes with the standard deviation of one row.
fn is_large([was, is]: [f64; 2]) -> bool {
    let deviation = (was * (1.0 - was)).max(0.0).sqrt();
    (is - was).abs() >= RARE.max(2.0 * MIN_SHIFT * deviation)
}

/// The logarithm of the likelihood ratio for two samples of these many `rows` having their own `shares`, against one share.
pub(super) fn evidence(shares: [f64; 2], rows: [f64; 2]) -> f64 {
    let pooled = (shares[0] * rows[0] + shares[1] * rows[1]) / (rows[0] + rows[1]);
    let term = |own: f64, all: f64| if own > 0.0 && all > 0.0 { own * (own / all).ln() } else { 0.0 };
    shares
        .iter()
        .zip(rows)
        .map(|(&share, rows)| rows * (term(share, pooled) + term(1.0 - share, 1.0 - pooled)))
        .sum()
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}
