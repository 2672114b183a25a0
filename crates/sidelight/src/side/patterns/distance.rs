//! Distance: the side data gives a metric, so `‖s_i − s_j‖ ≈ ‖c_i − c_j‖`, as in multidimensional scaling.

use super::{BoxedTerm, Context, Term, TermBatch};
use crate::Result;
use crate::matrix::Matrix;
use crate::side::geometry::{length, mean_over_pairs, ring_pairs};
use crate::side::options::Pattern;
use crate::side::sampler::RowSampler;

struct Distance {
    /// By row; NaN is a gap.
    side: Matrix,
    width: usize,
    sampler: RowSampler,
}

pub fn build<'a>(context: &Context<'a>, pattern: &Pattern) -> Result<BoxedTerm<'a>> {
    context.need_pairs(pattern)?;
    let columns = context.columns(pattern)?;
    let mut side = columns.targets()?;
    // Each column counts alike, however many levels it has.
    side.scale((columns.width() as f32 / columns.table.columns() as f32).sqrt());
    let width = context.width_or(columns.width().min(32));
    Ok(Box::new(Distance { side, width, sampler: context.sampler(columns.rows) }))
}

/// The root mean square difference over the features that both rows have; NaN if there are none.
fn side_distance(a: &[f32], b: &[f32]) -> f32 {
    let squares = a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).filter(|square| !square.is_nan());
    let (sum, count) = squares.fold((0.0, 0.0), |(sum, count), square| (sum + square, count + 1.0));
    (sum / count).sqrt()
}

impl Term for Distance {
    fn width(&self) -> usize {
        self.width
    }

    fn per_epoch(&self) -> usize {
        self.sampler.per_epoch()
    }

    fn draw(&mut self, rows: &mut Vec<usize>) {
        rows.extend_from_slice(self.sampler.draw());
    }

    fn evaluate(&mut self, TermBatch { rows, s, weight, gradient, .. }: TermBatch<'_>) -> f32 {
        let stress = |[a, b]: [usize; 2], squared: f32| {
            let wanted = side_distance(self.side.row(rows[a]), self.side.row(rows[b]));
            let error = length(squared) - wanted;
            if wanted.is_nan() { (0.0, 0.0) } else { (error * error, error / length(squared)) }
        };
        mean_over_pairs(s, ring_pairs(rows.len()), stress, weight, gradient)
    }
}
