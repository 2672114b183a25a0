//! A linear head on fixed features, converged and with its penalty tuned on the labelled rows.

use crate::data::{Target, folds};
use crate::likelihood::Link;
use crate::linear::{
    Affine, LogisticPath, RidgePath, argmax, dot, logistic, map_blocks, mean_row, softmax, squared_distance,
};
use crate::matrix::Matrix;
use crate::{Result, Run, ensure};

/// Labelled rows on which a logistic penalty is tuned.
const TUNING_ROWS: usize = 2000;
const FOLDS: usize = 5;
/// Logistic penalties, as multiples of the rows' spread, strongest first.
const PENALTIES: [f64; 9] = [1.0, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 1e-4, 1e-5];
/// The multiple used when there are too few labels to hold any out.
const UNTUNED: f64 = 0.03;

/// A fitted head.
#[derive(Debug, Clone)]
pub struct Head {
    /// Features to scores: logits, or the standardised number.
    pub affine: Affine,
    /// The penalty used, as [`ridge`](crate::linear::ridge()) or [`logistic`](crate::linear::logistic()) takes it.
    pub penalty: f64,
}

/// What a head is fitted to.
pub struct HeadRows<'a> {
    pub x: &'a Matrix,
    /// `rows × outputs` numbers or probabilities.
    pub y: &'a Matrix,
    /// All above 0.
    pub weights: &'a [f32],
    /// Whether the rows are a log, in its order.
    pub is_log: bool,
}

/// Ridge or logistic regression, as the `link` says. With no `penalty`, that is tuned.
pub fn fit_head(rows: &HeadRows<'_>, link: Link, penalty: Option<f64>, run: &Run) -> Result<Head> {
    let HeadRows { x, y, weights, is_log } = *rows;
    let head = match link {
        Link::Identity => {
            let path = RidgePath::new(x, y, Some(weights))?;
            let penalty = penalty.unwrap_or_else(|| tune_ridge(&path, x, y, is_log));
            Head { affine: path.solve(penalty), penalty }
        }
        Link::Logit => {
            let penalty = penalty.map_or_else(|| tune_logistic(x, y, weights, is_log, run), Ok)?;
            Head { affine: logistic(x, y, Some(weights), penalty, run)?, penalty }
        }
    };
    ensure!(head.affine.is_finite(), Diverged, "the representation is not finite; lower the learning rate");
    Ok(head)
}

/// The penalty for the `path` of `y` on `x`.
///
/// In a log, features and errors with the lag-one correlations `a` and `b` make a slope's variance `(1 + ab) / (1 − ab)` times
/// that among independent rows (Bartlett's formula), and the penalty grows with it.
pub fn tune_ridge(path: &RidgePath, x: &Matrix, y: &Matrix, is_log: bool) -> f64 {
    let penalty = path.tuned_penalty();
    if !is_log {
        return penalty;
    }
    let mut errors = path.solve(penalty).apply(x);
    errors.add_scaled(-1.0, y);
    let both = lag_one_correlation(x) * lag_one_correlation(&errors);
    penalty * ((1.0 + both) / (1.0 - both)).min(x.rows() as f64)
}

/// That of all columns together, and at least 0.
fn lag_one_correlation(values: &Matrix) -> f64 {
    let mean = mean_row(values, None);
    let scatter: f64 = values.iter_rows().map(|row| f64::from(squared_distance(row, &mean))).sum();
    let steps = values.iter_rows().zip(values.iter_rows().skip(1));
    let squared_steps: f64 = steps.map(|(before, after)| f64::from(squared_distance(before, after))).sum();
    (1.0 - 0.5 * squared_steps / scatter).max(0.0)
}

/// The penalty with the least cross-validated log loss against the probabilities `y`. In a log, each fold is a stretch of
/// each class.
fn tune_logistic(x: &Matrix, y: &Matrix, weights: &[f32], is_log: bool, run: &Run) -> Result<f64> {
    let mut random = run.random("head");
    let rows = random.sample(x.rows(), TUNING_ROWS);
    let y = y.take_rows(&rows);
    let weights: Vec<_> = rows.iter().map(|&row| weights[row]).collect();
    let target = Target::of_codes(y.columns(), y.iter_rows().map(|row| argmax(row) as u32));
    let path = LogisticPath::new(&x.take_rows(&rows), Some(&weights))?;
    let unit = path.spread() * f64::from(weights.iter().sum::<f32>()) / rows.len() as f64;
    if rows.len() < 2 * target.outputs() {
        return Ok(UNTUNED * unit);
    }
    let places = is_log.then(|| places_within_classes(&y, &rows));
    let held_out = folds(&target, None, places.as_deref(), FOLDS, &mut random);
    let mut best = (f32::INFINITY, UNTUNED);
    let mut starts = vec![None; held_out.len()];
    for multiple in PENALTIES {
        let fits = map_blocks(held_out.len(), 1, |fold| -> Result<(Matrix, f32)> {
            let mut kept = weights.clone();
            let held = &held_out[fold.start];
            held.iter().for_each(|&row| kept[row] = 0.0);
            let solution = path.solve(&y, Some(&kept), multiple * unit, starts[fold.start].as_ref(), run)?;
            let mut scores = path.scores(&solution);
            let loss = |&row: &usize| {
                let agreement = dot(scores.row(row), y.row(row));
                weights[row] * (softmax(scores.row_mut(row)) - agreement)
            };
            let loss = held.iter().map(loss).sum();
            Ok((solution, loss))
        });
        let fits = fits.into_iter().collect::<Result<Vec<_>>>()?;
        let loss: f32 = fits.iter().map(|(_, loss)| loss).sum();
        if loss > 1.05 * best.0 {
            break;
        } else if loss < best.0 {
            best = (loss, multiple);
        }
        starts = fits.into_iter().map(|(solution, _)| Some(solution)).collect();
    }
    Ok(best.1 * unit)
}

/// For each row of `y`, the share of its likeliest class that comes before it, by the rows' `positions` in their table.
fn places_within_classes(y: &Matrix, positions: &[usize]) -> Vec<f64> {
    let mut rows: Vec<(usize, usize)> = y.iter_rows().map(argmax).zip(0..).collect();
    rows.sort_by_key(|&(class, row)| (class, positions[row]));
    let mut places = vec![0.0; rows.len()];
    for class in rows.chunk_by(|a, b| a.0 == b.0) {
        for (rank, &(_, row)) in class.iter().enumerate() {
            places[row] = (rank as f64 + 0.5) / class.len() as f64;
        }
    }
    places
}
