//! The search behind "auto", for side data, for tasks and for both.
//!
//! A [`Split`] holds rows out. Each [candidate](candidates) is fitted without each fold and scores it. Those out-of-fold
//! scores give the ensemble's weights and its calibration, and [`conclude`] records them. `side` and `tasks` only say
//! how their candidates are fitted.

mod calibration;
mod candidates;
mod conclusion;
mod dependence;
mod ensemble;
mod fading;
mod held_out;
mod record;
mod side;
mod split;
mod stretches;
mod tasks;
mod trials;

pub use crate::side::{Blend, Member, Uses};
pub use candidates::{ADDED_LEARNER, Listed, SideCandidates, controls, side_candidates};
pub use dependence::{Copies, OrderedRows};
pub use ensemble::{EnsembleSize, EnsembleWeights};
pub use held_out::{HeldOut, OutOfFold};
pub use record::{Candidate, Search};
pub use side::{
    ChosenSide, SideInputs, SideOptions, conclude_side, learn_encoder, learn_sparse_encoder, search_side,
    try_members, with_dependence,
};
pub use split::{Split, SplitBy, Structure};
pub use stretches::Stretches;
pub use tasks::{ChosenTasks, Occasion, SampledTable, SharedWork, SideEncoder, TableSize, search_tasks};
pub use trials::{Outcome, reason_dropped};
