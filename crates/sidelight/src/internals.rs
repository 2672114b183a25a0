//! What the tests in `sidelight-tests` need of each module. It may change in any release.
//!
//! The names are listed one by one, since the compiler reports no dead code in what a crate exports.

pub mod store {
    pub use crate::store::{to_bytes, unpack};
}

pub mod likelihood {
    pub use crate::likelihood::{Family, Link, Scoring, Target, Tweedie, compact, deviance};
}

pub mod data {
    pub use crate::data::{Categories, ContentSample, Labels, MISSING, Table, Target, folds};
}

pub mod features {
    pub use crate::features::{Code, Preprocessor, RareValues, Statistics};
}

pub mod encoder {
    pub use crate::encoder::{Blueprint, BoxedEncoder, FittedEncoder, Module, Native};
}

pub mod predictor {
    pub use crate::predictor::{NoTasks, Predictor};
}

pub mod side {
    pub use crate::side::{
        Context, Machine, Problem, Recipe, RowSampler, Supervised, Term, TermBatch, Trained,
        canonical_correlation, reduce_rank, regress, slow_features, train,
    };

    /// What trains the one model that these `options` name.
    pub fn recipe_of(options: &crate::Options) -> Recipe {
        options.recipe(&options.member())
    }
}

pub mod uncertainty {
    pub use crate::uncertainty::Sample;
}

pub mod tasks {
    pub use crate::tasks::{
        Comparison, Factors, PackedTasks, Rule, SourceSearch, Sums, Trial, Weighting, fair_share,
        learn_threshold,
    };
}

pub mod learners {
    pub use crate::learners::{Encoded, Fitted, Learner, LearnerInputs, PerFold, Targets};
}

pub mod search {
    pub use crate::search::{
        ADDED_LEARNER, EnsembleSize, EnsembleWeights, HeldOut, Listed, Prior, SplitBy, Structure,
    };
}

pub mod fit {
    pub use crate::fit::{TableLimit, TableSample, TaskCounts};
}

pub mod assess {
    pub use crate::assess::shuffled;
}
