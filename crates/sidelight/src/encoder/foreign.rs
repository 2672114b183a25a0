//! An estimator that lives outside Sidelight, such as one of scikit-learn's, as a learner and as a part of a model.

use std::sync::{Arc, OnceLock};

use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::matrix::Matrix;
use crate::tensor::Tensor;
use crate::{Error, Result, ensure};

/// What a caller's estimator is fitted to.
pub struct ForeignSample<'a> {
    /// The rows.
    pub features: &'a Matrix,
    /// A column of numbers, or each class's probability.
    pub targets: &'a Matrix,
    /// Above 0, with mean 1.
    pub weights: &'a [f32],
    /// For its own randomness.
    pub seed: u64,
}

/// A caller's estimator, fitted or not. Calls come from any thread.
pub trait Estimator: Send + Sync {
    /// A fitted copy.
    fn fit(&self, sample: ForeignSample<'_>) -> Result<Arc<dyn Estimator>>;

    /// What it was fitted to, for each row.
    fn predict(&self, features: &Matrix) -> Result<Matrix>;

    /// What the caller's `Restore` makes it again from.
    fn to_bytes(&self) -> Result<Vec<u8>>;
}

/// Undoes [`Estimator::to_bytes`]. That may run code, so the bytes must never come from a model file.
pub type Restore = fn(&[u8]) -> Result<Arc<dyn Estimator>>;

static RESTORE: OnceLock<Restore> = OnceLock::new();

/// Says, once for the process, how estimators are restored.
pub fn restore_estimators_with(restore: Restore) {
    RESTORE.get_or_init(|| restore);
}

/// A handle on an [`Estimator`]. One that was read from bytes is restored when it is first used.
#[derive(Clone, Default)]
pub struct Foreign(Arc<Slot>);

#[derive(Default)]
struct Slot {
    estimator: OnceLock<Arc<dyn Estimator>>,
    bytes: Vec<u8>,
}

impl Foreign {
    /// Of this estimator.
    pub fn new(estimator: Arc<dyn Estimator>) -> Self {
        Self(Arc::new(Slot { estimator: estimator.into(), bytes: Vec::new() }))
    }

    pub(crate) fn get(&self) -> Result<&dyn Estimator> {
        let Slot { estimator, bytes } = &*self.0;
        if let Some(restore) = RESTORE.get().filter(|_| estimator.get().is_none() && !bytes.is_empty()) {
            _ = estimator.set(restore(bytes)?);
        }
        let none =
            || Error::Options("a foreign learner is an estimator, which only Python can supply".into());
        estimator.get().map(|estimator| &**estimator).ok_or_else(none)
    }
}

impl PartialEq for Foreign {
    fn eq(&self, other: &Self) -> bool {
        let is_empty = |one: &Self| one.0.estimator.get().is_none() && one.0.bytes.is_empty();
        Arc::ptr_eq(&self.0, &other.0) || (is_empty(self) && is_empty(other))
    }
}

impl std::fmt::Debug for Foreign {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Foreign")
    }
}

impl Serialize for Foreign {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Tensor(self.get().and_then(Estimator::to_bytes).map_err(S::Error::custom)?).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Foreign {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Tensor::deserialize(deserializer)
            .map(|bytes| Self(Arc::new(Slot { bytes: bytes.0, ..Slot::default() })))
    }
}

/// A fitted estimator.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FittedForeign {
    pub estimator: Foreign,
    pub width: usize,
    /// If present, it gives the logarithms of its probabilities, each raised to at least this.
    pub least_probability: Option<f32>,
}

impl FittedForeign {
    pub(super) fn transform(&self, features: &Matrix) -> Result<Matrix> {
        if features.rows() == 0 {
            return Ok(Matrix::zeros(0, self.width));
        }
        let mut outputs = self.estimator.get()?.predict(features)?;
        ensure!(
            [outputs.rows(), outputs.columns()] == [features.rows(), self.width] && outputs.is_finite(),
            Input,
            "the learner did not give one finite prediction for each row"
        );
        if let Some(least) = self.least_probability {
            outputs.values_mut().iter_mut().for_each(|value| *value = value.max(least).ln());
        }
        Ok(outputs)
    }
}
