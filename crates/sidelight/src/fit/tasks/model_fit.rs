//! A model of many tasks while its tasks are served, and how it is finished.

use serde::{Deserialize, Serialize};

use crate::data::ValueKind;
use crate::model::{FittedModel, Growth, Parts, TaskModel, TaskPart};
use crate::profile::Profile;
use crate::search::{ChosenTasks, Occasion, Options, OutOfFold, SampledTable, Search, search_tasks};
use crate::side::Member;
use crate::store::Cached;
use crate::tasks::{PreparedSources, SharedModel, SourceRows, TaskModels};
use crate::uncertainty::Reliability;
use crate::{Result, Run};

/// A model that has served no task yet. It has the sources' rows, which the finished one has not.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ModelFit {
    pub shared: SharedModel,
    pub options: Options,
    pub search: Option<Search>,
    pub out_of_fold: Option<OutOfFold>,
    pub profile: Option<Profile>,
    pub reliability: Reliability,

    sources: SourceRows,
    #[serde(skip)]
    prepared: Cached<PreparedSources>,
}

impl ModelFit {
    /// Fits what the tasks of the `table` share.
    pub fn new(
        table: SampledTable<'_>,
        options: &Options,
        occasion: Occasion<'_>,
        run: &Run,
    ) -> Result<Self> {
        let ChosenTasks { mut shared, search, out_of_fold, mut reliability } =
            search_tasks(table, options, occasion, run)?;
        shared.reader.coding = reliability.tuned_coding.take().or(shared.reader.coding);
        // Listed pairs are side data.
        let options = options.without_listed_pairs();
        shared.blend.pooled.iter_mut().for_each(Member::forget_pairs);
        Ok(Self {
            sources: SourceRows::of(table.sample.sources(), &shared.sources.comparison),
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
        models.assignments.finish(kind, &shared.reader.id_columns, &shared.sources, &models.totals);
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
