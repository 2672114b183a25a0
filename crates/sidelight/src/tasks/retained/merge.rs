//! Adds new rows to a task that a model knows, under one rule: a label is lost to nothing but a later label
//! with the same row id.
//!
//! Equal inputs never make two labels one, since a setting may be measured again. They do make two rows one
//! where either has no label, since no label is at stake.

use std::collections::HashMap;
use std::hash::Hash;

use super::Correction;
use crate::matrix::Matrix;
use crate::store::check_part;
use crate::tasks::summary::{hash_row, scrambled};
use crate::tasks::{Comparison, Level, NamedRow, Reader, Task};
use crate::{Result, ensure};

/// Keys, each of which can be matched once.
struct Unmatched<K>(HashMap<K, usize>);

impl<K: Hash + Eq> Unmatched<K> {
    fn of(keys: impl Iterator<Item = K>) -> Self {
        let mut counts = HashMap::new();
        keys.for_each(|key| *counts.entry(key).or_default() += 1);
        Self(counts)
    }

    /// Whether such a key was left.
    fn take(&mut self, key: K) -> bool {
        self.0.get_mut(&key).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    }
}

/// Each row's values, as a key.
fn keys(rows: &Matrix) -> impl Iterator<Item = &[u32]> {
    rows.iter_rows().map(bytemuck::cast_slice)
}

/// Each of `rows` that has the id of one of the `known`, which are ascending, beside that one.
fn same_ids<'a>(
    rows: &'a [NamedRow],
    known: &'a [NamedRow],
) -> impl Iterator<Item = (&'a NamedRow, &'a NamedRow)> {
    rows.iter().filter_map(|row| Some((row, &known[known.binary_search_by_key(&row.id, |own| own.id).ok()?])))
}

/// A task after rows have arrived.
pub struct Merged {
    pub task: Task,
    /// Those of the rows that it did not have.
    pub added: Task,
}

impl Task {
    /// Those of its rows that are among the `known` with another label, for a model that keeps moments.
    pub fn correction(&self, known: &[NamedRow], reader: &Reader) -> Result<Option<Correction>> {
        let mut changed = HashMap::<u64, Vec<_>>::new();
        for (row, earlier) in same_ids(&self.named, known).filter(|(row, earlier)| row.given != earlier.given)
        {
            ensure!(
                row.earlier_label(earlier, 0.0).is_some(),
                Input,
                "a row of task {:?} has other inputs than the one that had its id, but the model retains no rows, so \
                 it cannot take the earlier one back; fit it again with retain_rows, or give a new row a new id",
                self.id
            );
            changed.entry(row.kept).or_default().push((row, earlier));
        }
        let Some(own) = self.labelled.as_ref().filter(|_| !changed.is_empty()) else { return Ok(None) };
        let (mut rows, mut earlier, mut labels) = (Vec::new(), Vec::new(), Vec::new());
        for (position, label) in own.labels(reader).enumerate() {
            let found = changed.get_mut(&hash_row(own.inputs.row(position), label)).and_then(Vec::pop);
            if let Some(old) = found.and_then(|(row, earlier)| row.earlier_label(earlier, label)) {
                check_part(old.is_finite(), "row ids")?;
                rows.push(position);
                earlier.push(old);
                labels.push(label);
            }
        }
        let own = own.take_rows(&rows);
        Ok(Some(Correction {
            id: self.id.clone(),
            weights: own.own_weights(reader),
            inputs: own.inputs,
            earlier,
            labels,
        }))
    }

    /// This task with the rows of `arrival`; `None` if it has them all already. Stand-ins must have had the
    /// [`correction`](Self::correction).
    pub fn merged(
        mut self,
        arrival: Self,
        reader: &Reader,
        comparison: &Comparison,
    ) -> Result<Option<Merged>> {
        let (mut resent, mut corrected, mut renewed) = (Vec::new(), Vec::new(), HashMap::new());
        for (row, earlier) in same_ids(&arrival.named, &self.named) {
            if row.given == earlier.given {
                resent.push(*row);
            } else if self.has_stand_ins {
                resent.push(*row);
                renewed.insert(row.id, *row);
            } else {
                corrected.push(*earlier);
            }
        }
        self.named.iter_mut().for_each(|row| *row = *renewed.get(&row.id).unwrap_or(row));
        let mut added = arrival.without_named(&resent, reader);
        let mut replaced = vec![false; self.unlabelled.rows()];
        // A stand-in that equals a new row is not that row.
        if !self.has_stand_ins {
            added = added.without_rows_of(&self);
            let mut newly_labelled = Unmatched::of(added.labelled.iter().flat_map(|new| keys(&new.inputs)));
            replaced = keys(&self.unlabelled).map(|row| newly_labelled.take(row)).collect();
        }
        if added.level.rows == 0 {
            return Ok((!renewed.is_empty()).then_some(Merged { task: self, added }));
        }
        let added = added.with_mixed_rows(reader);
        let count = replaced.iter().filter(|&&replaced| replaced).count() as f64 / self.sampled_share();
        let remembered =
            self.remembered.as_ref().map(|old| old.merged(&comparison.summary_of(&added), reader.max_rows));
        let known = self.without_named(&corrected, reader).without_unlabelled(&replaced, count);
        let task = Self { remembered, ..known.joined(added.clone(), reader) }.with_mixed_rows(reader);
        Ok(Some(Merged { task, added }))
    }

    /// The share of its unlabelled rows that it holds; 1 if it holds none.
    fn sampled_share(&self) -> f64 {
        match self.unlabelled.rows() {
            0 => 1.0,
            held => held as f64 / (self.level.rows - self.labels).max(held) as f64,
        }
    }

    /// Without these labelled rows.
    fn without_named(mut self, rows: &[NamedRow], reader: &Reader) -> Self {
        let Some(own) = self.labelled.as_ref().filter(|_| !rows.is_empty()) else { return self };
        let mut wanted = Unmatched::of(rows.iter().map(|row| row.kept));
        let labels: Vec<f32> = own.labels(reader).collect();
        let is_wanted = |&row: &usize| wanted.take(hash_row(own.inputs.row(row), labels[row]));
        let (dropped, kept): (Vec<usize>, Vec<usize>) = (0..own.inputs.rows()).partition(is_wanted);
        let count = rows.len().min(self.labels);
        let level = self.level.without(&own.inputs.take_rows(&dropped), count);
        let labelled = (!kept.is_empty()).then(|| own.take_rows(&kept));
        let mut ids: Vec<u64> = rows.iter().map(|row| row.id).collect();
        ids.sort_unstable();
        self.named.retain(|row| ids.binary_search(&row.id).is_err());
        Self { level, labels: self.labels - count, labelled, ..self }
    }

    /// Without those of its unlabelled rows that `known` has, with a label or without.
    fn without_rows_of(self, known: &Self) -> Self {
        let mut unlabelled = Unmatched::of(keys(&known.unlabelled));
        let mut labelled = Unmatched::of(known.labelled.iter().flat_map(|own| keys(&own.inputs)));
        // Where only samples meet, one match stands for many.
        let mut count = 0.0;
        let is_known = |row| {
            let stands_for = if unlabelled.take(row) {
                known.sampled_share().recip()
            } else {
                f64::from(labelled.take(row))
            };
            count += stands_for / self.sampled_share();
            stands_for > 0.0
        };
        let repeated: Vec<bool> = keys(&self.unlabelled).map(is_known).collect();
        self.without_unlabelled(&repeated, count.min(known.level.rows as f64))
    }

    /// Without the `dropped` rows of its unlabelled sample, which stand for about `count` rows.
    fn without_unlabelled(self, dropped: &[bool], count: f64) -> Self {
        let (dropped, kept): (Vec<usize>, Vec<usize>) = (0..dropped.len()).partition(|&row| dropped[row]);
        let others = self.level.rows - self.labels;
        let count = (count.round() as usize).min(others);
        let level = self.level.without(&self.unlabelled.take_rows(&dropped), count);
        let unlabelled = self.unlabelled.take_rows(&kept).head(others - count);
        Self { level, unlabelled, ..self }
    }

    /// The rows of both, in a new random order.
    fn joined(self, more: Self, reader: &Reader) -> Self {
        let in_order = |rows: &Matrix, most: usize| {
            let mut order = scrambled(rows, &[], reader.seed);
            order.truncate(most);
            order
        };
        let mut unlabelled = more.unlabelled;
        unlabelled.append_rows(&self.unlabelled);
        let unlabelled = unlabelled.take_rows(&in_order(&unlabelled, reader.max_rows));
        let labelled = match (more.labelled, self.labelled) {
            (Some(mut new), Some(old)) => {
                new.append(&old);
                Some(new.take_rows(&in_order(&new.inputs, reader.max_labels)))
            }
            (new, old) => new.or(old),
        };
        let labels = if labelled.is_some() { self.labels + more.labels } else { 0 };
        let (level, named) = (more.level.merged(&self.level), [self.named, more.named].concat());
        Self { level, labels, unlabelled, labelled, named, ..self }
    }
}

impl Level {
    /// Without `count` of its rows. The mean follows if `rows` are all of them.
    fn without(&self, rows: &Matrix, count: usize) -> Self {
        let mut level = Self { rows: self.rows - count, mean: self.mean.clone() };
        if count > 0 && count == rows.rows() && level.rows > 0 {
            let (ratio, gone) = (count as f32 / level.rows as f32, Self::of(rows));
            level
                .mean
                .iter_mut()
                .zip(gone.mean.iter())
                .for_each(|(mean, gone)| *mean += ratio * (*mean - gone));
        }
        level
    }
}
