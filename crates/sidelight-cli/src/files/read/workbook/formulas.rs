//! What a sheet's formulas tell: which rows sum up others, and which cells have no result.

use std::collections::{BTreeMap, BTreeSet};

use calamine::{DataRef, XlsxCellFormulaMetadataRecord as Record, XlsxFormulaMetadata as Formula};

use super::area::{Area, Place};

/// Of its own column, these are never a value of one row.
const SUMS: [&str; 2] = ["SUM", "SUBTOTAL"];
/// These may also fill in one row's missing value.
const STATISTICS: [&str; 7] = ["AVERAGE", "MEDIAN", "MIN", "MAX", "COUNT", "STDEV", "_XLFN.STDEV.S"];

#[derive(Default)]
pub struct Formulas {
    /// The rows with a formula that sums up its own column.
    summaries: BTreeMap<u32, Summary>,
    /// By column, the first row of its latest run of numbers, and whether a summary has ended that run.
    runs: BTreeMap<u32, (u32, bool)>,
    /// The latest row in which a number was typed.
    typed_row: Option<u32>,
    /// Every formula's result, in the order of the sheet.
    results: Vec<(Place, Stored)>,
}

#[derive(Default)]
struct Summary {
    /// A cell with one of the [`SUMS`].
    sum: Option<Place>,
    has_typed_number: bool,
}

/// What the workbook has for a formula's result.
#[derive(Clone, Copy, PartialEq)]
enum Stored {
    Nothing,
    /// Zero or the empty text, which some programs write in place of a result.
    Zero,
    Other,
}

/// The function, if the `formula` is one call on a range in the column of its own `place`, and that has most of the rows from
/// `run_start` on. A moving average has only the last few.
fn function_of_own_column(formula: &str, place: Place, run_start: u32) -> Option<&str> {
    let (function, arguments) = formula.strip_suffix(')')?.split_once('(')?;
    // SUBTOTAL has a number first.
    let range = Area::parse(arguments.rsplit(',').next()?).filter(|_| !arguments.contains('('))?;
    let is_own = range.first.column == place.column && range.last.column == place.column;
    let rows_left_out = range.first.row.saturating_sub(run_start);
    (is_own && rows_left_out <= range.last.row.abs_diff(range.first.row)).then_some(function)
}

impl Formulas {
    /// Takes in the sheet's next cell.
    pub fn add(&mut self, place: Place, cell: &Record<'_>) {
        match &cell.formula {
            Some(Formula::Normal { formula } | Formula::Shared { formula, .. }) => {
                self.add_summary(place, formula)
            }
            None if matches!(cell.value, DataRef::Int(_) | DataRef::Float(_) | DataRef::DateTime(_)) => {
                self.typed_row = Some(place.row);
            }
            _ => {}
        }
        if let Some(summary) = self.summaries.get_mut(&place.row) {
            summary.has_typed_number = self.typed_row == Some(place.row);
        }
        if matches!(cell.value, DataRef::Int(_) | DataRef::Float(_)) {
            let is_summary = self.summaries.contains_key(&place.row);
            let (start, has_ended) = self.runs.entry(place.column).or_insert((place.row, false));
            if *has_ended && !is_summary {
                *start = place.row;
            }
            *has_ended = is_summary;
        }
        if cell.formula.is_some() {
            let stored = match &cell.value {
                DataRef::Empty => Stored::Nothing,
                DataRef::Float(0.0) => Stored::Zero,
                DataRef::DateTime(time) if time.as_f64() == 0.0 => Stored::Zero,
                DataRef::String(text) if text.is_empty() => Stored::Zero,
                _ => Stored::Other,
            };
            self.results.push((place, stored));
        }
    }

    fn add_summary(&mut self, place: Place, formula: &str) {
        let formula = formula.trim().trim_start_matches(['=', '+']).to_ascii_uppercase();
        let run_start = self.runs.get(&place.column).map_or(place.row, |(start, _)| *start);
        let function = function_of_own_column(&formula, place, run_start).unwrap_or_default();
        if SUMS.contains(&function) {
            self.summaries.entry(place.row).or_default().sum = Some(place);
        } else if STATISTICS.contains(&function) || self.adds_up_summaries(&formula, place) {
            self.summaries.entry(place.row).or_default();
        }
    }

    /// Whether it is a grand total such as `B10+B20` or `SUM(B10,B20)`, of summaries above it in its own column.
    fn adds_up_summaries(&self, formula: &str, place: Place) -> bool {
        let terms = formula.strip_prefix("SUM(").and_then(|rest| rest.strip_suffix(')')).unwrap_or(formula);
        let is_summary = |term: Place| term.column == place.column && self.summaries.contains_key(&term.row);
        terms.split(['+', ',']).all(|term| Place::parse(term).is_some_and(is_summary))
    }

    /// The rows that sum up others, and have no number of their own.
    pub fn total_rows(&self) -> impl Iterator<Item = u32> {
        self.summaries.iter().filter(|(_, summary)| !summary.has_typed_number).map(|(&row, _)| row)
    }

    /// The cells that add up their column.
    pub fn sums(&self) -> impl Iterator<Item = Place> {
        self.summaries.values().filter_map(|summary| summary.sum)
    }

    /// Each column's first formula without a result, in the rows that are `wanted`. If the workbook `awaits_calculation`, a
    /// column whose formulas all have zero has no results either.
    pub fn without_results(&self, wanted: impl Fn(u32) -> bool, awaits_calculation: bool) -> Vec<Place> {
        let results = || self.results.iter().filter(|(place, _)| wanted(place.row));
        let calculated: BTreeSet<u32> =
            results().filter(|(_, stored)| *stored == Stored::Other).map(|(place, _)| place.column).collect();
        let mut firsts = BTreeMap::new();
        for &(place, stored) in results() {
            let is_placeholder = awaits_calculation && !calculated.contains(&place.column);
            if stored == Stored::Nothing || is_placeholder {
                firsts.entry(place.column).or_insert(place);
            }
        }
        firsts.into_values().collect()
    }
}
