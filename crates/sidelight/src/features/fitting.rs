//! Fits the code of each column, and hands each kind what it fits from.

use std::collections::{BTreeMap, BTreeSet};

use super::distribution::Observation;
use super::moments::{MAX_SIZE, Moments};
use super::notation::DateDigits;
use super::odd_values::OddCode;
use super::pretrained::ChosenEncoder;
use super::rarity::{Rarities, Rarity};
use super::{Code, EmbeddedCode, Kind, Notation, Pretrained, RareValues, SparseCode, Statistics, pixels};
use crate::data::cell::{Calendar, Gaps, MAX_DAYS};
use crate::data::{ColumnType, Content, Declared, MISSING, Storage, Support, TextValues, ValueCounts};
use crate::linear::map_blocks;
use crate::{Error, Result, Run};

/// The numbers of a column that show whether it holds the digits of dates.
const SAMPLED_DIGITS: usize = 200;

/// Each column's type. Numbers that are ids are not yet found.
pub fn column_types(statistics: &Statistics) -> Result<Vec<ColumnType>> {
    let of = |column: usize| {
        let digits = sampled_digits(statistics, column);
        let digits: Vec<_> = digits.iter().map(|text| (text.as_str(), 1)).collect();
        let content = match statistics.values(column) {
            _ if statistics.arrays.contains_key(&column) => Content::Arrays,
            values if values.rows > 0 => Content::Names(values),
            _ if statistics.numbers[column].count > 0 => Content::Numbers(TextValues(&digits)),
            _ => Content::Nothing,
        };
        let typed = statistics.declared(column).column_type(content);
        typed.map_err(|problem| Error::Input(format!("column {} {problem}", statistics.describe(column))))
    };
    (0..statistics.numbers.len()).map(of).collect()
}

/// Some different numbers of a column as text, if they are whole and large enough to be the digits of dates.
fn sampled_digits(statistics: &Statistics, column: usize) -> BTreeSet<String> {
    let numbers = &statistics.numbers[column];
    if numbers.fractional || numbers.most < MAX_DAYS || statistics.declared(column).storage != Storage::Plain
    {
        return BTreeSet::new();
    }
    let sampled = Observation::all_in(&statistics.sample, column);
    sampled.iter().take(SAMPLED_DIGITS).map(|one| one.value.to_string()).collect()
}

/// The code of each column, given its type. `held_rows` is the number of rows whose features will be in memory at once, if all are.
pub fn fit_codes(
    statistics: &Statistics,
    types: &[ColumnType],
    held_rows: Option<usize>,
    rare_values: RareValues,
    pretrained: &Pretrained,
    run: &Run,
) -> Result<Vec<Code>> {
    let count = |wanted: ColumnType| types.iter().filter(|&&column_type| column_type == wanted).count();
    let rarities = Rarities::new(statistics, rare_values);
    let table = TableFitting {
        statistics,
        sparse: statistics.sparse_columns.as_ref().map(|columns| (columns, rarities.of_sparse_columns())),
        rarities,
        categories: count(ColumnType::Category),
        has_one_column: types.len() - count(ColumnType::Id) == 1,
        held_rows,
        encoders: pretrained.encoders(statistics, types, run)?,
        run,
    };
    if statistics.is_sparse() {
        return Ok(vec![SparseCode::fit(&Fitting { table: &table, column: 0 })?]);
    }
    if let Some(shape) = statistics.image {
        return Ok(pixels::image_codes(statistics, shape.channels).into_iter().map(Code::from).collect());
    }
    let fit = |column: usize| {
        run.check()?;
        let fitting = Fitting { table: &table, column };
        if table.encoders.contains_key(&column) {
            EmbeddedCode::fit(&fitting)
        } else {
            Code::fit(types[column], &fitting)
        }
    };
    let blocks = map_blocks(types.len(), 16, |block| block.map(fit).collect::<Vec<_>>());
    let mut codes = blocks.into_iter().flatten().collect::<Result<Vec<Code>>>()?;
    share_belief(&mut codes, statistics);
    Ok(codes)
}

/// Sets the belief in odd values by the number of columns that have any. Those of a column that the user has typed keep theirs.
fn share_belief(codes: &mut [Code], statistics: &Statistics) {
    let is_inferred = |column: usize| statistics.declared(column).given != Some(ColumnType::Number);
    let inferred = codes.iter_mut().enumerate().filter(|(column, _)| is_inferred(*column));
    let odd: Vec<&mut OddCode> = inferred.flat_map(|(_, code)| code.odd_codes()).collect();
    let belief = OddCode::belief_among(odd.len());
    odd.into_iter().for_each(|code| code.belief = belief);
}

/// What the fits of all columns of a table share.
pub struct TableFitting<'a> {
    pub statistics: &'a Statistics,
    rarities: Rarities<'a>,
    /// For a table that came sparse: the rows that have a value in each column, and the rule for those.
    pub sparse: Option<(&'a BTreeMap<u32, Support>, Rarity)>,
    /// The number of its columns of categories.
    pub categories: usize,
    /// Whether only one column is used.
    pub has_one_column: bool,
    /// The number of rows whose features will be in memory at once, if all are.
    pub held_rows: Option<usize>,
    /// By position, for the columns that a pretrained encoder reads.
    pub encoders: BTreeMap<usize, ChosenEncoder>,
    pub run: &'a Run,
}

/// One column, as a kind is fitted to it.
pub struct Fitting<'a> {
    pub table: &'a TableFitting<'a>,
    pub column: usize,
}

/// What is known of a column's numbers.
pub struct Numbers {
    /// Those of the sampled rows.
    pub sampled: Vec<Observation>,
    /// Those of all rows.
    pub exact: Moments,
    /// How they were written, if they were text.
    pub notation: Option<Notation>,
}

impl Fitting<'_> {
    /// The rows of the whole table.
    pub fn rows(&self) -> usize {
        self.table.statistics.rows
    }

    /// The column as a message names it.
    pub fn name(&self) -> String {
        self.table.statistics.describe(self.column)
    }

    pub fn declared(&self) -> &Declared {
        self.table.statistics.declared(self.column)
    }

    /// Whether the user has said that it holds numbers.
    pub fn is_typed(&self) -> bool {
        self.declared().given == Some(ColumnType::Number)
    }

    /// How often each of its values occurs, if it holds names or text.
    pub fn values(&self) -> &ValueCounts {
        self.table.statistics.values(self.column)
    }

    /// Which of those are common enough to keep.
    pub fn rarity(&self) -> Rarity {
        self.table.rarities.of_column(self.column)
    }

    /// Returns true for a column of a sparse table in which too few rows have a value.
    pub fn is_rare_term(&self) -> bool {
        self.table.sparse.is_some_and(|(columns, rarity)| {
            columns.get(&(self.column as u32)).is_some_and(|support| !rarity.keeps(support))
        })
    }

    /// Its numbers, which may have come as text. A cell that cannot be read is passed over here, and refused with its row
    /// when the rows are converted.
    pub fn numbers(&self, wants_dates: bool) -> Result<Numbers> {
        let counts = self.values();
        if counts.rows == 0 {
            return Ok(self.stored_numbers(wants_dates));
        }
        let values = counts.values();
        let notation = Notation::learn(TextValues(&values), wants_dates)
            .map_err(|(_, problem)| Error::Input(format!("column {}: {problem}", self.name())))?;
        let calendar = match notation.date_format() {
            Some(format) if wants_dates => TextValues(&values).calendar(format),
            _ => Calendar::default(),
        };
        let gaps = Gaps::default();
        let read = |&(text, count): &(&str, usize)| {
            let value = notation.read(text, calendar, &gaps).ok().filter(|value| value.abs() < MAX_SIZE)?;
            Some(Observation { value, rows: count as f64, task: MISSING })
        };
        let sampled = values.iter().filter_map(read).collect();
        Ok(self.numbers_from(sampled, counts.rows as f64 / counts.counted_rows() as f64, notation))
    }

    /// The same for a column that came as numbers.
    fn stored_numbers(&self, wants_dates: bool) -> Numbers {
        let statistics = self.table.statistics;
        let sampled = Observation::all_in(&statistics.sample, self.column);
        let exact = statistics.numbers[self.column];
        let digits = if wants_dates { sampled_digits(statistics, self.column) } else { BTreeSet::new() };
        let digits: Vec<_> = digits.iter().map(|text| (text.as_str(), 1)).collect();
        if let Some(format) = TextValues(&digits).digit_format() {
            let reader = DateDigits::new(Some(format), Calendar::default());
            let read = |one: &Observation| {
                let value = reader.days(one.value).filter(|days| !days.is_nan())?;
                Some(Observation { value, ..*one })
            };
            let rows_each = exact.count as f64 / sampled.iter().map(|one| one.rows).sum::<f64>();
            let dates = sampled.iter().filter_map(read).collect();
            return self.numbers_from(dates, rows_each, Notation::Dates(format.into()));
        }
        let notation = match &self.declared().storage {
            Storage::Dates(format) => format.clone().map(Notation::Dates),
            Storage::Amounts(unit) => Some(Notation::Amounts(None, unit.clone())),
            _ => None,
        };
        Numbers { sampled, exact, notation }
    }

    /// From the `sampled` numbers alone, where each of their rows stands for `rows_each` of the table.
    fn numbers_from(&self, sampled: Vec<Observation>, rows_each: f64, notation: Notation) -> Numbers {
        let all = sampled.iter().map(|one| Observation { rows: one.rows * rows_each, ..*one });
        let mut exact = Moments::of_values(all);
        exact.count = exact.count.min(self.rows());
        Numbers { sampled, exact, notation: Some(notation) }
    }
}
