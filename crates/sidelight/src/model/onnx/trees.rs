//! A forest as operators. All rows walk down all trees together, a level at a time.
//!
//! ONNX's own tree operator tests for a set of levels only from version 5 of its domain, which few runtimes have.

use super::graph::{Graph, Value};
use super::proto::{Attribute, Type};
use crate::trees::{Bins, Forest, GAP, Source};

/// The outputs of `forest` on `rows` of features.
pub fn forest(graph: &Graph, rows: Value, forest: &Forest) -> Value {
    let wide = |values: &[u32]| graph.indices(values.iter().map(|&value| value as usize));
    let columns = wide(&forest.columns);
    let children = wide(&forest.children);
    let masks = graph.vector(&forest.masks);
    let first = graph.cast(graph.across("Gather", &[rows, graph.indices([0])]), Type::Boolean);
    let zeros = graph.cast(graph.op("Xor", &[first, first]), Type::Integer);
    let mut nodes = graph.op("Add", &[zeros, wide(&forest.roots)]);
    let bins = bins(graph, rows, &forest.bins, zeros);
    for _ in 0..forest.depth() {
        let of_node = |table: Value| graph.op("Gather", &[table, nodes]);
        let bin = graph.cast(graph.across("GatherElements", &[bins, of_node(columns)]), Type::Unsigned);
        let shifted =
            graph.op_with("BitShift", &[of_node(masks), bin], vec![Attribute::of_text("direction", "RIGHT")]);
        let step = graph.cast(graph.op("Mod", &[shifted, graph.scalar(2u64)]), Type::Integer);
        nodes = graph.op("Add", &[of_node(children), step]);
    }
    let values = graph.op("Gather", &[graph.matrix(&forest.values), nodes]);
    let sums =
        graph.op_with("ReduceSum", &[values, graph.indices([1])], vec![Attribute::of_integer("keepdims", 0)]);
    graph.op("Add", &[sums, graph.vector(&forest.bias)])
}

/// Each row's bin in each column, and last its one of the `zeros`.
fn bins(graph: &Graph, rows: Value, bins: &Bins, zeros: Value) -> Value {
    let gap = graph.scalar(i64::from(GAP));
    let features = |range| graph.across("Gather", &[rows, graph.indices(range)]);
    let of_column = |(column, &Source { feature, levels, mark, .. }): (usize, &Source)| {
        if levels > 0 {
            let own = features(feature..feature + levels);
            let level = graph.op("Min", &[graph.across("ArgMax", &[own]), graph.scalar(i64::from(GAP) - 1)]);
            let largest = graph.op_with("ReduceMax", &[own], vec![Attribute::of_integers("axes", [1])]);
            return graph.op("Where", &[graph.op("Greater", &[largest, graph.scalar(0f32)]), level, gap]);
        }
        let edges = graph.vector(&[bins.edges_of(column), &[f32::MAX]].concat());
        let passed = graph.cast(graph.op("Greater", &[features(feature..feature + 1), edges]), Type::Integer);
        let bin = graph.op("ReduceSum", &[passed, graph.indices([1])]);
        mark.map_or(bin, |(mark, above)| {
            graph.op(
                "Where",
                &[graph.op("Greater", &[features(mark..mark + 1), graph.scalar(above)]), gap, bin],
            )
        })
    };
    graph.across("Concat", &bins.sources.iter().enumerate().map(of_column).chain([zeros]).collect::<Vec<_>>())
}
