//! The one fitted model. Whether it has tasks decides only what takes its rows from features to scores.

use serde::Serialize;

use super::serving::Influence;
use super::{Growth, SinglePart, TaskPart};
use crate::data::{TargetCoding, ValueKind};
use crate::encoder::FittedEncoder;
use crate::explain::Scorer;
use crate::features::{Preprocessor, Scale};
use crate::profile::Profile;
use crate::search::{AnyBlend, Options, OutOfFold, Search};
use crate::side::{Id, LossCurve};
use crate::store::{Cached, check_part};
use crate::tasks::{HeldRows, ONLY_TASK};
use crate::tensor::Tensor;
use crate::uncertainty::{ErrorModel, Reliability, Scores};
use crate::{Error, Result};

/// What every fit gives. [`SideModel`](super::SideModel), [`TaskModel`](super::TaskModel) and [`Model`](super::Model)
/// dereference to it, and so have its methods.
#[derive(Debug, Clone, PartialEq)]
pub struct FittedModel {
    pub(crate) parts: Parts,
    pub(crate) search: Option<Search>,
    pub(crate) out_of_fold: Cached<OutOfFold>,
    /// An encoder alone has none, and nor has a model of format 1.
    pub(crate) profile: Option<Profile>,
    pub(crate) reliability: Reliability,
    pub(crate) influence: Cached<Influence>,
    #[doc(hidden)]
    pub columns: RoleColumns,
    /// The rows that an update fits it to again. Its file has them only with `retain_rows`.
    pub(crate) held: Cached<HeldRows>,
    /// The [keys](crate::tasks::row_id_keys) of the labelled rows that came with an id, ascending.
    pub(crate) row_ids: Tensor<u64>,
    pub(crate) growth: Growth,
}

/// What takes a model's rows from columns to scores.
#[derive(Debug, Clone, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a program holds few models")]
pub enum Parts {
    /// One predictor for all rows.
    Single(SinglePart),
    /// A predictor that all tasks share, and each task's heads.
    Tasks(TaskPart),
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
    /// Of its groups.
    pub groups: Option<String>,
    /// Of its episodes.
    pub sequence: Option<String>,
    /// Of its times.
    pub time: Option<String>,
    /// Of its weights.
    pub sample_weight: Option<String>,
    /// Of its exposures.
    pub exposure: Option<String>,
    /// The column of Python's `X` that holds the task.
    pub task_in_inputs: Option<TaskInInputs>,
}

/// Python's `task_column`: names or positions.
#[derive(Debug, Clone, PartialEq, Serialize, serde::Deserialize)]
#[serde(untagged)]
pub enum TaskInInputs {
    /// One column.
    One(Id),
    /// A list of them.
    Several(Vec<Id>),
}

impl FittedModel {
    /// The names of the input columns, if they had any.
    pub fn features(&self) -> Option<&[String]> {
        self.preprocessor().names()
    }

    /// The classes, in the order of the probabilities; `None` unless this is a classifier.
    pub fn classes(&self) -> Option<&[String]> {
        self.coding().ok()?.classes().map(|(classes, _)| classes)
    }

    /// The type that the classes came in; `None` unless this is a classifier.
    pub fn class_kind(&self) -> Option<ValueKind> {
        self.coding().ok()?.classes().map(|(_, kind)| kind)
    }

    /// The numbers in one row's representation.
    pub fn width(&self) -> usize {
        match &self.parts {
            Parts::Single(single) => single.representation().width(),
            Parts::Tasks(tasks) => tasks.width(),
        }
    }

    /// The options that it was fitted with. Fitting them again makes every choice anew.
    pub fn options(&self) -> &Options {
        match &self.parts {
            Parts::Single(single) => &single.options,
            Parts::Tasks(tasks) => &tasks.options,
        }
    }

    /// The options that fit this model again with no search. Listed pairs are side data, so a saved model leaves them out.
    pub fn recipe(&self) -> Options {
        let recipe = match &self.parts {
            Parts::Single(single) => single.recipe.clone(),
            Parts::Tasks(tasks) => {
                let blend = AnyBlend::Tasks(tasks.shared.blend.clone().into());
                Options { blend: Some(blend), time_limit: None, ..tasks.options.clone() }
            }
        };
        Options {
            distribution: self.coding().map_or(recipe.distribution, TargetCoding::distribution),
            ..recipe
        }
    }

    /// What the search tried and why it chose as it did; `None` if there was nothing to choose.
    pub fn search(&self) -> Option<&Search> {
        self.search.as_ref()
    }

    /// The course of each loss that was trained by gradient steps.
    pub fn losses(&self) -> &[LossCurve] {
        self.single().map_or(&[], |single| &single.losses)
    }

    /// Its scores on the rows that its fit held out: one for each kind of new row, and none if it held out none.
    pub fn held_out_scores(&self) -> &[Scores] {
        &self.reliability.scores
    }

    /// The number of training rows that the model's file holds. It is 0 unless the fit had `retain_rows`.
    pub fn retained_rows(&self) -> usize {
        self.retained().map_or(0, HeldRows::len).max(self.retained_centres())
    }

    /// Whether it has rows of all its tasks in memory, so that [`partial_fit`](Self::partial_fit) fits it again. It has
    /// after a fit, unless the table was very large, and after a load only if the fit had `retain_rows`.
    pub fn holds_rows(&self) -> bool {
        let tasks = self.tasks().map_or(1, |tasks| tasks.assignments().tasks().len());
        self.held.get().is_some_and(|held| held.rows.task.levels().len() == tasks)
    }
}

/// For Sidelight's own crates; outside the compatibility promise.
#[doc(hidden)]
impl FittedModel {
    /// What it has for each task; `None` if it is one model for all rows.
    pub fn tasks(&self) -> Option<&TaskPart> {
        if let Parts::Tasks(tasks) = &self.parts { Some(tasks) } else { None }
    }

    /// The same, for a call that needs tasks.
    pub fn required_tasks(&self) -> Result<&TaskPart> {
        self.tasks().ok_or_else(|| Error::Options("this is a side model; give a model of many tasks".into()))
    }

    /// How its columns become features.
    pub fn preprocessor(&self) -> &Preprocessor {
        match &self.parts {
            Parts::Single(single) => &single.preprocessor,
            Parts::Tasks(tasks) => &tasks.shared.reader.preprocessor,
        }
    }

    /// How its scores become labels, unless it only transforms.
    pub fn coding(&self) -> Result<&TargetCoding> {
        let coding = match &self.parts {
            Parts::Single(single) => &single.coding,
            Parts::Tasks(tasks) => &tasks.shared.reader.coding,
        };
        coding.as_ref().ok_or_else(only_transforms)
    }

    /// Its options, and any recipe that it keeps, to be given what a file does not hold.
    pub fn options_mut(&mut self) -> Vec<&mut Options> {
        match &mut self.parts {
            Parts::Single(single) => vec![&mut single.options, &mut single.recipe],
            Parts::Tasks(tasks) => vec![&mut tasks.options],
        }
    }

    /// What the search's ensemble said of the rows that it held out; `None` if it held out none, or the model was loaded
    /// or updated.
    pub fn out_of_fold(&self) -> Option<&OutOfFold> {
        self.out_of_fold.get()
    }

    /// The number of training rows that are a kernel's centres.
    pub fn retained_centres(&self) -> usize {
        let single = self.single().filter(|_| self.options().retain_rows);
        single.map_or(0, |single| FittedEncoder::count_centres(&single.encoders))
    }

    /// The rows that its file holds for updates.
    pub fn retained(&self) -> Option<&HeldRows> {
        self.held.get().filter(|_| self.options().retain_rows)
    }

    /// The names of the side columns among the rows that it holds, if they have any. A signal that came as plain columns has theirs.
    pub fn side_names(&self) -> Option<Vec<String>> {
        let side = self.held.get()?.rows.side.as_ref()?;
        let as_given = |(column, name): (usize, &String)| match &side.declared(column).step_columns {
            Some(steps) => steps.names.clone(),
            None => vec![name.clone()],
        };
        Some(side.names()?.iter().enumerate().flat_map(as_given).collect())
    }

    /// What the rows of its fit were like, or else the error that says to fit it again.
    pub fn profile(&self) -> Result<&Profile> {
        self.coding()?;
        self.profile.as_ref().ok_or_else(|| {
            let problem = "the model is from an earlier release, which kept nothing for intervals, explanations or \
                           checks; it must be fitted again";
            Error::Input(problem.into())
        })
    }

    /// Refuses a `coverage` for which it can give no intervals or sets.
    pub fn check_coverage(&self, coverage: f64) -> Result<()> {
        ErrorModel::check_range(coverage)?;
        self.errors()?.check_coverage(coverage)
    }

    /// Why it refuses that, if it does.
    pub fn obstacle(&self, coverage: f64) -> Option<String> {
        self.check_coverage(coverage).err().map(|error| error.to_string())
    }

    /// The rows of its fit, if it knows their number.
    pub fn fitted_rows(&self) -> Option<usize> {
        self.profile.as_ref().map(|profile| profile.rows)
    }

    /// What whoever relies on it should know of the columns that it was fitted on.
    pub fn data_warnings(&self) -> Vec<String> {
        /// The share of gaps, or of levels that came once, that is worth a word.
        const NOTABLE: f64 = 0.2;
        let inputs = self.preprocessor();
        let mut warnings = Vec::new();
        // The first element of a vector speaks for all.
        for (position, part) in
            inputs.parts().iter().enumerate().filter(|(_, part)| part.element.unwrap_or(0) == 0)
        {
            let code = &inputs.codes[part.column];
            // Many pixels of an image are always blank.
            let is_pixel = inputs.image_shape().is_some() && code.as_number().is_some();
            let mut notes = Vec::from_iter(if is_pixel { code.odd_values_in_words() } else { code.caveat() });
            if let Some(counts) = self.profile.as_ref().map(|profile| &profile.columns[position].counts) {
                let has_levels = matches!(code.scale(), Scale::Levels(_));
                let shares = [
                    (counts.gaps, "of its values were missing"),
                    (if has_levels { counts.strays } else { 0.0 }, "of its values were rare levels"),
                ];
                let notable = shares.into_iter().filter(|(count, _)| *count >= NOTABLE * counts.total());
                notes.extend(
                    notable.map(|(count, what)| format!("{:.0}% {what}", 100.0 * count / counts.total())),
                );
            }
            warnings.extend(
                (!notes.is_empty())
                    .then(|| format!("Column {}: {}.", inputs.describe(part.column), notes.join("; "))),
            );
        }
        warnings
    }
}

impl FittedModel {
    /// A model that has these `parts` and nothing else yet.
    pub(crate) fn new(parts: Parts) -> Self {
        Self {
            parts,
            search: None,
            out_of_fold: Cached::default(),
            profile: None,
            reliability: Reliability::default(),
            influence: Cached::default(),
            columns: RoleColumns::default(),
            held: Cached::default(),
            row_ids: Tensor::default(),
            growth: Growth::default(),
        }
    }

    pub(crate) fn single(&self) -> Option<&SinglePart> {
        if let Parts::Single(single) = &self.parts { Some(single) } else { None }
    }

    pub(crate) fn tasks_mut(&mut self) -> Option<&mut TaskPart> {
        if let Parts::Tasks(tasks) = &mut self.parts { Some(tasks) } else { None }
    }

    pub(crate) fn coding_mut(&mut self) -> Option<&mut TargetCoding> {
        match &mut self.parts {
            Parts::Single(single) => single.coding.as_mut(),
            Parts::Tasks(tasks) => tasks.shared.reader.coding.as_mut(),
        }
    }

    /// Whether its labels came with times; `None` if nothing in it depends on that.
    pub(crate) fn has_time(&self) -> Option<bool> {
        match self.tasks() {
            Some(tasks) => Some(tasks.shared.reader.has_time),
            None if self.single().is_some_and(|single| single.latest_label.is_some()) => Some(true),
            None => self.held.get().map(|held| !held.details.times.is_empty()),
        }
    }

    /// All that takes it from features to scores.
    #[doc(hidden)]
    pub fn scorer(&self) -> Result<Scorer<'_>> {
        let preprocessor = self.preprocessor();
        Ok(match &self.parts {
            Parts::Single(single) => Scorer {
                preprocessor,
                first: None,
                encoders: single.encoders.iter().collect(),
                predictor: single.predictor.as_ref().ok_or_else(only_transforms)?,
                sparse: None,
                scores: self.coding()?.outputs(),
            },
            Parts::Tasks(TaskPart { shared, .. }) => Scorer {
                preprocessor,
                first: Some(&shared.reader.encoder),
                encoders: shared.encoders().collect(),
                predictor: &shared.predictor,
                sparse: shared.sparse.as_ref(),
                scores: shared.reader.scores(),
            },
        })
    }

    pub(super) fn errors(&self) -> Result<&ErrorModel> {
        self.profile()?;
        let Reliability { errors, obstacle, .. } = &self.reliability;
        errors.as_ref().ok_or_else(|| {
            Error::Input(format!("the model has no held-out errors to say how sure it is: {obstacle}"))
        })
    }

    /// Checks a model read from a file.
    pub(crate) fn validate(&self) -> Result<()> {
        let representation = match &self.parts {
            Parts::Single(single) => single.validate().map(|()| single.preprocessor.own_width())?,
            Parts::Tasks(tasks) => tasks.validate().map(|()| tasks.width())?,
        };
        self.profile.iter().try_for_each(|profile| profile.check(self.preprocessor()))?;
        self.reliability.check(representation, self.coding().ok())?;
        let are_its_own = |held: &HeldRows| {
            let columns = if held.are_encoded { representation } else { self.preprocessor().columns() };
            let ids = held.rows.task.levels();
            held.is_valid(columns)
                && match self.tasks() {
                    Some(tasks) => {
                        ids.iter().all(|id| tasks.knows(id)) && !held.details.weights.contains(&0.0)
                    }
                    None => ids == [ONLY_TASK] && !held.are_encoded,
                }
        };
        check_part(self.row_ids.is_sorted() && self.held.get().is_none_or(are_its_own), "rows")
    }
}

fn only_transforms() -> Error {
    Error::Input("this model was fitted without labels, so it can only transform".into())
}
