//! An estimator that lives outside Sidelight, such as one of scikit-learn's, as a learner and as a part of a model.

use std::sync::{Arc, OnceLock};

use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::data::{TargetCoding, ValueKind};
use crate::matrix::Matrix;
use crate::tensor::Tensor;
use crate::{Error, Result, ensure};

/// What a caller's estimator is fitted to.
pub struct ForeignSample<'a> {
    /// The rows.
    pub features: &'a Matrix,
    /// Their labels, as the user would give them.
    pub labels: ForeignLabels<'a>,
    /// Above 0, and on the user's scale; `None` if all are 1.
    pub weights: Option<&'a [f64]>,
    /// For its own randomness.
    pub seed: u64,
}

/// The labels of a [`ForeignSample`].
pub enum ForeignLabels<'a> {
    /// The fitted estimator must predict `(number − mean) / scale`, which keeps its digits in single precision.
    Numbers {
        /// In the user's unit.
        values: Vec<f64>,
        /// See [`TargetCoding::Numbers`].
        mean: f64,
        /// The same.
        scale: f64,
    },
    /// The fitted estimator must predict the probabilities in the order of the `names`.
    Classes {
        /// `rows × classes`. Only soft labels have any but 0 and 1.
        probabilities: &'a Matrix,
        /// As the model spells them.
        names: &'a [String],
        /// The type that they came in.
        kind: ValueKind,
        /// The rows' weights without those of their classes, for an estimator that weighs the classes itself.
        own_weights: Option<&'a [f64]>,
    },
}

/// What turns the targets and the weights that learners get back into the user's own.
pub struct UserUnits {
    pub coding: TargetCoding,
    /// The user's weight that counts as 1.
    pub weight: f64,
    /// The factor that each class puts on its rows' weights; empty if they count alike.
    pub class_weights: Vec<f32>,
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
pub struct Foreign {
    slot: Arc<Slot>,
    /// Those of the fit in progress.
    units: Option<Arc<UserUnits>>,
}

#[derive(Default)]
struct Slot {
    estimator: OnceLock<Arc<dyn Estimator>>,
    bytes: Vec<u8>,
}

impl Foreign {
    /// Of this estimator.
    pub fn new(estimator: Arc<dyn Estimator>) -> Self {
        Self { slot: Arc::new(Slot { estimator: estimator.into(), bytes: Vec::new() }), units: None }
    }

    /// The same estimator, for a fit that has these `units`.
    pub(crate) fn in_units(&self, units: UserUnits) -> Self {
        Self { slot: self.slot.clone(), units: Some(Arc::new(units)) }
    }

    pub(crate) fn units(&self) -> Result<&UserUnits> {
        let none = || Error::Options("a foreign learner can only learn labels; give some".into());
        self.units.as_deref().ok_or_else(none)
    }

    pub(crate) fn get(&self) -> Result<&dyn Estimator> {
        let Slot { estimator, bytes } = &*self.slot;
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
        let is_empty = |one: &Self| one.slot.estimator.get().is_none() && one.slot.bytes.is_empty();
        Arc::ptr_eq(&self.slot, &other.slot) || (is_empty(self) && is_empty(other))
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
        let Tensor(bytes) = Tensor::deserialize(deserializer)?;
        Ok(Self { slot: Arc::new(Slot { bytes, ..Slot::default() }), units: None })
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
