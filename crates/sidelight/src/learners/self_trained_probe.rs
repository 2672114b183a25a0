//! A [`Probe`] that goes on to learn from the rows without labels.
//!
//! In each round its probabilities are smoothed over the graph of nearest neighbours, and the classes' means under those give the
//! next weights, as in shrunk linear discriminant analysis. Only the labelled rows place the borders, so nothing is assumed of
//! the classes' shares among the other rows. The constants are from the same trials as the probe's.

use super::{Fitted, Fold, LabelMaker, Learner, PerFold, Probe, Targets};
use crate::linear::{Cholesky, Diffusion, column_means, cross_product, softmax_rows};
use crate::matrix::Matrix;
use crate::side::Labeller;
use crate::{Error, Result, Run};

const ROUNDS: usize = 3;
const SMOOTHING: Diffusion = Diffusion { alpha: 0.8, steps: 8 };
/// What is added to each variance, as a share of their mean.
const SHRINKAGE: f64 = 0.7;

pub struct SelfTrainedProbe<'a> {
    probe: Probe,
    /// Of propagation, whose graph it uses. That may join rows by their side data too.
    graphs: PerFold<LabelMaker>,
    folds: &'a [Fold],
    /// Of the shrunk covariance.
    factor: Cholesky,
    /// Each row's weight, whether it has a label or not.
    weights: Vec<f32>,
}

impl<'a> SelfTrainedProbe<'a> {
    pub fn new(
        probe: Probe,
        graphs: PerFold<LabelMaker>,
        folds: &'a [Fold],
        weights: Vec<f32>,
    ) -> Result<Self> {
        let shrinkage = SHRINKAGE * probe.variance() / probe.mean.len() as f64;
        let factor = Cholesky::of_rounded(&probe.covariance, shrinkage, probe.variance())?;
        Ok(Self { probe, graphs, folds, factor, weights })
    }

    /// `features × classes`: each class's mean less that of all rows, if rows belong to the classes with these `probabilities`.
    fn class_means(&self, probabilities: &Matrix, weights: &[f32]) -> Matrix<f64> {
        let total: f64 = weights.iter().map(|&weight| f64::from(weight)).sum();
        let shares = column_means(probabilities, Some(weights));
        let mut means = cross_product(&self.probe.encoded().features, probabilities, Some(weights));
        for (sums, &mean) in means.iter_rows_mut().zip(&self.probe.mean) {
            for (sum, share) in sums.iter_mut().zip(&shares) {
                *sum = *sum / (total * share).max(1e-30) - f64::from(mean);
            }
        }
        means
    }
}

impl Learner for SelfTrainedProbe<'_> {
    fn fit(&self, fold: Option<usize>, targets: &Targets<'_>, run: &Run) -> Result<Fitted> {
        let LabelMaker::Pattern(Labeller::Propagation(graph)) = self.graphs.for_fold(fold) else {
            return Err(Error::Options("self-training needs the pattern \"propagation\"".into()));
        };
        let nothing = Fold::default();
        let held = fold.map_or(&nothing, |fold| &self.folds[fold]);
        let weights = held.masked(&self.weights);
        let labelled = targets.rows();
        let labels = targets.values_of(&labelled);
        let restore_labels = |probabilities: &mut Matrix| {
            labelled
                .iter()
                .zip(labels.iter_rows())
                .for_each(|(&row, label)| probabilities.row_mut(row).copy_from_slice(label));
        };

        let rows = self.probe.balanced_rows(targets);
        let mut head = self.probe.solve(&rows)?;
        for _ in 0..ROUNDS {
            let mut probabilities = softmax_rows(head.apply(&self.probe.encoded().features));
            restore_labels(&mut probabilities);
            graph.smooth(&mut probabilities, SMOOTHING, &held.withheld, run)?;
            restore_labels(&mut probabilities);
            head =
                self.probe.head(self.factor.solve(&self.class_means(&probabilities, &weights)).cast(), &rows);
        }
        self.probe.encoded().with_head(head)
    }
}
