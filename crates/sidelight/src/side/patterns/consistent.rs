//! The consistent transformation: equal actions have equal effects, `mean ‖Δ_a − Δ_b‖²`.
//!
//! Standing still would satisfy that, so the changes `Δ` are held at unit variance. The features that
//! remain are those whose change the action decides.

use super::steps::{AlikeSteps, StepSample, differences, spread_gradient};
use super::{BoxedTerm, Context, DEFAULT_WIDTH, Term, TermBatch};
use crate::Result;
use crate::linear::{Affine, dot, squared_distance};
use crate::matrix::Matrix;
use crate::side::closed::{Inputs, equal_lengths};
use crate::side::columns::SideColumns;
use crate::side::geometry::{UnitVariance, add_distance_gradient, add_scaled, length, ring_pairs};
use crate::side::options::Pattern;
use crate::side::options::kinds::{Proximity, Transformation};

/// The first guess has an unknown for each two features, and at this many they outnumber the sampled steps.
const MAX_GUESS_FEATURES: usize = 128;

/// A batch of steps and its gradient.
pub struct Effects<'a> {
    /// The states at which the steps start, and then those at which they end.
    pub s: &'a Matrix,
    pub changes: &'a Matrix,
    pub gradient: &'a mut Matrix,
    pub change_gradient: &'a mut Matrix,
}

impl Effects<'_> {
    /// `scale · ‖Δ_a − Δ_b‖²`, or with `magnitude`, `scale · (‖Δ_a‖ − ‖Δ_b‖)²`.
    pub fn mismatch(&mut self, [a, b]: [usize; 2], magnitude: bool, scale: f32) -> f32 {
        let first = self.changes.row(a);
        let second = self.changes.row(b);
        if !magnitude {
            add_distance_gradient(self.changes, [a, b], scale, self.change_gradient);
            return scale * squared_distance(first, second);
        }
        let first_length = length(dot(first, first));
        let second_length = length(dot(second, second));
        let excess = first_length - second_length;
        add_scaled(self.change_gradient.row_mut(a), 2.0 * scale * excess / first_length, first);
        add_scaled(self.change_gradient.row_mut(b), -2.0 * scale * excess / second_length, second);
        scale * excess * excess
    }

    /// The [`mismatch`](Self::mismatch) times `σ(‖s_a − s_b‖)`, with squared distances in units of
    /// `bandwidth`. Also returns the slope of that in `ln bandwidth`.
    pub fn local_mismatch(
        &mut self,
        [a, b]: [usize; 2],
        magnitude: bool,
        (proximity, bandwidth): (Proximity, f32),
        scale: f32,
    ) -> (f32, f32) {
        let apart = squared_distance(self.s.row(a), self.s.row(b)) / bandwidth;
        let (near, slope) = proximity.at(apart, 1.0);
        if near == 0.0 {
            return (0.0, 0.0);
        }
        let loss = self.mismatch([a, b], magnitude, scale * near);
        let slope = loss * (slope / near);
        add_distance_gradient(self.s, [a, b], slope / bandwidth, self.gradient);
        (loss, -slope * apart)
    }
}

struct Consistent {
    steps: AlikeSteps,
    /// The proximity of states, in the local form.
    local: Option<Proximity>,
    magnitude: bool,
    width: usize,
    variance: UnitVariance,
    changes: Matrix,
    change_gradient: Matrix,
}

pub fn build<'a>(
    context: &Context<'a>,
    pattern: &Pattern,
    options: &Transformation,
    actions: &SideColumns,
) -> Result<BoxedTerm<'a>> {
    Ok(Box::new(Consistent {
        steps: AlikeSteps::new(context, pattern, actions, options.continuous, options.proximity)?,
        local: options.local.then_some(options.proximity),
        magnitude: options.magnitude,
        width: context.width_or(actions.width().min(DEFAULT_WIDTH)),
        variance: UnitVariance::default(),
        changes: Matrix::default(),
        change_gradient: Matrix::default(),
    }))
}

impl Term for Consistent {
    fn width(&self) -> usize {
        self.width
    }

    fn per_epoch(&self) -> usize {
        self.steps.steps.sampler.per_epoch()
    }

    fn draw(&mut self, rows: &mut Vec<usize>) {
        self.steps.draw(rows);
    }

    fn evaluate(&mut self, TermBatch { s, weight, gradient, .. }: TermBatch<'_>) -> f32 {
        let Self { steps, changes, change_gradient, .. } = self;
        differences(s, changes, change_gradient);
        let mut loss = self.variance.evaluate(changes, 2.0 * weight, change_gradient);
        let scale = weight / (steps.total() * self.width as f32);
        let mut effects = Effects { s, changes, gradient, change_gradient };
        if let Some(proximity) = self.local {
            // States are near or far relative to the batch, or else spreading them out would end the loss.
            let share = 1.0 / ring_pairs(changes.rows()).count().max(1) as f32;
            let squares = ring_pairs(changes.rows()).map(|[a, b]| squared_distance(s.row(a), s.row(b)));
            let bandwidth = share * squares.sum::<f32>() + 1e-6;
            let mut bandwidth_slope = 0.0;
            for &(pair, alike) in &steps.pairs {
                let (part, slope) =
                    effects.local_mismatch(pair, self.magnitude, (proximity, bandwidth), 2.0 * scale * alike);
                loss += part;
                bandwidth_slope += slope;
            }
            for pair in ring_pairs(changes.rows()) {
                add_distance_gradient(s, pair, share * bandwidth_slope / bandwidth, effects.gradient);
            }
        } else {
            let mismatch =
                |&(pair, alike): &([usize; 2], f32)| effects.mismatch(pair, self.magnitude, scale * alike);
            loss += steps.pairs.iter().map(mismatch).sum::<f32>();
        }
        spread_gradient(change_gradient, gradient);
        loss
    }

    fn first_guess(&mut self, inputs: Inputs<'_>) -> Result<Option<Affine>> {
        if !self.magnitude || inputs.fixed.width() > MAX_GUESS_FEATURES {
            return Ok(None);
        }
        let StepSample { steps, pairs } = self.steps.sample();
        let guess = equal_lengths(&inputs.steps(&steps)?.1, &pairs, self.width, inputs.run)?;
        Ok(Some(guess).filter(|guess| guess.outputs() > 0))
    }
}
