//! Refuses options that are out of range or do not go together.

use super::{AnyBlend, Options};
use crate::encoder::EncoderOptions;
use crate::search::candidates::Listed;
use crate::side::{Blend, MainLoss, Member, Pattern, Procedure};
use crate::{Result, ensure};

/// Refuses a number outside `least..=most`.
pub fn check_range(name: &str, value: Option<f64>, least: f64, most: f64) -> Result<()> {
    let value = value.unwrap_or(least);
    ensure!(
        (least..=most).contains(&value),
        Options,
        "{name} is {value}; give a number from {least} to {most}"
    );
    Ok(())
}

fn check_blend(blend: &Blend) -> Result<()> {
    let mut weights = blend.members.iter().map(|member| member.weight).chain([blend.prior_weight]);
    ensure!(
        !blend.members.is_empty() && weights.all(|weight| (weight as f32).is_finite()),
        Options,
        "the blend needs members with finite weights; take it from a model's recipe"
    );
    Ok(())
}

impl Options {
    /// Refuses them for a model that `has_tasks`, or has none.
    #[doc(hidden)]
    pub fn check(&self, has_tasks: bool) -> Result<()> {
        self.check_ranges(has_tasks)?;
        self.check_learner()?;
        self.check_members(&[self.member()])?;
        self.check_members(self.blend.as_ref().map_or(&[], AnyBlend::members))
    }

    /// The part of that which a model needs even if it is never fitted again.
    pub(crate) fn check_ranges(&self, has_tasks: bool) -> Result<()> {
        let seconds = self.time_limit.unwrap_or(1.0);
        ensure!(
            seconds > 0.0 && seconds.is_finite(),
            Options,
            "time_limit is {seconds}; give seconds above 0"
        );
        check_range("effort", Some(self.effort), 0.01, 100.0)?;
        check_range("penalty", self.penalty.filter(|_| has_tasks), 1e-12, 1e18)?;
        check_range("spread", self.spread, 1e-3, 1e3)?;
        check_range("load", self.load, 0.0, 1e3)?;
        check_range("threshold", self.threshold, 0.0, 2.0)?;
        self.discrepancy.check()?;
        self.half_life.check()?;
        if let Some(blend) = &self.blend {
            match blend {
                AnyBlend::Pooled(blend) => check_blend(blend)?,
                AnyBlend::Tasks(blend) => blend.check()?,
            }
            let kind = if has_tasks { "without" } else { "with" };
            ensure!(
                self.task_blend().is_some() == has_tasks,
                Options,
                "the blend is that of a model {kind} tasks; fit such a model, or leave the blend out"
            );
        }
        Ok(())
    }

    /// Refuses `members` that cannot be trained under them.
    fn check_members(&self, members: &[Member]) -> Result<()> {
        for member in members {
            self.recipe(member).check()?;
            for name in member.learner.iter().chain(&member.side_learner) {
                Listed::find(Some(name), member.loss)?;
            }
        }
        Ok(())
    }

    /// A learner that is not linear takes no gradient, so it needs a representation that is learned first.
    fn check_learner(&self) -> Result<()> {
        let learner = self.learner;
        let patterns = self.pattern.as_deref().unwrap_or_default();
        let has_network = !(self.encoder.is_linear()
            || matches!(self.encoder, EncoderOptions::Auto | EncoderOptions::External { .. }));
        let obstacle = match patterns.iter().find(|pattern| !pattern.makes_labels() && pattern.needs_labels())
        {
            _ if !learner.is_nonlinear() => return Ok(()),
            Some(pattern) => format!("the pattern {}", pattern.name()),
            None if !matches!(self.procedure, Procedure::Auto | Procedure::Decoupled) => {
                format!("the procedure {}", self.procedure)
            }
            None if self.loss == MainLoss::Hinge => "the hinge loss".into(),
            None if patterns.iter().filter(|pattern| pattern.makes_labels()).count() > 1 => {
                "a second pattern that makes labels".into()
            }
            None if has_network && self.pattern.is_some() && patterns.iter().all(Pattern::makes_labels) => {
                "a network with no side loss".into()
            }
            None => return Ok(()),
        };
        Err(crate::Error::Options(format!(
            "{obstacle} trains by gradients, which the learner \"{learner}\" does not give; leave out one of them"
        )))
    }
}
