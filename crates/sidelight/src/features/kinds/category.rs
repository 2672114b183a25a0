//! A column of levels as features: one for each common level, and one that the rare levels share.
//!
//! Past a bounded number, levels have their own feature only in the sparse view. Rare levels are not stored, unless the fit
//! may keep them. No feature is made from the labels.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::data::cell::quoted;
use crate::data::{
    Column, ColumnType, KnownValues, MISSING, Support, Table, ValueCounts, ValueKind, limits, printings,
    usual_spellings, value_key,
};
use crate::features::gap_mark::{missing_share, write_mark};
use crate::features::rarity::Rarity;
use crate::features::{
    Cell, CellFeatures, Cells, Code, Converted, Exported, ExportedSparse, Fitting, GraphInput, Kind,
    LaterCells, Levels, Preprocessor, Scale, Statistics, Subject,
};
use crate::layout::ColumnKind;
use crate::onnx::graph::{Graph, Value};
use crate::onnx::proto::{Attribute, Type};
use crate::random::Random;
use crate::store::Cached;
use crate::{Error, Result};

/// The dense features that the categories of one table share. A kernel or a task's own model is still cheap with so many.
const DENSE_LEVELS: usize = 512;
/// A gap in a graph's input, and what a runtime makes of Python's missing values. They are gaps unless they are levels.
const GRAPH_GAPS: [&str; 6] = ["", " ", "None", "nan", "<NA>", "NaT"];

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
    fn dense_levels(columns: usize, rows: Option<usize>) -> usize {
        let affordable =
            rows.map_or(usize::MAX, |rows| limits::VALUES / 2 / rows.saturating_mul(columns).max(1));
        (DENSE_LEVELS / columns.max(1)).clamp(16, 256).min(affordable.max(4))
    }

    /// From the counts of a column of `rows`, with at most `max_dense` levels in the dense view.
    fn of_values(values: &ValueCounts, rows: usize, max_dense: usize, rarity: Rarity) -> Self {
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

    fn lookup(&self) -> &(HashMap<String, u32>, KnownValues) {
        self.lookup.get_or_init(|| {
            (self.levels.iter().cloned().zip(0..).collect(), KnownValues::new(&self.levels, self.kind))
        })
    }

    /// The position of a value of this `kind` among the levels, their number if it is unseen, or [`MISSING`] if it is blank.
    fn position(&self, value: &str, kind: ValueKind, any_case: bool) -> u32 {
        let (exact, known) = self.lookup();
        let unseen = || if value_key(value).is_empty() { MISSING } else { self.levels.len() as u32 };
        exact
            .get(value)
            .copied()
            .or_else(|| Some(known.find(value, kind, any_case)? as u32))
            .unwrap_or_else(unseen)
    }

    /// The [`position`](Self::position) of each row's value in a column of any type.
    fn positions(&self, table: &Table<'_>, column: usize) -> Result<Vec<u32>> {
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
                    "holds numbers such as {found}, but had levels such as {} in training; give those levels",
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
    fn write(&self, position: u32, features: &mut [f32]) {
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

    /// In a graph, the position of each of these strings among the levels: their number for an unseen one, and one more for a gap.
    fn export_positions(&self, graph: &Graph, values: Value) -> Value {
        let unseen = self.levels.len();
        let mut keys =
            printings(&self.levels, self.kind, |value| self.lookup().1.find(value, self.kind, true));
        for other in self.spellings.iter().map(String::as_str).chain(GRAPH_GAPS) {
            let position = self.position(other, self.kind, false);
            let is_gap = position == MISSING || position as usize == unseen;
            keys.entry(other.into()).or_insert(if is_gap { unseen as i64 + 1 } else { position.into() });
        }
        let (keys, positions) = keys.into_iter().unzip();
        graph.look_up(values, Attribute::of_strings("keys_strings", keys), positions, unseen)
    }
}

impl Kind for CategoryCode {
    fn fit(column: &Fitting<'_>) -> Result<Code> {
        let max_dense = Self::dense_levels(column.table.categories, column.table.held_rows);
        let levels = column.table.statistics.levels(column.column);
        Ok(Self::of_values(levels, column.rows(), max_dense, column.rarity()).into())
    }

    fn column_type(&self) -> ColumnType {
        ColumnType::Category
    }

    fn in_words(&self) -> Vec<String> {
        let mut parts = vec![format!("{} levels", self.levels.len())];
        parts.extend(
            (self.sparse_width() > 0).then(|| format!("{} of them kept sparse", self.sparse_width())),
        );
        parts.extend(self.rare_share.map(|_| "rare and unseen ones share a feature".into()));
        parts
    }

    fn notice(&self, column: &Subject<'_>) -> Option<String> {
        let has_values = column.statistics.levels(column.column).supports().next().is_some();
        (self.levels.is_empty() && has_values).then(|| {
            format!(
                "no level of {column} recurs in five {}, so the model does not tell its levels apart; retain_rows keeps rare ones",
                column.witnesses()
            )
        })
    }

    /// Its own shares serve as its fingerprint.
    fn fingerprint(&self, _: &Statistics, _: usize) -> f64 {
        0.0
    }

    fn matches_rows(&self, statistics: &Statistics, column: usize, _: bool) -> bool {
        let found: HashMap<_, _> = levels_of(statistics.levels(column))
            .into_iter()
            .map(|level| (level.key, level.support.rows))
            .collect();
        self.levels.iter().zip(&self.shares).all(|(level, &share)| {
            found.get(&value_key(level)).is_some_and(|&count| count as f32 / statistics.rows as f32 == share)
        })
    }

    fn width(&self) -> usize {
        self.shares.len() + usize::from(self.rare_share.is_some()) + usize::from(self.missing_share.is_some())
    }

    fn layout(&self) -> Vec<(usize, ColumnKind)> {
        vec![(self.width(), ColumnKind::Category)]
    }

    fn sparse_width(&self) -> usize {
        self.levels.len() - self.shares.len()
    }

    fn missing_share(&self) -> Option<f32> {
        self.missing_share
    }

    fn convert(&self, table: &Table<'_>, column: usize) -> Result<Converted> {
        self.positions(table, column).map(Converted::Positions)
    }

    #[inline]
    fn write_row(&self, cells: Cells<'_>, row: usize, features: &mut CellFeatures<'_>) -> Result<()> {
        let position = cells.position(row);
        self.write(position, features.dense);
        if (self.shares.len()..self.levels.len()).contains(&(position as usize)) {
            features.sparse.push((position - self.shares.len() as u32, 1.0));
        }
        Ok(())
    }

    fn as_side_data(&self, side: &Table<'_>, column: usize, _: bool) -> Result<Option<Vec<Column<'static>>>> {
        Ok(Some(vec![side.as_categories(column).unified().into_owned().into()]))
    }

    fn scale(&self) -> Scale<'_> {
        Scale::Levels(Levels {
            names: &self.levels,
            shares: &self.shares,
            common: self.common,
            unseen_share: self.barely_kept_share,
        })
    }

    fn cell(&self, cells: Cells<'_>, row: usize) -> Result<Cell> {
        Ok(match cells.position(row) {
            MISSING => Cell::Gap,
            level if (level as usize) < self.levels.len() => Cell::Level(level as usize),
            _ => Cell::UnseenLevel,
        })
    }

    fn write_stand_in(&self, cell: Cell, _: &mut Random, features: &mut [f32]) {
        let position = match cell {
            Cell::Level(level) => level as u32,
            Cell::UnseenLevel => self.levels.len() as u32,
            _ => MISSING,
        };
        self.write(position, features);
    }

    fn news(&self, later: &LaterCells) -> Option<&'static str> {
        // Where rare levels share a feature, a new one is news only with enough rows for its own.
        let fewest = if self.rare_share.is_some() { limits::GROUP_ROWS } else { 1 };
        (later.unseen_level_rows >= fewest).then_some("which has new levels")
    }

    fn is_valid(&self) -> bool {
        let mut shares = self.shares.iter().chain(&self.rare_share).chain([&self.barely_kept_share]);
        self.shares.len() <= self.levels.len() && shares.all(|share| (0.0..=1.0).contains(share))
    }

    fn stores_values(&self) -> bool {
        true
    }

    fn graph_input(&self) -> GraphInput {
        GraphInput::Name
    }

    fn export(&self, graph: &Graph, values: Value) -> Exported {
        let positions = self.export_positions(graph, values);
        let unseen = self.levels.len();
        let flag =
            |operator: &str, with: Value| graph.cast(graph.op(operator, &[positions, with]), Type::Float);
        let has_value = flag("Less", graph.indices([unseen + usize::from(self.rare_share.is_some())]));
        let centred = |flags: Value, shares: &[f32]| {
            graph.op("Mul", &[graph.op("Sub", &[flags, graph.vector(shares)]), has_value])
        };
        let mut parts = Vec::new();
        if !self.shares.is_empty() {
            parts.push(centred(flag("Equal", graph.indices(0..self.shares.len())), &self.shares));
        }
        if let Some(share) = self.rare_share {
            parts.push(centred(flag("GreaterOrEqual", graph.indices([self.common])), &[share]));
        }
        if let Some(share) = self.missing_share {
            parts.push(graph.op("Sub", &[flag("Equal", graph.indices([unseen + 1])), graph.scalar(share)]));
        }
        let count = self.sparse_width();
        Exported {
            dense: (!parts.is_empty()).then(|| graph.across("Concat", &parts)),
            sparse: (count > 0).then_some(ExportedSparse::Levels {
                positions,
                dense: self.shares.len(),
                count,
            }),
        }
    }
}

impl Preprocessor {
    /// The levels of a column of categories, and otherwise none.
    pub fn levels(&self, column: usize) -> &[String] {
        if let Code::Category(code) = self.code(column) { &code.levels } else { &[] }
    }
}
