//! How much each row's label counts.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Target, TargetCoding, value_key};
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

/// Each row's sample weight times its class's weight, or `None` if neither is given.
pub fn row_weights(
    target: &Target,
    coding: &TargetCoding,
    class_weight: &ClassWeight,
    sample_weight: Option<&[f64]>,
) -> Result<Option<Vec<f32>>> {
    if sample_weight.is_none() && *class_weight == ClassWeight::Uniform {
        return Ok(None);
    }
    let mut weights = sample_weight.map_or_else(|| vec![1.0; target.rows()], <[f64]>::to_vec);
    let given = weights.len();
    let rows = target.rows();
    ensure!(
        given == rows,
        Input,
        "sample_weight has {given} values but there are {rows} rows; give one for each"
    );
    if let Some(row) = weights.iter().position(|&weight| !is_weight(weight)) {
        let problem = format!("the weight is {}; {WEIGHT_RANGE}", weights[row]);
        return Err(Error::Cell { column: "of weights".into(), row, problem });
    }
    if *class_weight != ClassWeight::Uniform {
        let Some((classes, _)) = coding.classes() else {
            return Err(Error::Options("class_weight is for classification; leave it out".into()));
        };
        let factors = class_weight.factors(classes, &target.codes(), &weights)?;
        for row in target.labelled() {
            weights[row] *= factors[target.class(row)];
        }
    }
    let counts = |row: usize| target.is_labelled(row) && weights[row] as f32 > 0.0;
    ensure!(
        (0..rows).any(counts),
        Input,
        "the weights of all labelled rows are zero; make at least one positive"
    );
    Ok(Some(weights.into_iter().map(|weight| weight as f32).collect()))
}

const WEIGHT_RANGE: &str = "use a number from 0 to 1e12";

fn is_weight(weight: f64) -> bool {
    (0.0..=1e12).contains(&weight)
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
                        is_weight(weight),
                        Options,
                        "class_weight for {name:?} is {weight}; {WEIGHT_RANGE}"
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
