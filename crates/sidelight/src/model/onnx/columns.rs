//! The graph's inputs, and the preprocessing that makes features of them.

use serde_json::json;

use super::graph::{Graph, Value};
use super::proto::Type;
use crate::ImageShape;
use crate::features::{Code, Preprocessor};

/// The columns of one input, and the features that they become.
#[derive(Default)]
struct Columns {
    /// Their positions in the table seen in fit.
    positions: Vec<usize>,
    blocks: Vec<Value>,
    /// For each column of the blocks side by side, its position among the features.
    features: Vec<usize>,
}

/// Adds the inputs `X` and `categories`, as far as the model has such columns. Returns the features.
pub fn features(graph: &Graph, preprocessor: &Preprocessor) -> Value {
    let parts = [("X", numbers(graph, preprocessor)), ("categories", categories(graph, preprocessor))];
    let (mut blocks, mut features) = (Vec::new(), Vec::new());
    for (input, columns) in parts {
        let name =
            |&position: &usize| preprocessor.names().map_or(json!(position), |names| json!(names[position]));
        if !columns.positions.is_empty() && preprocessor.image_shape().is_none() {
            graph.note(input, columns.positions.iter().map(name).collect());
        }
        blocks.extend(columns.blocks);
        features.extend(columns.features);
    }
    let joined = if let [only] = blocks[..] { only } else { graph.across("Concat", &blocks) };
    if features.is_sorted() {
        return joined;
    }
    let mut order: Vec<usize> = (0..features.len()).collect();
    order.sort_by_key(|&column| features[column]);
    graph.across("Gather", &[joined, graph.indices(order)])
}

fn numbers(graph: &Graph, preprocessor: &Preprocessor) -> Columns {
    let (mut columns, mut means, mut factors) = (Columns::default(), Vec::new(), Vec::new());
    let (mut marked, mut shares) = (Vec::new(), Vec::new());
    for (position, (code, span)) in preprocessor.codes().iter().zip(preprocessor.spans()).enumerate() {
        let &Code::Number { mean, factor, missing_share } = code else { continue };
        marked.extend(missing_share.map(|_| means.len()));
        shares.extend(missing_share);
        means.push(mean);
        factors.push(factor);
        columns.positions.push(position);
        columns.features.push(span.start);
    }
    if means.is_empty() {
        return columns;
    }
    // A table stays in double precision until it is centred: a time stamp would lose its seconds in single.
    let (given, scaled) = match preprocessor.image_shape() {
        None => {
            let given = graph.input("X", Type::Double, &[means.len()]);
            let centred = graph.op("Sub", &[given, graph.vector(&means)]);
            (given, graph.cast(graph.op("Mul", &[centred, graph.vector(&factors)]), Type::Float))
        }
        Some(ImageShape { height, width, channels }) => {
            let given = graph.across("Flatten", &[graph.input("X", Type::Float, &[height, width, channels])]);
            let single = |values: &[f64]| graph.vector(&values.iter().map(|&v| v as f32).collect::<Vec<_>>());
            (given, graph.op("Mul", &[graph.op("Sub", &[given, single(&means)]), single(&factors)]))
        }
    };
    let filled = graph.op("Where", &[graph.op("IsNaN", &[scaled]), graph.scalar(0f32), scaled]);
    let largest = Preprocessor::LARGEST as f32;
    columns.blocks.push(graph.op("Clip", &[filled, graph.scalar(-largest), graph.scalar(largest)]));
    if !marked.is_empty() {
        let values = graph.across("Gather", &[given, graph.indices(marked.iter().copied())]);
        let gaps = graph.cast(graph.op("IsNaN", &[graph.cast(values, Type::Float)]), Type::Float);
        columns.blocks.push(graph.op("Sub", &[gaps, graph.vector(&shares)]));
        marked.iter().for_each(|&column| columns.features.push(columns.features[column] + 1));
    }
    columns
}

fn categories(graph: &Graph, preprocessor: &Preprocessor) -> Columns {
    let mut columns = Columns::default();
    let count = preprocessor.codes().iter().filter(|code| matches!(code, Code::Categories { .. })).count();
    if count == 0 {
        return columns;
    }
    let given = graph.input("categories", Type::Text, &[count]);
    for (position, (code, span)) in preprocessor.codes().iter().zip(preprocessor.spans()).enumerate() {
        let Code::Categories { levels, shares } = code else { continue };
        let values = graph.across("Gather", &[given, graph.indices([columns.positions.len()])]);
        let level = super::names::look_up(graph, values, levels);
        let one_hot = graph.cast(graph.op("Equal", &[level, graph.indices(0..levels.len())]), Type::Float);
        let seen = graph.cast(graph.op("Less", &[level, graph.indices([levels.len()])]), Type::Float);
        columns.blocks.push(graph.op("Mul", &[graph.op("Sub", &[one_hot, graph.vector(shares)]), seen]));
        columns.positions.push(position);
        columns.features.extend(span);
    }
    columns
}
