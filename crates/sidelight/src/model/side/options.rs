//! The options of a side model. A fitted model keeps those that refit it.

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::side::Recipe;
use crate::{ClassWeight, EncoderOptions, MainLoss, Optimizer, Pattern, Procedure, Result, Scoring};

/// How to fit a side model. Whatever is left automatic is chosen by validation on the labelled rows.
///
/// ```
/// use sidelight::{EncoderOptions, Procedure, SideOptions};
///
/// let mut options = SideOptions::default();
/// options.pattern = Some(vec!["multi-task:clusters=32".parse()?]);
/// options.procedure = Procedure::Decoupled;
/// options.encoder = EncoderOptions::dense([128, 32], 0.1);
/// # Ok::<(), sidelight::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SideOptions {
    /// The patterns, which train together. `None` is "auto", and an empty list is the plain model.
    pub pattern: Option<Vec<Pattern>>,
    /// The order in which the losses train.
    pub procedure: Procedure,
    /// The map from inputs to the representation.
    pub encoder: EncoderOptions,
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
    /// The L2 penalty of a linear head. By default it is tuned.
    pub penalty: Option<f64>,
    /// How much the labels of each class count.
    pub class_weight: ClassWeight,
    /// What the search maximises.
    pub scoring: Scoring,
    /// The amount of work, as a multiple of the usual: from 0.01 to 100. Below 0.5 the search tries no
    /// networks on tables. The same effort gives the same model on every run.
    pub effort: f64,
    /// Seconds after which the search drops the candidates that have not finished. It always keeps one.
    pub time_limit: Option<f64>,
    /// Whether the model may hold training rows, as a kernel encoder does.
    pub retain_rows: bool,
    /// The models to average, as a search chose them. If given, there is no search.
    pub blend: Option<Blend>,
}

impl Default for SideOptions {
    fn default() -> Self {
        Self {
            pattern: None,
            procedure: Procedure::Auto,
            encoder: EncoderOptions::Auto,
            loss: MainLoss::Auto,
            optimizer: None,
            learning_rate: None,
            batch_size: None,
            epochs: None,
            penalty: None,
            class_weight: ClassWeight::Uniform,
            scoring: Scoring::Auto,
            effort: 1.0,
            time_limit: None,
            retain_rows: true,
            blend: None,
        }
    }
}

/// A weighted sum of models: of their predictions for numbers, and of their evidence for classes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Blend {
    /// The models.
    pub members: Vec<Member>,
    /// For classes, the weight of the logarithm of each class's share of the labels.
    pub prior_weight: f64,
}

/// One model of a [`Blend`]. The fields mean what they do in [`SideOptions`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Member {
    /// Its patterns; none for a plain model.
    pub pattern: Vec<Pattern>,
    /// Its procedure.
    pub procedure: Procedure,
    /// Its encoder.
    pub encoder: EncoderOptions,
    /// Its main loss.
    pub loss: MainLoss,
    /// Its head's penalty.
    pub penalty: Option<f64>,
    /// The factor on its scores, calibration included.
    pub weight: f64,
}

impl SideOptions {
    /// Refuses options that are out of range or do not go together.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        let seconds = self.time_limit.unwrap_or(1.0);
        ensure!(
            seconds > 0.0 && seconds.is_finite(),
            Options,
            "time_limit is {seconds}; give seconds above 0"
        );
        let effort = self.effort;
        ensure!(
            (0.01..=100.0).contains(&effort),
            Options,
            "effort is {effort}; give a number from 0.01 to 100"
        );
        if let Some(blend) = &self.blend {
            let mut weights = blend.members.iter().map(|member| member.weight).chain([blend.prior_weight]);
            let sound = !blend.members.is_empty() && weights.all(|weight| (weight as f32).is_finite());
            ensure!(
                sound,
                Options,
                "the blend needs members with finite weights; take it from a model's recipe"
            );
        }
        let own = self.member();
        for member in self.blend.iter().flat_map(|blend| &blend.members).chain([&own]) {
            self.recipe(member).check()?;
            ensure!(
                self.retain_rows || !matches!(member.encoder, EncoderOptions::Kernel { .. }),
                Options,
                "a kernel encoder holds training rows, which retain_rows forbids; use a dense encoder"
            );
        }
        Ok(())
    }

    /// The one model that these options name.
    pub(crate) fn member(&self) -> Member {
        let (pattern, encoder) = (self.pattern.clone().unwrap_or_default(), self.encoder.clone());
        Member {
            pattern,
            procedure: self.procedure,
            encoder,
            loss: self.loss,
            penalty: self.penalty,
            weight: 1.0,
        }
    }

    /// What trains `member` with these optimiser settings.
    pub(crate) fn recipe(&self, member: &Member) -> Recipe {
        Recipe {
            patterns: member.pattern.clone(),
            procedure: member.procedure,
            encoder: member.encoder.clone(),
            loss: member.loss,
            optimizer: self.optimizer,
            learning_rate: self.learning_rate,
            batch_size: self.batch_size,
            epochs: self.epochs,
            penalty: member.penalty,
            effort: self.effort,
            ..Recipe::default()
        }
    }
}
