//! The table reader and writer, and the command as users run it.

mod reading;
mod reading_properties;
mod support;
mod writing;
