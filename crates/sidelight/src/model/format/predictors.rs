//! The part of the newest format that holds encoders and predictors.

use super::common::{Affine, External, Network, Range};
use super::stored::{Stored, stored_as_it_is, stored_enum, stored_struct};
use crate::encoder::Foreign;
use crate::features::CurveViews;
use crate::matrix::Matrix;
use crate::tensor::Tensor;
use crate::{encoder, linear, predictor, side, trees};

stored_as_it_is!((Foreign), (CurveViews), ((usize, f32)));

stored_struct!(SparseMap for side::SparseMap { dense: Affine, sparse: Matrix });
stored_struct!(Kernel for linear::Kernel { centres: Matrix, gamma: f32, slope: f32 });
stored_struct!(KernelFeatures for linear::KernelFeatures { kernel: Kernel, map: Matrix });
stored_struct!(Source for trees::Source { feature: usize, levels: usize, mark: Option<(usize, f32)>, edges_end: usize });
stored_struct!(Bins for trees::Bins { sources: Vec<Source>, edges: Tensor<f32> });
stored_struct!(Forest for trees::Forest {
    bins: Bins, roots: Tensor<u32>, columns: Tensor<u32>, masks: Tensor<u64>, children: Tensor<u32>, values: Matrix,
    bias: Tensor<f32>,
});
// Only a pickle has one.
stored_struct!(FittedForeign for encoder::FittedForeign { estimator: Foreign, width: usize, least_probability: Option<f32> });
stored_enum!(Encoder for encoder::FittedEncoder, "kebab-case" {
    Identity(width: usize),
    Affine(affine: Affine),
    Columns(columns: Range),
    Scale(factors: Tensor<f32>),
    Curve(curve: Box<CurveViews>),
    Trees(forest: Box<Forest>),
    Foreign(foreign: FittedForeign),
    Kernel(kernel: Kernel),
    KernelFeatures(features: KernelFeatures),
    Network(network: Network),
    External(external: External),
    Chain(parts: Vec<Encoder>),
    Beside(parts: Vec<Encoder>),
});

stored_struct!(Calibration for predictor::Calibration {
    inverse_temperature: f32, offsets: Vec<f32>, mixing: Option<Matrix>,
});
stored_struct!(Weighted for predictor::Weighted { weight: f32, predictor: Predictor });
stored_enum!(Predictor for predictor::Predictor, "kebab-case" {
    Linear { encoder: usize, head: Affine },
    Nonlinear { encoder: usize, map: Encoder, head: Affine },
    PerTask { encoder: usize, table: usize, fallback: Option<Affine> },
    Centred(predictor: Box<Predictor>),
    Ensemble(members: Vec<Weighted>),
    Calibrated { predictor: Box<Predictor>, calibration: Calibration, with_own_labels: Option<Calibration>, without_levels: Option<Calibration> },
});
