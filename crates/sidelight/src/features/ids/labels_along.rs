//! How the labels vary along a column that may count the rows.

use crate::data::{Labels, Table};

/// The standard errors past which labels are related to a column. Chance gets there 3 times in 1,000.
const RELATED: f64 = 3.0;
/// Shuffled values fall at half of their steps. Sorted ones fall only where one sorted batch meets the next.
const SORTED_FALLS: f64 = 0.2;
/// Labels with such a correlation are a formula of the column. Sorted ones, even uniform, get there only past 10,000 rows.
const LINE: f64 = 0.9999;

pub struct LabelsAlong<'a> {
    table: &'a Table<'a>,
    labels: &'a Labels,
    /// The other inputs.
    others: &'a [usize],
    /// The rows that have a value in the column, in its order, and those of them that have a label.
    rows: Vec<usize>,
    labelled: Vec<usize>,
    /// For each labelled row: its value in the column, and its label or the position of its class.
    places: Vec<f64>,
    values: Vec<f64>,
}

impl<'a> LabelsAlong<'a> {
    pub fn new(table: &'a Table<'a>, column: usize, labels: &'a Labels, others: &'a [usize]) -> Self {
        let place = |row: usize| table.number(row, column);
        let mut rows: Vec<usize> = (0..table.rows()).filter(|&row| !place(row).is_nan()).collect();
        // Rows with one value stay in the table's order, whichever way the column runs.
        let falls = rows.first().zip(rows.last()).is_some_and(|(&first, &last)| place(first) > place(last));
        let sign = if falls { -1.0 } else { 1.0 };
        rows.sort_by(|&a, &b| (sign * place(a)).total_cmp(&(sign * place(b))));
        let labelled: Vec<usize> = rows.iter().copied().filter(|&row| labels.is_given(row)).collect();
        let value = |&row: &usize| match labels {
            Labels::Classes(classes) => classes.codes()[row].into(),
            Labels::Numbers(numbers) => numbers[row],
        };
        let places = labelled.iter().map(|&row| place(row)).collect();
        let values = labelled.iter().map(value).collect();
        Self { table, labels, others, rows, labelled, places, values }
    }

    /// Whether they are numbers that follow the column, and no sorting of the table explains that.
    pub fn have_trend(&self) -> bool {
        let is_sorted_by = |&other: &usize| {
            let values = self.rows.iter().map(|&row| self.table.number(row, other));
            is_nearly_sorted(&values.filter(|value| !value.is_nan()).collect::<Vec<_>>())
        };
        let is_sorted = || is_nearly_sorted(&self.values) || self.others.iter().any(is_sorted_by);
        self.labels.numbers().is_some() && self.are_related() && (self.are_line() || !is_sorted())
    }

    /// Whether they are in perfect order, though other inputs bear on them too. That is what sorting by the label does.
    pub fn are_sorted(&self) -> bool {
        let is_in_order = match self.labels {
            Labels::Classes(classes) => self.values.chunk_by(|a, b| a == b).count() <= classes.levels().len(),
            Labels::Numbers(_) => self.values.is_sorted() || self.values.iter().rev().is_sorted(),
        };
        is_in_order && self.are_related() && !self.are_line() && self.depend_on_others()
    }

    fn are_line(&self) -> bool {
        correlation(&self.places, &self.values).abs() > LINE
    }

    /// Whether they go with the column, or with their neighbours along it.
    fn are_related(&self) -> bool {
        let Some((_, next)) = self.values.split_first() else { return false };
        let strongest = correlation(&self.places, &self.values).abs().max(correlation(next, &self.values));
        strongest * (next.len() as f64).sqrt() > RELATED
    }

    /// By the sum of their squared standard scores. Its bound for χ² is that of Laurent and Massart (2000).
    fn depend_on_others(&self) -> bool {
        let squared_score = |&other: &usize| {
            let levels = self.table.categories(other);
            let cell = |&row: &usize| {
                levels.map_or_else(|| self.table.number(row, other), |all| all.codes()[row].into())
            };
            let pairs = self.labelled.iter().map(cell).zip(self.values.iter().copied());
            let (cells, values): (Vec<f64>, Vec<f64>) = pairs.filter(|(cell, _)| !cell.is_nan()).unzip();
            correlation(&cells, &values).powi(2) * cells.len() as f64
        };
        let count = self.others.len() as f64;
        self.others.iter().map(squared_score).sum::<f64>()
            > count + 2.0 * (count * RELATED).sqrt() + 2.0 * RELATED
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
fn is_nearly_sorted(values: &[f64]) -> bool {
    let rises = values.windows(2).filter(|pair| pair[0] < pair[1]).count();
    let falls = values.windows(2).filter(|pair| pair[0] > pair[1]).count();
    (rises.min(falls) as f64) < SORTED_FALLS * (rises + falls) as f64
}
