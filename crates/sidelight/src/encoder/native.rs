//! The encoders that Sidelight trains itself: a network on the features, or on kernel features of them.

use super::{Encoder, FittedEncoder};
use crate::Result;
use crate::matrix::Matrix;
use crate::net::{Mode, Network, Update};

/// The most fixed features that are kept for all rows. Past it, each batch computes its own.
const MAX_CACHED: usize = 1 << 26;

/// A network, perhaps after a fixed map.
pub(super) struct Native<'a> {
    features: &'a Matrix,
    fixed: FittedEncoder,
    cached: Option<Matrix>,
    network: Network,
}

impl<'a> Native<'a> {
    pub fn new(features: &'a Matrix, fixed: FittedEncoder, network: Network) -> Result<Self> {
        let worth_keeping = !fixed.is_identity() && features.rows() * fixed.width() <= MAX_CACHED;
        let cached = worth_keeping.then(|| fixed.transform(features)).transpose()?;
        Ok(Self { features, fixed, cached, network })
    }
}

impl<'a> Encoder<'a> for Native<'a> {
    fn width(&self) -> usize {
        self.network.architecture().outputs()
    }

    fn is_rectified(&self) -> bool {
        self.network.architecture().layers().last().is_some_and(|layer| layer.relu)
    }

    fn forward(&mut self, rows: &[usize], mode: Mode) -> Result<&Matrix> {
        Ok(match &self.cached {
            Some(cached) => self.network.forward_rows(cached, rows, mode),
            None if self.fixed.is_identity() => self.network.forward_rows(self.features, rows, mode),
            None => self.network.forward(&self.fixed.transform(&self.features.take_rows(rows))?, mode),
        })
    }

    fn backward(&mut self, gradient: &Matrix) -> Result<()> {
        self.network.backward(gradient);
        Ok(())
    }

    fn step(&mut self, rate: f32) -> Result<()> {
        self.network.step(rate);
        Ok(())
    }

    fn restart(&mut self, update: Update) -> Result<()> {
        self.network.restart(update);
        Ok(())
    }

    fn freeze(&self) -> Result<FittedEncoder> {
        Ok(self.fixed.clone().then(FittedEncoder::of_network(&self.network)?))
    }
}
