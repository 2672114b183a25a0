//! The graph's inputs, and the preprocessing that makes features of them.

use serde_json::json;

use super::categories::Levels;
use super::far_rows::Stacked;
use super::graph::{Graph, Value};
use super::numbers::{WildValues, date, numbers, sparse_values};
use super::proto::Type;
use crate::data::ColumnType;
use crate::features::{Code, Preprocessor};
use crate::matrix::Matrix;
use crate::{Error, ImageShape, Result};

/// Some features side by side, with the position of each among all.
pub type Block = (Value, Vec<usize>);

/// The features of the graph's rows.
pub struct Features {
    /// The dense view, without the learned features.
    pub own: Value,
    /// The sparse view, a column's part at a time.
    sparse: Vec<SparsePart>,
}

enum SparsePart {
    /// Each row's position among a category's levels, the number of dense levels, and that of sparse ones.
    Levels(Value, usize, usize),
    /// The features themselves, and their number.
    Values(Value, usize),
}

impl Features {
    /// Adds the inputs `X` and `categories`, as far as the model reads such columns.
    pub fn new(graph: &Graph, preprocessor: &Preprocessor, wild: WildValues) -> Result<Self> {
        let name = |column: usize| preprocessor.names().map_or(json!(column), |names| json!(names[column]));
        let (mut numeric, mut categorical) = (Vec::new(), Vec::new());
        for (column, (code, span)) in preprocessor.codes.iter().zip(preprocessor.spans()).enumerate() {
            match code {
                Code::Number(_) | Code::Date(_) => numeric.push((column, code, span.start)),
                Code::Category(code) => categorical.push((column, code, span)),
                Code::Text(_) | Code::Image(_) => {
                    let what =
                        if code.column_type() == ColumnType::Text { "text" } else { "the paths of images" };
                    return Err(Error::Options(format!(
                        "column {} holds {what}, which an ONNX graph cannot read; predict with Sidelight, or fit without it",
                        name(column)
                    )));
                }
                Code::Sparse(code) => {
                    let values = sparse_values(graph, graph.input("X", Type::Double, &[code.columns]), code);
                    let first = graph.across(
                        "Gather",
                        &[values, graph.indices(0..code.projection.inputs().min(code.used.len()))],
                    );
                    return Ok(Self {
                        own: graph.affine(first, &code.projection),
                        sparse: vec![SparsePart::Values(values, code.used.len())],
                    });
                }
                Code::Unused(_) => {}
            }
        }
        let (mut blocks, mut sparse) = (Vec::new(), Vec::new());
        if !numeric.is_empty() {
            // A table stays in double precision until it is centred: a time stamp would lose its seconds in single.
            let given = match preprocessor.image {
                Some(ImageShape { height, width, channels }) => graph.cast(
                    graph.across("Flatten", &[graph.input("X", Type::Float, &[height, width, channels])]),
                    Type::Double,
                ),
                None => {
                    graph.note("X", numeric.iter().map(|one| name(one.0)).collect());
                    graph.input("X", Type::Double, &[numeric.len()])
                }
            };
            let mut plain = Vec::new();
            for (place, &(_, code, start)) in numeric.iter().enumerate() {
                match code {
                    Code::Date(code) => blocks.push((
                        date(graph, graph.across("Gather", &[given, graph.indices([place])]), code),
                        (start..start + code.width()).collect(),
                    )),
                    Code::Number(code) => plain.push((place, code, start)),
                    _ => {}
                }
            }
            blocks.extend(numbers(graph, given, &plain, wild));
        }
        if !categorical.is_empty() {
            graph.note("categories", categorical.iter().map(|one| name(one.0)).collect());
            let given = graph.input("categories", Type::Text, &[categorical.len()]);
            for (place, (_, code, span)) in categorical.into_iter().enumerate() {
                let levels =
                    Levels::new(graph, graph.across("Gather", &[given, graph.indices([place])]), code);
                blocks.extend((!span.is_empty()).then(|| (levels.features(), span.collect())));
                sparse.extend(
                    (code.sparse_width() > 0).then(|| {
                        SparsePart::Levels(levels.positions, code.shares.len(), code.sparse_width())
                    }),
                );
            }
        }
        let (values, positions): (Vec<_>, Vec<Vec<usize>>) = blocks.into_iter().unzip();
        let (mut own, positions) = (graph.across("Concat", &values), positions.concat());
        if !positions.is_sorted() {
            let mut order: Vec<usize> = (0..positions.len()).collect();
            order.sort_by_key(|&column| positions[column]);
            own = graph.across("Gather", &[own, graph.indices(order)]);
        }
        Ok(Self { own, sparse })
    }

    /// The features of other `rows`, each of which has the sparse ones of its source.
    pub fn stacked(&self, graph: &Graph, rows: &Stacked) -> Self {
        let of_sources = |values: Value| graph.op("Gather", &[values, rows.sources]);
        let of_part = |part: &SparsePart| match *part {
            SparsePart::Levels(positions, dense, count) => {
                SparsePart::Levels(of_sources(positions), dense, count)
            }
            SparsePart::Values(values, count) => SparsePart::Values(of_sources(values), count),
        };
        Self { own: rows.features, sparse: self.sparse.iter().map(of_part).collect() }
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
        let product = |part: &SparsePart| match *part {
            SparsePart::Values(values, count) => graph.op("MatMul", &[values, graph.matrix(&next(count))]),
            SparsePart::Levels(positions, dense, count) => {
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
