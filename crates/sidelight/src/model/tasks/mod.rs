//! The fitted model of many tasks.

mod admit;
mod options;
mod predict;

use std::borrow::Cow;

pub use admit::{Admission, Decision};
pub use options::TaskOptions;
pub use predict::{FEWEST_ROWS, Guests};
use serde::{Deserialize, Serialize};

use crate::data::TargetCoding;
use crate::tasks::{Reader, Served, Summary, Task, Tutor, sound, task_ids};
use crate::{Assignments, Categories, Error, Id, Result, Search, SideModel, ValueKind};

/// A model for every task, from [`fit_tasks`](crate::fit_tasks).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskModel {
    #[doc(hidden)]
    pub tutor: Tutor,
    pub(crate) served: Served,
    /// As the user gave them.
    pub(crate) options: TaskOptions,
    pub(crate) search: Option<Search>,
    /// The labelled rows that there were when the blend was chosen.
    pub(crate) searched_labels: usize,
    #[doc(hidden)]
    #[serde(default, rename = "roles")]
    pub columns: RoleColumns,
}

/// Where a front end found what is not an input, so that it can find it again.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RoleColumns {
    /// The name of a file's column of tasks.
    pub task: Option<String>,
    /// Of its labels.
    pub label: Option<String>,
    /// Of its row ids.
    pub row_id: Option<String>,
    /// The column of Python's `X` that holds the task.
    pub task_in_inputs: Option<Id>,
}

impl TaskModel {
    /// Each task's sources and weights, and the terms of the bound.
    pub fn assignments(&self) -> &Assignments {
        &self.served.assignments
    }

    /// The discrepancy past which [`admit`](Self::admit) asks for labels.
    pub fn threshold(&self) -> f64 {
        self.tutor.blend.threshold
    }

    /// The names of the input columns, if they had any.
    pub fn features(&self) -> Option<&[String]> {
        self.tutor.reader.preprocessor.names()
    }

    /// The classes, in the order of the probabilities; `None` unless this is a classifier.
    pub fn classes(&self) -> Option<&[String]> {
        match &self.tutor.reader.coding {
            Some(TargetCoding::Classes { classes, .. }) => Some(classes),
            _ => None,
        }
    }

    /// The type that the classes came in; `None` unless this is a classifier.
    pub fn class_kind(&self) -> Option<ValueKind> {
        match &self.tutor.reader.coding {
            Some(TargetCoding::Classes { kind, .. }) => Some(*kind),
            _ => None,
        }
    }

    /// The options that fit this model again with no search.
    pub fn recipe(&self) -> TaskOptions {
        TaskOptions { blend: Some(self.tutor.blend.clone()), ..self.options.clone() }
    }

    /// What the search tried and why it chose as it did; `None` if there was nothing to choose.
    pub fn search(&self) -> Option<&Search> {
        self.search.as_ref()
    }

    /// The training rows that the model holds. A row that serves two purposes counts twice.
    pub fn retained_rows(&self) -> usize {
        let Tutor { reader, sources, labelled, retain_rows, .. } = &self.tutor;
        let compared = |source| Summary::rows_in(sources.summaries.get(source), sources.comparison.width());
        let (unlabelled, others) = self.served.kept.rows(reader);
        let labelled = others + labelled.iter().map(|source| source.inputs.rows()).sum::<usize>();
        let samples = (0..sources.ids.len()).map(compared).sum::<usize>() + unlabelled;
        self.landmarks() + samples + if *retain_rows { labelled } else { 0 }
    }

    /// How many of them are kernel landmarks.
    #[doc(hidden)]
    pub fn landmarks(&self) -> usize {
        let Tutor { reader, sources, parts, .. } = &self.tutor;
        let own = parts.iter().filter_map(|part| part.basis.landmarks.as_ref()).map(|rows| rows.rows());
        own.sum::<usize>() + reader.encoder.retained_rows() + sources.comparison.retained_rows()
    }

    /// The options that it was fitted with. Fitting them again makes every choice anew.
    pub fn options(&self) -> &TaskOptions {
        &self.options
    }

    /// The side model in whose representation it was fitted, if it was given one. It can only transform.
    pub fn encoder(&self) -> Option<SideModel> {
        let Reader { preprocessor, encoder, leading, fitted_on_these_rows, .. } = &self.tutor.reader;
        let given = *leading == encoder.width() && !encoder.is_identity();
        given.then(|| SideModel::of_encoder(preprocessor.clone(), encoder.clone(), *fitted_on_these_rows))
    }

    /// The ids of `rows` rows. They may be left out only if the model has one task, which they then belong to.
    #[doc(hidden)]
    pub fn task_ids<'a>(&self, given: Option<&'a Categories>, rows: usize) -> Result<Cow<'a, Categories>> {
        let known = self.assignments();
        match (given, known.tasks()) {
            (Some(_), _) => task_ids(given, rows),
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

    /// A task as far as the model kept it.
    pub(crate) fn recall(&self, id: &str) -> Option<Task> {
        let (tutor, position) = (&self.tutor, self.assignments().position(id)?);
        let source = tutor.sources.position(id).map(|source| &tutor.labelled[source]);
        let context = (&tutor.reader, tutor.sources.comparison.width(), !tutor.retain_rows);
        Some(self.served.kept.task((position, id), self.assignments().counts(position), source, context))
    }

    pub(crate) fn coding(&self) -> Result<&TargetCoding> {
        let none = || Error::ModelFile("the model file is damaged: it does not describe its labels".into());
        self.tutor.reader.coding.as_ref().ok_or_else(none)
    }

    /// Checks a model read from a file.
    pub(crate) fn check(&self) -> Result<()> {
        let (tutor, Served { assignments, kept, heads, totals }) = (&self.tutor, &self.served);
        tutor.check()?;
        sound(self.options.check().is_ok() && self.options.retain_rows == tutor.retain_rows, "options")?;
        assignments.check(&tutor.sources)?;
        let count = assignments.tasks().len();
        let facts =
            |task| (assignments.counts(task), tutor.sources.position(&assignments.tasks()[task]).is_some());
        let fits = heads.len() == tutor.parts.len()
            && heads.iter().zip(&tutor.parts).all(|(heads, part)| {
                heads.is_sound(count, |_, head| [0, part.pooled.values().len()].contains(&head.len()))
            })
            && kept.is_sound(count, (&tutor.reader, tutor.sources.comparison.width()), facts)
            && (totals.tasks, totals.loads.len()) == (count, tutor.sources.ids.len());
        sound(fits, "tasks' models")
    }
}
