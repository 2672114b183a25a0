//! [Ridge regression](super::ridge()) for every penalty at once, and the choice of one.
//!
//! All of it is in double precision. Clean, collinear columns can hold the target along axes with 10⁻¹⁰ of the rows' scatter.

use std::cell::OnceCell;

use super::precise::{Deviations, inner_products};
use super::{Affine, Eigen, column_means, dot, product};
use crate::Result;
use crate::matrix::Matrix;

/// A share of a sum of squares below this is rounding: the square of a feature's precision is 1.4e-14.
const RESOLUTION: f64 = 1e-13;
/// The powers of ten, times the spread, between which penalties are always tried.
const USUAL_POWERS: [i32; 2] = [-4, 3];
/// Smaller ones may be tried down to this share of the least axis's scatter. Below that all give the same fit, and with fewer rows
/// than columns the same likelihood too, so more of them would only pull the posterior towards no penalty.
const NEGLIGIBLE_PENALTY: f64 = 0.01;
/// A penalty is clearly likelier than another at these odds: the customary mark of strong evidence.
const CLEAR_ODDS: f64 = 20.0;
/// Columns are collinear if the median axis has less than this share of the mean scatter. Independent ones have 0.65 or more.
const COLLINEAR_SHARE: f64 = 0.01;
/// The most rows on which leaving one out checks the likely penalty. The check costs as much again as the decomposition,
/// and more rows outweigh a wrong prior on the weights.
const MAX_CHECKED_ROWS: usize = 1000;
/// The prior odds that the likely penalty is right, and how much a left-out row counts against them: less than 1, since their
/// fits share rows. On generated and real spectra with 5 to 150 labels, odds of 7 to 20 and a count of 0.4 to 0.5 do alike.
const LIKELY_ODDS: f64 = 20.0;
const LEFT_OUT_TRUST: f64 = 0.5;

/// The minimisers for every penalty, and their leave-one-out predictions, from one decomposition.
pub struct RidgePath {
    x: Matrix,
    y: Matrix,
    weights: Vec<f32>,
    x_mean: Vec<f64>,
    y_mean: Vec<f64>,
    /// The rows' principal axes: `columns × rank`, orthonormal.
    axes: Matrix<f64>,
    /// The scatter along each, descending and positive.
    scatter: Vec<f64>,
    /// `(x − x̄) · axes`, which only leaving out needs.
    coordinates: OnceCell<Matrix<f64>>,
    /// `coordinatesᵀ · diag(w) · (y − ȳ)`.
    projected: Matrix<f64>,
    /// The number of rows that have weight, less 1 for the intercept.
    freedom: f64,
    /// The weighted sum of squared errors with no penalty.
    least_squares: f64,
    /// The least penalty that is tried.
    least_penalty: f64,
}

impl RidgePath {
    /// Decomposes `x`. It costs the cube of its shorter side.
    pub fn new(x: &Matrix, y: &Matrix, weights: Option<&[f32]>) -> Result<Self> {
        let x_mean = column_means(x, weights);
        let y_mean = column_means(y, weights);
        let rows = Deviations { x, centre: &x_mean, weights };
        let targets = Deviations { x: y, centre: &y_mean, weights };
        let weights = weights.map_or_else(|| vec![1.0; x.rows()], <[f32]>::to_vec);
        let (axes, scatter) = principal_axes(rows, total(&weights))?;
        let projected = product(axes.t(), rows.cross_product(targets).view());

        let freedom = weights.iter().filter(|&&weight| weight > 0.0).count() as f64 - 1.0;
        let targets = targets.all();
        let squares = dot(targets.values(), targets.values());
        let explained: f64 =
            projected.iter_rows().zip(&scatter).map(|(row, scatter)| dot(row, row) / scatter).sum();
        let interpolates = scatter.len() as f64 >= freedom;
        let least_squares = if interpolates { 0.0 } else { (squares - explained).max(RESOLUTION * squares) };
        let mut path = Self {
            x: x.clone(),
            y: y.clone(),
            weights,
            x_mean,
            y_mean,
            axes,
            scatter,
            coordinates: OnceCell::new(),
            projected,
            freedom,
            least_squares,
            least_penalty: 0.0,
        };
        path.least_penalty = path.least_useful_penalty();
        Ok(path)
    }

    /// The rows' weighted mean squared distance from their mean: the scale on which penalties act.
    pub fn spread(&self) -> f64 {
        (self.scatter.iter().sum::<f64>() / total(&self.weights)).max(1e-30)
    }

    fn coefficients(&self, penalty: f64) -> Matrix<f64> {
        let entry = |axis, output| self.projected[(axis, output)] / (self.scatter[axis] + penalty);
        Matrix::from_fn(self.projected.rows(), self.projected.columns(), entry)
    }

    /// The minimiser.
    pub fn solve(&self, penalty: f64) -> Affine {
        let slopes = product(self.axes.view(), self.coefficients(penalty).view());
        Affine::centred(&slopes, &self.x_mean, &self.y_mean)
    }

    fn coordinates(&self) -> &Matrix<f64> {
        let rows = Deviations { x: &self.x, centre: &self.x_mean, weights: None };
        self.coordinates.get_or_init(|| rows.times(&self.axes))
    }

    /// Each row's leverage: how far its fitted value follows its own target, from 0 to 1.
    pub fn leverages(&self, penalty: f64) -> Vec<f64> {
        let inverse: Vec<f64> = self.scatter.iter().map(|scatter| (scatter + penalty).recip()).collect();
        let of_intercept = total(&self.weights).recip();
        let mut squares = vec![0.0; inverse.len()];
        let leverage = |row: usize| {
            squares
                .iter_mut()
                .zip(self.coordinates().row(row))
                .for_each(|(square, value)| *square = value * value);
            f64::from(self.weights[row]) * (of_intercept + dot(&squares, &inverse))
        };
        (0..self.weights.len()).map(leverage).collect()
    }

    /// For each row, the error of the minimiser fitted on all other rows: `(y − ŷ) / (1 − h)`, with `h` the row's leverage.
    fn left_out_errors(&self, penalty: f64) -> Matrix<f64> {
        let mut errors = product(self.coordinates().view(), self.coefficients(penalty).view());
        for ((row, errors), leverage) in errors.iter_rows_mut().enumerate().zip(self.leverages(penalty)) {
            let inflation = (1.0 - leverage).max(1e-10).recip();
            for ((value, &y), mean) in errors.iter_mut().zip(self.y.row(row)).zip(&self.y_mean) {
                *value = (f64::from(y) - mean - *value) * inflation;
            }
        }
        errors
    }

    /// For each row, the prediction of the minimiser fitted on all other rows.
    pub fn leave_one_out(&self, penalty: f64) -> Matrix {
        let mut predicted = self.y.clone();
        predicted.add_scaled(-1.0, &self.left_out_errors(penalty).cast());
        predicted
    }

    /// The weighted sum of squared leave-one-out errors.
    pub fn leave_one_out_error(&self, penalty: f64) -> f64 {
        let errors = self.left_out_errors(penalty);
        errors.iter_rows().zip(&self.weights).map(|(row, &weight)| f64::from(weight) * dot(row, row)).sum()
    }

    /// The usual least penalty, unless the columns are collinear or a smaller one is clearly likelier. With about as many rows as
    /// columns, some axis is small by chance, and is no reason to go further.
    fn least_useful_penalty(&self) -> f64 {
        let usual = self.spread() * 10f64.powi(USUAL_POWERS[0]);
        let least = self.scatter.last().map_or(usual, |least| usual.min(NEGLIGIBLE_PENALTY * least));
        let at_usual = self.log_likelihood(usual);
        let is_likelier = |penalty: f64| self.log_likelihood(penalty) > at_usual + CLEAR_ODDS.ln();
        if self.is_collinear() || grid(usual, least, 2).any(is_likelier) { least } else { usual }
    }

    /// All penalties that are tried, with this many `steps` for each power of ten.
    fn penalties(&self, steps: u32) -> impl Iterator<Item = f64> {
        grid(self.spread() * 10f64.powi(USUAL_POWERS[1]), self.least_penalty, steps)
    }

    /// The penalty with the least leave-one-out error.
    pub fn best_penalty(&self) -> f64 {
        let errors = self.penalties(2).map(|penalty| (penalty, self.leave_one_out_error(penalty)));
        errors.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(1.0, |(penalty, _)| penalty)
    }

    /// The penalty to use when none is given. For a number or two classes it is the [likely](Self::likely_penalty) one, or
    /// less on collinear columns. For more outputs it is the [best](Self::best_penalty), since their errors are far from
    /// the independent normal ones that the marginal likelihood assumes.
    pub fn tuned_penalty(&self) -> f64 {
        if self.y.columns() > 2 {
            return self.best_penalty();
        }
        let likely = self.likely_penalty();
        if self.is_collinear() && self.x.rows() <= MAX_CHECKED_ROWS { self.checked(likely) } else { likely }
    }

    fn is_collinear(&self) -> bool {
        let rank = self.scatter.len();
        rank > 0 && self.scatter[rank / 2] < COLLINEAR_SHARE * self.scatter.iter().sum::<f64>() / rank as f64
    }

    /// The `likely` penalty, lowered as far as leaving one out clearly supports.
    ///
    /// The marginal likelihood expects weights of one size along all axes. Where the target lies along the small axes of collinear
    /// columns, it sees that the large ones have small weights, and takes the rest for noise.
    fn checked(&self, likely: f64) -> f64 {
        let penalties: Vec<f64> = grid(likely, self.least_penalty, 2).collect();
        let smaller = (penalties.len() - 1) as f64;
        let point = |(step, &penalty): (usize, &f64)| {
            let log_prior = if step == 0 { 0.0 } else { -(LIKELY_ODDS * smaller).ln() };
            let log_likelihood = -0.5 * self.freedom * (self.leave_one_out_error(penalty) + 1e-30).ln();
            (penalty, log_prior + LEFT_OUT_TRUST * log_likelihood)
        };
        Posterior(penalties.iter().enumerate().map(point).collect()).typical_penalty()
    }

    /// The posterior mean of the penalty's logarithm, under normal weights and noise. With few rows it
    /// varies much less than the minimiser of the leave-one-out error.
    pub fn likely_penalty(&self) -> f64 {
        self.posterior().typical_penalty()
    }

    /// The likeliest variance of the noise under that model, given the `penalty`, summed over the outputs.
    pub fn noise(&self, penalty: f64) -> f64 {
        let axes = self.projected.iter_rows().zip(&self.scatter);
        let shrunk: f64 =
            axes.map(|(row, scatter)| dot(row, row) / scatter * penalty / (scatter + penalty)).sum();
        (self.least_squares + shrunk) / self.freedom.max(1.0)
    }

    fn log_likelihood(&self, penalty: f64) -> f64 {
        let volume: f64 = self.scatter.iter().map(|scatter| (scatter / penalty).ln_1p()).sum();
        -0.5 * (self.freedom * (self.noise(penalty) + 1e-30).ln() + volume)
    }

    fn posterior(&self) -> Posterior {
        Posterior(self.penalties(4).map(|penalty| (penalty, self.log_likelihood(penalty))).collect())
    }
}

/// From `largest` down to about `least`, with this many `steps` for each power of ten.
fn grid(largest: f64, least: f64, steps: u32) -> impl Iterator<Item = f64> {
    let steps = f64::from(steps);
    let last = (steps * (largest / least).log10()).round() as u32;
    (0..=last).map(move |step| largest * 10f64.powf(-f64::from(step) / steps))
}

/// Penalties, each with the logarithm of its weight.
struct Posterior(Vec<(f64, f64)>);

impl Posterior {
    fn log_total(&self) -> f64 {
        let top = self.0.iter().map(|point| point.1).fold(f64::NEG_INFINITY, f64::max);
        top + self.0.iter().map(|(_, log)| (log - top).exp()).sum::<f64>().ln()
    }

    /// The weighted geometric mean.
    fn typical_penalty(&self) -> f64 {
        let log_total = self.log_total();
        self.0.iter().map(|(penalty, log)| penalty.ln() * (log - log_total).exp()).sum::<f64>().exp()
    }
}

fn total(weights: &[f32]) -> f64 {
    weights.iter().map(|&weight| f64::from(weight)).sum()
}

/// The axes of `rows` with this total `weight`, and the scatter along each, from the products of their shorter side.
fn principal_axes(rows: Deviations<'_>, weight: f64) -> Result<(Matrix<f64>, Vec<f64>)> {
    let wide = (rows.x.columns() > rows.x.rows()).then(|| rows.all());
    let products = wide.as_ref().map_or_else(|| rows.scatter(), inner_products);
    let eigen = Eigen::new(&products)?;
    // Constant columns deviate from their mean by its rounding.
    let of_mean = RESOLUTION * weight * dot(rows.centre, rows.centre);
    let rounding = RESOLUTION * (products.trace() + of_mean);
    let scatter: Vec<f64> = eigen.values.iter().copied().take_while(|&value| value > rounding).collect();
    let axes = match wide {
        Some(wide) => product(wide.t(), eigen.scaled_vectors(scatter.len(), |value| value.powf(-0.5)).view()),
        None => eigen.scaled_vectors(scatter.len(), |_| 1.0),
    };
    Ok((axes, scatter))
}
