//! Exact Shapley values of a forest against background rows: interventional TreeSHAP (Lundberg et al., 2020).
//!
//! Against one background row, a leaf is reached if some `a` players have the explained row's values and some `b` others the
//! background's. Each of the first gains `(a − 1)! b! / (a + b)!` of its value, and each of the second loses `a! (b − 1)! / (a + b)!`.
//! Sixty-four background rows go down a tree together, as the bits of one word.

use super::Forest;
use crate::matrix::Matrix;

/// A forest, and the way that some background rows take at each node.
pub struct ForestShapley<'a> {
    forest: &'a Forest,
    /// The player that each of its columns belongs to.
    players: Vec<usize>,
    /// For each word of background rows: its bits in use, and for each node those that go to the second child.
    words: Vec<(u64, Vec<u64>)>,
    rows: usize,
}

/// One explained row on its way down a tree.
struct Descent<'a> {
    shapley: &'a ForestShapley<'a>,
    bins: &'a [u8],
    seconds: &'a [u64],
    /// The players that have the explained row's values, and those that have the background's.
    own: Vec<usize>,
    others: Vec<usize>,
    values: &'a mut Matrix,
}

impl<'a> ForestShapley<'a> {
    /// The deepest trees that it takes, which bounds its recursion.
    pub const MAX_DEPTH: usize = 128;

    /// For rows of `background` features, and the player that `player_of` gives each feature to.
    pub fn new(forest: &'a Forest, background: &[&[f32]], player_of: impl Fn(usize) -> usize) -> Self {
        let word = |rows: &[&[f32]]| {
            let mut seconds = vec![0; forest.masks.len()];
            for (bit, row) in rows.iter().enumerate() {
                let bins = bins_of(forest, row);
                for ((seconds, mask), &column) in
                    seconds.iter_mut().zip(forest.masks.iter()).zip(forest.columns.iter())
                {
                    *seconds |= (mask >> bins[column as usize] & 1) << bit;
                }
            }
            (u64::MAX >> (64 - rows.len()), seconds)
        };
        let players = forest.bins.sources.iter().map(|source| player_of(source.feature)).collect();
        Self { forest, players, words: background.chunks(64).map(word).collect(), rows: background.len() }
    }

    /// What each of so many `players` adds to the forest's outputs for a `row` of features.
    pub fn values(&self, row: &[f32], players: usize) -> Matrix {
        let (bins, mut values) = (bins_of(self.forest, row), Matrix::zeros(players, self.forest.outputs()));
        for (rows, seconds) in &self.words {
            let mut descent = Descent {
                shapley: self,
                bins: &bins,
                seconds,
                own: Vec::new(),
                others: Vec::new(),
                values: &mut values,
            };
            self.forest
                .roots
                .iter()
                .for_each(|&root| descent.visit(root as usize, *rows, 1.0 / self.rows as f32));
        }
        values
    }
}

fn bins_of(forest: &Forest, row: &[f32]) -> Vec<u8> {
    (0..forest.bins.sources.len()).map(|column| forest.bins.bin(column, row)).chain([0]).collect()
}

impl Descent<'_> {
    /// Takes these background `rows` on from a `node`. `weight` is `a! b! / (a + b)!` over the number of all such rows.
    fn visit(&mut self, node: usize, rows: u64, weight: f32) {
        if rows == 0 {
            return;
        }
        let (forest, a, b) = (self.shapley.forest, self.own.len() as f32, self.others.len() as f32);
        if forest.masks[node] == 0 {
            let (leaf, weight) = (forest.values.row(node), weight * rows.count_ones() as f32);
            for (players, share) in [(&self.own, weight / a), (&self.others, -weight / b)] {
                for &player in players {
                    self.values
                        .row_mut(player)
                        .iter_mut()
                        .zip(leaf)
                        .for_each(|(sum, value)| *sum += share * value);
                }
            }
            return;
        }
        let (column, first) = (forest.columns[node] as usize, forest.children[node] as usize);
        let (player, way) =
            (self.shapley.players[column], (forest.masks[node] >> self.bins[column] & 1) as usize);
        let apart = rows & if way == 1 { !self.seconds[node] } else { self.seconds[node] };
        if self.own.contains(&player) {
            return self.visit(first + way, rows, weight);
        }
        self.visit(first + way, rows & !apart, weight);
        if self.others.contains(&player) {
            return self.visit(first + 1 - way, apart, weight);
        }
        self.own.push(player);
        self.visit(first + way, apart, weight * (a + 1.0) / (a + b + 1.0));
        self.own.pop();
        self.others.push(player);
        self.visit(first + 1 - way, apart, weight * (b + 1.0) / (a + b + 1.0));
        self.others.pop();
    }
}
