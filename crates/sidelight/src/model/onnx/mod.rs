//! Export to ONNX. `docs/onnx.md` describes the graph's inputs and outputs.

mod answers;
mod categories;
mod columns;
mod encoder;
mod graph;
mod names;
mod numbers;
mod predictor;
mod proto;
mod tasks;
mod trees;

use std::path::Path;

use columns::Features;
use graph::Graph;
use predictor::Exporter;
use proto::Type;
use tasks::TaskTables;

use super::{Model, SideModel, TaskModel};
use crate::{Result, store};

impl Model {
    /// The bytes of an ONNX file that predicts as this model does, preprocessing included.
    ///
    /// The graph takes numbers, dates or images as `X`, categorical columns as `categories`, and for
    /// many tasks each row's `task`. It gives `label` and `probabilities`, or `prediction`, or for an
    /// encoder alone `representation`. A model with a PyTorch encoder or a scikit-learn learner, or one that reads text or image files, is refused.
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
            Self::Tasks(model) => many_tasks(&graph, model, order)?,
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
    let columns = Features::new(graph, &model.preprocessor)?;
    let features = columns.dense(graph, &model.preprocessor);
    let Some((predictor, coding)) = model.predictor.as_ref().zip(model.coding.as_ref()) else {
        let encoded = encoder::encode(graph, &model.representation(), features)?;
        graph.output("representation", encoded, Type::Float, &[model.width()]);
        return Ok(());
    };
    let mut exporter =
        Exporter::new(graph, features, model.encoders.iter().collect(), None, coding.outputs());
    let logits = answers::damped(
        graph,
        exporter.scores(predictor, false)?,
        columns.own,
        model.profile.as_ref(),
        coding,
    );
    answers::answer(graph, logits, coding, order);
    Ok(())
}

fn many_tasks(graph: &Graph, model: &TaskModel, order: Option<&[usize]>) -> Result<()> {
    let (shared, reader) = (&model.shared, &model.shared.reader);
    let features = Features::new(graph, &reader.preprocessor)?;
    let encoded = encoder::encode(graph, &reader.encoder, features.dense(graph, &reader.preprocessor))?;
    let encoders = shared.bases.iter().map(|basis| &basis.encoder).collect();
    let mut exporter =
        Exporter::new(graph, encoded, encoders, Some(TaskTables::new(graph, model)), reader.scores());
    let mut logits = exporter.scores(&shared.predictor, false)?;
    if let Some(map) = &shared.sparse {
        logits = graph.op(
            "Sum",
            &[logits, graph.affine(features.own, &map.dense), features.sparse_product(graph, &map.sparse)],
        );
    }
    let logits = answers::damped(graph, logits, features.own, model.profile.as_ref(), model.coding()?);
    answers::answer(graph, logits, model.coding()?, order);
    Ok(())
}
