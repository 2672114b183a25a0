//! A column whose cells are arrays of numbers, such as embeddings.

use std::borrow::Cow;
use std::ops::Range;

use crate::{Result, ensure};

/// An array of numbers, or none, for each row. NaN is a missing number, and a cell with no other is missing as a whole.
///
/// ```
/// use sidelight::{Arrays, Table};
///
/// let embeddings = Arrays::from_rows([Some([0.5, 1.0]), None, Some([2.0, 0.0])]);
/// let table = Table::from_columns([("embedding", embeddings.into())])?;
/// assert_eq!((table.rows(), table.columns()), (3, 1));
/// # Ok::<(), sidelight::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Arrays<'a> {
    /// Those of all cells, end to end.
    values: Values<'a>,
    /// Where each row's values start, and where the last row's end.
    bounds: Vec<usize>,
    /// `None` if the cells had different ones, and so have become plain lists.
    channels: Option<usize>,
}

#[derive(Debug, Clone, PartialEq)]
enum Values<'a> {
    F32(Cow<'a, [f32]>),
    F64(Cow<'a, [f64]>),
}

impl<'a> Arrays<'a> {
    /// From each row's numbers; `None` is a missing cell.
    pub fn from_rows<C: AsRef<[f64]>>(cells: impl IntoIterator<Item = Option<C>>) -> Self {
        let mut values = Vec::new();
        let mut bounds = vec![0];
        for cell in cells {
            values.extend_from_slice(cell.as_ref().map_or(&[], C::as_ref));
            bounds.push(values.len());
        }
        Self { values: Values::F64(values.into()), bounds, channels: Some(1) }
    }

    /// From the `values` of all cells, end to end, and the number of them in each row. A length of 0 is a missing cell.
    pub fn from_f32(values: impl Into<Cow<'a, [f32]>>, lengths: &[usize]) -> Result<Self> {
        let values = values.into();
        Ok(Self { bounds: bounds_of(lengths, values.len())?, values: Values::F32(values), channels: Some(1) })
    }

    /// The same in double precision.
    pub fn from_f64(values: impl Into<Cow<'a, [f64]>>, lengths: &[usize]) -> Result<Self> {
        let values = values.into();
        Ok(Self { bounds: bounds_of(lengths, values.len())?, values: Values::F64(values), channels: Some(1) })
    }

    /// Says that each cell is a matrix with so many columns, row by row.
    pub fn with_channels(self, channels: usize) -> Result<Self> {
        let fits = channels > 0 && self.lengths().all(|length| length % channels == 0);
        ensure!(fits, Input, "the arrays do not divide into {channels} channels; give each whole steps");
        Ok(Self { channels: Some(channels), ..self })
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The columns of each cell; 1 for plain lists.
    pub fn channels(&self) -> usize {
        self.channels.unwrap_or(1)
    }

    /// Whether cells with different channels were joined in it.
    pub(crate) fn has_mixed_channels(&self) -> bool {
        self.channels.is_none()
    }

    /// One row's numbers.
    #[inline]
    pub fn get(&self, row: usize) -> impl ExactSizeIterator<Item = f64> {
        self.span(row).map(|position| self.value(position))
    }

    /// One of them, or NaN if the row has fewer.
    #[inline]
    pub(crate) fn element(&self, row: usize, element: usize) -> f64 {
        self.span(row).nth(element).map_or(f64::NAN, |position| self.value(position))
    }

    /// The number of values in a row's cell, unless it is missing.
    #[inline]
    pub(crate) fn length(&self, row: usize) -> Option<usize> {
        self.get(row).any(|value| !value.is_nan()).then(|| self.span(row).len())
    }

    /// That of the first cell that is not missing.
    pub(crate) fn first_length(&self) -> Option<usize> {
        (0..self.len()).find_map(|row| self.length(row))
    }

    /// The number of values that each row stores.
    pub(crate) fn lengths(&self) -> impl Iterator<Item = usize> {
        self.bounds.windows(2).map(|ends| ends[1] - ends[0])
    }

    #[inline]
    fn span(&self, row: usize) -> Range<usize> {
        self.bounds[row]..self.bounds[row + 1]
    }

    #[inline]
    fn value(&self, position: usize) -> f64 {
        match &self.values {
            Values::F32(values) => values[position].into(),
            Values::F64(values) => values[position],
        }
    }

    /// A column of this many gaps.
    #[doc(hidden)]
    pub fn missing(rows: usize) -> Self {
        Self { values: Values::F32(Vec::new().into()), bounds: vec![0; rows + 1], channels: Some(1) }
    }

    /// With each value that is one of the `gaps` missing.
    #[doc(hidden)]
    pub fn with_gaps_at(mut self, gaps: &[f64]) -> Self {
        match &mut self.values {
            _ if gaps.is_empty() => {}
            Values::F32(values) => blank(values.to_mut(), gaps, f32::NAN),
            Values::F64(values) => blank(values.to_mut(), gaps, f64::NAN),
        }
        self
    }

    /// A copy of these rows, with a missing cell for each `None`.
    pub(super) fn take_rows(&self, rows: impl Iterator<Item = Option<usize>>) -> Arrays<'static> {
        let spans: Vec<Range<usize>> = rows.map(|row| row.map_or(0..0, |row| self.span(row))).collect();
        let positions = spans.iter().cloned().flatten();
        let values = match &self.values {
            Values::F32(values) => Values::F32(positions.map(|position| values[position]).collect()),
            Values::F64(values) => Values::F64(positions.map(|position| values[position]).collect()),
        };
        let mut bounds = vec![0];
        for span in &spans {
            bounds.push(bounds[bounds.len() - 1] + span.len());
        }
        Arrays { values, bounds, channels: self.channels }
    }

    /// Adds the rows of `more`. If the two have different channels, all cells become plain lists.
    #[doc(hidden)]
    pub fn append(&mut self, more: &Arrays<'_>) {
        let [own_count, more_count] = [self.bounds[self.len()], more.bounds[more.len()]];
        self.bounds.extend(more.bounds[1..].iter().map(|bound| own_count + bound));
        if more_count == 0 {
            return;
        }
        self.channels = if own_count == 0 || self.channels == more.channels { more.channels } else { None };
        let later = (0..more_count).map(|position| more.value(position));
        match (&mut self.values, &more.values) {
            (Values::F32(own), Values::F32(more)) => own.to_mut().extend_from_slice(more),
            (Values::F64(own), _) => own.to_mut().extend(later),
            (Values::F32(own), Values::F64(_)) => {
                self.values = Values::F64(own.iter().map(|&value| value.into()).chain(later).collect())
            }
        }
    }
}

fn blank<T: Copy + Into<f64>>(values: &mut [T], gaps: &[f64], nan: T) {
    values.iter_mut().filter(|value| gaps.contains(&(**value).into())).for_each(|value| *value = nan);
}

fn bounds_of(lengths: &[usize], values: usize) -> Result<Vec<usize>> {
    let mut bounds = vec![0usize];
    for &length in lengths {
        bounds.push(bounds[bounds.len() - 1].saturating_add(length));
    }
    let total = bounds[lengths.len()];
    ensure!(
        total == values,
        Input,
        "the lengths of the arrays add up to {total}, but there are {values} values"
    );
    Ok(bounds)
}
