//! Export to ONNX. `docs/reference/onnx.md` describes the graph's inputs and outputs.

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

use super::{FittedModel, Model, MultiTargetModel};
use crate::features::WildValues;
use crate::likelihood::Extrapolation;
use crate::onnx::{graph, proto};
use crate::{Error, Result, store};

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
        match self.single().filter(|single| single.predictor.is_none()) {
            Some(encoder) => {
                let inputs = self.preprocessor();
                let features = Features::new(&graph, inputs, WildValues::Gaps)?.dense(&graph, inputs);
                let encoded = encoder::encode(&graph, &encoder.representation(), features)?;
                graph.output("representation", encoded, Type::Float, &[self.width()]);
            }
            None => predict(&graph, self, order, "")?,
        }
        graph.finish()
    }

    /// Writes [`to_onnx`](Self::to_onnx). An earlier export at `path` is replaced in one step, and any other file
    /// is refused.
    pub fn export_onnx(&self, path: impl AsRef<Path>) -> Result<()> {
        store::write_atomically(path.as_ref(), store::FileKind::ONNX, &self.to_onnx()?)
    }
}

impl MultiTargetModel {
    /// As [`Model::to_onnx`], in one graph. Each output starts with its target's name, as in `protein_prediction`.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        self.to_onnx_in_order(&[])
    }

    /// The same with each target's classes in these orders.
    #[doc(hidden)]
    pub fn to_onnx_in_order(&self, orders: &[Vec<usize>]) -> Result<Vec<u8>> {
        let graph = Graph::default();
        for (target, (name, model)) in self.names().iter().zip(self.models()).enumerate() {
            predict(&graph, model, orders.get(target).map(Vec::as_slice), &format!("{name}_"))?;
        }
        if let Some(input) = graph.ambiguous_name() {
            return Err(Error::Options(format!(
                "the targets take different columns as {input}, since some leave one out as an id; give that column a type, \
                 and fit again"
            )));
        }
        graph.note("targets", self.names().into());
        graph.finish()
    }

    /// As [`Model::export_onnx`].
    pub fn export_onnx(&self, path: impl AsRef<Path>) -> Result<()> {
        store::write_atomically(path.as_ref(), store::FileKind::ONNX, &self.to_onnx()?)
    }
}

/// The logits of rows with these `features`. They are the graph's own rows, unless they have [sources](Stacked::sources).
fn logits(graph: &Graph, model: &FittedModel, features: &Features, sources: Option<Value>) -> Result<Value> {
    let scorer = model.scorer()?;
    let mut rows = features.dense(graph, scorer.preprocessor);
    if let Some(first) = scorer.first {
        rows = encoder::encode(graph, first, rows)?;
    }
    let tasks = model.tasks().map(|tasks| TaskTables::new(graph, tasks, sources)).transpose()?;
    let mut exporter = Exporter::new(graph, rows, scorer.encoders, tasks, scorer.scores);
    let logits = exporter.scores(scorer.predictor, false)?;
    let Some(map) = scorer.sparse else { return Ok(logits) };
    let dense = graph.affine(features.own, &map.dense);
    Ok(graph.op("Sum", &[logits, dense, features.sparse_product(graph, &map.sparse)]))
}

/// Adds the inputs and the outputs of a model that predicts. The outputs' names get this `prefix`.
fn predict(graph: &Graph, model: &FittedModel, order: Option<&[usize]>, prefix: &str) -> Result<()> {
    let inputs = model.preprocessor();
    let coding = model.coding()?;
    let logits = match model.profile.as_ref() {
        None => logits(graph, model, &Features::new(graph, inputs, WildValues::Gaps)?, None)?,
        Some(profile) => {
            let extrapolation = coding.likelihood().extrapolation();
            let wild = match extrapolation {
                Extrapolation::Guarded => WildValues::Gaps,
                Extrapolation::Continued => WildValues::Extremes,
            };
            let features = Features::new(graph, inputs, wild)?;
            let score =
                |rows: Stacked| logits(graph, model, &features.stacked(graph, &rows), Some(rows.sources));
            far_rows::revised_logits(graph, features.own, (profile, inputs), extrapolation, score)?
        }
    };
    answers::answer(graph, logits, coding, order, prefix);
    Ok(())
}
