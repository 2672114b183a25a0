//! One candidate of a search, as a recipe spells it.

use serde::{Deserialize, Serialize};

use super::{MainLoss, Pattern, PatternKind, Procedure};
use crate::encoder::{ChosenView, EncoderOptions};

/// What a candidate learns from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Uses {
    /// The labelled rows alone.
    Labels,
    /// The inputs of unlabelled rows too.
    UnlabelledRows,
    /// Side data, or the order of the rows.
    SideData,
}

/// The features that a model reads, if some are a pretrained encoder's embeddings or views of a signal.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reads {
    /// Every one.
    #[default]
    All,
    /// The embeddings alone.
    Embeddings,
    /// The n-grams, and the columns that are neither embedded nor signals.
    Others,
    /// One view of the signals.
    View(ChosenView),
}

impl Reads {
    fn is_all(&self) -> bool {
        *self == Self::All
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

/// One model of a [`Blend`]. The fields mean what they do in [`Options`](crate::Options).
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
    /// Its learner, if that is not the first of its loss: ridge or logistic regression.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub learner: Option<String>,
    /// The learner that meets the side data, if that is not the pattern's own: distillation's teacher, or the direct
    /// pattern's first stage.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub side_learner: Option<String>,
    /// Whether its external encoder is used as it came, with no training.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub frozen: bool,
    /// Whether each task's random intercept is taken off the labels that it learns from.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub random_intercepts: bool,
    /// The features that it reads.
    #[serde(skip_serializing_if = "Reads::is_all")]
    pub reads: Reads,
    /// Its head's penalty.
    pub penalty: Option<f64>,
    /// The factor on its scores, calibration included.
    pub weight: f64,
}

impl Pattern {
    /// Returns true if it learns from side data or from the order of the rows.
    pub(crate) fn needs_more_than_inputs(&self) -> bool {
        !matches!(&self.kind, PatternKind::Propagation(options) if !options.with_side)
    }
}

impl Member {
    /// What it learns from.
    pub(crate) fn uses(&self) -> Uses {
        let of = |pattern: &Pattern| {
            if pattern.needs_more_than_inputs() { Uses::SideData } else { Uses::UnlabelledRows }
        };
        self.pattern.iter().map(of).max().unwrap_or(Uses::Labels)
    }

    /// Its patterns that shape the encoder, as opposed to making labels.
    pub(crate) fn shaping(&self) -> Vec<Pattern> {
        self.pattern.iter().filter(|pattern| !pattern.makes_labels()).cloned().collect()
    }

    /// Its first pattern that makes labels.
    pub(crate) fn maker(&self) -> Option<&Pattern> {
        self.pattern.iter().find(|pattern| pattern.makes_labels())
    }

    /// The features that it reads, where its name must say so. A probe's own name implies them.
    pub(crate) fn reads_in_words(&self) -> Option<String> {
        match self.reads {
            Reads::Others => Some("other columns alone".into()),
            Reads::Embeddings if self.learner.is_none() => Some("embeddings alone".into()),
            Reads::View(view) => Some(view.name()),
            Reads::Embeddings | Reads::All => None,
        }
    }

    /// In words, such as `direct (decoupled), dense encoder, squared loss`.
    pub(crate) fn name(&self) -> String {
        // A list of pairs or costs can be long, and is side data.
        let short = |pattern: &Pattern| {
            Some(pattern.to_string())
                .filter(|text| !text.contains(['{', '[']))
                .unwrap_or(pattern.name().into())
        };
        let patterns: Vec<String> = self.pattern.iter().map(short).collect();
        let mut name = match self.uses() {
            Uses::Labels => "plain".to_owned(),
            Uses::UnlabelledRows => "propagation on the inputs".to_owned(),
            _ => patterns.join(" and "),
        };
        if self.procedure != Procedure::Auto {
            name += &format!(" ({})", self.procedure);
        }
        if let Some(learner) = &self.side_learner {
            name += &format!(" by {learner}");
        }
        let reads_columns = self.learner.is_some() && self.encoder == EncoderOptions::linear();
        name += &match (&self.encoder, self.reads_in_words()) {
            _ if self.frozen => ", frozen encoder".into(),
            (EncoderOptions::Kernel { .. }, Some(features)) => format!(", {features}, kernel encoder"),
            (_, Some(features)) => format!(", {features}"),
            _ if reads_columns
                && (self.side_learner.is_some() || self.pattern.iter().all(Pattern::makes_labels)) =>
            {
                String::new()
            }
            (&EncoderOptions::Kernel { bandwidth, .. }, _) if bandwidth != 1.0 => {
                format!(", kernel encoder (bandwidth {bandwidth})")
            }
            _ => format!(", {} encoder", self.encoder.name()),
        };
        match &self.learner {
            Some(learner) => format!("{name}, {learner}"),
            None if self.loss == MainLoss::Auto => name,
            None => format!("{name}, {} loss", self.loss),
        }
    }

    /// Whether its head is a learner that no recipe of gradient steps can train.
    pub(crate) fn has_own_learner(&self) -> bool {
        self.learner.is_some() || self.side_learner.is_some() || self.frozen
    }

    /// Drops the listed pairs of its patterns, which are side data.
    pub(crate) fn forget_pairs(&mut self) {
        self.pattern.iter_mut().for_each(Pattern::forget_pairs);
    }

    /// Whether the two differ in nothing but their weights.
    pub(crate) fn is_same_model(&self, other: &Self) -> bool {
        *self == Self { weight: self.weight, ..other.clone() }
    }
}
