//! The level of a small task's numbers, which is taken off before its rows join groups that tasks share.
//!
//! Otherwise it would be averaged with the levels of the other tasks in those groups.

use super::grouped_rows::Pooled;
use crate::Result;
use crate::matrix::Matrix;

/// A label is wild if it is this many times further from its level than nine in ten are: 8σ under a normal law.
const WILD: f32 = 5.0;

/// Subtracts from the labels, in the first column of each task's `sizes[task]` rows, their mean residual. Returns
/// what each row lost.
pub(super) fn subtract_levels(values: &mut Matrix, sizes: &[usize], pooled: Pooled<'_>) -> Result<Vec<f32>> {
    let labels = values.take_columns(&[0]).into_values();
    let predicted = pooled(&values.view().column_range(1..values.columns()).to_matrix())?;
    let residuals: Vec<f32> = labels.iter().zip(predicted.values()).map(|(label, own)| label - own).collect();
    // How the levels go with the inputs is lost, so they should vary little. A wild label can make the pooled model
    // worse at that than none.
    let spread = |numbers: &[f32]| {
        let means = task_means(numbers, sizes);
        quantile(&means, 0.75) - quantile(&means, 0.25)
    };
    let numbers = if spread(&residuals) <= spread(&labels) { residuals } else { labels };
    let mut levels = task_means(&numbers, sizes);

    // In a task with a wild label each row is its own level, so that a correction leaves no trace in shared groups.
    let distances: Vec<f32> =
        numbers.iter().zip(&levels).map(|(number, level)| (number - level).abs()).collect();
    let in_company = sizes.iter().flat_map(|&size| std::iter::repeat_n(size > 1, size));
    let usual: Vec<f32> =
        distances.iter().zip(in_company).filter_map(|(&distance, has)| has.then_some(distance)).collect();
    // The labels were scaled to a spread of 1, which stands in where these are too few to judge by.
    let (limit, mut start) = (WILD * quantile(&usual, 0.9).min(1.0), 0);
    for &size in sizes {
        let rows = start..start + size;
        if distances[rows.clone()].iter().any(|&distance| distance > limit) {
            levels[rows.clone()].copy_from_slice(&numbers[rows]);
        }
        start += size;
    }
    values.iter_rows_mut().zip(&levels).for_each(|(row, level)| row[0] -= level);
    Ok(levels)
}

/// For each number, the mean of its task's.
fn task_means(mut numbers: &[f32], sizes: &[usize]) -> Vec<f32> {
    let of_task = |&size: &usize| {
        let own = numbers.split_off(..size).unwrap_or_default();
        std::iter::repeat_n(own.iter().sum::<f32>() / size as f32, size)
    };
    sizes.iter().flat_map(of_task).collect()
}

/// 0 if there are no numbers.
fn quantile(numbers: &[f32], share: f32) -> f32 {
    let mut sorted = numbers.to_vec();
    sorted.sort_by(f32::total_cmp);
    sorted.get((share * sorted.len() as f32) as usize).copied().unwrap_or(0.0)
}
