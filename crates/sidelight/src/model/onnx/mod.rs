//! Export to ONNX. `docs/onnx.md` describes the graph's inputs and outputs.

mod answers;
mod columns;
mod encoder;
mod far_rows;
mod predictor;
mod tasks;
mod trees;

use std::path::Path;

use columns::Features;
use far_rows::Stacked;
use graph::{Graph, Value};
use predictor::Exporter;
use proto::Type;
use tasks::TaskTables;

use super::{Model, Predicting, SideModel, TaskModel};
use crate::features::WildValues;
use crate::onnx::{graph, names, proto};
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
    let inputs = &model.preprocessor;
    let Some((predictor, coding)) = model.predictor.as_ref().zip(model.coding.as_ref()) else {
        let features = Features::new(graph, inputs, WildValues::Gaps)?.dense(graph, inputs);
        let encoded = encoder::encode(graph, &model.representation(), features)?;
        graph.output("representation", encoded, Type::Float, &[model.width()]);
        return Ok(());
    };
    let score = |features: &Features, _: Option<Value>| {
        let encoders = model.encoders.iter().collect();
        Exporter::new(graph, features.dense(graph, inputs), encoders, None, coding.outputs())
            .scores(predictor, false)
    };
    predict(graph, Predicting::Side(model), score, order)
}

fn many_tasks(graph: &Graph, model: &TaskModel, order: Option<&[usize]>) -> Result<()> {
    let shared = &model.shared;
    let reader = &shared.reader;
    let score = |features: &Features, sources: Option<Value>| {
        let encoded = encoder::encode(graph, &reader.encoder, features.dense(graph, &reader.preprocessor))?;
        let encoders = shared.bases.iter().map(|basis| &basis.encoder).collect();
        let tasks = TaskTables::new(graph, model, sources);
        let mut exporter = Exporter::new(graph, encoded, encoders, Some(tasks), reader.scores());
        let logits = exporter.scores(&shared.predictor, false)?;
        let Some(map) = &shared.sparse else { return Ok(logits) };
        let dense = graph.affine(features.own, &map.dense);
        Ok(graph.op("Sum", &[logits, dense, features.sparse_product(graph, &map.sparse)]))
    };
    predict(graph, Predicting::Tasks(model), score, order)
}

/// Adds the inputs and the outputs of a model that predicts. `score` gives the logits of some rows, which are the graph's own
/// unless it gets their [sources](Stacked::sources).
fn predict(
    graph: &Graph,
    model: Predicting<'_>,
    score: impl FnOnce(&Features, Option<Value>) -> Result<Value>,
    order: Option<&[usize]>,
) -> Result<()> {
    let inputs = model.preprocessor();
    let coding = model.coding()?;
    let logits = match model.profile_if_any() {
        None => score(&Features::new(graph, inputs, WildValues::Gaps)?, None)?,
        Some(profile) => {
            let wild = if coding.outputs() > 1 { WildValues::Extremes } else { WildValues::Gaps };
            let features = Features::new(graph, inputs, wild)?;
            let score = |rows: Stacked| score(&features.stacked(graph, &rows), Some(rows.sources));
            far_rows::revised_logits(graph, features.own, (profile, inputs), coding.outputs(), score)?
        }
    };
    answers::answer(graph, logits, coding, order);
    Ok(())
}
