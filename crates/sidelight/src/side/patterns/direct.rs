//! Direct: the side data is an intermediate result, so `s ≈ c`, or `s ≈ β(c)` for fixed features `β`.

use super::side_targets::mean_squared_error;
use super::{BoxedTerm, Context, Term, TermBatch};
use crate::Result;
use crate::linear::{Affine, default_gamma, kmeans, principal_components, rbf};
use crate::matrix::Matrix;
use crate::side::closed::{Inputs, regress};
use crate::side::columns::{SideColumns, one_hot};
use crate::side::options::{Pattern, kinds};
use crate::side::sampler::RowSampler;

pub struct Direct {
    /// By row; NaN is a gap.
    targets: Matrix,
    sampler: RowSampler,
}

impl Direct {
    /// Matches the `targets` of the rows that `sampler` draws.
    pub fn new(targets: Matrix, sampler: RowSampler) -> Self {
        Self { targets, sampler }
    }
}

pub fn build<'a>(context: &Context<'a>, pattern: &Pattern, options: &kinds::Direct) -> Result<BoxedTerm<'a>> {
    let columns = context.columns(pattern)?;
    let targets = match (options.clusters, options.knowledge_transfer) {
        (Some(most), _) => {
            let (codes, count) = columns.clusters(most, &context.run)?;
            one_hot(&codes, count, &(0..codes.len()).collect::<Vec<_>>())
        }
        (_, Some(count)) => kernel_features(context, &columns, count)?,
        _ => columns.targets()?,
    };
    let targets = narrowed(context, targets, &columns.rows)?;
    Ok(Box::new(Direct::new(targets, context.sampler(columns.rows))))
}

/// The kernel between `c` and `count` typical values of it, at about unit variance.
fn kernel_features(context: &Context<'_>, columns: &SideColumns, count: usize) -> Result<Matrix> {
    let present = columns.features_of(&columns.rows)?;
    let centres = kmeans(&present, count, &context.run)?.centres;
    let mut features = rbf(&columns.features()?, &centres, default_gamma(&present));
    features.scale((default_gamma(&features.take_rows(&columns.rows)) * centres.rows() as f32).sqrt());
    Ok(features)
}

/// `targets`, or their leading principal components if they are wider than the units on offer.
pub fn narrowed(context: &Context<'_>, mut targets: Matrix, rows: &[usize]) -> Result<Matrix> {
    let Some(width) = context.width.filter(|&width| width < targets.columns()) else { return Ok(targets) };
    targets.values_mut().iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = 0.0);
    let (mut axes, variances) = principal_components(&targets.take_rows(rows), width, &context.run)?;
    axes.scale((variances.len() as f64 / variances.iter().sum::<f64>().max(1e-30)).sqrt() as f32);
    // No centring, since an action of 0 must stay a step of 0.
    axes.bias.fill(0.0);
    Ok(axes.apply(&targets))
}

impl Term for Direct {
    fn width(&self) -> usize {
        self.targets.columns()
    }

    fn per_epoch(&self) -> usize {
        self.sampler.per_epoch()
    }

    fn draw(&mut self, rows: &mut Vec<usize>) {
        rows.extend_from_slice(self.sampler.draw());
    }

    fn evaluate(&mut self, batch: TermBatch<'_>) -> f32 {
        mean_squared_error(batch.s, &self.targets, batch.rows, batch.weight, batch.gradient)
    }

    fn closed_form(&self, inputs: Inputs<'_>) -> Result<Option<Affine>> {
        let rows = inputs.sample(self.sampler.items());
        let x = inputs.features(&rows)?;
        let c = self.targets.take_rows(&rows);
        Ok(Some(regress(&x, &c, &inputs.weights(&rows), inputs.run)?.map))
    }
}
