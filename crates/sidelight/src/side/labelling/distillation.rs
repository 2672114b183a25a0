//! Generalised distillation (Lopez-Paz et al. 2016): a teacher that sees the side data labels the rows.
//!
//! A labelled row gets the label of a teacher that never saw it; otherwise the teacher would only
//! repeat the label, noise included.

use super::{MadeLabels, Space};
use crate::data::{Target, folds};
use crate::likelihood::Link;
use crate::linear::{Affine, LogisticPath, RidgePath, argmax, softmax_rows};
use crate::matrix::Matrix;
use crate::side::kinds::Distillation;
use crate::side::tuned_head::{HeadRows, fit_head};
use crate::side::{MainLoss, move_towards};
use crate::{Result, Run};

const FOLDS: usize = 10;
/// The most that a row's best score leads its second, as a root mean square, at the default temperature.
const DEFAULT_LEAD: f32 = 2.5;

/// A linear teacher: ridge regression under the squared loss, and otherwise logistic.
pub struct Teacher {
    /// What it sees.
    pub space: Space,
    options: Distillation,
    loss: MainLoss,
}

impl Teacher {
    /// A teacher on `space`.
    pub fn new(space: Space, options: &Distillation, loss: MainLoss) -> Self {
        Self { space, options: options.clone(), loss }
    }

    /// Learns from the rows whose weight is positive, and labels all rows.
    pub fn label(&self, target: &Target, weights: &[f32], run: &Run) -> Result<MadeLabels> {
        let rows: Vec<usize> = (0..target.rows()).filter(|&row| weights[row] > 0.0).collect();
        let y = target.dense(&rows);
        let weights: Vec<_> = rows.iter().map(|&row| weights[row]).collect();
        let features = self.space.points.take_rows(&rows);

        let squared = self.loss.link(target.likelihood()) == Link::Identity;
        let (head, held_out) = if squared {
            let path = RidgePath::new(&features, &y, Some(&weights))?;
            let penalty = path.tuned_penalty();
            (path.solve(penalty), path.leave_one_out(penalty))
        } else {
            cross_fit_logistic(&features, &target.take_rows(&rows), &y, &weights, run)?
        };
        let mut labels = head.apply(&self.space.points);
        for (&row, held) in rows.iter().zip(held_out.iter_rows()) {
            labels.row_mut(row).copy_from_slice(held);
        }
        if !squared {
            let temperature =
                self.options.temperature.map_or_else(|| softening(&labels), |given| given as f32);
            labels.scale(temperature.recip());
            labels = softmax_rows(labels);
        }
        let own_share = 1.0 - self.options.imitation as f32;
        for (&row, own) in rows.iter().zip(y.iter_rows()) {
            move_towards(labels.row_mut(row), own_share, own);
        }
        Ok(MadeLabels::known(labels))
    }
}

/// The temperature at which a sure teacher's probabilities still show how far a row is from the border.
fn softening(scores: &Matrix) -> f32 {
    let lead = |row: &[f32]| {
        let best = argmax(row);
        let others = row.iter().enumerate().filter(|&(class, _)| class != best);
        row[best] - others.fold(f32::NEG_INFINITY, |second, (_, &score)| second.max(score))
    };
    let squares: f64 = scores.iter_rows().map(|row| f64::from(lead(row)).powi(2)).sum();
    ((squares / scores.rows() as f64).sqrt() as f32 / DEFAULT_LEAD).max(1.0)
}

/// The head fitted on all rows, and each row's scores from a head fitted without its fold.
fn cross_fit_logistic(
    x: &Matrix,
    target: &Target,
    y: &Matrix,
    weights: &[f32],
    run: &Run,
) -> Result<(Affine, Matrix)> {
    let head = fit_head(&HeadRows { x, y, weights, is_log: false }, Link::Logit, None, run)?;
    let mut held_out = head.affine.apply(x);
    // With so few labels that a fold would take a whole class away, a row's own teacher is the better guide.
    if x.rows() >= 2 * target.outputs() {
        let path = LogisticPath::new(x, Some(weights))?;
        for fold in folds(target, None, None, FOLDS, &mut run.random("teacher's folds")) {
            let mut kept = weights.to_vec();
            fold.iter().for_each(|&row| kept[row] = 0.0);
            let scores = path.scores(&path.solve(y, Some(&kept), head.penalty, None, run)?);
            fold.iter().for_each(|&row| held_out.row_mut(row).copy_from_slice(scores.row(row)));
        }
    }
    Ok((head.affine, held_out))
}
