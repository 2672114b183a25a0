use proptest::prelude::*;

use crate::support::seeded;
use sidelight::internals::data::{Categories, ContentSample, MISSING, Table, Target, folds};

use sidelight_engines::random::Random;

#[test]
fn ids_stay_as_typed_and_sort_naturally() {
    let ids = Categories::from_text(["10", "007", "b", "7", "9", "a"].map(Some));
    assert_eq!(ids.levels(), ["007", "7", "9", "10", "a", "b"]);
    let large = Categories::from_integers([i64::MAX, i64::MAX - 1].map(Some));
    assert_eq!(large.codes(), [1, 0]);
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_content_sample_is_the_same_however_the_rows_are_cut_or_ordered(
        cells in prop::collection::vec((prop::option::of(0..4u8), prop::option::of(0..3u8)), 2..60),
        cut in 0.0..1.0,
        seed: u64,
    ) {
        let sample = |rows: &[usize]| {
            let numbers: Vec<f64> = rows.iter().map(|&row| cells[row].0.map_or(f64::NAN, f64::from)).collect();
            let names = Categories::from_integers(rows.iter().map(|&row| cells[row].1.map(i64::from)));
            // A reader takes a column with no values for one of numbers.
            let names = if names.levels().is_empty() { vec![f64::NAN; rows.len()].into() } else { names.into() };
            let table = Table::from_columns([("number", numbers.into()), ("name", names)]).unwrap();
            ContentSample::of(&table, None, None, None, 6)
        };
        let rows_of = |sample: &ContentSample| -> Vec<_> {
            let (table, number) = (&sample.rows.inputs, |value: f64| Some(value as u8).filter(|_| !value.is_nan()));
            let name = |row| table.categories(1).and_then(|names| names.get(row)?.parse::<u8>().ok());
            (0..table.rows()).map(|row| ((number(table.number(row, 0)), name(row)), sample.copies[row])).collect()
        };
        let order = Random::new(seed).permutation(cells.len());
        let (first, second) = order.split_at((cut * order.len() as f64) as usize);
        let (mut merged, whole) = (sample(first), rows_of(&sample(&(0..cells.len()).collect::<Vec<_>>())));
        merged.merge(&sample(second)).unwrap();
        prop_assert_eq!(rows_of(&merged), whole.clone());
        prop_assert!(whole.iter().all(|(row, copies)| cells.iter().filter(|own| *own == row).count() as u64 == *copies));
    }

    #[test]
    fn folds_hold_each_label_once_and_never_split_a_group(
        rows in prop::collection::vec((prop::option::of(0..3u32), 0..12u32), 1..80),
        count in 1..8usize,
        timed: bool,
    ) {
        let (codes, groups): (Vec<u32>, Vec<u32>) = rows.iter().map(|&(class, group)| (class.unwrap_or(MISSING), group)).unzip();
        let (target, time) = (Target::of_codes(3, codes), (0..rows.len()).map(|row| row as f64).collect::<Vec<_>>());
        let folds = folds(&target, Some(&groups), timed.then_some(&time[..]), count, &mut Random::new(0));
        let mut all = folds.concat();
        all.sort_unstable();
        prop_assert_eq!(all, target.labelled());
        for group in 0..12 {
            prop_assert!(folds.iter().filter(|fold| fold.iter().any(|&row| groups[row] == group)).count() <= 1);
        }
    }
}

#[test]
fn folds_deal_classes_evenly_or_follow_time() {
    let target = Target::of_codes(2, (0..40).map(|row| u32::from(row < 5)));
    for fold in folds(&target, None, None, 5, &mut Random::new(0)) {
        assert_eq!((fold.len(), fold.iter().filter(|&&row| row < 5).count()), (8, 1));
    }
    let time: Vec<f64> = (0..40).map(|row| -f64::from(row)).collect();
    let stretches = folds(&target, None, Some(&time), 2, &mut Random::new(0));
    assert_eq!(stretches, [(20..40).collect::<Vec<_>>(), (0..20).collect()]);
    let sizes = |rows_a_day: u32| {
        let days: Vec<f64> = (0..40).map(|row| f64::from(row / rows_a_day)).collect();
        folds(&target, None, Some(&days), 2, &mut Random::new(0)).iter().map(Vec::len).collect::<Vec<_>>()
    };
    assert_eq!([sizes(7), sizes(30)], [[21, 19], [20, 20]]);
}
