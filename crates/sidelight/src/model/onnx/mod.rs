//! Export to ONNX. `docs/onnx.md` describes the graph's inputs and outputs.

mod answers;
mod columns;
mod encoder;
mod graph;
mod names;
mod proto;
mod tasks;

use std::path::Path;

use graph::Graph;
use proto::Type;

use super::{Model, SideModel};
use crate::{Result, store};

impl Model {
    /// The bytes of an ONNX file that predicts as this model does, preprocessing included.
    ///
    /// The graph takes numeric columns or images as `X`, categorical columns as `categories`, and for
    /// many tasks each row's `task`. It gives `label` and `probabilities`, or `prediction`, or for an
    /// encoder alone `representation`. A model with a PyTorch encoder is refused.
    ///
    /// The probabilities are in the order of Python's `classes_`, which the graph's metadata lists: numbers by
    /// value, and text by its characters.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        self.to_onnx_in_order(None)
    }

    /// The same with the classes in this order, given as positions among the model's.
    #[doc(hidden)]
    pub fn to_onnx_in_order(&self, order: Option<&[usize]>) -> Result<Vec<u8>> {
        let graph = Graph::default();
        match self {
            Self::Side(model) => side(&graph, model, order)?,
            Self::Tasks(model) => {
                answers::answer(&graph, tasks::scores(&graph, model)?, model.coding()?, order)
            }
        }
        graph.finish()
    }

    /// Writes [`to_onnx`](Self::to_onnx). An earlier export at `path` is replaced in one step, and any other file
    /// is refused.
    pub fn export_onnx(&self, path: impl AsRef<Path>) -> Result<()> {
        store::write_atomically(path.as_ref(), store::FileKind::ONNX, &self.to_onnx()?)
    }
}

fn side(graph: &Graph, model: &SideModel, order: Option<&[usize]>) -> Result<()> {
    let encoded = encoder::encode(graph, &model.encoder, columns::features(graph, &model.preprocessor))?;
    match model.head.as_ref().zip(model.coding.as_ref()) {
        Some((head, coding)) => answers::answer(graph, graph.affine(encoded, head), coding, order),
        None => graph.output("representation", encoded, Type::Float, &[model.width()]),
    }
    Ok(())
}
