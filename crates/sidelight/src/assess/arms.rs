//! The models that an assessment compares.

use super::Role;
use crate::fit::{Dataset, fit_side, fit_tasks};
use crate::model::Model;
use crate::search::Options;
use crate::tasks::{Adapt, Transfer};
use crate::{Result, Run};

/// One of the models. The placebo has the options of the model, and gets shuffled data.
pub struct Arm {
    pub role: Role,
    pub options: Options,
}

impl Arm {
    /// Its model, which has tasks if the `data` has.
    pub fn fit(&self, data: &Dataset<'_>, run: &Run) -> Result<Model> {
        if data.task.is_some() {
            return fit_tasks(data, &self.options, run).map(Model::from);
        }
        // An arm needs no held-out errors of its own.
        fit_side(data, &Options { intervals: Some(false), ..self.options.clone() }, run).map(Model::from)
    }
}

/// The arms that show what side data adds to the `model`. Unless that `has_tasks`, the plain one is tuned in full,
/// whatever the model's options fix.
pub fn side_arms(model: &Options, has_tasks: bool) -> Vec<Arm> {
    let Options { effort, class_weight, half_life, distribution, has_exposure, trust_labels, .. } =
        model.clone();
    let base = if has_tasks {
        model.clone()
    } else {
        Options {
            effort,
            class_weight,
            half_life,
            distribution,
            has_exposure,
            trust_labels,
            ..Options::default()
        }
    };
    vec![
        Arm { role: Role::Model, options: model.clone() },
        Arm { role: Role::Plain, options: Options { pattern: Some(Vec::new()), blend: None, ..base } },
        Arm { role: Role::Placebo, options: model.clone() },
    ]
}

/// The arms that show what a `model` for each task adds to one pooled model, and to one that may adapt to each task's rows.
pub fn transfer_arms(model: &Options) -> Vec<Arm> {
    let arm = |role, options: &Options| Arm { role, options: options.clone() };
    let adapted = Options { transfer: Transfer::Pooled, blend: None, ..model.clone() };
    let plain = Options { adapt: Adapt::None, ..adapted.clone() };
    let mut arms = vec![arm(Role::Model, model), arm(Role::Plain, &plain)];
    if adapted != plain {
        arms.push(arm(Role::UnlabelledRows, &adapted));
    }
    arms.push(arm(Role::Placebo, model));
    arms
}
