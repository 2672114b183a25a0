//! Flags that several commands share. They use the library's words.

mod learning;
mod parse;
mod roles;

pub use learning::Learning;
pub use roles::Roles;
