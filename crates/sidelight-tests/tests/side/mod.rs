//! Side-information patterns and procedures.

mod beliefs;
mod closed_forms;
mod gradients;
mod options;
mod procedures;
mod refusals;
mod slack;
mod world;
