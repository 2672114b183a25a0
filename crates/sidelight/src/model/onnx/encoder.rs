//! Fitted encoders as operators.

use super::graph::{Graph, Value};
use super::proto::Attribute;
use crate::encoder::FittedEncoder;
use crate::features::export_curve;
use crate::linear::{Kernel, KernelFeatures, dot};
use crate::matrix::Matrix;
use crate::net::{Convolution, FittedLayer, Operation};
use crate::{Error, ImageShape, Result};

const EXTERNAL: &str = "a model with a PyTorch encoder cannot be exported to ONNX; fit it with one of \
                        Sidelight's own encoders, or export the module with torch.onnx";
const FOREIGN: &str = "ONNX cannot hold a scikit-learn learner; pickle the model, or fit it with one of Sidelight's own learners";

/// The representations of `rows`.
pub fn encode(graph: &Graph, encoder: &FittedEncoder, rows: Value) -> Result<Value> {
    Ok(match encoder {
        FittedEncoder::Identity(_) => rows,
        FittedEncoder::Affine(affine) => graph.affine(rows, affine),
        FittedEncoder::Columns(columns) => graph.across("Gather", &[rows, graph.indices(columns.clone())]),
        FittedEncoder::Scale(factors) => graph.op("Mul", &[rows, graph.vector(factors)]),
        FittedEncoder::Curve(curve) => export_curve(graph, curve, rows),
        FittedEncoder::Trees(forest) => super::trees::forest(graph, rows, forest),
        FittedEncoder::Foreign(_) => return Err(Error::Options(FOREIGN.into())),
        FittedEncoder::Kernel(own) => kernel(graph, rows, own),
        FittedEncoder::KernelFeatures(KernelFeatures { kernel: own, map }) => {
            graph.op("MatMul", &[kernel(graph, rows, own), graph.matrix(map)])
        }
        FittedEncoder::Network(network) => {
            network.layers().iter().try_fold(rows, |rows, fitted| layer(graph, fitted, rows))?
        }
        FittedEncoder::External(_) => return Err(Error::Options(EXTERNAL.into())),
        FittedEncoder::Chain(parts) => parts.iter().try_fold(rows, |rows, part| encode(graph, part, rows))?,
        FittedEncoder::Beside(parts) => {
            let each = parts.iter().map(|part| encode(graph, part, rows));
            graph.across("Concat", &each.collect::<Result<Vec<_>>>()?)
        }
    })
}

/// `exp(−γ ‖row − centre‖²) + slope · row·centre` for all pairs.
fn kernel(graph: &Graph, rows: Value, &Kernel { ref centres, gamma, slope }: &Kernel) -> Value {
    let inner = graph.op("MatMul", &[rows, graph.matrix(&centres.transposed())]);
    let own = graph.op_with("ReduceSumSquare", &[rows], vec![Attribute::of_integers("axes", [1])]);
    let theirs: Vec<f32> = centres.iter_rows().map(|centre| dot(centre, centre)).collect();
    let norms = graph.op("Add", &[own, graph.vector(&theirs)]);
    let distances = graph.op("Sub", &[norms, graph.op("Add", &[inner, inner])]);
    let exponents = graph.op("Mul", &[distances, graph.scalar(-gamma)]);
    let gaussian =
        graph.op("Exp", &[graph.op("Clip", &[exponents, graph.scalar(-30f32), graph.scalar(0f32)])]);
    if slope == 0.0 {
        return gaussian;
    }
    graph.op("Add", &[gaussian, graph.op("Mul", &[inner, graph.scalar(slope)])])
}

fn layer(
    graph: &Graph,
    FittedLayer { operation, relu, weights, bias }: &FittedLayer,
    rows: Value,
) -> Result<Value> {
    let sums = match operation {
        Operation::Dense { .. } => graph.op("Gemm", &[rows, graph.matrix(weights), graph.vector(bias)]),
        Operation::Convolution(shape) => convolve_and_pool(graph, shape, weights, bias, rows),
        Operation::Transposed(_) => {
            return Err(Error::Options("a decoder cannot be exported to ONNX".into()));
        }
    };
    Ok(if *relu { graph.op("Relu", &[sums]) } else { sums })
}

/// ONNX puts channels first, in images and in filters.
fn convolve_and_pool(
    graph: &Graph,
    shape: &Convolution,
    weights: &Matrix,
    bias: &[f32],
    rows: Value,
) -> Value {
    let ImageShape { height, width, channels } = shape.image;
    let side = shape.kernel;
    let permuted =
        |value, order| graph.op_with("Transpose", &[value], vec![Attribute::of_integers("perm", order)]);
    let filters = Matrix::from_fn(shape.filters, shape.patch(), |filter, place| {
        weights[(place % (side * side) * channels + place / (side * side), filter)]
    });
    let filters = graph.constant(&[shape.filters, channels, side, side], filters.values());
    let [down, across] = shape.axes();
    let pads =
        [down.before, across.before, down.total - down.before - height, across.total - across.before - width];
    let images = permuted(graph.reshape_rows(rows, &[height, width, channels]), [0, 3, 1, 2]);
    let pads = Attribute::of_integers("pads", pads.map(|pad| pad as i64));
    let sums = graph.op_with("Conv", &[images, filters, graph.vector(bias)], vec![pads]);
    let window = ["kernel_shape", "strides"].map(|name| Attribute::of_integers(name, [2, 2]));
    graph.across("Flatten", &[permuted(graph.op_with("MaxPool", &[sums], window.into()), [0, 2, 3, 1])])
}
