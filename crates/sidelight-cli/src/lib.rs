//! The `sidelight` command.
