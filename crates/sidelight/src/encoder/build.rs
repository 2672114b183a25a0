//! From options and data to an encoder that is ready to train.

use super::external::External;
use super::{BoxedEncoder, EncoderOptions, FittedEncoder, Native};
use crate::data::limits;
use crate::linear::{Kernel, kernel_centres};
use crate::matrix::Matrix;
use crate::net::{Architecture, Network, Operation, Update};
use crate::random::Random;
use crate::{Error, ImageShape, Result, ensure};

/// The most weights in one network. With gradients and Adam's state they take 16 bytes each.
const MAX_PARAMETERS: usize = 250_000_000;

const NOT_IMAGES: &str = "a convolutional encoder needs images, and these rows are a table; give X the shape \
                          rows × height × width (then channels, if any), or use a dense encoder";

/// What an encoder is built for.
#[derive(Debug, Clone, Copy)]
pub struct Blueprint<'a> {
    /// The rows that it will encode.
    pub features: &'a Matrix,
    /// Their shape, if they are images.
    pub image: Option<ImageShape>,
    /// Whether to leave out a network's last ReLU, for a pattern that needs signed representations.
    pub linear_output: bool,
    /// The optimiser.
    pub update: Update,
}

/// For Sidelight's own crates; outside the compatibility promise.
#[doc(hidden)]
impl EncoderOptions {
    /// A fresh network: dense, convolutional or the caller's own.
    pub fn build<'a>(&self, blueprint: &Blueprint<'a>, random: Random) -> Result<BoxedEncoder<'a>> {
        if let Self::External { module } = self {
            return Ok(Box::new(External::new(module.get()?, blueprint, random)?));
        }
        let network =
            Network::new(&self.architecture(blueprint)?, blueprint.update, random.stream("network"));
        let features = blueprint.features;
        Ok(Box::new(Native::new(features, FittedEncoder::Identity(features.columns()), Some(network))?))
    }

    /// The part that is not trained: a kernel encoder's features, and otherwise the identity. A
    /// closed form on its output is joined to it by [`FittedEncoder::then`].
    pub fn fixed_features(&self, features: &Matrix, random: &Random) -> Result<FittedEncoder> {
        let &Self::Kernel { landmarks, bandwidth, centres_are_rows, .. } = self else {
            return Ok(FittedEncoder::Identity(features.columns()));
        };
        let size = if centres_are_rows { 1 } else { limits::GROUP_ROWS };
        let centres = kernel_centres(features, landmarks, size, &mut random.stream("landmarks"));
        let mut kernel = Kernel::gaussian(centres, features).with_trend();
        kernel.gamma /= (bandwidth * bandwidth) as f32;
        kernel.whitened().map(FittedEncoder::KernelFeatures)
    }

    /// A decoder from `inputs` numbers back to the features: the mirror image of this encoder, and
    /// one hidden layer for an encoder that has no mirror image.
    pub fn decoder(&self, blueprint: &Blueprint<'_>, inputs: usize) -> Result<Architecture> {
        let outputs = blueprint.features.columns();
        match self {
            Self::Kernel { .. } | Self::External { .. } => {
                Ok(Architecture::dense(inputs, &[128, outputs], 0.0))
            }
            Self::Linear { .. } => Ok(Architecture::linear(inputs, outputs)),
            _ => Ok(self.architecture(blueprint)?.mirrored(inputs)),
        }
    }

    /// The layers of a dense or a convolutional encoder.
    pub fn architecture(&self, blueprint: &Blueprint<'_>) -> Result<Architecture> {
        let architecture = match self {
            Self::Dense { widths, dropout } => {
                Architecture::dense(blueprint.features.columns(), widths, *dropout)
            }
            Self::Conv { filters, kernel, width, dropout, shift } => {
                let image = blueprint.image.ok_or_else(|| Error::Options(NOT_IMAGES.into()))?;
                let convolutions = Architecture::convolutions(image, filters, *kernel, *shift);
                convolutions.then_dense(*width, *dropout)
            }
            _ => return Err(Error::Options(format!("a {} encoder has no layers", self.name()))),
        };
        ensure!(
            architecture.layers().iter().all(|layer| layer.operation.is_within_limits()),
            Limit,
            "a layer of the encoder would hold more than {} numbers for each row; use smaller images or fewer filters",
            Operation::MAX_VALUES
        );
        let count = architecture.parameters();
        ensure!(
            count <= MAX_PARAMETERS,
            Limit,
            "the encoder would have {count} weights and the limit is {MAX_PARAMETERS}; use narrower layers"
        );
        Ok(architecture.relu_output(!blueprint.linear_output))
    }
}
