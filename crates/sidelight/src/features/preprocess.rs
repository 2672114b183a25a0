//! Columns to features: scaling, one-hot coding and missing values, learned in fit and kept by the model.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::id_columns::find_ids;
use super::statistics::Numbers;
use super::{Bound, Statistics};
use crate::data::{Labels, Table, find_name, limits};
use crate::matrix::Matrix;
use crate::{ImageShape, Result, Run, ensure};

/// What a table is for, which decides how it is scaled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scaling {
    /// Each column is standardised, except that pixels share one scale. A column with gaps gets a
    /// second feature that marks them.
    Inputs,
    /// Each column is standardised, so that its units do not matter. Gaps are not marked: the
    /// caller reads them from the table.
    Side,
}

/// How one column becomes features. A missing or unseen value becomes the column's mean, 0.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    /// `(value − mean) · factor`, held within ±[`Preprocessor::LARGEST`].
    Number {
        /// The centre.
        mean: f64,
        /// One over the spread; 0 for a constant column, or an id.
        factor: f64,
        /// If present, a second feature is `[value is missing] − missing_share`.
        missing_share: Option<f32>,
    },
    /// For each level, `[value is the level] − its share`.
    Categories {
        /// The levels, ascending by their bytes.
        levels: Vec<String>,
        /// The share of rows with each.
        shares: Vec<f32>,
    },
}

impl Code {
    /// The number of features.
    pub fn width(&self) -> usize {
        match self {
            Self::Number { missing_share, .. } => 1 + usize::from(missing_share.is_some()),
            Self::Categories { levels, .. } => levels.len(),
        }
    }
}

/// The learned map from a table's columns to centred features.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Preprocessor {
    pub(crate) names: Option<Vec<String>>,
    pub(crate) image: Option<ImageShape>,
    pub(crate) codes: Vec<Code>,
    /// The columns that held dates.
    pub(crate) dates: BTreeSet<usize>,
}

impl Preprocessor {
    /// The largest feature, in standard deviations: far past real data, and small enough that its
    /// products stay finite in single precision.
    pub const LARGEST: f64 = 1e6;

    /// Learns the map from all rows of `table`.
    pub fn fit(table: &Table<'_>, scaling: Scaling, run: &Run) -> Result<Self> {
        Self::from_statistics(&Statistics::of(table)?, scaling, run)
    }

    /// Learns the map of inputs from all rows of `table`. Its labels help to tell an id from a quantity.
    pub fn fit_inputs(table: &Table<'_>, labels: Option<&Labels>, run: &Run) -> Result<Self> {
        Self::learn(&Statistics::of(table)?, Scaling::Inputs, labels.map(|labels| (table, labels)), run)
    }

    /// Learns the map from statistics, perhaps merged from many shards.
    pub fn from_statistics(statistics: &Statistics, scaling: Scaling, run: &Run) -> Result<Self> {
        Self::learn(statistics, scaling, None, run)
    }

    fn learn(
        statistics: &Statistics,
        scaling: Scaling,
        labelled: Option<(&Table<'_>, &Labels)>,
        run: &Run,
    ) -> Result<Self> {
        let Statistics { rows, numbers, image, .. } = statistics;
        ensure!(*rows > 0, Input, "the table has no rows; give at least one");
        let inputs = scaling == Scaling::Inputs;
        let is_id = if inputs { find_ids(statistics, labelled, run)? } else { vec![false; numbers.len()] };
        let used = numbers.iter().zip(&is_id).filter(|(column, is_id)| !**is_id && column.variance() > 0.0);
        let varying: Vec<&Numbers> = used.map(|(column, _)| column).collect();
        let shared = (inputs && (image.is_some() || looks_like_pixels(&varying))).then(|| {
            varying.iter().map(|column| column.variance()).sum::<f64>() / varying.len().max(1) as f64
        });
        // A filter sees every position alike only if all pixels of a channel have one centre.
        let channel_means = image.filter(|_| inputs).map(|shape| channel_means(numbers, shape.channels));
        let mut codes = Vec::with_capacity(numbers.len());
        for (position, (column, levels)) in numbers.iter().zip(&statistics.levels).enumerate() {
            let name = || statistics.describe(position);
            if let Some(counts) = levels.as_ref().filter(|counts| !counts.is_empty()) {
                ensure!(
                    !inputs || counts.len() < 30 || counts.len() * 10 < counts.values().sum::<usize>() * 7,
                    Input,
                    "column {} has {} different values in {rows} rows, so it looks like a row id or free \
                     text; leave it out of the features, or embed the text as numbers",
                    name(),
                    counts.len()
                );
                codes.push(one_hot(counts, *rows));
                continue;
            }
            if is_id[position] {
                codes.push(Code::Number { mean: column.mean, factor: 0.0, missing_share: None });
                continue;
            }
            let varies = image.is_some() || column.variance() > 0.0;
            let variance = shared.filter(|_| varies).unwrap_or(column.variance());
            let marked = inputs && image.is_none() && (1..*rows).contains(&column.count);
            codes.push(Code::Number {
                mean: channel_means.as_ref().map_or(column.mean, |means| means[position % means.len()]),
                factor: if variance > 0.0 { variance.sqrt().recip() } else { 0.0 },
                missing_share: marked.then(|| 1.0 - column.count as f32 / *rows as f32),
            });
        }
        let fitted =
            Self { names: statistics.names.clone(), image: *image, codes, dates: statistics.dates.clone() };
        let (width, most) = (fitted.width(), limits::COLUMNS);
        ensure!(width <= most, Limit, "the columns make {width} features and the limit is {most}; use fewer");
        Ok(fitted)
    }

    /// Whether it was learned from the very rows that have these statistics. Its means and its shares of levels
    /// tell, since another sample would not have the same ones.
    pub fn is_of(&self, statistics: &Statistics) -> bool {
        let Statistics { rows, numbers, levels, names, .. } = statistics;
        let centres = self.image.map(|shape| channel_means(numbers, shape.channels));
        let agrees = |(position, code): (usize, &Code)| {
            let column = match (&self.names, names) {
                (Some(own), Some(given)) => find_name(given, &own[position]).ok(),
                _ => Some(position).filter(|&position| position < numbers.len()),
            };
            column.is_some_and(|column| match code {
                Code::Number { mean, .. } => {
                    let found =
                        centres.as_ref().map_or(numbers[column].mean, |means| means[column % means.len()]);
                    (mean - found).abs() <= 1e-9 * found.abs()
                }
                Code::Categories { .. } => {
                    levels[column].as_ref().is_some_and(|counts| one_hot(counts, *rows) == *code)
                }
            })
        };
        self.codes.iter().enumerate().all(agrees)
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        self.codes.iter().map(Code::width).sum()
    }

    /// The names of the columns seen in fit, if they had any.
    pub fn names(&self) -> Option<&[String]> {
        self.names.as_deref()
    }

    /// The shape of the features, if rows are images.
    pub fn image_shape(&self) -> Option<ImageShape> {
        self.image
    }

    /// How each column seen in fit is coded.
    pub fn codes(&self) -> &[Code] {
        &self.codes
    }

    /// Whether this column held dates.
    pub fn held_dates(&self, column: usize) -> bool {
        self.dates.contains(&column)
    }

    /// The features that each column becomes.
    pub fn spans(&self) -> impl Iterator<Item = Range<usize>> {
        self.codes.iter().scan(0, |end, code| {
            *end += code.width();
            Some(*end - code.width()..*end)
        })
    }

    /// Finds this map's columns in `table`: by name if both have names, and otherwise by position.
    pub fn bind<'a>(&'a self, table: &'a Table<'a>) -> Result<Bound<'a>> {
        if let (Some(fitted), Some(given)) = (self.image, table.image_shape()) {
            let show = |shape: ImageShape| format!("{} × {} × {}", shape.height, shape.width, shape.channels);
            let (wanted, found) = (|| show(fitted), || show(given));
            ensure!(
                fitted == given,
                Input,
                "the model takes {} images, not {}; resize them",
                wanted(),
                found()
            );
        }
        let positions: Vec<usize> = match (self.names(), table.names()) {
            (Some(wanted), Some(given)) if wanted != given => {
                let exact: HashMap<&String, usize> = given.iter().zip(0..).collect();
                let find = |name: &String| {
                    exact.get(name).map_or_else(|| find_name(given, name), |&found| Ok(found))
                };
                wanted.iter().map(find).collect::<Result<_>>()?
            }
            _ => {
                let (wanted, given) = (self.codes.len(), table.columns());
                ensure!(
                    wanted == given,
                    Input,
                    "the rows have {given} columns but the model was fitted on {wanted}; give the same columns"
                );
                (0..wanted).collect()
            }
        };
        Bound::new(table, &self.codes, positions)
    }

    /// The features of every row.
    pub fn transform(&self, table: &Table<'_>) -> Result<Matrix> {
        self.bind(table)?.features(table.rows(), |row| row)
    }

    /// Checks a map read from a file.
    pub fn check(&self) -> Result<()> {
        let sound = (1..=limits::COLUMNS).contains(&self.width())
            && self.names().is_none_or(|names| names.len() == self.codes.len())
            && self
                .image
                .is_none_or(|shape| shape.size() == self.width() && shape.size() == self.codes.len())
            && self.codes.iter().all(|code| match code {
                Code::Number { missing_share, .. } => missing_share.is_none_or(is_share),
                Code::Categories { levels, shares } => {
                    levels.len() == shares.len() && shares.iter().copied().all(is_share)
                }
            });
        ensure!(sound, ModelFile, "the model file is damaged: its description of the columns is not valid");
        Ok(())
    }
}

fn is_share(value: f32) -> bool {
    (0.0..=1.0).contains(&value)
}

/// Many columns with one floor, most of which reach one ceiling. Scaling each of them alone would
/// blow up the ones that are nearly always blank.
fn looks_like_pixels(varying: &[&Numbers]) -> bool {
    let floor = varying.iter().map(|column| column.least).fold(f64::INFINITY, f64::min);
    let range = varying.iter().map(|column| column.most - floor).fold(0.0, f64::max);
    let reaching = varying.iter().filter(|column| column.most - floor >= 0.9 * range).count();
    varying.len() >= 32 && varying.iter().all(|column| column.least == floor) && 2 * reaching >= varying.len()
}

fn channel_means(columns: &[Numbers], channels: usize) -> Vec<f64> {
    let mean = |channel| {
        let pixels = || columns[channel..].iter().step_by(channels);
        let count = pixels().map(|pixel| pixel.count).sum::<usize>().max(1);
        pixels().map(|pixel| pixel.mean * pixel.count as f64).sum::<f64>() / count as f64
    };
    (0..channels).map(mean).collect()
}

fn one_hot(counts: &BTreeMap<String, usize>, rows: usize) -> Code {
    let mut kept: Vec<_> = counts.iter().collect();
    kept.sort_by_key(|&(_, &count)| std::cmp::Reverse(count));
    kept.truncate(limits::CATEGORIES);
    kept.sort();
    let (levels, shares) =
        kept.into_iter().map(|(level, &count)| (level.clone(), count as f32 / rows as f32)).unzip();
    Code::Categories { levels, shares }
}
