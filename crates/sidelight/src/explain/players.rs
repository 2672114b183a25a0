//! The user's columns as the players of a game: which features change when a column takes a row's value.
//!
//! A column has its own dense features. Its sparse ones add to the features that a model has learned from the sparse view,
//! which all columns share. In a sparse table all dense features are shared, and the background is a row of zeros.

use std::ops::Range;

use super::Scorer;
use crate::features::SparseCode;
use crate::linear::blocks;
use crate::matrix::Matrix;
use crate::sparse::{Entry, add_product};

/// About the columns that have a value in one row of a sparse table.
const SPARSE_ROW: usize = 64;
/// The stretches of a curve. With no other column, that leaves 16 walks.
const CURVE_STRETCHES: usize = 32;

/// What one column of a row changes.
#[derive(Clone)]
pub struct Part {
    pub column: usize,
    /// Its own dense features.
    pub features: Range<usize>,
    /// What it adds to the shared ones, and straight to the scores. Each is empty if that is nothing.
    pub shared: Vec<f32>,
    pub scores: Vec<f32>,
}

pub struct Players<'a> {
    scorer: Scorer<'a>,
    sparse_table: Option<&'a SparseCode>,
    /// Each column's part in a row that has no sparse feature: less what it adds on average.
    blank: Vec<Part>,
    /// Where each column's sparse features end.
    sparse_ends: Vec<u32>,
    /// The runs of columns that form a curve, ascending.
    curves: Vec<Range<usize>>,
}

impl<'a> Players<'a> {
    /// Against a background whose sparse features have these `means`.
    pub fn new(scorer: &Scorer<'a>, means: Vec<f32>) -> Self {
        let (inputs, mut end) = (scorer.preprocessor, 0);
        let sparse_table = inputs.sparse_table();
        let mut players = Self {
            scorer: scorer.clone(),
            sparse_table,
            blank: Vec::new(),
            sparse_ends: Vec::new(),
            curves: inputs.columns_of_curves(),
        };
        for (column, (code, features)) in
            inputs.codes.iter().zip(inputs.spans()).enumerate().filter(|_| sparse_table.is_none())
        {
            let less: Vec<Entry> =
                (end..end + code.sparse_width()).map(|feature| (feature as u32, -means[feature])).collect();
            let mut part = Part { column, features, shared: Vec::new(), scores: Vec::new() };
            players.add(&less, &mut part);
            end += code.sparse_width();
            players.blank.push(part);
            players.sparse_ends.push(end as u32);
        }
        players
    }

    /// Adds what these sparse features do to a `part`.
    fn add(&self, entries: &[Entry], part: &mut Part) {
        let inputs = self.scorer.preprocessor;
        if entries.is_empty() {
            return;
        }
        part.shared.resize(inputs.width() - self.shared_start(), 0.0);
        let (projected, learned) = part.shared.split_at_mut(inputs.own_width() - self.shared_start());
        self.sparse_table.iter().for_each(|code| add_product(entries, &code.projection.weights, projected));
        inputs.learned.iter().for_each(|map| add_product(entries, map, learned));
        if let Some(map) = self.scorer.sparse {
            let mut logits = vec![0.0; map.sparse.columns()];
            add_product(entries, &map.sparse, &mut logits);
            part.scores.resize(self.scorer.scores, 0.0);
            part.scores.iter_mut().zip(self.scorer.as_scores(&logits)).for_each(|(sum, score)| *sum += score);
        }
    }

    /// The first of the features that columns share. They run to the last.
    pub fn shared_start(&self) -> usize {
        if self.sparse_table.is_some() { 0 } else { self.scorer.preprocessor.own_width() }
    }

    /// About how many steps a walk has.
    pub fn usual_count(&self) -> usize {
        if self.sparse_table.is_some() { SPARSE_ROW } else { self.teams(self.blank.len()).len() }
    }

    /// The runs of a row's `count` parts that a walk takes in one step. Each part is alone, but for the columns of a curve. Those
    /// go by stretches, since its views are costly, and would see only the jumps between single columns.
    pub fn teams(&self, count: usize) -> Vec<Range<usize>> {
        let mut teams = Vec::new();
        let mut next = 0;
        for curve in &self.curves {
            teams.extend((next..curve.start).map(|part| part..part + 1));
            let stretches = blocks(curve.len(), curve.len().div_ceil(CURVE_STRETCHES));
            teams.extend(stretches.map(|own| curve.start + own.start..curve.start + own.end));
            next = curve.end;
        }
        teams.extend((next..count).map(|part| part..part + 1));
        teams
    }

    /// The column whose own feature this is.
    pub fn owner(&self, feature: usize) -> usize {
        self.blank.partition_point(|part| part.features.end <= feature)
    }

    /// Background rows with the shared features, given their `own`.
    pub fn completed(&self, own: &Matrix) -> Matrix {
        let (start, mut shared) =
            (self.shared_start(), self.sparse_table.map_or(Vec::new(), |code| code.projection.bias.to_vec()));
        shared.resize(self.scorer.preprocessor.width() - start, 0.0);
        self.blank
            .iter()
            .for_each(|part| shared.iter_mut().zip(&part.shared).for_each(|(sum, less)| *sum -= less));
        Matrix::from_fn(own.rows(), start + shared.len(), |i, j| {
            if j < start { own[(i, j)] } else { shared[j - start] }
        })
    }

    /// What the sparse features add straight to the scores, on average.
    pub fn mean_sparse_scores(&self) -> Vec<f32> {
        let of = |score: usize| -self.blank.iter().filter_map(|part| part.scores.get(score)).sum::<f32>();
        (0..self.scorer.scores).map(of).collect()
    }

    /// Of a row with these sparse features: one for each column, or in a sparse table for each that has a value.
    pub fn parts(&self, entries: &[Entry]) -> Vec<Part> {
        let mut parts = self.blank.clone();
        for entry in entries {
            let at = match self.sparse_table {
                Some(code) => {
                    let column = code.used[entry.0 as usize] as usize;
                    parts.push(Part { column, features: 0..0, shared: Vec::new(), scores: Vec::new() });
                    parts.len() - 1
                }
                None => self.sparse_ends.partition_point(|&end| end <= entry.0),
            };
            self.add(std::slice::from_ref(entry), &mut parts[at]);
        }
        parts
    }
}
