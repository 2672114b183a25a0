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
    let mut rows = target.labelled();
    let mut folds = vec![Vec::new(); count.clamp(1, rows.len().max(1))];
    let (total, count) = (rows.len(), folds.len());
    if groups.is_none() && time.is_none() {
        random.shuffle(&mut rows);
        match target {
            Target::Classes { codes, .. } => rows.sort_by_key(|&row| codes[row]),
            Target::Numbers(values) => {
                rows.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
                rows.chunks_mut(count).for_each(|alike| random.shuffle(alike));
            }
        }
        rows.into_iter().enumerate().for_each(|(place, row)| folds[place % count].push(row));
    } else {
        let group = |row: usize| groups.map_or(MISSING, |groups| groups[row]);
        rows.sort_by_key(|&row| group(row));
        let mut units: Vec<&[usize]> =
            rows.chunk_by(|&a, &b| group(a) == group(b) && group(a) != MISSING).collect();
        let mut by_time = rows.clone();
        if let (None, Some(time)) = (groups, time) {
            by_time.sort_by(|&a, &b| time[a].total_cmp(&time[b]));
            let moments: Vec<&[usize]> = by_time.chunk_by(|&a, &b| time[a] == time[b]).collect();
            if moments.iter().all(|moment| 2 * moment.len() <= total) {
                units = moments;
            }
        }
        random.shuffle(&mut units);
        if let Some(time) = time {
            let first = |unit: &[usize]| unit.iter().map(|&row| time[row]).fold(f64::INFINITY, f64::min);
            let mut timed: Vec<_> = units.into_iter().map(|unit| (first(unit), unit)).collect();
            timed.sort_by(|a, b| a.0.total_cmp(&b.0));
            let mut done = 0;
            for (_, unit) in timed {
                folds[(done + unit.len() / 2) * count / total].extend(unit);
                done += unit.len();
            }
        } else {
            units.sort_by_key(|unit| std::cmp::Reverse(unit.len()));
            for unit in units {
                folds.iter_mut().min_by_key(|fold| fold.len()).into_iter().for_each(|fold| fold.extend(unit));
            }
        }
    }
    folds.retain(|fold| !fold.is_empty());
    folds.iter_mut().for_each(|fold| fold.sort_unstable());
    folds
}
