//! Generated data and published experiments.
