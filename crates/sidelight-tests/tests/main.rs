//! The Rust tests of the workspace, in one binary. They are a crate of their own so that no other crate is compiled a
//! second time for its tests, and so that they need not be optimised.

mod allocator;
mod covariance;
mod support;

// The library's modules, through `sidelight::internals`.
mod assess;
mod data;
mod encoder;
mod features;
mod likelihood;
mod search;
mod side;
mod store;
mod tasks;

mod layout;
mod models;

// The other crates.
mod command;
mod lab;
