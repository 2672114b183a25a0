//! The first pass over the rows: counts and moments, which merge across shards.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::TaskData;
use super::data::reader_of;
use crate::data::{Statistics, TargetCoding, check_finite, check_no_placeholder};
use crate::error::ensure;
use crate::tasks::{Reader, task_ids};
use crate::{Categories, ClassWeight, Error, Labels, Result, Run, SideModel, ValueKind};

#[derive(Debug, Clone, Serialize, Deserialize)]
enum LabelCounts {
    Classes(BTreeMap<String, usize>, ValueKind),
    /// Their number, their mean, and the sum of squared distances from it.
    Numbers(f64, f64, f64),
}

impl LabelCounts {
    fn of(labels: &Labels) -> Result<Self> {
        Ok(match labels {
            Labels::Classes(classes) => Self::Classes(
                classes.levels().iter().cloned().zip(classes.counts()).collect(),
                classes.kind(),
            ),
            Labels::Numbers(numbers) => {
                check_finite(numbers)?;
                let known = || numbers.iter().filter(|value| !value.is_nan());
                let count = known().count() as f64;
                let mean = known().sum::<f64>() / count.max(1.0);
                let squares: f64 = known().map(|value| (value - mean).powi(2)).sum();
                ensure!(
                    squares.is_finite(),
                    Input,
                    "the labels are too large to square; divide them by a constant"
                );
                Self::Numbers(count, mean, squares)
            }
        })
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        match (self, other) {
            (Self::Classes(counts, kind), Self::Classes(more, other_kind)) => {
                *kind = joint_kind((*kind, counts.len()), (other_kind, more.len()));
                more.into_iter().for_each(|(class, count)| *counts.entry(class).or_default() += count);
            }
            (Self::Numbers(count, mean, squares), Self::Numbers(more, other_mean, other_squares)) => {
                let (step, share) = (other_mean - *mean, more / (*count + more).max(1.0));
                *squares += other_squares + step * step * *count * share;
                *mean += step * share;
                *count += more;
            }
            _ => return Err(Error::Input("some parts of the table have classes and others numbers".into())),
        }
        Ok(())
    }
}

/// The type of two sets of values, given each one's type and size.
pub fn joint_kind(a: (ValueKind, usize), b: (ValueKind, usize)) -> ValueKind {
    match (a, b) {
        ((kind, _), (_, 0)) | ((_, 0), (kind, _)) => kind,
        ((a, _), (b, _)) if a == b => a,
        ((ValueKind::Integer | ValueKind::Float, _), (ValueKind::Integer | ValueKind::Float, _)) => {
            ValueKind::Float
        }
        _ => ValueKind::Text,
    }
}

/// The size of every task, and the moments of every column.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Census {
    pub(super) statistics: Statistics,
    labels: Option<LabelCounts>,
    /// Each task's rows, and how many of them have a label.
    pub(super) tasks: BTreeMap<String, [usize; 2]>,
    /// The tasks that have rows in more than one shard.
    pub(super) split: BTreeSet<String>,
    pub(super) kind: ValueKind,
}

impl Census {
    /// Counts one shard.
    pub fn of(data: &TaskData<'_>) -> Result<Self> {
        data.check()?;
        let ids = task_ids(data.task, data.inputs.rows())?;
        let mut counts = vec![[0; 2]; ids.levels().len()];
        for (row, &task) in ids.codes().iter().enumerate() {
            counts[task as usize][0] += 1;
            counts[task as usize][1] += usize::from(data.labels.is_some_and(|labels| labels.is_given(row)));
        }
        Ok(Self {
            statistics: Statistics::of(data.inputs)?,
            labels: data.labels.map(LabelCounts::of).transpose()?,
            tasks: ids.levels().iter().cloned().zip(counts).collect(),
            split: BTreeSet::new(),
            kind: ids.kind(),
        })
    }

    /// Adds another shard.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        self.statistics.merge(other.statistics)?;
        if let Some((own, more)) = self.labels.as_mut().zip(other.labels) {
            own.merge(more)?;
        }
        self.kind = joint_kind((self.kind, self.tasks.len()), (other.kind, other.tasks.len()));
        self.split.extend(other.split);
        for (id, [rows, labels]) in other.tasks {
            if self.tasks.contains_key(&id) {
                self.split.insert(id.clone());
            }
            let counts = self.tasks.entry(id).or_default();
            *counts = [counts[0] + rows, counts[1] + labels];
        }
        Ok(())
    }

    /// Reads the rows that were counted as a fitted side model does.
    pub fn reader_of(&self, encoder: &SideModel, run: &Run) -> Reader {
        reader_of(encoder, &self.statistics, run)
    }

    /// The rows counted.
    pub fn rows(&self) -> usize {
        self.tasks.values().map(|counts| counts[0]).sum()
    }

    /// The tasks counted, and the labelled rows among them.
    pub fn tasks_and_labels(&self) -> (usize, usize) {
        (self.tasks.len(), self.tasks.values().map(|counts| counts[1]).sum())
    }

    /// The coding of the labels, and the weight of each class unless they count alike.
    pub(super) fn coding(&self, class_weight: &ClassWeight) -> Result<(TargetCoding, Vec<f32>)> {
        ensure!(
            self.tasks.values().any(|counts| counts[1] > 0),
            Input,
            "no task has a labelled row; label some rows of at least one, such as those that select_tasks names"
        );
        let uniform = *class_weight == ClassWeight::Uniform;
        match &self.labels {
            Some(LabelCounts::Classes(counts, kind)) => {
                check_no_placeholder(
                    counts.iter().map(|(class, &count)| (class, count)),
                    *kind,
                    self.rows(),
                )?;
                let one_each = (0..counts.len() as u32).collect();
                let classes = Categories::from_codes(counts.keys().cloned().collect(), one_each, *kind)?;
                let totals: Vec<f64> = counts.values().map(|&count| count as f64).collect();
                let factors = class_weight.factors(classes.levels(), classes.codes(), &totals)?;
                let weights =
                    factors.into_iter().filter(|_| !uniform).map(|factor| factor.max(1e-6) as f32).collect();
                Ok((TargetCoding::fit(&Labels::Classes(classes))?, weights))
            }
            Some(LabelCounts::Numbers(count, mean, squares)) => {
                ensure!(uniform, Options, "class_weight is for classification; leave it out");
                let spread = (squares / count).sqrt();
                Ok((TargetCoding::fit(&Labels::Numbers(vec![mean - spread, mean + spread]))?, Vec::new()))
            }
            None => Err(Error::Input("no labels were given".into())),
        }
    }
}
