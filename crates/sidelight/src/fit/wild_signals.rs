//! Labelled rows whose signal is far from all others, such as one spectrum in percent among fractions.
//!
//! Every view of such a row is far out, so under squared error its held-out errors would choose each penalty and the whole ensemble.

use crate::Run;
use crate::data::Labels;
use crate::features::{JUMP, Preprocessor};
use crate::fit::CountedRows;
use crate::linear::dot;
use crate::matrix::Matrix;
use crate::signal::{FeatureScale, SignalViews, ViewKind};

/// More than this share of the rows is a kind of its own, which a model can learn.
const MAX_SHARE: f64 = 0.05;
/// Fewer rows do not show what is usual.
const MIN_ROWS: usize = 10;

/// The rows that an empty stretch cuts off from the others, given each one's distance from the mean in standard deviations.
fn cut_off(distances: &[f32]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..distances.len()).collect();
    order.sort_by(|&a, &b| distances[b].total_cmp(&distances[a]));
    let is_gap_after = |&count: &usize| {
        let [nearest, next] = [count - 1, count].map(|place| distances[order[place]]);
        nearest > FeatureScale::LIMIT.max(JUMP as f32 * next)
    };
    let most = (MAX_SHARE * distances.len() as f64).ceil() as usize;
    order[..(1..=most).rev().find(is_gap_after).unwrap_or(0)].to_vec()
}

/// The rows with these `features` in which some signal of the `inputs` is wild, ascending.
fn wild_rows(inputs: &Preprocessor, features: &Matrix) -> Vec<usize> {
    let mut wild = Vec::new();
    for part in inputs.parts() {
        let Some(code) = part.code.as_signal() else { continue };
        for (_, span) in code.views.spans().filter(|(view, _)| view.kind == ViewKind::Steps) {
            let distance = |row: &[f32]| {
                let steps = &row[part.features.clone()][span.clone()];
                (dot(steps, steps) / SignalViews::VARIANCE as f32).sqrt()
            };
            wild.extend(cut_off(&features.iter_rows().map(distance).collect::<Vec<_>>()));
        }
    }
    wild.sort_unstable();
    wild.dedup();
    wild
}

/// Numeric `labels` without those of wild signals, if there are any. It warns of them.
///
/// A label that is past all others stays, since its signal may truly be as extreme.
pub fn without_labels_of_wild_signals(
    labels: &Labels,
    inputs: &Preprocessor,
    features: &Matrix,
    counted: &CountedRows,
    run: &Run,
) -> Option<Labels> {
    let numbers = labels.numbers().filter(|numbers| numbers.len() >= MIN_ROWS)?;
    let mut wild = wild_rows(inputs, features);
    let others = || (0..numbers.len()).filter(|row| wild.binary_search(row).is_err()).map(|row| numbers[row]);
    let usual = others().fold(f64::INFINITY, f64::min)..=others().fold(f64::NEG_INFINITY, f64::max);
    wild.retain(|&row| usual.contains(&numbers[row]));
    let &first = wild.first()?;
    let first = run.describe_row(counted.positions().map_or(first, |positions| positions[first]));
    let more = if wild.len() > 1 { format!(" and {} more", wild.len() - 1) } else { String::new() };
    run.warn(&format!(
        "the fit and its scores leave out the label in {first}{more}, whose signal is far from all others. Check its units; if it is \
         right, give trust_labels=True (--trust-labels)"
    ));
    Some(labels.hiding(|row| wild.binary_search(&row).is_ok()))
}
