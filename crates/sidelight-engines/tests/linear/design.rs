//! The choice of points and of sets, against solving for every alternative.

use sidelight_engines::Run;
use sidelight_engines::linear::{Cholesky, Design, Points, cover, dot, squared_distance};
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

use super::normal;

#[test]
fn each_point_leaves_the_least_posterior_variance() {
    let (run, mut random) = (Run::new(), Random::new(0));
    let (places, importance) =
        (normal(40, 3, &mut random), (0..40).map(|_| 0.2 + random.uniform() as f32).collect::<Vec<_>>());
    let distance = |a: usize, b: usize| f64::from(squared_distance(places.row(a), places.row(b)));
    let kernel =
        |a: usize, b: usize| 0.3 + f64::from(dot(places.row(a), places.row(b))) + (-distance(a, b)).exp();
    let noise = |a: usize| {
        let mut all: Vec<f64> = (0..40).map(|b| distance(a, b)).collect();
        all.sort_by(f64::total_cmp);
        0.5 + 0.5 * all[2]
    };
    let left = |seen: &[usize]| {
        let gram = Matrix::from_fn(seen.len(), seen.len(), |i, j| {
            kernel(seen[i], seen[j]) + f64::from(i == j) * noise(seen[i])
        });
        let cross =
            Matrix::from_fn(seen.len(), 40, |i, j| kernel(seen[i], j) * f64::from(importance[j]).sqrt());
        let prior: f64 = (0..40).map(|j| kernel(j, j) * f64::from(importance[j])).sum();
        1.0 - dot(cross.values(), Cholesky::new(&gram, 0.0).unwrap().solve(&cross).values()) / prior
    };
    let points = &Points { places: places.clone(), stretches: vec![1.0; 40] };
    let design =
        Design { points, representative: 40, importance: Some(&importance), known: &[3, 17], strata: None };
    let (choice, mut seen) = (design.choose(8, &mut random, &run).unwrap(), vec![3, 17]);
    assert!((choice.variances[0] - left(&seen)).abs() < 1e-4);
    for (&point, &variance) in choice.points.iter().zip(&choice.variances[1..]) {
        let others = (0..40).filter(|other| !seen.contains(other));
        let least = others.map(|other| left(&[&seen[..], &[other]].concat())).fold(1.0, f64::min);
        seen.push(point);
        assert!((left(&seen) - least).abs() < 1e-5 && (variance - least).abs() < 1e-4, "{variance} {least}");
    }
}

#[test]
fn each_set_covers_most_of_what_is_left() {
    let mut random = Random::new(0);
    let coverages = Matrix::from_fn(30, 50, |_, _| random.uniform().powi(4) as f32);
    let left = |sets: &[usize]| {
        1.0 - (0..50)
            .map(|at| sets.iter().map(|&set| f64::from(coverages[(set, at)])).fold(0.0, f64::max))
            .sum::<f64>()
            / 50.0
    };
    let ((chosen, shares), mut taken) =
        (cover(&coverages, &vec![1.0; coverages.rows()], 2, 10, &Run::new()).unwrap(), vec![0, 1]);
    for (set, share) in chosen.into_iter().zip(&shares[1..]) {
        let least = (0..30).map(|other| left(&[&taken[..], &[other]].concat())).fold(1.0, f64::min);
        taken.push(set);
        assert!((left(&taken) - least).abs() < 1e-6 && (share - least).abs() < 1e-6);
    }
}
