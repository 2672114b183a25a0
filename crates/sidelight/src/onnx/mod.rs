//! Builds ONNX graphs. It knows nothing of what they compute.

pub mod graph;
pub mod proto;
