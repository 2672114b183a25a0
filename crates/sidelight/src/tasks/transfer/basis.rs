//! The features in which tasks' models are linear.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::data::limits;
use crate::encoder::{ChosenView, FittedEncoder, Signals};
use crate::linear::{Kernel, default_gamma, kernel_centres, principal_components};
use crate::matrix::Matrix;
use crate::signal::ViewKind;
use crate::store::check_part;
use crate::tasks::{Centring, Features, Level, Reader, Task, sample_sizes};
use crate::{Result, Run};

/// Columns past which a linear model works on principal components. Their map has no more numbers than this squared, so wider
/// tables get fewer. A pooled candidate then reads all columns.
pub const MAX_LINEAR_COLUMNS: usize = 1024;
/// The same for the views of signals, which are so redundant that twice as many do no better. Pooled candidates read each view whole.
const MAX_VIEW_COLUMNS: usize = 128;
/// Columns past which the kernel measures distances on the leading components, where noise is least.
const MAX_KERNEL_COLUMNS: usize = 48;
/// The rows that the projection and the centres are learned from, unless the centres need more.
const LEARNING_ROWS: usize = 6000;

/// An encoder of the representation, once that is centred within its task if `features` says so.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Basis {
    pub features: Features,
    /// The identity, or a chain of some of these in turn: a range of columns, a projection, a kernel, a learner's models.
    pub encoder: FittedEncoder,
    /// The mean squared length of a row of whitened features: the scale on which penalties act.
    pub spread: f64,
}

impl Basis {
    /// Learns the steps from the rows of some tasks. A typical pair of rows has kernel `exp(−2)`.
    pub fn fit(
        features: Features,
        reader: &Reader,
        centring: &Centring,
        tasks: &[Task],
        run: &Run,
    ) -> Result<Self> {
        let selecting = match features.view {
            Some(kind) => Self::of_view(features, kind, reader)?,
            None => Self::of_columns(features, reader),
        };
        let mut steps = selecting.encoder.parts().to_vec();
        let mut rows = Matrix::zeros(0, selecting.width());
        let wanted = LEARNING_ROWS.max(features.landmarks * limits::GROUP_ROWS);
        for (task, count) in sample_sizes(&tasks.iter().map(Task::rows).collect::<Vec<_>>(), wanted) {
            rows.append_rows(&*selecting.place(
                &tasks[task].rows().head(count),
                centring,
                &tasks[task].level,
            )?);
        }
        let widest = match features.landmarks {
            0 if reader.preprocessor.has_signals() => MAX_VIEW_COLUMNS,
            0 => (MAX_LINEAR_COLUMNS.pow(2) / rows.columns().max(1))
                .clamp(MAX_KERNEL_COLUMNS, MAX_LINEAR_COLUMNS),
            _ => MAX_KERNEL_COLUMNS,
        };
        if rows.columns() > widest {
            let (projection, _) = principal_components(&rows, widest, run)?;
            rows = projection.apply(&rows);
            steps.push(FittedEncoder::Affine(projection));
        }
        let mut spread = f64::from(default_gamma(&rows).recip());
        if features.landmarks > 0 {
            let centres =
                kernel_centres(&rows, features.landmarks, limits::GROUP_ROWS, &mut run.random("landmarks"));
            steps.push(FittedEncoder::Kernel(Kernel::gaussian(centres, &rows)));
            spread = 1.0;
        }
        Ok(Self::of_steps(features, steps, reader.width(), spread))
    }

    /// Only the columns of the representation that `features` read.
    pub fn of_columns(features: Features, reader: &Reader) -> Self {
        let plain = features.without_side && reader.has_side_columns();
        let columns = if plain { reader.leading..reader.width() } else { 0..reader.leading };
        let steps =
            Vec::from_iter((columns.len() < reader.width()).then_some(FittedEncoder::Columns(columns)));
        Self::of_steps(features, steps, reader.width(), 1.0)
    }

    /// Only one view of the signals among the columns, beside any others.
    fn of_view(features: Features, kind: ViewKind, reader: &Reader) -> Result<Self> {
        let view = ChosenView { with_others: true, ..ChosenView::of(kind) };
        if !reader.reads_features() {
            return Err(Signals::lacks(view));
        }
        let plain = Self::of_columns(Features { without_side: true, ..features }, reader);
        let mut steps = plain.encoder.parts().to_vec();
        steps.push(Signals::of_columns(&reader.preprocessor).encoder(view)?);
        Ok(Self::of_steps(features, steps, reader.width(), 1.0))
    }

    /// From these `steps` on rows of width `inputs`.
    pub fn of_steps(features: Features, steps: Vec<FittedEncoder>, inputs: usize, spread: f64) -> Self {
        let encoder =
            if steps.is_empty() { FittedEncoder::Identity(inputs) } else { FittedEncoder::Chain(steps) };
        Self { features, encoder, spread }
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        self.encoder.width()
    }

    /// What a penalty of 1 means on its whitened features.
    pub fn unit(&self) -> f64 {
        if self.kernel().is_some() { 1.0 } else { self.spread / self.width() as f64 }
    }

    /// Its last step, if that is a kernel.
    pub fn kernel(&self) -> Option<&Kernel> {
        if let Some(FittedEncoder::Kernel(kernel)) = self.encoder.parts().last() {
            Some(kernel)
        } else {
            None
        }
    }

    /// Where the rows of a task at `level` lie: centring, and every step but the kernel.
    pub fn place<'a>(&self, rows: &'a Matrix, centring: &Centring, level: &Level) -> Result<Cow<'a, Matrix>> {
        let rows =
            if self.features.centred { Cow::Owned(centring.apply(rows, level)) } else { Cow::Borrowed(rows) };
        let steps = self.encoder.parts();
        let linear = &steps[..steps.len() - usize::from(self.kernel().is_some())];
        linear.iter().try_fold(rows, |rows, step| step.transform(&rows).map(Cow::Owned))
    }

    /// The features of [placed](Self::place) rows.
    pub fn expand<'a>(&self, placed: &'a Matrix) -> Cow<'a, Matrix> {
        self.kernel().map_or(Cow::Borrowed(placed), |kernel| Cow::Owned(kernel.transform(placed)))
    }

    /// Checks a basis read from a file, for rows of width `inputs`.
    pub fn check(&self, inputs: usize) -> Result<()> {
        self.encoder.check(inputs)?;
        let is_chain = matches!(self.encoder, FittedEncoder::Identity(_) | FittedEncoder::Chain(_));
        check_part(is_chain && self.width() <= Features::MAX_WIDTH && self.spread > 0.0, "features")
    }
}
