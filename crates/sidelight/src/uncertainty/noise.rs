//! How large a row's error is likely to be, relative to the others'.
//!
//! It is a product of three factors: a line in the prediction, a ridge regression on the features, and one that grows with the
//! distance from the labelled rows. `benchmarks/intervals.py` measures the result. The other values that were tried
//! for each constant moved the Winkler score on its tables by 1% or less.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::linear::{Affine, RidgePath, dot, mean_row, squared_distance};
use crate::matrix::Matrix;
use crate::tensor::Tensor;

/// An error counts as at most this many times the mean one.
const MAX_ERROR: f32 = 4.0;
/// The line is shrunk as if by this many further rows, and its factor is at least the second.
const LINE_PRIOR_ROWS: f64 = 10.0;
const MIN_LINE: f32 = 0.6;
/// The regression has this multiple of its most likely penalty, and its factor stays within the second.
const PENALTY_FACTOR: f64 = 3.0;
const FEATURE_FACTORS: [f32; 2] = [0.5, 2.0];
/// Among clusters, it has the best of these penalties, in units of the features' spread. The last leaves only a constant.
const CLUSTER_PENALTIES: [f64; 4] = [10.0, 100.0, 1000.0, 1e9];
const CLUSTER_FOLDS: usize = 5;
/// With more rows than this and more features, the regression would cost as much as the model.
const MAX_SOLVED: usize = 256;
/// The variance that a row at the usual distance adds. For least squares it is the features over the labels.
const LEVERAGE: f32 = 0.2;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Noise {
    /// Of the prediction, which is first kept within the `span`.
    pub line: Affine,
    pub span: [f64; 2],
    pub regression: Option<Affine>,
    /// The labelled rows' mean, and their mean squared distance from it.
    pub centre: Tensor<f32>,
    pub spread: f32,
}

impl Noise {
    /// From held-out `errors`. It also gives each of their rows' scale, had that row or its cluster been left out. The prediction
    /// counts only if it `has_line`: across whole tasks, it would stand for their levels.
    pub fn fit(
        inputs: &Matrix,
        predicted: &Matrix,
        errors: &[f32],
        clusters: Option<&[usize]>,
        has_line: bool,
    ) -> Result<(Self, Vec<f32>)> {
        let rows = errors.len();
        let centre = Tensor(mean_row(inputs, None));
        let sizes = relative(errors.iter().map(|error| error.abs()).collect());
        let sizes = relative(sizes.into_iter().map(|size| size.min(MAX_ERROR)).collect());
        let mut line = Affine::new(Matrix::zeros(1, 1), vec![1.0]);
        let mut scales = vec![1.0; rows];
        let ends = predicted
            .values()
            .iter()
            .fold([f32::MAX, f32::MIN], |[least, most], &x| [least.min(x), most.max(x)]);
        if has_line && rows > 2 && ends[1] - ends[0] > 1e-3 {
            let path = RidgePath::new(predicted, &Matrix::new(rows, 1, sizes.clone()), None)?;
            let penalty = LINE_PRIOR_ROWS * path.spread();
            line = path.solve(penalty);
            scales = path.leave_one_out(penalty).into_values();
            scales.iter_mut().for_each(|scale| *scale = scale.max(MIN_LINE));
        }
        let distances: Vec<f32> = inputs.iter_rows().map(|row| squared_distance(row, &centre)).collect();
        // A row is nearer to a mean that it is part of.
        let outward = (rows as f32 / (rows as f32 - 1.0).max(1.0)).powi(2);
        let spread = outward * distances.iter().sum::<f32>() / rows as f32;
        let mut regression = None;
        if rows > 2 && spread > 1e-6 && rows.min(inputs.columns()) <= MAX_SOLVED {
            let left = relative(sizes.iter().zip(&scales).map(|(size, scale)| size / scale).collect());
            let (map, left_out) = regress(inputs, &Matrix::new(rows, 1, left), clusters)?;
            scales.iter_mut().zip(left_out).for_each(|(scale, own)| *scale *= within_factors(own));
            regression = Some(map).filter(Affine::is_finite);
        }
        // To a tenth of the labels' spread, so that they give no prediction away.
        let span = ends.map(|end| (10.0 * f64::from(end)).round() / 10.0);
        let noise = Self { line, span, regression, centre, spread: spread.max(1e-2) };
        scales
            .iter_mut()
            .zip(distances)
            .for_each(|(scale, distance)| *scale *= noise.of_distance(outward * distance));
        Ok((noise, scales))
    }

    fn of_distance(&self, squared: f32) -> f32 {
        (1.0 + LEVERAGE * squared / self.spread).sqrt()
    }

    /// Of a row with these features and this standardised prediction.
    pub fn scale(&self, row: &[f32], predicted: f32) -> f32 {
        // A side model's learned features come after those that it reads.
        let row = &row[..self.centre.len()];
        let of = |map: &Affine, values: &[f32]| dot(map.weights.values(), values) + map.bias[0];
        let line =
            of(&self.line, &[predicted.max(self.span[0] as f32).min(self.span[1] as f32)]).max(MIN_LINE);
        line * self.regression.as_ref().map_or(1.0, |map| within_factors(of(map, row)))
            * self.of_distance(squared_distance(row, &self.centre))
    }

    pub fn is_valid(&self, inputs: usize) -> bool {
        let fits = |map: &Affine, inputs: usize| map.check(inputs).is_ok() && map.outputs() == 1;
        fits(&self.line, 1)
            && self.regression.as_ref().is_none_or(|map| fits(map, inputs))
            && self.centre.len() == inputs
            && self.spread > 0.0
    }
}

/// The regression of the `sizes` on the `inputs`, and what it says of each row without that row or its cluster. Features that
/// tell clusters apart would otherwise learn each one's own error.
fn regress(inputs: &Matrix, sizes: &Matrix, clusters: Option<&[usize]>) -> Result<(Affine, Vec<f32>)> {
    let path = RidgePath::new(inputs, sizes, None)?;
    let mut distinct = clusters.unwrap_or_default().to_vec();
    distinct.sort_unstable();
    distinct.dedup();
    let Some(clusters) = clusters.filter(|_| distinct.len() > 1) else {
        let penalty = PENALTY_FACTOR * path.likely_penalty().max(0.1 * path.spread());
        return Ok((path.solve(penalty), path.leave_one_out(penalty).into_values()));
    };
    let mut tried = CLUSTER_PENALTIES.map(|factor| (factor * path.spread(), vec![1.0; clusters.len()]));
    for fold in 0..distinct.len().min(CLUSTER_FOLDS) {
        let is_held =
            |row: &usize| distinct.partition_point(|&other| other < clusters[*row]) % CLUSTER_FOLDS == fold;
        let (held, others): (Vec<usize>, Vec<usize>) = (0..clusters.len()).partition(is_held);
        let known = Matrix::new(others.len(), 1, relative(sizes.take_rows(&others).into_values()));
        let own = RidgePath::new(&inputs.take_rows(&others), &known, None)?;
        let rows = inputs.take_rows(&held);
        for (penalty, all) in &mut tried {
            held.iter()
                .zip(own.solve(*penalty).apply(&rows).values())
                .for_each(|(&row, &factor)| all[row] = within_factors(factor));
        }
    }
    tried.sort_by(|a, b| {
        squared_distance(&a.1, sizes.values()).total_cmp(&squared_distance(&b.1, sizes.values()))
    });
    let [(penalty, left_out), ..] = tried;
    Ok((path.solve(penalty), left_out))
}

/// NaN becomes the least.
fn within_factors(factor: f32) -> f32 {
    if factor >= FEATURE_FACTORS[0] { factor.min(FEATURE_FACTORS[1]) } else { FEATURE_FACTORS[0] }
}

/// The `sizes` over their mean.
fn relative(sizes: Vec<f32>) -> Vec<f32> {
    let mean = sizes.iter().sum::<f32>() / sizes.len() as f32;
    sizes.into_iter().map(|size| if mean.is_normal() { size / mean } else { 1.0 }).collect()
}
