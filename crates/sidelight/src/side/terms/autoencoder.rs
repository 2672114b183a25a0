//! The autoencoder, `decoder(s) ≈ x`: a baseline that needs no side data, and a part of two patterns.

use super::predictor::mean_squared_error;
use super::{Batch, BoxedTerm, Context, Term, USUAL_WIDTH};
use crate::Result;
use crate::matrix::Matrix;
use crate::net::{Mode, Network};
use crate::side::sampler::Sampler;

/// `weight` times the error with which `decoder` rebuilds these rows of `originals` from `codes`,
/// and the gradient of `codes`.
pub fn rebuild<'n>(
    decoder: &'n mut Network,
    codes: &Matrix,
    (originals, rows): (&Matrix, &[usize]),
    weight: f32,
    scratch: &mut Matrix,
) -> (f32, &'n Matrix) {
    let loss = mean_squared_error(decoder.forward(codes, Mode::Training), originals, rows, weight, scratch);
    (loss, decoder.backward_to_input(scratch))
}

struct Autoencoder<'a> {
    features: &'a Matrix,
    decoder: [Network; 1],
    sampler: Sampler,
    scratch: Matrix,
}

pub fn build<'a>(context: &Context<'a>) -> Result<BoxedTerm<'a>> {
    Ok(Box::new(Autoencoder {
        features: &context.problem.features,
        decoder: [context.decoder(context.width_or(USUAL_WIDTH))?],
        sampler: context.sampler(0..context.problem.rows()),
        scratch: Matrix::default(),
    }))
}

impl Term for Autoencoder<'_> {
    fn width(&self) -> usize {
        self.decoder[0].architecture().inputs()
    }

    fn per_epoch(&self) -> usize {
        self.sampler.per_epoch()
    }

    fn draw(&mut self, rows: &mut Vec<usize>) {
        rows.extend_from_slice(self.sampler.draw());
    }

    fn evaluate(&mut self, batch: Batch<'_>) -> f32 {
        let originals = (self.features, batch.rows);
        let (loss, slopes) =
            rebuild(&mut self.decoder[0], batch.s, originals, batch.weight, &mut self.scratch);
        batch.gradient.add_scaled(1.0, slopes);
        loss
    }

    fn networks(&mut self) -> &mut [Network] {
        &mut self.decoder
    }
}
