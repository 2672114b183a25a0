//! How much each row's label counts.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::value_key;
use crate::{Error, Result, ensure};

/// How much the labels of each class count.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ClassWeight {
    /// Every label counts the same.
    #[default]
    Uniform,
    /// Every class counts the same, however few labels it has.
    Balanced,
    /// A weight for each class named; the others have 1.
    #[serde(untagged)]
    Given(BTreeMap<String, f64>),
}

/// The greatest weight that is summed and squared as it is, in single precision.
pub const MAX_SUMMED_WEIGHT: f64 = 1e12;
/// The greatest one that is first divided by the mean weight.
pub const MAX_RELATIVE_WEIGHT: f64 = 1e30;

/// Refuses the first of the rows' `weights` that is missing, negative or above the `most`.
pub fn check_weights(weights: Option<&[f64]>, most: f64) -> Result<()> {
    let weights = weights.unwrap_or_default();
    let Some(row) = weights.iter().position(|weight| !(0.0..=most).contains(weight)) else { return Ok(()) };
    let problem = format!("the weight is {}; give every row a weight from 0 to {most:e}", weights[row]);
    Err(Error::Cell { column: "of weights".into(), row, problem })
}

/// A class's key, in which true is 1 and false is 0.
fn as_number(class: &str) -> Cow<'_, str> {
    let key = value_key(class);
    key.parse::<bool>().map_or(key, |flag| u8::from(flag).to_string().into())
}

impl ClassWeight {
    pub(crate) fn factors(&self, classes: &[String], codes: &[u32], weights: &[f64]) -> Result<Vec<f64>> {
        let mut factors = vec![1.0; classes.len()];
        match self {
            Self::Uniform => {}
            Self::Balanced => {
                let mut totals = vec![0.0; classes.len()];
                for (&class, weight) in codes.iter().zip(weights) {
                    totals.get_mut(class as usize).into_iter().for_each(|total| *total += weight);
                }
                let share = totals.iter().sum::<f64>() / classes.len() as f64;
                factors = totals.iter().map(|&total| if total > 0.0 { share / total } else { 1.0 }).collect();
            }
            Self::Given(given) => {
                let mut weighted = vec![false; classes.len()];
                let mut unknown = None;
                for (name, &weight) in given {
                    ensure!(
                        (0.0..=MAX_SUMMED_WEIGHT).contains(&weight),
                        Options,
                        "class_weight for {name:?} is {weight}; use a number from 0 to {MAX_SUMMED_WEIGHT:e}"
                    );
                    let by = |key: fn(&str) -> Cow<'_, str>| {
                        classes.iter().position(|class| key(class) == key(name))
                    };
                    match by(value_key).or_else(|| by(as_number)) {
                        Some(class) => (factors[class], weighted[class]) = (weight, true),
                        None => unknown = Some(name),
                    }
                }
                // As in scikit-learn: if every class has a weight, any other is for a class that these rows lack.
                if let Some(name) = unknown.filter(|_| weighted.contains(&false)) {
                    return Err(Error::Options(format!(
                        "class_weight names {name:?}, but the classes are {classes:?}"
                    )));
                }
            }
        }
        Ok(factors)
    }
}
