//! Representations learned with no labels, which serve many candidates and, where honest, every fold.

use std::sync::Arc;

use super::per_fold::PerFold;
use super::plan::Plan;
use crate::encoder::FittedEncoder;
use crate::matrix::Matrix;
use crate::side::{LossCurve, Recipe, train};
use crate::{Member, Pattern, Procedure, Result, Run, SideOptions};

/// An encoder, and the sampled rows as it sees them.
pub struct Encoded {
    pub encoder: Arc<FittedEncoder>,
    pub features: Matrix,
    pub losses: Vec<LossCurve>,
}

/// An encoder that has seen a row's side data flatters that row, so no fold is scored by one that
/// has seen the fold's.
pub type Representation = PerFold<Encoded>;

impl Representation {
    /// The part of `member` that needs no labels, if its encoder needs none.
    pub fn of(member: &Member) -> Option<Member> {
        let pattern: Vec<Pattern> =
            member.pattern.iter().filter(|pattern| !pattern.makes_labels()).cloned().collect();
        let fixed = match pattern.is_empty() {
            true => member.encoder.is_linear(),
            false => member.procedure == Procedure::Decoupled && !pattern.iter().any(Pattern::needs_labels),
        };
        let encoder = member.encoder.clone();
        fixed.then(|| Member { pattern, procedure: Procedure::Decoupled, encoder, ..Member::default() })
    }

    /// Trains `part`, which came from [`of`](Self::of).
    pub fn learn(part: &Member, plan: &Plan<'_>, options: &SideOptions, run: &Run) -> Result<Self> {
        let encode = |encoder: FittedEncoder, losses| {
            Ok(Encoded {
                features: encoder.transform(&plan.sample.features)?,
                encoder: Arc::new(encoder),
                losses,
            })
        };
        if part.pattern.is_empty() {
            let encoder = part.encoder.fixed_features(&plan.sample.features, &run.random("encoder"))?;
            return encode(encoder, Vec::new()).map(Self::shared);
        }
        let recipe: Recipe = options.recipe(part);
        let learn = |held_out: &[usize]| {
            let trained = train(&plan.without(held_out), &recipe, run)?;
            encode(trained.encoder, trained.losses)
        };
        match plan.can_spare_labelled_rows() {
            true => learn(&plan.target.labelled()).map(Self::shared),
            false => Self::each(plan, learn),
        }
    }
}
