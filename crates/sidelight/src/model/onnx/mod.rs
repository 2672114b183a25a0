//! Export to ONNX.
