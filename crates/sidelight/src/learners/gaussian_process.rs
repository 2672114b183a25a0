//! The kernel learner: a [Gaussian process](Process), on numbers, one-hot classes or soft targets.

use std::sync::Arc;

use super::{Encoded, Fitted, Learner, LearnerInputs, PerFold, Targets};
use crate::data::limits::GROUP_ROWS;
use crate::encoder::FittedEncoder;
use crate::linear::{Affine, Process, ProcessInputs, SmoothPart};
use crate::matrix::Matrix;
use crate::tensor::Tensor;
use crate::{Result, Run};

/// The most features of all rows that it learns from.
const MAX_VALUES: usize = 1 << 24;
/// At effort 1. With 1,000 labels on the tables of `benchmarks/ablation.py`, twice the centres gain 0.2%, and half the weighing rows lose 0.4%.
const MAX_CENTRES: usize = 256;
const WEIGHING_ROWS: f64 = 384.0;

pub struct GaussianProcess {
    encoded: Arc<PerFold<Encoded>>,
    reference: Option<Matrix>,
    effort: f64,
}

impl GaussianProcess {
    /// A [`Prepare`](super::Prepare).
    pub fn prepare(LearnerInputs { encoded, context, .. }: LearnerInputs<'_>) -> Result<Box<dyn Learner>> {
        Ok(Box::new(Self { encoded, reference: context.reference.cloned(), effort: context.effort }))
    }
}

impl Learner for GaussianProcess {
    fn fit(&self, fold: Option<usize>, targets: &Targets<'_>, run: &Run) -> Result<Fitted> {
        self.fit_leaving_out(fold, targets, false, run).map(|(fitted, _)| fitted)
    }

    fn fit_leaving_out(
        &self,
        fold: Option<usize>,
        targets: &Targets<'_>,
        leaves_out: bool,
        run: &Run,
    ) -> Result<(Fitted, Option<Matrix>)> {
        let encoded = self.encoded.for_fold(fold);
        let scale = self.effort.sqrt().clamp(0.25, 4.0);
        let (rows, y, weights) =
            targets.sample((MAX_VALUES / (encoded.features.columns() + 512)).max(2000), run);
        // A smooth part has fewer degrees of freedom than there are rows.
        let max_centres = (rows.len().clamp(64, MAX_CENTRES) as f64 * scale) as usize;
        let inputs = ProcessInputs {
            x: &encoded.features.take_rows(&rows),
            layout: &encoded.layout(),
            outputs: y.columns() - usize::from(targets.labels.classes().is_some()),
            y: &y,
            weights: &weights,
            reference: self.reference.as_ref().unwrap_or(&encoded.features),
            group_rows: GROUP_ROWS,
            max_centres,
            weighing_rows: (WEIGHING_ROWS * scale.min(2.0)) as usize,
        };
        let Process { linear, smooth, leave_one_out } =
            Process::fit(inputs, leaves_out, &mut run.random("process"), run)?;
        let mut parts = vec![(1.0, encoded.with_head(linear)?)];
        for SmoothPart { features, scales, kernel, weights } in smooth {
            let steps = [
                FittedEncoder::Columns(features),
                FittedEncoder::Scale(Tensor(scales)),
                FittedEncoder::Kernel(kernel),
            ];
            let head = Affine::new(weights, vec![0.0; y.columns()]);
            parts.push((1.0, encoded.with_map(FittedEncoder::Chain(steps.into()), Some(head))?));
        }
        Ok((Fitted::sum(parts), leave_one_out))
    }
}
