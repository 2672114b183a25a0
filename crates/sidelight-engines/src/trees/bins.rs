//! Reads each column back from its features, as one of at most 64 bins.

use serde::{Deserialize, Serialize};

use crate::layout::{ColumnKind, Layout};
use crate::matrix::Matrix;
use crate::tensor::Tensor;

/// The bin of a gap, and of a level that has no feature.
pub const GAP: u8 = 63;
/// How far an edge is from one value to the next. Halfway, it would often be a value itself, and rounding would pick its side.
const EDGE_PLACE: f32 = 0.4937;

/// Where one column is among the features.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// The number's feature, or the first of a category's.
    pub feature: usize,
    /// The features of a category; 0 for a number.
    pub levels: usize,
    /// The feature that marks a number's gaps, and the threshold above which it does.
    pub mark: Option<(usize, f32)>,
    /// Where a number's edges end among all. They start where those of the column before end.
    pub edges_end: usize,
}

/// A number's bin is how many of its edges lie below it. A category's is its level, and the 63rd stands for all later ones.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Bins {
    /// The columns.
    pub sources: Vec<Source>,
    /// Those of all numbers, in turn.
    pub edges: Tensor<f32>,
}

/// The bins of some rows, column by column.
pub struct Binned {
    rows: usize,
    bins: Vec<u8>,
}

impl Binned {
    /// Their number.
    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline]
    pub(super) fn column(&self, column: usize) -> &[u8] {
        &self.bins[column * self.rows..][..self.rows]
    }

    /// These rows.
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        let columns = self.bins.chunks(self.rows.max(1));
        Self { rows: rows.len(), bins: columns.flat_map(|all| rows.iter().map(|&row| all[row])).collect() }
    }
}

impl Bins {
    /// Cuts each number into bins of about equal size, with at least `min_rows` of the rows `x` in each.
    pub fn fit(x: &Matrix, layout: &Layout, min_rows: usize) -> Self {
        let mut bins = Self::default();
        for column in layout.columns() {
            let (first, last) = (column.features.start, column.features.end - 1);
            match column.kind {
                ColumnKind::Number => bins.add_number(x, first, None, min_rows),
                ColumnKind::Marked(above) => bins.add_number(x, first, Some((last, above)), min_rows),
                ColumnKind::Numbers => {
                    column.features.clone().for_each(|feature| bins.add_number(x, feature, None, min_rows));
                }
                ColumnKind::Category => bins.sources.push(Source {
                    feature: first,
                    levels: column.features.len(),
                    mark: None,
                    edges_end: bins.edges.len(),
                }),
            }
        }
        bins
    }

    fn add_number(&mut self, x: &Matrix, feature: usize, mark: Option<(usize, f32)>, min_rows: usize) {
        let present = x.iter_rows().filter(|row| mark.is_none_or(|(mark, above)| row[mark] <= above));
        let mut values: Vec<f32> = present.map(|row| row[feature]).collect();
        values.sort_unstable_by(f32::total_cmp);
        let (start, mut done) = (self.edges.len(), 0);
        for next in 1..(values.len() + 1).saturating_sub(min_rows.max(1)) {
            let bins_left = usize::from(GAP) - (self.edges.len() - start);
            let (below, above) = (values[next - 1], values[next]);
            let edge = below + EDGE_PLACE * (above - below);
            if bins_left > 1 && edge < above && next - done >= min_rows.max((values.len() - done) / bins_left)
            {
                self.edges.push(edge);
                done = next;
            }
        }
        // A flag is not lost for being rare beside the size of a bin.
        if self.edges.len() == start && values.len() >= 2 * min_rows {
            let (middle, ends) = (values[values.len() / 2], [min_rows - 1, values.len() - min_rows]);
            let others = ends.into_iter().map(|end| values[end]).filter(|&end| end != middle);
            self.edges.extend(others.map(|end| middle + EDGE_PLACE * (end - middle)));
        }
        if self.edges.len() > start || mark.is_some() {
            self.sources.push(Source { feature, levels: 0, mark, edges_end: self.edges.len() });
        }
    }

    /// The edges of one column, ascending.
    pub fn edges_of(&self, column: usize) -> &[f32] {
        let start = column.checked_sub(1).map_or(0, |before| self.sources[before].edges_end);
        &self.edges[start..self.sources[column].edges_end]
    }

    /// The bin of one column in a `row` of features.
    #[inline]
    pub(super) fn bin(&self, column: usize, row: &[f32]) -> u8 {
        let Source { feature, levels, mark, .. } = self.sources[column];
        if levels > 0 {
            let own = &row[feature..feature + levels];
            let level = crate::linear::argmax(own);
            return if own[level] > 0.0 { level.min(usize::from(GAP) - 1) as u8 } else { GAP };
        }
        if mark.is_some_and(|(mark, above)| row[mark] > above) {
            return GAP;
        }
        self.edges_of(column).partition_point(|&edge| edge < row[feature]) as u8
    }

    /// The bins of every row.
    pub fn apply(&self, x: &Matrix) -> Binned {
        let (rows, mut bins) = (x.rows(), vec![0; x.rows() * self.sources.len()]);
        for (row, values) in x.iter_rows().enumerate() {
            (0..self.sources.len()).for_each(|column| bins[column * rows + row] = self.bin(column, values));
        }
        Binned { rows, bins }
    }

    /// Only these columns.
    pub(super) fn take_columns(&self, columns: &[usize]) -> Self {
        let mut kept = Self::default();
        for &column in columns {
            kept.edges.extend_from_slice(self.edges_of(column));
            kept.sources.push(Source { edges_end: kept.edges.len(), ..self.sources[column] });
        }
        kept
    }

    /// Whether, as read from a file, they fit rows of width `inputs`.
    pub(super) fn is_valid(&self, inputs: usize) -> bool {
        let fits = |(column, source): (usize, &Source)| {
            source.feature.saturating_add(source.levels.max(1)) <= inputs
                && source.mark.is_none_or(|(mark, _)| mark < inputs)
                && self.edges_of(column).len() < usize::from(GAP)
                && self.edges_of(column).is_sorted()
        };
        self.sources.is_sorted_by_key(|source| source.edges_end)
            && self.sources.last().map_or(0, |source| source.edges_end) == self.edges.len()
            && self.sources.iter().enumerate().all(fits)
    }
}
