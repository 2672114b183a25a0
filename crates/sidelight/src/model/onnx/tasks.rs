//! A model of many tasks as one graph: each row gathers its task's weights.

use super::graph::{Graph, Value, check_size};
use super::proto::{Attribute, Type};
use super::{answers, columns, encoder};
use crate::matrix::Matrix;
use crate::tasks::Part;
use crate::{Result, TaskModel, ValueKind};

/// Each row's scores. An id that was not seen in fit gets the pooled model.
pub fn scores(graph: &Graph, model: &TaskModel) -> Result<Value> {
    let (tutor, served) = (&model.tutor, &model.served);
    let (count, scores) = (served.assignments.tasks().len(), tutor.reader.scores());
    let encoded =
        encoder::encode(graph, &tutor.reader.encoder, columns::features(graph, &tutor.reader.preprocessor))?;
    let task = positions(graph, model);
    let mut terms = Vec::new();
    for (Part { basis, pooled }, heads) in tutor.parts.iter().zip(&served.heads) {
        let mut rows = encoded;
        if basis.features.centred {
            rows = graph.op("Sub", &[rows, graph.op("Gather", &[graph.matrix(&shifts(model)), task])]);
        }
        if basis.columns.len() < tutor.reader.width() {
            rows = graph.across("Gather", &[rows, graph.indices(basis.columns.clone())]);
        }
        rows = basis.projection.iter().fold(rows, |rows, projection| graph.affine(rows, projection));
        rows = basis
            .landmarks
            .iter()
            .fold(rows, |rows, marks| encoder::kernel(graph, rows, marks, basis.gamma, 0.0));

        // The pooled head comes first, and serves every task that has none of its own.
        check_size(4 * heads.size())?;
        let (mut table, mut places) = (pooled.values().to_vec(), Vec::with_capacity(count + 1));
        for head in (0..count).map(|task| heads.get(task)).chain([&[][..]]) {
            places.push(if head.is_empty() { 0 } else { table.len() / head.len() });
            table.extend_from_slice(head);
        }
        let (width, held) = (basis.width(), table.len() / pooled.values().len());
        let slopes: Vec<f32> = table.chunks(width + 1).flat_map(|head| &head[..width]).copied().collect();
        let intercepts: Vec<f32> = table.chunks(width + 1).map(|head| head[width]).collect();
        let place = graph.op("Gather", &[graph.indices(places), task]);
        let slopes = graph.op("Gather", &[graph.constant(&[held, scores, width], &slopes), place]);
        let products = graph.op("MatMul", &[slopes, graph.reshape_rows(rows, &[width, 1])]);
        terms.push(graph.reshape_rows(products, &[scores]));
        terms.push(graph.op("Gather", &[graph.constant(&[held, scores], &intercepts), place]));
    }
    let mut sum = graph.op("Sum", &terms);
    if tutor.reader.classifies() {
        let labelled = (0..count).map(|task| served.assignments.counts(task).1 > 0).chain([false]);
        let (sharpness, bias): (Vec<f32>, Vec<f32>) = labelled
            .map(|labelled| tutor.blend.calibration(labelled))
            .map(|own| (own.sharpness, own.bias))
            .unzip();
        let of_task = |values: &[f32]| graph.op("Gather", &[graph.constant(&[count + 1, 1], values), task]);
        sum = graph.op("Add", &[graph.op("Mul", &[sum, of_task(&sharpness)]), of_task(&bias)]);
        if scores == 1 {
            sum = graph.op("Mul", &[sum, graph.vector(&[0f32, 1.0])]);
        }
    }
    Ok(sum)
}

/// Each row's position among the tasks, or their count if it is not among them.
fn positions(graph: &Graph, model: &TaskModel) -> Value {
    let (ids, kind) = (model.assignments().tasks(), model.assignments().kind());
    let numbers = answers::parsed::<i64>(ids).filter(|_| kind != ValueKind::Text);
    let Some(numbers) = numbers else {
        return super::names::look_up(graph, graph.input("task", Type::Text, &[]), ids);
    };
    let (keys, positions) = (Attribute::of_integers("keys_int64s", numbers), (0..ids.len() as i64).collect());
    graph.look_up(graph.input("task", Type::Integer, &[]), keys, positions, ids.len())
}

/// What centring subtracts from each task's rows, and last, nothing.
fn shifts(model: &TaskModel) -> Matrix {
    let served = &model.served;
    let mut shifts = Matrix::zeros(served.assignments.tasks().len() + 1, model.tutor.reader.width());
    for task in 0..shifts.rows() - 1 {
        let shift = model.tutor.centring.shift(served.assignments.counts(task).0, served.kept.mean(task));
        shifts.row_mut(task).iter_mut().zip(shift).for_each(|(to, shift)| *to = shift);
    }
    shifts
}
