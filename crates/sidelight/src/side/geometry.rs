//! Losses on the shape of a batch of representations. Each returns its value and adds its gradient.

use super::options::kinds::Proximity;
use crate::linear::{dot, product_into, squared_distance};
use crate::matrix::Matrix;

/// Added to a squared length before its root is taken, so that the slope is finite at 0.
const SMOOTHING: f32 = 1e-6;

/// `√squared`, smoothed at 0.
#[inline]
pub fn length(squared: f32) -> f32 {
    (squared + SMOOTHING).sqrt()
}

impl Proximity {
    /// `σ` at this squared distance, and its slope in the squared distance.
    #[inline]
    pub(super) fn at(self, squared: f32, margin: f32) -> (f32, f32) {
        // Past 30 the value is nothing, and would make gradients subnormal.
        let falling = |exponent: f32| if exponent > 30.0 { 0.0 } else { (-exponent).exp() };
        match self {
            Self::Margin if squared < margin => (margin - squared, -1.0),
            Self::Margin => (0.0, 0.0),
            Self::Exponential => {
                let value = falling(length(squared));
                (value, -value / (2.0 * length(squared)))
            }
            Self::Gaussian => {
                let value = falling(squared);
                (value, -value)
            }
        }
    }
}

/// `to += factor · from`.
#[inline]
pub fn add_scaled(to: &mut [f32], factor: f32, from: &[f32]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to += factor * from);
}

/// `values += share · (goal − values)`.
pub fn move_towards(values: &mut [f32], share: f32, goal: &[f32]) {
    values.iter_mut().zip(goal).for_each(|(value, goal)| *value += share * (goal - *value));
}

/// Adds the gradient of `slope · ‖p_a − p_b‖²`.
#[inline]
pub fn add_distance_gradient(points: &Matrix, [a, b]: [usize; 2], slope: f32, gradient: &mut Matrix) {
    if slope == 0.0 {
        return;
    }
    for (own, other) in [(a, b), (b, a)] {
        let differences = points.row(own).iter().zip(points.row(other)).map(|(own, other)| own - other);
        gradient.row_mut(own).iter_mut().zip(differences).for_each(|(sum, step)| *sum += 2.0 * slope * step);
    }
}

/// `scale` times the mean over `pairs` of `cost(pair, ‖p_a − p_b‖²)`, which gives a value and its slope.
pub fn mean_over_pairs(
    points: &Matrix,
    pairs: impl Iterator<Item = [usize; 2]> + Clone,
    cost: impl Fn([usize; 2], f32) -> (f32, f32),
    scale: f32,
    gradient: &mut Matrix,
) -> f32 {
    let share = scale / pairs.clone().count().max(1) as f32;
    let mut total = 0.0;
    for [a, b] in pairs {
        let (value, slope) = cost([a, b], squared_distance(points.row(a), points.row(b)));
        add_distance_gradient(points, [a, b], share * slope, gradient);
        total += value;
    }
    share * total
}

/// Each of `0..count` with the few that follow it, around a ring: a sample of all pairs of a shuffled batch.
pub fn ring_pairs(count: usize) -> impl Iterator<Item = [usize; 2]> + Clone {
    let shifts = 1..=(count / 2).min(8);
    shifts.flat_map(move |shift| (0..count).map(move |a| [a, (a + shift) % count]))
}

/// Gives `matrix` this shape and fills it with zeros.
pub fn clear(matrix: &mut Matrix, rows: usize, columns: usize) {
    matrix.resize(rows, columns);
    matrix.values_mut().fill(0.0);
}

/// Makes `matrix` a copy of these `values`, in so many `rows`. It allocates only if it must grow.
pub fn copy(matrix: &mut Matrix, rows: usize, values: &[f32]) {
    matrix.resize(rows, values.len() / rows);
    matrix.values_mut().copy_from_slice(values);
}

/// The soft constraint `‖Cov(p) − I‖² / width` that keeps a representation from collapsing.
#[derive(Debug, Clone, Default)]
pub struct UnitVariance {
    mean: Vec<f32>,
    centred: Matrix,
    excess: Matrix,
}

impl UnitVariance {
    /// `scale` times the penalty on these points.
    pub fn evaluate(&mut self, points: &Matrix, scale: f32, gradient: &mut Matrix) -> f32 {
        let Self { mean, centred, excess } = self;
        let count = points.rows();
        let width = points.columns();
        mean.clear();
        mean.resize(width, 0.0);
        points.iter_rows().for_each(|point| add_scaled(mean, -1.0 / count as f32, point));
        copy(centred, count, points.values());
        centred.add_to_rows(mean);

        let per_row = 1.0 / (count.max(2) - 1) as f32;
        let share = scale / width as f32;
        excess.resize(width, width);
        product_into(excess.values_mut(), false, per_row, centred.t(), centred.view());
        (0..width).for_each(|unit| excess[(unit, unit)] -= 1.0);
        product_into(gradient.values_mut(), true, 4.0 * share * per_row, centred.view(), excess.view());
        share * dot(excess.values(), excess.values())
    }
}
