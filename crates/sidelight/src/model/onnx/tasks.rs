//! What each row of a graph gathers by its task: its heads, its shift and its calibration.

use super::answers;
use super::graph::{Graph, Value, check_size};
use super::proto::{Attribute, Type};
use crate::data::{Categories, ValueKind, printings};
use crate::linear::Affine;
use crate::matrix::Matrix;
use crate::model::TaskPart;
use crate::predictor::head_to_run;
use crate::tasks::{UnusualIds, position_among};
use crate::{Error, Result};

/// Each table has one more entry than there are tasks, for an id that was not seen in fit. That gets the pooled model.
pub struct TaskTables<'a> {
    graph: &'a Graph,
    model: &'a TaskPart,
    /// Each row's entry.
    task: Value,
    /// For each grouping, each row's position among its levels, or their count.
    levels: Vec<Value>,
}

impl<'a> TaskTables<'a> {
    /// Adds the input `task`. With `sources`, the tables are for rows that have the tasks of the graph's rows at those positions.
    pub fn new(graph: &'a Graph, model: &'a TaskPart, sources: Option<Value>) -> Result<Self> {
        let of_rows = |given: Value| sources.map_or(given, |sources| graph.op("Gather", &[given, sources]));
        let id_columns = model.assignments().id_columns().len();
        if id_columns == 0 {
            return Ok(Self { graph, model, task: of_rows(positions(graph, model)), levels: Vec::new() });
        }
        let given = graph.input("task", Type::Text, &[id_columns]);
        let column = |at: usize| graph.across("Gather", &[given, graph.scalar(at as i64)]);
        let columns: Vec<Value> = (0..id_columns).map(column).collect();
        let groupings = model.shared.groupings.iter().flat_map(|groupings| &groupings.each);
        let levels = groupings.map(|grouping| {
            let kind = model.assignments().id_columns()[grouping.column].kind;
            of_rows(look_up_ids(graph, columns[grouping.column], &grouping.levels, kind))
        });
        Ok(Self {
            graph,
            model,
            levels: levels.collect(),
            task: of_rows(combined_positions(graph, model, &columns)?),
        })
    }

    fn count(&self) -> usize {
        self.model.assignments().tasks().len()
    }

    /// `rows`, less their tasks' shifts.
    pub fn centre(&self, rows: Value) -> Value {
        let models = &self.model.models;
        let mut offsets = Matrix::zeros(self.count() + 1, self.model.width());
        for task in 0..self.count() {
            let rows = models.assignments.counts(task).rows;
            let mean = models.kept.means.get(task);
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

    /// A column that says whether each row's task has a level without an effect; `None` if tasks have no groupings.
    pub fn lacks_level(&self) -> Option<Value> {
        let groupings = &self.model.shared.groupings.as_ref()?.each;
        let is_unknown = groupings.iter().zip(&self.levels).map(|(grouping, &level)| {
            let mut unknown = vec![false; grouping.levels.len()];
            unknown.push(true);
            self.graph.op("Gather", &[self.graph.constant(&[unknown.len(), 1], &unknown), level])
        });
        is_unknown.reduce(|any, own| self.graph.op("Or", &[any, own]))
    }

    /// The heads in this `table`, and each row's entry among them. The groupings' tables follow those of the tasks.
    fn table(&self, table: usize) -> (Vec<&'a [f32]>, Value) {
        let of_tasks = &self.model.models.heads;
        match (table.checked_sub(of_tasks.len()), &self.model.shared.groupings) {
            (Some(at), Some(groupings)) => (groupings.each[at].heads.iter_rows().collect(), self.levels[at]),
            _ => ((0..self.count()).map(|task| of_tasks[table].get(task)).collect(), self.task),
        }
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
        let graph = self.graph;
        let size = scores * (width + 1);
        let (heads, entry) = self.table(table);
        check_size(4 * heads.iter().map(|head| head.len()).sum::<usize>())?;
        // The fallback comes first, and serves every task that has no head of its own.
        let mut all = fallback.map_or(vec![0.0; size], head_to_run);
        let mut places = Vec::with_capacity(heads.len() + 1);
        for head in heads.into_iter().chain([&[][..]]) {
            places.push(if head.is_empty() { 0 } else { all.len() / size });
            all.extend_from_slice(head);
        }
        let slopes: Vec<f32> = all.chunks(width + 1).flat_map(|head| &head[..width]).copied().collect();
        let intercepts: Vec<f32> = all.chunks(width + 1).map(|head| head[width]).collect();
        let held = all.len() / size;
        let place = graph.op("Gather", &[graph.indices(places), entry]);
        let slopes = graph.op("Gather", &[graph.constant(&[held, scores, width], &slopes), place]);
        let products = graph.op("MatMul", &[slopes, graph.reshape_rows(features, &[width, 1])]);
        let intercepts = graph.op("Gather", &[graph.constant(&[held, scores], &intercepts), place]);
        Ok(graph.op("Add", &[graph.reshape_rows(products, &[scores]), intercepts]))
    }
}

/// The position of each of the `given` strings among `ids` of this `kind`, or their number if it is none of them.
fn look_up_ids(graph: &Graph, given: Value, ids: &[String], kind: ValueKind) -> Value {
    let unusual = UnusualIds::new(ids, kind);
    let (keys, positions) = printings(ids, kind, |id| unusual.find(ids, id, kind)).into_iter().unzip();
    graph.look_up(given, Attribute::of_strings("keys_strings", keys), positions, ids.len())
}

/// Each row's position among the tasks, or their count if it is not among them.
fn positions(graph: &Graph, model: &TaskPart) -> Value {
    let ids = model.assignments().tasks();
    let kind = model.assignments().kind();
    let numbers = answers::parsed::<i64>(ids).filter(|_| kind != ValueKind::Text);
    let Some(numbers) = numbers else {
        return look_up_ids(graph, graph.input("task", Type::Text, &[]), ids, kind);
    };
    let keys = Attribute::of_integers("keys_int64s", numbers);
    let positions = (0..ids.len() as i64).collect();
    graph.look_up(graph.input("task", Type::Integer, &[]), keys, positions, ids.len())
}

/// The same for ids that combine several `columns`. Each value's position in its column is one digit of a number that names the task.
fn combined_positions(graph: &Graph, model: &TaskPart, columns: &[Value]) -> Result<Value> {
    let known = model.assignments();
    let ids: Vec<Vec<String>> = known.tasks().iter().map(|id| Categories::split_id(id)).collect();
    let mut keys = vec![0; ids.len()];
    let mut key_of_row = graph.scalar(0_i64);
    let mut combinations: i64 = 1;
    for (at, (&column, values)) in columns.iter().zip(known.values_by_column()).enumerate() {
        // The highest digit is for a value that was not seen in fit.
        let base = values.len() as i64 + 1;
        combinations = combinations.checked_mul(base).ok_or_else(|| {
            Error::Limit("the columns of task have more combinations than ONNX can number; fit a model with fewer of them".into())
        })?;
        for (key, id) in keys.iter_mut().zip(&ids) {
            *key = *key * base + position_among(values, &id[at]).unwrap_or(values.len()) as i64;
        }
        let shifted = graph.op("Mul", &[key_of_row, graph.scalar(base)]);
        let digit = look_up_ids(graph, column, values, known.id_columns()[at].kind);
        key_of_row = graph.op("Add", &[shifted, digit]);
    }
    let positions = (0..ids.len() as i64).collect();
    Ok(graph.look_up(key_of_row, Attribute::of_integers("keys_int64s", keys), positions, ids.len()))
}
