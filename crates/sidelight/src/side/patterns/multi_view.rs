//! Multi-view: the side data is another view of the row, so `s ≈ β(c)`.
//!
//! Both views are held near unit covariance by a penalty, which makes this CCA for linear maps and
//! deep CCA for networks. A correlated autoencoder also rebuilds each view.

use super::autoencoder::rebuild;
use super::{BoxedTerm, Context, Term, TermBatch};
use crate::Result;
use crate::linear::{Affine, dot};
use crate::matrix::Matrix;
use crate::net::{Architecture, Mode, Network};
use crate::side::closed::{Inputs, canonical_correlation};
use crate::side::geometry::{UnitVariance, copy};
use crate::side::options::{Pattern, kinds};
use crate::side::sampler::RowSampler;

/// The most canonical variates that a linear encoder keeps unasked.
const DEFAULT_VARIATES: usize = 64;

struct MultiView<'a> {
    features: &'a Matrix,
    side: Matrix,
    /// `β`, and then the decoders of `x` and of `c` if views are rebuilt.
    networks: Vec<Network>,
    variance: Option<UnitVariance>,
    sampler: RowSampler,
    view_gradient: Matrix,
    scratch: Matrix,
}

pub fn build<'a>(
    context: &Context<'a>,
    pattern: &Pattern,
    options: &kinds::MultiView,
) -> Result<BoxedTerm<'a>> {
    if options.unit_variance {
        context.need_pairs(pattern)?;
    }
    let columns = context.columns(pattern)?;
    let width = context.width_or(columns.width().min(DEFAULT_VARIATES));
    let layers = context.view_layers(&options.hidden, width);
    let view = Architecture::dense(columns.width(), &layers, options.dropout as f32);
    let mut networks = vec![context.network("view", &view)?];
    if options.reconstruct {
        networks.extend([context.decoder(width)?, context.network("side decoder", &view.mirrored(width))?]);
    }
    Ok(Box::new(MultiView {
        features: &context.problem.features,
        side: columns.features()?,
        networks,
        variance: options.unit_variance.then(UnitVariance::default),
        sampler: context.sampler(columns.rows),
        view_gradient: Matrix::default(),
        scratch: Matrix::default(),
    }))
}

impl Term for MultiView<'_> {
    fn width(&self) -> usize {
        self.networks[0].architecture().outputs()
    }

    fn per_epoch(&self) -> usize {
        self.sampler.per_epoch()
    }

    fn draw(&mut self, rows: &mut Vec<usize>) {
        rows.extend_from_slice(self.sampler.draw());
    }

    fn evaluate(&mut self, TermBatch { rows, s, weight, gradient, .. }: TermBatch<'_>) -> f32 {
        let Self { networks, view_gradient, scratch, .. } = self;
        let (beta, decoders) = networks.split_at_mut(1);
        let view = beta[0].forward_rows(&self.side, rows, Mode::Training);

        // mean (s − β(c))²
        let share = weight / s.values().len() as f32;
        copy(view_gradient, s.rows(), view.values());
        view_gradient.add_scaled(-1.0, s);
        let mut loss = share * dot(view_gradient.values(), view_gradient.values());
        view_gradient.scale(2.0 * share);
        gradient.add_scaled(-1.0, view_gradient);

        if let Some(variance) = &mut self.variance {
            loss += variance.evaluate(s, weight, gradient) + variance.evaluate(view, weight, view_gradient);
        }
        let views = [(s, self.features, gradient), (view, &self.side, &mut *view_gradient)];
        for (decoder, (codes, originals, gradient)) in decoders.iter_mut().zip(views) {
            let (error, slopes) = rebuild(decoder, codes, (originals, rows), weight, scratch);
            gradient.add_scaled(1.0, slopes);
            loss += error;
        }
        beta[0].backward(view_gradient);
        loss
    }

    fn networks(&mut self) -> &mut [Network] {
        &mut self.networks
    }

    fn closed_form(&self, inputs: Inputs<'_>) -> Result<Option<Affine>> {
        if !matches!(&self.networks[..], [beta] if beta.architecture().layers().len() == 1) {
            return Ok(None);
        }
        let rows = inputs.sample(self.sampler.items());
        let x = inputs.features(&rows)?;
        let c = self.side.take_rows(&rows);
        Ok(Some(canonical_correlation(&x, &c, &inputs.weights(&rows), self.width(), inputs.run)?.weighted()))
    }
}
