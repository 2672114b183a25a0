//! The encoders that a user can ask for.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::ExternalModule;
use crate::net::Convolution;
use crate::{Error, Result, ensure};

const MAX_LAYERS: usize = 64;
const MAX_WIDTH: usize = 65_536;
const MAX_LANDMARKS: usize = 8_192;

/// The map from a row's features to its representation.
///
/// ```
/// use sidelight::EncoderOptions;
///
/// let dense = EncoderOptions::dense([64, 32], 0.1);
/// let json = serde_json::to_string(&dense)?;
/// assert_eq!(json, r#"{"kind":"dense","widths":[64,32],"dropout":0.1}"#);
/// assert_eq!("kernel".parse::<EncoderOptions>()?, EncoderOptions::kernel());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
#[non_exhaustive]
pub enum EncoderOptions {
    /// Chosen from the data.
    #[default]
    Auto,
    /// One affine map.
    #[non_exhaustive]
    Linear {
        /// The width of the representation. By default, what the patterns need.
        width: Option<usize>,
    },
    /// Gaussian-kernel similarities to some centres (Nyström features), then an affine map. Each centre is the mean
    /// of five or more training rows, unless the model may retain rows.
    #[non_exhaustive]
    Kernel {
        /// The width of the representation. By default, what the patterns need.
        width: Option<usize>,
        /// The most centres.
        #[serde(default = "default::landmarks")]
        landmarks: usize,
        /// The kernel's length scale, as a multiple of the usual one for the data.
        #[serde(default = "default::bandwidth")]
        bandwidth: f64,
        /// Whether each centre is one row. The model's `retain_rows` sets it.
        #[doc(hidden)]
        #[serde(skip)]
        centres_are_rows: bool,
    },
    /// Dense layers, each with a ReLU and dropout.
    #[non_exhaustive]
    Dense {
        /// The width of each layer. The last is the representation's.
        #[serde(default = "default::widths")]
        widths: Vec<usize>,
        /// The chance that a layer's output is dropped in training.
        #[serde(default)]
        dropout: f32,
    },
    /// For images: convolutions, each with a ReLU and 2 × 2 max-pooling, then dropout and a dense
    /// layer with a ReLU and dropout. An image that is small beside the kernel is padded with zeros.
    #[non_exhaustive]
    Conv {
        /// The number of filters in each convolution.
        #[serde(default = "default::filters")]
        filters: Vec<usize>,
        /// The height and width of a filter.
        #[serde(default = "default::kernel")]
        kernel: usize,
        /// The width of the representation.
        #[serde(default = "default::width")]
        width: usize,
        /// The chance that an input or output of the dense layer is dropped in training.
        #[serde(default = "default::dropout")]
        dropout: f32,
        /// In training, each image moves at random by up to this many pixels along each axis.
        #[serde(default)]
        shift: usize,
    },
    /// A network that lives outside Sidelight, such as a PyTorch module given in Python.
    #[non_exhaustive]
    External {
        /// The module. It is never serialised.
        #[serde(skip)]
        module: ExternalModule,
    },
}

#[rustfmt::skip]
mod default {
    pub fn landmarks() -> usize { 400 }
    pub fn bandwidth() -> f64 { 1.0 }
    pub fn widths() -> Vec<usize> { vec![128, 64] }
    pub fn filters() -> Vec<usize> { vec![32, 32] }
    pub fn kernel() -> usize { 5 }
    pub fn width() -> usize { 32 }
    pub fn dropout() -> f32 { 0.5 }
}

impl EncoderOptions {
    /// A linear encoder, as wide as the patterns need.
    pub fn linear() -> Self {
        Self::Linear { width: None }
    }

    /// A kernel encoder on 400 landmarks.
    pub fn kernel() -> Self {
        Self::kernel_with(default::landmarks(), default::bandwidth())
    }

    /// A kernel encoder with these settings.
    pub fn kernel_with(landmarks: usize, bandwidth: f64) -> Self {
        Self::Kernel { width: None, landmarks, bandwidth, centres_are_rows: false }
    }

    /// A dense encoder.
    pub fn dense(widths: impl Into<Vec<usize>>, dropout: f32) -> Self {
        Self::Dense { widths: widths.into(), dropout }
    }

    /// The convolutional encoder of Jonschkowski, Höfer and Brock: twice 32 filters of 5 × 5, then
    /// 32 units, with dropout 0.5.
    pub fn conv() -> Self {
        Self::conv_with(default::filters(), default::kernel(), default::width(), default::dropout())
    }

    /// A convolutional encoder with these settings.
    pub fn conv_with(filters: impl Into<Vec<usize>>, kernel: usize, width: usize, dropout: f32) -> Self {
        Self::Conv { filters: filters.into(), kernel, width, dropout, shift: 0 }
    }

    /// Sets the width of the representation, if this kind of encoder has one to set.
    pub fn with_width(mut self, new: usize) -> Self {
        match &mut self {
            Self::Linear { width } | Self::Kernel { width, .. } => *width = Some(new),
            Self::Dense { widths, .. } => widths.iter_mut().rev().take(1).for_each(|width| *width = new),
            Self::Conv { width, .. } => *width = new,
            Self::Auto | Self::External { .. } => {}
        }
        self
    }

    /// Sets the largest random shift of a training image, if this encoder is convolutional.
    pub fn with_shift(mut self, pixels: usize) -> Self {
        if let Self::Conv { shift, .. } = &mut self {
            *shift = pixels;
        }
        self
    }
}

/// For Sidelight's own crates; outside the compatibility promise.
#[doc(hidden)]
impl EncoderOptions {
    pub fn external(module: Box<dyn super::Module>) -> Self {
        Self::External { module: ExternalModule::new(module) }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Linear { .. } => "linear",
            Self::Kernel { .. } => "kernel",
            Self::Dense { .. } => "dense",
            Self::Conv { .. } => "conv",
            Self::External { .. } => "external",
        }
    }

    /// Whether all that is learned is one affine map of fixed features, so that closed forms apply.
    pub fn is_linear(&self) -> bool {
        matches!(self, Self::Linear { .. } | Self::Kernel { .. })
    }

    /// The width of the representation, if the options state it.
    pub fn width(&self) -> Option<usize> {
        match self {
            Self::Linear { width } | Self::Kernel { width, .. } => *width,
            Self::Dense { widths, .. } => widths.last().copied(),
            Self::Conv { width, .. } => Some(*width),
            Self::Auto | Self::External { .. } => None,
        }
    }

    /// The dropout that a head or β applies to the representation.
    pub fn dropout(&self) -> f32 {
        match self {
            Self::Dense { dropout, .. } | Self::Conv { dropout, .. } => *dropout,
            _ => 0.0,
        }
    }

    /// Refuses values that are out of range.
    pub fn check(&self) -> Result<()> {
        let within = |name: &str, value: usize, most: usize| {
            ensure!((1..=most).contains(&value), Options, "the encoder's {name} is {value}; use 1 to {most}");
            Ok(())
        };
        let dropout = self.dropout();
        ensure!(
            (0.0..1.0).contains(&dropout),
            Options,
            "the encoder's dropout is {dropout}; use at least 0 and less than 1"
        );
        self.width().map_or(Ok(()), |width| within("width", width, MAX_WIDTH))?;
        match self {
            Self::Auto | Self::Linear { .. } => Ok(()),
            Self::Kernel { landmarks, bandwidth, .. } => {
                ensure!(
                    (1e-6..=1e6).contains(bandwidth),
                    Options,
                    "the encoder's bandwidth is {bandwidth}; use a positive number near 1"
                );
                within("number of landmarks", *landmarks, MAX_LANDMARKS)
            }
            Self::Dense { widths, .. } => {
                within("number of widths", widths.len(), MAX_LAYERS)?;
                widths.iter().try_for_each(|&width| within("width", width, MAX_WIDTH))
            }
            Self::Conv { filters, kernel, .. } => {
                within("number of convolutions", filters.len(), MAX_LAYERS)?;
                within("kernel", *kernel, Convolution::MAX_KERNEL)?;
                filters.iter().try_for_each(|&count| within("number of filters", count, MAX_WIDTH))
            }
            Self::External { module } => module.get().map(drop),
        }
    }
}

impl FromStr for EncoderOptions {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "auto" => Ok(Self::Auto),
            "linear" => Ok(Self::linear()),
            "kernel" => Ok(Self::kernel()),
            "dense" => Ok(Self::dense(default::widths(), 0.0)),
            "conv" => Ok(Self::conv()),
            _ => Err(Error::Options(format!(
                "there is no encoder {name:?}; use auto, linear, kernel, dense or conv"
            ))),
        }
    }
}
