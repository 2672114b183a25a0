//! What labelling more tasks would bring.

use crate::fit::{Dataset, Goal, RowChoice, Sampler, SelectOptions, TaskCounts};
use crate::search::Options;
use crate::tasks::{BudgetPoint, MAX_SOURCES};
use crate::{Result, Run};

/// What as many labelled tasks again would bring, each with as many labels as a source has now.
pub fn budget(
    data: &Dataset<'_>,
    counts: &TaskCounts,
    fitted: &Sampler,
    options: &Options,
    run: &Run,
) -> Result<Vec<BudgetPoint>> {
    let labels = counts.tasks_and_labels().1;
    let sources = fitted.wanted.sources;
    let k = sources.clamp(10, 100).min(fitted.size.tasks - sources).min(MAX_SOURCES - sources);
    if k == 0 {
        return Ok(Vec::new());
    }
    let select = SelectOptions {
        labels_per_task: labels.div_ceil(fitted.size.labelled_tasks),
        labelled: fitted.wanted.sources().to_vec(),
        discrepancy: options.discrepancy.clone(),
        rows: RowChoice::Random,
        ..SelectOptions::default()
    };
    let data = &data.labels(None).side(None);
    let sampler =
        Sampler::with_reader(&TaskCounts::of(data)?, Goal::Select(k, select), fitted.reader.clone())?;
    Ok(sampler.fit_shared(sampler.sample(data, 0)?, run)?.curve())
}
