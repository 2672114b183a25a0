//! Losses of a batch of outputs, with their gradients.

use serde::{Deserialize, Serialize};

use crate::MISSING;
use crate::matrix::Matrix;
use crate::simd::{Instructions, exp_negative};

/// A score this far below the best has probability 0, so that no gradient is subnormal.
const NEGLIGIBLE: f32 = -25.0;

/// The loss `ℓ(o, t)` of one row's outputs `o`. A class counts as its one-hot vector.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// `−Σ_j t_j · ln softmax(o)_j`.
    Softmax,
    /// `Σ_y t_y · max_j ([j ≠ y] + o_j − o_y)`: Crammer and Singer's, and for two classes the usual one.
    Hinge,
    /// `½ Σ_j (o_j − t_j)²`.
    Squared,
}

/// What each row of a data set should give.
#[derive(Debug, Clone, Copy)]
pub enum Targets<'a> {
    /// A class, or [`MISSING`].
    Classes(&'a [u32]),
    /// As many numbers as there are outputs, row by row: probabilities, or values to match. NaN is
    /// a gap. Squared error skips just the gap; the other losses skip its row.
    Values(&'a [f32]),
}

impl<'a> From<&'a Matrix> for Targets<'a> {
    fn from(values: &'a Matrix) -> Self {
        Self::Values(values.values())
    }
}

impl Loss {
    /// `scale · Σ_i weight_i · ℓ(o_i, t_i) / n`, over the `n` rows that have a target.
    ///
    /// Row `i` of `outputs` belongs to row `rows[i]` of `targets` and `weights`. `gradient` takes
    /// the shape of `outputs` and is overwritten.
    pub fn evaluate(
        self,
        outputs: &Matrix,
        targets: Targets<'_>,
        rows: &[usize],
        weights: Option<&[f32]>,
        scale: f32,
        gradient: &mut Matrix,
    ) -> f32 {
        let width = outputs.columns();
        assert_eq!(outputs.rows(), rows.len(), "each row of outputs needs its row of the data");
        gradient.resize(rows.len(), width);
        let known = |row: usize| match targets {
            Targets::Classes(codes) => codes[row] != MISSING,
            Targets::Values(values) => {
                let mut gaps = values[row * width..][..width].iter().map(|value| value.is_nan());
                if self == Self::Squared { gaps.any(|gap| !gap) } else { gaps.all(|gap| !gap) }
            }
        };
        let share = scale / rows.iter().filter(|&&row| known(row)).count().max(1) as f32;
        if self == Self::Softmax {
            exponentials(outputs, gradient);
        }
        let mut total = 0.0;
        for ((output, slope), &row) in outputs.iter_rows().zip(gradient.iter_rows_mut()).zip(rows) {
            if !known(row) {
                slope.fill(0.0);
                continue;
            }
            let factor = share * weights.map_or(1.0, |weights| weights[row]);
            total += factor
                * match targets {
                    Targets::Classes(codes) => self.of_class(output, codes[row] as usize, slope),
                    Targets::Values(values) => self.of_values(output, &values[row * width..][..width], slope),
                };
            slope.iter_mut().for_each(|slope| *slope *= factor);
        }
        total
    }

    fn of_class(self, output: &[f32], class: usize, slope: &mut [f32]) -> f32 {
        match self {
            Self::Softmax => {
                let log_sum = softmax(output, slope);
                slope[class] -= 1.0;
                log_sum - output[class]
            }
            Self::Hinge => {
                slope.fill(0.0);
                hinge(output, class, 1.0, slope)
            }
            Self::Squared => {
                slope.copy_from_slice(output);
                slope[class] -= 1.0;
                0.5 * slope.iter().map(|error| error * error).sum::<f32>()
            }
        }
    }

    fn of_values(self, output: &[f32], target: &[f32], slope: &mut [f32]) -> f32 {
        match self {
            Self::Softmax => {
                let (log_sum, mass) = (softmax(output, slope), target.iter().sum::<f32>());
                slope.iter_mut().zip(target).for_each(|(slope, target)| *slope = mass * *slope - target);
                output.iter().zip(target).map(|(output, target)| target * (log_sum - output)).sum()
            }
            Self::Hinge => {
                slope.fill(0.0);
                let classes = target.iter().enumerate().filter(|&(_, &share)| share != 0.0);
                classes.map(|(class, &share)| hinge(output, class, share, slope)).sum()
            }
            Self::Squared => {
                for ((slope, output), target) in slope.iter_mut().zip(output).zip(target) {
                    *slope = if target.is_nan() { 0.0 } else { output - target };
                }
                0.5 * crate::linear::dot(slope, slope)
            }
        }
    }
}

fn best_of(scores: &[f32]) -> f32 {
    scores.iter().fold(f32::NEG_INFINITY, |best, &score| if score > best { score } else { best })
}

/// Writes `exp` of each score less its row's best. Rows are short, so one loop takes them all.
fn exponentials(scores: &Matrix, out: &mut Matrix) {
    for (scores, out) in scores.iter_rows().zip(out.iter_rows_mut()) {
        let best = best_of(scores);
        out.iter_mut().zip(scores).for_each(|(out, score)| *out = score - best);
    }
    Instructions::best().compile(
        #[inline(always)]
        || {
            for value in out.values_mut() {
                // Multiplying keeps a NaN.
                let kept = if *value < NEGLIGIBLE { 0.0 } else { 1.0 + 0.0 * *value };
                *value = kept * exp_negative(*value);
            }
        },
    );
}

/// Turns one row's [`exponentials`] into `softmax(scores)`, and returns `ln Σ exp(scores)`.
fn softmax(scores: &[f32], probabilities: &mut [f32]) -> f32 {
    let sum: f32 = probabilities.iter().sum();
    probabilities.iter_mut().for_each(|probability| *probability /= sum);
    best_of(scores) + sum.ln()
}

/// `share` times the hinge loss for `class`, whose gradient is added to `slope`.
fn hinge(scores: &[f32], class: usize, share: f32, slope: &mut [f32]) -> f32 {
    let (mut rival, mut worst) = (class, 0.0);
    for (other, score) in scores.iter().enumerate() {
        let violation = f32::from(other != class) + (score - scores[class]);
        if violation > worst || violation.is_nan() {
            (rival, worst) = (other, violation);
        }
    }
    slope[rival] += share;
    slope[class] -= share;
    share * worst
}
