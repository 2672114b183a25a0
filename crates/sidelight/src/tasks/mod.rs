//! Discrepancies between tasks, weights, selection and transfer.
//!
//! Everything here works from a [`Summary`] of each task, and from blocks of discrepancies between two sets of
//! [`PackedTasks`], so that nothing is tasks × tasks and any shard of tasks can be served alone.

mod blend;
mod choices;
mod discrepancy;
mod effects;
mod groupings;
mod held;
mod kept;
mod selection;
mod summary;
mod transfer;
mod weights;

pub use blend::{Features, LearnerFits, TaskBlend, TaskCalibration, TaskMember};
pub use choices::{
    Adapt, DiscrepancyOptions, Estimate, HalfLife, HeadLearner, Hypothesis, LearnerKind, Transfer,
};
pub use discrepancy::{Comparison, Expansion, MAP_TASKS, PackedTasks, Summary, blank_map, fit_map, place_on};
pub use effects::{
    DEFAULT_OWN_PENALTY, EarlierLabels, EffectSums, EffectWeights, Effects, LaterLabels, OffsetProblem,
    Residuals, residuals,
};
pub use groupings::{
    EXPECTED_SHARE, FirstFit, GroupedRows, Grouping, GroupingSummary, Groupings, LevelEffect, MAX_FEATURES,
    Variances,
};
pub use held::{Allowance, Changes, ForUpdates, HeldRows, RowDetails};
pub use kept::{KeptTask, KeptTasks, LabelSums, LabelledCentres, SumWidths, Sums};
pub use selection::{
    BudgetPoint, DEFAULT_THRESHOLD, Outlook, Signs, SourceSearch, TransferRecord, Trial, doubt,
    learn_threshold, novelty,
};
pub use summary::{
    Centring, Counts, History, IdSpellings, LabelDetails, Labelled, Level, MAX_SOURCES, NO_ID, ONLY_TASK,
    Reader, RowIds, RowsByTask, SampleLimits, SampledRows, Samples, Shard, Task, TaskSample, choose_sources,
    fade, faded, fair_share, in_rounds, labelled_keys, leading_within, max_sources, row_id_key, row_id_keys,
    sample_sizes, task_ids, task_key,
};
pub use summary::{ColumnValues, UnusualIds, position_among};
pub use transfer::{
    Basis, FEATURE_VALUES, KeptSources, Placed, PooledPart, PreparedSources, SharedModel, SourceFeatures,
    SourceRows, Stay, TaskModels, TaskRef, TaskState,
};
pub use weights::{
    Assignment, Assignments, Factors, Placement, Rule, SourceWeight, Sources, Totals, TransferBound,
    Weighting,
};
