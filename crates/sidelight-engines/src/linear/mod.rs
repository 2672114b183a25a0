//! Products, factorisations and the methods that have a closed form or a convex solver.

mod affine;
mod calibration;
mod factor;
mod graph;
mod groups;
mod kernel;
mod kmeans;
mod logistic;
mod moments;
mod neighbours;
mod process;
mod product;
mod ridge;
mod sparse;
mod spectrum;
mod variances;

pub use affine::Affine;
pub use calibration::{argmax, fit_inverse_temperature, softmax, softmax_rows};
pub use factor::{Cholesky, Eigen};
pub use graph::{Diffusion, NEGLIGIBLE_MASS, NeighbourGraph};
pub use groups::{groups_within_kinds, kernel_centres, nearby_groups};
pub use kernel::{Kernel, KernelFeatures, default_gamma, rbf, squared_distances};
pub use kmeans::{Clusters, kmeans};
pub use logistic::{LogisticPath, logistic, minimise};
pub use moments::{Moments, column_means, cross_product};
pub use neighbours::{Neighbours, nearest, neighbours};
pub use process::{Process, ProcessInputs, SmoothPart};
pub use product::{blocks, dot, map_blocks, product, product_into, squared_distance};
pub use ridge::{RidgePath, ridge};
pub use sparse::MixedRows;
pub use spectrum::{Spectrum, principal_components};
pub use variances::{FeatureGroup, VariancePrior, kernel_variances, relevances};
