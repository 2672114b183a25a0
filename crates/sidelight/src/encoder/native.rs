//! The encoders that Sidelight trains itself: a network on the features, or on a fixed map of them.

use std::borrow::Cow;

use super::{Encoder, FittedEncoder};
use crate::Result;
use crate::matrix::Matrix;
use crate::net::{Mode, Network, Update};

/// The most fixed features that are kept for all rows. Past it, each batch computes its own.
const MAX_CACHED: usize = 1 << 26;

/// A fixed map, and then a network if there is anything to train.
pub struct Native<'a> {
    features: &'a Matrix,
    fixed: FittedEncoder,
    cached: Option<Cow<'a, Matrix>>,
    network: Option<Network>,
    batch: Matrix,
}

impl<'a> Native<'a> {
    pub fn new(features: &'a Matrix, fixed: FittedEncoder, network: Option<Network>) -> Result<Self> {
        let is_kept = fixed.is_identity() || features.rows() * fixed.width() <= MAX_CACHED;
        let cached = is_kept.then(|| fixed.apply(features)).transpose()?;
        Ok(Self { features, fixed, cached, network, batch: Matrix::default() })
    }
}

impl Encoder for Native<'_> {
    fn width(&self) -> usize {
        self.network.as_ref().map_or(self.fixed.width(), |network| network.architecture().outputs())
    }

    fn forward(&mut self, rows: &[usize]) -> Result<&Matrix> {
        let Self { features, fixed, cached, network, batch } = self;
        let Some(cached) = cached else {
            *batch = fixed.transform(&features.take_rows(rows))?;
            return Ok(network.as_mut().map_or(&*batch, |network| network.forward(batch, Mode::Training)));
        };
        if let Some(network) = network {
            return Ok(network.forward_rows(cached, rows, Mode::Training));
        }
        batch.resize(rows.len(), cached.columns());
        batch.iter_rows_mut().zip(rows).for_each(|(copy, &row)| copy.copy_from_slice(cached.row(row)));
        Ok(batch)
    }

    fn backward(&mut self, gradient: &Matrix) -> Result<()> {
        self.network.iter_mut().for_each(|network| network.backward(gradient));
        Ok(())
    }

    fn step(&mut self, rate: f32) -> Result<()> {
        self.network.iter_mut().for_each(|network| network.step(rate));
        Ok(())
    }

    fn restart(&mut self, update: Update) -> Result<()> {
        self.network.iter_mut().for_each(|network| network.restart(update));
        Ok(())
    }

    fn freeze(&self) -> Result<FittedEncoder> {
        let fixed = self.fixed.clone();
        let Some(network) = &self.network else { return Ok(fixed) };
        Ok(fixed.then(FittedEncoder::of_network(network)?))
    }
}
