//! A trained encoder, as a model stores it.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{FittedExternal, FittedForeign, Module};
use crate::data::limits;
use crate::features::CurveViews;
use crate::linear::{Affine, Kernel, KernelFeatures};
use crate::matrix::Matrix;
use crate::net::{FittedLayer, FittedNetwork, Network, Operation};
use crate::tensor::Tensor;
use crate::trees::Forest;
use crate::{Result, ensure};

/// A fixed map from features to representations.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FittedEncoder {
    /// The features themselves, of this width.
    Identity(usize),
    /// An affine map.
    Affine(Affine),
    /// Some of the features.
    Columns(Range<usize>),
    /// Each feature times its own factor.
    Scale(Tensor<f32>),
    /// Views of the curve that some of the features form.
    Curve(Box<CurveViews>),
    /// A sum of decision trees.
    Trees(Box<Forest>),
    /// A caller's fitted estimator.
    Foreign(FittedForeign),
    /// Similarities to centres.
    Kernel(Kernel),
    /// A linear map of such similarities.
    KernelFeatures(KernelFeatures),
    /// Dense and convolutional layers.
    Network(FittedNetwork),
    /// A caller's module.
    External(FittedExternal),
    /// Each encoder on the output of the one before. [`then`](Self::then) makes one.
    Chain(Vec<Self>),
    /// Each encoder on the same rows, their outputs side by side.
    Beside(Vec<Self>),
}

impl FittedEncoder {
    /// `network` as it stands: an [`Affine`](Self::Affine) if that is all it is. Fails if it diverged.
    pub fn of_network(network: &Network) -> Result<Self> {
        let fitted = network.freeze();
        ensure!(
            fitted.is_finite(),
            Diverged,
            "training diverged: the weights are not finite; lower learning_rate"
        );
        Ok(match fitted.layers() {
            [FittedLayer { operation: Operation::Dense { .. }, relu: false, weights, bias }] => {
                Self::Affine(Affine::new(weights.clone(), bias.to_vec()))
            }
            _ => Self::Network(fitted),
        })
    }

    /// This encoder followed by `next`. Linear maps are multiplied out where that saves work.
    pub fn then(self, next: Self) -> Self {
        match (self, next) {
            (Self::Identity(_), only) | (only, Self::Identity(_)) => only,
            (first, Self::Chain(parts)) => parts.into_iter().fold(first, Self::then),
            (Self::Chain(mut parts), next) => {
                match parts.pop().unwrap_or(Self::Identity(0)).then(next) {
                    Self::Chain(more) => parts.extend(more),
                    merged => parts.push(merged),
                }
                Self::Chain(parts)
            }
            (Self::Affine(first), Self::Affine(next)) if next.outputs() <= first.outputs() => {
                Self::Affine(first.then(&next))
            }
            (Self::Kernel(kernel), Self::Affine(next)) if 2 * next.outputs() <= kernel.centres.rows() => {
                Self::with_offset(KernelFeatures { kernel, map: next.weights }, next.bias.0)
            }
            (Self::KernelFeatures(features), Self::Affine(next))
                if 2 * next.outputs() <= features.width() =>
            {
                Self::with_offset(features.then(&next.weights), next.bias.0)
            }
            (first, next) => Self::Chain(vec![first, next]),
        }
    }

    fn with_offset(features: KernelFeatures, offset: Vec<f32>) -> Self {
        let same = Affine::sum_of_parts(1, offset.len()).weights;
        Self::Chain(vec![Self::KernelFeatures(features), Self::Affine(Affine::new(same, offset))])
    }

    /// Whether it returns its input.
    pub fn is_identity(&self) -> bool {
        matches!(self, Self::Identity(_))
    }

    /// Whether its last step gives a kernel's features.
    pub fn ends_in_kernel(&self) -> bool {
        match self {
            Self::Chain(parts) => parts.last().is_some_and(Self::ends_in_kernel),
            _ => matches!(self, Self::KernelFeatures(_)),
        }
    }

    /// The numbers in one representation.
    pub fn width(&self) -> usize {
        match self {
            Self::Identity(width) => *width,
            Self::Affine(affine) => affine.outputs(),
            Self::Columns(columns) => columns.len(),
            Self::Scale(factors) => factors.len(),
            Self::Curve(curve) => curve.views.width(),
            Self::Trees(forest) => forest.outputs(),
            Self::Foreign(foreign) => foreign.width,
            Self::Kernel(kernel) => kernel.centres.rows(),
            Self::KernelFeatures(features) => features.width(),
            Self::Network(network) => network.outputs(),
            Self::External(external) => external.width,
            Self::Chain(parts) => parts.last().map_or(0, Self::width),
            Self::Beside(parts) => parts.iter().map(Self::width).sum(),
        }
    }

    /// The representation of every row. Outside a run's threads, or for few rows, it uses this thread alone.
    pub fn transform(&self, features: &Matrix) -> Result<Matrix> {
        self.apply(features).map(Cow::into_owned)
    }

    /// As [`transform`](Self::transform), but the identity copies nothing.
    pub fn apply<'a>(&self, features: &'a Matrix) -> Result<Cow<'a, Matrix>> {
        Ok(Cow::Owned(match self {
            Self::Identity(_) => return Ok(Cow::Borrowed(features)),
            Self::Affine(affine) => affine.apply(features),
            Self::Columns(columns) => features.view().column_range(columns.clone()).to_matrix(),
            Self::Scale(factors) => {
                Matrix::from_fn(features.rows(), factors.len(), |i, j| features[(i, j)] * factors[j])
            }
            Self::Curve(curve) => curve.transform(features),
            Self::Trees(forest) => forest.transform(features),
            Self::Foreign(foreign) => foreign.transform(features)?,
            Self::Kernel(kernel) => kernel.transform(features),
            Self::KernelFeatures(kernel) => kernel.transform(features),
            Self::Network(network) => network.transform(features),
            Self::External(external) => external.transform(features)?,
            Self::Chain(parts) => {
                let next = |rows: Cow<'a, Matrix>, part: &Self| part.transform(&rows).map(Cow::Owned);
                return parts.iter().try_fold(Cow::Borrowed(features), next);
            }
            Self::Beside(parts) => {
                let next = |left: Matrix, part: &Self| part.apply(features).map(|right| left.beside(&right));
                parts.iter().try_fold(Matrix::zeros(features.rows(), 0), next)?
            }
        }))
    }

    /// The encoders that it is made of, if any.
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Chain(parts) | Self::Beside(parts) => parts,
            _ => &[],
        }
    }

    /// The number of different centres in the kernels of these encoders. Kernels on the same rows share many.
    pub fn count_centres<'a>(encoders: impl IntoIterator<Item = &'a Self>) -> usize {
        let centres = encoders.into_iter().flat_map(Self::centres);
        centres.map(bytemuck::cast_slice).collect::<std::collections::HashSet<&[u32]>>().len()
    }

    fn centres(&self) -> Vec<&[f32]> {
        match self {
            Self::Kernel(kernel) | Self::KernelFeatures(KernelFeatures { kernel, .. }) => {
                kernel.centres.iter_rows().collect()
            }
            _ => self.parts().iter().flat_map(Self::centres).collect(),
        }
    }

    /// Whether it holds a caller's estimator.
    pub fn has_foreign(&self) -> bool {
        matches!(self, Self::Foreign(_)) || self.parts().iter().any(Self::has_foreign)
    }

    /// Whether it was read from a file and cannot transform until a module is [attached](Self::attach).
    pub fn needs_module(&self) -> bool {
        match self {
            Self::External(external) => external.module.get().is_err(),
            _ => self.parts().iter().any(Self::needs_module),
        }
    }

    /// Gives each external part a copy of `module` with the stored weights. `module` is not changed.
    pub fn attach(&mut self, module: &dyn Module) -> Result<()> {
        match self {
            Self::External(external) => external.attach(module),
            Self::Chain(parts) | Self::Beside(parts) => {
                parts.iter_mut().try_for_each(|part| part.attach(module))
            }
            _ => Ok(()),
        }
    }

    /// Checks an encoder read from a file, which must take rows of width `inputs`.
    pub fn check(&self, inputs: usize) -> Result<()> {
        let fits = match self {
            Self::Identity(width) => *width == inputs,
            Self::Affine(affine) => return affine.check(inputs),
            Self::Columns(columns) => columns.end <= inputs,
            Self::Scale(factors) => factors.len() == inputs,
            Self::Curve(curve) => curve.is_valid(inputs),
            Self::Trees(forest) => forest.check(inputs).map(|()| true)?,
            Self::Foreign(_) => true,
            Self::Kernel(kernel) => kernel.check(inputs).map(|()| true)?,
            Self::KernelFeatures(features) => return features.check(inputs),
            Self::Network(network) => network.check().map(|()| network.inputs() == inputs)?,
            Self::External(external) => {
                external.inputs == inputs && external.image.is_none_or(|image| image.size() == inputs)
            }
            Self::Chain(parts) => {
                parts.iter().try_fold(inputs, |width, part| part.check(width).map(|()| part.width()))?;
                true
            }
            Self::Beside(parts) => parts.iter().try_for_each(|part| part.check(inputs)).map(|()| true)?,
        };
        let sound = fits && (1..=2 * limits::COLUMNS).contains(&self.width());
        ensure!(sound, ModelFile, "the model file is damaged: its encoder does not fit its columns");
        Ok(())
    }
}
