//! A sum of trees, as a model stores it.

use serde::{Deserialize, Serialize};

use super::Bins;
use super::grow::Tree;
use crate::linear::map_blocks;
use crate::matrix::Matrix;
use crate::tensor::Tensor;
use crate::{Result, ensure};

/// Rows that one thread scores at a time.
const BLOCK_ROWS: usize = 512;
/// Trees that one row walks down together, so that the processor need not wait for each step.
const LANES: usize = 8;

/// `bias`, plus the values of the leaf that a row reaches in each tree.
///
/// From a node, a row goes to `children[node] + (masks[node] >> bin & 1)`, with its bin in `columns[node]`. A leaf is its
/// own child, and has the mask 0.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Forest {
    /// How a row's features become bins.
    pub bins: Bins,
    /// Each tree's first node.
    pub roots: Tensor<u32>,
    /// The column that each node reads.
    pub columns: Tensor<u32>,
    /// The bins that each sends to its second child.
    pub masks: Tensor<u64>,
    /// Each one's first child.
    pub children: Tensor<u32>,
    /// `nodes × outputs`. Those of other nodes than leaves are 0.
    pub values: Matrix,
    /// One for each output.
    pub bias: Tensor<f32>,
}

impl Forest {
    /// Of `trees` on these `bins`, each with the values of its leaves. It keeps only the columns that they read.
    pub(super) fn new(bins: &Bins, trees: &[(Tree, Matrix)], bias: Vec<f32>) -> Self {
        let nodes = || trees.iter().flat_map(|(tree, _)| &tree.nodes);
        let mut used: Vec<usize> = nodes().filter(|node| node.mask != 0).map(|node| node.column).collect();
        used.sort_unstable();
        used.dedup();
        let (mut roots, mut children) = (Tensor::default(), Tensor::<u32>::default());
        let mut values = Matrix::zeros(nodes().count(), bias.len());
        for (tree, of_leaves) in trees {
            let root = children.len();
            roots.push(root as u32);
            children.extend(tree.nodes.iter().map(|node| (root + node.child) as u32));
            for ((node, _), own) in tree.leaves.iter().zip(of_leaves.iter_rows()) {
                values.row_mut(root + node).copy_from_slice(own);
            }
        }
        Self {
            bins: bins.take_columns(&used),
            columns: nodes().map(|node| used.binary_search(&node.column).unwrap_or(0) as u32).collect(),
            masks: nodes().map(|node| node.mask).collect(),
            roots,
            children,
            values,
            bias: Tensor(bias),
        }
    }

    /// The numbers that it gives for a row.
    pub fn outputs(&self) -> usize {
        self.bias.len()
    }

    /// The most steps from a root to a leaf.
    pub fn depth(&self) -> usize {
        let mut depths = vec![0; self.masks.len()];
        for node in (0..depths.len()).filter(|&node| self.masks[node] != 0) {
            let (child, depth) = (self.children[node] as usize, depths[node] + 1);
            depths[child..child + 2].fill(depth);
        }
        depths.into_iter().max().unwrap_or(0)
    }

    /// The outputs of every row of features.
    pub fn transform(&self, x: &Matrix) -> Matrix {
        let parts = map_blocks(x.rows(), BLOCK_ROWS, |rows| {
            let (mut out, mut bins) = (Vec::new(), vec![0; self.bins.sources.len().max(1)]);
            for row in rows {
                (0..self.bins.sources.len())
                    .for_each(|column| bins[column] = self.bins.bin(column, x.row(row)));
                let start = out.len();
                out.extend_from_slice(&self.bias);
                self.roots.chunks(LANES).for_each(|roots| self.add_leaves(roots, &bins, &mut out[start..]));
            }
            out
        });
        Matrix::new(x.rows(), self.outputs(), parts.concat())
    }

    #[inline]
    fn add_leaves(&self, roots: &[u32], bins: &[u8], sums: &mut [f32]) {
        let (mut nodes, mut moving) = ([roots[0] as usize; LANES], true);
        nodes.iter_mut().zip(roots).for_each(|(node, &root)| *node = root as usize);
        while std::mem::take(&mut moving) {
            for node in &mut nodes {
                let (mask, bin) = (self.masks[*node], bins[self.columns[*node] as usize]);
                *node = self.children[*node] as usize + (mask >> bin & 1) as usize;
                moving |= mask != 0;
            }
        }
        for &leaf in &nodes[..roots.len()] {
            sums.iter_mut().zip(self.values.row(leaf)).for_each(|(sum, value)| *sum += value);
        }
    }

    /// Checks a forest read from a file, which must take rows of width `inputs`.
    pub fn check(&self, inputs: usize) -> Result<()> {
        let (nodes, columns) = (self.masks.len(), self.bins.sources.len());
        let ends = |node: usize| {
            let (child, column) = (self.children[node] as usize, self.columns[node] as usize);
            match self.masks[node] {
                0 => child == node && column < columns.max(1),
                _ => node < child && child + 1 < nodes && column < columns,
            }
        };
        let is_valid = self.bins.is_valid(inputs)
            && [self.columns.len(), self.children.len(), self.values.rows()] == [nodes; 3]
            && self.values.columns() == self.outputs()
            && self.roots.iter().all(|&root| (root as usize) < nodes)
            && (0..nodes).all(ends);
        ensure!(is_valid, ModelFile, "the model file is damaged: its trees are not valid");
        Ok(())
    }
}
