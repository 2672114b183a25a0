//! What a learner gives: a predictor, with the encoders that it reads.

use std::borrow::Cow;
use std::sync::Arc;

use crate::encoder::FittedEncoder;
use crate::layout::Layout;
use crate::linear::{Affine, KernelFeatures, product};
use crate::matrix::Matrix;
use crate::predictor::{Batch, NoTasks, Predictor, Weighted};
use crate::side::{LossCurve, Problem};
use crate::{Result, ensure};

/// An encoder, and the rows as it sees them.
pub struct Encoded {
    pub encoder: Arc<FittedEncoder>,
    /// If present, the sparse view times this is added to what the encoder gives.
    pub sparse: Option<Matrix>,
    pub features: Matrix,
    /// The columns that the features came from, unless each is a number of its own.
    pub layout: Option<Arc<Layout>>,
    /// The course of the encoder's training.
    pub losses: Vec<LossCurve>,
}

impl Encoded {
    /// Features as they are.
    pub fn plain(features: Matrix) -> Self {
        Self {
            encoder: Arc::new(FittedEncoder::Identity(features.columns())),
            sparse: None,
            features,
            layout: None,
            losses: Vec::new(),
        }
    }

    /// The columns that the features came from.
    pub fn layout(&self) -> Arc<Layout> {
        Layout::or_numbers(&self.layout, self.features.columns())
    }

    /// The model `head(map(encoder(x)))`. With no head, the map gives the scores.
    pub fn with_map(&self, map: FittedEncoder, head: Option<Affine>) -> Result<Fitted> {
        let head = head.unwrap_or_else(|| Affine::sum_of_parts(1, map.width()));
        let fitted = Fitted::linear(self.encoder.clone(), head.clone(), self.losses.clone())?;
        Ok(Fitted { predictor: Predictor::Nonlinear { encoder: 0, map, head }, ..fitted })
    }

    /// The model `head(encoder(x))`.
    pub fn with_head(&self, head: Affine) -> Result<Fitted> {
        let sparse = self.sparse.as_ref().map(|sparse| product(sparse.view(), head.weights.view()));
        Ok(Fitted { sparse, ..Fitted::linear(self.encoder.clone(), head, self.losses.clone())? })
    }
}

/// A fitted model. Models that came from one representation hold the same `Arc`.
#[derive(Clone)]
pub struct Fitted {
    pub encoders: Vec<Arc<FittedEncoder>>,
    pub predictor: Predictor,
    /// If present, the sparse view times this is added to the predictor's scores.
    pub sparse: Option<Matrix>,
    /// The scores that it gives for a row.
    pub outputs: usize,
    pub losses: Vec<LossCurve>,
}

impl Fitted {
    /// `head(encoder(x))`.
    pub fn linear(encoder: Arc<FittedEncoder>, head: Affine, losses: Vec<LossCurve>) -> Result<Self> {
        ensure!(head.is_finite(), Diverged, "its weights are not finite");
        let outputs = head.outputs();
        Ok(Self {
            encoders: vec![encoder],
            predictor: Predictor::Linear { encoder: 0, head },
            sparse: None,
            outputs,
            losses,
        })
    }

    /// The ensemble of these `members`, each with its weight. It lists each encoder once, with its losses.
    pub fn sum(members: impl IntoIterator<Item = (f32, Self)>) -> Self {
        let mut encoders = Vec::<Arc<FittedEncoder>>::new();
        let mut weighted = Vec::new();
        let mut outputs = 0;
        let mut losses = Vec::new();
        let mut sparse = None;
        for (weight, mut member) in members {
            let known = encoders.len();
            member.predictor.for_each_head(&mut |index, _| {
                let own = &member.encoders[*index];
                let is_same = |other: &Arc<FittedEncoder>| {
                    Arc::ptr_eq(own, other) || (own.is_identity() && other.is_identity())
                };
                *index = encoders.iter().position(is_same).unwrap_or_else(|| {
                    encoders.push(own.clone());
                    encoders.len() - 1
                });
            });
            if encoders.len() > known {
                losses.append(&mut member.losses);
            }
            outputs = member.outputs;
            if let Some(own) = &member.sparse {
                sparse.get_or_insert_with(|| Matrix::zeros(own.rows(), outputs)).add_scaled(weight, own);
            }
            weighted.push(Weighted { weight, predictor: member.predictor });
        }
        Self { encoders, predictor: Predictor::Ensemble(weighted), sparse, outputs, losses }
    }

    /// The predictor's scores of `inputs`. `known` is one encoder with its output on them, which saves a pass.
    pub fn scores(&self, inputs: &Matrix, known: Option<(&Arc<FittedEncoder>, Matrix)>) -> Result<Matrix> {
        let mut batch =
            Batch::new(inputs, self.encoders.iter().map(|encoder| &**encoder), &NoTasks, self.outputs);
        if let Some((encoder, features)) = known
            && let Some(index) = self.encoders.iter().position(|own| Arc::ptr_eq(own, encoder))
        {
            batch.provide(index, Cow::Owned(features));
        }
        let scores = batch.scores(&self.predictor)?;
        ensure!(scores.is_finite(), Diverged, "its predictions are not finite");
        Ok(scores)
    }

    /// The same for some `rows` of a `problem`, with what its sparse view adds.
    pub fn scores_in(
        &self,
        problem: &Problem<'_>,
        rows: &[usize],
        known: Option<(&Arc<FittedEncoder>, Matrix)>,
    ) -> Result<Matrix> {
        let mut scores = self.scores(&problem.features.take_rows(rows), known)?;
        if let Some((weights, sparse)) = self.sparse.as_ref().zip(problem.sparse.as_ref()) {
            sparse.matrix.take_rows(rows).add_product(weights, &mut scores);
        }
        Ok(scores)
    }

    /// The map from features to its scores, if it is not calibrated and reads no sparse view.
    pub fn into_encoder(self) -> FittedEncoder {
        let parts = self
            .predictor
            .scores_of_parts(&self.encoders.iter().map(|encoder| &**encoder).collect::<Vec<_>>());
        let sum = Affine::sum_of_parts(parts.width() / self.outputs, self.outputs);
        parts.then(FittedEncoder::Affine(sum))
    }

    /// Its encoders, as a model keeps them. A kernel's whitening costs the square of its centres for each row, so it
    /// is multiplied into the heads.
    pub fn take_encoders(&mut self) -> Vec<FittedEncoder> {
        let mut kept = Vec::new();
        for (position, encoder) in std::mem::take(&mut self.encoders).into_iter().enumerate() {
            let is_linear = self.predictor.maps().iter().all(|(encoder, _)| *encoder != position);
            let mut encoder = Arc::unwrap_or_clone(encoder);
            let last = match &mut encoder {
                FittedEncoder::Chain(steps) => steps.last_mut(),
                only => Some(only),
            };
            if let Some(last) = last.filter(|_| is_linear)
                && let FittedEncoder::KernelFeatures(KernelFeatures { kernel, map }) = last
            {
                self.predictor.for_each_head(&mut |index, head| {
                    if *index == position {
                        *head = head.after(map);
                    }
                });
                *last = FittedEncoder::Kernel(kernel.clone());
            }
            kept.push(encoder);
        }
        kept
    }
}
