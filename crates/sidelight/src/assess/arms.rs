//! The models that an assessment compares.

use super::Role;
use crate::fit::{Dataset, fit_side, fit_tasks};
use crate::model::Model;
use crate::search::SideOptions;
use crate::tasks::{Adapt, TaskOptions, Transfer};
use crate::{Result, Run};

/// The options of a model of either kind.
#[derive(Clone)]
pub enum ModelOptions {
    Single(Box<SideOptions>),
    Tasks(Box<TaskOptions>),
}

impl ModelOptions {
    pub fn fit(&self, data: &Dataset<'_>, run: &Run) -> Result<Model> {
        match self {
            // An arm needs no held-out errors of its own.
            Self::Single(options) => {
                fit_side(data, &SideOptions { intervals: Some(false), ..(**options).clone() }, run)
                    .map(Model::from)
            }
            Self::Tasks(options) => fit_tasks(data, options, run).map(Model::from),
        }
    }

    /// The options of the plain model, which has no pattern. One for all rows is tuned in full, whatever these fix.
    fn without_patterns(&self) -> Self {
        let pattern = Some(Vec::new());
        match self {
            Self::Single(own) => {
                let SideOptions { effort, class_weight, half_life, .. } = (**own).clone();
                Self::Single(
                    SideOptions { pattern, effort, class_weight, half_life, ..SideOptions::default() }.into(),
                )
            }
            Self::Tasks(own) => Self::Tasks(TaskOptions { pattern, blend: None, ..(**own).clone() }.into()),
        }
    }
}

/// One of the models. The placebo has the options of the model, and gets shuffled data.
pub struct Arm {
    pub role: Role,
    pub options: ModelOptions,
}

/// The arms that show what side data adds to the `model`.
pub fn side_arms(model: ModelOptions) -> Vec<Arm> {
    let plain = model.without_patterns();
    vec![
        Arm { role: Role::Model, options: model.clone() },
        Arm { role: Role::Plain, options: plain },
        Arm { role: Role::Placebo, options: model },
    ]
}

/// The arms that show what a `model` for each task adds to one pooled model, and to one that may adapt to each task's rows.
pub fn transfer_arms(model: &TaskOptions) -> Vec<Arm> {
    let arm =
        |role, options: &TaskOptions| Arm { role, options: ModelOptions::Tasks(options.clone().into()) };
    let adapted = TaskOptions { transfer: Transfer::Pooled, blend: None, ..model.clone() };
    let plain = TaskOptions { adapt: Adapt::None, ..adapted.clone() };
    let mut arms = vec![arm(Role::Model, model), arm(Role::Plain, &plain)];
    if adapted != plain {
        arms.push(arm(Role::UnlabelledRows, &adapted));
    }
    arms.push(arm(Role::Placebo, model));
    arms
}
