//! Products, factorisations and the methods that have a closed form or a convex solver.

mod affine;
mod calibration;
mod factor;
mod head;
mod kernel;
mod kmeans;
mod logistic;
mod moments;
mod neighbours;
mod product;
mod ridge;
mod scoring;
mod spectrum;

pub use affine::Affine;
pub use calibration::{argmax, fit_sharpness, fit_sharpness_beside, softmax, softmax_rows};
pub use factor::{Cholesky, Eigen};
pub use head::{Head, fit_head, tune_logistic};
pub use kernel::{KernelFeatures, default_gamma, rbf, squared_distances};
pub use kmeans::{Clusters, kmeans};
pub use logistic::{LogisticPath, logistic, minimise};
pub use moments::{Moments, column_means, cross_product};
pub use neighbours::{Neighbours, nearest, neighbours};
pub use product::{blocks, dot, map_blocks, product, product_into, squared_distance};
pub use ridge::{RidgePath, ridge};
pub use scoring::Scoring;
pub use spectrum::{Spectrum, principal_components};
