//! The table reader and writer, and the command as users run it.

mod passes;
mod reading;
mod reading_properties;
mod support;
mod writing;
