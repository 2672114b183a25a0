//! Discrepancies between tasks, weights, selection and transfer.
//!
//! Everything here works from a [`Summary`] of each task, and from blocks of discrepancies between two sets of
//! [`PackedTasks`], so that nothing is tasks × tasks and any shard of tasks can be served alone.

mod blend;
mod choices;
mod options;

mod summary;

mod discrepancy;

mod weights;

mod retained;
mod selection;

mod effects;

mod transfer;

#[cfg(test)]
mod tests;

pub use blend::{Features, TaskBlend, TaskCalibration, TaskMember};
pub use choices::{
    Adapt, DiscrepancyOptions, Estimate, HalfLife, HeadLearner, Hypothesis, LearnerKind, TaskEncoder,
    Transfer,
};
pub use discrepancy::{Comparison, Expansion, MAP_TASKS, PackedTasks, Summary, blank_map, fit_map, place_on};
pub use effects::{DEFAULT_OWN_PENALTY, Effects, OffsetProblem, Residuals, SMOOTHING, residuals, task_graph};
pub use options::{TaskOptions, check_range};
pub use retained::{
    GroupedRows, Keep, Link, Merged, NewTask, Recall, RetainedRows, RowGroups, TaskGroups, TaskMoments,
};
pub use selection::{
    BudgetPoint, DEFAULT_THRESHOLD, Outlook, Signs, SourceSearch, TransferRecord, Trial, doubt,
    learn_threshold, novelty,
};
pub use summary::{
    Centring, Counts, History, IdSpellings, LabelDetails, Labelled, Level, MAX_SOURCES, NamedRow, Reader,
    RowsByTask, SampledRows, Samples, Shard, Task, TaskSample, choose_sources, fair_share, in_rounds,
    leading_within, sample_sizes, task_ids, task_key,
};
pub use transfer::{
    Basis, FEATURE_VALUES, PreparedSources, SharedModel, SourceFeatures, SourceRows, TaskModels, TaskRef,
};
pub use weights::{
    Assignment, Assignments, Factors, Placement, Rule, SourceWeight, Sources, Totals, TransferBound,
    Weighting,
};
