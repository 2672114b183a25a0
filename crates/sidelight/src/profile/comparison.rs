//! Counts the cells of new rows, and finds the columns that differ from those of the fit.

use std::collections::{BTreeMap, HashMap};

use super::difference::{Change, NewColumn, Pair};
use super::{ColumnProfile, Profile, embeddings_in};
use crate::data::{Categories, ColumnType, ContentSample, Table};
use crate::features::{Bound, Cell, Part, Preprocessor, Scale};
use crate::linear::map_blocks;
use crate::{Result, Run};

/// The most that rows from the same table are flagged by chance.
const FALSE_ALARMS: f64 = 0.04;
/// The rows that are kept whole, and the most cells in them.
const KEPT_ROWS: usize = 512;
const KEPT_CELLS: usize = 1 << 18;
/// The unseen levels of one column that are counted.
const COUNTED_LEVELS: usize = 1000;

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
    pub fn changes(&self, run: &Run) -> Result<Vec<ColumnChange>> {
        let Some(sample) = self.sample() else { return Ok(Vec::new()) };
        let (bound, mut changes) = (self.preprocessor.bind(sample)?, Vec::new());
        let copies = self.sample.as_ref().map_or(&[][..], |sample| &sample.copies);
        let task_size = self.task_rows.values().map(|rows| rows * rows).sum::<f64>() / self.rows as f64;
        let mut in_embeddings = self.changes_in_embeddings(sample, run)?;
        for ((part, old), new) in self.parts.iter().zip(&self.profile.columns).zip(&self.columns) {
            if part.code.scale() == Scale::Unused {
                continue;
            }
            let pair = Pair {
                code: part.code,
                old,
                new,
                numbers: numbers(&bound, part, copies)?,
                table_rows: self.profile.rows as f64,
                old_rows: self.profile.sampled_rows,
                task_size,
                min_evidence: (3.0 * self.columns.len() as f64 / FALSE_ALARMS).ln(),
            };
            if let Some((change, share, words)) = pair.change()? {
                changes.push((part.element, ColumnChange { code: part.column, change, share, words }));
            } else {
                changes.extend(in_embeddings.remove(&part.column).map(|change| (None, change)));
            }
        }
        Ok(changes.chunk_by(|a, b| a.1.code == b.1.code).filter_map(|parts| self.joined(parts)).collect())
    }

    /// By position, the columns whose embeddings in a `sample` of the rows are unlike those of the fit.
    fn changes_in_embeddings(&self, sample: &Table<'_>, run: &Run) -> Result<BTreeMap<usize, ColumnChange>> {
        let mut changes = BTreeMap::new();
        let Some(profiles) = &self.profile.embedded else { return Ok(changes) };
        let bound = self.preprocessor.bind(sample)?.reporting(sample.rows(), run);
        let features = run.install(|| bound.features(sample.rows(), |row| row))?;
        for (part, novelty) in
            self.parts.iter().filter(|part| part.code.as_embedded().is_some()).zip(profiles)
        {
            let (rows, embeddings) = embeddings_in(&features, &bound, part)?;
            let noun = if part.code.column_type() == ColumnType::Text { "texts" } else { "images" };
            let novelty = novelty.as_ref().filter(|_| !rows.is_empty());
            if let Some((share, words)) = novelty.and_then(|novelty| novelty.difference(&embeddings, noun)) {
                changes.insert(
                    part.column,
                    ColumnChange { code: part.column, change: Change::Shift, share, words },
                );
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
