//! The graph's outputs.

use std::str::FromStr;

use super::graph::{Graph, Value};
use super::proto::{Attribute, Type};
use crate::data::{TargetCoding, ValueKind};
use crate::likelihood::{HEADROOM, Link, MeanMap, Tweedie, tweedie};

/// Adds `label` and `probabilities`, or `prediction`, from `rows × outputs` scores. The probabilities are in
/// this `order` of the classes, or else as NumPy sorts them. Each name gets this `prefix`.
pub fn answer(graph: &Graph, scores: Value, coding: &TargetCoding, order: Option<&[usize]>, prefix: &str) {
    let named = |name: &str| format!("{prefix}{name}");
    let link = coding.likelihood().link();
    let Some((classes, kind)) = coding.classes() else {
        let scores = graph.cast(graph.reshape_rows(scores, &[]), Type::Double);
        return graph.output(&named("prediction"), numbers(graph, scores, coding), Type::Double, &[]);
    };
    let along_rows = vec![Attribute::of_integer("axis", 1), Attribute::of_integer("keepdims", 0)];
    let favoured = match coding {
        TargetCoding::Classes { favours: Some(favours), .. } => {
            graph.op("Add", &[scores, graph.vector(&favours.offsets)])
        }
        _ => scores,
    };
    let best = graph.op_with("ArgMax", &[favoured], along_rows);
    let (labels, element) = labels(graph, classes, kind);
    graph.output(&named("label"), graph.op("Gather", &[labels, best]), element, &[]);
    let mut sorted: Vec<usize> = (0..classes.len()).collect();
    if kind == ValueKind::Text {
        sorted.sort_by_key(|&class| &classes[class]);
    }
    let order = order.unwrap_or(&sorted);
    let scores = graph.across("Gather", &[scores, graph.indices(order.iter().copied())]);
    graph.output(&named("probabilities"), means(graph, scores, link), Type::Float, &[classes.len()]);
    graph.note(&named("classes"), order.iter().map(|&class| classes[class].as_str()).collect());
}

/// As [`TargetCoding::number`] has it.
fn numbers(graph: &Graph, scores: Value, coding: &TargetCoding) -> Value {
    let with = |operator: &str, value: Value, number: f64| graph.op(operator, &[value, graph.scalar(number)]);
    let TargetCoding::Amounts {
        mean,
        likelihood: Tweedie { shift, centre, scale, limit, .. },
        map: MeanMap { intercept, slope, bend },
        ..
    } = *coding
    else {
        let units = coding.units();
        let numbers = with("Add", with("Mul", scores, units.scale), units.mean);
        return units.floor.map_or(numbers, |floor| kept_positive(graph, numbers, floor));
    };
    let terms = bend.map_or(scores, |bend| {
        let logs = with("Min", with("Add", with("Mul", scores, scale), centre), -tweedie::LEAST_LOG);
        let amounts = with("Sub", graph.op("Exp", &[logs]), shift);
        let root = graph.op("Sqrt", &[with("Add", graph.op("Mul", &[amounts, amounts]), 4.0 * bend * bend)]);
        graph.op("Log", &[with("Mul", graph.op("Add", &[amounts, root]), 0.5)])
    });
    let logs = with("Max", with("Add", with("Mul", terms, slope), intercept), tweedie::LEAST_LOG);
    let past = with("Div", with("Max", with("Sub", logs, limit), 0.0), HEADROOM);
    let used = with("Mul", graph.op("Tanh", &[past]), HEADROOM);
    with("Mul", graph.op("Exp", &[graph.op("Add", &[with("Min", logs, limit), used])]), mean)
}

/// As [`Link::means`] has it.
fn means(graph: &Graph, scores: Value, link: Link) -> Value {
    match link {
        Link::Identity => scores,
        Link::Logit => graph.across("Softmax", &[scores]),
    }
}

/// As [`Units::kept_positive`](crate::data::Units::kept_positive) has it.
fn kept_positive(graph: &Graph, numbers: Value, knee: f64) -> Value {
    let rest = graph.op(
        "Max",
        &[graph.op("Sub", &[graph.scalar(2.0 * knee), numbers]), graph.scalar(knee.max(f64::MIN_POSITIVE))],
    );
    let below = graph.op("Div", &[graph.scalar(knee * knee), rest]);
    graph.op("Max", &[numbers, below])
}

/// The classes in the type that they came in.
fn labels(graph: &Graph, classes: &[String], kind: ValueKind) -> (Value, Type) {
    let typed = match kind {
        ValueKind::Text | ValueKind::Date => None,
        ValueKind::Integer => parsed::<i64>(classes).map(|values| (graph.vector(&values), Type::Integer)),
        ValueKind::Float => parsed::<f64>(classes).map(|values| (graph.vector(&values), Type::Double)),
        ValueKind::Boolean => parsed::<bool>(classes).map(|values| (graph.vector(&values), Type::Boolean)),
    };
    typed.unwrap_or_else(|| (graph.vector(classes), Type::Text))
}

/// The values of these names, if each has one.
pub fn parsed<T: FromStr>(names: &[String]) -> Option<Vec<T>> {
    names.iter().map(|name| name.parse().ok()).collect()
}
