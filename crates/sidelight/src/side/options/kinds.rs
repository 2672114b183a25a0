//! The patterns: each is one belief about how side data `c` relates to the representation `s`.
//!
//! Start from `default()`, set what you need, and convert to a [`Pattern`](crate::Pattern).

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Id, one_or_many};

/// Declares a pattern's options with their defaults, and a setter for each.
macro_rules! options {
    ($(#[$meta:meta])* $name:ident { $($(#[$about:meta])* $field:ident: $kind:ty = $default:expr,)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$about])* pub $field: $kind,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl $name {
            $(
                #[doc = concat!("Sets [`", stringify!($field), "`](field@Self::", stringify!($field), ").")]
                pub fn $field(mut self, $field: impl Into<$kind>) -> Self {
                    self.$field = $field.into();
                    self
                }
            )*
        }
    };
}

options! {
    /// The side data is an intermediate result: `‖s − c‖²`.
    Direct {
        /// Match the one-hot cluster of `c` among this many from k-means.
        clusters: Option<usize> = None,
        /// Match this many fixed kernel features of `c`, as in Vapnik and Izmailov's knowledge transfer.
        knowledge_transfer: Option<usize> = None,
        /// The head sees the inputs beside the representation.
        with_inputs: bool = false,
    }
}

options! {
    /// The side data is the output of a related task, which a second head `β(s)` predicts: squared
    /// error for numbers, softmax for categories.
    MultiTask {
        /// Predict the cluster of `c` among this many from k-means.
        clusters: Option<usize> = None,
    }
}

options! {
    /// The side data is another view of the row: `‖s − β(c)‖²` at unit variance. With a linear or
    /// kernel encoder this is CCA, and with a network deep CCA.
    MultiView {
        /// The hidden layers of `β`. By default none for a linear or kernel encoder, and one of 64 units otherwise.
        #[serde(deserialize_with = "super::optional_one_or_many")]
        hidden: Option<Vec<usize>> = None,
        /// The share of `β`'s hidden units dropped in training.
        dropout: f64 = 0.0,
        /// Each view is also rebuilt from its representation: a correlated autoencoder.
        reconstruct: bool = false,
        /// Hold both views at unit variance. Without it only the main loss stops a collapse.
        unit_variance: bool = true,
    }
}

options! {
    /// The side data is another view, and the same head predicts the label from `β(c)` too.
    MultiViewPrediction {
        /// The hidden layers of `β`. By default none for a linear or kernel encoder, and one of 64 units otherwise.
        #[serde(deserialize_with = "super::optional_one_or_many")]
        hidden: Option<Vec<usize>> = None,
    }
}

options! {
    /// The side data says which rows are alike: `‖s_i − s_j‖²` over similar pairs, and a contrast
    /// that keeps the rest apart.
    Similarity {
        /// Where the similar pairs come from.
        source: PairSource = PairSource::Auto,
        /// What stops a collapse.
        contrast: Contrast = Contrast::Auto,
        /// The cost of a dissimilar pair at distance `d`.
        proximity: Proximity = Proximity::Margin,
        /// The `m` of [`Proximity::Margin`].
        margin: f64 = 1.0,
        /// How many neighbours in side space are similar to a row.
        neighbours: usize = 10,
        /// Listed similar pairs. They name values of the pattern's one side column, a row id.
        similar: Vec<[Id; 2]> = Vec::new(),
        /// Listed dissimilar pairs.
        dissimilar: Vec<[Id; 2]> = Vec::new(),
    }
}

options! {
    /// What matters changes slowly: `‖s_j − s_i‖²` from each row to its successor, with `s`
    /// whitened. With a linear encoder this is slow feature analysis. It needs no side columns.
    SlowFeatures {}
}

options! {
    /// The side data gives a metric: `(‖s_i − s_j‖ − ‖c_i − c_j‖)²`, as in multidimensional scaling.
    Distance {}
}

options! {
    /// The side data is the action that led from row `i` to its successor `j`.
    Transformation {
        /// How the action constrains `s_i` and `s_j`.
        variant: TransformationVariant = TransformationVariant::Predict,
        /// For predict: `β(s_i, s_j)` is simply `s_j − s_i`, and is not learned.
        difference: bool = false,
        /// For consistent: weight two steps by the proximity of their actions, which need not be
        /// equal. By default, if the actions take many values.
        continuous: Option<bool> = None,
        /// For consistent: also weight two steps by the proximity of their states.
        local: bool = false,
        /// For consistent: compare only the lengths of two steps.
        magnitude: bool = false,
        /// For consistent: the proximity of actions and of states.
        proximity: Proximity = Proximity::Gaussian,
    }
}

options! {
    /// Some mistakes cost more than others. Give either costs or a hierarchy; no side columns are needed.
    LabelDistance {
        /// `costs[i][j]` is the cost of predicting class `j` for a row of class `i`.
        costs: Vec<Vec<f64>> = Vec::new(),
        /// The order of the classes in `costs`; by default the model's, which is sorted.
        #[serde(deserialize_with = "one_or_many")]
        classes: Vec<Id> = Vec::new(),
        /// The parent of each class, and of each parent that has one. A mistake costs the length
        /// of the path between the two classes.
        hierarchy: BTreeMap<String, Id> = BTreeMap::new(),
    }
}

options! {
    /// The side data is a nuisance, which the prediction must not use.
    Irrelevance {}
}

options! {
    /// The side data says how hard a row is: SVM+, whose slack is a function of `c`.
    Slack {
        /// The price `C` of slack.
        cost: f64 = 1.0,
        /// The penalty `γ` on the slack function. The smaller it is, the freer the slack.
        capacity: f64 = 1.0,
        /// Whether the slack function has a Gaussian kernel. By default, if the encoder has.
        side_kernel: Option<bool> = None,
    }
}

options! {
    /// The side data is the input of a better teacher, whose out-of-fold soft labels the model imitates.
    Distillation {
        /// What the teacher sees.
        teacher: Teacher = Teacher::Side,
        /// Above 1 it softens the teacher's probabilities. By default, just enough that they say more than
        /// the class.
        temperature: Option<f64> = None,
        /// On a labelled row, the teacher's share of the target, from 0 to 1.
        imitation: f64 = 1.0,
    }
}

options! {
    /// Classes form clean clusters in side space, so labels spread along its nearest-neighbour graph.
    Propagation {
        /// Edges from each row.
        neighbours: usize = 10,
        /// The graph uses the inputs too.
        with_inputs: bool = false,
        /// The graph uses the side data; without it, the inputs alone.
        with_side: bool = true,
    }
}

options! {
    /// A robot's state from actions, rewards and time: it changes slowly, equal actions have equal
    /// effects, and states differ where equal actions earn different rewards.
    RoboticPriors {
        /// The side columns of the action that leads to the next row. By default all but the reward.
        #[serde(deserialize_with = "one_or_many")]
        action: Vec<Id> = Vec::new(),
        /// The side column of the reward that the action earns. By default the one named `reward`.
        reward: Option<Id> = None,
    }
}

/// Where [`Similarity`] finds its similar pairs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PairSource {
    /// Listed pairs if there are any; else groups if the side data is one categorical column, or
    /// neighbours if it is anything else; with no side data, time or else groups.
    Auto,
    /// Rows with equal side values, or with no side data, rows of one of the fit's `groups`.
    Groups,
    /// A row and its successor.
    Time,
    /// Nearest neighbours in side space.
    Neighbours,
    /// The pairs in `similar` and `dissimilar`.
    Listed,
    /// Labelled rows of one class.
    Labels,
}

/// What keeps [`Similarity`] from mapping every row to one point.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Contrast {
    /// Pairs, unless pairs are listed and none of them is dissimilar: then variance.
    Auto,
    /// Dissimilar pairs from the same source as the similar ones.
    Pairs,
    /// Labelled rows of different classes are dissimilar.
    Labels,
    /// The representation is held at unit variance.
    Variance,
}

/// A function `σ` that falls as the distance `d` grows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Proximity {
    /// `max(0, m − d²)`.
    Margin,
    /// `exp(−d)`.
    Exponential,
    /// `exp(−d²)`.
    Gaussian,
}

/// The forms of [`Transformation`], with `Δ = s_j − s_i`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TransformationVariant {
    /// `β(s_i, s_j) ≈ c_i`.
    Predict,
    /// A decoder rebuilds `x_j` from `s_i` shifted by `c_i`.
    Reconstruct,
    /// Each action is a learned map, `s_j ≈ M_c s_i`, kept from collapse by contrast.
    Linear,
    /// Equal actions have equal effects: `‖Δ_a − Δ_b‖²`.
    Consistent,
}

/// What the teacher of [`Distillation`] sees.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Teacher {
    /// The side data alone.
    Side,
    /// The inputs and the side data.
    Both,
}
