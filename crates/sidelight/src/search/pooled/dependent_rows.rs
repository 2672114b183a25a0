//! Notes in a side model's problem which rows are copies, and whether they are a log.

use std::borrow::Cow;

use super::Options;
use crate::data::Table;
use crate::search::dependence::{Copies, OrderedRows};
use crate::search::split::representative;
use crate::side::{CopiedRow, Problem};
use crate::tasks::LearnerKind;

/// `problem` with its [`copies`](Problem::copies) and its [`reach`](Problem::reach). `reads_order` says whether a pattern
/// pairs each row with the next.
pub fn with_dependence(
    mut problem: Problem<'static>,
    options: &Options,
    reads_order: bool,
) -> Problem<'static> {
    let rows: Vec<usize> = (0..problem.rows()).filter(|&row| problem.weight(row) > 0.0).collect();
    let copies = note_copies(&mut problem, &rows, options.learner, reads_order);
    let episodes = problem.sequence.as_ref().map_or(1, |episodes| episodes.levels().len());
    let is_open = problem.groups.is_none() && problem.time.is_none() && episodes <= 1;
    if let Some(labels) = problem.target.as_deref().filter(|_| is_open) {
        let places: Vec<f64> = (0..problem.rows()).map(|row| row as f64).collect();
        let side = problem.side.as_deref();
        problem.reach =
            OrderedRows { features: &problem.features, labels, side, places: &places, tasks: None }
                .reach(&rows, copies.as_ref());
    }
    problem
}

/// Finds the copies among these `rows` of `problem`, notes them in it, and merges their weights.
pub fn note_copies(
    problem: &mut Problem<'static>,
    rows: &[usize],
    learner: LearnerKind,
    reads_order: bool,
) -> Option<Copies> {
    let sparse = problem.sparse.as_ref().map(|sparse| &sparse.matrix);
    let copies = Copies::find(&problem.features, sparse, problem.target.as_deref(), rows)?;
    let note = |row: usize| CopiedRow { set: copies.sets[row], weight: problem.weight(row) };
    problem.copies = Some((0..problem.rows()).map(note).collect());
    // A caller's estimator gets the caller's rows, and may take no weights.
    if learner != LearnerKind::Foreign {
        merge(problem, &copies, reads_order);
    }
    Some(copies)
}

/// Gives one row of each set the weight of all. Every loss stays the same, but a learner that tunes itself by leaving a row
/// out, or by the likelihood of independent rows, no longer finds that a row predicts its copy.
///
/// A copy keeps its weight in the side losses if its side data differs, or if a pattern needs it in its place.
fn merge(problem: &mut Problem<'static>, copies: &Copies, reads_order: bool) {
    let mut weights: Vec<f32> = (0..problem.rows()).map(|row| problem.weight(row)).collect();
    let mut of_labels: Vec<f32> = (0..problem.rows()).map(|row| problem.label_weight(row)).collect();
    for set in copies.among(0..problem.rows()) {
        let labelled: Vec<usize> = set.iter().copied().filter(|&row| of_labels[row] > 0.0).collect();
        let groups = problem.groups.as_deref().or(problem.sequence.as_deref());
        let kept = representative(
            if labelled.is_empty() { &set } else { &labelled },
            groups.map(|groups| groups.codes()),
            problem.time.as_deref(),
        );
        for &row in set.iter().filter(|&&row| row != kept) {
            of_labels[kept] += std::mem::take(&mut of_labels[row]);
            let has_same_group = groups.is_none_or(|groups| groups.codes()[row] == groups.codes()[kept]);
            let has_same_side = problem.side.as_deref().is_none_or(|side| are_equal(side, row, kept));
            if has_same_group && has_same_side && !reads_order {
                weights[kept] += std::mem::take(&mut weights[row]);
            }
        }
    }
    let factor = |row: usize| match problem.label_weight(row) > 0.0 {
        true => of_labels[row] / weights[row].max(f32::MIN_POSITIVE),
        false => problem.label_weights.as_ref().map_or(1.0, |factors| factors[row]),
    };
    problem.label_weights = Some((0..weights.len()).map(factor).collect());
    problem.weights = Some(Cow::Owned(weights));
}

fn are_equal(side: &Table<'_>, a: usize, b: usize) -> bool {
    (0..side.columns()).all(|column| match side.categories(column) {
        Some(levels) => levels.codes()[a] == levels.codes()[b],
        None => side.number(a, column).to_bits() == side.number(b, column).to_bits(),
    })
}
