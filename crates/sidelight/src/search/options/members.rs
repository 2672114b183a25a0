//! What the options say of each candidate.

use super::{AnyBlend, Options};
use crate::data::TargetCoding;
use crate::encoder::{EncoderOptions, UserUnits};
use crate::learners::Context;
use crate::side::{MainLoss, Member, Pattern, PatternKind, Problem, Recipe};
use crate::tasks::{Adapt, Factors, LearnerKind, Transfer};

impl Options {
    /// Whether they name no encoder, learner, loss or penalty.
    pub(crate) fn leaves_model_open(&self) -> bool {
        self.encoder == EncoderOptions::Auto
            && self.learner == LearnerKind::Auto
            && self.loss == MainLoss::Auto
            && self.penalty.is_none()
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
        Context { loss, effort: self.effort, foreign: Some(&self.foreign), ..Context::default() }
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
        options.blend.iter_mut().flat_map(AnyBlend::members_mut).for_each(Member::forget_pairs);
        options
    }

    /// The patterns that they name, also in a blend.
    pub(crate) fn patterns(&self) -> impl Iterator<Item = &Pattern> {
        let members = self.blend.iter().flat_map(AnyBlend::members);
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

    /// Whether they name a model that has no closed form for each task. Tasks then wrap that, in place of ridge regression.
    pub(crate) fn names_learner(&self) -> bool {
        matches!(self.learner, LearnerKind::Trees | LearnerKind::Foreign) || self.names_encoder_or_loss()
    }

    /// Whether they name a loss, a network, or any other encoder than the usual linear and kernel ones.
    pub(crate) fn names_encoder_or_loss(&self) -> bool {
        let usual = [EncoderOptions::Auto, EncoderOptions::linear(), EncoderOptions::kernel()];
        !usual.contains(&self.encoder) || self.loss != MainLoss::Auto
    }

    /// The factors on A and B that a search starts from. The bound's A holds for the worst case, and mostly spreads a task over too many
    /// sources. On the talk's sets in `benchmarks/ablation.py`, a quarter to a half of it is best. Numbers keep the whole, since a line
    /// through a few sources can be wildly off elsewhere.
    pub(crate) fn factors(&self, classifies: bool) -> Factors {
        let usual = if classifies && !self.is_untuned() { 0.5 } else { 1.0 };
        Factors { spread: self.spread.unwrap_or(usual), load: self.load.unwrap_or(1.0) }
    }

    /// Whether they name one textbook method of transfer, which labels must not tune.
    pub(crate) fn is_untuned(&self) -> bool {
        matches!(self.transfer, Transfer::Weighted | Transfer::Nearest)
            && self.encoder == EncoderOptions::linear()
            && !self.learner.is_nonlinear()
            && self.loss == MainLoss::Auto
            && self.adapt == Adapt::None
    }
}
