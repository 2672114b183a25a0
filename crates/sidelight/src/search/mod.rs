//! The search behind "auto", for side data, for tasks and for both.
//!
//! A [`Split`] holds rows out. Each [candidate](candidates) is fitted without each fold and scores it. Those out-of-fold
//! scores give the ensemble's weights and its calibration, and `conclusion` records them.
//!
//! `pooled` fits the candidates that are one model of all rows, and they are all that a table without tasks has. `tasks` tries
//! the same ones, adds those that tell tasks apart, and fits each task's effect around their ensemble.

mod calibration;
mod candidates;
mod conclusion;
mod dependence;
mod ensemble;
mod fading;
mod held_out;
mod options;
mod pooled;
mod record;
mod split;
mod stretches;
mod tasks;
mod trials;

pub use crate::side::{Blend, Member, Uses};
pub use candidates::{ADDED_LEARNER, Listed, UNLABELLED_SHARE, controls, pooled_candidates};
pub use dependence::{Copies, OrderedRows};
pub use ensemble::{EnsembleSize, EnsembleWeights, Prior};
pub use held_out::{HeldOut, OutOfFold};
pub use options::{AnyBlend, Options, SideOptions, TaskOptions, check_range};
pub use pooled::{
    ChosenPooled, PooledInputs, conclude_pooled, learn_encoder, learn_sparse_encoder, search_pooled,
    try_members, with_dependence,
};
pub use record::{Candidate, Search};
pub use split::{Split, SplitBy, Structure};
pub use stretches::Stretches;
pub use tasks::{ChosenTasks, Occasion, SampledTable, SharedWork, SideEncoder, TableSize, search_tasks};
pub use trials::{Outcome, reason_dropped};
