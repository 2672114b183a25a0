//! The SVM+ solver.

use sidelight::Run;
use sidelight::internals::side::Machine;
use sidelight_engines::linear::dot;
use sidelight_engines::matrix::Matrix;
use sidelight_engines::random::Random;

use super::world::{World, normal, recipe};

fn rows(count: usize) -> (Matrix, Matrix, Vec<f64>) {
    let mut random = Random::new(4);
    let (x, side) = (normal(count, 3, &mut random), normal(count, 2, &mut random));
    let signs = x.iter_rows().map(|row| (f64::from(row[0]) + random.normal()).signum()).collect();
    (x, side, signs)
}

#[test]
fn the_duality_gap_closes_at_any_scale() {
    let (x, side, signs) = rows(200);
    let has_side: Vec<bool> = (0..200).map(|row| row % 4 > 0).collect();
    for (cost, capacity) in [(1.0, 1.0), (1e-3, 1e3), (1e3, 1e-3), (1e4, 1e4)] {
        let solution =
            Machine::new(&x, &side, &has_side, vec![cost; 200], capacity).solve(&signs, &Run::new()).unwrap();
        assert!(solution.gap < 1e-6 * solution.objective, "{solution:?}");
    }
}

#[test]
fn without_side_data_it_minimises_the_hinge_loss() {
    let (x, side, signs) = rows(80);
    let solution =
        Machine::new(&x, &side, &[false; 80], vec![0.5; 80], 1.0).solve(&signs, &Run::new()).unwrap();
    let objective = |weights: &[f64], bias: f64| {
        let hinge = |(row, sign): (&[f64], &f64)| (1.0 - sign * (dot(row, weights) + bias)).max(0.0);
        0.5 * dot(weights, weights) + 0.5 * x.cast().iter_rows().zip(&signs).map(hinge).sum::<f64>()
    };
    let (least, mut random) = (objective(&solution.weights, solution.bias), Random::new(0));
    assert!((least - solution.objective).abs() < 1e-5);
    for _ in 0..200 {
        let nearby: Vec<f64> =
            solution.weights.iter().map(|weight| weight + 0.01 * random.normal()).collect();
        assert!(objective(&nearby, solution.bias + 0.01 * random.normal()) >= least - 1e-6);
    }
}

#[test]
fn it_serves_many_classes_on_another_patterns_representation() {
    let accuracy =
        World::new(1).accuracy(&recipe("direct:columns=u+v slack:columns=u+v,side_kernel", "linear", "auto"));
    assert!(accuracy > 0.7, "{accuracy}");
}
