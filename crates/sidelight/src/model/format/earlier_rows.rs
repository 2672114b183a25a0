//! Formats 1 and 2 kept each task's rows in the model's representation, or points with the same moments. Both migrations
//! hand those over here, to become today's sums and held rows.

use std::collections::BTreeMap;

use crate::Result;
use crate::data::{Categories, Labels, RawRows, Table};
use crate::linear::map_blocks;
use crate::matrix::Matrix;
use crate::model::{FittedModel, Growth, Parts, TaskPart};
use crate::store::check_part;
use crate::tasks::{
    Basis, EffectSums, HeldRows, KeptTasks, Labelled, LabelledCentres, NO_ID, Reader, RowDetails, Sums, Task,
    TaskState,
};

/// What a file kept of one task.
#[derive(Default)]
pub struct EarlierTask<'a> {
    pub unlabelled: Matrix,
    pub labelled: Option<Labelled>,
    /// The key of each labelled row's id, if they are real rows and any has one.
    pub ids: Vec<u64>,
    /// If it kept no unlabelled rows: their number and their moments in the columns where tasks are compared.
    pub summary: &'a [f32],
    /// The share of their weight that its labels had left in its effect, if they had faded.
    pub trust: Option<f64>,
}

/// What stands for [`LabelledCentres`] until the model has been checked.
pub fn no_centres(leading: usize, classes: usize) -> LabelledCentres {
    LabelledCentres {
        centres: Matrix::zeros(0, leading),
        within: 0.0,
        variance: 1.0,
        class_shares: vec![0.0; classes],
    }
}

/// Gives a checked `model`, which has only each task's mean, what updates and new tasks need. `task` gives what was kept
/// of the task at a position, and `nearby` are rows or small groups' means of each source.
pub fn fill_in<'a>(
    fitted: &mut FittedModel,
    task: impl Fn(usize) -> EarlierTask<'a> + Sync,
    nearby: &[Labelled],
    searched_labels: usize,
) -> Result<()> {
    let Parts::Tasks(model) = &mut fitted.parts else { return Ok(()) };
    let count = model.assignments().tasks().len();
    let mut kept = KeptTasks::default();
    let state_of = |position: usize| summed(model, position, task(position));
    for block in map_blocks(count, 256, |block| block.map(state_of).collect::<Result<Vec<_>>>()) {
        block?.iter().for_each(|state| kept.push(&state.kept));
    }
    model.models.kept = kept;
    model.shared.labelled = LabelledCentres::fit(nearby, &model.shared.reader);
    let now = Growth::since(model.assignments());
    // A given penalty was on the mean loss, in the unit of the features.
    let unit = model.shared.bases.first().map_or(1.0, Basis::unit);
    let total_weight = now.searched_labels as f64 * model.shared.reader.weight_unit;
    model.options.penalty = model.options.penalty.map(|mean| (mean * total_weight * unit).clamp(1e-12, 1e18));
    let searched_labels = searched_labels.clamp(1, now.searched_labels.max(1));
    fitted.growth = Growth {
        searched_labels,
        labels_since_search: now.searched_labels.saturating_sub(searched_labels),
        ..now
    };
    if model.options.retain_rows {
        fitted.held = held_rows(model, (0..count).map(task))?.into();
    }
    fitted.validate()
}

/// The state of the task at this `position`, with the sums of what was kept of it.
fn summed(model: &TaskPart, position: usize, earlier: EarlierTask<'_>) -> Result<TaskState> {
    let shared = &model.shared;
    let mut state = model.models.state(position);
    let EarlierTask { unlabelled, labelled, summary, trust, .. } = earlier;
    let task =
        Task { level: state.level(), labels: state.counts.labels, unlabelled, labelled, ..Task::default() };
    check_part(task.unlabelled.rows() == 0 || task.level.rows > task.labels, "tasks' models")?;
    shared.sum_inputs(&mut state.kept, &task);
    if !summary.is_empty() {
        // It is of all the task's rows.
        state.kept.labelled_inputs = None;
        state.kept.unlabelled_inputs = Some(summary_sums(summary, shared.sources.comparison.width())?);
    }
    if state.counts.labels == 0 {
        return Ok(state);
    }
    if let Some(labelled) = &task.labelled {
        let is_source = shared.sources.position(&state.id).is_some();
        shared.sum_labels(&mut state, labelled, is_source)?;
    }

    // The offset is what the labels' mean residual had become.
    let has_offset = state.heads.last().is_some_and(|offset| !offset.is_empty());
    if let Some(effects) = shared.effects(!shared.blend.smoothing).filter(|_| has_offset) {
        let centre = state.mean_row();
        let features = shared.offset_rows(&state, &centre)?.features;
        let residual: Vec<f64> =
            state.offset(features.columns(), shared.reader.scores()).apply(&features).cast().into_values();
        let weight = task.labelled.as_ref().map_or(state.counts.labels as f64, Labelled::weight)
            * trust.unwrap_or(1.0).clamp(1e-4, 1.0);
        let level_variance = effects.level_variance(&residual, weight);
        let has_slopes = effects.slopes > 0.0 && state.counts.labels > 1;
        state.kept.labels.get_or_insert_default().effect =
            Some(EffectSums { weight, level_variance, has_slopes, residual });
    }
    Ok(state)
}

/// From a number of rows and the lower triangle of `mean(x xᵀ)`, with a constant 1 appended to `x`.
fn summary_sums(run: &[f32], width: usize) -> Result<Sums> {
    let triangle = |size: usize| size * (size + 1) / 2;
    check_part(run.len() == 1 + triangle(width + 1) && (1.0..1e9).contains(&run[0]), "tasks' models")?;
    let weight = f64::from(run[0]);
    let moment = |i: usize, j: usize| f64::from(run[1 + triangle(i.max(j)) + i.min(j)]);
    let mean: Vec<f64> = (0..width).map(|column| moment(width, column)).collect();
    let scatter = Matrix::from_fn(width, width, |i, j| weight * (moment(i, j) - mean[i] * mean[j]));
    Ok(Sums { rows: run[0] as usize, weight, mean, scatter })
}

/// The real rows of all `tasks`; `None` if there are none.
fn held_rows<'a>(model: &TaskPart, tasks: impl Iterator<Item = EarlierTask<'a>>) -> Result<Option<HeldRows>> {
    let reader = &model.shared.reader;
    let known = model.assignments();
    let mut inputs = Matrix::zeros(0, reader.width());
    let mut codes = Vec::new();
    let mut labels = Vec::new();
    let mut details = RowDetails::default();
    let mut unheld = BTreeMap::new();
    for (position, task) in tasks.enumerate() {
        let first = inputs.rows();
        if let Some(labelled) = &task.labelled {
            inputs.append_rows(&labelled.inputs);
            labels.extend(labelled.labels(reader));
            details.ids.extend(&task.ids);
            details.weights.extend(
                labelled.own_weights(reader).iter().map(|&weight| f64::from(weight) * reader.weight_unit),
            );
            details.times.extend(labelled.history.times());
        }
        inputs.append_rows(&task.unlabelled);
        let end = inputs.rows();
        codes.resize(end, position as u32);
        labels.resize(end, f32::NAN);
        details.ids.resize(end, NO_ID);
        details.weights.resize(end, reader.weight_unit);
        details.times.resize(if reader.has_time { end } else { 0 }, 0.0);
        let others = known.counts(position).rows.saturating_sub(end - first);
        if others > 0 {
            unheld.insert(known.tasks()[position].clone(), others);
        }
    }
    let count = inputs.rows();
    if count == 0 {
        return Ok(None);
    }
    details.positions = (0..count as u64).collect();
    let rows = RawRows {
        inputs: Table::from_f32(inputs.into_values(), count, reader.width())?,
        side: None,
        task: Categories::from_codes(known.tasks().to_vec(), codes, known.kind())?,
        labels: Some(decoded(&labels, reader)?),
        groups: None,
        sequence: None,
    };
    Ok(Some(HeldRows { rows, details, unheld, seen: count as u64, are_encoded: true }))
}

/// The user's labels for these classes or standardised numbers, of which NaN is none.
fn decoded(labels: &[f32], reader: &Reader) -> Result<Labels> {
    match &reader.coding {
        Some(coding) => coding.decode(labels),
        None => Ok(Labels::Numbers(vec![f64::NAN; labels.len()])),
    }
}
