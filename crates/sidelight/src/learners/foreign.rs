//! A caller's estimator as a learner. It gets the user's own labels and weights, since its options are in their terms.

use std::sync::Arc;

use super::{Encoded, Fitted, Learner, LearnerInputs, PerFold, Targets};
use crate::data::Units;
use crate::encoder::{FittedEncoder, FittedForeign, Foreign, ForeignLabels, ForeignSample};
use crate::linear::argmax;
use crate::side::MainLoss;
use crate::{Result, Run};

/// Double precision holds no more decimal digits than this.
const MAX_DIGITS: i32 = 17;

pub struct ForeignLearner {
    encoded: Arc<PerFold<Encoded>>,
    estimator: Foreign,
    gives_logits: bool,
}

impl ForeignLearner {
    /// A [`Prepare`](super::Prepare).
    pub fn prepare(LearnerInputs { encoded, context, .. }: LearnerInputs<'_>) -> Result<Box<dyn Learner>> {
        let estimator = context.foreign.cloned().unwrap_or_default();
        Ok(Box::new(Self { encoded, estimator, gives_logits: context.loss == MainLoss::Softmax }))
    }
}

impl Learner for ForeignLearner {
    fn fit(&self, fold: Option<usize>, targets: &Targets<'_>, run: &Run) -> Result<Fitted> {
        let encoded = self.encoded.for_fold(fold);
        let units = self.estimator.units()?;
        let rows = targets.rows();
        let values = targets.values_of(&rows);
        let in_user_s_unit = |weights: Vec<f32>| {
            let all: Vec<f64> =
                weights.iter().map(|&weight| shortest_original(weight, 0.0, units.weight)).collect();
            all.iter().any(|&weight| weight != 1.0).then_some(all)
        };
        let weights = in_user_s_unit(targets.weights_of(&rows));
        let mut own_weights = targets.weights_of(&rows);
        // A soft label has no class, and so no weight from one.
        if targets.soft.is_none() && !units.class_weights.is_empty() {
            for (weight, label) in own_weights.iter_mut().zip(values.iter_rows()) {
                *weight /= units.class_weights[argmax(label)];
            }
        }
        let own_weights = in_user_s_unit(own_weights);
        let labels = match units.coding.classes() {
            Some((names, kind)) => ForeignLabels::Classes {
                probabilities: &values,
                names,
                kind,
                own_weights: own_weights.as_deref(),
            },
            None => {
                let Units { mean, scale, floor } = match units.coding.likelihood().tweedie() {
                    // Under a log link it fits the working labels, as every learner does.
                    Some(_) => Units { mean: 0.0, scale: 1.0, floor: None },
                    None => units.coding.units(),
                };
                // Where no label is negative, no soft label is either.
                let least = floor.unwrap_or(f64::MIN);
                let number = |&target: &f32| shortest_original(target, mean, scale).max(least);
                ForeignLabels::Numbers { values: values.values().iter().map(number).collect(), mean, scale }
            }
        };
        let fitted = self.estimator.get()?.fit(ForeignSample {
            features: &encoded.features.take_rows(&rows),
            labels,
            weights: weights.as_deref(),
            seed: run.random("estimator").next_u64(),
        })?;
        // A forest may say 0, though so many rows cannot show that a class is rarer than this.
        let least_probability = self.gives_logits.then_some(0.01 / rows.len() as f32);
        let part =
            FittedForeign { estimator: Foreign::new(fitted), width: values.columns(), least_probability };
        encoded.with_map(FittedEncoder::Foreign(part), None)
    }
}

/// Of the numbers for which `(number − mean) / scale` rounds to `coded` in single precision, the one with the fewest digits.
///
/// That undoes the rounding of zeros, counts and prices exactly. A count of −1e-8 would be an error to a Poisson learner.
fn shortest_original(coded: f32, mean: f64, scale: f64) -> f64 {
    let number = mean + scale * f64::from(coded);
    let is_original = |candidate: &f64| ((candidate - mean) / scale) as f32 == coded;
    let leading = number.abs().max(f64::MIN_POSITIVE).log10().floor() as i32;
    let with_digits = |digits: i32| {
        let decimals = digits - 1 - leading;
        // A positive power of ten is exact, and its reciprocal is not.
        let power = 10f64.powi(decimals.abs());
        if decimals > 0 { (number * power).round() / power } else { (number / power).round() * power }
    };
    std::iter::once(0.0).chain((1..=MAX_DIGITS).map(with_digits)).find(is_original).unwrap_or(number)
}
