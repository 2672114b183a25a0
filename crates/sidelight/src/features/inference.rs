//! Picks each column's type, fits its code, and tells the user what was left out.

use std::collections::BTreeMap;

use super::distribution::{Distribution, Observation};
use super::image::no_such_file;
use super::moments::Moments;
use super::rarity::{Rarities, Rarity};
use super::{
    CategoryCode, Code, DateCode, ImageCode, Notation, NumberCode, RareValues, SparseCode, Statistics,
    TextCode, pixels,
};
use crate::data::cell::Gaps;
use crate::data::{ColumnType, MISSING, Storage, Support, TextValues, ValueCounts, ValueKind};
use crate::linear::map_blocks;
use crate::{Error, Result, Run, ensure};

/// Columns that a notice names before it counts the rest.
const NAMED_COLUMNS: usize = 5;
/// Larger numbers that are said to be dates are seconds, or digits such as 20240131.
const MAX_DAYS: f64 = 1e6;

/// Each column's type: the one given, or else what its container and its values say. Numbers that are ids are not yet found.
pub fn column_types(statistics: &Statistics) -> Vec<ColumnType> {
    let of = |(column, levels): (usize, &Option<ValueCounts>)| {
        let declared = statistics.declared(column);
        declared.given.unwrap_or_else(|| {
            match (levels.as_ref().filter(|levels| levels.rows > 0), &declared.storage) {
                (None, Storage::Dates(_)) => ColumnType::Date,
                (None, _) => ColumnType::Number,
                (Some(levels), _) if levels.kind == ValueKind::Date => ColumnType::Date,
                (Some(levels), storage) => match TextValues(&levels.values()).column_type(storage) {
                    ColumnType::Id => ColumnType::Id,
                    _ if levels.kind != ValueKind::Text => ColumnType::Category,
                    inferred => inferred,
                },
            }
        })
    };
    statistics.levels.iter().enumerate().map(of).collect()
}

/// The code of each column, given its type. `held_rows` is the number of rows whose features will be in memory at once, if all are.
pub fn fit_codes(
    statistics: &Statistics,
    types: &[ColumnType],
    held_rows: Option<usize>,
    rare_values: RareValues,
    run: &Run,
) -> Result<Vec<Code>> {
    let rarities = Rarities::new(statistics, rare_values);
    let sparse = statistics.sparse_columns.as_ref().map(|columns| (columns, rarities.of_sparse_columns()));
    if let Some((columns, rarity)) = sparse.filter(|_| statistics.is_sparse()) {
        let code = SparseCode::fit(columns, rarity, &statistics.sample.rows.inputs, run)?;
        return Ok(vec![code.map_or(Code::Unused(ColumnType::Number), |code| Code::Sparse(code.into()))]);
    }
    if let Some(shape) = statistics.image {
        return Ok(pixels::image_codes(statistics, shape.channels).into_iter().map(Code::Number).collect());
    }
    let count = |wanted: ColumnType| types.iter().filter(|&&column_type| column_type == wanted).count();
    let fitter = Fitter {
        statistics,
        rarities,
        sparse,
        dense_levels: CategoryCode::dense_levels(count(ColumnType::Category), held_rows),
        is_alone: types.len() - count(ColumnType::Id) == 1,
        run,
    };
    let blocks = map_blocks(types.len(), 16, |block| {
        block.map(|column| fitter.fit(column, types[column])).collect::<Result<Vec<_>>>()
    });
    Ok(blocks.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

struct Fitter<'a> {
    statistics: &'a Statistics,
    rarities: Rarities<'a>,
    /// For a sparse table that was made dense: the rows that have a value in each column, and the rule for those.
    sparse: Option<(&'a BTreeMap<u32, Support>, Rarity)>,
    dense_levels: usize,
    /// Whether only one column is used.
    is_alone: bool,
    run: &'a Run,
}

impl Fitter<'_> {
    fn fit(&self, column: usize, column_type: ColumnType) -> Result<Code> {
        let Self { statistics, run, .. } = self;
        run.check()?;
        let (rows, declared, none) = (statistics.rows, statistics.declared(column), ValueCounts::default());
        let levels = statistics.levels[column].as_ref().unwrap_or(&none);
        let rarity = || self.rarities.of_column(column);
        let category = || Code::Category(CategoryCode::fit(levels, rows, self.dense_levels, rarity()).into());
        Ok(match column_type {
            ColumnType::Number if self.is_rare_term(column) => {
                Code::Number(NumberCode::linear(0.0, 0.0, None))
            }
            ColumnType::Number => {
                let (values, exact, notation) = self.numbers(column, false)?;
                Code::Number(NumberCode {
                    notation,
                    ..NumberCode::fit(&Distribution::of(values, true), &exact, rows)
                })
            }
            ColumnType::Date => {
                let (values, exact, notation) = self.numbers(column, true)?;
                let (values, name) = (Distribution::of(values, false), statistics.describe(column));
                ensure!(
                    values.median.abs() < MAX_DAYS
                        || !matches!(declared.storage, Storage::Plain | Storage::Sparse),
                    Input,
                    "column {name} has numbers such as {}, which are no days since 1970; convert them to dates, or give their --date-format",
                    values.median
                );
                Code::Date(DateCode { notation, ..DateCode::fit(&values, &exact, rows) }.into())
            }
            ColumnType::Category => category(),
            ColumnType::Text => TextCode::fit(levels, rows, rarity(), run)?
                .map_or(Code::Unused(column_type), |code| Code::Text(code.into())),
            ColumnType::Image => {
                let name = statistics.describe(column);
                match ImageCode::fit(levels, declared.folder.as_deref(), &name, self.is_alone, run)? {
                    Some(code) => Code::Image(code),
                    // A few names that recur, such as those of icons, need no files.
                    None if declared.given.is_none() && 2 * levels.counts.len() <= levels.rows => category(),
                    None => {
                        let first = levels.counts.keys().next().map_or("", String::as_str);
                        return Err(Error::Input(format!("column {name}: {}", no_such_file(first))));
                    }
                }
            }
            ColumnType::Id => Code::Unused(column_type),
        })
    }

    /// Whether it is a column of a sparse table in which too few rows have a value. It then counts as constant.
    fn is_rare_term(&self, column: usize) -> bool {
        self.sparse.is_some_and(|(columns, rarity)| {
            columns.get(&(column as u32)).is_some_and(|support| !rarity.keeps(support))
        })
    }

    /// A sample of a column's numbers, the moments of all, and how they were written. A cell that cannot be read is passed
    /// over here, and refused with its row when the rows are converted.
    fn numbers(
        &self,
        column: usize,
        wants_dates: bool,
    ) -> Result<(Vec<Observation>, Moments, Option<Notation>)> {
        let statistics = self.statistics;
        let Some(levels) = statistics.levels[column].as_ref().filter(|levels| levels.rows > 0) else {
            let format = if let Storage::Dates(format) = &statistics.declared(column).storage {
                format.clone()
            } else {
                None
            };
            return Ok((
                Observation::all_in(&statistics.sample, column),
                statistics.numbers[column],
                format.map(Notation::Dates),
            ));
        };
        let (values, gaps) = (levels.values(), Gaps::default());
        let notation = Notation::of(TextValues(&values), wants_dates, None).map_err(|(_, problem)| {
            Error::Input(format!("column {}: {problem}", statistics.describe(column)))
        })?;
        let rows_each = levels.rows as f64 / levels.counted_rows() as f64;
        let read = |&(text, count): &(&str, usize)| {
            let value =
                notation.read(text, &gaps).ok().filter(|value| value.abs() < super::moments::MAX_SIZE)?;
            Some(Observation { value, rows: count as f64, task: MISSING })
        };
        let values: Vec<Observation> = values.iter().filter_map(read).collect();
        let exact =
            Moments::of_values(values.iter().map(|one| Observation { rows: one.rows * rows_each, ..*one }));
        Ok((values, Moments { count: exact.count.min(statistics.rows), ..exact }, Some(notation)))
    }
}

/// Gives one scale to the columns among `codes` that look like pixels.
pub fn share_pixel_scale(codes: &mut [Code], statistics: &Statistics) {
    let range = |(column, code): (usize, &Code)| {
        let (Code::Number(code), exact) = (code, &statistics.numbers[column]) else { return None };
        if code.factor == 0.0 || exact.count == 0 {
            return None;
        }
        let sampled = || {
            Moments::of_values(
                Observation::all_in(&statistics.sample, column)
                    .into_iter()
                    .filter(|one| !code.is_gap(one.value)),
            )
        };
        let regular = if code.is_gap(exact.least) || code.is_gap(exact.most) { sampled() } else { *exact };
        Some((column, [regular.least, regular.most]))
    };
    if statistics.image.is_none() && !statistics.is_sparse() {
        let ranges: Vec<_> = codes.iter().enumerate().filter_map(range).collect();
        pixels::share_scale(&ranges, statistics, |column, code| codes[column] = Code::Number(code));
    }
}

/// Names the columns that are left out, and the values that count as missing. `subject` is what a column is called.
pub fn give_notices(codes: &[Code], statistics: &Statistics, subject: &str, run: &Run) {
    let mut gaps = Vec::new();
    let witnesses = if statistics.has_groups { "groups" } else { "distinct rows" };
    let has_values = |column: usize| {
        statistics.levels[column].as_ref().is_some_and(|values| values.supports().next().is_some())
    };
    for (column, code) in codes.iter().enumerate() {
        let name = || format!("{subject} {}", statistics.describe(column));
        match code {
            Code::Unused(ColumnType::Id) if statistics.declared(column).given.is_none() => {
                run.warn(&format!("{} looks like a row number or an id, so the model does not use it", name()));
            }
            Code::Unused(ColumnType::Text) => run.warn(&format!("no word of {} recurs in five {witnesses}, so the model does not use it", name())),
            Code::Category(code) if code.levels.is_empty() && has_values(column) => run.warn(&format!(
                "no level of {} recurs in five {witnesses}, so the model does not tell its levels apart; retain_rows keeps rare ones",
                name()
            )),
            Code::Image(_) if codes.iter().filter(|code| code.width() > 0).count() > 1 => run.warn(&format!(
                "beside other columns, the images of {} are read as a few pixels; a convolutional network needs them alone",
                name()
            )),
            Code::Number(code) => gaps.extend(code.gaps_in_words().map(|words| format!("in {}, {words}", name()))),
            Code::Date(code) => gaps.extend(code.gaps_in_words().map(|words| format!("in {}, {words}", name()))),
            _ => {}
        }
    }
    if gaps.len() > NAMED_COLUMNS {
        let more = gaps.split_off(NAMED_COLUMNS).len();
        gaps.push(format!("so do values in {more} more"));
    }
    if !gaps.is_empty() {
        run.warn(&gaps.join("; "));
    }
}
