//! Multi-task: the side data is the output of a related task, so `β(s) ≈ c`.

use super::side_targets::SideTargets;
use super::{BoxedTerm, Context, Term, TermBatch};
use crate::Result;
use crate::linear::Affine;
use crate::matrix::Matrix;
use crate::net::Network;
use crate::side::closed::{Inputs, reduce_rank, regress};
use crate::side::options::{Pattern, kinds};
use crate::side::pick;
use crate::side::sampler::RowSampler;

pub struct MultiTask {
    targets: SideTargets,
    second_head: [Network; 1],
    sampler: RowSampler,
}

pub fn build<'a>(
    context: &Context<'a>,
    pattern: &Pattern,
    options: &kinds::MultiTask,
) -> Result<BoxedTerm<'a>> {
    let targets = SideTargets::new(context, &context.columns(pattern)?, options.clusters)?;
    Ok(Box::new(MultiTask::new(context, context.width_or(targets.width()), targets)?))
}

impl MultiTask {
    pub fn new(context: &Context<'_>, width: usize, targets: SideTargets) -> Result<Self> {
        let second_head = [context.second_head(width, targets.width())?];
        Ok(Self { sampler: context.sampler(targets.rows.iter().copied()), targets, second_head })
    }

    /// The least-squares `β` on the fixed features, with categories as one-hot codes, and those features.
    pub fn least_squares(&self, inputs: Inputs<'_>) -> Result<(Affine, Matrix)> {
        let rows = inputs.sample(self.sampler.items());
        // One-hot codes of many levels take more room than the features do.
        let rows = pick(&rows, (1 << 26) / self.targets.width(), &mut inputs.run.random("levels"));
        let x = inputs.features(&rows)?;
        Ok((regress(&x, &self.targets.dense(&rows), &inputs.weights(&rows), inputs.run)?.map, x))
    }
}

impl Term for MultiTask {
    fn width(&self) -> usize {
        self.second_head[0].architecture().inputs()
    }

    fn per_epoch(&self) -> usize {
        self.sampler.per_epoch()
    }

    fn draw(&mut self, rows: &mut Vec<usize>) {
        rows.extend_from_slice(self.sampler.draw());
    }

    fn evaluate(&mut self, batch: TermBatch<'_>) -> f32 {
        let (loss, slopes) =
            self.targets.evaluate(&mut self.second_head[0], batch.s, batch.rows, batch.weight);
        batch.gradient.add_scaled(1.0, slopes);
        loss
    }

    fn networks(&mut self) -> &mut [Network] {
        &mut self.second_head
    }

    fn closed_form(&self, inputs: Inputs<'_>) -> Result<Option<Affine>> {
        let (map, x) = self.least_squares(inputs)?;
        reduce_rank(&map, &x, self.width(), inputs.run).map(Some)
    }
}
