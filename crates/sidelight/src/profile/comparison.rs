//! Counts the cells of new rows, and finds the columns that differ from those of the fit.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::broken_relations::{BrokenRelations, RelationTest};
use super::difference::{Change, NewColumn, Pair, percent};
use super::{ColumnProfile, Profile, effective_count};
use crate::data::{Categories, ContentSample, Table};
use crate::features::{Bound, Cell, Part, Preprocessor, Scale};
use crate::linear::map_blocks;
use crate::matrix::Matrix;
use crate::{Result, Run};

/// The most that rows from the same table are flagged by chance.
const FALSE_ALARMS: f64 = 0.04;
/// The rows that are kept whole, and the most cells in them.
const KEPT_ROWS: usize = 512;
const KEPT_CELLS: usize = 1 << 18;
/// The unseen levels of one column that are counted.
const COUNTED_LEVELS: usize = 1000;
/// The further columns that the words of a change in relations name.
const NAMED_COLUMNS: usize = 3;

/// One column that differs.
pub struct ColumnChange {
    pub code: usize,
    pub change: Change,
    /// The share of the rows that it touches.
    pub share: f64,
    pub words: String,
}

/// Columns that no longer go together.
pub struct RelationChange {
    /// The codes that are chiefly involved, the worst first.
    pub codes: Vec<usize>,
    /// The share of the rows in which it shows.
    pub share: f64,
    /// Of the first code.
    pub words: String,
    /// The dense features of some different rows, and the copies of each.
    pub given: Matrix,
    pub copies: Vec<f64>,
    /// Their features without the change, for each way to account for it.
    pub mended: Vec<Matrix>,
}

/// All that differs.
#[derive(Default)]
pub struct Changes {
    /// In the order of the columns.
    pub columns: Vec<ColumnChange>,
    /// What those do not explain.
    pub relations: Option<RelationChange>,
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
        let kept = (KEPT_CELLS / self.preprocessor.cells_per_row()).clamp(32, KEPT_ROWS);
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

    /// How the rows differ from those of the fit.
    pub fn changes(&self, run: &Run) -> Result<Changes> {
        let Some(sample) = self.sample() else { return Ok(Changes::default()) };
        let bound = self.preprocessor.bind(sample)?.reporting(sample.rows(), run);
        run.install(|| {
            let features = bound.features(sample.rows(), |row| row)?;
            let columns = self.changes_in_columns(&bound, &features)?;
            let relations = self.change_in_relations(&features, &columns, run)?;
            Ok(Changes { columns, relations })
        })
    }

    /// How many rows each of the sample stands for.
    fn copies(&self) -> &[u64] {
        self.sample.as_ref().map_or(&[], |sample| &sample.copies)
    }

    /// The rows in the task of an average row; 0 if they have no tasks.
    fn task_size(&self) -> f64 {
        self.task_rows.values().map(|rows| rows * rows).sum::<f64>() / self.rows as f64
    }

    /// The columns that differ, in their order, given the `bound` sample and its `features`.
    fn changes_in_columns(&self, bound: &Bound<'_>, features: &Matrix) -> Result<Vec<ColumnChange>> {
        let mut changes = Vec::new();
        let task_size = self.task_size();
        let mut in_blocks = self.changes_in_blocks(bound, features)?;
        for ((part, old), new) in self.parts.iter().zip(&self.profile.columns).zip(&self.columns) {
            if part.code.scale() == Scale::Unused {
                continue;
            }
            let pair = Pair {
                code: part.code,
                old,
                new,
                numbers: numbers(bound, part, self.copies())?,
                table_rows: self.profile.rows as f64,
                old_rows: self.profile.sampled_rows,
                task_size,
                min_evidence: (3.0 * self.columns.len() as f64 / FALSE_ALARMS).ln(),
            };
            if let Some((change, share, words)) = pair.change()? {
                changes.push((part.element, ColumnChange { code: part.column, change, share, words }));
            } else {
                changes.extend(in_blocks.remove(&part.column).map(|change| (None, change)));
            }
        }
        Ok(changes.chunk_by(|a, b| a.1.code == b.1.code).filter_map(|parts| self.joined(parts)).collect())
    }

    /// The change in how the columns go together, in a sample with these `features`, beyond what the changed `columns` explain.
    fn change_in_relations(
        &self,
        features: &Matrix,
        columns: &[ColumnChange],
        run: &Run,
    ) -> Result<Option<RelationChange>> {
        let (Some(novelty), Some(relations)) = (&self.profile.novelty, &self.profile.relations) else {
            return Ok(None);
        };
        let timeless = self.preprocessor.timeless_features();
        let copies: Vec<f64> = self.copies().iter().map(|&copies| copies as f64).collect();
        let rows = effective_count(copies.iter().copied());
        let centre: Vec<f32> =
            timeless.iter().map(|&feature| self.profile.background.centre[feature]).collect();
        let test = RelationTest {
            preprocessor: self.preprocessor,
            novelty,
            relations,
            centre: &centre,
            features: &features.take_columns(&timeless),
            copies: &copies,
            rows,
            task_size: self.task_size() * rows / self.rows as f64,
            run,
        };
        let changed: HashSet<usize> = columns.iter().map(|change| change.code).collect();
        let explained: Vec<usize> =
            (0..self.parts.len()).filter(|&part| changed.contains(&self.parts[part].column)).collect();
        let Some(BrokenRelations { parts, share, given, mended }) = test.find(&explained)? else {
            return Ok(None);
        };
        let among_all = |own: &Matrix| {
            let mut all = features.clone();
            for (row, values) in all.iter_rows_mut().zip(own.iter_rows()) {
                timeless.iter().zip(values).for_each(|(&feature, &value)| row[feature] = value);
            }
            all
        };
        let mut seen = HashSet::new();
        let codes: Vec<usize> =
            parts.iter().map(|&part| self.parts[part].column).filter(|&code| seen.insert(code)).collect();
        Ok(Some(RelationChange {
            words: self.relations_in_words(&codes, parts.len(), share),
            codes,
            share,
            given: among_all(&given),
            mended: mended.iter().map(among_all).collect(),
            copies,
        }))
    }

    /// Of the first of the `codes`, which have so many `parts` that are out of step in this `share` of the rows.
    fn relations_in_words(&self, codes: &[usize], parts: usize, share: f64) -> String {
        let others = &codes[1..];
        let named: Vec<String> =
            others.iter().take(NAMED_COLUMNS).map(|&code| self.preprocessor.describe(code)).collect();
        let named = named.join(", ");
        let subject = match others.len() {
            0 if parts == 1 => "it does".to_owned(),
            0 => format!("{parts} of its elements do"),
            1 => format!("it and column {named} do"),
            count if count <= NAMED_COLUMNS => format!("it and columns {named} do"),
            count => format!("it and {count} more columns, chiefly {named}, do"),
        };
        format!(
            "in at least {} of the rows, {subject} not relate to the rest of the row as in training",
            percent(share)
        )
    }

    /// By position, the columns whose embeddings or views are unlike those of the fit, given the `bound` sample and its `features`.
    fn changes_in_blocks(
        &self,
        bound: &Bound<'_>,
        features: &Matrix,
    ) -> Result<BTreeMap<usize, ColumnChange>> {
        let mut changes = BTreeMap::new();
        for (block, novelty) in self.profile.block_novelties(self.preprocessor) {
            let (rows, own) = block.distinct_rows(features, bound)?;
            if rows.is_empty() {
                continue;
            }
            let code = block.part.column;
            // "texts", "images" or "signals".
            let noun = format!("{}s", block.part.code.column_type());
            if let Some((share, words)) = novelty.difference(&own, &noun)
                && changes.get(&code).is_none_or(|known: &ColumnChange| known.share < share)
            {
                changes.insert(code, ColumnChange { code, change: Change::Shift, share, words });
            }
        }
        Ok(changes)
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

/// The numbers or dates that a `part` reads in the `bound` rows, each with its row's `copies`. Wild numbers are included.
fn numbers(bound: &Bound<'_>, part: &Part<'_>, copies: &[u64]) -> Result<Vec<(f64, f64)>> {
    if !matches!(part.code.scale(), Scale::Quantity | Scale::Time(_)) {
        return Ok(Vec::new());
    }
    let mut numbers = Vec::new();
    for (row, &copies) in copies.iter().enumerate() {
        let value = match bound.measured_cell(part, row)? {
            Cell::Number(value) => value,
            _ => bound.number(part, row)?,
        };
        numbers.extend((!value.is_nan()).then_some((value, copies as f64)));
    }
    Ok(numbers)
}
