//! The rows among which the choice is made. Their number follows the budget, and not the table.

use std::collections::{HashMap, HashSet};

use super::Dataset;
use crate::linear::Strata;
use crate::tasks::task_ids;
use crate::{Result, Run};

/// The random sample has this many rows, or eight for each that is wanted. At most as many more are labelled, and as many again
/// stand for tasks that it missed.
const ROWS: usize = 5000;

pub struct Pool {
    /// Positions in the table. The fields below refer to these by their place.
    pub rows: Vec<usize>,
    /// The first this many are a random sample, in random order.
    pub representative: usize,
    pub labelled: Vec<usize>,
    /// Unlabelled ones that are drawn at random.
    pub at_random: Vec<usize>,
    /// As in [`Strata`], if there are tasks or groups.
    strata: Option<(Vec<u32>, Vec<f64>, Vec<usize>)>,
}

impl Pool {
    /// For a choice of `k` rows, of which so many are drawn `at_random`. Any row of which `is_free` is false counts as
    /// labelled, so that its near copies are passed over too.
    pub fn draw(data: &Dataset<'_>, is_free: &[bool], k: usize, at_random: usize, run: &Run) -> Result<Self> {
        let order = run.random("pool").permutation(data.inputs.rows());
        let size = ROWS.max(8 * k);
        let is_labelled = |row: usize| !is_free[row];
        let (sample, others) = order.split_at(size.min(order.len()));
        let (mut rows, labelled) = (sample.to_vec(), sample.iter().filter(|&&row| is_labelled(row)).count());
        // The sample may be nearly all labelled, or have missed the few labels.
        rows.extend(others.iter().filter(|&&row| !is_labelled(row)).take(labelled));
        rows.extend(others.iter().filter(|&&row| is_labelled(row)).take(size - labelled));
        let places = |rows: &[usize], wanted: bool| -> Vec<usize> {
            (0..rows.len()).filter(|&place| is_labelled(rows[place]) == wanted).collect()
        };
        let at_random = places(&rows, false)[..at_random].to_vec();

        data.task.iter().try_for_each(|&task| task_ids(Some(task), is_free.len()).map(drop))?;
        let strata = data.task.or(data.groups).map(|ids| {
            // The rows that have no group are one more.
            let (ids, mut positions) = (ids.unified(), HashMap::new());
            let mut position = |&code: &u32| {
                let next = positions.len() as u32;
                *positions.entry(code).or_insert(next)
            };
            let codes: Vec<u32> = ids.codes().iter().map(&mut position).collect();
            let mut shares = vec![0.0; positions.len()];
            let mut counts = vec![0; positions.len()];
            let total: f64 = (0..codes.len()).map(|row| data.weight(row)).sum();
            for (row, &code) in codes.iter().enumerate() {
                shares[code as usize] += data.weight(row) / total;
                counts[code as usize] += usize::from(is_labelled(row));
            }
            at_random.iter().for_each(|&place| counts[codes[rows[place]] as usize] += 1);
            let mut seen: HashSet<u32> = rows.iter().map(|&row| codes[row]).collect();
            rows.extend(
                others.iter().filter(|&&row| !is_labelled(row) && seen.insert(codes[row])).take(size),
            );
            (rows.iter().map(|&row| codes[row]).collect(), shares, counts)
        });
        Ok(Self { labelled: places(&rows, true), representative: sample.len(), rows, at_random, strata })
    }

    /// The weight of each of its rows, where the heaviest of the random sample has 1.
    pub fn weights(&self, data: &Dataset<'_>) -> Vec<f32> {
        let most = self.rows[..self.representative].iter().map(|&row| data.weight(row)).fold(0.0, f64::max);
        self.rows.iter().map(|&row| (data.weight(row) / most) as f32).collect()
    }

    pub fn strata(&self, data: &Dataset<'_>) -> Option<Strata<'_>> {
        let (codes, shares, counts) = self.strata.as_ref()?;
        Some(Strata { codes, shares, counts, are_predicted: data.task.is_some() })
    }
}
