//! The compact coding, in which the models of tasks are fitted and stored. It halves their size for two classes.
//!
//! | Labels | Scores of a row | Targets |
//! |---|---|---|
//! | Numbers | 1 | The number |
//! | Two classes | 1: the second class's, where the first has 0 | −1 or 1 |
//! | More classes | One for each | One-hot |

use super::{Family, Link, Target};
use crate::linear::{Affine, argmax};
use crate::matrix::Matrix;

/// The number of scores for a row.
pub fn width(likelihood: Family) -> usize {
    if likelihood.classes() == Some(2) { 1 } else { likelihood.outputs() }
}

/// The targets of these `labels`, none of which is missing.
pub fn targets(likelihood: Family, labels: &[f32]) -> Matrix {
    let mut targets = Matrix::zeros(labels.len(), width(likelihood));
    for (row, &label) in targets.iter_rows_mut().zip(labels) {
        match likelihood.classes() {
            Some(_) => write_class(row, label as usize),
            None => row[0] = label,
        }
    }
    targets
}

/// The inverse of [`targets`].
pub fn labels(likelihood: Family, targets: &Matrix) -> Target {
    let labels = match likelihood.classes() {
        Some(_) => targets.iter_rows().map(|row| class_of(row) as f32).collect(),
        None => targets.values().to_vec(),
    };
    Target::new(likelihood, labels)
}

/// Writes the targets of one row of this `class`.
pub fn write_class(targets: &mut [f32], class: usize) {
    if let [sign] = targets {
        *sign = if class == 1 { 1.0 } else { -1.0 };
    } else {
        targets.fill(0.0);
        targets[class] = 1.0;
    }
}

/// The class that one row of targets or scores favours.
pub fn class_of(scores: &[f32]) -> usize {
    if let [score] = scores { usize::from(*score > 0.0) } else { argmax(scores) }
}

/// Targets of classes, with a column for each.
pub fn one_hot(targets: &Matrix) -> Matrix {
    let mut classes = Matrix::zeros(targets.rows(), targets.columns().max(2));
    for (class, row) in classes.iter_rows_mut().zip(targets.iter_rows()) {
        class[class_of(row)] = 1.0;
    }
    classes
}

/// The compact form of a `head` that has an output for each class. Two outputs become the second less the first.
pub fn head(head: &Affine) -> Affine {
    let difference = Affine::new(Matrix::new(2, 1, vec![-1.0, 1.0]), vec![0.0]);
    if head.outputs() == 2 { head.then(&difference) } else { head.clone() }
}

/// The `targets` less the means that the `scores` give under this `link`. That is minus the gradient of the loss.
pub fn residuals(targets: &Matrix, scores: &Matrix, link: Link) -> Matrix {
    let has_two_classes = link == Link::Logit && scores.columns() == 1;
    if has_two_classes {
        return Matrix::from_fn(scores.rows(), 1, |row, _| {
            let mut probabilities = [0.0, scores[(row, 0)]];
            link.invert(&mut probabilities);
            class_of(targets.row(row)) as f32 - probabilities[1]
        });
    }
    let means = link.means(scores.clone());
    Matrix::from_fn(scores.rows(), scores.columns(), |row, score| targets[(row, score)] - means[(row, score)])
}
