//! Free text as features: all its [n-grams](Terms) in the sparse view, and their principal components in the dense one.

use serde::{Deserialize, Serialize};

use super::unused::UnusedCode;
use crate::Result;
use crate::data::{ColumnType, Table};
use crate::features::gap_mark::{missing_share, write_mark};
use crate::features::projection::{self, MAX_COMPONENTS, fit_projection, has_grown, project};
use crate::features::terms::Terms;
use crate::features::{Cell, CellFeatures, Cells, Code, Converted, Fitting, GraphInput, Kind};
use crate::linear::{Affine, map_blocks};
use crate::sparse::SparseMatrix;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TextCode {
    #[serde(flatten)]
    pub terms: Terms,
    pub projection: Affine,
    pub missing_share: Option<f32>,
}

impl Kind for TextCode {
    fn fit(column: &Fitting<'_>) -> Result<Code> {
        let run = column.table.run;
        let texts = Terms::sample(column.values(), column.rarity());
        let Some(terms) = Terms::fit(&texts, column.rarity(), run)? else {
            return Ok(UnusedCode(ColumnType::Text).into());
        };
        let mut matrix = SparseMatrix::new(terms.count());
        let blocks = map_blocks(texts.len(), 256, |block| {
            texts[block].iter().map(|text| terms.entries(text.0)).collect::<Vec<_>>()
        });
        blocks.into_iter().flatten().for_each(|entries| matrix.push_row(entries));
        let weights = texts.iter().map(|text| text.1.rows as f32).collect();
        let count = ((8.0 * terms.mean_words()) as usize).clamp(16, MAX_COMPONENTS);
        let projection = fit_projection(&matrix, weights, terms.count(), count, run)?;
        let gaps = column.rows() - column.values().rows;
        Ok(Self { terms, projection, missing_share: missing_share(gaps as f64, 0.0, column.rows()) }.into())
    }

    fn column_type(&self) -> ColumnType {
        ColumnType::Text
    }

    fn in_words(&self) -> Vec<String> {
        vec![format!(
            "{} word and character n-grams, kept sparse, and {} components of them",
            self.terms.count(),
            self.projection.outputs()
        )]
    }

    fn width(&self) -> usize {
        self.projection.outputs() + usize::from(self.missing_share.is_some())
    }

    fn sparse_width(&self) -> usize {
        self.terms.count()
    }

    fn components(&self) -> usize {
        self.projection.outputs()
    }

    fn missing_share(&self) -> Option<f32> {
        self.missing_share
    }

    fn convert(&self, table: &Table<'_>, column: usize) -> Result<Converted> {
        Ok(Converted::to_text(table, column))
    }

    fn write_row(&self, cells: Cells<'_>, row: usize, features: &mut CellFeatures<'_>) -> Result<()> {
        features.dense.fill(0.0);
        let text = cells.text(row);
        if let Some(text) = text {
            let entries = self.terms.entries(text);
            project(&self.projection, &entries, features.dense);
            features.sparse.extend(entries);
        }
        write_mark(self.missing_share, text.is_none(), features.dense);
        Ok(())
    }

    fn cell(&self, cells: Cells<'_>, row: usize) -> Result<Cell> {
        Ok(if cells.text(row).is_some() { Cell::Unread } else { Cell::Gap })
    }

    /// Its known terms.
    fn measure(&self, cells: Cells<'_>, row: usize) -> Result<Option<f64>> {
        Ok(cells.text(row).map(|text| self.terms.entries(text).len() as f64))
    }

    fn below_in_words(&self, edge: f64) -> String {
        format!("its texts have fewer than {} known terms", edge.ceil())
    }

    fn lacks_features_of(&self, renewed: &Code) -> bool {
        let Code::Text(renewed) = renewed else { return true };
        has_grown(self.sparse_width(), renewed.sparse_width())
    }

    fn is_valid(&self) -> bool {
        self.terms.is_valid() && projection::is_valid(&self.projection)
    }

    fn stores_values(&self) -> bool {
        true
    }

    fn graph_input(&self) -> GraphInput {
        GraphInput::Unreadable("text")
    }
}
