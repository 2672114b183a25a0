//! Representations learned with no labels, which serve many candidates and, where honest, every fold.

use std::sync::Arc;

use super::plan::Plan;
use crate::encoder::FittedEncoder;
use crate::linear::map_blocks;
use crate::matrix::Matrix;
use crate::side::{LossCurve, Problem, Recipe, train};
use crate::{Member, Pattern, Procedure, Result, Run, SideOptions};

/// An encoder, and the sampled rows as it sees them.
pub struct Encoded {
    pub encoder: Arc<FittedEncoder>,
    pub features: Matrix,
    pub losses: Vec<LossCurve>,
}

/// An encoder that has seen a row's side data flatters that row, so no fold is scored by one that
/// has seen the fold's.
pub struct Representation {
    whole: Encoded,
    /// Empty if `whole` has seen no labelled row's side data.
    by_fold: Vec<Encoded>,
}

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
            return Ok(Self { whole: encode(encoder, Vec::new())?, by_fold: Vec::new() });
        }
        let recipe: Recipe = options.recipe(part);
        let learn = |problem: Problem<'_>| {
            let trained = train(&problem, &recipe, run)?;
            encode(trained.encoder, trained.losses)
        };
        if plan.can_spare_labelled_rows() {
            return Ok(Self { whole: learn(plan.without(&plan.target.labelled()))?, by_fold: Vec::new() });
        }
        let held_out = |fold: usize| plan.folds.get(fold).map_or(&[][..], Vec::as_slice);
        let all = map_blocks(plan.folds.len() + 1, 1, |fold| learn(plan.without(held_out(fold.start))));
        let mut by_fold = all.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(Self { whole: by_fold.remove(plan.folds.len()), by_fold })
    }

    /// The one for this fold, or for the final model.
    pub fn for_fold(&self, fold: Option<usize>) -> &Encoded {
        fold.and_then(|fold| self.by_fold.get(fold)).unwrap_or(&self.whole)
    }

    /// Whether one encoder serves every fold.
    pub fn is_shared(&self) -> bool {
        self.by_fold.is_empty()
    }
}
