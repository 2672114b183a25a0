//! A trained encoder, as a model stores it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{FittedExternal, Module};
use crate::Result;
use crate::data::limits;
use crate::error::ensure;
use crate::linear::{Affine, KernelFeatures};
use crate::matrix::Matrix;
use crate::net::{FittedLayer, FittedNetwork, Network, Operation};

/// A fixed map from features to representations.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FittedEncoder {
    /// The features themselves, of this width.
    Identity(usize),
    /// An affine map.
    Affine(Affine),
    /// Kernel features.
    Kernel(KernelFeatures),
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
            (Self::Kernel(kernel), Self::Affine(next)) if 2 * next.outputs() <= kernel.width() => {
                let same = Matrix::from_fn(next.outputs(), next.outputs(), |i, j| f32::from(i == j));
                let offset = Affine::new(same, next.bias.0);
                Self::Chain(vec![Self::Kernel(kernel.then(&next.weights)), Self::Affine(offset)])
            }
            (first, next) => Self::Chain(vec![first, next]),
        }
    }

    /// Whether it returns its input.
    pub fn is_identity(&self) -> bool {
        matches!(self, Self::Identity(_))
    }

    /// The numbers in one representation.
    pub fn width(&self) -> usize {
        match self {
            Self::Identity(width) => *width,
            Self::Affine(affine) => affine.outputs(),
            Self::Kernel(kernel) => kernel.width(),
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
            Self::Kernel(kernel) => kernel.transform(features),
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

    fn parts(&self) -> &[Self] {
        match self {
            Self::Chain(parts) | Self::Beside(parts) => parts,
            _ => &[],
        }
    }

    /// The number of training rows that it holds, as kernel landmarks.
    pub fn retained_rows(&self) -> usize {
        // The members of a blend share many of theirs.
        self.landmarks()
            .into_iter()
            .map(bytemuck::cast_slice)
            .collect::<std::collections::HashSet<&[u32]>>()
            .len()
    }

    fn landmarks(&self) -> Vec<&[f32]> {
        match self {
            Self::Kernel(kernel) => kernel.landmarks.iter_rows().collect(),
            _ => self.parts().iter().flat_map(Self::landmarks).collect(),
        }
    }

    /// Whether a caller's module is part of it.
    pub fn is_external(&self) -> bool {
        matches!(self, Self::External(_)) || self.parts().iter().any(Self::is_external)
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

    /// A few words for a person, such as `kernel (400 landmarks) → linear (10)`.
    pub fn describe(&self) -> String {
        let each = || self.parts().iter().map(Self::describe).collect::<Vec<_>>();
        match self {
            Self::Identity(width) => format!("features ({width})"),
            Self::Affine(affine) => format!("linear ({})", affine.outputs()),
            Self::Kernel(kernel) => format!("kernel ({} landmarks)", kernel.landmarks.rows()),
            Self::Network(network) => {
                let dense = matches!(network.layers()[0].operation, Operation::Dense { .. });
                let widths: Vec<_> =
                    network.layers().iter().map(|layer| layer.bias.len().to_string()).collect();
                format!("{} ({})", if dense { "dense" } else { "conv" }, widths.join(", "))
            }
            Self::External(external) => format!("PyTorch module ({})", external.width),
            Self::Chain(_) => each().join(" → "),
            Self::Beside(_) => format!("[{}]", each().join(" beside ")),
        }
    }

    /// Checks an encoder read from a file, which must take rows of width `inputs`.
    pub fn check(&self, inputs: usize) -> Result<()> {
        let fits = match self {
            Self::Identity(width) => *width == inputs,
            Self::Affine(affine) => return affine.check(inputs),
            Self::Kernel(kernel) => return kernel.check(inputs),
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
