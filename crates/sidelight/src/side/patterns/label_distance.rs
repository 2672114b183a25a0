//! Label-distance: the main loss charges each mistake by its cost, `Σ_j softmax(ψ(s))_j · cost[y, j]`.
//!
//! That expected cost is flat where the model is sure and wrong, so a little of the ordinary loss stays.

use crate::data::Target;
use crate::linear::{dot, softmax};
use crate::matrix::Matrix;
use crate::net::{Loss, Targets};
use crate::side::geometry::add_scaled;
use crate::side::options::kinds::LabelDistance;
use crate::{Error, Result, ensure};

/// The weight of the expected cost, where the ordinary loss has 1.
const DEFAULT_WEIGHT: f64 = 10.0;

/// The cost of each mistake, scaled to a mean of 1.
pub struct Costs {
    /// `[true class, predicted class]`.
    matrix: Matrix,
    /// The expected cost's share of the loss.
    share: f32,
    probabilities: Vec<f32>,
    own: Vec<f32>,
}

impl Costs {
    /// Puts the costs in the order of `classes`, which if empty are named by position.
    pub fn new(
        options: &LabelDistance,
        weight: Option<f64>,
        target: &Target,
        classes: &[String],
    ) -> Result<Self> {
        let Some(count) = target.classes() else {
            return Err(Error::Options("label-distance is for classes; for numbers leave it out".into()));
        };
        let name = |class: usize| classes.get(class).cloned().unwrap_or_else(|| class.to_string());
        let names: Vec<String> = (0..count).map(name).collect();
        let mut matrix =
            if options.costs.is_empty() { path_lengths(options, &names)? } else { ordered(options, &names)? };
        for (class, row) in matrix.iter_rows_mut().enumerate() {
            let right = row[class];
            row.iter_mut().for_each(|cost| *cost -= right);
        }
        let mean = matrix.values().iter().sum::<f64>() / (count * (count - 1)) as f64;
        ensure!(
            mean > 0.0 && matrix.values().iter().all(|&cost| cost >= 0.0),
            Options,
            "label-distance: no mistake may cost less than the right answer, and some must cost more; \
             give costs, not similarities, with 0 on the diagonal"
        );
        matrix.scale(mean.recip());
        let weight = weight.unwrap_or(DEFAULT_WEIGHT);
        let share = (weight / (1.0 + weight)) as f32;
        Ok(Self { matrix: matrix.cast(), share, probabilities: vec![0.0; count], own: vec![0.0; count] })
    }

    /// As [`Loss::evaluate`], for the mixture of `ordinary` and the expected cost.
    pub fn evaluate(
        &mut self,
        ordinary: Loss,
        scores: &Matrix,
        targets: Targets<'_>,
        rows: &[usize],
        weight: f32,
        gradient: &mut Matrix,
    ) -> f32 {
        let Self { matrix, share, probabilities, own } = self;
        let mut total = ordinary.evaluate(scores, targets, rows, None, weight * (1.0 - *share), gradient);
        let scale = weight * *share / rows.len() as f32;
        for ((scores, slopes), &row) in scores.iter_rows().zip(gradient.iter_rows_mut()).zip(rows) {
            match targets {
                Targets::Classes(codes) => own.copy_from_slice(matrix.row(codes[row] as usize)),
                Targets::Values(soft) => {
                    own.fill(0.0);
                    let classes = matrix.iter_rows().zip(&soft[row * scores.len()..]);
                    classes.for_each(|(costs, &chance)| add_scaled(own, chance, costs));
                }
            }
            probabilities.copy_from_slice(scores);
            softmax(probabilities);
            let expected = dot(probabilities, own);
            for ((slope, chance), cost) in slopes.iter_mut().zip(&*probabilities).zip(&*own) {
                *slope += scale * chance * (cost - expected);
            }
            total += scale * expected;
        }
        total
    }
}

/// The user's matrix, in the order of `names`.
fn ordered(options: &LabelDistance, names: &[String]) -> Result<Matrix<f64>> {
    let listed: Vec<String> = options.classes.iter().map(ToString::to_string).collect();
    let listed = if listed.is_empty() { names } else { &listed };
    let count = listed.len();
    let rows = options.costs.len();
    let columns = options.costs.iter().map(Vec::len).find(|&length| length != count).unwrap_or(count);
    ensure!(
        (rows, columns) == (count, count),
        Options,
        "label-distance: costs is {rows} × {columns} but there are {count} classes; give a row and a \
         column for each class, in sorted order or in the order of the option classes"
    );
    let position = |name: &String| {
        let missing = || Error::Options(format!("label-distance: the option classes lacks {name:?}; add it"));
        listed.iter().position(|listed| listed == name).ok_or_else(missing)
    };
    let positions = names.iter().map(position).collect::<Result<Vec<_>>>()?;
    Ok(Matrix::from_fn(names.len(), names.len(), |i, j| options.costs[positions[i]][positions[j]]))
}

/// The edges between each two classes, where nodes without a parent hang from one root.
fn path_lengths(options: &LabelDistance, names: &[String]) -> Result<Matrix<f64>> {
    let tree = &options.hierarchy;
    let lineage = |name: &String| {
        ensure!(
            tree.contains_key(name),
            Options,
            "label-distance: class {name:?} has no parent in hierarchy; add it"
        );
        let parent = |node: &String| tree.get(node).map(ToString::to_string);
        let mut line: Vec<String> =
            std::iter::successors(Some(name.clone()), parent).take(tree.len() + 2).collect();
        let ends = line.len() <= tree.len() + 1;
        ensure!(
            ends,
            Options,
            "label-distance: the ancestors of {name:?} form a loop; make hierarchy a tree"
        );
        line.reverse();
        Ok(line)
    };
    let lines = names.iter().map(lineage).collect::<Result<Vec<_>>>()?;
    Ok(Matrix::from_fn(names.len(), names.len(), |i, j| {
        let shared = lines[i].iter().zip(&lines[j]).take_while(|(a, b)| a == b).count();
        (lines[i].len() + lines[j].len() - 2 * shared) as f64
    }))
}
