//! Good models from few labels, by using side information and related tasks.
//!
//! | To | Call | And get |
//! |---|---|---|
//! | Learn with data that exists only in training | [`fit_side`], [`fit_encoder`] | a [`SideModel`] |
//! | Choose which of many tasks to label | [`select_tasks`], [`discrepancy`] | a [`TaskPlan`] |
//! | Give every task its own model | [`fit_tasks`] | a [`TaskModel`] |
//! | Learn whether either helped | [`assess_side`], [`assess_tasks`] | an [`Assessment`] |
//!
//! Each has an example. They take rows as a [`Table`], options that start from `default()`, and a [`Run`],
//! which holds the seed, the threads and the listeners. [`Model`] saves and loads the file that Python
//! and the command line read too.

mod error;
mod matrix;
mod random;
mod run;
mod store;

mod data;

mod linear;

mod net;

mod encoder;

mod side;
mod tasks;
mod vector;

mod model;

mod fit;

mod assess;

pub use assess::{
    AssessOptions, Assessment, ColumnGain, Comparison, CurvePoint, ProjectedRow, Role, Subject, Verdict,
    Worth, assess_side, assess_tasks,
};
pub use data::{Categories, ClassWeight, Column, ImageShape, Labels, Table, ValueKind, limits};
pub use encoder::{EncoderOptions, ExternalModule};
pub use error::{Error, Result};
pub use fit::side::{SideData, fit_encoder, fit_side};
pub use fit::tasks::{
    Discrepancies, SelectOptions, TaskData, TaskPlan, discrepancy, fit_tasks, select_tasks,
};
pub use linear::Scoring;
pub use model::tasks::{Admission, Decision, TaskModel, TaskOptions};
pub use model::{Blend, Candidate, Member, Model, Predictions, Search, SideModel, SideOptions, Uses};
pub use net::Optimizer;
pub use run::{Progress, Run};
pub use side::{Id, LossCurve, MainLoss, Pattern, PatternKind, Procedure, patterns};
pub use tasks::{
    Adapt, Assignment, Assignments, BudgetPoint, DiscrepancyOptions, Estimate, Hypothesis, Learner,
    SourceWeight, TaskBlend, TaskEncoder, Transfer, TransferBound,
};

/// What Sidelight's own crates and tests need. It may change in any release.
#[doc(hidden)]
pub mod unstable {
    pub use crate::matrix::{Matrix, Real, View};
    pub use crate::random::Random;
    pub use crate::store::{
        AtomicFile, FORMAT_VERSION, FileKind, Tensor, check_replaceable, from_bytes, to_bytes,
        write_atomically,
    };

    pub mod data {
        pub use crate::data::*;
    }

    pub mod linear {
        pub use crate::linear::*;
    }

    pub mod net {
        pub use crate::net::*;
    }

    pub mod encoder {
        pub use crate::encoder::*;
    }

    pub mod side {
        pub use crate::side::*;
    }

    pub mod tasks {
        pub use crate::tasks::*;
    }

    pub mod model {
        pub use crate::model::*;
    }

    pub mod fit {
        pub use crate::fit::*;
    }

    pub mod assess {
        pub use crate::assess::*;
    }
}
