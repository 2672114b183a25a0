//! The head on a fixed representation, converged and with its penalty tuned.

use std::borrow::Cow;

use super::descent::{Descent, LossCurve, Placed};
use super::options::PatternKind;
use super::patterns::Supervised;
use super::tuned_head::{Head, HeadRows, fit_head};
use super::{Problem, Recipe, pick, slack};
use crate::encoder::{EncoderOptions, FittedEncoder, Native};
use crate::likelihood::Link;
use crate::linear::Affine;
use crate::matrix::Matrix;
use crate::net::{Architecture, Loss, Network};
use crate::{Result, Run, ensure};

/// The most values of a computed representation that a head is fitted on; past it, rows are sampled.
const MAX_VALUES: usize = 1 << 26;
/// A head is fitted under dropout to at most this many labelled rows. On the characters, dropout gained up
/// to 10 points with 20 or 100 labels, and nothing on average with 2,000.
const MAX_DROPOUT_ROWS: usize = 1000;
/// The dropped-out copies, of all rows together, that stand for the expectation: at least four of each row.
const DROPOUT_COPIES: usize = 4 * MAX_DROPOUT_ROWS;

/// The head for `encoder`, which stays as it is. `problem` has labels.
pub fn solve_head(
    problem: &Problem<'_>,
    recipe: &Recipe,
    encoder: &FittedEncoder,
    run: &Run,
) -> Result<(Affine, Vec<LossCurve>)> {
    let problem = &problem.view();
    let main = Supervised::new(problem, recipe, encoder.width(), run)?;
    let most = if encoder.is_identity() { usize::MAX } else { (MAX_VALUES / encoder.width()).max(1000) };
    let rows = pick(main.rows(), most, &mut run.random("head rows"));
    let mut labelled =
        Problem { side: None, groups: None, sequence: None, ..problem.view() }.take_rows(&rows);
    if !encoder.is_identity() {
        *labelled.features.to_mut() = encoder.transform(&labelled.features)?;
    }
    ensure!(labelled.features.is_finite(), Diverged, "the representation is not finite; lower learning_rate");

    for pattern in &recipe.patterns {
        if let PatternKind::Slack(options) = &pattern.kind {
            let head = slack::fit(problem, recipe, pattern, options, &rows, &labelled.features, run)?;
            return Ok((head, Vec::new()));
        }
    }
    let link = if main.loss == Loss::Squared { Link::Identity } else { Link::Logit };
    let Head { affine: mut head, penalty } = convex_head(&labelled, link, recipe.penalty, run)?;
    let dropout = recipe.encoder.dropout();
    if main.loss == Loss::Softmax && dropout > 0.0 && rows.len() <= MAX_DROPOUT_ROWS {
        head = logistic_under_dropout(&labelled, dropout, penalty, run)?;
    }
    if main.loss != Loss::Hinge && main.costs.is_none() {
        return Ok((head, Vec::new()));
    }
    refine(&labelled, recipe, &head, penalty, run)
}

/// Ridge or logistic regression on all rows of `labelled`.
fn convex_head(labelled: &Problem<'_>, link: Link, penalty: Option<f64>, run: &Run) -> Result<Head> {
    let target = labelled.target.as_deref().expect("a head is fitted only to labels");
    let y = labelled.soft_labels.clone().unwrap_or_else(|| Cow::Owned(target.dense(&target.labelled())));
    let weights: Vec<f32> = (0..labelled.rows()).map(|row| labelled.label_weight(row)).collect();
    let rows = HeadRows { x: &labelled.features, y: &y, weights: &weights, is_log: labelled.reach.is_some() };
    fit_head(&rows, link, penalty, run)
}

/// Logistic regression on the expected loss when each unit is dropped with chance `dropout`.
///
/// The encoder was trained under that dropout, so it says each thing with many units. A few labels pick
/// out some of those by accident, unless the head too must do without any one of them.
fn logistic_under_dropout(labelled: &Problem<'_>, dropout: f32, penalty: f64, run: &Run) -> Result<Affine> {
    let count = labelled.rows();
    let mut random = run.random("head dropout");
    let copies = DROPOUT_COPIES.min(MAX_VALUES / labelled.features.columns()).div_ceil(count);
    let rows: Vec<usize> = (0..count).cycle().take(copies * count).collect();
    let mut repeated = labelled.view().take_rows(&rows);
    for value in repeated.features.to_mut().values_mut() {
        *value *= f32::from(random.uniform() >= f64::from(dropout)) / (1.0 - dropout);
    }
    // The loss is a sum over rows, so the penalty grows with the copies.
    Ok(convex_head(&repeated, Link::Logit, Some(copies as f64 * penalty), run)?.affine)
}

/// Descends from the logistic head on a loss that has no solver: the hinge, or an expected cost.
fn refine(
    labelled: &Problem<'_>,
    recipe: &Recipe,
    start: &Affine,
    penalty: f64,
    run: &Run,
) -> Result<(Affine, Vec<LossCurve>)> {
    let mut recipe = Recipe { encoder: EncoderOptions::linear(), penalty: Some(penalty), ..recipe.clone() };
    recipe.patterns.retain(|pattern| matches!(pattern.kind, PatternKind::LabelDistance(_)));
    let labelled = &labelled.view();
    let features: &Matrix = &labelled.features;
    let mut encoder = Native::new(features, FittedEncoder::Identity(features.columns()), None)?;
    let main = Supervised::new(labelled, &recipe, features.columns(), run)?;
    let mut head = new_head(&main, &recipe, run);
    head.set_affine(0, start);
    let mut descent =
        Descent { encoder: &mut encoder, terms: &mut [main_term(main)], head: Some(&mut head), easing: None };
    let losses = descent.run("training the head", recipe.pace(descent.per_epoch()), true, run)?;
    Ok((affine_of(&head)?, losses))
}

/// The main loss in its place.
pub fn main_term(main: Supervised<'_>) -> Placed<'_> {
    Placed { name: "main", term: Box::new(main), start: 0, weight: Some(1.0) }
}

/// A random head for descent, under the encoder's dropout.
pub fn new_head(main: &Supervised<'_>, recipe: &Recipe, run: &Run) -> Network {
    let (inputs, outputs) = main.head_shape();
    let layer = Architecture::linear(inputs, outputs).input_dropout(recipe.encoder.dropout());
    Network::new(&layer, recipe.update(), run.random("head"))
}

/// A trained head, as a model keeps it.
pub fn affine_of(head: &Network) -> Result<Affine> {
    let affine = head.affine(0);
    ensure!(affine.is_finite(), Diverged, "training diverged: the head is not finite; lower learning_rate");
    Ok(affine)
}
