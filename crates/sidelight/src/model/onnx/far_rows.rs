//! Rows outside those of the fit, as [`Serving`](crate::model::Serving) revises them.
//!
//! The stops of such rows are stacked below the graph's rows, so that one pass through the model scores both. A batch with no
//! such row costs the model nothing more.

use std::ops::Range;

use super::graph::{Graph, Value};
use super::proto::{Attribute, Type};
use crate::features::Preprocessor;
use crate::likelihood::Extrapolation;
use crate::model::serving::continuation::{
    EDGE, FLAT, FULL_SLOPE, LAST_THIRD, MIDDLE, OTHER_SIDE, OUTER, STOPS, THIS_SIDE, run_from,
};
use crate::profile::{Edges, Extent, Garbling, Origin, Profile};

/// Rows for the model to score.
pub struct Stacked {
    /// The columns' own features.
    pub features: Value,
    /// For each, the position of the graph's row whose task and sparse features it has.
    pub sources: Value,
}

/// Arithmetic on `rows × columns` values in single precision. A reduction gives one column.
#[derive(Clone, Copy)]
struct Rows<'a>(&'a Graph);

impl Rows<'_> {
    fn of(self, operator: &str, left: Value, right: Value) -> Value {
        self.0.op(operator, &[left, right])
    }

    fn with(self, operator: &str, left: Value, right: f32) -> Value {
        self.of(operator, left, self.0.scalar(right))
    }

    fn over(self, numerator: f32, denominator: Value) -> Value {
        self.of("Div", self.0.scalar(numerator), denominator)
    }

    fn reduce(self, operator: &str, values: Value) -> Value {
        self.0.op_with(operator, &[values], vec![Attribute::of_integers("axes", [1])])
    }

    fn sum(self, values: Value) -> Value {
        self.of("ReduceSum", values, self.0.indices([1]))
    }

    fn dot(self, left: Value, right: Value) -> Value {
        self.sum(self.of("Mul", left, right))
    }

    fn squared_distance(self, features: Value, point: &[f32]) -> Value {
        self.reduce("ReduceSumSquare", self.of("Sub", features, self.0.vector(point)))
    }

    fn choose(self, condition: Value, chosen: Value, other: Value) -> Value {
        self.0.op("Where", &[condition, chosen, other])
    }
}

/// The logits of rows with these own `features`, given a way to `score` any rows.
pub fn revised_logits(
    graph: &Graph,
    features: Value,
    (profile, preprocessor): (&Profile, &Preprocessor),
    extrapolation: Extrapolation,
    score: impl FnOnce(Stacked) -> crate::Result<Value>,
) -> crate::Result<Value> {
    let rows = Rows(graph);
    let edges = profile.edges(preprocessor);
    let above_low = rows.of("Max", features, graph.vector(&edges.low));
    let edge = rows.of("Min", above_low, graph.vector(&edges.high));
    let excess = rows.of("Sub", features, edge);
    let half_ranges = graph.vector(&edges.half_ranges().collect::<Vec<_>>());
    let distances = rows.of("Div", graph.op("Abs", &[excess]), half_ranges);
    let distance = rows.reduce("ReduceMax", distances);
    let remoteness = remoteness(rows, features, profile);
    let mut is_outside = rows.with("Greater", distance, Edges::MARGIN);
    if profile.edges.is_none() {
        is_outside = rows.of("And", is_outside, rows.with("Greater", remoteness, 1.0));
    }

    let direction = rows.of("Div", excess, rows.with("Max", distance, Edges::MARGIN));
    let (own, at_stops) = score_with_stops(rows, features, [edge, direction], is_outside, score)?;
    if extrapolation == Extrapolation::Guarded {
        let gain = rows.of("Sub", own, at_stops[EDGE]);
        let has_turned_back = rows.with("Less", rows.of("Mul", trend(rows, &at_stops), gain), 0.0);
        return Ok(rows.choose(has_turned_back, at_stops[EDGE], own));
    }
    let logits = rows.choose(is_outside, continued(rows, &at_stops, distance), own);
    let garbling = Garbling::new(profile, &edges);
    let level = garbling_level(rows, features, distances, remoteness, profile, &garbling);
    Ok(damped(rows, logits, level))
}

/// Each row's own scores, and those at each stop on the line from its `edge` in its `direction`. A row that is not outside
/// has its own scores at every stop.
fn score_with_stops(
    rows: Rows<'_>,
    features: Value,
    [edge, direction]: [Value; 2],
    is_outside: Value,
    score: impl FnOnce(Stacked) -> crate::Result<Value>,
) -> crate::Result<(Value, Vec<Value>)> {
    let graph = rows.0;
    let down = |operator: &str, inputs: &[Value]| {
        graph.op_with(operator, inputs, vec![Attribute::of_integer("axis", 0)])
    };
    let count_before = |flags: Value| {
        graph.op_with("CumSum", &[flags, graph.scalar(0i64)], vec![Attribute::of_integer("exclusive", 1)])
    };
    let is_outside = graph.reshape_rows(is_outside, &[]);
    let outside = graph.cast(is_outside, Type::Integer);
    let ones = rows.of("Max", outside, graph.scalar(1i64));
    let positions = count_before(ones);

    let edge = down("Compress", &[edge, is_outside]);
    let direction = down("Compress", &[direction, is_outside]);
    let outside_positions = down("Compress", &[positions, is_outside]);
    let mut stacked = vec![features];
    let mut sources = vec![positions];
    for stop in STOPS {
        stacked.push(rows.of("Add", edge, rows.with("Mul", direction, stop)));
        sources.push(outside_positions);
    }
    let scores = score(Stacked { features: down("Concat", &stacked), sources: down("Concat", &sources) })?;

    // The first stops follow the graph's rows, the second ones follow those, and so on.
    let mut places = rows.of("Add", count_before(outside), graph.op("ReduceSum", &[ones]));
    let mut at_stops = Vec::new();
    for _ in STOPS {
        at_stops.push(rows.of("Gather", scores, rows.choose(is_outside, places, positions)));
        places = rows.of("Add", places, graph.op("ReduceSum", &[outside]));
    }
    Ok((rows.of("Gather", scores, positions), at_stops))
}

/// How the scores at the edge differ from their mean over these `stops`.
fn rise(rows: Rows<'_>, at_stops: &[Value], stops: Range<usize>) -> Value {
    let gains: Vec<Value> =
        at_stops[stops].iter().map(|&inner| rows.of("Sub", at_stops[EDGE], inner)).collect();
    rows.with("Div", rows.0.op("Sum", &gains), gains.len() as f32)
}

/// The direction in which the scores at the edge differ from those on both sides of the middle.
fn trend(rows: Rows<'_>, at_stops: &[Value]) -> Value {
    rows.of("Add", rise(rows, at_stops, THIS_SIDE), rise(rows, at_stops, OTHER_SIDE))
}

/// See [`of_classifier`](crate::model::serving::continuation::of_classifier).
fn continued(rows: Rows<'_>, at_stops: &[Value], distance: Value) -> Value {
    let centred = |&logits: &Value| rows.of("Sub", logits, rows.reduce("ReduceMean", logits));
    let logits: Vec<Value> = at_stops.iter().map(centred).collect();

    let trend = trend(rows, &logits);
    let mut start = logits[EDGE];
    for &other in &logits[OUTER] {
        let is_ahead = rows.of("Greater", rows.dot(trend, other), rows.dot(trend, start));
        start = rows.choose(is_ahead, other, start);
    }

    let slope = |stops: Range<usize>| rows.with("Div", rise(rows, &logits, stops.clone()), run_from(stops));
    let whole = slope(MIDDLE);
    let steepness = rows.with("Max", rows.dot(whole, whole), FLAT);
    let share_shown = |stops: Range<usize>| rows.of("Div", rows.dot(whole, slope(stops)), steepness);
    let shown = [share_shown(LAST_THIRD), share_shown(OTHER_SIDE)];
    let least = rows.with("Min", rows.with("Max", rows.0.op("Min", &shown), 0.0), 1.0);
    let most = rows.with("Max", rows.0.op("Max", &shown), 1.0);
    let ratio = rows.of("Div", least, most);
    let agreement = rows.of("Mul", least, rows.of("Mul", ratio, ratio));
    let shortfall = rows.over(FULL_SLOPE * FULL_SLOPE, rows.with("Max", distance, FULL_SLOPE));
    let followed = rows.of("Min", distance, rows.of("Sub", rows.0.scalar(2.0 * FULL_SLOPE), shortfall));
    rows.of("Add", start, rows.of("Mul", whole, rows.of("Mul", agreement, followed)))
}

/// See [`Extent::nearness`].
fn nearness(rows: Rows<'_>, features: Value, origin: &Origin) -> Value {
    let ratio = rows.over(origin.radius.powi(2), rows.squared_distance(features, &origin.features));
    rows.with("Min", ratio, Extent::AT_ORIGIN)
}

/// See [`Extent::remoteness`].
fn remoteness(rows: Rows<'_>, features: Value, profile: &Profile) -> Value {
    let distance = rows.squared_distance(features, &profile.background.centre);
    let in_radii = rows.with("Div", distance, profile.extent.radius.powi(2));
    match &profile.extent.origin {
        Some(origin) => rows.of("Max", in_radii, nearness(rows, features, origin)),
        None => in_radii,
    }
}

/// See [`Garbling::level`]. The `distances` are those of each feature from its edges.
fn garbling_level(
    rows: Rows<'_>,
    features: Value,
    distances: Value,
    remoteness: Value,
    profile: &Profile,
    garbling: &Garbling<'_>,
) -> Value {
    let graph = rows.0;
    let mut strays = rows.sum(rows.with("Min", distances, 1.0));
    if garbling.components.rows() > 0 {
        let offset = rows.of("Sub", features, graph.vector(&profile.background.centre));
        let along = rows.of("MatMul", offset, graph.matrix(&garbling.components.transposed()));
        let whole = rows.with("Max", rows.reduce("ReduceSumSquare", offset), f32::MIN_POSITIVE);
        let usual_share = rows.of("Div", rows.reduce("ReduceSumSquare", along), whole);
        strays = rows.of("Mul", strays, rows.of("Sub", graph.scalar(1f32), usual_share));
    }
    let ratio = rows.with("Div", strays, Garbling::STRAY_COLUMNS);
    let level = rows.of("Min", rows.of("Mul", ratio, ratio), remoteness);
    match garbling.origin {
        Some(origin) => rows.of("Max", level, nearness(rows, features, origin)),
        None => level,
    }
}

/// The `logits` times their [`Garbling::damping`].
fn damped(rows: Rows<'_>, logits: Value, level: Value) -> Value {
    // Up to level 1 this divides by 0, and so allows any range.
    let allowed = rows.over(Garbling::LOGIT_RANGE, rows.with("Max", rows.with("Sub", level, 1.0), 0.0));
    let allowed = rows.with("Max", allowed, Garbling::MIN_LOGIT_RANGE);
    let range = rows.of("Sub", rows.reduce("ReduceMax", logits), rows.reduce("ReduceMin", logits));
    rows.of("Div", logits, rows.with("Add", rows.of("Div", range, allowed), 1.0))
}
