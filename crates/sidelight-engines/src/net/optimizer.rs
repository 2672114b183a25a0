//! Parameters and the rules that update them.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::kernels::{Instructions, share, share_rows};
use crate::Error;
use crate::buffer::Buffer;

/// Nesterov's momentum, and the decay of Adam's first moment.
pub const MOMENTUM: f32 = 0.9;
const SQUARE_DECAY: f32 = 0.999;
const EPSILON: f32 = 1e-8;

/// How gradients become steps. Both follow PyTorch's definitions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Optimizer {
    /// Stochastic gradient descent with Nesterov momentum 0.9.
    Nesterov,
    /// Adam, with decay rates 0.9 and 0.999.
    #[default]
    Adam,
}

impl FromStr for Optimizer {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "nesterov" => Ok(Self::Nesterov),
            "adam" => Ok(Self::Adam),
            _ => Err(Error::Options(format!("there is no optimizer {name:?}; use \"nesterov\" or \"adam\""))),
        }
    }
}

/// An optimiser with its settings, apart from the learning rate, which each step is given.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Update {
    /// The rule.
    pub optimizer: Optimizer,
    /// Each step first multiplies the weights by `1 − rate · weight_decay`, as AdamW does. Biases are exempt.
    pub weight_decay: f32,
}

impl From<Optimizer> for Update {
    fn from(optimizer: Optimizer) -> Self {
        Self { optimizer, weight_decay: 0.0 }
    }
}

/// Numbers to learn, with their gradient and their optimiser's state.
#[derive(Debug, Clone)]
pub struct Parameters {
    pub(super) values: Buffer,
    pub(super) gradient: Buffer,
    /// Whether `gradient` belongs to this step. If not, it is stale and stands for zero.
    pub(super) has_gradient: bool,
    /// How many of the values, from the first, decay.
    pub(super) weights: usize,
    pub(super) instructions: Instructions,
    velocity: Buffer,
    squares: Buffer,
    update: Update,
    /// Each of Adam's decay rates to the power of the number of steps.
    decayed: (f64, f64),
}

impl Parameters {
    /// Starts from `values`.
    pub fn new(values: &[f32], update: Update) -> Self {
        let count = values.len();
        let mut parameters = Self {
            values: Buffer::from_slice(values),
            gradient: Buffer::zeros(count),
            has_gradient: false,
            weights: count,
            instructions: Instructions::best(),
            velocity: Buffer::default(),
            squares: Buffer::default(),
            update,
            decayed: (1.0, 1.0),
        };
        parameters.restart(update);
        parameters
    }

    /// Keeps the values, and forgets the gradient and the optimiser's state.
    pub fn restart(&mut self, update: Update) {
        let count = self.values.len();
        self.velocity.resize(count).fill(0.0);
        self.squares.resize(if update.optimizer == Optimizer::Adam { count } else { 0 }).fill(0.0);
        (self.update, self.decayed, self.has_gradient) = (update, (1.0, 1.0), false);
    }

    /// The values.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// The values.
    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut self.values
    }

    /// The gradient gathered since the last step, to read or add to.
    pub fn gradient(&mut self) -> &mut [f32] {
        self.values_and_gradient().1
    }

    /// Both at once, for a penalty on the values.
    pub fn values_and_gradient(&mut self) -> (&[f32], &mut [f32]) {
        if !std::mem::replace(&mut self.has_gradient, true) {
            self.gradient.fill(0.0);
        }
        (&self.values, &mut self.gradient)
    }

    /// Takes one step and clears the gradient. With no gradient since the last step, does nothing.
    pub fn step(&mut self, rate: f32) {
        if !std::mem::take(&mut self.has_gradient) {
            return;
        }
        self.decayed = (self.decayed.0 * f64::from(MOMENTUM), self.decayed.1 * f64::from(SQUARE_DECAY));
        self.decayed = (self.decayed.0.max(1e-30), self.decayed.1.max(1e-30));
        let Self { values, gradient, velocity, squares, update, decayed, weights, instructions, .. } = self;
        if update.weight_decay > 0.0 {
            decay(&mut values[..*weights], (1.0 - rate * update.weight_decay).max(0.0));
        }
        let work = 20 * values.len();
        let size = share_rows(work, values.len());
        let mut squares = squares.chunks_mut(size);
        let pieces = values.chunks_mut(size).zip(gradient.chunks(size)).zip(velocity.chunks_mut(size));
        share(
            work,
            pieces.map(|piece| (piece, squares.next())),
            |(((values, gradient), velocity), squares)| {
                instructions.compile(
                    #[inline(always)]
                    || match squares {
                        None => nesterov(values, gradient, velocity, rate),
                        Some(squares) => adam(values, gradient, velocity, squares, rate, *decayed),
                    },
                );
            },
        );
    }
}

/// Whatever decays geometrically, such as a dead unit's momentum, would end among the subnormal
/// numbers, on which many processors are a hundred times slower. NaN passes through.
#[inline(always)]
fn flush(value: f32, least: f32) -> f32 {
    if value.abs() < least { 0.0 } else { value }
}

#[inline(always)]
fn decay(weights: &mut [f32], factor: f32) {
    weights.iter_mut().for_each(|weight| *weight = flush(factor * *weight, 1e-12));
}

/// `v ← μ v + g`, then `w ← w − rate · (g + μ v)`.
#[inline(always)]
fn nesterov(values: &mut [f32], gradient: &[f32], velocity: &mut [f32], rate: f32) {
    for ((value, &gradient), velocity) in values.iter_mut().zip(gradient).zip(velocity) {
        *velocity = flush(MOMENTUM * *velocity + gradient, 1e-24);
        *value -= rate * (gradient + MOMENTUM * *velocity);
    }
}

/// `w ← w − rate · m̂ / (√v̂ + ε)`, with `m̂` and `v̂` the unbiased running means of `g` and `g²`.
#[inline(always)]
fn adam(
    values: &mut [f32],
    gradient: &[f32],
    means: &mut [f32],
    squares: &mut [f32],
    rate: f32,
    decayed: (f64, f64),
) {
    let (rate, unbias) = (rate / (1.0 - decayed.0) as f32, (1.0 - decayed.1).sqrt().recip() as f32);
    for (((value, &gradient), mean), square) in values.iter_mut().zip(gradient).zip(means).zip(squares) {
        let gradient = flush(gradient, 1e-16);
        *mean = flush(MOMENTUM * *mean + (1.0 - MOMENTUM) * gradient, 1e-24);
        *square = flush(SQUARE_DECAY * *square + (1.0 - SQUARE_DECAY) * gradient * gradient, 1e-36);
        *value -= rate * *mean / (square.sqrt() * unbias + EPSILON);
    }
}
