//! The three procedures.

use super::closed::Inputs;
use super::descent::{Descent, LossCurve, Placed};
use super::head::{affine_of, main_term, new_head, solve_head};
use super::linear_encoder::linear_encoder;
use super::options::Procedure;
use super::patterns::{Direct, Supervised};
use super::plan::side_terms;
use super::recipe::Pace;
use super::{Problem, Recipe, RowSampler};
use crate::encoder::{BoxedEncoder, Encoder, EncoderOptions, FittedEncoder, Native};
use crate::linear::{Affine, default_gamma};
use crate::matrix::Matrix;
use crate::{Optimizer, Result, Run, ensure};

/// The least share of its gradient with which the main loss pulls on the encoder beside side losses.
const MIN_PULL: f32 = 0.01;
/// The most steps of a warm-up, which has only a linear map to catch up with.
const WARM_UP_STEPS: usize = 500;

/// A trained model.
#[derive(Debug, Clone, PartialEq)]
pub struct Trained {
    /// Features to what the head sees.
    pub encoder: FittedEncoder,
    /// That to scores; none if there were no labels.
    pub head: Option<Affine>,
    /// The losses of each stage of descent, in order. Closed forms have none.
    pub losses: Vec<LossCurve>,
}

/// Trains one model. With no patterns it is the plain model, and with no labels the representation alone.
pub fn train(problem: &Problem<'_>, recipe: &Recipe, run: &Run) -> Result<Trained> {
    ensure!(problem.rows() > 0, Input, "there are no rows; give at least one");
    let problem = &problem.view();
    let recipe = &recipe.resolved(problem)?;
    let joint = match recipe.is_plain() {
        true => !recipe.encoder.is_linear(),
        false => recipe.procedure == Procedure::Simultaneous,
    };
    let fixed = recipe.encoder.fixed_features(&problem.features, &run.random("encoder"))?;
    let inputs = Inputs { problem, fixed: &fixed, run };
    if joint { simultaneous(inputs, recipe) } else { Pretrained::new(inputs, recipe)?.finish(recipe) }
}

/// The encoder before any descent, with its side terms.
struct Start<'a> {
    terms: Vec<Placed<'a>>,
    width: usize,
    /// A network at its random start; none for a linear encoder.
    network: Option<BoxedEncoder<'a>>,
    /// The closed forms of a linear encoder's terms, each with its first unit. No two share a unit.
    solved: Vec<(usize, Affine)>,
    /// Likewise the first guesses of terms that would stall from a random start.
    guessed: Vec<(usize, Affine)>,
}

impl<'a> Start<'a> {
    fn new(inputs: Inputs<'a>, recipe: &'a Recipe, solve: bool) -> Result<Self> {
        let Inputs { problem, fixed, run } = inputs;

        let blueprint = recipe.blueprint(problem);
        let network =
            (!recipe.encoder.is_linear()).then(|| recipe.encoder.build(&blueprint, run.random("encoder")));
        let network = network.transpose()?;
        let stated = recipe.encoder.width().filter(|_| !recipe.is_linear_irrelevance());
        let width = network.as_ref().map(|network| network.width()).or(stated);
        let (mut terms, width) = side_terms(problem, recipe, width, fixed.width(), run)?;

        let mut solved = Vec::new();
        let mut taken = vec![false; width];
        for Placed { term, start, .. } in terms.iter().filter(|_| solve && network.is_none()) {
            let units = &mut taken[*start..start + term.width()];
            if !units.contains(&true) {
                units.fill(true);
                solved.extend(term.closed_form(inputs)?.map(|map| (*start, map)));
            }
        }
        // Convolutions and a caller's module have a structure of their own, which a linear guess would spoil.
        let takes_guesses = network.is_none() || matches!(recipe.encoder, EncoderOptions::Dense { .. });
        let mut guessed: Vec<(usize, Affine)> = Vec::new();
        for Placed { term, start, .. } in terms.iter_mut().filter(|_| solve && takes_guesses) {
            let end = *start + term.width();
            let is_apart = |(first, map): &(usize, Affine)| end <= *first || first + map.outputs() <= *start;
            if solved.iter().chain(&guessed).all(is_apart) {
                guessed.extend(term.first_guess(inputs)?.map(|map| (*start, map)));
            }
        }
        Ok(Self { terms, width, network, solved, guessed })
    }

    /// The encoder to descend with.
    fn encoder(&mut self, inputs: Inputs<'a>, recipe: &Recipe) -> Result<BoxedEncoder<'a>> {
        let Some(mut network) = self.network.take() else {
            let starts = [&self.solved[..], &self.guessed].concat();
            return Ok(Box::new(linear_encoder(inputs, self.width, &starts, recipe.update())?));
        };
        if !self.guessed.is_empty() {
            imitate(&mut *network, &self.guessed, inputs, recipe)?;
        }
        Ok(network)
    }

    /// The closed forms side by side. Units that none of them fills are 0, or left out at the end.
    fn assembled(&self, inputs: usize, stated: Option<usize>) -> Affine {
        let filled = self.solved.iter().map(|(start, map)| start + map.outputs()).max();
        let width = stated.unwrap_or(filled.unwrap_or(0).max(1));
        let mut whole = Affine::new(Matrix::zeros(inputs, width), vec![0.0; width]);
        for (start, map) in &self.solved {
            let units = *start..start + map.outputs();
            for (whole, own) in whole.weights.iter_rows_mut().zip(map.weights.iter_rows()) {
                whole[units.clone()].copy_from_slice(own);
            }
            whole.bias[units].copy_from_slice(&map.bias);
        }
        whole
    }
}

/// Trains `network` to give what these linear maps give, each from its first unit on.
fn imitate(
    network: &mut dyn Encoder,
    maps: &[(usize, Affine)],
    Inputs { problem, run, .. }: Inputs<'_>,
    recipe: &Recipe,
) -> Result<()> {
    let place = |(start, map): &(usize, Affine)| {
        let rows = problem.rows();
        let random = run.random("first guess");
        let sampler = RowSampler::new(0..rows, |row| problem.weight(row), recipe.batch(rows), random);
        let term = Box::new(Direct::new(map.apply(&problem.features), sampler));
        Placed { name: "first guess", term, start: *start, weight: Some(1.0) }
    };
    let mut terms: Vec<_> = maps.iter().map(place).collect();
    let mut descent = Descent { encoder: &mut *network, terms: &mut terms, head: None, easing: None };
    let pace = recipe.pace(descent.per_epoch());
    descent.run("warming up", Pace { steps: pace.steps.min(WARM_UP_STEPS), ..pace }, false, run)?;
    network.restart(recipe.update())
}

/// `encoder` as the head sees it: with the inputs beside it, if a pattern asks for that.
fn as_seen(encoder: FittedEncoder, problem: &Problem<'_>, recipe: &Recipe) -> FittedEncoder {
    match recipe.head_sees_inputs() {
        true => FittedEncoder::Beside(vec![encoder, FittedEncoder::Identity(problem.features.columns())]),
        false => encoder,
    }
}

/// `encoder` scaled to four times the inputs' total variance, so that a penalised head leans on it first.
fn outweighing_inputs(
    encoder: FittedEncoder,
    Inputs { problem, run, .. }: Inputs<'_>,
) -> Result<FittedEncoder> {
    let sample = problem.features.take_rows(&run.random("variance").sample(problem.rows(), 2000));
    // `default_gamma` is one over the total variance.
    let factor = 2.0 * (default_gamma(&encoder.transform(&sample)?) / default_gamma(&sample)).sqrt();
    let width = encoder.width();
    let scaling = Matrix::from_fn(width, width, |i, j| if i == j { factor } else { 0.0 });
    Ok(encoder.then(FittedEncoder::Affine(Affine::new(scaling, vec![0.0; width]))))
}

/// Everything at once, on the weighted sum of the losses. A plain network is the case of no side terms.
fn simultaneous<'a>(inputs: Inputs<'a>, recipe: &'a Recipe) -> Result<Trained> {
    let Inputs { problem, fixed, run } = inputs;
    let mut start = Start::new(inputs, recipe, !recipe.is_linear_irrelevance())?;
    let mut encoder: BoxedEncoder<'_> = match recipe.is_linear_irrelevance() {
        true => Box::new(Native::new(&problem.features, fixed.clone(), None)?),
        false => start.encoder(inputs, recipe)?,
    };
    let main = Supervised::new(problem, recipe, start.width, run)?;
    let mut head = new_head(&main, recipe, run);
    // A few labels are memorised long before the side losses have shaped anything. Unless the user
    // set the weights, they pull on the encoder late, and no harder than their share of the rows.
    let balanced = start.terms.iter().any(|placed| placed.weight.is_none()) && !recipe.uses_head();
    let easing = balanced.then(|| (main.rows().len() as f32 / problem.rows() as f32).max(MIN_PULL));
    start.terms.insert(0, main_term(main));
    let mut descent =
        Descent { encoder: &mut *encoder, terms: &mut start.terms, head: Some(&mut head), easing };
    descent.balance(recipe.update())?;
    let pace = recipe.pace(descent.per_epoch());
    if !start.solved.is_empty() {
        // Side data that the closed form explains almost fully is precise, and outweighs the labels
        // as a likelihood would: by one over twice the share of its variance that is left.
        let curves = warm_up(&mut descent, pace, run)?;
        let left: f32 = curves[1..].iter().filter_map(|curve| curve.values.last()).sum();
        descent.easing = easing.map(|share| share * (2.0 * left).clamp(MIN_PULL, 1.0));
    }
    let losses = descent.run("training", pace, false, run)?;
    let encoder = as_seen(encoder.freeze()?, problem, recipe);
    Ok(Trained { encoder, head: Some(affine_of(&head)?), losses })
}

/// Lets the head and each `β` catch up with a closed form, which their random start would otherwise undo.
fn warm_up(descent: &mut Descent<'_, '_>, pace: Pace, run: &Run) -> Result<Vec<LossCurve>> {
    descent.run("warming up", Pace { steps: pace.steps.min(WARM_UP_STEPS), ..pace }, true, run)
}

/// An encoder trained on the side losses alone.
struct Pretrained<'a> {
    inputs: Inputs<'a>,
    encoder: FittedEncoder,
    /// The same encoder, ready to go on, if it came by descent.
    descended: Option<BoxedEncoder<'a>>,
    /// Its map of the fixed features, if it has a closed form.
    solved: Option<Affine>,
    losses: Vec<LossCurve>,
}

impl<'a> Pretrained<'a> {
    fn new(inputs: Inputs<'a>, recipe: &'a Recipe) -> Result<Self> {
        let Inputs { fixed, run, .. } = inputs;
        let untrained =
            Self { inputs, encoder: fixed.clone(), descended: None, solved: None, losses: Vec::new() };
        if recipe.is_plain() {
            return Ok(untrained);
        }
        let mut start = Start::new(inputs, recipe, true)?;
        if start.solved.len() == start.terms.len() {
            let stated = recipe.encoder.width().map(|_| start.width);
            let map = start.assembled(fixed.width(), stated);
            let encoder = fixed.clone().then(FittedEncoder::Affine(map.clone()));
            return Ok(Self { encoder, solved: Some(map), ..untrained });
        }
        let mut encoder = start.encoder(inputs, recipe)?;
        let mut descent =
            Descent { encoder: &mut *encoder, terms: &mut start.terms, head: None, easing: None };
        descent.balance(recipe.update())?;
        let pace = recipe.pace(descent.per_epoch());
        if !start.solved.is_empty() {
            warm_up(&mut descent, pace, run)?;
        }
        let losses = descent.run("learning from side data", pace, false, run)?;
        Ok(Self { encoder: encoder.freeze()?, descended: Some(encoder), losses, ..untrained })
    }

    /// The head alone on the main loss; then, to fine-tune, the encoder with it.
    fn finish(self, recipe: &Recipe) -> Result<Trained> {
        let Self { inputs, mut encoder, descended, solved, mut losses } = self;
        let Inputs { problem, run, .. } = inputs;
        let width = encoder.width();
        let finetune = recipe.procedure == Procedure::Finetune && !recipe.is_plain();
        if recipe.head_sees_inputs() && !finetune {
            encoder = outweighing_inputs(encoder, inputs)?;
        }
        let seen = as_seen(encoder, problem, recipe);
        if problem.target.is_none() {
            return Ok(Trained { encoder: seen, head: None, losses });
        }
        // Nesterov's steps in the encoder grow with the head's weights. A solver makes those as large as the
        // representation is small, which would wreck a network, so there the head too comes by descent.
        let by_descent =
            finetune && recipe.optimizer == Some(Optimizer::Nesterov) && !recipe.encoder.is_linear();
        let mut solved_head = None;
        if !by_descent {
            let (head, curves) = solve_head(problem, recipe, &seen, run)?;
            solved_head = Some(head);
            losses.extend(curves);
        }
        if !finetune {
            return Ok(Trained { encoder: seen, head: solved_head, losses });
        }

        let main = Supervised::new(problem, recipe, width, run)?;
        let mut head = new_head(&main, recipe, run);
        let update = recipe.update();
        solved_head.iter().for_each(|solved| head.set_affine(0, solved));
        let mut encoder: BoxedEncoder<'a> = match descended {
            Some(encoder) => encoder,
            None => {
                let starts: Vec<_> = solved.into_iter().map(|map| (0, map)).collect();
                Box::new(linear_encoder(inputs, width, &starts, update)?)
            }
        };
        encoder.restart(update)?;
        let terms = &mut [main_term(main)];
        let mut descent = Descent { encoder: &mut *encoder, terms, head: Some(&mut head), easing: None };
        if by_descent {
            losses.extend(descent.run("training the head", recipe.pace(descent.per_epoch()), true, run)?);
            descent.head.iter_mut().for_each(|head| head.restart(update));
        }
        let pace = recipe.finetuning_pace(descent.per_epoch());
        losses.extend(descent.run("fine-tuning", pace, false, run)?);
        let encoder = as_seen(encoder.freeze()?, problem, recipe);
        Ok(Trained { encoder, head: Some(affine_of(&head)?), losses })
    }
}
