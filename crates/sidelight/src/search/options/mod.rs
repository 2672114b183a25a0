//! The options of every fit. A fitted model keeps them, and a recipe that fits it again with no search.

mod blend;
mod check;
mod members;

use serde::{Deserialize, Serialize};

pub use blend::AnyBlend;
pub use check::check_range;

use crate::data::{ClassWeight, Scoring};
use crate::encoder::{EncoderOptions, Foreign};
use crate::features::Pretrained;
use crate::likelihood::Distribution;
use crate::net::Optimizer;
use crate::side::{MainLoss, Pattern, Procedure};
use crate::tasks::{Adapt, DiscrepancyOptions, HalfLife, LearnerKind, Transfer};

/// How to fit a model. Whatever is left automatic is chosen by validation on the labelled rows, or tasks.
///
/// Options about side data do nothing without it, and nor do those about tasks. Weighted transfer with the linear encoder
/// and no adaptation is Pentina and Lampert's algorithm, and labels then tune nothing that changes a prediction's class
/// or number.
///
/// ```
/// use sidelight::{EncoderOptions, Options, Procedure};
///
/// let mut options = Options::default();
/// options.pattern = Some(vec!["multi-task:clusters=32".parse()?]);
/// options.procedure = Procedure::Decoupled;
/// options.encoder = EncoderOptions::dense([128, 32], 0.1);
/// # Ok::<(), sidelight::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Options {
    /// The patterns, which train together. `None` is "auto", and an empty list is the plain model.
    pub pattern: Option<Vec<Pattern>>,
    /// The order in which the losses train.
    pub procedure: Procedure,
    /// The map from inputs to the representation.
    pub encoder: EncoderOptions,
    /// Whether pretrained encoders read the columns of text and of images. Only this can reach the network.
    #[serde(skip_serializing_if = "Pretrained::is_off")]
    pub pretrained: Pretrained,
    /// What learns the labels, on top of the representation.
    pub learner: LearnerKind,
    /// The estimator that a foreign learner stands for.
    #[doc(hidden)]
    #[serde(skip)]
    pub foreign: Foreign,
    /// The main loss.
    pub loss: MainLoss,
    /// The optimiser of whatever is trained by gradient steps.
    pub optimizer: Option<Optimizer>,
    /// Its step size.
    pub learning_rate: Option<f64>,
    /// Its rows a step.
    pub batch_size: Option<usize>,
    /// Exactly this many passes over the rows.
    pub epochs: Option<usize>,
    /// The L2 penalty of a linear model, on the loss summed over all labels. By default it is tuned.
    pub penalty: Option<f64>,
    /// How a task learns from the labelled ones.
    pub transfer: Transfer,
    /// Whether a task's own unlabelled rows change its model.
    pub adapt: Adapt,
    /// How tasks are compared.
    pub discrepancy: DiscrepancyOptions,
    /// The factor on A, which spreads each task over several sources. By default it is 1, or outside the textbook methods 0.5 for
    /// classes, unless held-out tasks clearly prefer 1.
    pub spread: Option<f64>,
    /// The factor on B, which spreads the load over all sources. By default it is 1.
    pub load: Option<f64>,
    /// The discrepancy, from 0 to 2, past which a new task should be labelled. By default it is learned.
    pub threshold: Option<f64>,
    /// How much the labels of each class count.
    pub class_weight: ClassWeight,
    /// Classes that the model predicts even while no row has them, so that its first labels may all be alike.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<String>,
    /// What the search maximises.
    pub scoring: Scoring,
    /// How fast labels lose their weight, if they have [times](crate::Dataset::time).
    pub half_life: HalfLife,
    /// The amount of work, as a multiple of the usual: from 0.01 to 100. Below 0.5 the search tries no
    /// networks on tables. The same effort gives the same model on every run.
    pub effort: f64,
    /// Seconds after which the search drops the candidates that have not finished. It always keeps one.
    pub time_limit: Option<f64>,
    /// How a regressor's labels vary around their mean, and whether effects add or multiply.
    pub distribution: Distribution,
    /// Whether the labels come with an [exposure](crate::Dataset::exposure), so that the model is one of rates. A fit sets it.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_exposure: bool,
    /// Whether some side columns are other targets of the same fit.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub side_has_targets: bool,
    /// Whether a regressor may predict a negative number though no label was one.
    pub allow_negative: bool,
    /// Whether a regressor believes every label. By default it leaves out one that is far from all others and from what its
    /// inputs suggest, and warns of it.
    pub trust_labels: bool,
    /// Whether the model's file holds its raw inputs, labels and side data, so that
    /// [`partial_fit`](crate::FittedModel::partial_fit) can fit a loaded model again. By default they stay in memory alone,
    /// and each of a kernel's centres is the mean of five or more rows.
    pub retain_rows: bool,
    /// Whether a fit with no search holds rows out too, for prediction intervals and sets. By default it does unless
    /// that trains a network again for each fold.
    pub intervals: Option<bool>,
    /// The models to average, as a search chose them. If given, there is no search.
    pub blend: Option<AnyBlend>,
}

/// The [`Options`] of [`fit_side`](crate::fit_side).
pub type SideOptions = Options;
/// The [`Options`] of [`fit_tasks`](crate::fit_tasks).
pub type TaskOptions = Options;

impl Default for Options {
    fn default() -> Self {
        Self {
            pattern: None,
            procedure: Procedure::Auto,
            encoder: EncoderOptions::Auto,
            pretrained: Pretrained::default(),
            learner: LearnerKind::Auto,
            foreign: Foreign::default(),
            loss: MainLoss::Auto,
            optimizer: None,
            learning_rate: None,
            batch_size: None,
            epochs: None,
            penalty: None,
            transfer: Transfer::Auto,
            adapt: Adapt::Auto,
            discrepancy: DiscrepancyOptions::default(),
            spread: None,
            load: None,
            threshold: None,
            class_weight: ClassWeight::Uniform,
            classes: Vec::new(),
            scoring: Scoring::Auto,
            half_life: HalfLife::Auto,
            effort: 1.0,
            time_limit: None,
            distribution: Distribution::Auto,
            has_exposure: false,
            side_has_targets: false,
            allow_negative: false,
            trust_labels: false,
            retain_rows: false,
            intervals: None,
            blend: None,
        }
    }
}
