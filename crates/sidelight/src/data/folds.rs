//! Cuts the labelled rows into folds that respect classes, groups and time.

use super::Target;
use crate::data::MISSING;
use crate::random::Random;

/// At most `count` non-empty sets of labelled rows, which together hold each of them once.
///
/// Rows that share a code in `groups` stay together. With `time`, each fold is one stretch of it (a
/// group counts at its first time), and without groups, rows of one time stay together unless they are most rows.
/// With neither, each class, or each range of numbers, is dealt evenly.
pub fn folds(
    target: &Target,
    groups: Option<&[u32]>,
    time: Option<&[f64]>,
    count: usize,
    random: &mut Random,
) -> Vec<Vec<usize>> {
    let rows = target.labelled();
    let count = count.clamp(1, rows.len().max(1));
    let mut folds = if groups.is_none() && time.is_none() {
        stratified(rows, target, count, random)
    } else {
        let mut units = units(rows, groups, time);
        random.shuffle(&mut units);
        match time {
            Some(time) => in_order_of_time(units, time, count),
            None => of_equal_size(units, count),
        }
    };
    folds.retain(|fold| !fold.is_empty());
    folds.iter_mut().for_each(|fold| fold.sort_unstable());
    folds
}

/// Deals the `rows` in the order of their labels.
fn stratified(mut rows: Vec<usize>, target: &Target, count: usize, random: &mut Random) -> Vec<Vec<usize>> {
    random.shuffle(&mut rows);
    rows.sort_by(|&a, &b| target.label(a).total_cmp(&target.label(b)));
    if target.classes().is_none() {
        // Otherwise the first fold would get the least number of every round.
        rows.chunks_mut(count).for_each(|round| random.shuffle(round));
    }
    (0..count).map(|fold| rows.iter().skip(fold).step_by(count).copied().collect()).collect()
}

/// The sets of `rows` that stay together.
fn units(mut rows: Vec<usize>, groups: Option<&[u32]>, time: Option<&[f64]>) -> Vec<Vec<usize>> {
    if let (None, Some(time)) = (groups, time) {
        let mut by_time = rows.clone();
        by_time.sort_by(|&a, &b| time[a].total_cmp(&time[b]));
        let moments = by_time.chunk_by(|&a, &b| time[a] == time[b]);
        if moments.clone().all(|moment| 2 * moment.len() <= rows.len()) {
            return moments.map(<[usize]>::to_vec).collect();
        }
    }
    let group = |row: usize| groups.map_or(MISSING, |groups| groups[row]);
    rows.sort_by_key(|&row| group(row));
    rows.chunk_by(|&a, &b| group(a) == group(b) && group(a) != MISSING).map(<[usize]>::to_vec).collect()
}

fn in_order_of_time(units: Vec<Vec<usize>>, time: &[f64], count: usize) -> Vec<Vec<usize>> {
    let total: usize = units.iter().map(Vec::len).sum();
    let start = |unit: &[usize]| unit.iter().map(|&row| time[row]).fold(f64::INFINITY, f64::min);
    let mut timed: Vec<(f64, Vec<usize>)> = units.into_iter().map(|unit| (start(&unit), unit)).collect();
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut folds = vec![Vec::new(); count];
    let mut earlier = 0;
    for (_, unit) in timed {
        let middle = earlier + unit.len() / 2;
        earlier += unit.len();
        folds[middle * count / total].extend(unit);
    }
    folds
}

/// Each unit joins the smallest fold, the largest unit first.
fn of_equal_size(mut units: Vec<Vec<usize>>, count: usize) -> Vec<Vec<usize>> {
    units.sort_by_key(|unit| std::cmp::Reverse(unit.len()));
    let mut folds = vec![Vec::new(); count];
    for unit in units {
        if let Some(smallest) = folds.iter_mut().min_by_key(|fold| fold.len()) {
            smallest.extend(unit);
        }
    }
    folds
}
