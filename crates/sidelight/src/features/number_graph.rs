//! The features of plain numbers in an ONNX graph. Each step mirrors one of [`NumberCode::write`].

use super::distribution::SENTINELS;
use super::export::{self, gap_marks, is_within, or_zero, scaled};
use super::long_tail::LongTail;
use super::{Kind, NumberCode};
use crate::onnx::graph::{Graph, Value};
use crate::onnx::proto::Type;

/// How a graph reads a wild value, in a column that had none in fit.
#[derive(Clone, Copy, PartialEq)]
pub enum WildValues {
    Gaps,
    /// As the last value that is not wild.
    Extremes,
}

/// Whether each value is none of the sentinels.
fn is_no_sentinel(graph: &Graph, values: Value) -> Value {
    let size = graph.op("Abs", &[graph.cast(values, Type::Float)]);
    let mut is_number = graph.scalar(true);
    for sentinel in SENTINELS {
        let differs = graph.op("Not", &[graph.op("Equal", &[size, graph.scalar(sentinel)])]);
        is_number = graph.op("And", &[is_number, differs]);
    }
    is_number
}

/// One number among the inputs of a graph.
pub struct GraphNumber<'a> {
    pub code: &'a NumberCode,
    /// Its column in the input.
    pub place: usize,
    /// The position of its first feature.
    pub feature: usize,
}

/// Some features of a graph side by side, with the position of each among all.
pub type Block = (Value, Vec<usize>);

/// The features of these `numbers` in the input `given`. One set of operators serves them all, since an image has thousands.
pub fn export_numbers(
    graph: &Graph,
    given: Value,
    numbers: &[GraphNumber<'_>],
    wild: WildValues,
) -> Vec<Block> {
    let each = |value: &dyn Fn(&NumberCode) -> f64| {
        graph.vector(&numbers.iter().map(|number| value(number.code)).collect::<Vec<_>>())
    };
    let mut values =
        graph.across("Gather", &[given, graph.indices(numbers.iter().map(|number| number.place))]);
    let is_number = is_no_sentinel(graph, values);
    let bounds = [0, 1].map(|end| each(&|code| code.bounds[end]));
    if wild == WildValues::Extremes {
        let had_none: Vec<bool> = numbers.iter().map(|number| !number.code.had_wild).collect();
        let may_move = graph.op("And", &[is_number, graph.vector(&had_none)]);
        for (comparison, bound) in ["Less", "Greater"].into_iter().zip(bounds) {
            let moves = graph.op("And", &[may_move, graph.op(comparison, &[values, bound])]);
            values = graph.op("Where", &[moves, bound, values]);
        }
    }
    let mut is_kept = is_within(graph, values, bounds);
    if numbers.iter().any(|number| number.code.usual != NumberCode::UNBOUNDED) {
        let is_usual = is_within(graph, values, [0, 1].map(|end| each(&|code| code.usual[end])));
        is_kept = graph.op("And", &[is_kept, graph.op("Or", &[is_usual, is_number])]);
    }
    let linear = scaled(graph, values, each(&|code| code.centre), each(&|code| code.factor));
    let limited = export::softly_limited(graph, linear, graph.cast(each(&|code| code.limit), Type::Float));
    let largest = NumberCode::LARGEST as f32;
    let clipped = graph.op("Clip", &[limited, graph.scalar(-largest), graph.scalar(largest)]);
    let mut blocks =
        vec![(or_zero(graph, is_kept, clipped), numbers.iter().map(|number| number.feature).collect())];

    let take =
        |all: Value, some: &[usize]| graph.across("Gather", &[all, graph.indices(some.iter().copied())]);
    let (with_tails, tails): (Vec<usize>, Vec<LongTail>) =
        numbers.iter().enumerate().filter_map(|(at, number)| Some((at, number.code.tail?))).unzip();
    if !tails.is_empty() {
        let features = export_tails(graph, take(values, &with_tails), &tails);
        let positions = with_tails.iter().map(|&at| numbers[at].feature + 1).collect();
        blocks.push((or_zero(graph, take(is_kept, &with_tails), features), positions));
    }
    let (marked, shares): (Vec<usize>, Vec<f32>) =
        numbers.iter().enumerate().filter_map(|(at, number)| Some((at, number.code.missing_share?))).unzip();
    if !shares.is_empty() {
        let positions = marked.iter().map(|&at| numbers[at].feature + numbers[at].code.width() - 1).collect();
        blocks.push((gap_marks(graph, take(is_kept, &marked), &shares), positions));
    }
    blocks
}

/// [`LongTail::apply`] on each column of `values`.
fn export_tails(graph: &Graph, values: Value, tails: &[LongTail]) -> Value {
    let each = |value: fn(&LongTail) -> f64| graph.vector(&tails.iter().map(value).collect::<Vec<_>>());
    let distance = scaled(graph, values, each(|tail| tail.knee), each(|tail| tail.unit.recip()));
    let size = graph.op("Log", &[graph.op("Add", &[graph.op("Abs", &[distance]), graph.scalar(1f32)])]);
    let shaped = graph.cast(graph.op("Mul", &[graph.op("Sign", &[distance]), size]), Type::Double);
    scaled(graph, shaped, each(|tail| tail.centre), each(|tail| tail.factor))
}
