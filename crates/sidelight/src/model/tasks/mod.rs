//! The fitted model of many tasks.

mod admit;
mod growth;
mod predict;

use std::borrow::Cow;
use std::cell::LazyCell;

pub use admit::{Admission, Decision};
pub use growth::Growth;
pub use predict::{MIN_ROWS, NewTasks, UnseenTasks};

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
    Assignments, HeldRows, PreparedSources, Reader, SharedModel, TaskModels, TaskOptions, task_ids,
};
use crate::tensor::Tensor;
use crate::uncertainty::Reliability;
use crate::{Error, Result, Run};

/// A model for every task, from [`fit_tasks`](crate::fit_tasks).
#[derive(Debug, Clone, PartialEq)]
pub struct TaskModel {
    pub(crate) shared: SharedModel,
    #[doc(hidden)]
    pub models: TaskModels,
    /// The rows that an update fits it to again. Its file has them only with `retain_rows`.
    pub(crate) held: Cached<HeldRows>,
    /// The [keys](crate::tasks::row_id_keys) of the labelled rows that came with an id, ascending.
    pub(crate) row_ids: Tensor<u64>,
    /// As the user gave them.
    pub(crate) options: TaskOptions,
    pub(crate) search: Option<Search>,
    pub(crate) out_of_fold: Cached<OutOfFold>,
    pub(crate) growth: Growth,
    pub(crate) new_tasks: NewTasks,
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

    /// The training rows that the model's file holds. It is 0 unless it may [retain rows](TaskOptions::retain_rows).
    pub fn retained_rows(&self) -> usize {
        self.retained().map_or(0, HeldRows::len)
    }

    /// Those rows.
    pub(crate) fn retained(&self) -> Option<&HeldRows> {
        self.held.get().filter(|_| self.options.retain_rows)
    }

    /// Whether it has rows of all its tasks in memory, so that [`partial_fit`](Self::partial_fit) fits it again. It has after a fit,
    /// unless the table was very large, and after a load only with [`retain_rows`](TaskOptions::retain_rows).
    pub fn holds_rows(&self) -> bool {
        self.held.get().is_some_and(|held| held.rows.task.levels().len() == self.assignments().tasks().len())
    }

    /// The names of the side columns among the rows that it holds, if they have any.
    #[doc(hidden)]
    pub fn side_names(&self) -> Option<&[String]> {
        self.held.get()?.rows.side.as_ref()?.names()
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

    /// What serving a new task needs. The first call works it out, so make that before threads share the work.
    pub(crate) fn prepared(&self, run: &Run) -> Result<&PreparedSources> {
        self.prepared.get_or_compute(|| self.shared.prepare_without_rows(&self.models, run))
    }

    #[doc(hidden)]
    pub fn coding(&self) -> Result<&TargetCoding> {
        let none = || Error::ModelFile("the model file is damaged: it does not describe its labels".into());
        self.shared.reader.coding.as_ref().ok_or_else(none)
    }

    /// Checks a model read from a file.
    pub(crate) fn validate(&self) -> Result<()> {
        let (shared, TaskModels { assignments, kept, heads, totals }) = (&self.shared, &self.models);
        shared.check()?;
        check_part(
            self.options.check().is_ok() && self.options.retain_rows == shared.retain_rows,
            "options",
        )?;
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
            && kept.is_valid(ids.len(), &shared.sum_widths())
            && (totals.tasks, totals.loads.len()) == (ids.len(), shared.sources.ids.len())
            && shared
                .sources
                .ids
                .iter()
                .filter_map(|id| assignments.position(id))
                .all(|task| assignments.counts(task).labels > 0);
        check_part(fits, "tasks' models")?;
        let are_its_own = |held: &HeldRows| {
            held.is_valid(reader) && held.rows.task.levels().iter().all(|id| self.knows(id))
        };
        check_part(self.row_ids.is_sorted() && self.held.get().is_none_or(are_its_own), "rows")
    }
}
