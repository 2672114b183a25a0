//! Python bindings: convert, release the GIL, call.
