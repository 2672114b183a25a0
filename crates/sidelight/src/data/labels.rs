//! Labels as users give them.

use super::cell::{Gaps, Marks};
use super::{Categories, MISSING, TextValues, ValueKind};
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

    /// The classes, if it has those.
    pub(crate) fn classes(&self) -> Option<&Categories> {
        if let Self::Classes(classes) = self { Some(classes) } else { None }
    }

    /// The numbers, if it has those.
    pub(crate) fn numbers(&self) -> Option<&[f64]> {
        if let Self::Numbers(numbers) = self { Some(numbers) } else { None }
    }

    /// Whether any is a number below 0.
    pub(crate) fn has_negative(&self) -> bool {
        self.numbers().unwrap_or_default().iter().any(|&label| label < 0.0)
    }

    /// Whether two rows that have labels have the same one.
    pub(crate) fn are_same(&self, first: usize, second: usize) -> bool {
        match self {
            Self::Classes(classes) => classes.codes()[first] == classes.codes()[second],
            Self::Numbers(numbers) => numbers[first] == numbers[second],
        }
    }

    /// The same with one spelling for each class.
    pub(crate) fn unified(self) -> Self {
        match self {
            Self::Classes(classes) => Self::Classes(classes.unified().into_owned()),
            numbers => numbers,
        }
    }

    /// The number of rows that have a label.
    #[doc(hidden)]
    pub fn given(&self) -> usize {
        (0..self.len()).filter(|&row| self.is_given(row)).count()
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

    /// A copy in which the `hidden` rows have no label.
    pub(crate) fn hiding(&self, hidden: impl Fn(usize) -> bool) -> Self {
        match self {
            Self::Classes(classes) => Self::Classes(classes.hiding(hidden)),
            Self::Numbers(numbers) => Self::Numbers(
                (0..numbers.len()).map(|row| if hidden(row) { f64::NAN } else { numbers[row] }).collect(),
            ),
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

/// Refuses infinite labels.
pub fn check_finite(numbers: &[f64]) -> Result<()> {
    numbers.iter().position(|value| value.is_infinite()).map_or(Ok(()), |row| {
        let problem = "the label is infinite; give a finite number, or leave it missing".into();
        Err(Error::Cell { column: "of labels".into(), row, problem })
    })
}
