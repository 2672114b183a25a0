//! Gaussian-process regression with a sum of kernels, weighted by marginal likelihood.
//!
//! 1. A linear model finds how relevant each column is, and the columns are scaled by that.
//! 2. The kernels are a linear and a smooth one on the inputs, and the same on any side data. Each smooth one is taken through
//!    inducing centres, so the cost grows in line with the rows, and the result holds none of them.
//! 3. The posterior mean is ridge regression on the kernels' features, each times the root of its variance over the noise's.
//!
//! The first two steps climb from variances that suit most tables. Clean, collinear columns need a linear variance that is
//! orders of magnitude larger, and the likelihood is level on the way there. So where ridge regression finds such, they start from it.

use std::ops::Range;

use super::precise::{Deviations, inner_products};
use super::variances::{FeatureGroup, LinearVariances, VariancePrior, kernel_variances, relevances};
use super::{
    Affine, Cholesky, Kernel, KernelFeatures, Moments, RidgePath, column_means, default_gamma, dot,
    kernel_centres, product,
};
use crate::layout::{Column, ColumnKind, Layout};
use crate::matrix::Matrix;
use crate::random::Random;
use crate::{Result, Run};

/// The most features whose relevance is learned. Each round inverts a matrix of that size.
const MAX_RELEVANCES: usize = 512;
/// A smooth kernel with less of the noise's variance than this is left out, which saves its cost in prediction.
const MIN_VARIANCE: f64 = 0.01;
/// The belief that columns matter alike is worth this many coefficients. Less gains 0.2% on tables, but lets the smooth kernel take over a trend.
const RELEVANCE_STRENGTH: f64 = 1.0;
/// The shares of the targets' variance that are expected of the linear kernels and of the smooth ones. That too is worth one coefficient.
const LINEAR_SHARE: f64 = 0.3;
const SMOOTH_SHARE: f64 = 0.1;
/// The share that is taken for noise at first.
const NOISE_SHARE: f64 = 0.5;
/// Ridge regression is the start if its linear kernel has this many times the targets' variance. On independent columns it has
/// at most about 1, and more means that large coefficients cancel.
const CANCELLING_VARIANCE: f64 = 3.0;
/// A typical pair of rows has the smooth kernel `exp(−2γ)`. There, 0.2 to 1.2 do alike.
const GAMMA: f32 = 0.5;

/// What a process is fitted to.
#[derive(Clone, Copy)]
pub struct ProcessInputs<'a> {
    /// The features of the rows.
    pub x: &'a Matrix,
    /// The columns that those came from.
    pub layout: &'a Layout,
    /// Numbers, or one for each class.
    pub y: &'a Matrix,
    /// The independent columns of `y`: one less than it has, if they sum to 1.
    pub outputs: usize,
    /// Above 0, with mean 1.
    pub weights: &'a [f32],
    /// Rows like those of `x`. Each centre is the mean of `group_rows` of them.
    pub reference: &'a Matrix,
    /// The fewest rows behind a centre.
    pub group_rows: usize,
    /// The most centres of a smooth kernel.
    pub max_centres: usize,
    /// The most rows that weigh the kernels, which costs their cube.
    pub weighing_rows: usize,
}

/// `head(kernel(x[features] · scales))`.
pub struct SmoothPart {
    /// Those that it reads.
    pub features: Range<usize>,
    /// A factor for each.
    pub scales: Vec<f32>,
    /// Its centres are among the scaled features.
    pub kernel: Kernel,
    /// `centres × outputs`.
    pub weights: Matrix,
}

/// The posterior mean: `linear(x)`, plus the smooth parts.
pub struct Process {
    /// The linear kernels' part.
    pub linear: Affine,
    /// The other kernels' parts.
    pub smooth: Vec<SmoothPart>,
    /// Each row's prediction from all others under the same kernels, if that was wanted.
    pub leave_one_out: Option<Matrix>,
}

/// One kernel, as features whose inner products it is.
struct Block {
    features: Range<usize>,
    scales: Vec<f32>,
    smooth: Option<KernelFeatures>,
    /// The share of the targets' variance that it is expected to have.
    expected: f64,
}

impl Block {
    fn scaled(&self, x: &Matrix) -> Matrix {
        Matrix::from_fn(x.rows(), self.scales.len(), |row, at| {
            x[(row, self.features.start + at)] * self.scales[at]
        })
    }

    fn apply(&self, x: &Matrix) -> Matrix {
        let scaled = self.scaled(x);
        self.smooth.as_ref().map(|smooth| smooth.transform(&scaled)).unwrap_or(scaled)
    }
}

impl Process {
    /// Weighs the kernels and solves. If it `leaves_out`, it also finds each row's prediction from the others.
    pub fn fit(on: ProcessInputs<'_>, leaves_out: bool, random: &mut Random, run: &Run) -> Result<Self> {
        let ProcessInputs { x, weights, .. } = on;
        let (y, mean) = centred(on.y.clone(), weights);
        let squares: f64 = y.iter_rows().zip(weights).map(|(y, weight)| f64::from(weight * dot(y, y))).sum();
        if squares < 1e-12 {
            let linear =
                Affine::centred(&Matrix::zeros(x.columns(), y.columns()), &vec![0.0; x.columns()], &mean);
            return Ok(Self {
                leave_one_out: leaves_out.then(|| linear.apply(x)),
                linear,
                smooth: Vec::new(),
            });
        }
        let ridge = if run.keeps("collinear start") { cancelling_ridge(on, squares)? } else { None };
        let blocks = blocks(on, &y, squares, ridge, random, run)?;
        run.check()?;
        let (features, factors) = weighed(on, &blocks, (&y, squares), ridge, random)?;
        run.check()?;
        let centre = column_means(&features, Some(weights));
        let rows = Deviations { x: &features, centre: &centre, weights: Some(weights) };
        let targets = Deviations { x: on.y, centre: &mean, weights: Some(weights) };
        let (coefficients, leverages) = solve(rows, targets, weights, leaves_out)?;
        let head = Affine::centred(&coefficients, &centre, &mean);
        let leave_one_out = leverages.map(|leverages| {
            let fitted = Deviations { weights: None, ..rows }.times(&coefficients);
            let left_out = |row: usize, output: usize| {
                let leverage = leverages[row] + f64::from(weights[row]) / x.rows() as f64;
                let error = f64::from(on.y[(row, output)]) - mean[output] - fitted[(row, output)];
                on.y[(row, output)] - (error / (1.0 - leverage).max(1e-6)) as f32
            };
            Matrix::from_fn(y.rows(), y.columns(), left_out)
        });
        let linear = Affine::new(Matrix::zeros(x.columns(), y.columns()), head.bias.0);
        let (mut process, mut start) = (Self { linear, smooth: Vec::new(), leave_one_out }, 0);
        for (Block { features, scales, smooth, .. }, factor) in
            blocks.into_iter().zip(factors).filter(|pair| pair.1 > 0.0)
        {
            let width = smooth.as_ref().map_or(scales.len(), KernelFeatures::width);
            let own =
                Matrix::from_fn(width, y.columns(), |at, output| factor * head.weights[(start + at, output)]);
            start += width;
            let Some(KernelFeatures { kernel, map }) = smooth else {
                for ((feature, scale), own) in features.zip(scales).zip(own.iter_rows()) {
                    let row = process.linear.weights.row_mut(feature);
                    row.iter_mut().zip(own).for_each(|(weight, own)| *weight = scale * own);
                }
                continue;
            };
            process.smooth.push(SmoothPart {
                features,
                scales,
                kernel,
                weights: product(map.view(), own.view()),
            });
        }
        Ok(process)
    }
}

/// `rows` less their mean, and that mean.
fn centred(mut rows: Matrix, weights: &[f32]) -> (Matrix, Vec<f64>) {
    let mean = column_means(&rows, Some(weights));
    rows.add_to_rows(&mean.iter().map(|&mean| -mean as f32).collect::<Vec<_>>());
    (rows, mean)
}

/// The variances that ridge regression finds, if its coefficients cancel. The targets have this centred sum of `squares`.
fn cancelling_ridge(on: ProcessInputs<'_>, squares: f64) -> Result<Option<LinearVariances>> {
    let count = on.x.rows().min(on.weighing_rows);
    let rows: Vec<usize> = (0..count).map(|at| at * on.x.rows() / count).collect();
    let weights: Vec<f32> = rows.iter().map(|&row| on.weights[row]).collect();
    let path = RidgePath::new(&on.x.take_rows(&rows), &on.y.take_rows(&rows), Some(&weights))?;
    let penalty = path.tuned_penalty();
    let noise = path.noise(penalty);
    let cancels = path.spread() * noise / penalty > CANCELLING_VARIANCE * squares / on.x.rows() as f64;
    let noise = noise / on.outputs as f64;
    Ok(cancels.then_some(LinearVariances { coefficient: noise / penalty, noise }))
}

/// The kernels, on columns that are scaled by their relevance to the centred targets `y`.
fn blocks(
    on: ProcessInputs<'_>,
    y: &Matrix,
    squares: f64,
    start: Option<LinearVariances>,
    random: &mut Random,
    run: &Run,
) -> Result<Vec<Block>> {
    let (columns, width, inputs) = (on.layout.columns(), on.x.columns(), on.layout.inputs());
    let mut relevance = vec![1.0f64; width];
    if width <= MAX_RELEVANCES && run.keeps("column relevance") {
        let mut groups = Vec::new();
        for Column { features, kind, is_side } in columns {
            // A number's own features have a relevance each, so the labels can choose between it and its logarithm.
            let size =
                if matches!(kind, ColumnKind::Number | ColumnKind::Marked(_)) { 1 } else { features.len() };
            let family = usize::from(*is_side && inputs > 0);
            groups.extend(
                features
                    .clone()
                    .step_by(size)
                    .map(|first| FeatureGroup { features: first..first + size, family }),
            );
        }
        let moments = Moments::precise(on.x, y, Some(on.weights));
        let found =
            relevances(&moments, (y.rows(), squares), on.outputs as f64, &groups, RELEVANCE_STRENGTH, start)?;
        groups.into_iter().zip(found).for_each(|(group, found)| relevance[group.features].fill(found));
    }
    let reference =
        on.reference.take_rows(&random.sample(on.reference.rows(), (on.max_centres + 1) * on.group_rows));
    let families: Vec<Range<usize>> =
        [0..inputs, inputs..width].into_iter().filter(|own| !own.is_empty()).collect();
    let mut blocks = Vec::new();
    for features in &families {
        let block = |expected: f64| Block {
            scales: relevance[features.clone()].iter().map(|own| own.sqrt() as f32).collect(),
            features: features.clone(),
            smooth: None,
            expected: expected / families.len() as f64,
        };
        blocks.push(block(LINEAR_SHARE));
        let mut smooth = block(SMOOTH_SHARE);
        let rows = smooth.scaled(&reference);
        let mut kernel =
            Kernel::gaussian(kernel_centres(&rows, on.max_centres, on.group_rows, random), &rows);
        kernel.gamma *= GAMMA;
        smooth.smooth = Some(kernel.whitened()?);
        blocks.push(smooth);
    }
    Ok(blocks)
}

/// The features of all `blocks` side by side, each times its factor; and those factors, with 0 for a block that is left out.
fn weighed(
    on: ProcessInputs<'_>,
    blocks: &[Block],
    (y, squares): (&Matrix, f64),
    start: Option<LinearVariances>,
    random: &mut Random,
) -> Result<(Matrix, Vec<f32>)> {
    let features: Vec<Matrix> = blocks.iter().map(|block| block.apply(on.x)).collect();
    let rows = random.sample(y.rows(), on.weighing_rows);
    let weights: Vec<f32> = rows.iter().map(|&row| on.weights[row]).collect();
    let units: Vec<f32> = features.iter().map(default_gamma).collect();
    let target_variance = squares / (y.rows() * on.outputs) as f64;
    let first_noise = start.map_or(NOISE_SHARE, |start| start.noise / target_variance);
    let kernel = |((block, features), &unit): ((&Block, &Matrix), &f32)| {
        let own = features.take_rows(&rows);
        let centre = column_means(&own, Some(&weights));
        let mut kernel = inner_products(&Deviations { x: &own, centre: &centre, weights: None }.all());
        kernel.scale(unit.into());
        let variance = match start {
            None => block.expected,
            // A smooth kernel can only explain what the line leaves.
            Some(_) if block.smooth.is_some() => block.expected * first_noise / NOISE_SHARE,
            Some(start) => start.coefficient / (f64::from(unit) * target_variance),
        };
        (kernel, VariancePrior { variance, strength: 1.0 })
    };
    let kernels: Vec<_> = blocks.iter().zip(&features).zip(&units).map(kernel).collect();
    let mut targets: Matrix<f64> = y.take_rows(&rows).cast();
    targets.scale(target_variance.sqrt().recip());
    let (variances, noise) = kernel_variances(&kernels, first_noise, &targets, &weights, on.outputs as f64)?;
    let (mut all, mut factors) = (Matrix::zeros(y.rows(), 0), Vec::new());
    for (((block, mut features), unit), variance) in blocks.iter().zip(features).zip(units).zip(variances) {
        let is_kept = block.smooth.is_none() || variance >= MIN_VARIANCE * noise;
        let mut ratio = f64::from(unit) * variance / noise;
        if let (Some(start), None) = (start, &block.smooth) {
            // Leaving rows out may have shown that the likelihood shrinks the line too much.
            ratio = ratio.max(start.coefficient / start.noise);
        }
        factors.push(if is_kept { ratio.sqrt() as f32 } else { 0.0 });
        if is_kept {
            features.scale(factors[factors.len() - 1]);
            all = all.beside(&features);
        }
    }
    Ok((all, factors))
}

/// Ridge regression with the penalty 1, by the smaller of its two systems. Each row's leverage, less the intercept's, comes second.
fn solve(
    x: Deviations<'_>,
    y: Deviations<'_>,
    weights: &[f32],
    leverages: bool,
) -> Result<(Matrix<f64>, Option<Vec<f64>>)> {
    if x.x.rows() <= x.x.columns() {
        let x = x.all();
        let gram = inner_products(&x);
        let factor = Cholesky::of_rounded(&gram, 1.0, gram.trace())?;
        let inverse = leverages.then(|| factor.inverse());
        let leverages = inverse.map(|inverse| (0..x.rows()).map(|row| 1.0 - inverse[(row, row)]).collect());
        return Ok((product(x.t(), factor.solve(&y.all()).view()), leverages));
    }
    let gram = x.scatter();
    let factor = Cholesky::of_rounded(&gram, 1.0, gram.trace())?;
    let leverages = leverages.then(|| {
        // Nothing is squared before this product, so single precision is enough.
        let whitening: Matrix = factor.whitening().cast();
        let whitened = product(centred(x.x.clone(), weights).0.view(), whitening.view());
        whitened.iter_rows().zip(weights).map(|(row, weight)| f64::from(weight * dot(row, row))).collect()
    });
    Ok((factor.solve(&x.cross_product(y)), leverages))
}
