//! Scores of how well probabilities put rows in order. Each row's term is the score plus the row's influence on it.

use super::detection::scored_classes;
use crate::matrix::Matrix;

/// DeLong's placements: each row's term is the AUC plus its influence on it.
///
/// Each class is set against the rest. A row's placement is the share of the other side that it is rightly ordered with.
pub fn auc_terms(probabilities: &Matrix, classes: &[u32], weights: &[f64]) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    let mut terms = vec![0.0; classes.len()];
    let mut curves = 0.0;
    for class in 0..probabilities.columns() {
        // 1 for a row of this class, and 0 for the rest.
        let side = |row: usize| usize::from(classes[row] as usize == class);
        let weights_by_side = |rows: &[usize]| {
            let mut sums = [0.0; 2];
            rows.iter().for_each(|&row| sums[side(row)] += weights[row]);
            sums
        };
        let mut order: Vec<usize> = (0..classes.len()).collect();
        order.sort_by(|&a, &b| probabilities[(a, class)].total_cmp(&probabilities[(b, class)]));
        let totals = weights_by_side(&order);
        if totals.contains(&0.0) {
            continue;
        }
        let mut below = [0.0; 2];
        let mut placements = vec![0.0; classes.len()];
        let mut auc = 0.0;
        for tied in order.chunk_by(|&a, &b| probabilities[(a, class)] == probabilities[(b, class)]) {
            let of_tied = weights_by_side(tied);
            let share_below = |side: usize| (below[side] + 0.5 * of_tied[side]) / totals[side];
            let placement = [1.0 - share_below(1), share_below(0)];
            tied.iter().for_each(|&row| placements[row] = placement[side(row)]);
            auc += of_tied[1] * placement[1] / totals[1];
            below = [below[0] + of_tied[0], below[1] + of_tied[1]];
        }
        for (row, term) in terms.iter_mut().enumerate() {
            *term += auc + (placements[row] - auc) * total / totals[side(row)];
        }
        curves += 1.0;
    }
    terms.into_iter().map(|term| if curves > 0.0 { term / curves } else { 0.5 }).collect()
}

/// The mean, over the rows of a class, of the precision among all rows that are at least as probable.
pub fn average_precision_terms(probabilities: &Matrix, classes: &[u32], weights: &[f64]) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    let mut terms = vec![0.0; classes.len()];
    let mut curves = 0.0;
    for class in scored_classes(probabilities.columns()) {
        let is_hit = |row: usize| f64::from(classes[row] as usize == class);
        let hits_among = |rows: &[usize]| rows.iter().map(|&row| is_hit(row) * weights[row]).sum::<f64>();
        let mut order: Vec<usize> = (0..classes.len()).collect();
        let positives = hits_among(&order);
        if positives == 0.0 {
            continue;
        }
        order.sort_by(|&a, &b| probabilities[(b, class)].total_cmp(&probabilities[(a, class)]));

        // For each set of tied rows: the weight of all rows down to it, and their precision.
        let mut steps = Vec::new();
        let (mut hits, mut reached, mut average) = (0.0, f64::MIN_POSITIVE, 0.0);
        for tied in order.chunk_by(|&a, &b| probabilities[(a, class)] == probabilities[(b, class)]) {
            hits += hits_among(tied);
            reached += tied.iter().map(|&row| weights[row]).sum::<f64>();
            average += hits_among(tied) * hits / reached / positives;
            steps.push((tied, reached, hits / reached));
        }
        // A row moves the precision of each hit that is no more probable than it is.
        let (mut gain_of_hit, mut loss) = (0.0, 0.0);
        for (tied, reached, precision) in steps.into_iter().rev() {
            gain_of_hit += hits_among(tied) / reached;
            loss += hits_among(tied) * precision / reached;
            for &row in tied {
                let influence = is_hit(row) * (precision - average + gain_of_hit) - loss;
                terms[row] += average + influence * total / positives;
            }
        }
        curves += 1.0;
    }
    terms.into_iter().map(|term| term / f64::max(curves, 1.0)).collect()
}
