//! Whether a column of dates stands still. New dates are expected to differ from the fit's, so no test of shares sees that.

use super::ColumnProfile;
use super::difference::{Change, Finding, MIN_SHIFT, percent};
use crate::data::cell::{DAY, spell_days};
use crate::data::limits::GROUP_ROWS;
use crate::features::{Scale, Times};

/// The fewest rows with one moment, and how many times as many they are as any other moment has, or had in the fit. A
/// batch that is stamped all at once may be a few times larger than another.
const MIN_ROWS: f64 = 20.0;
const TIED_RATIO: f64 = 4.0;
/// So many moments have one time of day by chance once in 500 tables, even if there are only two such times.
const MIN_MOMENTS: usize = 10;

/// Each different one of the `values` with its rows, the commonest first. Each comes with its own rows.
pub fn commonest(values: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let mut values = values.to_vec();
    values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let joined = |same: &[(f64, f64)]| (same[0].0, same.iter().map(|one| one.1).sum::<f64>());
    let mut distinct: Vec<(f64, f64)> = values.chunk_by(|a, b| a.0 == b.0).map(joined).collect();
    distinct.sort_by(|a, b| b.1.total_cmp(&a.1));
    distinct
}

/// Given some `sampled` dates, each with its copies. The fit had the first of these numbers of `rows`, and they stand for the second.
pub fn stopped_clock(
    scale: Scale<'_>,
    old: &ColumnProfile,
    sampled: &[(f64, f64)],
    rows: [f64; 2],
) -> Option<Finding> {
    let Scale::Time(times) = scale else { return None };
    one_moment(times, old, sampled, rows).or_else(|| one_time_of_day(times, sampled))
}

fn one_moment(
    times: Times,
    old: &ColumnProfile,
    sampled: &[(f64, f64)],
    [old_rows, rows]: [f64; 2],
) -> Option<Finding> {
    let piles = commonest(sampled);
    let &(moment, tied) = piles.first()?;
    let share = tied / sampled.iter().map(|one| one.1).sum::<f64>();
    let tied_in_fit = old.most_tied?;
    // Where only days are recorded, or rows come in batches, the latest rows all have one moment.
    let may_be_one_batch = (moment > times.last && !times.has_hours)
        || (moment >= times.last && tied_in_fit >= 2.0 * GROUP_ROWS as f64);
    let is_pile = share >= MIN_SHIFT.max(TIED_RATIO * tied_in_fit / old_rows)
        && share * rows >= MIN_ROWS.max(TIED_RATIO * tied_in_fit)
        && piles.get(1).is_none_or(|next| tied >= TIED_RATIO * next.1);
    (is_pile && !may_be_one_batch).then(|| {
        let words = format!(
            "{} of its values are {}; its clock may have stopped",
            percent(share),
            spell_days(moment)
        );
        (Change::StoppedClock, share, words)
    })
}

fn one_time_of_day(times: Times, sampled: &[(f64, f64)]) -> Option<Finding> {
    let mut seconds: Vec<i64> = sampled.iter().map(|one| (one.0 * DAY).round() as i64).collect();
    seconds.sort_unstable();
    seconds.dedup();
    let is_stuck =
        seconds.len() >= MIN_MOMENTS && seconds.iter().all(|second| (second - seconds[0]) % DAY as i64 == 0);
    let words = "all its values have one time of day, which those in training had not; the times may have been cut off";
    (times.has_hours && is_stuck).then(|| (Change::StoppedClock, 1.0, words.into()))
}
