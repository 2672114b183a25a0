//! Features of one column that have a [`Novelty`] of their own: an embedding, or a view of a signal. A fault in them would be lost
//! among all features of the table.

use std::collections::HashSet;
use std::ops::Range;

use super::{Novelty, Profile};
use crate::Result;
use crate::features::{Bound, Cell, Part, Preprocessor};
use crate::matrix::Matrix;

pub struct Block<'a> {
    pub part: Part<'a>,
    /// Positions among all features.
    pub features: Range<usize>,
}

impl<'a> Block<'a> {
    /// Those of all columns, in turn.
    pub fn all(preprocessor: &'a Preprocessor) -> Vec<Self> {
        let mut blocks = Vec::new();
        for part in preprocessor.parts() {
            let start = part.features.start;
            let block =
                |own: Range<usize>| Self { part: part.clone(), features: start + own.start..start + own.end };
            blocks.extend(part.code.blocks().into_iter().map(block));
        }
        blocks
    }

    /// The `bound` rows that have a value in its column, less those that repeat one, and its share of their `features`.
    pub fn distinct_rows(&self, features: &Matrix, bound: &Bound<'_>) -> Result<(Vec<usize>, Matrix)> {
        let all = features.view().column_range(self.features.clone()).to_matrix();
        let mut seen = HashSet::<&[u32]>::new();
        let mut rows = Vec::new();
        for (row, values) in all.iter_rows().enumerate() {
            if bound.cell(&self.part, row)? != Cell::Gap && seen.insert(bytemuck::cast_slice(values)) {
                rows.push(row);
            }
        }
        let own = all.take_rows(&rows);
        Ok((rows, own))
    }
}

impl Profile {
    /// The blocks that have a novelty, each with that.
    pub(super) fn block_novelties<'a>(
        &'a self,
        preprocessor: &'a Preprocessor,
    ) -> Vec<(Block<'a>, &'a Novelty)> {
        let Some(novelties) = &self.blocks else { return Vec::new() };
        let pairs = Block::all(preprocessor).into_iter().zip(novelties);
        pairs.filter_map(|(block, novelty)| Some((block, novelty.as_ref()?))).collect()
    }
}
