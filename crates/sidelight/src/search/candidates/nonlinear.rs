//! The pooled candidates whose learner is not linear: processes, trees and a caller's estimator.

use super::pooled::List;
use super::{BAGGED, BOOSTED, Listed, PROCESS, RIDGE_AND_BOOSTED, Reach};
use crate::encoder::EncoderOptions;
use crate::patterns::{Direct, Distillation, Propagation, Teacher};
use crate::search::{Member, PooledInputs};
use crate::side::{MainLoss, Pattern, PatternKind, Procedure};
use crate::tasks::LearnerKind;

/// The prior of boosted trees that a process has taught. On the tables of `benchmarks/ablation.py`, they alone do as well as an even
/// average of all candidates. Twice this gains 0.1% there, and takes too much from propagation where classes form clusters.
const TAUGHT_TREES_PRIOR: f64 = 4.0;

impl List<'_, '_> {
    /// The learners that the options ask for, or that "auto" may try beside the linear ones.
    pub(super) fn learners(&self) -> Vec<&'static Listed> {
        let options = self.options;
        let rows = &self.inputs.rows;
        let is_open = options.encoder == EncoderOptions::Auto
            && options.loss == MainLoss::Auto
            && options.penalty.is_none()
            && rows.whole.image.is_none();
        let learners = Listed::others(
            options.learner,
            self.inputs.table_width(options),
            rows.target.outputs(),
            self.reach(),
        );
        learners.into_iter().filter(|_| is_open || options.learner.is_nonlinear()).collect()
    }

    fn reach(&self) -> Reach {
        Self::reach_of(self.inputs)
    }

    pub(super) fn reach_of(inputs: &PooledInputs<'_>) -> Reach {
        let rows = &inputs.rows.whole;
        if rows.time.is_some() && rows.sequence.is_none() {
            Reach::Later
        } else if inputs.serves_other_tasks && inputs.rows.target.classes().is_none() {
            // Another task's numbers, like later ones, often lie past those that were seen.
            Reach::Beyond
        } else {
            Reach::Within
        }
    }

    /// Adds the `learner` on top of these patterns, under the encoder that the options name.
    pub(super) fn add_learner(&mut self, pattern: Vec<Pattern>, learner: &str, side_learner: Option<&str>) {
        let shapes_encoder = pattern.iter().any(|pattern| !pattern.makes_labels());
        let encoder = match &self.options.encoder {
            EncoderOptions::Auto if shapes_encoder && self.inputs.rows.whole.image.is_some() => {
                self.network()
            }
            EncoderOptions::Auto => EncoderOptions::linear(),
            given => given.clone(),
        };
        let listed = Listed::find(Some(learner), MainLoss::Auto).ok();
        self.push(Member {
            procedure: if shapes_encoder { Procedure::Decoupled } else { Procedure::Auto },
            frozen: !shapes_encoder && matches!(encoder, EncoderOptions::External { .. }),
            loss: listed.map_or(MainLoss::Squared, |own| own.loss_for(self.inputs.rows.target.likelihood())),
            learner: listed.and_then(Listed::name_in_recipe),
            side_learner: side_learner.map(String::from),
            weight: 1.0,
            pattern,
            encoder,
            ..Member::default()
        });
    }

    /// What "auto" adds for a table: each way in which side data can help, with unlike learners.
    pub(super) fn side_with_learners(&mut self) {
        if !self.learners().iter().any(|learner| learner.name == PROCESS) {
            return;
        }
        // Beside trees that a process has taught, this earns nothing.
        if !self.inputs.has_unlabelled_rows() || !self.inputs.has_side_with_labels() {
            self.add_learner(
                vec![Direct::default().with_inputs(true).into()],
                PROCESS,
                Some(RIDGE_AND_BOOSTED),
            );
        }
        if self.inputs.has_unlabelled_rows() {
            let both = || vec![Distillation::default().teacher(Teacher::Both).imitation(0.0).into()];
            self.add_learner(both(), self.reach().boosted(), Some(PROCESS));
            self.members.last_mut().into_iter().for_each(|taught| taught.weight = TAUGHT_TREES_PRIOR);
            // Targets of the same rows are often close to a line in each other (`benchmarks/targets.py`).
            if self.options.side_has_targets {
                let from_side = || vec![Distillation::default().imitation(0.0).into()];
                self.add_learner(from_side(), BAGGED, None);
                self.add_learner(from_side(), BAGGED, Some(PROCESS));
                self.add_learner(from_side(), self.reach().boosted(), None);
            }
        }
    }

    /// Trees as the student of the user's `maker` of labels, if the learner is open. With a label for every row, they find
    /// steps and interactions that a kernel smooths over. Their teacher is a process, so it need not be linear either.
    pub(super) fn boosted_student(&mut self, maker: &Pattern) {
        let boosted = self.reach().boosted();
        if self.inputs.has_unlabelled_rows() && self.learners().iter().any(|learner| learner.name == boosted)
        {
            let teacher = matches!(maker.kind, PatternKind::Distillation(_)).then_some(PROCESS);
            self.add_learner(vec![maker.clone()], boosted, teacher);
        }
    }

    /// The learner that the options name: alone, and if `uses_side`, in each pattern that needs no gradient.
    pub(super) fn chosen_learner(&mut self, uses_side: bool) {
        let is_network =
            matches!(self.options.encoder, EncoderOptions::Dense { .. } | EncoderOptions::Conv { .. });
        for learner in self.learners() {
            if is_network {
                self.inputs
                    .rows
                    .whole
                    .side
                    .iter()
                    .for_each(|_| self.add_learner(vec![self.side_pattern()], learner.name, None));
                continue;
            }
            self.add_learner(Vec::new(), learner.name, None);
            if !uses_side {
                continue;
            }
            if self.options.encoder == EncoderOptions::Auto && self.inputs.rows.whole.image.is_none() {
                let first_stage =
                    if self.options.learner == LearnerKind::Trees { BOOSTED } else { RIDGE_AND_BOOSTED };
                self.add_learner(
                    vec![Direct::default().with_inputs(true).into()],
                    learner.name,
                    Some(first_stage),
                );
            }
            if self.inputs.has_unlabelled_rows() {
                let both = Distillation::default().teacher(Teacher::Both);
                self.add_learner(vec![both.into()], learner.name, Some(learner.name));
                if self.classes().is_some() {
                    self.add_learner(vec![Propagation::default().into()], learner.name, None);
                }
            }
        }
    }

    /// The learner that the options name, on the user's `patterns`. It is their teacher too, and trees their first stage.
    pub(super) fn chosen_learner_on(&mut self, patterns: &[Pattern]) {
        for learner in self.learners() {
            let is_open =
                self.options.encoder == EncoderOptions::Auto && self.inputs.rows.whole.image.is_none();
            let kinds: Vec<&PatternKind> = patterns.iter().map(|pattern| &pattern.kind).collect();
            let side_learner = match kinds[..] {
                [PatternKind::Distillation(_)] => Some(learner.name),
                [PatternKind::Direct(_)] if is_open && learner.kind == LearnerKind::Trees => Some(BOOSTED),
                _ => None,
            };
            self.add_learner(patterns.to_vec(), learner.name, side_learner);
        }
    }

    /// A caller's module as it came, whose features the other learners take.
    pub(super) fn frozen(&mut self) {
        let linear = if self.classes().is_some() { &["ridge", "logistic"][..] } else { &["ridge"] };
        linear.iter().chain([&PROCESS]).for_each(|learner| self.add_learner(Vec::new(), learner, None));
        if self.inputs.rows.whole.side.is_some() && self.inputs.has_unlabelled_rows() {
            self.add_learner(vec![Distillation::default().into()], "ridge", None);
            if self.classes().is_some() {
                self.add_learner(vec![Propagation::default().into()], PROCESS, None);
            }
        }
    }
}
