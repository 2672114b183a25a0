//! Converts the rows of one table to features.

use std::collections::HashMap;

use rayon::prelude::*;

use super::statistics::INFINITE;
use super::{Code, Preprocessor};
use crate::Result;
use crate::data::{Row, Table};
use crate::matrix::Matrix;
use crate::simd::Instructions;

/// Values that one thread converts at a time. A table no larger than this wakes no other thread.
const BLOCK_VALUES: usize = 1 << 16;

/// Reads one column of a table, whose type may differ from the one seen in fit.
struct Reader<'a> {
    code: &'a Code,
    column: usize,
    /// If the column is categorical: each row's level, and each level's number or position in `code`.
    text: Option<(&'a [u32], Vec<f64>)>,
    /// If categories come as numbers: the position in `code` of each level that is a number.
    numbered: HashMap<u64, usize>,
}

impl<'a> Reader<'a> {
    fn new(code: &'a Code, table: &'a Table<'a>, column: usize) -> Result<Self> {
        let mut reader = Self { code, column, text: None, numbered: HashMap::new() };
        match (code, table.categories(column)) {
            (Code::Number { .. }, None) => {}
            (Code::Number { .. }, Some(given)) => {
                let parse = |(position, level): (u32, &String)| {
                    level.trim().parse::<f64>().map_err(|_| {
                        let row = given.codes().iter().position(|&code| code == position).unwrap_or(0);
                        let problem =
                            format!("{level:?} is not a number, as this column was in fit; correct it");
                        table.cell_error(row, column, problem)
                    })
                };
                reader.text =
                    Some((given.codes(), (0..).zip(given.levels()).map(parse).collect::<Result<_>>()?));
            }
            (Code::Categories { levels, .. }, Some(given)) => {
                let position = |level| levels.binary_search(level).map_or(f64::NAN, |found| found as f64);
                reader.text = Some((given.codes(), given.levels().iter().map(position).collect()));
            }
            (Code::Categories { levels, .. }, None) => {
                let number = |(level, position): (&String, usize)| {
                    Some((level.parse::<f64>().ok()?.to_bits(), position))
                };
                reader.numbered = levels.iter().zip(0..).filter_map(number).collect();
            }
        }
        Ok(reader)
    }
}

/// A [`Preprocessor`] matched to a table, from which any rows can be converted.
pub struct Bound<'a> {
    table: &'a Table<'a>,
    readers: Vec<Reader<'a>>,
    width: usize,
    /// The means and the factors, if each column of the table simply becomes the feature in its place.
    scaling: Option<(Vec<f64>, Vec<f64>)>,
}

impl<'a> Bound<'a> {
    /// Each of `codes` reads the column at its position.
    pub(super) fn new(table: &'a Table<'a>, codes: &'a [Code], positions: Vec<usize>) -> Result<Self> {
        let readers = codes.iter().zip(positions).map(|(code, column)| Reader::new(code, table, column));
        let readers: Vec<_> = readers.collect::<Result<_>>()?;
        let simple = |(place, reader): (usize, &Reader<'_>)| match *reader.code {
            Code::Number { mean, factor, missing_share: None } if reader.column == place => {
                Some((mean, factor))
            }
            _ => None,
        };
        let scaling = (table.rows() > 1).then(|| readers.iter().enumerate().map(simple).collect()).flatten();
        Ok(Self { table, readers, width: codes.iter().map(Code::width).sum(), scaling })
    }

    /// Writes one row's features, which fill `features`.
    #[inline]
    pub fn write_row(&self, row: usize, features: &mut [f32]) -> Result<()> {
        let written = self.scaling.as_ref().is_some_and(|scaling| match self.table.row(row) {
            Row::F32(values) => scale_row(values, scaling, features),
            Row::F64(values) => scale_row(values, scaling, features),
            Row::Scattered => false,
        });
        if written {
            return Ok(());
        }
        let mut next = 0;
        for Reader { code, column, text, numbered } in &self.readers {
            let value = match text {
                Some((codes, values)) => values.get(codes[row] as usize).copied().unwrap_or(f64::NAN),
                None => self.table.number(row, *column),
            };
            if value.is_infinite() {
                return Err(self.table.cell_error(row, *column, INFINITE));
            }
            match code {
                Code::Number { mean, factor, missing_share } => {
                    features[next] = scale(value, *mean, *factor);
                    if let Some(share) = missing_share {
                        features[next + 1] = f32::from(value.is_nan()) - share;
                    }
                }
                Code::Categories { shares, .. } => {
                    let level = match text {
                        _ if value.is_nan() => None,
                        Some(_) => Some(value as usize),
                        None => numbered.get(&(value + 0.0).to_bits()).copied(),
                    };
                    for (position, (feature, share)) in features[next..].iter_mut().zip(shares).enumerate() {
                        *feature = level.map_or(0.0, |level| f32::from(level == position) - share);
                    }
                }
            }
            next += code.width();
        }
        Ok(())
    }

    /// The features of rows `row_at(0)` to `row_at(count − 1)`.
    pub fn features(&self, count: usize, row_at: impl Fn(usize) -> usize + Sync) -> Result<Matrix> {
        let mut features = Matrix::zeros(count, self.width);
        let block_rows = (BLOCK_VALUES / self.width).max(1);
        let fill = |(block, values): (usize, &mut [f32])| {
            let mut rows = values.chunks_exact_mut(self.width).zip(block * block_rows..);
            rows.try_for_each(|(values, position)| self.write_row(row_at(position), values))
        };
        if count <= block_rows || rayon::current_thread_index().is_none() {
            fill((0, features.values_mut()))?;
        } else {
            let blocks = features.values_mut().par_chunks_mut(block_rows * self.width).enumerate();
            blocks.map(fill).find_first(Result::is_err).transpose()?;
        }
        Ok(features)
    }
}

/// [`Code::Number`] for one value.
#[inline(always)]
fn scale(value: f64, mean: f64, factor: f64) -> f32 {
    let scaled = ((value - mean) * factor).clamp(-Preprocessor::LARGEST, Preprocessor::LARGEST);
    if scaled.is_nan() { 0.0 } else { scaled as f32 }
}

/// The same for a row, in a loop with no branch. Returns whether no value is infinite.
#[inline]
fn scale_row<T: Copy + Into<f64>>(
    values: &[T],
    (means, factors): &(Vec<f64>, Vec<f64>),
    features: &mut [f32],
) -> bool {
    Instructions::best().compile(
        #[inline(always)]
        || {
            let mut infinite = false;
            for (((feature, &value), &mean), &factor) in
                features.iter_mut().zip(values).zip(means).zip(factors)
            {
                *feature = scale(value.into(), mean, factor);
                infinite |= value.into().is_infinite();
            }
            !infinite
        },
    )
}
