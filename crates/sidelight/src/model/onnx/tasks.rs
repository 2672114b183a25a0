//! What each row of a graph gathers by its task: its heads, its shift and its calibration.

use super::answers;
use super::graph::{Graph, Value, check_size};
use super::proto::{Attribute, Type};
use crate::Result;
use crate::data::ValueKind;
use crate::linear::Affine;
use crate::matrix::Matrix;
use crate::model::TaskPart;
use crate::predictor::head_to_run;

/// Each table has one more entry than there are tasks, for an id that was not seen in fit. That gets the pooled model.
pub struct TaskTables<'a> {
    graph: &'a Graph,
    model: &'a TaskPart,
    /// Each row's entry.
    task: Value,
}

impl<'a> TaskTables<'a> {
    /// Adds the input `task`. With `sources`, the tables are for rows that have the tasks of the graph's rows at those positions.
    pub fn new(graph: &'a Graph, model: &'a TaskPart, sources: Option<Value>) -> Self {
        let given = positions(graph, model);
        let task = sources.map_or(given, |sources| graph.op("Gather", &[given, sources]));
        Self { graph, model, task }
    }

    fn count(&self) -> usize {
        self.model.assignments().tasks().len()
    }

    /// `rows`, less their tasks' shifts.
    pub fn centre(&self, rows: Value) -> Value {
        let (models, mut offsets) = (&self.model.models, Matrix::zeros(self.count() + 1, self.model.width()));
        for task in 0..self.count() {
            let (rows, mean) = (models.assignments.counts(task).rows, models.kept.means.get(task));
            self.model.shared.centring.subtract_shift(rows, mean, offsets.row_mut(task));
        }
        self.graph.op("Add", &[rows, self.graph.op("Gather", &[self.graph.matrix(&offsets), self.task])])
    }

    /// A column that says whether each row's task has labels.
    pub fn has_labels(&self) -> Value {
        let labelled = (0..self.count()).map(|task| self.model.assignments().counts(task).labels > 0);
        let labelled: Vec<bool> = labelled.chain([false]).collect();
        self.graph.op("Gather", &[self.graph.constant(&[labelled.len(), 1], &labelled), self.task])
    }

    /// This many `scores` for each row of `features`, which have this `width`, from its task's head in `table`.
    pub fn scores(
        &self,
        features: Value,
        table: usize,
        fallback: Option<&Affine>,
        width: usize,
        scores: usize,
    ) -> Result<Value> {
        let (graph, heads, size) = (self.graph, &self.model.models.heads[table], scores * (width + 1));
        check_size(4 * heads.size())?;
        // The fallback comes first, and serves every task that has no head of its own.
        let (mut all, mut places) =
            (fallback.map_or(vec![0.0; size], head_to_run), Vec::with_capacity(self.count() + 1));
        for head in (0..self.count()).map(|task| heads.get(task)).chain([&[][..]]) {
            places.push(if head.is_empty() { 0 } else { all.len() / size });
            all.extend_from_slice(head);
        }
        let slopes: Vec<f32> = all.chunks(width + 1).flat_map(|head| &head[..width]).copied().collect();
        let intercepts: Vec<f32> = all.chunks(width + 1).map(|head| head[width]).collect();
        let (held, place) = (all.len() / size, graph.op("Gather", &[graph.indices(places), self.task]));
        let slopes = graph.op("Gather", &[graph.constant(&[held, scores, width], &slopes), place]);
        let products = graph.op("MatMul", &[slopes, graph.reshape_rows(features, &[width, 1])]);
        let intercepts = graph.op("Gather", &[graph.constant(&[held, scores], &intercepts), place]);
        Ok(graph.op("Add", &[graph.reshape_rows(products, &[scores]), intercepts]))
    }
}

/// Each row's position among the tasks, or their count if it is not among them.
fn positions(graph: &Graph, model: &TaskPart) -> Value {
    let (ids, kind) = (model.assignments().tasks(), model.assignments().kind());
    let numbers = answers::parsed::<i64>(ids).filter(|_| kind != ValueKind::Text);
    let Some(numbers) = numbers else {
        return super::names::look_up(graph, graph.input("task", Type::Text, &[]), ids);
    };
    let (keys, positions) = (Attribute::of_integers("keys_int64s", numbers), (0..ids.len() as i64).collect());
    graph.look_up(graph.input("task", Type::Integer, &[]), keys, positions, ids.len())
}
