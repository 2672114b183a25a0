//! What the kinds of column share in writing their features as an ONNX graph. Numbers come in double precision, and
//! features leave in single.

use crate::onnx::graph::{Graph, Value};
use crate::onnx::proto::Type;

/// How a graph takes the cells of a column.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum GraphInput {
    /// As so many columns of the input `X`.
    Numbers(usize),
    /// As one column of the input `categories`.
    Name,
    /// Not at all, since the column is left out.
    Nothing,
    /// No operator can read such cells. It holds what they are, in words.
    Unreadable(&'static str),
}

/// The features of one column in a graph.
#[derive(Default)]
pub struct Exported {
    /// The dense ones, but for those of its [elements](super::Kind::elements).
    pub dense: Option<Value>,
    pub sparse: Option<ExportedSparse>,
}

/// The sparse features of one column in a graph.
#[derive(Clone, Copy)]
pub enum ExportedSparse {
    /// Each row's position among the levels. The first `dense` levels have no sparse feature, and the next `count` have one each.
    Levels { positions: Value, dense: usize, count: usize },
    /// The `count` features themselves.
    Values { values: Value, count: usize },
}

/// False for NaN.
pub fn is_within(graph: &Graph, values: Value, [least, most]: [Value; 2]) -> Value {
    graph.op("And", &[graph.op("GreaterOrEqual", &[values, least]), graph.op("LessOrEqual", &[values, most])])
}

pub fn or_zero(graph: &Graph, is_kept: Value, features: Value) -> Value {
    graph.op("Where", &[is_kept, features, graph.scalar(0f32)])
}

/// `[not is_kept] − shares`.
pub fn gap_marks(graph: &Graph, is_kept: Value, shares: &[f32]) -> Value {
    graph.op("Sub", &[graph.cast(graph.op("Not", &[is_kept]), Type::Float), graph.vector(shares)])
}

/// `(values − centre) · factor`, in single precision.
pub fn scaled(graph: &Graph, values: Value, centre: Value, factor: Value) -> Value {
    graph.cast(graph.op("Mul", &[graph.op("Sub", &[values, centre]), factor]), Type::Float)
}

/// Past `limit`, `limit · (1 + ln(|value| / limit))` with the value's sign.
pub fn softly_limited(graph: &Graph, values: Value, limit: Value) -> Value {
    let size = graph.op("Abs", &[values]);
    let excess = graph.op("Log", &[graph.op("Max", &[graph.op("Div", &[size, limit]), graph.scalar(1f32)])]);
    let limited = graph.op("Add", &[graph.op("Min", &[size, limit]), graph.op("Mul", &[limit, excess])]);
    graph.op("Mul", &[graph.op("Sign", &[values]), limited])
}
