//! The settings of a model of many tasks, once nothing is left to choose.

use serde::{Deserialize, Serialize};

use super::basis::MOST_LANDMARKS;
use super::{Rule, Transfer};
use crate::Result;
use crate::error::ensure;

const MOST_MEMBERS: usize = 16;

/// What a search chose. It comes from a model's recipe, and fits that model again with no search.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TaskBlend {
    /// The models whose scores are summed.
    pub(crate) members: Vec<Member>,
    /// The factors on A and B.
    pub(crate) spread: f64,
    pub(crate) load: f64,
    /// The penalty on the offset that a task's own labels give; `None` if sources get no offset.
    pub(crate) own_penalty: Option<f64>,
    /// Whether scores are smoothed over each task's own neighbours.
    pub(crate) smoothing: bool,
    /// For a task without labels, and for one with some.
    pub(crate) calibrations: [Calibration; 2],
    /// The discrepancy past which a new task should be labelled.
    pub(crate) threshold: f64,
}

/// The logits are `sharpness · scores + bias`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    /// One over the temperature.
    pub sharpness: f32,
    /// 0 unless there are two classes.
    pub bias: f32,
}

impl Calibration {
    /// Turns scores into logits.
    #[inline]
    pub fn apply(self, scores: &mut [f32]) {
        scores.iter_mut().for_each(|score| *score = self.sharpness * *score + self.bias);
    }
}

/// Which features a member is linear in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Features {
    /// The kernel's landmarks; 0 for the columns themselves.
    pub landmarks: usize,
    /// Whether rows are centred within their task.
    pub centred: bool,
    /// Whether it ignores the representation that side data gave.
    pub without_side: bool,
}

/// One model of a blend.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Member {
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

impl Member {
    /// Whether each task has its own weights on the sources.
    pub fn is_individual(&self) -> bool {
        matches!(self.transfer, Transfer::Weighted | Transfer::Nearest)
    }

    /// In words, such as `weighted, kernel (256 landmarks), centred`.
    pub fn name(&self) -> String {
        let Features { landmarks, centred, without_side } = self.features;
        let encoder =
            if landmarks == 0 { "linear".into() } else { format!("kernel ({landmarks} landmarks)") };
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
    pub(crate) fn calibration(&self, has_labels: bool) -> Calibration {
        self.calibrations[usize::from(has_labels)]
    }

    pub(crate) fn rule(&self) -> Rule {
        match self.members.iter().find(|member| member.is_individual()).map(|member| member.transfer) {
            Some(Transfer::Nearest) => Rule::Nearest,
            Some(_) => Rule::Weighted,
            None => Rule::Pooled,
        }
    }

    /// The member that takes what a task learns from its own rows: the first with the most landmarks.
    pub(crate) fn adapting(&self) -> usize {
        (0..self.members.len())
            .rev()
            .max_by_key(|&member| self.members[member].features.landmarks)
            .unwrap_or(0)
    }

    pub(crate) fn holds_rows(&self) -> bool {
        self.smoothing
            || self.members.iter().any(|member| member.features.landmarks > 0 || member.self_training)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let penalty = |value: f64| (1e-12..=1e12).contains(&value);
        let member = |member: &Member| {
            member.transfer != Transfer::Auto
                && !(member.self_training && member.is_individual())
                && member.features.landmarks <= MOST_LANDMARKS
                && penalty(member.penalty)
                && member.weight.is_finite()
        };
        let sound = (1..=MOST_MEMBERS).contains(&self.members.len())
            && self.members.iter().all(member)
            && (1e-3..=1e3).contains(&self.spread)
            && (0.0..=1e3).contains(&self.load)
            && self.own_penalty.is_none_or(penalty)
            && self.calibrations.iter().all(|own| (own.sharpness + own.bias).is_finite())
            && (0.0..=2.0).contains(&self.threshold);
        ensure!(sound, Options, "the blend is not valid; take it from a model's recipe");
        Ok(())
    }
}
