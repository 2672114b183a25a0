//! The second pass: the raw rows of the sources and of a sample of other tasks, from which all that tasks share is learned.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::select::{choose_tasks, prepare_selection};
use super::shared_fit::{Carried, Purpose};
use super::{Dataset, ModelFit, SelectOptions, SharedFit, TaskCounts};
use crate::data::ValueKind;
use crate::features::{LabelledSize, RareValues};
use crate::fit::distribution::{LabelledRows, choose_distribution, may_have_log_link};
use crate::fit::holding::Holding;
use crate::likelihood::Distribution;
use crate::model::SideModel;
use crate::profile::{Profile, ProfileSample};
use crate::search::{Occasion, Options, SampledTable, SideEncoder, TableSize};
use crate::side::Pattern;
use crate::tasks::{
    Counts, FEATURE_VALUES, ForUpdates, HeadLearner, IdSpellings, Reader, RowIds, SampleLimits, SampledRows,
    TaskSample, choose_sources, fair_share, labelled_keys,
};
use crate::tensor::Tensor;
use crate::{Result, Run, ensure};

/// The most rows that stand for a task's inputs.
const TASK_ROWS: usize = 1000;

/// What the passes over the rows are for.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    /// A model.
    Fit(Box<Options>),
    /// This many tasks to label.
    Select(usize, SelectOptions),
}

/// Says which tasks are wanted, and reads them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sampler {
    pub(crate) goal: Goal,
    pub(crate) reader: Reader,
    /// What trained the reader's encoder, if side data did. It stays in the process that made it.
    #[serde(skip)]
    pub(crate) side: Option<SideEncoder>,
    pub(crate) wanted: TaskSample<String>,
    /// Those of each wanted task.
    counts: Vec<Counts>,
    /// The tasks that span shards, and the rows in their samples.
    split: BTreeSet<String>,
    split_rows: usize,
    /// The rows of all tasks.
    rows: usize,
    pub(crate) size: TableSize,
    pub(crate) kind: ValueKind,
    pub(crate) spellings: IdSpellings,
    /// There is one if the model will hold rows for later updates.
    holding: Option<Holding>,
    /// There is one if the goal is a model.
    profile: Option<Profile>,
}

impl Sampler {
    /// For the table that has these `counts`. Its rows are read by `encoder`, if there is one.
    pub fn new(counts: &TaskCounts, goal: Goal, encoder: Option<&SideModel>, run: &Run) -> Result<Self> {
        let typed = counts.as_typed().0;
        let (reader, side) = match &goal {
            Goal::Fit(options) => {
                options.check(true)?;
                let (coding, weights) = counts.coding(options)?;
                options.scoring.resolve(&coding.empty_target())?;
                let suits = options.learner.of_heads() == HeadLearner::Ridge || coding.classes().is_some();
                ensure!(suits, Options, "the logistic learner is for classes; use ridge");
                let shows_rows = |model: &SideModel| {
                    model.retained_centres() > 0
                        || (model.options().retain_rows && model.preprocessor().has_levels_or_terms())
                };
                ensure!(
                    options.retain_rows || !encoder.is_some_and(shows_rows),
                    Options,
                    "the encoder holds training rows or rare levels; fit it again without retain_rows, or set that for this model too"
                );
                let rare_values = RareValues::of_model(options.retain_rows);
                let (reader, side) = typed.reader(encoder, options, true, rare_values, run)?;
                ensure!(
                    counts.has_time || options.half_life.given().is_none(),
                    Options,
                    "half_life needs each row's time; give time, or leave half_life out"
                );
                let classes = coding.likelihood().classes().unwrap_or(0);
                let size = LabelledSize { rows: counts.rows(), labels: counts.tasks_and_labels().1, classes };
                if encoder.is_none() {
                    options.pretrained.suggest(&reader.preprocessor, size, run);
                }
                let coding = Some(coding);
                let class_weights = Tensor(weights);
                let weight_unit = counts.weight / counts.tasks_and_labels().1 as f64;
                (Reader { coding, class_weights, weight_unit, has_time: counts.has_time, ..reader }, side)
            }
            Goal::Select(_, options) => {
                let options = Options { pretrained: options.pretrained.clone(), ..Options::default() };
                typed.reader(encoder, &options, false, RareValues::Kept, run)?
            }
        };
        let inputs = &reader.preprocessor;
        let statistics = &counts.statistics;
        let profile = matches!(goal, Goal::Fit(_)).then(|| {
            Profile::fit(inputs, &ProfileSample::of_content(&statistics.sample, statistics.rows, inputs), run)
        });
        // A cell that cannot be read is refused in the next pass, where its row has a number.
        let profile = profile.transpose().or_else(|error| {
            if matches!(error, crate::Error::Cell { .. }) { Ok(None) } else { Err(error) }
        })?;
        let mut sampler = Self { side, profile, ..Self::with_reader(counts, goal, reader)? };
        if let Goal::Fit(options) = &sampler.goal {
            sampler.holding = Holding::new(counts, &sampler.reader, options, encoder.is_some());
        }
        Ok(sampler)
    }

    pub(crate) fn with_reader(counts: &TaskCounts, goal: Goal, mut reader: Reader) -> Result<Self> {
        let (counts, spellings) = counts.as_typed();
        let tasks = || counts.tasks.iter().map(|(id, counts)| (id.as_str(), *counts));
        reader.max_rows = TASK_ROWS;
        reader.id_columns.clone_from(&counts.id_columns);
        let (sources, wanted) = match &goal {
            Goal::Fit(_) => {
                let sources = choose_sources(tasks(), reader.seed);
                let labels = sources.iter().map(|id| counts.tasks[id].labels);
                reader.max_labels = fair_share(
                    labels,
                    FEATURE_VALUES / reader.width().max(reader.preprocessor.cells_per_row()),
                );
                (sources, None)
            }
            Goal::Select(k, options) => {
                (reader.coding, reader.max_rows) = (None, TASK_ROWS.max(options.labels_per_task));
                let (sources, wanted) = prepare_selection(&counts, *k, options, &spellings, &reader)?;
                (sources, Some(wanted))
            }
        };
        let wanted = TaskSample::choose(tasks(), sources, wanted, &reader);
        Ok(Self {
            goal,
            side: None,
            profile: None,
            holding: None,
            counts: wanted.tasks.iter().map(|id| counts.tasks[id]).collect(),
            wanted,
            split: counts.split.clone(),
            split_rows: counts.split.iter().map(|id| counts.tasks[id].rows.min(reader.max_rows)).sum(),
            rows: counts.rows(),
            size: TableSize::of(tasks().map(|(_, counts)| counts), reader.max_rows),
            kind: counts.kind,
            spellings,
            reader,
        })
    }

    /// For a model that will hold no rows in memory, because it goes straight to a file or its caller has them.
    pub fn holding_no_rows(self) -> Self {
        Self { holding: None, ..self }
    }

    /// About how many numbers there are in the samples of the tasks that span shards.
    pub fn split_values(&self) -> usize {
        self.split_rows * (self.reader.width() + 3) + self.split.len() * (80 + 2 * self.reader.width())
    }

    /// What one shard, which follows `first_row` other rows, holds of the wanted tasks.
    pub fn sample(&self, data: &Dataset<'_>, first_row: usize) -> Result<SampledRows> {
        data.counted(|data| self.sample_counted(data, first_row))
    }

    fn sample_counted(&self, data: &Dataset<'_>, first_row: usize) -> Result<SampledRows> {
        let ids = self.spellings.task_ids(data.task, data.inputs.rows())?;
        // Whatever is refused by its row is refused here: before the search, and while rows have their numbers.
        self.reader.preprocessor.bind(data.inputs)?;
        let row_ids = data.row_id_keys(&ids)?;
        let wanted: HashSet<&str> = self.wanted.tasks.iter().map(String::as_str).collect();
        let is_wanted = |id: &str| wanted.contains(id);
        let limits = self.limits(data);
        let labels = data.labels.filter(|_| self.reader.coding.is_some());
        let is_labelled = |row: usize| labels.is_some_and(|labels| labels.is_given(row));
        let kept =
            limits.choose(RowIds { task: &ids, sequence: data.sequence }, is_labelled, is_wanted, first_row);
        let raw = data.labels(labels).side(data.side.filter(|_| self.wants_side())).raw_rows(&kept, &ids);
        let mut rows = SampledRows::new(raw, &kept, data.details(), limits, first_row);
        let hold = |holding: Holding| {
            (holding.rows_of(data, &ids, &row_ids, first_row, self.reader.coding.as_ref()), holding.allowance)
        };
        rows.for_updates = ForUpdates {
            rows: self.holding.map(hold),
            row_ids: labelled_keys(&row_ids, data.labels).collect(),
        };
        Ok(rows)
    }

    /// Whether the search reads side data.
    fn wants_side(&self) -> bool {
        matches!(&self.goal, Goal::Fit(options) if options.pattern.as_deref() != Some(&[]))
    }

    /// Which rows of each task are sampled from shards like `data`.
    fn limits(&self, data: &Dataset<'_>) -> SampleLimits {
        let pairs_successors = match &self.goal {
            Goal::Fit(options) => options.pattern.iter().flatten().any(Pattern::pairs_successors),
            Goal::Select(..) => false,
        };
        let keeps_episodes = self.wants_side() && (pairs_successors || data.sequence.is_some());
        let mut unlabelled = self.reader.max_rows;
        // Patterns learn from rows without labels, however few the tasks are.
        if keeps_episodes || (self.wants_side() && data.side.is_some()) {
            let sizes = self.counts.iter().map(|counts| counts.rows - counts.labels);
            unlabelled = unlabelled.max(fair_share(sizes, SideEncoder::MAX_ROWS));
        }
        SampleLimits { seed: self.reader.seed, unlabelled, labelled: self.reader.max_labels, keeps_episodes }
    }

    /// The table that was sampled, as a search takes it.
    pub(crate) fn table<'a>(&'a self, sample: &'a TaskSample, raw: &'a SampledRows) -> SampledTable<'a> {
        SampledTable { reader: &self.reader, sample, raw, size: self.size, side: self.side.as_ref() }
    }

    /// The wanted tasks, from the rows that were sampled in every shard.
    pub(crate) fn tasks(&self, rows: &mut SampledRows, run: &Run) -> Result<TaskSample> {
        Ok(self.wanted.with_tasks(rows.read(
            self.wanted.tasks.iter().zip(&self.counts),
            &self.reader,
            run,
        )?))
    }

    /// Learns all that tasks share, from the rows that were sampled in every shard.
    pub fn fit_shared(&self, rows: SampledRows, run: &Run) -> Result<SharedFit> {
        self.fit_shared_after(Occasion::Fit, rows, run)
    }

    /// Itself with the distribution that the sampled `rows` choose, if the labels may have a log link.
    pub(crate) fn with_distribution(&self, rows: &SampledRows, run: &Run) -> Result<Cow<'_, Self>> {
        let (Goal::Fit(options), Some(coding), Some(labels)) =
            (&self.goal, &self.reader.coding, &rows.rows.labels)
        else {
            return Ok(Cow::Borrowed(self));
        };
        let can_hold_out = !self.reader.fitted_on_these_rows || options.distribution != Distribution::Auto;
        if !can_hold_out || !may_have_log_link(coding, options) {
            return Ok(Cow::Borrowed(self));
        }
        let labelled: Vec<usize> = (0..labels.len()).filter(|&row| labels.is_given(row)).collect();
        let given = labels.take_rows(&labelled);
        let features = |picked: &[usize]| {
            let positions: Vec<usize> = picked.iter().map(|&at| labelled[at]).collect();
            self.reader.preprocessor.transform(&rows.rows.inputs.take_rows(&positions))
        };
        let weights: Vec<f32> = labelled
            .iter()
            .map(|&row| rows.weight(row).map_or(1.0, |own| self.reader.relative_weight(own)))
            .collect();
        let tasks = rows.rows.task.take_rows(&labelled);
        let labels = given.numbers().unwrap_or_default();
        let labelled = LabelledRows {
            labels,
            weights: &weights,
            tasks: Some(&tasks),
            inputs: &self.reader.preprocessor,
            features: &features,
        };
        let mut chosen = self.clone();
        chosen.reader.coding = Some(choose_distribution(coding, &labelled, options, run)?);
        Ok(Cow::Owned(chosen))
    }

    /// As [`fit_shared`](Self::fit_shared), keeping what an earlier model has settled.
    pub(crate) fn fit_shared_after(
        &self,
        occasion: Occasion<'_>,
        rows: SampledRows,
        run: &Run,
    ) -> Result<SharedFit> {
        match occasion {
            Occasion::Fit => self.with_distribution(&rows, run)?.fit_as_coded(occasion, rows, run),
            _ => self.fit_as_coded(occasion, rows, run),
        }
    }

    fn fit_as_coded(&self, occasion: Occasion<'_>, mut rows: SampledRows, run: &Run) -> Result<SharedFit> {
        let mut for_updates = std::mem::take(&mut rows.for_updates);
        for_updates.finish();
        let purpose = match &self.goal {
            Goal::Fit(options) => {
                let sample = self.tasks(&mut rows, run)?;
                let mut fit = ModelFit::new(self.table(&sample, &rows), options, occasion, run)?;
                fit.profile.clone_from(&self.profile);
                Purpose::Model(fit.into())
            }
            Goal::Select(k, options) => Purpose::Plan(choose_tasks(self, rows, *k, options, run)?.into()),
        };
        let held =
            for_updates.rows.zip(self.holding).map(|((rows, _), holding)| holding.finish(rows, &self.reader));
        Ok(SharedFit {
            purpose,
            carried: Carried { rows: held.transpose()?, row_ids: for_updates.row_ids },
            kind: self.kind,
            tasks: self.size.tasks,
            rows: self.rows,
            split: self.split.clone(),
            spellings: self.spellings.clone(),
        })
    }
}
