//! Fixed views of signals: maps from a recording of any length to features, which are fitted without labels.

mod bands;
mod filters;
mod places;
mod scaling;
mod series;
mod summaries;
mod views;

pub use bands::{hann, segment_starts, within_band};
pub use filters::{Filters, RAMPS, Ramps, TAPS};
pub use places::triangle;
pub use scaling::FeatureScale;
pub use series::{ChannelScale, Signal, resampled};
pub use summaries::{quantile_rank, stretches};
pub use views::{Extractor, SignalViews, View, ViewKind};
