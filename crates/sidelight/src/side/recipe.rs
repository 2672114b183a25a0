//! Everything that says how one model is trained, with nothing left to search.

use super::Problem;
use super::options::{MainLoss, Pattern, Procedure};
use crate::encoder::{Blueprint, EncoderOptions};
use crate::net::{Optimizer, Schedule, Update};
use crate::{Result, ensure};

const WEIGHT_DECAY: f32 = 0.05;
const DEFAULT_EPOCHS: usize = 60;
const MIN_STEPS: usize = 600;
const MAX_STEPS: usize = 10_000;
const MAX_IMAGE_STEPS: usize = 5_000;

/// How to train. What is left unset follows from the encoder and the number of rows.
#[derive(Debug, Clone)]
pub struct Recipe {
    /// The beliefs about the side data. None gives the plain model.
    pub patterns: Vec<Pattern>,
    /// `Auto` is decoupled, unless a pattern needs the main loss beside it.
    pub procedure: Procedure,
    /// `Auto` is convolutional for images, and otherwise linear.
    pub encoder: EncoderOptions,
    /// The main loss.
    pub loss: MainLoss,
    /// By default Adam with a little weight decay. A named optimiser has none.
    pub optimizer: Option<Optimizer>,
    /// A given rate drops to a tenth for the last eleventh of the steps; the default one follows a cosine.
    pub learning_rate: Option<f64>,
    /// Rows, or pairs of rows, that each loss sees in a step.
    pub batch_size: Option<usize>,
    /// Passes over the rows of the largest loss, in each stage of gradient descent.
    pub epochs: Option<usize>,
    /// The head's L2 penalty, on the summed loss. By default it is tuned.
    pub penalty: Option<f64>,
    /// Multiplies the default number of steps.
    pub effort: f64,
}

impl Recipe {
    /// Refuses options that are out of range.
    pub fn check(&self) -> Result<()> {
        let numbers =
            [("learning_rate", self.learning_rate), ("penalty", self.penalty), ("effort", Some(self.effort))];
        for (name, value) in numbers {
            let value = value.unwrap_or(1.0);
            ensure!(
                value > 0.0 && value.is_finite(),
                Options,
                "{name} is {value}; give a finite number above 0"
            );
        }
        for (name, value) in [("batch_size", self.batch_size), ("epochs", self.epochs)] {
            ensure!(value != Some(0), Options, "{name} is 0; give at least 1");
        }
        self.encoder.check()?;
        self.patterns.iter().try_for_each(Pattern::check)
    }

    pub(super) fn update(&self) -> Update {
        let native = matches!(self.encoder, EncoderOptions::Dense { .. } | EncoderOptions::Conv { .. });
        match self.optimizer {
            None if native => Update { optimizer: Optimizer::Adam, weight_decay: WEIGHT_DECAY },
            named => named.unwrap_or_default().into(),
        }
    }

    /// What its network is built for.
    pub(super) fn blueprint<'a>(&self, problem: &'a Problem<'a>) -> Blueprint<'a> {
        let linear_output = self.needs_signs();
        Blueprint { features: &problem.features, image: problem.image, linear_output, update: self.update() }
    }

    /// The head's penalty in descent. Under a linear encoder nothing else stops a perfect fit to few labels.
    pub(super) fn descent_penalty(&self) -> f64 {
        self.penalty.unwrap_or(if self.encoder.is_linear() { 1.0 } else { 0.0 })
    }

    pub(super) fn batch(&self, rows: usize) -> usize {
        self.batch_size.unwrap_or(match self.encoder {
            EncoderOptions::Conv { .. } | EncoderOptions::External { .. } => 32,
            _ if rows > 50_000 => 256,
            _ => 64,
        })
    }

    /// The pace of a full stage whose epoch has this many steps.
    pub(super) fn pace(&self, per_epoch: usize) -> Pace {
        let (adam_rate, max_steps) = match self.encoder {
            EncoderOptions::Dense { .. } => (3e-3, MAX_STEPS),
            EncoderOptions::Conv { .. } => (2e-3, MAX_IMAGE_STEPS),
            EncoderOptions::External { .. } => (1e-3, MAX_IMAGE_STEPS),
            _ => (1e-2, MAX_STEPS),
        };
        let default_rate = if self.optimizer == Some(Optimizer::Nesterov) { 1e-2 } else { adam_rate };
        // A dense network would spend the extra steps on memorising the rows, and lose its first guess.
        let dense = matches!(self.encoder, EncoderOptions::Dense { .. });
        let slow = !dense && self.patterns.iter().any(Pattern::is_slow_to_learn);
        let min_steps = if slow { max_steps } else { MIN_STEPS };
        let default_steps = (DEFAULT_EPOCHS * per_epoch).clamp(min_steps, max_steps) as f64 * self.effort;
        Pace {
            steps: self
                .epochs
                .map_or(default_steps.ceil() as usize, |epochs| epochs.saturating_mul(per_epoch)),
            rate: self.learning_rate.unwrap_or(default_rate) as f32,
            schedule: if self.learning_rate.is_some() { Schedule::Drop } else { Schedule::Cosine },
        }
    }

    /// The pace of fine-tuning, which by default is short and gentle, so as to keep what was learned.
    pub(super) fn finetuning_pace(&self, per_epoch: usize) -> Pace {
        let full = self.pace(per_epoch);
        Pace {
            steps: if self.epochs.is_some() { full.steps } else { full.steps.div_ceil(4) },
            rate: if self.learning_rate.is_some() { full.rate } else { full.rate / 20.0 },
            ..full
        }
    }
}

/// How long and how fast one stage descends.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pace {
    pub steps: usize,
    pub rate: f32,
    pub schedule: Schedule,
}
