//! Options in, model out; and the searches behind "auto".

pub mod side;
pub mod tasks;
