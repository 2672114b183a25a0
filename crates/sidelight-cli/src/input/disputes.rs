//! Soft labels: a row whose class is disputed is learned once for each class, weighted by that class's share of the answers.
//!
//! Its loss is then the cross-entropy with those shares. The copies are neighbours with equal inputs, so they share a fold.

use std::collections::BTreeMap;

use sidelight::unstable::MISSING;
use sidelight::{Categories, Result};

use super::{LabelColumn, TableRows};

/// The disputed rows of a table.
#[derive(Default)]
pub struct Disputes {
    /// For each, the quantiles of its answers at which one copy ends and the next begins, ascending.
    /// All targets share them, so each target's classes keep their shares.
    cuts: BTreeMap<usize, Vec<f64>>,
}

impl Disputes {
    pub fn among(targets: &[LabelColumn]) -> Self {
        let mut cuts = BTreeMap::<usize, Vec<f64>>::new();
        for (row, cut) in
            targets.iter().filter_map(LabelColumn::answers).flat_map(|answers| answers.disputes())
        {
            cuts.entry(row).or_default().push(cut);
        }
        for own in cuts.values_mut() {
            own.sort_by(f64::total_cmp);
            own.dedup();
        }
        Self { cuts }
    }

    /// The table's row that has this `position` once the copies are in; `None` if it is disputed.
    pub fn undisputed_row(&self, position: usize) -> Option<usize> {
        let mut copies = 0;
        for (&row, cuts) in &self.cuts {
            if position < row + copies {
                break;
            }
            copies += cuts.len();
            if position <= row + copies {
                return None;
            }
        }
        Some(position - copies)
    }

    /// Adds the copies to some `rows` that follow `first_row` others, and have the labels of these `targets`.
    pub fn soften(
        &self,
        mut rows: TableRows,
        first_row: usize,
        targets: &[LabelColumn],
    ) -> Result<TableRows> {
        if self.cuts.is_empty() {
            return Ok(rows);
        }
        let mut sources = Vec::new();
        let mut quantiles = Vec::new();
        let mut weights = Vec::new();
        for row in 0..rows.inputs.rows() {
            let cuts = self.cuts.get(&(first_row + row)).map_or(&[][..], Vec::as_slice);
            let weight = rows.sample_weight.as_ref().map_or(1.0, |all| all[row]);
            for (start, end) in [0.0].iter().chain(cuts).zip(cuts.iter().chain(&[1.0])) {
                sources.push(row);
                quantiles.push((first_row + row, (start + end) / 2.0));
                weights.push(weight * (end - start));
            }
        }
        for ((_, labels), answers) in
            rows.labels.iter_mut().zip(targets.iter().filter_map(LabelColumn::answers))
        {
            *labels = answers.at_quantiles(quantiles.iter().copied())?;
        }
        let copies: Vec<usize> =
            (1..sources.len()).filter(|&place| sources[place] == sources[place - 1]).collect();
        let ids = |all: Option<Categories>| all.map(|all| all.take_rows(&sources));
        let numbers = |all: Option<Vec<f64>>| all.map(|all| sources.iter().map(|&row| all[row]).collect());
        Ok(TableRows {
            inputs: rows.inputs.take_rows(&sources),
            side: rows.side.map(|side| side.take_rows(&sources)),
            task: ids(rows.task),
            groups: ids(rows.groups),
            sequence: ids(rows.sequence),
            time: numbers(rows.time),
            sample_weight: Some(weights),
            exposure: numbers(rows.exposure),
            row_id: ids(rows.row_id).map(|ids| without_ids(&ids, &copies)).transpose()?,
            places: rows.places.take_rows(&sources),
            copies,
            ..rows
        })
    }
}

/// No two labelled rows may have one id, so the `copies` have none.
fn without_ids(ids: &Categories, copies: &[usize]) -> Result<Categories> {
    let mut codes = ids.codes().to_vec();
    for &copy in copies {
        codes[copy] = MISSING;
    }
    Categories::from_codes(ids.levels().to_vec(), codes, ids.kind())
}
