//! The space in which rows are alike or not: their inputs, beside the side data that the inputs say something of.

use super::Dataset;
use super::pool::Pool;
use crate::features::{Preprocessor, Pretrained, RareValues, SideUse, prepare_side};
use crate::fit::CountedRows;
use crate::linear::{Embedding, association_leads, principal_components};
use crate::matrix::Matrix;
use crate::side::{Problem, SideColumns};
use crate::{Error, Result, Run};

/// The variance of the side data, where that of the inputs is 1. In `benchmarks/label_budget.py`, 1 to 4 do alike, and less is worse.
const SIDE_VARIANCE: f32 = 1.5;
/// Wider side data is cut to this many principal components.
const SIDE_COLUMNS: usize = 32;
/// The rows of the test for noise.
const TESTED_ROWS: usize = 2000;
/// The standard errors by which the inputs must explain a side column. Of 100 columns of noise, one passes once in 150 times.
const MIN_LEAD: f64 = 4.0;

/// A row for each of the `pool`.
pub fn of_rows(data: &Dataset<'_>, pool: &Pool, pretrained: &Pretrained, run: &Run) -> Result<Matrix> {
    pretrained.check_tables(data.inputs, data.side, run)?;
    let rows = CountedRows::at(pool.rows.clone());
    let preprocessor = Preprocessor::fit(data.inputs, data.labels, None, RareValues::Kept, pretrained, run)?;
    let bound = preprocessor.bind(data.inputs)?.reporting(pool.rows.len(), run);
    let features = bound.features(pool.rows.len(), |place| pool.rows[place])?;
    let inputs = Embedding::fit(&features, run)?.standardised(&features);
    let Some(side) = data.side else { return Ok(inputs) };
    let side = rows.with(side, |side| {
        prepare_side(side, &SideUse { is_automatic: true, naming: Vec::new() }, pretrained, run)
    })?;
    let (all, problem) =
        ((0..side.columns()).collect::<Vec<_>>(), Problem::of(std::borrow::Cow::Borrowed(&inputs)));
    let targets = match SideColumns::new("", &side, &all, &problem, run) {
        Err(Error::Input(_)) => Matrix::zeros(inputs.rows(), 0),
        columns => columns?.targets()?,
    };
    let leads = association_leads(&inputs.head(TESTED_ROWS), &targets.head(TESTED_ROWS))?;
    let kept: Vec<usize> = (0..leads.len()).filter(|&column| leads[column] > MIN_LEAD).collect();
    if kept.is_empty() {
        run.warn("the inputs say nothing of the side data, or too few rows have any, so the rows are chosen without it");
        return Ok(inputs);
    }
    // A gap is the mean, so side data counts in proportion to the rows that have it.
    let mut side = targets.take_columns(&kept);
    let variance = |column: usize| {
        let values = || side.iter_rows().map(|row| row[column]).filter(|value| !value.is_nan());
        values().map(|value| value * value).sum::<f32>() / values().count() as f32
    };
    let factor = (SIDE_VARIANCE / (0..kept.len()).map(variance).sum::<f32>()).sqrt();
    side.values_mut()
        .iter_mut()
        .for_each(|value| *value = if value.is_nan() { 0.0 } else { factor * *value });
    if kept.len() > SIDE_COLUMNS {
        side = principal_components(&side.head(TESTED_ROWS), SIDE_COLUMNS, run)?.0.apply(&side);
    }
    Ok(inputs.beside(&side))
}
