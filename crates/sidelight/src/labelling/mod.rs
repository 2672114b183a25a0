//! Which rows to label.
//!
//! A sample of the table is placed in the space that its inputs and side data define (`space`). With labels, a model says where it
//! is in doubt (`guidance`). The rows are then those that leave a Gaussian process with the least variance there.

mod agreement;
mod guidance;
mod learning_curve;
mod plan;
mod pool;
mod space;

pub use agreement::Agreement;
pub use learning_curve::{CurveScores, LearningCurve, Payoff};
pub use plan::{LabelPoint, RowLearner, RowOptions, RowPlan};

use std::collections::HashSet;

use self::guidance::Guidance;
use self::pool::Pool;
use crate::fit::Dataset;
use crate::linear::{Design, Points};
use crate::{Result, Run};

/// Chooses the `k` unlabelled rows whose labels would teach a model most about the whole table.
///
/// The doubt about a row counts by its [weight](Dataset::sample_weight), and a row of weight 0 is never chosen.
///
/// ```
/// use sidelight::{RowData, RowOptions, Run, Table, select_rows};
///
/// // Three kinds of machine, of which one is rare: a row of each is chosen.
/// let kind = |row: usize| usize::from(row >= 100) + usize::from(row >= 190);
/// let readings: Vec<f64> = (0..200).map(|row| 10.0 * kind(row) as f64 + (row as f64).sin()).collect();
/// let readings = Table::from_f64(readings, 200, 1)?;
///
/// let plan = select_rows(&RowData::new(&readings), 3, &RowOptions::default(), &Run::new())?;
/// assert!((0..3).all(|wanted| plan.rows.iter().any(|&row| kind(row) == wanted)));
/// # Ok::<(), sidelight::Error>(())
/// ```
pub fn select_rows(data: &Dataset<'_>, k: usize, options: &RowOptions, run: &Run) -> Result<RowPlan> {
    options.check(k)?;
    let asked: HashSet<usize> = options.asked.iter().copied().collect();
    let counted = data.check_lengths().map(|()| data.counted_rows())?;
    let is_free = |row: usize| !data.is_labelled(row) && !asked.contains(&row);
    let is_free: Vec<bool> = match &counted {
        Some(rows) => rows.iter().copied().map(is_free).collect(),
        None => (0..data.inputs.rows()).map(is_free).collect(),
    };
    // Row ids serve only updates, and a model without tasks would refuse one that two tasks share.
    let mut plan =
        data.row_id(None).counted(|data| run.install(|| choose(data, &is_free, k, options, run)))?;
    if let Some(counted) = counted {
        plan.rows = plan.rows.iter().map(|&row| counted[row]).collect();
    }
    Ok(plan)
}

/// The same among rows that all have a weight above 0. A row can be chosen only if it `is_free`.
fn choose(
    data: &Dataset<'_>,
    is_free: &[bool],
    k: usize,
    options: &RowOptions,
    run: &Run,
) -> Result<RowPlan> {
    plan::check_enough_rows(is_free, k)?;
    let at_random = (options.random_share * k as f64).round() as usize;
    let pool = Pool::draw(data, is_free, k, at_random, run)?;
    let mut space = space::of_rows(data, &pool, options.pretrained(), run)?;
    let guidance = Guidance::of(data, &pool.rows, options, run)?;
    let mut importance = pool.weights(data);
    if let Some(guidance) = &guidance {
        space = guidance.extend(space);
        guidance.weigh(&mut importance);
    }
    let known = [&pool.labelled[..], &pool.at_random].concat();
    let design = Design {
        points: &Points::of(&space, run)?,
        representative: pool.representative,
        importance: Some(&importance),
        known: &known,
        strata: pool.strata(data),
    };
    let choice = design.choose(k - at_random, &mut run.random("design"), run)?;
    let chosen = [&choice.points[..], &pool.at_random].concat();
    let point = |(k, &uncertainty): (usize, &f64)| LabelPoint {
        k,
        uncertainty,
        expected_loss: guidance.as_ref().and_then(|own| own.expected_loss(choice.variances[0], uncertainty)),
    };
    Ok(RowPlan {
        rows: chosen.iter().map(|&point| pool.rows[point]).collect(),
        shares: design.shares(&[&chosen[..], &pool.labelled].concat())[..k].to_vec(),
        at_random,
        curve: choice.variances.iter().enumerate().map(point).collect(),
    })
}
