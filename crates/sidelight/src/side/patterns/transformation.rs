//! Transformation: the side data is the action `c_i` that led from row `i` to its successor `j`.

use super::autoencoder::rebuild;
use super::direct::narrowed;
use super::side_targets::{SideTargets, mean_squared_error};
use super::steps::{Steps, differences, spread_gradient};
use super::{BoxedTerm, Context, DEFAULT_WIDTH, Term, TermBatch, consistent};
use crate::Result;
use crate::linear::{Affine, dot, squared_distance};
use crate::matrix::Matrix;
use crate::net::{Architecture, Mode, Network};
use crate::side::closed::{Inputs, reduce_rank, regress};
use crate::side::geometry::{add_scaled, clear, copy};
use crate::side::options::Pattern;
use crate::side::options::kinds::{self, TransformationVariant};

/// What each variant knows of the actions, by row.
enum Variant<'a> {
    /// `Δ ≈ c`, with `c` scaled but not centred.
    Difference(Matrix),
    /// `β(s_i, Δ) ≈ c`.
    Predict(Box<SideTargets>),
    /// `decoder(s_i + shift(c)) ≈ x_j`.
    Reconstruct { actions: Matrix, features: &'a Matrix },
    /// `s_j ≈ M_c s_i`, where `M_c` is the identity plus an affine map that is itself affine in `c`.
    Linear(Matrix),
}

struct Transformation<'a> {
    variant: Variant<'a>,
    steps: Steps,
    networks: Vec<Network>,
    width: usize,
    changes: Matrix,
    change_gradient: Matrix,
    inputs: Matrix,
    slopes: Matrix,
}

pub fn build<'a>(
    context: &Context<'a>,
    pattern: &Pattern,
    options: &kinds::Transformation,
) -> Result<BoxedTerm<'a>> {
    let actions = context.columns(pattern)?;
    let linear = |purpose, inputs, outputs| context.network(purpose, &Architecture::linear(inputs, outputs));
    let (variant, width, networks) = match options.variant {
        TransformationVariant::Consistent => return consistent::build(context, pattern, options, &actions),
        TransformationVariant::Predict if options.difference => {
            let mut targets = actions.targets()?;
            targets.add_to_rows(&actions.centres());
            let targets = narrowed(context, targets, &actions.rows)?;
            let width = targets.columns();
            (Variant::Difference(targets), width, Vec::new())
        }
        TransformationVariant::Predict => {
            let targets = SideTargets::new(context, &actions, None)?;
            let width = context.width_or(2 * targets.width());
            let beta = linear("action predictor", 2 * width, targets.width())?;
            (Variant::Predict(Box::new(targets)), width, vec![beta])
        }
        TransformationVariant::Reconstruct => {
            let width = context.width_or(DEFAULT_WIDTH);
            let networks = vec![linear("shift", actions.width(), width)?, context.decoder(width)?];
            let features = &context.problem.features;
            (Variant::Reconstruct { actions: actions.features()?, features }, width, networks)
        }
        TransformationVariant::Linear => {
            context.need_pairs(pattern)?;
            let width = context.width_or((actions.width() + 1).min(DEFAULT_WIDTH));
            let maps = linear("action maps", (actions.width() + 1) * (width + 1), width)?;
            (Variant::Linear(actions.features()?), width, vec![maps])
        }
    };
    let steps = Steps::new(context, pattern, &actions)?;
    let (changes, change_gradient, inputs, slopes) = Default::default();
    Ok(Box::new(Transformation { variant, steps, networks, width, changes, change_gradient, inputs, slopes }))
}

impl Term for Transformation<'_> {
    fn width(&self) -> usize {
        self.width
    }

    fn per_epoch(&self) -> usize {
        self.steps.sampler.per_epoch()
    }

    fn draw(&mut self, rows: &mut Vec<usize>) {
        self.steps.draw(rows);
    }

    fn evaluate(&mut self, TermBatch { rows, s, weight, gradient, .. }: TermBatch<'_>) -> f32 {
        let Self { networks, changes, change_gradient, inputs, slopes, .. } = self;
        let (starts, ends) = rows.split_at(rows.len() / 2);
        let width = self.width;
        differences(s, changes, change_gradient);
        let loss = match &mut self.variant {
            Variant::Difference(actions) => {
                mean_squared_error(changes, actions, starts, weight, change_gradient)
            }
            Variant::Predict(actions) => {
                inputs.resize(starts.len(), 2 * width);
                for (step, joined) in inputs.iter_rows_mut().enumerate() {
                    joined[..width].copy_from_slice(s.row(step));
                    joined[width..].copy_from_slice(changes.row(step));
                }
                let (loss, slopes) = actions.evaluate(&mut networks[0], inputs, starts, weight);
                for (step, slopes) in slopes.iter_rows().enumerate() {
                    gradient.row_mut(step).copy_from_slice(&slopes[..width]);
                    change_gradient.row_mut(step).copy_from_slice(&slopes[width..]);
                }
                loss
            }
            Variant::Reconstruct { actions, features } => {
                let (shift, decoder) = networks.split_at_mut(1);
                copy(inputs, starts.len(), shift[0].forward_rows(actions, starts, Mode::Training).values());
                add_scaled(inputs.values_mut(), 1.0, s.values());
                let (loss, slopes) = rebuild(&mut decoder[0], inputs, (features, ends), weight, slopes);
                shift[0].backward(slopes);
                add_scaled(gradient.values_mut(), 1.0, slopes.values());
                loss
            }
            Variant::Linear(actions) => {
                let action =
                    |trial: usize| actions.row(starts[(trial + trial / starts.len()) % starts.len()]);
                let moves = Moves { s, changes, action: &action };
                moves.evaluate(&mut networks[0], weight, [inputs, slopes], [gradient, change_gradient])
            }
        };
        spread_gradient(change_gradient, gradient);
        loss
    }

    fn networks(&mut self) -> &mut [Network] {
        &mut self.networks
    }

    fn closed_form(&self, inputs: Inputs<'_>) -> Result<Option<Affine>> {
        let rows = inputs.sample(self.steps.sampler.items());
        let actions = match &self.variant {
            Variant::Difference(actions) => actions.take_rows(&rows),
            Variant::Predict(actions) => actions.dense(&rows),
            _ => return Ok(None),
        };
        let pairs: Vec<[usize; 2]> = rows.iter().map(|&row| [row, self.steps.next[row]]).collect();
        let (starts, steps) = inputs.steps(&pairs)?;
        let weights = inputs.weights(&rows);
        let from_steps = regress(&steps, &actions, &weights, inputs.run)?;
        if let Variant::Difference(_) = self.variant {
            return Ok(Some(from_steps.map));
        }
        // A learned β may also read where the step starts, if that predicts the action clearly better.
        let from_both = regress(&steps.beside(&starts), &actions, &weights, inputs.run)?;
        let mut map = from_steps.map;
        if from_both.error < 0.9 * from_steps.error {
            let half = |half: usize| {
                from_both.map.weights.view().row_range(half * steps.columns()..(half + 1) * steps.columns())
            };
            map = Affine::new(
                half(0).to_matrix().beside(&half(1).to_matrix()),
                vec![0.0; 2 * actions.columns()],
            );
        }
        reduce_rank(&map, &starts, self.width, inputs.run).map(Some)
    }
}

/// The linear variant's trials: each step under its own action, and then under the next step's.
struct Moves<'a> {
    s: &'a Matrix,
    changes: &'a Matrix,
    action: &'a dyn Fn(usize) -> &'a [f32],
}

impl Moves<'_> {
    /// `mean ‖M_c s_i − s_j‖² + mean max(0, m − ‖M_c' s_i − s_j‖²)`. The margin `m` of a wrong action
    /// `c'` is its squared distance from `c`, up to 1.
    fn evaluate(
        &self,
        maps: &mut Network,
        weight: f32,
        [inputs, slopes]: [&mut Matrix; 2],
        [gradient, change_gradient]: [&mut Matrix; 2],
    ) -> f32 {
        let count = self.changes.rows();
        let width = self.changes.columns();
        let factors = |trial: usize| (self.action)(trial).iter().copied().chain([1.0]);
        // (c, 1) ⊗ (s_i, 1), of which the predicted change is a linear map.
        clear(inputs, 2 * count, maps.architecture().inputs());
        for (trial, products) in inputs.iter_rows_mut().enumerate() {
            for (block, factor) in products.chunks_exact_mut(width + 1).zip(factors(trial)) {
                add_scaled(block, factor, self.s.row(trial % count));
                block[width] = factor;
            }
        }
        let predicted = maps.forward(inputs, Mode::Training);
        let share = weight / count as f32;
        slopes.resize(2 * count, width);
        let mut loss = 0.0;
        for (trial, error) in slopes.iter_rows_mut().enumerate() {
            error.copy_from_slice(predicted.row(trial));
            add_scaled(error, -1.0, self.changes.row(trial % count));
            let margin = squared_distance((self.action)(trial), (self.action)(trial % count)).min(1.0);
            let (value, slope) = match dot(error, error) {
                squared if trial < count => (squared, 1.0),
                squared if squared < margin => (margin - squared, -1.0),
                _ => (0.0, 0.0),
            };
            error.iter_mut().for_each(|error| *error *= 2.0 * share * slope);
            add_scaled(change_gradient.row_mut(trial % count), -1.0, error);
            loss += share * value;
        }
        for (trial, products) in maps.backward_to_input(slopes).iter_rows().enumerate() {
            for (block, factor) in products.chunks_exact(width + 1).zip(factors(trial)) {
                add_scaled(gradient.row_mut(trial % count), factor, block);
            }
        }
        loss
    }
}
