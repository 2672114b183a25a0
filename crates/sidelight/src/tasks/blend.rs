//! The settings of a model of many tasks, once nothing is left to choose.

use serde::{Deserialize, Serialize};

use super::{Effects, Factors, Rule, Transfer, TransferRecord};
use crate::predictor::Calibration;
use crate::{Result, ensure};

const MAX_MEMBERS: usize = 16;

/// What a search chose. It comes from a model's recipe, and fits that model again with no search.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskBlend {
    /// The models whose scores are summed.
    pub(crate) members: Vec<TaskMember>,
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
    /// Whether scores are smoothed over each task's own neighbours.
    pub(crate) smoothing: bool,
    /// The factor on what the sparse view adds to every task's logits.
    #[serde(default)]
    pub(crate) sparse_weight: f32,
    /// For a task without labels, and for one with some.
    pub(crate) calibrations: [TaskCalibration; 2],
    /// The discrepancy past which a new task should be labelled.
    pub(crate) threshold: f64,
    /// How left-out tasks fared, if there were any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) record: Option<TransferRecord>,
}

/// The logits are `inverse_temperature · scores + bias`.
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
}

impl TaskCalibration {
    /// As a predictor of this many `classes` holds it.
    pub fn for_classes(&self, classes: usize) -> Calibration {
        let offsets = (0..classes).map(|class| {
            if classes == 2 && class == 1 {
                self.bias
            } else {
                self.biases.get(class).copied().filter(|_| self.biases.len() == classes).unwrap_or(0.0)
            }
        });
        Calibration { inverse_temperature: self.inverse_temperature, offsets: offsets.collect() }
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
}

impl Features {
    /// The most features of a member.
    pub const MAX_WIDTH: usize = 2048;
}

/// One model of a blend.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskMember {
    /// What it is linear in.
    pub features: Features,
    /// Never `Auto`.
    pub transfer: Transfer,
    /// Whether a pooled model goes on to learn from the unlabelled rows.
    pub self_training: bool,
    /// The learner of a pooled model, if it is not the one that the options name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub learner: Option<String>,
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

    /// In words, such as `weighted, kernel, centred`.
    pub fn name(&self) -> String {
        let Features { landmarks, centred, without_side } = self.features;
        let encoder = self.learner.as_deref().unwrap_or(if landmarks == 0 { "linear" } else { "kernel" });
        let steps = [
            (without_side, ", without side data"),
            (centred, ", centred"),
            (self.self_training, ", self-trained"),
        ];
        let steps: String = steps.iter().filter(|step| step.0).map(|step| step.1).collect();
        format!("{}, {encoder}{steps}", self.transfer)
    }
}

impl TaskBlend {
    pub(crate) fn factors(&self) -> Factors {
        Factors { spread: self.spread, load: self.load }
    }

    pub(crate) fn rule(&self) -> Rule {
        match self.members.iter().find(|member| member.is_individual()).map(|member| member.transfer) {
            Some(Transfer::Nearest) => Rule::Nearest,
            Some(_) => Rule::Weighted,
            None => Rule::Pooled,
        }
    }

    /// The features of the tasks' own offsets: those of its effects, or else its [widest](Self::widest_features).
    pub(crate) fn offset_features(&self) -> Features {
        self.effects.as_ref().map_or_else(|| self.widest_features(), |effects| effects.features)
    }

    /// Those of the first member with the most centres.
    pub(crate) fn widest_features(&self) -> Features {
        let features = self.members.iter().rev().map(|member| member.features);
        features.max_by_key(|features| features.landmarks).unwrap_or_default()
    }

    pub(crate) fn check(&self) -> Result<()> {
        let penalty = |value: f64| (1e-12..=1e12).contains(&value);
        let member = |member: &TaskMember| {
            member.transfer != Transfer::Auto
                && !(member.self_training && member.is_individual())
                && (member.learner.is_none() || member.transfer == Transfer::Pooled)
                && member.features.landmarks <= Features::MAX_WIDTH
                && penalty(member.penalty)
                && member.weight.is_finite()
        };
        let sound = (1..=MAX_MEMBERS).contains(&self.members.len())
            && self.members.iter().all(member)
            && (1e-3..=1e3).contains(&self.spread)
            && (0.0..=1e3).contains(&self.load)
            && (0.0..=1e3).contains(&self.sparse_weight)
            && self.own_penalty.is_none_or(penalty)
            && self.effects.as_ref().is_none_or(Effects::is_valid)
            && self.half_life.is_none_or(|time| time > 0.0)
            && self
                .calibrations
                .iter()
                .all(|own| (own.inverse_temperature + own.bias + own.biases.iter().sum::<f32>()).is_finite())
            && self.record.is_none_or(|record| record.is_valid())
            && (0.0..=2.0).contains(&self.threshold);
        ensure!(sound, Options, "the blend is not valid; take it from a model's recipe");
        Ok(())
    }
}
