//! The graph's inputs, and the preprocessing that makes features of them.

use std::ops::Range;

use serde_json::json;

use super::far_rows::Stacked;
use crate::data::{ArrayCells, element_name};
use crate::features::{
    Block, ExportedSparse, GraphInput, GraphNumber, Kind, Preprocessor, WildValues, export_numbers,
};
use crate::matrix::Matrix;
use crate::onnx::graph::{Graph, Value};
use crate::onnx::proto::Type;
use crate::{Error, ImageShape, Result};

/// The features of the graph's rows.
pub struct Features {
    /// The dense view, without the learned features.
    pub own: Value,
    /// The sparse view, a column's part at a time.
    sparse: Vec<ExportedSparse>,
}

/// Where the graph has the cells of one column.
struct Place {
    input: Value,
    columns: Range<usize>,
}

/// Adds the inputs `X` and `categories`, as far as the model reads such columns, and returns the place of each column.
fn add_inputs(graph: &Graph, preprocessor: &Preprocessor) -> Result<Vec<Option<Place>>> {
    let mut numeric = Vec::new();
    let mut categorical = Vec::new();
    for (column, code) in preprocessor.codes.iter().enumerate() {
        match code.graph_input() {
            GraphInput::Numbers(count) => numeric.push((column, count)),
            GraphInput::Name => categorical.push((column, 1)),
            GraphInput::Nothing => {}
            GraphInput::Unreadable(what) => {
                return Err(Error::Options(format!(
                    "column {} holds {what}, which an ONNX graph cannot read; predict with Sidelight, or fit without it",
                    preprocessor.describe(column)
                )));
            }
        }
    }
    let mut places: Vec<Option<Place>> = preprocessor.codes.iter().map(|_| None).collect();
    // A table stays in double precision until it is centred: a time stamp would lose its seconds in single.
    for (port, element, columns) in [("X", Type::Double, numeric), ("categories", Type::Text, categorical)] {
        if columns.is_empty() {
            continue;
        }
        let input = match preprocessor.image {
            Some(ImageShape { height, width, channels }) => {
                let images = graph.input(port, Type::Float, &[height, width, channels]);
                graph.cast(graph.across("Flatten", &[images]), element)
            }
            None => graph.input(port, element, &[columns.iter().map(|&(_, count)| count).sum()]),
        };
        if preprocessor.image.is_none() && preprocessor.sparse_table().is_none() {
            graph.note(
                port,
                columns.iter().flat_map(|&(column, _)| input_names(preprocessor, column)).collect(),
            );
        }
        let mut start = 0;
        for (column, count) in columns {
            places[column] = Some(Place { input, columns: start..start + count });
            start += count;
        }
    }
    Ok(places)
}

/// What the metadata calls a column: its name or its position, or the names of its elements.
fn input_names(preprocessor: &Preprocessor, column: usize) -> Vec<serde_json::Value> {
    let name = preprocessor.name_of(column);
    match preprocessor.codes[column].array_cells() {
        None if preprocessor.names().is_none() => vec![json!(column)],
        None => vec![json!(name)],
        Some(ArrayCells { step_columns: Some(steps), .. }) => {
            steps.names.iter().map(|step| json!(step)).collect()
        }
        Some(ArrayCells { length, .. }) => {
            (0..length).map(|element| json!(element_name(&name, element))).collect()
        }
    }
}

/// The features of all `blocks`, each in its position.
fn in_order(graph: &Graph, blocks: Vec<Block>) -> Value {
    let (values, positions): (Vec<Value>, Vec<Vec<usize>>) = blocks.into_iter().unzip();
    let joined = graph.across("Concat", &values);
    let positions = positions.concat();
    if positions.is_sorted() {
        return joined;
    }
    let mut order: Vec<usize> = (0..positions.len()).collect();
    order.sort_by_key(|&column| positions[column]);
    graph.across("Gather", &[joined, graph.indices(order)])
}

impl Features {
    /// Adds the graph's inputs, and makes features of them.
    pub fn new(graph: &Graph, preprocessor: &Preprocessor, wild: WildValues) -> Result<Self> {
        let places = add_inputs(graph, preprocessor)?;
        let mut numbers = Vec::new();
        let mut input_of_numbers = None;
        for (part, code) in preprocessor.numbers() {
            let Some(Place { input, columns }) = &places[part.column] else { continue };
            let place = columns.start + part.element.unwrap_or(0);
            numbers.push(GraphNumber { code, place, feature: part.features.start });
            input_of_numbers = Some(*input);
        }
        let mut blocks =
            input_of_numbers.map_or(Vec::new(), |input| export_numbers(graph, input, &numbers, wild));

        let mut sparse = Vec::new();
        for ((code, span), place) in preprocessor.codes.iter().zip(preprocessor.spans()).zip(places) {
            let Some(Place { input, columns }) = place.filter(|_| code.as_number().is_none()) else {
                continue;
            };
            let [start, end, axis] = [columns.start, columns.end, 1].map(|index| graph.indices([index]));
            let exported = code.export(graph, graph.op("Slice", &[input, start, end, axis]));
            let of_elements: usize = code.elements().iter().map(|element| element.width()).sum();
            blocks.extend(exported.dense.map(|dense| (dense, span.skip(of_elements).collect())));
            sparse.extend(exported.sparse);
        }
        Ok(Self { own: in_order(graph, blocks), sparse })
    }

    /// The features of other `rows`, each of which has the sparse ones of its source.
    pub fn stacked(&self, graph: &Graph, rows: &Stacked) -> Self {
        let mut sparse = self.sparse.clone();
        for part in &mut sparse {
            let (ExportedSparse::Levels { positions: own, .. } | ExportedSparse::Values { values: own, .. }) =
                part;
            *own = graph.op("Gather", &[*own, rows.sources]);
        }
        Self { own: rows.features, sparse }
    }

    /// The dense view, with the features that `preprocessor` has learned.
    pub fn dense(&self, graph: &Graph, preprocessor: &Preprocessor) -> Value {
        let learned = |weights| graph.across("Concat", &[self.own, self.sparse_product(graph, weights)]);
        preprocessor.learned.as_ref().map_or(self.own, learned)
    }

    /// The sparse view times `weights`.
    pub fn sparse_product(&self, graph: &Graph, weights: &Matrix) -> Value {
        let mut first = 0;
        let mut next = |count: usize| {
            first += count;
            weights.view().row_range(first - count..first).to_matrix()
        };
        let product = |part: &ExportedSparse| match *part {
            ExportedSparse::Values { values, count } => {
                graph.op("MatMul", &[values, graph.matrix(&next(count))])
            }
            ExportedSparse::Levels { positions, dense, count } => {
                // A dense level, an unseen one and a gap have rows of zeros.
                let mut table = Matrix::zeros(dense, weights.columns());
                table.append_rows(&next(count));
                table.append_rows(&Matrix::zeros(2, weights.columns()));
                graph.reshape_rows(
                    graph.op("Gather", &[graph.matrix(&table), positions]),
                    &[weights.columns()],
                )
            }
        };
        graph.op("Sum", &self.sparse.iter().map(product).collect::<Vec<_>>())
    }
}
