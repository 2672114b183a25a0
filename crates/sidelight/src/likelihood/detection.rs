//! Precision, recall and F1, and the class that a scoring favours.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Scoring, Target};
use crate::linear::{argmax, softmax_rows};
use crate::matrix::Matrix;

/// `hits / (share · labelled + (1 − share) · predicted)`. That is `F_β` with `share = β² / (1 + β²)`.
#[derive(Clone, Copy)]
pub struct Ratio(f64);

impl Ratio {
    pub const PRECISION: Self = Self(0.0);
    pub const F1: Self = Self(0.5);
    pub const RECALL: Self = Self(1.0);

    /// What decisions maximise under this `scoring`. Recall alone would give every row one class, and precision nearly none,
    /// so they stand for `F_2` and `F_0.5`.
    fn aim_of(scoring: Scoring) -> Option<Self> {
        match scoring {
            Scoring::Precision => Some(Self(0.2)),
            Scoring::F1 => Some(Self::F1),
            Scoring::Recall => Some(Self(0.8)),
            _ => None,
        }
    }

    fn denominator(self, labelled: f64, predicted: f64) -> f64 {
        self.0 * labelled + (1.0 - self.0) * predicted
    }

    /// The calibrated probability from which a `class` is best given: `1 − share` times the best value (Lipton et al., 2014).
    /// That is far steadier than the threshold at which these rows happen to reach it.
    fn threshold(self, class: usize, probabilities: &Matrix, target: &Target, weights: &[f32]) -> f64 {
        let mut order: Vec<usize> = (0..target.rows()).collect();
        order.sort_by(|&a, &b| probabilities[(b, class)].total_cmp(&probabilities[(a, class)]));
        let hit = |row: usize| f64::from(weights[row]) * f64::from(target.class(row) == class);
        let labelled: f64 = order.iter().map(|&row| hit(row)).sum();
        let (mut hits, mut predicted, mut best) = (0.0, f64::MIN_POSITIVE, 0f64);
        for row in order {
            hits += hit(row);
            predicted += f64::from(weights[row]);
            best = best.max(hits / self.denominator(labelled, predicted));
        }
        (1.0 - self.0) * if best > 0.0 { best } else { 1.0 }
    }
}

/// The second of two classes, or all of more.
pub fn scored_classes(classes: usize) -> Range<usize> {
    usize::from(classes == 2)..classes
}

/// Each row's term is the mean `ratio` of the classes that are labelled or predicted, plus the row's influence on it.
pub fn ratio_terms(ratio: Ratio, probabilities: &Matrix, target: &Target, weights: &[f64]) -> Vec<f64> {
    let predicted: Vec<usize> = probabilities.iter_rows().map(argmax).collect();
    let total: f64 = weights.iter().sum();
    // For each class: its share of the hits, of the labels and of the predictions.
    let mut shares = vec![[0.0; 3]; probabilities.columns()];
    for (row, weight) in weights.iter().enumerate() {
        shares[predicted[row]][0] += f64::from(predicted[row] == target.class(row)) * weight / total;
        shares[target.class(row)][1] += weight / total;
        shares[predicted[row]][2] += weight / total;
    }
    let scored = scored_classes(shares.len());
    let present = scored.clone().filter(|&class| shares[class][1] + shares[class][2] > 0.0).count().max(1);
    let denominator = |class: usize| ratio.denominator(shares[class][1], shares[class][2]);
    let value = |class: usize| shares[class][0] / denominator(class).max(f64::MIN_POSITIVE);
    let sum: f64 = scored.clone().map(value).sum();
    let term = |(row, &given): (usize, &usize)| {
        let label = target.class(row);
        let influence = |class: usize| {
            let own = ratio.denominator(f64::from(class == label), f64::from(class == given));
            (f64::from(class == label && class == given) - value(class) * own) / denominator(class)
        };
        let touched = [Some(label), (given != label).then_some(given)].into_iter().flatten();
        let counted = touched.filter(|class| scored.contains(class) && denominator(*class) > 0.0);
        (sum + counted.map(influence).sum::<f64>()) / present as f64
    };
    predicted.iter().enumerate().map(term).collect()
}

/// How a scoring moves the choice of a class. The probabilities stay as they are.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Favours {
    /// The scoring to which held-out rows are to tune them; automatic if there is nothing to tune.
    pub tuned_to: Scoring,
    /// The class that is given has the greatest sum of this and its logit.
    pub offsets: Vec<f32>,
}

impl Favours {
    /// Those that the classes' `shares` imply; `None` if the `scoring` favours the most probable class.
    pub fn of_shares(scoring: Scoring, shares: &[f64]) -> Option<Self> {
        let aim = Ratio::aim_of(scoring);
        // Balanced accuracy takes the whole prior away. Until they are tuned, the others go part of that way.
        let strength = aim.map(|aim| aim.0).or((scoring == Scoring::BalancedAccuracy).then_some(1.0))?;
        // A class that has no label yet is not favoured.
        let offset = |&share: &f64| if share > 0.0 { (-strength * share.ln()) as f32 } else { 0.0 };
        let tuned_to = if aim.is_some() { scoring } else { Scoring::Auto };
        Some(Self { tuned_to, offsets: shares.iter().map(offset).collect() })
    }

    /// Those that suit held-out rows with these `logits`.
    pub fn of_held_out(scoring: Scoring, logits: &Matrix, target: &Target, weights: &[f32]) -> Option<Self> {
        let Some(aim) = Ratio::aim_of(scoring) else {
            let shares = || target.mean(weights).into_iter().map(f64::from).collect::<Vec<_>>();
            return (scoring == Scoring::BalancedAccuracy)
                .then(|| Self::of_shares(scoring, &shares()))
                .flatten();
        };
        let probabilities = softmax_rows(logits.clone());
        let mut thresholds: Vec<f64> = scored_classes(logits.columns())
            .map(|class| aim.threshold(class, &probabilities, target, weights))
            .collect();
        if let [second] = thresholds[..] {
            thresholds.insert(0, 1.0 - second);
        }
        Some(Self { tuned_to: scoring, offsets: thresholds.iter().map(|own| -own.ln() as f32).collect() })
    }

    /// The `logits`, moved so that the greatest of each row is that of the class to give.
    pub fn apply(&self, logits: &Matrix) -> Matrix {
        let mut moved = logits.clone();
        moved.add_to_rows(&self.offsets);
        moved
    }
}
