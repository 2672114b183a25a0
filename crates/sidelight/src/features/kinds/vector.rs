//! A column of vectors as features: those that each element would have as a column of numbers, and one mark for a missing vector.
//!
//! An array of steps × channels is read as one vector, step by step.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::unused::UnusedCode;
use crate::data::{ArrayCells, Column, ColumnType, Table};
use crate::features::distribution::Observation;
use crate::features::export::{gap_marks, is_within};
use crate::features::gap_mark::{missing_share, write_mark};
use crate::features::odd_values::OddCode;
use crate::features::pixels::{NumberColumns, pixel_codes};
use crate::features::{
    CellFeatures, Cells, Code, Converted, Exported, Fitting, GraphInput, Kind, NumberCode, Statistics,
};
use crate::layout::ColumnKind;
use crate::linear::map_blocks;
use crate::onnx::graph::{Graph, Value};
use crate::onnx::proto::{Attribute, Type};
use crate::{Result, ensure};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VectorCode {
    /// Each marks its gaps only if they occur in vectors that are not missing as a whole.
    pub elements: Vec<NumberCode>,
    /// The columns of each array; 1 for plain lists.
    pub channels: usize,
    /// If present, missing vectors are marked.
    pub missing_share: Option<f32>,
}

impl VectorCode {
    /// Its elements' values in one row.
    fn values(&self, cells: Cells<'_>, row: usize) -> impl Iterator<Item = Result<f64>> {
        (0..self.elements.len()).map(move |element| Cells { element: Some(element), ..cells }.number(row))
    }
}

impl Kind for VectorCode {
    /// A vector of another length than most is refused with its row when the rows are converted.
    fn fit(column: &Fitting<'_>) -> Result<Code> {
        let statistics = column.table.statistics;
        let Some(arrays) = statistics.arrays.get(&column.column) else {
            return Ok(UnusedCode(ColumnType::Vector).into());
        };
        // Each shard has moments only as far as its own commonest length, which may be less than that of all.
        let exact = &arrays.elements[..arrays.usual_length().min(arrays.elements.len())];
        let sampled =
            |element: usize| Observation::of_element(&statistics.sample, column.column, Some(element));
        let fit = |element: Range<usize>| {
            column.table.run.check()?;
            Ok(NumberCode::of_sample(
                sampled(element.start),
                &exact[element.start],
                arrays.rows(),
                column.is_typed(),
            ))
        };
        let mut elements = map_blocks(exact.len(), 1, fit).into_iter().collect::<Result<Vec<_>>>()?;
        let numbers = NumberColumns { rows: arrays.rows(), exact, sampled: &sampled };
        for (element, code) in pixel_codes(elements.iter().enumerate(), &numbers) {
            elements[element] = code;
        }
        // An element's own mark is set in a missing vector too, so it is centred on all rows.
        let missing = column.rows() - arrays.rows();
        for share in elements.iter_mut().filter_map(|element| element.missing_share.as_mut()) {
            *share += (1.0 - *share) * missing as f32 / column.rows() as f32;
        }
        let missing_share = missing_share(missing as f64, 0.0, column.rows());
        Ok(Self { elements, channels: arrays.channels, missing_share }.into())
    }

    fn column_type(&self) -> ColumnType {
        ColumnType::Vector
    }

    fn in_words(&self) -> Vec<String> {
        let count = self.elements.len();
        let size = if self.channels > 1 {
            format!("{} × {}", count / self.channels, self.channels)
        } else {
            count.to_string()
        };
        vec![format!("{size} numbers, standardised")]
    }

    fn odd_values_in_words(&self) -> Option<String> {
        let mut found =
            self.elements.iter().enumerate().filter_map(|(at, code)| Some((at, code.odd_values_in_words()?)));
        let (first, words) = found.next()?;
        Some(match found.count() {
            0 => format!("in element {first}, {words}"),
            more => format!("in element {first}, {words}; {more} more elements have outliers"),
        })
    }

    /// A sum over the means of the elements that vary.
    fn fingerprint(&self, statistics: &Statistics, column: usize) -> f64 {
        let means = statistics.arrays.get(&column).into_iter().flat_map(|arrays| &arrays.elements);
        let varying = means.zip(&self.elements).filter(|(_, code)| !code.is_constant());
        varying.map(|(moments, _)| moments.mean.abs()).sum()
    }

    fn width(&self) -> usize {
        self.elements.iter().map(Kind::width).sum::<usize>() + usize::from(self.missing_share.is_some())
    }

    fn layout(&self) -> Vec<(usize, ColumnKind)> {
        let mark = (usize::from(self.missing_share.is_some()), ColumnKind::Number);
        self.elements.iter().flat_map(Kind::layout).chain([mark]).collect()
    }

    fn missing_share(&self) -> Option<f32> {
        self.missing_share
    }

    fn elements(&self) -> &[NumberCode] {
        &self.elements
    }

    fn odd_codes(&mut self) -> Vec<&mut OddCode> {
        self.elements.iter_mut().filter_map(|element| element.odd.as_mut()).collect()
    }

    fn array_cells(&self) -> Option<ArrayCells<'_>> {
        Some(ArrayCells { length: self.elements.len(), step_columns: None })
    }

    fn convert(&self, table: &Table<'_>, column: usize) -> Result<Converted> {
        if !table.has_values(column) {
            return Ok(Converted::Nothing);
        }
        let name = table.describe(column);
        let length = self.elements.len();
        let channels = table.arrays(column).map(|arrays| arrays.channels());
        ensure!(
            channels.is_some(),
            Input,
            "column {name} holds single values, but had lists of {length} numbers in training; give such lists"
        );
        table.check_array_lengths(column, length, "those in training have")?;
        // A plain list may be the same array, flattened.
        if let Some(found) = channels.filter(|&found| found > 1 && self.channels > 1) {
            ensure!(
                found == self.channels,
                Input,
                "column {name} holds arrays of {found} columns, but had {} in training; give them in that shape",
                self.channels
            );
        }
        Ok(Converted::Nothing)
    }

    fn write_row(&self, cells: Cells<'_>, row: usize, features: &mut CellFeatures<'_>) -> Result<()> {
        let mut start = 0;
        for (code, value) in self.elements.iter().zip(self.values(cells, row)) {
            let value = value?;
            if code.write(value, &mut features.dense[start..start + code.width()]) {
                features.has_new_gap |= code.is_new_gap(value);
            }
            start += code.width();
        }
        write_mark(self.missing_share, cells.table.is_missing(row, cells.column), features.dense);
        Ok(())
    }

    /// Each element, as a column of numbers would be.
    fn as_side_data(
        &self,
        side: &Table<'_>,
        column: usize,
        is_automatic: bool,
    ) -> Result<Option<Vec<Column<'static>>>> {
        self.convert(side, column)?;
        let as_column = |(element, code): (usize, &NumberCode)| {
            let mut values: Vec<f64> =
                (0..side.rows()).map(|row| side.element(row, column, Some(element))).collect();
            code.clean_side_values(&mut values, is_automatic);
            Column::from(values)
        };
        Ok(Some(self.elements.iter().enumerate().map(as_column).collect()))
    }

    fn lacks_features_of(&self, renewed: &Code) -> bool {
        let mut pairs = self.elements.iter().zip(renewed.elements());
        self.elements.len() != renewed.elements().len()
            || self.width() != renewed.width()
            || pairs.any(|(old, renewed)| old.lacks_features_of_number(renewed))
    }

    fn is_valid(&self) -> bool {
        !self.elements.is_empty() && self.channels > 0 && self.elements.iter().all(Kind::is_sound)
    }

    fn graph_input(&self) -> GraphInput {
        GraphInput::Numbers(self.elements.len())
    }

    /// The mark of a missing vector, which is one whose elements are all NaN.
    fn export(&self, graph: &Graph, values: Value) -> Exported {
        let mark = |share: f32| {
            let is_number = is_within(graph, values, NumberCode::UNBOUNDED.map(|bound| graph.scalar(bound)));
            let axes = vec![Attribute::of_integers("axes", [1])];
            let has_any = graph.op_with("ReduceMax", &[graph.cast(is_number, Type::Float)], axes);
            gap_marks(graph, graph.cast(has_any, Type::Boolean), &[share])
        };
        Exported { dense: self.missing_share.map(mark), sparse: None }
    }
}
