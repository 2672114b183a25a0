//! The innermost loop of products and convolutions: a few rows times a few vectors of columns.

use pulp::Simd;

use super::{fma, load, store};

/// One row of a panel of columns.
pub(in crate::net) type Pair<S> = [<S as Simd>::f32s; 2];

/// `sums[i] += Σ_k rows[i][offsets[k]] · panel[k]`, all in registers. If the rows were cut to one
/// length, a single bounds check serves them all.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
pub(in crate::net) fn accumulate<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    mut sums: [[S::f32s; VECTORS]; ROWS],
    rows: [&[f32]; ROWS],
    offsets: impl Iterator<Item = usize>,
    panel: &[[S::f32s; VECTORS]],
) -> [[S::f32s; VECTORS]; ROWS] {
    for (offset, &vectors) in offsets.zip(panel) {
        for row in 0..ROWS {
            let value = simd.splat_f32s(rows[row][offset]);
            for vector in 0..VECTORS {
                sums[row][vector] = fma(simd, value, vectors[vector], sums[row][vector]);
            }
        }
    }
    sums
}

/// Vectors from the start of `values`, with zeros past its end.
#[inline(always)]
pub(in crate::net) fn load_padded<V: bytemuck::Pod>(values: &[f32]) -> V {
    if values.len() >= size_of::<V>() / 4 {
        return load(values, 0);
    }
    let mut padded = [V::zeroed()];
    bytemuck::cast_slice_mut(&mut padded)[..values.len()].copy_from_slice(values);
    padded[0]
}

/// Writes as much of the vectors as `values` has room for.
#[inline(always)]
pub(in crate::net) fn store_clipped<V: bytemuck::Pod>(values: &mut [f32], vectors: V) {
    if values.len() >= size_of::<V>() / 4 {
        return store(values, 0, vectors);
    }
    values.copy_from_slice(&bytemuck::cast_slice(&[vectors])[..values.len()]);
}

/// Rearranges a matrix as consecutive panels, each as wide as `V` and padded with zeros.
#[inline(always)]
pub(in crate::net) fn pack<V: bytemuck::Pod>(matrix: &[f32], columns: usize, packed: &mut [f32]) {
    let (rows, width) = (matrix.len() / columns, size_of::<V>() / 4);
    let panels: &mut [V] = bytemuck::cast_slice_mut(packed);
    // Eight rows at a time, so that reads and writes both stay within a few pages.
    for first in (0..rows).step_by(8) {
        let band = &matrix[first * columns..rows.min(first + 8) * columns];
        for panel in 0..columns.div_ceil(width) {
            let slots = &mut panels[panel * rows + first..][..8.min(rows - first)];
            for (row, slot) in slots.iter_mut().enumerate() {
                *slot = load_padded(&band[row * columns + panel * width..(row + 1) * columns]);
            }
        }
    }
}
