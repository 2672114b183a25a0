//! Adjacent columns of numbers that plainly form a curve, though nobody has said so.
//!
//! They stay columns, each with its own feature. A search only tries their [views](SignalViews) as well, so the labels can overrule this.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Bound, Code, NumberCode, Part, Preprocessor};
use crate::data::{Table, limits};
use crate::linear::{dot, map_blocks};
use crate::matrix::Matrix;
use crate::signal::{SignalViews, ViewKind};
use crate::tensor::Tensor;
use crate::{Result, Run};

/// The fewest steps of a curve: enough for a filter to read some at a distance.
const MIN_STEPS: usize = 24;
/// The fewest and the most rows that show it. With eight, a correlation passes the next constant once in a hundred times by chance.
const ROWS: [usize; 2] = [8, 256];
/// Two columns follow each other if they correlate so strongly, and their units differ by no more than this factor. Neighbours in a spectrum
/// pass 0.99, and those in an outline or a movement 0.9.
const MIN_CORRELATION: f32 = 0.8;
const MAX_UNIT_RATIO: f64 = 3.0;
/// A curve goes on past so many columns that do not follow, as at a sharp peak, while they are at most a tenth of it.
const MAX_BREAK: usize = 3;
/// The most curves of a table. The longest are taken.
const MAX_CURVES: usize = 4;

/// Where a table has a curve.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    /// Positions among the preprocessor's [parts](Preprocessor::parts), step by step.
    pub parts: Range<usize>,
    pub channels: usize,
}

/// The runs of at least [`MIN_STEPS`] steps, where `links[i]` says whether part `i + channels` follows part `i`.
fn runs(links: &[bool], channels: usize) -> Vec<Range<usize>> {
    let linked: Vec<usize> = (0..links.len()).filter(|&part| links[part]).collect();
    let as_run = |own: &[usize]| {
        let run = own[0]..own[own.len() - 1] + channels + 1;
        (run.len() >= MIN_STEPS * channels && 10 * (own.len() + channels) >= 9 * run.len()).then_some(run)
    };
    linked.chunk_by(|before, after| after - before <= MAX_BREAK * channels + 1).filter_map(as_run).collect()
}

/// For each of the `parts`, which are numbers, whether the one that is `channels` later follows it in the `bound` rows.
fn links(bound: &Bound<'_>, parts: &[Part<'_>], channels: usize) -> Result<Vec<bool>> {
    // Each column's first feature, centred and at length 1. That has no wild value.
    let direction = |part: &Part<'_>| -> Result<(Vec<f32>, f64)> {
        let Some(code) = part.code.as_number() else { return Ok((Vec::new(), 0.0)) };
        let mut features = vec![0.0; part.features.len()];
        let mut values = Vec::new();
        for row in 0..bound.table().rows() {
            code.write(bound.number(part, row)?, &mut features);
            values.push(features[0]);
        }
        let mean = values.iter().sum::<f32>() / values.len() as f32;
        values.iter_mut().for_each(|value| *value -= mean);
        let length = dot(&values, &values).sqrt().max(f32::MIN_POSITIVE);
        Ok((values.iter().map(|value| value / length).collect(), code.factor))
    };
    let columns = parts.iter().map(direction).collect::<Result<Vec<_>>>()?;
    let follows = |part: usize| {
        let (before, factor) = &columns[part];
        let (after, next_factor) = &columns[part + channels];
        dot(before, after) > MIN_CORRELATION
            && factor.max(*next_factor) < MAX_UNIT_RATIO * factor.min(*next_factor)
    };
    Ok((0..columns.len() - channels).map(follows).collect())
}

impl Preprocessor {
    /// The curves that a `sample` of its rows shows.
    pub(super) fn find_curves(&self, sample: &Table<'_>) -> Result<Vec<Curve>> {
        let parts = self.parts();
        if sample.rows() < ROWS[0] || self.image.is_some() || parts.len() < MIN_STEPS {
            return Ok(Vec::new());
        }
        let sample = sample.take_rows(&(0..sample.rows().min(ROWS[1])).collect::<Vec<_>>());
        let bound = self.bind(&sample)?;
        let is_number = |part: &Part<'_>| part.code.as_number().is_some();
        // Plain columns go together, and so do the elements of one vector.
        let go_together = |a: &Part<'_>, b: &Part<'_>| {
            is_number(a) && is_number(b) && (a.column == b.column || a.element.or(b.element).is_none())
        };
        let mut curves = Vec::new();
        let mut start = 0;
        for own in parts.chunk_by(go_together) {
            let channels =
                if let Code::Vector(code) = &self.codes[own[0].column] { code.channels } else { 1 };
            if own.len() >= MIN_STEPS * channels && channels <= limits::SIGNAL_CHANNELS {
                for run in runs(&links(&bound, own, channels)?, channels) {
                    let steps = run.start.div_ceil(channels)..run.end / channels;
                    let parts = start + channels * steps.start..start + channels * steps.end;
                    curves.push(Curve { parts, channels });
                }
            }
            start += own.len();
        }
        curves.sort_by_key(|curve| std::cmp::Reverse(curve.parts.len()));
        curves.truncate(MAX_CURVES);
        curves.sort_by_key(|curve| curve.parts.start);
        Ok(curves)
    }

    /// The curves among its columns.
    pub(crate) fn curves(&self) -> &[Curve] {
        self.curves.as_deref().unwrap_or_default()
    }

    /// The runs of plain columns that form a curve, ascending. A curve within one vector is left out.
    pub(crate) fn columns_of_curves(&self) -> Vec<Range<usize>> {
        let parts = self.parts();
        let columns = |curve: &Curve| parts[curve.parts.start].column..parts[curve.parts.end - 1].column + 1;
        self.curves().iter().map(columns).filter(|columns| columns.len() > 1).collect()
    }

    /// Whether some column holds signals, or some form a curve.
    pub fn has_signals_or_curves(&self) -> bool {
        self.has_signals() || !self.curves().is_empty()
    }

    /// Returns true if the curves that were read from a file lie among its numbers.
    pub(super) fn has_valid_curves(&self) -> bool {
        let parts = self.parts();
        let are_apart = self.curves().is_sorted_by(|before, after| before.parts.end <= after.parts.start);
        are_apart
            && self.curves().iter().all(|Curve { parts: own, channels }| {
                let are_numbers = |own: &[Part<'_>]| own.iter().all(|part| part.code.as_number().is_some());
                !own.is_empty()
                    && own.len().is_multiple_of(*channels)
                    && parts.get(own.clone()).is_some_and(are_numbers)
            })
    }
}

/// The map from a row's features to some views of one of its curves.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CurveViews {
    pub steps: CurveSteps,
    pub views: SignalViews,
}

/// Takes a curve's values back from their features: `centre + unit · feature`. A feature of exactly 0 is a gap.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CurveSteps {
    /// The position of each value's feature.
    pub features: Tensor<u32>,
    pub centres: Tensor<f64>,
    pub units: Tensor<f64>,
}

impl CurveSteps {
    fn values(&self, features: &[f32]) -> Vec<f64> {
        let scales = self.centres.iter().zip(self.units.iter());
        let value = |(&position, (centre, unit)): (&u32, (&f64, &f64))| match features[position as usize] {
            0.0 => f64::NAN,
            feature => centre + unit * f64::from(feature),
        };
        self.features.iter().zip(scales).map(value).collect()
    }
}

impl CurveViews {
    /// All views of a `curve` of the `inputs`, for rows with these `features`.
    pub fn fit(inputs: &Preprocessor, curve: &Curve, features: &Matrix, run: &Run) -> Result<Self> {
        let parts = &inputs.parts()[curve.parts.clone()];
        let codes = || parts.iter().filter_map(|part| part.code.as_number());
        let steps = CurveSteps {
            features: parts.iter().map(|part| part.features.start as u32).collect(),
            centres: codes().map(|code| code.centre).collect(),
            units: codes().map(NumberCode::unit).collect(),
        };
        let rows = run.random("curve").sample(features.rows(), SignalViews::SAMPLED_ROWS);
        let recordings: Vec<Vec<f64>> = rows.iter().map(|&row| steps.values(features.row(row))).collect();
        Ok(Self { views: SignalViews::fit(&recordings, curve.channels, run)?, steps })
    }

    /// With only the view of this `kind`.
    pub fn only(&self, kind: ViewKind) -> Self {
        Self { steps: self.steps.clone(), views: self.views.only(kind) }
    }

    /// The views of rows with these `features`. They are 0 for a row that has no value of the curve.
    pub fn transform(&self, features: &Matrix) -> Matrix {
        let width = self.views.width();
        let blocks = map_blocks(features.rows(), 64, |rows| {
            let mut found = Matrix::zeros(rows.len(), width);
            for (row, views) in rows.zip(found.iter_rows_mut()) {
                let values = self.steps.values(features.row(row));
                if values.iter().any(|value| !value.is_nan()) {
                    self.views.write(&self.views.channels.signal(&values), views);
                }
            }
            found.into_values()
        });
        Matrix::new(features.rows(), width, blocks.concat())
    }

    /// Returns true if views that were read from a file can take rows of width `inputs`.
    pub fn is_valid(&self, inputs: usize) -> bool {
        let CurveSteps { features, centres, units } = &self.steps;
        self.views.is_valid(limits::SIGNAL_VALUES)
            && [features.len(), centres.len(), units.len()]
                == [self.views.steps * self.views.channels.channels(); 3]
            && features.iter().all(|&feature| (feature as usize) < inputs)
    }
}
