//! Finds a column of labels among the inputs of tasks that are to be compared. It would set the tasks that have
//! labels apart from all others.

use crate::features::Preprocessor;
use crate::matrix::Matrix;
use crate::{Result, ensure};

/// A column with one of these names, in any letter case, is no input unless the user names it as one.
pub const LABEL_NAMES: [&str; 3] = ["label", "labels", "target"];
/// The standard errors by which empty tasks must outnumber those that gaps at random would leave.
const BEYOND_CHANCE: f64 = 3.0;

/// Refuses a column that is empty in `fewest` or more of these tasks' features, unless that is chance.
pub(super) fn check_no_labels(inputs: &Preprocessor, tasks: &[&Matrix], fewest: usize) -> Result<()> {
    for (column, (code, span)) in inputs.codes.iter().zip(inputs.spans()).enumerate() {
        let Some(share) = code.missing_share().map(f64::from).filter(|&share| share >= 1e-4) else {
            continue;
        };
        let is_gap = |row: &[f32]| row[span.end - 1] > 0.0;
        let empty = tasks.iter().filter(|rows| rows.iter_rows().all(is_gap)).count();
        let chances = || tasks.iter().map(|rows| share.powf(rows.rows() as f64));
        let spread = chances().map(|chance| chance * (1.0 - chance)).sum::<f64>().sqrt();
        let name = || inputs.names().map_or(column.to_string(), |names| format!("{:?}", names[column]));
        ensure!(
            empty < fewest.max(1) || empty as f64 <= chances().sum::<f64>() + BEYOND_CHANCE * spread,
            Input,
            "column {} is empty in whole tasks, as a column of labels would be; name the features (--features), \
             or if it holds the labels, say so (--label)",
            name()
        );
    }
    Ok(())
}
