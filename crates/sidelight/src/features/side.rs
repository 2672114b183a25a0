//! Side data as patterns read it: numbers without their wild values, and categories.
//!
//! Its columns are typed as inputs are. A date becomes its day, a vector its elements, and text, an image or a signal becomes a few components that together
//! count for about as much as two numbers.

use super::fitting::{column_types, fit_codes};
use super::notices::give_notices;
use super::{Bound, Code, Preprocessor, Pretrained, RareValues, Statistics};
use crate::data::{Column, ColumnType, Declared, FoundColumns, Table};
use crate::linear::principal_components;
use crate::{Result, Run};

/// The components of text, of an image, of a signal, or of a wide sparse table.
const COMPONENTS: usize = 16;
/// Their variance together, where a number has 1.
const VARIANCE: f64 = 2.0;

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
pub fn prepare_side(
    side: &Table<'_>,
    usage: &SideUse,
    pretrained: &Pretrained,
    run: &Run,
) -> Result<Table<'static>> {
    let statistics = Statistics::of(side, None, None, None)?;
    let mut types = column_types(&statistics)?;
    for (column, column_type) in types.iter_mut().enumerate() {
        if usage.naming.contains(&column) || (*column_type == ColumnType::Id && !usage.is_automatic) {
            *column_type = ColumnType::Category;
        }
    }
    // No model keeps the codes of side data.
    let codes = fit_codes(&statistics, &types, None, RareValues::Kept, pretrained, run)?;
    give_notices(&codes, &statistics, "side column", run);
    let mut firsts = Vec::new();
    let mut further = Vec::new();
    for (column, code) in codes.into_iter().enumerate() {
        let plain = if usage.naming.contains(&column) && side.categories(column).is_none() {
            Some(vec![side.read_numbers(column)?.into()])
        } else {
            code.as_side_data(side, column, usage.is_automatic)?
        };
        let is_scaled = plain.is_none();
        let is_split = is_scaled || side.arrays(column).is_some();
        let declared = Declared { feature_of: is_split.then_some(column), is_scaled, ..Declared::default() };
        let parts = match plain {
            Some(parts) => parts,
            None => components(side, column, code, &statistics, run)?,
        };
        let name = side.name(column);
        for (at, values) in parts.into_iter().enumerate() {
            match at {
                0 => firsts.push(((name.clone(), values), declared.clone())),
                // No name has a null character.
                _ => further.push(((format!("{name}\0{at}"), values), declared.clone())),
            }
        }
    }
    let (columns, declared): (Vec<_>, Vec<Declared>) = firsts.into_iter().chain(further).unzip();
    let declared =
        declared.into_iter().enumerate().filter(|(_, declared)| declared.feature_of.is_some()).collect();
    let table = Table::from_columns(columns)?.with_declarations(declared);
    Ok(if side.names().is_some() { table } else { table.without_names() })
}

/// The leading principal components of the features that `code` gives a column, with gaps where it has them.
fn components(
    side: &Table<'_>,
    column: usize,
    code: Code,
    statistics: &Statistics,
    run: &Run,
) -> Result<Vec<Column<'static>>> {
    let width = code.width() - usize::from(code.missing_share().is_some());
    let alone = Preprocessor::of_codes(vec![code], statistics);
    let features = Bound::new(side, &alone, FoundColumns::at(vec![column]))?
        .reporting(side.rows(), run)
        .features(side.rows(), |row| row)?;
    let features = features.view().column_range(0..width).to_matrix();
    let (mut map, variances) = principal_components(&features, COMPONENTS, run)?;
    map.scale((VARIANCE / variances.iter().sum::<f64>().max(1e-30)).sqrt() as f32);
    let found = map.apply(&features);
    let cell = |row: usize, at: usize| {
        if !statistics.is_sparse() && side.is_missing(row, column) { f32::NAN } else { found[(row, at)] }
    };
    Ok((0..found.columns())
        .map(|at| (0..side.rows()).map(|row| cell(row, at)).collect::<Vec<_>>().into())
        .collect())
}
