//! A model of many tasks while its tasks are served, and how it is finished.

use serde::{Deserialize, Serialize};

use crate::data::ValueKind;
use crate::model::{FittedModel, Growth, Parts, TaskModel, TaskPart};
use crate::profile::Profile;
use crate::search::{ChosenTasks, OutOfFold, Precedent, Search, TableSize, search_tasks};
use crate::side::Pattern;
use crate::store::Cached;
use crate::tasks::{PreparedSources, Reader, SharedModel, SourceRows, TaskModels, TaskOptions, TaskSample};
use crate::uncertainty::Reliability;
use crate::{Result, Run};

/// A model that has served no task yet. It has the sources' rows, which the finished one has not.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ModelFit {
    pub shared: SharedModel,
    pub options: TaskOptions,
    pub search: Option<Search>,
    pub out_of_fold: Option<OutOfFold>,
    pub profile: Option<Profile>,
    pub reliability: Reliability,

    sources: SourceRows,
    #[serde(skip)]
    prepared: Cached<PreparedSources>,
}

impl ModelFit {
    /// Fits what tasks share to the `sample`.
    pub fn new(
        reader: &Reader,
        sample: &TaskSample,
        size: TableSize,
        options: &TaskOptions,
        precedent: Precedent<'_>,
        run: &Run,
    ) -> Result<Self> {
        let ChosenTasks { shared, search, out_of_fold, reliability } =
            search_tasks(reader, sample, size, options, precedent, run)?;
        let mut options = options.clone();
        options.pattern.iter_mut().flatten().for_each(Pattern::forget_pairs);
        Ok(Self {
            sources: SourceRows::of(sample.sources(), &shared.sources.comparison),
            shared,
            options,
            search,
            out_of_fold,
            profile: None,
            reliability,

            prepared: Cached::default(),
        })
    }

    /// What serving needs. The first call works it out, so make that before threads share the work.
    pub fn prepared(&self, run: &Run) -> Result<&PreparedSources> {
        self.prepared.get_or_compute(|| self.shared.prepare(&self.sources, run))
    }

    /// The model that has these tasks, which are in order.
    pub fn finish(self, mut models: TaskModels, kind: ValueKind) -> TaskModel {
        let Self { shared, options, search, out_of_fold, profile, reliability, .. } = self;
        models.assignments.finish(kind, &shared.sources, &models.totals);
        TaskModel(FittedModel {
            growth: Growth::since(&models.assignments),
            search,
            out_of_fold: out_of_fold.into(),
            profile,
            reliability,
            ..FittedModel::new(Parts::Tasks(TaskPart::new(shared, models, options)))
        })
    }
}
