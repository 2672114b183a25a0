//! Products, factorisations and the methods that have a closed form or a convex solver.

mod factor;
mod product;

pub use factor::{Cholesky, Eigen};
pub use product::{blocks, dot, product, product_into, squared_distance};
