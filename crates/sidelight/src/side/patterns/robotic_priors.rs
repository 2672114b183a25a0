//! Robotic priors: four beliefs about a physical state, over steps `a` and `b` with equal actions.
//!
//! | Prior | Loss |
//! |---|---|
//! | temporal coherence | `‖Δ_a‖²` |
//! | proportionality | `(‖Δ_a‖ − ‖Δ_b‖)²` |
//! | repeatability | `exp(−‖s_a − s_b‖²) · ‖Δ_a − Δ_b‖²` |
//! | causality | `exp(−‖s_a − s_b‖²)`, where the rewards differ |
//!
//! From a random start the first three shrink the state to a point, where causality has no slope left to
//! spread it. So descent starts from the linear features along which that point is least stable.

use super::consistent::Effects;
use super::steps::{AlikeSteps, StepSample, differences, spread_gradient};
use super::{BoxedTerm, Context, Term, TermBatch};
use crate::linear::{Affine, Cholesky, Eigen, cross_product, dot, product, squared_distance};
use crate::matrix::Matrix;
use crate::side::closed::Inputs;
use crate::side::columns::SideColumns;
use crate::side::geometry::add_distance_gradient;
use crate::side::options::kinds::{self, Proximity};
use crate::side::options::{Id, Pattern};
use crate::{Error, Result, ensure};

/// The weight of proportionality and of repeatability, where the other two have 1.
const CONSISTENCY: f32 = 5.0;
/// The width of a state when none is given.
pub const DEFAULT_STATE: usize = 4;
/// With no more values than this, rewards are kinds of outcome, and any two differ fully.
const FEW_REWARDS: usize = 16;
/// The first guess costs the square of the features for each step, and about a second at this many.
const MAX_GUESS_FEATURES: usize = 1024;
/// The guess's ridge, as a share of the features' mean variance, for each feature per step. On 600 images
/// of 768 numbers it did best near this share, and lost 2 points of R² at a fifth of it.
const GUESS_RIDGE: f64 = 0.1;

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
    let name = pattern.name();
    let side = context.problem.side_for(pattern)?;
    let reward = match &options.reward {
        Some(column) => column.position(side)?,
        None => Id::from("reward").position(side).map_err(|_| {
            Error::Options(format!("{name}: no side column is named \"reward\"; set the option reward"))
        })?,
    };
    let action: Vec<usize> = match &options.action[..] {
        [] => pattern.positions(side)?.into_iter().filter(|&column| column != reward).collect(),
        named => Id::features(named, side)?,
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
        width: context.width_or(DEFAULT_STATE),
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

/// How much the rewards of two rows differ, from 0 to 1. A gap differs from nothing.
fn reward_gap(rewards: &Matrix, a: usize, b: usize) -> f32 {
    let gap = squared_distance(rewards.row(a), rewards.row(b));
    if gap.is_nan() { 0.0 } else { gap.min(1.0) }
}

/// The weighted mean of `(x_a − x_b)ᵀ (x_a − x_b)` over `pairs` of rows, of which it reads as many as `x` has rows.
fn pair_scatter(x: &Matrix, pairs: &[([usize; 2], f32)]) -> Matrix<f64> {
    let kept: Vec<_> = pairs.iter().step_by(pairs.len().div_ceil(x.rows()).max(1)).collect();
    let differences = Matrix::from_fn(kept.len(), x.columns(), |pair, column| {
        let [a, b] = kept[pair].0;
        x[(a, column)] - x[(b, column)]
    });
    let total: f32 = kept.iter().map(|(_, weight)| weight).sum();
    let shares: Vec<f32> = kept.iter().map(|(_, weight)| weight / total).collect();
    cross_product(&differences, &differences, Some(&shares))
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

    fn evaluate(&mut self, TermBatch { rows, s, weight, gradient, .. }: TermBatch<'_>) -> f32 {
        let Self { steps, rewards, changes, change_gradient, .. } = self;
        differences(s, changes, change_gradient);
        let per_step = weight / changes.rows() as f32;
        let mut loss = per_step * dot(changes.values(), changes.values());
        change_gradient.add_scaled(2.0 * per_step, changes);

        let differing = |&([a, b], alike): &([usize; 2], f32)| alike * reward_gap(rewards, rows[a], rows[b]);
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

    /// Near a point, the loss of a linear feature `w` is about `1 + wᵀ (shrinking − spreading) w`: coherence and
    /// repeatability against causality. The guess is the features with the most spreading for their shrinking.
    fn first_guess(&mut self, inputs: Inputs<'_>) -> Result<Option<Affine>> {
        let features = inputs.fixed.width();
        if features > MAX_GUESS_FEATURES {
            return Ok(None);
        }
        let StepSample { steps, pairs } = self.steps.sample();
        let (starts, changes) = inputs.steps(&steps)?;
        let weigh = |&([a, b], alike): &([usize; 2], f32)| {
            ([a, b], alike * reward_gap(&self.rewards, steps[a][0], steps[b][0]))
        };
        let causes: Vec<_> = pairs.iter().map(weigh).filter(|&(_, weight)| weight > 0.0).collect();
        let spreading = pair_scatter(&starts, &causes);
        let mut shrinking = cross_product(&changes, &changes, None);
        shrinking.scale((steps.len() as f64).recip());
        shrinking.add_scaled(CONSISTENCY.into(), &pair_scatter(&changes, &pairs));

        // A difference of two rows has twice their variance.
        let variance = (0..features).map(|i| spreading[(i, i)]).sum::<f64>() / 2.0;
        if variance <= 0.0 {
            return Ok(None);
        }
        let distinct = self.steps.steps.sampler.items().len().min(steps.len());
        let whitening = Cholesky::new(&shrinking, GUESS_RIDGE * variance / distinct as f64)?.whitening();
        let ratios = Eigen::new(&product(whitening.t(), product(spreading.view(), whitening.view()).view()))?;
        // Each feature is scaled so that states with different rewards lie about 1 apart along it.
        let count = ratios.rank(f32::EPSILON.into()).min(self.width);
        let leading = ratios.scaled_vectors(count, |ratio| ratio.powf(-0.5));
        Ok(Some(Affine::new(product(whitening.view(), leading.view()).cast(), vec![0.0; count])))
    }
}
