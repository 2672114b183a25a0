//! The fitted model of many tasks.

mod admit;
mod predict;

use std::borrow::Cow;
use std::cell::LazyCell;

pub use admit::{Admission, Decision};
pub use predict::{MIN_ROWS, UnseenTasks};

use super::SideModel;
use super::serving::Influence;
use crate::data::{Categories, TargetCoding, ValueKind, usual_spellings, value_key};
use crate::features::Preprocessor;
use crate::profile::Profile;
use crate::search::{OutOfFold, Search, SideOptions};
use crate::side::Id;
use crate::store::Cached;
use crate::store::{Ragged, check_part};
use crate::tasks::{
    Assignments, PreparedSources, Reader, Recall, SharedModel, SourceRows, Sources, Task, TaskGroups,
    TaskModels, TaskMoments, TaskOptions, task_ids,
};
use crate::uncertainty::Reliability;
use crate::{Error, Result, Run};

/// A model for every task, from [`fit_tasks`](crate::fit_tasks).
#[derive(Debug, Clone, PartialEq)]
pub struct TaskModel {
    pub(crate) shared: SharedModel,
    pub(crate) models: TaskModels,
    /// What it keeps in place of rows, unless it retains those.
    pub(crate) moments: Option<TaskMoments>,
    /// As the user gave them.
    pub(crate) options: TaskOptions,
    pub(crate) search: Option<Search>,
    pub(crate) out_of_fold: Cached<OutOfFold>,
    /// The labelled rows that there were when the blend was chosen.
    pub(crate) searched_labels: usize,
    #[doc(hidden)]
    pub columns: RoleColumns,
    /// What new tasks are served from.
    pub(crate) prepared: Cached<PreparedSources>,
    /// A model of format 1 has none.
    pub(crate) profile: Option<Profile>,
    pub(crate) reliability: Reliability,
    pub(crate) influence: Cached<Influence>,
}

/// Where a front end found what is not an input, so that it can find it again.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RoleColumns {
    /// The name of a file's column of tasks.
    pub task: Option<String>,
    /// Of its labels.
    pub label: Option<String>,
    /// Of its row ids.
    pub row_id: Option<String>,
    /// Of its times.
    pub time: Option<String>,
    /// Of its weights.
    pub sample_weight: Option<String>,
    /// The column of Python's `X` that holds the task.
    pub task_in_inputs: Option<Id>,
}

impl TaskModel {
    /// Each task's sources and weights, and the terms of the bound.
    pub fn assignments(&self) -> &Assignments {
        &self.models.assignments
    }

    /// The discrepancy past which a task has too little to learn from its nearest source. [`admit`](Self::admit) weighs it.
    pub fn threshold(&self) -> f64 {
        self.shared.blend.threshold
    }

    /// The names of the input columns, if they had any.
    pub fn features(&self) -> Option<&[String]> {
        self.shared.reader.preprocessor.names()
    }

    /// The classes, in the order of the probabilities; `None` unless this is a classifier.
    pub fn classes(&self) -> Option<&[String]> {
        match &self.shared.reader.coding {
            Some(TargetCoding::Classes { classes, .. }) => Some(classes),
            _ => None,
        }
    }

    /// The type that the classes came in; `None` unless this is a classifier.
    pub fn class_kind(&self) -> Option<ValueKind> {
        match &self.shared.reader.coding {
            Some(TargetCoding::Classes { kind, .. }) => Some(*kind),
            _ => None,
        }
    }

    /// The options that fit this model again with no search.
    pub fn recipe(&self) -> TaskOptions {
        TaskOptions { blend: Some(self.shared.blend.clone()), ..self.options.clone() }
    }

    /// What the search tried and why it chose as it did; `None` if there was nothing to choose.
    pub fn search(&self) -> Option<&Search> {
        self.search.as_ref()
    }

    /// What the search's ensemble said of the rows of tasks that it held out; `None` if it held out none, or the model was
    /// loaded or extended.
    #[doc(hidden)]
    pub fn out_of_fold(&self) -> Option<&OutOfFold> {
        self.out_of_fold.get()
    }

    /// The training rows that the model holds. It is 0 unless it may [retain rows](TaskOptions::retain_rows).
    pub fn retained_rows(&self) -> usize {
        self.models.retained.count(self.shared.reader.width())
    }

    /// How its columns become features.
    #[doc(hidden)]
    pub fn preprocessor(&self) -> &Preprocessor {
        &self.shared.reader.preprocessor
    }

    /// The numbers in a row's representation.
    #[doc(hidden)]
    pub fn width(&self) -> usize {
        self.shared.reader.width()
    }

    /// The options that it was fitted with. Fitting them again makes every choice anew.
    pub fn options(&self) -> &TaskOptions {
        &self.options
    }

    /// The side model in whose representation it was fitted, if it was given one. It can only transform.
    pub fn encoder(&self) -> Option<SideModel> {
        let Reader { preprocessor, encoder, leading, fitted_on_these_rows, .. } = &self.shared.reader;
        let given = *leading == encoder.width() && !encoder.is_identity();
        let bare = given
            .then(|| SideModel::of_encoder(preprocessor.clone(), encoder.clone(), *fitted_on_these_rows));
        // Its kernel's centres may be rows only if this model may retain them.
        let options = SideOptions { retain_rows: self.options.retain_rows, ..SideOptions::default() };
        bare.map(|bare| SideModel { options, ..bare })
    }

    /// The ids of `rows` rows, spelled as the model knows them, or else by their keys. They may be left out only if the model
    /// has one task, which they then belong to.
    #[doc(hidden)]
    pub fn task_ids<'a>(&self, given: Option<&'a Categories>, rows: usize) -> Result<Cow<'a, Categories>> {
        self.respelled_ids(given, rows, |id| Some(value_key(id).into_owned()))
    }

    /// The same for a whole table, in which a new task keeps its commonest spelling.
    pub(crate) fn task_ids_as_typed<'a>(
        &self,
        given: Option<&'a Categories>,
        rows: usize,
    ) -> Result<Cow<'a, Categories>> {
        let usual = LazyCell::new(|| {
            usual_spellings(
                given.into_iter().flat_map(|ids| ids.levels().iter().map(String::as_str).zip(ids.counts())),
            )
        });
        self.respelled_ids(given, rows, |id| {
            Some(usual.get(&*value_key(id)).map_or("", |usual| usual.0).to_owned())
        })
    }

    fn respelled_ids<'a>(
        &self,
        given: Option<&'a Categories>,
        rows: usize,
        new: impl Fn(&str) -> Option<String>,
    ) -> Result<Cow<'a, Categories>> {
        let known = self.assignments();
        match (given, known.tasks()) {
            (Some(given), _) => {
                let ids = given.respelled(|id| match known.position_of(id, given.kind()) {
                    Some(position) => Some(&known.tasks()[position]).filter(|own| *own != id).cloned(),
                    None => new(id),
                });
                task_ids(Some(&ids), rows)?;
                Ok(ids)
            }
            (None, [only]) => {
                Categories::from_codes(vec![only.clone()], vec![0; rows], known.kind()).map(Cow::Owned)
            }
            (None, all) => Err(Error::Input(format!(
                "the model has {} tasks, each with its own predictions; give each row's task, or ask for the \
                 pooled model",
                all.len()
            ))),
        }
    }

    /// Its tasks, as far as it kept them.
    pub(crate) fn recall(&self) -> Result<Recall<'_>> {
        let SharedModel { reader, sources, .. } = &self.shared;
        Recall::new(
            reader,
            &sources.comparison,
            &self.models.assignments,
            &self.models.retained,
            self.moments.as_ref(),
        )
    }

    /// What serving a new task needs. The first call works it out, so make that before threads share the work.
    pub(crate) fn prepared(&self, run: &Run) -> Result<&PreparedSources> {
        self.prepared.get_or_compute(|| {
            let (recall, Sources { ids, comparison, .. }) = (self.recall()?, &self.shared.sources);
            let sources: Vec<Task> = ids.iter().filter_map(|id| recall.task(id)).collect();
            self.shared.prepare(&SourceRows::of(&sources, comparison), run)
        })
    }

    #[doc(hidden)]
    pub fn coding(&self) -> Result<&TargetCoding> {
        let none = || Error::ModelFile("the model file is damaged: it does not describe its labels".into());
        self.shared.reader.coding.as_ref().ok_or_else(none)
    }

    /// Checks a model read from a file.
    pub(crate) fn validate(&self) -> Result<()> {
        let (shared, TaskModels { assignments, retained, heads, totals }) = (&self.shared, &self.models);
        shared.check()?;
        let modes = [self.options.retain_rows, self.moments.is_none()];
        check_part(self.options.check().is_ok() && modes == [shared.retain_rows; 2], "options")?;
        assignments.check()?;
        self.profile.iter().try_for_each(|profile| profile.check(self.preprocessor()))?;
        self.reliability.check(self.width(), self.coding()?.outputs())?;
        let (ids, tables, reader) = (assignments.tasks(), shared.table_bases(), &shared.reader);
        let fits_basis = |(heads, &basis): (&Ragged<f32>, &usize)| {
            let size = reader.scores() * (shared.bases[basis].width() + 1);
            heads.is_valid(ids.len(), |_, head| [0, size].contains(&head.len()))
        };
        let fits = assignments.sources() == shared.sources.ids
            && heads.len() == tables.len()
            && heads.iter().zip(&tables).all(fits_basis)
            && retained.is_valid(ids.len(), reader, shared.sources.comparison.width())
            && self
                .moments
                .as_ref()
                .is_none_or(|moments| moments.is_valid(reader, assignments) && self.retained_rows() == 0)
            && (totals.tasks, totals.loads.len()) == (ids.len(), shared.sources.ids.len());
        check_part(fits && (0..ids.len()).all(|task| self.can_recall(task)), "tasks' models")
    }

    /// Whether what it kept of the task at `position` agrees with the task's counts.
    fn can_recall(&self, position: usize) -> bool {
        let (TaskModels { assignments, retained, .. }, sources) = (&self.models, &self.shared.sources);
        let (id, counts) = (&assignments.tasks()[position], assignments.counts(position));
        let (labelled, has_unlabelled) = match &self.moments {
            Some(moments) => (
                moments.labelled.tasks.get(id).map_or(0, TaskGroups::rows),
                moments.unlabelled.tasks.contains_key(id),
            ),
            None => (retained.labels.get(position).len(), !retained.unlabelled.get(position).is_empty()),
        };
        (labelled > 0) == (counts.labels > 0)
            && (labelled > 0 || has_unlabelled || !retained.summaries.get(position).is_empty())
            && (labelled > 0 || sources.position(id).is_none())
    }
}
