//! The features of plain numbers in an ONNX graph. Each step mirrors one of [`NumberCode::write`].

use super::distribution::SENTINELS;
use super::export::{self, gap_marks, is_within, or_zero, scaled};
use super::long_tail::LongTail;
use super::odd_values::OddCode;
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
    let has_odd = numbers.iter().any(|number| number.code.odd.is_some());
    let odd = has_odd.then(|| OddParts::new(graph, values, is_kept, numbers));
    let places = odd.as_ref().map_or(values, |odd| odd.places);
    let linear = scaled(graph, places, each(&|code| code.centre), each(&|code| code.factor));
    let limited = export::softly_limited(graph, linear, graph.cast(each(&|code| code.limit), Type::Float));
    let largest = NumberCode::LARGEST as f32;
    let clipped = graph.op("Clip", &[limited, graph.scalar(-largest), graph.scalar(largest)]);

    let take =
        |all: Value, some: &[usize]| graph.across("Gather", &[all, graph.indices(some.iter().copied())]);
    let kept = |features: Value, columns: &dyn Fn(Value) -> Value| {
        let features = or_zero(graph, columns(is_kept), features);
        odd.as_ref().map_or(features, |odd| graph.op("Mul", &[features, columns(odd.kept_shares)]))
    };
    let mut blocks = vec![(kept(clipped, &|all| all), numbers.iter().map(|number| number.feature).collect())];
    let (with_tails, tails): (Vec<usize>, Vec<LongTail>) =
        numbers.iter().enumerate().filter_map(|(at, number)| Some((at, number.code.tail?))).unzip();
    if !tails.is_empty() {
        let features = export_tails(graph, take(places, &with_tails), &tails);
        let positions = with_tails.iter().map(|&at| numbers[at].feature + 1).collect();
        blocks.push((kept(features, &|all| take(all, &with_tails)), positions));
    }
    if let Some(odd) = &odd {
        let with_odd: Vec<usize> = (0..numbers.len()).filter(|&at| numbers[at].code.odd.is_some()).collect();
        for (offset, features) in odd.features.into_iter().enumerate() {
            let position = |&at: &usize| numbers[at].feature + numbers[at].code.place_width() + offset;
            blocks.push((take(features, &with_odd), with_odd.iter().map(position).collect()));
        }
    }
    let (marked, shares): (Vec<usize>, Vec<f32>) =
        numbers.iter().enumerate().filter_map(|(at, number)| Some((at, number.code.missing_share?))).unzip();
    if !shares.is_empty() {
        let is_no_gap = odd.as_ref().map_or(is_kept, |odd| odd.is_no_gap);
        let positions = marked.iter().map(|&at| numbers[at].feature + numbers[at].code.width() - 1).collect();
        blocks.push((gap_marks(graph, take(is_no_gap, &marked), &shares), positions));
    }
    blocks
}

/// What [`OddCode`] makes of each number. One without such a code passes through.
struct OddParts {
    places: Value,
    kept_shares: Value,
    is_no_gap: Value,
    features: [Value; OddCode::WIDTH],
}

impl OddParts {
    /// Given the `values` of these `numbers`, and whether each `has_place`.
    fn new(graph: &Graph, values: Value, has_place: Value, numbers: &[GraphNumber<'_>]) -> Self {
        let none = OddCode { edges: NumberCode::UNBOUNDED, ramp: 1.0, unit: 1.0, share: 0.0, belief: 1.0 };
        let codes = || numbers.iter().map(|number| number.code.odd.unwrap_or(none));
        let doubles = |value: fn(OddCode) -> f64| graph.vector(&codes().map(value).collect::<Vec<_>>());
        let singles = |value: fn(OddCode) -> f32| graph.vector(&codes().map(value).collect::<Vec<_>>());
        let bounded = |values: Value, [least, most]: [Value; 2]| {
            let raised = graph.op("Where", &[graph.op("Less", &[values, least]), least, values]);
            graph.op("Where", &[graph.op("Greater", &[values, most]), most, raised])
        };
        let places = bounded(values, [doubles(|odd| odd.edges[0]), doubles(|odd| odd.edges[1])]);
        let past = graph.op("Sub", &[values, places]);
        let in_units = |unit: Value, most: f64| {
            let ratios = graph.op("Div", &[past, unit]);
            graph.cast(bounded(ratios, [graph.scalar(-most), graph.scalar(most)]), Type::Float)
        };

        let is_given = is_within(graph, values, NumberCode::UNBOUNDED.map(|bound| graph.scalar(bound)));
        let ramped = graph.op("Abs", &[in_units(doubles(|odd| odd.ramp), 1.0)]);
        let marks = graph.op("Where", &[has_place, ramped, graph.cast(is_given, Type::Float)]);
        let excess = or_zero(graph, is_given, in_units(doubles(|odd| odd.unit), OddCode::MAX_EXCESS));
        let centred = graph.op("Sub", &[marks, singles(|odd| odd.share)]);
        let sizes = singles(|odd| odd.size());
        let doubts = graph.op("Mul", &[marks, singles(|odd| 1.0 - odd.belief)]);
        let is_marked: Vec<bool> = numbers.iter().map(|number| number.code.odd.is_some()).collect();
        Self {
            places,
            kept_shares: graph.op("Sub", &[graph.scalar(1f32), doubts]),
            is_no_gap: graph.op("Or", &[has_place, graph.op("And", &[is_given, graph.vector(&is_marked)])]),
            features: [excess, centred].map(|features| graph.op("Mul", &[features, sizes])),
        }
    }
}

/// [`LongTail::apply`] on each column of `values`.
fn export_tails(graph: &Graph, values: Value, tails: &[LongTail]) -> Value {
    let each = |value: fn(&LongTail) -> f64| graph.vector(&tails.iter().map(value).collect::<Vec<_>>());
    let distance = scaled(graph, values, each(|tail| tail.knee), each(|tail| tail.unit.recip()));
    let size = graph.op("Log", &[graph.op("Add", &[graph.op("Abs", &[distance]), graph.scalar(1f32)])]);
    let shaped = graph.cast(graph.op("Mul", &[graph.op("Sign", &[distance]), size]), Type::Double);
    scaled(graph, shaped, each(|tail| tail.centre), each(|tail| tail.factor))
}
