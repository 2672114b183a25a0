//! The settings of a model of many tasks, once nothing is left to choose.

use serde::{Deserialize, Serialize};

use super::{Effects, Factors, Reader, Rule, Transfer, TransferRecord};
use crate::matrix::Matrix;
use crate::predictor::Calibration;
use crate::side::{Member, Uses};
use crate::signal::ViewKind;
use crate::{Result, ensure};

const MAX_MEMBERS: usize = 16;

/// What a search chose. It comes from a model's recipe, and fits that model again with no search.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
// The file formats implement serde's traits around the derived functions, since earlier ones spelled it otherwise.
#[serde(deny_unknown_fields, remote = "Self")]
pub struct TaskBlend {
    /// The linear models whose scores are summed.
    pub(crate) members: Vec<TaskMember>,
    /// The other models, which are the same for every task. Each one's weight is the factor on its evidence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) pooled: Vec<Member>,
    /// The factors on A and B.
    pub(crate) spread: f64,
    pub(crate) load: f64,
    /// The one penalty on a task's own level and slopes, if it has no learned `effects`. With neither, sources get no offset.
    pub(crate) own_penalty: Option<f64>,
    /// How tasks differ from what they share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) effects: Option<Effects>,
    /// The time in which a label loses half its weight in what tasks share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) half_life: Option<f64>,
    /// Whether the tasks' offsets hold scores that were smoothed over their own rows, as in some stored models. An update keeps those.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) smoothing: bool,
    /// For a task without labels, and for one with some.
    pub(crate) calibrations: [TaskCalibration; 2],
    /// For a task without labels that has a level without any, if tasks have several columns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) without_levels: Option<TaskCalibration>,
    /// The discrepancy past which a new task should be labelled.
    pub(crate) threshold: f64,
    /// How left-out tasks fared, if there were any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) record: Option<TransferRecord>,
}

/// The logits are `inverse_temperature · scores · mixing + bias`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskCalibration {
    /// Users' recipes spell it thus.
    #[serde(rename = "sharpness")]
    pub inverse_temperature: f32,
    /// 0 unless there are two classes.
    pub bias: f32,
    /// For more classes, the bias of each, or else none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub biases: Vec<f32>,
    /// For more classes, what each one's score adds to every class's logit, row after row. It is empty for the identity.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mixing: Vec<f32>,
}

impl TaskCalibration {
    /// The calibration that only multiplies the scores.
    pub fn scaling(inverse_temperature: f32) -> Self {
        Self { inverse_temperature, bias: 0.0, biases: Vec::new(), mixing: Vec::new() }
    }

    fn is_finite(&self) -> bool {
        let mut values =
            [&self.inverse_temperature, &self.bias].into_iter().chain(&self.biases).chain(&self.mixing);
        values.all(|value| value.is_finite())
    }

    /// The logits of these `scores`, or without `classes` the numbers.
    pub fn logits(&self, scores: Matrix, classes: Option<usize>) -> Matrix {
        match classes {
            Some(classes) => self.for_classes(classes).apply(&scores),
            None => self.for_numbers().apply(&scores),
        }
    }

    /// As a predictor of numbers holds it. It only adds its bias.
    pub fn for_numbers(&self) -> Calibration {
        Calibration::adding(vec![self.biases.first().copied().unwrap_or(0.0)])
    }

    /// As a predictor of this many `classes` holds it.
    pub fn for_classes(&self, classes: usize) -> Calibration {
        let mut offsets = vec![0.0; classes];
        if classes == 2 {
            offsets[1] = self.bias;
        } else if self.biases.len() == classes {
            offsets.clone_from(&self.biases);
        }
        let mixes = classes > 2 && self.mixing.len() == classes * classes;
        let mixing = mixes.then(|| Matrix::new(classes, classes, self.mixing.clone()));
        Calibration { inverse_temperature: self.inverse_temperature, offsets, mixing }
    }
}

/// Which features a member is linear in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Features {
    /// The most centres of its kernel; 0 for the columns themselves.
    pub landmarks: usize,
    /// Whether rows are centred within their task.
    pub centred: bool,
    /// Whether it ignores the representation that side data gave.
    pub without_side: bool,
    /// If present, the features are the scores of the user's learner, fitted in this way to the rows that the others describe.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learner: Option<LearnerFits>,
    /// If present, it reads only this view of the signals, beside any other columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub view: Option<ViewKind>,
}

/// How a learner with no closed form is fitted, so that tasks can be linear in its scores.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LearnerFits {
    /// Once, to all labels.
    Pooled,
    /// The same, and then to its own guesses for the other rows.
    SelfTrained,
    /// Once for each cluster of similar sources, under those sources' own weights of transfer.
    Weighted,
}

impl Features {
    /// The most features of a member.
    pub const MAX_WIDTH: usize = 2048;
}

/// One model of a blend that is linear in some features, and so can be solved for each task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskMember {
    /// What it is linear in.
    pub features: Features,
    /// Never `Auto`.
    pub transfer: Transfer,
    /// Whether a pooled model goes on to learn from the unlabelled rows.
    pub self_training: bool,
    /// On the mean loss.
    pub penalty: f64,
    /// The factor on its scores.
    pub weight: f32,
}

impl TaskMember {
    /// Whether each task has its own weights on the sources.
    pub fn is_individual(&self) -> bool {
        matches!(self.transfer, Transfer::Weighted | Transfer::Nearest)
    }

    /// Whether a task's own inputs change what it says.
    pub fn adapts(&self) -> bool {
        self.is_individual() || self.features.centred
    }

    /// Whether it, or the learner under it, has learned from its own guesses.
    pub fn is_self_trained(&self) -> bool {
        self.self_training || self.features.learner == Some(LearnerFits::SelfTrained)
    }

    /// In words, such as `weighted, kernel, centred`.
    pub fn name(&self) -> String {
        let Features { landmarks, centred, without_side, learner, view } = self.features;
        let encoder = match (learner, landmarks) {
            (Some(_), _) => "learner",
            (None, 0) => "linear",
            (None, _) => "kernel",
        };
        let steps = [
            (without_side, ", without side data"),
            (centred, ", centred"),
            (self.is_self_trained(), ", self-trained"),
        ];
        let steps: String = steps.iter().filter(|step| step.0).map(|step| step.1).collect();
        let view = view.map(|view| format!(" on the {}", view.name())).unwrap_or_default();
        format!("{}, {encoder}{view}{steps}", self.transfer)
    }
}

impl TaskBlend {
    pub(crate) fn factors(&self) -> Factors {
        Factors { spread: self.spread, load: self.load }
    }

    /// The total weight of its linear members.
    pub(crate) fn linear_weight(&self) -> f32 {
        self.members.iter().map(|member| member.weight).sum()
    }

    /// The factor that turns scores into logits, for a task without labels.
    pub(crate) fn logits_per_score(&self, reader: &Reader) -> f32 {
        if reader.classifies() { self.calibrations[0].inverse_temperature } else { 1.0 }
    }

    /// Whether a pooled member learns from side data, or from the order of the rows.
    pub(crate) fn uses_side_data(&self) -> bool {
        self.pooled.iter().any(|member| member.uses() == Uses::SideData)
    }

    pub(crate) fn rule(&self) -> Rule {
        let individual = self.members.iter().find(|member| member.is_individual());
        individual.map_or(Rule::Pooled, |member| member.transfer.into())
    }

    /// The features of the tasks' own offsets: those of its effects, or else its [widest](Self::widest_features).
    pub(crate) fn offset_features(&self) -> Features {
        self.effects.as_ref().map_or_else(|| self.widest_features(), |effects| effects.features)
    }

    /// Those of the first member with the most centres, or those that its learner reads.
    pub(crate) fn widest_features(&self) -> Features {
        let features = self.members.iter().rev().map(|member| Features { learner: None, ..member.features });
        features.max_by_key(|features| features.landmarks).unwrap_or_default()
    }

    pub(crate) fn check(&self) -> Result<()> {
        let penalty = |value: f64| (1e-12..=1e12).contains(&value);
        let member = |member: &TaskMember| {
            member.transfer != Transfer::Auto
                && !(member.self_training && member.is_individual())
                && member.features.landmarks <= Features::MAX_WIDTH
                && penalty(member.penalty)
                && member.weight.is_finite()
        };
        let sound = (1..=MAX_MEMBERS).contains(&(self.members.len() + self.pooled.len()))
            && self.members.iter().all(member)
            && (1e-3..=1e3).contains(&self.spread)
            && (0.0..=1e3).contains(&self.load)
            && self.pooled.iter().all(|member| (member.weight as f32).is_finite())
            && self.own_penalty.is_none_or(penalty)
            && self.effects.as_ref().is_none_or(Effects::is_valid)
            && self.half_life.is_none_or(|time| time > 0.0)
            && self.calibrations.iter().chain(&self.without_levels).all(TaskCalibration::is_finite)
            && self.record.is_none_or(|record| record.is_valid())
            && (0.0..=2.0).contains(&self.threshold);
        ensure!(sound, Options, "the blend is not valid; take it from a model's recipe");
        Ok(())
    }
}
