//! Canonical correlation analysis: the minimiser of `‖φ(x) − β(c)‖²` over linear maps with whitened outputs.

use crate::linear::{Affine, Eigen, Spectrum, column_means, cross_product, product};
use crate::matrix::Matrix;
use crate::{Result, Run};

/// Ridges added to both views' variances, as multiples of the mean variance, weakest first.
const RIDGES: [f64; 7] = [1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0];
/// The ridge when there are too few rows to hold any out.
const UNTUNED: f64 = 0.1;
/// A stronger ridge must share this many times as much information.
const CLEAR_GAIN: f64 = 1.01;
/// One row in this many is held out to choose the ridge.
const HELD_OUT: usize = 5;
/// The least `1 − ρ²` that single precision can tell from 0.
const RESOLUTION: f64 = 1e-5;

/// The canonical variates of two views.
pub struct Canonical {
    /// The first view to its variates, which have unit variance but for the ridge.
    pub first: Affine,
    /// The same for the second view.
    pub second: Affine,
    /// The correlation of each pair of variates, descending.
    pub correlations: Vec<f64>,
}

impl Canonical {
    /// The first view's variates, each scaled by its ratio of signal to noise, `ρ / √(1 − ρ²)`, with
    /// the best at unit variance. A penalised head then leans on those that the views share most.
    pub fn weighted(mut self) -> Affine {
        let ratio = |&rho: &f64| rho / (1.0 - rho * rho).max(RESOLUTION).sqrt();
        let best = self.correlations.first().map_or(1.0, ratio);
        let factors: Vec<f32> = self.correlations.iter().map(|rho| (ratio(rho) / best) as f32).collect();
        let Affine { weights, bias } = &mut self.first;
        for row in weights.iter_rows_mut().chain([&mut bias[..]]) {
            row.iter_mut().zip(&factors).for_each(|(value, factor)| *value *= factor);
        }
        self.first
    }
}

/// At most `width` pairs of variates, with the ridge under which held-out rows share most information.
pub fn canonical_correlation(
    x: &Matrix,
    c: &Matrix,
    weights: &[f32],
    width: usize,
    run: &Run,
) -> Result<Canonical> {
    let order = run.random("canonical correlation").permutation(x.rows());
    let (held, kept) = order.split_at(x.rows() / HELD_OUT);
    let mut best = (0.0, UNTUNED);
    if held.len() >= 4 {
        let kept_weights: Vec<f32> = kept.iter().map(|&row| weights[row]).collect();
        let views = Views::new(&x.take_rows(kept), &c.take_rows(kept), &kept_weights)?;
        let held_x = x.take_rows(held);
        let held_c = c.take_rows(held);
        for ridge in RIDGES {
            run.check()?;
            let Canonical { first, second, .. } = views.solve(ridge, width)?;
            let shared = information(&first.apply(&held_x), &second.apply(&held_c));
            if shared > CLEAR_GAIN * best.0 {
                best = (shared, ridge);
            }
        }
    }
    Views::new(x, c, weights)?.solve(best.1, width)
}

/// `Σ −ln(1 − ρ²)` over the pairs of columns that correlate positively.
fn information(a: &Matrix, b: &Matrix) -> f64 {
    let a_means = column_means(a, None);
    let b_means = column_means(b, None);
    let of_column = |column: usize| {
        let mut aa = 1e-30;
        let mut ab = 0.0;
        let mut bb = 1e-30;
        for (a, b) in a.iter_rows().zip(b.iter_rows()) {
            let a = f64::from(a[column]) - a_means[column];
            let b = f64::from(b[column]) - b_means[column];
            aa += a * a;
            ab += a * b;
            bb += b * b;
        }
        -(1.0 - ab.max(0.0).powi(2) / (aa * bb)).max(RESOLUTION).ln()
    };
    (0..a.columns()).map(of_column).sum()
}

/// Both views along their principal axes, where whitening is a scaling.
struct Views {
    x: Spectrum,
    c: Spectrum,
    cross: Matrix<f64>,
    weight: f64,
}

impl Views {
    fn new(x: &Matrix, c: &Matrix, weights: &[f32]) -> Result<Self> {
        let x = Spectrum::new(x, Some(weights))?;
        let c = Spectrum::new(c, Some(weights))?;
        let cross = cross_product(&x.coordinates, &c.coordinates, Some(weights));
        Ok(Self { x, c, cross, weight: weights.iter().map(|&weight| f64::from(weight)).sum() })
    }

    /// The singular vectors of `T = Σxx^(−½) Σxc Σcc^(−½)`.
    fn solve(&self, ridge: f64, width: usize) -> Result<Canonical> {
        let whitening = |view: &Spectrum| -> Vec<f64> {
            let mean = view.scatter.iter().sum::<f64>() / view.scatter.len() as f64;
            view.scatter.iter().map(|scatter| (scatter + ridge * mean).powf(-0.5)).collect()
        };
        let x_scales = whitening(&self.x);
        let c_scales = whitening(&self.c);
        let t = Matrix::from_fn(x_scales.len(), c_scales.len(), |i, j| {
            x_scales[i] * self.cross[(i, j)] * c_scales[j]
        });
        let eigen = Eigen::new(&product(t.t(), t.view()))?;
        let count = width.min(eigen.rank(1e-10));
        let left = product(t.view(), eigen.scaled_vectors(count, |value| value.powf(-0.5)).view());
        let map = |view: &Spectrum, scales: &[f64], vectors: &Matrix<f64>| {
            let entry =
                |axis: usize, pair| (self.weight.sqrt() * scales[axis] * vectors[(axis, pair)]) as f32;
            view.affine(&Matrix::from_fn(scales.len(), count, entry), &[])
        };
        Ok(Canonical {
            first: map(&self.x, &x_scales, &left),
            second: map(&self.c, &c_scales, &eigen.vectors),
            correlations: eigen.values[..count].iter().map(|value| value.sqrt().min(1.0)).collect(),
        })
    }
}
