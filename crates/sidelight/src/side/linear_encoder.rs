//! A linear map on fixed features, for the losses that have no closed form.

use super::closed::Inputs;
use crate::encoder::{FittedEncoder, Native};
use crate::linear::{Affine, Spectrum, product};
use crate::matrix::Matrix;
use crate::net::{Architecture, Network, Update};
use crate::{Result, ensure};

/// Whitening treats no axis as having less than this share of the mean variance.
const FLOOR: f64 = 0.05;

/// A map to `width` units. It is trained on whitened features, where descent needs few steps.
/// Each of `starts` is a closed form for the units from a position on; the rest start at random.
pub fn linear_encoder<'a>(
    inputs: Inputs<'a>,
    width: usize,
    starts: &[(usize, Affine)],
    update: Update,
) -> Result<Native<'a>> {
    let rows = inputs.sample(&(0..inputs.problem.rows()).collect::<Vec<_>>());
    let spectrum = Spectrum::new(&inputs.features(&rows)?, None)?;
    let rank = spectrum.scatter.len();
    ensure!(rank > 0, Input, "every input column is constant, so there is nothing to learn from");
    let floor = FLOOR * spectrum.scatter.iter().sum::<f64>() / rank as f64;
    let spread = |axis: usize| ((spectrum.scatter[axis] + floor) / rows.len() as f64).sqrt() as f32;
    let scaling = Matrix::from_fn(rank, rank, |i, j| if i == j { spread(i).recip() } else { 0.0 });
    let whitened = inputs.fixed.clone().then(FittedEncoder::Affine(spectrum.affine(&scaling, &[])));

    let mut map = Network::new(&Architecture::linear(rank, width), update, inputs.run.random("linear map"));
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
    Native::new(&inputs.problem.features, whitened, Some(map))
}
