//! How well several people agree on the rows that they both labelled.
//!
//! Krippendorff's alpha is `1 − observed / expected`: the mean difference between two labels of one row, over that between any
//! two labels. Classes differ by 1 or 0, and numbers by their squared distance. It allows any number of people for each row.

use std::collections::{BTreeMap, HashMap};

use crate::data::Labels;

/// The agreement on the rows that have two labels or more.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Agreement {
    /// Their number.
    pub rows: usize,
    /// Those whose labels are not all the same.
    pub disputed: usize,
    /// 1 is full agreement, and 0 that of chance. It is `None` if all their labels are the same.
    pub alpha: Option<f64>,
}

impl Agreement {
    /// Of these `labels`, each of which one person gave to the row at the same place in `rows`. `None` if no row has two.
    pub fn of(labels: &Labels, rows: &[usize]) -> Option<Self> {
        let mut by_row = BTreeMap::<usize, Vec<usize>>::new();
        for (place, &row) in rows.iter().enumerate() {
            by_row.entry(row).or_default().push(place);
        }
        let shared: Vec<Vec<usize>> = by_row.into_values().filter(|places| places.len() > 1).collect();
        if shared.is_empty() {
            return None;
        }
        let is_disputed =
            |places: &&Vec<usize>| places.iter().any(|&place| !labels.are_same(places[0], place));
        let all = shared.concat();
        let observed: f64 = shared.iter().map(|places| differences(labels, places)).sum();
        Some(Self {
            rows: shared.len(),
            disputed: shared.iter().filter(is_disputed).count(),
            alpha: is_disputed(&&all).then(|| 1.0 - observed / differences(labels, &all)),
        })
    }
}

/// The sum, over the labels at these `places`, of each one's mean difference from the others.
fn differences(labels: &Labels, places: &[usize]) -> f64 {
    let count = places.len() as f64;
    let over_pairs = match labels {
        Labels::Classes(classes) => {
            let mut counts = HashMap::<u32, usize>::new();
            for &place in places {
                *counts.entry(classes.codes()[place]).or_default() += 1;
            }
            count * count - counts.values().map(|own| own * own).sum::<usize>() as f64
        }
        Labels::Numbers(numbers) => {
            let mean = places.iter().map(|&place| numbers[place]).sum::<f64>() / count;
            2.0 * count * places.iter().map(|&place| (numbers[place] - mean).powi(2)).sum::<f64>()
        }
    };
    over_pairs / (count - 1.0)
}
