//! A model of many tasks while its tasks are served, and how it is finished.

use serde::{Deserialize, Serialize};

use crate::data::ValueKind;
use crate::matrix::Matrix;
use crate::model::TaskModel;
use crate::profile::Profile;
use crate::search::{ChosenTasks, OutOfFold, Precedent, Search, TableSize, search_tasks};
use crate::side::Pattern;
use crate::store::Cached;
use crate::tasks::{
    NewTask, PreparedSources, Reader, SharedModel, SourceRows, TaskModels, TaskMoments, TaskOptions,
    TaskSample,
};
use crate::uncertainty::Reliability;
use crate::{Result, Run};

/// A model that has served no task yet. It has the sources' rows, which the finished one may not.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ModelFit {
    pub shared: SharedModel,
    pub options: TaskOptions,
    pub search: Option<Search>,
    pub out_of_fold: Option<OutOfFold>,
    pub profile: Option<Profile>,
    pub reliability: Reliability,
    /// The labelled rows that there were when the blend was chosen.
    pub searched_labels: usize,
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
            searched_labels: sample.tasks.iter().map(|task| task.labels).sum(),
            prepared: Cached::default(),
        })
    }

    /// What serving needs. The first call works it out, so make that before threads share the work.
    pub fn prepared(&self, run: &Run) -> Result<&PreparedSources> {
        self.prepared.get_or_compute(|| self.shared.prepare(&self.sources, run))
    }

    /// The model that has these tasks, which are in order. If it has `moments`, they take the place of all rows.
    pub fn finish(self, mut models: TaskModels, moments: Option<TaskMoments>, kind: ValueKind) -> TaskModel {
        let Self { shared, options, search, out_of_fold, profile, reliability, searched_labels, .. } = self;
        models.assignments.finish(kind, &shared.sources, &models.totals);
        if moments.is_some() {
            models.retained.clear_rows();
        }
        let (columns, prepared, influence) = Default::default();
        TaskModel {
            shared,
            models,
            moments,
            options,
            search,
            out_of_fold: out_of_fold.into(),
            searched_labels,
            columns,
            prepared,
            profile,
            reliability,
            influence,
        }
    }
}

/// The `moments`, if there are any, with the rows of these `tasks` added.
pub fn with_rows<'a>(
    moments: Option<TaskMoments>,
    tasks: impl Iterator<Item = NewTask<'a>>,
    shared: &SharedModel,
    models: &TaskModels,
    run: &Run,
) -> Result<Option<TaskMoments>> {
    let Some(mut moments) = moments else { return Ok(None) };
    let scores = |rows: &Matrix, id: Option<&str>| shared.scores(rows, id.and_then(|id| models.find(id)));
    moments.add(tasks, &shared.reader, &shared.centring, scores, run)?;
    Ok(Some(moments))
}
