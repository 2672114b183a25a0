//! The part of a model that its tasks add.

mod admit;
mod drift;

mod levels;
mod predict;

use std::borrow::Cow;
use std::cell::LazyCell;

pub use admit::{Admission, Decision};
pub use predict::{MIN_ROWS, NewTasks, UnseenTasks};

use super::SinglePart;
use crate::data::{Categories, usual_spellings, value_key};
use crate::search::Options;
use crate::store::{Cached, Ragged, check_part};
use crate::tasks::{Assignments, PreparedSources, Reader, SharedModel, TaskModels, task_ids};
use crate::{Error, Result, Run};

/// What all tasks share, and each task's heads.
#[derive(Debug, Clone, PartialEq)]
pub struct TaskPart {
    pub(crate) shared: SharedModel,
    /// Each task's own part.
    pub models: TaskModels,
    /// As the user gave them.
    pub(crate) options: Options,
    pub(crate) new_tasks: NewTasks,
    /// What new tasks are served from.
    pub(crate) prepared: Cached<PreparedSources>,
}

impl TaskPart {
    pub(crate) fn new(shared: SharedModel, models: TaskModels, options: Options) -> Self {
        Self { shared, models, options, new_tasks: NewTasks::default(), prepared: Cached::default() }
    }

    /// Each task's sources and weights, and the terms of the bound.
    pub fn assignments(&self) -> &Assignments {
        &self.models.assignments
    }

    /// The discrepancy past which a task has too little to learn from its nearest source. [`admit`](Self::admit) weighs it.
    pub fn threshold(&self) -> f64 {
        self.shared.blend.threshold
    }

    /// The numbers in a row's representation.
    pub fn width(&self) -> usize {
        self.shared.reader.width()
    }

    /// The encoder in whose representation it was fitted, if it was given one.
    pub(super) fn encoder(&self) -> Option<SinglePart> {
        let Reader { preprocessor, encoder, leading, fitted_on_these_rows, .. } = &self.shared.reader;
        let given = *leading == encoder.width() && !encoder.is_identity();
        let bare = given
            .then(|| SinglePart::of_encoder(preprocessor.clone(), encoder.clone(), *fitted_on_these_rows));
        // Its kernel's centres may be rows only if this model may retain them.
        let options = Options { retain_rows: self.options.retain_rows, ..Options::default() };
        bare.map(|bare| SinglePart { options, ..bare })
    }

    /// The ids of `rows` rows, spelled as the model knows them, or else by their keys. They may be left out only if the model
    /// has one task, which they then belong to.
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
            (Some(given), _) if !known.id_columns().is_empty() || !given.id_columns().is_empty() => {
                let ids = known.in_own_columns(given)?;
                task_ids(Some(&ids), rows)?;
                Ok(Cow::Owned(ids))
            }
            (Some(given), _) => {
                let ids = given.respelled(|id| match known.position_of(id, given.kind()) {
                    Some(position) => Some(&known.tasks()[position]).filter(|own| *own != id).cloned(),
                    None => new(id),
                });
                task_ids(Some(&ids), rows)?;
                Ok(ids)
            }
            (None, [only]) => {
                let ids = Categories::from_codes(vec![only.clone()], vec![0; rows], known.kind())?;
                Ok(Cow::Owned(ids.with_id_columns(known.id_columns().to_vec())))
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

    /// Checks a model read from a file.
    pub(crate) fn validate(&self) -> Result<()> {
        let shared = &self.shared;
        let TaskModels { assignments, kept, heads, totals } = &self.models;
        shared.check()?;
        check_part(
            self.options.check_ranges(true).is_ok() && self.options.retain_rows == shared.retain_rows,
            "options",
        )?;
        assignments.check()?;
        let ids = assignments.tasks();
        let tables = shared.table_bases();
        let reader = &shared.reader;
        let fits_basis = |(heads, &basis): (&Ragged<f32>, &usize)| {
            let size = reader.scores() * (shared.bases[basis].width() + 1);
            heads.is_valid(ids.len(), |_, head| [0, size].contains(&head.len()))
        };
        let fits = assignments.sources() == shared.sources.ids
            && assignments.id_columns().len() == shared.reader.id_columns.len()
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
        check_part(fits, "tasks' models")
    }
}
