//! Fitted models through the public interface: the search, the assessment and the file.

mod assess;
mod bad_input;
mod file;
mod fixtures;
mod fuzz;
mod labelling;
mod passes;
mod search;
mod study;
mod tasks;
