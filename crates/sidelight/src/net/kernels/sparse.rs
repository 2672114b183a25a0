//! A product that skips the zeros of its left operand, as ReLUs and dropout leave them.

use pulp::Simd;

use super::{Kernel, Path, Product, Workspace, fma, share, share_rows};

/// Vectors in a panel's row: enough independent sums to fill the pipelines.
pub(super) const VECTORS: usize = 8;
/// Bytes of a panel. Every multiplication reads from it, so it must stay in the first-level cache.
const PANEL_BYTES: usize = 22 << 10;

/// A value that is not zero, and where it belongs.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::net) struct Entry {
    pub offset: u32,
    pub value: f32,
}

/// The entries of a left operand, in the order that they are read, and how many each row of each
/// block has.
#[derive(Debug, Clone, Default)]
pub(super) struct Lists {
    entries: Vec<Entry>,
    counts: Vec<u32>,
}

/// Whether a product of this shape gains from skipping half of its left operand: the columns must
/// nearly fill whole panels, and be enough to repay listing the entries.
pub(in crate::net) fn is_worth_skipping(path: Path, rows: usize, depth: usize, columns: usize) -> bool {
    let width = VECTORS * path.lanes();
    rows >= 32 && depth >= 48 && columns >= 2 * width && 4 * columns.next_multiple_of(width) <= 5 * columns
}

pub(super) fn write(product: Product<'_>, path: Path, workspace: &mut Workspace, out: &mut [f32]) {
    let Product { left, depth, columns, .. } = product;
    let blocks = depth.div_ceil(PANEL_BYTES / (4 * VECTORS * path.lanes()));
    let block_depth = depth.div_ceil(blocks);
    let packed = product.pack::<VECTORS>(path, block_depth, &mut workspace.packed);

    let (rows, work) = (left.len() / depth, left.len() * columns / 2);
    let Lists { entries, counts } = &mut workspace.lists;
    entries.resize(entries.len().max(left.len()), Entry::default());
    counts.resize(counts.len().max(rows * blocks), 0);
    let piece = share_rows(work, rows).min(256);
    let operands = left.chunks(piece * depth).zip(out.chunks_mut(piece * columns));
    let lists = entries.chunks_mut(piece * depth).zip(counts.chunks_mut(piece * blocks));
    share(work, operands.zip(lists), |((left, out), (entries, counts))| {
        list(left, depth, block_depth, entries, counts);
        path.run(Skipping {
            product: Product { left, right: packed, ..product },
            block_depth,
            entries,
            counts,
            out,
        });
    });
}

/// Lists the entries block by block, and within a block row by row, with no branch on their values.
fn list(left: &[f32], depth: usize, block_depth: usize, entries: &mut [Entry], counts: &mut [u32]) {
    let (mut next, mut counts) = (0, counts.iter_mut());
    for first in (0..depth).step_by(block_depth) {
        for (row, count) in left.chunks_exact(depth).zip(&mut counts) {
            let before = next;
            for (offset, &value) in (0..).zip(&row[first..depth.min(first + block_depth)]) {
                entries[next] = Entry { offset, value };
                next += usize::from(value.to_bits() << 1 != 0);
            }
            *count = (next - before) as u32;
        }
    }
}

struct Skipping<'a> {
    product: Product<'a>,
    block_depth: usize,
    entries: &'a [Entry],
    counts: &'a [u32],
    out: &'a mut [f32],
}

impl Kernel for Skipping<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Self { product, block_depth, entries, counts, out } = self;
        let (depth, columns, width) = (product.depth, product.columns, VECTORS * S::F32_LANES);
        let packed: &[[S::f32s; VECTORS]] = bytemuck::cast_slice(product.right);
        let panels = columns.div_ceil(width);
        for index in 0..panels {
            let (mut entries, mut counts, column) = (entries, counts.iter(), index * width);
            for first in (0..depth).step_by(block_depth) {
                let length = block_depth.min(depth - first);
                let part = product.part(first, length);
                let panel = &packed[first * panels + index * length..][..length];
                for (out, &count) in out.chunks_exact_mut(columns).zip(&mut counts) {
                    let own;
                    (own, entries) = entries.split_at(count as usize);
                    let mut sums: [S::f32s; VECTORS] = part.start.load(column, &out[column..]);
                    for entry in own {
                        let (value, row) = (simd.splat_f32s(entry.value), &panel[entry.offset as usize]);
                        for vector in 0..VECTORS {
                            sums[vector] = fma(simd, value, row[vector], sums[vector]);
                        }
                    }
                    part.finish(simd, sums, &mut out[column..]);
                }
            }
        }
    }
}
