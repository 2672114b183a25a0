//! Far labels whose rows all lie at one end of some feature. Typos strike rows at random, so these are no typos.
//!
//! If `k` of `m` far labels are in the outer share `q` of the rows, chance does that with a probability of at most `C(m, k) · qᵏ`.

use statrs::function::factorial::ln_binomial;

use super::Screen;
use crate::matrix::Matrix;

/// The most that typos are believed by chance, among all the thresholds that are tried.
const FALSE_ALARMS: f64 = 0.02;

/// For each suspect, the median offset of the far labels past the best threshold, if its row is past that too; otherwise 0.
/// The first `features` are those of the suspects, which have these `labels`, and the others are those of regular rows.
pub fn by_threshold(features: &Matrix, labels: &[f64], screen: &Screen) -> Vec<f64> {
    let far: Vec<usize> = (0..labels.len()).filter(|&row| screen.is_far(labels[row])).collect();
    let ends = (0..features.columns()).flat_map(|feature| [(feature, 1.0), (feature, -1.0)]);
    let best = ends.filter_map(|(feature, sign)| {
        let values: Vec<f32> = features.iter_rows().map(|row| sign * row[feature]).collect();
        outermost(&far, &values, labels.len())
    });
    let tried = (2 * features.columns() * far.len().saturating_sub(1)) as f64;
    let best = best
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .filter(|(log_chance, _)| log_chance.exp() * tried < FALSE_ALARMS);

    let mut expected = vec![0.0; labels.len()];
    let Some((_, mut rows)) = best else { return expected };
    rows.sort_by(|&a, &b| screen.distance(labels[a]).total_cmp(&screen.distance(labels[b])));
    let median = labels[rows[(rows.len() - 1) / 2]] - screen.centre;
    rows.into_iter().for_each(|row| expected[row] = median);
    expected
}

/// Those two or more of the `far` rows whose `values` are the least likely to be so high, and the logarithm of that chance.
fn outermost(far: &[usize], values: &[f32], suspects: usize) -> Option<(f64, Vec<usize>)> {
    let mut regular = values[suspects..].to_vec();
    regular.sort_unstable_by(|a, b| b.total_cmp(a));
    let mut rows = far.to_vec();
    rows.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    let log_chance = |count: usize| {
        let as_high = regular.partition_point(|&value| value >= values[rows[count - 1]]) + count;
        let share = as_high as f64 / (regular.len() + far.len()) as f64;
        ln_binomial(far.len() as u64, count as u64) + count as f64 * share.ln()
    };
    let (least, count) =
        (2..=rows.len()).map(|count| (log_chance(count), count)).min_by(|a, b| a.0.total_cmp(&b.0))?;
    rows.truncate(count);
    Some((least, rows))
}
