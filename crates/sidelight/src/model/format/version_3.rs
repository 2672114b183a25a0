//! Format 3, the one that is written. It has one manifest for every kind of model, which `docs/reference/model-file.md` describes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::columns::Preprocessor;
use super::common::{LossCurve, Scoring, Search, ValueKind};
use super::predictors::{Encoder, Predictor, SparseMap};
use super::stored::{Stored, stored_as_it_is, stored_enum, stored_struct};
use super::summaries::{Profile, Reliability};
use super::tasks::{Basis, Sampling, Tasks};
use crate::data::RawRows;
use crate::model::TaskInInputs;
use crate::model::{FittedModel, MultiTargetModel, Parts, SinglePart, TaskPart};
use crate::search::Options;
use crate::store::{check_part, damaged};
use crate::tasks::{Reader, SharedModel, TaskModels};
use crate::tensor::Tensor;
use crate::{Result, data, likelihood, model, tasks};

#[derive(Serialize, Deserialize)]
pub struct Model {
    columns: Preprocessor,
    /// An encoder alone has none.
    labels: Option<Labels>,
    graph: Graph,
    tasks: Option<Tasks>,
    summaries: Summaries,
    record: Record,
    /// No prediction needs it.
    updates: Option<Updates>,
}

/// The manifest of several targets.
#[derive(Serialize, Deserialize)]
pub struct Targets {
    targets: Vec<Target>,
}

#[derive(Serialize, Deserialize)]
struct Target {
    name: String,
    model: Model,
}

/// How labels become targets and weights.
#[derive(Serialize, Deserialize)]
struct Labels {
    coding: TargetCoding,
    /// Without tasks: the total weight of each class, or of all numbers.
    #[serde(default)]
    totals: Vec<f64>,
    /// Without tasks, if labels fade: the time of the latest one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    latest: Option<f64>,
    /// With tasks.
    weighing: Option<Weighing>,
}

#[derive(Serialize, Deserialize)]
struct Weighing {
    /// The factor of each class; empty if they count alike.
    classes: Tensor<f32>,
    /// The weight that counts as 1.
    unit: f64,
    has_time: bool,
}

/// From the features of the columns to scores.
#[derive(Serialize, Deserialize)]
struct Graph {
    /// What the `encoders` read. Without it they read the features.
    representation: Option<Encoder>,
    encoders: Vec<Encoder>,
    /// It names the encoders and the tasks' tables of heads by their positions. An encoder alone has none.
    predictor: Option<Predictor>,
    /// Whether the predictor is the sum of the fit's and of an effect that later labels gave.
    #[serde(default)]
    has_effect: bool,
    /// What the sparse features add to the scores.
    sparse: Option<SparseMap>,
}

/// Of the rows of the fit, and of the errors on those that it held out.
#[derive(Serialize, Deserialize)]
struct Summaries {
    profile: Option<Profile>,
    reliability: Reliability,
}

/// How the model came about.
#[derive(Serialize, Deserialize)]
struct Record {
    options: RecordedOptions,
    search: Option<Search>,
    #[serde(default)]
    losses: Vec<LossCurve>,
    roles: RoleColumns,
    /// Whether a representation that another model could be given was shaped by labels or side data.
    has_learned: bool,
}

/// They are spelled as in a recipe. That of a model of many tasks is its options with its blend.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum RecordedOptions {
    Side { given: Box<Options>, recipe: Box<Options> },
    Tasks { given: Box<Options> },
}

#[derive(Serialize, Deserialize)]
struct Updates {
    growth: Growth,
    row_ids: Tensor<u64>,
    /// Only with `retain_rows`.
    rows: Option<HeldRows>,
}

stored_as_it_is!((TaskInInputs), (RawRows));
stored_struct!(Favours for likelihood::Favours { tuned_to: Scoring, offsets: Vec<f32> });
stored_struct!(Tweedie for likelihood::Tweedie { power: f64, shift: f64, centre: f64, scale: f64, usual_slope: f64, limit: f64 });
stored_struct!(MeanMap for likelihood::MeanMap { intercept: f64, slope: f64, bend: Option<f64> });
stored_enum!(TargetCoding for data::TargetCoding, "kebab-case" {
    Classes { classes: Vec<String>, kind: ValueKind, favours: Option<Favours> },
    Numbers { mean: f64, scale: f64, floor: Option<f64> },
    Amounts { mean: f64, deviation: f64, likelihood: Tweedie, map: MeanMap },
});
stored_struct!(RoleColumns for model::RoleColumns {
    task: Option<String>, label: Option<String>, row_id: Option<String>, task_in_inputs: Option<TaskInInputs>,
    groups: Option<String>, sequence: Option<String>, time: Option<String>, sample_weight: Option<String>,
    exposure: Option<String>,
});
stored_struct!(Growth for model::Growth {
    searched_rows: usize, searched_labels: usize, searched_tasks: usize, labels_since_search: usize, labels_since_refit: usize,
    surprise_since_search: usize,

});
stored_struct!(RowDetails for tasks::RowDetails { positions: Tensor<u64>, ids: Tensor<u64>, weights: Tensor<f64>, times: Tensor<f64> });
stored_struct!(HeldRows for tasks::HeldRows {
    rows: RawRows, details: RowDetails, unheld: BTreeMap<String, usize>, seen: u64, are_encoded: bool,
});

impl Targets {
    pub fn of(all: &MultiTargetModel) -> Self {
        let target =
            |(name, model): (&String, &model::Model)| Target { name: name.clone(), model: Model::of(model) };
        Self { targets: all.names().iter().zip(all.models()).map(target).collect() }
    }

    /// The models that it describes, if they go together.
    pub fn checked(self) -> Result<MultiTargetModel> {
        let names = self.targets.iter().map(|target| target.name.clone()).collect();
        let models = self.targets.into_iter().map(|target| target.model.checked().map(Into::into));
        MultiTargetModel::new(names, models.collect::<Result<_>>()?).map_err(damaged)
    }
}

impl Model {
    pub fn of(model: &FittedModel) -> Self {
        let (graph, options, has_learned) = match &model.parts {
            Parts::Single(single) => {
                let [given, recipe] =
                    [&single.options, &single.recipe].map(|own| own.without_listed_pairs().into());
                (Graph::of_single(single), RecordedOptions::Side { given, recipe }, single.has_learned)
            }
            Parts::Tasks(TaskPart { shared, options, .. }) => {
                let options = RecordedOptions::Tasks { given: options.clone().into() };
                (Graph::of_tasks(shared), options, shared.reader.fitted_on_these_rows)
            }
        };
        let labels = model.coding().ok().map(|coding| Labels {
            coding: Stored::store(coding),
            totals: model.single().map_or_else(Vec::new, |single| single.label_totals.clone()),
            latest: model.single().and_then(|single| single.latest_label),
            weighing: model.tasks().map(|tasks| Weighing::of(&tasks.shared.reader)),
        });
        let has_updates =
            model.growth != Default::default() || !model.row_ids.is_empty() || model.retained().is_some();
        Self {
            columns: Stored::store(model.preprocessor()),
            labels,
            graph,
            tasks: model.tasks().map(tables_of),
            summaries: Summaries {
                profile: Stored::store(&model.profile),
                reliability: Stored::store(&model.reliability),
            },
            record: Record {
                options,
                search: Stored::store(&model.search),
                losses: model.losses().iter().map(Stored::store).collect(),
                roles: Stored::store(&model.columns),
                has_learned,
            },
            updates: has_updates.then(|| Updates {
                growth: Stored::store(&model.growth),
                row_ids: model.row_ids.clone(),
                rows: model.retained().map(Stored::store),
            }),
        }
    }

    /// The model that it describes, if all its parts fit each other.
    pub fn checked(self) -> Result<FittedModel> {
        let Self { columns, labels, graph, tasks, summaries, record, updates } = self;
        let parts = match (record.options, tasks) {
            (RecordedOptions::Side { given, recipe }, None) => {
                check_part(graph.representation.is_none() && graph.sparse.is_none(), "predictors")?;
                let latest_label = labels.as_ref().and_then(|labels| labels.latest);
                let (coding, totals) = labels.map(|labels| (labels.coding, labels.totals)).unzip();
                Parts::Single(SinglePart {
                    preprocessor: columns.restore(),
                    encoders: graph.encoders.restore(),
                    predictor: graph.predictor.restore(),
                    coding: coding.restore(),
                    has_learned: record.has_learned,
                    options: *given,
                    recipe: *recipe,
                    losses: record.losses.restore(),
                    has_effect: graph.has_effect,
                    label_totals: totals.unwrap_or_default(),
                    latest_label,
                })
            }
            (RecordedOptions::Tasks { given }, Some(tasks)) => {
                let mut part = task_part(columns, labels, graph, tasks, *given)?;
                part.shared.reader.fitted_on_these_rows = record.has_learned;
                Parts::Tasks(part)
            }
            _ => return Err(damaged("its options are those of another kind of model")),
        };
        let mut model = FittedModel {
            search: record.search.restore(),
            columns: record.roles.restore(),
            profile: summaries.profile.restore(),
            reliability: summaries.reliability.restore(),
            ..FittedModel::new(parts)
        };
        if let Some(Updates { growth, row_ids, rows }) = updates {
            model.growth = growth.restore();
            model.row_ids = row_ids;
            model.held = rows.restore().into();
        }
        model.validate().map(|()| model)
    }
}

impl Weighing {
    fn of(reader: &Reader) -> Self {
        Self { classes: reader.class_weights.clone(), unit: reader.weight_unit, has_time: reader.has_time }
    }
}

impl Graph {
    fn of_single(single: &SinglePart) -> Self {
        Self {
            representation: None,
            encoders: Stored::store(&single.encoders),
            predictor: Stored::store(&single.predictor),
            has_effect: single.has_effect,
            sparse: None,
        }
    }

    fn of_tasks(shared: &SharedModel) -> Self {
        Self {
            representation: Some(Stored::store(&shared.reader.encoder)),
            encoders: shared.encoders().map(Stored::store).collect(),
            predictor: Some(Stored::store(&shared.predictor)),
            has_effect: false,
            sparse: Stored::store(&shared.sparse),
        }
    }
}

fn tables_of(TaskPart { shared, models, .. }: &TaskPart) -> Tasks {
    let reader = &shared.reader;
    let basis =
        |basis: &tasks::Basis| Basis { features: Stored::store(&basis.features), spread: basis.spread };
    Tasks {
        assignments: Stored::store(&models.assignments),
        heads: models.heads.clone(),
        sums: Stored::store(&models.kept),
        totals: Stored::store(&models.totals),
        centring: Stored::store(&shared.centring),
        id_columns: Stored::store(&reader.id_columns),
        groupings: Stored::store(&shared.groupings),
        bases: shared.bases.iter().map(basis).collect(),
        blend: shared.blend.clone(),
        learner: Stored::store(&shared.learner),
        sources: Stored::store(&shared.sources),
        compared_columns: reader.leading,
        labelled_centres: Stored::store(&shared.labelled),
        sampling: Sampling { max_rows: reader.max_rows, max_labels: reader.max_labels, seed: reader.seed },
        side_tasks: reader.side_tasks.clone(),
    }
}

/// The caller checks the result.
fn task_part(
    columns: Preprocessor,
    labels: Option<Labels>,
    graph: Graph,
    tables: Tasks,
    options: Options,
) -> Result<TaskPart> {
    let Some(Labels { coding, weighing: Some(weighing), .. }) = labels else {
        return Err(damaged("it does not describe its labels"));
    };
    let Graph { representation: Some(representation), predictor: Some(predictor), encoders, sparse, .. } =
        graph
    else {
        return Err(damaged("its tasks have no predictor"));
    };
    check_part(tables.bases.len() <= encoders.len(), "encoders")?;
    let reader = Reader {
        preprocessor: columns.restore(),
        encoder: representation.restore(),
        leading: tables.compared_columns,
        coding: Some(coding.restore()),
        class_weights: weighing.classes,
        max_rows: tables.sampling.max_rows,
        max_labels: tables.sampling.max_labels,
        seed: tables.sampling.seed,
        side_tasks: tables.side_tasks,
        fitted_on_these_rows: false,
        weight_unit: weighing.unit,
        has_time: weighing.has_time,
        id_columns: tables.id_columns.restore(),
    };
    let mut encoders = encoders.into_iter().map(Stored::restore);
    let basis = |(Basis { features, spread }, encoder)| tasks::Basis {
        features: features.restore(),
        encoder,
        spread,
    };
    let shared = SharedModel {
        reader,
        sources: tables.sources.restore(),
        centring: tables.centring.restore(),
        blend: tables.blend,
        bases: tables.bases.into_iter().zip(&mut encoders).map(basis).collect(),
        pooled_encoders: encoders.collect(),
        predictor: predictor.restore(),
        sparse: sparse.restore(),
        labelled: tables.labelled_centres.restore(),
        learner: tables.learner.restore(),
        retain_rows: options.retain_rows,
        groupings: tables.groupings.restore(),
    };
    let models = TaskModels {
        assignments: tables.assignments.restore(),
        kept: tables.sums.restore(),
        heads: tables.heads,
        totals: tables.totals.restore(),
    };
    Ok(TaskPart::new(shared, models, options))
}
