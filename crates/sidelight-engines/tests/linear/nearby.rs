//! Groups of nearby rows, and diffusion along a graph of neighbours.

use proptest::prelude::*;
use sidelight_engines::Run;
use sidelight_engines::linear::{
    Diffusion, NeighbourGraph, column_means, kernel_centres, nearby_groups, nearest, neighbours, product,
};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

use crate::{assert_close, normal, seeded};

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn groups_hold_each_row_once_and_are_large_enough(rows in 1usize..1400, size in 1usize..9, seed: u64) {
        let groups = nearby_groups(&normal(rows, 3, &mut Random::new(seed)), size);
        let mut all = groups.concat();
        all.sort_unstable();
        prop_assert!(all.into_iter().eq(0..rows));
        prop_assert!(groups.iter().all(|group| (size.min(rows)..2 * size).contains(&group.len())));
    }

    #[test]
    fn no_centre_is_a_row(rows in 2usize..700, count in 1usize..200, seed: u64) {
        let mut random = Random::new(seed);
        let x = normal(rows, 6, &mut random);
        let centres = kernel_centres(&x, count, 5, &mut random);
        prop_assert!((1..=count.min((rows / 5).max(1))).contains(&centres.rows()));
        let found = nearest(&centres, &x, 1);
        prop_assert!((0..centres.rows()).all(|centre| found.of(centre)[0].1 > 1e-3));
    }
}

#[test]
fn groups_follow_clusters() {
    let mut random = Random::new(0);
    let places = normal(20, 4, &mut random);
    let x = Matrix::from_fn(100, 4, |row, column| places[(row % 20, column)] + 0.01 * random.normal() as f32);
    for group in nearby_groups(&x, 5) {
        let mean: Vec<f32> =
            column_means(&x.take_rows(&group), None).iter().map(|&mean| mean as f32).collect();
        assert_close(&mean, places.row(group[0] % 20), 0.02);
    }
}

#[test]
fn smoothing_is_the_series_of_the_random_walk() {
    let (mut random, run) = (Random::new(0), Run::new());
    let (x, values) = (normal(40, 2, &mut random), normal(40, 11, &mut random));
    let (found, mut walk) = (neighbours(&x, 3, &run).unwrap(), Matrix::zeros(40, 40));
    for row in 0..40 {
        for &(other, distance) in found.of(row) {
            let weight = (-4.0 * distance / found.of(row)[2].1).exp();
            walk[(row, other as usize)] += weight;
            walk[(other as usize, row)] += weight;
        }
    }
    for row in walk.iter_rows_mut() {
        let degree: f32 = row.iter().sum();
        row.iter_mut().for_each(|weight| *weight *= 0.5 / degree);
    }
    let (mut term, mut expected) = (values.clone(), values.clone());
    for _ in 0..2 {
        term = product(walk.view(), term.view());
        expected.add_scaled(1.0, &term);
    }
    expected.scale(1.0 / 1.75);
    let graph = NeighbourGraph::new(&x, 3, &run).unwrap();
    let smoothed = graph.smooth(&values, Diffusion { alpha: 0.5, steps: 2 }, &run).unwrap();
    assert_close(smoothed.values(), expected.values(), 1e-4);
}
