//! Irrelevance: the side data is a nuisance. `β` predicts it, and the head `ψ` must not use what `β` uses.
//!
//! Where both are linear in fixed features, `‖ψᵀβ‖²` keeps them orthogonal. A trained encoder could
//! absorb any invertible map and so meet that for free; there the penalty is the squared covariance
//! of the two outputs within each class.

use super::multi_task::MultiTask;
use super::side_targets::SideTargets;
use super::{BoxedTerm, Context, Term, TermBatch};
use crate::data::Target;
use crate::linear::{Affine, Eigen, dot, product, product_into};
use crate::matrix::Matrix;
use crate::net::{Mode, Network};
use crate::side::closed::Inputs;
use crate::side::geometry::{add_scaled, clear, copy};
use crate::side::options::Pattern;
use crate::side::sampler::RowSampler;
use crate::{Result, ensure};

/// The penalties' weights, where the nuisance's own loss has 1.
const ORTHOGONALITY: f32 = 10.0;
const INDEPENDENCE: f32 = 10.0;
/// The closed form is a square matrix of the features.
const MAX_PROJECTION_WIDTH: usize = 8192;

struct Irrelevance<'a> {
    nuisance: MultiTask,
    /// The labelled rows and their labels, for the covariance form.
    labelled: Option<(RowSampler, &'a Target)>,
    /// The rows of this batch that `β` learns from. Labelled ones follow them.
    count: usize,
    buffers: [Matrix; 6],
}

pub fn build<'a>(context: &Context<'a>, pattern: &Pattern) -> Result<BoxedTerm<'a>> {
    let problem = context.problem;
    let targets = SideTargets::new(context, &context.columns(pattern)?, None)?;
    let (width, labelled) = match problem.target.as_deref() {
        Some(target) if !context.recipe.is_linear_irrelevance() => {
            context.need_pairs(pattern)?;
            let width = context.width_or(targets.width() + target.outputs());
            (width, Some((context.sampler(target.labelled()), target)))
        }
        _ => (context.inputs, None),
    };
    let nuisance = MultiTask::new(context, width, targets)?;
    Ok(Box::new(Irrelevance { nuisance, labelled, count: 0, buffers: Default::default() }))
}

/// `scale · ‖ψᵀβ‖²`.
fn orthogonality(
    head: &mut Network,
    beta: &mut Network,
    scale: f32,
    [overlap, slopes, ..]: &mut [Matrix; 6],
) -> f32 {
    overlap.resize(head.architecture().outputs(), beta.architecture().outputs());
    product_into(overlap.values_mut(), false, 1.0, head.weights(0).t(), beta.weights(0));
    let mut push = |own: &mut Network, other: &Network, overlap| {
        slopes.resize(own.weights(0).rows(), own.weights(0).columns());
        product_into(slopes.values_mut(), false, 2.0 * scale, other.weights(0), overlap);
        add_scaled(own.parameters(0).gradient(), 1.0, slopes.values());
    };
    push(head, beta, overlap.t());
    push(beta, head, overlap.view());
    scale * dot(overlap.values(), overlap.values())
}

/// Takes from each row of `values` what its label explains: its class's mean, or a line in the number.
fn centre_within(values: &mut Matrix, target: &Target, rows: &[usize], sums: &mut Matrix) {
    let has_classes = target.classes().is_some();
    let class = |position: usize| if has_classes { target.class(rows[position]) } else { 0 };
    let width = values.columns();
    clear(sums, target.outputs(), width + 1);
    for (position, row) in values.iter_rows().enumerate() {
        add_scaled(sums.row_mut(class(position)), 1.0, row);
        sums[(class(position), width)] += 1.0;
    }
    for (position, row) in values.iter_rows_mut().enumerate() {
        add_scaled(row, -1.0 / sums[(class(position), width)], sums.row(class(position)));
    }
    if !has_classes {
        let mean = rows.iter().map(|&row| target.label(row)).sum::<f32>() / rows.len() as f32;
        let centred = || rows.iter().map(|&row| target.label(row) - mean);
        let squares = centred().map(|label| label * label).sum::<f32>().max(1e-12);
        clear(sums, 1, width);
        values
            .iter_rows()
            .zip(centred())
            .for_each(|(row, label)| add_scaled(sums.values_mut(), label / squares, row));
        values.iter_rows_mut().zip(centred()).for_each(|(row, label)| add_scaled(row, -label, sums.values()));
    }
}

impl Term for Irrelevance<'_> {
    fn width(&self) -> usize {
        self.nuisance.width()
    }

    fn per_epoch(&self) -> usize {
        self.nuisance.per_epoch()
    }

    fn draw(&mut self, rows: &mut Vec<usize>) {
        let first = rows.len();
        self.nuisance.draw(rows);
        self.count = rows.len() - first;
        if let Some((sampler, _)) = &mut self.labelled {
            rows.extend_from_slice(sampler.draw());
        }
    }

    fn evaluate(&mut self, TermBatch { rows, s, weight, gradient, head }: TermBatch<'_>) -> f32 {
        let head = head.expect("irrelevance descends only beside the main loss");
        let Some((_, target)) = self.labelled else {
            let loss = self.nuisance.evaluate(TermBatch { rows, s, weight, gradient, head: None });
            let beta = &mut self.nuisance.networks()[0];
            return loss + orthogonality(head, beta, ORTHOGONALITY * weight, &mut self.buffers);
        };
        let [part, slopes, scores, guesses, sums, covariance] = &mut self.buffers;
        let (side_rows, rows) = rows.split_at(self.count);
        let width = s.columns();
        let (side_values, values) = s.values().split_at(self.count * width);
        let (side_gradient, gradient) = gradient.values_mut().split_at_mut(self.count * width);

        copy(part, self.count, side_values);
        clear(slopes, self.count, width);
        let side_batch = TermBatch { rows: side_rows, s: part, weight, gradient: slopes, head: None };
        let loss = self.nuisance.evaluate(side_batch);
        side_gradient.copy_from_slice(slopes.values());

        copy(part, rows.len(), values);
        let beta = &mut self.nuisance.networks()[0];
        for (network, outputs) in [(&mut *head, &mut *scores), (&mut *beta, &mut *guesses)] {
            copy(outputs, rows.len(), network.forward(part, Mode::Evaluation).values());
            centre_within(outputs, target, rows, sums);
        }
        let per_row = 1.0 / rows.len() as f32;
        covariance.resize(scores.columns(), guesses.columns());
        product_into(covariance.values_mut(), false, per_row, scores.t(), guesses.view());
        // Centring is a projection and these slopes are centred already, so it adds nothing to the gradient.
        let scale = INDEPENDENCE * weight / covariance.values().len() as f32;
        for (network, other, covariance) in
            [(head, &*guesses, covariance.t()), (beta, &*scores, covariance.view())]
        {
            slopes.resize(rows.len(), covariance.columns());
            product_into(slopes.values_mut(), false, 2.0 * scale * per_row, other.view(), covariance);
            add_scaled(gradient, 1.0, network.backward_to_input(slopes).values());
        }
        loss + scale * dot(covariance.values(), covariance.values())
    }

    fn networks(&mut self) -> &mut [Network] {
        self.nuisance.networks()
    }

    /// The projection off `β`'s span, after which every head is orthogonal to it.
    fn closed_form(&self, inputs: Inputs<'_>) -> Result<Option<Affine>> {
        if self.labelled.is_some() {
            return Ok(None);
        }
        let width = self.width();
        ensure!(
            width <= MAX_PROJECTION_WIDTH,
            Limit,
            "decoupled irrelevance takes at most {MAX_PROJECTION_WIDTH} features, not {width}; use procedure \"simultaneous\""
        );
        let beta: Matrix<f64> = self.nuisance.least_squares(inputs)?.0.weights.cast();
        let eigen = Eigen::new(&product(beta.t(), beta.view()))?;
        let basis =
            product(beta.view(), eigen.scaled_vectors(eigen.rank(1e-6), |value| value.powf(-0.5)).view());
        let along = product(basis.view(), basis.t());
        let projection = Matrix::from_fn(width, width, |i, j| f32::from(i == j) - along[(i, j)] as f32);
        Ok(Some(Affine::new(projection, vec![0.0; width])))
    }
}
