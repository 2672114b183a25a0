//! A linear head on fixed features, converged and with its penalty tuned on the labelled rows.

use crate::data::{Target, folds};
use crate::linear::{Affine, LogisticPath, RidgePath, argmax, dot, logistic, map_blocks, softmax};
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

/// Fits logistic or ridge regression to the labelled rows of `features`. `weights` is by row, for all rows.
///
/// With no `penalty`, ridge takes [the likely one](RidgePath::likely_penalty), and logistic regression the
/// one with the least cross-validated log loss.
pub fn fit_head(
    features: &Matrix,
    target: &Target,
    weights: Option<&[f32]>,
    penalty: Option<f64>,
    run: &Run,
) -> Result<Head> {
    let mut rows = target.labelled();
    rows.retain(|&row| weights.is_none_or(|weights| weights[row] > 0.0));
    ensure!(!rows.is_empty(), Input, "no labelled row has a positive weight; give at least one");
    let (x, y) = (features.take_rows(&rows), target.dense(&rows));
    let weights: Vec<f32> = rows.iter().map(|&row| weights.map_or(1.0, |weights| weights[row])).collect();
    let diverged = "the representation is not finite; lower the learning rate";
    ensure!(x.is_finite(), Diverged, "{diverged}");
    let head = if let Target::Numbers(_) = target {
        let path = RidgePath::new(&x, &y, Some(&weights))?;
        let penalty = penalty.unwrap_or_else(|| path.tuned_penalty());
        Head { affine: path.solve(penalty), penalty }
    } else {
        let penalty = penalty.map_or_else(|| tune_logistic(&x, &y, &weights, run), Ok)?;
        Head { affine: logistic(&x, &y, Some(&weights), penalty, run)?, penalty }
    };
    ensure!(head.affine.is_finite(), Diverged, "{diverged}");
    Ok(head)
}

/// The penalty with the least cross-validated log loss against the probabilities `y`.
pub fn tune_logistic(x: &Matrix, y: &Matrix, weights: &[f32], run: &Run) -> Result<f64> {
    let mut random = run.random("head");
    let rows = random.sample(x.rows(), TUNING_ROWS);
    let (y, weights) = (y.take_rows(&rows), rows.iter().map(|&row| weights[row]).collect::<Vec<_>>());
    let target =
        Target::Classes { codes: y.iter_rows().map(|row| argmax(row) as u32).collect(), count: y.columns() };
    let path = LogisticPath::new(&x.take_rows(&rows), Some(&weights))?;
    let unit = path.spread() * f64::from(weights.iter().sum::<f32>()) / rows.len() as f64;
    if rows.len() < 2 * target.outputs() {
        return Ok(UNTUNED * unit);
    }
    let held_out = folds(&target, None, None, FOLDS, &mut random);
    let (mut best, mut starts) = ((f32::INFINITY, UNTUNED), vec![None; held_out.len()]);
    for multiple in PENALTIES {
        let fits = map_blocks(held_out.len(), 1, |fold| -> Result<(Matrix, f32)> {
            let (mut kept, held) = (weights.clone(), &held_out[fold.start]);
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
