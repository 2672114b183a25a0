//! A column of levels as features: one for each common level, and one that the rare levels share.
//!
//! Past a bounded number, levels have their own feature only in the sparse view. Rare levels are not stored, unless the fit
//! may keep them. No feature is made from the labels.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::gap_mark::{missing_share, write_mark};
use super::rarity::Rarity;
use crate::data::cell::quoted;
use crate::data::{
    KnownValues, MISSING, Support, Table, ValueCounts, ValueKind, limits, usual_spellings, value_key,
};
use crate::store::Cached;
use crate::{Error, Result};

/// The dense features that the categories of one table share. A kernel or a task's own model is still cheap with so many.
const DENSE_LEVELS: usize = 512;

/// For each of the first levels, `[value is the level] − its share`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CategoryCode {
    /// The commonest first. Those past the `shares` are in the sparse view.
    pub levels: Vec<String>,
    pub shares: Vec<f32>,
    /// The position of the first level that shares the feature of the rare ones. Any level that is not stored does too.
    pub common: usize,
    /// If present, a feature is `[value is rare] − rare_share`. Otherwise an unseen level is the mean, as a gap is.
    pub rare_share: Option<f32>,
    pub missing_share: Option<f32>,
    /// The type that the levels came in.
    pub kind: ValueKind,
    /// The other ways in which the fit had a level spelled.
    pub spellings: Vec<String>,
    /// The share of rows whose level would be unknown had they been left out of the fit. About so many more fresh rows
    /// have an unknown level than the fit's own rows do (Good, 1953).
    pub barely_kept_share: f32,
    #[serde(skip)]
    pub lookup: Cached<(HashMap<String, u32>, KnownValues)>,
}

/// One level, in all its spellings.
struct Level<'a> {
    key: Cow<'a, str>,
    usual_spelling: &'a str,
    support: Support,
}

/// The levels that are more than padding, the commonest first.
fn levels_of(values: &ValueCounts) -> Vec<Level<'_>> {
    let mut supports = HashMap::<Cow<'_, str>, Support>::new();
    for (value, support) in &values.counts {
        supports.entry(value_key(value)).or_default().merge(support);
    }
    let usual = usual_spellings(values.counts.iter().map(|(value, support)| (value.as_str(), support.rows)));
    let mut levels: Vec<Level<'_>> = usual
        .into_iter()
        .map(|(key, (usual_spelling, _))| Level { support: supports[&key], key, usual_spelling })
        .collect();
    levels.sort_unstable_by(|a, b| b.support.rows.cmp(&a.support.rows).then_with(|| a.key.cmp(&b.key)));
    levels
}

fn joint_support(levels: &[Level<'_>]) -> Support {
    Support::of_all(levels.iter().map(|level| &level.support))
}

impl CategoryCode {
    /// The most dense levels for each of so many `columns`. If `rows` are held at once, they take at most half of what a fit may hold.
    pub fn dense_levels(columns: usize, rows: Option<usize>) -> usize {
        let affordable =
            rows.map_or(usize::MAX, |rows| limits::VALUES / 2 / rows.saturating_mul(columns).max(1));
        (DENSE_LEVELS / columns.max(1)).clamp(16, 256).min(affordable.max(4))
    }

    /// From the counts of a column of `rows`, with at most `max_dense` levels in the dense view.
    pub fn fit(values: &ValueCounts, rows: usize, max_dense: usize, rarity: Rarity) -> Self {
        let mut levels = levels_of(values);
        // The sort is stable, so the levels that are kept stay in their order.
        levels.sort_by_key(|level| !rarity.keeps(&level.support));
        let allowed = levels.partition_point(|level| rarity.keeps(&level.support));
        let common = levels.partition_point(|level| rarity.is_common(&level.support)).min(max_dense);
        let dense = if levels.len() <= max_dense { allowed } else { common };
        // Among many levels, one that came once will hardly come again.
        let recurring = levels[..allowed].partition_point(|level| level.support.rows > 1);
        let kept = &levels[..recurring.max(dense).min(limits::COLUMNS)];

        let share = |count: usize| count as f32 / rows as f32;
        let all = joint_support(&levels);
        let blank_rows = values.counted_rows() - all.rows;
        let rare_rows = values.rows - blank_rows - joint_support(&levels[..common]).rows;
        // A feature that only a few rows have would be a weight of their own.
        let has_rare_feature = levels.len() >= common + 2
            && (common > 0 || dense == 0)
            && rarity.keeps(&joint_support(&levels[common..]));
        let gaps = (rows - values.rows + blank_rows) as f64;
        let barely_kept =
            kept.iter().map(|level| &level.support).filter(|support| rarity.barely_keeps(support));
        let usual: HashMap<&str, &str> =
            kept.iter().map(|level| (&*level.key, level.usual_spelling)).collect();
        let is_other_spelling =
            |value: &&String| usual.get(&*value_key(value)).is_some_and(|usual| usual != value);
        Self {
            spellings: values.counts.keys().filter(is_other_spelling).cloned().collect(),
            shares: kept[..dense].iter().map(|level| share(level.support.rows)).collect(),
            levels: kept.iter().map(|level| level.usual_spelling.to_owned()).collect(),
            common,
            rare_share: has_rare_feature.then(|| share(rare_rows)),
            missing_share: missing_share(gaps, 0.0, rows).filter(|_| rarity.keeps(&all)),
            barely_kept_share: share(Support::of_all(barely_kept).rows),
            kind: values.kind,
            lookup: Cached::default(),
        }
    }

    /// Whether its dense levels have the very shares that they have among these `values` of so many `rows`.
    pub fn has_shares_of(&self, values: &ValueCounts, rows: usize) -> bool {
        let found: HashMap<_, _> =
            levels_of(values).into_iter().map(|level| (level.key, level.support.rows)).collect();
        self.levels.iter().zip(&self.shares).all(|(level, &share)| {
            found.get(&value_key(level)).is_some_and(|&count| count as f32 / rows as f32 == share)
        })
    }

    /// The number of dense features.
    pub fn width(&self) -> usize {
        self.shares.len() + usize::from(self.rare_share.is_some()) + usize::from(self.missing_share.is_some())
    }

    /// The number of sparse ones.
    pub fn sparse_width(&self) -> usize {
        self.levels.len() - self.shares.len()
    }

    fn lookup(&self) -> &(HashMap<String, u32>, KnownValues) {
        self.lookup.get_or_init(|| {
            (self.levels.iter().cloned().zip(0..).collect(), KnownValues::new(&self.levels, self.kind))
        })
    }

    /// The position of a value of this `kind` among the levels, their number if it is unseen, or [`MISSING`] if it is blank.
    pub fn position(&self, value: &str, kind: ValueKind, any_case: bool) -> u32 {
        let (exact, known) = self.lookup();
        let unseen = || if value_key(value).is_empty() { MISSING } else { self.levels.len() as u32 };
        exact
            .get(value)
            .copied()
            .or_else(|| Some(known.find(value, kind, any_case)? as u32))
            .unwrap_or_else(unseen)
    }

    /// The [`position`](Self::position) of each row's value in a column of any type.
    pub fn positions(&self, table: &Table<'_>, column: usize) -> Result<Vec<u32>> {
        let (given, any_case) = (table.as_categories(column), !table.declared(column).is_case_sensitive);
        let positions: Vec<u32> =
            given.levels().iter().map(|level| self.position(level, given.kind(), any_case)).collect();
        let is_numeric = matches!(given.kind(), ValueKind::Integer | ValueKind::Float);
        if let Some((found, known)) = given.levels().first().zip(self.levels.first()).filter(|_| is_numeric) {
            let is_rounded = |level: &String| {
                table.categories(column).is_none()
                    && level.parse::<f64>().is_ok_and(|x| x.abs() >= 2f64.powi(53))
            };
            let problem = match self.lookup().1.has_numbers() {
                false => format!(
                    "holds numbers such as {found}, but had levels such as {} in fit; give those levels",
                    quoted(known)
                ),
                true if given.levels().iter().any(is_rounded) => {
                    "has levels too large for floating point; give them as whole numbers or text".into()
                }
                true => String::new(),
            };
            if !problem.is_empty() {
                return Err(Error::Input(format!("column {} {problem}", table.describe(column))));
            }
        }
        Ok(given
            .codes()
            .iter()
            .map(|&code| positions.get(code as usize).copied().unwrap_or(MISSING))
            .collect())
    }

    /// Writes the dense features of the level at this [`position`](Self::position).
    #[inline]
    pub fn write(&self, position: u32, features: &mut [f32]) {
        let level = position as usize;
        if position == MISSING || (level == self.levels.len() && self.rare_share.is_none()) {
            features.fill(0.0);
        } else {
            let flags = (0..self.shares.len()).map(|own| own == level).chain([level >= self.common]);
            for ((feature, share), flag) in
                features.iter_mut().zip(self.shares.iter().chain(&self.rare_share)).zip(flags)
            {
                *feature = f32::from(flag) - share;
            }
        }
        write_mark(self.missing_share, position == MISSING, features);
    }

    /// The sparse feature that is 1 for the level at this position, if it has one.
    #[inline]
    pub fn sparse_feature(&self, position: u32) -> Option<u32> {
        (self.shares.len()..self.levels.len())
            .contains(&(position as usize))
            .then(|| position - self.shares.len() as u32)
    }

    /// What it does, in words.
    pub fn in_words(&self) -> Vec<String> {
        let mut parts = vec![format!("{} levels", self.levels.len())];
        parts.extend(
            (self.sparse_width() > 0).then(|| format!("{} of them kept sparse", self.sparse_width())),
        );
        parts.extend(self.rare_share.map(|_| "rare and unseen ones share a feature".into()));
        parts
    }

    /// Whether a code that was read from a file can be used.
    pub fn is_valid(&self) -> bool {
        self.shares.len() <= self.levels.len()
            && self
                .shares
                .iter()
                .chain(&self.rare_share)
                .chain([&self.barely_kept_share])
                .all(|share| (0.0..=1.0).contains(share))
    }
}
