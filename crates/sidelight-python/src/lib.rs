//! Python bindings: convert, release the GIL, call. `python/sidelight/_native.pyi` gives their types.

mod answers;
mod assess;
mod assignments;
mod combinations;
mod dataset;
mod distinct;
mod embeddings;
mod errors;
mod fit;
mod inputs;
mod job;
mod json;
mod labelling;
mod learner;
mod model;
mod module;
mod shards;

mod targets;
mod tasks;
mod values;

use pyo3::prelude::*;

#[pymodule(name = "_native", module = "sidelight")]
mod native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        answers::{
            check, decide_at_precision, decide_by_costs, evaluate, explain, explain_signals, explain_words,
            importances, novelty, predict, predict_interval, predict_set, suspect_labels,
        },
        assess::{assess, in_natural_order, model_report, report, write_report},
        assignments::Assignments,
        combinations::{combine_columns, join_id, split_ids, split_tasks},
        distinct::{distinct_cells, distinct_objects},
        embeddings::{embed, embeddings_made},
        fit::{fit, parse_encoder, parse_pattern},
        labelling::select_rows,
        model::{Model, load, model_from_bytes},
        shards::{
            Passes, join_unseen, merge_found, pass_on_bucket, pass_on_part, sample_unseen, serve_unseen,
        },
        targets::{export_targets, fit_targets, save_targets, targets_report, update_targets},
        tasks::{discrepancy, select_tasks},
        values::{
            check_column_type, find_names, input_names, matches_any, name_key, read_numbers, spell, value_key,
        },
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const LABEL_NAMES: [&str; 3] = sidelight::unstable::LABEL_NAMES;

    #[pymodule_init]
    fn init(_module: &Bound<'_, PyModule>) -> PyResult<()> {
        sidelight::unstable::restore_estimators_with(crate::learner::PythonLearner::restore);
        Ok(())
    }

    /// Runs the command line, and returns its exit status.
    #[pyfunction]
    fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| sidelight_cli::run(arguments))
    }
}
