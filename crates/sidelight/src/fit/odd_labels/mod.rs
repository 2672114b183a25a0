//! Numeric labels that lie far from all others.
//!
//! Under squared error, one typo decides the whole model. But so does a true wholesale order, and rightly. So a far label is
//! judged by its residual: by how much farther out it lies than its inputs lead one to expect.
//!
//! 1. A [`Screen`], from the labels alone, says which are far. Usually none is, and nothing more is done.
//! 2. The rows of those [`Suspects`] are drawn with some others, and [predicted](expected) without their own labels.
//! 3. The [verdict](OddLabels) keeps each label that a heavy tail of residuals would give. The others count as missing, and
//!    a warning names their rows.
//!
//! A label that is kept has its full weight, so that skewed labels keep their totals.

mod expected;
mod screen;
mod suspects;
mod threshold;
mod verdict;

pub use expected::explained_distance;
pub use screen::{CERTAIN_RATIO, LabelSample, Screen};
pub use suspects::Suspects;
pub use verdict::OddLabels;

use super::Dataset;
use crate::data::{Labels, check_finite};
use crate::search::Options;
use crate::{Result, Run};

/// `work` on `data` without its odd labels, unless the `options` trust them.
pub fn without_odd_labels<T>(
    data: &Dataset<'_>,
    options: &Options,
    run: &Run,
    work: impl FnOnce(&Dataset<'_>) -> Result<T>,
) -> Result<T> {
    // Held labels were judged as they came.
    if data.is_held() || options.trust_labels {
        return work(data);
    }
    let Some(screen) = screen_of(data)? else { return work(data) };
    let odd = run.install(|| Suspects::of(data, 0, screen.for_rates(options.has_exposure))?.judge(run))?;
    odd.hidden_in(data, work)
}

/// That of the labels in `data`, unless none of them is far.
fn screen_of(data: &Dataset<'_>) -> Result<Option<Screen>> {
    if data.labels.and_then(Labels::numbers).is_none() {
        return Ok(None);
    }
    data.check_lengths()?;
    let Some(Labels::Numbers(numbers)) = data.counted_labels() else { return Ok(None) };
    check_finite(&numbers)?;
    Ok(LabelSample::of(&numbers, data.task)?.screen())
}
