//! A linear map on fixed features, for the losses that have no closed form.

use std::borrow::Cow;

use super::closed::Inputs;
use crate::Result;
use crate::encoder::{Encoder, FittedEncoder};
use crate::ensure;
use crate::linear::{Affine, Spectrum, product};
use crate::matrix::Matrix;
use crate::net::{Architecture, Mode, Network, Update};

/// The most fixed features that are kept for all rows. Past it, each batch computes its own.
const MAX_CACHED: usize = 1 << 26;
/// Whitening treats no axis as having less than this share of the mean variance.
const FLOOR: f64 = 0.05;

/// Fixed features, and perhaps a trained affine map of them.
pub struct LinearEncoder<'a> {
    features: &'a Matrix,
    fixed: FittedEncoder,
    cached: Option<Cow<'a, Matrix>>,
    map: Option<Network>,
    batch: Matrix,
}

impl<'a> LinearEncoder<'a> {
    /// The fixed features themselves, with nothing to train.
    pub fn fixed(features: &'a Matrix, fixed: FittedEncoder) -> Result<Self> {
        let kept = fixed.is_identity() || features.rows() * fixed.width() <= MAX_CACHED;
        let cached = kept.then(|| fixed.apply(features)).transpose()?;
        Ok(Self { features, fixed, cached, map: None, batch: Matrix::default() })
    }

    /// A map to `width` units. It is trained on whitened features, where descent needs few steps.
    /// Each of `starts` is a closed form for the units from a position on; the rest start at random.
    pub fn trained(
        inputs: Inputs<'a>,
        width: usize,
        starts: &[(usize, Affine)],
        update: Update,
    ) -> Result<Self> {
        let rows = inputs.sample(&(0..inputs.problem.rows()).collect::<Vec<_>>());
        let spectrum = Spectrum::new(&inputs.features(&rows)?, None)?;
        let rank = spectrum.scatter.len();
        ensure!(rank > 0, Input, "every input column is constant, so there is nothing to learn from");
        let floor = FLOOR * spectrum.scatter.iter().sum::<f64>() / rank as f64;
        let spread = |axis: usize| ((spectrum.scatter[axis] + floor) / rows.len() as f64).sqrt() as f32;
        let scaling = Matrix::from_fn(rank, rank, |i, j| if i == j { spread(i).recip() } else { 0.0 });
        let whitened = inputs.fixed.clone().then(FittedEncoder::Affine(spectrum.affine(&scaling, &[])));

        let mut map =
            Network::new(&Architecture::linear(rank, width), update, inputs.run.random("linear map"));
        let mut weights = map.weights(0).to_matrix();
        let mut bias = vec![0.0; width];
        weights.scale(0.3);
        let mean = Matrix::new(1, spectrum.mean.len(), spectrum.mean.clone()).cast();
        for (start, solved) in starts {
            let units = *start..start + solved.outputs();
            for (axis, along) in product(spectrum.axes.t(), solved.weights.view()).iter_rows().enumerate() {
                let own = weights.row_mut(axis)[units.clone()].iter_mut();
                own.zip(along).for_each(|(weight, along)| *weight = along * spread(axis));
            }
            bias[units].copy_from_slice(solved.apply(&mean).values());
        }
        map.set_affine(0, &Affine::new(weights, bias));
        Ok(Self { map: Some(map), ..Self::fixed(&inputs.problem.features, whitened)? })
    }
}

impl<'a> Encoder<'a> for LinearEncoder<'a> {
    fn width(&self) -> usize {
        self.map.as_ref().map_or(self.fixed.width(), |map| map.architecture().outputs())
    }

    fn forward(&mut self, rows: &[usize], mode: Mode) -> Result<&Matrix> {
        if let Some(cached) = &self.cached {
            self.batch.resize(rows.len(), cached.columns());
            self.batch
                .iter_rows_mut()
                .zip(rows)
                .for_each(|(copy, &row)| copy.copy_from_slice(cached.row(row)));
        } else {
            self.batch = self.fixed.transform(&self.features.take_rows(rows))?;
        }
        Ok(self.map.as_mut().map_or(&self.batch, |map| map.forward(&self.batch, mode)))
    }

    fn backward(&mut self, gradient: &Matrix) -> Result<()> {
        self.map.iter_mut().for_each(|map| map.backward(gradient));
        Ok(())
    }

    fn step(&mut self, rate: f32) -> Result<()> {
        self.map.iter_mut().for_each(|map| map.step(rate));
        Ok(())
    }

    fn restart(&mut self, update: Update) -> Result<()> {
        self.map.iter_mut().for_each(|map| map.restart(update));
        Ok(())
    }

    fn freeze(&self) -> Result<FittedEncoder> {
        let fixed = self.fixed.clone();
        let Some(map) = &self.map else { return Ok(fixed) };
        Ok(fixed.then(FittedEncoder::of_network(map)?))
    }
}
