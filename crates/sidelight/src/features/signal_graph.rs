//! The views of signals of one length, as ONNX operators. A signal here is `rows × channels × steps`, in single precision.

use std::f64::consts::TAU;

use super::export::{is_within, or_zero, softly_limited};
use super::{CurveViews, NumberCode};
use crate::matrix::Matrix;
use crate::onnx::graph::{Graph, Value};
use crate::onnx::proto::{Attribute, Type};
use crate::signal::{
    ChannelScale, Extractor, FeatureScale, Filters, RAMPS, Ramps, Signal, SignalViews, TAPS, hann,
    quantile_rank, segment_starts, stretches,
};

/// The features of `values`, which are `rows × (steps · channels)` in double precision; and for each row, whether it has any value.
pub fn export_views(graph: &Graph, views: &SignalViews, values: Value) -> (Value, Value) {
    let exporter = Exporter { graph, channels: views.channels.channels(), steps: views.steps };
    let is_number = is_within(graph, values, NumberCode::UNBOUNDED.map(|bound| graph.scalar(bound)));
    let has_any = exporter.reduced("ReduceMax", graph.cast(is_number, Type::Float), 1);
    let signal =
        exporter.without_gaps(exporter.scaled(values, &views.channels), exporter.by_channel(is_number));
    let normalised = exporter.normalised(signal);
    let mut parts = Vec::new();
    for view in &views.views {
        let own = if view.kind.is_normalised() { normalised } else { signal };
        parts.push(scaled_features(graph, exporter.extract(&view.extractor, own), &view.scale));
    }
    (graph.across("Concat", &parts), graph.cast(has_any, Type::Boolean))
}

/// The views of a curve, from the `features` of whole rows.
pub fn export_curve(graph: &Graph, CurveViews { steps, views }: &CurveViews, features: Value) -> Value {
    let positions = graph.indices(steps.features.iter().map(|&position| position as usize));
    let own = graph.cast(graph.across("Gather", &[features, positions]), Type::Double);
    let values =
        graph.op("Add", &[graph.op("Mul", &[own, graph.vector(&steps.units)]), graph.vector(&steps.centres)]);
    let is_gap = graph.op("Equal", &[own, graph.scalar(0f64)]);
    let (found, is_present) =
        export_views(graph, views, graph.op("Where", &[is_gap, graph.scalar(f64::NAN), values]));
    or_zero(graph, is_present, found)
}

fn scaled_features(graph: &Graph, mut features: Value, scale: &FeatureScale) -> Value {
    if let Some(units) = &scale.units {
        features = graph.op("Asinh", &[graph.op("Div", &[features, graph.vector(units)])]);
    }
    let centred = graph.op("Sub", &[features, graph.vector(&scale.centres)]);
    let standard = graph.op("Mul", &[centred, graph.vector(&scale.factors)]);
    let limited = softly_limited(graph, standard, graph.scalar(FeatureScale::LIMIT));
    graph.op("Mul", &[limited, graph.vector(&scale.weights)])
}

struct Exporter<'a> {
    graph: &'a Graph,
    channels: usize,
    steps: usize,
}

impl Exporter<'_> {
    /// An operator such as `ReduceMean` along one `axis`, which stays with length 1.
    fn reduced(&self, operator: &str, values: Value, axis: i64) -> Value {
        self.graph.op_with(operator, &[values], vec![Attribute::of_integers("axes", [axis])])
    }

    /// An operator along the last of three axes.
    fn along(&self, operator: &str, inputs: &[Value]) -> Value {
        self.graph.op_with(operator, inputs, vec![Attribute::of_integer("axis", 2)])
    }

    /// These `steps` of each series.
    fn take(&self, series: Value, steps: impl IntoIterator<Item = usize>) -> Value {
        self.along("Gather", &[series, self.graph.indices(steps)])
    }

    /// From values that go step by step.
    fn by_channel(&self, values: Value) -> Value {
        let by_step = self.graph.reshape_rows(values, &[self.steps, self.channels]);
        self.graph.op_with("Transpose", &[by_step], vec![Attribute::of_integers("perm", [0, 2, 1])])
    }

    fn scaled(&self, values: Value, scale: &ChannelScale) -> Value {
        let graph = self.graph;
        let [centres, factors] =
            [&scale.centres, &scale.factors].map(|own| graph.constant(&[self.channels, 1], own));
        let scaled = super::export::scaled(graph, self.by_channel(values), centres, factors);
        let largest = ChannelScale::LARGEST as f32;
        graph.op("Clip", &[scaled, graph.scalar(-largest), graph.scalar(largest)])
    }

    /// The `signal` with a straight line through each stretch that `is_present` denies.
    fn without_gaps(&self, signal: Value, is_present: Value) -> Value {
        let graph = self.graph;
        let last = self.steps - 1;
        let places = graph.vector(&(0..self.steps).map(|step| step as f32).collect::<Vec<_>>());
        // The nearest step with a value on each side, by looking twice as far in each round. They are past the ends if there is none.
        let mut before = graph.op("Where", &[is_present, places, graph.scalar(-1f32)]);
        let mut after = graph.op("Where", &[is_present, places, graph.scalar(self.steps as f32)]);
        for distance in (0..self.steps.next_power_of_two().ilog2()).map(|round| 1 << round) {
            before = graph.op("Max", &[before, self.shifted(before, distance)]);
            after = graph.op("Min", &[after, self.shifted(after, -distance)]);
        }
        let [first_place, last_place] = [0.0, last as f32].map(|place| graph.scalar(place));
        let start = graph.op("Where", &[graph.op("Less", &[before, first_place]), after, before]);
        let end = graph.op("Where", &[graph.op("Greater", &[after, last_place]), start, after]);
        let known = or_zero(graph, is_present, signal);
        let [from, to] = [start, end].map(|place| {
            let inside = graph.op("Clip", &[place, first_place, last_place]);
            self.along("GatherElements", &[known, graph.cast(inside, Type::Integer)])
        });
        let span = graph.op("Max", &[graph.op("Sub", &[end, start]), graph.scalar(1f32)]);
        let share = graph.op("Div", &[graph.op("Sub", &[places, start]), span]);
        graph.op("Add", &[from, graph.op("Mul", &[share, graph.op("Sub", &[to, from])])])
    }

    /// Each series moved later by a `distance`, with its ends repeated.
    fn shifted(&self, series: Value, distance: i64) -> Value {
        let graph = self.graph;
        let pads = graph.vector(&[0, 0, distance.max(0), 0, 0, (-distance).max(0)]);
        let padded = graph.op_with("Pad", &[series, pads], vec![Attribute::of_text("mode", "edge")]);
        let start = (-distance).max(0) as usize;
        self.slice(padded, 2, start..start + self.steps)
    }

    fn slice(&self, values: Value, axis: usize, range: std::ops::Range<usize>) -> Value {
        let [start, end, axis] = [range.start, range.end, axis].map(|index| self.graph.indices([index]));
        self.graph.op("Slice", &[values, start, end, axis])
    }

    fn centred(&self, values: Value, axis: i64) -> Value {
        self.graph.op("Sub", &[values, self.reduced("ReduceMean", values, axis)])
    }

    fn normalised(&self, signal: Value) -> Value {
        let graph = self.graph;
        let centred = self.centred(signal, 2);
        let variance = self.reduced("ReduceMean", graph.op("Mul", &[centred, centred]), 2);
        let deviation = graph.op("Add", &[graph.op("Sqrt", &[variance]), graph.scalar(Signal::FLAT)]);
        graph.op("Div", &[centred, deviation])
    }

    fn differences(&self, signal: Value) -> Value {
        self.graph.op("Sub", &[signal, self.shifted(signal, 1)])
    }

    /// `rows × features`.
    fn extract(&self, extractor: &Extractor, signal: Value) -> Value {
        let graph = self.graph;
        let features = match extractor {
            Extractor::Steps(count) => self.resampled(signal, *count),
            Extractor::Slope(count) => {
                let means = self.resampled(signal, *count);
                graph.op("Sub", &[self.slice(means, 2, 2..*count), self.slice(means, 2, 0..count - 2)])
            }
            Extractor::Quantiles(depth) => self.summaries(signal, *depth),
            Extractor::Bands(window) => self.powers(signal, *window),
            Extractor::Convolutions(filters, ramps) => self.pooled(signal, filters, Some(ramps)),
            Extractor::Energies(filters) => self.pooled(signal, filters, None),
        };
        graph.across("Flatten", &[features])
    }

    /// The means over `count` stretches, from the running sum at their ends.
    fn resampled(&self, signal: Value, count: usize) -> Value {
        if count == self.steps {
            return signal;
        }
        let graph = self.graph;
        let values = graph.cast(signal, Type::Double);
        let exclusive = vec![Attribute::of_integer("exclusive", 1)];
        let sums = graph.op_with("CumSum", &[values, graph.scalar(2i64)], exclusive);
        let ends = (0..=count).map(|end| (end * self.steps) as f64 / count as f64);
        let steps = ends.clone().map(|end| (end as usize).min(self.steps - 1));
        let parts: Vec<f64> = ends.zip(steps.clone()).map(|(end, step)| end - step as f64).collect();
        let within = graph.op("Mul", &[self.take(values, steps.clone()), graph.vector(&parts)]);
        let totals = graph.op("Add", &[self.take(sums, steps), within]);
        let own = graph.op("Sub", &[self.slice(totals, 2, 1..count + 1), self.slice(totals, 2, 0..count)]);
        graph.cast(graph.op("Mul", &[own, graph.scalar(count as f64 / self.steps as f64)]), Type::Float)
    }

    fn summaries(&self, signal: Value, depth: usize) -> Value {
        let graph = self.graph;
        let first = self.differences(signal);
        let series = graph.across("Concat", &[signal, first, self.differences(first)]);
        let mut parts = vec![self.reduced("ReduceMean", graph.op("Abs", &[self.centred(series, 2)]), 2)];
        for (stretch, count) in stretches(self.steps, depth) {
            let length = stretch.len();
            let sorted = graph.sorted(self.slice(series, 2, stretch), length);
            parts.push(self.take(sorted, (0..count).map(|quantile| quantile_rank(quantile, count, length))));
        }
        let features = graph.across("Flatten", &[self.along("Concat", &parts)]);
        graph.op("Pad", &[features, graph.vector(&[0i64, 0, 0, 1]), graph.scalar(self.steps as f32)])
    }

    /// By a matrix of the Fourier transform, which every runtime has the operators for.
    fn powers(&self, signal: Value, window: usize) -> Value {
        let graph = self.graph;
        let taper = hann(window.min(self.steps));
        let starts = segment_starts(self.steps, window);
        let shape = [starts.len(), taper.len()];
        let steps: Vec<i64> = starts.flat_map(|start| start as i64..(start + taper.len()) as i64).collect();
        let segments = self.centred(self.along("Gather", &[signal, graph.constant(&shape, &steps)]), 3);
        let squares = [f64::cos, f64::sin].map(|wave| {
            let weight = |step: usize, bin: usize| {
                taper[step] * wave(TAU * (step * bin) as f64 / window as f64) as f32
            };
            let part = graph.op(
                "MatMul",
                &[segments, graph.matrix(&Matrix::from_fn(taper.len(), window / 2 + 1, weight))],
            );
            graph.op("Mul", &[part, part])
        });
        let powers = self.reduced("ReduceMean", graph.op("Add", &squares), 2);
        graph.op("Div", &[powers, graph.scalar(taper.len() as f32)])
    }

    /// `rows × filters × pooled values`. Filters in turn that have one dilation and one margin are one convolution.
    fn pooled(&self, signal: Value, filters: &Filters, ramps: Option<&Ramps>) -> Value {
        let graph = self.graph;
        let series = graph.across("Concat", &[signal, self.differences(signal)]);
        let shape = |filter: usize| (filters.dilations[filter], filters.margin(filter, self.steps));
        let all: Vec<usize> = (0..filters.count()).collect();
        let mut parts = Vec::new();
        for group in all.chunk_by(|&a, &b| shape(a) == shape(b)) {
            let (dilation, margin) = shape(group[0]);
            let mixed = graph.op("MatMul", &[graph.matrix(&filters.mixes.take_rows(group)), series]);
            let weights = graph.constant(&[group.len(), 1, TAPS], filters.weights.take_rows(group).values());
            let attributes = vec![
                Attribute::of_integer("group", group.len() as i64),
                Attribute::of_integers("dilations", [dilation.into()]),
                Attribute::of_integers("pads", [(filters.reach(group[0]) - margin) as i64; 2]),
            ];
            let outputs = graph.op_with("Conv", &[mixed, weights], attributes);
            let Some(ramps) = ramps else {
                parts.push(self.reduced("ReduceMean", graph.op("Abs", &[outputs]), 2));
                continue;
            };
            let [starts, widths] = [&ramps.starts, &ramps.widths]
                .map(|own| graph.constant(&[group.len(), RAMPS, 1], own.take_rows(group).values()));
            let above = graph.op("Sub", &[graph.op("Unsqueeze", &[outputs, graph.indices([2])]), starts]);
            let heights = graph.op("Min", &[graph.op("Relu", &[above]), widths]);
            let means = graph.reshape_rows(self.reduced("ReduceMean", heights, 3), &[group.len(), RAMPS]);
            parts.push(self.along("Concat", &[means, self.reduced("ReduceMax", outputs, 2)]));
        }
        graph.across("Concat", &parts)
    }
}
