//! A wide sparse table as features: its values on one scale in the sparse view, and their principal components in the dense one.
//!
//! One scale keeps weights such as those of TF-IDF. Only a column whose values are far larger than the others' gets its own.
//! A column that has a value in most rows, such as a year, is centred first, since its level would hide how it varies.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::number::softly_limited;
use super::unused::UnusedCode;
use crate::data::{ColumnType, MISSING, Support, Table, limits};
use crate::features::export::{self, or_zero};
use crate::features::moments::check_finite;
use crate::features::projection::{self, MAX_COMPONENTS, fit_projection, has_grown, project};
use crate::features::rarity::Rarity;
use crate::features::{
    CellFeatures, Cells, Code, Converted, Exported, ExportedSparse, Fitting, GraphInput, Kind, Preprocessor,
    Scale, Statistics,
};
use crate::linear::Affine;
use crate::matrix::Matrix;
use crate::onnx::graph::{Graph, Value};
use crate::onnx::proto::Type;
use crate::sparse::{Entry, SparseMatrix};
use crate::store::Cached;
use crate::tensor::Tensor;
use crate::{Result, Run};

/// A column's usual value may be this many times that of all columns. Inverse document frequencies differ by less.
const MAX_RATIO: f32 = 4.0;
/// In usual values: past the first, a value grows only as a logarithm, and past the second it is wild, and counts as 0.
const SOFT_LIMIT: f64 = 20.0;
const WILD: f32 = 1000.0;

/// The code of all columns of a sparse table. It is the only code of its table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SparseCode {
    /// The number of the table's columns.
    pub columns: usize,
    /// Those that had a value in enough rows of the fit, the commonest first.
    pub used: Tensor<u32>,
    /// For each of those, one over its usual value.
    pub factors: Tensor<f32>,
    /// What is subtracted from each of the first of those: its median, which is 0 unless most rows have a value.
    #[serde(default)]
    pub centres: Tensor<f32>,
    pub projection: Affine,
    #[serde(skip)]
    pub positions: Cached<Vec<u32>>,
}

fn median(values: &mut [f32]) -> Option<f32> {
    (!values.is_empty()).then(|| *values.select_nth_unstable_by((values.len() - 1) / 2, f32::total_cmp).1)
}

impl SparseCode {
    /// From the rows that have a value in each of the `columns`, and a sample of the rows; `None` if all columns are rare.
    fn of_columns(
        columns: &BTreeMap<u32, Support>,
        rarity: Rarity,
        sample: &Table<'_>,
        run: &Run,
    ) -> Result<Option<Self>> {
        let mut kept: Vec<_> = columns.iter().filter(|(_, support)| rarity.keeps(support)).collect();
        if kept.is_empty() && !columns.is_empty() {
            return Ok(None);
        }
        kept.sort_by_key(|(_, support)| std::cmp::Reverse(support.rows));
        let common = kept.partition_point(|(_, support)| rarity.is_common(support));
        let projection = Affine::new(Matrix::zeros(0, 0), Vec::new());
        let mut code = Self {
            columns: sample.columns(),
            factors: Tensor::default(),
            centres: Tensor::default(),
            used: kept.iter().map(|(column, _)| **column).collect(),
            projection,
            positions: Cached::default(),
        };

        code.learn_scales(sample);

        let mut rows = SparseMatrix::new(code.used.len());
        (0..sample.rows()).for_each(|row| rows.push_row(code.entries(sample, row)));
        code.projection = fit_projection(&rows, vec![1.0; rows.rows()], common, MAX_COMPONENTS, run)?;
        Ok(Some(code))
    }

    /// Finds the centre and the factor of each used column.
    fn learn_scales(&mut self, sample: &Table<'_>) {
        let mut columns = vec![Vec::new(); self.used.len()];
        let entries = sample.sparse().map_or(&[][..], SparseMatrix::entries);
        for &(column, value) in entries.iter().filter(|entry| entry.1.is_finite()) {
            if let Some(values) = columns.get_mut(self.positions()[column as usize] as usize) {
                values.push(value);
            }
        }
        let mut centres = vec![0.0; columns.len()];
        let mut usual_sizes = Vec::new();
        for (mut values, centre) in columns.into_iter().zip(&mut centres) {
            if 2 * values.len() > sample.rows() {
                values.resize(sample.rows(), 0.0);
                *centre = median(&mut values).unwrap_or(0.0);
            }
            values.iter_mut().for_each(|value| *value = (*value - *centre).abs());
            values.retain(|&size| size > 0.0);
            usual_sizes.push(median(&mut values));
        }
        let unit = median(&mut usual_sizes.iter().flatten().copied().collect::<Vec<_>>()).unwrap_or(1.0);
        let factor = |(own, &centre): (&Option<f32>, &f32)| {
            let own = own.unwrap_or(unit);
            // A small weight is meant to count little, while a small spread, as of a latitude, says nothing of that.
            let most = if centre == 0.0 { f32::MAX } else { own * MAX_RATIO };
            unit.max(own / MAX_RATIO).min(most).recip().min(f32::MAX)
        };
        self.factors = usual_sizes.iter().zip(&centres).map(factor).collect();
        let centred = centres.iter().rposition(|&centre| centre != 0.0).map_or(0, |last| last + 1);
        self.centres = centres.into_iter().take(centred).collect();
    }

    fn positions(&self) -> &[u32] {
        self.positions.get_or_init(|| {
            let mut positions = vec![MISSING; self.columns];
            self.used.iter().zip(0..).for_each(|(&column, position)| positions[column as usize] = position);
            positions
        })
    }

    /// The sparse features of one row of a table, which may be dense.
    fn entries(&self, table: &Table<'_>, row: usize) -> Vec<Entry> {
        let positions = self.positions();
        let scaled = |(position, value): Entry| {
            let size = value * self.factors.get(position as usize)?;
            (size != 0.0 && size.abs() <= WILD)
                .then(|| (position, softly_limited(size.into(), SOFT_LIMIT) as f32))
        };
        // In a centred column, a 0 has a feature too.
        let centred = (0..).zip(self.used.iter().zip(self.centres.iter()));
        let mut entries: Vec<Entry> = centred
            .filter_map(|(position, (&column, centre))| {
                scaled((position, table.number(row, column as usize) as f32 - centre))
            })
            .collect();
        let uncentred = |(column, value): Entry| {
            let position = positions[column as usize];
            if (position as usize) < self.centres.len() { None } else { scaled((position, value)) }
        };
        match table.sparse() {
            Some(matrix) => entries.extend(matrix.row(row).iter().copied().filter_map(uncentred)),
            None => {
                let cells = (0..self.columns).map(|column| (column as u32, table.number(row, column) as f32));
                entries.extend(cells.filter_map(uncentred));
            }
        }
        entries
    }
}

impl Kind for SparseCode {
    fn fit(column: &Fitting<'_>) -> Result<Code> {
        let table = column.table;
        let code = match table.sparse {
            Some((columns, rarity)) => {
                Self::of_columns(columns, rarity, &table.statistics.sample.rows.inputs, table.run)?
            }
            None => None,
        };
        Ok(code.map_or_else(|| UnusedCode(ColumnType::Number).into(), Code::from))
    }

    fn column_type(&self) -> ColumnType {
        ColumnType::Number
    }

    fn in_words(&self) -> Vec<String> {
        vec![format!(
            "{} columns with values, kept sparse, and {} components of them",
            self.used.len(),
            self.projection.outputs()
        )]
    }

    fn fingerprint(&self, statistics: &Statistics, _: usize) -> f64 {
        let rows = |column: &u32| Some(statistics.sparse_columns.as_ref()?.get(column)?.rows);
        self.used.iter().map(|column| rows(column).unwrap_or(0) as f64 * f64::from(column + 1).sqrt()).sum()
    }

    fn width(&self) -> usize {
        self.projection.outputs()
    }

    fn sparse_width(&self) -> usize {
        self.used.len()
    }

    fn components(&self) -> usize {
        self.projection.outputs()
    }

    fn convert(&self, table: &Table<'_>, _: usize) -> Result<Converted> {
        check_finite(table)?;
        Ok(Converted::Nothing)
    }

    fn write_row(&self, cells: Cells<'_>, row: usize, features: &mut CellFeatures<'_>) -> Result<()> {
        let entries = self.entries(cells.table, row);
        project(&self.projection, &entries, features.dense);
        features.sparse.extend(entries);
        Ok(())
    }

    fn scale(&self) -> Scale<'_> {
        Scale::Quantity
    }

    /// The sum of a row's sizes.
    fn measure(&self, cells: Cells<'_>, row: usize) -> Result<Option<f64>> {
        Ok(Some(self.entries(cells.table, row).iter().map(|entry| f64::from(entry.1.abs())).sum()))
    }

    fn below_in_words(&self, _: f64) -> String {
        "the rows are among the sparser ones".into()
    }

    fn lacks_features_of(&self, renewed: &Code) -> bool {
        let Code::Sparse(renewed) = renewed else { return true };
        has_grown(self.sparse_width(), renewed.sparse_width())
    }

    fn is_valid(&self) -> bool {
        self.columns <= limits::SPARSE_COLUMNS
            && self.factors.len() == self.used.len()
            && self.centres.len() <= self.used.len()
            && self.used.iter().all(|&column| (column as usize) < self.columns)
            && projection::is_valid(&self.projection)
    }

    fn stores_values(&self) -> bool {
        true
    }

    /// A graph takes the rows dense.
    fn graph_input(&self) -> GraphInput {
        GraphInput::Numbers(self.columns)
    }

    fn export(&self, graph: &Graph, rows: Value) -> Exported {
        let used =
            graph.across("Gather", &[rows, graph.indices(self.used.iter().map(|&column| column as usize))]);
        let mut centres = self.centres.to_vec();
        centres.resize(self.used.len(), 0.0);
        let centred = graph.op("Sub", &[graph.cast(used, Type::Float), graph.vector(&centres)]);
        let scaled = graph.op("Mul", &[centred, graph.vector(&self.factors)]);
        let is_kept = graph.op("LessOrEqual", &[graph.op("Abs", &[scaled]), graph.scalar(WILD)]);
        let values =
            or_zero(graph, is_kept, export::softly_limited(graph, scaled, graph.scalar(SOFT_LIMIT as f32)));
        let count = self.used.len();
        let projected =
            graph.across("Gather", &[values, graph.indices(0..self.projection.inputs().min(count))]);
        Exported {
            dense: Some(graph.affine(projected, &self.projection)),
            sparse: Some(ExportedSparse::Values { values, count }),
        }
    }
}

impl Preprocessor {
    /// The one code of a sparse table, if it was fitted to one.
    pub(crate) fn sparse_table(&self) -> Option<&SparseCode> {
        if let Some(Code::Sparse(code)) = self.codes.first() { Some(code) } else { None }
    }
}
