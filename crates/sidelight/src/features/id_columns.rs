//! Finds row numbers and numeric ids among the inputs.
//!
//! In a table that is sorted by its label, an id predicts the label perfectly, and so passes every validation,
//! yet says nothing of a new row. A column is left out if its name says that it is an id. One that only counts
//! like an id could be a quantity: it is left out if it says nothing of the labels, kept if they follow a trend
//! along it, and otherwise refused.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Statistics;
use super::moments::Moments;
use crate::data::{ColumnType, Labels, Storage, Table};
use crate::{Error, Result};

/// The first runs of equal values in a column that are kept as evidence.
const HEAD: usize = 4096;
/// With fewer different values a column is no row id. By chance, 20 come in order once in 10¹⁸ tables.
const FEWEST: usize = 20;
/// Where chance would bring back this many values, it brings back none once in e¹⁰, or 22,000, columns. Half as many
/// again for each that does come back keeps the Poisson tail below that.
const EXPECTED_RETURNS: f64 = 10.0;
/// The values that may come back in a column of ids, as they do in rows that were entered twice.
const MAX_RETURNS: usize = 8;
/// With longer runs, a column may well be a quantity by which the table is sorted.
const SHORT_RUN: usize = 4;
/// The standard errors past which labels are related to a column. Chance gets there 3 times in 1,000.
const RELATED: f64 = 3.0;
/// Shuffled values fall at half of their steps. Sorted ones fall only where one sorted batch meets the next.
const SORTED_FALLS: f64 = 0.2;

/// What a column's name says that it is.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Named {
    Id,
    /// An id, if its values count like one.
    Number,
    Quantity,
    Unclear,
}

impl Named {
    fn of(name: &str) -> Self {
        const QUANTITIES: &str = "value amount price time timestamp ts t date datetime second minute hour day week \
                                  month quarter year age period step cycle epoch frame";
        let (mut spaced, mut previous) = (String::new(), ' ');
        for letter in name.chars() {
            spaced.extend((previous.is_lowercase() && letter.is_uppercase()).then_some(' '));
            spaced.extend(letter.to_lowercase());
            previous = letter;
        }
        let words: Vec<&str> =
            spaced.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()).collect();
        let is_quantity = |word: &&str| {
            QUANTITIES
                .split(' ')
                .any(|known| known == *word || (known.len() > 2 && word.strip_suffix('s') == Some(known)))
        };
        match words[..] {
            _ if words.iter().any(is_quantity) => Self::Quantity,
            ["id" | "unnamed", ..]
            | [.., "id" | "uid" | "rowid" | "rownum" | "pk"]
            | ["row", "number" | "no"] => Self::Id,
            [.., "index" | "idx" | "row" | "number" | "no" | "nr" | "key" | "serial"] => Self::Number,
            [.., last] if last.ends_with("id") => Self::Number,
            _ => Self::Unclear,
        }
    }
}

/// Whether a column looks like an id, in a form that merges across shards of rows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct IdEvidence {
    named: Named,
    /// The value of each of its first runs, until too many have come back. If it is named as an id, its first
    /// different values.
    head: Vec<f64>,
    /// The rows of those runs.
    rows: usize,
}

impl IdEvidence {
    /// Of a column with these `numbers`.
    pub fn of(table: &Table<'_>, column: usize, numbers: &Moments) -> Self {
        let declared = table.declared(column);
        let named = match table.names() {
            _ if declared.given.is_some()
                || !matches!(declared.storage, Storage::Plain | Storage::Sparse)
                || table.image_shape().is_some() =>
            {
                Named::Quantity
            }
            Some(names) => Named::of(&names[column]),
            None => Named::Unclear,
        };
        let (mut head, mut rows, mut seen) = (Vec::new(), 0, HashSet::new());
        if named == Named::Quantity || numbers.fractional || numbers.count == 0 {
            return Self { named, head, rows };
        }
        if numbers.least == numbers.most {
            return Self { named, head: vec![numbers.least], rows: numbers.count };
        }
        for value in (0..table.rows()).map(|row| table.number(row, column)).filter(|value| !value.is_nan()) {
            rows += 1;
            if head.last() == Some(&value) || (!seen.insert(value.to_bits()) && named == Named::Id) {
                continue;
            }
            head.push(value);
            if head.len() == if named == Named::Id { FEWEST } else { HEAD }
                || head.len() - seen.len() > MAX_RETURNS
            {
                break;
            }
        }
        Self { named, head, rows }
    }

    /// Adds that of the rows that follow.
    pub fn merge(&mut self, later: Self) {
        // A shard in which the column is empty may not know its type.
        if later.named == Named::Quantity {
            self.named = later.named;
        }
        if self.head.len() < HEAD {
            self.head.extend(later.head);
            self.rows += later.rows;
            if self.named == Named::Id {
                self.head.sort_by(f64::total_cmp);
            }
            self.head.dedup();
        }
    }

    /// Whether it rises or falls steadily, or its values come back too seldom for how close together they lie.
    fn counts(&self, numbers: &Moments) -> bool {
        let (count, span) = (numbers.count as f64, numbers.most - numbers.least + 1.0);
        let head = &self.head[..self.head.len().min(HEAD)];
        if numbers.fractional || head.len() < FEWEST {
            return false;
        }
        let returns = head.len() - head.iter().map(|value| value.to_bits()).collect::<HashSet<_>>().len();
        let steady = head.is_sorted() || head.iter().rev().is_sorted();
        let crowded =
            (head.len() as f64).powi(2) / (2.0 * span) >= EXPECTED_RETURNS * (1.0 + 0.5 * returns as f64);
        let numbers_all_rows =
            span == count && (12.0 * numbers.variance() / (count * count - 1.0) - 1.0).abs() < 1e-9;
        returns <= MAX_RETURNS && (steady || crowded || numbers_all_rows)
    }

    fn has_long_runs(&self) -> bool {
        self.named != Named::Id && self.rows > SHORT_RUN * self.head.len()
    }
}

/// Changes the `types` of the columns of numbers that are ids, which a model must not use. `labelled` are the rows that were counted.
pub(super) fn find_ids(
    statistics: &Statistics,
    labelled: Option<(&Table<'_>, &Labels)>,
    types: &mut [ColumnType],
) -> Result<()> {
    let Statistics { numbers, levels, ids, .. } = statistics;
    let is_suspect = |(evidence, numbers): (&IdEvidence, &Moments)| match evidence.named {
        Named::Id => !numbers.fractional && evidence.head.len() >= FEWEST,
        Named::Quantity => false,
        _ => evidence.counts(numbers),
    };
    let mut found: Vec<bool> = ids.iter().zip(numbers).map(is_suspect).collect();
    let varies = |column: usize| {
        numbers[column].variance() > 0.0
            || statistics.arrays.contains_key(&column)
            || levels[column].as_ref().is_some_and(|levels| levels.counts.len() > 1)
    };
    let others: Vec<usize> = (0..found.len())
        .filter(|&column| !found[column] && types[column] != ColumnType::Id && varies(column))
        .collect();
    // With nothing else to learn from, a column that counts is meant as the input.
    let has_others = !others.is_empty();
    for (column, is_id) in found.iter_mut().enumerate().filter(|(_, is_id)| **is_id) {
        let name = statistics.describe(column);
        let relation = || labelled.map(|(table, labels)| Relation::of(table, column, labels, &others));
        // `None` if that cannot be told.
        let verdict = match ids[column].named {
            _ if !has_others => Some(false),
            _ if ids[column].has_long_runs() => (relation() != Some(Relation::Sorted)).then_some(false),
            Named::Id | Named::Number => Some(true),
            _ => match relation() {
                Some(Relation::None) => Some(true),
                Some(Relation::Trend) => Some(false),
                _ => None,
            },
        };
        *is_id = verdict.ok_or_else(|| {
            Error::Input(format!(
                "column {name} counts like a row number or an id, which would say nothing of new rows; leave it out of \
                 the features. If it is a quantity or a date, say so in column_types (--numeric)"
            ))
        })?;
        if *is_id {
            types[column] = ColumnType::Id;
        }
    }
    Ok(())
}

/// How labels vary along a column that counts.
#[derive(PartialEq)]
enum Relation {
    None,
    /// As they would along a quantity.
    Trend,
    /// As they would if the rows were numbered after they were sorted by label.
    Sorted,
    /// As they would along a quantity, or if the rows were sorted by something else.
    Unclear,
}

impl Relation {
    fn of(table: &Table<'_>, column: usize, labels: &Labels, others: &[usize]) -> Self {
        let place = |row: usize| table.number(row, column);
        let mut rows: Vec<usize> = (0..table.rows()).filter(|&row| !place(row).is_nan()).collect();
        rows.sort_by(|&a, &b| place(a).total_cmp(&place(b)));
        let labelled = || rows.iter().copied().filter(|&row| labels.is_given(row));
        let places: Vec<f64> = labelled().map(place).collect();
        let is_related = |values: &[f64]| {
            let neighbours = correlation(&values[1..], values);
            correlation(&places, values).abs().max(neighbours) * (values.len() as f64 - 1.0).sqrt() > RELATED
        };
        match labels {
            _ if places.len() < 2 => Self::None,
            Labels::Classes(classes) => {
                let codes: Vec<f64> = labelled().map(|row| classes.codes()[row].into()).collect();
                let changes = codes.windows(2).filter(|pair| pair[0] != pair[1]).count();
                match is_related(&codes) {
                    false => Self::None,
                    true if changes < classes.levels().len() => Self::Sorted,
                    true => Self::Unclear,
                }
            }
            Labels::Numbers(numbers) => {
                let values: Vec<f64> = labelled().map(|row| numbers[row]).collect();
                let sorted_by = |&other: &usize| {
                    let values = rows.iter().map(|&row| table.number(row, other));
                    is_sorted(&values.filter(|value| !value.is_nan()).collect::<Vec<_>>())
                };
                let is_line = correlation(&places, &values).abs() > 0.9999;
                match is_related(&values) {
                    false => Self::None,
                    true if is_line => Self::Trend,
                    true if is_sorted(&values) => Self::Sorted,
                    true if others.iter().any(sorted_by) => Self::Unclear,
                    true => Self::Trend,
                }
            }
        }
    }
}

/// Pearson's, over the length of the shorter; 0 if either is constant.
fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let count = a.len().min(b.len());
    let centred = |values: &[f64]| {
        let mean = values[..count].iter().sum::<f64>() / count as f64;
        values[..count].iter().map(|value| value - mean).collect::<Vec<_>>()
    };
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (a, b) = (centred(a), centred(b));
    dot(&a, &b) / (dot(&a, &a).sqrt() * dot(&b, &b).sqrt()).max(f64::MIN_POSITIVE)
}

/// Whether nearly all of its steps go one way.
fn is_sorted(values: &[f64]) -> bool {
    let rises = values.windows(2).filter(|pair| pair[0] < pair[1]).count();
    let falls = values.windows(2).filter(|pair| pair[0] > pair[1]).count();
    (rises.min(falls) as f64) < SORTED_FALLS * (rises + falls) as f64
}
