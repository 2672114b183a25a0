//! The features in which tasks' models are linear.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::comparison::sample_sizes;
use super::{Centring, Features, Level, Reader, Task, sound};
use crate::linear::{Affine, KernelFeatures, default_gamma, principal_components, rbf};
use crate::matrix::Matrix;
use crate::{Result, Run};

/// Columns past which a linear model works on principal components.
const WIDEST_LINEAR: usize = 1024;
/// Columns past which the kernel measures distances on the leading components, where noise is least.
const WIDEST_KERNEL: usize = 48;
const LEARNING_ROWS: usize = 6000;
pub(super) const MOST_LANDMARKS: usize = 2048;

/// Centre within the task, take some columns, project, and take the kernel to landmarks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Basis {
    /// Which of the steps it has.
    pub features: Features,
    /// Of the representation.
    pub columns: Range<usize>,
    /// To fewer columns.
    pub projection: Option<Affine>,
    /// The features are `exp(−γ ‖x − landmark‖²)`, if there are landmarks.
    pub landmarks: Option<Matrix>,
    /// γ.
    pub gamma: f32,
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
        let plain = features.without_side && reader.leading < reader.width();
        let columns = if plain { reader.leading..reader.width() } else { 0..reader.leading };
        let mut basis =
            Self { features, columns, projection: None, landmarks: None, gamma: 1.0, spread: 1.0 };
        let mut rows = Matrix::zeros(0, basis.columns.len());
        for (task, count) in sample_sizes(&tasks.iter().map(Task::rows).collect::<Vec<_>>(), LEARNING_ROWS) {
            rows.append_rows(&basis.place(&tasks[task].rows().head(count), centring, &tasks[task].level));
        }
        let widest = if features.landmarks == 0 { WIDEST_LINEAR } else { WIDEST_KERNEL };
        if rows.columns() > widest {
            let (projection, _) = principal_components(&rows, widest, run)?;
            (rows, basis.projection) = (projection.apply(&rows), Some(projection));
        }
        if features.landmarks == 0 {
            basis.spread = f64::from(default_gamma(&rows).recip());
        } else {
            let order = run.random("landmarks").permutation(rows.rows());
            basis.landmarks = Some(rows.take_rows(&order[..features.landmarks.min(order.len())]));
            basis.gamma = default_gamma(&rows);
        }
        Ok(basis)
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        let projected = self.projection.as_ref().map_or(self.columns.len(), Affine::outputs);
        self.landmarks.as_ref().map_or(projected, Matrix::rows)
    }

    /// Where the rows of a task at `level` lie: every step but the kernel.
    pub fn place<'a>(&self, rows: &'a Matrix, centring: &Centring, level: &Level) -> Cow<'a, Matrix> {
        self.project(if self.features.centred {
            Cow::Owned(centring.apply(rows, level))
        } else {
            Cow::Borrowed(rows)
        })
    }

    /// As [`place`](Self::place), for rows that are already centred if this basis is.
    pub fn project<'a>(&self, mut rows: Cow<'a, Matrix>) -> Cow<'a, Matrix> {
        if self.columns.len() < rows.columns() {
            rows = Cow::Owned(rows.view().column_range(self.columns.clone()).to_matrix());
        }
        match &self.projection {
            Some(projection) => Cow::Owned(projection.apply(&rows)),
            None => rows,
        }
    }

    /// The features of [placed](Self::place) rows.
    pub fn expand<'a>(&self, placed: &'a Matrix) -> Cow<'a, Matrix> {
        self.landmarks
            .as_ref()
            .map_or(Cow::Borrowed(placed), |landmarks| Cow::Owned(rbf(placed, landmarks, self.gamma)))
    }

    /// The map that makes the features' inner products the kernel. Learning needs it; predicting does not.
    pub(super) fn whitening(&self) -> Result<Option<Matrix>> {
        let fit = |landmarks: &Matrix| KernelFeatures::with_landmarks(landmarks.clone(), self.gamma);
        Ok(self.landmarks.as_ref().map(fit).transpose()?.map(|kernel| kernel.map))
    }

    /// Checks a basis read from a file, for rows of width `inputs`.
    pub fn check(&self, inputs: usize) -> Result<()> {
        sound(!self.columns.is_empty() && self.columns.end <= inputs, "features")?;
        let projected = match &self.projection {
            Some(projection) => projection.check(self.columns.len()).map(|()| projection.outputs())?,
            None => self.columns.len(),
        };
        let fits = self.landmarks.as_ref().is_none_or(|landmarks| landmarks.columns() == projected)
            && (1..=MOST_LANDMARKS).contains(&self.width())
            && self.gamma.is_normal()
            && self.gamma > 0.0
            && self.spread > 0.0;
        sound(fits, "features")
    }
}
