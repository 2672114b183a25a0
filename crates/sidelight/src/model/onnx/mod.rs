//! Export to ONNX. `docs/onnx.md` describes the graph's inputs and outputs.

mod answers;
mod columns;
mod encoder;
mod graph;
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
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        let graph = Graph::default();
        match self {
            Self::Side(model) => side(&graph, model)?,
            Self::Tasks(model) => tasks::tasks(&graph, model)?,
        }
        graph.finish()
    }

    /// Writes [`to_onnx`](Self::to_onnx). An earlier file at `path` is replaced in one step, or left as it was.
    pub fn export_onnx(&self, path: impl AsRef<Path>) -> Result<()> {
        store::write_atomically(path.as_ref(), store::FileKind::ONNX, &self.to_onnx()?)
    }
}

fn side(graph: &Graph, model: &SideModel) -> Result<()> {
    let encoded = encoder::encode(graph, &model.encoder, columns::features(graph, &model.preprocessor))?;
    match model.head.as_ref().zip(model.coding.as_ref()) {
        Some((head, coding)) => answers::answer(graph, graph.affine(encoded, head), coding),
        None => graph.output("representation", encoded, Type::Float, &[model.width()]),
    }
    Ok(())
}
