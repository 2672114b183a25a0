//! From format 1 to today's types. A migrated model predicts as it did, and still takes new tasks and labels.

use serde::de::DeserializeOwned;

use super::earlier_rows::{EarlierTask, fill_in, no_centres};
use super::from_2::with_encoder_object;
use super::stored::Stored;
use super::version_1 as old;
use crate::encoder::FittedEncoder;
use crate::features::{CategoryCode, Code, NumberCode, Preprocessor};
use crate::linear::{Kernel, KernelFeatures};
use crate::matrix::Matrix;
use crate::model::{FittedModel, Parts, RoleColumns, SinglePart, TaskPart};
use crate::predictor::{Predictor, run_to_head};
use crate::search::Options;
use crate::store::{Ragged, check_part, damaged};
use crate::tasks::{
    Assignments, Basis, Centring, Comparison, Expansion, KeptTasks, Labelled, MAP_TASKS, Reader, SharedModel,
    Sources, TaskBlend, TaskModels, blank_map, fit_map, place_on,
};
use crate::tensor::Tensor;
use crate::{Result, Run};

/// The checked model that a file of format 1 holds.
pub fn migrate(model: old::Model) -> Result<FittedModel> {
    match model {
        old::Model::Side(model) => side_model(*model),
        old::Model::Tasks(model) => task_model(*model),
    }
}

/// Options and blends are spelled today as they were then, but for the encoder of a model with tasks. Each gives every field, so no later default reaches it.
fn recipe<T: DeserializeOwned>(value: serde_json::Value) -> Result<T> {
    serde_json::from_value(value).map_err(damaged)
}

fn preprocessor(old::Preprocessor { names, image, codes }: old::Preprocessor) -> Preprocessor {
    let code = |code: old::Code| match code {
        old::Code::Number { mean, factor, missing_share } => {
            (Code::from(NumberCode::linear(mean, factor, missing_share)), mean)
        }
        old::Code::Categories { levels, shares } => (
            Code::Category(
                CategoryCode { common: levels.len(), levels, shares, ..CategoryCode::default() }.into(),
            ),
            0.0,
        ),
    };
    let (codes, fingerprints) = codes.into_iter().map(code).unzip();
    Preprocessor {
        names,
        image: image.restore(),
        codes,
        fingerprints,
        given_types: Default::default(),
        curves: None,
        learned: None,
    }
}

fn kernel(old::Kernel { landmarks, gamma, slope, map }: old::Kernel) -> KernelFeatures {
    KernelFeatures { kernel: Kernel { centres: landmarks, gamma, slope }, map }
}

fn encoder(old: old::Encoder) -> FittedEncoder {
    match old {
        old::Encoder::Identity(width) => FittedEncoder::Identity(width),
        old::Encoder::Affine(affine) => FittedEncoder::Affine(affine.restore()),
        old::Encoder::Kernel(old) => FittedEncoder::KernelFeatures(kernel(old)),
        old::Encoder::Network(network) => FittedEncoder::Network(network.restore()),
        old::Encoder::External(external) => FittedEncoder::External(external.restore()),
        old::Encoder::Chain(parts) => FittedEncoder::Chain(parts.into_iter().map(encoder).collect()),
        old::Encoder::Beside(parts) => FittedEncoder::Beside(parts.into_iter().map(encoder).collect()),
    }
}

fn side_model(old: old::SideModel) -> Result<FittedModel> {
    let recipe: Options = recipe(old.recipe)?;
    // Only the recipe was kept. After a search, that is the options with the blend that it chose.
    let options = Options { blend: recipe.blend.clone().filter(|_| old.search.is_none()), ..recipe.clone() };
    let single = SinglePart {
        preprocessor: preprocessor(old.preprocessor),
        encoders: vec![encoder(old.encoder)],
        has_learned: recipe.shapes_representation(old.head.is_some()),
        predictor: old.head.map(|head| Predictor::Linear { encoder: 0, head: head.restore() }),
        coding: old.coding.map(target_coding),
        options,
        recipe,
        losses: old.losses.restore(),
        has_effect: false,
        label_totals: Vec::new(),
        latest_label: None,
    };
    let model = FittedModel { search: old.search.restore(), ..FittedModel::new(Parts::Single(single)) };
    model.validate().map(|()| model)
}

fn task_model(
    old::TaskModel { tutor, served, options, search, searched_labels, columns }: old::TaskModel,
) -> Result<FittedModel> {
    let assignments: Assignments = served.assignments.restore();
    assignments.check()?;
    let (reader, blend): (_, TaskBlend) = (reader(tutor.reader, assignments.tasks())?, recipe(tutor.blend)?);
    blend.check().or_else(|_| check_part(false, "sources"))?;
    let Members { bases, pooled, heads } =
        members(tutor.parts, served.heads, &blend, &reader, assignments.tasks().len())?;
    let labelled = labelled_rows(&served.kept.labelled, tutor.labelled, &assignments, &reader)?;
    let old::Kept { means, unlabelled, moments: summaries, .. } = served.kept;
    let width = reader.width();
    let fits = unlabelled.is_valid(labelled.len(), |_, run| run.len() % width == 0)
        && summaries.is_valid(labelled.len(), |_, _| true);
    check_part(fits, "tasks' models")?;
    let old::Centring { centre, half_rows } = tutor.centring;
    let shared = SharedModel {
        groupings: None,
        sparse: None,
        labelled: no_centres(reader.leading, reader.classes().unwrap_or(0)),
        sources: sources(tutor.sources),
        centring: Centring { spreads: Tensor(vec![0.0; centre.len()]), centre, half_rows },
        predictor: SharedModel::ensemble(&blend, &bases, pooled, None, &reader),
        pooled_encoders: Vec::new(),
        reader,
        blend,
        bases,
        learner: tutor.learner.restore(),
        retain_rows: tutor.retain_rows,
    };
    let [task, label] = columns;
    let kept = KeptTasks::of_means(means, heads.len());
    let counts: Vec<usize> = (0..labelled.len()).map(|task| assignments.counts(task).labels).collect();
    let sources = assignments.sources().iter().filter_map(|id| assignments.position(id));
    let nearby: Vec<Labelled> = sources.map(|source| labelled[source].clone()).collect();
    let models = TaskModels { assignments, kept, heads, totals: served.totals.restore() };
    let mut model = FittedModel {
        search: search.restore(),
        columns: RoleColumns { task, label, ..RoleColumns::default() },
        ..FittedModel::new(Parts::Tasks(TaskPart::new(shared, models, recipe(with_encoder_object(options))?)))
    };
    model.validate()?;

    let task = |position: usize| {
        let rows = unlabelled.get(position);
        let own = Labelled { count: counts[position], ..labelled[position].clone() };
        EarlierTask {
            unlabelled: Matrix::new(rows.len() / width, width, rows.to_vec()),
            labelled: (own.inputs.rows() > 0 && own.count > 0).then_some(own),
            summary: summaries.get(position),
            ..EarlierTask::default()
        }
    };
    fill_in(&mut model, task, &nearby, searched_labels)?;
    model.tasks_mut().map_or(Ok(()), redraw_map)?;
    Ok(model)
}

fn reader(old: old::Reader, tasks: &[String]) -> Result<Reader> {
    let encoder = encoder(old.encoder);
    let mut reader = Reader {
        preprocessor: preprocessor(old.preprocessor),
        encoder,
        leading: old.leading,
        coding: old.coding.map(target_coding),
        class_weights: old.class_weights,
        max_rows: old.most_rows,
        max_labels: old.most_labels,
        seed: old.seed,
        side_tasks: Vec::new(),
        fitted_on_these_rows: false,
        weight_unit: 1.0,
        has_time: false,
        id_columns: Vec::new(),
    };
    reader.check()?;
    // An encoder that side data gave had seen that of every task.
    if reader.has_side_columns() {
        reader.side_tasks = tasks.to_vec();
    }
    Ok(reader)
}

fn sources(old::Sources { comparison, ids, weighting }: old::Sources) -> Sources {
    let old::Comparison { columns, projection, expansion, centre, factors, estimate, ridge } = comparison;
    let expansion = match expansion {
        old::Expansion::Linear => Expansion::Linear,
        old::Expansion::Quadratic => Expansion::Quadratic,
        old::Expansion::Kernel(old) => Expansion::Kernel(kernel(old)),
    };
    let projection = projection.restore();
    let estimate = estimate.restore();
    let comparison = Comparison { columns, projection, expansion, centre, factors, estimate, ridge };
    Sources {
        map: blank_map(comparison.width()),
        comparison,
        ids,
        weighting: weighting.restore(),
        within: Matrix::default(),
        centred_share: 0.0,
        placebo: None,
    }
}

/// The members of a blend, as a [`SharedModel`] and its tasks hold them.
struct Members {
    bases: Vec<Basis>,
    pooled: Vec<Predictor>,
    heads: Vec<Ragged<f32>>,
}

/// Heads had their member's weight in them, and a task's own offset was part of one of its heads.
fn members(
    parts: Vec<old::Part>,
    heads: Vec<Ragged<f32>>,
    blend: &TaskBlend,
    reader: &Reader,
    tasks: usize,
) -> Result<Members> {
    check_part([parts.len(), heads.len()] == [blend.members.len(); 2], "sources")?;
    let mut all = Members { bases: Vec::new(), pooled: Vec::new(), heads: Vec::new() };
    let mut offsets = Ragged::empty(tasks);
    for ((old::Part { basis: old, pooled }, heads), member) in
        parts.into_iter().zip(heads).zip(&blend.members)
    {
        let basis = basis(old, reader)?;
        let fits = (pooled.rows(), pooled.columns()) == (reader.scores(), basis.width() + 1)
            && heads.is_valid(tasks, |_, head| [0, pooled.values().len()].contains(&head.len()))
            && basis.features == member.features;
        check_part(fits, "tasks' models")?;
        let unweighted = |value: &f32| if member.weight == 0.0 { 0.0 } else { value / member.weight };
        let head = run_to_head(&pooled.values().iter().map(unweighted).collect::<Vec<_>>(), basis.width());
        all.pooled.push(Predictor::Linear { encoder: 0, head });
        let mut table = Ragged::default();
        if member.is_individual() {
            (0..tasks).for_each(|task| table.push(heads.get(task).iter().map(unweighted)));
            all.heads.push(table);
        } else if heads.size() > 0 {
            (0..tasks).for_each(|task| {
                table.push(heads.get(task).iter().zip(pooled.values()).map(|(own, pooled)| own - pooled))
            });
            offsets = table;
        }
        if all.bases.iter().all(|known| known.features != basis.features) {
            all.bases.push(basis);
        }
    }
    all.heads.push(offsets);
    Ok(all)
}

fn basis(
    old::Basis { features, columns, projection, landmarks, gamma, spread }: old::Basis,
    reader: &Reader,
) -> Result<Basis> {
    let columns =
        Some(columns.restore()).filter(|columns| *columns != (0..reader.width())).map(FittedEncoder::Columns);
    let kernel = landmarks.map(|centres| FittedEncoder::Kernel(Kernel { centres, gamma, slope: 0.0 }));
    let steps = columns.into_iter().chain(projection.restore().map(FittedEncoder::Affine)).chain(kernel);
    let basis = Basis::of_steps(features.restore(), steps.collect(), reader.width(), spread);
    basis.check(reader.width()).map(|()| basis)
}

/// The labelled rows of every task, which may be none. Those of the `sources` were kept apart.
fn labelled_rows(
    packed: &Ragged<f32>,
    sources: Vec<old::Labelled>,
    assignments: &Assignments,
    reader: &Reader,
) -> Result<Vec<Labelled>> {
    let width = reader.width();
    let scores = reader.scores();
    let tasks = assignments.tasks().len();
    let fits = packed.is_valid(tasks, |_, run| run.len() % (width + scores + 1) == 0)
        && sources.len() == assignments.sources().len();
    check_part(fits, "tasks' models")?;
    let unpack = |task: usize| {
        let rows = Matrix::new(
            packed.get(task).len() / (width + scores + 1),
            width + scores + 1,
            packed.get(task).to_vec(),
        );
        let [inputs, targets] =
            [0..width, width..width + scores].map(|columns| rows.view().column_range(columns).to_matrix());
        Labelled {
            inputs,
            targets,
            weights: rows.iter_rows().map(|row| row[width + scores]).collect(),
            ..Labelled::default()
        }
    };
    let mut all: Vec<Labelled> = (0..tasks).map(unpack).collect();
    for (old::Labelled { inputs, targets, weights }, task) in
        sources.into_iter().zip(assignments.sources().iter().filter_map(|id| assignments.position(id)))
    {
        all[task] = Labelled { inputs, targets, weights, ..Labelled::default() };
    }
    let is_valid = |Labelled { inputs, targets, weights, .. }: &Labelled| {
        (inputs.columns(), targets.columns()) == (width, scores)
            && [targets.rows(), weights.len()] == [inputs.rows(); 2]
            && weights.iter().all(|&weight| weight > 0.0)
    };
    check_part(all.iter().all(is_valid), "sources").map(|()| all)
}

/// The map of tasks was drawn from their discrepancies to the sources, and is now drawn from their means.
fn redraw_map(model: &mut TaskPart) -> Result<()> {
    let count = model.assignments().tasks().len();
    let summary = |task: usize| model.shared.kept_summary(&model.models.state(task));
    let sample: Vec<_> = (0..count).step_by(count.div_ceil(MAP_TASKS)).map(summary).collect();
    let map = fit_map(&model.shared.sources.comparison, &sample, &Run::new())?;
    let places: Vec<_> = (0..count).map(|task| place_on(&map, &summary(task))).collect();
    places.into_iter().enumerate().for_each(|(task, place)| model.models.assignments.move_to(task, place));
    model.shared.sources.map = map;
    Ok(())
}

fn target_coding(old: old::TargetCoding) -> crate::data::TargetCoding {
    use crate::data::TargetCoding::{Classes, Numbers};
    match old {
        old::TargetCoding::Classes { classes, kind } => {
            Classes { classes, kind: kind.restore(), favours: None }
        }
        old::TargetCoding::Numbers { mean, scale } => Numbers { mean, scale, floor: None },
    }
}
