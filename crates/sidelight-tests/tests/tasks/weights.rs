//! The weights and the choice of sources against brute force.

use proptest::prelude::*;

use crate::support::seeded;
use sidelight::Run;
use sidelight::internals::tasks::{
    Factors, Rule, SourceSearch, Trial, Weighting, fair_share, learn_threshold,
};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

/// The objective, straight from its formula.
fn objective(alpha: &[Vec<f64>], discrepancies: &Matrix, weighting: &Weighting) -> f64 {
    let sources = 0..discrepancies.columns();
    let of_task = |(own, row): (&Vec<f64>, &[f32])| {
        let spread: f64 = sources.clone().map(|i| (own[i] * weighting.spread_rate(i)).powi(2)).sum();
        own.iter().zip(row).map(|(weight, &value)| weight * f64::from(value)).sum::<f64>() + spread.sqrt()
    };
    let load = |i: usize| (alpha.iter().map(|own| own[i]).sum::<f64>() * weighting.load_rate(i)).powi(2);
    alpha.iter().zip(discrepancies.iter_rows()).map(of_task).sum::<f64>()
        + sources.clone().map(load).sum::<f64>().sqrt()
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn no_move_of_weight_lowers_the_objective(labels in prop::collection::vec(5..200usize, 2..12), tasks in 1..9usize, seed: u64) {
        let (mut random, sources) = (Random::new(seed), labels.len());
        let discrepancies = Matrix::from_fn(tasks, sources, |_, _| 2.0 * random.uniform() as f32);
        let mut weighting = Weighting::new(Rule::Weighted, &labels, 3, Factors { spread: 1.0, load: 3.0 });
        let totals = weighting.solve_duals(|at| at.totals(&discrepancies), &Run::new()).unwrap();
        let mut weigher = weighting.weigher();
        let alpha: Vec<Vec<f64>> = discrepancies.iter_rows().map(|row| {
            let mut own = vec![0.0; sources];
            weigher.weigh(row);
            weigher.weights.iter().for_each(|&(source, weight)| own[source] = weight);
            own
        }).collect();
        let least = objective(&alpha, &discrepancies, &weighting);
        prop_assert!((least - weighting.objective(&totals)).abs() < 1e-9);
        for _ in 0..200 {
            let (mut moved, task, from, to) = (alpha.clone(), random.below(tasks), random.below(sources), random.below(sources));
            let step = moved[task][from] * random.uniform();
            moved[task][from] -= step;
            moved[task][to] += step;
            prop_assert!(objective(&moved, &discrepancies, &weighting) > least - 1e-6);
        }
    }

    #[test]
    fn a_fair_share_is_the_most_that_fits(counts in prop::collection::vec(1..500usize, 1..20), budget in 320..3000usize) {
        let (share, total) = (fair_share(counts.iter().copied(), budget), |most: usize| counts.iter().map(|&count| count.min(most)).sum::<usize>());
        prop_assert!(total(share) <= budget && (total(share + 1) > budget || total(share) == counts.iter().sum::<usize>()));
    }
}

#[test]
fn nearest_transfer_chooses_the_medoids() {
    for seed in 0..10 {
        let mut random = Random::new(seed);
        let places: Vec<f32> =
            (0..15).map(|task| 0.6 * (task % 3) as f32 + 0.3 * random.uniform() as f32).collect();
        let cost = |sources: &[usize]| {
            let nearest = |place: &f32| {
                sources.iter().map(|&source| (place - places[source]).abs()).fold(2.0, f32::min)
            };
            places.iter().map(nearest).sum::<f32>() / 15.0
        };
        let least =
            (0..15 * 15 * 15).map(|all| cost(&[all % 15, all / 15 % 15, all / 225])).fold(2.0, f32::min);
        let discrepancies = Matrix::from_fn(15, 15, |a, b| (places[a] - places[b]).abs());
        let (chosen, curve) =
            SourceSearch::new(discrepancies, &[50; 15], 0, 3, Rule::Nearest, 2).choose(&Run::new()).unwrap();
        assert!((cost(&chosen) - least).abs() < 1e-6 && (curve[2].discrepancy as f32 - least).abs() < 1e-6);
    }
}

#[test]
fn the_threshold_is_where_transfer_brings_four_fifths() {
    let trial = |step: i32| Trial {
        discrepancy: 0.25 * f64::from(step),
        transfer_gain: 1.0 - 0.125 * f64::from(step),
        own_gain: 1.0,
    };
    let trials: Vec<Trial> = (1..6).map(trial).collect();
    assert!((learn_threshold(&trials).unwrap() - 0.4).abs() < 1e-9);
    assert_eq!(learn_threshold(&trials[..2]), None);
}
