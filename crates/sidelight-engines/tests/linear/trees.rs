//! Trees against brute force.

use proptest::prelude::*;
use sidelight_engines::Run;
use sidelight_engines::layout::{ColumnKind, Layout};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;
use sidelight_engines::trees::{Bagging, Bins, Boosting, Forest, Sample, bag, boost};

use super::{assert_close, normal, seeded};

/// One tree with this many leaves, on all rows and columns.
fn one_tree(x: &Matrix, layout: &Layout, y: &Matrix, weights: &[f32], max_leaves: usize) -> Forest {
    let bins = Bins::fit(x, layout, 1);
    let sample = Sample { bins: &bins, rows: &bins.apply(x), targets: y, weights };
    let rows = x.rows();
    let how = Boosting {
        rounds: 1,
        rate: 1.0,
        max_leaves,
        min_rows: 1,
        rows,
        column_share: 1.0,
        l2: 0.0,
        softmax: false,
    };
    boost(sample, how, &mut Random::new(0), &Run::new()).unwrap()
}

fn squared_error(found: &Matrix, y: &Matrix, weights: &[f32]) -> f32 {
    let of_row =
        |row: usize| found.row(row).iter().zip(y.row(row)).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
    (0..y.rows()).map(|row| weights[row] * of_row(row)).sum()
}

/// That of the weighted mean on each side.
fn error_of_split(y: &Matrix, weights: &[f32], is_right: impl Fn(usize) -> bool) -> f32 {
    let mean = |row: usize, output: usize| {
        let alike = || (0..y.rows()).filter(|&other| is_right(other) == is_right(row));
        alike().map(|at| weights[at] * y[(at, output)]).sum::<f32>()
            / alike().map(|at| weights[at]).sum::<f32>()
    };
    squared_error(&Matrix::from_fn(y.rows(), y.columns(), mean), y, weights)
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn a_stump_is_the_best_of_all_cuts_with_gaps_on_either_side(seed: u64, outputs in 1..8usize) {
        let mut random = Random::new(seed);
        let (mut x, y) = (normal(40, 3, &mut random), normal(40, outputs, &mut random));
        (0..40).for_each(|row| x[(row, 2)] = f32::from(random.uniform() < 0.2));
        let weights: Vec<f32> = (0..40).map(|_| 0.2 + 1.6 * random.uniform() as f32).collect();
        let mut layout = Layout::numbers(1);
        layout.push(2, ColumnKind::Marked(0.5));
        let mut least = f32::INFINITY;
        for (column, gaps_go_right) in [(0, false), (1, false), (1, true)] {
            for edge in (0..40).map(|row| x[(row, column)]) {
                let is_right = |row: usize| if column == 1 && x[(row, 2)] > 0.5 { gaps_go_right } else { x[(row, column)] > edge };
                least = least.min(error_of_split(&y, &weights, is_right));
            }
        }
        let found = squared_error(&one_tree(&x, &layout, &y, &weights, 2).transform(&x), &y, &weights);
        prop_assert!((found - least).abs() < 1e-3 * least, "{found} against {least}");
    }
}

#[test]
fn one_split_parts_any_set_of_levels_from_the_rest() {
    let x = Matrix::from_fn(240, 8, |row, level| f32::from(row % 8 == level) - 0.125);
    let y = Matrix::from_fn(240, 1, |row, _| f32::from([1, 4, 6].contains(&(row % 8))));
    let mut layout = Layout::default();
    layout.push(8, ColumnKind::Category);
    let tree = one_tree(&x, &layout, &y, &[1.0; 240], 2);
    assert_close(tree.transform(&x).values(), y.values(), 1e-4);
    // A level that it has not seen takes the heavier side.
    assert_close(tree.transform(&Matrix::from_fn(1, 8, |_, _| -0.125)).values(), &[0.0], 1e-4);
}

#[test]
fn no_bin_has_fewer_rows_than_allowed() {
    let x = Matrix::from_fn(1000, 2, |row, column| if column == 0 { row as f32 } else { f32::from(row < 4) });
    let bins = Bins::fit(&x, &Layout::numbers(2), 20);
    assert_eq!(bins.sources.len(), 1);
    let edges = [&[-0.5][..], bins.edges_of(0), &[999.5]].concat();
    assert!(edges.len() > 40 && edges.windows(2).all(|pair| pair[1] - pair[0] > 19.9));
}

#[test]
fn boosting_finds_the_logits_of_soft_targets_and_stops_early_on_noise() {
    let mut random = Random::new(0);
    let x = normal(2000, 3, &mut random);
    let logit = |row: usize| if (x[(row, 0)] > 0.0) == (x[(row, 1)] > 0.5) { 1.5f32 } else { -1.0 };
    let soft = Matrix::from_fn(2000, 2, |row, class| (1.0 + (logit(row) * [1.0, -1.0][class]).exp()).recip());
    let (bins, noise) = (Bins::fit(&x, &Layout::numbers(3), 5), normal(2000, 1, &mut random));
    let mut fit = |targets: &Matrix, softmax: bool| {
        let sample = Sample { bins: &bins, rows: &bins.apply(&x), targets, weights: &[1.0; 2000] };
        let how = Boosting {
            rounds: 150,
            rate: 0.1,
            max_leaves: 6,
            min_rows: 5,
            rows: 1000,
            column_share: 1.0,
            l2: 1.0,
            softmax,
        };
        boost(sample, how, &mut random, &Run::new()).unwrap()
    };
    let found = fit(&soft, true).transform(&x);
    let error: f32 = (0..2000).map(|row| (found[(row, 1)] - found[(row, 0)] - logit(row)).abs()).sum();
    assert!(error / 2000.0 < 0.08, "{error}");
    assert!(fit(&noise, false).roots.len() < 30);
}

#[test]
fn out_of_bag_errors_are_those_of_fresh_rows_and_a_damaged_forest_is_refused() {
    let mut random = Random::new(1);
    let mut draw = || {
        let x = normal(3000, 2, &mut random);
        (Matrix::from_fn(3000, 1, |row, _| (2.0 * x[(row, 0)]).sin() + 0.5 * random.normal() as f32), x)
    };
    let ((y, x), (fresh_y, fresh_x), weights) = (draw(), draw(), &[1.0; 3000]);
    let bins = Bins::fit(&x, &Layout::numbers(2), 5);
    let how =
        Bagging { trees: 64, max_leaves: 256, min_rows: 5, rows: 2000, column_share: 1.0, out_of_bag: true };
    let sample = Sample { bins: &bins, rows: &bins.apply(&x), targets: &y, weights };
    let (mut forest, out_of_bag) = bag(sample, how, &Random::new(0), &Run::new()).unwrap();
    let [seen, left_out, fresh] =
        [(&forest.transform(&x), &y), (&out_of_bag.unwrap(), &y), (&forest.transform(&fresh_x), &fresh_y)]
            .map(|(found, y)| squared_error(found, y, weights) / 3000.0);
    assert!(
        fresh < 0.28 && (left_out / fresh - 1.0).abs() < 0.08 && seen < 0.9 * left_out,
        "{seen} {left_out} {fresh}"
    );
    assert!(forest.check(2).is_ok() && forest.check(1).is_err());
    forest.children[0] = 0;
    assert!(forest.check(2).is_err());
}
