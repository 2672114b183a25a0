//! A column that gives no features: ids, or text in which nothing recurs.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::{Column, ColumnType, Table};
use crate::features::{CellFeatures, Cells, Code, Fitting, GraphInput, Kind, Scale, Statistics, Subject};

/// It holds the type that the column had.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UnusedCode(pub ColumnType);

impl Kind for UnusedCode {
    fn fit(_: &Fitting<'_>) -> Result<Code> {
        Ok(Self(ColumnType::Id).into())
    }

    fn column_type(&self) -> ColumnType {
        self.0
    }

    fn in_words(&self) -> Vec<String> {
        vec!["left out".into()]
    }

    fn notice(&self, column: &Subject<'_>) -> Option<String> {
        let is_inferred = column.statistics.declared(column.column).given.is_none();
        let reason = match self.0 {
            ColumnType::Id if is_inferred => format!("{column} looks like a row number or an id"),
            ColumnType::Vector => format!("{column} is empty"),
            ColumnType::Text => format!("no word of {column} recurs in five {}", column.witnesses()),
            _ => return None,
        };
        let holds_numbers = column.statistics.numbers.get(column.column).is_some_and(|own| own.count > 0);
        let remedy = if holds_numbers {
            "; if it is a quantity or a category, say so in column_types (--numeric, --categorical)"
        } else if self.0 == ColumnType::Text {
            "; pretrained=True (--pretrained) can read it"
        } else {
            ""
        };
        Some(format!("{reason}, so the model does not use it{remedy}"))
    }

    fn caveat(&self) -> Option<String> {
        Some("it holds ids, or text in which nothing recurs, and is left out".into())
    }

    fn fingerprint(&self, _: &Statistics, _: usize) -> f64 {
        0.0
    }

    fn matches_rows(&self, _: &Statistics, _: usize, _: bool) -> bool {
        true
    }

    fn width(&self) -> usize {
        0
    }

    fn reads_arrays(&self) -> bool {
        true
    }

    fn write_row(&self, _: Cells<'_>, _: usize, _: &mut CellFeatures<'_>) -> Result<()> {
        Ok(())
    }

    fn as_side_data(&self, side: &Table<'_>, _: usize, _: bool) -> Result<Option<Vec<Column<'static>>>> {
        Ok(Some(vec![vec![f64::NAN; side.rows()].into()]))
    }

    fn scale(&self) -> Scale<'_> {
        Scale::Unused
    }

    fn is_valid(&self) -> bool {
        true
    }

    fn graph_input(&self) -> GraphInput {
        GraphInput::Nothing
    }
}
