//! Robotic priors: four beliefs about a physical state, over steps `a` and `b` with equal actions.
//!
//! | Prior | Loss |
//! |---|---|
//! | temporal coherence | `‖Δ_a‖²` |
//! | proportionality | `(‖Δ_a‖ − ‖Δ_b‖)²` |
//! | repeatability | `exp(−‖s_a − s_b‖²) · ‖Δ_a − Δ_b‖²` |
//! | causality | `exp(−‖s_a − s_b‖²)`, where the rewards differ |

use super::consistent::Effects;
use super::steps::{AlikeSteps, differences, spread_gradient};
use super::{Batch, BoxedTerm, Context, Term};
use crate::ensure;
use crate::linear::{dot, squared_distance};
use crate::matrix::Matrix;
use crate::side::columns::SideColumns;
use crate::side::geometry::add_distance_gradient;
use crate::side::options::kinds::{self, Proximity};
use crate::side::options::{Id, Pattern};
use crate::{Error, Result};

/// The weight of proportionality and of repeatability, where the other two have 1.
const CONSISTENCY: f32 = 5.0;
/// The width of a state when none is given.
pub const USUAL_STATE: usize = 4;
/// With no more values than this, rewards are kinds of outcome, and any two differ fully.
const FEW_REWARDS: usize = 16;

struct RoboticPriors {
    steps: AlikeSteps,
    /// By row; NaN is a gap. Rewards that are 1 apart differ fully.
    rewards: Matrix,
    width: usize,
    changes: Matrix,
    change_gradient: Matrix,
}

pub fn build<'a>(
    context: &Context<'a>,
    pattern: &Pattern,
    options: &kinds::RoboticPriors,
) -> Result<BoxedTerm<'a>> {
    let (name, side) = (pattern.name(), context.side(pattern)?);
    let reward = match &options.reward {
        Some(column) => column.position(side)?,
        None => Id::from("reward").position(side).map_err(|_| {
            Error::Options(format!("{name}: no side column is named \"reward\"; set the option reward"))
        })?,
    };
    let action: Vec<usize> = match &options.action[..] {
        [] => pattern.positions(side)?.into_iter().filter(|&column| column != reward).collect(),
        named => named.iter().map(|column| column.position(side)).collect::<Result<_>>()?,
    };
    ensure!(
        !action.is_empty(),
        Input,
        "{name}: the side data has no action; give a column beside the reward"
    );
    let columns = |part: &str, columns: &[usize]| {
        SideColumns::new(&format!("{name} ({part})"), side, columns, context.problem, &context.run)
    };
    Ok(Box::new(RoboticPriors {
        steps: AlikeSteps::new(context, pattern, &columns("action", &action)?, None, Proximity::Gaussian)?,
        rewards: in_full_differences(columns("reward", &[reward])?.targets()?),
        width: context.width_or(USUAL_STATE),
        changes: Matrix::default(),
        change_gradient: Matrix::default(),
    }))
}

/// Standardised `rewards`, stretched if they are few, so that one large reward does not hide the others.
fn in_full_differences(mut rewards: Matrix) -> Matrix {
    let mut values: Vec<f32> = rewards.values().iter().copied().filter(|value| !value.is_nan()).collect();
    values.sort_by(f32::total_cmp);
    values.dedup();
    if values.len() <= FEW_REWARDS {
        rewards.scale(values.windows(2).map(|pair| pair[1] - pair[0]).fold(1.0, f32::min).max(1e-6).recip());
    }
    rewards
}

impl Term for RoboticPriors {
    fn width(&self) -> usize {
        self.width
    }

    fn per_epoch(&self) -> usize {
        self.steps.steps.sampler.per_epoch()
    }

    fn draw(&mut self, rows: &mut Vec<usize>) {
        self.steps.draw(rows);
    }

    fn evaluate(&mut self, Batch { rows, s, weight, gradient, .. }: Batch<'_>) -> f32 {
        let Self { steps, rewards, changes, change_gradient, .. } = self;
        differences(s, changes, change_gradient);
        let per_step = weight / changes.rows() as f32;
        let mut loss = per_step * dot(changes.values(), changes.values());
        change_gradient.add_scaled(2.0 * per_step, changes);

        let differing = |&([a, b], alike): &([usize; 2], f32)| {
            let gap = squared_distance(rewards.row(rows[a]), rewards.row(rows[b]));
            if gap.is_nan() { 0.0 } else { alike * gap.min(1.0) }
        };
        let per_cause = weight / steps.pairs.iter().map(differing).sum::<f32>().max(1.0);
        let per_pair = CONSISTENCY * weight / steps.total();
        let mut effects = Effects { s, changes, gradient, change_gradient };
        for entry @ &([a, b], alike) in &steps.pairs {
            loss += effects.mismatch([a, b], true, per_pair * alike);
            loss += effects.local_mismatch([a, b], false, (Proximity::Gaussian, 1.0), per_pair * alike).0;
            let (near, slope) = Proximity::Gaussian.at(squared_distance(s.row(a), s.row(b)), 1.0);
            let cause = per_cause * differing(entry);
            add_distance_gradient(s, [a, b], cause * slope, effects.gradient);
            loss += cause * near;
        }
        spread_gradient(change_gradient, gradient);
        loss
    }
}
