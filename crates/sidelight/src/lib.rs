//! Good models from few labels, by using side information and related tasks.
//!
//! | To | Call | And get |
//! |---|---|---|
//! | Choose which rows to label | [`select_rows`] | a [`RowPlan`] |
//! | Learn with data that exists only in training | [`fit_side`], [`fit_encoder`] | a [`SideModel`] |
//! | Choose which of many tasks to label | [`select_tasks`], [`discrepancy`] | a [`TaskPlan`] |
//! | Give every task its own model | [`fit_tasks`] | a [`TaskModel`] |
//! | Predict several [`Targets`] at once | [`fit_side_targets`], [`fit_task_targets`] | a [`MultiTargetModel`] |
//! | Learn whether side data or tasks helped | [`assess_side`], [`assess_tasks`] | an [`Assessment`] |
//! | Say how sure a prediction is, and why | [`SideModel::predict_interval`], [`SideModel::explain`] | intervals, an [`Explanation`] |
//! | Find labels that may be wrong | [`FittedModel::suspect_labels`] | [`SuspectLabels`] |
//! | Watch a model in use | [`SideModel::check`], [`SideModel::score`] | a [`Check`], [`Scores`] |
//!
//! Each has an example. They take rows as a [`Table`], options that start from `default()`, and a [`Run`],
//! which holds the seed, the threads and the listeners. [`Model`] saves and loads the file that Python
//! and the command line read too.

// Rustdoc checks that all is documented, since it does not see the `internals` that only tests use.
#![cfg_attr(not(doc), allow(missing_docs))]

use sidelight_engines::{
    buffer, ensure, layout, linear, matrix, net, random, signal, simd, sparse, tensor, trees,
};

// Each module uses only those above it.
mod store;

mod onnx;

mod likelihood;

mod data;

mod features;

mod encoder;

mod predictor;

mod side;

mod profile;

mod explain;

mod uncertainty;

mod tasks;

mod learners;

mod search;

mod model;

mod fit;

mod labelling;

mod assess;

#[cfg(not(doc))]
pub mod internals;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/reference/rust.md")]
struct Guide;

pub use assess::{
    AssessOptions, Assessment, ColumnGain, Comparison, CurvePoint, ProjectedRow, Role, Subject, Verdict,
    Worth, assess_side, assess_tasks,
};
pub use data::{
    Arrays, Categories, ClassWeight, Column, ColumnType, IdColumn, Labels, Scoring, Shaped, Table, Targets,
    ValueKind, limits,
};
pub use encoder::{ChosenView, EncoderOptions, ExternalModule};
pub use features::{ColumnSummary, Pretrained};
pub use fit::{
    Dataset, Discrepancies, RowChoice, RowData, SelectOptions, SideData, TaskData, discrepancy, fit_encoder,
    fit_side, fit_side_targets, fit_task_targets, fit_tasks, select_tasks,
};
pub use labelling::{LabelPoint, RowLearner, RowOptions, RowPlan, select_rows};
pub use likelihood::Distribution;
pub use model::{
    Admission, ChangedColumn, Check, Costs, Decision, Explanation, FittedModel, Model, MultiTargetModel,
    NewTasks, Predictions, Series, ShiftedTask, SideModel, SignalEvidence, SuspectLabels, TaskModel,
    TaskPlan, WordEffect,
};
pub use net::Optimizer;
pub use profile::Change;
pub use search::{AnyBlend, Blend, Candidate, Member, Options, Search, SideOptions, TaskOptions, Uses};
pub use side::{Id, LossCurve, MainLoss, Pattern, PatternKind, Procedure, Reads, kinds as patterns};
pub use sidelight_engines::signal::ViewKind;
pub use sidelight_engines::{Error, ImageShape, Progress, Result, Run};
pub use tasks::{
    Adapt, Assignment, Assignments, BudgetPoint, DiscrepancyOptions, Estimate, HalfLife, Hypothesis,
    LearnerKind, SourceWeight, TaskBlend, Transfer, TransferBound,
};
pub use tasks::{GroupingSummary, LevelEffect};
pub use uncertainty::{CalibrationBin, Confusion, Holdout, Measure, Measurement, Scores, TaskScores};

/// What Sidelight's other crates need. It may change in any release.
#[doc(hidden)]
pub mod unstable {
    pub use crate::data::{
        DateForm, Declared, KnownValues, MISSING, NameIndex, Quantities, Storage, TargetCoding, TextValues,
        Wildcard, alike_but_for_case, cell, is_image_path, name_key, natural_order, spell_number, value_key,
        whole_number,
    };
    pub use crate::encoder::{
        Estimator, Foreign, ForeignLabels, ForeignSample, Module, restore_estimators_with,
    };
    pub use crate::features::{Exhibit, Preprocessor, Shown, embed};
    pub use crate::fit::{Aim, Found, Goal, LABEL_NAMES, Outcome, Pass, Passes, ShardBytes};
    pub use crate::labelling::{Agreement, CurveScores, LearningCurve, Payoff};
    pub use crate::model::{
        AnyModel, Checker, RoleColumns, Serving, TaskInInputs, TaskPart, TellingWords, UnseenTasks,
    };
    pub use crate::search::OutOfFold;
    pub use crate::store::platform::{LOCKS_ARE_ADVISORY, attribute, set_attribute};
    pub use crate::store::{AtomicFile, FORMAT_VERSION, FileKind, check_replaceable, write_atomically};
    pub use crate::tasks::{Samples, task_key};
    pub use crate::uncertainty::Graded;
    pub use sidelight_pretrained::embeddings_made;
}
