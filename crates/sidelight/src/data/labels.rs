//! Labels as users give them, and as the learners take them.

use serde::{Deserialize, Serialize};

use super::cell::{Gaps, Marks};
use super::{Categories, KnownValues, TextValues, ValueKind, limits, natural_order};
use crate::data::MISSING;
use crate::matrix::Matrix;
use crate::net::Targets;
use crate::{Error, Result, ensure};

/// What is to be predicted. Rows without a label are welcome.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Labels {
    /// Classification. A missing value is a row without a label.
    Classes(Categories),
    /// Regression. NaN is a row without a label.
    Numbers(Vec<f64>),
}

impl Labels {
    /// The number of rows, labelled or not.
    pub fn len(&self) -> usize {
        match self {
            Self::Classes(classes) => classes.len(),
            Self::Numbers(numbers) => numbers.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(crate) fn is_given(&self, row: usize) -> bool {
        match self {
            Self::Classes(classes) => classes.codes()[row] != MISSING,
            Self::Numbers(numbers) => !numbers[row].is_nan(),
        }
    }

    /// Classes, unless the `values` are numbers that do not look like classes.
    #[doc(hidden)]
    pub fn inferred(values: Categories) -> Self {
        let counts: Vec<(&str, usize)> =
            values.levels().iter().map(String::as_str).zip(values.counts()).collect();
        let numbers: Option<Vec<f64>> = counts.iter().map(|level| level.0.parse().ok()).collect();
        match numbers.filter(|_| !TextValues(&counts).holds_classes(Marks::PlainCsv, &Gaps::default())) {
            Some(numbers) => Self::Numbers(
                values
                    .codes()
                    .iter()
                    .map(|&code| numbers.get(code as usize).copied().unwrap_or(f64::NAN))
                    .collect(),
            ),
            None => Self::Classes(values),
        }
    }

    #[doc(hidden)]
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        match self {
            Self::Classes(classes) => Self::Classes(classes.take_rows(rows)),
            Self::Numbers(numbers) => Self::Numbers(rows.iter().map(|&row| numbers[row]).collect()),
        }
    }
}

/// How labels map to the numbers that are learned; a model keeps it to map predictions back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TargetCoding {
    /// Class `i` is `classes[i]`.
    Classes {
        /// In natural order.
        classes: Vec<String>,
        /// The type that they came in.
        kind: ValueKind,
    },
    /// The label is `mean + scale · target`.
    Numbers {
        /// The labels' mean.
        mean: f64,
        /// Their standard deviation, or 1 if they are all equal.
        scale: f64,
        /// If no label was negative, predictions bend towards 0 below this.
        floor: Option<f64>,
    },
}

/// Refuses classes among which −1 stands for "no label", as it does in scikit-learn's semi-supervised models: no
/// row lacks a label, most have −1, and two or more other classes count from 0 or above.
pub fn check_no_placeholder<'a>(
    counts: impl Iterator<Item = (&'a String, usize)>,
    kind: ValueKind,
    rows: usize,
) -> Result<()> {
    let (marked, others): (Vec<_>, Vec<_>) = counts.partition(|(class, _)| class.starts_with('-'));
    let [(class, count)] = marked[..] else { return Ok(()) };
    let all_labelled = count + others.iter().map(|pair| pair.1).sum::<usize>() == rows;
    ensure!(
        !(class == "-1" && kind != ValueKind::Text && all_labelled && 2 * count > rows && others.len() > 1),
        Input,
        "most labels are -1, which often marks a row without one. If it does here, leave those labels missing \
         (NaN, or --missing -1); if it is a class, give the classes as text (or --not-missing -1)"
    );
    Ok(())
}

impl TargetCoding {
    /// Learns the coding, and refuses labels from which nothing can be learned.
    pub fn fit(labels: &Labels) -> Result<Self> {
        let none = "no row has a label; give labels for at least a few rows";
        match labels {
            Labels::Classes(labels) => {
                let (classes, count) = (labels.levels(), labels.levels().len());
                ensure!(count > 0, Input, "{none}");
                let only = &classes[0];
                ensure!(
                    count > 1,
                    Input,
                    "the labels have only one class, {only:?}; label rows of another class"
                );
                let most = limits::CLASSES;
                ensure!(
                    count <= most,
                    Limit,
                    "the labels have {count} classes and the limit is {most}; if they are numbers, use regression"
                );
                Ok(Self::Classes { classes: classes.to_vec(), kind: labels.kind() })
            }
            Labels::Numbers(numbers) => {
                check_finite(numbers)?;
                let known = || numbers.iter().filter(|value| !value.is_nan());
                let count = known().count() as f64;
                ensure!(count > 0.0, Input, "{none}");
                let mean = known().sum::<f64>() / count;
                let spread = (known().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt();
                ensure!(
                    spread.is_finite(),
                    Input,
                    "the labels are too large to square; divide them by a constant"
                );
                Ok(Self::of_numbers(count, mean, spread, known().copied().fold(f64::INFINITY, f64::min)))
            }
        }
    }

    /// For this many labels, with this `mean`, this standard deviation and this `least` one.
    pub fn of_numbers(count: f64, mean: f64, spread: f64, least: f64) -> Self {
        // Labels that are as often negative as positive are all positive by chance once in 256 sets of eight.
        let is_positive = least >= 0.0 && count >= 8.0;
        // The bend is below every label, and too near 0 to spoil a linear law.
        let floor = is_positive.then_some((0.5 * least).min(0.25 * spread.max(1e-3 * least)));
        Self::Numbers { mean, scale: if spread > 1e-14 * mean.abs() { spread } else { 1.0 }, floor }
    }

    /// The same with no floor if `may_be_negative`.
    pub fn signed_if(self, may_be_negative: bool) -> Self {
        match self {
            Self::Numbers { mean, scale, .. } if may_be_negative => {
                Self::Numbers { mean, scale, floor: None }
            }
            other => other,
        }
    }

    /// The number that a regressor's `score` stands for. Below the floor `k`, `y` becomes `k² / (2k − y)`, which has the same slope
    /// there and never reaches 0.
    pub fn number(&self, score: f32) -> f64 {
        let &Self::Numbers { mean, scale, floor } = self else { return score.into() };
        let number = mean + scale * f64::from(score);
        floor.filter(|&floor| number < floor).map_or(number, |floor| floor * floor / (2.0 * floor - number))
    }

    /// Codes `labels`, which need not be those of [`fit`](Self::fit).
    pub fn encode(&self, labels: &Labels) -> Result<Target> {
        match (self, labels) {
            (Self::Classes { classes, kind }, Labels::Classes(labels)) => {
                let known = std::cell::LazyCell::new(|| KnownValues::new(classes, *kind));
                let position = |level: &String| {
                    let found = classes.binary_search_by(|class| natural_order(class, level)).ok();
                    found
                        .or_else(|| known.find(level, labels.kind(), false))
                        .map(|class| class as u32)
                        .ok_or_else(|| {
                            Error::Input(format!(
                                "the model has no class {level:?}; fit it again to add a class"
                            ))
                        })
                };
                let positions = labels.levels().iter().map(position).collect::<Result<Vec<_>>>()?;
                let code = |&code: &u32| positions.get(code as usize).copied().unwrap_or(MISSING);
                Ok(Target::Classes { codes: labels.codes().iter().map(code).collect(), count: classes.len() })
            }
            (Self::Numbers { mean, scale, .. }, Labels::Numbers(numbers)) => {
                check_finite(numbers)?;
                Ok(Target::Numbers(numbers.iter().map(|value| ((value - mean) / scale) as f32).collect()))
            }
            (Self::Classes { .. }, _) => {
                Err(Error::Input("the model is a classifier; give it classes".into()))
            }
            (Self::Numbers { .. }, _) => {
                Err(Error::Input("the model is a regressor; give it numbers".into()))
            }
        }
    }

    /// The number of scores for a row: one for each class, or one.
    pub fn outputs(&self) -> usize {
        match self {
            Self::Classes { classes, .. } => classes.len(),
            Self::Numbers { .. } => 1,
        }
    }

    /// Refuses classes that are too many for a score of each to be held for these `rows`.
    pub fn check_size(&self, rows: usize) -> Result<()> {
        let classes = self.outputs();
        let most = limits::VALUES
            .min(limits::SEARCHED_SCORES.saturating_mul(rows) / rows.clamp(1, limits::SEARCHED_ROWS));
        ensure!(
            classes <= 2 || rows.saturating_mul(classes) <= most,
            Limit,
            "{classes} classes for {rows} rows are more than the {most} scores that a fit holds; merge rare classes or use \
             fewer rows, or if the labels are numbers, use regression"
        );
        Ok(())
    }

    /// The labels of no rows, of this kind.
    pub fn empty_target(&self) -> Target {
        match self {
            Self::Classes { classes, .. } => Target::Classes { codes: Vec::new(), count: classes.len() },
            Self::Numbers { .. } => Target::Numbers(Vec::new()),
        }
    }

    /// Checks a coding read from a file.
    pub fn check(&self) -> Result<()> {
        let sound = match self {
            Self::Classes { classes, .. } => {
                (2..=limits::CLASSES).contains(&classes.len())
                    && classes.is_sorted_by(|a, b| natural_order(a, b).is_lt())
            }
            Self::Numbers { scale, floor, .. } => *scale > 0.0 && floor.is_none_or(|floor| floor >= 0.0),
        };
        ensure!(sound, ModelFile, "the model file is damaged: its description of the labels is not valid");
        Ok(())
    }
}

/// Refuses infinite labels.
pub fn check_finite(numbers: &[f64]) -> Result<()> {
    numbers.iter().position(|value| value.is_infinite()).map_or(Ok(()), |row| {
        let problem = "the label is infinite; give a finite number, or leave it missing".into();
        Err(Error::Cell { column: "of labels".into(), row, problem })
    })
}

/// Coded labels for every row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Target {
    /// Classification.
    Classes {
        /// Each row's class, or [`MISSING`].
        codes: Vec<u32>,
        /// The number of classes. Some may have no row.
        count: usize,
    },
    /// Standardised numbers; NaN where there is no label.
    Numbers(Vec<f32>),
}

impl Target {
    /// The number of rows, labelled or not.
    pub fn rows(&self) -> usize {
        match self {
            Self::Classes { codes, .. } => codes.len(),
            Self::Numbers(values) => values.len(),
        }
    }

    /// The number of scores for a row: one for each class, or one.
    pub fn outputs(&self) -> usize {
        match self {
            Self::Classes { count, .. } => *count,
            Self::Numbers(_) => 1,
        }
    }

    /// Whether this row has a label.
    #[inline]
    pub fn is_labelled(&self, row: usize) -> bool {
        match self {
            Self::Classes { codes, .. } => codes[row] != MISSING,
            Self::Numbers(values) => !values[row].is_nan(),
        }
    }

    /// The rows that have a label, ascending.
    pub fn labelled(&self) -> Vec<usize> {
        (0..self.rows()).filter(|&row| self.is_labelled(row)).collect()
    }

    /// These rows, in this order.
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        match self {
            Self::Classes { codes, count } => {
                Self::Classes { codes: rows.iter().map(|&row| codes[row]).collect(), count: *count }
            }
            Self::Numbers(values) => Self::Numbers(rows.iter().map(|&row| values[row]).collect()),
        }
    }

    /// A copy in which these rows have no label.
    pub fn hiding(&self, rows: &[usize]) -> Self {
        let mut copy = self.clone();
        match &mut copy {
            Self::Classes { codes, .. } => rows.iter().for_each(|&row| codes[row] = MISSING),
            Self::Numbers(values) => rows.iter().for_each(|&row| values[row] = f32::NAN),
        }
        copy
    }

    /// The labels of these rows as `rows × outputs`: one-hot classes, or the number.
    pub fn dense(&self, rows: &[usize]) -> Matrix {
        Matrix::from_fn(rows.len(), self.outputs(), |row, output| match self {
            Self::Classes { codes, .. } => f32::from(codes[rows[row]] as usize == output),
            Self::Numbers(values) => values[rows[row]],
        })
    }
}

impl<'a> From<&'a Target> for Targets<'a> {
    fn from(target: &'a Target) -> Self {
        match target {
            Target::Classes { codes, .. } => Self::Classes(codes),
            Target::Numbers(values) => Self::Values(values),
        }
    }
}
