//! Side data as patterns read it: numbers without their wild values, and categories.
//!
//! Its columns are typed as inputs are. A date becomes its day, and text or an image becomes a few components that together
//! count for about as much as two numbers.

use super::distribution::{Distribution, Observation};
use super::inference::{column_types, fit_codes, give_notices};
use super::notation::NumberCells;
use super::number::softly_limited;
use super::{Code, Preprocessor, RareValues, Statistics};
use crate::data::{Column, ColumnType, Declared, MISSING, Table};
use crate::linear::principal_components;
use crate::{Result, Run};

/// The components of text, of an image, or of a wide sparse table.
const COMPONENTS: usize = 16;
/// Their variance together, where a number has 1.
const VARIANCE: f64 = 2.0;
/// In standard deviations of a column's bulk. Normal numbers stay within it.
const SOFT_LIMIT: f64 = 6.0;
const SAMPLED_VALUES: usize = 8192;

/// What the patterns will do with side data.
#[derive(Debug, Clone, Default)]
pub struct SideUse {
    /// Whether the search chooses them. Only then are long tails drawn in, since a pattern that the user names, such
    /// as one on actions, may rest on the numbers as they are.
    pub is_automatic: bool,
    /// The columns that name groups or rows, which stay as they are.
    pub naming: Vec<usize>,
}

/// `side`, with each column in its place. Further features of a column follow the last, and say whose they are.
pub fn prepare_side(side: &Table<'_>, usage: &SideUse, run: &Run) -> Result<Table<'static>> {
    let statistics = Statistics::of(side, None, None, None)?;
    let mut types = column_types(&statistics);
    for (column, column_type) in types.iter_mut().enumerate() {
        if usage.naming.contains(&column) || (*column_type == ColumnType::Id && !usage.is_automatic) {
            *column_type = ColumnType::Category;
        }
    }
    // No model keeps the codes of side data.
    let codes = fit_codes(&statistics, &types, None, RareValues::Kept, run)?;
    give_notices(&codes, &statistics, "side column", run);
    let (mut firsts, mut further) = (Vec::new(), Vec::new());
    for (column, code) in codes.into_iter().enumerate() {
        let (mut parts, is_scaled): (Vec<Column<'static>>, _) = match &code {
            Code::Category(_) if side.categories(column).is_none() && usage.naming.contains(&column) => {
                (vec![side.read_numbers(column)?.into()], false)
            }
            Code::Category(_) => (vec![side.as_categories(column).unified().into_owned().into()], false),
            Code::Unused(_) => (vec![vec![f64::NAN; side.rows()].into()], false),
            Code::Date(code) => {
                let cells = NumberCells::new(side, column, true, code.notation.as_ref())?;
                (
                    vec![mapped(&cells, side.rows(), |days| (!code.is_gap(days)).then_some(days))?.into()],
                    false,
                )
            }
            Code::Number(code) => {
                let cells = NumberCells::new(side, column, false, code.notation.as_ref())?;
                let regular = |value: f64| {
                    (!code.is_gap(value)).then_some(if code.factor == 0.0 { code.centre } else { value })
                };
                let mut values = mapped(&cells, side.rows(), regular)?;
                if usage.is_automatic && code.tail.is_some() {
                    limit_softly(&mut values);
                }
                (vec![values.into()], false)
            }
            Code::Text(_) | Code::Image(_) | Code::Sparse(_) => {
                (components(side, column, code, &statistics, run)?, true)
            }
        };
        let name = side.names().map_or_else(|| column.to_string(), |names| names[column].clone());
        let feature_of = is_scaled.then_some(column);
        // No name has a null character.
        further.extend(
            parts
                .drain(1..)
                .zip(1..)
                .map(|(part, at): (_, usize)| (format!("{name}\0{at}"), part, feature_of)),
        );
        firsts.push((name, parts.remove(0), feature_of));
    }
    firsts.append(&mut further);
    let declared = |(column, part): (usize, &(_, _, Option<usize>))| {
        Some((column, Declared { feature_of: Some(part.2?), ..Declared::default() }))
    };
    let declared = firsts.iter().enumerate().filter_map(declared).collect();
    let table = Table::from_columns(firsts.into_iter().map(|(name, values, _)| (name, values)))?
        .with_declarations(declared);
    Ok(if side.names().is_some() { table } else { table.without_names() })
}

fn mapped(cells: &NumberCells<'_>, rows: usize, map: impl Fn(f64) -> Option<f64>) -> Result<Vec<f64>> {
    (0..rows).map(|row| Ok(map(cells.get(row)?).unwrap_or(f64::NAN))).collect()
}

/// Draws in the values past [`SOFT_LIMIT`]. A logarithm of all of them would bend the laws that are linear in side data, and
/// lost more on the benchmarks than it gained.
fn limit_softly(values: &mut [f64]) {
    let sampled =
        values.iter().step_by(values.len().div_ceil(SAMPLED_VALUES)).filter(|value| !value.is_nan());
    let Distribution { median, spread, .. } = Distribution::of(
        sampled.map(|&value| Observation { value, rows: 1.0, task: MISSING }).collect(),
        false,
    );
    if spread > 0.0 {
        values
            .iter_mut()
            .for_each(|value| *value = median + softly_limited(*value - median, SOFT_LIMIT * spread));
    }
}

/// The leading principal components of the features that `code` gives a column, with gaps where it has them.
fn components(
    side: &Table<'_>,
    column: usize,
    code: Code,
    statistics: &Statistics,
    run: &Run,
) -> Result<Vec<Column<'static>>> {
    let (width, is_sparse) =
        (code.width() - usize::from(code.missing_share().is_some()), matches!(code, Code::Sparse(_)));
    let alone = Preprocessor::of_codes(vec![code], statistics);
    let features = super::Bound::new(side, &alone, vec![column])?.features(side.rows(), |row| row)?;
    let features = features.view().column_range(0..width).to_matrix();
    let (mut map, variances) = principal_components(&features, COMPONENTS, run)?;
    map.scale((VARIANCE / variances.iter().sum::<f64>().max(1e-30)).sqrt() as f32);
    let found = map.apply(&features);
    let cell = |row: usize, at: usize| {
        if !is_sparse && side.is_missing(row, column) { f32::NAN } else { found[(row, at)] }
    };
    Ok((0..found.columns())
        .map(|at| (0..side.rows()).map(|row| cell(row, at)).collect::<Vec<_>>().into())
        .collect())
}
