//! The options of a side model. A fitted model keeps those that refit it.

use serde::{Deserialize, Serialize};

use crate::data::{ClassWeight, Scoring, TargetCoding};
use crate::encoder::{EncoderOptions, Foreign, UserUnits};
use crate::learners::Context;
use crate::net::Optimizer;

use crate::search::candidates::Listed;
use crate::side::{Blend, MainLoss, Member, Pattern, PatternKind, Problem, Procedure, Recipe};
use crate::tasks::{HalfLife, LearnerKind};
use crate::{Result, ensure};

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
    /// The L2 penalty of a linear head, on the loss summed over all labels. By default it is tuned.
    pub penalty: Option<f64>,
    /// How much the labels of each class count.
    pub class_weight: ClassWeight,
    /// What the search maximises.
    pub scoring: Scoring,
    /// How fast labels lose their weight, if they have [times](crate::Dataset::time).
    pub half_life: HalfLife,
    /// The amount of work, as a multiple of the usual: from 0.01 to 100. Below 0.5 the search tries no
    /// networks on tables. The same effort gives the same model on every run.
    pub effort: f64,
    /// Seconds after which the search drops the candidates that have not finished. It always keeps one.
    pub time_limit: Option<f64>,
    /// Whether a regressor may predict a negative number though no label was one.
    pub allow_negative: bool,
    /// Whether a kernel's centres may be training rows. By default each is the mean of five or more.
    pub retain_rows: bool,
    /// Whether a fit with no search holds rows out too, for prediction intervals and sets. By default it does unless
    /// that trains a network again for each fold.
    pub intervals: Option<bool>,
    /// The models to average, as a search chose them. If given, there is no search.
    pub blend: Option<Blend>,
}

impl Default for SideOptions {
    fn default() -> Self {
        Self {
            pattern: None,
            procedure: Procedure::Auto,
            encoder: EncoderOptions::Auto,
            learner: LearnerKind::Auto,
            foreign: Foreign::default(),
            loss: MainLoss::Auto,
            optimizer: None,
            learning_rate: None,
            batch_size: None,
            epochs: None,
            penalty: None,
            class_weight: ClassWeight::Uniform,
            scoring: Scoring::Auto,
            half_life: HalfLife::Auto,
            effort: 1.0,
            time_limit: None,
            allow_negative: false,
            retain_rows: false,
            intervals: None,
            blend: None,
        }
    }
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
        self.half_life.check()?;
        self.check_learner()?;
        let own = self.member();
        for member in self.blend.iter().flat_map(|blend| &blend.members).chain([&own]) {
            self.recipe(member).check()?;
            member
                .learner
                .iter()
                .chain(&member.side_learner)
                .try_for_each(|name| Listed::find(Some(name), member.loss).map(drop))?;
        }
        Ok(())
    }

    /// A learner that is not linear takes no gradient, so it needs a representation that is learned first.
    fn check_learner(&self) -> Result<()> {
        let learner = self.learner;
        let patterns = self.pattern.as_deref().unwrap_or_default();
        let has_network = !(self.encoder.is_linear()
            || matches!(self.encoder, EncoderOptions::Auto | EncoderOptions::External { .. }));
        let obstacle = match patterns.iter().find(|pattern| !pattern.makes_labels() && pattern.needs_labels())
        {
            _ if !learner.is_nonlinear() => return Ok(()),
            Some(pattern) => format!("the pattern {}", pattern.name()),
            None if !matches!(self.procedure, Procedure::Auto | Procedure::Decoupled) => {
                format!("the procedure {}", self.procedure)
            }
            None if self.loss == MainLoss::Hinge => "the hinge loss".into(),
            None if patterns.iter().filter(|pattern| pattern.makes_labels()).count() > 1 => {
                "a second pattern that makes labels".into()
            }
            None if has_network && self.pattern.is_some() && patterns.iter().all(Pattern::makes_labels) => {
                "a network with no side loss".into()
            }
            None => return Ok(()),
        };
        Err(crate::Error::Options(format!(
            "{obstacle} trains by gradients, which the learner \"{learner}\" does not give; leave out one of them"
        )))
    }

    /// These options, with a caller's estimator told how the labels of `problem` were coded and weighted.
    pub(crate) fn for_labels(&self, problem: &Problem<'_>, coding: &TargetCoding) -> Self {
        let mut class_weights = Vec::new();
        if let (Some(target), Some(factors)) = (problem.target.as_deref(), &problem.label_weights)
            && let Some(count) = target.classes()
        {
            class_weights = vec![1.0; count];
            for row in target.labelled().into_iter().filter(|&row| factors[row] > 0.0) {
                class_weights[target.class(row)] = factors[row];
            }
        }
        let units = UserUnits { coding: coding.clone(), weight: 1.0, class_weights };
        Self { foreign: self.foreign.in_units(units), ..self.clone() }
    }

    /// What learners need of these options, to fit under this `loss`.
    pub(crate) fn context(&self, loss: MainLoss) -> Context<'_> {
        Context { loss, reference: None, effort: self.effort, foreign: Some(&self.foreign) }
    }

    /// Whether side data, or the labels if it `has_labels`, shape the representation of a model with this recipe.
    pub(crate) fn shapes_representation(&self, has_labels: bool) -> bool {
        let reads_side = |pattern: &Pattern| !matches!(pattern.kind, PatternKind::SlowFeatures(_));
        self.pattern.iter().flatten().any(reads_side)
            || (has_labels && (self.blend.is_some() || !self.encoder.is_linear()))
    }

    /// These options as a model saves them. Listed pairs are side data, so it leaves them out.
    pub(crate) fn without_listed_pairs(&self) -> Self {
        let mut options = self.clone();
        options.pattern.iter_mut().flatten().for_each(Pattern::forget_pairs);
        options.blend.iter_mut().flat_map(|blend| &mut blend.members).for_each(Member::forget_pairs);
        options
    }

    /// The patterns that they name, also in a blend.
    pub(crate) fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        let members = self.blend.iter().flat_map(|blend| &blend.members);
        self.pattern.iter().flatten().chain(members.flat_map(|member| &member.pattern))
    }

    /// The one model that these options name.
    pub(crate) fn member(&self) -> Member {
        let pattern = self.pattern.clone().unwrap_or_default();
        let encoder = self.encoder.clone();
        Member {
            pattern,
            procedure: self.procedure,
            encoder,
            loss: self.loss,
            penalty: self.penalty,
            weight: 1.0,
            ..Member::default()
        }
    }

    /// The encoder of `member`, whose centres are rows only if the model may retain them.
    pub(crate) fn encoder_of(&self, member: &Member) -> EncoderOptions {
        let mut encoder = member.encoder.clone();
        if let EncoderOptions::Kernel { centres_are_rows, .. } = &mut encoder {
            *centres_are_rows = self.retain_rows;
        }
        encoder
    }

    /// What trains `member` with these optimiser settings.
    pub(crate) fn recipe(&self, member: &Member) -> Recipe {
        Recipe {
            patterns: member.pattern.clone(),
            procedure: member.procedure,
            encoder: self.encoder_of(member),
            loss: member.loss,
            optimizer: self.optimizer,
            learning_rate: self.learning_rate,
            batch_size: self.batch_size,
            epochs: self.epochs,
            penalty: member.penalty,
            effort: self.effort,
        }
    }
}
