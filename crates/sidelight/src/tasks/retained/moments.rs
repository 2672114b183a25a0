//! What a model keeps in place of its tasks' rows, and how rows are added to it.

use std::collections::BTreeMap;

use super::GroupedRows;
use super::corrections::CorrectedRows;
use super::grouped_rows::{Grouping, Pooled};
use super::row_groups::ClassedRows;
use crate::data::limits;
use crate::matrix::Matrix;
use crate::tasks::{Assignments, Centring, Labelled, Reader, in_rounds};
use crate::{Result, Run};

/// The most labelled stand-ins of a task: as many as a search learns from.
pub(super) const MAX_LABELLED_ROWS: usize = 12_000;

/// The moments of every task's rows. A labelled row of a regressor has its label as a first column.
#[derive(Debug, Clone, PartialEq)]
pub struct TaskMoments {
    pub labelled: GroupedRows,
    pub unlabelled: GroupedRows,
    /// The weights that labelled rows have, each standing for those within a factor of √2. No group mixes two: a row with the `k`th
    /// is grouped as if its class were `class + k · classes`.
    pub weights: Vec<f32>,
}

/// Rows that a task has not had before.
pub struct NewTask<'a> {
    pub id: &'a str,
    /// Row by row.
    pub unlabelled: &'a [f32],
    pub labelled: &'a [f32],
    /// The class or the number of each labelled row.
    pub labels: &'a [f32],
    /// The weight of each; empty if they are all 1.
    pub weights: &'a [f32],
}

/// Rows of one task whose labels have changed.
pub struct Correction {
    pub id: String,
    pub inputs: Matrix,
    /// The class or the number that each had, and that it has now.
    pub earlier: Vec<f32>,
    pub labels: Vec<f32>,
    /// The weight that each has now; empty if they are all 1.
    pub weights: Vec<f32>,
}

fn unclassed(values: Matrix) -> ClassedRows {
    let classes = vec![0; values.rows()];
    ClassedRows::new(values, classes)
}

fn with_labels(values: Matrix, labels: &[f32], reader: &Reader) -> ClassedRows {
    match reader.classifies() {
        true => ClassedRows::new(values, labels.iter().map(|&class| class as u32).collect()),
        false => unclassed(Matrix::new(labels.len(), 1, labels.to_vec()).beside(&values)),
    }
}

fn labelled_grouping<'a>(reader: &Reader, class_weights: &'a [f32], pooled: Pooled<'a>) -> Grouping<'a> {
    Grouping {
        max_groups: MAX_LABELLED_ROWS / limits::GROUP_ROWS,
        class_weights,
        pooled: (!reader.classifies()).then_some(pooled),
    }
}

impl TaskMoments {
    /// Of no rows.
    pub fn new(reader: &Reader) -> Self {
        let width = reader.width();
        Self {
            labelled: GroupedRows::new(width + usize::from(!reader.classifies())),
            unlabelled: GroupedRows::new(width),
            weights: vec![1.0],
        }
    }

    /// The weight of a labelled row in each class that it may be grouped under.
    pub(super) fn kind_weights(&self, reader: &Reader) -> Vec<f32> {
        let of = |own: f32| {
            (0..reader.classes().unwrap_or(1)).map(move |class| own * reader.class_weight(class as f32))
        };
        self.weights.iter().copied().flat_map(of).collect()
    }

    /// `rows`, grouped by their `weights` too.
    fn weighted(&mut self, mut rows: ClassedRows, weights: &[f32], reader: &Reader) -> ClassedRows {
        for (class, &weight) in rows.classes.iter_mut().zip(weights) {
            let is_near = |known: &f32| (known / weight).log2().abs() <= 0.5;
            let place = self.weights.iter().position(is_near).unwrap_or(self.weights.len());
            self.weights.extend((place == self.weights.len()).then_some(weight));
            *class += (place * reader.classes().unwrap_or(1)) as u32;
        }
        rows
    }

    /// Rows of a task that it holds, each grouped under the nearest weight that the task's rows of its class have.
    fn as_held(&self, mut rows: ClassedRows, id: &str, reader: &Reader) -> ClassedRows {
        let (Some(task), classes) = (self.labelled.tasks.get(id), reader.classes().unwrap_or(1) as u32)
        else {
            return rows;
        };
        let linked = task.links.iter().map(|link| self.labelled.pool.classes[link.group as usize]);
        let held: std::collections::BTreeSet<u32> = task.own.classes.iter().copied().chain(linked).collect();
        for kind in &mut rows.classes {
            let log = |kind: u32| self.weights[(kind / classes) as usize].ln();
            let alike = held.iter().copied().filter(|own| own % classes == *kind % classes);
            *kind = alike
                .min_by(|&a, &b| (log(a) - log(*kind)).abs().total_cmp(&(log(b) - log(*kind)).abs()))
                .unwrap_or(*kind);
        }
        rows
    }

    /// Adds the rows of different tasks. `scores` gives those of some rows of a task, or of rows whose task is not known.
    pub fn add<'a>(
        &mut self,
        tasks: impl Iterator<Item = NewTask<'a>>,
        reader: &Reader,
        centring: &Centring,
        scores: impl Fn(&Matrix, Option<&str>) -> Result<Matrix> + Sync,
        run: &Run,
    ) -> Result<()> {
        let (mut labelled, mut unlabelled, width) = (Vec::new(), Vec::new(), reader.width());
        let matrix = |values: &[f32]| Matrix::new(values.len() / width, width, values.to_vec());
        for task in tasks {
            if !task.unlabelled.is_empty() {
                unlabelled.push((task.id, unclassed(matrix(task.unlabelled))));
            }
            if !task.labels.is_empty() {
                let rows = with_labels(matrix(task.labelled), task.labels, reader);
                labelled.push((task.id, self.weighted(rows, task.weights, reader)));
            }
        }
        // Groups that mix classes would lead self-training astray.
        let can_mix =
            |rows: &ClassedRows| reader.classifies() && rows.values.rows() >= 2 * limits::GROUP_ROWS;
        let predicted = in_rounds(unlabelled.len(), "summarising rows", run, |task| {
            let (id, rows) = &unlabelled[task];
            let scores = if can_mix(rows) { scores(&rows.values, Some(id))? } else { Matrix::zeros(0, 1) };
            Ok(scores.iter_rows().map(|scores| Labelled::class_of(scores) as u32).collect())
        })?;
        unlabelled.iter_mut().zip(predicted).for_each(|((_, rows), predicted)| rows.predicted = predicted);
        let earlier = self.pool_counts();
        let how =
            Grouping { max_groups: reader.max_rows / limits::GROUP_ROWS, class_weights: &[], pooled: None };
        self.unlabelled.add(&unlabelled, &how, run)?;
        let weights = self.kind_weights(reader);
        self.labelled.add(
            &labelled,
            &labelled_grouping(reader, &weights, &|rows| scores(rows, None)),
            run,
        )?;
        self.round_small_groups(&earlier, centring);
        Ok(())
    }

    /// Replaces labels of different tasks.
    pub fn correct(
        &mut self,
        corrections: &[Correction],
        reader: &Reader,
        centring: &Centring,
        run: &Run,
    ) -> Result<()> {
        let mut tasks = Vec::new();
        for Correction { id, inputs, earlier, labels, weights } in corrections {
            let [earlier, corrected] = [earlier, labels]
                .map(|own| self.weighted(with_labels(inputs.clone(), own, reader), weights, reader));
            tasks.push(CorrectedRows { id, earlier: self.as_held(earlier, id, reader), corrected });
        }
        let (earlier, weights) = (self.pool_counts(), self.kind_weights(reader));
        // The pooled model has learned from the wrong labels, so the levels do without it.
        let nothing = |rows: &Matrix| Ok(Matrix::zeros(rows.rows(), 1));
        self.labelled.correct(tasks, &labelled_grouping(reader, &weights, &nothing), run)?;
        self.round_small_groups(&earlier, centring);
        Ok(())
    }

    /// The rows of each class in the pools of labelled and of unlabelled rows.
    fn pool_counts(&self) -> [BTreeMap<u32, u32>; 2] {
        [&self.labelled, &self.unlabelled].map(|rows| {
            let mut counts = BTreeMap::new();
            for (&class, &count) in rows.pool.classes.iter().zip(&rows.pool.counts) {
                *counts.entry(class).or_default() += count;
            }
            counts
        })
    }

    /// Where all tasks together have too few rows of a class for one group, its mean is rounded as a task's is. What
    /// that takes off goes to the largest other group, or else the table's own mean would give it back.
    fn round_small_groups(&mut self, earlier_counts: &[BTreeMap<u32, u32>; 2], centring: &Centring) {
        let width = self.unlabelled.width();
        let mut taken_off = vec![0.0; width];
        for (rows, earlier) in [&mut self.labelled, &mut self.unlabelled].into_iter().zip(earlier_counts) {
            let first = rows.width() - width;
            for (group, &count) in rows.pool.counts.iter().enumerate() {
                if (count as usize) < limits::GROUP_ROWS
                    && earlier.get(&rows.pool.classes[group]) != Some(&count)
                {
                    let mean = &mut rows.pool.means.row_mut(group)[first..];
                    let rounded: Vec<f32> = centring.rounded(count as usize, mean).collect();
                    (0..width).for_each(|at| taken_off[at] += count as f32 * (mean[at] - rounded[at]));
                    mean.copy_from_slice(&rounded);
                }
            }
        }
        let all = [&mut self.labelled, &mut self.unlabelled]
            .into_iter()
            .flat_map(|rows| rows.tasks.values_mut().map(|task| &mut task.own).chain([&mut rows.pool]));
        let groups = all.flat_map(|groups| groups.counts.iter().zip(groups.means.iter_rows_mut()));
        if let Some((&count, mean)) =
            groups.filter(|(count, _)| **count as usize >= limits::GROUP_ROWS).max_by_key(|group| *group.0)
        {
            mean.iter_mut()
                .rev()
                .zip(taken_off.iter().rev())
                .for_each(|(mean, sum)| *mean += sum / count as f32);
        }
    }

    /// Whether, as read from a file, it describes rows that `reader` reads, of tasks that have these `assignments`.
    pub fn is_valid(&self, reader: &Reader, assignments: &Assignments) -> bool {
        let (width, classes) = (reader.width(), reader.classes().unwrap_or(1));
        let is_known = |id: &String| assignments.position(id).is_some();
        self.labelled.is_valid(width + usize::from(!reader.classifies()), classes * self.weights.len())
            && self.weights.iter().all(|&weight| weight > 0.0)
            && self.unlabelled.is_valid(width, 1)
            && self.labelled.tasks.keys().chain(self.unlabelled.tasks.keys()).all(is_known)
    }
}
