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
use crate::model::{FittedModel, Serving};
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

/// The model that `fit` makes without the odd labels. It lists them first among its [suspects](FittedModel::suspect_labels).
pub fn fit_without_odd_labels(
    data: &Dataset<'_>,
    options: &Options,
    run: &Run,
    fit: impl FnOnce(&Dataset<'_>) -> Result<FittedModel>,
) -> Result<FittedModel> {
    without_odd_labels(data, options, run, |kept| {
        let mut model = fit(kept)?;
        let is_odd = |&row: &usize| data.is_labelled(row) && !kept.is_labelled(row);
        let rows: Vec<usize> = (0..data.inputs.rows()).filter(is_odd).collect();
        if rows.is_empty() || model.out_of_fold().is_none() {
            return Ok(model);
        }
        let quiet = run.silenced();
        let inputs = data.inputs.take_rows(&rows);
        let task = data.task.map(|task| task.take_rows(&rows));
        let exposure = options.has_exposure.then(|| vec![1.0; rows.len()]);
        let serving =
            Serving::new(&model, &inputs, task.as_ref(), &quiet)?.with_exposure(exposure.as_deref())?;
        let predicted = serving.predict(&quiet)?;
        let set_aside = rows.into_iter().zip(predicted.numbers().unwrap_or_default().iter().copied());
        model.change_out_of_fold(|own| own.set_aside = set_aside.collect());
        Ok(model)
    })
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
