//! The first pass over the rows: counts, moments and a sample of raw rows, which merge across shards.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Dataset;
use crate::data::{ContentSample, IdColumn, Table, TargetCoding, ValueKind, natural_order, value_key};
use crate::encoder::FittedEncoder;
use crate::features::{Preprocessor, RareValues, Statistics};
use crate::fit::label_counts::LabelCounts;
use crate::fit::odd_labels::Screen;
use crate::model::SideModel;
use crate::search::{Options, SideEncoder};
use crate::side::Pattern;
use crate::tasks::{Counts, IdSpellings, Reader};
use crate::{Error, Result, Run};

/// Keeps the first spelling by its bytes, so that the order of the shards does not matter.
fn add_spelling(all: &mut BTreeMap<String, (String, usize)>, key: String, (id, rows): (String, usize)) {
    let own = all.entry(key).or_insert_with(|| (id.clone(), 0));
    *own = (id.min(own.0.clone()), own.1 + rows);
}

/// The size of every task, and the moments of every column.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TaskCounts {
    pub(crate) statistics: Statistics,
    /// They refuse side values that are infinite, or of another kind in another shard.
    side_statistics: Option<Statistics>,
    /// The rows that an encoder learns from, if there is side data.
    sample: Option<ContentSample>,
    labels: Option<LabelCounts>,
    /// The sum of the labels' weights.
    pub(super) weight: f64,
    pub(super) has_time: bool,
    pub(crate) has_episodes: bool,
    /// Each task's rows, and how many of them have a label.
    pub(crate) tasks: BTreeMap<String, Counts>,
    /// The tasks that have rows in more than one shard.
    pub(super) split: BTreeSet<String>,
    pub(super) kind: ValueKind,
    pub(super) id_columns: Vec<IdColumn>,
    /// Tasks are counted by their keys. For each that rows have spelled otherwise: such a spelling, and those rows.
    other_spellings: BTreeMap<String, (String, usize)>,
}

impl TaskCounts {
    /// Counts one shard.
    pub fn of(data: &Dataset<'_>) -> Result<Self> {
        data.counted(Self::of_counted)
    }

    fn of_counted(data: &Dataset<'_>) -> Result<Self> {
        let ids = IdSpellings::default().task_ids(data.task, data.inputs.rows())?;
        let mut other_spellings = BTreeMap::new();
        if let (Cow::Owned(_), Some(typed)) = (&ids, data.task) {
            let counts = typed.levels().iter().zip(typed.counts()).filter(|(id, _)| value_key(id) != **id);
            counts.for_each(|(id, rows)| {
                let rows = rows + data.unheld.and_then(|all| all.get(id)).unwrap_or(&0);
                add_spelling(&mut other_spellings, value_key(id).into(), (id.clone(), rows))
            });
        }
        let mut counts = vec![Counts::default(); ids.levels().len()];
        for (row, &task) in ids.codes().iter().enumerate() {
            counts[task as usize].rows += 1;
            counts[task as usize].labels += usize::from(data.is_labelled(row));
        }
        for (id, unheld) in data.unheld.into_iter().flatten() {
            let key = value_key(id);
            if let Ok(task) = ids.levels().binary_search_by(|own| natural_order(own, &key)) {
                counts[task].rows += unheld;
            }
        }
        let labelled = (0..data.inputs.rows()).filter(|&row| data.is_labelled(row));
        let groups = data.groups.map(|groups| groups.inside(&ids));
        Ok(Self {
            weight: labelled.map(|row| data.label_weight(row)).sum(),
            has_time: data.time.is_some(),
            has_episodes: data.sequence.is_some(),
            statistics: Statistics::of(data.inputs, Some(&ids), data.labels, groups.as_ref())?,
            side_statistics: data.side.map(|side| Statistics::of(side, None, None, None)).transpose()?,
            sample: data.side.map(|side| {
                ContentSample::of(data.inputs, Some(side), Some(&ids), data.labels, SideEncoder::MAX_ROWS)
            }),
            labels: data
                .labels
                .map(|labels| LabelCounts::of(labels, Some(&ids), data.sample_weight))
                .transpose()?,
            tasks: ids.levels().iter().cloned().zip(counts).collect(),
            split: BTreeSet::new(),
            kind: ids.kind(),
            id_columns: ids.id_columns().to_vec(),
            other_spellings,
        })
    }

    /// Adds another shard.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        self.statistics.merge(other.statistics)?;
        self.side_statistics
            .iter_mut()
            .zip(other.side_statistics)
            .try_for_each(|(own, more)| own.merge(more))?;
        self.sample.iter_mut().zip(&other.sample).try_for_each(|(own, more)| own.merge(more))?;
        if let Some((own, more)) = self.labels.as_mut().zip(other.labels) {
            own.merge(more)?;
        }
        self.kind = ValueKind::joint((self.kind, self.tasks.len()), (other.kind, other.tasks.len()));
        self.weight += other.weight;
        self.has_time |= other.has_time;
        self.has_episodes |= other.has_episodes;
        self.id_columns = IdColumn::joint(&self.id_columns, &other.id_columns);
        self.split.extend(other.split);
        other
            .other_spellings
            .into_iter()
            .for_each(|(key, more)| add_spelling(&mut self.other_spellings, key, more));
        for (id, Counts { rows, labels }) in other.tasks {
            if self.tasks.contains_key(&id) {
                self.split.insert(id.clone());
            }
            let counts = self.tasks.entry(id).or_default();
            *counts = Counts { rows: counts.rows + rows, labels: counts.labels + labels };
        }
        Ok(())
    }

    /// With each task spelled as it was typed, unless some of its rows have its key. The spellings come second.
    pub(super) fn as_typed(&self) -> (Cow<'_, Self>, IdSpellings) {
        let typed = self.other_spellings.iter().filter(|(key, (_, rows))| self.tasks[*key].rows == *rows);
        let spellings = IdSpellings(typed.map(|(key, (id, _))| (key.clone(), id.clone())).collect());
        if spellings.0.is_empty() {
            return (Cow::Borrowed(self), spellings);
        }
        let mut counts = self.clone();
        let typed = |key: &String| spellings.0.get(key).unwrap_or(key).clone();
        counts.tasks = self.tasks.iter().map(|(key, own)| (typed(key), *own)).collect();
        counts.split = self.split.iter().map(typed).collect();
        if let Some(ContentSample { rows, .. }) = &mut counts.sample {
            rows.task = rows.task.respelled(|key| spellings.0.get(key)).into_owned();
        }
        (Cow::Owned(counts), spellings)
    }

    /// Where the regular labels lie, if they are numbers and some are far.
    pub(crate) fn label_screen(&self) -> Option<Screen> {
        self.labels.as_ref()?.screen()
    }

    /// How the rows that were counted are read: by a fitted `encoder`, by one that their side data trains under `pattern`,
    /// or else as they are. What trained it comes second. It hides the labelled tasks if they are to be `held_out`.
    pub(super) fn reader(
        &self,
        encoder: Option<&SideModel>,
        options: &Options,
        held_out: bool,
        rare_values: RareValues,
        run: &Run,
    ) -> Result<(Reader, Option<SideEncoder>)> {
        if let Some(model) = encoder.map(SideModel::part) {
            let fitted_on_these_rows = model.has_learned && model.preprocessor.is_of(&self.statistics);
            let reader = Reader::new(model.preprocessor.clone(), model.representation().into_owned(), run);
            return Ok((Reader { fitted_on_these_rows, ..reader }, None));
        }
        let pattern = options.pattern.as_deref();
        let tables: Vec<&Statistics> = [&self.statistics].into_iter().chain(&self.side_statistics).collect();
        options.pretrained.check(&tables, run)?;
        let preprocessor =
            Preprocessor::from_statistics(&self.statistics, rare_values, &options.pretrained, run)?;
        let preprocessor = preprocessor.with_types_of(self.side_sample().filter(|_| pattern != Some(&[])));
        let shaping: Option<Vec<Pattern>> =
            pattern.map(|given| given.iter().filter(|own| SideEncoder::can_learn(own)).cloned().collect());
        let pattern = shaping.as_deref();
        let Some(sample) = self.sample.as_ref().filter(|_| pattern != Some(&[])) else {
            let identity = FittedEncoder::Identity(preprocessor.width());
            return Ok((Reader::new(preprocessor, identity, run), None));
        };
        let classes = self.labels.as_ref().and_then(LabelCounts::classes).filter(|_| held_out);
        let has_labels =
            |task: &str| held_out && self.tasks.get(task).is_some_and(|counts| counts.labels > 0);
        // The encoder that the options name is that of the labels' models. This one takes only how to train.
        let Options { optimizer, learning_rate, batch_size, epochs, .. } = *options;
        let training = Options {
            pattern: shaping,
            optimizer,
            learning_rate,
            batch_size,
            epochs,
            pretrained: options.pretrained.clone(),
            ..Options::default()
        };
        let side = SideEncoder::new(sample, preprocessor, has_labels, &training, classes, run)?;
        Ok((side.reader()?, Some(side)))
    }

    /// A sample of the side data, if there is any.
    pub(crate) fn side_sample(&self) -> Option<&Table<'static>> {
        self.sample.as_ref()?.rows.side.as_ref()
    }

    /// The rows counted.
    pub fn rows(&self) -> usize {
        self.tasks.values().map(|counts| counts.rows).sum()
    }

    /// The tasks counted, and the labelled rows among them.
    pub fn tasks_and_labels(&self) -> (usize, usize) {
        (self.tasks.len(), self.tasks.values().map(|counts| counts.labels).sum())
    }

    /// The coding of the labels, and the weight of each class unless they count alike.
    pub(super) fn coding(&self, options: &Options) -> Result<(TargetCoding, Vec<f32>)> {
        let has_labels = self.tasks.values().any(|counts| counts.labels > 0);
        let Some(labels) = self.labels.as_ref().filter(|_| has_labels) else {
            let remedy = "label some rows of at least one, such as those that select_tasks names";
            return Err(Error::Input(format!("no task has a labelled row; {remedy}")));
        };
        let coding = labels.coding(options, self.rows())?;
        let factors = labels.class_factors(&coding, &options.class_weight)?;
        // A row's own weight is later found by dividing by its class's.
        Ok((coding, factors.into_iter().map(|factor| factor.max(1e-6) as f32).collect()))
    }
}
