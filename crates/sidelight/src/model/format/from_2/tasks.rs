//! What changed after format 2 in a model of many tasks: it kept encoded rows, or moments from which it drew stand-ins.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::moments::Moments;
use crate::Result;
use crate::data::{natural_order, row_key};
use crate::matrix::Matrix;
use crate::model::FittedModel;
use crate::model::format::earlier_rows::{EarlierTask, fill_in, no_centres};
use crate::model::format::stored::Stored;
use crate::model::format::tasks as stored;
use crate::store::{Manifest, Ragged, check_part, damaged};
use crate::tasks::{History, KeptTasks, Labelled, NO_ID, Reader, row_id_key};

/// A run for each task, in every field.
#[derive(Deserialize)]
struct RetainedRows {
    means: Ragged<f32>,
    /// Three hashes for each labelled row with an id: of that id, of its features and label, and of its representation and label.
    named: Ragged<u64>,
    summaries: Ragged<f32>,
    unlabelled: Ragged<f32>,
    labelled: Ragged<f32>,
    labels: Ragged<f32>,
    weights: Ragged<f32>,
    /// For each labelled row, or once for all: its time, the share of its weight that is left, and a number for each score.
    history: Ragged<f64>,
}

/// The parts of a file that today's format has no place for.
pub struct EarlierRows {
    retained: RetainedRows,
    moments: Option<Moments>,
    searched_labels: usize,
}

fn object<'a>(json: &'a mut Value, pointer: &str) -> Result<&'a mut Map<String, Value>> {
    json.pointer_mut(pointer)
        .and_then(Value::as_object_mut)
        .ok_or_else(|| damaged(format!("it has no {pointer}")))
}

/// Takes them out of the manifest of a model of many tasks, and leaves blanks for what [`EarlierRows::add_to`] makes of them.
pub fn take_rows(manifest: &mut Manifest) -> Result<Option<EarlierRows>> {
    let Manifest { json, tensors } = manifest;
    if json.get("tasks").is_none() {
        return Ok(None);
    }
    let mut take = |pointer: &str, field: &str| {
        Ok::<_, crate::Error>(object(json, pointer)?.remove(field).unwrap_or_default())
    };
    let retained: RetainedRows = tensors.read(take("/tasks/model/models", "retained")?)?;
    let moments = tensors.read(take("/tasks", "moments")?)?;
    let searched_labels = tensors.read(take("/tasks/model", "searched_labels")?)?;

    let length = |pointer: &str| json.pointer(pointer).and_then(Value::as_array).map_or(0, Vec::len);
    let kept = KeptTasks::of_means(retained.means.clone(), length("/tasks/model/models/heads").min(64));
    let leading = json.pointer("/tasks/model/shared/reader/leading").and_then(Value::as_u64).unwrap_or(0);
    let centres = no_centres(leading as usize, length("/tasks/model/shared/reader/coding/classes/classes"));
    let blanks = [
        ("/tasks/model/models", "kept", tensors.write(&stored::KeptTasks::store(&kept))?),
        ("/tasks/model/shared", "labelled", tensors.write(&stored::LabelledCentres::store(&centres))?),
        ("/tasks/model/shared/sources", "within", tensors.write(&Matrix::<f32>::default())?),
        ("/tasks/model/shared/sources", "centred_share", 0.into()),
    ];
    for (pointer, field, blank) in blanks {
        object(json, pointer)?.insert(field.into(), blank);
    }
    Ok(Some(EarlierRows { retained, moments, searched_labels }))
}

impl EarlierRows {
    /// Gives the checked `model` its sums, its row ids and any rows.
    pub fn add_to(self, model: &mut FittedModel) -> Result<()> {
        let tasks = model.required_tasks()?;
        let reader = &tasks.shared.reader.clone();
        let known = &tasks.assignments().clone();
        let compared = tasks.shared.sources.comparison.width();
        let retained = &self.retained;
        check_part(retained.is_valid(known.tasks().len(), reader), "tasks' models")?;
        check_part(self.moments.is_none() == model.options().retain_rows, "options")?;
        let moments = self.moments.as_ref().map(|moments| moments.checked(reader)).transpose()?;

        let named = |task: usize| {
            retained.named.get(task).iter().step_by(3).map(move |&id| row_id_key(&known.tasks()[task], id))
        };
        model.row_ids = (0..known.tasks().len()).flat_map(named).collect();
        model.row_ids.sort_unstable();

        let task = |position: usize| {
            let id = &known.tasks()[position];
            let mut task = match &moments {
                Some(moments) => moments.task(
                    id,
                    compared,
                    known.sources().binary_search_by(|own| natural_order(own, id)).is_ok(),
                ),
                None => retained.task(position, id, reader),
            };
            task.summary = retained.summaries.get(position);
            let history = retained.history.get(position);
            if let Some(labelled) = task.labelled.as_mut().filter(|_| !history.is_empty()) {
                let times = history.iter().step_by(2 + reader.scores()).cycle();
                labelled.history = History::of_times(times.take(labelled.inputs.rows()).copied().collect());
                task.trust = Some(history[1]);
            }
            task
        };
        let nearby = |id: &String| match &moments {
            Some(moments) => moments.group_means(id),
            None => retained.task(known.position(id)?, id, reader).labelled,
        };
        let nearby: Vec<Labelled> = known.sources().iter().filter_map(nearby).collect();
        fill_in(model, task, &nearby, self.searched_labels)
    }
}

impl RetainedRows {
    /// The rows of the task at this `position`, which has this `id`.
    fn task(&self, position: usize, id: &str, reader: &Reader) -> EarlierTask<'_> {
        let matrix = |run: &[f32]| Matrix::new(run.len() / reader.width(), reader.width(), run.to_vec());
        let labels = self.labels.get(position);
        let inputs = matrix(self.labelled.get(position));

        let mut ids_by_row = HashMap::<u64, Vec<u64>>::new();
        for &[id_hash, _, row_hash] in self.named.get(position).as_chunks().0 {
            ids_by_row.entry(row_hash).or_default().push(row_id_key(id, id_hash));
        }
        let id_of = |(row, label): (&[f32], &f32)| {
            let words = row.iter().chain([label]).map(|value| (value + 0.0).to_bits());
            let row_hash = words.fold(0, |hash, word| row_key(hash, u64::from(word) + 1));
            ids_by_row.get_mut(&row_hash).and_then(Vec::pop).unwrap_or(NO_ID)
        };
        let ids = inputs.iter_rows().zip(labels).map(id_of).collect();
        let labelled =
            Labelled::new(inputs, labels, reader).weighted(self.weights.get(position).iter().copied());
        EarlierTask {
            unlabelled: matrix(self.unlabelled.get(position)),
            labelled: (!labels.is_empty()).then_some(labelled),
            ids,
            ..EarlierTask::default()
        }
    }

    fn is_valid(&self, count: usize, reader: &Reader) -> bool {
        let width = reader.width();
        let is_label =
            |label: &f32| reader.classes().is_none_or(|classes| (0.0..classes as f32).contains(label));
        self.named.is_valid(count, |_, run| run.len() % 3 == 0)
            && self.summaries.is_valid(count, |_, _| true)
            && self.unlabelled.is_valid(count, |_, run| run.len() % width == 0)
            && self.labels.is_valid(count, |_, run| run.iter().all(is_label))
            && self.labelled.is_valid(count, |task, run| run.len() == self.labels.get(task).len() * width)
            && self.weights.is_valid(count, |task, run| {
                [0, self.labels.get(task).len()].contains(&run.len())
                    && run.iter().all(|&weight| weight > 0.0)
            })
            && self.history.is_valid(count, |_, run| run.len() % (2 + reader.scores()) == 0)
    }
}
