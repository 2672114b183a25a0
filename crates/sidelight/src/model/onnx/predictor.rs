//! Predictors as operators.

use std::collections::HashMap;

use super::encoder::encode;
use super::graph::{Graph, Value};
use super::tasks::TaskTables;
use crate::Result;
use crate::encoder::FittedEncoder;
use crate::predictor::{Calibration, Predictor, Weighted};

/// Adds predictors to a graph, with one pass through each encoder.
pub struct Exporter<'a> {
    graph: &'a Graph,
    rows: Value,
    encoders: Vec<&'a FittedEncoder>,
    /// `None` for a model that has no tasks.
    tasks: Option<TaskTables<'a>>,
    /// The scores that each head gives.
    scores: usize,
    /// By encoder, and whether the rows are centred.
    encoded: HashMap<(usize, bool), Value>,
}

impl<'a> Exporter<'a> {
    pub fn new(
        graph: &'a Graph,
        rows: Value,
        encoders: Vec<&'a FittedEncoder>,
        tasks: Option<TaskTables<'a>>,
        scores: usize,
    ) -> Self {
        Self { graph, rows, encoders, tasks, scores, encoded: HashMap::new() }
    }

    fn encode(&mut self, encoder: usize, centred: bool) -> Result<Value> {
        if let Some(&known) = self.encoded.get(&(encoder, centred)) {
            return Ok(known);
        }
        let rows = self.tasks.as_ref().filter(|_| centred).map_or(self.rows, |tasks| tasks.centre(self.rows));
        let encoded = encode(self.graph, self.encoders[encoder], rows)?;
        self.encoded.insert((encoder, centred), encoded);
        Ok(encoded)
    }

    /// The predictor's scores, of the rows as they are or `centred` within their tasks.
    pub fn scores(&mut self, predictor: &Predictor, centred: bool) -> Result<Value> {
        let graph = self.graph;
        Ok(match predictor {
            Predictor::Linear { encoder, head } => graph.affine(self.encode(*encoder, centred)?, head),
            Predictor::Nonlinear { encoder, map, head } => {
                graph.affine(encode(graph, map, self.encode(*encoder, centred)?)?, head)
            }
            Predictor::PerTask { encoder, table, fallback } => {
                let features = self.encode(*encoder, centred)?;
                let width = self.encoders[*encoder].width();
                let tasks =
                    self.tasks.as_ref().expect("only a model of many tasks passes the check with tables");
                tasks.scores(features, *table, fallback.as_ref(), width, self.scores)?
            }
            Predictor::Centred(predictor) => self.scores(predictor, true)?,
            Predictor::Ensemble(members) => {
                let term = |Weighted { weight, predictor }: &Weighted| {
                    Ok(graph.op("Mul", &[self.scores(predictor, centred)?, graph.scalar(*weight)]))
                };
                graph.op("Sum", &members.iter().map(term).collect::<Result<Vec<_>>>()?)
            }
            Predictor::Calibrated { predictor, calibration, with_own_labels, without_levels } => {
                let scores = self.scores(predictor, centred)?;
                let logits = |Calibration { inverse_temperature, offsets, mixing }: &Calibration| {
                    let scores = mixing
                        .as_ref()
                        .map_or(scores, |map| graph.op("MatMul", &[scores, graph.matrix(map)]));
                    // A single score is the last class's.
                    let factor = |output: usize| {
                        if output + self.scores < offsets.len() { 0.0 } else { *inverse_temperature }
                    };
                    let factors: Vec<f32> = (0..offsets.len()).map(factor).collect();
                    graph.op(
                        "Add",
                        &[graph.op("Mul", &[scores, graph.vector(&factors)]), graph.vector(offsets)],
                    )
                };
                let mut chosen = logits(calibration);
                let lacks_level = || self.tasks.as_ref()?.lacks_level();
                if let Some((own, lacks_level)) =
                    without_levels.as_ref().and_then(|own| Some((own, lacks_level()?)))
                {
                    chosen = graph.op("Where", &[lacks_level, logits(own), chosen]);
                }
                if let Some((tasks, own)) = self.tasks.as_ref().zip(with_own_labels.as_ref()) {
                    chosen = graph.op("Where", &[tasks.has_labels(), logits(own), chosen]);
                }
                chosen
            }
        })
    }
}
