//! Discrepancies between tasks, weights, selection and transfer.
//!
//! Everything here works from [`Summary`]s of tasks and from blocks of discrepancies between two
//! [`Panel`]s of them, so that nothing is tasks × tasks and any shard of tasks can be served alone.

mod assignments;
mod basis;
mod blend;
mod centring;
mod comparison;
mod groups;
mod kept;
mod labelled;
mod lessons;
mod map;
mod merge;
mod options;
mod panel;
mod ragged;
mod reader;
mod row_ids;
mod samples;
mod selection;
mod self_training;
mod separators;
mod served;
mod smoothing;
mod sources;
mod summary;
mod task;
mod threshold;
mod tutor;
mod weights;

pub use assignments::{Assignment, Assignments, SourceWeight, TransferBound};
pub use basis::Basis;
pub use blend::{Calibration, Features, Member, TaskBlend};
pub use centring::{Centring, Level};
pub use comparison::Comparison;
pub use groups::{Groups, ONLY_TASK, task_ids};
pub use kept::Kept;
pub use labelled::{Labelled, count_within, fair_share, leading_within};
pub use lessons::{FEATURE_VALUES, Lessons, own_offset};
pub use map::{MAP_TASKS, blank_map, fit_map, place_on};
pub use options::{Adapt, DiscrepancyOptions, Estimate, Hypothesis, Learner, TaskEncoder, Transfer};
pub use panel::Panel;
pub use ragged::Ragged;
pub use reader::{Reader, Shard, in_rounds};
pub use row_ids::NamedRow;
pub use samples::{Piece, Samples, task_key};
pub use selection::{BudgetPoint, Candidates};
pub use self_training::Pool;
pub use served::Served;
pub use smoothing::Graph;
pub use sources::{MOST_SOURCES, Placement, Sources};
pub use summary::Summary;
pub use task::Task;
pub use threshold::{DEFAULT_THRESHOLD, Trial, learn_threshold};
pub use tutor::{Cache, Part, Tutor, USUAL_OWN_PENALTY, head_of, smoothing_offset};
pub use weights::{Rule, Totals, Weigher, Weighting};

/// Refuses a model file unless a part of it is sound.
pub(crate) fn sound(condition: bool, part: &str) -> crate::Result<()> {
    crate::error::ensure!(condition, ModelFile, "the model file is damaged: its {part} are not valid");
    Ok(())
}
