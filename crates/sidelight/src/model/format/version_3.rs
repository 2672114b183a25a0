//! Format 3, the one that is written.

use serde::{Deserialize, Serialize};

use super::columns::Preprocessor;
use super::common::{
    Affine, Assignments, Estimate, Features, LossCurve, Search, TaskLearner, Totals, ValueKind, Weighting,
};
use super::predictors::{Encoder, KernelFeatures, Predictor, SparseMap};
use super::stored::{Stored, stored_as_it_is, stored_enum, stored_struct};
use super::summaries::{Profile, Reliability};
use crate::matrix::Matrix;
use crate::search::SideOptions;
use crate::side::Id;
use crate::store::{Ragged, check_part};
use crate::tasks::{Link, RowGroups, TaskBlend, TaskGroups, TaskOptions};
use crate::tensor::Tensor;
use crate::{Result, data, model, tasks};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Model {
    Side(Box<SideModel>),
    Tasks { model: Box<TaskModel>, moments: Option<Box<Moments>> },
}

impl Model {
    pub fn of(model: &model::Model) -> Self {
        match model {
            model::Model::Side(model) => Self::Side(SideModel::store(model).into()),
            model::Model::Tasks(model) => Self::Tasks {
                model: TaskModel::store(model).into(),
                moments: model.moments.as_ref().map(|moments| Moments::of(moments).into()),
            },
        }
    }

    pub fn checked(self) -> Result<model::Model> {
        match self {
            Self::Side(stored) => {
                let model = SideModel::restore(*stored);
                model.validate().map(|()| model.into())
            }
            Self::Tasks { model, moments } => {
                let moments = moments.map(|moments| moments.unpack()).transpose()?;
                let model = model::TaskModel { moments, ..TaskModel::restore(*model) };
                model.validate().map(|()| model.into())
            }
        }
    }
}

stored_as_it_is!((TaskOptions), (TaskBlend), (Id));

impl Stored<Self> for SideOptions {
    fn store(options: &Self) -> Self {
        options.without_listed_pairs()
    }

    fn restore(self) -> Self {
        self
    }
}

stored_enum!(TargetCoding for data::TargetCoding, "kebab-case" {
    Classes { classes: Vec<String>, kind: ValueKind },
    Numbers { mean: f64, scale: f64, floor: Option<f64> },
});
stored_struct!(SideModel for model::SideModel {
    preprocessor: Preprocessor, encoders: Vec<Encoder>, predictor: Option<Predictor>, coding: Option<TargetCoding>,
    has_learned: bool, options: SideOptions, recipe: SideOptions, search: Option<Search>, losses: Vec<LossCurve>,
    label_column: Option<String>, profile: Option<Profile>, reliability: Reliability,
} unsaved { out_of_fold: Default::default(), influence: Default::default() });

stored_struct!(Reader for tasks::Reader {
    preprocessor: Preprocessor, encoder: Encoder, leading: usize, coding: Option<TargetCoding>, class_weights: Tensor<f32>,
    max_rows: usize, max_labels: usize, seed: u64, side_tasks: Vec<String>, fitted_on_these_rows: bool,
    weight_unit: f64, has_time: bool,
});
stored_enum!(Expansion for tasks::Expansion, "kebab-case" { Linear, Quadratic, Kernel(features: KernelFeatures) });
stored_struct!(Comparison for tasks::Comparison {
    columns: usize, projection: Option<Affine>, expansion: Expansion, centre: Tensor<f32>, factors: Tensor<f32>,
    estimate: Estimate, ridge: f32,
});
stored_struct!(Sources for tasks::Sources {
    comparison: Comparison, ids: Vec<String>, weighting: Weighting, map: Affine,
} unsaved { placebo: None });
stored_struct!(Centring for tasks::Centring { centre: Tensor<f32>, half_rows: Tensor<f32>, spreads: Tensor<f32> });
stored_struct!(Basis for tasks::Basis { features: Features, encoder: Encoder, spread: f64 });
stored_struct!(SharedModel for tasks::SharedModel {
    reader: Reader, sources: Sources, centring: Centring, blend: TaskBlend, bases: Vec<Basis>, predictor: Predictor,
    sparse: Option<SparseMap>, learner: TaskLearner, retain_rows: bool,
});
stored_struct!(RetainedRows for tasks::RetainedRows {
    means: Ragged<f32>, named: Ragged<u64>, summaries: Ragged<f32>, unlabelled: Ragged<f32>, labelled: Ragged<f32>,
    labels: Ragged<f32>, weights: Ragged<f32>, history: Ragged<f64>,
});
stored_struct!(TaskModels for tasks::TaskModels {
    assignments: Assignments, retained: RetainedRows, heads: Vec<Ragged<f32>>, totals: Totals,
});
stored_struct!(RoleColumns for model::RoleColumns {
    task: Option<String>, label: Option<String>, row_id: Option<String>, task_in_inputs: Option<Id>,
    time: Option<String>, sample_weight: Option<String>,
});
stored_struct!(TaskModel for model::TaskModel {
    shared: SharedModel, models: TaskModels, options: TaskOptions, search: Option<Search>, searched_labels: usize,
    columns: RoleColumns, profile: Option<Profile>, reliability: Reliability,
} unsaved { moments: None, influence: Default::default(), out_of_fold: Default::default(), prepared: Default::default() });

#[derive(Serialize, Deserialize)]
pub struct Moments {
    labelled: GroupedRows,
    unlabelled: GroupedRows,
    weights: Tensor<f32>,
}

impl Moments {
    fn of(moments: &tasks::TaskMoments) -> Self {
        Self {
            labelled: GroupedRows::of(&moments.labelled),
            unlabelled: GroupedRows::of(&moments.unlabelled),
            weights: Tensor(moments.weights.clone()),
        }
    }

    fn unpack(self) -> Result<tasks::TaskMoments> {
        Ok(tasks::TaskMoments {
            labelled: self.labelled.unpack()?,
            unlabelled: self.unlabelled.unpack()?,
            weights: self.weights.0,
        })
    }
}

/// Each `Ragged` has a run for each of the `tasks`, and last one for the groups that they share.
#[derive(Default, Serialize, Deserialize)]
struct GroupedRows {
    tasks: Vec<String>,
    counts: Ragged<u32>,
    classes: Ragged<u32>,
    means: Ragged<f32>,
    axes: Ragged<f32>,
    shared_freedom: Tensor<u32>,
    links: Ragged<u32>,
    levels: Ragged<f32>,
    shared_axes: Matrix,
}

impl GroupedRows {
    fn of(rows: &tasks::GroupedRows) -> Self {
        let mut packed = Self {
            tasks: rows.tasks.keys().cloned().collect(),
            shared_axes: rows.shared_axes.clone(),
            ..Self::default()
        };
        for (groups, links) in
            rows.tasks.values().map(|task| (&task.own, &task.links[..])).chain([(&rows.pool, &[][..])])
        {
            packed.counts.push(groups.counts.iter().copied());
            packed.classes.push(groups.classes.iter().copied());
            packed.means.push(groups.means.values().iter().copied());
            packed.axes.push(groups.axes.values().iter().copied());
            packed.shared_freedom.push(groups.shared_freedom);
            packed.links.push(links.iter().map(|link| link.group));
            packed.levels.push(links.iter().map(|link| link.level));
        }
        packed
    }

    fn unpack(self) -> Result<tasks::GroupedRows> {
        let (count, width) = (self.tasks.len() + 1, self.shared_axes.columns());
        let fits = width > 0
            && self.shared_freedom.len() == count
            && [&self.counts, &self.classes, &self.links]
                .iter()
                .all(|runs| runs.is_valid(count, |_, _| true))
            && [&self.means, &self.axes]
                .iter()
                .all(|runs| runs.is_valid(count, |_, run| run.len() % width == 0))
            && self.levels.is_valid(count, |task, run| run.len() == self.links.get(task).len());
        check_part(fits, "moments")?;
        let matrix = |run: &[f32]| Matrix::new(run.len() / width, width, run.to_vec());
        let groups = |at: usize| RowGroups {
            counts: self.counts.get(at).to_vec(),
            classes: self.classes.get(at).to_vec(),
            means: matrix(self.means.get(at)),
            axes: matrix(self.axes.get(at)),
            shared_freedom: self.shared_freedom[at],
        };
        let task = |at: usize| {
            let links = self
                .links
                .get(at)
                .iter()
                .zip(self.levels.get(at))
                .map(|(&group, &level)| Link { group, level });
            TaskGroups { own: groups(at), links: links.collect() }
        };
        let (tasks, pool) = (self.tasks.iter().cloned().zip((0..).map(task)).collect(), groups(count - 1));
        Ok(tasks::GroupedRows { tasks, pool, shared_axes: self.shared_axes })
    }
}
