//! Matrix products whose result does not depend on the number of threads.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use crate::matrix::{Matrix, Real, View};

/// Multiplications below which a product stays on one thread.
const SMALL: usize = 1 << 22;

/// `out ← factor · a · b`, or `out += …` if `accumulate`, on this thread. `out` is row-major.
pub fn product_into<T: Real>(out: &mut [T], accumulate: bool, factor: T, a: View<'_, T>, b: View<'_, T>) {
    let out = faer::MatMut::from_row_major_slice_mut(out, a.rows(), b.columns());
    let mode = if accumulate { faer::Accum::Add } else { faer::Accum::Replace };
    faer::linalg::matmul::matmul(out, mode, a.0, b.0, factor, faer::Par::Seq);
}

/// `out ← a · b`, where a row's result does not depend on the others, to the last bit.
pub(super) fn write_product<T: Real>(out: &mut [T], a: View<'_, T>, b: View<'_, T>) {
    if a.rows() != 1 {
        return product_into(out, false, T::of(1.0), a, b);
    }
    // A lone row would take another kernel, which adds in another order.
    let (twice, mut both) =
        (Matrix::from_fn(2, a.columns(), |_, column| a.0[(0, column)]), [&*out; 2].concat());
    product_into(&mut both, false, T::of(1.0), twice.view(), b);
    out.copy_from_slice(&both[..b.columns()]);
}

/// `a · b`. A large product is cut into blocks of rows by its shape alone; inside
/// [`Run::install`](crate::Run::install) the run's threads share them.
pub fn product<T: Real>(a: View<'_, T>, b: View<'_, T>) -> Matrix<T> {
    let mut out = Matrix::zeros(a.rows(), b.columns());
    let row_work = a.columns() * b.columns();
    if row_work == 0 {
        return out;
    }
    let block_rows = (SMALL / row_work).max(if a.rows() < 1024 { 96 } else { 256 });
    fill_blocks(&mut out, block_rows, &|rows, values| {
        if rows.start == 0 || !crate::cancel::is_cancelled() {
            write_product(values, a.row_range(rows), b);
        }
    });
    out
}

/// Calls `fill` with each block of `size` rows of `out`, and its values. Inside [`Run::install`](crate::Run::install) the
/// run's threads share them.
pub(super) fn fill_blocks<T: Real>(
    out: &mut Matrix<T>,
    size: usize,
    fill: &(impl Fn(Range<usize>, &mut [T]) + Sync),
) {
    let (rows, length) = (out.rows(), size * out.columns().max(1));
    let fill = |(block, values): (usize, &mut [T])| fill(block * size..rows.min((block + 1) * size), values);
    if rows <= size || rayon::current_thread_index().is_none() {
        out.values_mut().chunks_mut(length).enumerate().for_each(fill);
    } else {
        out.values_mut().par_chunks_mut(length).enumerate().for_each(fill);
    }
}

/// `0..count` in consecutive ranges of at most `size`.
pub fn blocks(count: usize, size: usize) -> impl ExactSizeIterator<Item = Range<usize>> {
    (0..count.div_ceil(size)).map(move |block| block * size..count.min((block + 1) * size))
}

/// `Σ term(a_i, b_i)`, in independent lanes that the compiler turns into vector instructions.
#[inline]
fn sum_pairs<T: Real>(a: &[T], b: &[T], term: impl Fn(T, T) -> T) -> T {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut lanes = [T::default(); 8];
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| lanes[lane] += term(a[lane], b[lane]));
    }
    let rest = a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b));
    lanes.into_iter().chain(rest).fold(T::default(), |sum, value| sum + value)
}

/// `a · b` for vectors of one length.
#[inline]
pub fn dot<T: Real>(a: &[T], b: &[T]) -> T {
    sum_pairs(a, b, |a, b| a * b)
}

/// `‖a − b‖²` for vectors of one length.
#[inline]
pub fn squared_distance<T: Real>(a: &[T], b: &[T]) -> T {
    sum_pairs(a, b, |a, b| (a - b) * (a - b))
}

/// `work` on each of the [`blocks`], in order. Inside [`Run::install`](crate::Run::install) the
/// run's threads share them; outside it no thread is woken.
pub fn map_blocks<T: Send>(count: usize, size: usize, work: impl Fn(Range<usize>) -> T + Sync) -> Vec<T> {
    let slots: Vec<_> = blocks(count, size).map(|block| (block, Mutex::new(None))).collect();
    for_each_index(slots.len(), &|index| {
        let (block, slot) = &slots[index];
        let result = work(block.clone());
        *slot.lock().unwrap_or_else(PoisonError::into_inner) = Some(result);
    });
    let mut results = Vec::with_capacity(slots.len());
    for (_, slot) in slots {
        results.extend(slot.into_inner().unwrap_or_else(PoisonError::into_inner));
    }
    results
}

/// Not generic, so that the scheduler is compiled once and not for each caller.
#[inline(never)]
fn for_each_index(count: usize, work: &(dyn Fn(usize) + Sync)) {
    if count <= 1 || rayon::current_thread_index().is_none() {
        return (0..count).for_each(work);
    }
    (0..count).into_par_iter().for_each(work);
}
