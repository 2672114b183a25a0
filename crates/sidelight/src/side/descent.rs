//! Gradient descent on a weighted sum of terms that share one encoder. A step allocates nothing.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::geometry::clear;
use super::patterns::{BoxedTerm, TermBatch};
use super::recipe::Pace;
use crate::encoder::Encoder;
use crate::linear::dot;
use crate::matrix::Matrix;
use crate::net::{Network, Update};
use crate::{Result, Run, ensure};

/// The most points on a loss curve.
const CURVE_POINTS: usize = 200;
/// Batches on which gradients are compared to balance the losses.
const PROBES: usize = 4;
/// Balancing changes a weight by at most this factor, since each loss starts near 1 already.
const MAX_CORRECTION: f32 = 10.0;

/// One loss over the course of a stage of training.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LossCurve {
    /// `"main"`, or a pattern's name.
    pub name: String,
    /// Its mean, before weighting, over each of at most 200 equal stretches of the stage.
    pub values: Vec<f32>,
}

/// A term in its place.
pub struct Placed<'a> {
    /// `"main"`, or a pattern's name.
    pub name: &'static str,
    /// The loss.
    pub term: BoxedTerm<'a>,
    /// The first of its units in the representation.
    pub start: usize,
    /// Its weight; none until it is balanced.
    pub weight: Option<f32>,
}

/// Everything that one stage trains.
pub struct Descent<'s, 'a> {
    /// `φ`.
    pub encoder: &'s mut dyn Encoder,
    /// The losses.
    pub terms: &'s mut [Placed<'a>],
    /// `ψ`, if any term needs it.
    pub head: Option<&'s mut Network>,
    /// If given, the first term's pull on the encoder rises from nothing to this share of its gradient.
    pub easing: Option<f32>,
}

/// What a step keeps from the one before, so as not to allocate.
#[derive(Default)]
struct Buffers {
    rows: Vec<usize>,
    ends: Vec<usize>,
    part: Matrix,
    part_gradient: Matrix,
    gradient: Matrix,
    /// Each term's weighted loss.
    losses: Vec<f32>,
}

impl Descent<'_, '_> {
    /// The steps in an epoch of the largest loss.
    pub fn per_epoch(&self) -> usize {
        self.terms.iter().map(|placed| placed.term.per_epoch()).max().unwrap_or(1)
    }

    /// Draws every term's batch, encodes them together, and gathers the losses and their gradient.
    fn evaluate(&mut self, buffers: &mut Buffers) -> Result<()> {
        let Buffers { rows, ends, part, part_gradient, gradient, losses } = buffers;
        rows.clear();
        ends.clear();
        losses.clear();
        for placed in self.terms.iter_mut() {
            placed.term.draw(rows);
            ends.push(rows.len());
        }
        let s = self.encoder.forward(rows)?;
        clear(gradient, s.rows(), s.columns());
        let mut first = 0;
        for (Placed { term, start, weight, .. }, &end) in self.terms.iter_mut().zip(ends.iter()) {
            let weight = weight.unwrap_or(1.0);
            let head = self.head.as_deref_mut();
            if (end - first, term.width()) == (s.rows(), s.columns()) {
                losses.push(term.evaluate(TermBatch { rows, s, weight, gradient, head }));
            } else {
                let units = *start..*start + term.width();
                part.resize(end - first, units.len());
                for (own, row) in part.iter_rows_mut().zip(first..) {
                    own.copy_from_slice(&s.row(row)[units.clone()]);
                }
                clear(part_gradient, end - first, units.len());
                let batch =
                    TermBatch { rows: &rows[first..end], s: part, weight, gradient: part_gradient, head };
                losses.push(term.evaluate(batch));
                for (own, row) in part_gradient.iter_rows().zip(first..) {
                    gradient.row_mut(row)[units.clone()].copy_from_slice(own);
                }
            }
            first = end;
        }
        Ok(())
    }

    /// Gives each term without a weight the one at which it pulls on the representation as hard as
    /// the first term does, as measured before training. The gradients of that are then dropped.
    pub fn balance(&mut self, update: Update) -> Result<()> {
        if self.terms.len() == 1 || self.terms.iter().all(|placed| placed.weight.is_some()) {
            return Ok(());
        }
        let mut buffers = Buffers::default();
        let mut pulls = vec![0.0; self.terms.len()];
        for _ in 0..PROBES {
            self.evaluate(&mut buffers)?;
            for (row, slopes) in buffers.gradient.iter_rows().enumerate() {
                pulls[buffers.ends.partition_point(|&end| end <= row)] += dot(slopes, slopes).sqrt();
            }
        }
        let reference = pulls[0] / self.terms[0].weight.unwrap_or(1.0);
        for (placed, pull) in self.terms.iter_mut().zip(pulls) {
            let ratio = Some(reference / pull).filter(|ratio| ratio.is_normal()).unwrap_or(1.0);
            placed.weight.get_or_insert(ratio.clamp(MAX_CORRECTION.recip(), MAX_CORRECTION));
            placed.term.networks().iter_mut().for_each(|network| network.restart(update));
        }
        self.head.iter_mut().for_each(|head| head.restart(update));
        Ok(())
    }

    /// Trains the head, the terms' own networks and, unless it is `frozen`, the encoder.
    pub fn run(&mut self, stage: &str, pace: Pace, frozen: bool, run: &Run) -> Result<Vec<LossCurve>> {
        let curve = |placed: &Placed<'_>| LossCurve { name: placed.name.into(), values: Vec::new() };
        let mut curves: Vec<LossCurve> = self.terms.iter().map(curve).collect();
        let mut buffers = Buffers::default();
        let mut sums = vec![0.0; self.terms.len()];
        let stretch = self.per_epoch().min(pace.steps.div_ceil(20)).max(pace.steps.div_ceil(CURVE_POINTS));
        let mut first_loss = None;
        let mut step = 0;
        let mut steps = pace.steps;
        let start = Instant::now();
        while step < steps {
            run.report(stage, step, steps)?;
            sums.fill(0.0);
            let first_step = step;
            while step < steps.min(first_step + stretch) {
                run.check()?;
                self.evaluate(&mut buffers)?;
                let loss: f32 = buffers.losses.iter().sum();
                let sound = loss < 1e6 * (1.0 + *first_loss.get_or_insert(loss));
                ensure!(
                    sound,
                    Diverged,
                    "training diverged: the loss is {loss:e} at step {step}; lower learning_rate"
                );
                sums.iter_mut().zip(&buffers.losses).for_each(|(sum, &loss)| *sum += f64::from(loss));
                if let Some(share) = self.easing {
                    let share = share * (2.0 * step as f32 / steps as f32).min(1.0).powi(2);
                    let first = buffers.ends[0] * buffers.gradient.columns();
                    buffers.gradient.values_mut()[..first].iter_mut().for_each(|slope| *slope *= share);
                }
                let rate = pace.schedule.rate(pace.rate, step, steps);
                self.step(rate, (!frozen).then_some(&buffers.gradient))?;
                step += 1;
                steps = run.steps_in_time(start, step, steps);
            }
            for ((curve, sum), placed) in curves.iter_mut().zip(&sums).zip(self.terms.iter()) {
                curve.values.push((sum / (step - first_step) as f64) as f32 / placed.weight.unwrap_or(1.0));
            }
        }
        run.report(stage, steps, steps)?;
        Ok(curves)
    }

    fn step(&mut self, rate: f32, gradient: Option<&Matrix>) -> Result<()> {
        let own = self.terms.iter_mut().flat_map(|placed| placed.term.networks());
        own.chain(self.head.as_deref_mut()).for_each(|network| network.step(rate));
        let Some(gradient) = gradient else { return Ok(()) };
        self.encoder.backward(gradient)?;
        self.encoder.step(rate)
    }
}
