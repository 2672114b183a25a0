//! Options in, model out; and the searches behind "auto".

pub mod search;
pub mod side;
pub mod tasks;
