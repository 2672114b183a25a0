//! From a recipe to its terms: which procedure runs, and which units each pattern shapes.

use super::descent::Placed;
use super::options::kinds::TransformationVariant;
use super::options::{Pattern, PatternKind, Procedure};
use super::patterns::{Context, DEFAULT_STATE};
use super::{Problem, Recipe};
use crate::encoder::EncoderOptions;
use crate::{ImageShape, Result, Run, ensure};

/// The width of a representation that no option decides. A robot's state has few dimensions.
pub fn default_width(patterns: &[Pattern]) -> usize {
    if matches!(patterns, [Pattern { kind: PatternKind::RoboticPriors(_), .. }]) { DEFAULT_STATE } else { 32 }
}

impl Pattern {
    /// Whether it has a loss on the representation.
    pub(super) fn has_term(&self) -> bool {
        !self.makes_labels() && !matches!(self.kind, PatternKind::LabelDistance(_) | PatternKind::Slack(_))
    }

    /// Whether it dictates each unit's value, so that two such patterns cannot share units.
    fn pins_units(&self) -> bool {
        match &self.kind {
            PatternKind::Direct(_) => true,
            PatternKind::Transformation(options) => options.difference,
            _ => false,
        }
    }

    /// Whether it uses the head, and so needs the whole representation.
    fn uses_head(&self) -> bool {
        matches!(self.kind, PatternKind::MultiViewPrediction(_) | PatternKind::Irrelevance(_))
    }

    /// Whether it starts on a plateau: lengths alone give almost no slope towards the right directions.
    pub(super) fn is_slow_to_learn(&self) -> bool {
        matches!(&self.kind, PatternKind::Transformation(options) if options.magnitude)
    }

    /// Whether it acts on the geometry of the representation, which a last ReLU would fold.
    fn needs_signs(&self) -> bool {
        match &self.kind {
            PatternKind::MultiTask(_) => false,
            PatternKind::MultiView(options) => options.unit_variance,
            PatternKind::Transformation(options) => options.variant != TransformationVariant::Reconstruct,
            _ => self.has_term() && !self.uses_head(),
        }
    }
}

impl Recipe {
    fn shaping(&self) -> impl Iterator<Item = &Pattern> {
        self.patterns.iter().filter(|pattern| pattern.has_term())
    }

    /// Whether the labels alone shape the representation.
    pub(super) fn is_plain(&self) -> bool {
        self.shaping().next().is_none()
    }

    pub(super) fn uses_head(&self) -> bool {
        self.patterns.iter().any(Pattern::uses_head)
    }

    pub(super) fn needs_signs(&self) -> bool {
        self.patterns.iter().any(Pattern::needs_signs)
    }

    pub(super) fn head_sees_inputs(&self) -> bool {
        self.patterns
            .iter()
            .any(|pattern| matches!(&pattern.kind, PatternKind::Direct(direct) if direct.with_inputs))
    }

    /// Whether irrelevance is alone on fixed features, where it is an orthogonality of two linear maps.
    pub(super) fn is_linear_irrelevance(&self) -> bool {
        let irrelevance = |pattern: &Pattern| matches!(pattern.kind, PatternKind::Irrelevance(_));
        self.encoder.is_linear() && self.shaping().map(irrelevance).eq([true])
    }

    /// Why this pattern cannot be trained before the head, if it cannot.
    fn needs_main_loss(&self, pattern: &Pattern) -> Option<&'static str> {
        match &pattern.kind {
            PatternKind::MultiView(options) if !options.unit_variance && !options.reconstruct => {
                Some("without unit_variance both views would collapse to a point")
            }
            PatternKind::MultiViewPrediction(_) => Some("it reaches the encoder only through the head"),
            PatternKind::Irrelevance(_) if !self.is_linear_irrelevance() => {
                Some("a trained encoder would learn the nuisance and nothing else")
            }
            _ => None,
        }
    }

    /// This recipe with its encoder and procedure decided, or why it cannot work on this problem.
    pub fn resolved(&self, problem: &Problem<'_>) -> Result<Self> {
        self.check()?;
        let mut recipe = self.clone();
        if recipe.encoder == EncoderOptions::Auto {
            recipe.encoder = match problem.image {
                // Dropout's noise would drown the distances that such a pattern shapes.
                Some(ImageShape { height, width, .. }) if recipe.needs_signs() => {
                    let kernel = if height.min(width) < 24 { 3 } else { 5 };
                    EncoderOptions::conv_with([16, 32], kernel, default_width(&recipe.patterns), 0.0)
                }
                Some(_) => EncoderOptions::conv(),
                None => EncoderOptions::linear(),
            };
        }
        let slack = recipe.patterns.iter().any(|pattern| matches!(pattern.kind, PatternKind::Slack(_)));
        let joint = recipe
            .patterns
            .iter()
            .find_map(|pattern| Some((pattern.name(), recipe.needs_main_loss(pattern)?)));
        if problem.target.is_none() {
            let labelled = |pattern: &&Pattern| pattern.needs_labels() && !recipe.is_linear_irrelevance();
            let name = recipe.patterns.iter().find(labelled).map(Pattern::name);
            let name = name.unwrap_or_default();
            ensure!(
                name.is_empty(),
                Options,
                "{name} needs labels; without them use multi-task or multi-view"
            );
            let fixed = recipe.encoder.is_linear();
            ensure!(
                fixed || !recipe.is_plain(),
                Options,
                "with no labels and no pattern a network learns nothing; name a pattern"
            );
            recipe.procedure = Procedure::Decoupled;
        } else if recipe.procedure == Procedure::Auto {
            recipe.procedure = if joint.is_some() { Procedure::Simultaneous } else { Procedure::Decoupled };
        }
        let procedure = recipe.procedure;
        if let Some((name, reason)) = joint {
            let sound = procedure == Procedure::Simultaneous;
            ensure!(sound, Options, "{name} cannot be {procedure}: {reason}; use procedure \"simultaneous\"");
        }
        let is_head_apart =
            if recipe.is_plain() { recipe.encoder.is_linear() } else { procedure == Procedure::Decoupled };
        ensure!(
            !slack || is_head_apart,
            Options,
            "slack (SVM+) is a solver for the head and trains no encoder; use encoder \"linear\" or \"kernel\", \
             or add another pattern under procedure \"decoupled\""
        );
        for pattern in &recipe.patterns {
            let name = pattern.name();
            ensure!(
                !pattern.makes_labels(),
                Options,
                "{name} makes labels, which must be done before training"
            );
            let whole = !pattern.uses_head() || (pattern.slice.is_none() && !recipe.head_sees_inputs());
            ensure!(
                whole,
                Options,
                "{name} acts through the head; use it with no slice, and without with_inputs"
            );
            let costs = matches!(pattern.kind, PatternKind::LabelDistance(_));
            ensure!(
                !(slack && costs),
                Options,
                "slack and label-distance each replace the main loss; use one of them"
            );
        }
        Ok(recipe)
    }
}

/// The side terms in their places, and the width of the representation.
///
/// In a representation of a given `width`, patterns without a slice share all of it, except that those
/// which pin units take the next free ones. With no width, each gets units of its own.
pub fn side_terms<'a>(
    problem: &'a Problem<'a>,
    recipe: &'a Recipe,
    width: Option<usize>,
    inputs: usize,
    run: &Run,
) -> Result<(Vec<Placed<'a>>, usize)> {
    let context = |index: usize, width| {
        let seed = run.random("pattern").fork(index as u64).next_u64();
        Context { problem, recipe, width, inputs, run: run.clone().random_state(seed) }
    };
    let sliced = recipe.shaping().filter(|pattern| width.is_none() || pattern.pins_units());
    let mut free = sliced.filter_map(|pattern| Some(pattern.slice?[1])).max().unwrap_or(0);
    let mut patterns: Vec<&Pattern> = recipe.shaping().collect();
    patterns.sort_by_key(|pattern| pattern.uses_head());
    let mut terms = Vec::new();
    for (index, pattern) in patterns.into_iter().enumerate() {
        let name = pattern.name();
        let (start, offered) = match (pattern.slice, width) {
            (Some([start, end]), _) => (start, Some(end - start)),
            (None, Some(width)) if pattern.pins_units() => (free, Some(width.saturating_sub(free))),
            (None, Some(width)) => (0, Some(width)),
            (None, None) if pattern.uses_head() => (0, Some(free).filter(|&free| free > 0)),
            (None, None) => (free, None),
        };
        if let Some((width, offered)) = width.zip(offered) {
            ensure!(
                offered > 0 && start + offered <= width,
                Options,
                "{name} needs units past the representation's {width}; widen the encoder, or set each pattern's slice"
            );
        }
        let Some(term) = context(index, offered).term(pattern)? else { continue };
        if pattern.slice.is_none() && (width.is_none() || pattern.pins_units()) {
            free = free.max(start + term.width());
        }
        terms.push(Placed { name, term, start, weight: pattern.weight.map(|weight| weight as f32) });
    }
    Ok((terms, width.unwrap_or(free)))
}
