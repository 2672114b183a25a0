//! Columns of numbers and of dates as features. They come in double precision, and leave in single.

use std::f64::consts::TAU;

use super::columns::Block;
use super::graph::{Graph, Value};
use super::proto::Type;
use crate::features::{DateCode, LongTail, NumberCode, SENTINELS, SparseCode};

/// A column's place in the input, its code, and the position of its first feature.
type Placed<'a> = (usize, &'a NumberCode, usize);

fn each(graph: &Graph, columns: &[Placed<'_>], value: impl Fn(&NumberCode) -> f64) -> Value {
    graph.vector(&columns.iter().map(|column| value(column.1)).collect::<Vec<_>>())
}

/// False for NaN.
fn is_within(graph: &Graph, values: Value, [least, most]: [Value; 2]) -> Value {
    graph.op("And", &[graph.op("GreaterOrEqual", &[values, least]), graph.op("LessOrEqual", &[values, most])])
}

fn or_zero(graph: &Graph, is_kept: Value, features: Value) -> Value {
    graph.op("Where", &[is_kept, features, graph.scalar(0f32)])
}

/// `[not is_kept] − shares`.
fn gap_marks(graph: &Graph, is_kept: Value, shares: &[f32]) -> Value {
    graph.op("Sub", &[graph.cast(graph.op("Not", &[is_kept]), Type::Float), graph.vector(shares)])
}

/// `(values − centre) · factor`, in single precision.
fn scaled(graph: &Graph, values: Value, centre: Value, factor: Value) -> Value {
    graph.cast(graph.op("Mul", &[graph.op("Sub", &[values, centre]), factor]), Type::Float)
}

/// Past `limit`, `limit · (1 + ln(|value| / limit))` with the value's sign.
fn softly_limited(graph: &Graph, values: Value, limit: Value) -> Value {
    let size = graph.op("Abs", &[values]);
    let excess = graph.op("Log", &[graph.op("Max", &[graph.op("Div", &[size, limit]), graph.scalar(1f32)])]);
    let limited = graph.op("Add", &[graph.op("Min", &[size, limit]), graph.op("Mul", &[limit, excess])]);
    graph.op("Mul", &[graph.op("Sign", &[values]), limited])
}

/// How a wild value is read, in a column that had none in fit.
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

/// The features of these `columns` of `given`.
pub fn numbers(graph: &Graph, given: Value, columns: &[Placed<'_>], wild: WildValues) -> Vec<Block> {
    if columns.is_empty() {
        return Vec::new();
    }
    let mut values = graph.across("Gather", &[given, graph.indices(columns.iter().map(|column| column.0))]);
    let is_number = is_no_sentinel(graph, values);
    let bounds = [0, 1].map(|end| each(graph, columns, |code| code.bounds[end]));
    if wild == WildValues::Extremes {
        let had_none: Vec<bool> = columns.iter().map(|column| !column.1.had_wild).collect();
        let may_move = graph.op("And", &[is_number, graph.vector(&had_none)]);
        for (comparison, bound) in ["Less", "Greater"].into_iter().zip(bounds) {
            let moves = graph.op("And", &[may_move, graph.op(comparison, &[values, bound])]);
            values = graph.op("Where", &[moves, bound, values]);
        }
    }
    let mut is_kept = is_within(graph, values, bounds);
    if columns.iter().any(|column| column.1.usual != NumberCode::UNBOUNDED) {
        let is_usual =
            is_within(graph, values, [0, 1].map(|end| each(graph, columns, |code| code.usual[end])));
        is_kept = graph.op("And", &[is_kept, graph.op("Or", &[is_usual, is_number])]);
    }
    let linear = scaled(
        graph,
        values,
        each(graph, columns, |code| code.centre),
        each(graph, columns, |code| code.factor),
    );
    let limited =
        softly_limited(graph, linear, graph.cast(each(graph, columns, |code| code.limit), Type::Float));
    let largest = NumberCode::LARGEST as f32;
    let clipped = graph.op("Clip", &[limited, graph.scalar(-largest), graph.scalar(largest)]);
    let mut blocks =
        vec![(or_zero(graph, is_kept, clipped), columns.iter().map(|column| column.2).collect())];

    let of =
        |all: Value, places: &[usize]| graph.across("Gather", &[all, graph.indices(places.iter().copied())]);
    let (places, tails): (Vec<usize>, Vec<LongTail>) =
        columns.iter().enumerate().filter_map(|(at, column)| Some((at, column.1.tail?))).unzip();
    if !tails.is_empty() {
        let each = |value: fn(&LongTail) -> f64| graph.vector(&tails.iter().map(value).collect::<Vec<_>>());
        let distance =
            scaled(graph, of(values, &places), each(|tail| tail.knee), each(|tail| tail.unit.recip()));
        let size = graph.op("Log", &[graph.op("Add", &[graph.op("Abs", &[distance]), graph.scalar(1f32)])]);
        let shaped = graph.cast(graph.op("Mul", &[graph.op("Sign", &[distance]), size]), Type::Double);
        let features = scaled(graph, shaped, each(|tail| tail.centre), each(|tail| tail.factor));
        blocks.push((
            or_zero(graph, of(is_kept, &places), features),
            places.iter().map(|&at| columns[at].2 + 1).collect(),
        ));
    }
    let (places, shares): (Vec<usize>, Vec<f32>) =
        columns.iter().enumerate().filter_map(|(at, column)| Some((at, column.1.missing_share?))).unzip();
    if !shares.is_empty() {
        let last = |&at: &usize| columns[at].2 + columns[at].1.width() - 1;
        blocks.push((gap_marks(graph, of(is_kept, &places), &shares), places.iter().map(last).collect()));
    }
    blocks
}

/// The features of one column of `days`.
pub fn date(graph: &Graph, days: Value, code: &DateCode) -> Value {
    let is_kept = is_within(graph, days, code.bounds.map(|bound| graph.scalar(bound)));
    let within =
        graph.op("Min", &[graph.op("Max", &[days, graph.scalar(code.span[0])]), graph.scalar(code.span[1])]);
    let beyond = graph.op("Tanh", &[scaled(graph, days, within, graph.scalar(code.allowance().recip()))]);
    let gain = graph.op("Mul", &[beyond, graph.scalar((code.allowance() * code.factor) as f32)]);
    let mut parts = vec![
        graph.op("Add", &[scaled(graph, within, graph.scalar(code.centre), graph.scalar(code.factor)), gain]),
    ];

    // What is left of a whole number of periods, from 0 up to 1.
    let turn = |days: Value, period: f64| {
        let fraction = |values: Value| {
            graph.op_with(
                "Mod",
                &[values, graph.scalar(1f64)],
                vec![super::proto::Attribute::of_integer("fmod", 1)],
            )
        };
        fraction(
            graph.op("Add", &[fraction(graph.op("Div", &[days, graph.scalar(period)])), graph.scalar(1f64)]),
        )
    };
    let waves = |period: f64| {
        let [harmonics, amplitudes, phases] =
            [0, 1, 2].map(|part| graph.vector(&DateCode::WAVES.map(|wave| wave[part] as f32)));
        let turns = graph
            .op("Add", &[graph.op("Mul", &[graph.cast(turn(days, period), Type::Float), harmonics]), phases]);
        graph
            .op("Mul", &[graph.op("Sin", &[graph.op("Mul", &[turns, graph.scalar(TAU as f32)])]), amplitudes])
    };
    parts.extend(code.season.then(|| waves(DateCode::YEAR)));
    if code.weekday {
        // Noon is safe from rounding.
        let noon = graph.op("Add", &[graph.op("Sub", &[days, turn(days, 1.0)]), graph.scalar(0.5f64)]);
        let day = graph.cast(graph.op("Mul", &[turn(noon, 7.0), graph.scalar(7f64)]), Type::Integer);
        parts.push(graph.cast(graph.op("Equal", &[day, graph.indices(0..7)]), Type::Float));
    }
    parts.extend(code.hour.then(|| waves(1.0)));
    let centred =
        graph.op("Sub", &[graph.across("Concat", &parts), graph.vector(&[&[0.0], &code.means[..]].concat())]);
    let mark = code.missing_share.map(|share| gap_marks(graph, is_kept, &[share]));
    graph.across("Concat", &[or_zero(graph, is_kept, centred)].into_iter().chain(mark).collect::<Vec<_>>())
}

/// The sparse features of a table that is `given` dense.
pub fn sparse_values(graph: &Graph, given: Value, code: &SparseCode) -> Value {
    let used =
        graph.across("Gather", &[given, graph.indices(code.used.iter().map(|&column| column as usize))]);
    let values = graph.op("Mul", &[graph.cast(used, Type::Float), graph.vector(&code.factors)]);
    let [limit, wild] = SparseCode::LIMITS.map(|limit| graph.scalar(limit as f32));
    or_zero(
        graph,
        graph.op("LessOrEqual", &[graph.op("Abs", &[values]), wild]),
        softly_limited(graph, values, limit),
    )
}
